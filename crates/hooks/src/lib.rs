//! Command hooks in Claude Code's format: a command gets an event as JSON, and answers with its exit code and output.
//!
//! A hook advises and the gate decides, so no hook can waive a deny rule, a protected path or a plugin's gate.

mod action;
mod condition;
mod dialect;
mod events;
mod exports;
mod hook;
mod matcher;
mod reply;
mod runner;
mod transcript;

use std::path::PathBuf;
use std::sync::Arc;

use agent_core::{Block, Session, SessionBuilder, SlashCommand, SlashError, SlashSpec, View, async_trait, lock};
use cxagent_os::Spawner;

pub use action::{Action, Callback};
pub use condition::Condition;
pub use dialect::{as_claude_code_call, updated_arguments};
pub use hook::{Hook, HookEvent};
pub use matcher::Matcher;
use runner::Runner;

/// The hooks of one session. Clones share them.
#[derive(Clone)]
pub struct Hooks {
    runner: Runner,
}

impl Hooks {
    /// No hooks yet. They are told `project`, the project's root, and `transcript`, the session's log.
    pub fn new(spawner: Spawner, project: impl Into<PathBuf>, transcript: impl Into<PathBuf>) -> Self {
        let (project, transcript) = (project.into(), transcript.into());
        Self {
            runner: Runner {
                spawner,
                project,
                transcript,
                hooks: Arc::default(),
                background: Arc::default(),
                exports: None,
                copy: None,
            },
        }
    }

    /// Adds hooks, for every later event.
    pub fn add(&self, hooks: impl IntoIterator<Item = Hook>) {
        lock(&self.runner.hooks).extend(hooks.into_iter().map(Arc::new));
    }

    /// Takes away the hooks with this [`source`](Hook::source).
    pub fn remove(&self, source: &str) {
        lock(&self.runner.hooks).retain(|hook| hook.source != source);
    }

    /// Takes away the hooks whose [`source`](Hook::source) is a file in this folder.
    pub fn remove_in(&self, folder: &std::path::Path) {
        lock(&self.runner.hooks).retain(|hook| !std::path::Path::new(&hook.source).starts_with(folder));
    }

    /// The same hooks, for the session with this `log`. They are told `transcript`, which is kept up to date with the
    /// log's records and with each message in Claude Code's shape.
    #[must_use]
    pub fn for_log(&self, log: impl Into<PathBuf>, transcript: impl Into<PathBuf>) -> Self {
        let log = log.into();
        let copy = Some(Arc::new(transcript::Transcript::new(transcript.into(), log.clone())));
        Self { runner: Runner { transcript: log, copy, background: Arc::default(), ..self.runner.clone() } }
    }
    /// Has them take part in a session, and adds `/hooks`.
    pub fn equip(&self, builder: SessionBuilder) -> SessionBuilder {
        builder.extension(Arc::new(self.clone())).command(Arc::new(Listing(self.clone())))
    }
}

struct Listing(Hooks);

#[async_trait]
impl SlashCommand for Listing {
    fn spec(&self) -> SlashSpec {
        SlashSpec::new("hooks", "", "List the hooks that are in force")
    }

    async fn run(&self, session: &Session, _: &str) -> Result<(), SlashError> {
        const NONE: &str = "There are no hooks. Put them under \"hooks\" in config.json, in Claude Code's format.";
        let hooks = lock(&self.0.runner.hooks).clone();
        let row = |hook: &Arc<Hook>| {
            let scope = hook.condition.as_ref().map_or_else(|| hook.matcher.to_string(), ToString::to_string);
            vec![hook.event.to_string(), scope, hook.command_line()]
        };
        let tables = hooks.chunk_by(|a, b| a.source == b.source).flat_map(|hooks| {
            let header = ["Event", "For", "Command"].map(String::from).into();
            [Block::Heading(hooks[0].source.clone()), Block::Table { header, rows: hooks.iter().map(row).collect() }]
        });
        session.show(if hooks.is_empty() { View::text(NONE) } else { View::new("Hooks", tables.collect()) });
        Ok(())
    }
}
