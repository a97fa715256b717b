//! What holds in a session now, beside its conversation.

use agent_core::{Activity, Event, Note, Question, SessionInfo, SlashSpec, Status, Todo};
use serde::Serialize;

use crate::verdict;

/// What a session has said of itself.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct SessionState {
    /// Its id and folder.
    pub info: SessionInfo,
    /// The main agent's figures.
    pub status: Status,
    /// Its slash commands.
    pub commands: Vec<SlashSpec>,
    /// The history is over, and events are news.
    pub is_live: bool,
    /// Its process has died.
    pub is_disconnected: bool,
    /// The user has sent a message, so there is something to resume.
    pub has_input: bool,
    /// The first line of the first message.
    pub first_message: String,
    /// When the running turn began.
    pub turn: Option<u64>,
    /// What the agent is waiting for.
    pub activity: Option<Activity>,
    /// The last turn was cut short, and "Continue." would go on with it.
    pub can_continue: bool,
    /// The texts that wait for the next step.
    pub queue: Vec<String>,
    /// The notes that wait for the next message.
    pub notes: Vec<Note>,
    /// The main agent's checklist.
    pub checklist: Vec<Todo>,
    /// The open questions, oldest first.
    pub questions: Vec<Question>,
    /// The front end sets this while a slash command of its own runs, whose activity then lasts.
    pub is_running_command: bool,
}

impl SessionState {
    /// Takes in what the event says of the session, if anything.
    pub fn apply(&mut self, event: &Event) {
        let is_idle = self.turn.is_none() && !self.is_running_command;
        self.activity.take_if(|activity| ends(activity, event, is_idle));
        match event {
            Event::Opened(info) => *self = Self { info: info.clone(), ..Self::default() },
            Event::CaughtUp => self.is_live = true,
            Event::Status(status) => self.status = (**status).clone(),
            Event::Commands(commands) => self.commands.clone_from(commands),
            Event::Input(input) => {
                self.has_input = true;
                if self.first_message.is_empty() {
                    self.first_message = agent_core::text::headline(&input.text, 80);
                }
            }
            Event::TurnStarted(at) => {
                self.turn = Some(*at);
                self.can_continue = false;
            }
            Event::TurnEnded(report) => {
                self.turn = None;
                self.can_continue = verdict::can_continue(report);
            }
            Event::Queue(texts) => self.queue.clone_from(texts),
            Event::Notes(notes) => self.notes.clone_from(notes),
            Event::Checklist(todos) => self.checklist.clone_from(todos),
            Event::Activity(activity) => self.activity = Some(activity.clone()),
            Event::Question(question) if self.questions.iter().all(|open| open.id != question.id) => {
                self.questions.push(question.clone());
            }
            Event::QuestionClosed(id) => self.questions.retain(|open| open.id != *id),
            Event::Disconnected => {
                self.is_disconnected = true;
                self.turn = None;
                self.can_continue = false;
                self.questions.clear();
                // What was queued is in the log, and comes back with the resume.
                self.has_input |= !std::mem::take(&mut self.queue).is_empty();
            }
            _ => {}
        }
    }

    /// What the user named the session, or else its first message. Empty before that.
    pub fn title(&self) -> &str {
        self.status.overview.title.as_deref().unwrap_or(&self.first_message)
    }

    /// A turn runs, or a message waits to start one.
    pub fn is_busy(&self) -> bool {
        self.turn.is_some() || !self.queue.is_empty()
    }

    /// Whether it has a slash command of this name, in any case.
    pub fn has_command(&self, name: &str) -> bool {
        self.commands.iter().any(|command| command.name.eq_ignore_ascii_case(name))
    }
}

/// Whether the event shows that what was being waited for is over. Figures, and what the user or a worker does
/// meanwhile, do not.
fn ends(activity: &Activity, event: &Event, is_idle: bool) -> bool {
    match event {
        Event::Queue(_)
        | Event::Notes(_)
        | Event::Completions { .. }
        | Event::Notification(_)
        | Event::Worker { .. }
        | Event::WorkerEnded(_) => false,
        // Outside turns and commands, nothing else may ever follow.
        Event::Status(_) | Event::Tools(_) | Event::Commands(_) => is_idle,
        Event::View(_)
        | Event::SlashDone { .. }
        | Event::SlashEnded(_)
        | Event::Notice(_)
        | Event::Question(_)
        | Event::QuestionClosed(_) => !matches!(activity, Activity::Waiting { .. } | Activity::Retrying { .. }),
        _ => true,
    }
}
