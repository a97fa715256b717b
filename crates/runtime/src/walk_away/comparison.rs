//! Comparing attempts: which one wins, and how they are shown to the user and to a stronger model.

use agent_core::text::{clip, headline};
use agent_core::{Block, Outcome, Proof, Verification};
use cxagent_client::verdict;

use super::attempt::Finished;
use super::card::{cost, size, verdict_of};

/// For all that the stronger model is told of the failures.
const LONGEST_ACCOUNT: usize = 12_000;

impl Finished {
    /// The check passed, and no earlier test was weakened for that.
    pub(super) fn passes(&self) -> bool {
        let report = &self.report;
        report.outcome == Outcome::Answered
            && report.verification == Verification::Passed
            && !self.changes.files.is_empty()
    }

    pub(super) fn is_proved(&self) -> bool {
        self.passes() && self.report.evidence.proof == Proof::Proved
    }

    pub(super) fn weakens_tests(&self) -> bool {
        self.report.evidence.proof == Proof::TestsChanged
    }

    pub(super) fn result(&self) -> String {
        match self.report.outcome {
            Outcome::Stopped => "stopped".into(),
            _ if self.report.verification != Verification::Unchanged => verdict_of(&self.report),
            _ => verdict::ending(&self.report).map_or("changed nothing".into(), |ending| headline(&ending.text, 100)),
        }
    }
}

/// The best proof, and then the smallest diff.
pub(super) fn winner(attempts: &[Finished]) -> Option<&Finished> {
    attempts.iter().filter(|it| it.passes()).min_by_key(|it| {
        let proof = [Proof::Proved, Proof::NoRegression].iter().position(|proof| *proof == it.report.evidence.proof);
        (proof.unwrap_or(2), it.changes.lines.0 + it.changes.lines.1, it.changes.files.len(), it.number)
    })
}

pub(super) fn table(attempts: &[Finished], chosen: Option<u32>) -> Block {
    let row = |it: &Finished| {
        let mark = if chosen == Some(it.number) { " ✓" } else { "" };
        vec![
            format!("{}{mark}", it.number),
            it.model.clone(),
            it.result(),
            size(&it.changes),
            cost(it.report.ledger.total()),
        ]
    };
    let header = ["Try", "Model", "Result", "Changes", "Cost"].map(String::from).to_vec();
    Block::Table { header, rows: attempts.iter().map(row).collect() }
}

/// What a stronger model is told before it starts.
pub(super) fn account_of_failures(attempts: &[Finished]) -> String {
    let room = LONGEST_ACCOUNT / attempts.len().max(1);
    let mut text = String::from(
        "Another model tried this first, and no attempt passed the check. None of its changes are in your folder.",
    );
    for attempt in attempts {
        let details = verdict::details(&attempt.report, 10)
            .into_iter()
            .map(|line| format!("{}\n", line.text))
            .collect::<String>();
        let account = format!(
            "{}\n{details}It said: {}\n{}",
            attempt.result(),
            headline(&attempt.report.answer, 400),
            attempt.changes.diff
        );
        text += &format!("\n\nAttempt {}: {}", attempt.number, clip(account.trim_end(), room));
    }
    text
}
