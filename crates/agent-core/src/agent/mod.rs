//! An agent: a conversation and the loop that drives it. The main agent and workers are the same thing.

mod aside;
mod calls;
mod compaction;
mod idle;
mod instructions;
mod nudges;
mod offer;
mod permission;
mod repeats;
mod request;
mod summary;
mod turn;
mod worker;

use std::any::{Any, TypeId};
use std::collections::HashMap;
use std::panic::AssertUnwindSafe;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard};

use futures_util::FutureExt;
use tokio_util::sync::CancellationToken;

pub use calls::Authority;
pub use worker::Worker;

use crate::state::conversation::bytes_for;
use crate::state::{AgentState, addressed};
use crate::{
    Answer, Entry, Event, Level, Message, Mode, ModelInfo, Note, Notice, Part, Prompt, Provider, ReplyRecord, Session,
    Status, SystemPrompt, Todo, ToolFilter, Topic, TurnReport, WorkerInfo, lock, now,
};

const LONGEST_RESULT: usize = 32_000;
const SHORTEST_RESULT_LIMIT: usize = 512;

/// How the turn loop is bounded.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Settings {
    /// The most steps in one turn of the main agent; 0 is no cap.
    pub max_steps: u64,
    /// Compaction starts when the context passes this share of the window.
    pub compact_at_share: f64,
    /// Or this many tokens, if that comes first.
    pub compact_at_tokens: Option<u64>,
}

impl Default for Settings {
    fn default() -> Self {
        Self { max_steps: 300, compact_at_share: 0.8, compact_at_tokens: None }
    }
}

/// A handle to the main agent or a worker. Cheap to clone.
#[derive(Clone)]
pub struct Agent {
    session: Session,
    core: Arc<AgentCore>,
}

/// What an agent has that is not in the records.
pub(crate) struct AgentCore {
    worker: Option<WorkerInfo>,
    prompt: SystemPrompt,
    filter: ToolFilter,
    /// A worker's own, in place of the session's.
    max_steps: Option<u64>,
    mode: Option<Mode>,
    /// Its commands must be ones that only read.
    read_only: bool,
    live: Mutex<Live>,
    locals: Mutex<HashMap<TypeId, Arc<dyn Any + Send + Sync>>>,
}

struct Live {
    provider: Arc<dyn Provider>,
    folder: PathBuf,
    /// In place of the session's. Only the main agent's counts.
    folder_in_prompt: Option<PathBuf>,
    /// Stops the running turn.
    cancel: CancellationToken,
    to_background: CancellationToken,
    offer: Arc<offer::Offer>,
    /// What an overflow taught about the window.
    learned_window: Option<u64>,
    /// The context's size after a compaction that could not get below the threshold.
    stuck_at: Option<u64>,
    /// The turn counts on what is queued, so that can no longer be taken back.
    is_delivering: bool,
    idle: idle::IdleWork,
}

impl AgentCore {
    pub(crate) fn new(provider: Arc<dyn Provider>, folder: PathBuf, prompt: SystemPrompt, filter: ToolFilter) -> Self {
        let live = Live {
            provider,
            folder,
            folder_in_prompt: None,
            cancel: CancellationToken::new(),
            to_background: CancellationToken::new(),
            offer: Arc::default(),
            learned_window: None,
            stuck_at: None,
            is_delivering: false,
            idle: idle::IdleWork::default(),
        };
        let (live, locals) = (Mutex::new(live), Mutex::default());
        Self { worker: None, prompt, filter, max_steps: None, mode: None, read_only: false, live, locals }
    }
}

impl Agent {
    pub(crate) fn new(session: Session, core: Arc<AgentCore>) -> Self {
        Self { session, core }
    }

    /// The session that it belongs to.
    pub fn session(&self) -> &Session {
        &self.session
    }

    /// What it is, if it is a worker.
    pub fn worker(&self) -> Option<&WorkerInfo> {
        self.core.worker.as_ref()
    }

    /// Where its relative paths and its commands start.
    pub fn folder(&self) -> PathBuf {
        self.live().folder.clone()
    }

    /// Moves it to another folder, such as a git worktree. The system prompt keeps naming the session's.
    pub fn set_folder(&self, folder: PathBuf) {
        self.live().folder = folder;
    }

    /// As [`set_folder`](Self::set_folder), and from the next turn on the system prompt names that folder and has the
    /// instructions that are found there. That costs the prompt cache.
    pub fn relocate(&self, folder: PathBuf) {
        let mut live = self.live();
        live.folder_in_prompt = Some(folder.clone());
        live.folder = folder;
    }

    /// Adds a reply that no request was made for, such as the answer of another agent that did the work.
    pub fn add_reply(&self, text: &str) {
        let mut text = text.to_owned();
        self.session.redact(&mut text);
        let model = self.model().model;
        self.commit(Entry::Reply(ReplyRecord {
            parts: vec![Part::Text(text)],
            model,
            estimated: true,
            ..Default::default()
        }));
    }

    fn folder_in_prompt(&self) -> PathBuf {
        let own = self.session.agent().live().folder_in_prompt.clone();
        own.unwrap_or_else(|| self.session.folder().into())
    }

    /// Its permission mode. A worker's own gives way when the session's is plan or bypass.
    pub fn mode(&self) -> Mode {
        match self.session.mode() {
            mode @ (Mode::Plan | Mode::Bypass) => mode,
            mode => self.core.mode.unwrap_or(mode),
        }
    }

    /// Which of the session's tools it gets.
    pub fn tool_filter(&self) -> &ToolFilter {
        &self.core.filter
    }

    /// Its model.
    pub fn provider(&self) -> Arc<dyn Provider> {
        self.live().provider.clone()
    }

    /// What is known of its model, with what an overflow taught about the window.
    pub fn model(&self) -> ModelInfo {
        let (info, learned) = (self.provider().info(), self.live().learned_window);
        ModelInfo { window: info.window.into_iter().chain(learned).min(), ..info }
    }

    /// Goes on with another model, from the next request. The conversation and its spend carry over.
    pub async fn set_provider(&self, provider: Arc<dyn Provider>) {
        {
            let mut live = self.live();
            (live.provider, live.learned_window, live.stuck_at) = (provider.clone(), None, None);
        }
        self.record_model();
        self.announce_status();
        provider.prepare().await;
        self.announce_status();
        if self.worker().is_none() {
            self.use_idle_time();
        }
    }

    /// The conversation as the model gets it.
    pub fn messages(&self) -> Arc<Vec<Message>> {
        self.state(|state| state.conversation.messages())
    }

    /// What the user wrote in the latest turn; for a worker, its brief.
    pub fn goals(&self) -> Vec<String> {
        self.state(|state| state.goals.clone())
    }

    /// Tokens that its next request would send.
    pub fn context(&self) -> u64 {
        self.state(|state| state.context())
    }

    /// The account of the running turn so far.
    pub fn progress(&self) -> TurnReport {
        self.state(|state| state.report(now()))
    }

    /// Its checklist.
    pub fn checklist(&self) -> Vec<Todo> {
        self.state(|state| state.checklist.clone())
    }

    /// Replaces its checklist, which survives compaction and resume.
    pub fn set_checklist(&self, todos: Vec<Todo>) {
        self.commit(Entry::Checklist(todos));
    }

    /// Leaves a note that goes with its next message.
    pub fn note(&self, mut note: Note) {
        self.session.redact(&mut note.text);
        if let Topic::FailedCheck(output) = &mut note.topic {
            self.session.redact(output);
        }
        if !self.state(|state| state.notes.iter().any(|waiting| waiting.text == note.text)) {
            self.commit(Entry::Noted(Note { id: 0, ..note }));
        }
    }

    /// Tells the user something about this agent's work, on the record.
    pub fn notice(&self, level: Level, text: impl Into<String>) {
        self.commit(Entry::Notice(Notice::new(level, text)));
    }

    /// As [`Session::ask`], and names the worker if this is one.
    pub async fn ask(&self, prompt: Prompt) -> Answer {
        self.session.ask_for(self.worker(), prompt).await
    }

    /// Whether a search below `root` may show `path`; see [`Gate::may_reveal`](crate::Gate::may_reveal).
    pub fn may_reveal(&self, root: &Path, path: &Path) -> bool {
        self.session.0.gate.may_reveal(self, root, path)
    }

    /// This agent's own value of type `T`, made on first use. It is not stored; see [`Session::keep_fact`] for that.
    pub fn local<T: Default + Send + Sync + 'static>(&self) -> Arc<T> {
        let mut locals = lock(&self.core.locals);
        let value = locals.entry(TypeId::of::<T>()).or_insert_with(|| Arc::new(T::default()));
        value.clone().downcast().unwrap_or_default()
    }

    /// Stops its running turn.
    pub fn stop(&self) {
        self.live().cancel.cancel();
    }

    /// Resolves when its running turn is stopped.
    pub async fn stopped(&self) {
        self.cancellation().cancelled_owned().await;
    }

    /// The most steps that one of its turns may take; 0 is no cap.
    pub fn max_steps(&self) -> u64 {
        self.core.max_steps.unwrap_or(self.session.settings().max_steps)
    }

    /// How many bytes of text the model gets of one result: a quarter of the window, and 32,000 at most.
    pub fn result_limit(&self) -> usize {
        let quarter = self.model().conversation_window().map_or(LONGEST_RESULT, |window| bytes_for(window / 4));
        quarter.clamp(SHORTEST_RESULT_LIMIT, LONGEST_RESULT)
    }

    pub(crate) fn is_delivering(&self) -> bool {
        self.live().is_delivering
    }

    pub(crate) fn send_calls_to_background(&self) {
        std::mem::take(&mut self.live().to_background).cancel();
    }

    pub(crate) fn emit(&self, event: Event) {
        if let Some(parent) = self.session.0.parent.as_ref().filter(|_| self.worker().is_none()) {
            parent.pass_on(&event);
        }
        self.session.emit(addressed(self.worker_id(), event));
    }

    /// A worker's spend is in the main agent's figures too, so both are announced.
    pub(crate) fn announce_status(&self) {
        let status = Status { model: self.model(), mode: self.mode(), ..self.state(|state| state.status()) };
        let status = self.session.journal().complete(status);
        self.emit(Event::Status(status));
        if self.worker().is_some() {
            self.session.agent().announce_status();
        }
    }

    fn record_model(&self) {
        let ModelInfo { name, thinking, .. } = self.model();
        if self.state(|state| state.model.as_ref().is_none_or(|known| (&known.0, &known.1) != (&name, &thinking))) {
            self.commit(Entry::Model { name, thinking });
        }
    }

    fn worker_id(&self) -> Option<&str> {
        self.worker().map(|info| info.id.as_str())
    }

    fn commit(&self, entry: Entry) {
        if let Some(parent) = self.session.0.parent.as_ref().filter(|_| self.worker().is_none()) {
            parent.mirror(&entry);
        }
        self.session.journal().commit(self.worker_id(), entry);
    }

    fn state<T>(&self, read: impl FnOnce(&mut AgentState) -> T) -> T {
        read(self.session.journal().state.agent(self.worker_id()))
    }

    fn live(&self) -> MutexGuard<'_, Live> {
        lock(&self.core.live)
    }

    fn cancellation(&self) -> CancellationToken {
        self.live().cancel.clone()
    }

    fn extensions(&self) -> &[Arc<dyn crate::Extension>] {
        &self.session.0.extensions
    }
}

/// Turns a panic in code that the loop calls into an error, so that a bug there fails one call or turn.
pub(crate) async fn without_panic<T>(work: impl Future<Output = T>) -> Result<T, String> {
    AssertUnwindSafe(work).catch_unwind().await.map_err(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str).or_else(|| panic.downcast_ref::<&str>().copied());
        format!("An internal error occurred: {}", text.unwrap_or("no details"))
    })
}
