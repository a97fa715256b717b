//! What the texts of a conversation say, as data, so that no code has to read words that were written for a model.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::is_default;

/// What a call came to. A tool sets those that apply to it. They are stored with the result, and sent to no server.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct ResultFacts {
    /// The call was not permitted. The loop sets this.
    #[serde(skip_serializing_if = "is_default")]
    pub denied: bool,
    /// What the user wrote with their answer to a permission question or a plan.
    #[serde(skip_serializing_if = "is_default")]
    pub user_remark: Option<String>,
    /// The path that it was given does not exist.
    #[serde(skip_serializing_if = "is_default")]
    pub not_found: bool,
    /// It made a file that was not there.
    #[serde(skip_serializing_if = "is_default")]
    pub created: bool,
    /// The lines of the text, counted from 0, that are what was asked for: a file's lines, paths, matches or a
    /// command's output. The others are the tool's own remarks. An empty range means that nothing was found.
    #[serde(skip_serializing_if = "is_default")]
    pub content_lines: Option<Range<usize>>,
    /// There is more than the text shows. The loop sets this too, when it cuts the text.
    #[serde(skip_serializing_if = "is_default")]
    pub partial: bool,
    /// How many lines the file that was read has, if that is known.
    #[serde(skip_serializing_if = "is_default")]
    pub total_lines: Option<u64>,
    /// The exit code of a command that ran to its end.
    #[serde(skip_serializing_if = "is_default")]
    pub exit_code: Option<i32>,
    /// The place and kind of the syntax error that the file now has.
    #[serde(skip_serializing_if = "is_default")]
    pub syntax_error: Option<String>,
    /// It changed a file that no syntax check covers.
    #[serde(skip_serializing_if = "is_default")]
    pub unchecked: bool,
    /// How the user answered a plan.
    #[serde(skip_serializing_if = "is_default")]
    pub plan: Option<PlanAnswer>,
    /// The id of the background job that it is about, if that job was still running.
    #[serde(skip_serializing_if = "is_default")]
    pub running_job: Option<String>,
    /// The files that a ranked search listed, best first.
    #[serde(skip_serializing_if = "is_default")]
    pub found_files: Vec<FoundFile>,
}

/// A file in the result of a ranked search.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct FoundFile {
    /// As the result names it.
    pub path: String,
    /// How close it comes to the best file, in percent.
    pub closeness: u8,
    /// How many of the query's words it has, in percent.
    pub coverage: u8,
}

impl FoundFile {
    /// A file that has all of the words, and is as good as any.
    pub fn new(path: impl Into<String>) -> Self {
        Self { path: path.into(), closeness: 100, coverage: 100 }
    }
}

/// How the user answered a plan.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum PlanAnswer {
    /// They approved it as it was.
    Approved,
    /// They changed it, and approved that.
    ApprovedWithEdits,
    /// They sent it back, or did not answer.
    NotApproved,
}

/// Where a text in a user's [`Message`](crate::Message) comes from.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Source {
    /// The user wrote it.
    #[default]
    User,
    /// It is a [`Note`](crate::Note) from the program.
    Note(Topic),
    /// It is the [`Attachment`](crate::Attachment) with this name.
    Attachment(String),
    /// It is what a slash command asks for, and came as the attachment with this name.
    CommandPrompt(String),
}

/// What a [`Note`](crate::Note) is about.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Topic {
    /// Anything else.
    #[default]
    Other,
    /// Plan mode is now on, or off.
    PlanMode(bool),
    /// The project's check failed, with this output.
    FailedCheck(String),
    /// The model is asked to check its changes before it answers, with this command if one is known.
    UncheckedChanges(String),
    /// How to work here, such as the project's layout or its check. It is no part of the task.
    Guidance,
    /// It holds the instruction file at this path.
    Instructions(String),
}
