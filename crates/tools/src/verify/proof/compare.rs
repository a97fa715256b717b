//! Tests that ran in one mix of the files and no longer run in the project as it is.

use agent_core::text::count;
use agent_core::{TestChange, WeakenedTest};

use crate::verify::runners::TestResults;

/// What else is known of the two runs.
#[derive(Clone, Copy, Default)]
pub(super) struct Expected {
    /// How many more tests should pass now, if none is skipped in their place.
    pub(super) more: u64,
    /// Whether a test that passed should still have its name.
    pub(super) same_names: bool,
}

pub(super) fn lost_tests(
    earlier: Option<&TestResults>,
    now: Option<&TestResults>,
    expected: Expected,
) -> Vec<WeakenedTest> {
    let Some(earlier) = earlier.filter(|it| !it.ran_none() && !it.did_not_build) else { return Vec::new() };
    let nothing = TestResults::default();
    let now = now.unwrap_or(&nothing);
    let ran = || earlier.passing.iter().chain(&earlier.failing);
    let skipped = ran().filter(|name| now.skipping.contains(*name) && !now.passing.contains(*name));
    let mut lost: Vec<_> = skipped.map(|name| WeakenedTest::new(name, TestChange::Skipped)).collect();

    // A test that failed has to pass now. Some runners count one test's failures many times.
    let least = earlier.passed + earlier.failed.min(1);
    let newly_skipped = now.skipped.saturating_sub(earlier.skipped);
    let missing = if newly_skipped > 0 { least + expected.more } else { least }.saturating_sub(now.passed);
    let is_fewer = (missing > 0 && now.suites_passed == 0) || now.suites_passed < earlier.suites_passed;
    // Only a whole list of names can show that one is gone.
    if (is_fewer || expected.same_names) && now.suites_passed == 0 && now.passing.len() as u64 == now.passed {
        let names: std::collections::HashSet<_> =
            now.passing.iter().chain(&now.skipping).map(|it| steady(it)).collect();
        let gone = ran().filter(|name| !names.contains(steady(name)));
        lost.extend(gone.map(|name| WeakenedTest::new(name, TestChange::Removed)));
    }
    if is_fewer && lost.is_empty() {
        lost.push(match newly_skipped.min(missing) {
            0 => WeakenedTest::new(count(missing.max(1), "test"), TestChange::Removed),
            skipped => WeakenedTest::new(count(skipped, "test"), TestChange::Skipped),
        });
    }
    lost
}

/// A name without the line number that Rust gives to an example.
fn steady(name: &str) -> &str {
    name.split(" (line ").next().unwrap_or(name)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn results(passed: u64, failed: u64, skipped: u64, passing: &[&str]) -> TestResults {
        TestResults {
            passed,
            failed,
            skipped,
            passing: passing.iter().map(|it| (*it).into()).collect(),
            ..Default::default()
        }
    }

    #[test]
    fn a_test_is_lost_if_fewer_pass_or_its_name_is_gone() {
        let by_name = Expected { same_names: true, ..Expected::default() };
        let one_more = Expected { more: 1, ..Expected::default() };
        for (earlier, now, expected, lost) in [
            (results(2, 0, 0, &[]), Some(results(3, 0, 0, &[])), one_more, ""),
            (results(2, 0, 0, &[]), Some(results(2, 0, 1, &[])), Expected::default(), ""),
            (results(0, 3, 0, &[]), Some(results(1, 0, 0, &[])), Expected::default(), ""),
            (results(1, 0, 0, &["f (line 1)"]), Some(results(1, 0, 0, &["f (line 9)"])), by_name, ""),
            (results(2, 0, 0, &[]), Some(results(2, 0, 1, &[])), one_more, "1 test Skipped"),
            (results(2, 1, 0, &[]), Some(results(2, 0, 0, &[])), Expected::default(), "1 test Removed"),
            (results(3, 0, 0, &[]), None, Expected::default(), "3 tests Removed"),
            (results(2, 0, 0, &["a", "b"]), Some(results(2, 0, 0, &["a", "c"])), by_name, "b Removed"),
        ] {
            let found = lost_tests(Some(&earlier), now.as_ref(), expected);
            assert_eq!(found.iter().map(|it| format!("{} {:?}", it.name, it.change)).collect::<String>(), lost);
        }
    }
}
