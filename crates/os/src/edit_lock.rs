//! Keeps two processes from editing a user's file at the same moment.

use std::collections::BTreeMap;
use std::fs::{File, OpenOptions, TryLockError};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use crate::real_path;

const PATIENCE: Duration = Duration::from_secs(30);
const LONGEST_PAUSE: Duration = Duration::from_millis(20);

/// An advisory lock on files that belong to the user, held until it is dropped or the process ends. Hold one from
/// reading a file until [`write_user_file`](crate::write_user_file) has replaced it.
///
/// The lock is on each file's folder. So it leaves nothing in the project, outlasts the rename that saves a file,
/// and covers a file that does not exist yet. It is not re-entrant: name all the files in one call.
#[derive(Debug)]
#[must_use = "the lock is released when this is dropped"]
pub struct EditLock(Vec<File>);

impl EditLock {
    /// Waits for the lock on all of `paths`.
    ///
    /// # Errors
    /// [`ErrorKind::TimedOut`] if another program holds it for 30 seconds.
    pub fn acquire(paths: impl IntoIterator<Item = impl AsRef<Path>>) -> io::Result<Self> {
        // Everybody locks in the same order, so nobody waits in a circle.
        let mut folders = BTreeMap::new();
        for path in paths {
            let (place, folder) = nearest_folder(&real_path(path.as_ref())?)?;
            let metadata = folder.metadata()?;
            folders.insert((metadata.dev(), metadata.ino()), (place, folder));
        }
        let mut held = Self(Vec::new());
        let deadline = Instant::now() + PATIENCE;
        for (place, folder) in folders.into_values() {
            wait_for(&folder, &place, deadline)?;
            held.0.push(folder);
        }
        Ok(held)
    }
}

impl Drop for EditLock {
    fn drop(&mut self) {
        // Closing is not enough while a child that is between fork and exec shares the descriptor.
        self.0.iter().for_each(|folder| drop(folder.unlock()));
    }
}

fn nearest_folder(path: &Path) -> io::Result<(PathBuf, File)> {
    for place in path.parent().unwrap_or(path).ancestors() {
        match OpenOptions::new().read(true).custom_flags(libc::O_DIRECTORY).open(place) {
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {}
            folder => return Ok((place.to_owned(), folder?)),
        }
    }
    Err(ErrorKind::NotFound.into())
}

fn wait_for(folder: &File, place: &Path, deadline: Instant) -> io::Result<()> {
    let mut pause = Duration::from_micros(200);
    loop {
        match folder.try_lock() {
            Ok(()) => return Ok(()),
            Err(TryLockError::Error(error)) if has_no_locks(&error) => return Ok(()),
            Err(TryLockError::Error(error)) => return Err(error),
            Err(TryLockError::WouldBlock) if Instant::now() >= deadline => {
                let why = format!("another program keeps {} locked; try again when it has ended", place.display());
                return Err(io::Error::new(ErrorKind::TimedOut, why));
            }
            Err(TryLockError::WouldBlock) => std::thread::sleep(pause),
        }
        pause = (pause * 2).min(LONGEST_PAUSE);
    }
}

/// Some network file systems cannot lock a folder. Their files must still be editable.
fn has_no_locks(error: &io::Error) -> bool {
    let codes = [libc::ENOLCK, libc::ENOTSUP, libc::EOPNOTSUPP, libc::ENOSYS, libc::EBADF];
    error.raw_os_error().is_some_and(|code| codes.contains(&code))
}
