//! The one card in which work in a copy ends: its diff, its verdict, its cost, and what is to become of it.

use std::collections::HashSet;

use agent_core::text::{count, headline, thousands};
use agent_core::{
    Block, CancellationToken, Entry, Field, FieldKind, Form, Level, Session, Spend, TurnReport, Verification,
};
use cxagent_client::verdict;
use cxagent_client::words::dotted;
use cxagent_tools::{Changes, PrivateCopy, current_copy};

use super::Workspace;

const LAND: &str = "Land it";
const COMMIT: &str = "Land it as a commit";
const KEEP: &str = "Keep the branch";
const DISCARD: &str = "Discard it";
const MOST_NAMED: usize = 5;

impl Workspace {
    /// Shows the card, and does as the user says. A card that is `withdrawn` or declined changes nothing.
    pub(super) async fn decide(
        &self,
        session: &Session,
        copy: PrivateCopy,
        withdrawn: &CancellationToken,
    ) -> Result<(), String> {
        let changes = self.copies().changes(&session.agent(), &copy).await?;
        if changes.files.is_empty() {
            let text = format!("The private copy has no changes to land. /discard {} removes it.", copy.name());
            session.passing_notice(Level::Info, text);
            return Ok(());
        }
        let ask = async |form| {
            withdrawn.run_until_cancelled(session.form(form)).await.flatten().map(|answers| answers[0].concat())
        };
        let Some(answer) = ask(card(session, &copy, &changes)).await else { return Ok(()) };
        match answer.as_str() {
            LAND => self.land(session, &copy, None, withdrawn).await,
            COMMIT => {
                let field = Field::new(FieldKind::Text, "Message", "The commit's message")
                    .initial(self.subject(session, &copy));
                match ask(Form::new(COMMIT, vec![field])).await.filter(|message| !message.trim().is_empty()) {
                    Some(message) => self.land(session, &copy, Some(message.trim()), withdrawn).await,
                    None => Ok(()),
                }
            }
            KEEP => self.keep(session, &copy).await,
            DISCARD => self.discard_if_agreed(session, &copy, withdrawn).await,
            _ => Ok(()),
        }
    }

    /// A first line for a commit: what the user asked for first in the copy.
    pub(super) fn subject(&self, session: &Session, copy: &PrivateCopy) -> String {
        turns_in(session, copy)
            .first()
            .map_or_else(|| format!("Work from {}", copy.name()), |(goal, _)| headline(goal, 72))
    }
}

fn card(session: &Session, copy: &PrivateCopy, changes: &Changes) -> Form {
    let mut field = Field::new(FieldKind::Single, "Decision", "What should become of these changes?");
    field = field.option(LAND, "Merge them into your folder; /undo takes that back");
    if copy.has_branch() {
        field = field.option(COMMIT, "The same, and commit only these changes").option(KEEP, &copy.branch);
    }
    field = field.option(DISCARD, "Delete the copy with its changes");
    let is_own = current_copy(&session.agent()).is_some_and(|own| own.root == copy.root);
    field = field.option(if is_own { "Go on working" } else { "Not now" }, "/land shows this again");

    let turns = turns_in(session, copy);
    let mut rows = vec![vec!["Changes".into(), size(changes)]];
    let judged = turns.iter().filter(|(_, report)| report.verification != Verification::Unchanged);
    let mut verdicts: Vec<_> = judged.map(|(_, report)| verdict_of(report)).collect();
    verdicts.dedup();
    // A later turn's pass says nothing of a test that an earlier one weakened.
    let last = verdicts.pop().unwrap_or("not verified in this session".into());
    rows.push(vec!["Verdict".into(), last]);
    rows.extend(verdicts.into_iter().rev().take(MOST_NAMED).map(|earlier| vec!["Earlier".into(), earlier]));
    let weakened = turns.iter().flat_map(|(_, report)| &report.evidence.weakened).map(|test| test.name.clone());
    let mut seen = HashSet::new();
    let names = |paths: &[std::path::PathBuf]| paths.iter().map(|path| path.display().to_string()).collect::<Vec<_>>();
    let proving = turns.last().map(|(_, report)| report.evidence.proving.clone()).unwrap_or_default();
    for (label, names) in [
        ("Now passing", proving),
        ("Tests changed", weakened.filter(|name| seen.insert(name.clone())).collect()),
        ("Not in git", names(&changes.outside_git)),
        ("Not landed", names(&changes.left_behind)),
    ] {
        rows.extend((!names.is_empty()).then(|| vec![label.into(), listed(&names)]));
    }
    let mut spend = Spend::default();
    turns.iter().for_each(|(_, report)| spend += report.ledger.total());
    rows.extend((!turns.is_empty()).then(|| vec!["Cost".into(), cost(spend)]));
    let table = Block::Table { header: Vec::new(), rows };
    Form::new(format!("Private copy {}", copy.name()), vec![field])
        .intro(table)
        .intro(Block::Diff(changes.diff.clone()))
}

/// The session's turns in `copy`, each with the user's first message.
fn turns_in(session: &Session, copy: &PrivateCopy) -> Vec<(String, TurnReport)> {
    let (mut turns, mut goal) = (Vec::new(), None);
    for record in session.records().unwrap_or_default().into_iter().filter(|record| record.worker.is_none()) {
        match record.entry {
            Entry::Input(input) => drop(goal.get_or_insert(input.text)),
            Entry::TurnEnded(report) => {
                let is_there = report.private_copy.as_ref().is_some_and(|place| place.folder == copy.inside);
                turns.extend(goal.take().filter(|_| is_there).map(|goal| (goal, *report)));
            }
            _ => {}
        }
    }
    turns
}

/// Without the count of files, which is the turn's alone.
pub(super) fn verdict_of(report: &TurnReport) -> String {
    dotted(verdict::summary(report).into_iter().skip(usize::from(!report.changed.is_empty())).map(|phrase| phrase.text))
}

pub(super) fn size(changes: &Changes) -> String {
    format!("{} +{} −{}", count(changes.files.len() as u64, "file"), changes.lines.0, changes.lines.1)
}

pub(super) fn cost(spend: Spend) -> String {
    let price = match (spend.cost > 0.0, spend.unpriced) {
        (true, false) => format!(", ${:.2}", spend.cost),
        (true, true) => format!(", over ${:.2}", spend.cost),
        (false, true) => ", price unknown".into(),
        (false, false) => String::new(),
    };
    format!("{} tokens{price}", thousands(spend.usage.total()))
}

pub(super) fn listed(names: &[String]) -> String {
    let more = names.len().saturating_sub(MOST_NAMED);
    let shown = names.iter().take(MOST_NAMED).map(|name| headline(name, 120));
    shown.chain((more > 0).then(|| format!("and {more} more"))).collect::<Vec<_>>().join(", ")
}
