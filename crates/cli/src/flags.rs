//! The command line. One definition gives the parser, the help and the completions.

use std::path::PathBuf;

use agent_core::Mode;
use clap::{Args, Parser, ValueEnum};
use cxagent_headless::{Failure, Format};
use cxagent_runtime::{Options, Resume};

use crate::arguments;
use crate::script_flags::{ScriptFlags, SetUpFlags};

const EXIT_CODES: &str = "Exit codes: 0 answered, 1 failed, 2 usage or config, 3 stopped at a limit, 4 the check failed, 130 and 143 signals.";

/// A coding agent for the terminal. Give it a goal in a folder, and it reads, edits and runs things there.
#[derive(Parser)]
#[command(name = "cxagent", version, after_help = EXIT_CODES, disable_help_subcommand = true, args_override_self = true)]
pub(crate) struct Cli {
    #[command(flatten)]
    pub(crate) run: Flags,
    #[command(subcommand)]
    pub(crate) command: Option<Subcommand>,
}

impl Cli {
    /// With `-p` there are no subcommands, so that a goal may be a word such as `stats`.
    pub(crate) fn from_arguments() -> Self {
        let mut words: Vec<_> = std::env::args_os().collect();
        if arguments::is_headless(&words) {
            return Self { run: Flags::parse_from(arguments::tidy(words)), command: None };
        }
        let mut cli = Self::parse();
        if matches!(cli.command, Some(Subcommand::Acp(_))) {
            // The run's flags may stand on either side of the word.
            let at = words.iter().skip(1).position(|word| word == "acp");
            words.remove(at.map_or(0, |at| at + 1));
            cli.run = Flags::parse_from(words);
        }
        cli
    }
}

#[derive(Parser)]
#[command(name = "cxagent", version, about = None, after_help = EXIT_CODES, args_override_self = true)]
pub(crate) struct Flags {
    /// What to do
    #[arg(value_name = "GOAL")]
    goal: Vec<String>,
    /// Run one goal without the interactive app, and print the answer. Piped input goes under the goal, or is the goal
    #[arg(short, long)]
    pub(crate) print: bool,
    /// Continue this folder's newest session
    #[arg(short = 'c', long = "continue", conflicts_with = "resume")]
    continue_newest: bool,
    /// Continue the session whose id begins with ID; with no ID, choose from a list
    #[arg(short, long, value_name = "ID")]
    pub(crate) resume: Option<Option<String>>,
    /// List this folder's sessions, or all: id, date, tokens, title, state
    #[arg(long, value_name = "all", num_args = 0..=1, default_missing_value = "here", hide_possible_values = true)]
    pub(crate) sessions: Option<SessionScope>,
    /// List the models that --model can name, with window and price. Words after it search the list
    #[arg(long)]
    pub(crate) list_models: bool,
    /// The app's colours, such as dark or light
    #[arg(long, value_name = "NAME")]
    pub(crate) theme: Option<String>,
    /// Also start the web server in the background, and show its link
    #[arg(long, conflicts_with = "print")]
    pub(crate) web: bool,
    /// Keep config and data in this folder
    #[arg(long, value_name = "DIR", global = true)]
    pub(crate) config_dir: Option<PathBuf>,
    /// Use the MCP servers in this file, or this JSON, for this run
    #[arg(long, value_name = "FILE", global = true)]
    mcp_config: Vec<String>,
    /// Show each step on stderr, and write details to logs/cxagent.log in the data folder
    #[arg(long, global = true)]
    pub(crate) verbose: bool,

    /// A provider's name or a unique prefix of it, or PROVIDER:MODEL. With --local, a GGUF file or OWNER/REPO[:QUANT]
    #[arg(long, value_name = "NAME", help_heading = "Model")]
    model: Option<String>,
    /// Run a model on this machine, with no account or key. Asks before it downloads one
    #[arg(long, conflicts_with = "mock", help_heading = "Model")]
    local: bool,
    /// Agree to download a local model and llama.cpp, if they are missing
    #[arg(long, help_heading = "Model")]
    allow_download: bool,
    /// The reasoning effort
    #[arg(long, visible_alias = "effort", value_name = "LEVEL", help_heading = "Model")]
    thinking: Option<String>,
    /// Go on with this model when the service is down or its quota is spent. Several have commas between them
    #[arg(long, value_name = "NAME", conflicts_with = "mock", help_heading = "Model")]
    fallback_model: Option<String>,
    /// Stop once this run has cost this many US dollars
    #[arg(long, value_name = "N", value_parser = dollars, help_heading = "Model")]
    max_budget_usd: Option<f64>,
    /// Use a fake model with fixed replies, to try the app
    #[arg(long, conflicts_with = "model", help_heading = "Model")]
    mock: bool,
    /// Whether the agent may start workers (sub-agents)
    #[arg(long, value_name = "MODE", default_value = "fan-out", help_heading = "Model")]
    mode: Delegation,
    /// Stop a turn after this many model requests. 0 means no limit
    #[arg(long, value_name = "N", help_heading = "Model")]
    max_turns: Option<u64>,
    /// Run this check when a turn has changed files, and send a failure back to the model
    #[arg(long, value_name = "COMMAND", help_heading = "Model")]
    verify: Option<String>,
    /// Add text to the end of the system prompt
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true, help_heading = "Model")]
    append_system_prompt: Option<String>,

    /// Work in a private copy of the folder, until /land or /discard
    #[arg(long, value_name = "NAME", num_args = 0..=1, default_missing_value = "", help_heading = "Walking away")]
    worktree: Option<String>,
    /// Make up to N attempts at the goal, each in a private copy, and land the best
    #[arg(long, value_name = "N", help_heading = "Walking away")]
    tries: Option<u32>,
    /// If no attempt passes the check, make one more with this model
    #[arg(long, value_name = "MODEL", help_heading = "Walking away")]
    escalate: Option<String>,

    /// Load this plugin, or the one in a folder such as ./dist, and approve it for this run. `none` loads no others
    #[arg(long, value_name = "NAME")]
    plugin: Vec<String>,

    #[command(flatten)]
    gate: GateFlags,
    #[command(flatten)]
    set_up: SetUpFlags,
    #[command(flatten)]
    script: ScriptFlags,
    /// What -p prints
    #[arg(long, value_name = "FORMAT", default_value = "text", requires = "print", help_heading = "Output")]
    output_format: OutputFormat,
    /// With stream-json, also print the pieces of each reply as they arrive
    #[arg(long, requires = "print", help_heading = "Output")]
    include_partial_messages: bool,
    /// Exit 4 unless a turn that changed files ends proved: a test fails without the change and passes with it
    #[arg(long, requires = "print", help_heading = "Output")]
    require_proof: bool,
}

#[derive(Args)]
#[command(next_help_heading = "Permissions")]
pub(crate) struct GateFlags {
    /// Trust this folder for this run
    #[arg(long)]
    trust: bool,
    /// Use the project's own settings (hooks, MCP servers, rules) for this run without asking
    #[arg(long)]
    trust_project_settings: bool,
    /// always-ask, accept-edits, plan, auto, dont-ask or bypass
    #[arg(long, value_name = "MODE")]
    permission_mode: Option<Mode>,
    /// The same as --permission-mode bypass
    #[arg(long, conflicts_with = "permission_mode")]
    dangerously_skip_permissions: bool,
    /// Run commands confined by the kernel
    #[arg(long)]
    sandbox: bool,
    /// Allow these for this run, such as 'run_shell(cargo test *),write_file'
    #[arg(long = "allowedTools", alias = "allowed-tools", value_name = "RULES")]
    allowed_tools: Vec<String>,
    /// Refuse these for this run
    #[arg(long = "disallowedTools", alias = "disallowed-tools", value_name = "RULES")]
    disallowed_tools: Vec<String>,
}

#[derive(clap::Subcommand)]
pub(crate) enum Subcommand {
    #[command(about = "Serve an editor through the Agent Client Protocol, on standard input and output")]
    #[command(mut_args = hide_from_acp)]
    Acp(Box<Flags>),
    /// Print a session as Markdown or JSON
    Export {
        /// The session's id, or a unique prefix of it
        id: String,
        /// What to print
        #[arg(long, default_value = "markdown")]
        format: ExportFormat,
    },
    /// End a session that is running, with its turn and its commands
    Stop {
        /// The session's id, or a unique prefix of it
        id: String,
    },
    /// Serve every session to a browser and to scripts
    Web(Box<crate::web::WebCommand>),
    /// Take back the last turn's changes to files. Exits 1 if a file had to be kept
    Undo {
        /// A session's id, or a unique prefix of it; by default this folder's newest
        id: Option<String>,
        /// Bring back what the last undo took back
        #[arg(long)]
        redo: bool,
    },
    /// Show tokens, cost, tool use and permission questions
    Stats(StatsOptions),
    /// Check the config, providers, MCP servers, plugins, sandbox, git and terminal. Exits 1 on a failure
    Doctor(crate::doctor::DoctorOptions),
    /// Write, try, publish and install plugins
    Plugin(Box<crate::plugin::PluginCommand>),
    /// Add, list and remove MCP servers, and sign in to them
    #[command(subcommand)]
    Mcp(crate::mcp::McpCommand),
    /// List, remove and run scheduled jobs
    #[command(subcommand)]
    Schedule(crate::schedule::ScheduleCommand),
    /// Check what the permission rules say about a command, without running it
    #[command(subcommand)]
    Permissions(PermissionsCommand),
    /// Print a completion script for a shell
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
    /// Print a reference page as Markdown, or the man page
    Reference {
        /// The page
        page: crate::reference::Page,
    },
}

fn dollars(text: &str) -> Result<f64, &'static str> {
    let amount = text.trim().trim_start_matches('$').parse().ok();
    amount.filter(|amount: &f64| amount.is_finite() && *amount > 0.0).ok_or("give an amount above 0, such as 2.50")
}

/// An editor opens the sessions and shows the results, so only the flags that shape a session are listed.
fn hide_from_acp(flag: clap::Arg) -> clap::Arg {
    const UNUSED: [&str; 8] = ["goal", "print", "continue_newest", "resume", "sessions", "list_models", "theme", "web"];
    let is_unused =
        UNUSED.contains(&flag.get_id().as_str()) || matches!(flag.get_help_heading(), Some("Output" | "Scripts"));
    if is_unused { flag.hide(true) } else { flag }
}

#[derive(Args)]
pub(crate) struct StatsOptions {
    /// session (the newest here), project, today, week, month, all, days such as 14d, or a session's id
    #[arg(default_value = "project")]
    pub(crate) scope: String,
    /// Print JSON
    #[arg(long)]
    pub(crate) json: bool,
}

#[derive(clap::Subcommand)]
pub(crate) enum PermissionsCommand {
    /// Print whether a shell command would run, ask or be refused, and why
    Explain {
        /// The whole command, as one argument
        #[arg(allow_hyphen_values = true)]
        command: String,
        #[command(flatten)]
        gate: GateFlags,
    },
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub(crate) enum SessionScope {
    #[value(hide = true)]
    Here,
    All,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Delegation {
    Single,
    FanOut,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum OutputFormat {
    Text,
    Json,
    StreamJson,
}

#[derive(Clone, Copy, ValueEnum)]
pub(crate) enum ExportFormat {
    #[value(alias = "md")]
    Markdown,
    Json,
}

impl Flags {
    pub(crate) fn goal(&self) -> Option<String> {
        let words = self.goal_after_worktree().into_iter().chain(self.goal.iter().map(String::as_str));
        Some(words.collect::<Vec<_>>().join(" ")).filter(|goal| !goal.trim().is_empty())
    }

    /// In `--worktree "fix the test"` the value is the goal, since no name has a space.
    fn goal_after_worktree(&self) -> Option<&str> {
        self.worktree.as_deref().filter(|value| value.contains(char::is_whitespace))
    }

    pub(crate) fn headless_options(&self) -> cxagent_headless::Options {
        let mut options = cxagent_headless::Options::new(self.session_options());
        options.goal = self.goal();
        options.format = match self.output_format {
            OutputFormat::Text => Format::Text,
            OutputFormat::Json => Format::Json,
            OutputFormat::StreamJson => Format::StreamJson,
        };
        options.partial_messages = self.include_partial_messages;
        options.verbose = self.verbose;
        self.script.add_to(&mut options);
        options
    }

    pub(crate) fn acp_options(&self) -> Result<Options, Failure> {
        let picks_session = self.resume.is_some() || self.sessions.is_some() || self.continue_newest;
        if picks_session || self.goal().is_some() || self.list_models {
            return Err(Failure::usage("With acp the editor opens the sessions and sends the goals. See acp --help."));
        }
        Ok(self.session_options())
    }

    pub(crate) fn session_options(&self) -> Options {
        let mut options = Options::new(".");
        options.config_dir = self.config_dir.clone();
        options.mcp_configs = self.mcp_config.clone();
        options.resume = match &self.resume {
            Some(Some(id)) => Resume::Id(id.clone()),
            _ if self.continue_newest => Resume::Newest,
            _ => Resume::New,
        };
        options.model = self.model.clone();
        // The Agent SDK's words.
        options.thinking =
            self.thinking.as_ref().filter(|level| *level != "adaptive").map(|level| level.replace("disabled", "off"));
        options.fallback_model = self.fallback_model.clone();
        options.max_budget_usd = self.max_budget_usd;
        options.mock = self.mock;
        options.local = self.local;
        options.allow_download = self.allow_download;
        options.plugins = self.plugin.clone();
        options.single_agent = self.mode == Delegation::Single;
        options.max_steps = self.max_turns;
        options.verify = self.verify.clone();
        options.worktree =
            if self.goal_after_worktree().is_some() { Some(String::new()) } else { self.worktree.clone() };
        options.tries = self.tries;
        options.escalate = self.escalate.clone();
        options.require_proof = self.require_proof;
        options.append_system_prompt = self.append_system_prompt.clone();
        options.schedule_program = std::env::current_exe().ok();
        self.gate.add_to(&mut options);
        self.set_up.add_to(&mut options);
        options
    }
}

impl GateFlags {
    pub(crate) fn add_to(&self, options: &mut Options) {
        options.trust |= self.trust;
        options.trust_project_settings |= self.trust_project_settings;
        options.sandbox |= self.sandbox;
        options.mode =
            self.dangerously_skip_permissions.then_some(Mode::Bypass).or(self.permission_mode).or(options.mode);
        options.allowed_tools.extend(self.allowed_tools.iter().cloned());
        options.disallowed_tools.extend(self.disallowed_tools.iter().cloned());
    }
}
