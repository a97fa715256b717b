//! Which lines and files a request is most likely about.

use std::collections::BTreeMap;

use crate::words::{Terms, has_any, is_in, is_name_character, names, pieces};

const DEFINING: &str = "def fn func function fun sub class struct enum trait interface type module define";
const ABOUT_TESTS: &str = "test tests spec specs";
const ABOUT_PROSE: &str = "readme doc docs documentation changelog md rst";
const MADE_BY_TOOLS: &str = "lock min map svg";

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

pub(crate) struct Candidate {
    pub(crate) path: String,
    /// Its best line, from 1.
    pub(crate) line: Option<usize>,
    pub(crate) score: f64,
    /// The share of the request's terms that it has.
    pub(crate) share: f64,
}

/// The files that have any of the terms in a line or in their path, the likeliest first. Tests and prose come later,
/// unless `request` speaks of them.
pub(crate) fn files(terms: &Terms, request: &str, paths: &[String], hits: &[Hit]) -> Vec<Candidate> {
    let mut by_file: BTreeMap<&str, (u16, Vec<&Hit>)> =
        paths.iter().map(|path| (path.as_str(), (terms.found_in(path), Vec::new()))).collect();
    for hit in hits {
        let (found, lines) = by_file.entry(&hit.path).or_insert_with(|| (terms.found_in(&hit.path), Vec::new()));
        *found |= terms.found_in(&hit.text);
        lines.push(hit);
    }
    // A term that many files have tells little.
    let mut rare = terms.clone();
    for (place, (_, weight)) in rare.0.iter_mut().enumerate() {
        let files = by_file.values().filter(|(found, _)| found & 1 << place != 0).count();
        *weight /= 1.0 + (files.max(1) as f64).ln() / 2.0;
    }
    let candidate = |(path, (found, lines)): (&str, (u16, Vec<&Hit>))| {
        let scored = lines.iter().rev().map(|hit| (line_score(&rare, &hit.text), hit.line));
        let best = scored.max_by(|a, b| a.0.total_cmp(&b.0));
        let is_aside = (is_test(path) && !has_any(ABOUT_TESTS, request))
            || (has_any(ABOUT_PROSE, path) && !has_any(ABOUT_PROSE, request))
            || has_any(MADE_BY_TOOLS, path.split_once('.').map_or("", |(_, ending)| ending));
        let score = best.map_or(0.0, |(score, _)| score) + rare.weight_of(found) / 2.0 + rare.score(path);
        Candidate {
            path: path.into(),
            line: best.map(|(_, line)| line),
            score: if is_aside { score / 2.0 } else { score },
            share: terms.weight_of(found) / terms.weight_of(u16::MAX),
        }
    };
    let mut ranked: Vec<_> = by_file.into_iter().filter(|(_, (found, _))| *found != 0).map(candidate).collect();
    ranked.sort_by(|a, b| b.score.total_cmp(&a.score));
    ranked
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_definition_beats_its_uses_its_tests_and_its_manual() {
        let found = "README.md:3:Idle timeout: 30\na:b/ui.js:9:const idleTimeout = config.idleTimeout;\n\
                     src/config.js:2:  idleTimeout: 30,\ntests/t.js:1:idleTimeout = 30\n[1 file withheld]";
        let request = "idle timeout to 60";
        let ranked = files(&Terms::of(request), request, &["other.js".into()], &hits(found));
        let order: Vec<_> = ranked.iter().map(|file| (file.path.as_str(), file.line)).collect();
        assert_eq!(order[..2], [("src/config.js", Some(2)), ("a:b/ui.js", Some(9))]);
        assert_eq!(order.len(), 4);
    }
}
