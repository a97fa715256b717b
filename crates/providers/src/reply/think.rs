//! Reasoning that comes between tags in the text.

use agent_core::{Part, Reasoning};
use serde_json::json;

use super::THINK_TAGS;
use super::leaks::Quoting;

const GEMMA_THOUGHT: &str = "<|channel>thought";

pub(super) const TAGS: [(&str, &str); 6] = [
    ("<think>", "</think>"),
    ("<thinking>", "</thinking>"),
    ("<thought>", "</thought>"),
    ("<seed:think>", "</seed:think>"),
    (GEMMA_THOUGHT, "<channel|>"),
    ("[THINK]", "[/THINK]"),
];

/// Adds `text` to `parts`, as reasoning and text if it opens with a thought. Tags further on are only talked about.
pub(super) fn split(text: String, parts: &mut Vec<Part>) {
    let opened = TAGS.iter().find_map(|(open, close)| {
        let inside = text.trim_start().strip_prefix(open)?;
        Some(inside.split_once(close).unwrap_or((inside, "")))
    });
    let Some((thought, rest)) = opened.or_else(|| opened_by_template(&text).filter(|_| parts.is_empty())) else {
        return parts.push(Part::Text(text));
    };
    let mut reasoning = Reasoning::new(thought.trim());
    // Gemma's template writes the channel itself, from the field.
    let field = if text.trim_start().starts_with(GEMMA_THOUGHT) { "reasoning_content" } else { THINK_TAGS };
    reasoning.replay = json!({ "field": field });
    parts.extend([Part::Reasoning(reasoning), Part::Text(rest.trim_start().to_owned())]);
}

/// Some templates put the opening tag in the prompt, so the reply has only the closing one.
fn opened_by_template(text: &str) -> Option<(&str, &str)> {
    let (thought, rest) = text.split_once("</think>")?;
    let mut quoting = Quoting::default();
    quoting.read(thought);
    let in_a_sentence = thought.ends_with(' ') && !rest.starts_with('\n');
    (!quoting.is_quoted() && !in_a_sentence && !thought.contains("<think>")).then_some((thought, rest))
}
