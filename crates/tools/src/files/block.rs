//! Codex's `indentation` mode of reading: the block around a line.

use std::ops::Range;

use serde_json::Value;

/// The lines that the options ask for, from 0. `line` counts from 1, and stands in for a missing `anchor_line`.
pub(super) fn around(text: &str, line: u64, options: &Value) -> Range<usize> {
    let lines: Vec<_> = text.lines().collect();
    let anchor = options["anchor_line"].as_u64().unwrap_or(line).saturating_sub(1);
    let anchor = usize::try_from(anchor).unwrap_or(usize::MAX).min(lines.len());
    let depth = |at: usize| lines[at].find(|c: char| !c.is_whitespace());
    let Some(mut first) = (anchor..lines.len()).find(|at| depth(*at).is_some()) else { return anchor..anchor + 1 };
    // 0 levels stands for all of them.
    let levels = options["max_levels"].as_u64().filter(|levels| *levels > 0).unwrap_or(u64::MAX);
    for _ in 0..levels.saturating_add(u64::from(options["include_siblings"] == true)) {
        match (0..first).rfind(|at| depth(*at).is_some() && depth(*at) < depth(first)) {
            Some(parent) => first = parent,
            None => break,
        }
    }
    let closes = |at: usize| depth(at) == depth(first) && lines[at].trim_start().starts_with([')', ']', '}']);
    let is_outside = |at: &usize| depth(*at).is_some() && depth(*at) <= depth(first) && !closes(*at);
    let mut end = (first + 1..lines.len()).find(is_outside).unwrap_or(lines.len());
    while depth(end - 1).is_none() {
        end -= 1;
    }
    let is_header = |line: &str| ["#", "//", "--", "/*", "*", "@"].iter().any(|it| line.trim_start().starts_with(it));
    while options["include_header"] != false && first > 0 && is_header(lines[first - 1]) {
        first -= 1;
    }
    let most = options["max_lines"].as_u64().and_then(|most| usize::try_from(most).ok()).filter(|most| *most > 0);
    first..end.min(first.saturating_add(most.unwrap_or(usize::MAX)))
}
