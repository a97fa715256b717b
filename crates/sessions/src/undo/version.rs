//! What a path holds at one moment.

use std::fs::Metadata;
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::platform;

/// A file can change again within one tick of the file system's clock and keep its times.
const FINE_TICK: Duration = Duration::from_millis(50);
const COARSE_TICK: Duration = Duration::from_secs(3);

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Version {
    Absent,
    File {
        hash: String,
        mode: u32,
    },
    Link(#[serde(with = "agent_core::any_path")] PathBuf),
    Folder {
        mode: u32,
    },
    /// Too large, unreadable or not an ordinary file. A change to it can be seen, but not undone.
    Unsaved(Stamp),
    /// The turn was interrupted, and the path changed before anything could look at it. Or looking at it failed.
    Unknown,
}

impl Version {
    pub(super) fn hash(&self) -> Option<&str> {
        if let Self::File { hash, .. } = self { Some(hash) } else { None }
    }

    pub(super) fn is_folder(&self) -> bool {
        matches!(self, Self::Folder { .. })
    }

    /// Whether it could be put back.
    pub(super) fn is_saved(&self) -> bool {
        !matches!(self, Self::Unsaved(_) | Self::Unknown)
    }
}

/// Size, inode, and the nanoseconds of the last change to content and to anything. While it stays the same, so does
/// the file: no program can set the last of these.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Stamp(u64, u64, i64, i64);

impl Stamp {
    pub(super) fn new(size: u64, inode: u64, modified: i64, changed: i64) -> Self {
        Self(size, inode, modified, changed)
    }

    pub(super) fn inode(self) -> u64 {
        self.1
    }

    /// For a folder, whose size and times change with what is in it.
    pub(super) fn of_inode_only(self) -> Self {
        Self(0, self.1, 0, 0)
    }

    /// As far as size and time tell. A new link or mode makes no difference.
    pub(super) fn has_content_of(self, other: Self) -> bool {
        (self.0, self.2) == (other.0, other.2)
    }

    /// As git's index has it.
    pub(super) fn with_short_inode(self) -> Self {
        Self(self.0, self.1 & u64::from(u32::MAX), self.2, self.3)
    }

    /// Stands for the stamp in a quarter of its room. It is stored, so it must never change. It is never 0.
    pub(super) fn fingerprint(self) -> u64 {
        let mix = |state: u64, part: u64| {
            let state = (state ^ part).wrapping_mul(0x9E37_79B9_7F4A_7C15);
            (state ^ (state >> 32)).wrapping_mul(0xD6E8_FEB8_6659_FD93).rotate_left(29)
        };
        [self.0, self.1, self.2.cast_unsigned(), self.3.cast_unsigned()].into_iter().fold(1, mix).max(1)
    }

    pub(super) fn size(self) -> u64 {
        self.0
    }

    pub(super) fn changed_at(self) -> Duration {
        Duration::from_nanos(self.3.max(0).unsigned_abs())
    }

    /// Whether any change after `now` is sure to give another stamp.
    pub(super) fn is_settled(self, now: Duration) -> bool {
        let tick = if self.changed_at().subsec_nanos() == 0 { COARSE_TICK } else { FINE_TICK };
        self.changed_at() + tick < now
    }
}

/// What `stat` says of a path.
#[derive(Clone, Copy, Debug)]
pub(super) struct Seen {
    pub(super) kind: std::fs::FileType,
    pub(super) mode: u32,
    pub(super) stamp: Stamp,
}

impl From<&Metadata> for Seen {
    fn from(metadata: &Metadata) -> Self {
        let (modified, changed) = platform::change_times(metadata);
        let stamp = Stamp(metadata.len(), platform::identity(metadata).1, modified, changed);
        Self { kind: metadata.file_type(), mode: platform::mode(metadata), stamp }
    }
}
