//! What a turn came to, in plain words: how it ended, what was checked, and what the tests showed.

use std::collections::HashSet;

use agent_core::text::{count, headline, thousands};
use agent_core::{EndCause, Evidence, Outcome, Proof, TestChange, TurnReport, Verification, WeakenedTest};

use crate::words::{self, NOT_VERIFIED, Phrase, Tone};

const LONGEST_COMMAND: usize = 60;
const LONGEST_NAME: usize = 200;

/// Why the turn did not end in an answer.
pub fn ending(report: &TurnReport) -> Option<Phrase> {
    let tone = match report.outcome {
        Outcome::Answered => return None,
        Outcome::Stopped => Tone::Plain,
        _ if report.cause == Some(EndCause::GaveUp) => Tone::Warning,
        Outcome::Failed | Outcome::CheckFailed => Tone::Bad,
        _ => Tone::Warning,
    };
    let text = match report.cause {
        _ if !report.reason.is_empty() => &report.reason,
        Some(EndCause::CostLimit) => "The turn reached its limit on cost.",
        Some(EndCause::TokenLimit) => "The turn reached its limit on tokens.",
        Some(EndCause::CallLimit) => "The turn reached its limit on tool calls.",
        Some(EndCause::TimeLimit) => "The turn reached its limit on the time that tools take.",
        Some(EndCause::Repeating) => "The model kept repeating itself.",
        Some(EndCause::OutputLimit) => "The answer was cut off at the model's output limit.",
        Some(EndCause::Hook) => "A hook ended the turn.",
        Some(EndCause::Refused) => "The model refused the request.",
        Some(EndCause::GaveUp) => "The model said that it could not do the job.",
        Some(EndCause::CheckCannotStart) => "The check could not be started.",
        _ => &format!("The turn ended: {}.", words::outcome(report.outcome)),
    };
    Some(Phrase::new(tone, text))
}

/// The turn was cut short, and asking the model to continue makes sense.
pub fn can_continue(report: &TurnReport) -> bool {
    matches!(report.outcome, Outcome::StepLimit | Outcome::Limit | Outcome::Interrupted | Outcome::Failed)
        && !matches!(report.cause, Some(EndCause::Refused | EndCause::GaveUp))
}

/// The parts of one line, such as `1 file changed`, `verified by cargo test` and `12 passed`. There are none if the
/// turn changed and checked nothing.
pub fn summary(report: &TurnReport) -> Vec<Phrase> {
    let mut parts = Vec::new();
    if !report.changed.is_empty() {
        parts.push(Phrase::new(Tone::Plain, format!("{} changed", count(report.changed.len() as u64, "file"))));
    }
    parts.extend(verification(report));
    parts.extend(report.evidence.totals.map(|totals| Phrase::new(Tone::Plain, totals.to_string())));
    parts.extend(proof(&report.evidence));
    parts.extend(age_of_failure(report));
    parts.extend(changed_since(&report.evidence));
    parts
}

/// The lines under the [`summary`]: why something was not shown, and the tests by name, at most `most` of each kind.
pub fn details(report: &TurnReport, most: usize) -> Vec<Phrase> {
    let evidence = &report.evidence;
    let mut lines = Vec::new();
    if !evidence.reason.is_empty() && !report.reason.contains(&evidence.reason) {
        lines.push(match report.verification {
            Verification::Unverified => Phrase::new(Tone::Warning, format!("Not verified: {}", evidence.reason)),
            Verification::Passed if evidence.proof != Proof::Proved => {
                Phrase::new(Tone::Plain, format!("Not proved: {}", evidence.reason))
            }
            _ => Phrase::new(Tone::Plain, &evidence.reason),
        });
    }
    let name = |test: &str| headline(test, LONGEST_NAME);
    let old: HashSet<_> = evidence.old_failures.iter().collect();
    let (old, new): (Vec<_>, Vec<_>) = evidence.failing.iter().partition(|test| old.contains(test));
    let kinds: [(Tone, Vec<String>); 4] = [
        (Tone::Warning, evidence.weakened.iter().map(weakened).collect()),
        (Tone::Bad, new.iter().map(|test| format!("{} fails", name(test))).collect()),
        (Tone::Plain, old.iter().map(|test| format!("{} fails, as it did before this turn", name(test))).collect()),
        (
            Tone::Plain,
            evidence.proving.iter().map(|test| format!("{} failed before, and passes now", name(test))).collect(),
        ),
    ];
    for (tone, mut tests) in kinds {
        let hidden = tests.len().saturating_sub(most);
        tests.truncate(most);
        tests.extend((hidden > 0).then(|| format!("and {} more", thousands(hidden as u64))));
        lines.extend(tests.into_iter().map(|text| Phrase::new(tone, text)));
    }
    lines
}

/// Why a turn that changed files is not proved; `None` if it is, or changed nothing.
pub fn missing_proof(report: &TurnReport) -> Option<String> {
    let evidence = &report.evidence;
    let why = match (report.verification, evidence.proof) {
        (Verification::Unchanged, _) if report.changed.is_empty() => return None,
        (Verification::Passed, Proof::Proved) => return None,
        (Verification::Failed, _) => "The check failed.",
        (_, Proof::TestsChanged) => "The tests pass only because earlier tests were changed.",
        (Verification::Passed, Proof::NoRegression) => "No test fails without the change. Add one that does.",
        _ if !evidence.reason.is_empty() => &evidence.reason,
        (Verification::Passed, _) => "The tests were not run on the code from before the turn.",
        _ => "No check passed after the last change. Name one with --verify.",
    };
    Some(why.into())
}

fn verification(report: &TurnReport) -> Option<Phrase> {
    let command = report.verified_by.as_deref().map(|command| headline(command, LONGEST_COMMAND));
    let check = command.as_deref().unwrap_or("the check");
    Some(match report.verification {
        Verification::Failed if report.cause == Some(EndCause::CheckCannotStart) => {
            Phrase::new(Tone::Bad, format!("{check} could not start"))
        }
        Verification::Passed if command.is_none() => Phrase::new(Tone::Good, "verified"),
        Verification::Passed => Phrase::new(Tone::Good, format!("verified by {check}")),
        Verification::Failed => Phrase::new(Tone::Bad, format!("{check} failed")),
        Verification::Unverified => Phrase::new(Tone::Warning, NOT_VERIFIED),
        _ => return None,
    })
}

fn proof(evidence: &Evidence) -> Option<Phrase> {
    Some(match evidence.proof {
        Proof::Proved => Phrase::new(Tone::Good, "proved: tests fail without the change"),
        Proof::NoRegression => Phrase::new(Tone::Plain, "no test shows the change"),
        Proof::TestsChanged => Phrase::new(Tone::Warning, "earlier tests were changed"),
        _ => return None,
    })
}

fn age_of_failure(report: &TurnReport) -> Option<Phrase> {
    let evidence = &report.evidence;
    let failed_before = evidence.failed_before.filter(|_| report.verification == Verification::Failed)?;
    let old = evidence.old_failures.len() as u64;
    let new = (evidence.failing.len() as u64).saturating_sub(old);
    Some(if !failed_before {
        Phrase::new(Tone::Bad, "it passed before this turn")
    } else if old > 0 && new > 0 {
        Phrase::new(Tone::Warning, format!("{}, {} old", count(new, "new failure"), thousands(old)))
    } else {
        Phrase::new(Tone::Plain, "it failed before this turn too")
    })
}

fn changed_since(evidence: &Evidence) -> Option<Phrase> {
    let (first, others) = evidence.changed_since.split_first()?;
    let name = first.file_name().unwrap_or(first.as_os_str()).to_string_lossy();
    let others =
        if others.is_empty() { String::new() } else { format!(" and {}", count(others.len() as u64, "other file")) };
    Some(Phrase::new(Tone::Plain, format!("{name}{others} changed since")))
}

fn weakened(test: &WeakenedTest) -> String {
    let what = match test.change {
        TestChange::Fails => "fails as it was written before this turn",
        TestChange::Removed => "was removed",
        TestChange::Skipped => "is skipped now",
        TestChange::Emptied => "has lost assertions",
        _ => "checks less than it did",
    };
    format!("{} {what}", headline(&test.name, LONGEST_NAME))
}
