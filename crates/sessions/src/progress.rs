//! How far a session is, as its log shows it.

use agent_core::text::headline;
use agent_core::{Entry, Outcome, Spend, TurnReport};
use cxagent_client::verdict;
use cxagent_client::words::Phrase;
use serde::{Deserialize, Serialize};

use crate::summary::one_line;

const LONGEST_LINE: usize = 200;
const MILLION: f64 = 1e6;

/// What a session is doing or has come to, and what that has cost.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Progress {
    /// The newest call of the turn that has not ended, such as `Shell cargo test`. May be empty.
    pub step: String,
    /// How many calls it has made, its workers' included.
    pub calls: u64,
    /// How many turns have ended.
    pub turns: u64,
    /// How the last of them ended.
    pub outcome: Option<Outcome>,
    /// The first line of that turn's answer, or of why it has none.
    pub answer: String,
    /// The verdict of the last turn that changed or checked anything.
    pub verdict: Vec<Phrase>,
    /// Some of its tokens have no known price, so its cost is too low.
    pub is_cost_partial: bool,
    microdollars: u64,
}

impl Progress {
    /// In US dollars, its workers' included.
    pub fn cost(&self) -> f64 {
        self.microdollars as f64 / MILLION
    }

    pub(crate) fn follow(&mut self, entry: &Entry, is_by_worker: bool) {
        match entry {
            Entry::Call(call) => {
                self.calls += 1;
                self.step = line(&format!("{} {}", call.label, call.subject));
            }
            Entry::Reply(reply) => self.pay(reply.spend),
            Entry::Spent { spend, .. } => self.pay(*spend),
            Entry::TurnStarted if !is_by_worker => self.step.clear(),
            Entry::TurnEnded(report) if !is_by_worker => self.end_turn(report),
            _ => {}
        }
    }

    fn pay(&mut self, spend: Spend) {
        self.microdollars = self.microdollars.saturating_add((spend.cost * MILLION).round() as u64);
        self.is_cost_partial |= spend.unpriced;
    }

    fn end_turn(&mut self, report: &TurnReport) {
        self.step.clear();
        self.turns += 1;
        self.outcome = Some(report.outcome);
        self.answer = verdict::ending(report).map_or_else(|| line(&report.answer), |ending| line(&ending.text));
        let verdict = verdict::summary(report);
        if !verdict.is_empty() {
            self.verdict = verdict;
        }
    }
}

fn line(text: &str) -> String {
    one_line(&headline(text, LONGEST_LINE))
}
