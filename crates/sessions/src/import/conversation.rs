//! A conversation in no agent's terms, and the records that make it sendable to any model.

use std::collections::HashMap;

use agent_core::text::{clip, headline};
use agent_core::{
    CallEnd, CallRecord, CallState, Entry, Input, Level, Message, Note, Notice, Part, Record, ReplyRecord, ToolCall,
    ToolResult, TurnReport, canonical_tool_name, now,
};
use serde_json::{Value, json};

use crate::title;

const LONGEST_RESULT: usize = 16_000;
const LONGEST_MESSAGE: usize = 200_000;

pub(super) enum Item {
    User(String),
    Said(String),
    Call(Box<ToolCall>),
    /// It stands for all that came before.
    Summary(String),
}

impl Item {
    pub(super) fn user(text: &str) -> Option<Self> {
        (!text.trim().is_empty()).then(|| Self::User(clip(text.trim(), LONGEST_MESSAGE).into()))
    }

    pub(super) fn said(text: &str) -> Option<Self> {
        (!text.trim().is_empty()).then(|| Self::Said(clip(text.trim(), LONGEST_MESSAGE).into()))
    }

    /// Servers take only plain names, and only an object for arguments.
    pub(super) fn call(id: &str, name: &str, arguments: &Value) -> Self {
        let plain: String =
            name.chars().take(64).map(|c| if c.is_ascii_alphanumeric() || c == '-' { c } else { '_' }).collect();
        let name = canonical_tool_name(name).unwrap_or(if plain.is_empty() { "unknown" } else { &plain });
        let parsed = arguments.as_str().and_then(|text| serde_json::from_str::<Value>(text).ok());
        let arguments = match parsed.as_ref().unwrap_or(arguments) {
            Value::Null => json!({}),
            object @ Value::Object(_) => object.clone(),
            other => json!({"input": other}),
        };
        let text = arguments.to_string();
        let arguments =
            if text.len() > LONGEST_RESULT { json!({"input": clip(&text, LONGEST_RESULT)}) } else { arguments };
        Self::Call(Box::new(ToolCall::new(id, name, arguments)))
    }
}

#[derive(Default)]
pub(super) struct Conversation {
    pub(super) items: Vec<Item>,
    /// By their calls' ids, oldest first: some servers use an id again.
    results: HashMap<String, Vec<ToolResult>>,
    pub(super) damaged: u64,
}

impl Conversation {
    pub(super) fn add_result(&mut self, id: &str, text: &str, is_error: bool) {
        let mut result =
            ToolResult::new(id, if text.trim().is_empty() { "(no output)".into() } else { clip(text, LONGEST_RESULT) });
        result.is_error = is_error;
        self.results.entry(id.into()).or_default().push(result);
    }

    pub(super) fn into_records(mut self, title: &str, notice: &str) -> Vec<Record> {
        let (mut entries, mut calls) = (Vec::new(), 0);
        let is_start = |item: &Item| matches!(item, Item::User(_) | Item::Summary(_));
        let mut items = std::mem::take(&mut self.items).into_iter().peekable();
        self.results.values_mut().for_each(|results| results.reverse());
        while let Some(first) = items.peek() {
            entries.push(Entry::TurnStarted);
            if !is_start(first) {
                entries.push(Entry::Input(Input::new("(The start of this conversation could not be read.)")));
            }
            match items.next_if(is_start) {
                Some(Item::User(text)) => entries.push(Entry::Input(Input::new(text))),
                Some(Item::Summary(text)) => {
                    let summary = Message::note(Note::new(format!("A summary of the conversation so far:\n{text}")));
                    entries.push(Entry::Summarised { messages: entries.len(), summary });
                }
                _ => {}
            }
            while items.peek().is_some_and(|item| !is_start(item)) {
                let (mut reply, mut ends) = (ReplyRecord::default(), Vec::new());
                reply.estimated = true;
                while let Some(Item::Said(text)) = items.next_if(|item| matches!(item, Item::Said(_))) {
                    reply.parts.push(Part::Text(text));
                }
                while let Some(Item::Call(mut call)) = items.next_if(|item| matches!(item, Item::Call(_))) {
                    calls += 1;
                    let theirs = std::mem::replace(&mut call.id, format!("imported_{calls}"));
                    ends.extend(call_and_result(&call, self.results.get_mut(&theirs).and_then(Vec::pop)));
                    reply.parts.push(Part::Call(*call));
                }
                entries.push(Entry::Reply(reply));
                entries.extend(ends);
            }
            entries.push(Entry::TurnEnded(Box::<TurnReport>::default()));
        }
        let note = "This conversation was begun with another agent, whose tools may differ. Use only those that you have now, \
            and read a file again before you change it.";
        entries.extend([
            Entry::Noted(Note::new(note)),
            title::entry(title),
            Entry::Notice(Notice::new(Level::Info, notice)),
        ]);
        (1..).zip(entries).map(|(id, entry)| Record::new(id, now(), entry)).collect()
    }
}

fn call_and_result(call: &ToolCall, result: Option<ToolResult>) -> [Entry; 2] {
    let mut record = CallRecord::default();
    record.id.clone_from(&call.id);
    record.tool.clone_from(&call.name);
    record.label.clone_from(&call.name);
    let mut values = call.arguments.as_object().into_iter().flat_map(|fields| fields.values());
    record.subject = headline(values.find_map(Value::as_str).unwrap_or_default(), 200);
    let mut end = CallEnd::default();
    end.state = match &result {
        Some(result) if result.is_error => CallState::Failed,
        Some(_) => CallState::Done,
        None => CallState::Unknown,
    };
    end.result = result.unwrap_or_else(|| ToolResult::new("", "Its result was not recorded."));
    end.result.call_id.clone_from(&call.id);
    [Entry::Call(record), Entry::Result(Box::new(end))]
}
