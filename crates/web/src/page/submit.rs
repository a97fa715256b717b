//! What the user sends from the composer. The page keeps it until the session has it, and sends it again after a
//! broken connection, so each must be carried out only once.

use std::sync::Arc;

use agent_core::{Command, Event, Mode, SlashSpec, slash_alias};
use cxagent_client::Item;
use cxagent_client::input::{self, SlashLine, shell_command};
use cxagent_client::review::{self, Comment};
use serde::Deserialize;
use serde_json::json;

use super::{Outcome, Page};
use crate::refusal::Refusal;
use crate::session::{OpenSession, SessionView};

const MOST_KEYS: usize = 256;

/// The commands that are about the page. A command of the user's that has such a name keeps it.
const OWN: [(&str, &str, &str); 3] = [
    (input::HELP, "", "List the commands"),
    ("mode", "[name]", "Choose what the agent may do without asking"),
    ("workers", "", "List all workers and other agents' runs"),
];

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Submission {
    key: String,
    session: String,
    text: String,
    /// The paths of uploads.
    attachments: Vec<String>,
    comments: Vec<Comment>,
    /// Set if the page has tried to send it before.
    first_try: Option<Try>,
}

#[derive(Deserialize)]
struct Try {
    epoch: String,
    /// How many messages the conversation had.
    inputs: usize,
}

pub(super) fn commands(view: &SessionView) -> Vec<SlashSpec> {
    let own = OWN.iter().filter(|(name, ..)| !view.state.has_command(name));
    let own = own.map(|(name, arguments, summary)| SlashSpec::new(*name, *arguments, *summary));
    own.chain(view.state.commands.iter().cloned()).collect()
}

pub(super) fn inputs(view: &SessionView) -> impl Iterator<Item = &str> {
    let items = view.transcript.main().items().iter();
    items.filter_map(|item| if let Item::User(input) = item { Some(input.text.as_str()) } else { None })
}

impl Submission {
    fn message(&self) -> String {
        let mentions = self.attachments.iter().map(|path| format!("@\"{path}\""));
        let parts =
            [self.text.trim_end().to_owned()].into_iter().chain(review::message(self.comments.clone())).chain(mentions);
        parts.filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n")
    }
}

impl Page {
    pub(super) async fn submit(&mut self, submission: Submission) {
        let key = submission.key.clone();
        match self.deliver(&submission).await {
            Ok(session) => {
                // The message has resumed a session that the page shows as stopped.
                let shown = self.viewing.as_ref().map(|viewing| &viewing.session);
                let is_stale = shown.map_or(self.problem.is_some(), |shown| !Arc::ptr_eq(shown, &session));
                if is_stale && self.watch.session.as_ref() == Some(&session.id) {
                    self.open_session();
                }
                let flushed = session.flushed();
                self.start(async move {
                    flushed.await;
                    Outcome::Message(json!({"type": "delivered", "session": submission.session, "key": key}))
                });
            }
            Err(refusal) => {
                self.outgoing
                    .push(json!({"type": "refused", "session": submission.session, "key": key, "text": refusal.text}));
            }
        }
    }

    async fn deliver(&mut self, submission: &Submission) -> Result<Arc<OpenSession>, Refusal> {
        let session = self.app.session(&submission.session).await?;
        if session.view().delivered.contains(&submission.key) {
            return Ok(session);
        }
        let text = submission.message();
        let is_known =
            |slash: &SlashLine<'_>| session.view().state.has_command(slash.name) || slash.is_meant_as_command();
        let line = match shell_command(&text) {
            Some(command) => Some(format!("run {command}")),
            None => SlashLine::read(&text).filter(is_known).map(|slash| slash.line.into()),
        };
        // An earlier connection to the session may have delivered it, and taken its keys along.
        let doubt = submission.first_try.as_ref().filter(|first| first.epoch != session.epoch);
        match (line, doubt) {
            (Some(_), Some(_)) => {
                return Err(Refusal::conflict(
                    "The server restarted, and this command may have run. It was not run again.",
                ));
            }
            (Some(line), None) => self.run_slash(&session, &line, &text)?,
            (None, Some(first)) if has_arrived(&session.view(), &text, first)? => {}
            (None, _) => self.send(&session, Command::send(text))?,
        }
        let mut view = session.view();
        let excess = view.delivered.len().saturating_sub(MOST_KEYS);
        view.delivered.drain(..excess);
        view.delivered.push_back(submission.key.clone());
        drop(view);
        self.app.overview.refresh();
        Ok(session)
    }

    /// `typed` goes back to the draft if the command fails.
    pub(super) fn run_slash(&mut self, session: &Arc<OpenSession>, line: &str, typed: &str) -> Result<(), Refusal> {
        let (name, arguments) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
        let name = name.to_ascii_lowercase();
        match name.as_str() {
            _ if session.view().state.has_command(&name) => {}
            "workers" => {
                self.outgoing.push(json!({"type": "show", "tab": "workers"}));
                return Ok(());
            }
            "mode" if arguments.trim().is_empty() => {
                self.outgoing.push(json!({"type": "focus", "id": "mode"}));
                return Ok(());
            }
            "mode" => return self.send(session, Command::SetMode(arguments.parse::<Mode>().map_err(Refusal::bad)?)),
            _ if slash_alias(&name).unwrap_or(&name) == input::HELP => {
                session.change(|view| view.show(Event::View(input::help(&commands(view)))));
                return Ok(());
            }
            _ => {}
        }
        self.app.check(session, &Command::Slash(line.into()))?;
        session.run_slash(line, typed, self.id)
    }
}

/// An error if that cannot be told, and the user must look.
fn has_arrived(view: &SessionView, text: &str, first: &Try) -> Result<bool, Refusal> {
    let waiting = view.state.queue.iter().map(String::as_str).chain(view.returned.texts().map(|(_, text)| text));
    let since: Vec<_> = inputs(view).skip(first.inputs).chain(waiting).collect();
    // Queued messages are joined when they are delivered or returned.
    let is_there = since.iter().any(|known| format!("\n{known}\n").contains(&format!("\n{text}\n")));
    // Without an epoch the page had not seen the conversation, so an old message of the same words would match. And a
    // message may be there with a key masked.
    match (is_there, first.epoch.is_empty()) {
        _ if since.is_empty() => Ok(false),
        (true, false) => Ok(true),
        _ => Err(Refusal::conflict(
            "The connection broke, and your message may not have arrived. It is back in the draft.",
        )),
    }
}
