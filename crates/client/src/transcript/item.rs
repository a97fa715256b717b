//! The things that a conversation is made of.

use std::path::Path;

use agent_core::{
    CallEnd, CallInfo, CallState, Compaction, Detail, Input, Notice, Spend, Todo, TurnReport, View, WorkerEnd,
    WorkerInfo,
};
use serde::Serialize;

use super::{Conversation, ItemId};
use crate::words::{NOT_VERIFIED, dotted};

/// At least this much of the end of a running call's output is kept.
const LIVE_OUTPUT_BYTES: usize = 32 << 10;

/// One thing in a conversation.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Item {
    /// A message from the user, or a worker's brief.
    User(Input),
    /// The model's reasoning. It may be blank.
    Reasoning {
        /// All of it so far.
        text: String,
        /// More is arriving.
        is_live: bool,
    },
    /// The text of a reply, as Markdown. It may be blank.
    Reply(String),
    /// A call, which also stands for the first worker that it started.
    Call(Box<Call>),
    /// The worker with this number, which no call of the main agent stands for.
    Worker(usize),
    /// The checklist, as it then was.
    Checklist(Vec<Todo>),
    /// A line from the program.
    Notice(Notice),
    /// A slash command's result.
    View(View),
    /// The history was compacted here.
    Compacted(Compaction),
    /// The end of a turn.
    TurnEnd(Box<TurnReport>),
    /// The front end had no more use for what was here.
    #[default]
    Forgotten,
}

/// A call, from its start to its end.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Call {
    /// What it is.
    pub info: CallInfo,
    /// When it was allowed to run.
    pub since: Option<u64>,
    /// The end of its output, while it runs.
    pub output: String,
    /// How far it is, from 0 to 100, if it has said so.
    pub percent: Option<f64>,
    /// What it last said that it is doing.
    pub progress: String,
    /// How it ended.
    pub end: Option<Box<CallEnd>>,
    /// It changed files that no check has covered since.
    pub is_unverified: bool,
    /// The number of the worker that it stands for.
    pub worker: Option<usize>,
}

impl Call {
    /// A few words on its result, such as `+1 −0 · not verified`. May be empty.
    pub fn summary(&self) -> String {
        let own = self.end.as_ref().map_or("", |end| &end.summary);
        dotted([own, if self.is_unverified { NOT_VERIFIED } else { "" }])
    }

    /// The file that it has made for the user, and its size.
    pub fn file(&self) -> Option<(&Path, u64)> {
        if let Detail::File { path, bytes } = self.end.as_ref()?.detail.as_ref()? { Some((path, *bytes)) } else { None }
    }

    /// It has ended, and did its job.
    pub fn is_done(&self) -> bool {
        self.end.as_ref().is_some_and(|end| end.state == CallState::Done)
    }

    pub(super) fn add_output(&mut self, text: &str) {
        self.output += text;
        if self.output.len() > 2 * LIVE_OUTPUT_BYTES {
            self.output.drain(..self.output.ceil_char_boundary(self.output.len() - LIVE_OUTPUT_BYTES));
        }
    }
}

/// A worker: one of cxagent's own, or another agent that a command started.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Worker {
    /// What it is.
    pub info: WorkerInfo,
    /// The item of the main conversation that stands for it.
    pub row: ItemId,
    /// The call that started it, which may be another worker's.
    pub call: Option<ItemId>,
    /// When it began.
    pub since: Option<u64>,
    /// Its requests so far.
    pub steps: u64,
    /// Its calls so far.
    pub calls: u64,
    /// The tokens that its next request would send.
    pub context: u64,
    /// Its model's window.
    pub window: Option<u64>,
    /// What it has spent.
    pub spend: Spend,
    /// Why it did not answer.
    pub reason: String,
    /// How it ended.
    pub end: Option<WorkerEnd>,
    /// What it said and did. Another program's is empty.
    pub conversation: Conversation,
}

impl Worker {
    /// It is cxagent's own loop.
    pub fn is_ours(&self) -> bool {
        matches!(self.info.harness.as_str(), "cxagent" | "")
    }
}
