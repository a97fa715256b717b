//! The verdict on a turn, from the runs that still speak for its files.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use agent_core::text::headline;
use agent_core::{Agent, EndCause, Evidence, Outcome, Proof, Session, TestTotals, TurnReport, Verification};
use serde_json::json;

use super::blame::rows_that_changed;
use super::history::{Ending, History, Run};
use super::proof::{Baseline, Finding};
use super::roles::{Role, extension};
use super::stamps::{Stamp, Stamps};
use super::turn::Turn;
use super::{Verifier, detect};
use crate::support::{blocking, shown};

/// A turn that a limit cut short leaves its check to the next one, also after a resume.
const FACT_OWNER: &str = "verify";
const FACT_VERSION: u32 = 1;
/// How many tests a report names, in each of its lists.
const MOST_NAMED: usize = 100;

/// How the files stand, going by the runs alone.
pub(super) enum Standing<'a> {
    Passed(&'a Run),
    Failed(&'a Run),
    /// With the run that verified nothing, if there was one.
    Unverified(Option<&'a Run>),
}

pub(super) fn standing<'a>(history: &'a History, now: &Stamps, folder: &Path) -> Standing<'a> {
    let passes = history.current(now, Ending::Passed);
    let mut failures = history.standing_failures();
    // A failure from before the work says nothing of the work. It does keep another test from vouching for it.
    failures.retain(|run| !passes.is_empty() || run.is_current(now) || !run.is_before_any_change());
    failures.sort_by_key(|run| (!run.is_current(now), !run.is_the_check()));
    if let Some(failure) = failures.first() {
        return Standing::Failed(failure);
    }
    let check = history.current_check(now);
    if let Some(check) = check.filter(|run| run.ending != Ending::Passed) {
        return Standing::Unverified(Some(check));
    }
    match passes.first() {
        Some(run) if run.is_the_check() || run.is_tests() || !detect::has_tests(folder) => Standing::Passed(run),
        _ => Standing::Unverified(history.0.last().filter(|run| run.is_current(now))),
    }
}

impl Verifier {
    pub(super) async fn give_verdict(&self, agent: &Agent, report: &mut TurnReport) {
        let (was_owed, now) = (is_owed(agent.session()), self.stamps(agent, report.changed.clone()).await);
        let turn = std::mem::take(&mut *self.turn());
        let state = |path: &PathBuf| turn.archives.get(path).filter(|it| Stamp::of(path) == Some(it.0))?.1;
        if let Some(damaged) = turn.archives.keys().find(|path| state(path) == Some(false)) {
            report.verification = Verification::Failed;
            report.verified_by = Some(format!("the ZIP test of {}", shown(agent, damaged)));
        } else if !report.changed.is_empty() || was_owed || turn.failed_runs > 0 || turn.goal.is_some() {
            let is_all_sound =
                !was_owed && !report.changed.is_empty() && report.changed.iter().all(|it| state(it) == Some(true));
            match standing(&turn.history, &now, &agent.folder()) {
                Standing::Unverified(None) if is_all_sound => {
                    report.verification = Verification::Passed;
                    report.verified_by = Some("the ZIP test".into());
                }
                standing => fill_in(report, &standing, &turn, &now),
            }
        }
        if report.verification == Verification::Unverified {
            let reported = BTreeSet::from_iter(agent.progress().changed);
            let unreported: Vec<_> = report.changed.iter().filter(|it| !reported.contains(*it)).cloned().collect();
            let rows = blocking(move |_| Ok(rows_that_changed(&unreported, turn.suspects.values())));
            report.unverified_calls = rows.await.unwrap_or_default();
        }
        let is_cut_short = matches!(report.outcome, Outcome::Limit | Outcome::StepLimit);
        let is_owed = is_cut_short && self.active_check().is_some() && (was_owed || !report.changed.is_empty());
        if is_owed != was_owed {
            agent.session().keep_fact(FACT_OWNER, json!({"version": FACT_VERSION, "owed": is_owed}));
        }
    }
}

fn fill_in(report: &mut TurnReport, standing: &Standing, turn: &Turn, now: &Stamps) {
    let finding = turn.finding.as_ref().filter(|(files, _)| files.has_the_code_of(now)).map(|(_, finding)| finding);
    let evidence = &mut report.evidence;
    let (verification, run) = match *standing {
        Standing::Failed(run) => {
            let baseline = turn.baselines.get(&run.check.command).cloned().flatten();
            let baseline = baseline.or_else(|| Baseline::of(&run.check).filter(|_| run.is_before_any_change()));
            let is_old = |name: &String| baseline.as_ref().is_some_and(|it| it.failing.contains(name));
            evidence.old_failures = run.failing().into_iter().filter(is_old).take(MOST_NAMED).collect();
            evidence.failing = run.failing().into_iter().take(MOST_NAMED).collect();
            evidence.failed_before = baseline.map(|it| it.failed);
            if run.is_the_check() && report.cause == Some(EndCause::GaveUp) {
                report.outcome = Outcome::CheckFailed;
            }
            (Verification::Failed, Some(run))
        }
        Standing::Passed(run) => {
            evidence.changed_since = run.documents_since(now).unwrap_or_default();
            let is_trusted = match finding {
                Some(finding) => add_finding(evidence, finding),
                None if (report.outcome != Outcome::Answered || turn.has_late_run) && may_have_changed_tests(now) => {
                    evidence.reason = "the turn ended before the earlier tests could be compared".into();
                    false
                }
                None => true,
            };
            (if is_trusted { Verification::Passed } else { Verification::Unverified }, Some(run))
        }
        Standing::Unverified(run) => {
            evidence.reason = run.map(why_it_verified_nothing).unwrap_or_default();
            if let Some(finding) = finding.filter(|finding| finding.proof == Proof::TestsChanged) {
                add_finding(evidence, finding);
            }
            if report.changed.is_empty() {
                return;
            }
            (Verification::Unverified, None)
        }
    };
    let results = run.and_then(Run::results).filter(|it| it.passed + it.failed > 0);
    evidence.totals = results.map(|it| TestTotals::new(it.passed, it.failed, it.skipped));
    report.verification = verification;
    report.verified_by = run.map(|run| run.check.command.trim().into());
}

/// Tells whether the tests that passed can still be trusted.
fn add_finding(evidence: &mut Evidence, finding: &Finding) -> bool {
    evidence.proof = finding.proof;
    evidence.reason.clone_from(&finding.reason);
    evidence.proving = finding.proving.iter().take(MOST_NAMED).cloned().collect();
    evidence.weakened = finding.weakened.iter().take(MOST_NAMED).cloned().collect();
    finding.proof != Proof::TestsChanged && !finding.is_in_doubt
}

fn may_have_changed_tests(now: &Stamps) -> bool {
    now.has(&[Role::Test, Role::TestSetup]) || now.files().any(|(path, _)| extension(path) == "rs")
}

fn why_it_verified_nothing(run: &Run) -> String {
    let name = headline(&run.check.command, 60);
    match run.ending {
        Ending::NoTests => format!("`{name}` ran no tests"),
        Ending::CouldNotStart => format!("`{name}` could not start"),
        Ending::Interrupted => format!("`{name}` did not finish"),
        Ending::OutOfDate => format!("`{name}` ran programs that were built before the last change"),
        Ending::Passed => format!("`{name}` passed, but the project's tests did not run"),
        Ending::Failed => String::new(),
    }
}

pub(super) fn is_owed(session: &Session) -> bool {
    session.facts(FACT_OWNER).last().is_some_and(|fact| fact["owed"] == true)
}
