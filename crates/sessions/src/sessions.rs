//! The folder of logs: making, finding, listing and deleting sessions.

use std::fs::{self, File, OpenOptions};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use agent_core::text::headline;
use agent_core::{Entry, Record};

use crate::format::{self, Line};
use crate::platform::open_private;
use crate::summary::one_line;
use crate::unfinished::Mark;
use crate::{Error, Log, Result, State, Summary, folder_key, index, log};

/// Nothing here is easily taken for anything else here.
const ID_ALPHABET: &[u8] = b"ABCDEFGHJKMNPQRSTVWXYZ23456789";
const ID_LENGTH: usize = 6;
const EXTENSION: &str = ".jsonl";
const CANDIDATES_NAMED: usize = 8;
const SCRATCH_RETENTION: Duration = Duration::from_secs(24 * 60 * 60);
const LONGEST_HEADER: u64 = 64 * 1024;

/// The saved sessions in one data folder. Cheap to clone. Its methods block on files.
#[derive(Clone, Debug)]
pub struct Sessions {
    data: Arc<Path>,
}

/// A log as its folder shows it.
pub(crate) struct LogFile {
    pub(crate) id: String,
    pub(crate) bytes: u64,
    /// Nanoseconds since the Unix epoch.
    pub(crate) modified: i64,
}

impl Sessions {
    /// The sessions under this folder. Nothing is read or made yet.
    pub fn new(data_folder: impl AsRef<Path>) -> Self {
        let folder = data_folder.as_ref();
        Self { data: std::path::absolute(folder).unwrap_or_else(|_| folder.to_owned()).into() }
    }

    /// The log of a new session in `folder`. Its file appears with the user's first message.
    pub fn create(&self, folder: impl AsRef<Path>) -> Arc<Log> {
        let random = || char::from(ID_ALPHABET[fastrand::usize(..ID_ALPHABET.len())]);
        let id = loop {
            let id: String = std::iter::repeat_with(random).take(ID_LENGTH).collect();
            if !self.log_path(&id).exists() {
                break id;
            }
        };
        Arc::new(Log::create(self, id, real(folder.as_ref())))
    }

    /// As [`create`](Self::create), with an id that the caller chose: a UUID, or that of a session elsewhere.
    ///
    /// # Errors
    /// If it is neither, or a session has it.
    pub fn create_as(&self, id: &str, folder: impl AsRef<Path>) -> io::Result<Arc<Log>> {
        let id = canonical_id(id);
        if !is_id(&id) {
            return Err(io::Error::other("A session's id must be a UUID."));
        }
        if self.log_path(&id).exists() {
            return Err(io::Error::other(format!(
                "There is a session {id} already. Continue it with -r, or give another id."
            )));
        }
        Ok(Arc::new(Log::create(self, id, real(folder.as_ref()))))
    }

    /// The folder of the session with this whole id.
    pub fn folder_of(&self, id: &str) -> Option<PathBuf> {
        self.first_folder(id)
    }

    /// Where hooks get the session with this whole id as a transcript. It is deleted with the session.
    pub(crate) fn transcript_path(&self, id: &str) -> PathBuf {
        self.data.join("transcripts").join(format!("{id}{EXTENSION}"))
    }
    /// Opens the session whose id begins with this, in any letter case, to go on with it.
    ///
    /// # Errors
    /// If none or several match, another process has it open, or a newer program wrote it.
    pub fn open(&self, id_prefix: &str) -> Result<Arc<Log>> {
        Log::open(self, self.resolve(id_prefix)?).map(Arc::new)
    }

    /// The one id that begins with this, in any letter case.
    ///
    /// # Errors
    /// If none or several do. The error names the candidates.
    pub fn resolve(&self, id_prefix: &str) -> Result<String> {
        let wanted = canonical_id(id_prefix);
        let fits = |id: &str| id.get(..wanted.len()).is_some_and(|start| start.eq_ignore_ascii_case(&wanted));
        if is_id(&wanted) && self.log_path(&wanted).is_file() {
            return Ok(wanted);
        }
        let mut ids: Vec<_> = self.entries()?.map(|(id, _)| id).filter(|id| fits(id)).collect();
        if ids.len() == 1 && !wanted.is_empty() {
            return Ok(ids.remove(0));
        }
        let unknown = ids.is_empty() || wanted.is_empty();
        let known = self.list(None).unwrap_or_default();
        let near = known.iter().filter(|summary| unknown || fits(&summary.id));
        let candidates = near.take(CANDIDATES_NAMED).map(|it| format!("{}  {}", it.id, it.title)).collect();
        let prefix = one_line(&headline(id_prefix, 40));
        Err(if unknown { Error::Unknown { prefix, candidates } } else { Error::Ambiguous { prefix, candidates } })
    }

    /// Whether the session with this whole id has a message on disk. One whose log could not be written has not, so
    /// do not offer to resume it.
    pub fn can_resume(&self, id: &str) -> bool {
        let Ok(file) = File::open(self.log_path(id)) else { return false };
        let mut has_message = false;
        for line in BufReader::new(file).split(b'\n').map_while(Result::ok) {
            format::parse_line(&line, &mut |found| {
                has_message |= matches!(found, Line::Record(Record { entry: Entry::Queued(_) | Entry::Input(_), .. }));
            });
            if has_message {
                break;
            }
        }
        has_message
    }

    /// The id of the session in `folder` that the user last wrote to.
    ///
    /// # Errors
    /// If the folder of logs cannot be read.
    pub fn newest_in(&self, folder: impl AsRef<Path>) -> Result<Option<String>> {
        let folder = real(folder.as_ref());
        if let Some(id) = self.marked_newest(&folder).filter(|id| self.log_path(id).is_file()) {
            return Ok(Some(id));
        }
        let mut files = self.files()?;
        files.sort_by_key(|file| std::cmp::Reverse(file.modified));
        Ok(files.into_iter().map(|file| file.id).find(|id| self.first_folder(id).as_ref() == Some(&folder)))
    }

    /// The sessions of one folder, or of all, newest first.
    ///
    /// # Errors
    /// If the folder of logs cannot be read.
    pub fn list(&self, folder: Option<&Path>) -> Result<Vec<Summary>> {
        self.search(folder, "")
    }

    /// As [`list`](Self::list), narrowed to those whose messages and answers hold all these words, in any letter case.
    ///
    /// # Errors
    /// If the folder of logs cannot be read.
    pub fn search(&self, folder: Option<&Path>, words: &str) -> Result<Vec<Summary>> {
        let folder = folder.map(real);
        let mut summaries = index::query(self, |index| index::summaries(index, folder.as_deref(), words))?;
        for summary in summaries.iter_mut().filter(|summary| self.is_open(&summary.id)) {
            summary.is_working = self.is_marked(Mark::Unfinished, &summary.id);
            summary.state = if self.is_marked(Mark::Waiting, &summary.id) { State::Waiting } else { State::Running };
        }
        Ok(summaries)
    }

    /// Deletes a session's log and what undo kept for it. Nothing else ever deletes a conversation.
    ///
    /// # Errors
    /// If none or several match, or a process has it open.
    pub fn delete(&self, id_prefix: &str) -> Result<()> {
        let id = self.resolve(id_prefix)?;
        let path = self.log_path(&id);
        let file = File::open(&path).map_err(Error::at(&path))?;
        if !log::acquire(&file) {
            return Err(Error::InUse(id));
        }
        if let Some(folder) = self.first_folder(&id).filter(|folder| self.marked_newest(folder).as_ref() == Some(&id)) {
            let _ = fs::remove_file(self.newest_path(&folder));
        }
        crate::undo::forget(self, &id);
        [Mark::Unfinished, Mark::Waiting].into_iter().for_each(|mark| self.mark(mark, &id, false));
        let _ = fs::remove_dir_all(self.scratch_folder(&id));
        let _ = fs::remove_file(self.transcript_path(&id));
        fs::remove_file(&path).map_err(Error::at(&path))
    }

    /// A place for files that a session needs only while it runs, such as long output. It is not made here. What a
    /// killed session leaves in it is removed a day later, when another session closes.
    pub fn scratch_folder(&self, id: &str) -> PathBuf {
        self.data.join("scratch").join(id)
    }

    pub(crate) fn sweep_scratch(&self) {
        for entry in fs::read_dir(self.scratch_folder("")).into_iter().flatten().flatten() {
            // A session has no log to hold until its first message, hence the wait.
            let age = entry.metadata().ok().and_then(|folder| folder.modified().ok()?.elapsed().ok());
            let Some(id) = entry.file_name().into_string().ok().filter(|id| id.len() == ID_LENGTH && is_id(id)) else {
                continue;
            };
            if age.is_some_and(|age| age > SCRATCH_RETENTION) && !self.is_open(&id) {
                let _ = fs::remove_dir_all(entry.path());
            }
        }
    }

    pub(crate) fn data_folder(&self) -> &Path {
        &self.data
    }

    pub(crate) fn logs_folder(&self) -> PathBuf {
        self.data.join("sessions")
    }

    /// Where the log of the session with this whole id is.
    pub fn log_path(&self, id: &str) -> PathBuf {
        self.logs_folder().join(format!("{id}{EXTENSION}"))
    }

    /// Reads a log without taking its lock.
    pub(crate) fn read(&self, id: &str) -> Result<format::Contents> {
        let path = self.log_path(id);
        format::parse(File::open(&path).map_err(Error::at(&path))?, &path)
    }

    pub(crate) fn files(&self) -> Result<Vec<LogFile>> {
        let describe = |(id, entry): (String, fs::DirEntry)| {
            let own = entry.metadata().ok()?;
            let metadata = if own.is_symlink() { fs::metadata(entry.path()).ok()? } else { own };
            let age = crate::since_epoch(metadata.modified().ok()?);
            metadata.is_file().then_some(LogFile { id, bytes: metadata.len(), modified: age.as_nanos() as i64 })
        };
        Ok(self.entries()?.filter_map(describe).collect())
    }

    /// Lets `newest_in` answer without a search. It is only a short cut, so a failure does no harm.
    pub(crate) fn mark_newest(&self, folder: &Path, id: &str) {
        // Truncating would make ext4 flush the file on close. Only the first line is read.
        let _ = open_private(&self.newest_path(folder), OpenOptions::new().write(true).create(true))
            .and_then(|mut file| file.write_all(format!("{id}\n").as_bytes()));
    }

    fn marked_newest(&self, folder: &Path) -> Option<String> {
        fs::read_to_string(self.newest_path(folder)).ok()?.lines().next().filter(|id| is_id(id)).map(String::from)
    }

    fn newest_path(&self, folder: &Path) -> PathBuf {
        self.logs_folder().join("newest").join(folder_key(folder))
    }

    fn first_folder(&self, id: &str) -> Option<PathBuf> {
        let (mut line, mut folder) = (Vec::new(), None);
        let file = File::open(self.log_path(id)).ok()?;
        BufReader::with_capacity(512, file.take(LONGEST_HEADER)).read_until(b'\n', &mut line).ok()?;
        format::parse_line(&line, &mut |found| {
            if let Line::Header(named) = found {
                folder = Some(named);
            }
        });
        folder
    }

    fn entries(&self) -> Result<impl Iterator<Item = (String, fs::DirEntry)>> {
        let folder = self.logs_folder();
        let entries = match fs::read_dir(&folder) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => None,
            entries => Some(entries.map_err(Error::at(&folder))?),
        };
        Ok(entries.into_iter().flatten().flatten().filter_map(|entry| {
            let id = entry.file_name().to_str()?.strip_suffix(EXTENSION).filter(|id| is_id(id))?.to_owned();
            Some((id, entry))
        }))
    }
}

/// Our own ids are in capitals, and a UUID is in small letters.
pub(crate) fn canonical_id(typed: &str) -> String {
    if typed.contains('-') { typed.trim().to_ascii_lowercase() } else { typed.trim().to_ascii_uppercase() }
}

fn is_id(text: &str) -> bool {
    let is_uuid = || {
        text.split('-').map(str::len).eq([8, 4, 4, 4, 12])
            && text.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f' | b'-'))
    };
    (!text.is_empty() && text.bytes().all(|byte| byte.is_ascii_uppercase() || byte.is_ascii_digit())) || is_uuid()
}

/// One folder has one name, however it was reached.
pub(crate) fn real(folder: &Path) -> PathBuf {
    folder.canonicalize().unwrap_or_else(|_| folder.to_owned())
}
