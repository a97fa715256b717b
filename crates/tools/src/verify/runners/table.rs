//! What the lines of each test runner's output mean. To add a runner, add its entry, and a sample to the tests.
//!
//! Of one runner's patterns, the first that matches a line decides. A pattern's group `name` is a test's name, and
//! `scope` its class or module.

use Line::*;

pub(super) struct Runner {
    pub(super) name: &'static str,
    pub(super) lines: &'static [(Line, &'static str)],
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Line {
    /// The group `counts` is a list such as `1 failed, 2 passed` or `Failures: 1, Skipped: 0`. These lines add up.
    Totals,
    /// It shows that this runner ran. Without totals, the tests' own lines are counted, and there may be none.
    Signature,
    /// The tests could not be compiled or loaded.
    DidNotBuild,
    /// A package or task passed, with no word on how many tests it has.
    SuitePassed,
    SuiteFailed,
    /// A test starts, and a later `Passed`, `Failed` or `Skipped` with no `name` is about it. Later patterns apply too.
    Starts,
    Passed,
    Failed,
    Skipped,
    /// A group of tests. Its name goes before the names of those that are indented below it.
    Heading,
    /// After the totals, a failed test whose name goes on until a line ends with a colon.
    FailedOverLines,
    /// The details of failures begin.
    Details,
    /// After the totals, the names come again.
    Repeats,
    Ignored,
}

#[rustfmt::skip]
pub(super) const RUNNERS: &[Runner] = &[
    Runner { name: "cargo", lines: &[
        (Totals, r"^test result: \w+\. (?<counts>\d+ passed; \d+ failed; \d+ ignored)"),
        (DidNotBuild, r"^error: could not compile "),
        (Starts, r"^test (?<name>.+?)(?: \(line \d+\))?(?: - should panic| - compile fail| - compile)? \.\.\. "),
        (Passed, r"^(?:test .+ \.\.\. )?ok$"),
        (Failed, r"^(?:test .+ \.\.\. )?FAILED$"),
        (Skipped, r"^test .+ \.\.\. ignored"),
        (Failed, r"^(?<name>\S+) --- FAILED$"),
        (Details, r"^failures:$"),
    ] },
    Runner { name: "nextest", lines: &[
        (Totals, r"^ +Summary \[[^\]]*\] [\d/]+ tests? run: (?<counts>.*)"),
        (Passed, r"^ +(?:TRY \d+ )?(?:PASS|LEAK) \[[^\]]*\] (?:\([^)]*\) )?\S+ (?<name>.+)"),
        (Ignored, r"^ +TRY \d+ "),
        (Failed, r"^ +(?:FAIL|TIMEOUT|ABORT|LEAK-FAIL|SIG[A-Z]+) \[[^\]]*\] (?:\([^)]*\) )?\S+ (?<name>.+)"),
        (Skipped, r"^ +SKIP \[[^\]]*\] (?:\([^)]*\) )?\S+ (?<name>.+)"),
    ] },
    Runner { name: "pytest", lines: &[
        (Totals, r"^(?:=+ )?(?<counts>(?:\d+ (?:passed|failed|skipped|deselected|xpassed|xfailed|errors?|warnings?|rerun|subtests \w+)(?:, )?)+) in [\d.]+ ?s"),
        (Signature, r"^(?:=+ )?(?:no tests ran|no tests collected|[\d/]+ tests? collected).* in [\d.]+ ?s"),
        (DidNotBuild, r"^_+ ERROR collecting |^ImportError while loading conftest "),
        (Failed, r"^(?:\[gw\d+\] \[[ \d]+%\] )?(?:FAILED|ERROR) (?<name>[^ \[(]+(?:\[.*?\])?)(?: - .*| *)$"),
        (Passed, r"^(?:\[gw\d+\] \[[ \d]+%\] )?(?:PASSED|XPASS) (?<name>\S+::[^ \[]+(?:\[.*\])?)"),
        (Skipped, r"^(?:\[gw\d+\] \[[ \d]+%\] )?(?:SKIPPED|XFAIL) (?<name>\S+::[^ \[]+(?:\[.*?\])?)(?: - .*)?$"),
        (Passed, r"^(?<name>\S+::.+?)(?: <- \S+)? (?:PASSED|XPASS)(?: |$)"),
        (Failed, r"^(?<name>\S+::.+?)(?: <- \S+)? (?:FAILED|ERROR)(?: |$)"),
        (Skipped, r"^(?<name>\S+::.+?)(?: <- \S+)? (?:SKIPPED|XFAIL)(?: |$)"),
        (Details, r"^=+ (?:FAILURES|ERRORS) =+$"),
    ] },
    Runner { name: "unittest", lines: &[
        (Totals, r"^(?<counts>Ran \d+ tests?) in [\d.]+s$"),
        (Totals, r"^(?:OK|FAILED|NO TESTS RAN) \((?<counts>[a-z ]+=\d+.*)\)$"),
        (DidNotBuild, r"^ERROR: (?<name>\S+) \(unittest\.loader\._FailedTest"),
        (Failed, r"^(?:FAIL|ERROR|UNEXPECTED SUCCESS): (?<name>\w+) \((?<scope>[\w.]+)\)"),
        (Starts, r"^(?<name>\w+) \((?<scope>[\w.]+)\)(?:$| \.\.\.)"),
        (Passed, r"(?:^| \.\.\. )ok$"),
        (Skipped, r#"(?:^| \.\.\. )(?:skipped ['"].*|expected failure)$"#),
    ] },
    Runner { name: "go", lines: &[
        (Signature, r"^(?:ok  |\?   )\t\S+\t.*\[no (?:tests to run|test files)\]"),
        (SuitePassed, r"^ok  \t\S+[ \t]"),
        (DidNotBuild, r"^FAIL\t\S+ \[(?:build|setup) failed\]"),
        (SuiteFailed, r"^FAIL\t\S+\t"),
        (Starts, r"^=== RUN +(?<name>\S+)"),
        (Passed, r"^ *--- PASS: (?<name>\S+) \("),
        (Failed, r"^ *--- FAIL: (?<name>\S+) \("),
        (Skipped, r"^ *--- SKIP: (?<name>\S+) \("),
    ] },
    Runner { name: "jest", lines: &[
        (Totals, r"^Tests: +(?<counts>.*\d+ total)$"),
        (Signature, r"^No tests found"),
        (DidNotBuild, r"^  ● Test suite failed to run"),
        (Ignored, r"^  ● (?:Console$|Validation |Deprecation |Cannot log )|^ +[✕×] "),
        (Failed, r"^  ● (?<name>.+)"),
        (Passed, r"^ +[✓√] (?<name>.+?)(?: \([\d.]+ m?s\))?$"),
        (Skipped, r"^ +(?:○ skipped|✎ todo) (?<name>.+)"),
        (Heading, r"^(?:  )+(?<name>\S.*)"),
    ] },
    Runner { name: "vitest", lines: &[
        (Totals, r"^ +Tests  (?<counts>\d+ .*) \(\d+\)$"),
        (Signature, r"^ +Tests  no tests$|^No test files found, exiting"),
        (DidNotBuild, r"^ FAIL  .*?(?<name>\S+) \[ .+ \]$"),
        (Failed, r"^ FAIL  (?<name>.+ > .+)"),
        (Heading, r"^ [❯✓↓] (?<name>.+?) \(\d+ tests?"),
        (Passed, r"^ +✓ (?<name>.+?)(?: +[\d.]+m?s)?$"),
        (Skipped, r"^ +↓ (?<name>.+)"),
    ] },
    Runner { name: "mocha", lines: &[
        (Totals, r"^  (?<counts>\d+ (?:passing|pending|failing))(?: \(\w+\))?$"),
        (DidNotBuild, r"^ Exception during run: "),
        (Signature, r"^Error: No test files found"),
        (FailedOverLines, r"^  \d+\) (?<name>.+)"),
        (Ignored, r"^ +\d+\) "),
        (Passed, r"^ +[✔✓√] (?<name>.+?)(?: \(\d+ms\))?$"),
        (Skipped, r"^(?:  )+- (?<name>.+)"),
        (Heading, r"^(?:  )+(?<name>\S.*)"),
    ] },
    Runner { name: "node", lines: &[
        (Totals, r"^[#ℹ] (?<counts>(?:pass|fail|cancelled|skipped|todo) +\d+)$"),
        (Repeats, r"^✖ failing tests:$"),
        (Skipped, r"^ *(?:not )?ok \d+ - (?<name>.+?) # (?:SKIP|TODO)"),
        (Passed, r"^ *ok \d+ - (?<name>.+)"),
        (Failed, r"^ *not ok \d+ - (?<name>.+)"),
        (Skipped, r"^ *[﹣✔✖⚠] (?<name>.+?) \([\d.]+ms\) # "),
        (Passed, r"^ *✔ (?<name>.+?) \([\d.]+ms\)$"),
        (Failed, r"^ *✖ (?<name>.+?) \([\d.]+ms\)$"),
        (Heading, r"^ *(?:# Subtest:|▶) (?<name>.+)"),
    ] },
    Runner { name: "ctest", lines: &[
        (Signature, r"^\d+% tests passed|^No tests were found!!!|^No test configuration file found!"),
        (Passed, r"^ *\d+/\d+ Test +#\d+: (?<name>.+?) \.* +Passed "),
        (Skipped, r"^ *\d+/\d+ Test +#\d+: (?<name>.+?) \.*\*\*\*(?:Skipped|Not Run \(Disabled\))"),
        (Failed, r"^ *\d+/\d+ Test +#\d+: (?<name>.+?) \.*(?:\*\*\*|Subprocess \w+|Child aborted)"),
    ] },
    Runner { name: "Maven", lines: &[
        (Totals, r"^(?:\[\w+\] )?(?<counts>Tests run: \d+, Failures: \d+, Errors: \d+, Skipped: \d+)(?:, Flakes: \d+)?$"),
        (Signature, r"^\[INFO\] (?:No tests to run|Tests are skipped)\.$"),
        (DidNotBuild, r"^\[ERROR\] COMPILATION ERROR"),
        (Failed, r"^(?:\[ERROR\] )?(?<name>\w+(?:\[.*\])?)\((?<scope>[\w.$]+)\) +Time elapsed: .* <<< "),
        (Ignored, r"^(?:\[ERROR\] )?Tests run: "),
        (Failed, r"^\[ERROR\] (?<name>.+?) +(?:-- )?Time elapsed: .* <<< "),
    ] },
    Runner { name: "Gradle", lines: &[
        (Totals, r"^(?<counts>\d+ tests? completed(?:, \d+ \w+)*)$"),
        (DidNotBuild, r"^(?:> Task )?(?::[\w.-]+)*:compile\w+ FAILED$"),
        (Signature, r"^(?:> Task )?(?::[\w.-]+)*:(?:test|\w+Test) (?:NO-SOURCE|SKIPPED)$"),
        (SuiteFailed, r"^(?:> Task )?(?::[\w.-]+)*:(?:test|\w+Test) FAILED$"),
        (SuitePassed, r"^(?:> Task )?(?::[\w.-]+)*:(?:test|\w+Test)(?: UP-TO-DATE| FROM-CACHE|WARNING: .*)?$"),
        (Passed, r"^(?<name>\S.* > .+) PASSED$"),
        (Failed, r"^(?<name>\S.* > .+) FAILED$"),
        (Skipped, r"^(?<name>\S.* > .+) SKIPPED$"),
    ] },
    Runner { name: "dotnet", lines: &[
        (Totals, r"^(?:Passed|Failed|Skipped)! +- (?<counts>Failed: +\d+, Passed: +\d+, Skipped: +\d+)"),
        (Totals, r"^ {4,5}(?<counts>(?:Passed|Failed|Skipped): \d+)$"),
        (Totals, r"^Test summary: total: \d+, (?<counts>failed: \d+, succeeded: \d+, skipped: \d+)"),
        (Signature, r"^No test (?:is available in|matches the given testcase filter) "),
        (DidNotBuild, r"^\S.*\.[cf]s\(\d+,\d+\): error [CF]S\d+: "),
        (Passed, r"^  Passed (?<name>.+?)(?: \[[^\[\]]*[sm]\])?$"),
        (Failed, r"^  Failed (?<name>.+?)(?: \[[^\[\]]*[sm]\])?$"),
        (Skipped, r"^  Skipped (?<name>.+?)(?: \[[^\[\]]*[sm]\])?$"),
    ] },
    Runner { name: "RSpec", lines: &[
        (Totals, r"^(?<counts>\d+ examples?, \d+ failures?(?:, \d+ pending)?)"),
        (DidNotBuild, r"^An error occurred while loading \./"),
        (Failed, r"^rspec \S+ # (?<name>.+)"),
        (Details, r"^Failures:$"),
    ] },
];

/// What is printed when a runner is missing or was called wrongly, and the exit code does not say so.
pub(super) const CANNOT_START: &[&str] = &[
    r"^\S*python[\d.]*: No module named ",
    r"^npm (?:ERR!|error) Missing script: ",
    r"ERR_PNPM_NO_SCRIPT|^error Command .+ not found\.",
    r"^error: no such (?:sub)?command: ",
    r"^error: Failed to spawn: ",
    r"^Command not found: |^Could not find command ",
    r"^ERROR: (?:usage: |not found: |file or directory not found: |Wrong expression passed )",
    r"^(?:python[\d.]* -m )?\S+: error: (?:unrecognized arguments|argument -)",
    r"^error: (?:unexpected argument |Unrecognized option|package ID specification |could not find `Cargo\.toml`)",
    r"^error: no (?:\w+ target named|library targets found) ",
    r"^flag provided but not defined: |^go: (?:cannot find main module|go\.mod file not found)",
    r"^● Unrecognized CLI Parameter|^\S*node: bad option: |^CMake Error: Unknown argument: ",
    r"^\S*python[\d.]*: can't open file |^npm (?:ERR!|error) enoent Could not read package\.json",
    r"^g?make: \*\*\* No rule to make target .[^ ]+.\.  Stop",
    r"^g?make: \*\*\* \[.*\] Error 127$",
];

/// How to tell what a piece of a list of counts is about. The first word that it holds decides.
#[rustfmt::skip]
pub(super) const COUNTED: &[(&str, Count)] = &[
    ("subtests passed", Count::Other), ("unexpected success", Count::Failed), ("expected fail", Count::Skipped),
    ("xfailed", Count::Skipped), ("pass", Count::Passed), ("succeeded", Count::Passed), ("fail", Count::Failed),
    ("error", Count::Failed), ("timed out", Count::Failed), ("cancelled", Count::Failed), ("skip", Count::Skipped),
    ("ignored", Count::Skipped), ("pending", Count::Skipped), ("todo", Count::Skipped), ("test", Count::All),
    ("example", Count::All), ("total", Count::All),
];

#[derive(Clone, Copy)]
pub(super) enum Count {
    Passed,
    Failed,
    Skipped,
    All,
    Other,
}
