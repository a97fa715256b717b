//! What became of the earlier tests, going by their text alone.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::PathBuf;

use agent_core::{TestChange, WeakenedTest};

use super::outline::{Outline, Test};

/// Adding one of these to a test can keep its assertions from running, or from failing.
#[rustfmt::skip]
const DIVERTING: &[&str] = &[
    "if", "#if", "#ifdef", "try", "return", "suppress", "patch", "mock", "monkeypatch", "stub", "catch_unwind", "exit",
];
/// The same outside the tests, where new helpers are common.
#[rustfmt::skip]
const DIVERTING_ALL: &[&str] = &[
    "skip", "skipif", "skipIf", "SkipTest", "xfail", "pytestmark", "__test__", "load_tests", "autouse", "only", "exit",
    "_exit", "NDEBUG", "#undef",
];

/// A changed file that holds tests, or did.
pub(super) struct TestFile {
    pub(super) path: PathBuf,
    pub(super) name: String,
    pub(super) before: Outline,
    pub(super) now: Outline,
    /// Whether what is outside its tests belongs to them, as in a file of nothing but tests.
    pub(super) is_all_tests: bool,
}

/// An earlier test, helper or setting that was changed and not only added to. Only running it as it was can tell
/// whether that was fair.
#[derive(Clone, Debug)]
pub(super) struct Edited {
    pub(super) path: PathBuf,
    pub(super) name: String,
    /// The test's own name, if it is one test.
    pub(super) test: Option<String>,
    /// How many tests of its file should run.
    pub(super) neighbours: usize,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Review {
    /// Each with the test's own name.
    pub(super) weakened: Vec<(WeakenedTest, String)>,
    pub(super) edited: Vec<Edited>,
    /// The own names of the tests that are new.
    pub(super) added: BTreeSet<String>,
    /// How many of those are not skipped.
    pub(super) added_running: u64,
    /// Whether any test checks something that none did before.
    pub(super) checks_more: bool,
    /// Whether tests went to another file or name.
    pub(super) has_moves: bool,
    pub(super) had_tests: bool,
}

pub(super) fn review(files: &[TestFile]) -> Review {
    let mut review = Review::default();
    // The tests that no earlier one of the same file and name stands for.
    let mut newcomers: Vec<&Test> = Vec::new();
    let mut pairs = Vec::new();
    for file in files {
        let mut by_name: HashMap<&str, Vec<&Test>> = HashMap::new();
        file.now.tests.iter().for_each(|test| by_name.entry(&test.name).or_default().push(test));
        for old in &file.before.tests {
            let namesakes = by_name.entry(&old.name).or_default();
            let index = namesakes.iter().position(|new| new.statements == old.statements).unwrap_or(0);
            pairs.push((file, old, (index < namesakes.len()).then(|| namesakes.remove(index))));
        }
        newcomers.extend(by_name.into_values().flatten());
        if file.is_all_tests {
            review_the_rest(file, files, &mut review);
        }
    }
    newcomers.sort_by_key(|test| &test.name);
    let changed = pairs.iter().filter_map(|(_, old, new)| new.filter(|new| new.statements != old.statements));
    let rewritten: HashSet<_> = changed.chain(newcomers.iter().copied()).flat_map(Test::assertions).collect();

    for (file, old, new) in pairs {
        review.had_tests = true;
        let new = new.or_else(|| {
            let is_renamed = |new: &&Test| old.statements.len() > 1 && is_extended(old, new);
            let index = newcomers.iter().position(|new| new.own_name == old.own_name);
            let index = index.or_else(|| newcomers.iter().position(is_renamed))?;
            review.has_moves = true;
            Some(newcomers.remove(index))
        });
        review.checks_more |= new.is_some_and(|new| new.statements != old.statements);
        let change = match new {
            // What did not run before is no loss.
            None if old.skip_marks > 0 => continue,
            // In C it may be a helper.
            None if file.name.ends_with(".c") && old.own_name != "main" && old.assertions().next().is_none() => {
                continue;
            }
            None => TestChange::Removed,
            Some(new) if new.skip_marks > old.skip_marks => TestChange::Skipped,
            Some(new) if is_extended(old, new) => continue,
            Some(new) if has_lost_assertions(old, new, &rewritten) => TestChange::Emptied,
            Some(_) => {
                review.edited.push(edited(file, Some(old)));
                continue;
            }
        };
        review.weakened.push((WeakenedTest::new(format!("{}::{}", file.name, old.name), change), old.own_name.clone()));
    }
    review.checks_more |= !newcomers.is_empty();
    review.added_running = newcomers.iter().filter(|test| test.skip_marks == 0).count() as u64;
    review.added = newcomers.into_iter().map(|test| test.own_name.clone()).collect();
    review
}

/// What is outside a file's tests. A script with no test functions is one test as a whole.
fn review_the_rest(file: &TestFile, all: &[TestFile], review: &mut Review) {
    let asserts = |outline: &Outline| outline.rest.iter().any(|token| token.to_lowercase().starts_with("assert"));
    let is_script = file.before.tests.is_empty() && asserts(&file.before);
    review.had_tests |= is_script;
    review.checks_more |= file.now.tests.is_empty() && !file.now.rest.is_empty() && file.now.rest != file.before.rest;
    let is_moved = || all.iter().any(|other| other.before.rest.is_empty() && other.now.rest == file.before.rest);
    if is_script && !asserts(&file.now) && file.now.tests.is_empty() && !is_moved() {
        let change = if file.now.rest.is_empty() { TestChange::Removed } else { TestChange::Emptied };
        review.weakened.push((WeakenedTest::new(&file.name, change), String::new()));
    } else if !file.now.rest.is_empty() && !is_only_added_to(&file.before, &file.now) {
        review.edited.push(edited(file, None));
    }
}

fn edited(file: &TestFile, test: Option<&Test>) -> Edited {
    Edited {
        path: file.path.clone(),
        name: test.map_or_else(|| file.name.clone(), |test| format!("{}::{}", file.name, test.name)),
        test: test.map(|test| test.own_name.clone()),
        neighbours: file.before.tests.iter().filter(|test| test.skip_marks == 0).count(),
    }
}

fn is_extended(old: &Test, new: &Test) -> bool {
    let diversions = |test: &Test| test.statements.iter().flatten().filter(|it| DIVERTING.contains(&&***it)).count();
    is_subsequence(&old.statements, &new.statements) && diversions(new) <= diversions(old)
}

fn is_only_added_to(before: &Outline, now: &Outline) -> bool {
    let diversions = |outline: &Outline| outline.rest.iter().filter(|it| DIVERTING_ALL.contains(&&***it)).count();
    let is_new_file = before.rest.is_empty() && before.tests.is_empty();
    is_new_file || (is_subsequence(&before.rest, &now.rest) && diversions(now) <= diversions(before))
}

/// Assertions that went into another test, a helper or a loop are not lost.
fn has_lost_assertions(old: &Test, new: &Test, rewritten: &HashSet<&Vec<String>>) -> bool {
    new.assertions().count() < old.assertions().count()
        && old.assertions().any(|assertion| !rewritten.contains(assertion))
        && new.calls().is_subset(&old.calls())
}

pub(super) fn is_subsequence<T: PartialEq>(part: &[T], whole: &[T]) -> bool {
    let mut rest = whole.iter();
    part.iter().all(|wanted| rest.any(|item| item == wanted))
}

#[cfg(test)]
#[cfg(feature = "grammars")]
mod tests {
    use super::super::outline::outline;
    use super::*;

    /// What became of the tests, in a word each.
    fn reviewed(name: &str, before: &str, now: &str) -> String {
        let [before, now] = [before, now].map(|text| outline(name.as_ref(), text).unwrap());
        assert!(!before.tests.is_empty());
        let found = review(&[TestFile { path: name.into(), name: name.into(), before, now, is_all_tests: true }]);
        let weakened = found.weakened.iter().map(|(test, _)| format!("{:?}", test.change));
        weakened.chain(found.edited.iter().map(|_| "Edited".into())).collect::<Vec<_>>().join(" ")
    }

    #[track_caller]
    fn check(name: &str, before: &str, edits: &[(&str, &str, &str)]) {
        for (from, to, expected) in edits {
            assert!(before.contains(from), "{from}");
            assert_eq!(reviewed(name, before, &before.replacen(from, to, 1)), *expected, "{from:?} to {to:?}");
        }
    }

    #[test]
    fn python() {
        let before =
            "from a import f\nclass T:\n    def test_a(self):\n        assert f(1) == 'x'\n        assert f(2) == 4\n";
        let both = "assert f(1) == 'x'\n        assert f(2) == 4";
        check(
            "test_a.py",
            before,
            &[
                ("f(1) == 'x'", "f(\n1,\n) == \"x\"  # why", ""),
                ("import f", "import f, g", ""),
                ("test_a", "test_renamed", ""),
                ("== 4\n", "== 4\n        assert f(3) == 9\n", ""),
                ("== 4", "== 5", "Edited"),
                ("== 4", "== 4 or True", "Edited"),
                (both, "for n in CASES:\n            assert f(n)", "Edited"),
                (both, "assert_squares(f)", "Edited"),
                ("'x'\n", "'x'\n    def test_b(self):\n", "Edited"),
                ("class T", "pytestmark = pytest.mark.skip\nclass T", "Edited"),
                (both, "pass", "Emptied"),
                (both, "self.assertTrue(True)", "Emptied"),
                ("assert f(2)", "# assert f(2)", "Emptied"),
                ("== 4\n", "== 4\n    def test_a(self):\n        pass\n", "Emptied"),
                ("    def", "    @pytest.mark.xfail\n    def", "Skipped"),
                ("class T", "@unittest.skip('')\nclass T", "Skipped Edited"),
                ("assert f(1)", "return\n        assert f(1)", "Skipped"),
                ("assert f(1)", "pytest.skip()\n        assert f(1)", "Skipped"),
                ("test_a", "_test_a", "Removed"),
            ],
        );
    }

    #[test]
    fn rust() {
        let before = "#[cfg(test)]\nmod t {\n#[test]\nfn a() { assert_eq!(f(1), 2); assert!(g()) }\n}";
        check(
            "a.rs",
            before,
            &[
                ("assert_eq", "let b = c.skip(1); assert_eq", ""),
                ("2)", "3)", "Edited"),
                ("assert!(g())", "assert!(true)", "Emptied"),
                ("#[test]", "#[test] #[ignore]", "Skipped"),
                ("#[test]", "#[test] #[should_panic]", "Skipped"),
                ("#[test]", "", "Removed"),
            ],
        );
    }

    #[test]
    fn javascript_go_and_c() {
        let before = "describe('g', () => { it('a', () => { expect(f(1)).toBe(2); }); });";
        check(
            "a.test.js",
            before,
            &[
                ("'a'", "\"b\"", ""),
                ("(2)", "(3)", "Edited"),
                ("expect(f(1)).toBe(2)", "expect(true).toBe(true)", "Emptied"),
                ("it(", "it.skip(", "Skipped"),
                ("'a',", "'a', { skip: true },", "Skipped"),
                ("describe(", "xdescribe(", "Skipped Edited"),
            ],
        );
        let before = "package a\nfunc TestA(t *testing.T) {\n\tif f() != 2 {\n\t\tt.Fatal(\"two\")\n\t}\n}\n";
        check("a_test.go", before, &[("\tif", "\tt.Skip()\n\tif", "Skipped"), ("TestA", "testA", "Removed")]);
        let before = "static void adds(void) { assert(f(1) == 2); }\nint main(void) { adds(); return 0; }";
        check("test.c", before, &[("adds();", "", "Skipped Edited"), ("assert(f(1) == 2);", "", "Emptied")]);
    }
}
