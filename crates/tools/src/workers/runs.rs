//! The workers that a session has started: their turn at the server, and their reports.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use agent_core::text::{clip, count};
use agent_core::{Agent, CallContext, ModelInfo, Note, Outcome, Session, ToolOutput, TurnReport, Worker, lock};
use tokio::sync::{Semaphore, watch};

const DEFAULT_SLOTS: usize = 8;

#[derive(Default)]
pub(super) struct Runs {
    runs: Mutex<Vec<Run>>,
    /// Whole workers take turns, and not their requests, so that each keeps its prompt in the server's cache.
    slots: Mutex<HashMap<String, Arc<Semaphore>>>,
    /// A note has been left since the main agent's last request.
    has_news: AtomicBool,
}

#[derive(Clone)]
pub(super) struct Run {
    pub(super) agent: Agent,
    report: watch::Receiver<Option<TurnReport>>,
    /// How many calls wait to tell the model of its end, which a note would only repeat.
    waiting: Arc<AtomicUsize>,
}

impl Runs {
    pub(super) fn of(session: &Session) -> Arc<Self> {
        session.agent().local()
    }

    pub(super) fn start(self: &Arc<Self>, worker: Worker, copy: Option<crate::PrivateCopy>, call: &CallContext) -> Run {
        let (agent, work) = worker.start(call);
        if let Some(copy) = copy {
            agent.note(Note::new(format!("You work in a private copy of the folder: {}", copy.inside.display())));
            crate::enter_copy(&agent, copy);
        }
        let (reported, report) = watch::channel(None);
        let run = Run { agent, report, waiting: Arc::default() };
        lock(&self.runs).push(run.clone());
        let (runs, slots, this) = (self.clone(), self.slots_of(&run.agent.model()), run.clone());
        tokio::spawn(async move {
            let slot = tokio::select! {
                slot = slots.acquire() => slot.ok(),
                () = this.agent.stopped() => None,
            };
            let report = work.await;
            drop(slot);
            runs.has_news.fetch_or(this.leave_note(&report), Ordering::Relaxed);
            reported.send_replace(Some(report));
            lock(&runs.runs).retain(|other| other.id() != this.id());
        });
        run
    }

    /// Those that have not ended.
    pub(super) fn running(&self) -> Vec<Run> {
        lock(&self.runs).clone()
    }

    pub(super) async fn all_ended(&self) {
        for run in self.running() {
            run.output().await;
        }
    }

    /// Waits for them all, and lets each leave its note.
    pub(super) async fn all_reported(&self) {
        for mut run in self.running() {
            let _ = run.report.wait_for(Option::is_some).await;
        }
    }

    /// Whether a note has been left since this was last asked.
    pub(super) fn take_news(&self) -> bool {
        self.has_news.swap(false, Ordering::Relaxed)
    }

    fn slots_of(&self, model: &ModelInfo) -> Arc<Semaphore> {
        let server = if model.endpoint.is_empty() { &model.name } else { &model.endpoint };
        let slots = || Arc::new(Semaphore::new(model.slots.unwrap_or(DEFAULT_SLOTS).clamp(1, Semaphore::MAX_PERMITS)));
        lock(&self.slots).entry(server.clone()).or_insert_with(slots).clone()
    }
}

impl Run {
    pub(super) fn id(&self) -> &str {
        self.agent.worker().map_or("", |info| &info.id)
    }

    /// Waits for its end, and gives what the model is told of it.
    pub(super) async fn output(&self) -> ToolOutput {
        struct Waiting<'a>(&'a AtomicUsize);
        impl Drop for Waiting<'_> {
            fn drop(&mut self) {
                self.0.fetch_sub(1, Ordering::Relaxed);
            }
        }
        self.waiting.fetch_add(1, Ordering::Relaxed);
        let _waiting = Waiting(&self.waiting);
        let mut report = self.report.clone();
        let report = report.wait_for(Option::is_some).await.ok().and_then(|report| report.clone()).unwrap_or_default();
        let mut output = ToolOutput::new(account(&report)).summary(count(report.calls, "call"));
        output.failed = report.outcome != Outcome::Answered;
        output
    }

    /// False if none is called for.
    fn leave_note(&self, report: &TurnReport) -> bool {
        let Some(info) = self.agent.worker().filter(|info| info.background) else { return false };
        let is_unawaited = self.waiting.load(Ordering::Relaxed) == 0;
        if is_unawaited {
            let main = self.agent.session().agent();
            let said = clip(&account(report), main.result_limit()).into_owned();
            let mut note = Note::new(format!("The background worker {} ({}) has ended.\n{said}", info.id, info.title));
            note.title = format!("{} · {} · {}", info.id, info.title, state(report.outcome));
            main.note(note);
        }
        is_unawaited
    }
}

pub(super) fn state(outcome: Outcome) -> &'static str {
    match outcome {
        Outcome::Answered => "done",
        Outcome::Stopped => "stopped",
        Outcome::StepLimit | Outcome::Limit => "stopped at a limit",
        Outcome::Interrupted => "interrupted",
        _ => "failed",
    }
}

fn account(report: &TurnReport) -> String {
    if report.outcome == Outcome::Answered {
        return report.answer.clone();
    }
    let mut text = format!("The worker did not finish, after {}. {}", count(report.calls, "call"), report.reason);
    if !report.changed.is_empty() {
        let paths: Vec<_> = report.changed.iter().map(|path| path.to_string_lossy()).collect();
        text += &format!("\nIt changed: {}", paths.join(", "));
    }
    if !report.answer.is_empty() {
        text += &format!("\nIts last message:\n{}", report.answer);
    }
    text
}
