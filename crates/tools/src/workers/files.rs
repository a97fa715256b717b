//! Loading every agent: built-in, then personal, then the project's.

use std::path::Path;

use super::definition::{Definition, Scope};
use super::{ConfiguredAgent, WorkerOptions};
use crate::user_files::{SourceFolder, markdown_files, source_folders};

pub(super) const OWN_FOLDER: &str = ".cxagent/agents";
const FOLDERS: [&str; 3] = [OWN_FOLDER, ".commandcode/agents", ".claude/agents"];

pub(super) struct Loaded {
    pub(super) agents: Vec<Definition>,
    pub(super) warnings: Vec<String>,
}

/// A broken file is a warning, and the others load.
pub(super) fn load(options: &WorkerOptions, folder: &Path, has_tool: &dyn Fn(&str) -> bool) -> Loaded {
    let mut loaded = Loaded { agents: Definition::built_ins(), warnings: Vec::new() };
    let configured = options.config.agents().map_err(|error| loaded.warnings.push(error)).unwrap_or_default();
    let sources = source_folders(options.home.as_deref(), folder, &FOLDERS);
    for (scope, of_project) in [(Scope::Personal, false), (Scope::Project, true)] {
        for entry in configured.iter().filter(|entry| entry.from_project == of_project) {
            loaded.add_configured(entry.clone());
        }
        for source in sources.iter().filter(|source| source.project.is_some() == of_project) {
            loaded.add_files(source, scope, has_tool);
        }
    }
    loaded
}

impl Loaded {
    fn add_files(&mut self, source: &SourceFolder, scope: Scope, has_tool: &dyn Fn(&str) -> bool) {
        for path in markdown_files(&source.folder, &mut self.warnings) {
            let agent =
                source.page(&path).and_then(|page| Definition::from_page(&page, scope, has_tool, &mut self.warnings));
            self.add(agent.map_err(|problem| format!("{problem} This agent is not loaded.")));
        }
    }

    /// The config may say where a built-in agent runs and for how long, as it could for the .NET cxagent.
    fn add_configured(&mut self, entry: ConfiguredAgent) {
        let is_it = |agent: &&mut Definition| agent.scope == Scope::BuiltIn && agent.is_named(&entry.name);
        let Some(built_in) = self.agents.iter_mut().find(is_it) else {
            return self.add(Definition::from_config(entry));
        };
        if entry.briefing.is_some() || entry.description.is_some() || entry.tools.is_some() {
            let (file, name) = (entry.file.display(), &entry.name);
            self.warnings
                .push(format!("{file}: agents.{name} is built in, so only its provider and maxTurns are used."));
        }
        built_in.model = built_in.model.take().or(entry.provider);
        built_in.max_steps = entry.max_steps.unwrap_or(built_in.max_steps);
    }

    fn add(&mut self, agent: Result<Definition, String>) {
        let agent = match agent {
            Ok(agent) => agent,
            Err(problem) => return self.warnings.push(problem),
        };
        match self.agents.iter().find(|earlier| earlier.is_named(&agent.name)) {
            None => self.agents.push(agent),
            Some(earlier) => self.warnings.push(format!(
                "{}: The agent '{}' is hidden by {}. Give it another name.",
                agent.place(),
                agent.name,
                earlier.place()
            )),
        }
    }
}
