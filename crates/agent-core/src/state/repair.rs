//! The records that close whatever a crash left open. Nothing is run again.

use super::conversation::UNKNOWN_RESULT;
use super::{AgentState, State};
use crate::{CallEnd, CallState, Entry, Outcome, Part, ReplyRecord, TurnReport, WorkerEnd};

const NEVER_RAN: &str = "cxagent was interrupted before this call ran. It had no effect.";

impl State {
    /// Each with the worker that it belongs to.
    pub(crate) fn repairs(&self) -> Vec<(Option<String>, Entry)> {
        let mut entries = Vec::new();
        for worker in self.workers.iter().filter(|worker| worker.end.is_none()) {
            let id = &worker.info.id;
            entries.extend(worker.agent.repairs(self.last_at).into_iter().map(|entry| (Some(id.clone()), entry)));
            let TurnReport { answer, millis, .. } = worker.agent.report(self.last_at);
            let end = WorkerEnd { id: id.clone(), outcome: Outcome::Interrupted, reply: answer, millis };
            entries.push((None, Entry::WorkerEnded(end)));
        }
        entries.extend(self.main.repairs(self.last_at).into_iter().map(|entry| (None, entry)));
        entries
    }
}

impl AgentState {
    fn repairs(&self, died_at: u64) -> Vec<Entry> {
        let mut entries = Vec::new();
        if !self.streamed.is_empty() {
            entries.push(Entry::Reply(ReplyRecord::unfinished(self.streamed.clone())));
        }
        let mut opened: Vec<_> = self.open_calls.values().collect();
        opened.sort_by_key(|call| call.order);
        let opened = opened.into_iter().map(|call| (&call.info.id, call.was_allowed));
        let never_opened = self.conversation.unanswered().filter(|call| !self.open_calls.contains_key(&call.id));
        for (id, may_have_run) in opened.chain(never_opened.map(|call| (&call.id, false))) {
            let (state, text) =
                if may_have_run { (CallState::Unknown, UNKNOWN_RESULT) } else { (CallState::Stopped, NEVER_RAN) };
            entries.push(Entry::Result(Box::new(CallEnd::without_output(id, state, text))));
        }
        if self.turn.is_some() {
            let reason = "cxagent was interrupted during this turn. Send a message to go on.".into();
            let report = TurnReport { outcome: Outcome::Interrupted, reason, ..self.report(died_at) };
            entries.push(Entry::TurnEnded(Box::new(report)));
        }
        entries
    }
}

impl ReplyRecord {
    /// The text of a reply that was stopped or interrupted. Its reasoning and calls are not kept, being incomplete.
    pub(crate) fn unfinished(text: String) -> Self {
        Self { parts: vec![Part::Text(text)], estimated: true, ..Self::default() }
    }
}

impl CallEnd {
    pub(crate) fn without_output(call: &str, state: CallState, text: impl Into<String>) -> Self {
        let result = crate::ToolResult { is_error: true, ..crate::ToolResult::new(call, text) };
        Self { result, state, ..Self::default() }
    }
}
