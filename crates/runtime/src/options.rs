//! What the command line, or an embedder, asks of a session.

use std::mem::take;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, Weak};

use agent_core::{Mode, any_path};
use cxagent_permissions::Policy;
use serde::{Deserialize, Serialize};

/// How to start a session. Each field is one of the program's flags, and goes before the config.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Options {
    /// The working folder. A resumed session works in its own, if that still exists.
    #[serde(with = "any_path")]
    pub folder: PathBuf,
    /// One folder for both config and data, in place of the XDG ones.
    #[serde(with = "any_path::optional")]
    pub config_dir: Option<PathBuf>,
    /// Which conversation.
    pub resume: Resume,
    /// A person answers questions. Otherwise whatever would ask is refused.
    pub attended: bool,
    /// A provider's name or a unique prefix of it, a configured model's id, or `provider:model`.
    pub model: Option<String>,
    /// The reasoning effort.
    pub thinking: Option<String>,
    /// The models that take over when the service is unavailable, with commas between them.
    pub fallback_model: Option<String>,
    /// Stop once this run has cost this many US dollars.
    pub max_budget_usd: Option<f64>,
    /// With no model in the config, look for one as an unattended session does, and do not offer to add one.
    pub without_setup: bool,
    /// Use the canned model.
    pub mock: bool,
    /// Run a model on this machine. `model` then names a GGUF file, or a model on the Hugging Face hub.
    pub local: bool,
    /// Agree to download a local model and llama.cpp, if they are missing.
    pub allow_download: bool,
    /// The permission mode. The default is `accept-edits` when attended, else `always-ask`.
    pub mode: Option<Mode>,
    /// Trust the folder for this run.
    pub trust: bool,
    /// Agree to the project's own settings for this run.
    pub trust_project_settings: bool,
    /// Confine commands, whatever the config says.
    pub sandbox: bool,
    /// Allow rules for this run. Each string may hold several.
    pub allowed_tools: Vec<String>,
    /// Deny rules for this run. Each string may hold several.
    pub disallowed_tools: Vec<String>,
    /// The most steps in a turn; 0 is no cap.
    pub max_steps: Option<u64>,
    /// The shell command that checks a turn's changes. An empty one turns the check off.
    pub verify: Option<String>,
    /// Always compare the tests with the code from before a turn, however long the check takes.
    pub require_proof: bool,
    /// Work in a private copy of the folder. The name may be empty.
    pub worktree: Option<String>,
    /// Make up to this many attempts at the first goal, each in a private copy.
    pub tries: Option<u32>,
    /// If none of them passes, make one more with this model.
    pub escalate: Option<String>,
    /// Text for the end of the system prompt.
    pub append_system_prompt: Option<String>,
    /// Leave out the `agent` tool, so that there are no workers.
    pub single_agent: bool,
    /// More MCP servers: each is the path of a file, or JSON.
    pub mcp_configs: Vec<String>,
    /// More MCP servers, whose values are taken as they are. They go before any others of the same name.
    #[cfg(feature = "mcp")]
    #[serde(skip)]
    pub mcp_servers: Vec<crate::mcp::ServerConfig>,
    /// Plugins to load, and approve, for this run.
    pub plugins: Vec<String>,
    /// The program that hosts plugins. By default it is this one, if its `main` begins with
    /// [`run_helper_if_asked`](crate::run_helper_if_asked), and otherwise the `cxagent` on the `PATH`.
    #[serde(with = "any_path::optional")]
    pub plugin_helper: Option<PathBuf>,
    /// The `cxagent` program, which runs scheduled goals. Without it the session neither makes nor fires jobs.
    #[serde(with = "any_path::optional")]
    pub schedule_program: Option<PathBuf>,
    /// Takes the place of the system prompt's opening text.
    pub system_prompt: Option<String>,
    /// Further folders that count as part of the project.
    #[serde(with = "any_path::list")]
    pub add_dirs: Vec<PathBuf>,
    /// The id of the new session: a UUID.
    pub session_id: Option<String>,
    /// Go on in a copy of the session to resume, and leave that as it is.
    pub fork_session: bool,
    /// Leave no session behind.
    pub no_session_persistence: bool,
    /// Settings in Claude Code's format, which need no consent: each is the path of a file, or JSON.
    pub settings: Vec<String>,
    /// Whose instruction files, skills, commands, agents and Claude Code settings are read. The default is all.
    pub setting_sources: Option<Vec<SettingSource>>,
    /// More agents: each is a JSON object of definitions by name, or the path of a file with one.
    pub agents: Vec<String>,
    /// The only built-in tools that agents get. Each string may hold several.
    pub tools: Option<Vec<String>>,
    /// Use no MCP servers but those of `mcp_configs` and `mcp_servers`.
    pub strict_mcp_config: bool,
    /// The folders of plugins to load, and approve, for this run.
    #[serde(with = "any_path::list")]
    pub plugin_dirs: Vec<PathBuf>,
    /// Use no instruction files, memory, skills, commands, agents, hooks, plugins or servers but those in these options.
    pub bare: bool,
    /// The program that drives the session, if it takes part in it.
    #[serde(skip)]
    pub control: Option<crate::control::Control>,
    /// The folder of the first session that had these options. What they allow holds only there.
    #[serde(with = "any_path::optional")]
    pub(crate) granted_in: Option<PathBuf>,
    /// What the session is held to, if it is a scheduled run.
    #[serde(skip)]
    pub(crate) terms: Option<crate::schedule::Terms>,
    /// The session has a process of its own, and so does each that its windows switch to.
    #[serde(skip)]
    pub(crate) is_hosted: bool,
    /// The gate of the session that was started with these. It tells the host whether commands are confined now.
    #[serde(skip)]
    pub(crate) policy: Arc<Mutex<Weak<Policy>>>,
}

impl Options {
    /// A new, unattended session in `folder`.
    pub fn new(folder: impl Into<PathBuf>) -> Self {
        Self { folder: folder.into(), ..Self::default() }
    }

    /// The same options for a session in another folder. What they allow holds only in their own.
    pub fn moved_to(&self, folder: impl Into<PathBuf>) -> Self {
        let granted_in = self.granted_in.clone().or_else(|| Some(self.folder.canonicalize().unwrap_or_default()));
        Self { folder: folder.into(), granted_in, ..self.clone() }
    }

    /// Takes back what was allowed for another folder than `folder`, and tells whether there was any.
    pub(crate) fn withdraw_grants_outside(&mut self, folder: &Path) -> bool {
        let Some(granted_in) = &self.granted_in else { return false };
        let is_elsewhere = granted_in != folder;
        // The mode comes from the session that was left, in `self.folder`.
        let has_moved = is_elsewhere || self.folder != folder;
        let had_bypass = self.mode.take_if(|mode| has_moved && *mode == Mode::Bypass).is_some();
        if !is_elsewhere {
            return had_bypass;
        }
        // A check or a server's command would run this project's files.
        let had = [
            had_bypass,
            take(&mut self.trust),
            take(&mut self.trust_project_settings),
            !take(&mut self.allowed_tools).is_empty(),
            !take(&mut self.plugins).is_empty(),
            !take(&mut self.plugin_dirs).is_empty(),
            !take(&mut self.add_dirs).is_empty(),
            !take(&mut self.mcp_configs).is_empty(),
            self.verify.take_if(|command| !command.is_empty()).is_some(),
        ];
        had.contains(&true)
    }

    pub(crate) fn reads(&self, source: SettingSource) -> bool {
        self.setting_sources.as_ref().is_none_or(|sources| sources.contains(&source))
    }
    pub(crate) fn starting_mode(&self) -> Mode {
        self.mode.unwrap_or(if self.attended { Mode::AcceptEdits } else { Mode::AlwaysAsk })
    }
}

/// Whose files, as Claude Code names them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum SettingSource {
    /// Those in the home and config folders.
    User,
    /// Those that a project shares.
    Project,
    /// A project's that stay on this machine.
    Local,
}
/// Which conversation a session has.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Resume {
    /// A new one.
    #[default]
    New,
    /// The folder's newest.
    Newest,
    /// The one whose id begins with this, in any letter case.
    Id(String),
}
