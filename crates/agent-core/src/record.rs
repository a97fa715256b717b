//! What is stored. The JSON form of these types is the session log's format: add to it, never change it.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    CallEnd, Compaction, Ground, Input, Message, Note, Notice, Part, Place, Spend, StopReason, Todo, ToolKind,
    TurnReport, WorkerEnd, WorkerInfo, is_default,
};

/// One line of a session's log.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Record {
    /// Counts up from 1.
    pub id: u64,
    /// The record that this one follows; 0 for the first. After a rewind it is not the line above.
    pub parent: u64,
    /// When it was written, in milliseconds since the Unix epoch.
    pub at: u64,
    /// The worker that it belongs to; `None` is the main agent.
    #[serde(default, skip_serializing_if = "is_default")]
    pub worker: Option<String>,
    /// What happened.
    pub entry: Entry,
}

impl Record {
    /// A record of the main agent that follows the one with the id before it.
    pub fn new(id: u64, at: u64, entry: Entry) -> Self {
        Self { id, parent: id.saturating_sub(1), at, worker: None, entry }
    }
}

/// What a [`Record`] holds.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Entry {
    /// The user sent this. It waits until an [`Entry::Input`] delivers it or it is returned.
    Queued(Input),
    /// All that was queued went back to the user.
    Returned,
    /// A note that waits for the next message. Its id is the record's.
    Noted(Note),
    /// The user dropped the waiting note with this id.
    NoteDropped(u64),
    /// A turn began.
    TurnStarted,
    /// The oldest queued input joined the conversation, with the waiting notes.
    Input(Input),
    /// The waiting notes that need no message from the user joined the conversation.
    NotesDelivered,
    /// More text of a slow reply, so that a crash does not lose it.
    Streamed(String),
    /// The text streamed so far is void.
    StreamDiscarded,
    /// The model replied.
    Reply(ReplyRecord),
    /// A request outside the conversation, such as a summary, used tokens.
    Spent {
        /// The model's id.
        model: String,
        /// What it used.
        spend: Spend,
    },
    /// A call is about to be judged.
    Call(CallRecord),
    /// A call was judged. One that was allowed may have had effects from here on.
    Decision {
        /// The call's id.
        call: String,
        /// Whether it runs.
        allowed: bool,
        /// What decided.
        ground: Ground,
    },
    /// A call ended.
    Result(Box<CallEnd>),
    /// The checklist was replaced.
    Checklist(Vec<Todo>),
    /// Long results in the first `messages` messages were cut to `bytes`.
    Shrunk {
        /// How many messages were affected.
        messages: usize,
        /// The size that each result was cut to.
        bytes: usize,
        /// The user's and the model's own text was cut too.
        #[serde(default, skip_serializing_if = "is_default")]
        text_too: bool,
    },
    /// The first `messages` messages gave way to a summary.
    Summarised {
        /// How many messages were replaced.
        messages: usize,
        /// What stands in their place.
        summary: Message,
    },
    /// A compaction is complete.
    Compacted(Compaction),
    /// The agent goes on with this model.
    Model {
        /// The name that the user knows it by.
        name: String,
        /// The reasoning effort.
        thinking: Option<String>,
    },
    /// Something that the user was told.
    Notice(Notice),
    /// A worker was started, or more is known of one.
    WorkerStarted(WorkerInfo),
    /// A worker ended.
    WorkerEnded(WorkerEnd),
    /// State that a tool or an extension keeps across a resume.
    Fact {
        /// Whose it is.
        owner: String,
        /// Anything.
        data: Value,
    },
    /// A turn ended.
    TurnEnded(Box<TurnReport>),
}

/// A reply as it is stored.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct ReplyRecord {
    /// Reasoning, text and calls.
    pub parts: Vec<Part>,
    /// The model's id.
    pub model: String,
    /// What the request used.
    pub spend: Spend,
    /// `spend` does not measure the conversation: it is an estimate, or the sum of a guided model's requests.
    #[serde(skip_serializing_if = "is_default")]
    pub estimated: bool,
    /// How long the model wrote, from its first token.
    pub millis: u64,
    /// Why it ended.
    #[serde(skip_serializing_if = "is_default")]
    pub stop: StopReason,
}

/// A call as it is stored.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct CallRecord {
    /// The call's id.
    pub id: String,
    /// The tool's own name.
    pub tool: String,
    /// The word for it on screen.
    pub label: String,
    /// What it works on.
    pub subject: String,
    /// Present when no reply holds the arguments, because the model did not make this call.
    #[serde(skip_serializing_if = "is_default")]
    pub arguments: Option<Value>,
    /// What sort of thing it does. Absent if no tool took the call, and in the logs of the first release.
    #[serde(skip_serializing_if = "is_default")]
    pub kind: Option<ToolKind>,
    /// The file that it works on.
    #[serde(skip_serializing_if = "is_default")]
    pub place: Option<Place>,
}

/// The records that lead to the newest one. Where a parent was lost to damage, the record before it stands in.
pub fn active_branch(records: Vec<Record>) -> Vec<Record> {
    let mut wanted = u64::MAX;
    let mut branch: Vec<Record> = Vec::with_capacity(records.len());
    for record in records.into_iter().rev() {
        if record.id <= wanted {
            wanted = record.parent;
            branch.push(record);
        }
    }
    branch.reverse();
    branch
}
