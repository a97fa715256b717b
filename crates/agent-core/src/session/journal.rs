//! The one way in which a session changes: store a record, apply it, announce what follows from it.

use std::sync::Arc;

use tokio_util::sync::CancellationToken;

use super::links::Link;
use super::questions::OpenQuestion;
use crate::connection::LiveOutput;
use crate::state::State;
use crate::{Entry, Event, Mode, Record, Store, now};

/// Everything behind the session's lock, so that records and events have one order.
pub(crate) struct Journal {
    pub(crate) state: State,
    pub(super) store: Arc<dyn Store>,
    /// Why the last record could not be stored.
    pub(crate) store_fault: Option<String>,
    pub(super) links: Vec<Arc<Link>>,
    pub(super) live_output: LiveOutput,
    pub(super) questions: Vec<OpenQuestion>,
    /// The last number given to a question or a call.
    pub(super) serial: u64,
    pub(crate) mode: Mode,
    pub(crate) modes: Vec<Mode>,
    pub(crate) badges: Vec<String>,
    pub(super) overview: crate::Overview,
    pub(super) presence_changed: Arc<tokio::sync::Notify>,
    /// A task is taking the queue through turns.
    pub(super) driving: bool,
    /// How many slash commands are running.
    pub(super) slashes: usize,
    /// Stops the running slash commands.
    pub(super) slash_cancel: CancellationToken,
}

impl Journal {
    pub(crate) fn commit(&mut self, worker: Option<&str>, entry: Entry) {
        let queue_changes = matches!(entry, Entry::Queued(_) | Entry::Returned | Entry::Input(_));
        let notes_before = self.state.main.notes.iter().filter(|note| !note.title.is_empty()).count();
        let (id, parent) = (self.state.last_id.saturating_add(1), self.state.head);
        let record = Record { id, parent, at: now(), worker: worker.map(String::from), entry };
        self.store_fault = self.store.append(&record).err().map(|error| error.to_string());

        let (links, live_output) = (&self.links, &mut self.live_output);
        self.state.apply(record, &mut |event| broadcast(links, live_output, event));
        if queue_changes && worker.is_none() {
            self.emit(Event::Queue(self.state.main.queued_texts()));
        }
        if self.state.main.notes.iter().filter(|note| !note.title.is_empty()).count() != notes_before {
            self.emit(Event::Notes(self.state.main.shown_notes()));
        }
    }

    pub(crate) fn emit(&mut self, event: Event) {
        broadcast(&self.links, &mut self.live_output, event);
    }

    /// A number that this session has not used, before or since a resume.
    pub(crate) fn next_serial(&mut self) -> u64 {
        self.serial = self.serial.max(self.state.last_id).saturating_add(1);
        self.serial
    }
}

fn broadcast(links: &[Arc<Link>], live_output: &mut LiveOutput, event: Event) {
    live_output.follow(&event);
    if let Some((last, others)) = links.split_last() {
        others.iter().for_each(|link| link.outbox.push(event.clone()));
        last.outbox.push(event);
    }
}
