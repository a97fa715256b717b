//! The program's own files, which only their owner may read.

use std::fs::{DirBuilder, File, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::Path;

use crate::real_path;

/// Creates the folder and its missing parents with mode 0700. One that exists is left as it is.
pub fn create_private_dir(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)
}

/// Replaces the file in one step with one of mode 0600, and creates its folders. A reader sees the old content or
/// the new, also after a crash. A symbolic link, as a dotfile manager makes, is written through.
pub fn write_private(path: &Path, content: &[u8]) -> io::Result<()> {
    let path = real_path(path)?;
    let folder = path.parent().unwrap_or(&path);
    create_private_dir(folder)?;
    let mut file = tempfile::Builder::new().prefix(".cxagent-").tempfile_in(folder)?;
    file.as_file_mut().write_all(content)?;
    file.as_file().sync_data()?;
    file.persist(&path).map(drop).map_err(|failure| failure.error)
}

/// An advisory lock, held until it is dropped or the process ends. Hold one from reading a settings file until
/// [`write_private`] has replaced it, so that two programs never lose each other's change.
#[derive(Debug)]
#[must_use = "the lock is released when this is dropped"]
pub struct FileLock(File);

impl FileLock {
    /// Waits for the lock that guards `path`. The lock is on a hidden file beside it, since a save replaces the
    /// file itself.
    pub fn acquire(path: &Path) -> io::Result<Self> {
        let path = real_path(path)?;
        let mut name = std::ffi::OsString::from(".");
        name.extend([path.file_name().unwrap_or_default(), ".lock".as_ref()]);
        create_private_dir(path.parent().unwrap_or(&path))?;
        let file =
            OpenOptions::new().write(true).create(true).truncate(false).mode(0o600).open(path.with_file_name(name))?;
        file.lock()?;
        Ok(Self(file))
    }

    /// Locks `path` itself, and makes it if need be. `None` if another holds it.
    pub fn try_on(path: &Path) -> io::Result<Option<Self>> {
        let file = OpenOptions::new().write(true).create(true).truncate(false).mode(0o600).open(path)?;
        match file.try_lock() {
            Ok(()) => Ok(Some(Self(file))),
            Err(std::fs::TryLockError::WouldBlock) => Ok(None),
            Err(std::fs::TryLockError::Error(error)) => Err(error),
        }
    }
}

impl Drop for FileLock {
    fn drop(&mut self) {
        // Closing is not enough while a child that is between fork and exec shares the descriptor.
        let _ = self.0.unlock();
    }
}

/// Removes a folder of our own with all that is in it, also folders that were made read-only or closed, as Go and
/// overlay mounts leave them. It is no error if the folder is gone.
pub fn remove_tree(path: &Path) -> io::Result<()> {
    use std::os::unix::fs::PermissionsExt;
    match std::fs::remove_dir_all(path) {
        Err(error) if error.kind() != io::ErrorKind::NotFound => {}
        _ => return Ok(()),
    }
    let mut pending = vec![path.to_owned()];
    while let Some(folder) = pending.pop() {
        let _ = std::fs::set_permissions(&folder, std::fs::Permissions::from_mode(0o700));
        let entries = folder.read_dir().into_iter().flatten().flatten();
        pending.extend(entries.filter(|it| it.file_type().is_ok_and(|kind| kind.is_dir())).map(|it| it.path()));
    }
    std::fs::remove_dir_all(path)
}
