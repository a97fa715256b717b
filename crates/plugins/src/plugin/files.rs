//! The file operations that differ between systems, and scratch folders that a crash cannot leak for good.

use std::fs::{self, File, Metadata, OpenOptions};
use std::io;
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use cxagent_os::create_private_dir;
use tempfile::TempDir;

use super::package::name_of;

/// Words an I/O error: `failed("read", path)`.
pub(crate) fn failed<'a>(verb: &'a str, path: &'a Path) -> impl Fn(io::Error) -> String + 'a {
    move |error| format!("Cannot {verb} {}: {error}", path.display())
}

/// Runs file work off the runtime's thread.
pub(crate) async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    match tokio::task::spawn_blocking(work).await.map_err(tokio::task::JoinError::try_into_panic) {
        Ok(value) => value,
        Err(Ok(panic)) => std::panic::resume_unwind(panic),
        // The runtime is shutting down, and will drop this future.
        Err(Err(_)) => std::future::pending().await,
    }
}

pub(crate) fn is_executable(metadata: &Metadata) -> bool {
    metadata.permissions().mode() & 0o100 != 0
}

/// Creates a private file that must not exist yet, and the folders above it.
pub(crate) fn create(path: &Path, executable: bool) -> io::Result<File> {
    path.parent().map_or(Ok(()), create_private_dir)?;
    OpenOptions::new().write(true).create_new(true).mode(if executable { 0o700 } else { 0o600 }).open(path)
}

pub(crate) fn link(text: &str, path: &Path) -> io::Result<()> {
    path.parent().map_or(Ok(()), create_private_dir)?;
    std::os::unix::fs::symlink(text, path)
}

/// Puts the folder `new` in the place of `old`, in one step where the file system can. What was there moves beside
/// `new`, or into its place.
pub(crate) fn replace_folder(new: &Path, old: &Path) -> io::Result<()> {
    use rustix::fs::{CWD, RenameFlags, renameat_with};
    old.parent().map_or(Ok(()), create_private_dir)?;
    if old.symlink_metadata().is_err() {
        match fs::rename(new, old) {
            // Another process has just put its own there.
            Err(_) if old.symlink_metadata().is_ok() => {}
            renamed => return renamed,
        }
    }
    if renameat_with(CWD, new, CWD, old, RenameFlags::EXCHANGE).is_ok() {
        return Ok(());
    }
    let aside = new.with_extension("old");
    fs::rename(old, &aside)?;
    fs::rename(new, old).inspect_err(|_| drop(fs::rename(&aside, old)))
}

/// A hidden folder that goes when it is dropped. It holds a lock, so that the next one made beside it can tell what a
/// killed process left behind, and remove that.
pub(crate) struct Scratch {
    folder: TempDir,
    _lock: File,
}

impl Scratch {
    const PREFIX: &str = ".scratch-";

    pub(crate) fn new_in(parent: &Path) -> Result<Self, String> {
        Self::make(parent).map_err(failed("write in", parent))
    }

    fn make(parent: &Path) -> io::Result<Self> {
        create_private_dir(parent)?;
        // Held until the new folder is locked, so that no other sweep takes it for abandoned.
        let sweeping = File::open(parent)?;
        let can_lock = sweeping.lock().is_ok();
        for path in parent.read_dir()?.flatten().map(|entry| entry.path()) {
            let unlocked = || File::open(&path).is_ok_and(|folder| folder.try_lock().is_ok());
            if can_lock && name_of(&path).starts_with(Self::PREFIX) && unlocked() {
                let _ = fs::remove_dir_all(&path);
            }
        }
        let private = fs::Permissions::from_mode(0o700);
        let folder = tempfile::Builder::new().prefix(Self::PREFIX).permissions(private).tempdir_in(parent)?;
        let lock = File::open(folder.path())?;
        let _ = lock.try_lock();
        Ok(Self { folder, _lock: lock })
    }

    pub(crate) fn join(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn of_several_installs_at_once_one_stands_whole() {
        for _ in 0..20 {
            let parent = tempfile::tempdir().unwrap();
            let parent = parent.path();
            let together = &std::sync::Barrier::new(4);
            std::thread::scope(|threads| {
                for version in ["1", "2", "3", "4"] {
                    threads.spawn(move || {
                        let scratch = Scratch::new_in(parent).unwrap();
                        create(&scratch.join("new").join(version), false).unwrap();
                        together.wait();
                        replace_folder(&scratch.join("new"), &parent.join("plugin")).unwrap();
                    });
                }
            });
            assert_eq!([parent, &parent.join("plugin")].map(|folder| folder.read_dir().unwrap().count()), [1, 1]);
        }
    }
}
