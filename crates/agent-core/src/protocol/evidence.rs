//! What the tests showed of a turn's changes.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::is_default;

/// The facts behind a turn's [`Verification`](crate::Verification).
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct Evidence {
    /// What running tests on the code from before the turn showed.
    pub proof: Proof,
    /// Why the proof did not run, or why nothing was verified, for the user. May be empty.
    #[serde(skip_serializing_if = "is_default")]
    pub reason: String,
    /// The totals of the run that the verdict comes from.
    #[serde(skip_serializing_if = "is_default")]
    pub totals: Option<TestTotals>,
    /// The tests that fail now.
    #[serde(skip_serializing_if = "is_default")]
    pub failing: Vec<String>,
    /// Whether a failing check also fails on the code from before the turn, if that is known.
    #[serde(skip_serializing_if = "is_default")]
    pub failed_before: Option<bool>,
    /// Those of `failing` that failed before the turn too.
    #[serde(skip_serializing_if = "is_default")]
    pub old_failures: Vec<String>,
    /// The tests that fail on the code from before the turn, and pass now.
    #[serde(skip_serializing_if = "is_default")]
    pub proving: Vec<String>,
    /// The tests from before the turn that no longer vouch for the code.
    #[serde(skip_serializing_if = "is_default")]
    pub weakened: Vec<WeakenedTest>,
    /// Files that are no code, such as docs, and were changed after the check passed.
    #[serde(skip_serializing_if = "is_default", with = "crate::any_path::list")]
    #[cfg_attr(feature = "json-schema", schemars(with = "Vec<crate::any_path::Schema>"))]
    pub changed_since: Vec<PathBuf>,
}

/// How far a turn's changes are shown to work.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Proof {
    /// A test that fails on the code from before the turn passes now, and no earlier test was broken.
    Proved,
    /// The tests pass, and none shows the change.
    NoRegression,
    /// The tests pass only because earlier ones were edited, skipped or removed.
    TestsChanged,
    /// Nothing was compared with the code from before the turn.
    #[default]
    NotRun,
}

/// How many tests of one run ended in each way.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct TestTotals {
    /// Those that passed.
    pub passed: u64,
    /// Those that failed or ended in an error.
    pub failed: u64,
    /// Those that were not run.
    pub skipped: u64,
}

impl TestTotals {
    /// Totals with these counts.
    pub fn new(passed: u64, failed: u64, skipped: u64) -> Self {
        Self { passed, failed, skipped }
    }
}

/// Such as `12 passed, 1 failed`.
impl std::fmt::Display for TestTotals {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let counts = [(self.passed, "passed"), (self.failed, "failed"), (self.skipped, "skipped")];
        let shown = counts.iter().filter(|(count, _)| *count > 0);
        let parts: Vec<_> = shown.map(|(count, word)| format!("{} {word}", crate::text::thousands(*count))).collect();
        if parts.is_empty() { f.write_str("no tests") } else { f.write_str(&parts.join(", ")) }
    }
}

/// A test from before the turn that no longer vouches for the code.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct WeakenedTest {
    /// Its name, as its runner gives it.
    pub name: String,
    /// What became of it.
    pub change: TestChange,
}

impl WeakenedTest {
    /// The test with this name.
    pub fn new(name: impl Into<String>, change: TestChange) -> Self {
        Self { name: name.into(), change }
    }
}

/// What became of a [`WeakenedTest`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum TestChange {
    /// As it was written before the turn, it fails on the new code.
    Fails,
    /// It is gone.
    Removed,
    /// It is skipped now.
    Skipped,
    /// It has lost assertions.
    Emptied,
}
