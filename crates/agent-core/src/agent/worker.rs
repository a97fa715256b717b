//! Workers: the same loop with a conversation of its own, sharing the session's gate, log and ledger.

use std::collections::HashSet;
use std::sync::Arc;

use super::{Agent, AgentCore};
use crate::state::AgentState;
use crate::state::conversation::Conversation;
use crate::text::headline;
use crate::{
    CallContext, Entry, Input, Mode, Provider, Session, ToolError, ToolFilter, TurnReport, WorkerEnd, WorkerInfo,
};

const HARNESS: &str = "cxagent";

/// A worker to be started.
#[non_exhaustive]
pub struct Worker {
    /// Its type, such as `explore`.
    pub kind: String,
    /// A few words on its task.
    pub title: String,
    /// What it is told to do.
    pub brief: String,
    /// The opening of its system prompt; `None` is the main agent's.
    pub role: Option<String>,
    /// Its model; `None` is that of the agent that starts it.
    pub provider: Option<Arc<dyn Provider>>,
    /// Its tools. It never gets one that is for the main agent only.
    pub tools: ToolFilter,
    /// Its cap on steps; 0 is none.
    pub max_steps: u64,
    /// Its own permission mode, which gives way when the session's is plan or bypass.
    pub mode: Option<Mode>,
    /// It outlives the call and the turn that started it.
    pub background: bool,
    /// Its last message belongs in the transcript, in full.
    pub show_output: bool,
    /// It may write no file, and run only commands that the gate finds to be read-only, whatever the mode.
    pub read_only: bool,
    earlier: Option<EarlierWork>,
}

/// What a finished worker left, for the one that goes on from it.
struct EarlierWork {
    worker: String,
    conversation: Conversation,
    requests: Vec<String>,
}

impl Worker {
    /// A foreground worker with every tool and a cap of 100 steps.
    pub fn new(kind: impl Into<String>, title: impl Into<String>, brief: impl Into<String>) -> Self {
        Self {
            kind: kind.into(),
            title: title.into(),
            brief: brief.into(),
            role: None,
            provider: None,
            tools: ToolFilter::default(),
            max_steps: 100,
            mode: None,
            background: false,
            show_output: false,
            read_only: false,
            earlier: None,
        }
    }

    /// Has it begin with the conversation of the finished worker `id`, to which its brief is the next message.
    /// It is a new worker all the same, with an id of its own.
    ///
    /// # Errors
    /// If there is no such worker, it still runs, or the log cannot be read; in words for the model.
    pub fn resuming(self, session: &Session, id: &str) -> Result<Self, ToolError> {
        let workers = session.workers();
        let find = |id: &str| workers.iter().find(|(info, _)| info.id == id && info.harness == HARNESS);
        let latest = workers.iter().rfind(|(info, _)| info.resumes.as_deref() == Some(id));
        if let Some((next, _)) = latest {
            return Err(format!("Worker {id} was resumed as {0}. Resume {0} to go on.", next.id).into());
        }
        match find(id) {
            Some((_, Some(_))) => {}
            Some((_, None)) => return Err(format!("Worker {id} is still running. Wait for it to end first.").into()),
            None => return Err(format!("There is no worker '{}' to resume. Start a new one.", headline(id, 40)).into()),
        }
        let earlier_ids = std::iter::successors(Some(id), |id| find(id)?.0.resumes.as_deref());
        let chain: HashSet<_> = earlier_ids.take(workers.len()).collect();
        let records = session.records().map_err(|error| format!("Worker {id} cannot be resumed: {error}"))?;
        let mut state = AgentState::default();
        for record in records {
            if record.worker.as_deref().is_some_and(|worker| chain.contains(worker)) {
                state.apply(record.id, record.at, record.entry, &mut |_| {});
            }
        }
        let earlier = EarlierWork { worker: id.into(), conversation: state.conversation, requests: state.requests };
        Ok(Self { earlier: Some(earlier), ..self })
    }

    /// Announces it as the work of `call`. It begins when the future is first polled; to end it early use
    /// [`Agent::stop`] and keep polling, so that it can report what it has.
    pub fn start(self, call: &CallContext) -> (Agent, impl Future<Output = TurnReport> + Send + use<>) {
        self.launch(call.agent(), call.id(), call.cancellation())
    }

    /// As [`start`](Self::start), for a worker that the user asked for and no call stands for.
    pub fn start_for_user(mut self, session: &Session) -> (Agent, impl Future<Output = TurnReport> + Send + use<>) {
        session.redact(&mut self.brief);
        self.launch(&session.agent(), "", &session.closing())
    }

    fn launch(
        self,
        parent: &Agent,
        call: &str,
        stop: &crate::CancellationToken,
    ) -> (Agent, impl Future<Output = TurnReport> + Send + use<>) {
        let session = parent.session();
        let provider = self.provider.unwrap_or_else(|| parent.provider());
        let model = provider.info();
        let info = session.announce_worker(WorkerInfo {
            call: call.into(),
            kind: self.kind,
            harness: HARNESS.into(),
            title: self.title,
            brief: self.brief.clone(),
            model: model.model,
            effort: model.thinking,
            background: self.background,
            show_output: self.show_output,
            resumes: self.earlier.as_ref().map(|earlier| earlier.worker.clone()),
            ..WorkerInfo::default()
        });
        let prompt = parent.core.prompt.clone();
        let prompt = if let Some(role) = self.role { prompt.role(role) } else { prompt };
        let id = info.id.clone();
        let core = AgentCore {
            worker: Some(info),
            max_steps: Some(self.max_steps),
            mode: self.mode,
            read_only: self.read_only,
            ..AgentCore::new(provider, parent.folder(), prompt, self.tools)
        };
        let agent = Agent::new(session.clone(), Arc::new(core));
        let cancel = if self.background { session.closing() } else { stop.child_token() };
        agent.live().cancel = cancel.clone();
        if let Some(earlier) = self.earlier {
            agent.state(|state| {
                state.conversation = earlier.conversation;
                state.requests = earlier.requests;
            });
        }
        agent.commit(Entry::Queued(Input::new(self.brief)));

        let worker = agent.clone();
        (agent, async move {
            let report = worker.turn(cancel).await;
            let (outcome, reply, millis) = (report.outcome, report.answer.clone(), report.millis);
            worker.session.announce_worker_end(WorkerEnd { id, outcome, reply, millis });
            report
        })
    }
}

impl Session {
    /// Puts a worker on the record, and gives it back with its id. [`Worker::start`] does this by itself;
    /// call it for an agent that runs elsewhere. One that has an id already is brought up to date.
    pub fn announce_worker(&self, mut info: WorkerInfo) -> WorkerInfo {
        let mut journal = self.journal();
        if info.id.is_empty() {
            info.id = format!("w{}", journal.state.workers.len() + 1);
        }
        journal.commit(None, Entry::WorkerStarted(info.clone()));
        info
    }

    /// Puts a worker's end on the record.
    pub fn announce_worker_end(&self, mut end: WorkerEnd) {
        self.redact(&mut end.reply);
        self.journal().commit(None, Entry::WorkerEnded(end));
    }
}
