//! Which commands are tests, type checks or lints, whatever they are wrapped in.

use crate::shell::checks::CheckKind;

const MOST_WRAPPERS: usize = 16;
/// How a test command begins, once its wrappers are gone.
#[rustfmt::skip]
const TESTS: &[&str] = &[
    "cargo test", "cargo t", "cargo nextest run", "cargo nextest r", "cargo miri test", "go test", "gotestsum",
    "pytest", "py.test", "unittest", "doctest", "tox", "nox", "hatch test", "manage.py test", "npm t", "jest",
    "vitest", "mocha", "_mocha", "ava", "tap", "playwright test", "deno test", "ctest", "meson test", "bazel test",
    "dotnet test", "rspec", "rake test", "rake spec", "rails test", "phpunit", "mix test", "swift test",
    "zig build test", "dart test", "flutter test", "bats", "prove",
];
const TYPE_CHECKS: &[&str] =
    &["cargo check", "cargo c", "tsc", "vue-tsc", "mypy", "pyright", "basedpyright", "ty check", "deno check"];
#[rustfmt::skip]
const LINTS: &[&str] = &[
    "cargo clippy", "ruff check", "flake8", "pylint", "pyflakes", "eslint", "oxlint", "biome check", "biome lint",
    "go vet", "golangci-lint run", "staticcheck", "shellcheck", "rubocop", "clang-tidy", "deno lint",
];
/// With `--check` these are lints.
const FORMATTERS: &[&str] = &["cargo fmt", "rustfmt", "ruff format", "black", "isort", "prettier", "deno fmt"];
/// These run a project's own targets, of which `test`, `test:unit`, `lint` and the like count.
const TASK_RUNNERS: &[&str] = &["make", "gmake", "ninja", "just", "task", "npm", "pnpm", "yarn", "bun", "composer"];
/// These take several goals, such as `clean test`.
const JAVA_BUILDERS: &[&str] = &["mvn", "mvnw", "gradle", "gradlew"];
/// These start the rest of their words as they are, with the same open descriptors.
const PLAIN_WRAPPERS: &[&str] = &["env", "time", "nice", "timeout", "nohup", "stdbuf", "command"];
#[rustfmt::skip]
const WRAPPERS: &[&str] = &[
    "npx", "bunx", "uvx", "bash", "sh", "python", "node", "tsx", "nyc", "c8", "cross-env", "xvfb-run", "valgrind",
    "uv run", "poetry run", "pipenv run", "pdm run", "hatch run", "pixi run", "conda run", "coverage run",
    "bundle exec", "pnpm exec", "npm exec", "yarn exec",
];
/// The options of wrappers and task runners that take the next word as their value.
#[rustfmt::skip]
const OPTIONS_WITH_VALUE: &[(&str, &[&str])] = &[
    ("env", &["-u", "--unset"]), ("timeout", &["-s", "--signal", "-k"]), ("python", &["-W", "-X"]),
    ("node", &["-r", "--require", "--import"]), ("npx", &["-p", "--package"]), ("conda", &["-n", "-p"]),
    ("uv", &["--with", "--extra", "--group", "--python", "-p", "--project", "--package", "--directory"]),
    ("uvx", &["--with", "--from", "--python"]), ("coverage", &["--source", "--rcfile"]), ("bash", &["-o"]),
    ("make", &["-C", "-f", "--directory"]), ("gmake", &["-C", "-f"]), ("ninja", &["-C"]),
    ("npm", &["--prefix", "-w", "--workspace"]), ("pnpm", &["--filter", "-F", "-C", "--dir"]), ("yarn", &["--cwd"]),
];
/// With one of these, nothing is checked.
#[rustfmt::skip]
const DRY: &[&str] = &[
    "--help", "-h", "--version", "--no-run", "--list", "-list", "--listTests", "--list-tests", "--collect-only",
    "--co", "--dry-run", "--show-only", "--if-present", "-DskipTests", "--init",
];
/// With one of these, a lint or a type check changes files.
const FIXING: &[&str] = &["--fix", "--write", "--unsafe-fixes", "--autocorrect", "--add-noqa", "-a", "-A"];

/// A command that checks something.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Check {
    pub(crate) kind: CheckKind,
    /// Without wrappers, such as `pytest`, `cargo test` or `npm test`.
    pub(crate) program: String,
    pub(crate) arguments: Vec<String>,
}

/// What a simple command with these words checks, if anything.
pub(crate) fn recognise(words: &[String]) -> Option<Check> {
    // Such as the toolchain in `cargo +nightly test`.
    let all: Vec<_> = words.iter().map(String::as_str).filter(|word| !word.starts_with('+')).collect();
    if all.iter().any(|word| DRY.contains(word)) {
        return None;
    }
    let mut words = &all[..];
    for _ in 0..=MOST_WRAPPERS {
        let (program, rest) = (program_name(words.first()?), &words[1..]);
        if let Some(check) = by_name(words[0], rest).or_else(|| by_target(program, rest)) {
            let changes_files = check.kind != CheckKind::Test && rest.iter().any(|word| FIXING.contains(word));
            return (!changes_files).then_some(check);
        }
        let (_, rest) = PLAIN_WRAPPERS.iter().chain(WRAPPERS).find_map(|wrapper| after(wrapper, program, rest))?;
        let (settings, rest) = rest.split_at(settings_length(program, rest));
        let runs_no_file: &[&str] = match program {
            "bash" | "sh" | "python" | "node" => &["-c", "-n", "-e", "-p", "--check", "--eval", "-"],
            "command" => &["-v", "-V"],
            _ => &[],
        };
        let is_shell = ["bash", "sh"].contains(&program);
        let is_idle = |flag: &&str| runs_no_file.contains(flag) && !(is_shell && *flag == "-e");
        if settings.iter().any(|flag| is_idle(flag) || is_shell && is_script_flag(flag)) {
            return None;
        }
        words = rest;
    }
    None
}

/// For `bash -c SCRIPT` behind plain wrappers: the index of the script, and whether the shell is bash.
pub(crate) fn inner_script(words: &[String]) -> Option<(usize, bool)> {
    let words: Vec<_> = words.iter().map(String::as_str).collect();
    let mut at = 0;
    while PLAIN_WRAPPERS.contains(&program_name(words.get(at)?)) {
        at += 1 + settings_length(program_name(words[at]), &words[at + 1..]);
    }
    let shell = Some(program_name(words[at])).filter(|name| ["bash", "sh", "dash"].contains(name))?;
    let flags = words[at + 1..].iter().take_while(|word| word.starts_with('-') || **word == "pipefail");
    let script = at + 1 + flags.clone().count();
    (flags.clone().any(|flag| is_script_flag(flag)) && script < words.len()).then_some((script, shell == "bash"))
}

fn is_script_flag(flag: &str) -> bool {
    flag.starts_with('-') && !flag.starts_with("--") && flag.contains('c')
}

fn program_name(word: &str) -> &str {
    let name = word.rsplit('/').next().unwrap_or_default();
    let name = name.split_once('@').map_or(name, |(name, _version)| name);
    if name.starts_with("python") && !name.ends_with(".py") { "python" } else { name }
}

/// If the command begins with `phrase`: the options between its words, and what follows it.
fn after<'a>(phrase: &'a str, program: &str, mut rest: &'a [&'a str]) -> Option<(Vec<&'a str>, &'a [&'a str])> {
    let mut wanted = phrase.split(' ');
    let mut options = Vec::new();
    wanted.next().filter(|first| *first == program)?;
    for word in wanted {
        let (skipped, from_word) = rest.split_at(settings_length(program, rest));
        options.extend(skipped);
        rest = from_word.strip_prefix(&[word])?;
    }
    Some((options, rest))
}

/// How many of `words` are options, their values, numbers and variables.
fn settings_length(program: &str, words: &[&str]) -> usize {
    let with_value = OPTIONS_WITH_VALUE.iter().find(|(name, _)| *name == program).map_or(&[][..], |(_, all)| all);
    let mut length = 0;
    while let Some(word) = words.get(length) {
        if !word.starts_with(|c: char| c == '-' || c.is_ascii_digit()) && !word.contains('=') {
            break;
        }
        length += 1 + usize::from(with_value.contains(word));
    }
    length.min(words.len())
}

fn check(kind: CheckKind, program: &str, arguments: &[&[&str]]) -> Check {
    Check { kind, program: program.into(), arguments: arguments.concat().into_iter().map(str::to_owned).collect() }
}

fn by_name(path: &str, rest: &[&str]) -> Option<Check> {
    let program = program_name(path);
    let formatters = if rest.contains(&"--check") { FORMATTERS } else { &[] };
    let tables = [
        (CheckKind::Test, TESTS),
        (CheckKind::TypeCheck, TYPE_CHECKS),
        (CheckKind::Lint, LINTS),
        (CheckKind::Lint, formatters),
    ];
    let is_dry = matches!((program, rest), ("ctest", _) if rest.contains(&"-N"))
        || matches!((program, rest), ("go", _) if rest.contains(&"-c"))
        || matches!((program, rest), ("vitest", ["list", ..]));
    for (kind, phrases) in tables.into_iter().filter(|_| !is_dry) {
        for phrase in phrases {
            if let Some((options, arguments)) = after(phrase, program, rest) {
                return Some(check(kind, phrase, &[&options, arguments]));
            }
        }
    }
    let is_node = ["node", "tsx"].contains(&program);
    if is_node && rest[..settings_length("node", rest)].contains(&"--test") {
        let arguments: Vec<_> = rest.iter().copied().filter(|word| *word != "--test").collect();
        return Some(check(CheckKind::Test, "node --test", &[&arguments]));
    }
    is_test_file(path).then(|| check(CheckKind::Test, path.trim_start_matches("./"), &[rest]))
}

fn by_target(program: &str, rest: &[&str]) -> Option<Check> {
    let at = if JAVA_BUILDERS.contains(&program) {
        let is_goal = |word: &&str| ["test", "verify", "check"].contains(&word.rsplit(':').next().unwrap_or_default());
        rest.iter().position(is_goal).filter(|_| !rest.contains(&"-x"))?
    } else if program == "cmake" {
        rest.iter().position(|word| ["--target", "-t"].contains(word))? + 1
    } else if TASK_RUNNERS.contains(&program) && !rest.contains(&"-n") {
        let mut at = settings_length(program, rest);
        while rest.get(at).is_some_and(|word| ["run", "run-script", "clean", "all"].contains(word)) {
            at += 1 + settings_length(program, &rest[at + 1..]);
        }
        at
    } else {
        return None;
    };
    let target = *rest.get(at)?;
    let name = if JAVA_BUILDERS.contains(&program) { "test" } else { target };
    let kind = match name.split([':', '-', '_']).collect::<Vec<_>>()[..] {
        [.., "fix"] => return None,
        ["typecheck" | "types" | "typing", ..] | ["type", "check", ..] | ["check", "types", ..] => CheckKind::TypeCheck,
        ["test" | "tests" | "check", ..] => CheckKind::Test,
        ["lint", ..] => CheckKind::Lint,
        // Yarn and its like also start what the project has installed.
        _ => return by_name(target, &rest[at + 1..]).filter(|_| !["make", "gmake", "cmake"].contains(&program)),
    };
    let options: Vec<_> = rest[..at].iter().copied().filter(|word| !word.starts_with("run")).collect();
    Some(check(kind, &format!("{program} {target}"), &[&options, &rest[at + 1..]]))
}

/// Such as `test.sh`, `run_tests.py`, `parser.test.js` or `./build/parser_test`.
fn is_test_file(path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or_default();
    let stem = match name.rsplit_once('.') {
        Some((stem, "sh" | "py" | "js" | "mjs" | "cjs")) => stem,
        // `/bin/test` is the shell's `[`.
        None if path.contains('/') && !path.ends_with("bin/test") => name,
        _ => return false,
    };
    stem.split(['_', '-', '.']).any(|word| ["test", "tests", "runtests"].contains(&word))
}

#[cfg(test)]
mod tests {
    use cxagent_permissions::shell::parse;

    use super::*;

    fn recognised(line: &str) -> Option<String> {
        let check = recognise(&parse(line).unwrap()[0].words)?;
        Some(format!("{:?} {}: {}", check.kind, check.program, check.arguments.join(" ")).trim().to_owned())
    }

    #[test]
    fn a_check_is_found_behind_its_wrappers() {
        for (line, check) in [
            ("timeout -s KILL 60 env -u A B=1 .venv/bin/python3 -W error -m pytest -q a.py", "Test pytest: -q a.py"),
            ("uv run --with pytest-cov --frozen pytest", "Test pytest:"),
            ("coverage run --source app -m unittest discover", "Test unittest: discover"),
            ("cargo +nightly -q test -p a", "Test cargo test: -q -p a"),
            ("pnpm --filter web run test:unit a", "Test pnpm test:unit: --filter web a"),
            ("npm run test -- -g adds", "Test npm test: -- -g adds"),
            ("npx -y vitest@3 run", "Test vitest: run"),
            ("yarn jest a", "Test jest: a"),
            ("node --import tsx --test test/", "Test node --test: --import tsx test/"),
            ("make -C build -j 4 test", "Test make test: -C build -j 4"),
            ("cmake --build build --target check", "Test cmake check: --build build --target"),
            ("mvn -q clean test", "Test mvn test: -q clean"),
            ("./gradlew :app:test", "Test gradlew :app:test:"),
            ("./build/parser_test", "Test build/parser_test:"),
            ("bash -e run_tests.sh", "Test run_tests.sh:"),
            ("npx tsc --noEmit", "TypeCheck tsc: --noEmit"),
            ("npm run type-check", "TypeCheck npm type-check:"),
            ("python -m ruff check .", "Lint ruff check: ."),
            ("cargo fmt --check", "Lint cargo fmt: --check"),
        ] {
            assert_eq!(recognised(line).as_deref(), Some(check), "{line}");
        }
    }

    #[test]
    fn what_lists_fixes_or_only_names_a_check_is_none() {
        for line in [
            "ruff check --fix",
            "cargo fmt",
            "npm run lint:fix",
            "ctest -N",
            "command -v pytest",
            "python -m py_compile test_a.py",
            "python -c test_a.py",
            "bash -lc pytest",
            "gradle build -x test",
            "/usr/bin/test -f a",
            "make pytest",
            "timeout",
        ] {
            assert_eq!(recognised(line), None, "{line}");
        }
    }
}
