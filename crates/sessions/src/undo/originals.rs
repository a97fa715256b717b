//! What the files that the running turn has changed were like before it.

use std::path::{Path, PathBuf};

use agent_core::Session;

use super::Undo;
use super::compare::Findings;
use super::recorder::Recorder;
use super::version::Version;

const MOST_BYTES: usize = 256 << 20;

/// The files that the running turn has changed, as they were before it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Originals {
    /// By real path, in order. Folders are left out.
    pub files: Vec<(PathBuf, Original)>,
    /// False if the turn may have changed other files too, as when no snapshot could be taken before a command.
    pub complete: bool,
}

/// What one path held before the running turn.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Original {
    /// No file was there.
    Absent,
    /// An ordinary file.
    File {
        /// Its content.
        bytes: Vec<u8>,
        /// Its permission bits.
        mode: u32,
    },
    /// A symbolic link to this target.
    Link(PathBuf),
    /// No copy was saved, the copy is damaged, or 256 MiB of other files were loaded first.
    Unknown,
}

impl Undo {
    /// Each file that differs from when the running turn began, with what it was then. If a command has run, this
    /// scans the folder, so do not ask after every call.
    pub async fn originals(&self, session: &Session) -> Originals {
        self.originals_of(session, |_| true).await
    }

    /// As [`originals`](Self::originals), for the real paths that `wanted` picks.
    pub async fn originals_of(&self, session: &Session, wanted: impl Fn(&Path) -> bool + Send + 'static) -> Originals {
        let unknown = Originals { files: Vec::new(), complete: false };
        self.with(session, move |recorder| recorder.originals(&wanted)).await.unwrap_or(unknown)
    }
}

impl Recorder {
    fn originals(&self, wanted: &dyn Fn(&Path) -> bool) -> Originals {
        let Some((turn, open)) = self.journal.open_turn() else {
            return Originals { files: Vec::new(), complete: true };
        };
        let _hold = self.store.hold();
        let Findings { base, changes, gaps, .. } = self.find_changes(turn, open, None);
        let mut room = MOST_BYTES;
        let mut files = Vec::new();
        for change in changes.into_values().filter(|change| !change.is_only_a_folder()) {
            let path = base.join(&change.path.0);
            if !wanted(&path) {
                continue;
            }
            let original = match change.before {
                Version::Absent | Version::Folder { .. } => Original::Absent,
                Version::Link(target) => Original::Link(target),
                Version::File { hash, mode } if room > 0 => {
                    self.store.content(&hash).map_or(Original::Unknown, |bytes| {
                        room = room.saturating_sub(bytes.len());
                        Original::File { bytes, mode }
                    })
                }
                _ => Original::Unknown,
            };
            files.push((path, original));
        }
        Originals { files, complete: gaps.is_empty() && turn.gaps.is_empty() }
    }
}
