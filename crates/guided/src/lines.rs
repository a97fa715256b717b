//! What a single line says: one of a file, of `grep`, or of an error message.

use crate::guide::content;
use crate::words::{Terms, has_any, names, pieces};

/// The keywords with which programming languages define things.
const FUNCTIONS: [&str; 6] = ["def", "fn", "func", "function", "fun", "sub"];
const TYPES: [&str; 8] = ["class", "struct", "enum", "trait", "interface", "type", "module", "define"];
const CONTROL: [&str; 6] = ["if", "else", "for", "while", "switch", "catch"];

/// One line of `grep`'s result.
pub(crate) struct Hit {
    pub(crate) path: String,
    pub(crate) line: usize,
    pub(crate) text: String,
}

pub(crate) fn hits(result: &agent_core::ToolResult) -> Vec<Hit> {
    let hit_at = |row: &str, at: usize| {
        let (number, text) = row[at + 1..].split_once(':')?;
        Some(Hit { path: row[..at].into(), line: number.parse().ok()?, text: text.into() })
    };
    content(result).lines().filter_map(|row| row.match_indices(':').find_map(|(at, _)| hit_at(row, at))).collect()
}

pub(crate) fn is_a_definition(line: &str) -> bool {
    names(line).take(3).any(|word| FUNCTIONS.contains(&word) || TYPES.contains(&word))
}

pub(crate) fn starts_a_function(line: &str) -> bool {
    let is_like_c = line.contains('(') && line.trim_end().ends_with('{') && !has_any(&CONTROL, line);
    !is_a_comment(line) && (names(line).take(3).any(|word| FUNCTIONS.contains(&word)) || is_like_c)
}

pub(crate) fn is_a_comment(line: &str) -> bool {
    ["#", "//", "/*", "* ", "*/", "--"].iter().any(|mark| line.trim_start().starts_with(mark))
}

/// The name that `line` defines or gives a value, if it does.
pub(crate) fn defined_in(line: &str) -> Option<&str> {
    let mut words = names(line).take(5).skip_while(|word| !is_a_definition(word));
    let assigned = || {
        let (left, value) = line.split_once(['=', ':'])?;
        let is_plain = names(left).count() <= 5 && !left.contains(['(', '<', '>', '!']) && !has_any(&CONTROL, left);
        (is_plain && !value.trim().is_empty() && !value.starts_with(['=', ':'])).then_some(left)
    };
    words.nth(1).or_else(assigned)
}

/// A line that defines what is asked about counts for more than one that uses it, or that only passes it on.
pub(crate) fn line_score(terms: &Terms, line: &str) -> f64 {
    let name = defined_in(line).unwrap_or_default();
    let is_passed_on = line.split_once(name).is_some_and(|(_, rest)| terms.found_in(rest) == terms.found_in(name));
    terms.score(line) + terms.score(name) * if is_passed_on { 0.2 } else { 0.75 }
}

/// The line number that follows a path in an error message, as in `a.rs:12` or `"a.py", line 12`.
pub(crate) fn line_after(rest: &str) -> Option<usize> {
    // TypeScript and C# write `a.ts(12,3):`.
    let is_in_brackets = rest.trim_start_matches(|c: char| c.is_ascii_digit() || "(,".contains(c)).starts_with("):");
    let marks = [": line ", "\", line ", ":"].into_iter().chain(is_in_brackets.then_some("("));
    let rest = marks.filter_map(|mark| rest.strip_prefix(mark)).next()?;
    rest.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
}

/// Whether a path, a command or a request is about tests.
pub(crate) fn is_test(text: &str) -> bool {
    names(text).flat_map(pieces).any(|word| has_any(&["test", "tests", "spec", "pytest", "unittest"], word))
}
