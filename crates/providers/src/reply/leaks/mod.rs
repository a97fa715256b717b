//! Recovers the calls that a model wrote into its text or reasoning, where the server did not recognise them.
//!
//! Running a quoted example is worse than missing a call, so markup counts only where a real call would stand: outside
//! code and quotes, at the end or the very start of the reply, not announced as an example, not copied from a result.

mod forms;
mod quoting;

use agent_core::{Part, Reply, Request, StopReason, ToolCall};
pub(super) use quoting::Quoting;

const CLOSERS: &[&str] = &[
    "</tool_call>",
    "</tool_calls>",
    "</function>",
    "</function_call>",
    "</function_calls>",
    "</invoke>",
    "</tool_use>",
    "</tools>",
    "</tool_response>",
    "</minimax:tool_call>",
    "</seed:tool_call>",
    "<|/tool_call|>",
    "<|tool_call_end|>",
    "<|tool_calls_section_end|>",
    "<｜tool▁call▁end｜>",
    "<｜tool▁calls▁end｜>",
    "</｜DSML｜invoke>",
    "</｜DSML｜ invoke>",
    "</｜DSML｜function_calls>",
    "</｜DSML｜tool_calls>",
    "</｜DSML｜ calls>",
    "<｜end▁of▁sentence｜>",
    "<tool_call|>",
    "<|tool_response>",
    "<end_function_call>",
    "[END_TOOL_REQUEST]",
    "<|im_end|>",
    "<|eom_id|>",
    "<|eot_id|>",
    "</s>",
];
const EXAMPLE_CUES: &[&str] =
    &["an example", "for example", "for instance", "would look", "looks like this", "do not run"];
/// These count only in a sentence that runs into the markup.
const LEAD_IN_CUES: &[&str] = &[
    "example",
    "such as",
    "like this",
    "like so",
    "looks like",
    "would",
    "could",
    "you can",
    "format",
    "syntax",
    "contains",
    "says",
    "do not",
    "don't",
    "never",
];
/// A model that says what it is about to do means the call, whatever else the sentence holds, unless that is to show it.
const INTENT_CUES: &[&str] =
    &["let me", "let's", "i'll", "i will", "i need to", "i should", "i would like", "i'd like"];
const SHOWING_CUES: &[&str] = &["show", "illustrate", "demonstrate", "give", "not run"];
/// A failed attempt may read to the end of the text, so their number is bounded.
const MAX_FAILED_ATTEMPTS: usize = 64;
/// Each call is looked for in all earlier results. A text with more stays text.
const MOST_CALLS: usize = 1000;

/// The tags that may begin a call.
pub(super) fn openers() -> impl Iterator<Item = &'static str> {
    forms::WRAPPERS.iter().copied().chain(forms::NAMED.iter().map(|(open, ..)| *open)).chain(super::harmony::OPENERS)
}

pub(super) fn skip_closers(mut text: &str) -> &str {
    while let Some(rest) = CLOSERS.iter().find_map(|tag| text.trim_start().strip_prefix(tag)) {
        text = rest;
    }
    text
}

/// Moves leaked calls out of the text into parts of their own. Says whether the text had any.
pub(super) fn recover(parts: &mut Vec<Part>, request: Request<'_>) -> bool {
    if request.tools.is_empty() || parts.iter().any(|part| matches!(part, Part::Call(_))) {
        return false;
    }
    // A model that went on to answer was only thinking about a call.
    let last_said = parts.iter_mut().rev().find(|part| match part {
        Part::Text(text) => !text.trim().is_empty(),
        Part::Reasoning(reasoning) => reasoning.replay["type"] != super::PHASE,
        _ => true,
    });
    let (text, in_text, is_signed) = match last_said {
        Some(Part::Text(text)) => (text, true, false),
        Some(Part::Reasoning(reasoning)) => {
            let is_signed = reasoning.replay["signature"].as_str().is_some_and(|signature| !signature.is_empty());
            (&mut reasoning.text, false, is_signed)
        }
        _ => return false,
    };
    let Some((prose, calls)) = whole_reply(text, request).or_else(|| among_prose(text, request, in_text)) else {
        return false;
    };
    if !is_signed {
        *text = prose;
    }
    parts.extend(calls.into_iter().map(Part::Call));
    in_text
}

/// Whether the reply ends in call markup, of any family, from which no call could be recovered.
pub(crate) fn has_unreadable_call(reply: &Reply, request: Request<'_>) -> bool {
    let has_calls = reply.parts.iter().any(|part| matches!(part, Part::Call(_)));
    if request.tools.is_empty() || has_calls || reply.stop != StopReason::Finished {
        return false;
    }
    let text = reply.text();
    let text = text.trim_end();
    let (mut quoting, mut read) = (Quoting::default(), 0);
    for (at, _) in text.match_indices(['<', '[']).filter(|(at, _)| opens_a_call(&text[*at..])) {
        quoting.read(&text[read..at]);
        read = at;
        if !quoting.is_quoted() {
            let (before, markup) = text.split_at(at);
            // Markup that words follow is talked about, unless it is cut short and so never ends.
            let is_closed =
                markup.match_indices('<').any(|(at, _)| skip_closers(&markup[at..]).len() < markup.len() - at);
            let ends_the_reply =
                markup.ends_with(['>', '}', ']']) || (quoting.begins_line() && !is_closed && markup.contains('{'));
            return ends_the_reply && !announces_example(before) && !is_copied(markup, request);
        }
    }
    false
}

/// Whether `text` begins with a tag that announces a call, in a known form or one like them.
fn opens_a_call(text: &str) -> bool {
    const WORDS: &[&str] = &["tool_call", "tool▁call", "toolcall", "function_call", "tool_use", "dsml", "python_tag"];
    let head = &text[..text.floor_char_boundary(48)];
    let tag = head[1..].split(['>', ']']).next().unwrap_or_default();
    // In square brackets, anything but capitals is more likely a link or an index.
    let is_tag = !tag.starts_with('/') && !tag.contains(' ') && (text.starts_with('<') || tag == tag.to_uppercase());
    (is_tag && crate::mentions(&tag.to_lowercase(), WORDS))
        || forms::NAMED.iter().any(|(open, ..)| text.starts_with(open))
        || (super::harmony::OPENERS.iter().any(|open| text.starts_with(open)) && head.contains(" to="))
}

/// Nothing but JSON calls, bare or in one fence.
fn whole_reply(text: &str, request: Request<'_>) -> Option<(String, Vec<ToolCall>)> {
    let text = text.trim();
    let mut rest = forms::skip_fence(text);
    if rest.len() < text.len() {
        rest = rest.strip_suffix("```")?.trim_end();
    }
    if !rest.starts_with(['{', '[']) || is_copied(rest, request) {
        return None;
    }
    let mut all = Vec::new();
    while !rest.is_empty() {
        let (calls, after) = forms::parse(rest, request)?;
        all.extend(calls);
        rest = after.trim_start();
    }
    Some((String::new(), all))
}

fn among_prose(text: &str, request: Request<'_>, may_lead: bool) -> Option<(String, Vec<ToolCall>)> {
    let (mut prose, mut all, mut quoting) = (String::new(), Vec::new(), Quoting::default());
    // The calls that the text opens with stand even if words follow; others only if they end it.
    let (mut leading, mut rest, mut trailing_prose, mut failed) = (None, text, false, 0);
    while !rest.is_empty() && failed < MAX_FAILED_ATTEMPTS && all.len() < MOST_CALLS {
        let tagged = openers().any(|tag| rest.starts_with(tag));
        // The template may have put the opening tag in the prompt. Then the closing one must be there.
        let untagged = !tagged && quoting.begins_line() && rest.starts_with(['{', '[']);
        if (tagged || untagged) && !quoting.is_quoted() {
            let markup = |after: &str| &rest[..rest.len() - after.len()];
            let parsed =
                forms::parse(rest, request).filter(|(_, after)| tagged || markup(after).ends_with("</tool_call>"));
            if let Some((calls, after)) = parsed {
                if announces_example(&prose) || is_copied(markup(after), request) {
                    // Whatever follows an example is part of it.
                    break;
                }
                all.extend(calls);
                (rest, trailing_prose, quoting) = (after.trim_start(), false, Quoting::default());
                if may_lead && prose.trim().is_empty() && (after.starts_with(['\n', '\r']) || rest.is_empty()) {
                    leading = Some((all.len(), rest));
                }
                continue;
            }
            failed += 1;
            // What is inside refused markup must not get a second chance without its tag.
            if tagged && let Some(end) = rest.find("</tool_call>") {
                prose.push_str(&rest[..end]);
                quoting.read(&rest[..end]);
                (rest, trailing_prose) = (&rest[end..], true);
                continue;
            }
        }
        let first = rest.ceil_char_boundary(1);
        let (words, after) = rest.split_at(rest[first..].find(['<', '[', '{']).map_or(rest.len(), |at| first + at));
        prose.push_str(words);
        quoting.read(words);
        (rest, trailing_prose) = (after, trailing_prose || !words.trim().is_empty());
    }
    if all.len() >= MOST_CALLS {
        return None;
    }
    if trailing_prose || !rest.is_empty() {
        let (count, words) = leading?;
        all.truncate(count);
        return Some((words.to_owned(), all));
    }
    (!all.is_empty()).then(|| (prose.trim().to_owned(), all))
}

/// Whether the sentence that leads into the markup presents it rather than makes it.
fn announces_example(prose: &str) -> bool {
    let prose = prose.trim_end();
    let tail =
        prose[prose.ceil_char_boundary(prose.len().saturating_sub(300))..].to_lowercase().replace("e.g.", "example");
    let sentence = tail.rsplit('\n').next().and_then(|line| line.rsplit(". ").next()).unwrap_or_default();
    // Whole words only: `src/format.rs` and `examples/` announce nothing.
    let words = sentence.split_whitespace().map(|word| word.trim_matches([':', ',', '.', '(', ')', '*', '#']));
    let padded = format!(" {} ", words.collect::<Vec<_>>().join(" "));
    let has = |cues: &[&str]| cues.iter().any(|cue| padded.contains(&format!(" {cue} ")));
    let runs_into_it = !sentence.ends_with(['.', '!', '?']);
    (has(EXAMPLE_CUES) || (runs_into_it && has(LEAD_IN_CUES))) && (!has(INTENT_CUES) || has(SHOWING_CUES))
}

/// A call that stands in a file or page that the model has read is that text's, not the model's.
fn is_copied(markup: &str, request: Request<'_>) -> bool {
    let parts = request.messages.iter().flat_map(|message| &message.parts);
    parts.into_iter().any(|part| matches!(part, Part::Result(result) if result.text.contains(markup.trim())))
}
