//! From a word to the arguments that the shell would make of it: variables, braces, `~` and globs.

use std::path::{Path, PathBuf};

use crate::disk::Disk;
use crate::wildcard::fits;

const MOST_ARGUMENTS: usize = 5_000;
const MOST_ENTRIES: usize = 50_000;

/// A character of a word, and whether it is free of quotes.
pub(super) type Letter = (char, bool);

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Arg {
    Known(String),
    /// A name that a glob may match. Its place among its neighbours is not known, so it can only be an operand.
    Matched(String),
    /// Any number of arguments that only the running shell will know.
    Unknown,
}

impl Arg {
    pub(super) fn known(&self) -> Option<&str> {
        if let Self::Known(text) = self { Some(text) } else { None }
    }

    pub(super) fn text(&self) -> Option<&str> {
        match self {
            Self::Known(text) | Self::Matched(text) => Some(text),
            Self::Unknown => None,
        }
    }
}

pub(super) fn text_of(letters: &[Letter]) -> String {
    letters.iter().map(|(c, _)| c).collect()
}

/// `None` for braces that are nested or unbalanced, or that make too many words.
pub(super) fn braces(letters: &[Letter]) -> Option<Vec<Vec<Letter>>> {
    let is_range = |group: &[Letter]| {
        group.iter().position(|l| *l == ('}', true)).is_some_and(|end| text_of(&group[..end]).contains(".."))
    };
    let mut groups = letters.split(|letter| *letter == ('{', true));
    let mut words = vec![groups.next().unwrap_or_default().to_vec()];
    if !groups.clone().any(|group| group.contains(&(',', true)) || is_range(group)) {
        return Some(vec![letters.to_vec()]);
    }
    for group in groups {
        let [inside, after] = group.split(|letter| *letter == ('}', true)).collect::<Vec<_>>()[..] else { return None };
        let choices: Vec<Vec<Letter>> = if inside.contains(&(',', true)) {
            inside.split(|letter| *letter == (',', true)).map(<[_]>::to_vec).collect()
        } else {
            let text = Some(text_of(inside)).filter(|_| inside.iter().all(|(_, bare)| *bare))?;
            let number = |text: &str| text.parse::<u8>().ok().filter(|number| number.to_string() == text);
            let (first, last) = text.split_once("..").and_then(|(first, last)| number(first).zip(number(last)))?;
            (first..=last).map(|number| number.to_string().chars().map(|c| (c, true)).collect()).collect()
        };
        if !(1..=MOST_ARGUMENTS).contains(&(words.len() * choices.len())) || letters.len() > 256 {
            return None;
        }
        words =
            words.iter().flat_map(|word| choices.iter().map(move |choice| [word, choice, after].concat())).collect();
    }
    Some(words.into_iter().filter(|word| !word.is_empty()).collect())
}

/// `None` for another user's home, and for a `~` that bash expands and other shells do not.
pub(super) fn tilde(letters: Vec<Letter>, home: Option<&Path>) -> Option<Vec<Letter>> {
    let assigns = text_of(&letters).split_once('=').is_some_and(|(name, _)| crate::shell::is_name(name));
    match letters.as_slice() {
        [('~', true)] | [('~', true), ('/', true), ..] => {
            Some(home?.to_str()?.chars().map(|c| (c, false)).chain(letters[1..].iter().copied()).collect())
        }
        [('~', true), ..] => None,
        _ if assigns && letters.windows(2).any(|pair| matches!(pair, [('=' | ':', true), ('~', true)])) => None,
        _ => Some(letters),
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Wild {
    Exact(char),
    /// `?`, and also a bracket expression: matching too much only makes more to judge.
    One,
    /// `[!.]`, which is written to keep `..` out.
    NoDot,
    Any,
}

fn wildcards(name: &[Letter]) -> Vec<Wild> {
    let mut pattern = Vec::new();
    for (index, letter) in name.iter().enumerate() {
        match letter {
            ('*', true) => pattern.push(Wild::Any),
            ('?', true) => pattern.push(Wild::One),
            ('[', true) if let Some(end) = name.iter().rposition(|l| *l == (']', true)).filter(|end| *end > index) => {
                let is_single = name[index..].iter().filter(|(c, _)| *c == ']').count() == 1;
                let is_no_dot = name[index..=end] == ['[', '!', '.', ']'].map(|c| (c, true));
                pattern.push(if is_no_dot {
                    Wild::NoDot
                } else if is_single {
                    Wild::One
                } else {
                    Wild::Any
                });
                pattern.extend(wildcards(&name[end + 1..]));
                break;
            }
            (c, _) => pattern.push(Wild::Exact(*c)),
        }
    }
    pattern
}

fn matches(pattern: &[Wild], name: &str) -> bool {
    // What one character is depends on the locale.
    let is_star = |wild: &Wild| *wild == Wild::Any || (matches!(wild, Wild::One | Wild::NoDot) && !name.is_ascii());
    let same =
        |wild: &Wild, c: &char| *wild == Wild::One || *wild == Wild::Exact(*c) || (*wild == Wild::NoDot && *c != '.');
    (!name.starts_with('.') || pattern.first() == Some(&Wild::Exact('.')))
        && fits(pattern, &name.chars().collect::<Vec<_>>(), is_star, same)
}

/// Matches globs against the disk, within one budget for a whole command line.
#[derive(Default)]
pub(super) struct Globber {
    entries: usize,
    /// The folders that were listed for the latest words.
    pub(super) listed: Vec<PathBuf>,
    pub(super) was_used: bool,
}

impl Globber {
    /// `None` if the matches cannot be known.
    pub(super) fn expand(&mut self, disk: &Disk, letters: &[Letter], cwd: Option<&Path>) -> Option<Vec<Arg>> {
        let as_written = text_of(letters);
        let has_bracket =
            letters.iter().skip_while(|letter| **letter != ('[', true)).any(|letter| *letter == (']', true));
        if !has_bracket && !letters.iter().any(|letter| matches!(letter, ('*' | '?', true))) {
            return Some(vec![Arg::Known(as_written)]);
        }
        self.was_used = true;
        let cwd = cwd.filter(|_| letters.len() <= 1_024)?;
        let mut paths = vec![String::new()];
        for (index, name) in letters.split(|(c, _)| *c == '/').enumerate() {
            paths.iter_mut().for_each(|path| path.extend((index > 0).then_some('/')));
            let pattern = wildcards(name);
            if pattern.iter().all(|wild| matches!(wild, Wild::Exact(_))) {
                paths.iter_mut().for_each(|path| path.push_str(&text_of(name)));
            } else {
                paths = self.descend(disk, cwd, &paths, &pattern)?;
            }
        }
        paths.retain(|path| disk.has_entry(&cwd.join(path)));
        if paths.is_empty() {
            return Some(vec![Arg::Known(as_written)]);
        }
        paths.sort();
        // Fewer may really match, and with none the word stays as it is.
        paths.extend((has_bracket || !paths.iter().all(|path| path.is_ascii())).then_some(as_written));
        Some(paths.into_iter().map(Arg::Matched).collect())
    }

    fn descend(&mut self, disk: &Disk, cwd: &Path, folders: &[String], pattern: &[Wild]) -> Option<Vec<String>> {
        let mut found = Vec::new();
        for folder in folders {
            let path = cwd.join(folder);
            if !disk.is_folder(&path) {
                continue;
            }
            self.listed.push(path.clone());
            // Before bash 5.2, `.*` matches `..`.
            for name in disk.entries(&path).map(|entry| entry.file_name()).chain(["..".into()]) {
                self.entries += 1;
                if self.entries > MOST_ENTRIES || found.len() > MOST_ARGUMENTS {
                    return None;
                }
                if matches(pattern, &name.to_string_lossy()) {
                    found.push(format!("{folder}{}", name.to_str()?));
                }
            }
        }
        Some(found)
    }
}
