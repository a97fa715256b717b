//! Claude Code's logs: `projects/FOLDER/ID.jsonl`, a tree of lines through `parentUuid`.

use std::collections::{HashMap, HashSet};
use std::io;
use std::path::Path;

use serde_json::Value;

use super::{Agent, Conversation, Foreign, HEAD, Item, each_line, entries, is_folder, string, text_of};

/// A longer folder name is cut here, and gets a hash.
const LONGEST_NAME: usize = 200;
/// What Claude Code records as the user's, although they did not write it.
const NOT_TYPED: [&str; 4] =
    ["<local-command-", "<system-reminder>", "[Request interrupted", "Caveat: The messages below"];

struct Node {
    parent: Option<usize>,
    /// The lines of one reply share it.
    reply: String,
    items: Vec<Item>,
}

pub(super) fn list(home: &Path, folder: &Path) -> Vec<Foreign> {
    let units = folder.to_string_lossy().encode_utf16().collect::<Vec<_>>();
    let plain = |unit: &u16| u8::try_from(*unit).ok().filter(u8::is_ascii_alphanumeric).map_or('-', char::from);
    let name: String = units.iter().take(LONGEST_NAME).map(plain).collect();
    let is_its = |path: &Path| {
        let own = path.file_name().unwrap_or_default().to_string_lossy();
        own == name || (units.len() > LONGEST_NAME && own.starts_with(&name))
    };
    let logs = entries(&home.join("projects")).filter(|path| is_its(path)).flat_map(|path| entries(&path));
    let describe = |path: std::path::PathBuf| {
        let (mut title, mut started_in) = (None, None);
        let head = each_line(&path, 16 * HEAD, |line| {
            started_in = started_in.take().or_else(|| line["cwd"].as_str().map(String::from));
            if let Some(Item::User(text) | Item::Summary(text)) =
                items(&line).into_iter().next().filter(|_| line["isSidechain"] != true)
            {
                title = Some(text);
            }
            title.is_none()
        });
        // Two folders can have one name.
        head.ok().filter(|_| started_in.is_none_or(|written| is_folder(&written, folder)))?;
        let id = path.file_stem()?.to_string_lossy().into_owned();
        Some(Foreign::new(Agent::Claude, &id, &title?, path))
    };
    logs.filter(|path| path.extension().is_some_and(|ending| ending == "jsonl")).filter_map(describe).collect()
}

/// Only the branch that leads to the last message: the others were rewound.
pub(super) fn read(path: &Path) -> io::Result<Conversation> {
    let mut conversation = Conversation::default();
    let (mut nodes, mut indexes) = (Vec::<Node>::new(), HashMap::new());
    let damaged = each_line(path, u64::MAX, |line| {
        if line["isSidechain"] == true
            || (line["uuid"].is_null() && line["message"].is_null())
            || indexes.contains_key(string(&line["uuid"]))
        {
            return true;
        }
        let blocks = line["message"]["content"].as_array().into_iter().flatten();
        for result in blocks.filter(|block| block["type"] == "tool_result") {
            conversation.add_result(
                string(&result["tool_use_id"]),
                &text_of(&result["content"]),
                result["is_error"] == true,
            );
        }
        // Where the parent was lost, or a compaction cut the chain, the line before stands in.
        let named = [&line["parentUuid"], &line["logicalParentUuid"]]
            .into_iter()
            .find_map(|id| indexes.get(id.as_str()?).copied());
        let parent = named.or(nodes.len().checked_sub(1));
        indexes.extend(line["uuid"].as_str().map(|id| (id.to_owned(), nodes.len())));
        nodes.push(Node { parent, reply: string(&line["message"]["id"]).into(), items: items(&line) });
        true
    })?;
    let last = nodes.iter().rposition(|node| !node.items.is_empty());
    let branch: HashSet<_> = std::iter::successors(last, |index| nodes[*index].parent).collect();
    // Calls that ran side by side are branches too.
    let replies: HashSet<_> =
        branch.iter().map(|index| nodes[*index].reply.clone()).filter(|id| !id.is_empty()).collect();
    let kept =
        nodes.into_iter().enumerate().filter(|(index, node)| branch.contains(index) || replies.contains(&node.reply));
    conversation.items = kept.flat_map(|(_, node)| node.items).collect();
    conversation.damaged = damaged;
    Ok(conversation)
}

fn items(line: &Value) -> Vec<Item> {
    let content = &line["message"]["content"];
    let said = |block: &Value| match string(&block["type"]) {
        "tool_use" => Some(Item::call(string(&block["id"]), string(&block["name"]), &block["input"])),
        _ => Item::said(string(&block["text"])),
    };
    match (string(&line["type"]), content.as_array()) {
        ("user", _) if line["isCompactSummary"] == true => vec![Item::Summary(text_of(content))],
        ("user", _) if line["isMeta"] != true => Vec::from_iter(Item::user(&typed(content))),
        ("assistant", _) if line["isApiErrorMessage"] == true => Vec::new(),
        ("assistant", Some(blocks)) => blocks.iter().filter_map(said).collect(),
        ("assistant", None) => Vec::from_iter(Item::said(string(content))),
        _ => Vec::new(),
    }
}

fn typed(content: &Value) -> String {
    let is_typed = |text: &str| !NOT_TYPED.iter().any(|start| text.trim_start().starts_with(start));
    let text = match content.as_array() {
        Some(blocks) => text_of(&blocks.iter().filter(|block| is_typed(string(&block["text"]))).cloned().collect()),
        None => Some(string(content)).filter(|text| is_typed(text)).unwrap_or_default().into(),
    };
    let tagged = |tag: &str| Some(text.split_once(&format!("<{tag}>"))?.1.split_once("</")?.0);
    match tagged("command-name").filter(|_| text.starts_with("<command-")) {
        Some(name) => format!("{name} {}", tagged("command-args").unwrap_or_default()),
        None => text,
    }
}
