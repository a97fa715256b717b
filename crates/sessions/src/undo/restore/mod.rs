//! Putting versions back. Nothing is overwritten or removed before a copy of it is saved, and a file whose content
//! belongs elsewhere goes only once it has arrived there.

mod files;
mod moves;
mod spelling;

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::{fs, io};

use cxagent_os::EditLock;

use super::journal::Direction;
use super::rules::holds_only_caches;
use super::store::Store;
use super::version::Version;
use crate::platform::{has_other_names, set_mode};
use crate::summary::one_line;
pub(super) use moves::Move;
use spelling::Spellings;

const NEEDED: &str = "its content could not be put back under its other name";

pub(super) struct Step<'a> {
    pub(super) path: PathBuf,
    pub(super) from: &'a Version,
    pub(super) to: &'a Version,
    /// A file tool wrote it in place, so its hard links are as they were and should change back with it.
    pub(super) in_place: bool,
    /// The turn moved it here from a place that no snapshot covers.
    pub(super) moved: Option<Move>,
    /// The path that must be restored before this one may go.
    pub(super) renamed_from: Option<PathBuf>,
    /// Why it may go only if the user insists.
    pub(super) doubt: Option<&'a str>,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Outcome {
    /// With what was there, if that was not expected and the user insisted.
    Done(Option<Version>),
    /// A folder that has other things in it by now.
    NotEmpty,
    /// The same, where they are all caches.
    HoldsCaches,
    /// It has changed since.
    Conflict,
    /// Something else may be lost with it, for this reason.
    Doubtful(String),
    Failed(String),
}

/// A step on its way.
struct Task<'a> {
    step: &'a Step<'a>,
    found: Version,
    to: &'a Version,
    outcome: Outcome,
    /// The task that moves it, or a folder above it.
    mover: Option<usize>,
    /// Where what was found waits until it is sure not to be needed.
    aside: Option<PathBuf>,
}

impl From<io::Error> for Outcome {
    fn from(error: io::Error) -> Self {
        Self::Failed(error.to_string())
    }
}

impl Task<'_> {
    fn is_done(&self) -> bool {
        matches!(self.outcome, Outcome::Done(_))
    }

    fn has_work(&self) -> bool {
        self.is_done() && self.found != *self.to
    }

    fn settle(&mut self, result: Result<(), Outcome>) {
        if let Err(outcome) = result {
            self.outcome = outcome;
        }
    }
}

/// Why one step cannot be taken as things stand.
pub(super) fn obstacle(store: &Store, step: &Step<'_>) -> Option<Outcome> {
    match &step.moved {
        Some(moved) => moved.check(&step.path).err(),
        None => check(store, store.capture(&step.path), step.from, step.to, step.doubt, false).err(),
    }
}

/// `steps` are ordered by path, so a folder comes before what is in it.
pub(super) fn restore(store: &Store, steps: &[Step<'_>], insist: bool) -> Vec<Outcome> {
    let mut spellings = Spellings::of(steps);
    let mut tasks = prepare(store, steps, &mut spellings, insist);
    let places: HashMap<_, _> = steps.iter().enumerate().map(|(index, step)| (step.path.as_path(), index)).collect();
    // A file that stays may in turn be where another one's content belongs.
    while let stranded @ [_, ..] = &stranded(&tasks, &places, Task::has_work)[..]
        && !insist
    {
        stranded.iter().for_each(|index| tasks[*index].outcome = Outcome::Failed(NEEDED.into()));
    }

    for task in tasks.iter_mut().filter(|task| task.has_work()) {
        task.settle(files::unlock_folder(&task.step.path, &task.found));
    }
    let wanted: HashSet<_> = tasks.iter().filter_map(|task| task.to.hash()).collect();
    for task in tasks.iter_mut().rev().filter(|task| task.has_work()) {
        let cleared = clear(store, task, &wanted, &places);
        task.settle(cleared);
    }
    let mut respelt = Vec::new();
    for (index, task) in tasks.iter_mut().enumerate().filter(|(_, it)| it.has_work() && *it.to != Version::Absent) {
        let is_rewrite = task.aside.is_none() && task.found.hash().is_some();
        task.settle(files::put(store, &task.step.path, task.to, is_rewrite.then_some(&task.found)));
        if task.is_done() && task.to.is_folder() {
            let twin = spellings.correct(steps, index);
            respelt.extend(twin.as_ref().ok().copied().flatten());
            task.settle(twin.map(drop).map_err(Outcome::from));
        }
    }
    respelt.into_iter().for_each(|twin| tasks[twin].outcome = Outcome::Done(None));
    finish_moves(&mut tasks);
    empty_asides(&mut tasks, &places, insist);

    // Last, since a folder may be read-only.
    for task in tasks.iter_mut().rev() {
        let path = &task.step.path;
        match task.to {
            Version::Absent if task.outcome == Outcome::NotEmpty => {
                if fs::remove_dir(path).is_ok() {
                    task.outcome = Outcome::Done(None);
                } else if holds_only_caches(path) {
                    task.outcome = Outcome::HoldsCaches;
                }
            }
            Version::Folder { mode } if task.has_work() => task.settle(set_mode(path, *mode).map_err(Outcome::from)),
            _ => {}
        }
    }
    tasks.into_iter().map(|task| task.outcome).collect()
}

/// Moves back what an undo moves back, and then checks every step.
fn prepare<'a>(store: &Store, steps: &'a [Step<'a>], spellings: &mut Spellings, insist: bool) -> Vec<Task<'a>> {
    let mut made_folders = HashSet::new();
    let start_move = |step: &Step<'_>| {
        step.moved.as_ref().map(|moved| match moved.direction {
            Direction::Undo => moved.carry_out(&step.path, &mut made_folders),
            Direction::Redo => moved.check_start(&step.path).map(drop),
        })
    };
    let moves: Vec<_> = steps.iter().map(start_move).collect();

    let mut tasks = Vec::new();
    let mut mover: Option<usize> = None;
    for (index, step) in steps.iter().enumerate() {
        mover = mover.filter(|it| step.path.starts_with(&steps[*it].path)).or(step.moved.as_ref().map(|_| index));
        // Without what is moved, there is nothing at that end of the step.
        let (from, to, doubt) = match mover.and_then(|it| steps[it].moved.as_ref()).map(|it| it.direction) {
            Some(Direction::Undo) => (&Version::Absent, step.to, None),
            Some(Direction::Redo) => (step.from, &Version::Absent, None),
            None => (step.from, step.to, step.doubt),
        };
        let found = match spellings.is_alias(steps, index) {
            Ok(true) => Ok(Version::Absent),
            Ok(false) => store.capture(&step.path),
            Err(error) => Err(error),
        };
        let is_ours = made_folders.contains(&step.path) && to.is_folder();
        let checked = match mover.and_then(|it| moves[it].clone()) {
            Some(Err(outcome)) => Err(outcome),
            // A move that was not needed, as between two spellings of one name, has left it there.
            _ if mover.is_some() && from == to => Ok(to.clone()),
            _ => check(store, found, from, to, doubt, insist || is_ours),
        };
        let (found, outcome) = match checked {
            Ok(found) => {
                let is_unexpected = found != *from && found != *to && !is_ours;
                (found.clone(), Outcome::Done(is_unexpected.then_some(found)))
            }
            Err(outcome) => (Version::Unknown, outcome),
        };
        tasks.push(Task { step, found, to, outcome, mover, aside: None });
    }
    tasks
}

/// What is there now, if the step can be taken or is not needed.
fn check(
    store: &Store,
    found: io::Result<Version>,
    from: &Version,
    to: &Version,
    doubt: Option<&str>,
    insist: bool,
) -> Result<Version, Outcome> {
    let found = found?;
    if found == *to {
        return Ok(found);
    }
    if found != *from && !insist {
        return Err(Outcome::Conflict);
    }
    if !to.is_saved() || !found.is_saved() {
        return Err(Outcome::Failed("no copy of it could be saved".into()));
    }
    if let Some(doubt) = doubt.filter(|_| !insist) {
        return Err(Outcome::Doubtful(doubt.into()));
    }
    to.hash().map(|hash| store.content(hash)).transpose()?;
    Ok(found)
}

/// Those of the tasks that `is_candidate` picks whose file holds what another task has failed to put back.
fn stranded<'a>(tasks: &[Task<'a>], places: &HashMap<&Path, usize>, is_candidate: fn(&Task<'a>) -> bool) -> Vec<usize> {
    let mut has_arrived = HashMap::<_, bool>::new();
    for task in tasks {
        task.to.hash().into_iter().for_each(|hash| *has_arrived.entry(hash).or_default() |= task.is_done());
    }
    let is_stranded = |task: &Task<'_>| {
        let old_name = task.step.renamed_from.as_deref().and_then(|path| places.get(path));
        let is_missed = |hash| has_arrived.get(hash) == Some(&false);
        let old_name_is_missed = |index: &usize| tasks[*index].to.hash().map_or(!tasks[*index].is_done(), is_missed);
        task.found.hash().is_some_and(is_missed) || old_name.is_some_and(old_name_is_missed)
    };
    (0..tasks.len()).filter(|index| is_candidate(&tasks[*index]) && is_stranded(&tasks[*index])).collect()
}

/// Takes away what cannot be changed into the version that is wanted.
fn clear(
    store: &Store,
    task: &mut Task<'_>,
    wanted: &HashSet<&str>,
    places: &HashMap<&Path, usize>,
) -> Result<(), Outcome> {
    let Step { path, in_place, renamed_from, .. } = task.step;
    let belongs_elsewhere = renamed_from.is_some()
        || task.found.hash().is_some_and(|hash| wanted.contains(hash) && task.to.hash() != Some(hash));
    match (&task.found, task.to) {
        (Version::Absent, _) | (Version::Folder { .. }, Version::Folder { .. }) => return Ok(()),
        (Version::Folder { mode }, to) => return files::remove_folder(path, *mode, to),
        // A command may have made it a name of another file, which must not change with it.
        (Version::File { .. }, Version::File { .. }) if *in_place || !(belongs_elsewhere || has_other_names(path)?) => {
            return Ok(());
        }
        _ => {}
    }
    let _lock = EditLock::acquire([path.parent().unwrap_or(path).join(files::ASIDE)])?;
    if store.capture(path)? != task.found {
        return Err(Outcome::Conflict);
    }
    if *task.to == Version::Absent && !belongs_elsewhere {
        return Ok(fs::remove_file(path)?);
    }
    let lasting_folder = path.ancestors().find(|folder| !places.contains_key(folder)).unwrap_or(path);
    let aside = lasting_folder.join(format!("{}{:016x}", files::ASIDE, fastrand::u64(..)));
    fs::rename(path, &aside)?;
    task.aside = Some(aside);
    Ok(())
}

/// Makes a redo's moves, and an undo's whose way has been cleared by now.
fn finish_moves(tasks: &mut [Task<'_>]) {
    let mut results = HashMap::new();
    for (index, task) in tasks.iter().enumerate().filter(|(index, task)| task.mover == Some(*index)) {
        let is_due = |moved: &&Move| task.is_done() == (moved.direction == Direction::Redo);
        if let Some(moved) = task.step.moved.as_ref().filter(is_due) {
            results.insert(index, moved.carry_out(&task.step.path, &mut HashSet::new()));
        }
    }
    for task in tasks {
        match task.mover.and_then(|mover| results.get(&mover)) {
            Some(Ok(())) if *task.to == Version::Absent && !task.is_done() => task.outcome = Outcome::Done(None),
            Some(Err(outcome)) => task.outcome = outcome.clone(),
            _ => {}
        }
    }
}

/// Removes what was put aside, or returns it if its own step, or one that needs its content, has failed.
fn empty_asides(tasks: &mut [Task<'_>], places: &HashMap<&Path, usize>, insist: bool) {
    if !insist {
        for index in stranded(tasks, places, |task| task.is_done() && task.aside.is_some()) {
            tasks[index].outcome = Outcome::Failed(NEEDED.into());
        }
    }
    for task in tasks {
        let Some(aside) = task.aside.take() else { continue };
        let emptied = if task.is_done() {
            fs::remove_file(&aside).map_err(Outcome::from)
        } else {
            files::rename_to_free_path(&aside, &task.step.path, &mut HashSet::new())
        };
        if emptied.is_err() {
            task.outcome = Outcome::Failed(format!("what it held is now in {}", one_line(&aside.to_string_lossy())));
        }
    }
}
