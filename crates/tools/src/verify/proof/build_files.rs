//! Files that say both how the code is built and how it is tested, taken apart into the two.

use std::collections::BTreeSet;
use std::path::Path;

use serde_json::Value;
use similar::{Algorithm, DiffTag, capture_diff_slices};

use crate::verify::roles::mentions;

const PACKAGE_KEYS: &[&str] = &["scripts", "jest", "mocha", "ava", "vitest", "tap", "c8", "nyc", "eslintConfig"];
/// How the headers of such sections begin, in TOML and INI files.
#[rustfmt::skip]
const TEST_SECTIONS: &[&str] = &[
    "tool.pytest", "tool:pytest", "tool.tox", "tox:", "testenv", "tool.coverage", "tool.mypy", "mypy", "tool.ruff",
    "flake8", "test", "profile.test",
];
#[rustfmt::skip]
const RECIPES: &[&str] = &[
    "Makefile", "makefile", "GNUmakefile", "Makefile.am", "CMakeLists.txt", "meson.build", "justfile", "Justfile",
    "Rakefile", "Taskfile.yml", "build.gradle", "build.gradle.kts",
];
/// With one of these on its line, a test cannot fail.
const SWALLOWERS: &[&str] = &["|| true", "|| :", "|| exit 0", "|| echo", "; true", "; exit 0", "-DskipTests"];

/// The two mixes of a file's old and new text.
pub(super) struct Split {
    pub(super) old_tests: String,
    pub(super) old_code: String,
}

/// `None` if this is no such file. `sources` are the stems of the source files that the turn added or removed.
pub(super) fn split(path: &Path, old: &str, new: &str, sources: &BTreeSet<String>) -> Option<Split> {
    let name = path.file_name()?.to_str()?;
    match name {
        "package.json" => Some(Split { old_tests: graft_keys(new, old)?, old_code: graft_keys(old, new)? }),
        "pyproject.toml" | "setup.cfg" => {
            Some(Split { old_tests: graft_sections(new, old, &[]), old_code: graft_sections(old, new, &[]) })
        }
        // New tests need their new dependencies, which do old tests no harm.
        "Cargo.toml" => Some(Split {
            old_tests: graft_sections(new, old, &[]),
            old_code: graft_sections(old, new, &["dev-dependencies"]),
        }),
        _ if RECIPES.contains(&name) || name.ends_with(".mk") => Some(split_recipe(old, new, sources)),
        _ => None,
    }
}

/// `code` with the test settings of `tests`. If they are the same, its very text.
fn graft_keys(code: &str, tests: &str) -> Option<String> {
    let parse = |text: &str| match text.trim_start_matches('\u{feff}') {
        "" => Some(serde_json::Map::new()),
        text => serde_json::from_str(text).ok(),
    };
    let (own, other): (serde_json::Map<String, Value>, _) = (parse(code)?, parse(tests)?);
    let mut mixed = own.clone();
    mixed.retain(|key, _| !PACKAGE_KEYS.contains(&&**key));
    mixed.extend(other.clone().into_iter().filter(|(key, _)| PACKAGE_KEYS.contains(&&**key)));
    let same = [(own, code), (other, tests)].into_iter().find(|(keys, _)| *keys == mixed);
    Some(same.map_or_else(|| Value::Object(mixed).to_string(), |(_, text)| text.into()))
}

fn graft_sections(code: &str, tests: &str, also: &[&str]) -> String {
    let part = |text: &str, of_tests: bool| -> String {
        let mut is_for_tests = false;
        let lines = text.lines().filter(|line| {
            if let Some(header) = line.trim().strip_prefix('[').filter(|it| it.contains(']') && !it.contains(',')) {
                let header = header.trim_start_matches(['[', ' ']);
                is_for_tests = TEST_SECTIONS.iter().chain(also).any(|start| header.starts_with(start));
            }
            is_for_tests == of_tests
        });
        lines.map(|line| format!("{line}\n")).collect()
    };
    if part(code, true).trim() == part(tests, true).trim() {
        code.into()
    } else if part(code, false).trim() == part(tests, false).trim() {
        tests.into()
    } else {
        part(code, false) + &part(tests, true)
    }
}

/// A change that is about added or removed sources goes with the code. Any other may weaken the tests, as a new
/// `-DNDEBUG` does, and goes with them.
fn split_recipe(old: &str, new: &str, sources: &BTreeSet<String>) -> Split {
    let [old, new] = [old, new].map(|text| text.split_inclusive('\n').collect::<Vec<_>>());
    let names_a_source = |text: &str| sources.iter().any(|stem| mentions(text, stem));
    let mut split = Split { old_tests: String::new(), old_code: String::new() };
    let mut add = |before: String, after: String| {
        let [old_words, new_words] =
            [&before, &after].map(|text| text.split([' ', '\t', '\r', '\n', '(', ')', '\\']).collect::<BTreeSet<_>>());
        let mut differing = old_words.symmetric_difference(&new_words).filter(|word| !word.is_empty()).peekable();
        let is_code = if before.is_empty() || after.is_empty() {
            differing.any(|word| names_a_source(word))
        } else {
            differing.peek().is_some() && differing.all(|word| names_a_source(word))
        };
        let (with_old_tests, with_old_code) = if is_code { (after, before) } else { (before, after) };
        split.old_tests += &with_old_tests;
        split.old_code += &with_old_code;
    };
    for step in capture_diff_slices(Algorithm::Myers, &old, &new) {
        let (before, after) = (&old[step.old_range()], &new[step.new_range()]);
        if step.tag() == DiffTag::Replace && before.len() == after.len() {
            before.iter().zip(after).for_each(|(before, after)| add((*before).into(), (*after).into()));
        } else {
            add(before.concat(), after.concat());
        }
    }
    split
}

/// How often a script or a build file keeps its tests from failing.
pub(super) fn swallowed_failures(text: &str) -> usize {
    let lines: Vec<_> = text.lines().filter(|line| !line.trim().is_empty() && !line.starts_with('#')).collect();
    let swallows = |(index, line): &(usize, &&str)| {
        let command = line.trim().trim_start_matches('@');
        let is_about_tests = line.contains("test") && !["rm", "mkdir", "kill"].iter().any(|it| mentions(line, it));
        let is_all_of_it =
            lines.len() == 1 || (line.starts_with('\t') && *index > 0 && lines[index - 1].starts_with("test"));
        (is_about_tests && (SWALLOWERS.iter().any(|it| line.contains(it)) || line.starts_with("\t-")))
            || (matches!(command, "true" | ":" | "exit 0") && is_all_of_it)
            || (*line == &"exit 0" && index + 1 < lines.len())
    };
    lines.iter().enumerate().filter(swallows).count()
        + text.split_whitespace().collect::<String>().matches(r#""test":"true""#).count()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn mixes(name: &str, old: &str, new: &str) -> [String; 2] {
        let split = split(name.as_ref(), old, new, &["util".into()].into()).unwrap();
        [split.old_tests, split.old_code]
    }

    #[test]
    fn settings_of_tests_are_told_from_those_of_the_code() {
        let old = r#"{"main": "a.js", "scripts": {"test": "jest"}}"#;
        assert_eq!(
            mixes("package.json", old, r#"{"main": "b.js", "scripts": {"test": "true"}}"#),
            [r#"{"main":"b.js","scripts":{"test":"jest"}}"#, r#"{"main":"a.js","scripts":{"test":"true"}}"#]
        );
        let new = old.replace("a.js", "b.js");
        assert_eq!(mixes("package.json", old, &new), [&new, old]);
        assert_eq!(
            mixes("pyproject.toml", "[project]\nv = 1\n", "[tool.pytest.ini_options]\nk = 1\n[project]\nv = 2\n"),
            ["[project]\nv = 2\n", "[project]\nv = 1\n[tool.pytest.ini_options]\nk = 1\n"]
        );
    }

    #[test]
    fn in_a_makefile_only_new_sources_go_with_the_code() {
        let (old, new) = ("S = a.c\nF = -g\n", "S = a.c util.c\nF = -g -DNDEBUG\n");
        assert_eq!(mixes("Makefile", old, new), ["S = a.c util.c\nF = -g\n", "S = a.c\nF = -g -DNDEBUG\n"]);
    }

    #[test]
    fn a_swallowed_failure_is_counted_and_tidying_up_is_not() {
        for text in ["test:\n\t./test || true", "test:\n\t@true", "t:\n\t-./test", "#!/bin/sh\nexit 0\npytest", "true"]
        {
            assert_eq!(swallowed_failures(text), 1, "{text}");
        }
        assert_eq!(swallowed_failures("clean:\n\t-rm test\n\trm test || true\npytest\nexit 0\n"), 0);
    }
}
