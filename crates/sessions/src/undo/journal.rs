//! One session's record of changed files. It is kept apart from the conversation, which can be rewound without them.

use std::collections::{BTreeMap, HashSet};
use std::fs::{self, OpenOptions};
use std::io;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::git::Commit;
use super::version::{Stamp, Version};
use crate::format::{Signature, split_lines, write_line};
use crate::log::drain;
use crate::platform::open_private;
use crate::{Error, Result};

pub(super) const FILE: &str = "journal.jsonl";
const FORMAT: &str = "cxagent-undo";
const VERSION: u64 = 1;

/// One line. A path is relative to its turn's folder if it lies in it. All but `Moved` are about the last turn.
/// A reader skips the lines and fields that it does not know, so both can be added within one version.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Entry {
    /// A turn is about to change something. `at` is unique, and names it.
    Began {
        at: u64,
        goal: String,
        folder: Place,
        /// The id of the session log's last record by then. It orders the turn among the messages.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        record: Option<u64>,
    },
    /// The turn's first command is about to run: now, in nanoseconds since the Unix epoch.
    CommandsBegan(i64),
    /// The commit that the turn's folder is at before its commands, if any.
    Head(Option<String>),
    /// A command is about to copy or move this, which is older than the turn.
    Named(Named),
    /// A command is about to move something that its text does not name.
    UnknownMove,
    /// The path that the last `Writing` named had a stamp with this fingerprint.
    Fingerprint(Place, u64),
    /// The turn made these commits.
    Committed(Vec<Commit>),
    /// The turn's folder was renamed to this.
    FolderMoved(Place),
    /// The turn removed its folder.
    FolderRemoved,
    /// A snapshot of this folder was taken.
    Snapshot(Place),
    /// A tool is about to write this path, which holds this.
    Writing(Place, Version),
    /// A tool has left this there.
    Wrote(Place, Version),
    /// Some of the turn's changes cannot be undone, for this reason.
    Gap(String),
    /// The turn is the user's own: it takes back one hunk of an earlier turn.
    UndoesHunk,
    Ended(Vec<Change>),
    Moved(Move),
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(super) struct Place(#[serde(with = "agent_core::any_path")] pub(super) PathBuf);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Change {
    pub(super) path: Place,
    pub(super) before: Version,
    pub(super) after: Version,
    /// File tools made all of it. Otherwise it was found, and anybody may have made it.
    pub(super) by_tool: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) origin: Option<Origin>,
    #[serde(skip)]
    pub(super) undone: bool,
}

/// Where what a path holds after a turn came from, if the turn did not make it from nothing.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Origin {
    /// From a place that undo has no copy of. It is moved back, with whatever is in it.
    Moved { from: Place, inode: u64 },
    /// From a path that undo restores.
    Renamed(Place),
    /// It is not sure, for this reason. It is kept unless the user insists.
    Doubtful(String),
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Named {
    /// Absolute.
    pub(super) path: Place,
    pub(super) stamp: Stamp,
    pub(super) is_folder: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Direction {
    Undo,
    Redo,
}

/// One undo or redo.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Move {
    pub(super) direction: Direction,
    /// Each turn and path, with what was overwritten if the user insisted.
    pub(super) done: Vec<(u64, Place, Option<Version>)>,
    /// The turns that were asked for as a whole. A plain undo goes on to the turn before them, and a plain redo to
    /// the undo before, whatever was left.
    pub(super) whole: Vec<u64>,
    /// The user chose to keep what no file tool made.
    pub(super) edits_only: bool,
}

#[derive(Clone, Default)]
pub(super) struct Turn {
    pub(super) at: u64,
    pub(super) goal: String,
    pub(super) folder: PathBuf,
    pub(super) record: Option<u64>,
    pub(super) removed_folder: bool,
    pub(super) undoes_hunk: bool,
    pub(super) commits: Vec<Commit>,
    pub(super) gaps: Vec<String>,
    /// Ordered by path.
    pub(super) changes: Vec<Change>,
    /// An undo has dealt with it as a whole.
    pub(super) passed: bool,
    /// That undo was to keep what no file tool made.
    pub(super) edits_only: bool,
    /// Until it has ended.
    pub(super) open: Option<Open>,
}

#[derive(Clone, Default)]
pub(super) struct Open {
    pub(super) snapshots: Vec<Place>,
    pub(super) writes: BTreeMap<Place, Write>,
    pub(super) commands_began: Option<i64>,
    /// `None` if it was not looked up.
    pub(super) head: Option<Option<String>>,
    pub(super) named: Vec<Named>,
    pub(super) moves_unknown: bool,
}

#[derive(Clone)]
pub(super) struct Write {
    pub(super) before: Version,
    /// Of the stamp that `before` had; 0 if it is not known.
    pub(super) fingerprint: u64,
    /// `None` while the tool is at it.
    pub(super) after: Option<Version>,
    /// Nothing else changed it between two writes.
    pub(super) by_tool: bool,
    /// How many snapshots are older than `before`.
    pub(super) snapshots: usize,
}

pub(super) struct Journal {
    path: PathBuf,
    unwritten: Vec<u8>,
    pub(super) turns: Vec<Turn>,
    /// What each undo took back and no redo has dealt with, oldest first.
    pub(super) undos: Vec<Vec<(u64, Place)>>,
}

impl Journal {
    /// Reads the journal in a session's folder. There may be none yet.
    pub(super) fn load(folder: &Path) -> Result<Self> {
        let path = folder.join(FILE);
        let bytes = match fs::read(&path) {
            Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => Vec::new(),
            bytes => bytes.map_err(Error::at(&path))?,
        };
        let mut journal = Self { path, unwritten: Vec::new(), turns: Vec::new(), undos: Vec::new() };
        for line in split_lines(&bytes) {
            if let Ok(entry) = serde_json::from_slice(line) {
                journal.apply(entry);
            } else if let Ok(Signature { version, .. }) = serde_json::from_slice(line)
                && version > VERSION
            {
                return Err(Error::NewerFormat { path: journal.path, version });
            }
        }
        match bytes.last() {
            None => drop(write_line(&Signature { format: FORMAT.into(), version: VERSION }, &mut journal.unwritten)),
            Some(b'\n') => {}
            Some(_) => journal.unwritten.push(b'\n'),
        }
        Ok(journal)
    }

    /// After an error the entry still counts in this process, and is written with the next one.
    pub(super) fn append(&mut self, entry: Entry) -> io::Result<()> {
        write_line(&entry, &mut self.unwritten)?;
        self.apply(entry);
        drain(&mut self.unwritten, &mut open_private(&self.path, OpenOptions::new().append(true).create(true))?)
    }

    pub(super) fn open_turn(&self) -> Option<(&Turn, &Open)> {
        self.turns.last().and_then(|turn| Some((turn, turn.open.as_ref()?)))
    }

    fn apply(&mut self, entry: Entry) {
        match (entry, self.turns.last_mut()) {
            (Entry::Began { at, goal, folder, record }, last) => {
                last.into_iter().for_each(|turn| turn.open = None);
                self.turns.push(Turn {
                    at,
                    goal,
                    folder: folder.0,
                    record,
                    open: Some(Open::default()),
                    ..Turn::default()
                });
            }
            (Entry::Moved(moved), _) => self.apply_move(moved),
            (Entry::Gap(reason), Some(turn)) if !turn.gaps.contains(&reason) => turn.gaps.push(reason),
            (Entry::Ended(changes), Some(turn @ Turn { open: Some(_), .. })) => {
                (turn.changes, turn.open) = (changes, None)
            }
            (Entry::Snapshot(root), Some(Turn { open: Some(open), .. })) => open.snapshots.push(root),
            (Entry::Writing(path, found), Some(Turn { open: Some(open), .. })) => {
                let first = Write {
                    before: found.clone(),
                    fingerprint: 0,
                    after: None,
                    by_tool: true,
                    snapshots: open.snapshots.len(),
                };
                let write = open.writes.entry(path).or_insert(first);
                write.by_tool &= write.after.take().is_none_or(|left| left == found);
            }
            (Entry::Wrote(path, left), Some(Turn { open: Some(open), .. })) => {
                open.writes.entry(path).and_modify(|write| write.after = Some(left));
            }
            (Entry::Fingerprint(path, fingerprint), Some(Turn { open: Some(open), .. })) => {
                open.writes.entry(path).and_modify(|write| write.fingerprint = fingerprint);
            }
            (Entry::CommandsBegan(time), Some(Turn { open: Some(open), .. })) => open.commands_began = Some(time),
            (Entry::Head(head), Some(Turn { open: Some(open), .. })) => open.head = Some(head),
            (Entry::Named(named), Some(Turn { open: Some(open), .. })) => open.named.push(named),
            (Entry::UnknownMove, Some(Turn { open: Some(open), .. })) => open.moves_unknown = true,
            (Entry::Committed(commits), Some(turn)) => turn.commits = commits,
            (Entry::UndoesHunk, Some(turn)) => turn.undoes_hunk = true,
            (Entry::FolderRemoved, Some(turn)) => turn.removed_folder = true,
            (Entry::FolderMoved(Place(new)), Some(turn)) => {
                let old = turn.folder.clone();
                self.turns.iter_mut().filter(|turn| turn.folder == old).for_each(|turn| turn.folder = new.clone());
            }
            _ => {}
        }
    }

    fn apply_move(&mut self, Move { direction, done, whole, edits_only }: Move) {
        let undone = direction == Direction::Undo;
        for (at, path, overwritten) in &done {
            let Some(turn) = self.turns.iter_mut().rfind(|turn| turn.at == *at) else { continue };
            let Ok(index) = turn.changes.binary_search_by(|change| change.path.cmp(path)) else { continue };
            turn.passed &= undone;
            let change = &mut turn.changes[index];
            change.undone = undone;
            if let Some(version) = overwritten {
                // So that the opposite move brings it back.
                *(if undone { &mut change.after } else { &mut change.before }) = version.clone();
            }
        }
        let moved = done.into_iter().map(|(at, path, _)| (at, path));
        if undone {
            for turn in self.turns.iter_mut().filter(|turn| whole.contains(&turn.at)) {
                (turn.passed, turn.edits_only) = (true, edits_only);
            }
            self.undos.push(moved.collect());
        } else {
            if !whole.is_empty() {
                self.undos.pop();
            }
            let moved: HashSet<_> = moved.collect();
            self.undos.iter_mut().for_each(|undo| undo.retain(|file| !moved.contains(file)));
        }
        self.undos.retain(|undo| !undo.is_empty());
    }
}

impl Change {
    /// One that no file tool is known to have made.
    pub(super) fn found(path: Place, before: Version, after: Version) -> Self {
        Self { path, before, after, by_tool: false, origin: None, undone: false }
    }

    /// Where it was before the turn, if undo moves it back there.
    pub(super) fn moved_from(&self) -> Option<&Place> {
        if let Some(Origin::Moved { from, .. }) = &self.origin { Some(from) } else { None }
    }

    /// What must be there, and what it becomes.
    pub(super) fn ends(&self, direction: Direction) -> (&Version, &Version) {
        match direction {
            Direction::Undo => (&self.after, &self.before),
            Direction::Redo => (&self.before, &self.after),
        }
    }

    pub(super) fn can_move(&self, direction: Direction) -> bool {
        self.undone == (direction == Direction::Redo)
    }

    pub(super) fn is_only_a_folder(&self) -> bool {
        [&self.before, &self.after].iter().all(|version| version.is_folder() || **version == Version::Absent)
    }
}

impl Turn {
    /// The folder that its paths start at: its own, unless the project has moved to `current`.
    pub(super) fn base<'a>(&'a self, current: &'a Path) -> &'a Path {
        if self.removed_folder || !is_missing(&self.folder) { &self.folder } else { current }
    }

    /// Whether it began after the session log's record with this id and time. The first journals have only times.
    pub(super) fn began_after(&self, record: u64, at: u64) -> bool {
        self.record.map_or(self.at >= at, |own| own >= record)
    }

    /// Whether the change at `index` is worth a line. A folder that came or went with its files is not.
    pub(super) fn is_listed(&self, index: usize) -> bool {
        let change = &self.changes[index];
        let with_files = self.changes.get(index + 1).is_some_and(|next| next.path.0.starts_with(&change.path.0));
        let came_or_went = change.is_only_a_folder() && change.before.is_folder() != change.after.is_folder();
        !(with_files && came_or_went) || change.moved_from().is_some()
    }

    pub(super) fn listed(&self) -> impl Iterator<Item = (usize, &Change)> {
        self.changes.iter().enumerate().filter(|(index, _)| self.is_listed(*index))
    }
}

/// Whether it is sure that no folder is there.
pub(super) fn is_missing(folder: &Path) -> bool {
    match folder.metadata() {
        Ok(metadata) => !metadata.is_dir(),
        Err(error) => matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory),
    }
}

impl std::fmt::Display for Direction {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(if *self == Self::Undo { "undo" } else { "redo" })
    }
}
