//! `/undo` and `/redo`, and what they share with `/changes` and `/rewind`.

mod changes;
mod commit;
mod rewind;

use std::sync::Arc;

use agent_core::{
    Block, Field, FieldKind, Form, Session, SessionBuilder, SlashCommand, SlashError, SlashSpec, Suggestion,
    async_trait,
};

use super::describe::{MOST_IMPORTANT_ROWS, capped, diff, kind, name};
use super::journal::{Change, Direction, Origin, Turn};
use super::plan::Plan;
use super::recorder::Recorder;
use super::{Undo, UndoReport};
use crate::commands::{require_idle, typed_path};

const PREVIEW_LINES: usize = 300;
const MOST_COMPLETIONS: usize = 50;
const UNDO_ALL: &str = "Undo all";
const UNDO_EDITS: &str = "Undo only the agent's edits";

pub(super) fn add(undo: &Undo, builder: SessionBuilder) -> SessionBuilder {
    builder
        .command(Arc::new(changes::ChangesCommand(undo.clone())))
        .command(Arc::new(MoveCommand(undo.clone(), Direction::Undo)))
        .command(Arc::new(MoveCommand(undo.clone(), Direction::Redo)))
        .command(Arc::new(rewind::RewindCommand(undo.clone())))
}

struct MoveCommand(Undo, Direction);

#[async_trait]
impl SlashCommand for MoveCommand {
    fn spec(&self) -> SlashSpec {
        match self.1 {
            Direction::Undo => SlashSpec::new("undo", "[file]", "Take back the last turn's changes to files"),
            Direction::Redo => SlashSpec::new("redo", "[file]", "Bring back what was undone"),
        }
    }

    async fn run(&self, session: &Session, arguments: &str) -> Result<(), SlashError> {
        let Self(undo, direction) = self;
        require_quiet(session)?;
        let (direction, file) = (*direction, (!arguments.is_empty()).then(|| typed_path(session, arguments)));
        let plan = undo.with(session, move |recorder| {
            // The name itself may be a link that the turn made, or one that it wrote through.
            let real = |file: &std::path::Path| cxagent_os::real_path(file).ok();
            let in_real_folder = |file: &std::path::Path| Some(real(file.parent()?)?.join(file.file_name()?));
            match &file {
                Some(file) => [in_real_folder(file), real(file)]
                    .iter()
                    .flatten()
                    .find_map(|it| recorder.plan(direction, Some(it))),
                None => recorder.plan(direction, None),
            }
        });
        match plan.await? {
            Some(plan) => undo.preview_and_show(session, plan).await,
            None if arguments.is_empty() => {
                session.show(undo.with(session, move |recorder| recorder.nothing_to(direction, "")).await?.view);
                Ok(())
            }
            None => Err(format!("There is no change to '{arguments}' to {direction}. /changes lists them.").into()),
        }
    }

    async fn complete(&self, session: &Session, arguments: &str) -> Vec<Suggestion> {
        let (direction, typed) = (self.1, arguments.trim().to_owned());
        // With nothing typed, Enter should mean the whole turn.
        if typed.is_empty() {
            return Vec::new();
        }
        let names = self.0.with(session, move |recorder| {
            let changes = recorder.journal.turns.iter().flat_map(|turn| turn.listed());
            let names = changes.filter(|(_, change)| change.can_move(direction)).map(|(_, change)| name(change));
            names.filter(|name| name.contains(&typed)).collect::<std::collections::BTreeSet<_>>()
        });
        names.await.into_iter().flatten().take(MOST_COMPLETIONS).map(|name| Suggestion::new(name, "")).collect()
    }
}

impl Undo {
    async fn preview_and_show(&self, session: &Session, plan: Plan) -> Result<(), SlashError> {
        if let Some(report) = self.preview_and_run(session, plan).await? {
            show(session, report);
        }
        Ok(())
    }

    /// `None` if the user thought better of it.
    async fn preview_and_run(&self, session: &Session, mut plan: Plan) -> Result<Option<UndoReport>, SlashError> {
        require_quiet(session)?;
        let asked = plan.clone();
        let mut edits_only = false;
        if session.is_attended()
            && let Some(form) = self.with(session, move |recorder| preview(recorder, &asked)).await?
        {
            match session.form(form).await.as_ref().and_then(|answers| answers[0].first()).map(String::as_str) {
                Some(UNDO_ALL) => {}
                Some(UNDO_EDITS) => edits_only = true,
                _ => return Ok(None),
            }
            require_quiet(session)?;
        }
        let report = self.with(session, move |recorder| {
            if edits_only {
                plan.keep_to_edits(&recorder.journal.turns);
            }
            recorder.carry_out(&plan)
        });
        Ok(Some(report.await?))
    }
}

/// Shows the result, and tells the model.
fn show(session: &Session, UndoReport { mut view, conflicts, note }: UndoReport) {
    note.into_iter().for_each(|note| session.agent().note(note));
    if conflicts {
        view.blocks.push(Block::Text("/changes shows what is left.".into()));
    }
    session.show(view);
}

/// The question to ask first, if the plan undoes anything that the user may have made.
fn preview(recorder: &Recorder, plan: &Plan) -> Option<Form> {
    let (edits, found): (Vec<_>, Vec<_>) =
        plan.listed(&recorder.journal.turns).partition(|(turn, index)| turn.changes[*index].by_tool);
    if found.is_empty() || plan.direction == Direction::Redo || plan.insist {
        return None;
    }
    let mut field = Field::new(FieldKind::Single, "Undo", "Undo these too?").option(UNDO_ALL, "/redo brings them back");
    if edits.is_empty() {
        field.question = "Undo these?".into();
    } else {
        field = field.option(UNDO_EDITS, "those made with the file tools");
    }
    let mut form = Form::new("Undo", vec![field.option("Cancel", "")]);
    form.intro.push(Block::Text("These changed during the turn. A command may have changed them, or you.".into()));
    form.intro.extend(preview_table(&found));
    if !edits.is_empty() {
        form.intro.push(Block::Text("The agent made these with its file tools. They are undone either way.".into()));
        form.intro.extend(preview_table(&edits));
    }
    form.intro.extend(recorder.remarks(plan).into_iter().map(Block::Text));
    form.intro.extend(diff(&recorder.store, found.iter().map(|(turn, index)| &turn.changes[*index]), PREVIEW_LINES));
    Some(form)
}

fn preview_table(changes: &[(&Turn, usize)]) -> Vec<Block> {
    let rows = changes.iter().enumerate().map(|(position, (turn, index))| {
        let change = &turn.changes[*index];
        let is_carried = |it: &Change| it.moved_from().is_some() && change.path.0.starts_with(&it.path.0);
        // Looking for renames takes a pass over the turn for each row.
        let what = match &change.origin {
            _ if position >= PREVIEW_LINES => String::new(),
            Some(Origin::Doubtful(why)) if !turn.changes.iter().any(is_carried) => format!("will be kept: {why}"),
            _ => kind(turn, *index),
        };
        vec![name(change), what]
    });
    capped(rows.collect(), MOST_IMPORTANT_ROWS)
}

fn require_quiet(session: &Session) -> Result<(), SlashError> {
    require_idle(session)?;
    if session.workers().iter().any(|(_, end)| end.is_none()) {
        return Err("A worker is still running. Wait for it, or stop it in /agents.".into());
    }
    Ok(())
}
