//! The flags that scripts for `claude -p`, and the Claude Agent SDK, pass.

use std::path::PathBuf;

use clap::Args;
use cxagent_headless::Schema;
use cxagent_runtime::{Options, SettingSource};

#[derive(Args)]
#[command(next_help_heading = "Set-up")]
pub(crate) struct SetUpFlags {
    /// Use this in place of cxagent's own system prompt. Instruction files are still added
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    system_prompt: Option<String>,
    /// The same, from a file
    #[arg(long, value_name = "FILE", value_parser = file_text, conflicts_with = "system_prompt")]
    system_prompt_file: Option<String>,
    /// Add a file's text to the end of the system prompt
    #[arg(long, value_name = "FILE", value_parser = file_text)]
    append_system_prompt_file: Option<String>,
    /// Let the session read and edit this folder too
    #[arg(long, value_name = "DIR")]
    add_dir: Vec<PathBuf>,
    /// Use the Claude Code settings in this file, or this JSON, without asking
    #[arg(long, value_name = "FILE")]
    settings: Vec<String>,
    /// Read only these instructions, skills, agents and Claude Code settings: user, project, local, or "" for none
    #[arg(long, value_name = "LIST", value_parser = sources)]
    setting_sources: Option<Sources>,
    /// More agents, as in '{"reviewer": {"description": "…", "prompt": "…"}}'
    #[arg(long, value_name = "JSON")]
    agents: Vec<String>,
    /// Offer only these built-in tools, such as 'Read,Grep'. "" is none, and default is all
    #[arg(long, value_name = "NAMES")]
    tools: Option<Vec<String>>,
    /// Use no MCP servers but those of --mcp-config
    #[arg(long)]
    strict_mcp_config: bool,
    /// Load the plugin in this folder, and approve it for this run. It may be one for Claude Code
    #[arg(long, value_name = "DIR")]
    plugin_dir: Vec<PathBuf>,
    /// Use no instruction files, memory, skills, agents, hooks, plugins or MCP servers but those that flags name
    #[arg(long)]
    bare: bool,
}

#[derive(Args)]
#[command(next_help_heading = "Scripts")]
pub(crate) struct ScriptFlags {
    /// With stream-json, each line of input is a message or a control request. It implies -p
    #[arg(long, value_name = "FORMAT", value_parser = ["text", "stream-json"])]
    input_format: Option<String>,
    /// Have the model give JSON that fits this schema, as the result's structured_output
    #[arg(long, value_name = "SCHEMA", value_parser = schema, requires = "print")]
    json_schema: Option<Schema>,
    /// Give the new session this id
    #[arg(long, value_name = "UUID", requires = "print")]
    session_id: Option<String>,
    /// With -c or -r, go on in a copy of that session
    #[arg(long, requires = "print")]
    fork_session: bool,
    /// Save no session
    #[arg(long, requires = "print")]
    no_session_persistence: bool,
    /// With stream-json input, send what would ask to the program that drives cxagent
    #[arg(long, value_name = "stdio", value_parser = ["stdio"], hide_possible_values = true, requires = "print")]
    permission_prompt_tool: Option<String>,
    /// With stream-json input, print each message again as its turn begins
    #[arg(long, requires = "print")]
    replay_user_messages: bool,
    // The Agent SDK passes these for options that have no meaning here.
    #[arg(long, hide = true, requires = "print")]
    max_thinking_tokens: Option<String>,
    #[arg(long, hide = true, requires = "print")]
    thinking_display: Option<String>,
    #[arg(long, hide = true, requires = "print")]
    betas: Option<String>,
    #[arg(long, hide = true, requires = "print")]
    include_hook_events: bool,
}

#[derive(Clone)]
struct Sources(Vec<SettingSource>);

fn sources(list: &str) -> Result<Sources, String> {
    let source =
        |name: &str| serde_json::from_value(name.into()).map_err(|_| format!("{name} is not user, project or local"));
    list.split([',', ' ']).filter(|name| !name.is_empty()).map(source).collect::<Result<_, _>>().map(Sources)
}

fn file_text(path: &str) -> Result<String, String> {
    cxagent_os::read_settings_text(path.as_ref()).map_err(|error| error.to_string())
}

fn schema(given: &str) -> Result<Schema, String> {
    if std::path::Path::new(given).is_file() { file_text(given)?.parse() } else { given.parse() }
}

impl SetUpFlags {
    pub(crate) fn add_to(&self, options: &mut Options) {
        options.system_prompt = self.system_prompt.clone().or_else(|| self.system_prompt_file.clone());
        let appended = options.append_system_prompt.take().into_iter().chain(self.append_system_prompt_file.clone());
        options.append_system_prompt = appended.reduce(|first, second| format!("{first}\n\n{second}"));
        options.add_dirs.clone_from(&self.add_dir);
        options.settings.clone_from(&self.settings);
        options.setting_sources = self.setting_sources.clone().map(|sources| sources.0);
        options.agents.clone_from(&self.agents);
        options.tools.clone_from(&self.tools);
        options.strict_mcp_config = self.strict_mcp_config;
        options.plugin_dirs.clone_from(&self.plugin_dir);
        options.bare = self.bare;
    }
}

impl ScriptFlags {
    pub(crate) fn add_to(&self, options: &mut cxagent_headless::Options) {
        options.streams_input = self.input_format.as_deref() == Some("stream-json");
        options.asks_for_permission = self.permission_prompt_tool.is_some();
        options.replays_messages = self.replay_user_messages;
        options.schema.clone_from(&self.json_schema);
        options.session.session_id.clone_from(&self.session_id);
        options.session.fork_session = self.fork_session;
        options.session.no_session_persistence = self.no_session_persistence;
        let unused = [
            ("--max-thinking-tokens", self.max_thinking_tokens.is_some()),
            ("--thinking-display", self.thinking_display.is_some()),
            ("--betas", self.betas.is_some()),
            ("--include-hook-events", self.include_hook_events),
        ];
        let given = unused.into_iter().filter(|(_, is_given)| *is_given);
        options.warnings.extend(given.map(|(flag, _)| format!("{flag} has no effect in cxagent.")));
    }
}
