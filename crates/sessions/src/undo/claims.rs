//! What other sessions change in a folder while a turn has a snapshot of it, so that the turn does not take it for
//! its own.
//!
//! Each open snapshot has a file in `undo/claims`, whose first line is its folder. Whatever a session journals there,
//! it also appends to that file. So order needs no clock.

use std::collections::HashMap;
use std::fs::{self, File, OpenOptions};
use std::io::{self, BufRead, BufReader, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::journal::Place;
use super::store::Store;
use super::version::Version;
use crate::format::{split_lines, write_line};
use crate::platform::open_private;

pub(super) const FOLDER: &str = "claims";
const VERSION: u64 = 1;

#[derive(Serialize, Deserialize)]
struct Header {
    version: u64,
    folder: Place,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Claim {
    /// A file tool or an undo is about to replace this.
    Writing(Version),
    /// It has left this.
    Wrote(Version),
    /// A turn with commands found this at its end. Anybody may have made it.
    Found(Version),
}

/// All that other sessions said of one path.
#[derive(Default)]
pub(super) struct Claimed {
    /// What the first write replaced.
    pub(super) replaced: Option<Version>,
    /// What the last write left.
    pub(super) left: Option<Version>,
    pub(super) is_being_written: bool,
    pub(super) found: Option<Version>,
}

pub(super) struct Claims<'a> {
    pub(super) store: &'a Store,
    pub(super) session: &'a str,
}

impl Claims<'_> {
    /// Starts to collect claims below `root`, for this session's snapshot with this index.
    pub(super) fn listen(&self, index: usize, root: &Path) -> io::Result<()> {
        let mut header = Vec::new();
        write_line(&Header { version: VERSION, folder: Place(root.into()) }, &mut header)?;
        open_private(&self.path(index), OpenOptions::new().write(true).create(true).truncate(true))?.write_all(&header)
    }

    pub(super) fn stop_listening(&self, index: usize) {
        let _ = fs::remove_file(self.path(index));
    }

    /// By real path.
    pub(super) fn received(&self, index: usize) -> io::Result<HashMap<PathBuf, Claimed>> {
        let bytes = match fs::read(self.path(index)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
            bytes => bytes?,
        };
        let mut all = HashMap::<_, Claimed>::new();
        for (Place(path), claim) in split_lines(&bytes).filter_map(|line| serde_json::from_slice(line).ok()) {
            let claimed = all.entry(path).or_default();
            match claim {
                Claim::Writing(version) => {
                    claimed.replaced.get_or_insert(version);
                    claimed.is_being_written = true;
                }
                Claim::Wrote(version) => {
                    claimed.left = Some(version);
                    claimed.is_being_written = false;
                }
                Claim::Found(version) => claimed.found = Some(version),
            }
        }
        Ok(all)
    }

    /// Tells the other sessions that listen. One that cannot be told shows the change in its preview, as it would
    /// the user's.
    pub(super) fn send(&self, claims: &[(PathBuf, Claim)]) {
        if claims.is_empty() {
            return;
        }
        let files = fs::read_dir(self.store.path(FOLDER)).into_iter().flatten().flatten().map(|entry| entry.path());
        for path in files.filter(|path| session_of(path) != self.session) {
            if let Err(error) = append(&path, claims) {
                tracing::warn!("cannot tell {} of a change: {error}", path.display());
            }
        }
    }

    fn path(&self, index: usize) -> PathBuf {
        self.store.path(FOLDER).join(format!("{}.{index}", self.session))
    }
}

/// The id of the session that listens at this file.
pub(super) fn session_of(path: &Path) -> &str {
    path.file_stem().and_then(|stem| stem.to_str()).unwrap_or_default()
}

fn append(path: &Path, claims: &[(PathBuf, Claim)]) -> io::Result<()> {
    let mut file: &File = &OpenOptions::new().read(true).append(true).open(path)?;
    let mut first_line = String::new();
    BufReader::new(file).read_line(&mut first_line)?;
    let header: Header = serde_json::from_str(&first_line)?;
    // A full disk may have left half a line.
    let mut lines = vec![b'\n'];
    for (path, claim) in claims.iter().filter(|(path, _)| path.starts_with(&header.folder.0)) {
        write_line(&(Place(path.clone()), claim), &mut lines)?;
    }
    if lines.len() > 1 && header.version == VERSION { file.write_all(&lines) } else { Ok(()) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn version_1_is_read() {
        let data = tempfile::tempdir().unwrap();
        let store = Store::new(&crate::Sessions::new(data.path()), Default::default());
        let claims = Claims { store: &store, session: "A" };
        claims.listen(0, "/project".as_ref()).unwrap();
        fs::write(claims.path(0), include_str!("../../tests/it/fixtures/claims-v1.jsonl")).unwrap();
        let received = claims.received(0).unwrap();
        let Claimed { replaced, left, is_being_written, found } = &received[Path::new("/project/a")];
        let link = Some(Version::Link("b".into()));
        assert_eq!((replaced, left, is_being_written, found), (&Some(Version::Absent), &link, &false, &link));
    }
}
