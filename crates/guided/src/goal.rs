//! What can be read from a request in any language: its sentences, and the files and commands that it names.

use agent_core::text::clip;
use itertools::Itertools;

use crate::lines::line_after;
use crate::words::{Terms, is_code_like, names};

const MOST_MENTIONS: usize = 12;
/// A small model loses the thread of a longer text. Its start and end are kept.
const LONGEST_GIST: usize = 500;

#[derive(Clone, Debug, Default)]
pub(crate) struct Goal {
    pub(crate) text: String,
    /// What came with it and is no file, such as piped input.
    pub(crate) material: String,
    /// The text without its code blocks.
    pub(crate) prose: String,
    pub(crate) mentions: Vec<Mention>,
    /// What stands in backticks and may be a command.
    pub(crate) commands: Vec<String>,
    pub(crate) terms: Terms,
    /// The rest is what the model makes of it.
    pub(crate) kind: Kind,
    pub(crate) odds_of_run: f64,
    pub(crate) odds_of_fix: f64,
    /// The files that the user said to leave alone.
    pub(crate) spared: Vec<String>,
    pub(crate) spares_tests: bool,
}

/// Of a change.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum Kind {
    #[default]
    Change,
    Fix,
    Add,
    Remove,
    Rename,
    Create,
}

impl Kind {
    pub(crate) fn adds(self) -> bool {
        matches!(self, Self::Add | Self::Create)
    }
}

#[derive(Clone, Debug, Eq, Hash, PartialEq)]
pub(crate) struct Mention {
    pub(crate) path: String,
    /// As in `a.rs:12`, or in a stack trace.
    pub(crate) line: Option<usize>,
}

impl Goal {
    pub(crate) fn new(text: &str, material: &str) -> Self {
        let prose: String = text.split("```").step_by(2).collect();
        let spans = prose.split('`').skip(1).step_by(2).take(prose.matches('`').count() / 2).map(str::trim);
        let commands: Vec<String> = spans.filter(|span| span.starts_with("./") || !is_path(span)).map_into().collect();
        // The file in `python3 check.py` is what runs, and not what the request is about.
        let with_arguments = commands.iter().filter(|command| command.contains(' '));
        let rest = with_arguments.fold(text.to_owned(), |rest, command| rest.replace(&format!("`{command}`"), " "));
        let mut mentions = mentions_in(&rest);
        mentions.extend(mentions_in(material).into_iter().filter(|mention| mention.line.is_some()));
        let subject = mentions.iter().fold(rest, |rest, mention| rest.replace(&mention.path, " "));
        let terms = Terms::of(&subject);
        Self { text: text.into(), material: material.into(), prose, mentions, commands, terms, ..Self::default() }
    }

    /// The request as the model gets it, with its material.
    pub(crate) fn prompt(&self, room: usize) -> String {
        format!("{}\n{}", self.material, clip(&self.text, room)).trim().to_owned()
    }

    /// The request for a question about its meaning.
    pub(crate) fn gist(&self) -> String {
        clip(&self.text, LONGEST_GIST).into_owned()
    }

    pub(crate) fn has_a_trace(&self) -> bool {
        self.mentions.iter().any(|mention| mention.line.is_some()) && self.prompt(usize::MAX).contains('\n')
    }

    pub(crate) fn spares(&self, path: &str) -> bool {
        self.spared.iter().any(|spared| is_same_file(path, spared) || path.starts_with(&format!("{spared}.")))
    }

    /// The names that are written as code is: `max_size`, `maxSize`, or any in backticks.
    pub(crate) fn identifiers(&self) -> Vec<&str> {
        let is_in_a_path = |name: &&str| self.mentions.iter().any(|it| names(&it.path).any(|part| part == *name));
        let is_code = |name: &&str| is_code_like(name) || self.prose.contains(&format!("`{name}`"));
        names(&self.prose).filter(is_code).filter(|name| !is_in_a_path(name)).unique().collect()
    }

    /// How many words stand before and after a quoted command in its clause.
    pub(crate) fn words_around(&self, command: &str) -> (usize, usize) {
        let around = self.clauses().into_iter().find_map(|clause| clause.split_once(&format!("`{command}`")));
        around.map_or((usize::MAX, 0), |(before, after)| (names(before).count(), names(after).count()))
    }

    /// Its sentences and clauses. Nothing is divided inside backticks.
    pub(crate) fn clauses(&self) -> Vec<&str> {
        let (text, mut starts, mut is_quoted) = (self.prose.as_str(), vec![0], false);
        for (at, c) in text.char_indices() {
            is_quoted ^= c == '`';
            let is_a_pause = text[..at].ends_with(['.', ',', ';', '!', '?']) || text[at..].starts_with(" then ");
            starts.extend((!is_quoted && (c == '\n' || (c == ' ' && is_a_pause))).then_some(at));
        }
        let spans = starts.into_iter().chain([text.len()]).tuple_windows();
        spans.map(|(start, end)| text[start..end].trim()).filter(|clause| !clause.is_empty()).collect()
    }
}

/// Whether one path is the other with more of its folders.
pub(crate) fn is_same_file(a: &str, b: &str) -> bool {
    a == b || a.ends_with(&format!("/{b}")) || b.ends_with(&format!("/{a}"))
}

/// Whether `word` has the shape of a file's path. `user.name` has it too; only the folder can tell them apart.
pub(crate) fn is_path(word: &str) -> bool {
    let ending = word.rsplit('/').next().and_then(|name| name.rsplit_once('.')).map(|(_, ending)| ending);
    word.chars().all(is_path_character) && ending.is_some_and(|ending| ending.starts_with(char::is_alphabetic))
}

fn is_path_character(c: char) -> bool {
    c.is_alphanumeric() || "._-/~+".contains(c)
}

/// The paths in a request or an error message. Where there is a stack trace, its innermost frame comes first.
pub(crate) fn mentions_in(text: &str) -> Vec<Mention> {
    let mut mentions = Vec::new();
    let mut end = 0;
    for piece in text.split_inclusive(|c| !is_path_character(c)) {
        let word = piece.trim_end_matches(|c| !is_path_character(c) || c == '.');
        let (before, after) = (&text[..end], &text[end + word.len()..]);
        end += piece.len();
        let follows_a_user = before.strip_suffix('@').is_some_and(|it| it.ends_with(is_path_character));
        let is_something_else = follows_a_user || before.ends_with(':') || after.starts_with(['(', '@']);
        let line = line_after(after);
        if is_path(word) && (line.is_some() || !is_something_else) {
            mentions.push(Mention { path: word.trim_start_matches("./").into(), line });
        }
    }
    // Python prints the innermost frame last, and other languages print it first.
    if text.contains("\", line ") {
        mentions.reverse();
    }
    mentions.into_iter().sorted_by_key(|mention| mention.line.is_none()).take(MOST_MENTIONS).unique().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn files_are_read_from_prose_and_traces_but_not_from_commands_or_addresses() {
        let cases = [
            ("Use slug from util.py in @src/main.py.", "util.py src/main.py"),
            ("Make `node t.js` pass, see `lib.js`", "lib.js"),
            ("Write to a@b.org or see https://example.com/a.html about x.y(1)", ""),
            ("See b.rs. ./a.rs:12:3 has a typo", "a.rs:12 b.rs"),
            ("  File \"/srv/a.py\", line 3\n  File \"/srv/b.py\", line 9, in f", "/srv/b.py:9 /srv/a.py:3"),
            ("at f (/app/in.js:4:2)\nat /app/out.js:8:1", "/app/in.js:4 /app/out.js:8"),
        ];
        for (text, wanted) in cases {
            let shown = |it: &Mention| it.line.map_or(it.path.clone(), |line| format!("{}:{line}", it.path));
            assert_eq!(Goal::new(text, "").mentions.iter().map(shown).collect::<Vec<_>>().join(" "), wanted);
        }
    }

    #[test]
    fn only_a_whole_command_outside_a_code_block_is_taken() {
        let goal = Goal::new("Fix a.py, then run `a; b, c` ```\n`d`\n``` and `rm -r e", "");
        assert_eq!(goal.commands, ["a; b, c"]);
        assert_eq!(goal.clauses().first(), Some(&"Fix a.py,"));
    }
}
