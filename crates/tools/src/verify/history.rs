//! The checks that ran in one turn, and what they still say of the files as they are.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use super::roles::{Role, mentions};
use super::runners::TestResults;
use super::scope::Scope;
use super::stamps::Stamps;
use super::test_commands::recognise;
use crate::shell::checks::{CheckKind, CheckRun, CheckStatus};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Ending {
    Passed,
    Failed,
    /// The runner found nothing to run, or skipped it all.
    NoTests,
    CouldNotStart,
    Interrupted,
    /// It passed, with programs that were built from earlier sources.
    OutOfDate,
}

impl Ending {
    pub(super) fn of(check: &CheckRun) -> Self {
        match (check.status, &check.results) {
            (CheckStatus::CouldNotStart, _) => Self::CouldNotStart,
            (CheckStatus::Interrupted, _) => Self::Interrupted,
            (CheckStatus::Exited(_), Some(results)) if results.has_failures() => Self::Failed,
            (CheckStatus::Exited(_), Some(results)) if results.ran_none() => Self::NoTests,
            (CheckStatus::Exited(0), _) => Self::Passed,
            (CheckStatus::Exited(_), _) => Self::Failed,
        }
    }
}

#[derive(Clone)]
pub(super) struct Run {
    pub(super) check: CheckRun,
    pub(super) ending: Ending,
    pub(super) scope: Scope,
    /// What had changed when it ended. `None` if files changed under it, so that it speaks for no one state.
    pub(super) files: Option<Arc<Stamps>>,
}

impl Run {
    pub(super) fn results(&self) -> Option<&TestResults> {
        self.check.results.as_ref()
    }

    pub(super) fn failing(&self) -> Vec<String> {
        self.results().map(|results| results.failing.iter().cloned().collect()).unwrap_or_default()
    }

    pub(super) fn took(&self) -> Duration {
        self.check.ended.duration_since(self.check.started).unwrap_or_default()
    }

    pub(super) fn is_the_check(&self) -> bool {
        matches!(self.check.kind, CheckKind::Configured)
    }

    pub(super) fn is_of(&self, check: &str) -> bool {
        self.check.command.trim() == check
    }

    pub(super) fn exited_well(&self) -> bool {
        self.check.status == CheckStatus::Exited(0)
    }

    /// Whether the same folder, variables and wrappers came before its program.
    pub(super) fn has_the_setting_of(&self, other: &Self) -> bool {
        let setting = |run: &Self| {
            let program = Some(&run.check.program).filter(|program| !program.is_empty())?;
            Some(run.check.repeat.as_ref()?.rsplit_once(program)?.0.to_owned())
        };
        self.check.repeat == other.check.repeat || (setting(self).is_some() && setting(self) == setting(other))
    }

    /// Whether it ran tests, for all that is known. A project's check is taken to, unless each part of it is a lint.
    pub(super) fn is_tests(&self) -> bool {
        let is_lint = |kind| matches!(kind, CheckKind::Lint | CheckKind::TypeCheck);
        let is_all_lints = || {
            let parts = cxagent_permissions::shell::parse(&self.check.command).unwrap_or_default();
            !parts.is_empty() && parts.iter().all(|part| recognise(&part.words).is_some_and(|it| is_lint(it.kind)))
        };
        !(is_lint(self.check.kind) || (self.is_the_check() && is_all_lints()))
    }

    /// The documents that changed after it. `None` if it does not speak for `now`.
    pub(super) fn documents_since(&self, now: &Stamps) -> Option<Vec<PathBuf>> {
        let documents = self.files.as_ref()?.documents_changed_by(now)?;
        // A check that reports no tests may well be one of documents.
        (documents.is_empty() || !self.is_the_check() || self.results().is_some()).then_some(documents)
    }

    pub(super) fn is_current(&self, now: &Stamps) -> bool {
        self.documents_since(now).is_some()
    }

    pub(super) fn is_before_any_change(&self) -> bool {
        self.files.as_ref().is_some_and(|files| !files.has(&[Role::Code, Role::Test, Role::TestSetup]))
    }

    pub(super) fn has_the_command_of(&self, other: &Self) -> bool {
        let is_same_line = self.check.command == other.check.command && self.check.folder == other.check.folder;
        let is_same_program = !self.check.program.is_empty() && self.check.program == other.check.program;
        is_same_line || (is_same_program && self.scope.includes(&other.scope) && other.scope.includes(&self.scope))
    }

    /// Whether its passing shows that what `earlier` ran passes.
    pub(super) fn covers(&self, earlier: &Self) -> bool {
        let (own, theirs) = (&self.check, &earlier.check);
        if own.command == theirs.command && own.folder == theirs.folder {
            return true;
        }
        let includes = !own.program.is_empty() && own.program == theirs.program && self.scope.includes(&earlier.scope);
        let Some((now, before)) = self.results().zip(earlier.results()).filter(|(_, it)| !it.did_not_build) else {
            let is_a_part = self.is_the_check() && !earlier.is_tests() && mentions(&own.command, &theirs.program);
            return includes || is_a_part || self.is_the_suite_of(earlier);
        };
        let is_fewer = now.suites_passed == 0 && now.passed < before.passed + before.failed.min(1);
        if is_fewer || !before.failing.is_disjoint(&now.skipping) {
            return false;
        }
        let names_them = !before.failing.is_empty() && before.failing.is_subset(&now.passing);
        // Such a filter may select another package, whose tests the wider command leaves out.
        let leaves_them_out = now.runner == before.runner
            && !before.failing.is_empty()
            && now.suites_passed == 0
            && now.passing.len() as u64 == now.passed
            && before.failing.is_disjoint(&now.passing);
        (names_them && self.scope.reaches(&earlier.scope))
            || (!leaves_them_out && (includes || self.is_the_suite_of(earlier)))
    }

    /// As `make test` is of `pytest tests/a.py`, if it prints pytest's totals.
    fn is_the_suite_of(&self, earlier: &Self) -> bool {
        let Some((now, before)) = self.results().zip(earlier.results()) else { return false };
        self.check.program != earlier.check.program
            && (now.runner == before.runner || (now.runner, before.runner) == ("pytest", "unittest"))
            && self.scope.is_whole()
            && self.scope.reaches(&earlier.scope)
    }
}

/// Oldest first.
#[derive(Clone, Default)]
pub(super) struct History(pub(super) Vec<Run>);

impl History {
    /// The failures that no later run has shown to pass, newest first, with one run for each command.
    pub(super) fn standing_failures(&self) -> Vec<&Run> {
        let (mut standing, mut passes): (Vec<&Run>, Vec<&Run>) = Default::default();
        for run in self.0.iter().rev() {
            if run.ending == Ending::Passed {
                passes.push(run);
            } else if run.ending == Ending::Failed
                && !run.scope.is_gone()
                && !passes.iter().any(|later| later.covers(run))
                && !standing.iter().any(|later| later.has_the_command_of(run))
            {
                standing.push(run);
            }
        }
        standing
    }

    /// The runs that speak for `now` and ended so, with none that another covers. The project's check is first, then
    /// the run with the most tests, then the newest.
    pub(super) fn current(&self, now: &Stamps, ending: Ending) -> Vec<&Run> {
        let mut runs: Vec<_> = self.0.iter().rev().filter(|run| run.ending == ending && run.is_current(now)).collect();
        runs.sort_by_key(|run| {
            std::cmp::Reverse((run.is_the_check(), run.is_tests(), run.results().map(|results| results.passed)))
        });
        let mut widest: Vec<&Run> = Vec::new();
        for run in runs {
            if !widest.iter().any(|wider| wider.covers(run)) {
                widest.push(run);
            }
        }
        widest
    }

    /// The latest run of the project's check, if it speaks for `now`.
    pub(super) fn current_check(&self, now: &Stamps) -> Option<&Run> {
        self.0.iter().rfind(|run| run.is_the_check()).filter(|run| run.is_current(now))
    }

    /// Whether a test both failed and passed on the same files.
    pub(super) fn has_flaked(&self) -> bool {
        let ended = |ending| self.0.iter().filter(move |run| run.ending == ending && run.is_tests());
        ended(Ending::Failed).any(|failed| {
            let on_the_same_files = |run: &&Run| run.files.is_some() && run.files == failed.files;
            let named_tests = failed.results().is_none_or(|results| !results.did_not_build);
            named_tests && ended(Ending::Passed).filter(on_the_same_files).any(|passed| passed.covers(failed))
        })
    }
}
