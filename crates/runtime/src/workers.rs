//! Wires workers to the config: its models, and its `agents`.

use std::path::PathBuf;
use std::sync::Arc;

use agent_core::{Provider, SessionBuilder};
use cxagent_tools::{ChatCommands, ConfiguredAgent, WorkerConfig, WorkerOptions};

use crate::Error;
use crate::config::{ConfigError, Document, Entry, keys, read_tool_terms};
use crate::models::Models;
use crate::project::Project;
use crate::start::Parts;

pub(crate) fn equip(builder: SessionBuilder, parts: &Parts) -> Result<SessionBuilder, Error> {
    read_agents(&parts.config.document, false)?;
    let config =
        FromConfig { file: parts.folders.config_file(), models: parts.models.clone(), project: parts.project.clone() };
    let worktrees = parts.folders.data.join("worktrees");
    let mut options = WorkerOptions::new(Arc::new(config), parts.policy.clone(), parts.spawner.clone(), worktrees);
    options.copies = Some(parts.copies.clone());
    options.files = Some(parts.files.clone());
    options.delegation = !parts.options.single_agent;
    for (program, entry) in parts.config.document.top().other_agents()? {
        let table = keys::OtherAgent::of(&entry)?;
        let mut chat = ChatCommands::default();
        chat.list = read_command(table.list())?;
        chat.open = read_command(table.open())?;
        options.chats.insert(program.into(), chat);
    }
    Ok(cxagent_tools::equip_workers(builder, options))
}

struct FromConfig {
    file: PathBuf,
    models: Arc<Models>,
    project: Arc<Project>,
}

impl WorkerConfig for FromConfig {
    fn model(&self, name: &str, effort: Option<&str>) -> Result<Arc<dyn Provider>, String> {
        self.models.connect_for_worker(name, effort)
    }

    fn model_names(&self) -> Vec<String> {
        self.models.entries().into_iter().map(|entry| entry.name).collect()
    }

    /// The user's file is read again, so that an edit counts. The project's stays as it was agreed to.
    fn agents(&self) -> Result<Vec<ConfiguredAgent>, String> {
        let all = || -> Result<_, ConfigError> {
            let mut agents = read_agents(&Document::load(&self.file)?, false)?;
            agents.extend(
                self.project.agreed().map(|document| read_agents(document, true)).transpose()?.unwrap_or_default(),
            );
            Ok(agents)
        };
        all().map_err(|error| error.to_string())
    }
}

/// A list of words, or one string for a shell.
fn read_command(entry: Option<Entry<'_>>) -> Result<Vec<String>, ConfigError> {
    let Some(entry) = entry else { return Ok(Vec::new()) };
    entry.literal().map(|line| vec!["sh".into(), "-c".into(), line.into()]).or_else(|_| entry.texts())
}

fn read_agents(document: &Document, from_project: bool) -> Result<Vec<ConfiguredAgent>, ConfigError> {
    let read = |(name, entry): (&str, Entry<'_>)| {
        let table = keys::Agent::of(&entry)?;
        let mut agent = ConfiguredAgent::default();
        (agent.name, agent.file, agent.from_project) = (name.into(), document.path.clone(), from_project);
        agent.briefing = table.briefing()?;
        agent.description = table.description()?;
        // The .NET cxagent takes a list, of which the first is the default.
        agent.provider = table.provider()?.and_then(|names| names.into_iter().next());
        agent.max_steps = table.max_turns()?;
        agent.tools = table.tools().as_ref().map(read_tool_terms).transpose()?;
        Ok(agent)
    };
    document.top().agents()?.into_iter().map(read).collect()
}
