//! Putting a session together and starting it.

use std::io;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use tokio_util::sync::CancellationToken;

use super::context_commands::{CompactCommand, ContextCommand};
use super::parent::Parent;
use super::{Journal, Session, Shared};
use crate::agent::AgentCore;
use crate::state::State;
use crate::{
    AskForEffects, Connection, Extension, Gate, MemoryStore, Mode, Provider, Settings, SlashCommand, Store,
    SystemPrompt, Tool, ToolFilter, WorkerInfo,
};

/// The parts of a [`Session`]. Only the model is needed.
#[must_use]
pub struct SessionBuilder {
    provider: Arc<dyn Provider>,
    folder: PathBuf,
    store: Arc<dyn Store>,
    gate: Arc<dyn Gate>,
    tools: Vec<Arc<dyn Tool>>,
    filter: ToolFilter,
    extensions: Vec<Arc<dyn Extension>>,
    commands: Vec<Arc<dyn SlashCommand>>,
    prompt: SystemPrompt,
    settings: Settings,
    mode: Mode,
    modes: Vec<Mode>,
    attended: bool,
    parent: Option<Parent>,
}

impl SessionBuilder {
    pub(super) fn new(provider: Arc<dyn Provider>) -> Self {
        Self {
            provider,
            folder: ".".into(),
            store: Arc::new(MemoryStore::default()),
            gate: Arc::new(AskForEffects),
            tools: Vec::new(),
            filter: ToolFilter::default(),
            extensions: Vec::new(),
            commands: vec![Arc::new(CompactCommand), Arc::new(ContextCommand)],
            prompt: SystemPrompt::default(),
            settings: Settings::default(),
            mode: Mode::default(),
            modes: vec![Mode::AlwaysAsk, Mode::AcceptEdits, Mode::Plan],
            attended: false,
            parent: None,
        }
    }

    /// The working folder. The default is the process's.
    pub fn folder(self, folder: impl Into<PathBuf>) -> Self {
        Self { folder: folder.into(), ..self }
    }

    /// The log. If it has records, the session resumes from them. The default is a [`MemoryStore`].
    pub fn store(self, store: Arc<dyn Store>) -> Self {
        Self { store, ..self }
    }

    /// The gate. The default is [`AskForEffects`].
    pub fn gate(self, gate: Arc<dyn Gate>) -> Self {
        Self { gate, ..self }
    }

    /// Adds a tool, in place of any with its name.
    pub fn tool(mut self, tool: Arc<dyn Tool>) -> Self {
        self.tools.push(tool);
        self
    }

    /// Narrows the tools that the main agent gets.
    pub fn tool_filter(self, filter: ToolFilter) -> Self {
        Self { filter, ..self }
    }

    /// Adds an extension.
    pub fn extension(mut self, extension: Arc<dyn Extension>) -> Self {
        self.extensions.push(extension);
        self
    }

    /// Adds a slash command, in place of any with its name.
    pub fn command(mut self, command: Arc<dyn SlashCommand>) -> Self {
        let name = command.spec().name;
        self.commands.retain(|old| old.spec().name != name);
        self.commands.push(command);
        self
    }

    /// The system prompt.
    pub fn prompt(self, prompt: SystemPrompt) -> Self {
        Self { prompt, ..self }
    }

    /// The loop's settings.
    pub fn settings(self, settings: Settings) -> Self {
        Self { settings, ..self }
    }

    /// The permission mode to start in. It joins those that a key press cycles through.
    pub fn mode(self, mode: Mode) -> Self {
        Self { mode, ..self.offer_mode(mode) }
    }

    /// Adds a mode to those that a key press cycles through.
    pub fn offer_mode(mut self, mode: Mode) -> Self {
        if !self.modes.contains(&mode) {
            self.modes.push(mode);
        }
        self
    }

    /// Whether a person answers questions. By default nobody does: whatever would ask is refused.
    pub fn attended(self, attended: bool) -> Self {
        Self { attended, ..self }
    }

    /// Shows the session in `parent` as the worker that [`Session::announce_worker`] gave. Its main agent's records,
    /// spend and questions go there too, and its mode is the parent's. Unlike a [`Worker`](crate::Worker), it has
    /// extensions of its own.
    pub fn worker_of(self, parent: &Session, worker: WorkerInfo) -> Self {
        Self { attended: parent.is_attended(), parent: Some(Parent { session: parent.clone(), worker }), ..self }
    }

    /// Starts the session, and closes whatever a crash left open in its log. Call it inside a tokio runtime.
    ///
    /// # Errors
    /// If the folder does not exist or the store cannot be read.
    pub fn start(self) -> io::Result<(Session, Connection)> {
        let folder = self.folder.canonicalize().map_err(|error| {
            io::Error::new(error.kind(), format!("Cannot work in {}: {error}", self.folder.display()))
        })?;
        let (mut state, history) = State::load(&*self.store)?;
        state.started_at.get_or_insert_with(crate::now);
        let journal = Journal {
            state,
            store: self.store.clone(),
            store_fault: None,
            links: Vec::new(),
            live_output: Default::default(),
            slashes: 0,
            questions: Vec::new(),
            serial: 0,
            mode: self.mode,
            modes: self.modes,
            badges: Vec::new(),
            overview: Default::default(),
            presence_changed: Arc::default(),
            driving: false,
            slash_cancel: CancellationToken::new(),
        };
        let session = Session(Arc::new(Shared {
            main: Arc::new(AgentCore::new(self.provider, folder.clone(), self.prompt, self.filter)),
            folder,
            store: self.store,
            gate: self.gate,
            extensions: self.extensions,
            attended: self.attended,
            parent: self.parent,
            tools: Mutex::default(),
            settings: Mutex::new(self.settings),
            commands: Mutex::new(self.commands),
            journal: Mutex::new(journal),
            busy: Arc::default(),
            asking: tokio::sync::Mutex::default(),
            closing: CancellationToken::new(),
            closed: CancellationToken::new(),
        }));
        self.tools.into_iter().for_each(|tool| session.add_tool(tool));
        let connection = session.first_connection(history);
        session.open();
        Ok((session, connection))
    }
}
