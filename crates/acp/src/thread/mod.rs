//! One session, as the editor holds it: requests become commands, and events become updates and answers.

mod prompts;

use std::collections::VecDeque;
use std::time::Duration;

use agent_client_protocol::Error;
use agent_client_protocol::v1::Responder;
use agent_client_protocol::v1::schema::{ContentBlock, NewSessionResponse, SetSessionConfigOptionResponse};
use agent_core::text::headline;
use agent_core::{Answer, CancellationToken, Command, CompletionKind, Connection, Event, Input, SlashEnd};
use cxagent_client::SessionState;
use serde_json::json;
use tokio::sync::mpsc;
use tokio::time::Instant;

use self::prompts::Active;
use super::editor::{Editor, answer, failed, invalid, not_found, refuse};
use super::panel::Panel;
use super::questions::{Questions, Step};
use super::settings::{BY_COMMAND, MODE, Settings};

const LIVE_OUTPUT_INTERVAL: Duration = Duration::from_millis(100);

pub(super) type Inbox = mpsc::UnboundedSender<Message>;

/// Gives one more connection to the session, which begins with its history.
type Connect<'a> = dyn Fn() -> std::io::Result<Connection> + Sync + 'a;

/// Answers and cancellations come through one queue, so an approval that follows a cancellation never counts.
pub(super) enum Message {
    Request(Request, Responder),
    Cancel,
    Question(u64, Step),
}

pub(super) enum Request {
    Prompt(Vec<ContentBlock>),
    SetMode(String),
    /// An option's id, and its value.
    Configure(String, String),
    /// The editor loads or resumes a session that it has open.
    Reopen {
        replay: bool,
    },
    Close,
}

/// The slash command that is running. There is one at a time, so that they take effect in the editor's order.
enum Slash {
    Typed(Input),
    Setting(Responder),
}

#[derive(PartialEq)]
enum Phase {
    /// The editor has yet to hear that the session is open.
    Opening,
    Open,
    Closing,
}

pub(super) struct Thread {
    editor: Editor,
    connection: Connection,
    inbox: Inbox,
    phase: Phase,
    session: SessionState,
    panel: Panel,
    settings: Settings,
    questions: Questions,
    /// Notices from before the first prompt, when an editor may have nowhere to show them.
    early_notices: Option<Vec<Event>>,
    /// The last id that was given to a slash command or a wait.
    last_id: u64,
    /// The id of the idle event that shows that all that was sent has been dealt with.
    awaited_idle: Option<u64>,
    /// A stop was sent, and the session is not idle yet.
    is_stopping: bool,
    slash: Option<(u64, Slash)>,
    active: Option<Active>,
    /// Prompts are taken one after the other.
    prompts: VecDeque<(Input, Responder)>,
    /// Slash commands that change a setting, and the requests that wait for the options after such a change.
    changes: VecDeque<(String, Responder)>,
    changed: Vec<Responder>,
    closers: Vec<Responder>,
}

impl Thread {
    pub(super) fn new(editor: Editor, connection: Connection, inbox: Inbox) -> Self {
        Self {
            session: SessionState::default(),
            panel: Panel::new(editor.clone()),
            editor,
            connection,
            inbox,
            phase: Phase::Opening,
            settings: Settings::default(),
            questions: Questions::default(),
            early_notices: Some(Vec::new()),
            last_id: 0,
            awaited_idle: None,
            is_stopping: false,
            slash: None,
            active: None,
            prompts: VecDeque::new(),
            changes: VecDeque::new(),
            changed: Vec::new(),
            closers: Vec::new(),
        }
    }

    /// Reads the history, shows it if `replay` says so, and then answers the request that opened the session.
    pub(super) async fn open(&mut self, replay: bool, responder: Responder) {
        self.panel.writer.is_muted = !replay;
        self.ask_for_models();
        // The answer lists the models, which come after the history.
        while let Some(event) = self.connection.next().await {
            let has_models = matches!(event, Event::Completions { .. });
            self.follow(event);
            if has_models {
                break;
            }
        }
        self.phase = Phase::Open;
        self.panel.writer.is_muted = false;
        self.introduce(responder);
    }

    fn introduce(&mut self, responder: Responder) {
        let (modes, options) = self.settings.introduce();
        if responder.method() == "session/new" {
            answer(
                responder,
                NewSessionResponse::new(self.editor.session.clone()).modes(modes).config_options(options),
            );
        } else {
            answer(responder, json!({"modes": modes, "configOptions": options}));
        }
    }

    /// Returns when the session has closed.
    pub(super) async fn run(
        mut self,
        mut messages: mpsc::UnboundedReceiver<Message>,
        closing: &CancellationToken,
        connect: &Connect<'_>,
    ) {
        let mut next_live_output = Instant::now();
        loop {
            self.advance();
            tokio::select! {
                biased;
                Some(message) = messages.recv() => match message {
                    Message::Request(request, responder) => self.serve(request, responder, connect),
                    Message::Cancel => self.cancel(),
                    Message::Question(id, step) => self.take_step(id, step),
                },
                () = closing.cancelled(), if self.phase != Phase::Closing => self.close(),
                () = Active::withdrawn(self.active.as_ref()) => self.cancel(),
                () = tokio::time::sleep_until(next_live_output), if self.panel.has_live_output() => {
                    self.panel.show_live_output();
                    next_live_output = Instant::now() + LIVE_OUTPUT_INTERVAL;
                }
                event = self.connection.next() => match event {
                    Some(event) => self.follow(event),
                    None => break,
                },
            }
        }
        messages.close();
        self.cancel();
        self.finish_prompt();
        self.closers.into_iter().for_each(|responder| answer(responder, json!({})));
    }

    fn serve(&mut self, request: Request, responder: Responder, connect: &Connect<'_>) {
        match request {
            Request::Close => {
                self.closers.push(responder);
                self.close();
            }
            _ if self.phase == Phase::Closing => refuse(responder, not_found("The session is closing.".into())),
            Request::Prompt(blocks) => self.take_prompt(blocks, responder),
            Request::SetMode(name) => match self.set_mode(&name) {
                Ok(()) => answer(responder, json!({})),
                Err(error) => refuse(responder, error),
            },
            Request::Configure(option, name) if option == MODE => match self.set_mode(&name) {
                Ok(()) => self.changed.push(responder),
                Err(error) => refuse(responder, error),
            },
            Request::Configure(option, value) if BY_COMMAND.contains(&option.as_str()) && !value.trim().is_empty() => {
                if self.session.turn.is_none() {
                    // A list that a slash command has left open would hold this one up.
                    self.questions.decline_typing();
                }
                self.changes.push_back((format!("{option} {value}"), responder));
            }
            Request::Configure(option, value) => {
                let [option, value] = [option, value].map(|text| headline(&text, 40));
                refuse(responder, invalid(format!("There is no option '{option}' with a value '{value}'.")));
            }
            Request::Reopen { replay: false } => self.introduce(responder),
            Request::Reopen { replay: true } => match connect() {
                Ok(history) => {
                    self.replay(history);
                    self.introduce(responder);
                }
                Err(error) => refuse(responder, failed(error)),
            },
        }
    }

    /// Shows everything again, for a panel that starts empty.
    fn replay(&mut self, mut history: Connection) {
        while let Some(event) = self.connection.try_next() {
            self.follow(event);
        }
        self.panel = Panel::new(self.editor.clone());
        while let Some(event) = history.try_next().filter(|event| *event != Event::CaughtUp) {
            self.panel.show(event);
        }
    }

    fn set_mode(&mut self, name: &str) -> Result<(), Error> {
        let mode = self.settings.offered_mode(name).map_err(invalid)?;
        self.connection.send(Command::SetMode(mode));
        self.settings.set_mode(mode);
        Ok(())
    }

    fn close(&mut self) {
        self.cancel();
        self.phase = Phase::Closing;
        self.connection.send(Command::Close);
    }

    /// Asks to be told when all that has been sent so far is dealt with.
    fn await_idle(&mut self) {
        self.last_id += 1;
        self.awaited_idle = Some(self.last_id);
        self.connection.send(Command::await_idle(self.last_id));
    }

    fn run_slash(&mut self, line: String, slash: Slash) {
        self.last_id += 1;
        self.slash = Some((self.last_id, slash));
        self.connection.send(Command::run_slash(self.last_id, line));
    }

    fn ask_for_models(&self) {
        let kind = CompletionKind::Arguments(BY_COMMAND[0].into());
        self.connection.send(Command::Complete { id: 0, kind, text: String::new() });
    }

    fn take_step(&mut self, id: u64, step: Step) {
        if !self.questions.is_asking(id) {
            return;
        }
        match step {
            Step::Say(markdown) => self.panel.writer.say(&markdown),
            // What was sent before the question was shown is not its answer: the user has moved on.
            Step::Type(_) if !self.prompts.is_empty() || (!self.changes.is_empty() && self.session.turn.is_none()) => {
                self.connection.send(Command::Answer { id, answer: Answer::Declined });
            }
            Step::Type(typing) => self.questions.await_typing(id, typing),
            Step::Answer(answer) => self.connection.send(Command::Answer { id, answer }),
            Step::Cancel => self.cancel(),
        }
    }

    fn follow(&mut self, event: Event) {
        self.session.apply(&event);
        match &event {
            // After a rewind the history comes again, and the protocol cannot clear the editor's panel.
            Event::Opened(_) if self.phase != Phase::Opening => self.panel.writer.is_muted = true,
            Event::CaughtUp if self.phase != Phase::Opening => {
                self.panel.writer.is_muted = false;
                self.panel.writer.remark("The conversation was rewound. Open it again to see it as it is now.");
                self.panel.writer.show_checklist(&self.session.checklist);
            }
            _ => {}
        }
        if let Some(active) = self.active.as_mut().filter(|_| self.session.is_live) {
            active.follow(&event);
        }
        match (event, &mut self.early_notices) {
            (event @ (Event::Notice(_) | Event::Returned(_)), Some(early)) if self.session.is_live => early.push(event),
            (Event::Status(status), _) => self.settings.set_status(*status),
            (Event::Commands(commands), _) => self.settings.set_commands(commands),
            (Event::Completions { items, .. }, _) => self.settings.set_models(items),
            (Event::Question(question), _) => self.questions.add(question),
            (Event::QuestionClosed(id), _) => self.questions.remove(id),
            (Event::SlashEnded(end), _) => self.end_slash(end),
            (Event::Idle(idle), _) if self.awaited_idle == Some(idle.id) => {
                self.awaited_idle = None;
                self.is_stopping = false;
            }
            (event, _) => self.panel.show(event),
        }
    }

    fn end_slash(&mut self, end: SlashEnd) {
        match (self.slash.take_if(|(id, _)| *id == end.id), end.error) {
            (Some((_, Slash::Setting(responder))), Some(error)) => refuse(responder, invalid(error)),
            (Some((_, Slash::Setting(responder))), None) => self.changed.push(responder),
            (Some((_, Slash::Typed(input))), Some(error)) => self.slash_failed(input, &error, end.unknown),
            _ => {}
        }
        // It may have added a provider.
        self.ask_for_models();
    }

    /// Does whatever the last message or event has made due.
    fn advance(&mut self) {
        if self.phase != Phase::Open || self.is_stopping || !self.session.is_live {
            return;
        }
        self.settings.announce(&self.editor);
        for responder in self.changed.drain(..) {
            answer(responder, SetSessionConfigOptionResponse::new(self.settings.options()));
        }
        if self.slash.is_none()
            && let Some((line, responder)) = self.changes.pop_front()
        {
            self.run_slash(line, Slash::Setting(responder));
        }
        self.questions.ask(&self.editor, &self.inbox, &self.panel);
        self.advance_prompts();
    }
}
