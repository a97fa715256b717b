//! Copying a project, where it cannot be mounted. Only one that works the same at any path may be copied.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::symlink;
use std::path::Path;

use agent_core::CancellationToken;

use super::view::not_made;
use crate::verify::scope::plain;

const MOST_FILES: usize = 20_000;
const MOST_BYTES: u64 = 512 << 20;
/// What comes with one of these holds the project's path.
const PATH_HOLDERS: &[&str] = &["pyvenv.cfg", "CMakeCache.txt", "build.ninja", "config.status", "project.assets.json"];
const LEFT_OUT: &[&str] = &[".git", ".hg", ".jj", ".svn", "__pycache__"];

/// The error says why a copy would not do.
pub(super) fn copy_project(root: &Path, to: &Path, abandoned: &CancellationToken) -> Result<(), String> {
    let mut walk = ignore::WalkBuilder::new(root);
    walk.standard_filters(false).filter_entry(|entry| !LEFT_OUT.iter().any(|name| entry.file_name() == *name));
    let (mut entries, mut bytes) = (Vec::new(), 0);
    for entry in walk.build() {
        let path = entry.map_err(|error| not_made(io::Error::other(error)))?.into_path();
        let metadata = path.symlink_metadata().map_err(not_made)?;
        let relative = path.strip_prefix(root).unwrap_or(&path).to_owned();
        if PATH_HOLDERS.iter().any(|name| relative.ends_with(name)) {
            return Err(format!("{} points at the project's own path", relative.display()));
        }
        let leads_out = |target: &Path| target.is_absolute() || !plain(&path.join("..").join(target)).starts_with(root);
        if metadata.is_symlink() && leads_out(&path.read_link().map_err(not_made)?) {
            return Err(format!("{} leads out of a copy", relative.display()));
        }
        bytes += metadata.len();
        entries.push((relative, metadata));
        if entries.len() > MOST_FILES || bytes > MOST_BYTES {
            return Err("the project is too large to copy".into());
        }
    }
    if cxagent_os::free_space(to.parent().unwrap_or(to)).map_err(not_made)? < bytes + cxagent_os::DISK_RESERVE {
        return Err(not_made(io::ErrorKind::StorageFull.into()));
    }
    let copy = |(relative, metadata): &(std::path::PathBuf, fs::Metadata)| {
        let (from, to) = (root.join(relative), to.join(relative));
        if abandoned.is_cancelled() {
            return Err(io::ErrorKind::Interrupted.into());
        }
        if metadata.is_dir() {
            fs::create_dir(to)
        } else if metadata.is_symlink() {
            symlink(from.read_link()?, to)
        } else if metadata.is_file() {
            fs::copy(from, &to)?;
            File::open(to)?.set_modified(metadata.modified()?)
        } else {
            Ok(())
        }
    };
    entries.iter().try_for_each(copy).map_err(not_made)
}
