//! What the other commands of a line mean for a check.

use cxagent_permissions::shell::{Operator, Output, SimpleCommand};

use crate::verify::test_commands::recognise;

#[rustfmt::skip]
const READ_ONLY: &[&str] = &[
    "echo", "printf", "true", "false", ":", "exit", "tail", "head", "cat", "grep", "egrep", "rg", "wc", "cut", "tr",
    "ls", "pwd", "cd", "popd", "test", "[", "[[", "diff", "nl", "date", "sleep", "wait", "set", "export", "jq",
];
const READ_ONLY_GIT: &[&str] = &["status", "diff", "log", "show", "rev-parse", "ls-files"];
const CHANGE_FOLDER: &[&str] = &["cd", "pushd", "popd"];
const CHANGE_VARIABLES: &[&str] = &["export", "unset", "source", ".", "ulimit"];
/// Without these a compiled test would run as it was last built.
#[rustfmt::skip]
const BUILDS: &[&str] = &[
    "make", "gmake", "ninja", "cmake", "meson", "cc", "gcc", "g++", "c++", "clang", "clang++", "rustc", "javac", "tsc",
    "cargo build", "go build", "dotnet build", "npm run build", "pnpm build", "pnpm run build", "yarn build",
];

/// How to run a check again.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Repeat {
    /// This line, in the folder where the check ran.
    InItsFolder(String),
    /// This line, in the folder where the whole line began.
    FromTheStart(String),
    Impossible,
}

/// The assignments and words as written, without redirects.
pub(super) fn written(line: &str, command: &SimpleCommand) -> String {
    command.word_spans.iter().map(|span| &line[span.clone()]).collect::<Vec<_>>().join(" ")
}

pub(super) fn may_write(command: &SimpleCommand) -> bool {
    let is_file = |output: &Output| matches!(output, Output::File(_) | Output::Unknown);
    let words: Vec<_> = command.words.iter().map(String::as_str).collect();
    let only_reads = match words[..] {
        [] => true,
        ["git", "--no-pager", action, ..] | ["git", action, ..] => {
            READ_ONLY_GIT.contains(&action) && !words.iter().any(|word| word.starts_with("--output"))
        }
        [program, ..] => READ_ONLY.contains(&program) || recognise(&command.words).is_some(),
    };
    !only_reads || is_file(&command.outputs.stdout) || is_file(&command.outputs.stderr)
}

/// For the last of `commands`, which are those of `line` up to a check.
pub(super) fn repeat(line: &str, commands: &[SimpleCommand]) -> Repeat {
    let Some((check, earlier)) = commands.split_last() else { return Repeat::Impossible };
    let text = written(line, check);
    let may_differ = check.depth > 0 || text.contains("$(") || text.contains('`');
    if text.is_empty() || check.input.is_some() || text.contains(['$', '`']) && may_differ {
        return Repeat::Impossible;
    }
    let is_one_of = |command: &SimpleCommand, phrases: &[&str]| {
        let begins = |phrase: &&str| phrase.split(' ').eq(command.words.iter().take(phrase.split(' ').count()));
        phrases.iter().any(begins)
    };
    let is_build = |command: &SimpleCommand| is_one_of(command, BUILDS) && recognise(&command.words).is_none();
    let prepares = |command: &SimpleCommand| {
        command.words.is_empty() && !command.assignments.is_empty()
            || is_one_of(command, CHANGE_VARIABLES)
            || is_build(command)
    };
    if !earlier.iter().any(prepares) {
        return Repeat::InItsFolder(text);
    }
    let is_joint = |command: &SimpleCommand| matches!(command.followed_by, Some(Operator::And | Operator::Pipe));
    // From here on, the check runs only if each command has.
    let certain_from = earlier.iter().rposition(|command| !is_joint(command)).map_or(0, |at| at + 1);
    let Some(check_span) = &check.span else { return Repeat::Impossible };
    // What a subshell has set ends with it.
    let last_bracket = line[..check_span.start].rfind(')');
    let mut steps = Vec::new();
    for (index, command) in earlier.iter().enumerate() {
        if !prepares(command) && !is_one_of(command, CHANGE_FOLDER) {
            continue;
        }
        let Some(span) = &command.span else { return Repeat::Impossible };
        let has_run = match index.checked_sub(1).and_then(|before| earlier[before].followed_by) {
            None | Some(Operator::Sequence) => command.depth == 0 || index >= certain_from,
            Some(Operator::And) => index >= certain_from || steps.last().is_some_and(|(at, _)| at + 1 == index),
            Some(_) => false,
        };
        let is_in_reach =
            command.depth == 0 || span.end <= check_span.start && last_bracket.is_none_or(|at| at < span.end);
        let is_apart = command.in_background || command.followed_by == Some(Operator::Pipe) && !is_build(command);
        if !has_run || !is_in_reach || is_apart || command.input.is_some() {
            return Repeat::Impossible;
        }
        steps.push((index, written(line, command)));
    }
    Repeat::FromTheStart(steps.into_iter().map(|(_, step)| step).chain([text]).collect::<Vec<_>>().join(" && "))
}

#[cfg(test)]
mod tests {
    use cxagent_permissions::shell::parse;

    use super::*;

    #[test]
    fn a_check_is_repeated_with_what_prepared_it_and_nothing_else() {
        let here = |line: &str| Repeat::InItsFolder(line.into());
        let from_start = |line: &str| Repeat::FromTheStart(line.into());
        for (line, expected) in [
            ("sed -i s/a/b/ a.py; cd a && CI=1 pytest 'a b' >log 2>&1", here("CI=1 pytest 'a b'")),
            (". .venv/bin/activate && cd a; rm x; pytest", from_start(". .venv/bin/activate && cd a && pytest")),
            ("cd build && make 2>&1 | tail && ctest", from_start("cd build && make && ctest")),
            ("(export A=1 && pytest", from_start("export A=1 && pytest")),
            ("(export A=1); pytest", Repeat::Impossible),
            ("test -f env && . env; pytest", Repeat::Impossible),
            ("pytest $(git diff --name-only)", Repeat::Impossible),
        ] {
            let line = format!("{line}{}", if line.starts_with("(export A=1 ") { ")" } else { "" });
            assert_eq!(repeat(&line, &parse(&line).unwrap()), expected, "{line}");
        }
    }

    #[test]
    fn only_known_readers_leave_files_alone() {
        for (line, writes) in [
            ("git status --short", false),
            ("tail -3", false),
            ("ruff check", false),
            ("echo a >/dev/null", false),
            ("echo a >>a.py", true),
            ("git stash", true),
            ("git diff --output=a", true),
            ("ruff check --fix", true),
            ("tee a", true),
        ] {
            assert_eq!(may_write(&parse(line).unwrap()[0]), writes, "{line}");
        }
    }
}
