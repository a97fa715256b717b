//! Comparing a turn's work with the files from before it.
//!
//! The earlier tests run on the new code, to see whether they were weakened, and the new tests on the earlier code,
//! to see whether they show the change. A failure in a view counts only if it repeats, and if the new code passes in
//! a view too. Otherwise it could be chance, or the view's doing.

mod build_files;
mod changes;
mod compare;
mod copy;
#[cfg(test)]
#[cfg(feature = "grammars")]
mod fuzz;
mod inline;
#[cfg_attr(not(feature = "grammars"), allow(dead_code))]
mod outline;
mod outside;
#[cfg(feature = "grammars")]
mod parse;
mod rerun;
mod review;
mod view;

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

use agent_core::text::headline;
use agent_core::{Agent, Proof, TestChange, WeakenedTest};

use super::Originals;
use super::history::{Ending, Run};
use super::roles::{Roles, is_source, mentions};
use super::stamps::Stamps;
use crate::shell::checks::CheckRun;
use changes::{Changes, Mix};
use compare::{Expected, lost_tests};
use rerun::Trial;
pub(super) use rerun::{ViewRuns, Views};
use review::Edited;
pub use view::{FileState, ScratchView};

pub(super) const FLAKY: &str = "a test both passed and failed on the same code";

/// What the comparison came to.
#[derive(Clone, Debug, Default)]
pub(super) struct Finding {
    pub(super) proof: Proof,
    pub(super) reason: String,
    pub(super) proving: Vec<String>,
    pub(super) weakened: Vec<WeakenedTest>,
    /// Earlier tests were changed, and nothing shows that they still pass as they were.
    pub(super) is_in_doubt: bool,
}

impl Finding {
    pub(super) fn not_run(reason: impl Into<String>) -> Self {
        Self { reason: reason.into(), ..Self::default() }
    }

    /// A doubt that only a run could settle is not held against a user who wants no runs.
    pub(super) fn unless_in_doubt(self) -> Self {
        if self.is_in_doubt { Self::default() } else { self }
    }

    fn of(proof: Proof, proving: Vec<String>) -> Self {
        Self { proof, proving, ..Self::default() }
    }

    fn tests_changed(weakened: Vec<WeakenedTest>) -> Self {
        Self { proof: Proof::TestsChanged, weakened, ..Self::default() }
    }

    fn in_doubt(edited: &Edited, why: &str) -> Self {
        let reason = format!("{} was changed, and was not run as it was before: {why}", headline(&edited.name, 100));
        Self { reason, is_in_doubt: true, ..Self::default() }
    }
}

/// How a failing command ends on the files from before the turn.
#[derive(Clone, Debug)]
pub(super) struct Baseline {
    pub(super) failed: bool,
    pub(super) failing: BTreeSet<String>,
}

impl Baseline {
    pub(super) fn of(run: &CheckRun) -> Option<Self> {
        let failing = run.results.as_ref().map(|it| it.failing.clone()).unwrap_or_default();
        match Ending::of(run) {
            Ending::Failed => Some(Self { failed: true, failing }),
            Ending::Passed | Ending::NoTests => Some(Self { failed: false, failing }),
            _ => None,
        }
    }
}

/// A turn's changes, ready to be compared.
#[derive(Clone)]
pub(super) struct Comparison {
    changes: Arc<Changes>,
    root: PathBuf,
}

impl Comparison {
    /// It reads the disk.
    pub(super) fn new(originals: Originals, now: &Stamps, roles: &Roles) -> Self {
        let mut changes = Changes::new(originals.files, now, roles);
        if !originals.is_complete {
            changes.gap = Some("there is no whole snapshot of the files from before the turn".into());
        }
        Self { changes: Arc::new(changes), root: roles.root.clone() }
    }

    /// The earlier tests whose text shows that they were removed, skipped or emptied.
    fn weakened(&self) -> Vec<WeakenedTest> {
        self.changes.review.weakened.iter().map(|(test, _)| test.clone()).collect()
    }

    /// What can be said with no run at all, which did not take place for this reason.
    pub(super) fn without_runs(&self, why: &str) -> Finding {
        match (self.weakened(), self.edited().first()) {
            (weakened, _) if !weakened.is_empty() => Finding::tests_changed(weakened),
            (_, Some(edited)) => Finding::in_doubt(edited, why),
            _ => Finding::not_run(why),
        }
    }

    fn edited(&self) -> &[Edited] {
        let review = &self.changes.review;
        if review.had_tests || !self.changes.changes_setup { &review.edited } else { &[] }
    }

    /// `views` is the reason, if there are to be none.
    pub(super) fn prover<'a>(&'a self, agent: &'a Agent, views: Result<&'a Views, String>) -> Prover<'a> {
        let views = self.changes.gap.clone().map_or(views, Err);
        Prover { agent, views, comparison: self, changes: &self.changes }
    }
}

pub(super) struct Prover<'a> {
    agent: &'a Agent,
    views: Result<&'a Views, String>,
    comparison: &'a Comparison,
    changes: &'a Changes,
}

/// What one command showed of the earlier tests.
#[derive(Default)]
struct EarlierTests {
    weakened: Vec<WeakenedTest>,
    /// The names of the edited tests that it left out.
    unseen: BTreeSet<String>,
}

impl<'a> Prover<'a> {
    /// `passes` ended well on the files as they are. `failure` is a run of the model's own that failed on the earlier
    /// code, with the pass that covers it.
    pub(super) async fn prove(&self, passes: &[&Run], failure: Option<(&Run, &Run)>) -> Finding {
        if self.changes.changes_tests()
            && let Some(finding) = self.object_to_the_tests(passes).await
        {
            return finding;
        }
        let passes: Vec<_> = passes.iter().filter(|run| run.ending == Ending::Passed).collect();
        if !self.changes.changes_code() {
            let is_tested = self.changes.changes_tests() && !passes.is_empty();
            return if is_tested { Finding::of(Proof::NoRegression, Vec::new()) } else { Finding::default() };
        }
        if let Some((failed, passed)) = failure
            && lost_tests(failed.results(), passed.results(), Expected::default()).is_empty()
        {
            return Finding::of(Proof::Proved, failed.failing());
        }
        let mut best: Option<Finding> = None;
        for run in passes {
            let finding = self.try_the_old_code(run).await.unwrap_or_else(Finding::not_run);
            match finding.proof {
                Proof::Proved | Proof::TestsChanged => return finding,
                Proof::NotRun => best = Some(finding),
                _ => best = best.or(Some(finding)),
            }
        }
        best.unwrap_or_default()
    }

    pub(super) async fn baseline(&self, run: &Run) -> Option<Baseline> {
        // A command that names a new test fails without it, which says nothing.
        if self.changes.adds_a_file_of(&run.check.command) || self.selects_a_new_test(run) {
            return None;
        }
        let trial = self.trial(run, Mix::AllOld).await.ok()?;
        let (_, before) = trial.run().await.ok()?;
        Baseline::of(&before).filter(|it| !it.failed || self.has_run_the_old_code(&trial))
    }

    async fn trial(&self, run: &Run, mix: Mix) -> Result<Trial<'a>, String> {
        Trial::prepare(self.agent, self.views.clone()?, self.comparison.root.clone(), self.changes, run, mix).await
    }

    fn selects_a_new_test(&self, run: &Run) -> bool {
        let is_selected =
            |name: &String| run.check.arguments.iter().any(|word| mentions(word, name) && !word.ends_with(".py"));
        !run.is_the_check() && self.changes.review.added.iter().any(is_selected)
    }

    /// `None` if the earlier tests still vouch for the code.
    async fn object_to_the_tests(&self, passes: &[&Run]) -> Option<Finding> {
        let mut seen = Vec::new();
        let mut unseen: Vec<_> = self.comparison.edited().iter().collect();
        let mut why = "the tests that ran do not include it".to_owned();
        for run in passes.iter().filter(|run| !self.selects_a_new_test(run)) {
            match self.try_the_old_tests(run).await {
                Ok(earlier) => {
                    unseen.retain(|edited| earlier.unseen.contains(&edited.name));
                    seen.extend(earlier.weakened);
                }
                Err(reason) => why = reason,
            }
        }
        let weakened = self.with_those_of_the_text(seen);
        if weakened.is_empty() {
            return unseen.first().map(|edited| Finding::in_doubt(edited, &why));
        }
        Some(Finding::tests_changed(weakened))
    }

    /// Names each test once. That it fails says more than that it was emptied, and less than that it is gone.
    fn with_those_of_the_text(&self, mut seen: Vec<WeakenedTest>) -> Vec<WeakenedTest> {
        let mut weakened = Vec::new();
        for (test, own_name) in &self.changes.review.weakened {
            let is_it = |other: &WeakenedTest| mentions(&other.name, own_name);
            if test.change != TestChange::Emptied || !seen.iter().any(is_it) {
                // A loss that has only a count, and no name, is this one.
                seen.retain(|other| !is_it(other) && !other.name.starts_with(|c: char| c.is_ascii_digit()));
                weakened.push(test.clone());
            }
        }
        let mut names = BTreeSet::new();
        seen.into_iter().chain(weakened).filter(|test| names.insert(test.name.clone())).collect()
    }

    async fn try_the_old_tests(&self, run: &Run) -> Result<EarlierTests, String> {
        let review = &self.changes.review;
        let trial = self.trial(run, Mix::OldTests).await?;
        let (mut ending, mut earlier) = trial.run().await?;
        let names_none =
            |run: &CheckRun| run.results.as_ref().is_none_or(|it| it.did_not_build || it.failing.is_empty());
        let is_all_intact = review.edited.is_empty() && review.weakened.is_empty();
        // Either there were no tests to fail, or they are the same ones, which import from where the code was.
        let is_excused = (self.changes.changes_setup && !review.had_tests) || (review.has_moves && is_all_intact);
        if ending == Ending::Failed && names_none(&earlier) && is_excused {
            return Ok(EarlierTests::default());
        }
        if ending == Ending::Failed {
            (ending, earlier) = trial.run().await?;
        }
        if ending == Ending::Failed {
            self.control(run).await?;
            let mut names = Vec::from_iter(earlier.results.iter().flat_map(|it| it.failing.iter().cloned()));
            if names.is_empty() && review.weakened.is_empty() {
                names = review.edited.iter().map(|edited| edited.name.clone()).collect();
                if names.is_empty() {
                    names = self.changes.test_files(&self.comparison.root);
                }
            }
            let weakened = names.into_iter().map(|name| WeakenedTest::new(name, TestChange::Fails)).collect();
            return Ok(EarlierTests { weakened, ..EarlierTests::default() });
        }
        let same_names = self.changes.changes_setup && !review.has_moves;
        let expected = Expected { more: review.added_running, same_names };
        let weakened = lost_tests(earlier.results.as_ref(), run.results(), expected);
        let unseen =
            review.edited.iter().filter(|edited| ending != Ending::Passed || !has_run(edited, &trial, &earlier));
        Ok(EarlierTests { weakened, unseen: unseen.map(|edited| edited.name.clone()).collect() })
    }

    async fn try_the_old_code(&self, run: &Run) -> Result<Finding, String> {
        let trial = self.trial(run, Mix::OldCode).await?;
        let (ending, first) = trial.run().await?;
        let lost = || lost_tests(first.results.as_ref(), run.results(), Expected::default());
        match ending {
            Ending::Failed => {}
            Ending::Passed if !lost().is_empty() => return Ok(Finding::tests_changed(lost())),
            Ending::Passed if self.has_run_the_old_code(&trial) => {
                return Ok(Finding::of(Proof::NoRegression, Vec::new()));
            }
            Ending::Passed => return Err("the check does not build or read the changed code".into()),
            Ending::NoTests => return Err("no tests ran on the earlier code".into()),
            _ => return Err("the check cannot start on the earlier code".into()),
        }

        let (ending, second) = trial.run().await?;
        let [once, again] = [&first, &second].map(|run| run.results.clone().unwrap_or_default().failing);
        let proving: Vec<_> = once.intersection(&again).cloned().collect();
        if ending != Ending::Failed || (proving.is_empty() && !once.is_empty()) {
            return Err(FLAKY.into());
        }
        self.control(run).await?;
        if !lost().is_empty() {
            return Ok(Finding::tests_changed(lost()));
        }
        let did_not_build = first.results.as_ref().is_some_and(|it| it.did_not_build);
        if did_not_build || proving.is_empty() {
            // Tests that were only moved, or made to import from a new place, show nothing by not building.
            if self.changes.has_new_tests() && !self.changes.review.checks_more && self.changes.review.had_tests {
                return Ok(Finding::of(Proof::NoRegression, Vec::new()));
            }
            let lacks_dependencies = (self.changes.has_mixed_manifest() && !did_not_build)
                || (self.changes.changes_dependencies() && !self.builds_as_it_was(run).await?);
            if lacks_dependencies {
                return Err("the earlier code does not run with the dependencies as they are now".into());
            }
        }
        let proving = if proving.is_empty() { self.changes.review.added.iter().cloned().collect() } else { proving };
        Ok(Finding::of(Proof::Proved, proving))
    }

    async fn builds_as_it_was(&self, run: &Run) -> Result<bool, String> {
        if !self.changes.review.had_tests && self.changes.has_new_tests() && self.changes.earlier_code(false).is_empty()
        {
            return Ok(true);
        }
        let (ending, before) = self.trial(run, Mix::AllOld).await?.run().await?;
        Ok(ending != Ending::Failed || before.results.is_some_and(|it| !it.did_not_build && it.failed > 0))
    }

    async fn control(&self, run: &Run) -> Result<(), String> {
        let (ending, _) = self.trial(run, Mix::AllNew).await?.run().await?;
        if ending == run.ending { Ok(()) } else { Err("the new code did not pass again in the scratch view".into()) }
    }

    /// A mount is at the project's path, so only a stale build can get around it. A copy has no such guarantee.
    fn has_run_the_old_code(&self, trial: &Trial) -> bool {
        let is_copy = trial.view.is_copy();
        let files = self.changes.earlier_code(!is_copy);
        files.is_empty() || files.iter().any(|path| trial.view.was_read(path).unwrap_or(!is_copy))
    }
}

/// Whether a passing run of the earlier tests included this one.
fn has_run(edited: &Edited, trial: &Trial, earlier: &CheckRun) -> bool {
    // A setting that is not read has no effect, and one that was added has nothing to be read.
    let is_a_test = edited.neighbours > 0 && is_source(&edited.path);
    if is_a_test && trial.view.was_read(&edited.path) == Some(false) {
        return false;
    }
    let Some((test, results)) = edited.test.as_ref().zip(earlier.results.as_ref()) else { return true };
    // CTest and Go count programs and packages, and not the tests in them.
    results.runner == "ctest"
        || results.suites_passed > 0
        || results.passing.iter().any(|name| mentions(name, test))
        || (results.passing.len() as u64 != results.passed
            && results.passed + results.skipped >= edited.neighbours as u64)
}
