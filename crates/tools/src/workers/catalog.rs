//! The agents that a session can start now.

use std::sync::Mutex;

use agent_core::text::headline;
use agent_core::{Session, lock};

use super::definition::{DEFAULT_AGENT, Definition};
use super::{WorkerOptions, files};
use crate::found::Warned;
use crate::listing::{List, not_found, short_name};
use crate::{Copies, UserFiles, UserFolders};

const LONGEST_DESCRIPTION: usize = 400;

pub(super) struct Catalog {
    pub(super) options: WorkerOptions,
    pub(super) files: UserFiles,
    pub(super) copies: Copies,
    agents: Mutex<Vec<Definition>>,
    warned: Warned,
    /// One question about consent at a time, so that workers started together ask once.
    pub(super) consenting: tokio::sync::Mutex<()>,
}

impl Catalog {
    pub(super) fn new(options: WorkerOptions, copies: Copies) -> Self {
        let own = || UserFiles::new(UserFolders::new(options.home.clone()), Some(options.policy.clone()), None);
        let files = options.files.clone().unwrap_or_else(own);
        let agents = Mutex::new(Definition::built_ins());
        Self { options, files, copies, agents, warned: Warned::default(), consenting: tokio::sync::Mutex::default() }
    }

    /// Reads the files again, and gives the warnings, each of which the user is told once.
    pub(super) fn reload(&self, session: &Session) -> Vec<String> {
        let has_tool = |name: &str| session.tools().iter().any(|spec| spec.is_called(name));
        let mut warnings = Vec::new();
        let configured = self.options.config.agents().map_err(|error| warnings.push(error)).unwrap_or_default();
        let loaded = files::load(&self.files, &configured, session.folder(), &has_tool);
        *lock(&self.agents) = loaded.agents;
        self.files.0.budget.want(List::Agents, &self.entries());
        warnings.extend(loaded.remarks.warnings);
        self.warned.tell(session, &warnings);
        warnings
    }

    pub(super) fn warn_once(&self, session: &Session, warning: &str) {
        self.warned.tell(session, &[warning.to_owned()]);
    }

    pub(super) fn agents(&self) -> Vec<Definition> {
        lock(&self.agents).clone()
    }

    /// Files name each other's agents with the plugin before the name, or without, however they were installed.
    pub(super) fn find(&self, name: &str) -> Result<Definition, String> {
        let agents = lock(&self.agents);
        let named = |wanted: &str| agents.iter().find(|agent| agent.is_named(wanted.trim()));
        let means_default = ["", "general-purpose", "default"].contains(&name.trim());
        let by_short_name =
            || agents.iter().find(|agent| short_name(&agent.name).eq_ignore_ascii_case(short_name(name.trim())));
        let found = named(name).or_else(|| named(DEFAULT_AGENT).filter(|_| means_default)).or_else(by_short_name);
        let names = || agents.iter().map(|agent| agent.name.as_str()).collect::<Vec<_>>();
        found.cloned().or_else(|| Definition::of_the_original(name)).ok_or_else(|| not_found("agent", name, &names()))
    }

    /// The name and description of each agent, as the model sees them.
    pub(super) fn entries(&self) -> Vec<(String, String)> {
        let entry = |agent: &Definition| {
            let description = agent.description.split_whitespace().collect::<Vec<_>>().join(" ");
            (agent.name.clone(), headline(&description, LONGEST_DESCRIPTION))
        };
        lock(&self.agents).iter().map(entry).collect()
    }
}
