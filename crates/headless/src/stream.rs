//! The lines of `--output-format stream-json` before the result, in the shape that `claude -p` gives them.

use std::collections::HashSet;

use agent_core::{Event, ReplyInfo, StopReason, WorkerInfo};
use cxagent_client::{SessionState, Transcript};
use serde_json::{Value, json};

use crate::output::Output;
use crate::result::usage_json;

pub(crate) struct Stream<'a> {
    output: &'a Output,
    with_pieces: bool,
    session_id: String,
    is_introduced: bool,
    replies: u64,
    /// The index and type of the content block whose pieces are being printed.
    open_block: Option<(usize, &'static str)>,
    /// The model's calls that have no result yet, with their worker. Other calls are not part of its messages.
    awaited: HashSet<(Option<String>, String)>,
}

impl<'a> Stream<'a> {
    pub(crate) fn new(with_pieces: bool, output: &'a Output) -> Self {
        Self {
            output,
            with_pieces,
            session_id: String::new(),
            is_introduced: false,
            replies: 0,
            open_block: None,
            awaited: HashSet::new(),
        }
    }

    pub(crate) fn show(&mut self, event: &Event, state: &SessionState, transcript: &Transcript) {
        self.session_id.clone_from(&state.info.id);
        match event {
            Event::Tools(tools) => self.introduce(tools, state),
            Event::Closed | Event::Idle(_) => self.introduce(&[], state),
            Event::Text(text) => self.piece("text", text, state),
            Event::Reasoning(text) => self.piece("thinking", text, state),
            Event::Discarded => self.end_pieces(),
            Event::Worker { id, event } => self.message(event, transcript.worker(id).map(|worker| &worker.info)),
            event => self.message(event, None),
        }
    }

    fn introduce(&mut self, tools: &[String], state: &SessionState) {
        if std::mem::replace(&mut self.is_introduced, true) {
            return;
        }
        let commands: Vec<_> = state.commands.iter().map(|command| &command.name).collect();
        self.line(json!({
            "type": "system", "subtype": "init", "cwd": state.info.folder.to_string_lossy(), "tools": tools,
            "model": state.status.model.model, "permissionMode": state.status.mode, "slash_commands": commands,
            // The Agent SDK takes the first for the version of the protocol.
            "claude_code_version": "2.0.0", "cxagent_version": env!("CARGO_PKG_VERSION"),
        }));
    }

    fn message(&mut self, event: &Event, worker: Option<&WorkerInfo>) {
        let parent = worker.map(|worker| &worker.call);
        let key = |call: &str| (worker.map(|worker| worker.id.clone()), call.to_owned());
        match event {
            Event::Reply(reply) => {
                if parent.is_none() {
                    self.end_pieces();
                }
                self.awaited.extend(reply.calls.iter().map(|call| key(&call.id)));
                self.line(json!({"type": "assistant", "message": self.assistant(reply), "parent_tool_use_id": parent}));
                self.replies += 1;
            }
            Event::CallEnded(end) if self.awaited.remove(&key(&end.result.call_id)) => {
                let result = &end.result;
                let block = json!({"type": "tool_result", "tool_use_id": result.call_id, "content": result.text, "is_error": result.is_error});
                self.line(json!({"type": "user", "message": {"role": "user", "content": [block]}, "parent_tool_use_id": parent}));
            }
            _ => {}
        }
    }

    fn assistant(&self, reply: &ReplyInfo) -> Value {
        let texts =
            [("thinking", &reply.reasoning), ("text", &reply.text)].into_iter().filter(|(_, text)| !text.is_empty());
        let calls = (reply.calls.iter())
            .map(|call| json!({"type": "tool_use", "id": call.id, "name": call.name, "input": call.arguments}));
        let content: Vec<_> = texts.map(|(kind, text)| block(kind, text)).chain(calls).collect();
        let stop_reason = match reply.stop {
            _ if !reply.calls.is_empty() => "tool_use",
            StopReason::OutputCap => "max_tokens",
            StopReason::Filtered => "refusal",
            _ => "end_turn",
        };
        json!({
            "id": format!("msg_{}_{}", self.session_id, self.replies), "type": "message", "role": "assistant",
            "model": reply.model, "content": content, "usage": usage_json(reply.spend.usage),
            "stop_reason": stop_reason,
        })
    }

    fn piece(&mut self, kind: &'static str, text: &str, state: &SessionState) {
        if !self.with_pieces {
            return;
        }
        let index = match self.open_block {
            Some((index, open)) if open == kind => index,
            Some((index, _)) => {
                self.stream_event(json!({"type": "content_block_stop", "index": index}));
                index + 1
            }
            None => {
                let mut message = self.assistant(&ReplyInfo::default());
                message["model"] = state.status.model.model.as_str().into();
                message["stop_reason"] = Value::Null;
                self.stream_event(json!({"type": "message_start", "message": message}));
                0
            }
        };
        if self.open_block.replace((index, kind)) != Some((index, kind)) {
            self.stream_event(json!({"type": "content_block_start", "index": index, "content_block": block(kind, "")}));
        }
        let delta = json!({"type": format!("{kind}_delta"), kind: text});
        self.stream_event(json!({"type": "content_block_delta", "index": index, "delta": delta}))
    }

    fn end_pieces(&mut self) {
        let Some((index, _)) = self.open_block.take() else { return };
        self.stream_event(json!({"type": "content_block_stop", "index": index}));
        self.stream_event(json!({"type": "message_stop"}))
    }

    fn stream_event(&self, event: Value) {
        self.line(json!({"type": "stream_event", "event": event, "parent_tool_use_id": null}))
    }

    fn line(&self, mut line: Value) {
        line["session_id"] = self.session_id.clone().into();
        line["uuid"] = uuid().into();
        self.output.print(line.to_string());
    }
}

/// Readers require a signature of thinking. The server's is for the server alone, so it is empty.
fn block(kind: &str, text: &str) -> Value {
    if kind == "thinking" {
        json!({"type": kind, kind: text, "signature": ""})
    } else {
        json!({"type": kind, kind: text})
    }
}

pub(crate) fn uuid() -> String {
    let [a, b, c, d, e] = [32, 16, 12, 14, 48].map(|bits| fastrand::u64(..1 << bits));
    format!("{a:08x}-{b:04x}-4{c:03x}-{:04x}-{e:012x}", d | 0x8000)
}
