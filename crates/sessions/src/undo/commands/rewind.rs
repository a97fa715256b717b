//! `/rewind`: back to just before an earlier message, with the conversation, the files or both.

use std::collections::BTreeSet;

use agent_core::text::{count, headline};
use agent_core::{Entry, Item, Note, Picker, Record, Session, SlashCommand, SlashError, SlashSpec, View, async_trait};

use super::{require_quiet, show};
use crate::blocking;
use crate::summary::{minute, one_line};
use crate::undo::Undo;
use crate::undo::journal::{Direction, Turn};
use crate::undo::plan::Plan;

const BOTH: &str = "Conversation and files";
const CONVERSATION: &str = "Conversation only";
const FILES: &str = "Files only";
const LONGEST_LABEL: usize = 80;
const FILES_KEPT: &str = "The user rewound the conversation. Files may still have changes from the part that is gone.";

pub(super) struct RewindCommand(pub(super) Undo);

/// The beginning of a turn.
struct Point {
    /// The record before it. The message is still queued there, so it goes back to the composer.
    record: u64,
    /// The id and the time of the record that starts it.
    start: u64,
    at: u64,
    text: String,
}

#[async_trait]
impl SlashCommand for RewindCommand {
    fn spec(&self) -> SlashSpec {
        SlashSpec::new("rewind", "", "Go back to an earlier message: the conversation, the files or both")
    }

    async fn run(&self, session: &Session, _: &str) -> Result<(), SlashError> {
        require_quiet(session)?;
        if !session.is_attended() {
            return Err("/rewind needs somebody to choose a message. /undo takes back the last turn's changes.".into());
        }
        let reader = session.clone();
        let points = points(blocking(move || reader.records()).await?);
        if points.is_empty() {
            session.show(View::text("There is no message to go back to."));
            return Ok(());
        }
        let turns = self.0.with(session, |recorder| recorder.journal.turns.clone()).await?;
        let mut picker = Picker::new("Rewind", items(&points, &turns));
        picker.hint = "Go back to just before a message. It returns to the input box.".into();
        let Some((id, action)) = session.pick(picker).await else { return Ok(()) };
        let Some(point) = points.iter().find(|point| point.record.to_string() == id) else { return Ok(()) };
        let action = action.as_deref().unwrap_or(CONVERSATION);

        let Point { start, at, .. } = *point;
        let is_later = move |turn: &Turn| turn.began_after(start, at) && has_changes(turn);
        let plan = self.0.with(session, move |recorder| {
            let turns = &recorder.journal.turns;
            let later: Vec<_> = (0..turns.len()).filter(|it| is_later(&turns[*it])).collect();
            (!later.is_empty()).then(|| Plan::of_turns(turns, later, Direction::Undo))
        });
        let plan = plan.await?;
        let mut files_differ = plan.is_some();
        let mut report = None;
        if let Some(plan) = plan.filter(|_| action != CONVERSATION) {
            let Some(done) = self.0.preview_and_run(session, plan).await? else { return Ok(()) };
            let is_left = self.0.with(session, move |it| it.journal.turns.iter().any(is_later));
            files_differ = done.conflicts || is_left.await?;
            report = Some(done);
        }
        if action != FILES {
            require_quiet(session)?;
            session.rewind(point.record)?;
            // The model no longer knows of the changes that were undone.
            report.iter_mut().for_each(|report| report.note = None);
            if files_differ {
                session.agent().note(Note::new(FILES_KEPT));
            }
        }
        report.into_iter().for_each(|report| show(session, report));
        Ok(())
    }
}

fn has_changes(turn: &Turn) -> bool {
    turn.listed().any(|(_, change)| !change.undone) || (!turn.gaps.is_empty() && !turn.passed)
}

/// Newest first. A message that joined a running turn is no point, since files are saved by the turn.
fn points(records: Vec<Record>) -> Vec<Point> {
    let (mut points, mut started) = (Vec::new(), None);
    for Record { id, parent, at, entry, .. } in records.into_iter().filter(|record| record.worker.is_none()) {
        match entry {
            Entry::TurnStarted => started = Some((parent, id, at)),
            Entry::Input(input) => {
                points.extend(started.take().map(|(record, start, at)| Point { record, start, at, text: input.text }))
            }
            _ => {}
        }
    }
    points.reverse();
    points
}

fn items(points: &[Point], turns: &[Turn]) -> Vec<Item> {
    let (mut later, mut files) = (turns.iter().rev().peekable(), BTreeSet::new());
    let item = |point: &Point| {
        while let Some(turn) = later.next_if(|turn| turn.began_after(point.start, point.at)) {
            files.extend(turn.listed().filter(|(_, change)| !change.undone).map(|(_, change)| &change.path));
        }
        let mut item =
            Item::new(point.record.to_string(), one_line(&headline(&point.text, LONGEST_LABEL)), minute(point.at));
        if !files.is_empty() {
            item.description += &format!(" · {} changed since", count(files.len() as u64, "file"));
            item.actions = [BOTH, CONVERSATION, FILES].map(String::from).into();
        }
        item
    };
    points.iter().map(item).collect()
}
