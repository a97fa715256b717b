//! Finding the secret, restricted and protected files below a folder, within a bound.
//!
//! Folders are searched from the top down. One that has not changed since the last command is not read again, and
//! what was found once stays found, so a command cannot push a secret out of the search.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::fs::{self, DirEntry};
use std::io::{self, ErrorKind};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{SystemTime, UNIX_EPOCH};

use crate::Rules;
use crate::disk::{PATH_MAX, is_absent};
use crate::paths::{ResolvedPath, abridged};
use crate::places::protected_name;
use crate::situation::{Access, Situation};

const MOST_FOLDERS: usize = 2_000;
const MOST_ENTRIES: usize = 100_000;
/// A folder that lies deeper is hidden, so that depth alone cannot use up the bound.
const DEEPEST: usize = 100;
const DEPENDENCIES: &[&str] = &["node_modules", "__pycache__"];
/// A folder with one of these is a build's output or a Python environment.
const MARKS_OF_OUTPUT: &[&str] = &["CACHEDIR.TAG", "pyvenv.cfg"];
/// A folder that changed this recently could change again without a new time stamp.
const CLOCK_TICK_NANOS: i128 = 50_000_000;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Found {
    Hidden,
    ReadOnly,
    /// A `.git` folder or file.
    Git,
    /// A folder that is closed or too deep. A command could get in, and nobody has seen what it holds.
    Unsearched,
}

#[derive(Default)]
pub(super) struct Scan {
    /// What the findings were judged by.
    basis: Option<(Arc<Rules>, PathBuf)>,
    folders: HashMap<PathBuf, Folder>,
    pub(super) found: BTreeMap<PathBuf, Found>,
}

struct Folder {
    stamp: Option<i128>,
    entries: usize,
    below: Vec<PathBuf>,
}

/// When the folder last changed, by the stamp that no program can set.
fn stamp(about: &fs::Metadata) -> i128 {
    i128::from(about.ctime()) * 1_000_000_000 + i128::from(about.ctime_nsec())
}

impl Scan {
    /// False if the bound cut it short.
    pub(super) fn update(&mut self, situation: &Situation, root: &Path) -> io::Result<bool> {
        let basis = Some((situation.rules.clone(), situation.places.folder.clone()));
        if self.basis != basis {
            self.folders.clear();
            self.found.retain(|path, found| {
                *found != Found::Hidden || situation.is_guarded(&ResolvedPath::plain(path.clone()))
            });
            self.basis = basis;
        }
        let mut waiting = VecDeque::from([(root.to_owned(), 0)]);
        let mut entries = 0;
        for _ in 0..MOST_FOLDERS {
            let Some((path, depth)) = waiting.pop_front().filter(|_| entries < MOST_ENTRIES) else { break };
            match self.refresh(situation, &path, depth) {
                Ok(folder) => {
                    entries += folder.entries;
                    waiting.extend(folder.below.iter().map(|below| (below.clone(), depth + 1)));
                    if self.found.get(&path) == Some(&Found::Unsearched) {
                        self.found.remove(&path);
                    }
                }
                Err(error) if is_absent(&path, &error) || error.kind() == ErrorKind::NotADirectory => {}
                Err(error) if matches!(error.kind(), ErrorKind::PermissionDenied | ErrorKind::InvalidFilename) => {
                    self.found.insert(path, Found::Unsearched);
                }
                Err(error) => {
                    let problem = format!("{} could not be searched for secret files: {error}", abridged(&path));
                    return Err(io::Error::new(error.kind(), problem));
                }
            }
        }
        self.found.retain(|path, _| !path.symlink_metadata().is_err_and(|error| error.kind() == ErrorKind::NotFound));
        Ok(waiting.is_empty() && entries < MOST_ENTRIES)
    }

    fn refresh(&mut self, situation: &Situation, path: &Path, depth: usize) -> io::Result<&Folder> {
        let now = SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |since| since.as_nanos() as i128);
        let about = path.symlink_metadata()?;
        if !about.is_dir() {
            return Err(ErrorKind::NotADirectory.into());
        } else if depth > DEEPEST {
            return Err(ErrorKind::InvalidFilename.into());
        }
        let stamp = stamp(&about);
        if self.folders.get(path).is_none_or(|known| known.stamp != Some(stamp)) {
            let mut folder = self.read(situation, path, depth == 0)?;
            // File systems that keep whole seconds tick more slowly.
            let tick = if stamp % 1_000_000_000 == 0 { 2_000_000_000 } else { CLOCK_TICK_NANOS };
            folder.stamp = Some(stamp).filter(|stamp| now - stamp > tick && situation.disk.failure_count() == 0);
            self.folders.insert(path.to_owned(), folder);
        }
        Ok(&self.folders[path])
    }

    fn read(&mut self, situation: &Situation, path: &Path, is_root: bool) -> io::Result<Folder> {
        // One that can be listed and not entered would hide what is in it from the mounts.
        path.join(".").metadata()?;
        let mut folder = Folder { stamp: None, entries: 0, below: Vec::new() };
        let mut is_output = false;
        for entry in fs::read_dir(path)?.take(MOST_ENTRIES) {
            let entry = entry?;
            if entry.path().as_os_str().len() >= PATH_MAX {
                return Err(ErrorKind::InvalidFilename.into());
            }
            folder.entries += 1;
            is_output |= MARKS_OF_OUTPUT.iter().any(|mark| entry.file_name() == *mark);
            let found = classify(situation, path, &entry);
            self.found.extend(found.map(|found| (entry.path(), found)));
            let is_folder = situation.disk.checked(path, entry.file_type()).is_some_and(|kind| kind.is_dir());
            if is_folder
                && matches!(found, None | Some(Found::ReadOnly))
                && !DEPENDENCIES.iter().any(|name| entry.file_name() == *name)
            {
                folder.below.push(entry.path());
            }
        }
        if is_output && !is_root {
            folder.below.clear();
        }
        folder.below.sort();
        Ok(folder)
    }
}

fn classify(situation: &Situation, folder: &Path, entry: &DirEntry) -> Option<Found> {
    let (name, resolved) = (entry.file_name(), ResolvedPath::plain(entry.path()));
    let rules = [&situation.rules.deny, &situation.rules.ask];
    let by_rule =
        |access, resolved: &ResolvedPath| rules.iter().any(|rules| situation.names_path(rules, access, resolved));
    if by_rule(Access::Read, &resolved)
        || (situation.is_secret(&resolved) && situation.grant(Access::Read, &resolved, true).is_none())
    {
        Some(Found::Hidden)
    } else if name == ".git" {
        Some(Found::Git)
    } else if protected_name(folder.file_name().unwrap_or_default(), &name).is_some() {
        Some(Found::ReadOnly)
    } else {
        // What is in a read-only folder needs no mount of its own.
        (by_rule(Access::Write, &resolved) && !by_rule(Access::Write, &ResolvedPath::plain(folder.to_owned())))
            .then_some(Found::ReadOnly)
    }
}
