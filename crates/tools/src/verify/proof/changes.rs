//! A turn's changes, taken apart into those of the code and those of the tests.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use agent_core::{TestChange, WeakenedTest};
use cxagent_os::Text;

use super::build_files::{self, swallowed_failures};
use super::inline::{Source, graft};
use super::outline::{Outline, outline};
use super::review::{Edited, Review, TestFile, is_subsequence, review};
use super::view::FileState;
use crate::support::relative;
use crate::verify::roles::{Role, Roles, extension, is_compiled, is_output_folder, is_source, mentions};
use crate::verify::stamps::Stamps;

#[rustfmt::skip]
const MANIFESTS: &[&str] = &[
    "Cargo.toml", "package.json", "pyproject.toml", "setup.py", "setup.cfg", "requirements.txt", "go.mod", "Gemfile",
    "pom.xml", "build.gradle", "build.gradle.kts",
];
/// How many entries of a project are looked through for a test.
const MOST_SEARCHED: usize = 20_000;

/// Which version of the code runs with which version of the tests.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Mix {
    AllOld,
    OldTests,
    OldCode,
    AllNew,
}

struct Change {
    path: PathBuf,
    role: Role,
    before: FileState,
    now: FileState,
    /// With the new code and the old tests, and the other way round.
    old_tests: FileState,
    old_code: FileState,
}

impl Change {
    fn is_added(&self) -> bool {
        self.before == FileState::Absent
    }

    fn name(&self) -> &str {
        self.path.file_name().and_then(|name| name.to_str()).unwrap_or_default()
    }

    fn stem(&self) -> String {
        let module = if self.name() == "mod.rs" { self.path.parent().unwrap_or(&self.path) } else { &self.path };
        module.file_stem().unwrap_or_default().to_string_lossy().into_owned()
    }

    fn texts(&self) -> Option<(String, String)> {
        text(&self.before).zip(text(&self.now))
    }

    fn is_of_code(&self) -> bool {
        self.role == Role::Code && self.old_code != self.now
    }

    fn is_of_tests(&self) -> bool {
        self.old_tests != self.now
    }

    fn give_to_the_tests(&mut self) {
        (self.old_tests, self.old_code) = (self.before.clone(), self.now.clone());
    }

    /// A mix that is empty has no file, if one of the versions has none.
    fn set_mixes(&mut self, old_tests: String, old_code: String) {
        let state = |mix: String, code: &FileState, tests: &FileState| {
            let same = [code, tests].into_iter().find(|state| text(state).is_some_and(|it| it.trim() == mix.trim()));
            same.cloned().unwrap_or_else(|| FileState::File { bytes: mix.into(), mode: 0o644 })
        };
        self.old_tests = state(old_tests, &self.now, &self.before);
        self.old_code = state(old_code, &self.before, &self.now);
    }
}

pub(super) struct Changes {
    files: Vec<Change>,
    pub(super) review: Review,
    /// Why the earlier state cannot be made whole, if it cannot.
    pub(super) gap: Option<String>,
    /// Whether what decides how tests run has changed.
    pub(super) changes_setup: bool,
}

impl Changes {
    /// It reads the disk. Files outside the project are left out.
    pub(super) fn new(originals: Vec<(PathBuf, FileState)>, now: &Stamps, roles: &Roles) -> Self {
        let role_of: HashMap<_, _> = now.files().collect();
        let mut changes = Self { files: Vec::new(), review: Review::default(), gap: None, changes_setup: false };
        for (path, before) in originals.into_iter().filter(|(path, _)| path.starts_with(&roles.root)) {
            let Some(&role) = role_of.get(&path) else { continue };
            let now = FileState::read(&path);
            if before == FileState::Unknown || now == FileState::Unknown {
                changes.gap = Some(format!("no copy of {} could be kept", relative(&roles.root, &path)));
            }
            let mut change = Change { path, role, old_tests: now.clone(), old_code: before.clone(), before, now };
            if matches!(role, Role::Test | Role::TestSetup) {
                change.give_to_the_tests();
            }
            changes.files.push(change);
        }
        changes.files.sort_by(|a, b| a.path.cmp(&b.path));
        changes.give_data_to_its_tests();
        changes.take_apart(&roles.root);
        changes.keep_what_is_needed(&roles.commands);
        changes.review.had_tests |= changes.changes_setup && changes.has_earlier_tests(roles);
        changes
    }

    /// A new test that fails only because its new input is missing shows nothing about the code.
    fn give_data_to_its_tests(&mut self) {
        let [tests, code] = [Role::Test, Role::Code].map(|role| {
            let sources = self.files.iter().filter(|it| it.role == role && is_source(&it.path));
            words(sources.filter_map(|it| text(&it.now)))
        });
        for change in self.files.iter_mut().filter(|it| it.is_added() && !is_source(&it.path)) {
            if tests.contains(change.name()) && !code.contains(change.name()) {
                change.role = Role::Test;
                change.give_to_the_tests();
            }
        }
    }

    fn take_apart(&mut self, root: &Path) {
        let comes_or_goes = |it: &&Change| it.role == Role::Code && (it.is_added() || it.now == FileState::Absent);
        let sources = || self.files.iter().filter(comes_or_goes).filter(|it| is_source(&it.path));
        let stems: BTreeSet<_> = sources().map(Change::stem).collect();
        let tested = sources().filter(|it| text(&it.now).is_some_and(|text| may_hold_tests(&it.path, &text)));
        let tested_modules: BTreeSet<_> = tested.map(Change::stem).collect();
        let added: Vec<_> = self.files.iter().filter(|it| it.is_added()).map(|it| it.now.clone()).collect();

        let (mut test_files, mut unparsed) = (Vec::new(), Review::default());
        for change in self.files.iter_mut().filter(|it| it.role != Role::Document) {
            let name = relative(root, &change.path);
            let (old, new) = change.texts().unwrap_or_default();
            let is_all_tests = change.role == Role::Test;
            let has_inline_tests = change.role == Role::Code
                && (may_hold_tests(&change.path, &old)
                    || may_hold_tests(&change.path, &new)
                    || (extension(&change.path) == "rs" && !tested_modules.is_empty()));
            let outlines = || outline(&change.path, &old).zip(outline(&change.path, &new));
            let outlines = (is_all_tests || has_inline_tests).then(outlines).flatten();
            if let Some((before, now)) = outlines {
                if has_inline_tests {
                    unparsed.checks_more |= !now.examples().is_subset(&before.examples());
                    mix_inline(change, [(&old, &before), (&new, &now)], &tested_modules);
                }
                if is_all_tests || extension(&change.path) == "rs" {
                    test_files.push(TestFile { path: change.path.clone(), name, before, now, is_all_tests });
                }
                continue;
            }
            if has_inline_tests {
                self.gap = Some(format!("the tests inside {name} could not be told from its code"));
            } else if let Some(split) = build_files::split(&change.path, &old, &new, &stems).filter(|_| !is_all_tests) {
                change.set_mixes(split.old_tests, split.old_code);
                // A new build file is no earlier test's, and the new code needs it.
                if change.is_added() {
                    change.old_tests = change.now.clone();
                }
            }
            let is_moved = change.now == FileState::Absent && added.contains(&change.before);
            unparsed.has_moves |= is_moved && is_all_tests;
            if (change.is_of_tests() || has_inline_tests) && !is_moved {
                self.changes_setup |= !is_all_tests;
                review_lines(change, name, (&old, &new), &mut unparsed);
            }
        }
        self.review = review(&test_files);
        self.review.weakened.extend(unparsed.weakened);
        self.review.edited.extend(unparsed.edited);
        self.review.checks_more |= unparsed.checks_more;
        self.review.had_tests |= unparsed.had_tests;
        self.review.has_moves |= unparsed.has_moves;
    }

    /// New tests are hidden from the old ones, which they could otherwise help to pass. Not so those without which the
    /// command or the new code would fail.
    fn keep_what_is_needed(&mut self, commands: &[String]) {
        let code = words(self.files.iter().filter(|it| it.role == Role::Code).filter_map(|it| text(&it.old_tests)));
        for change in self.files.iter_mut().filter(|it| it.is_added() && it.role == Role::Test) {
            let stem = Some(change.stem()).filter(|stem| !matches!(&**stem, "test" | "tests" | "__init__"));
            let is_named = |name: &str| code.contains(name) || commands.iter().any(|it| mentions(it, name));
            if is_named(change.name()) || stem.is_some_and(|stem| is_named(&stem)) {
                change.old_tests = change.now.clone();
            }
        }
        if self.has_mixed_manifest() {
            let locks = self.files.iter_mut().filter(|it| it.name() == "Cargo.lock");
            locks.for_each(|lock| lock.old_code = lock.now.clone());
        }
    }

    fn has_earlier_tests(&self, roles: &Roles) -> bool {
        let added: BTreeSet<_> = self.files.iter().filter(|it| it.is_added()).map(|it| &*it.path).collect();
        let mut walk = ignore::WalkBuilder::new(&roles.root);
        walk.standard_filters(false).hidden(true).filter_entry(|entry| !is_output_folder(entry.path()));
        let mut paths = walk.build().flatten().take(MOST_SEARCHED).map(ignore::DirEntry::into_path);
        paths.any(|path| is_source(&path) && !added.contains(&*path) && roles.by_name(&path) == Role::Test)
    }

    pub(super) fn changes_code(&self) -> bool {
        self.files.iter().any(Change::is_of_code)
    }

    pub(super) fn changes_tests(&self) -> bool {
        self.files.iter().any(Change::is_of_tests)
    }

    /// Whether the turn wrote tests, or changed them.
    pub(super) fn has_new_tests(&self) -> bool {
        self.files.iter().any(|it| it.old_code != it.before && it.role != Role::Document)
    }

    pub(super) fn changes_dependencies(&self) -> bool {
        self.files.iter().any(|it| MANIFESTS.contains(&it.name()))
    }

    /// Whether the old code gets a `Cargo.toml` that no lock file was made for.
    pub(super) fn has_mixed_manifest(&self) -> bool {
        self.files.iter().any(|it| it.name() == "Cargo.toml" && it.old_code != it.before)
    }

    /// Whether `command` names a file that was not there before.
    pub(super) fn adds_a_file_of(&self, command: &str) -> bool {
        let is_named =
            |it: &Change| mentions(command, it.name()) || (it.stem().len() > 5 && mentions(command, &it.stem()));
        self.files.iter().any(|it| it.is_added() && is_named(it))
    }

    /// The changed files of code that were there before.
    pub(super) fn earlier_code(&self, only_compiled: bool) -> Vec<&Path> {
        let code = self.files.iter().filter(|it| it.is_of_code() && !it.is_added());
        code.map(|it| &*it.path).filter(|path| !only_compiled || is_compiled(path)).collect()
    }

    /// The names of the files in which tests or their set-up changed.
    pub(super) fn test_files(&self, root: &Path) -> Vec<String> {
        self.files.iter().filter(|it| it.is_of_tests()).map(|it| relative(root, &it.path)).collect()
    }

    /// Whether what Make has built may be stale, although Make cannot tell.
    pub(super) fn changes_a_makefile(&self) -> bool {
        let is_makefile = |it: &Change| it.name().to_lowercase().ends_with("makefile") || extension(&it.path) == "mk";
        self.files.iter().any(is_makefile)
    }

    /// What a view of this mix holds in place of the files as they are. New code is written out too, so that it is
    /// built again with the view's settings, and so that the control has to build as much as the others.
    pub(super) fn files(&self, mix: Mix) -> Vec<(PathBuf, FileState)> {
        let state = |change: &Change| {
            let state = match mix {
                Mix::AllOld => &change.before,
                Mix::OldTests => &change.old_tests,
                Mix::OldCode => &change.old_code,
                Mix::AllNew => &change.now,
            };
            let is_rebuilt = mix == Mix::AllNew || (mix == Mix::OldTests && self.changes_setup);
            let is_needed = *state != change.now || (is_rebuilt && *state != FileState::Absent);
            is_needed.then(|| (change.path.clone(), state.clone()))
        };
        self.files.iter().filter_map(state).collect()
    }
}

fn may_hold_tests(path: &Path, text: &str) -> bool {
    match &*extension(path) {
        "rs" => ["test]", "(test", "test(", "```"].iter().any(|mark| text.contains(mark)),
        "py" => text.contains(">>> "),
        _ => false,
    }
}

fn mix_inline(change: &mut Change, versions: [(&str, &Outline); 2], tested_modules: &BTreeSet<String>) {
    let [old, new] = versions.map(|(text, outline)| Source { text, outline });
    let declares_one = new.outline.modules.iter().any(|(name, _)| tested_modules.contains(name));
    if change.now == FileState::Absent || (old.tests() == new.tests() && !declares_one) {
        return;
    }
    if old.code() == new.code() {
        return change.give_to_the_tests();
    }
    let old_tests = if old.tests() == new.tests() { new.text.into() } else { graft(new, old, &BTreeSet::new()) };
    change.set_mixes(old_tests, graft(old, new, tested_modules));
}

/// For a file whose tests cannot be listed, such as a script, a setting or what a test expects.
fn review_lines(change: &Change, name: String, (old, new): (&str, &str), review: &mut Review) {
    let is_setup = change.role != Role::Test;
    review.checks_more |= !is_setup;
    if change.is_added() && !is_setup {
        return;
    }
    let [old_lines, new_lines] = [old, new].map(|text| text.lines().map(str::trim).collect::<Vec<_>>());
    let is_extended = change.texts().is_some() && is_subsequence(&old_lines, &new_lines);
    review.had_tests |= !is_extended && !old.contains("no test specified");
    let change_of_test = if change.is_added() {
        None
    } else if change.now == FileState::Absent && !is_setup && is_source(&change.path) && mentions(old, "assert") {
        Some(TestChange::Removed)
    } else {
        (swallowed_failures(new) > swallowed_failures(old)).then_some(TestChange::Emptied)
    };
    match change_of_test {
        Some(how) => review.weakened.push((WeakenedTest::new(name, how), String::new())),
        None if is_extended && !is_setup => {}
        None => review.edited.push(Edited { path: change.path.clone(), name, test: None, neighbours: 0 }),
    }
}

/// Empty if there is no file, and `None` if it is no text.
fn text(state: &FileState) -> Option<String> {
    match state {
        FileState::Absent => Some(String::new()),
        FileState::File { bytes, .. } => Some(Text::readable(&Text::decode(bytes)?.content).into_owned()),
        FileState::Link(_) | FileState::Unknown => None,
    }
}

/// The names of files and modules that these texts may refer to.
fn words(texts: impl Iterator<Item = String>) -> BTreeSet<String> {
    let mut words = BTreeSet::new();
    for text in texts {
        words.extend(text.split(|c: char| !c.is_alphanumeric() && !"_-.".contains(c)).map(str::to_owned));
    }
    words
}
