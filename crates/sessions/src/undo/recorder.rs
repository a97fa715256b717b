//! Following a turn: what is saved before a change, and what is found at the end.
//!
//! A turn that ends and one that a crash left open are closed by the same code, from what is on disk.

use std::collections::{HashMap, HashSet};
use std::fs::{self, File, OpenOptions};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use agent_core::now;
use cxagent_os::real_path;

use super::claims::{Claim, Claims};
use super::journal::{Change, Entry, Journal, Open, Place, is_missing};
use super::origins::{Span, trace};
use super::rules::is_version_control;
use super::store::{Store, metadata_if_any};
use super::version::{Seen, Version};
use super::{UndoLimits, git, prune};
use crate::platform::{current_path, open_private};
use crate::summary::{one_line, size};
use crate::{Log, Result, nanoseconds, since_epoch};

/// How far a file server's clock may be ahead of ours.
const CLOCK_SKEW: Duration = Duration::from_secs(5);
/// Exists while a turn is open. Its time is the last moment at which that turn can have changed anything.
pub(super) const DEADLINE: &str = "open";

pub(super) struct Recorder {
    pub(super) store: Store,
    pub(super) journal: Journal,
    /// The session's working folder.
    pub(super) folder: PathBuf,
    log: Arc<Log>,
    session: String,
    own: PathBuf,
    /// Held while the open turn is this process's.
    pub(super) deadline: Option<File>,
    /// The open turn's folder, which this follows if it is renamed.
    folder_handle: Option<File>,
    /// The folders whose snapshot this turn has tried.
    pub(super) tried: HashSet<PathBuf>,
    /// How many of this turn's snapshots have been made independent of git, or tried to.
    pub(super) copied_snapshots: usize,
    /// Finding that out takes long, so it is done once.
    pub(super) too_large: HashMap<PathBuf, String>,
    pub(super) told_of_unsaved: bool,
    /// For the user, who has not seen them yet.
    pub(super) warnings: Vec<String>,
}

impl Recorder {
    pub(super) fn load(log: &Arc<Log>, folder: PathBuf, limits: UndoLimits) -> Result<Self> {
        let store = Store::new(log.sessions(), limits);
        let session = agent_core::Store::id(&**log);
        let own = store.session_folder(&session);
        let mut recorder = Self {
            journal: Journal::load(&own)?,
            store,
            folder,
            log: log.clone(),
            session,
            own,
            deadline: None,
            folder_handle: None,
            tried: HashSet::new(),
            copied_snapshots: 0,
            too_large: HashMap::new(),
            told_of_unsaved: false,
            warnings: Vec::new(),
        };
        // Without its folder, the turn waits until the session is resumed where the project is now.
        if recorder.journal.open_turn().is_some_and(|(turn, _)| !is_missing(turn.base(&recorder.folder))) {
            let time_of = |name| recorder.own.join(name).metadata().and_then(|file| file.modified());
            let deadline = time_of(DEADLINE).or_else(|_| time_of(super::journal::FILE));
            recorder.close(Some(deadline.map(since_epoch).unwrap_or_default()));
        }
        Ok(recorder)
    }

    pub(super) fn claims(&self) -> Claims<'_> {
        Claims { store: &self.store, session: &self.session }
    }

    pub(super) fn has_run_commands(&self, open: &Open) -> bool {
        !self.tried.is_empty() || !open.snapshots.is_empty()
    }

    /// Where the open turn's folder is now, if it has been renamed.
    pub(super) fn moved_folder(&self) -> Option<PathBuf> {
        let path = current_path(self.folder_handle.as_ref()?)?;
        (path != crate::sessions::real(&self.folder)).then_some(path)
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
            // Tells pruning that the turn is running.
            self.deadline.iter().for_each(|file| _ = crate::log::acquire(file));
            self.folder_handle = File::open(&self.folder).ok();
            let record = Some(self.log.last_ids().highest);
            self.record(Entry::Began { at, goal, folder: Place(self.folder.clone()), record });
        }
    }

    /// Saves what a tool is about to replace. Gives the real paths to look at afterwards.
    pub(super) fn before_write(&mut self, path: &Path) -> Vec<PathBuf> {
        let path = match real_path(path) {
            Ok(path) => path,
            Err(error) => {
                let name = one_line(&self.place(path).0.to_string_lossy());
                self.gap(format!("The change to {name} cannot be undone: {error}."));
                return Vec::new();
            }
        };
        let name = one_line(&self.place(&path).0.to_string_lossy());
        if self.place(&path).0.iter().any(is_version_control) {
            self.gap(format!("The change to {name} cannot be undone: undo never touches version control's files."));
            return Vec::new();
        }
        let _hold = self.store.hold();
        let missing = path.ancestors().skip(1).take_while(|folder| matches!(metadata_if_any(folder), Ok(None)));
        let paths: Vec<_> = [&*path].into_iter().chain(missing).map(Path::to_owned).collect();
        let mut claims = Vec::new();
        for path in &paths {
            let place = self.place(path);
            let is_first_after_snapshot = self
                .journal
                .open_turn()
                .is_some_and(|(_, it)| !it.snapshots.is_empty() && !it.writes.contains_key(&place));
            let (version, fault) = self.capture(path);
            if let Some(fault) = fault {
                self.warnings.push(format!("The change to {name} cannot be undone: {fault}."));
            }
            claims.push((path.clone(), Claim::Writing(version.clone())));
            self.record(Entry::Writing(place.clone(), version));
            if is_first_after_snapshot && let Ok(metadata) = path.symlink_metadata() {
                self.record(Entry::Fingerprint(place, Seen::from(&metadata).stamp.fingerprint()));
            }
        }
        self.claims().send(&claims);
        paths
    }

    pub(super) fn after_write(&mut self, paths: &[PathBuf]) {
        let _hold = self.store.hold();
        let mut claims = Vec::new();
        for path in paths {
            let version = self.capture(path).0;
            claims.push((path.clone(), Claim::Wrote(version.clone())));
            self.record(Entry::Wrote(self.place(path), version));
        }
        self.claims().send(&claims);
    }

    /// The open turn's changes so far.
    pub(super) fn changes(&self) -> Vec<Change> {
        let _hold = self.store.hold();
        let findings = self.journal.open_turn().map(|(turn, open)| self.find_changes(turn, open, None));
        findings.map(|it| it.changes.into_values().collect()).unwrap_or_default()
    }

    /// Ends the open turn, and gives its changes. What changed after `deadline` is not the turn's.
    pub(super) fn close(&mut self, deadline: Option<Duration>) -> Vec<Change> {
        let hold = self.store.hold();
        let Some(pins) = self.journal.open_turn().map(|(_, open)| open.snapshots.len()) else { return Vec::new() };
        let changes = if self.follow_folder() { self.conclude(deadline) } else { Vec::new() };
        if self.record(Entry::Ended(changes.clone())) {
            let leftovers = (0..=pins).map(|index| self.pin_path(index)).chain([self.own.join(DEADLINE)]);
            leftovers.for_each(|path| drop(fs::remove_file(path)));
            (0..pins).for_each(|index| self.claims().stop_listening(index));
        }
        self.deadline = None;
        self.folder_handle = None;
        self.tried.clear();
        self.copied_snapshots = 0;
        drop(hold);
        prune::when_due(&self.store);
        changes
    }

    /// Records what became of the open turn's folder. False if it is not known.
    fn follow_folder(&mut self) -> bool {
        let old = one_line(&self.folder.to_string_lossy());
        if let Some(new) = self.moved_folder() {
            let name = one_line(&new.to_string_lossy());
            self.warnings.push(format!(
                "The working folder {old} was renamed to {name} during this turn. Undo follows it. To go on there, \
                 resume this session in that folder."
            ));
            self.record(Entry::FolderMoved(Place(new)));
        } else if self.journal.open_turn().is_some_and(|(turn, _)| is_missing(turn.base(&self.folder))) {
            if self.folder_handle.is_none() {
                self.gap(format!("This turn cannot be undone: its working folder {old} is gone."));
                return false;
            }
            self.warnings.push(format!("The working folder {old} was removed during this turn."));
            self.record(Entry::FolderRemoved);
        }
        true
    }

    /// The open turn's changes with their origins. Its gaps and commits are recorded.
    fn conclude(&mut self, deadline: Option<Duration>) -> Vec<Change> {
        let Some((turn, open)) = self.journal.open_turn() else { return Vec::new() };
        let mut findings = self.find_changes(turn, open, deadline);
        let faults = findings.gaps.clone();
        let mut commits = Vec::new();
        if let Some(began) = open.commands_began {
            let ended = deadline.map_or_else(SystemTime::now, |it| SystemTime::UNIX_EPOCH + it) + CLOCK_SKEW;
            trace(&mut findings, open, &Span(began..=nanoseconds(ended)));
            if let Some(head) = &open.head {
                // Git keeps whole seconds, by a clock that lags a little.
                commits = git::commits_since(&findings.base, head.as_deref(), began / 1_000_000_000 - 1);
            }
        }
        let found = findings.changes.values().filter(|change| !change.by_tool && change.origin.is_none());
        let claim = |change: &Change| (findings.base.join(&change.path.0), Claim::Found(change.after.clone()));
        self.claims().send(&found.map(claim).collect::<Vec<_>>());

        // That a command removed an ignored file is worth saying only if the turn is undone.
        self.warnings.extend(faults);
        findings.gaps.into_iter().for_each(|gap| _ = self.record(Entry::Gap(gap)));
        if !commits.is_empty() {
            self.record(Entry::Committed(commits));
        }
        findings.changes.into_values().collect()
    }

    /// With the reason if no copy was saved.
    pub(super) fn capture(&self, path: &Path) -> (Version, Option<String>) {
        match self.store.capture(path) {
            Ok(version) if version.is_saved() => (version, None),
            Ok(version) => {
                (version, Some(format!("it cannot be read, or is over {}", size(self.store.limits.file_bytes))))
            }
            Err(error) => {
                let version =
                    path.symlink_metadata().map_or(Version::Unknown, |it| Version::Unsaved(Seen::from(&it).stamp));
                (version, Some(format!("no copy could be saved ({error})")))
            }
        }
    }

    pub(super) fn gap(&mut self, reason: String) {
        self.warnings.push(reason.clone());
        self.record(Entry::Gap(reason));
    }

    /// Tells whether the entry reached the disk.
    pub(super) fn record(&mut self, entry: Entry) -> bool {
        let Err(error) = self.journal.append(entry) else { return true };
        let warning =
            format!("Undo will not work after cxagent exits: {} cannot be written ({error}).", self.own.display());
        if !self.warnings.contains(&warning) {
            self.warnings.push(warning);
        }
        false
    }

    pub(super) fn place(&self, path: &Path) -> Place {
        Place(path.strip_prefix(&self.folder).unwrap_or(path).into())
    }

    pub(super) fn pin_path(&self, index: usize) -> PathBuf {
        pin_path(&self.own, index)
    }
}

/// Where an open turn's snapshot is.
pub(super) fn pin_path(session_folder: &Path, index: usize) -> PathBuf {
    session_folder.join(format!("snapshot-{index}"))
}
