//! What a plugin answers with.

use std::path::Path;

use serde_json::{Map, Value, json};

use crate::Problem;

/// The result of a tool.
#[derive(Clone, Debug, PartialEq)]
pub struct Output {
    error: Option<String>,
    fields: Map<String, Value>,
}

impl Output {
    /// A success, with the text that the model reads.
    pub fn text(content: impl Into<String>) -> Self {
        Self { error: None, fields: Map::new() }.with("content", content.into())
    }

    /// A tool that ran and failed. Returning an error from `invoke` does the same.
    pub fn failure(message: impl Into<String>) -> Self {
        Self { error: Some(message.into()), fields: Map::new() }
    }

    /// Adds an image for the model, such as `image/png`, in standard Base64.
    pub fn image(self, media_type: &str, base64: impl Into<String>) -> Self {
        self.push("images", json!({"mediaType": media_type, "base64": base64.into()}))
    }

    /// Adds an error that an edit brought in, in answer to [`AFTER_EDIT`](crate::AFTER_EDIT).
    pub fn problem(self, problem: Problem) -> Self {
        let Problem { path, line, column, message } = problem;
        self.push(
            "problems",
            json!({"path": path.to_string_lossy(), "line": line, "column": column, "message": message}),
        )
    }

    /// Asks the host to apply this unified diff as an ordinary edit, which the gate judges and the user can undo. The
    /// model then reads that edit's result in place of the text. The tool must say `"appliesPatch": true` in the sidecar.
    pub fn patch(self, diff: impl Into<String>) -> Self {
        self.with("patch", diff.into())
    }

    fn push(mut self, key: &str, item: Value) -> Self {
        if let Value::Array(items) = self.fields.entry(key).or_insert_with(|| json!([])) {
            items.push(item);
        }
        self
    }

    /// Names a file that was made for the user.
    pub fn file(self, path: impl AsRef<Path>) -> Self {
        self.with("file", path.as_ref().to_string_lossy())
    }

    /// Sets a few words for the call's row, such as `3 matches`.
    pub fn summary(self, summary: impl Into<String>) -> Self {
        self.with("summary", summary.into())
    }

    /// Sets any field of the result's `output`. `cxagent plugin call` prints them all.
    pub fn with(mut self, key: &str, value: impl Into<Value>) -> Self {
        self.fields.insert(key.to_owned(), value.into());
        self
    }

    /// The text that the model reads of a success.
    pub fn content(&self) -> &str {
        self.field("content").and_then(Value::as_str).unwrap_or_default()
    }

    /// A field of the result's `output`.
    pub fn field(&self, key: &str) -> Option<&Value> {
        self.fields.get(key)
    }

    /// Why it failed, if it did.
    pub fn error(&self) -> Option<&str> {
        self.error.as_deref()
    }

    pub(crate) fn into_json(self) -> Value {
        let success = self.error.is_none();
        json!({"success": success, "exitCode": i32::from(!success), "errorMessage": self.error, "output": self.fields})
    }
}

/// A question that the user must answer before a call runs.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Gate {
    /// What the user is asked to allow, such as `open example.com`. If blank, the question names the tool.
    pub display: String,
    /// Whether "Always" may be offered.
    pub always_askable: bool,
    /// What "Always" is limited to.
    pub scope: Option<String>,
}

impl Gate {
    /// A question that may be answered with "Always".
    pub fn ask(display: impl Into<String>) -> Self {
        Self { display: display.into(), always_askable: true, scope: None }
    }

    /// Asks every time: no "Always" is offered.
    pub fn once_only(self) -> Self {
        Self { always_askable: false, ..self }
    }

    /// Limits "Always" to calls whose gate names the same scope, such as a site.
    pub fn scope(self, scope: impl Into<String>) -> Self {
        Self { scope: Some(scope.into()), ..self }
    }

    pub(crate) fn into_json(self) -> Value {
        json!({"display": self.display, "alwaysAskable": self.always_askable, "scope": self.scope})
    }
}

/// The answer to a slash command, with a message for the user that may be empty.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Reply {
    /// It only told something.
    Reported(String),
    /// It changed something.
    Changed(String),
    /// It would not do it. Returning an error from `command` does the same.
    Refused(String),
}

impl Reply {
    pub(crate) fn into_json(self) -> Value {
        let (status, message) = match self {
            Self::Reported(message) => ("reported", message),
            Self::Changed(message) => ("changed", message),
            Self::Refused(message) => ("refused", message),
        };
        json!({"message": Some(message).filter(|message| !message.is_empty()), "status": status})
    }
}
