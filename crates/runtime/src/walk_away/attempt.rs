//! One attempt: a session of its own in a private copy, with its own undo and checks, shown as a worker.

use std::sync::Arc;

use agent_core::{
    Agent, CancellationToken, DeltaSink, Entry, Event, Input, ModelInfo, Note, Origin, Outcome, Provider,
    ProviderError, Record, Reply, Request, Session, Store, Topic, TurnReport, WorkerEnd, WorkerInfo, async_trait,
};
use cxagent_sessions::{Sessions, Undo, UndoLimits};
use cxagent_tools::{Changes, PrivateCopy, enter_copy};

use super::Workspace;

/// Some servers answer the same prompt alike, whatever the seed.
const APPROACHES: [&str; 4] = [
    "Reproduce the problem before you change anything.",
    "Read all the code that is involved before you change any, and look past the first cause that you find.",
    "Make the smallest change that can work.",
    "Work out from the tests what is expected, and go from there to the code.",
];

/// What all attempts start from.
pub(super) struct Job {
    /// The conversation before this turn.
    history: Vec<Record>,
    inputs: Vec<Input>,
    /// The call whose workers they are.
    pub(super) call: String,
}

/// What sets one attempt apart.
pub(super) struct Variant {
    /// From 1.
    pub(super) number: u32,
    pub(super) provider: Arc<dyn Provider>,
    /// What went wrong in the attempts before it, if it is the stronger model's.
    pub(super) failures: Option<String>,
}

/// An attempt that has ended.
pub(super) struct Finished {
    pub(super) number: u32,
    pub(super) model: String,
    pub(super) report: TurnReport,
    /// `None` if none could be made.
    pub(super) copy: Option<PrivateCopy>,
    pub(super) changes: Changes,
}

impl Job {
    /// The turn that `agent` is in.
    pub(super) fn of(agent: &Agent, call: &str) -> Result<Self, String> {
        let mut history =
            agent.session().records().map_err(|error| format!("The session's log cannot be read: {error}"))?;
        // Facts are the state of this session's extensions, and other workers are none of an attempt's business.
        history.retain(|it| {
            it.worker.is_none()
                && !matches!(it.entry, Entry::Fact { .. } | Entry::WorkerStarted(_) | Entry::WorkerEnded(_))
        });
        let ended =
            history.iter().rposition(|record| matches!(record.entry, Entry::TurnEnded(_))).map_or(0, |at| at + 1);
        let mut inputs = Vec::new();
        for record in history.split_off(ended) {
            match record.entry {
                Entry::Input(input) => inputs.push(input),
                Entry::Noted(_) | Entry::NoteDropped(_) | Entry::Summarised { .. } | Entry::Shrunk { .. } => {
                    history.push(record)
                }
                _ => {}
            }
        }
        Ok(Self { history, inputs, call: call.into() })
    }
}

impl Workspace {
    pub(super) async fn attempt(
        &self,
        parent: &Session,
        job: &Job,
        variant: Variant,
        stop: CancellationToken,
    ) -> Finished {
        let (number, model) = (variant.number, variant.provider.info().model);
        let mut info = WorkerInfo::default();
        (info.call, info.kind, info.harness) = (job.call.clone(), "attempt".into(), "cxagent".into());
        info.title = format!("try {number}");
        info.brief = job.inputs.iter().map(|input| &*input.text).collect::<Vec<_>>().join("\n\n");
        info.model.clone_from(&model);
        let info = parent.announce_worker(info);
        let mut finished =
            Finished { number, model, report: TurnReport::default(), copy: None, changes: Changes::default() };
        let done = async {
            let copy =
                finished.copy.insert(self.copies().create(&parent.agent(), &format!("try{number}"), true).await?);
            finished.report = self.work_in(parent, copy, job, (variant, info.clone()), &stop).await?;
            finished.changes = self.copies().changes(&parent.agent(), copy).await?;
            Ok::<_, String>(())
        };
        if let Err(why) = done.await {
            (finished.report.outcome, finished.report.reason) = (Outcome::Failed, why);
        }
        let report = &finished.report;
        let mut end = WorkerEnd::default();
        (end.id, end.outcome, end.millis) = (info.id, report.outcome, report.millis);
        end.reply = if report.answer.is_empty() { report.reason.clone() } else { report.answer.clone() };
        parent.announce_worker_end(end);
        finished
    }

    async fn work_in(
        &self,
        parent: &Session,
        copy: &PrivateCopy,
        job: &Job,
        (variant, info): (Variant, WorkerInfo),
        stop: &CancellationToken,
    ) -> Result<TurnReport, String> {
        let parts = &self.parts;
        // All that it stores goes with the copy. The parent's log has its conversation.
        let sessions = Sessions::new(copy.beside("session"));
        let log = sessions.create(parent.folder());
        job.history
            .iter()
            .try_for_each(|record| log.append(record))
            .map_err(|error| format!("Its log cannot be written: {error}"))?;
        let undo = Undo::new(&log, UndoLimits::default());
        let provider = Arc::new(Varied(variant.provider, variant.number - 1));
        let builder = parts.base(Session::builder(provider)).settings(parent.settings()).store(log.clone());
        let builder = parts.policy.equip_worker(builder.worker_of(parent, info));
        let builder = crate::equipment::equip_attempt(builder, parts, &log, undo, &self.safeguards)
            .map_err(|error| error.to_string())?;
        let borrowed = parent
            .tools()
            .into_iter()
            .filter(|spec| spec.origin != Origin::BuiltIn)
            .filter_map(|spec| parent.tool(&spec.name));
        let (session, mut connection) =
            borrowed.fold(builder, |builder, tool| builder.tool(tool)).start().map_err(|error| error.to_string())?;

        let agent = session.agent();
        enter_copy(&agent, copy.clone());
        let approach =
            variant.number.checked_sub(2).map(|index| APPROACHES[index as usize % APPROACHES.len()].to_owned());
        variant.failures.or(approach).into_iter().for_each(|text| agent.note(Note::new(text).about(Topic::Guidance)));
        job.inputs.iter().for_each(|input| session.send(input.clone()));
        connection.send(agent_core::Command::await_idle(0));
        let mut report = TurnReport::default();
        report.outcome = Outcome::Stopped;
        let (mut is_live, mut is_stopping) = (false, false);
        loop {
            let event = tokio::select! {
                event = connection.next() => event,
                () = stop.cancelled(), if !is_stopping => {
                    is_stopping = true;
                    session.stop();
                    continue;
                }
            };
            match event {
                Some(Event::CaughtUp) => is_live = true,
                Some(Event::TurnEnded(ended)) if is_live => report = *ended,
                Some(Event::Idle(_)) | None => break,
                Some(_) => {}
            }
        }
        session.close().await;
        Ok(report)
    }
}

/// A model whose requests say which attempt they belong to.
struct Varied(Arc<dyn Provider>, u32);

#[async_trait]
impl Provider for Varied {
    fn info(&self) -> ModelInfo {
        self.0.info()
    }

    async fn prepare(&self) {
        self.0.prepare().await;
    }

    async fn complete(&self, mut request: Request<'_>, deltas: DeltaSink<'_>) -> Result<Reply, ProviderError> {
        request.variation = self.1;
        self.0.complete(request, deltas).await
    }
}
