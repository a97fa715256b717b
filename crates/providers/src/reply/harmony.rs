//! gpt-oss's own format, when a server passes it on as text: messages with a channel each.

use agent_core::{Part, Reasoning};

pub(super) const OPENERS: [&str; 2] = ["<|channel|>", "<|start|>"];
const BODY: &str = "<|message|>";
const ENDS: [&str; 3] = ["<|end|>", "<|return|>", "<|call|>"];

/// The header and the body of the message at the start of `text`, and what follows it.
pub(super) fn message(text: &str) -> Option<(&str, &str, &str)> {
    let text = Some(text.trim_start()).filter(|text| OPENERS.iter().any(|opener| text.starts_with(opener)))?;
    let (header, rest) = text.split_once(BODY)?;
    let end = rest.match_indices("<|").find_map(|(at, _)| {
        let ended = ENDS.iter().find_map(|end| rest[at..].strip_prefix(end));
        let next = OPENERS.iter().any(|opener| rest[at..].starts_with(opener)).then(|| &rest[at..]);
        Some((&rest[..at], ended.or(next)?))
    });
    let (body, after) = end.unwrap_or((rest, ""));
    Some((header, body, after))
}

/// The tool that a header addresses.
pub(super) fn recipient(header: &str) -> Option<&str> {
    header.split_once(" to=")?.1.split(|c: char| c.is_whitespace() || c == '<').next()
}

/// Adds `text` to `parts` as reasoning and text, if it is in this format. Calls stay text, to be recovered from it.
pub(super) fn split(text: &str, parts: &mut Vec<Part>) -> bool {
    let mut rest = text;
    while let Some((header, body, after)) = message(rest).filter(|(header, ..)| recipient(header).is_none()) {
        let is_thought = header.contains("analysis");
        parts.push(if is_thought { Part::Reasoning(Reasoning::new(body.trim())) } else { Part::Text(body.into()) });
        rest = after;
    }
    let is_split = rest.len() < text.len();
    parts.extend(is_split.then(|| Part::Text(rest.to_owned())));
    is_split
}
