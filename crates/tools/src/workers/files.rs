//! Loading every agent: built-in, then those of the command line, personal ones, the project's and the plugins'.

use std::path::Path;

use agent_core::lock;

use super::ConfiguredAgent;
use super::definition::{Definition, Scope};
use crate::found::Remarks;
use crate::front_matter::Page;
use crate::user_files::{Owner, markdown_files};
use crate::{Found, FoundKind, UserFiles};

pub(super) const OWN_FOLDER: &str = ".cxagent/agents";

pub(super) struct Loaded {
    pub(super) agents: Vec<Definition>,
    pub(super) remarks: Remarks,
}

pub(crate) fn survey(files: &UserFiles, folder: &Path, has_tool: &dyn Fn(&str) -> bool) -> Vec<Found> {
    load(files, &[], folder, has_tool).remarks.found
}

/// A broken file is a warning, and the others load.
pub(super) fn load(
    files: &UserFiles,
    configured: &[ConfiguredAgent],
    folder: &Path,
    has_tool: &dyn Fn(&str) -> bool,
) -> Loaded {
    let mut loaded = Loaded { agents: Definition::built_ins(), remarks: Remarks::default() };
    for (name, mut definition) in lock(&files.0.given_agents).clone() {
        definition["name"] = name.as_str().into();
        let page = Page::from_json("--agents".as_ref(), &definition, "prompt");
        loaded.add_page(Ok(page), &Owner::Flag, Found::used(FoundKind::Agents, "--agents", name), has_tool);
    }
    let sources = files.sources(FoundKind::Agents, folder);
    for (scope, from_project) in [("personal", Some(false)), ("project", Some(true)), ("plugin", None)] {
        for entry in configured.iter().filter(|entry| Some(entry.from_project) == from_project) {
            loaded.add_configured(entry.clone());
        }
        for source in sources.iter().filter(|source| source.owner.scope() == scope) {
            for path in markdown_files(&source.folder, &mut loaded.remarks.warnings) {
                loaded.add_page(
                    source.owner.page(&path),
                    &source.owner,
                    source.found(FoundKind::Agents, &path),
                    has_tool,
                );
            }
        }
    }
    loaded
}

impl Loaded {
    fn add_page(&mut self, page: Result<Page, String>, owner: &Owner, found: Found, has_tool: &dyn Fn(&str) -> bool) {
        let mut warnings = Vec::new();
        let agent = page.and_then(|page| Definition::from_page(&page, owner, has_tool, &mut warnings));
        let agent = agent.map_err(|problem| format!("{problem} This agent is not loaded."));
        for warning in &warnings {
            // Without the file and line, so that the same remark on many files is one entry.
            let remark = warning.split_once(": ").map_or(warning.as_str(), |(_, remark)| remark);
            self.remarks.found.push(found.clone().but_as_warned(format!("Loaded, with a warning. {remark}")));
        }
        self.remarks.warnings.extend(warnings);
        match agent.and_then(|agent| self.add(agent)) {
            Ok(unused_keys) => self.remarks.accept(found, &unused_keys),
            Err(problem) => self.remarks.reject(found, problem),
        }
    }

    /// The config may say where a built-in agent runs and for how long, as it could for the .NET cxagent.
    fn add_configured(&mut self, entry: ConfiguredAgent) {
        if entry.briefing.is_none() && !self.agents.iter().any(|agent| agent.is_named(&entry.name)) {
            self.agents.extend(Definition::of_the_original(&entry.name));
        }
        let is_it = |agent: &&mut Definition| agent.scope == Scope::BuiltIn && agent.is_named(&entry.name);
        let Some(built_in) = self.agents.iter_mut().find(is_it) else {
            let problem = Definition::from_config(entry).and_then(|agent| self.add(agent)).err();
            return self.remarks.warnings.extend(problem);
        };
        if entry.briefing.is_some() || entry.description.is_some() || entry.tools.is_some() {
            let (file, name) = (entry.file.display(), &entry.name);
            let warning = format!("{file}: agents.{name} is built in, so only its provider and maxTurns are used.");
            self.remarks.warnings.push(warning);
        }
        built_in.model = built_in.model.take().or(entry.provider);
        built_in.max_steps = entry.max_steps.unwrap_or(built_in.max_steps);
    }

    /// Gives its unused keys.
    fn add(&mut self, agent: Definition) -> Result<Vec<String>, String> {
        if let Some(earlier) = self.agents.iter().find(|earlier| earlier.is_named(&agent.name)) {
            let (place, name, earlier) = (agent.place(), &agent.name, earlier.place());
            return Err(format!("{place}: The agent '{name}' is hidden by {earlier}. Give it another name."));
        }
        let unused_keys = agent.unused_keys.clone();
        self.agents.push(agent);
        Ok(unused_keys)
    }
}
