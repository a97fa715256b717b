//! Watching a job that has a terminal, and typing into it.

use serde::{Deserialize, Serialize};

/// What the user wants to do with a job's terminal.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct TerminalRequest {
    /// The job's id. Empty means the newest job that has a terminal.
    pub job: String,
    /// What to do.
    pub action: TerminalAction,
}

impl TerminalRequest {
    /// A request about this job.
    pub fn new(job: impl Into<String>, action: TerminalAction) -> Self {
        Self { job: job.into(), action }
    }
}

/// See [`TerminalRequest`].
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum TerminalAction {
    /// Send its screen, now and whenever it changes.
    #[default]
    Watch,
    /// Stop sending it. This also hands the job back.
    Unwatch,
    /// The user types from now on, and the model cannot.
    TakeOver,
    /// The model may type again.
    HandBack,
    /// Type this. It takes the job over.
    Type(String),
    /// Give the terminal this size.
    Resize(TerminalSize),
}

/// The size of a terminal, in cells.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct TerminalSize {
    /// Its width.
    pub columns: u16,
    /// Its height.
    pub rows: u16,
}

impl TerminalSize {
    /// A size of this width and height.
    pub fn new(columns: u16, rows: u16) -> Self {
        Self { columns, rows }
    }
}

/// The whole screen of a job's terminal.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct TerminalScreen {
    /// The job's id.
    pub job: String,
    /// The command that it runs.
    pub command: String,
    /// The screen's size.
    pub size: TerminalSize,
    /// The text and escape sequences that draw it. Give them to an emulator, never to the user's own terminal.
    pub contents: String,
    /// The user has taken the job over.
    pub taken_over: bool,
    /// How the job ended, or why there is no such job.
    pub ended: Option<String>,
}
