//! Permissions. A tool describes a call as effects; the gate judges effects, not tool names.

use std::fmt;
use std::net::{IpAddr, SocketAddr};
use std::path::{Path, PathBuf};
use std::str::FromStr;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};

use crate::{Agent, Origin};

/// Decides about every call of every agent. The loop does the asking.
#[async_trait]
pub trait Gate: Send + Sync {
    /// Judges one call.
    async fn judge(&self, request: &GateRequest<'_>) -> Verdict;

    /// The user answered "always" with this choice from [`Verdict::Ask`]. The error says why it could not be kept.
    fn remember(&self, _rules: &[String]) -> Result<(), String> {
        Ok(())
    }

    /// Whether a search below `root`, which this gate has passed, may show `path`. Called for every file that a
    /// search meets. It must be false for a file that `agent` could not read without a question of its own.
    fn may_reveal(&self, _agent: &Agent, _root: &Path, _path: &Path) -> bool {
        true
    }
}

/// One call, as a [`Gate`] sees it.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub struct GateRequest<'a> {
    /// Who calls. It knows the mode, the working folder and the user's request.
    pub agent: &'a Agent,
    /// The tool's own name, for rules that name it.
    pub tool: &'a str,
    /// The other names that the tool declares. A rule that names one of them names the tool.
    pub aliases: &'a [String],
    /// All that the call would do.
    pub effects: &'a [Effect],
    /// An extension vouches for the call. That may spare an ordinary question, never a denial or a protected path.
    pub vouched: bool,
}

impl<'a> GateRequest<'a> {
    /// A call that nobody vouches for.
    pub fn new(agent: &'a Agent, tool: &'a str, effects: &'a [Effect]) -> Self {
        Self { agent, tool, aliases: &[], effects, vouched: false }
    }
}

/// Something that a call would do.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Effect {
    /// Read this file, or list or search this folder. The path is absolute; the gate resolves links.
    Read(
        #[serde(with = "crate::any_path")]
        #[cfg_attr(feature = "json-schema", schemars(with = "crate::any_path::Schema"))]
        PathBuf,
    ),
    /// Create, change or remove this file. The path is absolute; the gate resolves links.
    Write(
        #[serde(with = "crate::any_path")]
        #[cfg_attr(feature = "json-schema", schemars(with = "crate::any_path::Schema"))]
        PathBuf,
    ),
    /// Run this shell command in the agent's folder, in the sandbox if there is one.
    Run(String),
    /// Run this shell command outside the sandbox.
    RunUnsandboxed(String),
    /// Send a request to this host.
    Reach(String),
    /// Run code whose effects cannot be described.
    Use(ToolUse),
    /// Give the command of the same call a terminal that can be typed into.
    Terminal,
    /// Type into a job's terminal.
    Type(Typing),
    /// Let a command in the sandbox connect to a host outside it.
    Connect(HostConnection),
}

impl Effect {
    /// The effect as a question shows it. Front ends of the first release cannot read a question with any other.
    pub(crate) fn in_released_terms(self) -> Option<Self> {
        match self {
            Self::Terminal => None,
            Self::Connect(connection) => Some(Self::Reach(connection.to_string())),
            Self::Type(typing) => {
                let description = format!("type into {} ({})", typing.job, typing.command);
                Some(Self::Use(ToolUse { description, ..ToolUse::default() }))
            }
            effect => Some(effect),
        }
    }
}

/// A connection that a command in the sandbox is waiting for.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct HostConnection {
    /// The name or address that it asked for, in lower case. An IPv6 address has its brackets.
    pub host: String,
    /// The TCP port.
    pub port: u16,
    /// Where the host leads, if that is not on the public internet. Then this address is what is judged.
    pub private_address: Option<IpAddr>,
}

impl HostConnection {
    /// A connection to a host whose address is not known yet.
    pub fn new(host: impl Into<String>, port: u16) -> Self {
        Self { host: host.into(), port, private_address: None }
    }
}

impl fmt::Display for HostConnection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.private_address {
            Some(address) => SocketAddr::new(address, self.port).fmt(f),
            None if [80, 443].contains(&self.port) => f.write_str(&self.host),
            None => write!(f, "{}:{}", self.host, self.port),
        }
    }
}

/// Text that would be typed into a running job.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct Typing {
    /// The job's id, which a session never uses twice.
    pub job: String,
    /// The command that the job runs.
    pub command: String,
    /// What would be typed.
    pub text: String,
    /// The job runs in the sandbox.
    pub confined: bool,
}

/// A call that is judged as a whole, such as one to a plugin or an MCP server.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct ToolUse {
    /// Whose code runs.
    pub origin: Origin,
    /// What the user is asked to allow, such as `run 'open' from the 'browser' plugin`.
    pub description: String,
    /// What "always" is limited to, such as a site.
    pub scope: Option<String>,
    /// The call changes nothing, so plan mode need not refuse it.
    pub read_only: bool,
    /// It needs no question: the user approved it when its source was loaded. Rules and plan mode still apply.
    pub approved: bool,
    /// "Always" must not be offered, and no allow rule covers it.
    pub once_only: bool,
}

/// A [`Gate`]'s answer.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Verdict {
    /// Run it.
    Allow(Clearance),
    /// Ask the user; refuse if nobody is there.
    Ask {
        /// Why it asks.
        reason: String,
        /// The real paths that the question is about.
        paths: Vec<PathBuf>,
        /// The ways to answer "always", narrowest first. Each is the exact rules that it would add.
        always: Vec<Vec<String>>,
    },
    /// Refuse it.
    Deny {
        /// [`Ground::Rule`] or [`Ground::Mode`].
        ground: Ground,
        /// Why, in words for the user and the model.
        reason: String,
    },
}

/// The terms on which a call may run.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Clearance {
    /// Why it passed.
    pub ground: Ground,
    /// Variables that a command must get, because the verdict counted on them.
    pub env: Vec<(String, String)>,
    /// The gate found that the call only looks, so nothing need be saved before it or checked after it.
    pub read_only: bool,
}

impl Clearance {
    /// A clearance with no conditions.
    pub fn new(ground: Ground) -> Self {
        Self { ground, env: Vec::new(), read_only: false }
    }
}

/// What a decision rested on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Ground {
    /// The permission mode.
    Mode,
    /// An allow or deny rule.
    Rule,
    /// The classifier model.
    Classifier,
    /// The command runs confined.
    Sandbox,
    /// An extension, such as a hook.
    Extension,
    /// The user was asked.
    Asked,
    /// It would have asked, and nobody was there.
    Unattended,
    /// The user started the call.
    User,
}

/// How much passes without a question, in a trusted folder.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Mode {
    /// Reads and look-only commands pass; every write asks.
    #[default]
    AlwaysAsk,
    /// Writes inside the folder pass too.
    AcceptEdits,
    /// Only reads and look-only commands; the rest is refused.
    Plan,
    /// As `AcceptEdits`, and a classifier model may pass commands.
    Auto,
    /// As `AlwaysAsk`, but what would ask is refused.
    DontAsk,
    /// Everything passes but deny rules and file-tool writes to protected paths.
    Bypass,
}

impl Mode {
    /// Every mode.
    pub const ALL: &[Mode] = &[Self::AlwaysAsk, Self::AcceptEdits, Self::Plan, Self::Auto, Self::DontAsk, Self::Bypass];

    /// Its name in flags, files and on screen.
    pub fn name(self) -> &'static str {
        self.spellings()[0]
    }

    fn spellings(self) -> &'static [&'static str] {
        match self {
            Self::AlwaysAsk => &["always-ask", "default", "manual"],
            Self::AcceptEdits => &["accept-edits", "acceptEdits", "auto-accept"],
            Self::Plan => &["plan"],
            Self::Auto => &["auto"],
            Self::DontAsk => &["dont-ask", "dontAsk"],
            Self::Bypass => &["bypass", "bypassPermissions"],
        }
    }
}

impl fmt::Display for Mode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl FromStr for Mode {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let spelt = |mode: &&Mode| mode.spellings().iter().any(|name| name.eq_ignore_ascii_case(text.trim()));
        Self::ALL.iter().find(spelt).copied().ok_or_else(|| {
            let names: Vec<_> = Self::ALL.iter().map(|mode| mode.name()).collect();
            format!("'{text}' is not a permission mode. Use one of: {}", names.join(", "))
        })
    }
}

/// A gate that passes everything. For tools that you wrote and trust.
#[derive(Clone, Copy, Debug, Default)]
#[expect(clippy::exhaustive_structs, reason = "it has no settings")]
pub struct AllowAll;

#[async_trait]
impl Gate for AllowAll {
    async fn judge(&self, _: &GateRequest<'_>) -> Verdict {
        Verdict::Allow(Clearance::new(Ground::Mode))
    }
}

/// The gate of a session that was given none: a call with no effects passes, and every other call asks.
#[derive(Clone, Copy, Debug, Default)]
#[expect(clippy::exhaustive_structs, reason = "it has no settings")]
pub struct AskForEffects;

#[async_trait]
impl Gate for AskForEffects {
    async fn judge(&self, request: &GateRequest<'_>) -> Verdict {
        if request.effects.is_empty() {
            return Verdict::Allow(Clearance::new(Ground::Mode));
        }
        Verdict::Ask { reason: "every call with effects asks".into(), paths: Vec::new(), always: Vec::new() }
    }
}
