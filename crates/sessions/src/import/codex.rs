//! Codex's logs: `sessions/YEAR/MONTH/DAY/rollout-….jsonl`, each line with a `type` and a `payload`.

use std::io;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::{Agent, Conversation, Foreign, HEAD, Item, each_line, entries, is_folder, string, text_of};

/// What Codex records as the user's, although they did not write it.
const NOT_TYPED: [&str; 6] = [
    "<environment_context>",
    "<user_instructions>",
    "# AGENTS.md instructions",
    "<turn_aborted>",
    "<skill>",
    "<subagent_notification>",
];

pub(super) fn list(home: &Path, folder: &Path) -> Vec<Foreign> {
    let describe = |path: PathBuf| {
        let (mut id, mut title) = (None, None);
        let head = each_line(&path, HEAD, |line| {
            let payload = &line["payload"];
            if line["type"] == "session_meta" && id.is_none() {
                let is_wanted = is_folder(string(&payload["cwd"]), folder) && payload["source"]["subagent"].is_null();
                id = is_wanted.then(|| string(&payload["id"]).to_owned());
            } else if let Some(Item::User(text)) = item(payload).filter(|_| line["type"] == "response_item") {
                title = Some(text);
            }
            id.is_some() && title.is_none()
        });
        head.ok()?;
        Some(Foreign::new(Agent::Codex, &id?, &title?, path))
    };
    logs(&home.join("sessions"), 3).into_iter().filter_map(describe).collect()
}

fn logs(folder: &Path, depth: usize) -> Vec<PathBuf> {
    let within = |path: PathBuf| match path.extension() {
        Some(ending) if ending == "jsonl" => vec![path],
        _ if depth > 0 => logs(&path, depth - 1),
        _ => Vec::new(),
    };
    entries(folder).flat_map(within).collect()
}

pub(super) fn read(path: &Path) -> io::Result<Conversation> {
    let mut conversation = Conversation::default();
    let damaged = each_line(path, u64::MAX, |line| {
        let payload = &line["payload"];
        match (string(&line["type"]), string(&payload["type"])) {
            ("response_item", "function_call_output" | "custom_tool_call_output") => {
                let output = &payload["output"];
                conversation.add_result(
                    string(&payload["call_id"]),
                    &text_of(output.get("content").unwrap_or(output)),
                    false,
                );
            }
            ("response_item", _) => conversation.items.extend(item(payload)),
            // A summary that the server made is encrypted, and then the whole history has to serve.
            ("compacted", _) if !string(&payload["message"]).trim().is_empty() => {
                conversation.items.push(Item::Summary(text_of(&payload["message"])));
            }
            ("event_msg", "thread_rolled_back") => {
                let starts =
                    conversation.items.iter().enumerate().rev().filter(|(_, item)| matches!(item, Item::User(_)));
                let cut =
                    starts.take(payload["num_turns"].as_u64().unwrap_or(0) as usize).map(|(index, _)| index).min();
                conversation.items.truncate(cut.unwrap_or(usize::MAX));
            }
            _ => {}
        }
        true
    })?;
    conversation.damaged = damaged;
    Ok(conversation)
}

fn item(payload: &Value) -> Option<Item> {
    let (id, name) = (string(&payload["call_id"]), string(&payload["name"]));
    match (string(&payload["type"]), string(&payload["role"])) {
        ("message", "user") => {
            let is_typed =
                |block: &&Value| !NOT_TYPED.iter().any(|start| string(&block["text"]).trim_start().starts_with(start));
            Item::user(&text_of(&payload["content"].as_array()?.iter().filter(is_typed).cloned().collect()))
        }
        ("message", "assistant") => Item::said(&text_of(&payload["content"])),
        ("function_call", _) => Some(Item::call(id, name, &payload["arguments"])),
        ("custom_tool_call", _) => Some(Item::call(id, name, &payload["input"])),
        ("local_shell_call", _) => Some(Item::call(id, "shell", &payload["action"])),
        _ => None,
    }
}
