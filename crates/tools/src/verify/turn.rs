//! Where the checks meet the turn loop.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::PathBuf;
use std::sync::{Arc, MutexGuard};
use std::time::SystemTime;

use agent_core::text::{count, headline};
use agent_core::{
    Agent, Authority, CallContext, Effect, Extension, Flow, Intent, Level, Mode, Note, Outcome, Session, ToolOutput,
    Topic, TurnReport, Verification, async_trait, lock,
};
use serde_json::json;

use super::archive::{self, Tested};
use super::blame::{CLOCK_LAG, Suspect, rows_that_changed};
use super::evidence::{Evidence, Stamp};
use super::test_commands::is_test_run;
use super::{Verifier, run_check};
use crate::support::{CallKey, blocking, call_key, is_freely_readable, shown};

const MOST_RUNS: u32 = 3;
/// The shell found no such program, or could not run it.
const NEVER_RAN: [i64; 2] = [126, 127];
/// A turn that a limit cut short leaves its check to the next one, also after a resume.
const FACT_OWNER: &str = "verify";
const FACT_VERSION: u32 = 1;

#[derive(Default)]
pub(super) struct Turn {
    began: Option<SystemTime>,
    suspects: HashMap<CallKey, Suspect>,
    /// How many calls have written files, in all and when each running command began.
    writes: u64,
    writes_at_start: HashMap<CallKey, u64>,
    evidence: Option<Arc<Evidence>>,
    failed_runs: u32,
    /// Archives that commands named. They are often in a folder that snapshots leave out.
    mentioned: BTreeSet<PathBuf>,
    /// Each archive as it was when it was tested, and whether it was sound; `None` if that could not be told.
    archives: BTreeMap<PathBuf, (Stamp, Option<bool>)>,
}

#[async_trait]
impl Extension for Verifier {
    async fn opened(&self, session: &Session) {
        self.load_choice(session);
    }

    async fn before_turn(&self, agent: &Agent) {
        if agent.worker().is_none() {
            *self.turn() = Turn { began: Some(SystemTime::now() - CLOCK_LAG), ..Turn::default() };
        }
    }

    async fn before_run(&self, call: &CallContext, intent: &Intent) {
        let mut turn = self.turn();
        if call.clearance().is_none_or(|clearance| !clearance.read_only)
            && intent.effects.iter().any(|it| !matches!(it, Effect::Read(_) | Effect::Reach(_)))
        {
            let row = call.agent().worker().map_or(call.id(), |worker| &worker.call).to_owned();
            turn.suspects.insert(call_key(call), Suspect { row, began: SystemTime::now(), ended: None });
        }
        if let Some(line) = command_of(intent) {
            let writes = turn.writes;
            turn.writes_at_start.insert(call_key(call), writes);
            let words = line.split(|c: char| c.is_whitespace() || "'\"=;&|<>(),".contains(c));
            turn.mentioned.extend(words.filter(|word| archive::is_archive(word.as_ref())).map(|word| call.path(word)));
        }
    }

    async fn after_call(&self, call: &CallContext, intent: &Intent, output: &mut ToolOutput) {
        let is_undisturbed = {
            let mut turn = self.turn();
            if !output.changed.is_empty() {
                (turn.writes, turn.evidence) = (turn.writes + 1, None);
            }
            turn.suspects.entry(call_key(call)).and_modify(|suspect| suspect.ended = Some(SystemTime::now()));
            turn.writes_at_start.remove(&call_key(call)) == Some(turn.writes)
        };
        let (Some(line), Some(code)) = (command_of(intent), output.data["exitCode"].as_i64()) else { return };
        let main = call.session().agent();
        let is_the_check = self.check().is_some_and(|(_, check)| check == line.trim());
        if is_undisturbed
            && call.authority() == Authority::Model
            && !NEVER_RAN.contains(&code)
            && call.agent().folder() == main.folder()
            && (is_the_check || is_test_run(line))
        {
            self.record(&main, line, code == 0).await;
        }
    }

    async fn before_answer(&self, agent: &Agent, _: &str) -> Flow {
        if agent.worker().is_some() || agent.mode() == Mode::Plan {
            return Flow::Proceed;
        }
        let changed = self.changed(agent).await;
        if let Some(complaint) = self.test_archives(agent, &changed).await {
            return Flow::Tell(complaint);
        }
        if changed.is_empty() && !is_owed(agent.session()) {
            return Flow::Proceed;
        }
        let passed = self.evidence(&changed).await.filter(|run| run.passed);
        if self.check().is_none() && passed.is_none() {
            self.offer_once(agent).await;
        }
        match self.check() {
            Some((_, check)) if !check.is_empty() && passed.is_none_or(|run| run.command != check) => {
                self.enforce(agent, &check).await
            }
            _ => Flow::Proceed,
        }
    }

    async fn after_turn(&self, agent: &Agent, report: &mut TurnReport) {
        if agent.worker().is_some() {
            return;
        }
        let (was_owed, evidence) = (is_owed(agent.session()), self.evidence(&report.changed).await);
        let turn = std::mem::take(&mut *self.turn());
        let state = |path: &PathBuf| turn.archives.get(path).filter(|it| Stamp::of(path) == Some(it.0))?.1;
        let verdict = match (turn.archives.keys().find(|path| state(path) == Some(false)), evidence) {
            (Some(damaged), _) => Some((false, format!("the ZIP test of {}", shown(agent, damaged)))),
            _ if report.changed.is_empty() && !was_owed && turn.failed_runs == 0 => None,
            (None, Some(run)) => Some((run.passed, run.command.clone())),
            (None, None) => {
                (!was_owed && !report.changed.is_empty() && report.changed.iter().all(|path| state(path) == Some(true)))
                    .then(|| (true, "the ZIP test".into()))
            }
        };
        if let Some((passed, by)) = verdict {
            report.verification = if passed { Verification::Passed } else { Verification::Failed };
            report.verified_by = Some(by);
        }
        if report.verification == Verification::Unverified {
            let reported = BTreeSet::from_iter(agent.progress().changed);
            let unreported: Vec<_> = report.changed.iter().filter(|it| !reported.contains(*it)).cloned().collect();
            let rows = blocking(move |_| Ok(rows_that_changed(&unreported, turn.suspects.values())));
            report.unverified_calls = rows.await.unwrap_or_default();
        }
        let is_cut_short = matches!(report.outcome, Outcome::Limit | Outcome::StepLimit);
        let has_check = self.check().is_some_and(|(_, check)| !check.is_empty());
        let is_owed = is_cut_short && has_check && (was_owed || !report.changed.is_empty());
        if is_owed != was_owed {
            agent.session().keep_fact(FACT_OWNER, json!({"version": FACT_VERSION, "owed": is_owed}));
        }
    }
}

impl Verifier {
    fn turn(&self) -> MutexGuard<'_, Turn> {
        lock(&self.0.turn)
    }

    async fn changed(&self, agent: &Agent) -> Vec<PathBuf> {
        let mut changed = BTreeSet::from_iter(agent.progress().changed);
        if !self.turn().suspects.is_empty() {
            changed.extend(self.0.finder.changed_so_far(agent.session()).await);
        }
        changed.into_iter().collect()
    }

    async fn record(&self, agent: &Agent, command: &str, passed: bool) {
        let (changed, command) = (self.changed(agent).await, command.to_owned());
        let evidence = blocking(move |_| Ok(Evidence::new(&command, passed, &changed))).await;
        self.turn().evidence = evidence.ok().map(Arc::new);
    }

    /// The last test run, if nothing has changed since.
    async fn evidence(&self, changed: &[PathBuf]) -> Option<Arc<Evidence>> {
        let evidence = self.turn().evidence.clone()?;
        let changed = changed.to_vec();
        blocking(move |_| Ok(evidence.holds(&changed).then_some(evidence))).await.ok()?
    }

    async fn enforce(&self, agent: &Agent, check: &str) -> Flow {
        self.turn().evidence = None;
        let output = run_check(agent, check).await;
        // The user moved it to the background, so it has no result.
        if !output.failed && output.data["exitCode"].is_null() {
            return Flow::Proceed;
        }
        self.record(agent, check, !output.failed).await;
        if !output.failed {
            return Flow::Proceed;
        }
        let mut turn = self.turn();
        turn.failed_runs += 1;
        let (runs, name) = (turn.failed_runs, headline(check, 100));
        if runs >= MOST_RUNS {
            return Flow::End(
                Outcome::CheckFailed,
                format!("The check `{name}` failed {runs} times. The changes are kept."),
            );
        }
        let shown = format!("{check}\n{}", output.text.trim_end());
        let text = format!(
            "The project's check failed (run {runs} of {MOST_RUNS}), so the work is not done. \
             Mend the cause without weakening the check, then answer again.\n$ {shown}"
        );
        Flow::TellNote(Note::new(text).about(Topic::FailedCheck(shown)))
    }

    /// Tests each version of an archive once, and gives what the model must hear.
    async fn test_archives(&self, agent: &Agent, changed: &[PathBuf]) -> Option<String> {
        let mut paths: BTreeSet<_> = changed.iter().filter(|path| archive::is_archive(path)).cloned().collect();
        {
            let turn = self.turn();
            let is_new = |path: &PathBuf| path.metadata().and_then(|it| it.modified()).ok() >= turn.began;
            paths.extend(turn.mentioned.iter().filter_map(|path| path.canonicalize().ok()).filter(is_new));
        }
        let mut complaints = Vec::new();
        for path in paths {
            let Some(stamp) = Stamp::of(&path) else { continue };
            let is_known = self.turn().archives.get(&path).is_some_and(|(tested, _)| *tested == stamp);
            if is_known || !is_freely_readable(agent, &path).await {
                continue;
            }
            let (name, file) = (shown(agent, &path), path.clone());
            let tested = blocking(move |abandoned| Ok(archive::test(&file, abandoned))).await;
            let (is_sound, level, text) = match tested.unwrap_or_else(|error| Tested::Untested(error.to_string())) {
                Tested::Sound(items) => {
                    (Some(true), Level::Info, format!("{name} opens: {}, checksums ✓", count(items as u64, "item")))
                }
                Tested::Untested(why) => (None, Level::Warning, format!("{name} is not verified: {why}")),
                Tested::Damaged(why) => (Some(false), Level::Warning, format!("{name} is not a sound ZIP: {why}")),
            };
            complaints.extend((is_sound == Some(false)).then(|| text.clone()));
            agent.notice(level, text);
            self.turn().archives.insert(path, (stamp, is_sound));
        }
        (!complaints.is_empty())
            .then(|| format!("{}\nMake it again, or say why it should be so.", complaints.join("\n")))
    }
}

fn command_of(intent: &Intent) -> Option<&str> {
    intent.effects.iter().find_map(|effect| match effect {
        Effect::Run(line) | Effect::RunUnsandboxed(line) => Some(line.as_str()),
        _ => None,
    })
}

fn is_owed(session: &Session) -> bool {
    session.facts(FACT_OWNER).last().is_some_and(|fact| fact["owed"] == true)
}
