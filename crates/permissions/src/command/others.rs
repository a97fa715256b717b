//! Commands that do more than look: what their words give away.

use std::borrow::Cow;
use std::path::Path;

use super::expand::Arg;
use super::part::Word;
use super::{Nature, Part, PathUse, short, table};
use crate::case::fold;
use crate::disk::PATH_MAX;
use crate::rule::host_name;
use crate::situation::Situation;

pub(super) const SHELLS: &[&str] = &["sh", "bash", "dash", "zsh", "ksh", "ash", "fish", "csh", "tcsh", "pwsh", "su"];
/// Their first operand says what they do.
pub(super) const WITH_SUBCOMMANDS: &[&str] = &[
    "git",
    "cargo",
    "rustup",
    "go",
    "npm",
    "pnpm",
    "yarn",
    "bun",
    "deno",
    "npx",
    "bunx",
    "uv",
    "uvx",
    "pip",
    "pipx",
    "poetry",
    "pdm",
    "conda",
    "bundle",
    "gem",
    "composer",
    "dotnet",
    "mvn",
    "gradle",
    "docker",
    "podman",
    "kubectl",
    "gh",
    "aws",
    "gcloud",
    "terraform",
    "apt",
    "apt-get",
    "brew",
    "systemctl",
];
/// They change their operands.
pub(super) const WRITERS: &[&str] =
    &["rm", "rmdir", "unlink", "shred", "mv", "touch", "mkdir", "tee", "truncate", "chmod", "chown", "sed", "patch"];
/// They change their last operand, and read the others.
pub(super) const COPIERS: &[&str] = &["cp", "ln", "install"];
pub(super) const NETWORK: &[&str] =
    &["curl", "wget", "ssh", "scp", "sftp", "rsync", "nc", "ncat", "socat", "telnet", "ftp"];

pub(super) fn base_name(word: &str) -> &str {
    word.rsplit('/').next().unwrap_or(word)
}

/// `python` for `python3.12`.
pub(super) fn unversioned(name: &str) -> &str {
    Some(name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.')).filter(|it| !it.is_empty()).unwrap_or(name)
}

/// The program that `word` may mean. Where the disk ignores case, `RM` runs `rm`.
pub(super) fn program_name(word: &str) -> Cow<'_, str> {
    fold(base_name(word))
}

pub(super) fn is_shell(word: &str) -> bool {
    SHELLS.contains(&&*program_name(word))
}

/// The program's name, if `word` surely means the system's program of that name.
pub(super) fn system_name(word: &str) -> Option<&str> {
    let name = ["/usr/bin/", "/bin/"].iter().find_map(|folder| word.strip_prefix(folder)).unwrap_or(word);
    (!name.contains('/')).then_some(name)
}

/// The program, with its subcommand if it has them.
pub(super) fn title(args: &[Arg]) -> String {
    let words: Vec<_> = args.iter().map_while(Arg::known).take(2).collect();
    let has_subcommand = words.first().is_some_and(|program| WITH_SUBCOMMANDS.contains(program));
    format!("`{}`", short(&words[..words.len().min(1 + usize::from(has_subcommand))].join(" ")))
}

/// The readings of a command that a deny rule is held against: as it is, with its program's bare name, and without
/// the options before its subcommand.
pub(super) fn forms(words: &[Word]) -> Vec<Vec<Word>> {
    let mut forms = vec![words.to_vec()];
    let Some((Some(program), mut rest)) = words.split_first() else { return forms };
    forms.push([&[Some(base_name(program).to_owned())], rest].concat());
    let name = [Some(program_name(program).into_owned())];
    forms.push([&name, rest].concat());
    if WITH_SUBCOMMANDS.contains(&&*program_name(program)) {
        // Any option may have a value, so the subcommand is looked for after each of them.
        for _ in 0..8 {
            let [Some(option), after @ ..] = rest else { break };
            if !option.starts_with(['-', '+']) {
                break;
            }
            forms.push([&name, after].concat());
            rest = match after {
                [Some(value), after @ ..] if !value.starts_with('-') => after,
                _ => after,
            };
            forms.push([&name, rest].concat());
        }
    }
    forms.dedup();
    forms
}

/// Notes the paths and sites that the arguments of an unknown program name.
pub(super) fn describe(situation: &Situation, args: &[Arg], cwd: Option<&Path>, part: &mut Part) {
    let Some(program) = args.first().and_then(Arg::text) else { return };
    let name = &*program_name(program);
    let disk = &situation.disk;
    let has = |word: &str| args.iter().any(|arg| arg.known() == Some(word));
    let inside = cwd.is_some_and(|cwd| situation.places.is_inside(&disk.real_folder(cwd)));
    part.may_leave |=
        !inside || NETWORK.contains(&name) || has("push") || has("publish") || args.contains(&Arg::Unknown);
    let is_writer = WRITERS.contains(&name) || COPIERS.contains(&name);
    // `rm` and `mkdir` can take a path that is too long for the kernel, step by step.
    let is_known = |arg: &Arg| arg.text().is_some_and(|text| text.len() < PATH_MAX || name == "sed");
    if is_writer && (cwd.is_none() || !args.iter().all(is_known)) {
        part.worsen(Nature::Unclear(format!("it is not known which files `{name}` would change")));
    }
    let cwd = cwd.unwrap_or(&situation.places.folder);
    let operands: Vec<_> = args[1..].iter().filter_map(Arg::text).collect();
    let names_target = operands.iter().any(|word| {
        word.starts_with("--t") || (word.starts_with('-') && !word.starts_with("--") && word.contains('t'))
    });
    let last = operands.iter().rposition(|word| !word.starts_with('-'));
    if program.contains('/') {
        mention(situation, cwd, program, part);
    }
    for (index, word) in operands.into_iter().enumerate().filter(|(_, word)| *word != "/dev/null") {
        if word.contains("://") || (NETWORK.contains(&name) && !word.starts_with('-')) {
            let site = if word.starts_with('-') { word.split_once('=').map_or(word, |(_, url)| url) } else { word };
            part.hosts.extend(host_name(site).or_else(|| host_name(site.split(':').next()?)));
            part.may_leave = true;
        }
        // A path may also be the value in `--out=x`, `-ox` or `@x`.
        let attached = word.strip_prefix('-').filter(|rest| !rest.starts_with('-')).and_then(|rest| rest.get(1..));
        let values = [word.rsplit_once(['=', '@']).map(|(_, value)| value), attached].into_iter().flatten();
        let paths = Some(word)
            .filter(|word| !word.starts_with('-'))
            .into_iter()
            .chain(values)
            .filter(|path| (1..PATH_MAX).contains(&path.len()));
        for path in paths {
            let resolved = || situation.resolve(&cwd.join(path));
            if table::has(name) && !is_writer && disk.exists(&cwd.join(path)) {
                // A flag that the table lacks does not free a reader from the folder.
                part.path_uses.push(PathUse::Reads(resolved()));
                mention(situation, cwd, path, part);
            } else if !is_writer || (name == "sed" && !disk.exists(&cwd.join(path))) {
                mention(situation, cwd, path, part);
            } else if COPIERS.contains(&name) && Some(index) != last && !names_target {
                part.path_uses.push(PathUse::Reads(resolved()));
                mention(situation, cwd, path, part);
            } else {
                part.path_uses.push(PathUse::Changes(resolved()));
            }
        }
    }
    let subcommand = |form: &Vec<Word>| matches!(form.as_slice(), [_, Some(word), _, _, ..] if word == "config");
    if name == "git" && part.forms.iter().any(subcommand) {
        part.path_uses.push(PathUse::Changes(situation.resolve(&cwd.join(".git/config"))));
    }
}

fn mention(situation: &Situation, cwd: &Path, word: &str, part: &mut Part) {
    let resolved = situation.resolve(&cwd.join(word));
    part.may_leave |= !situation.places.is_inside(&resolved.real);
    // Most words are no paths at all. One that names nothing matters only if it could become a protected file.
    if situation.disk.exists(&resolved.real)
        || (!word.contains(char::is_whitespace) && situation.protection(&resolved).is_some())
    {
        part.path_uses.push(PathUse::Mentions(resolved));
    }
}

/// The part for a line that could not be parsed. Its words are guessed at, so that deny rules still find theirs.
pub(super) fn guess(situation: &Situation, text: &str, why: &str, cwd: &Path) -> Part {
    const LONGEST_GUESS: usize = 4_096;
    let nature = Nature::Unclear(format!("the command is not understood: {why}"));
    let mut part = Part { text: short(text), nature, forms: vec![vec![None]], ..Part::default() };
    let text = text[..text.floor_char_boundary(LONGEST_GUESS)].replace(['\'', '"', '\\'], "");
    let mut seen = std::collections::HashSet::new();
    for command in text.split([';', '&', '|', '(', ')', '`', '\n', '{', '}']) {
        let words: Vec<_> = command.split([' ', '\t', '<', '>']).filter(|word| !word.is_empty()).collect();
        for word in words.iter().filter(|word| word.len() < PATH_MAX && seen.insert(**word)) {
            mention(situation, cwd, word, &mut part);
        }
        part.forms.extend(forms(&words.into_iter().map(|word| Some(word.to_owned())).collect::<Vec<_>>()));
    }
    part
}
