//! Guessing a project's check from its files. Only what is installed is proposed.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use serde_json::Value;

const MOST_ENTRIES: usize = 2000;
/// How many test files are opened to see which framework they use.
const MOST_OPENED: usize = 20;
const PYTHON_SETTINGS: [&str; 5] =
    ["pyproject.toml", "setup.cfg", "tox.ini", "requirements.txt", "requirements-dev.txt"];
const VIRTUAL_ENVIRONMENTS: [&str; 2] = [".venv", "venv"];

/// The commands of one of a project's toolchains.
#[derive(Debug, Default, PartialEq)]
pub(super) struct Detected {
    pub(super) lint: Option<String>,
    pub(super) type_check: Option<String>,
    /// `None` if the project has tests, but what runs them is not installed.
    pub(super) tests: Option<String>,
}

/// The best toolchain whose tests can be run.
pub(super) fn detect(folder: &Path) -> Option<Detected> {
    Project::at(folder).toolchains().find(|detected| detected.tests.is_some())
}

/// The command that runs the project's tests, if it is installed.
pub(crate) fn test_command(folder: &Path) -> Option<String> {
    detect(folder)?.tests
}

/// Whether the project has tests, even if they cannot be run here.
pub(crate) fn has_tests(folder: &Path) -> bool {
    Project::at(folder).toolchains().next().is_some()
}

struct Project<'a> {
    folder: &'a Path,
    search_path: OsString,
}

impl<'a> Project<'a> {
    fn at(folder: &'a Path) -> Self {
        Self { folder, search_path: std::env::var_os("PATH").unwrap_or_default() }
    }

    fn toolchains(&self) -> impl Iterator<Item = Detected> {
        let all: [fn(&Self) -> Option<Detected>; 11] = [
            Self::cargo,
            Self::node,
            Self::go,
            Self::python,
            Self::maven,
            Self::gradle,
            Self::dotnet,
            Self::rspec,
            Self::configured_cmake,
            Self::make,
            Self::cmake,
        ];
        all.into_iter().filter_map(move |toolchain| toolchain(self))
    }

    fn has(&self, name: &str) -> bool {
        self.folder.join(name).exists()
    }

    fn text(&self, name: impl AsRef<Path>) -> String {
        cxagent_os::read_settings_text(&self.folder.join(name)).unwrap_or_default()
    }

    fn names_in(&self, folder: &str) -> impl Iterator<Item = String> + use<> {
        let entries = self.folder.join(folder).read_dir().into_iter().flatten().flatten().take(MOST_ENTRIES);
        entries.filter_map(|entry| entry.file_name().into_string().ok())
    }

    fn is_installed(&self, program: &str) -> bool {
        let program = if program.contains('/') { self.folder.join(program) } else { PathBuf::from(program) };
        cxagent_os::find_program_in(program, &self.search_path).is_some()
    }

    /// The first of these commands whose program is installed.
    fn first_installed(&self, commands: impl IntoIterator<Item = impl Into<String>>) -> Option<String> {
        commands.into_iter().map(Into::into).find(|line| self.is_installed(line.split(' ').next().unwrap_or_default()))
    }

    fn only_tests(&self, applies: bool, commands: &[&str]) -> Option<Detected> {
        applies.then(|| Detected { tests: self.first_installed(commands.iter().copied()), ..Detected::default() })
    }

    fn cargo(&self) -> Option<Detected> {
        let manifest = self.text("Cargo.toml");
        // Beside a package of its own, a workspace would test only that.
        let all = if manifest.contains("[workspace]") { " --workspace" } else { "" };
        let mut detected = self.only_tests(self.has("Cargo.toml"), &[&format!("cargo test{all}")])?;
        let uses_clippy = manifest.contains("lints.clippy]") || self.has("clippy.toml") || self.has(".clippy.toml");
        detected.lint = (uses_clippy && self.is_installed("cargo-clippy")).then(|| format!("cargo clippy{all}"));
        Some(detected)
    }

    fn node(&self) -> Option<Detected> {
        let package: Value = serde_json::from_str(&self.text("package.json")).ok()?;
        let script = |name: &str| package["scripts"][name].as_str();
        script("test").filter(|script| !script.contains("no test specified"))?;
        let locks =
            [("pnpm-lock.yaml", "pnpm"), ("yarn.lock", "yarn"), ("bun.lock", "bun run"), ("bun.lockb", "bun run")];
        let managers = locks.iter().filter(|(lock, _)| self.has(lock)).map(|(_, manager)| *manager);
        let needs_packages = package["devDependencies"].as_object().is_some_and(|all| !all.is_empty());
        let has_packages =
            self.folder.ancestors().any(|it| it.join("node_modules").is_dir() || it.join(".pnp.cjs").is_file());
        let Some(manager) = self.first_installed(managers.chain(["npm"])).filter(|_| has_packages || !needs_packages)
        else {
            return Some(Detected::default());
        };
        let only_checks =
            |name: &&&str| script(name).is_some_and(|it| !it.contains("--fix") && !it.contains("--write"));
        let run = |names: &[&str]| {
            names.iter().find(only_checks).map(|name| format!("{} run {name}", manager.trim_end_matches(" run")))
        };
        Some(Detected {
            lint: run(&["lint"]),
            type_check: run(&["typecheck", "type-check", "check-types"]),
            tests: Some(format!("{manager} test")),
        })
    }

    fn go(&self) -> Option<Detected> {
        let mut detected = self.only_tests(self.has("go.mod"), &["go test ./..."])?;
        if self.names_in(".").any(|name| name.starts_with(".golangci.")) {
            detected.lint = self.first_installed(["golangci-lint run"]);
        }
        Some(detected)
    }

    fn python(&self) -> Option<Detected> {
        let settings = PYTHON_SETTINGS.map(|file| self.text(file)).join("\n");
        let is_test = |name: &String| name.ends_with("_test.py") || name.starts_with("test_") && name.ends_with(".py");
        let home = [".", "tests", "test"].into_iter().find(|folder| self.names_in(folder).any(|name| is_test(&name)));
        let names_pytest = settings.contains("pytest") || self.has("pytest.ini") || self.has("conftest.py");
        if !names_pytest && home.is_none() {
            return None;
        }
        let unittest = home.and_then(|home| {
            let files = self.names_in(home).filter(is_test).take(MOST_OPENED);
            let texts: Vec<_> = files.map(|name| self.text(Path::new(home).join(name))).collect();
            let is_plain = texts.iter().all(|text| text.contains("TestCase") && !text.contains("pytest"));
            let is_found = home == "." || self.has(&format!("{home}/__init__.py"));
            let place = if is_found { String::new() } else { format!(" discover -s {home}") };
            self.python_tool(&format!("python3 -m unittest{place}")).filter(|_| is_plain)
        });
        let pytest = self.python_tool("pytest");
        let configured = |sections: &[&str], files: &[&str], command: &str| {
            let is_used = sections.iter().any(|it| settings.contains(it)) || files.iter().any(|it| self.has(it));
            self.python_tool(command).filter(|_| is_used)
        };
        // Mypy takes no folder when its settings name the files.
        let names_files = [&settings, &self.text("mypy.ini")].iter().any(|text| text.contains("\nfiles ="));
        Some(Detected {
            lint: configured(&["[tool.ruff"], &["ruff.toml", ".ruff.toml"], "ruff check")
                .or_else(|| configured(&["[flake8]"], &[".flake8"], "flake8")),
            type_check: configured(
                &["[tool.mypy]", "[mypy]"],
                &["mypy.ini"],
                if names_files { "mypy" } else { "mypy ." },
            )
            .or_else(|| configured(&["[tool.pyright]"], &["pyrightconfig.json"], "pyright")),
            tests: if names_pytest { pytest.or(unittest) } else { unittest.or(pytest) },
        })
    }

    /// Through the project's package manager, else from its virtual environment, else from the PATH.
    fn python_tool(&self, command: &str) -> Option<String> {
        let managers = [("uv.lock", "uv"), ("poetry.lock", "poetry"), ("pdm.lock", "pdm")];
        let managed = managers.iter().filter(|(lock, _)| self.has(lock)).map(|(_, it)| format!("{it} run {command}"));
        let local = VIRTUAL_ENVIRONMENTS.iter().map(|folder| format!("{folder}/bin/{command}"));
        self.first_installed(managed.chain(local).chain([command.to_owned()]))
    }

    fn maven(&self) -> Option<Detected> {
        self.only_tests(self.has("pom.xml"), &["./mvnw test", "mvn test"])
    }

    fn gradle(&self) -> Option<Detected> {
        let applies = ["build.gradle", "build.gradle.kts", "settings.gradle.kts"].iter().any(|name| self.has(name));
        self.only_tests(applies, &["./gradlew test", "gradle test"])
    }

    fn dotnet(&self) -> Option<Detected> {
        let is_project = |name: String| [".sln", ".slnx", ".csproj", ".fsproj"].iter().any(|end| name.ends_with(end));
        self.only_tests(self.names_in(".").any(is_project), &["dotnet test"])
    }

    fn rspec(&self) -> Option<Detected> {
        let applies = self.has(".rspec") || self.names_in("spec").any(|name| name.ends_with("_spec.rb"));
        self.only_tests(applies, if self.has("Gemfile") { &["bundle exec rspec", "rspec"] } else { &["rspec"] })
    }

    fn configured_cmake(&self) -> Option<Detected> {
        let command = "cmake --build build && ctest --test-dir build --output-on-failure";
        self.only_tests(self.has("build/CTestTestfile.cmake"), &[command])
    }

    fn cmake(&self) -> Option<Detected> {
        let text = self.text("CMakeLists.txt");
        let command = "cmake -B build && cmake --build build && ctest --test-dir build --output-on-failure";
        self.only_tests(text.contains("enable_testing(") || text.contains("include(CTest)"), &[command])
    }

    fn make(&self) -> Option<Detected> {
        let rules = ["GNUmakefile", "Makefile", "makefile"].map(|name| self.text(name)).join("\n");
        let has_rule = |target: &&str| {
            let mut rests = rules.lines().filter_map(|line| line.strip_prefix(*target)).map(str::trim_start);
            rests.any(|rest| rest.starts_with(':') && !rest.starts_with(":="))
        };
        let target = ["test", "check"].into_iter().find(has_rule)?;
        Some(Detected {
            lint: has_rule(&"lint").then(|| "make lint".into()),
            type_check: has_rule(&"typecheck").then(|| "make typecheck".into()),
            tests: self.first_installed([format!("make {target}")]),
        })
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::PermissionsExt;

    use super::*;

    /// The lint, the type check and the tests that are proposed, with only these programs installed.
    fn proposed(files: &[(&str, &str)], programs: &str) -> Option<String> {
        let root = tempfile::tempdir().unwrap();
        let folder = root.path().join("project");
        let programs = programs.split_whitespace().map(|name| (root.path().join("bin").join(name), ""));
        for (path, content) in files.iter().map(|(name, content)| (folder.join(name), *content)).chain(programs) {
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(&path, content).unwrap();
            std::fs::set_permissions(&path, std::fs::Permissions::from_mode(0o755)).unwrap();
        }
        let project = Project { folder: &folder, search_path: root.path().join("bin").into() };
        let detected = project.toolchains().find(|detected| detected.tests.is_some())?;
        Some(
            [detected.lint, detected.type_check, detected.tests].into_iter().flatten().collect::<Vec<_>>().join(" && "),
        )
    }

    #[test]
    fn each_kind_of_project_has_its_check() {
        let scripts = r#"{"scripts": {"test": "jest"}}"#;
        for (files, check) in [
            (&[("Cargo.toml", "")][..], Some("cargo test")),
            (&[("package.json", scripts)], Some("npm test")),
            (&[("package.json", scripts), ("yarn.lock", "")], Some("yarn test")),
            (&[("package.json", r#"{"scripts": {"test": "echo no test specified"}}"#)], None),
            (&[("go.mod", "")], Some("go test ./...")),
            (&[("test_a.py", "")], Some("pytest")),
            (&[("pyproject.toml", "[tool.pytest]"), ("uv.lock", "")], Some("uv run pytest")),
            (&[("Makefile", "test := 1\ncheck: all\n")], Some("make check")),
            (&[("Makefile", "testing:\n")], None),
            (&[("pom.xml", ""), ("mvnw", "")], Some("./mvnw test")),
            (&[("build.gradle.kts", "")], Some("gradle test")),
            (&[("App.sln", "")], Some("dotnet test")),
            (&[("spec/a_spec.rb", ""), ("Gemfile", "")], Some("rspec")),
            (
                &[("build/CTestTestfile.cmake", ""), ("Makefile", "test:")],
                Some("cmake --build build && ctest --test-dir build --output-on-failure"),
            ),
            (&[("test.sh", "")], None),
        ] {
            let programs = "cargo npm yarn go pytest uv make gradle dotnet rspec cmake";
            assert_eq!(proposed(files, programs).as_deref(), check, "{files:?}");
        }
    }

    #[test]
    fn only_what_is_installed_is_proposed() {
        let uv = [("pyproject.toml", "[tool.pytest]"), ("uv.lock", "")];
        let case = "class A(unittest.TestCase): pass";
        let package = r#"{"scripts": {"test": "mocha"}, "devDependencies": {"mocha": "1"}}"#;
        for (files, programs, check) in [
            (&uv[..], "pytest", Some("pytest")),
            (&uv, "python3", None),
            (&[uv[0], uv[1], (".venv/bin/pytest", "")], "pytest", Some(".venv/bin/pytest")),
            (&[("test_a.py", case)], "python3", Some("python3 -m unittest")),
            (&[("tests/test_a.py", case)], "python3 pytest", Some("python3 -m unittest discover -s tests")),
            (&[("test_a.py", "def test_a(): pass")], "python3", None),
            (&[("package.json", package), ("yarn.lock", ""), ("node_modules/a", "")], "npm", Some("npm test")),
            (&[("go.mod", ""), ("Makefile", "test:")], "make", Some("make test")),
        ] {
            assert_eq!(proposed(files, programs).as_deref(), check, "{files:?}");
        }
    }

    #[test]
    fn a_linter_and_a_type_checker_stay_beside_the_tests() {
        let python = [("pyproject.toml", "[tool.pytest]\n[tool.ruff.lint]\n[tool.mypy]")];
        let node = r#"{"scripts": {"test": "a", "lint": "eslint --fix", "typecheck": "tsc"}}"#;
        for (files, programs, check) in [
            (&python, "pytest ruff mypy", "ruff check && mypy . && pytest"),
            (&python, "pytest mypy", "mypy . && pytest"),
            (&[("package.json", node)], "npm", "npm run typecheck && npm test"),
            (&[("Cargo.toml", "[lints.clippy]")], "cargo cargo-clippy", "cargo clippy && cargo test"),
        ] {
            assert_eq!(proposed(files, programs).as_deref(), Some(check));
        }
    }
}
