//! Workers: the `agent` tool, the agents that it can start, `/agents`, and git worktrees.

mod agent_tool;
mod catalog;
mod definition;
mod files;
#[cfg(test)]
mod fuzz;
mod launch;
mod manager;
mod output_tool;
mod runs;
mod wizard;

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use agent_core::{Provider, SessionBuilder};
use cxagent_os::Spawner;
use cxagent_permissions::Policy;

pub(crate) use self::definition::identifier;
pub(crate) use self::files::survey;
use crate::other_agents::{ChatCommands, OtherAgents};
use crate::{Copies, UserFiles};

/// What workers need to know of the config.
pub trait WorkerConfig: Send + Sync {
    /// The model that `name` means to the user, with this reasoning effort or else its configured one.
    fn model(&self, name: &str, effort: Option<&str>) -> Result<Arc<dyn Provider>, String>;

    /// The names that [`model`](Self::model) takes.
    fn model_names(&self) -> Vec<String>;

    /// The agents in the config, or what is wrong with it. Asked before every turn.
    fn agents(&self) -> Result<Vec<ConfiguredAgent>, String> {
        Ok(Vec::new())
    }
}

/// An entry of the config's `agents`.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct ConfiguredAgent {
    /// Its key.
    pub name: String,
    /// Its system prompt.
    pub briefing: Option<String>,
    /// When to delegate to it.
    pub description: Option<String>,
    /// Its model.
    pub provider: Option<String>,
    /// Its cap on steps.
    pub max_steps: Option<u64>,
    /// Terms for [`ToolFilter::parse`](agent_core::ToolFilter::parse); `None` inherits.
    pub tools: Option<Vec<String>>,
    /// The file that it stands in.
    pub file: PathBuf,
    /// That file is the project's, not the user's.
    pub from_project: bool,
}

/// What workers need from the program that hosts them.
#[derive(Clone)]
#[non_exhaustive]
pub struct WorkerOptions {
    /// Gives the models and the config's agents.
    pub config: Arc<dyn WorkerConfig>,
    /// Asks for consent to a project's agent that would widen the mode.
    pub policy: Arc<Policy>,
    /// Runs git.
    pub spawner: Spawner,
    /// Where git worktrees are made.
    pub worktree_folder: PathBuf,
    /// Makes them, if the program has other uses for the same ones.
    pub copies: Option<Copies>,
    /// Holds the personal agent files, in `.cxagent/agents` and the like.
    pub home: Option<PathBuf>,
    /// Where agent files are found, if that is more than `home` and the project.
    pub files: Option<UserFiles>,
    /// Offer the `agent` tool. Worktrees and the cards of other agent programs do not depend on it.
    pub delegation: bool,
    /// For each other agent program, by its name, how to reach its sessions.
    pub chats: HashMap<String, ChatCommands>,
}

impl WorkerOptions {
    /// Options with delegation, and the process's home folder.
    pub fn new(config: Arc<dyn WorkerConfig>, policy: Arc<Policy>, spawner: Spawner, worktree_folder: PathBuf) -> Self {
        Self {
            config,
            policy,
            spawner,
            worktree_folder,
            copies: None,
            home: std::env::home_dir(),
            files: None,
            delegation: true,
            chats: HashMap::new(),
        }
    }
}

/// Adds the `agent`, `agent_output` and worktree tools and `/agents`, and shows other agent programs as workers.
pub fn equip_workers(builder: SessionBuilder, options: WorkerOptions) -> SessionBuilder {
    let own = || Copies::new(options.spawner.clone(), options.worktree_folder.clone());
    let copies = options.copies.clone().unwrap_or_else(own);
    let builder = copies.equip(builder);
    let builder =
        builder.extension(Arc::new(OtherAgents { spawner: options.spawner.clone(), chats: options.chats.clone() }));
    if !options.delegation {
        return builder;
    }
    let catalog = Arc::new(catalog::Catalog::new(options, copies));
    builder
        .tool(Arc::new(agent_tool::AgentTool::new(catalog.clone())))
        .tool(Arc::new(output_tool::AgentOutput))
        .tool(Arc::new(wizard::Guide))
        .command(Arc::new(manager::AgentsCommand(catalog.clone())))
        .extension(Arc::new(agent_tool::AgentTool::new(catalog)))
}
