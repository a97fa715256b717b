//! The instruction files of cxagent, Claude Code, Codex, Cursor, Copilot and Gemini.

mod gather;
mod imports;
mod rules;

use std::fmt;
use std::path::Path;
use std::sync::{Arc, Mutex};

use agent_core::{InstructionSource, Instructions, Mode, lock};
use cxagent_permissions::Policy;

use self::gather::Gathering;
use self::rules::ScopedRule;
use crate::user_files::{Owner, project_folders};
use crate::{Found, UserFolders};

/// Of these, only the first in a folder counts, as it does for the agents that they come from.
const MAIN: [&str; 4] = ["CXAGENT.md", "AGENTS.override.md", "AGENTS.md", "CLAUDE.md"];
const FURTHER: [&str; 4] = [".claude/CLAUDE.md", "GEMINI.md", ".cursorrules", ".github/copilot-instructions.md"];
const LOCAL: &str = "CLAUDE.local.md";
const PERSONAL: [&str; 3] = [".claude/CLAUDE.md", ".codex/AGENTS.md", ".gemini/GEMINI.md"];
const RULE_FOLDERS: [&str; 3] = [".claude/rules", ".cursor/rules", ".github/instructions"];

/// Finds a session's instructions, with their imports and the rules that are scoped to paths.
pub struct InstructionFiles {
    folders: UserFolders,
    policy: Arc<Policy>,
    mode: Mode,
    /// As they were at the start of the turn.
    scoped: Mutex<Vec<ScopedRule>>,
}

impl InstructionFiles {
    /// `policy` says which files an import may reach, in a session that starts in `mode`.
    pub fn new(folders: UserFolders, policy: Arc<Policy>, mode: Mode) -> Self {
        Self { folders, policy, mode, scoped: Mutex::default() }
    }

    /// Every file that a session in `folder` finds at its start, for a model that gets `limit` bytes of one.
    pub fn survey(&self, folder: &Path, limit: usize) -> Vec<Found> {
        self.gather(folder, limit).found
    }

    fn gather(&self, folder: &Path, limit: usize) -> Gathering<'_> {
        let mut gathering = Gathering::new(self);
        if let Some(config) = &self.folders.config {
            gathering.add_main(config, &Owner::User);
            gathering.add_rules(&config.join("memory/system"), folder, &Owner::User);
        }
        for path in PERSONAL.iter().filter_map(|name| self.folders.personal(name)) {
            gathering.add_further(&path, &Owner::User);
        }
        if let Some(rules) = self.folders.personal(RULE_FOLDERS[0]) {
            gathering.add_rules(&rules, folder, &Owner::User);
        }
        let project = project_folders(folder);
        let owner = Owner::Project(project[project.len() - 1].into());
        for above in project.iter().rev() {
            self.add_folder(&mut gathering, above, &owner);
            for name in RULE_FOLDERS.iter().filter(|_| !self.folders.skips_project) {
                gathering.add_rules(&above.join(name), above, &owner);
            }
        }
        gathering.keep_within(limit);
        gathering
    }

    fn add_folder(&self, gathering: &mut Gathering<'_>, folder: &Path, owner: &Owner) {
        if !self.folders.skips_project {
            gathering.add_main(folder, owner);
            FURTHER.iter().for_each(|name| gathering.add_further(&folder.join(name), owner));
        }
        if !self.folders.skips_local {
            gathering.add_further(&folder.join(LOCAL), owner);
        }
    }
}

impl InstructionSource for InstructionFiles {
    fn for_prompt(&self, folder: &Path, limit: usize) -> Instructions {
        let mut gathering = self.gather(folder, limit);
        *lock(&self.scoped) = std::mem::take(&mut gathering.scoped);
        gathering.into_instructions()
    }

    fn in_folder(&self, root: &Path, folder: &Path) -> Instructions {
        let mut gathering = Gathering::new(self);
        self.add_folder(&mut gathering, folder, &Owner::Project(root.into()));
        gathering.into_instructions()
    }

    fn for_file(&self, file: &Path, limit: usize) -> Instructions {
        let mut gathering = Gathering::new(self);
        for rule in lock(&self.scoped).iter().filter(|rule| rule.covers(file)) {
            gathering.add_text(&rule.path, &rule.text, &rule.owner, false);
        }
        gathering.keep_within(limit);
        gathering.into_instructions()
    }
}

impl fmt::Debug for InstructionFiles {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("InstructionFiles").field("folders", &self.folders).finish_non_exhaustive()
    }
}
