//! What a single line says: one of a file, of `grep`, or of an error message.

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

pub(crate) fn hits(result: &str) -> Vec<Hit> {
    let hit = |row: &str| {
        row.match_indices(':').find_map(|(at, _)| {
            let (number, text) = row[at + 1..].split_once(':')?;
            Some(Hit { path: row[..at].into(), line: number.parse().ok()?, text: text.into() })
        })
    };
    result.lines().filter_map(hit).collect()
}

pub(crate) fn is_a_definition(line: &str) -> bool {
    names(line).take(3).any(defines)
}

fn defines(word: &str) -> bool {
    FUNCTIONS.contains(&word) || TYPES.contains(&word)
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
    let mut words = names(line).take(5).skip_while(|word| !defines(word));
    let assigned = || {
        let (left, value) = line.split_once(['=', ':'])?;
        let is_plain = names(left).count() <= 5 && !left.contains(['(', '<', '>', '!']) && !has_any(&CONTROL, left);
        (is_plain && !value.trim().is_empty() && !value.starts_with(['=', ':'])).then_some(left)
    };
    words.nth(1).or_else(assigned)
}

/// A line that defines what is asked about counts for more than one that uses it, or that only passes it on.
pub(crate) fn line_score(terms: &Terms, line: &str) -> f64 {
    let defined = defined_in(line).map_or(0.0, |name| {
        let is_passed_on = line.split_once(name).is_some_and(|(_, rest)| terms.found_in(rest) == terms.found_in(name));
        terms.score(name) * if is_passed_on { 0.25 } else { 1.0 }
    });
    terms.score(line) + defined * 0.75
}

/// The line number that follows a path in an error message, as in `a.rs:12` or `"a.py", line 12`.
pub(crate) fn line_after(rest: &str) -> Option<usize> {
    let in_brackets = rest
        .strip_prefix('(')
        .filter(|rest| rest.trim_start_matches(|c: char| c.is_ascii_digit() || c == ',').starts_with("):"));
    let rest =
        rest.strip_prefix(':').or(in_brackets).or(rest.strip_prefix("\", line ")).or(rest.strip_prefix(": line "))?;
    rest.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
}

/// Whether a path, a command or a request is about tests.
pub(crate) fn is_test(text: &str) -> bool {
    names(text).flat_map(pieces).any(|word| has_any(&["test", "tests", "spec", "pytest", "unittest"], word))
}
