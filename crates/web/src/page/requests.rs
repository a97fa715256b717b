//! What a page asks for.

use std::sync::Arc;

use agent_core::Command;
use serde::Deserialize;
use serde_json::json;

use super::submit::Submission;
use super::{Outcome, Page, Watch, answers, completion, error_message};
use crate::refusal::Refusal;
use crate::render::question_key;
use crate::session::{OpenSession, Viewer, next_id};

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case", rename_all_fields = "camelCase")]
enum Request {
    Watch(Watch),
    /// It has taken in one more sending.
    Drawn,
    Presence {
        is_present: bool,
    },
    Submit(Submission),
    /// A button's.
    Command {
        command: Command,
    },
    Slash {
        line: String,
    },
    /// The fields of a question's form.
    Answer {
        question: String,
        fields: Vec<(String, String)>,
    },
    Complete {
        text: String,
    },
    /// Returned text is in the draft.
    Saved {
        key: String,
    },
    /// Opens the session again, after its end.
    Resume,
}

impl Page {
    pub(super) async fn take(&mut self, text: &str) {
        let unreadable = |_| Refusal::bad("The server does not understand this page. Reload it.");
        let done = match serde_json::from_str(text).map_err(unreadable) {
            Ok(request) => self.carry_out(request).await,
            Err(refusal) => Err(refusal),
        };
        self.outgoing.extend(done.err().map(|refusal| error_message(&refusal)));
    }

    async fn carry_out(&mut self, request: Request) -> Result<(), Refusal> {
        match request {
            Request::Watch(watch) => self.change_watch(watch),
            Request::Drawn => self.undrawn = self.undrawn.saturating_sub(1),
            Request::Presence { is_present } => {
                self.is_present = is_present;
                self.viewing.iter().for_each(|viewing| viewing.set(self.viewer()));
            }
            Request::Submit(submission) => self.submit(submission).await,
            Request::Command { command } => self.send(&*self.session()?, command)?,
            Request::Slash { line } => self.run_slash(&self.session()?, &line, "")?,
            Request::Answer { question, fields } => self.answer(&question, &fields)?,
            Request::Complete { text } => {
                let Ok(session) = self.session() else { return Ok(()) };
                self.start(async move { Outcome::Message(completion::complete(&session, text).await) });
            }
            Request::Saved { key } => self.session()?.view().returned.remove(&key),
            Request::Resume => match self.session() {
                Ok(session) if !session.view().is_closed => session.send(Command::Reconnect, Some(self.id))?,
                _ => self.open_session(),
            },
        }
        Ok(())
    }

    pub(super) fn viewer(&self) -> Viewer {
        Viewer::Page { is_present: self.is_present }
    }

    fn session(&self) -> Result<Arc<OpenSession>, Refusal> {
        let viewing = self.viewing.as_ref().ok_or_else(|| Refusal::conflict("The session is not open yet."))?;
        Ok(viewing.session.clone())
    }

    pub(super) fn send(&self, session: &OpenSession, command: Command) -> Result<(), Refusal> {
        self.app.check(session, &command)?;
        session.send(command, Some(self.id))
    }

    fn answer(&mut self, key: &str, fields: &[(String, String)]) -> Result<(), Refusal> {
        let session = self.session()?;
        let question = session.view().state.questions.iter().find(|open| question_key(open) == key).cloned();
        let question = question.ok_or_else(|| Refusal::conflict("That question has been answered already."))?;
        let problem = match answers::read(&question.prompt, fields) {
            Ok(answer) => match self.send(&session, Command::Answer { id: question.id, answer }) {
                Ok(()) => return Ok(()),
                Err(refusal) => answers::Problem { step: None, text: refusal.text },
            },
            Err(problem) => problem,
        };
        self.outgoing.push(json!({"type": "problem", "question": key, "step": problem.step, "text": problem.text}));
        Ok(())
    }

    fn change_watch(&mut self, watch: Watch) {
        let before = std::mem::replace(&mut self.watch, watch);
        self.sent.has_overview = false;
        if self.watch.session != before.session {
            self.open_session();
        } else if self.watch.worker != before.worker {
            self.sent.forget_rows();
        } else {
            self.sent.stale_rows.extend(self.watch.open.symmetric_difference(&before.open));
        }
        if self.watch.search != before.search && !self.watch.search.trim().is_empty() {
            let (app, search) = (self.app.clone(), self.watch.search.clone());
            self.start(async move {
                let found = crate::overview::list(&app, search.clone()).await.unwrap_or_default();
                Outcome::Found(search, found.into_iter().map(|it| it.id).collect())
            });
        }
    }

    pub(super) fn open_session(&mut self) {
        self.viewing = None;
        self.problem = None;
        self.sent.forget_session();
        let Some(id) = self.watch.session.clone() else { return };
        // A new id, so that an earlier opening which ends late takes no viewer away.
        self.id = next_id();
        let (app, viewer_id, viewer) = (self.app.clone(), self.id, self.viewer());
        self.start(async move {
            let opened = app.session(&id).await.map(|session| session.watch(viewer_id, viewer));
            Outcome::Opened(id, opened)
        });
    }
}
