//! The changed files at one moment, to tell later whether a run still speaks for them.

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::roles::{Role, Roles};

/// Differs after any write to a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Stamp {
    inode: u64,
    length: u64,
    mode: u32,
    modified: (i64, i64),
    /// No program can set this one back.
    changed: (i64, i64),
}

impl Stamp {
    /// `None` if there is no such file.
    pub(super) fn of(path: &Path) -> Option<Self> {
        let it = path.symlink_metadata().ok()?;
        let modified = (it.mtime(), it.mtime_nsec());
        let changed = (it.ctime(), it.ctime_nsec());
        Some(Self { inode: it.ino(), length: it.len(), mode: it.mode(), modified, changed })
    }
}

/// What the turn has changed so far, apart from what builds and test runs made.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Stamps(BTreeMap<PathBuf, (Role, Option<Stamp>)>);

impl Stamps {
    pub(super) fn take(changed: &[PathBuf], roles: &mut Roles) -> Self {
        let files = changed.iter().map(|path| (path, roles.of(path))).filter(|(_, role)| *role != Role::Output);
        Self(files.map(|(path, role)| (path.clone(), (role, Stamp::of(path)))).collect())
    }

    pub(super) fn files(&self) -> impl Iterator<Item = (&PathBuf, Role)> {
        self.0.iter().map(|(path, (role, _))| (path, *role))
    }

    pub(super) fn contains(&self, path: &Path) -> bool {
        self.0.contains_key(path)
    }

    pub(super) fn has(&self, roles: &[Role]) -> bool {
        self.files().any(|(_, role)| roles.contains(&role))
    }

    /// The files that differ in `later`.
    pub(super) fn differences<'a>(&'a self, later: &'a Self) -> Vec<(&'a PathBuf, Role)> {
        let paths: BTreeSet<_> = self.0.keys().chain(later.0.keys()).collect();
        let differing = |path: &'a PathBuf| match (self.0.get(path), later.0.get(path)) {
            (Some((_, before)), Some((role, after))) => (before != after).then_some((path, *role)),
            (Some((role, _)), None) | (None, Some((role, _))) => Some((path, *role)),
            (None, None) => None,
        };
        paths.into_iter().filter_map(differing).collect()
    }

    /// The documents that differ in `later`. `None` if anything else does.
    pub(super) fn documents_changed_by(&self, later: &Self) -> Option<Vec<PathBuf>> {
        let document = |(path, role): (&PathBuf, Role)| (role == Role::Document).then(|| path.clone());
        self.differences(later).into_iter().map(document).collect()
    }

    pub(super) fn has_the_code_of(&self, later: &Self) -> bool {
        self.documents_changed_by(later).is_some()
    }
}
