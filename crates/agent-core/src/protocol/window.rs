//! What concerns one window of a session: whether its user is there, calling them back, and going elsewhere.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::Mode;

/// Whether the user is looking at a window.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Presence {
    /// As far as the window can tell, they are.
    Present,
    /// They are in another window, or have left the keyboard.
    Away,
    /// The front end can show nothing for now: it is stopped, or has lent its terminal to another program.
    Suspended,
}

/// A call for the user's attention, outside the transcript.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Notification {
    /// What it is about.
    pub occasion: Occasion,
    /// A line of plain text.
    pub text: String,
}

impl Notification {
    /// A notification with this text.
    pub fn new(occasion: Occasion, text: impl Into<String>) -> Self {
        Self { occasion, text: text.into() }
    }
}

/// What a [`Notification`] is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Occasion {
    /// A turn has ended.
    TurnEnded,
    /// A turn needs an answer.
    Question,
    /// The user asked to be reminded.
    Reminder,
}

/// The session that a window is sent to, and what it takes along if that session has to be started.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct Destination {
    /// Its id; `None` is a new one.
    pub session: Option<String>,
    /// The working folder.
    #[serde(with = "crate::any_path")]
    #[cfg_attr(feature = "json-schema", schemars(with = "crate::any_path::Schema"))]
    pub folder: PathBuf,
    /// The permission mode.
    pub mode: Option<Mode>,
    /// The model's name.
    pub model: Option<String>,
    /// The reasoning effort.
    pub thinking: Option<String>,
}
