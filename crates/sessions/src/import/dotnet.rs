//! The .NET cxagent's sessions: `logs/ID/`, with `session.json` and the model's context in `context.json`.

use std::io;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::{Agent, Conversation, Foreign, Item, each_line, entries, is_folder, string};

const LARGEST_CONTEXT: u64 = 256 << 20;
const SUPERSEDED: u64 = 2;

pub(super) fn list(config: &Path, folder: &Path) -> Vec<Foreign> {
    let describe = |path: PathBuf| {
        let about = cxagent_os::jsonc::read_file(&path.join("session.json")).ok()?;
        let is_listed = about["State"] != SUPERSEDED && string(&about["Tag"]).is_empty();
        let (id, title) = (path.file_name()?.to_string_lossy(), about["Title"].as_str().unwrap_or("Untitled"));
        (is_listed && is_folder(string(&about["WorkingDir"]), folder))
            .then(|| Foreign::new(Agent::Dotnet, &id, title, path.clone()))
    };
    entries(&config.join("logs")).filter_map(describe).collect()
}

pub(super) fn read(folder: &Path) -> io::Result<Conversation> {
    let mut conversation = Conversation::default();
    let context = cxagent_os::read_start(&folder.join("context.json"), LARGEST_CONTEXT);
    if let Ok(bytes) = &context {
        read_context(&String::from_utf8_lossy(bytes), &mut conversation);
    }
    if conversation.items.is_empty() {
        let history = each_line(&folder.join("history.jsonl"), u64::MAX, |line| {
            match string(&line["k"]) {
                "message" => add(&line["m"], &mut conversation),
                "cleared" => conversation = Conversation::default(),
                _ => {}
            }
            true
        });
        conversation.damaged += history.or_else(|error| context.map(|_| 0).map_err(|_| error))?;
    }
    Ok(conversation)
}

/// One message at a time, so that a file that was cut off gives all before the cut.
fn read_context(text: &str, conversation: &mut Conversation) {
    let mut rest = text.split_once('[').map_or("", |(_, rest)| rest).trim_start();
    while !rest.starts_with(']') {
        let mut messages = serde_json::Deserializer::from_str(rest).into_iter::<Value>();
        let Some(Ok(message)) = messages.next() else {
            conversation.damaged += 1;
            return;
        };
        add(&message, conversation);
        rest = rest[messages.byte_offset()..].trim_start_matches([',', ' ', '\t', '\r', '\n']);
    }
}

fn add(message: &Value, conversation: &mut Conversation) {
    let text = string(&message["Content"]);
    match (string(&message["ToolCallId"]), string(&message["Role"]).to_lowercase().as_str()) {
        ("", "user") => conversation.items.extend(Item::user(text)),
        ("", "assistant") => {
            let calls = message["ToolCalls"].as_array().into_iter().flatten();
            let calls = calls.map(|call| Item::call(string(&call["Id"]), string(&call["Name"]), &call["Arguments"]));
            conversation.items.extend(Item::said(text).into_iter().chain(calls));
        }
        ("", _) => {}
        (id, _) => conversation.add_result(id, text, false),
    }
}
