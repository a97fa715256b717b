//! What happens when the model answers: the project's check, the one nudge, the proof, and the honest way out.

use std::sync::Arc;
use std::time::Duration;

use agent_core::text::{count, headline};
use agent_core::{Agent, Effect, EndCause, Flow, Note, Outcome, ToolOutput, Topic};

use super::giving_up::{GivingUp, giving_up};
use super::history::{Ending, History, Run};
use super::proof::{Baseline, Comparison, FLAKY, Finding, Views};
use super::roles::{Role, extension, is_source, mentions};
use super::stamps::Stamps;
use super::verdict::{Standing, is_owed, standing};
use super::{ProofSetting, Verifier, detect, run_check};
use crate::support::blocking;

const MOST_RUNS: u32 = 3;
/// With `auto`, a check that takes this long is not run again.
const SLOW: Duration = Duration::from_secs(60);
/// How many of the model's test commands are run again.
const MOST_REPEATED: usize = 3;
const MOST_NAMED: usize = 10;
pub(super) const WAY_OUT: &str = "If you cannot, begin your answer with \"I could not finish\" and say why.";
const GAVE_UP: &str = "The model could not finish the job. Its answer says why.";
/// After a command with one of these, a test may pass for a reason outside the code.
const SETTING_UP: &[&str] = &["install", "sync", "ci", "add", "up", "start", "restart", "migrate", "link"];

impl Verifier {
    pub(super) async fn review_answer(&self, agent: &Agent, answer: &str) -> Flow {
        let changed = self.changed(agent).await;
        let admission = giving_up(answer);
        if let Some(complaint) = self.test_archives(agent, &changed).await
            && admission == GivingUp::No
        {
            return Flow::Tell(complaint);
        }
        let gave_up = || Flow::EndFor(EndCause::GaveUp, GAVE_UP.into());
        if changed.is_empty() && !is_owed(agent.session()) && self.turn().goal.is_none() {
            // Otherwise it may be the answer to a question.
            let was_a_job = self.active_check().is_some() || !self.turn().history.standing_failures().is_empty();
            return if was_a_job && admission == GivingUp::InTheFirstSentence { gave_up() } else { Flow::Proceed };
        }

        let mut now = self.stamps(agent, changed).await;
        let has_passed = !self.turn().history.current(&now, Ending::Passed).is_empty();
        if self.check().is_none() && !has_passed && admission == GivingUp::No {
            self.offer_once(agent).await;
        }
        if let Some(check) = self.active_check() {
            let last = self.turn().history.current_check(&now).filter(|run| run.is_of(&check)).map(|run| run.ending);
            let is_settled =
                last == Some(Ending::Passed) || (last == Some(Ending::Failed) && admission != GivingUp::No);
            if !is_settled {
                let known = self.turn().history.0.len();
                let output = run_check(agent, &check).await;
                now = self.stamps(agent, self.changed(agent).await).await;
                if let Some(flow) = self.follow_up(agent, &check, (known, &output), &now, admission).await {
                    return flow;
                }
            }
        }

        let history = self.turn().history.clone();
        let standing = standing(&history, &now, &agent.folder());
        if admission == GivingUp::No
            && let Some(note) = self.nudge(agent, &history, &standing, &now).await
        {
            return Flow::TellNote(note);
        }
        if let Standing::Failed(run) = standing {
            self.baseline(agent, run, &now).await;
        } else {
            self.prove(agent, &history, &now).await;
        }
        match (admission, standing) {
            (GivingUp::InTheFirstSentence, _) | (GivingUp::Later, Standing::Failed(_)) => gave_up(),
            (_, standing) => {
                self.objection_to_goal(matches!(standing, Standing::Passed(_)), &now).unwrap_or(Flow::Proceed)
            }
        }
    }

    /// What a run of the project's check leads to, unless the turn may go on to its end. `known` runs came before it.
    async fn follow_up(
        &self,
        agent: &Agent,
        check: &str,
        (known, output): (usize, &ToolOutput),
        now: &Arc<Stamps>,
        admission: GivingUp,
    ) -> Option<Flow> {
        let name = headline(check, 100);
        let run = {
            let mut turn = self.turn();
            let run = turn.history.0.iter_mut().skip(known).rfind(|run| run.is_the_check());
            run.map(|run| {
                let is_the_works_fault = match run.ending {
                    Ending::CouldNotStart => may_have_broken(check, now),
                    Ending::NoTests | Ending::Interrupted => output.data["exitCode"] != 0,
                    _ => false,
                };
                run.ending = if is_the_works_fault { Ending::Failed } else { run.ending };
                run.clone()
            })
        };
        // With no run and no failure, the user has moved it to the background.
        if run.as_ref().map_or(output.failed, |run| run.ending == Ending::CouldNotStart) {
            let cause = headline(output.text.trim(), 200);
            return Some(Flow::EndFor(
                EndCause::CheckCannotStart,
                format!(
                    "The check `{name}` cannot start: {cause}\nThat is a set-up error, and says nothing about the changes, \
                     which are kept. Install what it needs, or name another check with /verify COMMAND."
                ),
            ));
        }
        let run = run.filter(|run| run.ending == Ending::Failed)?;
        let age = describe_age(&run, self.baseline(agent, &run, now).await);
        let runs = {
            let mut turn = self.turn();
            turn.failed_runs += 1;
            turn.failed_runs
        };
        if admission != GivingUp::No {
            return None;
        }
        let is_goal = self.turn().goal.is_some();
        if let Some(end) = self.give_up_on_idle_goal(now) {
            return Some(end);
        }
        if runs >= MOST_RUNS && !is_goal {
            let reason = format!("The check `{name}` failed {runs} times. The changes are kept.");
            return Some(Flow::End(Outcome::CheckFailed, reason));
        }
        let shown = format!("{check}\n{}", output.text.trim_end());
        let most = if is_goal { String::new() } else { format!(" of {MOST_RUNS}") };
        let text = format!(
            "The project's check failed (run {runs}{most}), so the work is not done.{age} \
             Fix the cause without weakening the check, then answer again. {WAY_OUT}\n$ {shown}"
        );
        Some(Flow::TellNote(Note::new(text).about(Topic::FailedCheck(shown))))
    }

    /// Once a turn, if changed code is about to go untested and the model could test it.
    async fn nudge(&self, agent: &Agent, history: &History, standing: &Standing<'_>, now: &Stamps) -> Option<Note> {
        let is_off = self.check().is_some_and(|(_, check)| check.is_empty());
        let is_code = |(path, role): (&std::path::PathBuf, Role)| role != Role::Document && extension(path) != "txt";
        if is_off || self.turn().has_nudged || !now.files().any(is_code) {
            return None;
        }
        let repeat = |run: &Run| run.check.repeat.clone().unwrap_or_else(|| run.check.command.clone());
        let has_tests =
            |run: &Run| run.results().is_some() || self.check().is_some() || detect::has_tests(&agent.folder());
        let (command, lead) = match standing {
            Standing::Failed(run) if !run.is_current(now) && has_tests(run) => (
                repeat(run),
                format!("`{}` failed, and has not run since your last change.", headline(&run.check.command, 200)),
            ),
            Standing::Unverified(_) if self.check().is_none() => {
                let ran = history.0.iter().rfind(|run| run.results().is_some_and(|results| !results.ran_none()));
                let command = ran.map(repeat).or_else(|| detect::test_command(&agent.folder()))?;
                // It would only end the same way again.
                let is_futile =
                    |run: &Run| run.is_current(now) && run.ending != Ending::Passed && repeat(run) == command;
                if history.0.iter().any(is_futile) {
                    return None;
                }
                (command, "You changed code, and no test has passed since.".into())
            }
            _ => return None,
        };
        let program = command.split_whitespace().next().unwrap_or_default();
        let was_refused =
            agent.progress().denials.iter().any(|it| it.tool == "run_shell" && mentions(&it.subject, program));
        if was_refused || !agent.might_allow("run_shell", &[Effect::Run(command.clone())]).await {
            return None;
        }
        self.turn().has_nudged = true;
        let text = format!("{lead} Run `{command}` and fix what you broke, then answer again. {WAY_OUT}");
        Some(Note::new(text).about(Topic::UncheckedChanges(command)))
    }

    /// How `run` ends on the files from before the turn. It is found out once.
    async fn baseline(&self, agent: &Agent, run: &Run, now: &Arc<Stamps>) -> Option<Baseline> {
        let earlier = {
            let turn = self.turn();
            if let Some(known) = turn.baselines.get(&run.check.command) {
                return known.clone();
            }
            let is_the_same = |earlier: &&Run| earlier.is_before_any_change() && earlier.has_the_command_of(run);
            turn.history.0.iter().rfind(is_the_same).and_then(|earlier| Baseline::of(&earlier.check))
        };
        let baseline = match (earlier, self.views_for(&[run])) {
            (None, Ok(views)) if is_worth_comparing(&[run], now) => {
                self.comparison(agent, now).await?.prover(agent, Ok(&views)).baseline(run).await
            }
            (earlier, _) => earlier,
        };
        self.turn().baselines.insert(run.check.command.clone(), baseline.clone());
        baseline
    }

    async fn prove(&self, agent: &Agent, history: &History, now: &Arc<Stamps>) {
        let is_known = self.turn().finding.as_ref().is_some_and(|(files, _)| files == now);
        let mut passes = history.current(now, Ending::Passed);
        passes.extend(history.current(now, Ending::NoTests).into_iter().filter(|run| run.exited_well()));
        if is_known || passes.is_empty() || !is_worth_comparing(&passes, now) {
            return;
        }
        passes.retain(|run| run.is_tests());
        passes.truncate(MOST_REPEATED);
        let Some(comparison) = self.comparison(agent, now).await else { return };
        let keep = |finding| self.turn().finding = Some((now.clone(), finding));
        if self.proof_setting() == ProofSetting::Never {
            return keep(comparison.without_runs("").unless_in_doubt());
        }
        if passes.is_empty() {
            return keep(comparison.without_runs("no tests ran"));
        }
        keep(comparison.without_runs("the proof was stopped"));
        let views = self.views_for(&passes);
        let prover = comparison.prover(agent, views.as_ref().map_err(Clone::clone));
        let finding = prover.prove(&passes, self.failure_on_the_old_code(history, &passes, now)).await;
        let is_chance = finding.proof == agent_core::Proof::Proved && history.has_flaked();
        keep(if is_chance { Finding::not_run(FLAKY) } else { finding });
    }

    /// A test run of the model's that failed before it changed any code, with the run that now shows it to pass.
    fn failure_on_the_old_code<'a>(
        &self,
        history: &'a History,
        passes: &[&'a Run],
        now: &Stamps,
    ) -> Option<(&'a Run, &'a Run)> {
        let commands = self.turn().commands.clone();
        let names: Vec<_> = now.files().filter_map(|(path, _)| path.file_name()?.to_str()).collect();
        let had_the_same_tests = |failed: &Run| {
            let Some(files) = &failed.files else { return false };
            let tests_differ =
                files.differences(now).iter().any(|(_, role)| matches!(role, Role::Test | Role::TestSetup));
            failed.is_before_any_change() || !(files.has(&[Role::Code]) || tests_differ)
        };
        let only_code_changed_since = |failed: &Run| {
            let mut later = commands.iter().filter(|(began, _)| *began > failed.check.ended).map(|(_, line)| line);
            later.all(|line| {
                let is_a_check = history.0.iter().any(|run| line.contains(&run.check.command));
                let is_an_edit = names.iter().any(|name| mentions(line, name));
                let first_words = || line.lines().take(1).flat_map(str::split_whitespace);
                (is_a_check || is_an_edit) && !first_words().any(|word| SETTING_UP.contains(&word))
            })
        };
        let failures = history.0.iter().filter(|run| run.ending == Ending::Failed && run.is_tests());
        failures.filter(|failed| had_the_same_tests(failed) && only_code_changed_since(failed)).find_map(|failed| {
            let mut passes = passes.iter().filter(|run| run.ending == Ending::Passed);
            Some((failed, *passes.find(|passed| passed.covers(failed) && passed.has_the_setting_of(failed))?))
        })
    }

    async fn comparison(&self, agent: &Agent, now: &Arc<Stamps>) -> Option<Comparison> {
        let wanted: Vec<_> = now.files().map(|(path, _)| path.clone()).collect();
        let originals = self.0.finder.originals(agent.session(), &wanted).await;
        let (now, roles) = (now.clone(), self.roles(agent));
        blocking(move |_| Ok(Comparison::new(originals, &now, &roles))).await.ok()
    }

    /// The error says why `runs` are not to be repeated.
    fn views_for(&self, runs: &[&Run]) -> Result<Views, String> {
        let is_slow = runs.iter().map(|run| run.took()).sum::<Duration>() >= SLOW;
        match self.proof_setting() {
            ProofSetting::Never => Err("verify.proof is never".into()),
            ProofSetting::Auto if is_slow => {
                Err("the check takes over a minute, and verify.proof is not always".into())
            }
            _ => agent_core::lock(&self.0.views).clone().ok_or_else(|| "this program makes no scratch views".into()),
        }
    }
}

/// A check that reports no tests, after a change to plain text, is not worth running again.
fn is_worth_comparing(runs: &[&Run], now: &Stamps) -> bool {
    let reports_tests = runs.iter().any(|run| run.results().is_some());
    now.files().any(|(path, role)| match role {
        Role::Document => false,
        Role::Code => reports_tests || extension(path) != "txt",
        _ => true,
    })
}

/// Whether the turn changed something that `check` needs in order to start.
fn may_have_broken(check: &str, now: &Stamps) -> bool {
    now.files().any(|(path, _)| {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let readers: &[&str] = match &*name {
            "package.json" => &["npm", "pnpm", "yarn", "bun"],
            "Makefile" | "makefile" | "GNUmakefile" => &["make"],
            "Cargo.toml" => &["cargo"],
            _ => &[],
        };
        let is_installed = |program: &&str| mentions(check, program) && cxagent_os::find_program(program).is_some();
        // If its runner is missing, a test file that it names is not the cause.
        let is_broken = !path.exists() || (is_source(path) && extension(path) == "sh") || !is_source(path);
        (mentions(check, &name) && is_broken) || readers.iter().any(is_installed)
    })
}

/// Which of a run's failures are old, as sentences for the model.
fn describe_age(run: &Run, baseline: Option<Baseline>) -> String {
    let Some(baseline) = baseline else { return String::new() };
    let (old, new): (Vec<_>, Vec<_>) = run.failing().into_iter().partition(|name| baseline.failing.contains(name));
    let list = |names: &[String]| {
        let more = names.len().saturating_sub(MOST_NAMED) as u64;
        let named = names.iter().take(MOST_NAMED).map(|name| headline(name, 160));
        named.chain((more > 0).then(|| count(more, "other"))).collect::<Vec<_>>().join(", ")
    };
    match (baseline.failed, old.is_empty(), new.is_empty()) {
        (false, ..) => " It passed before this turn.".into(),
        (true, true, true) => " It failed before this turn too.".into(),
        (true, true, false) => format!(" It failed before this turn too, but not in these tests: {}.", list(&new)),
        (true, false, true) => format!(" These already failed before this turn: {}. No failure is new.", list(&old)),
        (true, false, false) => {
            format!(" These already failed before this turn: {}. These failures are new: {}.", list(&old), list(&new))
        }
    }
}
