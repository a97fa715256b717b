//! What a single line says: one of a file, of `grep`, or of an error message.

use crate::words::{Terms, has_any, is_in, is_name_character, names, pieces};

const DEFINING: &str = "def fn func function fun sub class struct enum trait interface type module define";
const ABOUT_TESTS: &str = "test tests spec specs";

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
    names(line).take(3).any(|word| is_in(DEFINING, word))
}

/// The name that `line` defines or gives a value, if it does.
pub(crate) fn defined_in(line: &str) -> Option<&str> {
    let mut words = names(line).take(5).skip_while(|word| !is_in(DEFINING, word));
    let assigned = || {
        let (left, value) = line.split_once(['=', ':'])?;
        let is_plain = names(left).count() <= 5 && !left.contains(['(', '<', '>', '!']) && !has_any("if for", left);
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

/// The last line of `path` that an error message points to, as `a.rs:12` or `"a.py", line 12`.
pub(crate) fn line_named(message: &str, path: &str) -> Option<usize> {
    let is_whole_name = |at: &usize| !message[..*at].ends_with(is_name_character);
    let places = message.rmatch_indices(path).map(|(at, _)| at).filter(is_whole_name);
    places.map(|at| &message[at + path.len()..]).find_map(|rest| {
        let rest = rest.strip_prefix([':', '(']).or(rest.strip_prefix("\", line "))?;
        names(rest).next()?.parse().ok()
    })
}

pub(crate) fn is_test(path: &str) -> bool {
    names(path).flat_map(pieces).any(|word| is_in(ABOUT_TESTS, word))
}
