//! Following a turn: what is saved before a change, and what is found at the end.
//!
//! A turn that ends and one that a crash left open are closed by the same code, from what is on disk.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fs::{self, File, OpenOptions};
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use agent_core::text::count;
use agent_core::{CancellationToken, now};
use cxagent_os::real_path;

use super::journal::{Change, Entry, Journal, Open, Place, Turn};
use super::rules::is_version_control;
use super::scan::{Cover, ScanError, scan};
use super::store::Store;
use super::tree::Tree;
use super::version::{Seen, Version};
use super::{UndoLimits, prune};
use crate::platform::open_private;
use crate::summary::{one_line, size};
use crate::{Log, Result, since_epoch};

/// Exists while a turn is open. Its time is the last moment at which that turn can have changed anything.
pub(super) const DEADLINE: &str = "open";

pub(super) struct Recorder {
    pub(super) store: Store,
    pub(super) journal: Journal,
    /// The session's working folder.
    pub(super) folder: PathBuf,
    own: PathBuf,
    /// Held while the open turn is this process's.
    deadline: Option<File>,
    /// The folders whose snapshot this turn has tried.
    tried: HashSet<PathBuf>,
    /// Finding that out takes long, so it is done once.
    too_large: HashMap<PathBuf, String>,
    told_of_unsaved: bool,
    /// For the user, who has not seen them yet.
    pub(super) warnings: Vec<String>,
}

impl Recorder {
    pub(super) fn load(log: &Log, folder: PathBuf, limits: UndoLimits) -> Result<Self> {
        let store = Store::new(log.sessions(), limits);
        let own = store.session_folder(&agent_core::Store::id(log));
        let (journal, (tried, too_large, warnings)) = (Journal::load(&own)?, Default::default());
        let mut recorder =
            Self { store, journal, folder, own, deadline: None, tried, too_large, told_of_unsaved: false, warnings };
        if recorder.journal.open_turn().is_some() {
            let time_of = |name| recorder.own.join(name).metadata().and_then(|file| file.modified());
            let deadline = time_of(DEADLINE).or_else(|_| time_of(super::journal::FILE));
            recorder.close(Some(deadline.map(since_epoch).unwrap_or_default()));
        }
        Ok(recorder)
    }

    pub(super) fn is_open(&self) -> bool {
        self.journal.open_turn().is_some()
    }

    pub(super) fn has_tried(&self, root: &Path) -> bool {
        self.tried.contains(root)
    }

    /// Says that the turn may be changing files for this much longer.
    pub(super) fn extend_deadline(&self, by: Duration) {
        self.deadline.iter().for_each(|file| drop(file.set_modified(SystemTime::now() + by)));
    }

    /// Opens a turn, unless one is open.
    pub(super) fn begin(&mut self, goal: String) {
        if !self.is_open() {
            let at = self.journal.turns.last().map_or(0, |last| last.at.saturating_add(1)).max(now());
            self.deadline = open_private(&self.own.join(DEADLINE), OpenOptions::new().write(true).create(true)).ok();
            self.record(Entry::Began { at, goal, folder: Place(self.folder.clone()) });
        }
    }

    /// Saves what a tool is about to replace. Gives the real paths to look at afterwards.
    pub(super) fn before_write(&mut self, path: &Path) -> Vec<PathBuf> {
        let Ok(path) = real_path(path) else { return Vec::new() };
        let name = one_line(&self.place(&path).0.to_string_lossy());
        if self.place(&path).0.iter().any(is_version_control) {
            self.gap(format!("The change to {name} cannot be undone: undo never touches version control's files."));
            return Vec::new();
        }
        let _hold = self.store.hold();
        let missing = path.ancestors().skip(1).take_while(|folder| folder.symlink_metadata().is_err());
        let paths: Vec<_> = [&*path].into_iter().chain(missing).map(Path::to_owned).collect();
        for path in &paths {
            let (version, fault) = self.capture(path);
            if let Some(fault) = fault {
                self.warnings.push(format!("The change to {name} cannot be undone: {fault}."));
            }
            self.record(Entry::Writing(self.place(path), version));
        }
        paths
    }

    pub(super) fn after_write(&mut self, paths: &[PathBuf]) {
        let _hold = self.store.hold();
        for path in paths {
            self.record(Entry::Wrote(self.place(path), self.capture(path).0));
        }
    }

    /// Takes the open turn's snapshot of `root`, unless that has been tried.
    pub(super) fn snapshot(&mut self, root: &Path, stop: &CancellationToken) {
        let Some((_, open)) = self.journal.open_turn().filter(|_| !self.has_tried(root)) else { return };
        let (pin, real) = (self.pin_path(open.snapshots.len()), crate::sessions::real(root));
        let _hold = self.store.hold();
        let known = self.too_large.get(root).cloned();
        match known.map_or_else(|| self.take_snapshot(&real, &pin, stop), |why| Err(ScanError::TooLarge(why))) {
            Ok(tree) => {
                self.record(Entry::Snapshot(self.place(&real)));
                self.tell_of_unsaved(&tree);
            }
            Err(ScanError::Stopped) => return,
            Err(error) => {
                self.gap(format!(
                    "What commands change in this turn cannot be undone. No snapshot was taken: {error}."
                ));
                if let ScanError::TooLarge(why) = error {
                    self.too_large.insert(root.into(), why);
                }
            }
        }
        self.tried.insert(root.into());
    }

    fn take_snapshot(&self, root: &Path, pin: &Path, stop: &CancellationToken) -> Result<Tree, ScanError> {
        let cache = self.store.cache_path(root);
        let _ = fs::remove_file(pin);
        // Another session may replace the cache at any moment, so it is read under the name that stays.
        let earlier = Tree::load(if fs::hard_link(&cache, pin).is_ok() { pin } else { &cache }).ok();
        let tree = scan(&self.store, root, earlier.as_ref().unwrap_or(&Tree::default()), Cover::Afresh, stop)?;
        if earlier.as_ref() != Some(&tree) || !pin.exists() {
            tree.save(pin)?;
        }
        Ok(tree)
    }

    fn tell_of_unsaved(&mut self, tree: &Tree) {
        let unsaved = tree.versions().filter(|(.., version)| matches!(version, Version::Unsaved(_)));
        let unsaved: Vec<_> = unsaved.map(|(folder, name, _)| folder.join(name)).collect();
        let Some(first) = unsaved.iter().min().filter(|_| !self.told_of_unsaved) else { return };
        self.told_of_unsaved = true;
        self.warnings.push(format!(
            "Undo does not cover {} (unreadable, or over {}): {}{}",
            count(unsaved.len() as u64, "file"),
            size(self.store.limits.file_bytes),
            one_line(&first.to_string_lossy()),
            if unsaved.len() > 1 { ", …" } else { "" },
        ));
    }

    /// The open turn's changes so far.
    pub(super) fn changes(&self) -> Vec<Change> {
        let _hold = self.store.hold();
        self.journal.open_turn().map(|(turn, open)| self.find_changes(turn, open, None).0).unwrap_or_default()
    }

    /// Ends the open turn, and gives its changes. What changed after `deadline` is not the turn's.
    pub(super) fn close(&mut self, deadline: Option<Duration>) -> Vec<Change> {
        let Some((turn, open)) = self.journal.open_turn() else { return Vec::new() };
        let hold = self.store.hold();
        let (pins, (changes, gaps)) = (open.snapshots.len(), self.find_changes(turn, open, deadline));
        gaps.into_iter().for_each(|gap| self.gap(gap));
        if self.record(Entry::Ended(changes.clone())) {
            let leftovers = (0..=pins).map(|index| self.pin_path(index)).chain([self.own.join(DEADLINE)]);
            leftovers.for_each(|path| drop(fs::remove_file(path)));
        }
        self.deadline = None;
        self.tried.clear();
        drop(hold);
        prune::when_due(&self.store);
        changes
    }

    pub(super) fn find_changes(
        &self,
        turn: &Turn,
        open: &Open,
        deadline: Option<Duration>,
    ) -> (Vec<Change>, Vec<String>) {
        let base = turn.base(&self.folder);
        let is_late = |path: &Path| {
            let changed_at =
                || path.symlink_metadata().map(|it| Seen::from(&it).stamp.changed_at()).unwrap_or_default();
            deadline.is_some_and(|deadline| changed_at() > deadline)
        };
        let (mut found, mut gaps) = (BTreeMap::new(), Vec::new());
        let mut snapshots = Vec::new();
        for (index, Place(place)) in open.snapshots.iter().enumerate() {
            let root: PathBuf = base.join(place).components().collect();
            // A worktree that was merged and removed has not lost its files.
            if !root.exists() && root != base {
                continue;
            }
            match self.rescan(index, &root, &mut gaps) {
                Ok((earlier, later)) => {
                    for (path, before, after) in earlier.differences(&later) {
                        let after = match (is_late(&root.join(&path)), before) {
                            (true, Version::Absent) => continue,
                            (true, _) => &Version::Unknown,
                            (false, _) => after,
                        };
                        let whole = root.join(path);
                        let path = Place(whole.strip_prefix(base).unwrap_or(&whole).into());
                        found.entry(path).or_insert((before.clone(), after.clone(), false));
                    }
                    snapshots.push((index, root, earlier));
                }
                Err(error) => gaps.push(format!("What commands changed in this turn cannot be undone: {error}.")),
            }
        }

        for (place, write) in &open.writes {
            let path = base.join(&place.0);
            let mut older = snapshots.iter().filter(|(index, ..)| *index < write.snapshots);
            let before = older.find_map(|(_, root, tree)| tree.version_of(path.strip_prefix(root).ok()?));
            let before = before.unwrap_or(&write.before).clone();
            let after = match &write.after {
                // With no command in the turn, whatever differs from what the tool left is the user's.
                Some(left) if self.tried.is_empty() && open.snapshots.is_empty() || is_late(&path) => left.clone(),
                None if is_late(&path) => Version::Unknown,
                _ => self.capture(&path).0,
            };
            let by_tool = write.by_tool && before == write.before && write.after.as_ref().is_none_or(|it| *it == after);
            found.insert(place.clone(), (before, after, by_tool));
        }
        let changes = found.into_iter().filter(|(_, (before, after, _))| before != after);
        let change = |(path, (before, after, by_tool))| Change { path, before, after, by_tool, undone: false };
        (changes.map(change).collect(), gaps)
    }

    /// A snapshot of the open turn, and the same folder now.
    fn rescan(&self, index: usize, root: &Path, gaps: &mut Vec<String>) -> Result<(Tree, Tree), ScanError> {
        let (pin, cache) = (self.pin_path(index), self.store.cache_path(root));
        let earlier = Tree::load(&pin).map_err(|error| io::Error::other(format!("its snapshot is lost ({error})")))?;
        let scan = |cover| scan(&self.store, root, &earlier, cover, &CancellationToken::new());
        let later = match scan(Cover::AsBefore) {
            Err(ScanError::TooLarge(why)) => {
                gaps.push(format!("Undo will not remove the files that commands made in this turn: {why}."));
                scan(Cover::KnownOnly)?
            }
            later => later?,
        };
        // Only a short cut for the next snapshot. Its time says that the project is still in use.
        let is_current = later == earlier && is_same_file(&pin, &cache);
        let _ = if is_current {
            File::open(&cache).and_then(|it| it.set_modified(SystemTime::now()))
        } else {
            later.save(&cache)
        };
        Ok((earlier, later))
    }

    /// With the reason if no copy was saved.
    fn capture(&self, path: &Path) -> (Version, Option<String>) {
        match self.store.capture(path) {
            Ok(version) if version.is_saved() => (version, None),
            Ok(version) => {
                (version, Some(format!("it cannot be read, or is over {}", size(self.store.limits.file_bytes))))
            }
            Err(error) => {
                let stamp = path.symlink_metadata().map(|metadata| Seen::from(&metadata).stamp).unwrap_or_default();
                (Version::Unsaved(stamp), Some(format!("no copy could be saved ({error})")))
            }
        }
    }

    fn gap(&mut self, reason: String) {
        self.warnings.push(reason.clone());
        self.record(Entry::Gap(reason));
    }

    /// Tells whether the entry reached the disk.
    pub(super) fn record(&mut self, entry: Entry) -> bool {
        let Err(error) = self.journal.append(entry) else { return true };
        let warning = format!("Undo will not outlast this run: {} cannot be written ({error}).", self.own.display());
        if !self.warnings.contains(&warning) {
            self.warnings.push(warning);
        }
        false
    }

    fn place(&self, path: &Path) -> Place {
        Place(path.strip_prefix(&self.folder).unwrap_or(path).into())
    }

    fn pin_path(&self, index: usize) -> PathBuf {
        pin_path(&self.own, index)
    }
}

/// Where an open turn's snapshot is.
pub(super) fn pin_path(session_folder: &Path, index: usize) -> PathBuf {
    session_folder.join(format!("snapshot-{index}"))
}

fn is_same_file(one: &Path, other: &Path) -> bool {
    let identity = |path: &Path| path.metadata().ok().map(|metadata| crate::platform::identity(&metadata));
    identity(one) == identity(other)
}
