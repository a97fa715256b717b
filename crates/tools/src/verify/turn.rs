//! Where the checks meet the turn loop: following what runs and what changes.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::{Arc, MutexGuard};
use std::time::{Duration, SystemTime};

use agent_core::{
    Advice, Agent, Authority, CallContext, Effect, Extension, Flow, Intent, Mode, Note, Session, ToolOutput,
    TurnReport, async_trait, lock,
};
use serde_json::Value;

use super::Verifier;
use super::archive;
use super::blame::{CLOCK_LAG, Suspect, changed_at};
use super::builds;
use super::goal::{self, Goal};
use super::history::{Ending, History, Run};
use super::proof::{Baseline, Finding, ViewRuns};
use super::roles::{Roles, is_source};
use super::scope::Scope;
use super::stamps::{Stamp, Stamps};
use crate::shell::checks::{CheckKind, CheckRun, CheckRuns};
use crate::support::{CallKey, blocking, call_key, text};

const BRIEF: Duration = Duration::from_millis(100);

#[derive(Default)]
pub(super) struct Turn {
    pub(super) began: Option<SystemTime>,
    pub(super) suspects: HashMap<CallKey, Suspect>,
    /// When the last call ended that reported a write.
    last_write: Option<SystemTime>,
    /// The model's commands that may have changed something, and when each began.
    pub(super) commands: Vec<(SystemTime, String)>,
    /// The last line that built the project and did nothing else.
    build: Option<String>,
    roles: Roles,
    pub(super) history: History,
    pub(super) failed_runs: u32,
    pub(super) goal: Option<Goal>,
    pub(super) has_nudged: bool,
    /// A job ended after the answer was reviewed, so its tests were not compared with the earlier ones.
    pub(super) has_late_run: bool,
    /// The comparison with the earlier files, and the files that it was made for.
    pub(super) finding: Option<(Arc<Stamps>, Finding)>,
    /// By command. `None` if it could not be told.
    pub(super) baselines: HashMap<String, Option<Baseline>>,
    /// Archives that commands named. They are often in a folder that snapshots leave out.
    pub(super) mentioned: BTreeSet<PathBuf>,
    /// Each archive as it was when it was tested, and whether it was sound; `None` if that could not be told.
    pub(super) archives: BTreeMap<PathBuf, (Stamp, Option<bool>)>,
}

#[async_trait]
impl Extension for Verifier {
    async fn opened(&self, session: &Session) {
        self.load_choice(session);
    }

    fn instructions(&self, agent: &Agent) -> Option<String> {
        let check = self.active_check().filter(|_| agent.worker().is_none())?;
        Some(include_str!("rules.txt").trim_end().replace("{check}", &check))
    }

    fn test_command(&self, agent: &Agent) -> Option<String> {
        if self.check().is_some() { self.active_check() } else { super::detect::test_command(&agent.folder()) }
    }

    async fn before_turn(&self, agent: &Agent) {
        if agent.worker().is_none() {
            *self.turn() = Turn { began: Some(SystemTime::now() - CLOCK_LAG), ..Turn::default() };
            let runs = CheckRuns::of(agent.session());
            runs.take();
            runs.set_configured(self.active_check().as_deref());
            self.take_up_goal(agent);
        }
    }

    async fn lasting_state(&self, agent: &Agent) -> Vec<Note> {
        let check = self.active_check().filter(|_| agent.worker().is_none());
        Vec::from_iter(self.turn().goal.as_ref().zip(check).map(|(goal, check)| goal.reminder(&check)))
    }

    async fn before_call(&self, call: &CallContext, arguments: &mut Value) -> Advice {
        if call.authority() == Authority::User {
            call.agent().local::<ViewRuns>().recognise(call_key(call), text(arguments, "description"));
        }
        Advice::Neutral
    }

    async fn before_run(&self, call: &CallContext, intent: &Intent) {
        if call.agent().local::<ViewRuns>().title_of(&call_key(call)).is_some() {
            return;
        }
        let mut turn = self.turn();
        let may_change = call.clearance().is_none_or(|clearance| !clearance.read_only)
            && intent.effects.iter().any(|it| !matches!(it, Effect::Read(_) | Effect::Reach(_) | Effect::Connect(_)));
        if may_change {
            let row = call.agent().worker().map_or(call.id(), |worker| &worker.call).to_owned();
            turn.suspects.insert(call_key(call), Suspect { row, began: SystemTime::now(), ended: None });
        }
        if let Some(line) = command_of(intent) {
            turn.commands.extend(may_change.then(|| (SystemTime::now(), line.to_owned())));
            let words = line.split(|c: char| c.is_whitespace() || "'\"=;&|<>(),".contains(c));
            turn.mentioned.extend(words.filter(|word| archive::is_archive(word.as_ref())).map(|word| call.path(word)));
        }
    }

    async fn after_call(&self, call: &CallContext, intent: &Intent, output: &mut ToolOutput) {
        let main = call.session().agent();
        {
            let mut turn = self.turn();
            turn.last_write = (!output.changed.is_empty()).then(SystemTime::now).or(turn.last_write);
            turn.suspects.entry(call_key(call)).and_modify(|suspect| suspect.ended = Some(SystemTime::now()));
            if let Some(line) = command_of(intent).filter(|line| builds::is_only_a_build(line))
                && output.data["exitCode"] == 0
                && call.authority() == Authority::Model
                && call.agent().folder() == main.folder()
            {
                turn.build = Some(line.into());
            }
        }
        if let Some(title) = call.agent().local::<ViewRuns>().title_of(&call_key(call)) {
            // A failure is what such a run looks for, so its row is not marked as one.
            let result = if output.summary.is_empty() { "passes" } else { &output.summary };
            output.summary = format!("{title}: {result}");
            output.failed &= output.data["exitCode"].is_null();
        }
        self.take_runs(&main, None).await;
    }

    async fn before_answer(&self, agent: &Agent, answer: &str) -> Flow {
        if agent.worker().is_some() || agent.mode() == Mode::Plan {
            return Flow::Proceed;
        }
        self.take_runs(agent, None).await;
        self.review_answer(agent, answer).await
    }

    async fn after_turn(&self, agent: &Agent, report: &mut TurnReport) {
        if agent.worker().is_none() {
            let reviewed = self.turn().history.0.len();
            self.take_runs(agent, Some(report.changed.clone())).await;
            let has_late_run = self.turn().history.0.len() > reviewed;
            self.turn().has_late_run = has_late_run;
            if self.turn().goal.is_some() {
                agent.session().set_badge(goal::BADGE, false);
            }
            self.give_verdict(agent, report).await;
            self.remember_what_ran(agent.session());
        }
    }
}

impl Verifier {
    pub(super) fn turn(&self) -> MutexGuard<'_, Turn> {
        lock(&self.0.turn)
    }

    pub(super) async fn changed(&self, agent: &Agent) -> Vec<PathBuf> {
        let mut changed = BTreeSet::from_iter(agent.progress().changed);
        if !self.turn().suspects.is_empty() {
            changed.extend(self.0.finder.changed_so_far(agent.session()).await);
        }
        changed.into_iter().collect()
    }

    /// Tells the files' roles by what is known now.
    pub(super) fn roles(&self, agent: &Agent) -> Roles {
        let turn = self.turn();
        let ran = turn.history.0.iter().filter(|run| run.is_tests()).map(|run| run.check.command.clone());
        let commands: BTreeSet<_> = ran.chain(self.active_check()).collect();
        Roles {
            root: project_root(&agent.folder()),
            commands: commands.into_iter().collect(),
            written: agent.progress().changed.into_iter().collect(),
            ..turn.roles.clone()
        }
    }

    pub(super) async fn stamps(&self, agent: &Agent, changed: Vec<PathBuf>) -> Arc<Stamps> {
        if changed.is_empty() {
            return Arc::default();
        }
        let mut roles = self.roles(agent);
        let paths = changed.clone();
        let stamps = blocking(move |_| Ok(Stamps::take(&paths, &mut roles))).await;
        Arc::new(stamps.unwrap_or_else(|_| Stamps::take(&changed, &mut self.roles(agent))))
    }

    /// Adds the checks that have ended to the history. `changed` is given once undo has closed the turn.
    async fn take_runs(&self, main: &Agent, changed: Option<Vec<PathBuf>>) {
        let (view_runs, mut checks) = (main.local::<ViewRuns>(), Vec::new());
        for check in CheckRuns::of(main.session()).take() {
            let is_the_users = check.authority == Authority::User && !matches!(check.kind, CheckKind::Configured);
            let is_of_this_turn = self.turn().began.is_some_and(|began| began <= check.started);
            if view_runs.title_of(&check.call).is_some() {
                view_runs.finish(check);
            } else if is_of_this_turn && !is_the_users && check.agent_folder == main.folder() {
                checks.push(check);
            }
        }
        if checks.is_empty() {
            return;
        }
        let changed = match changed {
            Some(changed) => changed,
            None => self.changed(main).await,
        };
        let mut roles = self.roles(main);
        let last_write = self.turn().last_write;
        let build = self.turn().build.clone();
        let known = self.turn().history.0.iter().rev().find_map(|run| run.files.clone());
        for check in &mut checks {
            // So short a run cannot be told from the rest of its line by the clock.
            if check.may_write_after
                && check.ended < check.started + BRIEF
                && let Some(call) = self.turn().suspects.get(&check.call)
            {
                let after_the_last_write =
                    last_write.map(|time| time + Duration::from_nanos(1)).filter(|it| *it <= call.began);
                check.started = after_the_last_write.into_iter().fold(call.began - CLOCK_LAG, SystemTime::max);
            }
        }
        let work = move |_: &_| {
            roles.commands.extend(checks.iter().map(|check| check.command.clone()));
            let is_alone = |check: &CheckRun| !check.may_write_after && !check.in_background;
            if let Some(last) = checks.last().filter(|check| is_alone(check) && last_write < Some(check.started)) {
                let is_known = |path: &PathBuf| known.as_ref().is_some_and(|it| it.contains(path));
                let made = changed.iter().filter(|path| !is_source(path) && !is_known(path) && path.exists());
                roles.test_products.extend(made.filter(|path| changed_at(path) >= Some(last.started)).cloned());
            }
            let files = Arc::new(Stamps::take(&changed, &mut roles));
            let runs: Vec<_> =
                checks.into_iter().map(|check| run_of(check, &files, last_write, build.as_deref())).collect();
            Ok((runs, roles.test_products))
        };
        if let Ok((runs, products)) = blocking(work).await {
            let mut turn = self.turn();
            turn.history.0.extend(runs);
            turn.roles.test_products.extend(products);
        }
    }
}

/// `files` are as they are now, which may be some time after the check ended.
fn run_of(mut check: CheckRun, files: &Arc<Stamps>, last_write: Option<SystemTime>, build: Option<&str>) -> Run {
    let paths = || files.files().map(|(path, _)| path);
    // What a check changes by itself, as a formatter before the tests does, is part of it.
    let is_disturbed = last_write >= Some(check.started)
        || ((check.may_write_after || check.in_background) && paths().any(|it| changed_at(it) >= Some(check.started)));
    let ending = match Ending::of(&check) {
        Ending::Passed if builds::is_out_of_date(&check, paths()) => Ending::OutOfDate,
        ending => ending,
    };
    if let Some(build) = build.filter(|_| builds::needs_a_build(&check)) {
        check.repeat = check.repeat.map(|line| format!("({build}) && {line}"));
    }
    // A test that is a script of its own is selected by being run.
    let script =
        check.command.split_whitespace().filter(|word| is_source(word.as_ref()) && word.ends_with(&check.program));
    let selected: Vec<_> = script.map(str::to_owned).take(1).chain(check.arguments.iter().cloned()).collect();
    let scope = Scope::of(if check.program.is_empty() { &check.arguments } else { &selected }, &check.folder);
    Run { check, ending, scope, files: (!is_disturbed).then(|| files.clone()) }
}

/// The repository or the Cargo workspace around `folder`, whose files its tests may use and write.
fn project_root(folder: &Path) -> PathBuf {
    let home = std::env::home_dir();
    let above = || folder.ancestors().take_while(|it| it.parent().is_some() && Some(*it) != home.as_deref());
    let workspace = || above().filter(|it| it.join("Cargo.toml").exists()).last();
    above().find(|it| it.join(".git").exists()).or_else(workspace).unwrap_or(folder).into()
}

fn command_of(intent: &Intent) -> Option<&str> {
    intent.effects.iter().find_map(|effect| match effect {
        Effect::Run(line) | Effect::RunUnsandboxed(line) => Some(line.as_str()),
        _ => None,
    })
}
