//! What the model and the row are told of a line's checks.

use agent_core::text::{headline, thousands};

use super::{CheckRun, CheckStatus};
use crate::verify::runners::TestResults;

const MOST_NOTES: usize = 8;
const MOST_NAMES: usize = 5;
const MOST_NAMES_IN_A_DIGEST: usize = 40;

/// The runs that count: of several with one command in one folder, the last.
pub(super) fn standing(runs: &[CheckRun]) -> Vec<&CheckRun> {
    let mut seen = std::collections::HashSet::new();
    let mut last: Vec<_> = runs.iter().rev().filter(|run| seen.insert((&run.command, &run.folder))).collect();
    last.reverse();
    last
}

pub(in crate::shell) fn all_passed(runs: &[CheckRun]) -> bool {
    standing(runs).iter().all(|run| run.passed())
}

pub(super) fn sum(runs: &[CheckRun]) -> Option<TestResults> {
    let mut each = standing(runs).into_iter().filter_map(|run| run.results.clone());
    let mut sum = each.next()?;
    each.for_each(|results| sum.add(results));
    Some(sum)
}

/// For the row: the totals, and the check that failed if they do not show one.
pub(in crate::shell) fn summary(runs: &[CheckRun]) -> Vec<String> {
    let results = sum(runs);
    let is_plain = results.as_ref().is_some_and(|results| results.has_failures() || results.ran_none());
    let failed = standing(runs).into_iter().find(|run| !run.passed()).filter(|run| !is_plain && !run.is_whole_line);
    let failure = failed.map(|run| {
        let program = headline(if run.program.is_empty() { &run.command } else { &run.program }, 30);
        match (run.status, &run.results) {
            (CheckStatus::Exited(0), Some(results)) => format!("{program}: {}", results.totals()),
            (CheckStatus::Exited(code), _) => format!("{program}: exit {code}"),
            (CheckStatus::CouldNotStart, _) => format!("{program} could not start"),
            (CheckStatus::Interrupted, _) => format!("{program} was cut off"),
        }
    });
    failure.into_iter().chain(results.map(|results| results.totals())).collect()
}

/// For the model: each check's own status, where the line's exit code and output do not give it.
pub(in crate::shell) fn notes(runs: &[CheckRun]) -> Vec<String> {
    let is_misleading = |run: &CheckRun| run.status == CheckStatus::Exited(0) && !run.passed();
    let mut told: Vec<_> = standing(runs).into_iter().filter(|run| !run.is_whole_line || is_misleading(run)).collect();
    let left_out = told.len().saturating_sub(MOST_NOTES);
    if left_out > 0 {
        told.sort_by_key(|run| run.passed());
    }
    let more = (left_out > 0).then(|| format!("{left_out} more checks ran."));
    told.into_iter().take(MOST_NOTES).map(note).chain(more).collect()
}

fn note(run: &CheckRun) -> String {
    let command = headline(&run.command, 60);
    let totals = run.results.as_ref().map(|results| format!(": {}", results.totals())).unwrap_or_default();
    let failing = run.results.as_ref().map(|results| failing(results, MOST_NAMES, ", ")).unwrap_or_default();
    let failing = if failing.is_empty() { failing } else { format!(" Failing: {failing}.") };
    match run.status {
        _ if run.passed() => format!("`{command}` passed{totals}."),
        CheckStatus::Exited(0) => format!("`{command}` exited with 0, but that is no pass{totals}.{failing}"),
        CheckStatus::Exited(code) => format!("`{command}` failed with exit code {code}{totals}.{failing}"),
        CheckStatus::CouldNotStart => format!("`{command}` could not start, so it checked nothing."),
        CheckStatus::Interrupted => format!("`{command}` was cut off before its end, so it shows nothing."),
    }
}

fn failing(results: &TestResults, most: usize, joint: &str) -> String {
    let names = results.failing.iter().take(most).map(|name| headline(name, 120));
    let more = results.failing.len().saturating_sub(most);
    names.chain((more > 0).then(|| format!("and {} more", thousands(more as u64)))).collect::<Vec<_>>().join(joint)
}

/// The totals and the failures, to stand for long output. `None` if they would not explain it, or if more than `slack`
/// of its `length` bytes came from other commands.
pub(in crate::shell) fn digest(runs: &[CheckRun], length: u64, slack: u64, limit: usize) -> Option<String> {
    let from_tests: u64 = runs.iter().filter(|run| run.results.is_some()).map(|run| run.printed).sum();
    let results = sum(runs).filter(|results| from_tests + slack >= length && !results.did_not_build)?;
    let is_explained = |run: &CheckRun| run.passed() || run.results.as_ref().is_some_and(|it| !it.details.is_empty());
    if !runs.iter().all(is_explained) {
        return None;
    }
    let mut text = format!("Tests: {}.\n", results.totals());
    if results.has_failures() {
        if !results.failing.is_empty() {
            text += &format!("Failing:\n  {}\n", failing(&results, MOST_NAMES_IN_A_DIGEST, "\n  "));
        }
        text.extend(["\n", &results.details]);
    }
    if text.len() > limit {
        text.truncate(text.floor_char_boundary(limit));
        text.truncate(text.rfind('\n').map_or(0, |at| at + 1));
    }
    Some(text)
}
