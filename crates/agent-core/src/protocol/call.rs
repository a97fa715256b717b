//! Calls and workers, as front ends show them.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Outcome, ToolKind, ToolResult, is_default};

/// A call that has started.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct CallInfo {
    /// Unique among its agent's calls.
    pub id: String,
    /// The tool's own name.
    pub tool: String,
    /// The word for it on screen, such as `Edit` or `Shell`.
    pub label: String,
    /// What it works on, such as a path or a command. It may have several lines.
    pub subject: String,
    /// Its arguments, as the model wrote them.
    pub arguments: Value,
    /// What sort of thing it does.
    #[serde(skip_serializing_if = "is_default")]
    pub kind: ToolKind,
    /// The file that it works on.
    #[serde(skip_serializing_if = "is_default")]
    pub place: Option<Place>,
}

impl CallInfo {
    /// For a call from a log of the first release, which stored neither. No later tool belongs here.
    pub(crate) fn guess_kind_and_place(&mut self) {
        self.kind = match self.tool.as_str() {
            "read_file" | "skill" | "task_output" | "task_list" => ToolKind::Read,
            "write_file" | "replace_in_file" => ToolKind::Edit,
            "glob" | "grep" | "find_tools" | "web_search" => ToolKind::Search,
            "run_shell" => ToolKind::Run,
            "web_fetch" | "http_request" => ToolKind::Fetch,
            "todowrite" => ToolKind::Plan,
            "agent" | "agent_output" => ToolKind::Delegate,
            "enter_plan_mode" | "submit_plan" => ToolKind::SwitchMode,
            "ask_user" | "ask_secret" => ToolKind::Ask,
            _ => ToolKind::Other,
        };
        if (self.kind == ToolKind::Edit || self.tool == "read_file") && !self.subject.is_empty() {
            self.place = Some(Place::new(&self.subject, self.arguments["offset"].as_u64()));
        }
    }
}

/// A place in a file.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct Place {
    /// The file: absolute, or relative to the session's folder.
    #[serde(with = "crate::any_path")]
    #[cfg_attr(feature = "json-schema", schemars(with = "crate::any_path::Schema"))]
    pub path: PathBuf,
    /// The line, from 1.
    #[serde(skip_serializing_if = "is_default")]
    pub line: Option<u64>,
}

impl Place {
    /// A file, or one of its lines.
    pub fn new(path: impl Into<PathBuf>, line: Option<u64>) -> Self {
        Self { path: path.into(), line }
    }
}

/// A call that has ended.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct CallEnd {
    /// What the model is told, with the call's id.
    pub result: ToolResult,
    /// How it ended.
    pub state: CallState,
    /// A few words for its row, such as `+1 −1` or `exit 101`.
    #[serde(skip_serializing_if = "is_default")]
    pub summary: String,
    /// What an opened row shows in place of the result's text.
    #[serde(skip_serializing_if = "is_default")]
    pub detail: Option<Detail>,
    /// The files that it wrote.
    #[serde(skip_serializing_if = "is_default", with = "crate::any_path::list")]
    #[cfg_attr(feature = "json-schema", schemars(with = "Vec<crate::any_path::Schema>"))]
    pub changed: Vec<PathBuf>,
    /// How long it ran, without the wait for permission.
    pub millis: u64,
}

impl CallEnd {
    /// The first release stored this fact only as the last words of the summary.
    pub(crate) fn read_unchecked_from_summary(&mut self) {
        if let Some(rest) = self.summary.strip_suffix("not verified") {
            self.summary = rest.trim_end_matches(" · ").to_owned();
            self.result.facts.unchecked = true;
        }
    }
}

/// How a call ended.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum CallState {
    /// It did its job.
    #[default]
    Done,
    /// It ran and failed, or could not be run as written.
    Failed,
    /// It was not permitted.
    Denied,
    /// The turn was stopped.
    Stopped,
    /// The process died while it ran, so its effects are unknown.
    Unknown,
}

/// What a call would do or has done, for the user's eyes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Detail {
    /// A change to one file.
    Diff {
        /// The file.
        #[serde(with = "crate::any_path")]
        #[cfg_attr(feature = "json-schema", schemars(with = "crate::any_path::Schema"))]
        path: PathBuf,
        /// The hunks of a unified diff, each with its `@@` line.
        hunks: String,
    },
    /// Plain text.
    Text(String),
    /// A file that was made for the user.
    File {
        /// Where it is.
        #[serde(with = "crate::any_path")]
        #[cfg_attr(feature = "json-schema", schemars(with = "crate::any_path::Schema"))]
        path: PathBuf,
        /// Its size.
        bytes: u64,
    },
}

/// A worker that has started.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct WorkerInfo {
    /// Unique in the session.
    pub id: String,
    /// The call that started it.
    pub call: String,
    /// Its type, such as `explore`.
    pub kind: String,
    /// The program that runs it: `cxagent`, or another agent that a command started.
    pub harness: String,
    /// A few words on its task.
    pub title: String,
    /// What it was told.
    pub brief: String,
    /// Its model's id; may be empty.
    pub model: String,
    /// Its reasoning effort.
    #[serde(skip_serializing_if = "is_default")]
    pub effort: Option<String>,
    /// It goes on after its call has returned.
    #[serde(skip_serializing_if = "is_default")]
    pub background: bool,
    /// Its last message belongs in the transcript, in full.
    #[serde(skip_serializing_if = "is_default")]
    pub show_output: bool,
    /// The machine that another agent program runs on, if it is not this one.
    #[serde(skip_serializing_if = "is_default")]
    pub host: Option<String>,
    /// The program and arguments that open another agent's chat. The front end hands it the terminal.
    #[serde(skip_serializing_if = "is_default")]
    pub open_chat: Vec<String>,
    /// The id of the finished worker whose conversation it goes on with.
    #[serde(skip_serializing_if = "is_default")]
    pub resumes: Option<String>,
}

/// A worker that has ended.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct WorkerEnd {
    /// The worker's id.
    pub id: String,
    /// How it ended.
    pub outcome: Outcome,
    /// Its last message.
    pub reply: String,
    /// How long it ran.
    pub millis: u64,
}
