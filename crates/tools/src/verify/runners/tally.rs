//! What the output comes to, if one certain runner wrote it.

use std::collections::BTreeSet;

use regex::Captures;

use super::TestResults;
use super::table::{COUNTED, Count, Line};

/// How many bytes of names are kept of each kind.
const NAME_ROOM: usize = 4 << 20;
const DETAILS_ROOM: usize = 24 << 10;
/// How much of what a test printed before its failure goes into the details.
const LEAD_ROOM: usize = 2 << 10;
const DEEPEST: usize = 16;
const JOINT: &str = " > ";

#[derive(Default)]
pub(super) struct Tally {
    /// A line was seen that only this runner prints. Without one, the rest is chance.
    is_recognised: bool,
    /// From lines of totals, by [`Count`].
    totals: Option<[u64; 5]>,
    passing: Names,
    failing: Names,
    skipping: Names,
    suites_passed: u64,
    suites_failed: u64,
    did_not_build: bool,
    is_past_totals: bool,
    is_repeating: bool,
    /// With their indentation.
    headings: Vec<(usize, String)>,
    /// The running test, and what it has printed.
    started: Option<(String, String)>,
    /// The parts so far of a name that takes several lines, and whether this line is its first.
    long_name: Option<(Vec<String>, bool)>,
    is_in_details: bool,
    details: String,
}

#[derive(Default)]
struct Names {
    lines: u64,
    bytes: usize,
    set: BTreeSet<String>,
}

impl Names {
    fn add(&mut self, name: String) {
        self.lines += 1;
        if self.bytes < NAME_ROOM {
            self.bytes += name.len();
            self.set.insert(name);
        }
    }
}

impl Tally {
    pub(super) fn take(&mut self, meaning: Line, groups: &Captures<'_>, line: &str) {
        let indentation = line.len() - line.trim_start().len();
        let name = name_in(groups);
        match meaning {
            Line::Totals => {
                self.add_totals(groups.name("counts").map_or("", |counts| counts.as_str()));
                self.is_past_totals = true;
                self.is_repeating = false;
                self.is_in_details = false;
            }
            Line::DidNotBuild => {
                self.did_not_build = true;
                self.is_in_details = true;
                name.into_iter().for_each(|name| self.failing.add(name));
            }
            Line::SuitePassed => {
                self.suites_passed += 1;
                self.is_in_details = false;
            }
            Line::SuiteFailed => self.suites_failed += 1,
            Line::Starts => self.started = name.map(|name| (name, String::new())),
            Line::Passed | Line::Failed | Line::Skipped => self.take_verdict(meaning, name, indentation),
            Line::Heading => {
                self.headings.retain(|(outer, _)| *outer < indentation);
                self.headings.extend(name.filter(|_| self.headings.len() < DEEPEST).map(|name| (indentation, name)));
                self.is_repeating &= indentation > 0;
            }
            Line::FailedOverLines if self.is_past_totals => {
                self.long_name = Some((Vec::from_iter(name), true));
                self.is_in_details = true;
            }
            Line::Details => self.is_in_details = true,
            Line::Repeats => {
                self.is_repeating = true;
                self.is_in_details = true;
            }
            Line::Signature | Line::FailedOverLines | Line::Ignored => {}
        }
        self.is_recognised |= matches!(
            meaning,
            Line::Totals | Line::Signature | Line::DidNotBuild | Line::SuitePassed | Line::SuiteFailed
        );
    }

    fn take_verdict(&mut self, verdict: Line, name: Option<String>, indentation: usize) {
        // A line of a diff can look like that of a skipped test.
        if self.is_repeating || verdict == Line::Skipped && self.is_past_totals && self.is_in_details {
            return;
        }
        let (started, printed) = self.started.take().unzip();
        let Some(name) = name.or(started) else { return };
        // Node gives a group a verdict of its own, after those of its tests.
        let is_group = self.headings.iter().any(|heading| *heading == (indentation, name.clone()))
            && self.headings.last().is_some_and(|(inner, _)| *inner > indentation);
        if is_group {
            return;
        }
        self.headings.retain(|(outer, _)| *outer < indentation);
        let path: Vec<_> = self.headings.iter().map(|(_, heading)| heading.as_str()).chain([name.as_str()]).collect();
        let full_name = path.join(JOINT);
        if !self.headings.is_empty() {
            self.headings.push((indentation, name));
        }
        match verdict {
            Line::Failed => {
                if !self.is_in_details && self.details.len() < DETAILS_ROOM {
                    self.details += &printed.unwrap_or_default();
                }
                self.failing.add(full_name);
            }
            Line::Passed => {
                self.is_past_totals = false;
                self.passing.add(full_name);
            }
            _ => self.skipping.add(full_name),
        }
        self.is_in_details = verdict == Line::Failed;
    }

    fn add_totals(&mut self, counts: &str) {
        let totals = self.totals.get_or_insert_default();
        let mut depth = 0_i32;
        // Such as the end of `3 passed (1 slow, 1 leaky)`.
        let outside_brackets = counts.chars().filter(|c| {
            depth += i32::from(*c == '(') - i32::from(*c == ')');
            depth == 0
        });
        for piece in outside_brackets.collect::<String>().to_lowercase().split([',', ';', '|']) {
            let number = piece.split(|c: char| !c.is_ascii_digit()).find(|digits| !digits.is_empty());
            let number = number.map_or(0, |digits| digits.parse().unwrap_or(u64::MAX));
            let kind = COUNTED.iter().find(|(word, _)| piece.contains(word)).map_or(Count::Other, |(_, kind)| *kind);
            totals[kind as usize] = totals[kind as usize].saturating_add(number);
        }
    }

    /// Every line comes here, after [`Self::take`] if a pattern matched.
    pub(super) fn end_line(&mut self, line: &str) {
        if self.is_in_details && self.details.len() < DETAILS_ROOM {
            self.details.extend([line, "\n"]);
        }
        if let Some((_, printed)) = self.started.as_mut().filter(|(_, printed)| printed.len() < LEAD_ROOM) {
            printed.extend([line, "\n"]);
        }
        if let Some((mut parts, is_first_line)) = self.long_name.take() {
            if !is_first_line {
                parts.push(line.trim().into());
            }
            if let Some(name) = parts.join(JOINT).strip_suffix(':') {
                self.failing.add(name.into());
            } else if !line.is_empty() && parts.len() < DEEPEST {
                self.long_name = Some((parts, false));
            }
        }
    }

    pub(super) fn results(self, runner: &'static str) -> Option<TestResults> {
        let [passed, failed, skipped] = match self.totals {
            // Those that give a number of all tests often leave out how many passed.
            Some([0, failed, skipped, all, _]) => {
                // Each failed subtest is counted as a failure, but not as a test.
                let repeats = self.failing.lines - self.failing.set.len() as u64;
                let failed_tests = if self.failing.lines == failed { failed - repeats } else { failed };
                [all.saturating_sub(failed_tests).saturating_sub(skipped), failed, skipped]
            }
            Some([passed, failed, skipped, ..]) => [passed, failed, skipped],
            None => [self.passing.lines, self.failing.lines, self.skipping.lines],
        };
        let are_tests_counted = passed > 0 || failed > 0 || skipped > 0 || self.suites_failed > 0;
        self.is_recognised.then_some(TestResults {
            runner,
            passed,
            failed: if failed == 0 { self.suites_failed } else { failed },
            skipped,
            suites_passed: if are_tests_counted { 0 } else { self.suites_passed },
            failing: self.failing.set,
            passing: self.passing.set,
            skipping: self.skipping.set,
            did_not_build: self.did_not_build,
            details: self.details,
        })
    }
}

fn name_in(groups: &Captures<'_>) -> Option<String> {
    let name = groups.name("name")?.as_str().trim().replace(" › ", JOINT);
    Some(match groups.name("scope").map(|scope| scope.as_str()) {
        // From Python 3.11 on, the scope ends with the name.
        Some(scope) if scope.ends_with(&format!(".{name}")) => scope.into(),
        Some(scope) => format!("{scope}.{name}"),
        None => name,
    })
}
