//! Choosing which changes to undo or redo, carrying that out, and saying what came of it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use agent_core::text::{count, headline, thousands};
use agent_core::{Block, Note, View};

use super::claims::Claim;
use super::describe::{MOST_IMPORTANT_ROWS, MOST_ROWS, capped, name, partner, quoted};
use super::git;
use super::journal::{Change, Direction, Entry, Move, Origin, Place, Turn, is_missing};
use super::recorder::Recorder;
use super::restore::{self, Outcome, Step, obstacle, restore};
use super::version::Version;
use crate::summary::one_line;

const FILES_IN_A_NOTE: usize = 20;
const MOST_COMMITS_NAMED: usize = 5;
const SHORT_ID: usize = 7;
const LONGEST_SUBJECT: usize = 60;

/// Changes to move, as the indices of turns and of their changes.
#[derive(Clone)]
pub(super) struct Plan {
    pub(super) direction: Direction,
    pub(super) turns: BTreeMap<usize, BTreeSet<usize>>,
    /// See [`Move::whole`].
    whole: bool,
    edits_only: bool,
    /// Overwrite what has changed since.
    pub(super) insist: bool,
}

/// What an undo or a redo did.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct UndoReport {
    /// Each file, with what became of it.
    pub view: View,
    /// Something was left as it is: it has changed again since, no copy of it was saved, or it may be the only
    /// copy of something older than the turn.
    pub conflicts: bool,
    /// For the model, if any file changed.
    pub(super) note: Option<Note>,
}

impl UndoReport {
    pub(super) fn nothing(text: impl Into<String>) -> Self {
        Self { view: View::text(text), conflicts: false, note: None }
    }
}

impl Plan {
    /// Every change of these turns that can move this way.
    pub(super) fn of_turns(turns: &[Turn], chosen: impl IntoIterator<Item = usize>, direction: Direction) -> Self {
        let movable =
            |turn: &Turn| (0..turn.changes.len()).filter(|it| turn.changes[*it].can_move(direction)).collect();
        let turns = chosen.into_iter().map(|index| (index, movable(&turns[index]))).collect();
        Self { direction, turns, whole: direction == Direction::Undo, edits_only: false, insist: false }
    }

    /// One file, with the other half of its rename and the folders that came or went with it.
    pub(super) fn of_file(turns: &[Turn], turn: usize, change: usize, direction: Direction) -> Self {
        let changes = &turns[turn].changes;
        let files: Vec<_> = [change].into_iter().chain(partner(&turns[turn], change)).collect();
        let holds = |other: &Change| files.iter().any(|file| changes[*file].path.0.starts_with(&other.path.0));
        let mut plan = Self { whole: false, ..Self::of_turns(turns, [turn], direction) };
        let moved = changes[change].moved_from();
        let goes_with_it = |index: usize| {
            let other = &changes[index].path.0;
            let is_carried = moved.is_some() && other.starts_with(&changes[change].path.0);
            let is_needed = holds(&changes[index]) || moved.is_some_and(|from| from.0.starts_with(other));
            is_carried || (!turns[turn].is_listed(index) && is_needed)
        };
        plan.retain(|_, index| files.contains(&index) || goes_with_it(index));
        plan
    }

    /// Leaves out what no file tool made.
    pub(super) fn keep_to_edits(&mut self, turns: &[Turn]) {
        self.edits_only = true;
        self.retain(|turn, change| turns[turn].changes[change].by_tool);
    }

    fn retain(&mut self, keep: impl Fn(usize, usize) -> bool) {
        self.turns.iter_mut().for_each(|(turn, changes)| changes.retain(|change| keep(*turn, *change)));
    }

    /// The changes that are worth a line, each with its turn and index.
    pub(super) fn listed<'a>(&'a self, turns: &'a [Turn]) -> impl Iterator<Item = (&'a Turn, usize)> {
        let all = self.turns.iter().flat_map(|(turn, changes)| changes.iter().map(|change| (&turns[*turn], *change)));
        all.filter(|(turn, change)| turn.is_listed(*change))
    }
}

impl Recorder {
    /// What a plain undo or redo, or one that names a file, is about.
    pub(super) fn plan(&self, direction: Direction, file: Option<&Path>) -> Option<Plan> {
        let turns = &self.journal.turns;
        if let Some(file) = file {
            let find = |(index, turn): (usize, &Turn)| {
                let base = turn.base(&self.folder);
                let named = |change: &Change| change.can_move(direction) && base.join(&change.path.0) == file;
                Some(Plan::of_file(turns, index, turn.changes.iter().position(named)?, direction))
            };
            let mut turns = turns.iter().enumerate();
            return if direction == Direction::Undo { turns.rev().find_map(find) } else { turns.find_map(find) };
        }
        if direction == Direction::Redo {
            let undo: BTreeSet<_> = self.journal.undos.last()?.iter().map(|(at, path)| (*at, path)).collect();
            let mut plan = Plan { whole: true, ..Plan::of_turns(turns, 0..turns.len(), direction) };
            plan.retain(|turn, change| undo.contains(&(turns[turn].at, &turns[turn].changes[change].path)));
            plan.turns.retain(|_, changes| !changes.is_empty());
            return Some(plan);
        }
        let waits =
            |turn: &Turn, change: &Change| !change.undone && (change.by_tool || !(turn.passed && turn.edits_only));
        let is_left = |turn: &Turn| turn.listed().any(|(_, change)| waits(turn, change));
        // A turn that met a conflict comes up again once that is mended, and otherwise must not block those before it.
        let is_next = |turn: &Turn| match turn.passed {
            false => is_left(turn) || !turn.gaps.is_empty(),
            true => turn.listed().any(|(_, it)| waits(turn, it) && self.obstacle(turn, it, direction).is_none()),
        };
        let turn = turns.iter().rposition(is_next).or_else(|| turns.iter().rposition(is_left))?;
        let mut plan = Plan::of_turns(turns, [turn], direction);
        if turns[turn].passed && turns[turn].edits_only {
            plan.keep_to_edits(turns);
        }
        Some(plan)
    }

    /// Why a change cannot be moved as things stand.
    pub(super) fn obstacle(&self, turn: &Turn, change: &Change, direction: Direction) -> Option<Outcome> {
        obstacle(&self.store, &step(turn.base(&self.folder), change, direction))
    }

    /// What a plain undo or redo says when it has no plan. `place` ends its sentence.
    pub(super) fn nothing_to(&self, direction: Direction, place: &str) -> UndoReport {
        if let Some((turn, _)) = self.journal.open_turn().filter(|(turn, _)| is_missing(turn.base(&self.folder))) {
            return folder_is_gone(turn);
        }
        let mut report = UndoReport::nothing(format!("There is nothing to {direction}{place}."));
        if direction == Direction::Undo {
            report.view.blocks.extend(self.standing_commits(&self.journal.turns).map(Block::Text));
        }
        report
    }

    /// What an undo by this plan leaves as it is, apart from single files.
    pub(super) fn remarks(&self, plan: &Plan) -> Vec<String> {
        let first = plan.turns.keys().next().filter(|_| plan.direction == Direction::Undo);
        let commits = first.and_then(|first| self.standing_commits(&self.journal.turns[*first..]));
        self.gaps(plan).into_iter().cloned().chain(commits).collect()
    }

    fn gaps(&self, plan: &Plan) -> BTreeSet<&String> {
        let turns = plan.turns.keys().filter(|_| plan.whole && plan.direction == Direction::Undo);
        turns.flat_map(|turn| &self.journal.turns[*turn].gaps).collect()
    }

    /// A later turn's commit counts too, since it may hold this turn's changes.
    fn standing_commits(&self, turns: &[Turn]) -> Option<String> {
        let commits = turns.iter().rev().flat_map(|turn| turn.commits.iter().map(move |commit| (turn, commit)));
        let standing = commits.filter(|(turn, commit)| git::still_stands(turn.base(&self.folder), commit));
        let describe = |(_, git::Commit { id, subject }): (_, &git::Commit)| {
            format!("{} “{}”", id.get(..SHORT_ID).unwrap_or(id), one_line(&headline(subject, LONGEST_SUBJECT)))
        };
        let mut names: Vec<_> = standing.take(MOST_COMMITS_NAMED + 1).map(describe).collect();
        if let Some(beyond) = names.get_mut(MOST_COMMITS_NAMED) {
            *beyond = "and more".into();
        }
        let what = match &names[..] {
            [] => return None,
            [only] => format!("The commit {only} still stands"),
            _ => format!("These commits still stand: {}", names.join(", ")),
        };
        Some(format!("{what}. Undo changes files, not git's history: use git reset or git revert for that."))
    }

    pub(super) fn carry_out(&mut self, plan: &Plan) -> UndoReport {
        let _hold = self.store.hold();
        let Plan { direction, insist, .. } = *plan;
        let mut order: Vec<_> =
            plan.turns.iter().map(|(turn, changes)| (&self.journal.turns[*turn], changes)).collect();
        if direction == Direction::Undo {
            order.reverse();
        }
        if let Some((turn, _)) = order.iter().find(|(it, _)| !it.removed_folder && is_missing(it.base(&self.folder))) {
            return folder_is_gone(turn);
        }
        let mut claims = Vec::new();
        let whole = order.iter().filter(|_| plan.whole).map(|(turn, _)| turn.at).collect();
        let (mut done, mut results) = (Vec::new(), BTreeMap::new());
        for (turn, chosen) in &order {
            let base = turn.base(&self.folder);
            let steps: Vec<_> = chosen.iter().map(|index| step(base, &turn.changes[*index], direction)).collect();
            for ((index, outcome), step) in chosen.iter().zip(restore(&self.store, &steps, insist)).zip(&steps) {
                let change = &turn.changes[*index];
                let is_left = matches!(outcome, Outcome::NotEmpty | Outcome::HoldsCaches);
                if matches!(outcome, Outcome::Done(_)) {
                    claims.push((step.path.clone(), Claim::Writing(step.from.clone())));
                    claims.push((step.path.clone(), Claim::Wrote(step.to.clone())));
                }
                match &outcome {
                    Outcome::Done(overwritten) => done.push((turn.at, change.path.clone(), overwritten.clone())),
                    _ if is_left && turn.is_listed(*index) => done.push((turn.at, change.path.clone(), None)),
                    _ => {}
                }
                if turn.is_listed(*index) || is_left || matches!(outcome, Outcome::Failed(_)) {
                    results.insert(&change.path, (change, outcome));
                }
            }
        }
        let turns: Vec<_> = order.iter().map(|(turn, _)| *turn).collect();
        let mut report = report(plan, &turns, &results);
        report.conflicts |= !self.gaps(plan).is_empty();
        report.view.blocks.extend(self.remarks(plan).into_iter().map(Block::Text));
        self.claims().send(&claims);
        self.record(Entry::Moved(Move { direction, done, whole, edits_only: plan.edits_only }));
        report
    }
}

fn step<'a>(base: &Path, change: &'a Change, direction: Direction) -> Step<'a> {
    let (from, to) = change.ends(direction);
    let path = base.join(&change.path.0);
    let mut step = Step { path, from, to, in_place: change.by_tool, moved: None, renamed_from: None, doubt: None };
    match (&change.origin, direction) {
        (Some(Origin::Moved { from, inode }), _) => {
            step.moved = Some(restore::Move { direction, origin: base.join(&from.0), inode: *inode });
        }
        (Some(Origin::Renamed(from)), Direction::Undo) => step.renamed_from = Some(base.join(&from.0)),
        (Some(Origin::Doubtful(why)), Direction::Undo) => step.doubt = Some(why),
        _ => {}
    }
    step
}

/// Making the folder again would scatter a project that has only been renamed.
fn folder_is_gone(turn: &Turn) -> UndoReport {
    let folder = one_line(&turn.folder.to_string_lossy());
    let text = format!(
        "Nothing was changed: the folder {folder} is gone. If it has moved, resume the session there and use /undo."
    );
    UndoReport { conflicts: true, ..UndoReport::nothing(text) }
}

fn report(plan: &Plan, turns: &[&Turn], results: &BTreeMap<&Place, (&Change, Outcome)>) -> UndoReport {
    let (mut moved, mut kept, mut names) = (Vec::new(), Vec::new(), Vec::new());
    let mut left = Vec::new();
    let mut has_leftovers = false;
    // A folder that is left for something that has a row of its own needs none.
    let stays = results.iter().filter(|(_, (_, outcome))| !matches!(outcome, Outcome::Done(_)));
    let explained: BTreeSet<_> = stays.flat_map(|(path, _)| path.0.ancestors().skip(1)).collect();
    for (change, outcome) in results.values() {
        let row = |verb: &str, remark: &str| vec![verb.to_owned(), name(change), remark.to_owned()];
        match outcome {
            Outcome::Done(_) if let Some(from) = change.moved_from() => {
                let way = if plan.direction == Direction::Undo { "back to" } else { "from" };
                moved.push(row("moved", &format!("{way} {}", one_line(&from.0.to_string_lossy()))));
                names.push(name(change));
            }
            Outcome::Done(_) => {
                let verb = if *change.ends(plan.direction).1 == Version::Absent { "removed" } else { "restored" };
                moved.push(row(verb, if change.by_tool { "" } else { "changed during the turn" }));
                names.push(name(change));
            }
            Outcome::NotEmpty | Outcome::HoldsCaches if explained.contains(change.path.0.as_path()) => {}
            Outcome::NotEmpty => {
                has_leftovers = true;
                left.push(row("left", "it has other files in it"));
            }
            Outcome::HoldsCaches => left.push(row("left", "it has caches in it")),
            Outcome::Conflict if change.after == Version::Unknown => {
                kept.push(row("kept", "conflict: it has changed since the turn was interrupted"));
            }
            Outcome::Conflict => kept.push(row("kept", "conflict: it has changed again since")),
            Outcome::Doubtful(why) | Outcome::Failed(why) => kept.push(row("kept", why)),
        }
    }
    let conflicts = !kept.is_empty() || has_leftovers;

    let (did, verb) = if plan.direction == Direction::Undo { ("Undid", "undid") } else { ("Redid", "redid") };
    let whose = if let [turn] = turns { quoted(turn) } else { count(turns.len() as u64, "turn") };
    let title = match (names.len() as u64, kept.len() as u64) {
        (0, _) => format!("{did} nothing of {whose}"),
        (moved, 0) => format!("{did} {} of {whose}", count(moved, "change")),
        (moved, kept) => format!("{did} {} of {} of {whose}", thousands(moved), count(moved + kept, "change")),
    };
    // What was kept comes first, so that a long list cannot hide it.
    let most = (kept.len() + left.len()).clamp(MOST_ROWS, MOST_IMPORTANT_ROWS);
    let blocks = capped(kept.into_iter().chain(left).chain(moved).collect(), most);

    let more = if names.len() > FILES_IN_A_NOTE { " and others" } else { "" };
    names.truncate(FILES_IN_A_NOTE);
    let text =
        format!("The user {verb} your changes to {}{more}. Read a file again before you edit it.", names.join(", "));
    UndoReport { view: View::new(title, blocks), conflicts, note: (!names.is_empty()).then(|| Note::new(text)) }
}
