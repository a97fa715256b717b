//! Calling the user's attention to a run that has ended.

use agent_core::text::{headline, printable};
use agent_core::{Notification, Occasion, Session};
use cxagent_os::Spawner;

use super::job::{Run, State};
use crate::Folders;
use crate::config::Document;
use crate::push::Push;

const LONGEST: usize = 200;

fn line(run: &Run) -> String {
    let text = match run.result.state {
        State::Reminded => format!("Reminder: {}", run.text),
        state => format!("Scheduled goal {}: {}", state.name(), run.text),
    };
    printable(&headline(&text, LONGEST)).into_owned()
}

/// A reminder always calls. A goal's end, like a turn's, calls only a user who is away.
pub(super) fn through(session: &Session, run: &Run) {
    match run.result.state {
        State::Reminded => session.notify(Notification::new(Occasion::Reminder, line(run))),
        _ if session.is_user_away() => session.notify(Notification::new(Occasion::TurnEnded, line(run))),
        _ => {}
    }
}

/// For where no session is open.
pub(super) async fn without_session(run: &Run, folders: &Folders) {
    let spawner = Spawner::new(cxagent_providers::KEY_VARIABLES.iter().map(ToString::to_string).collect(), Vec::new());
    spawner.notify_desktop("cxagent", &line(run)).await;
    let push = Document::load(&folders.config_file()).and_then(|config| Push::read(&config, &folders.data));
    let sent = match push {
        Ok(Some(push)) => push.send("cxagent", &line(run), None).await,
        Ok(None) => Ok(()),
        Err(error) => Err(error.to_string()),
    };
    sent.unwrap_or_else(|problem| tracing::warn!("{problem}"));
}
