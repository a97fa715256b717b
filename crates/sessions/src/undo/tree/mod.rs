//! A snapshot of a folder.

mod file;
mod version_1;

use std::collections::{BTreeSet, HashMap};
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use super::git::ObjectId;
use super::version::{Stamp, Version};

static ABSENT: State = State::Known(Version::Absent);

#[derive(Default, PartialEq)]
pub(super) struct Tree {
    /// What is in each folder, by its path below the root. So a scan compares and parses folders side by side.
    pub(super) folders: HashMap<OsString, Folder>,
    /// The repository that has the objects of [`State::InGit`], from the root.
    pub(super) git_folder: PathBuf,
}

/// In the order of their names' bytes.
#[derive(Default, PartialEq)]
pub(super) struct Folder(pub(super) Vec<Node>);

#[derive(Clone, PartialEq)]
pub(super) struct Node {
    pub(super) name: OsString,
    pub(super) state: State,
    /// Tells where it went if it is moved. 0 if it is not known.
    pub(super) inode: u64,
    pub(super) size: u64,
    /// A file whose stamp still has this fingerprint need not be read again. 0 if it must be.
    pub(super) fingerprint: u64,
    /// The same for its saved copy, which need not be checked again.
    pub(super) copy_fingerprint: u64,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum State {
    Known(Version),
    /// A tracked file that is clean. Its bytes are fetched only if it changes.
    InGit {
        id: ObjectId,
        mode: u32,
    },
    /// It is there, and is not covered. Without this, a changed ignore file would make old files look new, and undo
    /// would remove them.
    LeftOut(Omission),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Omission {
    File,
    Folder,
    /// A cache, a pipe or the like, or cxagent's own. Nobody's work is lost with it.
    Disposable,
    Unreadable,
}

impl Node {
    pub(super) fn new(name: OsString, state: State, stamp: Stamp) -> Self {
        Self { name, state, inode: stamp.inode(), size: stamp.size(), fingerprint: 0, copy_fingerprint: 0 }
    }

    pub(super) fn is_covered(&self) -> bool {
        !matches!(self.state, State::LeftOut(_))
    }
}

impl Folder {
    pub(super) fn find(&self, name: &OsStr) -> Option<&Node> {
        self.0.binary_search_by(|node| node.name.as_os_str().cmp(name)).ok().map(|index| &self.0[index])
    }
}

impl Tree {
    pub(super) fn folder(&self, path: &Path) -> Option<&Folder> {
        self.folders.get(path.as_os_str())
    }

    pub(super) fn node(&self, path: &Path) -> Option<&Node> {
        self.folder(path.parent()?)?.find(path.file_name()?)
    }

    /// What a path below the root held; `None` if the snapshot does not cover it.
    pub(super) fn state_of(&self, path: &Path) -> Option<&State> {
        match path.ancestors().enumerate().find_map(|(up, place)| Some((up, self.node(place)?))) {
            Some((_, node)) if !node.is_covered() => None,
            Some((0, node)) => Some(&node.state),
            _ => Some(&ABSENT),
        }
    }

    /// Each path whose node differs from that in `other` in any way.
    pub(super) fn differing_paths(&self, other: &Self) -> BTreeSet<PathBuf> {
        self.paths_unlike(other).chain(other.paths_unlike(self)).collect()
    }

    fn paths_unlike(&self, other: &Self) -> impl Iterator<Item = PathBuf> {
        let pairs = self.folders.iter().map(|(path, folder)| (Path::new(path), folder, other.folders.get(path)));
        pairs.filter(|(_, ours, theirs)| Some(*ours) != *theirs).flat_map(|(path, ours, theirs)| {
            let is_unlike = move |node: &&Node| theirs.and_then(|it| it.find(&node.name)) != Some(node);
            ours.0.iter().filter(is_unlike).map(|node| path.join(&node.name))
        })
    }

    /// Each with its folder.
    pub(super) fn nodes(&self) -> impl Iterator<Item = (&Path, &Node)> {
        self.folders.iter().flat_map(|(path, folder)| folder.0.iter().map(move |node| (Path::new(path), node)))
    }
}
