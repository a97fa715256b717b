//! Totals and test names, read from a test runner's output. The runner is told by what it prints and not by the
//! command, since `make test` or `npm test` can start any.

mod table;
mod tally;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;
use std::sync::{LazyLock, OnceLock};

use agent_core::TestTotals;
use agent_core::text::count;
use regex::{Regex, RegexSet};

use crate::shell::plain_text::plain_text;
use table::{CANNOT_START, Line, RUNNERS};
use tally::Tally;

/// The rest of a longer line is not looked at.
const LONGEST_LINE: usize = 2 << 10;

/// What one command's output says of its tests. The counts of several suites or runners are added up.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct TestResults {
    pub(crate) runner: &'static str,
    pub(crate) passed: u64,
    /// With those that ended in an error.
    pub(crate) failed: u64,
    pub(crate) skipped: u64,
    /// Packages or tasks that passed without saying how many tests they have, as with Go and Gradle.
    pub(crate) suites_passed: u64,
    pub(crate) failing: BTreeSet<String>,
    /// Most runners name these two only when they are verbose.
    pub(crate) passing: BTreeSet<String>,
    pub(crate) skipping: BTreeSet<String>,
    /// Some tests could not be compiled or loaded.
    pub(crate) did_not_build: bool,
    /// The part of the output that is about failures, or its start.
    pub(crate) details: String,
}

impl TestResults {
    pub(crate) fn ran_none(&self) -> bool {
        self.passed == 0 && self.failed == 0 && self.suites_passed == 0
    }

    pub(crate) fn has_failures(&self) -> bool {
        self.failed > 0 || self.did_not_build
    }

    /// Such as `12 passed, 1 failed`.
    pub(crate) fn totals(&self) -> String {
        if self.ran_none() {
            if self.did_not_build { "the tests did not build" } else { "no tests ran" }.into()
        } else if self.passed == 0 && self.failed == 0 {
            format!("{} passed", count(self.suites_passed, "suite"))
        } else {
            TestTotals::new(self.passed, self.failed, self.skipped).to_string()
        }
    }

    pub(crate) fn add(&mut self, other: Self) {
        if self.runner.is_empty() || self.ran_none() && !other.ran_none() {
            self.runner = other.runner;
        }
        self.passed = self.passed.saturating_add(other.passed);
        self.failed = self.failed.saturating_add(other.failed);
        self.skipped = self.skipped.saturating_add(other.skipped);
        self.suites_passed += other.suites_passed;
        self.did_not_build |= other.did_not_build;
        self.details += &other.details;
        self.failing.extend(other.failing);
        self.passing.extend(other.passing);
        self.skipping.extend(other.skipping);
        // Two suites can each have a test of one name.
        self.passing.retain(|name| !self.failing.contains(name));
    }
}

/// Reads output as it comes, in bounded memory.
pub(crate) struct Reader {
    line: Vec<u8>,
    /// One for each runner of the table.
    tallies: Vec<Tally>,
    cannot_start: bool,
}

struct Patterns {
    /// Those of `rules`, and then [`CANNOT_START`].
    set: RegexSet,
    rules: Vec<Rule>,
}

struct Rule {
    runner: usize,
    meaning: Line,
    pattern: &'static str,
    /// Compiled when the pattern first matches, which most never do.
    with_groups: OnceLock<Regex>,
}

/// In the table these classes are ASCII, which compiles many times faster.
fn ascii(pattern: &str) -> String {
    pattern.replace(r"\d", "[0-9]").replace(r"\w", "[[:word:]]").replace(r"\S", r"[^ \t]")
}

static PATTERNS: LazyLock<Patterns> = LazyLock::new(|| {
    let mut rules = Vec::new();
    for (runner, entry) in RUNNERS.iter().enumerate() {
        let lines = entry.lines.iter();
        rules.extend(lines.map(|&(meaning, pattern)| Rule { runner, meaning, pattern, with_groups: OnceLock::new() }));
    }
    let patterns = rules.iter().map(|rule| rule.pattern).chain(CANNOT_START.iter().copied());
    Patterns { set: RegexSet::new(patterns.map(ascii)).expect("the table's patterns are valid"), rules }
});

impl Default for Reader {
    fn default() -> Self {
        Self { line: Vec::new(), tallies: RUNNERS.iter().map(|_| Tally::default()).collect(), cannot_start: false }
    }
}

impl Reader {
    pub(crate) fn push(&mut self, bytes: &[u8]) {
        for piece in bytes.split_inclusive(|byte| *byte == b'\n') {
            self.line.extend_from_slice(&piece[..piece.len().min(LONGEST_LINE - self.line.len())]);
            if piece.ends_with(b"\n") {
                self.end_line();
            }
        }
    }

    /// Whether the output says that the runner is missing or was called wrongly.
    pub(crate) fn cannot_start(&self) -> bool {
        self.cannot_start
    }

    /// `None` if no known runner wrote the output.
    pub(crate) fn finish(mut self) -> Option<TestResults> {
        self.end_line();
        let each = self.tallies.into_iter().zip(RUNNERS).filter_map(|(tally, runner)| tally.results(runner.name));
        each.fold(None, |sum: Option<TestResults>, results| {
            let mut sum = sum.unwrap_or_default();
            sum.add(results);
            Some(sum)
        })
    }

    fn end_line(&mut self) {
        let text = plain_text(&self.line);
        self.line.clear();
        let line = text.strip_suffix('\n').unwrap_or(&text);
        let mut decided = None;
        for index in PATTERNS.set.matches(line) {
            let Some(rule) = PATTERNS.rules.get(index) else {
                self.cannot_start = true;
                continue;
            };
            let compile = || Regex::new(&ascii(rule.pattern)).expect("the set holds the same pattern");
            if decided != Some(rule.runner)
                && let Some(groups) = rule.with_groups.get_or_init(compile).captures(line)
            {
                self.tallies[rule.runner].take(rule.meaning, &groups, line);
                decided = (rule.meaning != Line::Starts).then_some(rule.runner);
            }
        }
        self.tallies.iter_mut().for_each(|tally| tally.end_line(line));
    }
}
