//! Where a session's records are kept.

use std::io;
use std::sync::{Arc, Mutex};

use crate::{Record, lock};

/// The append-only log of one session.
pub trait Store: Send + Sync {
    /// The session's id.
    fn id(&self) -> String;

    /// Every record so far, oldest first, of all branches. A session with records is resumed.
    fn load(&self) -> io::Result<Vec<Record>>;

    /// Gives the same records as [`load`](Self::load), one at a time. A store on disk should read them as it goes:
    /// a session keeps only the images that it still sends, and they can be most of a log.
    fn for_each(&self, visit: &mut dyn FnMut(Record)) -> io::Result<()> {
        self.load()?.into_iter().for_each(visit);
        Ok(())
    }

    /// Adds a record. When this returns, it must survive the death of the process. After an error the loop runs
    /// nothing until an append succeeds, so a store should keep the record and write it with the next one.
    fn append(&self, record: &Record) -> io::Result<()>;

    /// Makes the records so far survive a power cut. Called when a turn ends.
    fn sync(&self) -> io::Result<()> {
        Ok(())
    }

    /// Whether the session waits for the user's answer, for a list of sessions to show.
    fn set_waiting(&self, _waiting: bool) {}

    /// The session has ended: let go of any lock.
    fn close(&self) {}
}

/// A log in memory: the store of a session that was given none. Clones share their records.
#[derive(Clone, Debug, Default)]
pub struct MemoryStore {
    records: Arc<Mutex<Vec<Record>>>,
}

impl From<Vec<Record>> for MemoryStore {
    fn from(records: Vec<Record>) -> Self {
        Self { records: Arc::new(Mutex::new(records)) }
    }
}

impl Store for MemoryStore {
    fn id(&self) -> String {
        "memory".into()
    }

    fn load(&self) -> io::Result<Vec<Record>> {
        Ok(lock(&self.records).clone())
    }

    fn append(&self, record: &Record) -> io::Result<()> {
        lock(&self.records).push(record.clone());
        Ok(())
    }
}
