//! The files that a request names, and which of them it wants changed.

use super::{Kind, Task, verb_of};
use crate::words::{distinct, is_in};

const BARE_NAMES: &str = "Makefile Dockerfile Gemfile Rakefile Justfile Procfile README LICENSE CHANGELOG";
const BETWEEN: &str = "the a an new file files script module called named both";
const MOST_MENTIONS: usize = 8;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Mention {
    pub(crate) path: String,
    /// As in `a.rs:12`.
    pub(crate) line: Option<usize>,
    /// The word that leads up to it, or to the list that it is in. It is `` ` `` inside a quoted command.
    pub(crate) lead: String,
}

/// Whether `word` has the shape of a file's path. `user.name` has it too; only the folder can tell them apart.
pub(crate) fn is_path(word: &str) -> bool {
    let name = word.rsplit('/').next().unwrap_or_default();
    let has_ending = name.rsplit_once('.').is_some_and(|(_, ending)| {
        ending.starts_with(char::is_alphabetic) && ending.chars().all(|c| c.is_alphanumeric() || "-_".contains(c))
    });
    let is_plain = word.chars().all(|c| c.is_alphanumeric() || "._-/~+".contains(c));
    is_plain && !is_in("e.g i.e", word) && (has_ending || BARE_NAMES.split(' ').any(|known| known == name))
}

pub(super) fn read(text: &str) -> Vec<Mention> {
    let (mut mentions, mut lead, mut in_list) = (Vec::new(), String::new(), false);
    for (index, span) in text.split('`').enumerate() {
        let is_command = index % 2 == 1 && span.contains(' ');
        for word in span.split_whitespace() {
            let word = word.trim_start_matches(['"', '\'', '(', '@']).trim_end_matches(|c| "\"'),.;:!?".contains(c));
            let (path, line) = word.split_once(':').map_or((word, None), |(path, place)| {
                place.split(':').next().and_then(|line| line.parse().ok()).map_or((word, None), |n| (path, Some(n)))
            });
            if is_path(path) {
                let lead = if is_command { "`".into() } else { lead.clone() };
                mentions.push(Mention { path: path.trim_start_matches("./").into(), line, lead });
                in_list = true;
            } else if !(word.is_empty() || is_in(BETWEEN, word) || (in_list && is_in("and or", word))) {
                (lead, in_list) = (word.to_lowercase(), false);
            }
        }
    }
    distinct(mentions.into_iter().take(MOST_MENTIONS))
}

impl Task {
    /// Of these mentions, those to change. The others are there to be looked at.
    pub(crate) fn targets<'m>(&self, mentions: &[&'m Mention]) -> Vec<&'m Mention> {
        let led_by = |leads: &str| -> Vec<_> { mentions.iter().copied().filter(|it| is_in(leads, &it.lead)).collect() };
        let verb = verb_of(&self.instruction).unwrap_or_default();
        // In "add a.log to .gitignore", the verb's own object is not the file to change.
        let takes_a_file = self.kind != Some(Kind::Add) && !is_in("use move remove delete drop", verb);
        let objects = if takes_a_file { led_by(verb) } else { Vec::new() };
        let is_a_pattern = |it: &&Mention| is_in("` like using see for", &it.lead);
        let first = mentions.iter().copied().filter(|it| !is_a_pattern(it)).take(1).collect();
        let choices = [objects, led_by("in to into inside of"), led_by("from"), first];
        choices.into_iter().find(|targets| !targets.is_empty()).unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_files_to_change_are_told_from_those_to_look_at() {
        let cases: [(&str, &[&str]); 8] = [
            ("Use slug from util.py in @src/main.py.", &["src/main.py"]),
            ("Fix main.py so that it uses the helper in util.py", &["main.py"]),
            ("Add build.log to the .gitignore", &[".gitignore"]),
            ("Set the year in a.h, `b.h` and Makefile, e.g. to 1.5", &["a.h", "b.h", "Makefile"]),
            ("Write a new file t.js for the code in lib.js", &["t.js"]),
            ("Make `node t.js` pass", &[]),
            ("a.rs:12:3 has a typo; see https://example.com/a.html", &["a.rs"]),
            ("Remove *.tmp and f(a.b) from ./x.sh", &["x.sh"]),
        ];
        for (goal, wanted) in cases {
            let task = Task::new(goal);
            let targets = task.targets(&task.mentions.iter().collect::<Vec<_>>());
            assert_eq!(targets.iter().map(|it| it.path.as_str()).collect::<Vec<_>>(), wanted, "{goal}");
        }
    }
}
