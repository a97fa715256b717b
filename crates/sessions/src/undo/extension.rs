//! Where undo meets the turn loop. After a turn's first command, a command costs two lookups and two `futimens`.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, MutexGuard, Weak};
use std::time::Duration;

use agent_core::text::headline;
use agent_core::{
    Agent, CallContext, Effect, Extension, Intent, Level, Session, Store as _, ToolOutput, TurnReport, Typing,
    Verification, async_trait, lock,
};

use super::command_hints::Hints;
use super::journal::Change;
use super::recorder::DEADLINE;
use super::store::Store;
use super::{Shared, Undo};
use crate::summary::one_line;

/// While a call runs, the turn's deadline is pushed ahead this often and this far. After a crash it tells the
/// turn's changes from those that the user made later.
const HEARTBEAT: Duration = Duration::from_millis(100);
const LEASE: Duration = Duration::from_millis(400);
const LONGEST_GOAL: usize = 60;

#[derive(Default)]
pub(super) struct Activity {
    /// The main agent is in a turn. Otherwise only background workers change files.
    in_turn: bool,
    /// The calls that may be changing files, by worker and id.
    running: HashMap<(Option<String>, String), RunningCall>,
    has_heartbeat: bool,
    /// It is said once that the journal cannot be read.
    told_of_fault: bool,
}

struct RunningCall {
    writes: Vec<PathBuf>,
    /// The folder that it may change in any way.
    root: Option<PathBuf>,
}

#[async_trait]
impl Extension for Undo {
    async fn opened(&self, session: &Session) {
        // Loading closes a turn that a crash left open. The sooner, the less has changed since.
        let log = &self.0.log;
        if Store::new(log.sessions(), self.0.limits).session_folder(&log.id()).join(DEADLINE).exists() {
            self.record(session, |_| ()).await;
        }
    }

    async fn closing(&self, session: &Session) {
        self.activity().running.clear();
        self.close(session).await;
    }

    async fn before_turn(&self, agent: &Agent) {
        if agent.worker().is_none() {
            self.activity().in_turn = true;
            self.close(agent.session()).await;
        }
    }

    async fn before_run(&self, call: &CallContext, intent: &Intent) {
        let agent = call.agent();
        // Between turns, a call of the main agent is the user's own `!command`.
        if call.clearance().is_some_and(|it| it.read_only) || (agent.worker().is_none() && !self.activity().in_turn) {
            return;
        }
        let mut paths = Vec::new();
        let mut root = None;
        let mut hints = Hints::default();
        for effect in &intent.effects {
            if let Effect::Run(text) | Effect::RunUnsandboxed(text) | Effect::Type(Typing { text, .. }) = effect {
                hints.read(text, &agent.folder());
            }
            match effect {
                Effect::Read(_) | Effect::Reach(_) | Effect::Connect(_) => {}
                Effect::Use(used) if used.read_only => {}
                Effect::Write(path) if !path.is_dir() => paths.push(path.clone()),
                _ => root = Some(agent.folder()),
            }
        }
        if paths.is_empty() && root.is_none() {
            return;
        }
        let tried = |root| async move { self.0.recorder.lock().await.as_ref().is_some_and(|it| it.has_tried(root)) };
        let needs_snapshot = if let Some(root) = &root { !tried(root).await } else { false };
        let mut writes = Vec::new();
        let is_slow = needs_snapshot || hints.endangers_git;
        if needs_snapshot || !paths.is_empty() || hints != Hints::default() {
            if is_slow {
                call.progress(None, "saving a snapshot for undo");
            }
            let (goal, root, stop) = (self.goal(agent), root.clone(), call.cancellation().clone());
            let saved = self.record(call.session(), move |recorder| {
                recorder.begin(goal);
                root.iter().for_each(|root| recorder.snapshot(root, &stop));
                recorder.heed(&hints, &stop);
                paths.iter().flat_map(|path| recorder.before_write(path)).collect()
            });
            writes = saved.await.unwrap_or_default();
            if is_slow {
                call.progress(None, "");
            }
        }
        self.activity().running.insert(key(call), RunningCall { writes, root });
        self.extend_deadline().await;
        if !std::mem::replace(&mut self.activity().has_heartbeat, true) {
            tokio::spawn(heartbeat(Arc::downgrade(&self.0)));
        }
    }

    async fn after_call(&self, call: &CallContext, _: &Intent, _: &mut ToolOutput) {
        let Some(RunningCall { writes, .. }) = self.activity().running.remove(&key(call)) else { return };
        if !writes.is_empty() {
            self.record(call.session(), move |recorder| recorder.after_write(&writes)).await;
        }
        self.extend_deadline().await;
    }

    async fn after_turn(&self, agent: &Agent, report: &mut TurnReport) {
        let worker = agent.worker().map(|info| info.id.clone());
        {
            let mut activity = self.activity();
            // A call whose future was dropped has had no `after_call`.
            activity.running.retain(|(owner, _), _| *owner != worker);
            activity.in_turn &= worker.is_some();
            if activity.in_turn {
                return;
            }
        }
        let changes = self.close(agent.session()).await;
        let known: std::collections::HashSet<_> = report.changed.iter().cloned().collect();
        let found = changes.iter().filter(|change| !change.by_tool && !change.is_only_a_folder());
        let paths = found.map(|change| agent.session().folder().join(&change.path.0));
        report.changed.extend(paths.filter(|path| !known.contains(path)));
        if !report.changed.is_empty() && report.verification == Verification::Unchanged {
            report.verification = Verification::Unverified;
        }
    }
}

impl Undo {
    /// Ends the turn that is being recorded, if any, and gives its changes.
    pub(super) async fn close(&self, session: &Session) -> Vec<Change> {
        if !self.is_recording().await {
            return Vec::new();
        }
        // A background worker's command goes on, and what it does from here is a turn of its own.
        let roots: Vec<_> = self.activity().running.values().filter_map(|call| call.root.clone()).collect();
        let stop = session.closing();
        let closed = self.record(session, move |recorder| {
            let changes = recorder.close(None);
            for root in &roots {
                recorder.begin("background work".into());
                recorder.snapshot(root, &stop);
            }
            changes
        });
        closed.await.unwrap_or_default()
    }

    /// As `with`, where the turn must go on whatever happens.
    pub(super) async fn record<T: Send + 'static>(
        &self,
        session: &Session,
        work: impl FnOnce(&mut super::Recorder) -> T + Send + 'static,
    ) -> Option<T> {
        let error = match self.with(session, work).await {
            Ok(value) => return Some(value),
            Err(error) => error,
        };
        if !std::mem::replace(&mut self.activity().told_of_fault, true) {
            session.notice(Level::Warning, format!("This session's changes cannot be undone. {error}"));
        }
        None
    }

    async fn extend_deadline(&self) {
        if let Some(recorder) = &*self.0.recorder.lock().await {
            recorder.extend_deadline(if self.activity().running.is_empty() { Duration::ZERO } else { LEASE });
        }
    }

    fn goal(&self, agent: &Agent) -> String {
        let goals = if self.activity().in_turn { agent.session().agent().goals() } else { agent.goals() };
        one_line(&headline(goals.first().map_or("", String::as_str), LONGEST_GOAL))
    }

    pub(super) fn is_in_turn(&self) -> bool {
        self.activity().in_turn
    }

    fn activity(&self) -> MutexGuard<'_, Activity> {
        lock(&self.0.activity)
    }
}

async fn heartbeat(shared: Weak<Shared>) {
    loop {
        tokio::time::sleep(HEARTBEAT).await;
        let Some(undo) = shared.upgrade().map(Undo) else { return };
        {
            let mut activity = undo.activity();
            activity.has_heartbeat = !activity.running.is_empty();
            if !activity.has_heartbeat {
                return;
            }
        }
        undo.extend_deadline().await;
    }
}

fn key(call: &CallContext) -> (Option<String>, String) {
    (call.agent().worker().map(|info| info.id.clone()), call.id().into())
}
