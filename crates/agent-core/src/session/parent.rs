//! A session that works for another, and is shown there as a worker.

use super::Session;
use crate::state::addressed;
use crate::{Entry, Event, WorkerInfo};

/// The session that this one works for, and what this one is there.
pub(crate) struct Parent {
    pub(crate) session: Session,
    pub(crate) worker: WorkerInfo,
}

impl Parent {
    /// Puts a record of the main agent in the parent's log too, which so counts its spend and its denials.
    pub(crate) fn mirror(&self, entry: &Entry) {
        let mut entry = entry.clone();
        // The files are in the other session's folder, and are no changes of the parent's turn.
        if let Entry::Result(end) = &mut entry {
            end.changed.clear();
        }
        self.session.journal().commit(Some(&self.worker.id), entry);
    }

    pub(crate) fn pass_on(&self, event: &Event) {
        let is_status = matches!(event, Event::Status(_));
        self.session.emit(addressed(Some(&self.worker.id), event.clone()));
        if is_status {
            self.session.agent().announce_status();
        }
    }
}
