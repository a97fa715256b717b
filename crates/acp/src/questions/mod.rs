//! The session's questions, on their way to the editor. None is ever agreed to for the user.
//!
//! A question is put in the best way that the editor has: a form, the buttons of a permission request, or else
//! as text that the user's next message answers.

mod buttons;
mod form;
mod typed;

use std::path::PathBuf;

use agent_client_protocol::v1::schema::ToolCallUpdate;
use agent_core::{Answer, Field, Prompt, Question};
use tokio::sync::oneshot;
use tokio::task::AbortHandle;

use super::editor::Editor;
use super::panel::Panel;
use super::thread::{Inbox, Message};

/// From the task that puts a question, to its thread.
pub(super) enum Step {
    /// Markdown for the transcript.
    Say(String),
    /// The user's next message is to answer this field.
    Type(Typing),
    Answer(Answer),
    /// The editor says that the turn was cancelled.
    Cancel,
}

pub(super) struct Typing {
    field: Field,
    values: oneshot::Sender<Vec<String>>,
}

/// Why a question has no answer.
enum Unanswered {
    Declined,
    Cancelled,
}

type Asked<T> = Result<T, Unanswered>;

#[derive(Default)]
pub(super) struct Questions {
    open: Vec<Open>,
    /// Editors expect no question before a prompt or after a cancellation. So those that are open then, such as
    /// whether to trust the folder, wait for the next prompt.
    may_ask: bool,
}

struct Open {
    question: Question,
    asking: Option<Asking>,
}

/// Dropping it withdraws the question from the editor.
struct Asking {
    task: AbortHandle,
    typing: Option<Typing>,
}

impl Drop for Asking {
    fn drop(&mut self) {
        self.task.abort();
    }
}

impl Questions {
    pub(super) fn add(&mut self, question: Question) {
        if self.open.iter().all(|open| open.question.id != question.id) {
            self.open.push(Open { question, asking: None });
        }
    }

    pub(super) fn remove(&mut self, id: u64) {
        self.open.retain(|open| open.question.id != id);
    }

    pub(super) fn hold(&mut self) {
        self.may_ask = false;
        self.open.iter_mut().for_each(|open| open.asking = None);
    }

    pub(super) fn release(&mut self) {
        self.may_ask = true;
    }

    /// Puts those that the editor does not have yet.
    pub(super) fn ask(&mut self, editor: &Editor, inbox: &Inbox, panel: &Panel) {
        for open in self.open.iter_mut().filter(|open| self.may_ask && open.asking.is_none()) {
            let Question { id, worker, worker_id, prompt, .. } = open.question.clone();
            let folder = panel.folder.clone();
            let call = match &prompt {
                Prompt::Permission(asked) => panel.open_call(worker_id.as_deref(), &asked.call),
                _ => None,
            };
            let asker = Asker { editor: editor.clone(), inbox: inbox.clone(), id, worker, folder, rows: 0 };
            open.asking = Some(Asking { task: tokio::spawn(asker.ask(prompt, call)).abort_handle(), typing: None });
        }
    }

    /// What comes from a question that was withdrawn does not count.
    pub(super) fn is_asking(&self, id: u64) -> bool {
        self.open.iter().any(|open| open.question.id == id && open.asking.is_some())
    }

    pub(super) fn is_asking_any(&self) -> bool {
        self.open.iter().any(|open| open.asking.is_some())
    }

    pub(super) fn await_typing(&mut self, id: u64, typing: Typing) {
        if let Some(asking) = self.open.iter_mut().find(|open| open.question.id == id).and_then(|it| it.asking.as_mut())
        {
            asking.typing = Some(typing);
        }
    }

    pub(super) fn awaits_typing(&self) -> bool {
        self.open.iter().filter_map(|open| open.asking.as_ref()).any(|asking| asking.typing.is_some())
    }

    /// Whether `message` was meant for the newest question that waits for one. If not, that is declined.
    pub(super) fn take_message(&mut self, message: &str) -> bool {
        let waiting = self.open.iter_mut().rev().find_map(|open| open.asking.as_mut()?.typing.take());
        let Some(Typing { field, values }) = waiting else { return false };
        typed::is_skip(message) || typed::read(&field, message).is_some_and(|read| values.send(read).is_ok())
    }

    pub(super) fn decline_typing(&mut self) {
        self.open.iter_mut().filter_map(|open| open.asking.as_mut()).for_each(|asking| asking.typing = None);
    }
}

/// Puts one question.
struct Asker {
    editor: Editor,
    inbox: Inbox,
    id: u64,
    worker: Option<String>,
    folder: PathBuf,
    /// How many tool calls it has made to carry buttons.
    rows: u32,
}

impl Asker {
    async fn ask(mut self, prompt: Prompt, call: Option<ToolCallUpdate>) {
        let answer = match prompt {
            Prompt::Permission(permission) => self.permission(&permission, call).await,
            Prompt::Plan { plan, modes } => self.plan(plan, &modes).await,
            Prompt::Form(form) => self.form(form).await.map(Answer::Form),
            Prompt::Picker(picker) => self.pick(picker).await,
            _ => Err(self.decline("This question cannot be shown in an editor. Run cxagent in a terminal for it.")),
        };
        self.tell(match answer {
            Ok(answer) => Step::Answer(answer),
            Err(Unanswered::Declined) => Step::Answer(Answer::Declined),
            Err(Unanswered::Cancelled) => Step::Cancel,
        });
    }

    fn tell(&self, step: Step) {
        let _ = self.inbox.send(Message::Question(self.id, step));
    }

    fn decline(&self, why: &str) -> Unanswered {
        self.tell(Step::Say(super::markdown::plain(why)));
        Unanswered::Declined
    }

    /// With the worker that asks, if one does.
    fn title(&self, title: &str) -> String {
        self.worker.as_ref().map_or(title.into(), |worker| format!("{title} ({worker})"))
    }
}
