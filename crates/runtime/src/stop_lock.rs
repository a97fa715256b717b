//! How `cxagent stop` finds a run that has no socket. The kernel names the holder of a POSIX lock, so the process id
//! is never stale, as a stored one could be.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use rustix::fs::{FlockOperation, fcntl_lock};
use rustix::process::{Flock, FlockType, fcntl_getlk};

/// While it is held, this process says that SIGTERM ends its session in good order, and nothing else with it.
#[derive(Debug)]
pub struct StopLock {
    path: PathBuf,
    _file: File,
}

impl StopLock {
    /// Takes the lock for the session with this id.
    ///
    /// # Errors
    /// If the data folder cannot be written.
    pub fn take(data_folder: &Path, session: &str) -> io::Result<Self> {
        let folder = locks(data_folder);
        cxagent_os::create_private_dir(&folder)?;
        // A name of its own, so that a run that is ending never removes the lock of the next.
        let path = folder.join(format!("{session}.{}", std::process::id()));
        let file = File::create(&path)?;
        fcntl_lock(&file, FlockOperation::NonBlockingLockExclusive)?;
        Ok(Self { path, _file: file })
    }

    /// The id of the other process that holds the lock for this session.
    pub fn holder(data_folder: &Path, session: &str) -> Option<u32> {
        let paths = fs::read_dir(locks(data_folder)).ok()?.flatten().map(|entry| entry.path());
        paths.filter(|path| path.file_stem().is_some_and(|stem| stem == session)).find_map(|path| {
            let lock = fcntl_getlk(File::open(path).ok()?, &Flock::from(FlockType::WriteLock)).ok()??;
            u32::try_from(lock.pid?.as_raw_pid()).ok()
        })
    }
}

impl Drop for StopLock {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}

fn locks(data_folder: &Path) -> PathBuf {
    data_folder.join("stoppable")
}
