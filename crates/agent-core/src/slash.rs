//! Slash commands. Each is registered by the crate that owns its subject, and answers with data.

use async_trait::async_trait;
use serde::{Deserialize, Serialize};

use crate::{Session, Suggestion};

/// A command that the user types as `/name arguments`. It may run during a turn.
///
/// It answers through the session: [`show`](Session::show) for a result, [`ask`](Session::ask) for a picker or a
/// form. When the user stops it, its future is dropped.
#[async_trait]
pub trait SlashCommand: Send + Sync {
    /// Its name and help.
    fn spec(&self) -> SlashSpec;

    /// Runs it with the trimmed text after its name.
    async fn run(&self, session: &Session, arguments: &str) -> Result<(), SlashError>;

    /// Completions for the arguments typed so far. Each replaces all of them.
    async fn complete(&self, _session: &Session, _arguments: &str) -> Vec<Suggestion> {
        Vec::new()
    }

    /// Whether a command of the user's or of a plugin may have its name. It is hidden for as long as one does.
    fn gives_way(&self) -> bool {
        false
    }
}

/// What other agents call a slash command, and the line that it stands for here. A command that really has such a
/// name comes first.
pub const SLASH_ALIASES: &[(&str, &str)] = &[
    ("bashes", "tasks"),
    ("branch", "fork"),
    ("clear", "new"),
    ("commands", "help"),
    ("compress", "compact"),
    ("config", "settings"),
    ("continue", "resume"),
    ("cost", "stats"),
    ("jobs", "tasks"),
    ("keys", "help"),
    ("mode", "permissions"),
    ("plugin", "plugins"),
    ("providers", "model"),
    ("reset", "new"),
    ("think", "effort"),
    ("title", "rename"),
    ("trust", "permissions trust"),
    ("usage", "stats"),
];

/// The line that one of [`SLASH_ALIASES`] stands for.
pub fn slash_alias(name: &str) -> Option<&'static str> {
    SLASH_ALIASES.iter().find(|(alias, _)| alias.eq_ignore_ascii_case(name)).map(|(_, line)| *line)
}

/// Why a slash command failed. Its text is shown to the user, so it names the cause and the way out.
pub type SlashError = Box<dyn std::error::Error + Send + Sync>;

/// How a [`SlashCommand`] is listed.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct SlashSpec {
    /// Without the slash.
    pub name: String,
    /// A hint such as `[name]`; may be empty.
    pub arguments: String,
    /// One short line.
    pub summary: String,
}

impl SlashSpec {
    /// A command's listing.
    pub fn new(name: impl Into<String>, arguments: impl Into<String>, summary: impl Into<String>) -> Self {
        Self { name: name.into(), arguments: arguments.into(), summary: summary.into() }
    }
}
