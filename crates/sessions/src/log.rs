//! One session's log, held open and locked.

use std::fs::{File, OpenOptions, TryLockError};
use std::io::{self, Read, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use agent_core::{Entry, Record, Store, lock};

use crate::platform::open_private;
use crate::unfinished::Mark;
use crate::{Error, Result, Sessions, format};

/// A listing holds each log's lock for an instant, and a dying process for a little longer.
const LOCK_ATTEMPTS: u32 = 30;
const LOCK_PAUSE: Duration = Duration::from_millis(10);
/// The buffer keeps this much room between appends, so that one image does not stay in memory.
const KEPT_BUFFER: usize = 64 * 1024;
/// A line of a log that is longer most likely holds an image.
const LONG_LINE: usize = 32 * 1024;
/// Opening keeps what it parsed until the long lines add up to this.
const MOST_KEPT_OF_LONG_LINES: usize = 2 << 20;

/// The append-only log of one session. No other process can open it until it is closed or dropped.
#[derive(Debug)]
pub struct Log {
    sessions: Sessions,
    id: String,
    path: PathBuf,
    warnings: Vec<String>,
    inner: Mutex<Inner>,
}

#[derive(Debug, Default)]
struct Inner {
    folder: PathBuf,
    file: Option<Arc<File>>,
    /// What follows the file's last byte: records that are held back, or that a failed write left over.
    unwritten: Vec<u8>,
    /// The user has sent a message, so the log belongs on disk.
    wanted: bool,
    /// The folder's entry for the file has not been synced yet.
    is_new: bool,
    closed: bool,
    /// It does not become its folder's newest.
    is_aside: bool,
    is_unfinished: bool,
    is_waiting: bool,
    /// What opening parsed, for the first reading. A log with many images is parsed again in place of that.
    parsed: Option<Vec<Record>>,
    last_model: Option<(String, Option<String>)>,
    ids: LastIds,
}

/// Of a log's records; 0 if it has none.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct LastIds {
    pub(crate) last: u64,
    pub(crate) highest: u64,
}

/// Reads a file without moving its offset, which appends and other readers share.
struct ReadFrom<'a> {
    file: &'a File,
    offset: u64,
}

impl Read for ReadFrom<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.file.read_at(buffer, self.offset).inspect(|length| self.offset += *length as u64)
    }
}

impl Inner {
    fn follow(&mut self, record: &Record) {
        self.ids = LastIds { last: record.id, highest: self.ids.highest.max(record.id) };
        if let Some(model) = model_of(record) {
            self.last_model = Some(model);
        }
    }
}

impl Log {
    pub(crate) fn create(sessions: &Sessions, id: String, folder: PathBuf) -> Self {
        let mut inner = Inner { folder, is_new: true, ..Inner::default() };
        format::write_header(&id, &inner.folder, &mut inner.unwritten);
        Self { sessions: sessions.clone(), path: sessions.log_path(&id), id, warnings: Vec::new(), inner: inner.into() }
    }

    pub(crate) fn open(sessions: &Sessions, id: String) -> Result<Self> {
        let path = sessions.log_path(&id);
        let file = OpenOptions::new().read(true).append(true).open(&path).map_err(Error::at(&path))?;
        if !acquire(&file) {
            return Err(Error::InUse(id));
        }
        sessions.mark(Mark::Waiting, &id, false);
        let mut inner = Inner { wanted: true, parsed: Some(Vec::new()), ..Inner::default() };
        let mut long_lines = 0;
        let contents = format::stream(&file, &path, &mut |record, length| {
            inner.follow(&record);
            long_lines += if length > LONG_LINE { length } else { 0 };
            inner.parsed.take_if(|_| long_lines > MOST_KEPT_OF_LONG_LINES);
            if let Some(parsed) = &mut inner.parsed {
                parsed.push(record);
            }
        });
        let format::Contents { folder, mut warnings, is_torn, .. } = contents?;
        inner.file = Some(Arc::new(file));
        if is_torn {
            inner.unwritten.push(b'\n');
        }
        inner.folder = folder.unwrap_or_else(|| {
            let here = std::env::current_dir().unwrap_or_default();
            warnings.push(format!("Session {id} has lost the name of its folder, so it continues in this one."));
            format::write_header(&id, &here, &mut inner.unwritten);
            here
        });
        Ok(Self { sessions: sessions.clone(), id, path, warnings, inner: inner.into() })
    }

    /// The folder that the session works in.
    pub fn folder(&self) -> PathBuf {
        lock(&self.inner).folder.clone()
    }

    /// Says that the session goes on in another folder, because its project has moved. From its next record on,
    /// it is listed and continued there.
    pub fn move_to(&self, folder: impl AsRef<Path>) {
        let folder = crate::sessions::real(folder.as_ref());
        let mut inner = lock(&self.inner);
        if inner.folder != folder {
            format::write_header(&self.id, &folder, &mut inner.unwritten);
            inner.folder = folder;
        }
    }

    /// Keeps it from taking the place of its folder's newest session, because the user did not start it.
    pub fn keep_aside(&self) {
        lock(&self.inner).is_aside = true;
    }

    /// The log's file. A new session has none until the user's first message.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Where hooks get the session as a transcript.
    pub fn transcript_path(&self) -> PathBuf {
        self.sessions.transcript_path(&self.id)
    }
    /// What had to be skipped when it was opened, in words for the user.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// The name and reasoning effort of the main agent's last model.
    pub fn last_model(&self) -> Option<(String, Option<String>)> {
        lock(&self.inner).last_model.clone()
    }

    pub(crate) fn last_ids(&self) -> LastIds {
        lock(&self.inner).ids
    }

    pub(crate) fn sessions(&self) -> &Sessions {
        &self.sessions
    }

    /// Saves the session even if it has no message, and makes it the one that `cxagent undo` finds.
    pub(crate) fn keep(&self) -> io::Result<()> {
        let mut inner = lock(&self.inner);
        inner.wanted = true;
        self.flush(&mut inner).map_err(|error| self.named(error))?;
        if !inner.is_aside {
            self.sessions.mark_newest(&inner.folder, &self.id);
        }
        Ok(())
    }

    fn flush(&self, inner: &mut Inner) -> io::Result<()> {
        if !inner.wanted || inner.unwritten.is_empty() {
            return Ok(());
        }
        let file = match &mut inner.file {
            Some(file) => file,
            none => {
                let file = open_private(&self.path, OpenOptions::new().read(true).append(true).create_new(true))?;
                acquire(&file);
                none.insert(Arc::new(file))
            }
        };
        drain(&mut inner.unwritten, &mut &**file)?;
        inner.unwritten.shrink_to(KEPT_BUFFER);
        Ok(())
    }

    fn named(&self, error: io::Error) -> io::Error {
        io::Error::new(error.kind(), format!("{}: {error}", self.path.display()))
    }
}

impl Store for Log {
    fn id(&self) -> String {
        self.id.clone()
    }

    fn load(&self) -> io::Result<Vec<Record>> {
        let mut records = Vec::new();
        self.for_each(&mut |record| records.push(record))?;
        Ok(records)
    }

    fn for_each(&self, visit: &mut dyn FnMut(Record)) -> io::Result<()> {
        let mut inner = lock(&self.inner);
        if let Some(records) = inner.parsed.take() {
            drop(inner);
            records.into_iter().for_each(visit);
            return Ok(());
        }
        // The log as it is now: it only grows, so the lock need not be held while it is read.
        let file = inner.file.clone();
        let length = file.as_ref().map(|file| file.metadata()).transpose().map_err(|error| self.named(error))?;
        let unwritten = inner.unwritten.clone();
        drop(inner);
        let written: Box<dyn Read> = match file.as_deref().zip(length) {
            Some((file, metadata)) => Box::new(ReadFrom { file, offset: 0 }.take(metadata.len())),
            None => Box::new(io::empty()),
        };
        let read = format::stream(written.chain(&unwritten[..]), &self.path, &mut |record, _| visit(record));
        read.map(drop).map_err(io::Error::other)
    }

    fn append(&self, record: &Record) -> io::Result<()> {
        let mut inner = lock(&self.inner);
        if inner.closed {
            return Err(io::Error::other("the session is closed"));
        }
        inner.parsed = None;
        inner.follow(record);
        format::write_line(record, &mut inner.unwritten)?;
        let from_user = record.worker.is_none() && matches!(record.entry, Entry::Queued(_));
        inner.wanted |= from_user || matches!(record.entry, Entry::Input(_));
        // A resume ends the turn that was cut off, or returns its message if the turn had not begun.
        let (begins, ends) = match &record.entry {
            _ if record.worker.is_some() => (false, false),
            Entry::Queued(_) | Entry::TurnStarted => (inner.wanted, false),
            Entry::Returned => (false, !inner.is_unfinished),
            entry => (false, matches!(entry, Entry::TurnEnded(_))),
        };
        if begins && !std::mem::replace(&mut inner.is_unfinished, true) {
            self.sessions.mark(Mark::Unfinished, &self.id, true);
            // The question, such as whether to trust the folder, came before the first message.
            if inner.is_waiting {
                self.sessions.mark(Mark::Waiting, &self.id, true);
            }
        }
        self.flush(&mut inner).map_err(|error| self.named(error))?;
        if ends {
            inner.is_unfinished = false;
            self.sessions.mark(Mark::Unfinished, &self.id, false);
        }
        if from_user && !inner.is_aside {
            self.sessions.mark_newest(&inner.folder, &self.id);
        }
        Ok(())
    }

    fn sync(&self) -> io::Result<()> {
        let mut inner = lock(&self.inner);
        if inner.closed {
            return Ok(());
        }
        self.flush(&mut inner).map_err(|error| self.named(error))?;
        let Some(file) = &inner.file else { return Ok(()) };
        file.sync_data().map_err(|error| self.named(error))?;
        if std::mem::take(&mut inner.is_new) {
            // Some file systems cannot sync a folder, and need not.
            let _ = File::open(self.sessions.logs_folder()).and_then(|folder| folder.sync_all());
        }
        Ok(())
    }

    fn set_waiting(&self, waiting: bool) {
        let mut inner = lock(&self.inner);
        if std::mem::replace(&mut inner.is_waiting, waiting) != waiting && inner.wanted {
            self.sessions.mark(Mark::Waiting, &self.id, waiting);
        }
    }

    fn close(&self) {
        let mut inner = lock(&self.inner);
        if std::mem::replace(&mut inner.closed, true) {
            return;
        }
        if let Err(error) = self.flush(&mut inner) {
            tracing::warn!("the end of {} could not be written: {error}", self.path.display());
        }
        if inner.is_unfinished {
            self.sessions.mark(Mark::Unfinished, &self.id, false);
        }
        inner.file.iter().for_each(|file| drop(file.unlock()));
        self.sessions.sweep_scratch();
    }
}

impl Drop for Log {
    /// A child that was forked and has not yet started its program shares the lock, so closing is not enough.
    fn drop(&mut self) {
        // A turn that is dropped without a close was cut off, and keeps its mark.
        lock(&self.inner).is_unfinished = false;
        self.close();
    }
}

/// Takes a log's lock; false if another process keeps it. A file system without locks cannot refuse.
pub(crate) fn acquire(file: &File) -> bool {
    for _ in 0..LOCK_ATTEMPTS {
        match file.try_lock() {
            Err(TryLockError::WouldBlock) => std::thread::sleep(LOCK_PAUSE),
            Ok(()) | Err(TryLockError::Error(_)) => return true,
        }
    }
    false
}

/// Whether a process has this log open.
pub(crate) fn is_held(path: &Path) -> bool {
    File::open(path).is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
}

/// Writes `bytes`, and leaves in it exactly what was not written.
pub(crate) fn drain(bytes: &mut Vec<u8>, file: &mut impl Write) -> io::Result<()> {
    while !bytes.is_empty() {
        match file.write(bytes) {
            Ok(0) => return Err(io::ErrorKind::WriteZero.into()),
            Ok(written) => drop(bytes.drain(..written)),
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
    Ok(())
}

fn model_of(record: &Record) -> Option<(String, Option<String>)> {
    match &record.entry {
        Entry::Model { name, thinking } if record.worker.is_none() => Some((name.clone(), thinking.clone())),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_write_that_fills_the_disk_keeps_exactly_the_rest() {
        let (mut bytes, mut disk) = (b"one\ntwo\n".to_vec(), [0; 6]);
        assert!(drain(&mut bytes, &mut &mut disk[..]).is_err());
        assert_eq!((&disk, &bytes[..]), (b"one\ntw", &b"o\n"[..]));
    }
}
