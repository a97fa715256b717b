//! What a session announces.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::{
    CallEnd, CallInfo, Compaction, Destination, Input, Ledger, Mode, ModelInfo, Note, Notification, Overview, Question,
    SlashSpec, Spend, StopReason, Suggestion, TerminalScreen, Todo, ToolCall, TurnReport, View, WorkerEnd, WorkerInfo,
    is_default,
};

/// News from a session. A new connection first gets [`Opened`](Self::Opened), the events of the whole history and
/// the present state, then [`CaughtUp`](Self::CaughtUp); that leaves it where watching live would have.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Event {
    /// Forget everything: this session's history follows. It comes again after a rewind or a change of session.
    Opened(SessionInfo),
    /// The history is over; what follows is live.
    CaughtUp,
    /// The figures for a status bar, whenever they change.
    Status(Box<Status>),
    /// The slash commands that the session has now.
    Commands(Vec<SlashSpec>),
    /// The names of the tools that the model is offered, at the start of each turn.
    Tools(Vec<String>),
    /// A turn began, at this time.
    TurnStarted(u64),
    /// The user's message joined the conversation.
    Input(Input),
    /// The texts that now wait for the next step.
    Queue(Vec<String>),
    /// Text that was never delivered. It belongs back in the composer. One front end gets it; with none attached,
    /// the next one does.
    Returned(String),
    /// The notes with a title that now wait for the next message.
    Notes(Vec<Note>),
    /// What the agent is waiting for, until its next event.
    Activity(Activity),
    /// More text of the reply.
    Text(String),
    /// More reasoning.
    Reasoning(String),
    /// The text and reasoning streamed since the last reply are void.
    Discarded,
    /// The whole reply. It replaces what was streamed.
    Reply(ReplyInfo),
    /// A call is being judged.
    CallStarted(CallInfo),
    /// A call was allowed and runs.
    CallRunning {
        /// The call's id.
        id: String,
        /// Since when.
        at: u64,
    },
    /// More live output of a call. A connection that lags gets only the end of it.
    CallOutput {
        /// The call's id.
        id: String,
        /// The new text.
        text: String,
    },
    /// How far a call is.
    CallProgress {
        /// The call's id.
        id: String,
        /// From 0 to 100, if known.
        percent: Option<f64>,
        /// What it is doing.
        message: String,
    },
    /// A call ended. Every started call does.
    CallEnded(Box<CallEnd>),
    /// A worker began. Its call's row stands for it. It comes again, with the same id, when more is known.
    WorkerStarted(WorkerInfo),
    /// An event of a worker's own loop.
    Worker {
        /// The worker's id.
        id: String,
        /// What happened there. A [`Status`] has its own model and context use.
        event: Box<Event>,
    },
    /// A worker ended. It may come again with a fuller reply.
    WorkerEnded(WorkerEnd),
    /// The checklist as it is now.
    Checklist(Vec<Todo>),
    /// The history was compacted.
    Compacted(Compaction),
    /// A line for the transcript.
    Notice(Notice),
    /// A slash command's result, for the transcript of the front end that ran it. It is not stored.
    View(View),
    /// The user chose to open a file. The front end shows it in an editor.
    OpenFile {
        /// The file.
        #[serde(with = "crate::any_path")]
        #[cfg_attr(feature = "json-schema", schemars(with = "crate::any_path::Schema"))]
        path: PathBuf,
        /// The line to start on, from 1.
        line: Option<u64>,
    },
    /// A slash command of this front end has ended.
    SlashDone {
        /// Which one: the line that was sent.
        #[serde(default)]
        line: String,
        /// Why it failed, to be shown.
        error: Option<String>,
    },
    /// A question for the user. Several can be open.
    Question(Question),
    /// The question with this id was answered or withdrawn.
    QuestionClosed(u64),
    /// The answer to a [`Command::Complete`](crate::Command::Complete).
    Completions {
        /// The request's id.
        id: u64,
        /// Best first.
        items: Vec<Suggestion>,
    },
    /// The turn is over.
    TurnEnded(Box<TurnReport>),
    /// The user should be called back to this window.
    Notification(Notification),
    /// The user chose another session, in a program that gives each session a process of its own.
    GoTo(Box<Destination>),
    /// The process that had the session is gone. Nothing follows until a
    /// [`Command::Reconnect`](crate::Command::Reconnect).
    Disconnected,
    /// This front end has left, and the session goes on. This is the last event.
    Detached,
    /// The session has ended. This is the last event.
    Closed,
    /// The answer to a [`Command::RunSlash`](crate::Command::RunSlash).
    SlashEnded(SlashEnd),
    /// The answer to a [`Command::AwaitIdle`](crate::Command::AwaitIdle): no turn runs, nothing is queued, and this
    /// front end's slash commands have ended. The events of all that came before it. Background workers may go on.
    Idle(Idle),
    /// The screen of a job, for the front ends that watch it. It is not stored.
    Terminal(Box<TerminalScreen>),
}

/// A slash command that has ended.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct SlashEnd {
    /// The request's id.
    pub id: u64,
    /// Why it failed, to be shown.
    pub error: Option<String>,
    /// It failed because no command has that name.
    #[serde(skip_serializing_if = "is_default")]
    pub unknown: bool,
}

/// The session has nothing more to do.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct Idle {
    /// The request's id.
    pub id: u64,
}

/// Which session a connection is to.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct SessionInfo {
    /// Its id.
    pub id: String,
    /// Its working folder.
    #[serde(with = "crate::any_path")]
    #[cfg_attr(feature = "json-schema", schemars(with = "crate::any_path::Schema"))]
    pub folder: PathBuf,
    /// When it first began.
    pub started_at: u64,
}

/// The figures of an agent and its session.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct Status {
    /// The agent's model, with its window.
    pub model: ModelInfo,
    /// The permission mode.
    pub mode: Mode,
    /// The modes that a key press cycles through.
    pub modes: Vec<Mode>,
    /// Short facts to show beside the mode, such as `sandbox` or `untrusted`.
    pub badges: Vec<String>,
    /// Tokens that the next request would send.
    pub context: u64,
    /// What the agent's last request used, which gives the cache's hit rate.
    pub last_request: Spend,
    /// How fast the last reply was written, if it was long enough to tell.
    pub tokens_per_second: Option<f64>,
    /// The agent's turns so far.
    pub turns: u64,
    /// Its steps so far.
    pub steps: u64,
    /// Its calls so far.
    pub calls: u64,
    /// What the whole session has spent.
    pub ledger: Ledger,
    /// Why the end of the conversation is not in its log.
    #[serde(skip_serializing_if = "is_default")]
    pub unsaved: Option<String>,
    /// The session's title, and what goes on around it.
    #[serde(skip_serializing_if = "is_default")]
    pub overview: Overview,
}

/// What an agent is waiting for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Activity {
    /// The model's first token.
    Waiting {
        /// When the request was sent.
        since: u64,
        /// The prompt's estimated size.
        tokens: u64,
    },
    /// The model is writing a call.
    WritingCall {
        /// The tool.
        name: String,
        /// The size of its arguments so far.
        bytes: usize,
    },
    /// Another attempt at a failed request.
    Retrying {
        /// The attempt that comes next.
        attempt: u32,
        /// How many there will be at most.
        of: u32,
        /// When it starts, for a countdown.
        at: u64,
        /// What went wrong.
        reason: String,
    },
    /// A summary of the history.
    Compacting,
    /// Anything else, such as a download or a check.
    Working {
        /// What it is.
        label: String,
        /// From 0 to 100, if known.
        percent: Option<f64>,
    },
}

/// A whole reply.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct ReplyInfo {
    /// Its text, as Markdown; may be empty.
    pub text: String,
    /// Its reasoning; may be empty.
    pub reasoning: String,
    /// Its calls, as the model wrote them.
    pub calls: Vec<ToolCall>,
    /// The model's id.
    pub model: String,
    /// What the request used.
    pub spend: Spend,
    /// Why it ended.
    #[serde(skip_serializing_if = "is_default")]
    pub stop: StopReason,
}

/// A line from the program to the user.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Notice {
    /// How much it matters.
    pub level: Level,
    /// Plain text.
    pub text: String,
}

impl Notice {
    /// A notice of this level.
    pub fn new(level: Level, text: impl Into<String>) -> Self {
        Self { level, text: text.into() }
    }
}

/// How much a [`Notice`] matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Level {
    /// Good to know.
    Info,
    /// Something is off, and the work goes on.
    Warning,
    /// Something failed.
    Error,
}
