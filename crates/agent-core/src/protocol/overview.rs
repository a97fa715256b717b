//! What a front end keeps in view beside the conversation.

use serde::{Deserialize, Serialize};

use crate::is_default;

/// A session's name and what goes on around it. See [`Session::update_overview`](crate::Session::update_overview).
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct Overview {
    /// The title that the user gave it. Without one, its first message names it.
    #[serde(skip_serializing_if = "is_default")]
    pub title: Option<String>,
    /// The git branch of its folder, or the start of the commit's id if there is no branch.
    #[serde(skip_serializing_if = "is_default")]
    pub branch: Option<String>,
    /// Its background jobs that are running, oldest first.
    #[serde(skip_serializing_if = "is_default")]
    pub jobs: Vec<RunningJob>,
    /// The user's other sessions that are working or waiting for an answer.
    #[serde(skip_serializing_if = "is_default")]
    pub other_sessions: Vec<OtherSession>,
}

/// A background job that is running.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct RunningJob {
    /// Such as `job-1`.
    pub id: String,
    /// The start of its command.
    pub command: String,
}

impl RunningJob {
    /// The job with this id and command.
    pub fn new(id: impl Into<String>, command: impl Into<String>) -> Self {
        Self { id: id.into(), command: command.into() }
    }
}

/// Another session in the middle of a turn.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct OtherSession {
    /// Its id.
    pub id: String,
    /// Its title.
    pub title: String,
    /// It waits for the user's answer.
    pub is_waiting: bool,
}

impl OtherSession {
    /// The session with this id and title.
    pub fn new(id: impl Into<String>, title: impl Into<String>, is_waiting: bool) -> Self {
        Self { id: id.into(), title: title.into(), is_waiting }
    }
}
