//! `/changes`: each turn's changed files, and what can be done with them.

use agent_core::text::count;
use agent_core::{
    Answer, Block, Item, Picker, Prompt, Session, SlashCommand, SlashError, SlashSpec, View, async_trait,
};

use crate::commands::confirm;
use crate::summary::minute;
use crate::undo::Undo;
use crate::undo::describe::{MOST_ROWS, capped, diff, kind, name, quoted};
use crate::undo::journal::{Change, Direction, Turn};
use crate::undo::plan::Plan;
use crate::undo::recorder::Recorder;
use crate::undo::restore::Outcome;
use crate::undo::version::Version;

const VIEW: &str = "View diff";
const OPEN: &str = "Open file";
const UNDO: &str = "Undo";
const REDO: &str = "Redo";
/// Only this many of the newest rows get their diff at once, since each takes reading two files.
const ROWS_WITH_DETAILS: usize = 300;
const BYTES_OF_DETAILS: usize = 4 << 20;
const MOST_FILES_OF_A_TURN: usize = 500;
const DETAIL_LINES: usize = 200;
const VIEW_LINES: usize = 2000;

pub(super) struct ChangesCommand(pub(super) Undo);

#[async_trait]
impl SlashCommand for ChangesCommand {
    fn spec(&self) -> SlashSpec {
        SlashSpec::new("changes", "", "Review each turn's changes: comment on a line, undo a hunk or a file")
    }

    async fn run(&self, session: &Session, _: &str) -> Result<(), SlashError> {
        let mut selected = None;
        let mut hint = String::new();
        loop {
            let rows = self.0.with(session, |recorder| rows(recorder)).await?;
            if rows.is_empty() {
                let running = if session.is_busy() { " The running turn is listed when it ends." } else { "" };
                session.show(View::text(format!("No turn of this session has changed a file.{running}")));
                return Ok(());
            }
            if !session.is_attended() {
                let table =
                    rows.into_iter().map(|(item, ..)| vec![item.section, item.label, item.description, item.badge]);
                session.show(View::new("Changes", capped(table.collect(), MOST_ROWS)));
                return Ok(());
            }
            let (items, places): (Vec<_>, Vec<_>) =
                rows.into_iter().map(|(item, turn, file)| (item, (turn, file))).unzip();
            let ids: Vec<_> = items.iter().map(|item| item.id.clone()).collect();
            let place = |id: &str| ids.iter().position(|known| known == id).map(|at| places[at]);
            let mut picker = Picker::new("Changes", items);
            picker.is_review = true;
            picker.hint = std::mem::take(&mut hint);
            picker.selected =
                selected.take().or_else(|| Some(ids[places.iter().position(|(_, file)| file.is_some())?].clone()));
            match session.ask(Prompt::Picker(picker)).await {
                Answer::Picked { item, action } if let Some((turn, file)) = place(&item) => {
                    return self.act(session, turn, file, action.as_deref()).await;
                }
                Answer::UndoHunk(choice) if let Some((turn, Some(file))) = place(&choice.item) => {
                    hint = self
                        .undo_hunk(session, turn, file, choice.hunk)
                        .await
                        .unwrap_or_else(|error| error.to_string());
                    selected = Some(choice.item);
                }
                _ => return Ok(()),
            }
        }
    }
}

impl ChangesCommand {
    async fn act(
        &self,
        session: &Session,
        turn: usize,
        file: Option<usize>,
        action: Option<&str>,
    ) -> Result<(), SlashError> {
        let undo = &self.0;
        match (action, file) {
            (Some(UNDO), _) => self.travel(session, turn, file, Direction::Undo).await?,
            (Some(REDO), _) => self.travel(session, turn, file, Direction::Redo).await?,
            (Some(OPEN), Some(file)) => {
                let (path, line) = undo.with(session, move |recorder| place_to_open(recorder, turn, file)).await?;
                session.open_file(path, line);
            }
            _ => session.show(undo.with(session, move |recorder| view(recorder, turn, file)).await?),
        }
        Ok(())
    }

    /// Gives a sentence on what came of it.
    async fn undo_hunk(&self, session: &Session, turn: usize, file: usize, hunk: usize) -> Result<String, SlashError> {
        super::require_quiet(session)?;
        let is_undone = move |recorder: &mut Recorder| recorder.journal.turns[turn].changes[file].undone;
        if self.0.with(session, is_undone).await? {
            return Ok("This change is undone already.".into());
        }
        if self.0.with(session, move |recorder| recorder.is_one_hunk(turn, file)).await? {
            self.travel(session, turn, Some(file), Direction::Undo).await?;
            let is_undone = self.0.with(session, is_undone).await?;
            return Ok(if is_undone { "Undid the change. /redo brings it back." } else { "Nothing was undone." }.into());
        }
        let note = self.0.with(session, move |recorder| recorder.undo_hunk(turn, file, hunk)).await??;
        session.agent().note(note);
        Ok("Undid the hunk. /undo brings it back.".into())
    }

    async fn travel(
        &self,
        session: &Session,
        turn: usize,
        file: Option<usize>,
        direction: Direction,
    ) -> Result<(), SlashError> {
        let planned = self.0.with(session, move |recorder| {
            let turns = &recorder.journal.turns;
            let Some(file) = file else { return (Plan::of_turns(turns, [turn], direction), None) };
            let change = &turns[turn].changes[file];
            let name = name(change);
            let question = match recorder.obstacle(&turns[turn], change, direction) {
                Some(Outcome::Conflict) if change.moved_from().is_none() => {
                    Some(format!("{name} has changed again since. Overwrite that too?"))
                }
                Some(Outcome::Doubtful(why)) => Some(format!("Undo would keep {name}: {why}. Undo it anyway?")),
                _ => None,
            };
            (Plan::of_file(turns, turn, file, direction), question)
        });
        let (mut plan, question) = planned.await?;
        if let Some(question) = question {
            let back = if direction == Direction::Undo { "/redo" } else { "/undo" };
            let question = format!("{question} {back} brings it back.");
            if !confirm(session, "Conflict", question, "Overwrite").await {
                return Ok(());
            }
            plan.insist = true;
        }
        self.0.preview_and_show(session, plan).await
    }
}

/// Newest turn first, each row with its turn and, unless it stands for all of that, its change.
fn rows(recorder: &Recorder) -> Vec<(Item, usize, Option<usize>)> {
    let mut rows = Vec::new();
    let mut room = BYTES_OF_DETAILS;
    for (number, turn) in recorder.journal.turns.iter().enumerate().rev().filter(|(_, turn)| turn.open.is_none()) {
        let section = format!("{} · {}", minute(turn.at), turn.goal);
        let listed: Vec<_> = turn.listed().collect();
        let mut items = Vec::new();
        if listed.len() > 1 || !turn.gaps.is_empty() {
            items.push((whole_turn(recorder, turn, &listed), None));
        }
        for (index, _) in listed.into_iter().take(MOST_FILES_OF_A_TURN) {
            items.push((one_file(recorder, turn, index), Some(index)));
        }
        for (mut item, file) in items {
            item.id = file.map_or(number.to_string(), |file| format!("{number}.{file}"));
            item.section.clone_from(&section);
            if rows.len() < ROWS_WITH_DETAILS && room > 0 {
                item.details = blocks(recorder, number, file, if file.is_some() { VIEW_LINES } else { DETAIL_LINES });
                room = room.saturating_sub(item.details.iter().map(|block| block.to_string().len()).sum());
            }
            rows.push((item, number, file));
        }
    }
    rows
}

fn whole_turn(recorder: &Recorder, turn: &Turn, listed: &[(usize, &Change)]) -> Item {
    let mut item = match listed.len() {
        0 => Item::new("", "Not recorded", turn.gaps.join(" ")),
        all if all > MOST_FILES_OF_A_TURN => Item::new(
            "",
            "All files",
            format!("{}; the first {MOST_FILES_OF_A_TURN} follow", count(all as u64, "file")),
        ),
        all => Item::new("", "All files", count(all as u64, "file")),
    };
    item.actions.push(VIEW.into());
    for (direction, action) in [(Direction::Undo, UNDO), (Direction::Redo, REDO)] {
        item.actions.extend(listed.iter().any(|(_, it)| is_offered(recorder, it, direction)).then(|| action.into()));
    }
    if !turn.gaps.is_empty() {
        item.badge = "incomplete".into();
    } else if listed.iter().all(|(_, change)| change.undone) {
        item.badge = "undone".into();
    }
    item
}

fn one_file(recorder: &Recorder, turn: &Turn, index: usize) -> Item {
    let change = &turn.changes[index];
    let origin = if change.by_tool { "" } else { " · changed during the turn" };
    let mut item = Item::new("", name(change), kind(turn, index) + origin);
    item.actions.push(VIEW.into());
    item.actions.extend(turn.base(&recorder.folder).join(&change.path.0).is_file().then(|| OPEN.into()));
    let (direction, action) = if change.undone { (Direction::Redo, REDO) } else { (Direction::Undo, UNDO) };
    let is_offered = is_offered(recorder, change, direction);
    item.actions.extend(is_offered.then(|| action.into()));
    item.badge = match (change.undone, is_offered) {
        (true, _) => "undone".into(),
        (false, false) => "no copy".into(),
        (false, true) => String::new(),
    };
    item
}

fn is_offered(recorder: &Recorder, change: &Change, direction: Direction) -> bool {
    let (from, to) = change.ends(direction);
    let has_copies = recorder.store.has(to) && !matches!(from, Version::Unsaved(_));
    change.can_move(direction) && (has_copies || change.moved_from().is_some())
}

fn blocks(recorder: &Recorder, number: usize, file: Option<usize>, most_lines: usize) -> Vec<Block> {
    let turn = &recorder.journal.turns[number];
    let files = file.map_or(0..turn.changes.len(), |index| index..index + 1);
    let changes: Vec<_> = files.map(|file| recorder.what_is_left(number, file)).collect();
    let mut blocks = diff(&recorder.store, &changes, most_lines);
    match file {
        None => blocks.extend(turn.gaps.iter().cloned().map(Block::Text)),
        Some(index) if blocks.is_empty() => blocks.push(Block::Text(format!("A folder: {}.", kind(turn, index)))),
        Some(_) => {}
    }
    blocks
}

fn view(recorder: &Recorder, turn: usize, file: Option<usize>) -> View {
    View::new(format!("Changes of {}", quoted(&recorder.journal.turns[turn])), blocks(recorder, turn, file, VIEW_LINES))
}

/// The file, and the first line that the change touched.
fn place_to_open(recorder: &Recorder, turn: usize, file: usize) -> (std::path::PathBuf, Option<u64>) {
    let turn = &recorder.journal.turns[turn];
    let change = &turn.changes[file];
    let content = |version: &Version| recorder.store.content(version.hash()?).ok();
    let line = content(&change.before).zip(content(&change.after)).filter(|(old, new)| old != new).map(|(old, new)| {
        1 + old.iter().zip(&new).take_while(|(old, new)| old == new).filter(|(byte, _)| **byte == b'\n').count() as u64
    });
    (turn.base(&recorder.folder).join(&change.path.0), line)
}
