//! `schedules/jobs.json`, and the locks beside it. A file that cannot be read is never written over.

use std::fs::{self, File, OpenOptions, TryLockError};
use std::io;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use cxagent_os::{FileLock, read_capped, write_private};
use serde::{Deserialize, Serialize};

use super::job::{Job, Run};

const VERSION: u64 = 1;
const LARGEST: u64 = 64 << 20;

/// Why schedules cannot be read or changed. Its text names the cause and the way out.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The file is not as cxagent wrote it.
    #[error("{} is damaged ({}), so no schedule fires. Fix it, or move it away.", .0.display(), .1)]
    Damaged(PathBuf, String),
    /// The file has a later version.
    #[error("{} is from a newer cxagent, so no schedule fires. Update cxagent, or move the file away.", .0.display())]
    Newer(PathBuf),
    /// The file or its folder cannot be used.
    #[error("{} cannot be used: {}", .0.display(), .1)]
    Io(PathBuf, io::Error),
    /// There is no such job, or no room for one more.
    #[error("{0}")]
    Refused(String),
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Contents {
    pub(super) jobs: Vec<Job>,
    /// Oldest first.
    pub(super) runs: Vec<Run>,
}

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    version: u64,
    #[serde(flatten)]
    contents: T,
}

#[derive(Clone, Debug)]
pub(super) struct Store {
    pub(super) path: PathBuf,
}

impl Store {
    pub(super) fn new(data_folder: &Path) -> Self {
        Self { path: data_folder.join("schedules/jobs.json") }
    }

    pub(super) fn exists(&self) -> bool {
        self.path.try_exists().unwrap_or(true)
    }

    /// It needs no lock, since a save replaces the file in one step.
    pub(super) fn read(&self) -> Result<Contents, Error> {
        #[derive(Deserialize)]
        struct Header {
            version: u64,
        }
        let bytes = match read_capped(&self.path, LARGEST) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Contents::default()),
            read => read.map_err(|error| self.failed(error))?,
        };
        let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
        let damaged = |error: serde_json::Error| Error::Damaged(self.path.clone(), error.to_string());
        if serde_json::from_slice::<Header>(bytes).map_err(damaged)?.version > VERSION {
            return Err(Error::Newer(self.path.clone()));
        }
        let contents: Contents = serde_json::from_slice(bytes).map_err(damaged)?;
        // An id becomes a file's name and an argument.
        let mut ids = contents.jobs.iter().map(|job| &job.id).chain(contents.runs.iter().map(|run| &run.job));
        if ids.any(|id| id.is_empty() || !id.bytes().all(|byte| byte.is_ascii_alphanumeric())) {
            return Err(Error::Damaged(self.path.clone(), "an id is not made of letters and digits".into()));
        }
        Ok(contents)
    }

    /// Locks, reads, and saves what `change` has changed, unless it fails.
    pub(super) fn update<T>(&self, change: impl FnOnce(&mut Contents) -> Result<T, Error>) -> Result<T, Error> {
        let _lock = FileLock::acquire(&self.path).map_err(|error| self.failed(error))?;
        let before = self.read()?;
        let mut contents = before.clone();
        let value = change(&mut contents)?;
        if contents != before {
            let text = serde_json::to_string_pretty(&Versioned { version: VERSION, contents }).map_err(io::Error::from);
            text.and_then(|text| write_private(&self.path, (text + "\n").as_bytes()))
                .map_err(|error| self.failed(error))?;
        }
        Ok(value)
    }

    /// The lock of a job's run, unless a process holds it. Take and release it only inside [`Self::update`]: otherwise
    /// a mere look at it could pass for a run.
    pub(super) fn lock_run(&self, id: &str) -> Result<Option<RunLock>, Error> {
        let path = self.path.with_file_name(format!("{id}.lock"));
        let file = OpenOptions::new().write(true).create(true).truncate(false).mode(0o600).open(&path);
        let file = file.map_err(|error| Error::Io(path.clone(), error))?;
        match file.try_lock() {
            Ok(()) => Ok(Some(RunLock { _file: file, path })),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(Error::Io(path, error)),
        }
    }

    fn failed(&self, error: io::Error) -> Error {
        Error::Io(self.path.clone(), error)
    }
}

/// The kernel lets go of it when its process dies.
pub(super) struct RunLock {
    _file: File,
    path: PathBuf,
}

impl RunLock {
    pub(super) fn release(self) {
        let _ = fs::remove_file(&self.path);
    }
}
