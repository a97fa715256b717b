//! The agents that a session can start now.

use std::collections::HashSet;
use std::sync::Mutex;

use agent_core::text::{headline, nearest};
use agent_core::{Level, Session, lock};

use super::definition::{DEFAULT_AGENT, Definition};
use super::{WorkerOptions, files};

const LONGEST_DESCRIPTION: usize = 400;

pub(super) struct Catalog {
    pub(super) options: WorkerOptions,
    agents: Mutex<Vec<Definition>>,
    warned: Mutex<HashSet<String>>,
    /// One question about consent at a time, so that workers started together ask once.
    pub(super) consenting: tokio::sync::Mutex<()>,
}

impl Catalog {
    pub(super) fn new(options: WorkerOptions) -> Self {
        let agents = Mutex::new(Definition::built_ins());
        Self { options, agents, warned: Mutex::default(), consenting: tokio::sync::Mutex::default() }
    }

    /// Reads the files again, and gives the warnings, each of which the user is told once.
    pub(super) fn reload(&self, session: &Session) -> Vec<String> {
        let has_tool = |name: &str| session.tools().iter().any(|spec| spec.is_called(name));
        let loaded = files::load(&self.options, session.folder(), &has_tool);
        *lock(&self.agents) = loaded.agents;
        loaded.warnings.iter().for_each(|warning| self.warn_once(session, warning));
        loaded.warnings
    }

    pub(super) fn warn_once(&self, session: &Session, warning: &str) {
        if lock(&self.warned).insert(warning.to_owned()) {
            session.passing_notice(Level::Warning, warning);
        }
    }

    pub(super) fn agents(&self) -> Vec<Definition> {
        lock(&self.agents).clone()
    }

    pub(super) fn find(&self, name: &str) -> Result<Definition, String> {
        let agents = lock(&self.agents);
        let named = |wanted: &str| agents.iter().find(|agent| agent.is_named(wanted.trim()));
        let means_default = ["", "general-purpose", "default"].contains(&name.trim());
        named(name).or_else(|| named(DEFAULT_AGENT).filter(|_| means_default)).cloned().ok_or_else(|| {
            let names: Vec<_> = agents.iter().map(|agent| agent.name.as_str()).collect();
            let hint = nearest(name, names.iter().copied()).map(|near| format!(" Did you mean {near}?"));
            format!(
                "There is no agent '{}'.{} There are: {}.",
                headline(name, 64),
                hint.unwrap_or_default(),
                names.join(", ")
            )
        })
    }

    /// A line for each agent, as the model sees them.
    pub(super) fn listing(&self) -> String {
        let line = |agent: &Definition| {
            let description = agent.description.split_whitespace().collect::<Vec<_>>().join(" ");
            format!("\n{}: {}", agent.name, headline(&description, LONGEST_DESCRIPTION))
        };
        lock(&self.agents).iter().map(line).collect()
    }
}
