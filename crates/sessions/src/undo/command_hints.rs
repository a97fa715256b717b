//! What a command's text says of the risks to undo. A hint only ever makes undo save or keep more, so the shell's
//! syntax is read roughly.

use std::path::{Path, PathBuf};

const MOST_SOURCES: usize = 1000;
const LONGEST_PATH: usize = 4096;
/// They put the content of an operand into another file.
const COPIERS: &[&str] = &[
    "mv", "cp", "rsync", "install", "ln", "cat", "tar", "zip", "7z", "gzip", "gunzip", "bzip2", "xz", "zstd", "unzip",
];
/// Subcommands of git after which objects may be gone.
const PRUNERS: &[&str] = &["gc", "prune", "repack", "maintenance", "filter-repo", "filter-branch"];
/// They reach hidden files without naming them.
const SWEEPERS: &[&str] = &["-delete", "--delete", "dotglob"];

#[derive(Debug, Default, PartialEq)]
pub(super) struct Hints {
    /// It may remove or rewrite the repository's objects.
    pub(super) endangers_git: bool,
    /// The paths that it may copy or move.
    pub(super) sources: Vec<PathBuf>,
    /// It moves something that only the shell can name.
    pub(super) moves_unknown: bool,
}

impl Hints {
    /// Adds those of a command that runs in `folder`.
    pub(super) fn read(&mut self, command: &str, folder: &Path) {
        let mut current = folder.to_owned();
        for words in simple_commands(command) {
            let has = |names: &[&str]| words.iter().any(|word| names.contains(&last_part(word)));
            let operands = words.iter().filter(|word| !word.starts_with('-') && word.len() <= LONGEST_PATH);
            let is_whole_folder = |word: &String| {
                word.contains("PWD") || word.contains("pwd") || folder.starts_with(resolve(word, &current))
            };
            self.endangers_git |= words.iter().any(|word| names_git_folder(word))
                || (has(&["git"]) && has(PRUNERS))
                || has(SWEEPERS)
                || (has(&["rm"]) && operands.clone().any(is_whole_folder));
            if has(COPIERS) {
                for word in operands.clone().skip(1) {
                    if word.contains(['*', '?', '[', '{', '$']) || self.sources.len() == MOST_SOURCES {
                        self.moves_unknown |= has(&["mv", "--remove-source-files"]);
                    } else {
                        self.sources.push(resolve(word, &current));
                    }
                }
            }
            if let [program, target] = &words[..]
                && program == "cd"
                && current.as_os_str().len() + target.len() <= LONGEST_PATH
            {
                current = resolve(target, &current);
            }
        }
    }
}

fn last_part(word: &str) -> &str {
    word.rsplit('/').next().unwrap_or(word)
}

/// As a part of a path, also inside a quoted script, or as a pattern for hidden files.
fn names_git_folder(word: &str) -> bool {
    let is_part_of_name = |it: char| it.is_alphanumeric() || "._-*?[]!^".contains(it);
    word.split(|it| !is_part_of_name(it)).any(|name| {
        let before_wildcard = name.find(['*', '?', '[']).map(|at| &name[..at]);
        name.eq_ignore_ascii_case(".git") || before_wildcard.is_some_and(|it| !it.is_empty() && ".git".starts_with(it))
    })
}

/// By its spelling alone.
fn resolve(word: &str, folder: &Path) -> PathBuf {
    let whole = match (Path::new(word).strip_prefix("~"), std::env::home_dir()) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => folder.join(word),
    };
    let mut path = PathBuf::new();
    for part in whole.components() {
        if part == std::path::Component::ParentDir {
            path.pop();
        } else {
            path.push(part);
        }
    }
    path
}

/// The words of each, without their quotes.
fn simple_commands(command: &str) -> Vec<Vec<String>> {
    let mut commands = Vec::new();
    let mut words = Vec::new();
    let mut word = String::new();
    let mut quote = None;
    let mut characters = command.chars();
    loop {
        let character = characters.next();
        match (character, quote) {
            (Some(it), Some(open)) if it == open => quote = None,
            (Some('\\'), None | Some('"')) => word.extend(characters.next().filter(|it| *it != '\n')),
            (Some(it @ ('\'' | '"')), None) => quote = Some(it),
            (None, _) | (Some(' ' | '\t' | '<' | '>' | ';' | '&' | '|' | '\n' | '(' | ')' | '`'), None) => {
                words.extend((!word.is_empty()).then(|| std::mem::take(&mut word)));
                if !matches!(character, Some(' ' | '\t' | '<' | '>')) && !words.is_empty() {
                    commands.push(std::mem::take(&mut words));
                }
            }
            (Some(it), _) => word.push(it),
        }
        if character.is_none() {
            return commands;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn hints(command: &str) -> Hints {
        let mut hints = Hints::default();
        hints.read(command, "/w/project".as_ref());
        hints
    }

    #[test]
    fn commands_that_may_take_the_repository_are_told_from_the_rest() {
        for command in [
            "rm -rf .git",
            "true && mv './.git/' /tmp",
            "python3 -c \"import shutil; shutil.rmtree('.git')\"",
            "rm -rf * .[!.]*",
            "git reflog expire --all; git gc --prune=now",
            "cd .. && rm -rf project",
            "rm -rf \"$PWD\"",
            "find . -delete",
            "echo it's; rm -rf .git",
        ] {
            assert!(hints(command).endangers_git, "{command}");
        }
        for command in ["git status", "cat .gitignore .github/x", "git clone https://h/a.git", "rm -rf * ./a", "gc"] {
            assert!(!hints(command).endangers_git, "{command}");
        }
    }

    #[test]
    fn what_is_copied_or_moved_is_found_as_the_shell_would() {
        let found = hints("echo a >b; cd sub && mv -f '../../my file' x\\ y | cat");
        assert_eq!(found.sources, ["/w/my file", "/w/project/sub/x y"].map(PathBuf::from));
        assert_eq!([found.moves_unknown, hints("mv /mnt/*.jpg .").moves_unknown], [false, true]);
    }
}
