//! Which tests a command selects, to tell whether one command runs all that another did.

use std::collections::BTreeSet;
use std::path::{Component, Path, PathBuf};

/// These change what is printed or when a run stops, or they select more.
#[rustfmt::skip]
const NEUTRAL: &[&str] = &[
    "--", "-q", "-qq", "-v", "-vv", "-vvv", "-V", "-x", "-s", "-xvs", "-xq", "-qx", "-sv", "-vs", "-vx", "-xv", "-ra",
    "-rA", "-f", "-b", "--quiet", "--verbose", "--silent", "--nocapture", "--no-capture", "--no-fail-fast", "--bail",
    "--no-header", "--offline", "--locked", "--output-on-failure", "--runInBand", "--ci", "--run", "--no-color",
    "--disable-warnings", "discover", "run",
];
/// The same, with a value.
#[rustfmt::skip]
const NEUTRAL_WITH_VALUE: &[&str] = &[
    "--tb", "--color", "--maxfail", "--durations", "--reporter", "--test-reporter", "--test-threads", "-j", "--jobs",
    "-n", "-count", "--message-format",
];
const WIDENING: &[&str] = &["--workspace", "--all", "--all-targets"];
const FILTERS: &[&str] = &["--lib", "--bins", "--tests", "--doc", "--exact", "--lf", "--last-failed", "--rerun-failed"];
#[rustfmt::skip]
const FILTERS_WITH_VALUE: &[&str] = &[
    "-k", "-m", "-t", "-g", "-e", "-p", "-R", "-E", "-run", "--grep", "--filter", "--test", "--bin", "--package",
    "--deselect", "--ignore", "--skip", "--exclude", "--testNamePattern", "--test-name-pattern", "-Dtest",
];

#[derive(Clone, Debug, Default)]
pub(super) struct Scope {
    folder: PathBuf,
    /// Files and folders, each with what followed its `::`.
    paths: Vec<(PathBuf, String)>,
    /// Such as a module's or a test's.
    names: Vec<String>,
    filters: BTreeSet<String>,
    /// Flags whose meaning is not known.
    others: BTreeSet<String>,
    is_widened: bool,
}

impl Scope {
    /// It looks for the paths on the disk.
    pub(super) fn of(arguments: &[String], folder: &Path) -> Self {
        let mut scope = Self { folder: folder.into(), ..Self::default() };
        let mut words = arguments.iter().map(String::as_str);
        while let Some(word) = words.next() {
            let (flag, attached) = word.split_once('=').map_or((word, None), |(flag, value)| (flag, Some(value)));
            let (file, rest) = word.split_once("::").unwrap_or((word, ""));
            let path = plain(&folder.join(file.trim_end_matches("...")));
            if NEUTRAL.contains(&word) {
                continue;
            }
            if NEUTRAL_WITH_VALUE.contains(&flag) {
                attached.or_else(|| words.next());
            } else if WIDENING.contains(&word) {
                scope.is_widened = true;
            } else if FILTERS.contains(&word) {
                scope.filters.insert(word.into());
            } else if FILTERS_WITH_VALUE.contains(&flag) {
                scope.filters.insert(format!("{flag} {}", attached.or_else(|| words.next()).unwrap_or_default()));
            } else if word.starts_with('-') {
                scope.others.insert(word.into());
            } else if path.exists() {
                scope.paths.push((path, rest.into()));
            } else {
                scope.names.push(word.into());
            }
        }
        scope
    }

    pub(super) fn is_whole(&self) -> bool {
        self.names.is_empty() && self.filters.is_empty() && self.paths.iter().all(|(path, _)| path.is_dir())
    }

    /// Whether it named files, and they are all gone.
    pub(super) fn is_gone(&self) -> bool {
        !self.paths.is_empty() && self.paths.iter().all(|(path, _)| !path.exists())
    }

    /// Whether the files of `other` are all among this one's, whatever else they select by.
    pub(super) fn reaches(&self, other: &Self) -> bool {
        other.places().iter().all(|(path, rest)| {
            self.places().iter().any(|(own, own_rest)| path.starts_with(own) && is_within(rest, own_rest))
        })
    }

    /// Whether the same program would run with this all that it runs with `other`.
    pub(super) fn includes(&self, other: &Self) -> bool {
        let has_the_names = self.names.is_empty()
            || (!other.names.is_empty()
                && other.names.iter().all(|name| self.names.iter().any(|own| is_within(name, own))));
        self.reaches(other)
            && has_the_names
            && self.filters.is_subset(&other.filters)
            && self.others == other.others
            && (self.is_widened || !other.is_widened)
    }

    fn places(&self) -> Vec<(PathBuf, String)> {
        if self.paths.is_empty() { vec![(self.folder.clone(), String::new())] } else { self.paths.clone() }
    }
}

/// Whether `name` is `group` or a part of it, as `a.B.c` is of `a.B`.
fn is_within(name: &str, group: &str) -> bool {
    group.is_empty()
        || name.strip_prefix(group).is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', ':', '[']))
}

/// Without `.` and `..`.
pub(super) fn plain(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for component in path.components() {
        if component == Component::ParentDir {
            plain.pop();
        } else {
            plain.push(component);
        }
    }
    plain
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_includes_another_only_if_it_selects_no_less() {
        let folder = tempfile::tempdir().unwrap();
        std::fs::create_dir(folder.path().join("tests")).unwrap();
        ["a", "b"].iter().for_each(|name| std::fs::write(folder.path().join(format!("tests/{name}.py")), "").unwrap());
        let scope = |line: &str| Scope::of(&line.split_whitespace().map(Into::into).collect::<Vec<_>>(), folder.path());
        for (later, earlier, expected) in [
            ("", "tests/a.py -x", true),
            ("-q ./tests", "tests/a.py::T::one --tb short", true),
            ("tests/a.py tests/b.py", "tests/a.py -k one", true),
            ("tests/a.py::T", "tests/a.py::T::one", true),
            ("tests.a", "tests.a.T.one", true),
            ("--workspace", "-p core one", true),
            ("./...", "./tests -run One", true),
            ("tests/b.py", "tests/a.py", false),
            ("tests/a.py", "", false),
            ("tests/a.py::one", "tests/a.py", false),
            ("-k one", "", false),
            ("--deselect tests/a.py", "tests/a.py", false),
            ("tests.a", "tests.ab", false),
            ("-p one", "-p two", false),
            ("", "--workspace", false),
            ("", "-- --ignored", false),
        ] {
            assert_eq!(scope(later).includes(&scope(earlier)), expected, "{later:?} after {earlier:?}");
        }
    }
}
