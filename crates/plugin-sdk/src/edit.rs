//! Checking the agent's edits, for a plugin whose sidecar says `"checksEdits": true`.

use std::path::PathBuf;

use serde_json::Value;

/// The tool name with which `gate` and `invoke` are called just before an edit. The arguments are an [`Edit`].
pub const BEFORE_EDIT: &str = "cxagent.beforeEdit";
/// The tool name with which `invoke` is called just after it. Answer with [`Output::problem`](crate::Output::problem).
pub const AFTER_EDIT: &str = "cxagent.afterEdit";

/// One call of an editing tool.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Edit {
    /// The same before and after. Several workers may edit at once.
    pub id: String,
    /// Absolute. Before the edit, the files that it may change; after it, those that it did change.
    pub paths: Vec<PathBuf>,
    /// Before the edit, the lines that it will change, as the hunks of a unified diff. May be empty.
    pub diff: String,
}

impl Edit {
    /// Reads the arguments of [`BEFORE_EDIT`] or [`AFTER_EDIT`].
    pub fn from_arguments(arguments: &Value) -> Self {
        let text = |key: &str| arguments[key].as_str().unwrap_or_default().to_owned();
        let paths = arguments["paths"].as_array().into_iter().flatten().filter_map(Value::as_str);
        Self { id: text("id"), paths: paths.map(PathBuf::from).collect(), diff: text("diff") }
    }
}

/// An error that an edit brought in.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Problem {
    /// Absolute, or from the call's working directory.
    pub path: PathBuf,
    /// From 1.
    pub line: usize,
    /// In characters, from 1.
    pub column: usize,
    /// What is wrong, on one line.
    pub message: String,
}

impl Problem {
    /// An error at this place.
    pub fn new(path: impl Into<PathBuf>, line: usize, column: usize, message: impl Into<String>) -> Self {
        Self { path: path.into(), line, column, message: message.into() }
    }
}
