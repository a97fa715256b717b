//! The changes that a restore makes to single paths.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::{fs, io};

use cxagent_os::EditLock;

use super::Outcome;
use crate::platform::{make_link, set_mode};
use crate::undo::store::{Store, is_direct, metadata_if_any};
use crate::undo::version::Version;

/// How the name of a file begins while it is put aside.
pub(super) const ASIDE: &str = ".cxagent-kept-";
const OWNER_ALL: u32 = 0o700;
const OWNER_READ_WRITE: u32 = 0o600;

pub(super) fn unlock_folder(path: &Path, found: &Version) -> Result<(), Outcome> {
    match found {
        Version::Folder { mode } if mode & OWNER_ALL != OWNER_ALL => Ok(set_mode(path, mode | OWNER_ALL)?),
        _ => Ok(()),
    }
}

pub(super) fn remove_folder(path: &Path, mode: u32, to: &Version) -> Result<(), Outcome> {
    fs::remove_dir(path).map_err(|error| {
        let _ = set_mode(path, mode);
        match error.kind() {
            io::ErrorKind::DirectoryNotEmpty if *to == Version::Absent => Outcome::NotEmpty,
            io::ErrorKind::DirectoryNotEmpty => Outcome::Conflict,
            _ => error.into(),
        }
    })
}

/// Makes `path` hold `to`. It replaces only the file that is `expected`.
pub(super) fn put(store: &Store, path: &Path, to: &Version, expected: Option<&Version>) -> Result<(), Outcome> {
    make_parents(path, &mut HashSet::new())?;
    let _lock = EditLock::acquire([path.parent().unwrap_or(path).join(ASIDE)])?;
    let found = store.capture(path)?;
    let is_folder_already = found.is_folder() && to.is_folder();
    // Another name of the same file may have been put back already.
    let has_content_already = found.hash().is_some() && found.hash() == to.hash() && expected.is_some();
    if found != *expected.unwrap_or(&Version::Absent) && !is_folder_already && !has_content_already {
        return Err(Outcome::Conflict);
    }
    match to {
        Version::File { hash, mode } => put_file(path, &store.content(hash)?, *mode)?,
        Version::Link(target) => make_link(target, path)?,
        _ => fs::create_dir_all(path)?,
    }
    Ok(())
}

/// Adds the folders that it had to make to `made`.
pub(super) fn rename_to_free_path(from: &Path, to: &Path, made: &mut HashSet<PathBuf>) -> Result<(), Outcome> {
    make_parents(to, made)?;
    if metadata_if_any(to)?.is_some() {
        return Err(Outcome::Conflict);
    }
    Ok(fs::rename(from, to)?)
}

/// Never through a link.
fn make_parents(path: &Path, made: &mut HashSet<PathBuf>) -> Result<(), Outcome> {
    if !is_direct(path)? {
        return Err(Outcome::Conflict);
    }
    let mut missing = Vec::new();
    for folder in path.ancestors().skip(1) {
        match metadata_if_any(folder)? {
            Some(metadata) if metadata.is_dir() => break,
            Some(_) => return Err(Outcome::Conflict),
            None => missing.push(folder),
        }
    }
    for folder in missing.into_iter().rev() {
        fs::create_dir(folder)?;
        made.insert(folder.into());
    }
    Ok(())
}

fn put_file(path: &Path, content: &[u8], mode: u32) -> io::Result<()> {
    let mode_now = || path.metadata().map(|metadata| crate::platform::mode(&metadata));
    if mode_now().is_ok_and(|mode| mode & OWNER_READ_WRITE != OWNER_READ_WRITE) {
        set_mode(path, OWNER_READ_WRITE)?;
    }
    cxagent_os::write_user_file(path, content)?;
    // Only its owner may set a file's mode, even to the one that it has.
    if mode_now()? == mode { Ok(()) } else { set_mode(path, mode) }
}
