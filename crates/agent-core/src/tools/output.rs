//! What a tool returns.

use std::path::PathBuf;

use serde_json::Value;

use crate::{Detail, Image, ResultFacts};

/// The result of a call that ran.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct ToolOutput {
    /// For the model. The loop cuts it to [`CallContext::result_limit`](crate::CallContext::result_limit).
    pub text: String,
    /// For the model, too.
    pub images: Vec<Image>,
    /// It ran and failed, as a command with a non-zero exit code does.
    pub failed: bool,
    /// A few words for its row, such as `+1 −1` or `exit 101`.
    pub summary: String,
    /// What an opened row shows in place of `text`.
    pub detail: Option<Detail>,
    /// The real paths of the files that it wrote.
    pub changed: Vec<PathBuf>,
    /// It looked at something that is still going on, so repeating it is polling and not a loop.
    pub polling: bool,
    /// Facts for extensions, such as a command's `exitCode`. Never stored or sent.
    pub data: Value,
    /// What `text` says, as data.
    pub facts: ResultFacts,
}

impl ToolOutput {
    /// A successful result.
    pub fn new(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }

    /// Sets the words for its row.
    pub fn summary(self, summary: impl Into<String>) -> Self {
        Self { summary: summary.into(), ..self }
    }
}

/// Why a call could not be done. Write it so that a small model's next call can be right.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{text}")]
pub struct ToolError {
    text: String,
    facts: Box<ResultFacts>,
}

impl ToolError {
    /// An error with this text for the model.
    pub fn new(text: impl Into<String>) -> Self {
        Self { text: text.into(), facts: Box::default() }
    }

    /// An error about a path that does not exist.
    pub fn not_found(text: impl Into<String>) -> Self {
        Self { facts: Box::new(ResultFacts { not_found: true, ..ResultFacts::default() }), ..Self::new(text) }
    }

    pub(crate) fn denied(text: String, user_remark: Option<String>) -> Self {
        Self { text, facts: Box::new(ResultFacts { denied: true, user_remark, ..ResultFacts::default() }) }
    }
}

impl From<String> for ToolError {
    fn from(text: String) -> Self {
        Self::new(text)
    }
}

impl From<&str> for ToolError {
    fn from(text: &str) -> Self {
        Self::new(text)
    }
}

impl From<serde_json::Error> for ToolError {
    fn from(error: serde_json::Error) -> Self {
        Self::new(format!("The arguments do not fit this tool: {error}. Correct them and call it again."))
    }
}

impl From<ToolError> for ToolOutput {
    fn from(error: ToolError) -> Self {
        Self { failed: true, facts: *error.facts, ..Self::new(error.text) }
    }
}
