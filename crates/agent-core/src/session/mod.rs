//! A session: one conversation with its tools, gate, log and front ends.

mod builder;
mod commands;
mod context_commands;
mod journal;
mod links;
mod parent;
mod questions;
mod terminals;
mod windows;

use std::io;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard};

use serde_json::Value;
use tokio_util::sync::CancellationToken;

pub use builder::SessionBuilder;
pub(crate) use journal::Journal;

use crate::agent::AgentCore;
use crate::tools::Registered;
use crate::{
    Activity, Agent, Entry, Event, Extension, Gate, Ledger, Level, Mode, Notice, Provider, Record, Settings,
    SlashCommand, SlashSpec, Store, Tool, ToolSpec, View, WorkerEnd, WorkerInfo, active_branch, lock,
};

/// A handle to a running session, for the code that equips it: tools, extensions and slash commands.
/// Front ends hold a [`Connection`](crate::Connection) instead. Cheap to clone.
#[derive(Clone)]
pub struct Session(pub(crate) Arc<Shared>);

pub(crate) struct Shared {
    pub(crate) folder: std::path::PathBuf,
    pub(crate) store: Arc<dyn Store>,
    pub(crate) gate: Arc<dyn Gate>,
    pub(crate) extensions: Vec<Arc<dyn Extension>>,
    pub(crate) attended: bool,
    pub(crate) parent: Option<parent::Parent>,
    pub(crate) main: Arc<AgentCore>,
    pub(crate) tools: Mutex<Vec<Registered>>,
    pub(crate) settings: Mutex<Settings>,
    commands: Mutex<Vec<Arc<dyn SlashCommand>>>,
    journal: Mutex<Journal>,
    /// Held by whatever may change the main conversation: the opening, a turn, a compaction, a rewind.
    busy: Arc<tokio::sync::Mutex<()>>,
    /// Permission questions come one at a time, so that an "always" can settle those behind it.
    pub(crate) asking: tokio::sync::Mutex<()>,
    /// Cancelled when the session begins to close, and when it has closed.
    pub(crate) closing: CancellationToken,
    closed: CancellationToken,
}

impl Session {
    /// Starts describing a session with this model.
    pub fn builder(provider: Arc<dyn Provider>) -> SessionBuilder {
        SessionBuilder::new(provider)
    }

    /// Its id.
    pub fn id(&self) -> String {
        self.0.store.id()
    }

    /// The folder that it was started in.
    pub fn folder(&self) -> &Path {
        &self.0.folder
    }

    /// The main agent.
    pub fn agent(&self) -> Agent {
        Agent::new(self.clone(), self.0.main.clone())
    }

    /// Whether a person can answer questions.
    pub fn is_attended(&self) -> bool {
        self.0.attended
    }

    /// Whether a turn is running or about to.
    pub fn is_busy(&self) -> bool {
        self.journal().driving
    }

    /// Cancelled when the session begins to close. Background work should end with it.
    pub fn closing(&self) -> CancellationToken {
        self.0.closing.child_token()
    }

    /// The permission mode.
    pub fn mode(&self) -> Mode {
        self.parent().map_or_else(|| self.journal().mode, Session::mode)
    }

    /// Changes the permission mode, from the next call on.
    pub fn set_mode(&self, mode: Mode) {
        self.journal().mode = mode;
        self.agent().announce_status();
    }

    /// Shows or hides a short fact in the status bar.
    pub fn set_badge(&self, badge: &str, shown: bool) {
        {
            let badges = &mut self.journal().badges;
            badges.retain(|other| other != badge);
            badges.extend(shown.then(|| badge.to_owned()));
        }
        self.agent().announce_status();
    }

    /// Whether this badge is shown.
    pub fn has_badge(&self, badge: &str) -> bool {
        self.journal().badges.iter().any(|shown| shown == badge)
    }

    /// Its title, and what goes on around it.
    pub fn overview(&self) -> crate::Overview {
        self.journal().overview.clone()
    }

    /// Changes the overview, and tells the front ends if that made a difference. `change` must not use the session.
    pub fn update_overview(&self, change: impl FnOnce(&mut crate::Overview)) {
        let mut journal = self.journal();
        let before = journal.overview.clone();
        change(&mut journal.overview);
        let has_changed = journal.overview != before;
        drop(journal);
        if has_changed {
            self.agent().announce_status();
        }
    }

    /// The loop's settings.
    pub fn settings(&self) -> Settings {
        *lock(&self.0.settings)
    }

    /// Changes the loop's settings, from the next step on.
    pub fn set_settings(&self, settings: Settings) {
        *lock(&self.0.settings) = settings;
    }

    /// What the whole session has spent.
    pub fn ledger(&self) -> Ledger {
        self.journal().state.ledger.clone()
    }

    /// Every worker so far, with its end if it has had one.
    pub fn workers(&self) -> Vec<(WorkerInfo, Option<WorkerEnd>)> {
        self.journal().state.workers.iter().map(|worker| (worker.info.clone(), worker.end.clone())).collect()
    }

    /// The records that lead to the present, read from the store.
    pub fn records(&self) -> io::Result<Vec<Record>> {
        self.0.store.load().map(active_branch)
    }

    /// Every tool, whether or not an agent gets it.
    pub fn tools(&self) -> Vec<Arc<ToolSpec>> {
        lock(&self.0.tools).iter().map(|tool| tool.spec.clone()).collect()
    }

    /// The tool with this name, to add to another session.
    pub fn tool(&self, name: &str) -> Option<Arc<dyn Tool>> {
        lock(&self.0.tools).iter().find(|tool| tool.spec.name == name).map(|tool| tool.tool.clone())
    }

    /// The session that this one works for; see [`SessionBuilder::worker_of`].
    pub fn parent(&self) -> Option<&Session> {
        self.0.parent.as_ref().map(|parent| &parent.session)
    }

    /// Adds a tool, in place of any with its name. It can be called at once. Unless it is on demand, it changes the
    /// prompt from the next turn on.
    pub fn add_tool(&self, tool: Arc<dyn Tool>) {
        let mut new = Registered::new(tool);
        let mut tools = lock(&self.0.tools);
        match tools.iter_mut().find(|old| old.spec.name == new.spec.name) {
            Some(old) => {
                Arc::make_mut(&mut new.spec).inherit_names(&old.spec);
                *old = new;
            }
            None => tools.push(new),
        }
    }

    /// Removes the tools that `unwanted` picks.
    pub fn remove_tools(&self, unwanted: impl Fn(&ToolSpec) -> bool) {
        lock(&self.0.tools).retain(|tool| !unwanted(&tool.spec));
    }

    /// Every slash command.
    pub fn commands(&self) -> Vec<SlashSpec> {
        let all: Vec<_> = lock(&self.0.commands).iter().map(|command| (command.spec(), command.gives_way())).collect();
        let is_hidden =
            |name: &str| all.iter().any(|(other, gives_way)| !gives_way && other.name.eq_ignore_ascii_case(name));
        all.iter()
            .filter(|(spec, gives_way)| !(*gives_way && is_hidden(&spec.name)))
            .map(|(spec, _)| spec.clone())
            .collect()
    }

    /// Adds a slash command, in place of any with its name.
    pub fn add_command(&self, command: Arc<dyn SlashCommand>) {
        let name = command.spec().name;
        {
            let mut commands = lock(&self.0.commands);
            commands.retain(|old| old.spec().name != name || old.gives_way() != command.gives_way());
            commands.push(command);
        }
        self.emit(Event::Commands(self.commands()));
    }

    /// Removes the slash command with this name. One that gave way to it comes back.
    pub fn remove_command(&self, name: &str) {
        let gives_way = self.command_gives_way(name);
        lock(&self.0.commands).retain(|command| command.spec().name != name || command.gives_way() != gives_way);
        self.emit(Event::Commands(self.commands()));
    }

    /// Tells the user something, on the record.
    pub fn notice(&self, level: Level, text: impl Into<String>) {
        self.journal().commit(None, Entry::Notice(Notice::new(level, text)));
    }

    /// Tells the user something that is about this run of the program, and would be stale after a resume.
    pub fn passing_notice(&self, level: Level, text: impl Into<String>) {
        self.emit(Event::Notice(Notice::new(level, text)));
    }

    /// Shows a slash command's result.
    pub fn show(&self, view: View) {
        self.journal().emit_to_caller(Event::View(view));
    }

    /// Has the front end open a file in an editor, at the user's wish.
    pub fn open_file(&self, path: impl Into<std::path::PathBuf>, line: Option<u64>) {
        self.journal().emit_to_caller(Event::OpenFile { path: path.into(), line });
    }

    /// Shows what a slash command or an extension is busy with, until the next event.
    pub fn working(&self, label: impl Into<String>, percent: Option<f64>) {
        self.emit(Event::Activity(Activity::Working { label: label.into(), percent }));
    }

    /// Stores a fact that [`facts`](Self::facts) gives back, also after a resume. `owner` names its kind.
    pub fn keep_fact(&self, owner: &str, data: Value) {
        self.journal().commit(None, Entry::Fact { owner: owner.into(), data });
    }

    /// The facts of this owner, oldest first.
    pub fn facts(&self, owner: &str) -> Vec<Value> {
        self.journal().state.facts.get(owner).cloned().unwrap_or_default()
    }

    pub(crate) fn journal(&self) -> MutexGuard<'_, Journal> {
        lock(&self.0.journal)
    }

    pub(crate) fn emit(&self, event: Event) {
        self.journal().emit(event);
    }

    pub(crate) fn redact(&self, text: &mut String) {
        self.0.extensions.iter().for_each(|extension| extension.redact(text));
    }

    pub(crate) fn redact_input(&self, input: &mut crate::Input) {
        self.redact(&mut input.text);
        input.attachments.iter_mut().for_each(|attachment| self.redact(&mut attachment.text));
    }

    pub(crate) async fn await_tools(&self, name: Option<&str>) {
        for extension in &self.0.extensions {
            extension.await_tools(name).await;
        }
    }
}
