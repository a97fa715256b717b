//! Finding what an open turn has changed, from its journal, its snapshots and the folder as it is now.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use agent_core::CancellationToken;

use super::claims::Claimed;
use super::describe::some_of;
use super::from_git::versions_of;
use super::journal::{Change, Open, Origin, Place, Turn, Write};
use super::recorder::Recorder;
use super::scan::{Cover, ScanError, scan};
use super::tree::{Omission, State, Tree};
use super::version::{Seen, Version};

const SHARED: &str = "another session lists this change too";

pub(super) struct Findings {
    /// The folder that their paths start at.
    pub(super) base: PathBuf,
    pub(super) changes: BTreeMap<Place, Change>,
    /// Why there may be more.
    pub(super) gaps: Vec<String>,
    pub(super) comparisons: Vec<Comparison>,
}

/// One snapshot, and the same folder now.
pub(super) struct Comparison {
    index: usize,
    pub(super) root: PathBuf,
    pub(super) earlier: Tree,
    pub(super) later: Tree,
    /// The paths below the root whose nodes differ.
    pub(super) differing: BTreeSet<PathBuf>,
}

impl Findings {
    pub(super) fn place(&self, path: &Path) -> Place {
        Place(path.strip_prefix(&self.base).unwrap_or(path).into())
    }
}

impl Recorder {
    /// What changed after `deadline` is not the turn's.
    pub(super) fn find_changes(&self, turn: &Turn, open: &Open, deadline: Option<Duration>) -> Findings {
        let base = self.moved_folder().unwrap_or_else(|| turn.base(&self.folder).into());
        let mut findings = Findings { base, changes: BTreeMap::new(), gaps: Vec::new(), comparisons: Vec::new() };
        let is_late = |path: &Path| {
            let changed_at =
                || path.symlink_metadata().map(|it| Seen::from(&it).stamp.changed_at()).unwrap_or_default();
            deadline.is_some_and(|deadline| changed_at() > deadline)
        };
        let mut claims = Vec::new();
        for (index, Place(place)) in open.snapshots.iter().enumerate() {
            let root: PathBuf = findings.base.join(place).components().collect();
            // A worktree that was merged and removed has not lost its files.
            if root != findings.base && root.try_exists().is_ok_and(|exists| !exists) {
                continue;
            }
            // The claims are read last, so that they cover whatever the scan saw.
            let compared = self.compare(index, root, &mut findings.gaps);
            match compared.and_then(|it| Ok((it, self.claims().received(index)?))) {
                Ok((comparison, received)) => {
                    self.add_differences(&comparison, &is_late, &mut findings);
                    findings.comparisons.push(comparison);
                    claims.extend(received);
                }
                Err(error) => {
                    findings.gaps.push(format!("What commands changed in this turn cannot be undone: {error}."))
                }
            }
        }
        for (place, write) in &open.writes {
            let path = findings.base.join(&place.0);
            let after = match &write.after {
                // With no command in the turn, whatever differs from what the tool left is the user's.
                Some(left) if !self.has_run_commands(open) || is_late(&path) => left.clone(),
                None if is_late(&path) => Version::Unknown,
                _ => self.capture(&path).0,
            };
            let Some(before) = self.before_the_turn(&path, write, &after, &findings.comparisons) else { continue };
            let by_tool = write.by_tool && before == write.before && write.after.as_ref().is_none_or(|it| *it == after);
            findings.changes.insert(place.clone(), Change { by_tool, ..Change::found(place.clone(), before, after) });
        }
        for (path, claimed) in claims {
            let place = findings.place(&path);
            findings.changes.get_mut(&place).into_iter().for_each(|change| leave_to_others(change, &claimed));
        }
        findings.changes.retain(|_, change| change.before != change.after || change.before == Version::Unknown);
        findings
    }

    fn add_differences(&self, comparison: &Comparison, is_late: &dyn Fn(&Path) -> bool, findings: &mut Findings) {
        let Comparison { root, earlier, later, differing, .. } = comparison;
        let mut changed = Vec::new();
        let mut unreadable = Vec::new();
        for path in differing {
            let is_unreadable = later.node(path).is_some_and(|it| it.state == State::LeftOut(Omission::Unreadable));
            match (earlier.state_of(path), later.state_of(path)) {
                (Some(before), Some(State::Known(after))) if *before != State::Known(after.clone()) => {
                    changed.push((path, earlier.node(path), after));
                }
                (Some(_), None) if is_unreadable => unreadable.push(path.clone()),
                _ => {}
            }
        }
        if !unreadable.is_empty() {
            findings
                .gaps
                .push(format!("Undo cannot tell what changed in {}: it cannot be read.", some_of(&unreadable)));
        }
        let nodes: Vec<_> = changed.iter().filter_map(|(_, node, _)| *node).collect();
        let mut versions = versions_of(&self.store, root, earlier, &nodes).into_iter();
        for (path, node, after) in changed {
            let before = node.and_then(|_| versions.next()).unwrap_or(Version::Absent);
            let whole = root.join(path);
            let after = match (is_late(&whole), &before) {
                (true, Version::Absent) => continue,
                (true, _) => Version::Unknown,
                (false, _) => after.clone(),
            };
            let place = findings.place(&whole);
            findings.changes.entry(place.clone()).or_insert_with(|| Change::found(place, before, after));
        }
    }

    /// What a path that a tool wrote held before the turn. `None` if the tool reached a file by another spelling of its
    /// name, as a disk that ignores case allows: the snapshot has that change under the real name.
    fn before_the_turn(&self, path: &Path, write: &Write, after: &Version, all: &[Comparison]) -> Option<Version> {
        for Comparison { root, earlier, later, .. } in all.iter().filter(|it| it.index < write.snapshots) {
            let Some(below) = path.strip_prefix(root).ok().filter(|it| earlier.state_of(it).is_some()) else {
                continue;
            };
            let Some(node) = earlier.node(below) else {
                let is_unlisted = later.state_of(below) == Some(&State::Known(Version::Absent));
                let is_alias = is_unlisted && *after != Version::Absent && path.symlink_metadata().is_ok();
                return (!is_alias).then_some(Version::Absent);
            };
            // The tool's own copy spares a call to git, which may not have the object any more.
            if write.fingerprint != 0 && write.fingerprint == node.fingerprint && write.before.is_saved() {
                break;
            }
            return versions_of(&self.store, root, earlier, &[node]).pop();
        }
        Some(write.before.clone())
    }

    fn compare(&self, index: usize, root: PathBuf, gaps: &mut Vec<String>) -> Result<Comparison, ScanError> {
        let pin = self.pin_path(index);
        let earlier = Tree::load(&pin).map_err(|error| io::Error::other(format!("its snapshot is lost ({error})")))?;
        let scan = |cover| scan(&self.store, &root, &earlier, cover, &CancellationToken::new());
        let later = match scan(Cover::AsBefore) {
            Err(ScanError::TooLarge(why)) => {
                gaps.push(format!("Undo will not remove the files that commands made in this turn: {why}."));
                scan(Cover::KnownOnly)?
            }
            later => later?,
        };
        let differing = earlier.differing_paths(&later);
        // Only a short cut for the next snapshot. Its time says that the project is still in use.
        let cache = self.store.cache_path(&root);
        let _ = if differing.is_empty() && is_same_file(&pin, &cache) {
            File::open(&cache).and_then(|it| it.set_modified(SystemTime::now()))
        } else {
            self.store.save_tree(&later, &cache)
        };
        Ok(Comparison { index, root, earlier, later, differing })
    }
}

/// Takes out of a change what another session has made of it.
fn leave_to_others(change: &mut Change, claimed: &Claimed) {
    if change.by_tool {
        return;
    }
    match &claimed.left {
        Some(left) if *left != change.after && !claimed.is_being_written => change.before = left.clone(),
        // Their write came last, so this turn's part ends at what that replaced.
        left if left.is_some() || claimed.is_being_written => {
            change.after = claimed.replaced.as_ref().unwrap_or(&change.before).clone();
        }
        _ if claimed.found.as_ref() == Some(&change.after) && !change.is_only_a_folder() => {
            change.origin = Some(Origin::Doubtful(SHARED.into()));
        }
        _ => {}
    }
}

fn is_same_file(one: &Path, other: &Path) -> bool {
    let identity = |path: &Path| path.metadata().ok().map(|metadata| crate::platform::identity(&metadata));
    identity(one) == identity(other)
}
