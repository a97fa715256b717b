//! Renames an identifier. That takes care and no judgement, so the model has no part in it.

use std::ops::Range;

use serde_json::json;

use crate::guide::{Guide, Interruption};
use crate::lines::{Hit, hits};
use crate::page::Page;
use crate::review::Edit;
use crate::task::{Kind, Task};
use crate::words::{distinct, is_in, is_name_character, pieces};

/// A parameter is not among them: its name means something else outside its function.
const THINGS: &str = "function method class variable constant type struct enum trait interface field property macro \
    identifier symbol key";
const BEYOND_THE_FILE: &str = "callers calls uses usages references imports project repo codebase";
const ABOUT_THE_SCOPE: &str =
    "in and the its all whole file files everywhere across throughout including update anyway";
const MOST_FILES: usize = 20;
const LINES_AROUND: usize = 5;

/// The words after the verb, without the files' names.
fn words_of(task: &Task) -> Vec<&str> {
    let all = task.instruction.split_whitespace().map(|word| word.trim_matches(|c| !is_name_character(c)));
    let is_place = |word: &&str| task.mentions.iter().any(|it| it.path.trim_start_matches(['.', '/']) == *word);
    all.skip_while(|word| !is_in("rename", word)).skip(1).filter(|word| !is_place(word)).collect()
}

/// The old name and the new one, if the request gives two identifiers, perhaps the files, and nothing else.
fn names_in(task: &Task) -> Option<(&str, &str)> {
    let words = words_of(task);
    let to = words.iter().position(|word| is_in("to as into", word))?;
    let (before, new, after) = (&words[..to], *words.get(to + 1)?, &words[to + 2..]);
    let rest: Vec<_> =
        before.iter().filter(|word| !is_in("the in of from everywhere", word) && !is_in(THINGS, word)).collect();
    let [old] = rest[..] else { return None };
    let is_code = pieces(old).len() > 1
        || task.instruction.contains(&format!("`{old}"))
        || before.iter().any(|word| is_in(THINGS, word))
        || before[0] == *old;
    let is_name = |name: &str| !name.is_empty() && name.chars().all(is_name_character);
    let ends = after.iter().all(|word| is_in(ABOUT_THE_SCOPE, word) || is_in(BEYOND_THE_FILE, word));
    (is_code && ends && is_name(old) && is_name(new) && *old != new).then_some((*old, new))
}

fn renamed(text: &str, old: &str, new: &str) -> String {
    let runs = text.split_inclusive(|c| !is_name_character(c));
    runs.flat_map(|run| match run.strip_prefix(old) {
        Some(rest) if !rest.starts_with(is_name_character) => [new, rest],
        _ => [run, ""],
    })
    .collect()
}

fn paths(hits: &[Hit]) -> Vec<&str> {
    distinct(hits.iter().map(|hit| hit.path.as_str()))
}

/// The lines of a file that hold all its hits, and a few more.
fn lines_around(hits: &[Hit], path: &str) -> Range<usize> {
    let lines = || hits.iter().filter(|hit| hit.path == path).map(|hit| hit.line);
    let first = lines().min().unwrap_or(1).saturating_sub(LINES_AROUND).max(1);
    first..lines().max().unwrap_or(1).saturating_add(LINES_AROUND + 1)
}

impl Guide<'_> {
    pub(crate) async fn rename(&mut self, task: &Task) -> Result<(), Interruption> {
        let Some((old, new)) = names_in(task).filter(|_| self.has_tool("grep")) else {
            return self.change(&Task { kind: Some(Kind::Edit), ..task.clone() }, None).await;
        };
        if task.mentions.is_empty()
            && self.list()?.paths.iter().any(|path| path.split('/').rev().skip(1).any(|folder| folder == old))
        {
            let way_out = "Ask me to run the command that moves it, or to change the name in a file.";
            return Err(Interruption::GaveUp(format!("{old} is a folder, so I changed nothing. {way_out}")));
        }
        // A named file limits the scope, unless the request also speaks of the callers or the project.
        let is_everywhere = task.mentions.is_empty()
            || words_of(task).iter().any(|word| is_in(BEYOND_THE_FILE, word) && ![old, new].contains(word));
        let is_meant = |path: &&str| {
            is_everywhere || task.mentions.iter().any(|it| *path == it.path || path.ends_with(&format!("/{}", it.path)))
        };
        let uses = self.uses_of(old)?;
        let files: Vec<_> = paths(&uses).into_iter().filter(is_meant).filter(|path| !task.spares(path)).collect();
        if files.is_empty() || files.len() > MOST_FILES {
            let found = if files.is_empty() { "no use".into() } else { format!("over {MOST_FILES} files with a use") };
            return Err(Interruption::GaveUp(format!(
                "I found {found} of {old}, and changed nothing. Name the files."
            )));
        }
        let spans: Vec<_> = files.iter().map(|path| lines_around(&uses, path)).collect();
        let reads = files
            .iter()
            .zip(&spans)
            .map(|(path, span)| ("read_file", json!({ "path": path, "offset": span.start, "limit": span.len() })));
        let results =
            files.iter().zip(&spans).zip(self.call_all(reads.collect())?).filter(|(_, result)| !result.failed);
        let edits = results.map(|((path, span), result)| Page::read(path, &result, span.start));
        let edits = edits.map(|page| Edit { new: renamed(&page.text, old, new), page });
        let edits: Vec<_> = edits.filter(|edit| edit.new != edit.page.text).collect();
        if let Some(edit) = edits
            .iter()
            .find(|edit| renamed(&edit.page.text, new, "") != edit.page.text && !task.instruction.contains("anyway"))
        {
            let path = &edit.page.path;
            return Err(Interruption::GaveUp(format!(
                "{path} has a {new} already, so I changed nothing. Add \"anyway\" to go ahead."
            )));
        }
        let saved = self.save(edits)?;
        self.focus = saved.pages.into_iter().map(|page| page.path).collect();
        let mut lines = [saved.accounts, saved.failures].concat();
        lines.extend(saved.broken.map(|(_, error)| error));
        lines.push(match paths(&self.uses_of(old)?)[..] {
            [] => format!("{old} is {new} now, and I find no use of the old name."),
            ref left => format!("{old} is still used in {}.", left.join(", ")),
        });
        self.report.push(lines.join("\n"));
        Ok(())
    }

    fn uses_of(&mut self, name: &str) -> Result<Vec<Hit>, Interruption> {
        match self.call("grep", json!({ "pattern": format!(r"\b{name}\b") }))? {
            result if result.failed => {
                Err(Interruption::GaveUp(format!("I could not search for {name}. {}", result.cause())))
            }
            result => Ok(hits(&result.content())),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_two_plain_identifiers_are_renamed_without_the_model() {
        let cases = [
            ("Rename the class Mgr to Manager.", Some(("Mgr", "Manager"))),
            ("please rename `tmp()` in src/a.go to `buffer` and update the callers", Some(("tmp", "buffer"))),
            ("Rename the button to Login", None),
            ("Rename title to Sign up", None),
            ("Rename all tests to snake_case", None),
            ("Rename to x", None),
            ("Rename the parameter data to text", None),
            ("Rename data to text in the parse function", None),
            ("Rename load to read and add a docstring", None),
        ];
        for (goal, names) in cases {
            assert_eq!(names_in(&Task::new(goal)), names, "{goal}");
        }
        assert_eq!(renamed("a(a_b, ba).a é a", "a", "z"), "z(a_b, ba).z é z");
    }
}
