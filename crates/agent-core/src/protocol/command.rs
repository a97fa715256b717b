//! What a front end sends.

use serde::{Deserialize, Serialize};

use crate::{Answer, Image, Mode, Presence, TerminalRequest, Topic, is_default};

/// A request from a front end to its session.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Command {
    /// Starts a turn, or is queued for the next step of the running one. It is never taken for a slash command.
    Send(Input),
    /// Runs a slash command: the line without its slash. [`Event::SlashDone`](crate::Event::SlashDone) follows.
    Slash(String),
    /// Stops the turn and any slash command, and returns what is queued.
    Stop,
    /// Answers an open question. The first answer counts.
    Answer {
        /// The question's id.
        id: u64,
        /// The answer.
        answer: Answer,
    },
    /// Changes the permission mode.
    SetMode(Mode),
    /// Leaves a note for the model. It never starts a turn.
    Note(Note),
    /// Drops a waiting note.
    DropNote(u64),
    /// Asks the running calls to go on in the background, if they can.
    Background,
    /// Asks for [`Event::Completions`](crate::Event::Completions).
    Complete {
        /// Comes back with the answer.
        id: u64,
        /// What is being typed.
        kind: CompletionKind,
        /// The text so far.
        text: String,
    },
    /// Says whether the user is looking. A front end that sends this is a *window*: it gets
    /// [`Event::Notification`](crate::Event::Notification).
    Presence(Presence),
    /// This front end is going. If it is the last and nothing is running, that is a [`Close`](Self::Close). Otherwise
    /// the session goes on, and [`Event::Detached`](crate::Event::Detached) follows.
    Leave,
    /// After [`Event::Disconnected`](crate::Event::Disconnected): resumes the session from its log.
    Reconnect,
    /// Stops everything and ends the session. [`Event::Closed`](crate::Event::Closed) follows.
    Close,
    /// As [`Slash`](Self::Slash), and [`Event::SlashEnded`](crate::Event::SlashEnded) follows with the same id.
    RunSlash(SlashRequest),
    /// Asks for [`Event::Idle`](crate::Event::Idle).
    AwaitIdle(IdleRequest),
    /// Watches or types into a job's terminal. [`Event::Terminal`](crate::Event::Terminal) follows.
    Terminal(TerminalRequest),
    /// Returns what is queued, as [`Event::Returned`](crate::Event::Returned), and lets the turn go on. It does nothing
    /// once the turn has begun to deliver it.
    TakeBack(TakeBackRequest),
}

/// A wish to have the queued messages back.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct TakeBackRequest {}

/// A slash command to run.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct SlashRequest {
    /// Chosen by the front end.
    pub id: u64,
    /// The line without its slash.
    pub line: String,
}

/// A wish to be told when the session has nothing more to do.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct IdleRequest {
    /// Chosen by the front end.
    pub id: u64,
}

impl Command {
    /// Sends plain text.
    pub fn send(text: impl Into<String>) -> Self {
        Self::Send(Input::new(text))
    }

    /// Runs a slash command under this id.
    pub fn run_slash(id: u64, line: impl Into<String>) -> Self {
        Self::RunSlash(SlashRequest { id, line: line.into() })
    }

    /// Asks for an idle event with this id.
    pub fn await_idle(id: u64) -> Self {
        Self::AwaitIdle(IdleRequest { id })
    }
}

/// A message from the user.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct Input {
    /// What the user wrote.
    pub text: String,
    /// What goes with it, such as mentioned files.
    #[serde(skip_serializing_if = "is_default")]
    pub attachments: Vec<Attachment>,
}

impl Input {
    /// Plain text.
    pub fn new(text: impl Into<String>) -> Self {
        Self { text: text.into(), attachments: Vec::new() }
    }
}

/// Content that the model gets with an [`Input`], and the user sees by name.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct Attachment {
    /// Such as a file's path.
    pub name: String,
    /// Its text; may be empty.
    pub text: String,
    /// Its images.
    #[serde(skip_serializing_if = "is_default")]
    pub images: Vec<Image>,
    /// It is the request itself: the prompt that a slash command stands for.
    #[serde(skip_serializing_if = "is_default")]
    pub is_prompt: bool,
    /// For a prompt, the slash command as it was typed, where the message shows less. Only guards read it.
    #[serde(skip)]
    pub typed: Option<String>,
}

impl Attachment {
    /// An attachment of text.
    pub fn new(name: impl Into<String>, text: impl Into<String>) -> Self {
        Self { name: name.into(), text: text.into(), ..Self::default() }
    }

    /// The prompt that a slash command stands for.
    pub fn prompt(name: impl Into<String>, text: impl Into<String>) -> Self {
        Self { is_prompt: true, ..Self::new(name, text) }
    }
}

/// Something that the model should learn of with its next message. The model gets it as `[cxagent] ` and its text.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct Note {
    /// Set by the session.
    #[serde(skip_serializing_if = "is_default")]
    pub id: u64,
    /// What the model is told. A note equal to one that is waiting is dropped.
    pub text: String,
    /// What the user sees while it waits. A note without a title is not shown.
    #[serde(skip_serializing_if = "is_default")]
    pub title: String,
    /// It waits for the user's next message, and does not go with the next step of a running turn.
    #[serde(skip_serializing_if = "is_default")]
    pub waits_for_user: bool,
    /// What it is about.
    #[serde(skip_serializing_if = "is_default")]
    pub topic: Topic,
}

impl Note {
    /// A note that the user does not see, for the next request.
    pub fn new(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }

    /// A note about something that the user did. It shows as pending until their next message, and can be dropped.
    pub fn pending(title: impl Into<String>, text: impl Into<String>) -> Self {
        Self { title: title.into(), waits_for_user: true, ..Self::new(text) }
    }

    /// Says what it is about.
    pub fn about(self, topic: Topic) -> Self {
        Self { topic, ..self }
    }
}

/// What a [`Command::Complete`] is for.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum CompletionKind {
    /// The text after an `@`.
    Mention,
    /// The arguments of the slash command with this name.
    Arguments(String),
}

/// One completion.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct Suggestion {
    /// What replaces the typed text. A folder ends in `/`.
    pub text: String,
    /// Shown beside it; may be empty.
    pub description: String,
}

impl Suggestion {
    /// A completion with its description.
    pub fn new(text: impl Into<String>, description: impl Into<String>) -> Self {
        Self { text: text.into(), description: description.into() }
    }
}
