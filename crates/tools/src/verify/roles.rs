//! What a changed file is to the tests: code, a test, their set-up, a document, or something that a tool made.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};

const TEST_FOLDERS: &[&str] = &[
    "test",
    "tests",
    "__tests__",
    "spec",
    "specs",
    "e2e",
    "testdata",
    "test_data",
    "test-data",
    "testsuite",
    "unittests",
    "fixtures",
    "__fixtures__",
    "__mocks__",
    "__snapshots__",
    "golden",
];
/// A file with one of these among the words of its name is a test, or a test's helper.
const TEST_WORDS: &[&str] = &["test", "tests", "spec", "runtests", "unittests", "testutil", "testutils", "testhelpers"];
/// The same for data, which holds what tests expect.
const EXPECTATION_WORDS: &[&str] = &["expected", "golden", "snap", "snapshot", "fixture", "fixtures"];
/// The same for a shell script, or for one that a check names.
const CHECK_WORDS: &[&str] = &["check", "checks", "verify", "validate", "ci", "lint"];
/// Besides settings, these are the names by which a file takes the place of the runner or of its assertions.
#[rustfmt::skip]
const SETUP_NAMES: &[&str] = &[
    "conftest.py", "pytest.ini", ".pytest.ini", "pytest.toml", ".pytest.toml", "tox.ini", "noxfile.py", ".coveragerc",
    "sitecustomize.py", "usercustomize.py", "pytest.py", "unittest.py", "assert.h", ".npmrc", ".rspec",
    "nextest.toml", "CTestCustom.cmake", "CTestConfig.cmake", "mypy.ini", "ruff.toml", ".ruff.toml", ".flake8",
];
#[rustfmt::skip]
const SETUP_PREFIXES: &[&str] = &[
    "jest.config.", "jest.setup.", "vitest.", ".mocharc", "karma.conf.", "playwright.config.", "ava.config.",
    "phpunit.xml", "setupTests.", ".nycrc", ".c8rc",
];
/// What is installed here runs the tests, and is no part of the project's code.
const INSTALLED_FOLDERS: &[&str] = &["node_modules", "site-packages"];
const DOCUMENT_EXTENSIONS: &[&str] = &["md", "markdown", "rst", "adoc"];
const DOCUMENT_NAMES: &[&str] = &["readme", "license", "licence", "changelog", "changes", "authors", "notice", "news"];
const OUTPUT_FOLDERS: &[&str] = &["__pycache__", "node_modules", "CMakeFiles", ".nyc_output", "htmlcov", ".gradle"];
/// A folder that has one of these was made by a tool.
const OUTPUT_MARKERS: &[&str] = &["CACHEDIR.TAG", "pyvenv.cfg", "CMakeCache.txt", "meson-info"];
const OUTPUT_NAMES: &[&str] = &[".coverage", "CMakeCache.txt", "cmake_install.cmake", "CTestTestfile.cmake"];
const OUTPUT_EXTENSIONS: &[&str] = &["o", "obj", "a", "pyc", "class", "gcda", "gcno", "log", "tsbuildinfo"];
/// How programs and libraries begin: ELF and Mach-O.
const PROGRAM_MARKS: [&[u8]; 2] = [b"\x7fELF", b"\xcf\xfa\xed\xfe"];
const COMPILED: &[&str] =
    &["c", "h", "cc", "cpp", "cxx", "hh", "hpp", "m", "rs", "go", "java", "kt", "scala", "cs", "fs", "swift", "zig"];
#[rustfmt::skip]
const INTERPRETED: &[&str] = &[
    "py", "js", "mjs", "cjs", "jsx", "ts", "mts", "cts", "tsx", "vue", "svelte", "rb", "php", "pl", "pm", "lua", "ex",
    "exs", "dart", "sh", "bash", "bats", "r", "jl", "tcl",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Role {
    /// It may hold tests too, as a Rust file or a `package.json` does.
    Code,
    Test,
    /// It decides which tests run, and how.
    TestSetup,
    Document,
    /// A build or a test run made it.
    Output,
}

/// Tells the roles of one project's files. It reads the disk.
#[derive(Clone, Default)]
pub(super) struct Roles {
    pub(super) root: PathBuf,
    /// The check, and the commands that ran tests.
    pub(super) commands: Vec<String>,
    /// The files that a file tool wrote, which are never output.
    pub(super) written: BTreeSet<PathBuf>,
    /// The files that first changed while tests ran.
    pub(super) test_products: BTreeSet<PathBuf>,
    pub(super) output_folders: HashMap<PathBuf, bool>,
}

impl Roles {
    pub(super) fn of(&mut self, path: &Path) -> Role {
        let role = self.by_name(path);
        if self.written.contains(path) {
            return role;
        }
        // A run that updates snapshots has changed tests.
        let is_product = self.test_products.contains(path) && role != Role::Test && !is_source(path);
        if is_product || self.is_output(path) { Role::Output } else { role }
    }

    pub(super) fn by_name(&self, path: &Path) -> Role {
        let outside = || Path::new(path.file_name().unwrap_or_default());
        let relative = path.strip_prefix(&self.root).unwrap_or_else(|_| outside());
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let folders: Vec<_> = relative.parent().into_iter().flatten().map(|it| it.to_string_lossy()).collect();
        let is_in = |names: &[&str]| folders.iter().any(|folder| names.contains(&&*folder.to_lowercase()));
        let has_word = |words: &[&str]| name.split(['_', '-', '.']).any(|word| words.contains(&&*word.to_lowercase()));
        let stem = name.split('.').next().unwrap_or_default();
        let extension = extension(path);

        let is_named_by_a_check = self.commands.iter().any(|command| mentions(command, &name));
        let is_check_script = has_word(CHECK_WORDS) && (extension == "sh" || is_named_by_a_check);
        if SETUP_NAMES.contains(&&*name)
            || SETUP_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
            || is_in(INSTALLED_FOLDERS)
            || (is_in(&[".cargo"]) && stem == "config")
        {
            return Role::TestSetup;
        }
        let has_document_name = DOCUMENT_NAMES.contains(&&*stem.to_lowercase());
        let is_document = DOCUMENT_EXTENSIONS.contains(&&*extension);
        if has_document_name && (is_document || matches!(&*extension, "" | "txt")) {
            return Role::Document;
        }
        if is_in(TEST_FOLDERS) || folders.iter().any(|it| it.ends_with(".Tests") || it.ends_with(".Test")) {
            return Role::Test;
        }
        if is_document {
            return Role::Document;
        }
        let is_test = match &*extension {
            // Elsewhere the compiler goes by attributes, and `test_commands.rs` is code.
            "rs" => matches!(stem, "test" | "tests") || is_test_module(path),
            "go" => stem.ends_with("_test"),
            "java" | "kt" | "scala" | "cs" | "php" | "swift" => ["Test", "Tests"].iter().any(|it| stem.ends_with(it)),
            // A bare `spec.py` or `openapi.spec.json` describes something else.
            _ if is_source(path) => has_word(TEST_WORDS) && (stem != "spec" || name.matches('.').count() > 1),
            _ => has_word(EXPECTATION_WORDS) || has_word(&["test", "tests"]),
        };
        if is_test || is_check_script { Role::Test } else { Role::Code }
    }

    fn is_output(&mut self, path: &Path) -> bool {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let root = self.root.clone();
        let mut folders = path.ancestors().skip(1).take_while(|folder| folder.starts_with(&root) && *folder != root);
        OUTPUT_NAMES.contains(&&*name)
            || OUTPUT_EXTENSIONS.contains(&&*extension(path))
            || folders.any(|it| *self.output_folders.entry(it.into()).or_insert_with(|| is_output_folder(it)))
            || (!is_source(path) && is_program(path))
    }
}

pub(super) fn is_output_folder(folder: &Path) -> bool {
    let name = folder.file_name().unwrap_or_default().to_string_lossy();
    let has = |file: &&str| folder.join(file).exists();
    OUTPUT_FOLDERS.contains(&&*name)
        || name.ends_with(".egg-info")
        // CMake can also build among the sources.
        || (OUTPUT_MARKERS.iter().any(has) && !has(&"CMakeLists.txt"))
}

fn is_program(path: &Path) -> bool {
    cxagent_os::read_start(path, 4).is_ok_and(|start| PROGRAM_MARKS.contains(&&start[..]))
}

/// Whether the module above declares this Rust file as `#[cfg(test)] mod NAME;`.
fn is_test_module(path: &Path) -> bool {
    let module = if path.ends_with("mod.rs") { path.parent().unwrap_or(path) } else { path };
    let (Some(name), Some(folder)) = (module.file_stem(), module.parent()) else { return false };
    let name = name.to_string_lossy();
    let parents = ["mod.rs", "lib.rs", "main.rs"].map(|file| folder.join(file));
    parents.into_iter().chain([folder.with_extension("rs")]).any(|parent| {
        let text: String = cxagent_os::read_settings_text(&parent).unwrap_or_default().split_whitespace().collect();
        ["", "pub", "pub(crate)"].iter().any(|visibility| text.contains(&format!("#[cfg(test)]{visibility}mod{name};")))
    })
}

pub(super) fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

pub(super) fn is_source(path: &Path) -> bool {
    is_compiled(path) || INTERPRETED.contains(&&*extension(path))
}

/// Whether a change to this file counts only after a build.
pub(super) fn is_compiled(path: &Path) -> bool {
    COMPILED.contains(&&*extension(path))
}

/// Whether `text` has `name`, and not only as a part of a longer name.
pub(super) fn mentions(text: &str, name: &str) -> bool {
    let is_in_name = |c: char| c.is_alphanumeric() || c == '_';
    !name.is_empty()
        && text
            .match_indices(name)
            .any(|(at, _)| !text[..at].ends_with(is_in_name) && !text[at + name.len()..].starts_with(is_in_name))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_files_name_and_place_in_the_project_give_its_role() {
        let commands = vec!["python3 check.py && python3 main.py".into()];
        let roles = Roles { root: "/home/tests/app".into(), commands, ..Roles::default() };
        for (role, names) in [
            (
                Role::Code,
                "calc.py main.py src/click/testing.py src/verify.py spec.py src/test_commands.rs Contest.java",
            ),
            (Role::Code, "a.txt requirements.txt package.json latest.js changes.py test_server.go api.spec.json"),
            (Role::Test, "test_a.py a_test.go a.test.ts a.spec.js tests/a.json tests/case.md src/tests.rs test.c"),
            (Role::Test, "ATest.java App.Tests/a.cs a.js.snap expected.txt check.py scripts/ci.sh run_tests.sh"),
            (Role::TestSetup, "tests/conftest.py jest.config.js .cargo/config.toml node_modules/mocha/a.js pytest.py"),
            (Role::Document, "README.md docs/a.rst LICENSE CHANGES.txt tests/README.md test-plan.md"),
        ] {
            names.split(' ').for_each(|name| assert_eq!(roles.by_name(&roles.root.join(name)), role, "{name}"));
        }
    }

    #[test]
    fn what_a_build_made_is_output_unless_a_tool_wrote_it() {
        let folder = tempfile::tempdir().unwrap();
        let files: [(&str, &[u8]); 4] = [
            ("b/CMakeCache.txt", b""),
            ("b/made.c", b""),
            ("test", b"\x7fELF"),
            ("src/lib.rs", b"#[cfg(test)]\nmod fuzz;\nmod real;"),
        ];
        for (name, content) in files {
            let path = folder.path().join(name);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, content).unwrap();
        }
        let mut roles = Roles { root: folder.path().into(), ..Roles::default() };
        let found =
            ["b/made.c", "test", "a.o", "src/fuzz.rs", "src/real.rs"].map(|it| roles.of(&folder.path().join(it)));
        assert_eq!(found, [Role::Output, Role::Output, Role::Output, Role::Test, Role::Code]);
        roles.written.insert(folder.path().join("b/made.c"));
        assert_eq!(roles.of(&folder.path().join("b/made.c")), Role::Code);
    }
}
