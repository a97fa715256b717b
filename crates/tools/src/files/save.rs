//! Saving the changes of one call: all of them, or none.

use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use agent_core::ToolError;

use super::LARGEST_FILE;
use super::change::Change;
use super::target::{Existing, unwritable};

/// A change that may have been made, with the folders that it needs, innermost first.
struct Begun<'a> {
    change: &'a Change,
    new_folders: Vec<PathBuf>,
}

/// Removals come last, so that a file that moves is always in at least one place.
pub(super) fn all_or_nothing(changes: &[&Change]) -> Result<(), ToolError> {
    let mut ordered = changes.to_vec();
    ordered.sort_by_key(|change| change.after.is_none());
    let mut begun = Vec::new();
    for change in ordered {
        let Err(error) = make(change, &mut begun) else { continue };
        let kept = begun.iter().rev().filter(|begun| take_back(begun).is_err());
        let kept: Vec<_> = kept.map(|begun| begun.change.target.name.as_str()).collect();
        let name = &change.target.name;
        if kept.is_empty() {
            return Err(unwritable(name, error));
        }
        let kept = kept.join(", ");
        return Err(
            format!("Cannot write {name}: {error}. These were changed, and could not be put back: {kept}.").into()
        );
    }
    Ok(())
}

fn make<'a>(change: &'a Change, begun: &mut Vec<Begun<'a>>) -> io::Result<()> {
    let real = &change.target.real;
    let is_missing = |folder: &&Path| folder.try_exists().is_ok_and(|exists| !exists);
    let new_folders = real.ancestors().skip(1).take_while(is_missing).map(Path::to_owned).collect();
    let made = match &change.after {
        Some(after) => cxagent_os::write_user_file(real, &after.bytes),
        None => fs::remove_file(real),
    };
    // A file with several names is written in place, and a disk that stays full can keep that from being taken back.
    let is_touched =
        |before: &Existing| cxagent_os::read_capped(real, LARGEST_FILE).is_ok_and(|now| now != before.bytes);
    if made.is_ok() || change.target.existing.as_ref().is_some_and(is_touched) {
        begun.push(Begun { change, new_folders });
    }
    made?;
    match change.after.as_ref().and_then(|after| after.mode) {
        Some(mode) => set_mode(real, mode),
        None => Ok(()),
    }
}

fn take_back(begun: &Begun<'_>) -> io::Result<()> {
    let real = &begun.change.target.real;
    match &begun.change.target.existing {
        Some(before) => {
            cxagent_os::write_user_file(real, &before.bytes)?;
            set_mode(real, before.mode)
        }
        None => {
            fs::remove_file(real)?;
            // One that something else has come to use stays.
            begun.new_folders.iter().for_each(|folder| drop(fs::remove_dir(folder)));
            Ok(())
        }
    }
}

/// Only a file's owner may set its mode, even to what it is.
fn set_mode(path: &Path, mode: u32) -> io::Result<()> {
    if path.metadata()?.permissions().mode() & 0o7777 == mode {
        return Ok(());
    }
    fs::set_permissions(path, Permissions::from_mode(mode))
}
