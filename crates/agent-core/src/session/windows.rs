//! What goes to one front end of several, and what happens when there is none.

use std::sync::Arc;

use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use super::links::Link;
use super::{Journal, Session};
use crate::text::{headline, printable};
use crate::{Destination, Entry, Event, Notification, Presence, lock};

/// The last fact of this owner holds the text that waits for the next front end, or null.
const KEPT_TEXT: &str = "undelivered";
const KEPT_TEXT_VERSION: u32 = 1;
const LONGEST_NOTIFICATION: usize = 200;

tokio::task_local! {
    /// The front end whose command this task is carrying out.
    pub(super) static CALLER: Caller;
}

#[derive(Clone)]
pub(super) struct Caller {
    pub(super) link: Arc<Link>,
    /// Ends the command.
    pub(super) give_up: CancellationToken,
}

impl Session {
    /// Calls for the user's attention, whether or not they are there: in one window if there is any, and through
    /// [`Extension::notified`](crate::Extension::notified). It leaves nothing in the transcript.
    pub fn notify(&self, mut notification: Notification) {
        self.redact(&mut notification.text);
        notification.text = printable(&headline(&notification.text, LONGEST_NOTIFICATION)).replace('\t', " ");
        if let Some(window) = self.journal().foremost().filter(|link| link.shows_notifications()) {
            window.outbox.push(Event::Notification(notification.clone()));
        }
        self.0.extensions.iter().for_each(|extension| extension.notified(self, &notification));
    }

    /// Whether a front end is attached that shows notifications: it has sent its [`Presence`], and is not suspended.
    pub fn has_window(&self) -> bool {
        self.journal().attached().any(|link| link.shows_notifications())
    }

    /// Whether no front end is attached, or each has said that its user is away.
    pub fn is_user_away(&self) -> bool {
        self.journal().attached().all(|link| matches!(link.presence(), Some(Presence::Away | Presence::Suspended)))
    }

    /// Resolves at once if a window says that its user is there, and otherwise when one does.
    pub async fn user_is_present(&self) {
        let changed = self.journal().presence_changed.clone();
        loop {
            let next_change = changed.notified();
            if self.journal().attached().any(|link| link.presence() == Some(Presence::Present)) {
                return;
            }
            next_change.await;
        }
    }

    /// Whether closing would cut something short: a turn, a worker or a slash command. A session with no message
    /// cannot be found again, so its slash commands count only while a front end is attached.
    pub fn is_working(&self) -> bool {
        let journal = self.journal();
        let is_watched = journal.attached().next().is_some();
        journal.is_working(is_watched)
    }

    /// Sends the front end whose slash command is running to another session. This one and its other front ends stay.
    pub fn send_elsewhere(&self, destination: Destination) {
        self.journal().emit_to_caller(Event::GoTo(Box::new(destination)));
    }

    pub(super) fn let_go(&self, link: &Arc<Link>) {
        let is_last = self.journal().attached().all(|other| Arc::ptr_eq(other, link));
        if is_last && !self.journal().is_working(false) {
            return self.begin_closing();
        }
        link.outbox.push(Event::Detached);
        link.outbox.end();
        link.gone.cancel();
    }
}

impl Link {
    fn presence(&self) -> Option<Presence> {
        *lock(&self.presence)
    }

    fn shows_notifications(&self) -> bool {
        matches!(self.presence(), Some(Presence::Present | Presence::Away))
    }
}

impl Journal {
    fn is_working(&self, is_watched: bool) -> bool {
        let pickers = self.questions.iter().filter(|open| open.only_for.is_some()).count();
        let has_command = self.slashes > pickers && (is_watched || !self.state.main.conversation.messages().is_empty());
        self.driving || has_command || self.state.workers.iter().any(|worker| worker.end.is_none())
    }

    fn attached(&self) -> impl Iterator<Item = &Arc<Link>> {
        self.links.iter().filter(|link| !link.outbox.has_ended())
    }

    /// The newest of the front ends that the user is most likely to see.
    fn foremost(&self) -> Option<&Arc<Link>> {
        self.attached().max_by_key(|link| (link.presence() == Some(Presence::Present), link.shows_notifications()))
    }

    /// A command may have started another session, to which its caller is a stranger.
    pub(super) fn caller(&self) -> Option<Caller> {
        let caller = CALLER.try_with(Caller::clone).ok()?;
        self.links.iter().any(|link| Arc::ptr_eq(link, &caller.link)).then_some(caller)
    }

    /// Outside a command it goes to all.
    pub(super) fn emit_to_caller(&mut self, event: Event) {
        match self.caller() {
            Some(caller) => caller.link.outbox.push(event),
            None => self.emit(event),
        }
    }

    /// Gives what was never delivered back to the user.
    pub(crate) fn return_queue(&mut self) {
        let texts = self.state.main.queued_texts();
        if texts.is_empty() {
            return;
        }
        // Kept before the queue lets go of it, so that a crash between the two loses nothing.
        let window = self.recipient();
        if window.is_none() {
            self.keep_text(texts.join("\n\n"));
        }
        self.commit(None, Entry::Returned);
        window.inspect(|link| link.outbox.push(Event::Returned(texts.join("\n\n"))));
    }

    /// For text that was returned to a front end which left before reading it.
    pub(super) fn return_again(&mut self, text: String) {
        match self.recipient() {
            Some(link) => link.outbox.push(Event::Returned(text)),
            None => self.keep_text(text),
        }
    }

    pub(super) fn return_kept_text(&mut self, link: &Link) {
        if let Some(text) = self.kept_text() {
            link.outbox.push(Event::Returned(text));
            self.commit(None, Entry::Fact { owner: KEPT_TEXT.into(), data: Value::Null });
        }
    }

    /// Text goes back to one draft, or it would be sent twice.
    fn recipient(&self) -> Option<Arc<Link>> {
        let caller = self.caller().map(|caller| caller.link).filter(|link| !link.outbox.has_ended());
        // A suspended one may never come back, and the log is a safer place.
        caller.or_else(|| self.foremost().filter(|link| link.presence() != Some(Presence::Suspended)).cloned())
    }

    /// What a newer version kept is left for that version.
    fn kept_text(&self) -> Option<String> {
        let kept = self.state.facts.get(KEPT_TEXT)?.last().filter(|kept| kept["version"] == KEPT_TEXT_VERSION)?;
        kept["text"].as_str().map(String::from)
    }

    fn keep_text(&mut self, text: String) {
        let text = self.kept_text().map_or(text.clone(), |earlier| format!("{earlier}\n\n{text}"));
        self.commit(
            None,
            Entry::Fact { owner: KEPT_TEXT.into(), data: json!({"version": KEPT_TEXT_VERSION, "text": text}) },
        );
    }
}
