//! The files in `samples` are real output, with the project's path replaced. The runners were cargo 1.95, nextest 0.9,
//! pytest 7.2, Python 3.11, Go, Jest 30, Vitest 3.2, Mocha, Node 20, CTest 3.25, Surefire 2.22, Gradle 4.4, RSpec 3.12,
//! and `dotnet test` 10 with a small test adapter in place of a framework.

use std::collections::BTreeSet;

use cxagent_testkit::fuzz::Fuzz;

use super::table::RUNNERS;
use super::{Reader, TestResults};

macro_rules! samples {
    ($($name:literal => $expected:expr,)*) => { &[$(($name, include_str!(concat!("samples/", $name, ".txt")), $expected)),*] };
}

/// After the totals, `✗` comes before the names of failed tests, `✓` before passed ones and `-` before skipped ones.
const SAMPLES: &[(&str, &str, &str)] = samples![
    "cargo-failing" => "4 passed, 1 failed, 1 skipped ✗ tests::divides ✓ outside; src/lib.rs - add; tests::adds; tests::panics - tests::later",
    "cargo-quiet" => "2 passed, 1 failed, 1 skipped ✗ tests::divides",
    "cargo-passing" => "1 passed ✓ tests::adds",
    "cargo-none" => "no tests ran",
    "cargo-broken" => "the tests did not build",
    "nextest-failing" => "3 passed, 1 failed, 1 skipped ✗ tests::divides ✓ outside; tests::adds; tests::panics",
    "nextest-passing" => "1 passed, 4 skipped ✓ tests::adds",
    "nextest-none" => "no tests ran",
    "pytest-failing" => "3 passed, 4 failed, 2 skipped ✗ params_test.py::test_setup; params_test.py::test_short[a - b]; test_calc.py::CalcTest::test_divides; test_calc.py::CalcTest::test_raises",
    "pytest-quiet" => "3 passed, 4 failed, 2 skipped ✗ params_test.py::test_setup; params_test.py::test_short[a - b]; test_calc.py::CalcTest::test_divides; test_calc.py::CalcTest::test_raises",
    "pytest-verbose" => "3 passed, 4 failed, 2 skipped ✗ params_test.py::test_setup; params_test.py::test_short[a - b]; test_calc.py::CalcTest::test_divides; test_calc.py::CalcTest::test_raises ✓ params_test.py::test_short[c]; test_calc.py::CalcTest::test_adds; test_calc.py::CalcTest::test_documented - params_test.py::test_known; test_calc.py::CalcTest::test_later",
    "pytest-all-summary" => "2 passed, 2 failed, 1 skipped ✗ test_calc.py::CalcTest::test_divides; test_calc.py::CalcTest::test_raises ✓ test_calc.py::CalcTest::test_adds; test_calc.py::CalcTest::test_documented",
    "pytest-passing" => "1 passed",
    "pytest-none" => "no tests ran",
    "pytest-deselected" => "no tests ran",
    "pytest-broken" => "1 failed ✗ bad/test_bad.py",
    "unittest-failing" => "2 passed, 2 failed, 1 skipped ✗ test_calc.CalcTest.test_divides; test_calc.CalcTest.test_raises",
    "unittest-verbose" => "2 passed, 2 failed, 1 skipped ✗ test_calc.CalcTest.test_divides; test_calc.CalcTest.test_raises ✓ test_calc.CalcTest.test_adds; test_calc.CalcTest.test_documented - test_calc.CalcTest.test_later",
    "unittest-subtests" => "1 passed, 2 failed, 1 skipped ✗ sub_cases.Cases.test_each ✓ sub_cases.Cases.test_prints - sub_cases.Cases.test_known",
    "unittest-passing" => "1 passed",
    "unittest-none" => "no tests ran",
    "unittest-broken" => "1 failed ✗ test_bad",
    "go-failing" => "2 failed ✗ TestDivides; TestDivides/by_two",
    "go-verbose" => "2 passed, 2 failed, 1 skipped ✗ TestDivides; TestDivides/by_two ✓ TestAdds; TestDivides/by_one - TestLater",
    "go-passing" => "1 suite passed",
    "go-none" => "no tests ran",
    "go-none-verbose" => "no tests ran",
    "go-broken" => "the tests did not build",
    "jest-failing" => "2 passed, 1 failed, 1 skipped ✗ calc > hard cases > divides ✓ calc > adds; stands alone - calc > hard cases > later",
    "jest-passing" => "1 passed, 3 skipped ✓ calc > adds - calc > hard cases > divides; calc > hard cases > later; stands alone",
    "jest-none" => "no tests ran",
    "jest-broken" => "the tests did not build",
    "vitest-failing" => "2 passed, 1 failed, 1 skipped ✗ calc.test.mjs > calc > hard cases > divides ✓ calc.test.mjs > calc > adds; calc.test.mjs > stands alone - calc.test.mjs > calc > hard cases > later",
    "vitest-verbose" => "2 passed, 1 failed, 1 skipped ✗ calc.test.mjs > calc > hard cases > divides ✓ calc.test.mjs > calc > adds; calc.test.mjs > stands alone - calc.test.mjs > calc > hard cases > later",
    "vitest-passing" => "1 passed, 3 skipped",
    "vitest-none" => "no tests ran",
    "vitest-broken" => "1 failed ✗ bad.test.mjs",
    "mocha-failing" => "2 passed, 1 failed, 1 skipped ✗ calc > hard cases > divides ✓ calc > adds; stands alone - calc > hard cases > later",
    "mocha-dots" => "2 passed, 1 failed, 1 skipped ✗ calc > hard cases > divides",
    "mocha-passing" => "1 passed ✓ calc > adds",
    "mocha-none" => "no tests ran",
    "mocha-broken" => "the tests did not build",
    "node-tap" => "2 passed, 1 failed, 1 skipped ✗ calc > hard cases > divides ✓ calc > adds; stands alone - calc > hard cases > later",
    "node-spec" => "2 passed, 1 failed, 1 skipped ✗ calc > hard cases > divides ✓ calc > adds; stands alone - calc > hard cases > later",
    "node-passing" => "1 passed, 3 skipped ✓ stands alone - calc > adds; calc > hard cases > divides; calc > hard cases > later",
    "node-none" => "no tests ran",
    "ctest-failing" => "1 passed, 3 failed, 2 skipped ✗ crashes hard; divides; unbuilt ✓ adds - later; off",
    "ctest-passing" => "1 passed ✓ adds",
    "ctest-none" => "no tests ran",
    "ctest-empty" => "no tests ran",
    "maven-failing" => "1 passed, 2 failed, 1 skipped ✗ calc.CalcTest.divides; calc.CalcTest.raises",
    "maven-passing" => "1 passed",
    "maven-none" => "no tests ran",
    "gradle-failing" => "1 passed, 2 failed, 1 skipped ✗ calc.CalcTest > divides; calc.CalcTest > raises ✓ calc.CalcTest > adds - calc.CalcTest > later",
    "gradle-passing" => "1 suite passed",
    "gradle-none" => "no tests ran",
    "dotnet-failing" => "1 passed, 1 failed, 1 skipped ✗ Calc.Tests.Divides(by: 2) - Calc.Tests.Later",
    "dotnet-verbose" => "1 passed, 1 failed, 1 skipped ✗ Calc.Tests.Divides(by: 2) ✓ Calc.Tests.Adds - Calc.Tests.Later",
    "dotnet-passing" => "1 passed",
    "dotnet-none" => "no tests ran",
    "rspec-failing" => "1 passed, 1 failed, 1 skipped ✗ calc hard cases divides",
    "rspec-passing" => "1 passed",
    "rspec-none" => "no tests ran",
    "rspec-broken" => "the tests did not build",
];

fn read(output: &str) -> Option<TestResults> {
    let mut reader = Reader::default();
    reader.push(output.as_bytes());
    reader.finish()
}

fn described(output: &str) -> Option<String> {
    let results = read(output)?;
    let list = |sign: &str, names: &BTreeSet<String>| {
        let names = Vec::from_iter(names.iter().map(String::as_str)).join("; ");
        if names.is_empty() { names } else { format!(" {sign} {names}") }
    };
    Some(results.totals() + &list("✗", &results.failing) + &list("✓", &results.passing) + &list("-", &results.skipping))
}

#[test]
fn each_runners_real_output_is_read() {
    let mut wrong = Vec::new();
    for (name, output, expected) in SAMPLES {
        let results = read(output).unwrap_or_default();
        let is_right = described(output).as_deref() == Some(*expected)
            && name.starts_with(&results.runner.to_lowercase())
            && results.did_not_build == name.ends_with("broken")
            && results.details.is_empty() != results.has_failures();
        if !is_right {
            wrong.push(format!("{name}: {:?}, {}, {:?}", described(output), results.runner, results.details.len()));
        }
    }
    assert_eq!(wrong, [""; 0]);
    for runner in RUNNERS {
        assert!(SAMPLES.iter().any(|(name, ..)| name.starts_with(&runner.name.to_lowercase())), "{}", runner.name);
    }
}

#[test]
fn colours_and_carriage_returns_change_nothing() {
    for (name, output, expected) in SAMPLES {
        let coloured: String = output.lines().map(|line| format!("\x1b[1;32m{line}\x1b[0m\r\n")).collect();
        assert_eq!(described(&coloured).as_deref(), Some(*expected), "{name}");
    }
}

/// These are written from the formats of later versions, and were not recorded.
#[test]
fn later_formats_are_read() {
    for (output, expected) in [
        (
            "> Task :app:test\n\nCalcTest > adds() FAILED\n\n2 tests completed, 1 failed\n\n> Task :app:test FAILED",
            "1 passed, 1 failed ✗ CalcTest > adds()",
        ),
        ("> Task :lib:test NO-SOURCE\n> Task :app:test UP-TO-DATE", "1 suite passed"),
        (
            "[ERROR] calc.CalcTest.adds -- Time elapsed: 0.1 s <<< FAILURE!\n[ERROR] Tests run: 2, Failures: 1, Errors: 0, Skipped: 0",
            "1 passed, 1 failed ✗ calc.CalcTest.adds",
        ),
        ("Ran 0 tests in 0.000s\n\nNO TESTS RAN", "no tests ran"),
        ("FAIL: test_a (m.Case)\nRan 2 tests in 0.1s\n\nFAILED (failures=1)", "1 passed, 1 failed ✗ m.Case.test_a"),
        (
            "     Summary [ 1.0s] 3/9 tests run: 2 passed (1 slow, 1 leaky), 1 timed out, 0 skipped",
            "2 passed, 1 failed",
        ),
        (
            "[gw0] [ 50%] FAILED a.py::test_b \n=== 1 failed, 1 passed, 2 warnings in 65.00s (0:01:05) ===",
            "1 passed, 1 failed ✗ a.py::test_b",
        ),
    ] {
        assert_eq!(described(output).as_deref(), Some(expected), "{output}");
    }
}

#[test]
fn runners_add_up_and_other_output_is_no_result() {
    let both = [include_str!("samples/cargo-none.txt"), include_str!("samples/pytest-passing.txt")].concat();
    assert_eq!(read(&both).map(|results| (results.runner, results.totals())), Some(("pytest", "1 passed".into())));
    assert_eq!(read("ok\nAll 5 tests passed\n  ✓ built\nFAILED to connect\n"), None);
}

#[test]
fn any_output_reads_the_same_in_any_pieces() {
    let mut recognised = 0;
    Fuzz::new(SAMPLES.iter().map(|(_, output, _)| output))
        .tokens(&["\n", "  ", " passed", " failed, ", "(", " > ", "  1) a\n", ":\n", "\x1b[1A", "ok 1 - a\n"])
        .rounds(400)
        .bytes_with(|output, random| {
            let finish = |size: usize| {
                let mut reader = Reader::default();
                output.chunks(size).for_each(|piece| reader.push(piece));
                reader.finish()
            };
            let results = finish(output.len() + 1);
            assert_eq!(finish(random.usize(1..200)), results);
            if let Some(results) = results {
                assert!(results.failing.is_disjoint(&results.passing) && !results.totals().is_empty());
                recognised += 1;
            }
        });
    assert!(recognised > 200, "{recognised}");
}
