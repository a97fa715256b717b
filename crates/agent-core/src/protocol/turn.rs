//! What a turn comes to.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Evidence, Ledger, Proof, is_default};

/// The account of one turn. Its workers' spend, changes and denials are part of it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct TurnReport {
    /// How it ended.
    pub outcome: Outcome,
    /// Why, with the way out, unless it was answered.
    #[serde(skip_serializing_if = "is_default")]
    pub reason: String,
    /// What ended it, where the outcome alone does not say.
    #[serde(skip_serializing_if = "is_default")]
    pub cause: Option<EndCause>,
    /// The model's last text.
    pub answer: String,
    /// The agent's own requests.
    pub steps: u64,
    /// The agent's own calls.
    pub calls: u64,
    /// How long it took.
    pub millis: u64,
    /// What it spent.
    pub ledger: Ledger,
    /// The files that it changed, in the order of their first change.
    #[serde(skip_serializing_if = "is_default", with = "crate::any_path::list")]
    #[cfg_attr(feature = "json-schema", schemars(with = "Vec<crate::any_path::Schema>"))]
    pub changed: Vec<PathBuf>,
    /// The calls that were not permitted.
    #[serde(skip_serializing_if = "is_default")]
    pub denials: Vec<Denial>,
    /// Whether the changes were checked.
    pub verification: Verification,
    /// The command that the verdict comes from.
    #[serde(skip_serializing_if = "is_default")]
    pub verified_by: Option<String>,
    /// The ids of the calls, such as commands, during which files changed that nothing then checked.
    #[serde(skip_serializing_if = "is_default")]
    pub unverified_calls: Vec<String>,
    /// What the tests showed.
    #[serde(skip_serializing_if = "is_default")]
    pub evidence: Evidence,
    /// The private copy that it worked in, if it left the user's folder alone.
    #[serde(skip_serializing_if = "is_default")]
    pub private_copy: Option<CopyPlace>,
    /// The attempts at it, if it was made several times.
    #[serde(skip_serializing_if = "is_default")]
    pub tries: Vec<Attempt>,
}

/// Where a private copy of the user's folder is.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct CopyPlace {
    /// What `/land` and `/discard` know it by.
    pub name: String,
    /// What stands for the session's folder in it.
    #[serde(with = "crate::any_path")]
    #[cfg_attr(feature = "json-schema", schemars(with = "crate::any_path::Schema"))]
    pub folder: PathBuf,
    /// Its branch in the user's repository, if there is one.
    pub branch: Option<String>,
}

/// One of several attempts at a turn.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct Attempt {
    /// The model's id.
    pub model: String,
    /// How it ended.
    pub outcome: Outcome,
    /// Whether its changes were checked.
    pub verification: Verification,
    /// What the tests showed.
    pub proof: Proof,
    /// Its changes reached the user's folder.
    pub chosen: bool,
    /// What `/land` knows its changes by, if they were kept.
    pub kept_as: Option<String>,
}

/// How a turn ended.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Outcome {
    /// The model gave its final answer.
    #[default]
    Answered,
    /// The user stopped it.
    Stopped,
    /// It reached its cap on steps.
    StepLimit,
    /// It reached another limit, or repeated itself without progress.
    Limit,
    /// The project's check kept failing.
    CheckFailed,
    /// The model or the log could not be used.
    Failed,
    /// The process died.
    Interrupted,
}

/// What ended a turn, in more detail than its [`Outcome`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum EndCause {
    /// The limit on tokens.
    TokenLimit,
    /// The limit on tool calls.
    CallLimit,
    /// The limit on the time that tools take.
    TimeLimit,
    /// The model repeated itself without progress.
    Repeating,
    /// The model's answer was cut off at its output limit, again and again.
    OutputLimit,
    /// A hook said to stop.
    Hook,
    /// The model, or the server's content filter, refused the request.
    Refused,
    /// The model said that it could not do the job.
    GaveUp,
    /// The configured check could not be started.
    CheckCannotStart,
    /// The limit on cost.
    CostLimit,
    /// A cause that a later version knows.
    #[serde(other)]
    Other,
}

impl EndCause {
    /// The outcome of a turn that this ended.
    pub fn outcome(self) -> Outcome {
        match self {
            Self::TokenLimit | Self::CallLimit | Self::TimeLimit | Self::Repeating | Self::OutputLimit | Self::Hook => {
                Outcome::Limit
            }
            Self::CostLimit => Outcome::Limit,
            Self::Refused | Self::GaveUp | Self::Other => Outcome::Failed,
            Self::CheckCannotStart => Outcome::CheckFailed,
        }
    }
}

/// Whether a turn's changes were checked, going by what really ran.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Verification {
    /// No file changed.
    #[default]
    Unchanged,
    /// Files changed, and no check ran after the last change.
    Unverified,
    /// A check passed after the last change.
    Passed,
    /// The last check failed.
    Failed,
}

/// A call that was not permitted.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct Denial {
    /// The call's id.
    pub call: String,
    /// The tool's own name.
    pub tool: String,
    /// What it would have worked on.
    pub subject: String,
    /// Its arguments.
    pub arguments: Value,
}

/// What a compaction did.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct Compaction {
    /// The context's tokens before.
    pub before: u64,
    /// And after.
    pub after: u64,
    /// Messages gave way to a summary; otherwise old results were only shortened.
    pub summarised: bool,
}

/// An item of the checklist.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct Todo {
    /// What is to be done.
    pub text: String,
    /// How far it is.
    pub status: TodoStatus,
}

impl Todo {
    /// An item in this state.
    pub fn new(text: impl Into<String>, status: TodoStatus) -> Self {
        Self { text: text.into(), status }
    }
}

impl std::fmt::Display for Todo {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let status = match self.status {
            TodoStatus::Pending => "pending",
            TodoStatus::InProgress => "in_progress",
            TodoStatus::Completed => "completed",
        };
        write!(f, "[{status}] {}", self.text)
    }
}

/// How far a [`Todo`] is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum TodoStatus {
    /// Not begun.
    #[default]
    Pending,
    /// Being worked on.
    InProgress,
    /// Done.
    Completed,
}
