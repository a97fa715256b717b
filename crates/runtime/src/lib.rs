//! A fully equipped cxagent session from the user's config: models, tools, the gate, the log and slash commands.
//!
//! Fill in [`Options`] and call [`start`]. To add tools or extensions of your own, use [`start_with`].
//! `examples/equipped_session.rs` runs one goal.
//!
//! The Cargo features `grammars`, `pdf`, `mcp`, `plugins` and `local` are on by default. Without one, its dependencies
//! are not built, and a config that uses it is told so.

mod claude_settings;
mod config;
pub mod control;
pub mod doctor;
mod equipment;
mod folders;
mod hooks;
pub mod host;
mod key_mask;
mod left_out;
#[cfg(feature = "mcp")]
pub mod mcp;
mod models;
mod notifications;
mod opening;
mod options;
#[cfg(feature = "plugins")]
mod plugins;
mod project;
mod project_file;
mod push;
mod queries;
mod safeguards;
pub mod schedule;
mod settings;
mod skills;
mod start;
mod status;
mod stop;
mod stop_lock;
mod survey;
mod walk_away;
mod web;
pub mod web_server;
mod workers;

pub use config::ConfigError;
pub use config::schema::{ConfigKey, config_keys};
pub use folders::Folders;
pub use models::ListedModel;
pub use options::{Options, Resume, SettingSource};
#[cfg(feature = "plugins")]
pub use plugins::plugin_shelf;
pub use queries::{Appearance, appearance, explain_command, list_models, spawner};
pub use start::{start, start_with};
pub use stop::stop_session;
pub use stop_lock::StopLock;

/// Serves a plugin or reads a PDF and exits, if this process was started for that; otherwise returns at once.
///
/// Call it on the first line of `main`, before any runtime or thread is started.
pub fn run_helper_if_asked() {
    #[cfg(feature = "plugins")]
    cxagent_plugins::run_helper_if_asked();
    cxagent_tools::read_pdf_if_asked();
}

/// Why a session could not be started. Its text names the cause and the way out.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A config file is wrong.
    #[error(transparent)]
    Config(#[from] ConfigError),
    /// An option is wrong, or there is no model.
    #[error("{0}")]
    Usage(String),
    /// The scheduled jobs cannot be read or changed.
    #[error(transparent)]
    Schedule(#[from] schedule::Error),
    /// A folder or a session's log cannot be used.
    #[error(transparent)]
    Io(#[from] std::io::Error),
}

#[cfg(doctest)]
#[doc = include_str!("../../../docs/embedding.md")]
struct EmbeddingGuide;
