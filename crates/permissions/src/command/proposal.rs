//! What "always" may allow for a command.

use std::path::Path;

use agent_core::text::shell_quote;

use super::expand::Arg;
use super::others::{COPIERS, NETWORK, SHELLS, WITH_SUBCOMMANDS, WRITERS, base_name, system_name, unversioned};
use super::{Part, named_kinds, table, variables, wrappers};
use crate::shell::is_name;

/// "Always" names their script or module. A version may follow the name.
const INTERPRETERS: &[&str] = &[
    "python",
    "pypy",
    "node",
    "nodejs",
    "ruby",
    "perl",
    "php",
    "lua",
    "luajit",
    "Rscript",
    "julia",
    "java",
    "tsx",
    "ts-node",
    "tclsh",
    "osascript",
    "source",
    ".",
];
/// They run whatever they are given, or destroy: no "always".
const NEVER_ALWAYS: &[&str] = &[
    "rm", "shred", "dd", "su", "pkexec", "eval", "trap", "alias", "export", "declare", "set", "shopt", "ssh", "awk",
    "gawk", "mawk", "parallel", "script", "chroot", "unshare", "nsenter", "tmux", "screen", "vi", "vim", "nvim",
    "emacs", "ed", "gdb", "expect", "sqlite3", "R", "irb", "ipython", "crontab", "at", "cd", "pushd", "popd",
];
/// These subcommands only lead to the word that says what happens.
const LEADING: &[&str] =
    &["run", "exec", "x", "dlx", "eval", "compose", "tool", "pr", "issue", "submodule", "bisect", "stash"];

/// The same for one program.
const LEADING_IN: &[&str] = &[
    "git worktree",
    "git remote",
    "docker container",
    "docker image",
    "docker volume",
    "docker network",
    "docker system",
    "podman container",
    "podman image",
    "podman volume",
    "podman network",
    "podman system",
    "uv pip",
    "terraform state",
];
/// With these programs, so many words name what is worked on before one says what is done with it.
const GROUPS: &[(&str, usize)] = &[("gh", 1), ("aws", 1), ("gcloud", 2)];
/// Further words could make one of these run any command, send any request, or delete what git cannot bring back.
const ONLY_AS_IT_IS: &[&str] = &[
    "gh api",
    "gh alias",
    "gh extension",
    "git submodule foreach",
    "git bisect run",
    "git clean",
    "git filter-branch",
    "git difftool",
    "git mergetool",
    "docker run",
    "docker exec",
    "docker compose run",
    "docker compose exec",
    "docker container run",
    "docker container exec",
    "podman run",
    "podman exec",
    "podman container run",
    "podman container exec",
    "kubectl run",
    "kubectl exec",
    "deno eval",
    "deno repl",
    "bun eval",
    "bun repl",
    "rustup run",
];

fn pattern(words: &[&str], rest: &str) -> Option<String> {
    let quoted: Vec<_> = words
        .iter()
        .map(|word| {
            if word.contains('=') && !word.contains(|c: char| c.is_whitespace() || "'\"\\*".contains(c)) {
                (*word).into()
            } else {
                shell_quote(word)
            }
        })
        .collect();
    Some(quoted.join(" ") + rest).filter(|pattern| pattern.len() <= 200)
}

/// For a read-only command in a folder that is not trusted. Where other forms of it do more, only this one is named.
pub(super) fn for_look(args: &[Arg]) -> Option<String> {
    let words: Vec<_> = args.iter().map(Arg::text).collect::<Option<_>>()?;
    match words.as_slice() {
        [program @ ("ls" | "cat" | "head" | "tail" | "echo" | "pwd" | "cd"), ..] => pattern(&[program], " *"),
        ["git", "status", ..] => pattern(&words[..2], " *"),
        [program, ..] if SHELLS.contains(&base_name(program)) => None,
        _ => pattern(&words, ""),
    }
}

/// The program and its subcommand, so that the next variation passes and no other program does.
pub(super) fn for_program(args: &[Arg], cwd: Option<&Path>) -> Option<String> {
    let words: Vec<_> = args.iter().map_while(Arg::known).collect();
    let name = base_name(words.first()?);
    let named = |count: usize| pattern(words.get(..count)?, " *");
    let as_it_is = || pattern(&words, "").filter(|_| words.len() == args.len());
    // `bin/test` is the project's own program, and not the shell's `test`.
    let is_known_reader = table::has(name) && (system_name(words[0]).is_some() || words[0].starts_with('/'));
    if name == "export" && words[1..].iter().all(|word| is_plain_setting(word)) && words.len() > 1 {
        return as_it_is();
    }
    if name != "git" && (NEVER_ALWAYS.contains(&name) || wrappers::wrapper(name).is_some() || is_known_reader) {
        return None;
    }
    if SHELLS.contains(&name) || INTERPRETERS.contains(&unversioned(name)) {
        let flags = words[1..].iter().take_while(|word| unversioned(name) == "python" && ["-u", "-B"].contains(word));
        let at = 1 + flags.count();
        return match &words[at..] {
            ["-m", "pip" | "timeit" | "pdb" | "runpy" | "code" | "cProfile", ..] => as_it_is(),
            ["-m", _, ..] if unversioned(name) == "python" => named(at + 2),
            [script, ..] if is_script(script) => named(at + 1),
            ["--version" | "--test"] => as_it_is(),
            _ => None,
        };
    }
    if WITH_SUBCOMMANDS.contains(&unversioned(name)) {
        return for_subcommand(name, args, &words, cwd)
            .or_else(as_it_is)
            .filter(|_| !runs_anything(name, args, &words, cwd));
    }
    let has_subcommand =
        words.get(1).is_some_and(|word| is_plain(word) && !cwd.is_some_and(|cwd| cwd.join(word).exists()));
    match name {
        _ if NETWORK.contains(&name) => as_it_is(),
        // The same as for `bash SCRIPT`.
        _ if name.ends_with(".sh") => named(1),
        _ if has_subcommand && !WRITERS.contains(&name) && !COPIERS.contains(&name) => named(2),
        _ => named(1),
    }
}

/// `None` where only the command as it is may be offered.
fn for_subcommand(name: &str, args: &[Arg], words: &[&str], cwd: Option<&Path>) -> Option<String> {
    let (start, at) = subcommand_words(name, words);
    let word = *words.get(at)?;
    let named = || pattern(&words[..=at], " *");
    let phrase = format!("{name} {}", words[start..at].join(" "));
    let is_listed =
        |list: &[&str]| list.contains(&&*format!("{} {word}", phrase.trim_end())) || list.contains(&&*phrase);
    match word {
        _ if is_listed(ONLY_AS_IT_IS) || ["rm", "config"].contains(&word) => None,
        _ if name == "git" && at == start && named_kinds::has_risky_forms(word) => None,
        _ if is_runner(word) && (at > start || runs_programs(name)) => {
            Some(format!("{} {}", pattern(&words[..at], "")?, for_program(&args[at..], cwd)?))
        }
        _ if phrase == "go run" && is_script(word) => named(),
        _ if is_plain(word) => named(),
        _ => None,
    }
}

/// Where the subcommand begins, and where its last word is.
fn subcommand_words(name: &str, words: &[&str]) -> (usize, usize) {
    let mut start = 1;
    while let ("git", [option, ..]) = (name, words.get(start..).unwrap_or_default()) {
        start += match *option {
            "-C" => 2,
            "--no-pager" => 1,
            _ => break,
        };
    }
    let start = start.min(words.len());
    let groups = GROUPS.iter().find(|(program, _)| *program == name).map_or(0, |(_, depth)| *depth);
    let leads = |(index, word): &(usize, &&str)| {
        (LEADING.contains(word) && !matches!((name, **word), ("cargo" | "dotnet", "run")))
            || (*index < groups && is_plain(word))
            || (*index == 0 && LEADING_IN.contains(&&*format!("{name} {word}")))
    };
    (start, start + words[start..].iter().enumerate().take_while(leads).count())
}

/// Whether it hands its words to an interpreter for which nothing may be offered.
fn runs_anything(name: &str, args: &[Arg], words: &[&str], cwd: Option<&Path>) -> bool {
    let (start, at) = subcommand_words(name, words);
    let runs_program = at > start || runs_programs(name);
    let is_runner = |word: &&str| is_runner(word) && *word != "rm";
    let runs_its_input = name == "go" && words.iter().any(|word| ["-", "/dev/stdin"].contains(word));
    runs_its_input || (runs_program && words.get(at).is_some_and(is_runner) && for_program(&args[at..], cwd).is_none())
}

/// Whether its first word may be any installed program, as with `npx`.
fn runs_programs(name: &str) -> bool {
    name.ends_with('x') || ["yarn", "pnpm", "bun"].contains(&name)
}

fn is_plain(word: &str) -> bool {
    word.starts_with(char::is_alphabetic) && word.chars().all(|c| c.is_alphanumeric() || "-_:".contains(c))
}

fn is_script(word: &str) -> bool {
    !word.starts_with(['-', '+']) && !word.starts_with("/dev/") && !word.starts_with("/proc/")
}

/// A switch of the project's own, such as `STAGE=test`.
fn is_plain_setting(word: &str) -> bool {
    word.split_once('=').is_some_and(|(name, value)| {
        is_name(name)
            && !variables::may_steer_programs(name)
            && value.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c))
    })
}

fn is_runner(word: &str) -> bool {
    let name = unversioned(base_name(word));
    [SHELLS, INTERPRETERS, NEVER_ALWAYS].iter().any(|list| list.contains(&name)) || wrappers::wrapper(name).is_some()
}

/// The proposal for a command behind variables that matter: they become part of it. A wrapper gets none.
pub(super) fn with_prefix(part: &Part) -> Option<String> {
    // A rule is also held against what follows harmless wrappers, such as `time`.
    let start = part.rule_starts.iter().copied().max().unwrap_or(0).min(part.program_at);
    let prefix: Vec<_> = part.words[start..part.program_at].iter().map(Option::as_deref).collect::<Option<_>>()?;
    prefix.iter().all(|word| word.contains('=')).then_some(())?;
    Some(format!("{} {}", pattern(&prefix, "")?, part.proposal.as_ref()?))
}
