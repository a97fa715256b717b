//! Puts a new name or value in the place of an old one, all over the project. That takes care and no judgement, so the
//! model only says which is which.

use std::ops::Range;

use serde_json::json;

use crate::goal::{Goal, is_same_file};
use crate::guide::{Guide, Interruption};
use crate::intent::about;
use crate::lines::Hit;
use crate::page::Page;
use crate::review::Edit;
use crate::shell::as_argument;
use crate::words::{distinct, is_code_like, is_name_character, names};

const MOST_FILES: usize = 20;
const LINES_AROUND: usize = 5;

fn replaced(text: &str, old: &str, new: &str) -> String {
    let (mut result, mut from) = (String::new(), 0);
    for (at, _) in text.match_indices(old) {
        if !text[..at].ends_with(is_name_character) && !text[at + old.len()..].starts_with(is_name_character) {
            result.extend([&text[from..at], new]);
            from = at + old.len();
        }
    }
    result + &text[from..]
}

/// Names, and values such as `1.4.0` or `a@b.org`.
fn values(text: &str) -> impl Iterator<Item = &str> {
    let runs = text.split(|c: char| !is_name_character(c) && !".@/:-".contains(c));
    runs.map(|run| run.trim_matches(|c| !is_name_character(c))).filter(|run| !run.is_empty())
}

/// The lines of a file that hold all its hits, and a few more.
fn lines_around(hits: &[Hit], path: &str) -> Range<usize> {
    let lines = || hits.iter().filter(|hit| hit.path == path).map(|hit| hit.line);
    let first = lines().min().unwrap_or(1).saturating_sub(LINES_AROUND).max(1);
    first..lines().max().unwrap_or(1).saturating_add(LINES_AROUND + 1)
}

impl Guide<'_> {
    /// False if the project does not bear out that the request is a rename.
    pub(crate) async fn rename(&mut self, goal: &Goal) -> Result<bool, Interruption> {
        let listing = self.list()?;
        if let [from, to] = &goal.mentions[..]
            && from.path.rsplit('.').next() == to.path.rsplit('.').next()
            && let (Some(from), None) = (listing.resolve(from).and_then(as_argument), listing.resolve(to))
            && let Some(to) = as_argument(&to.path)
        {
            let folder = if to.contains('/') { "" } else { &from[..from.rfind('/').map_or(0, |at| at + 1)] };
            return self.run_as_the_job(&format!("mv -n {from} {folder}{to}")).map(|()| true);
        }
        let mut words = goal.identifiers();
        if words.len() < 2 {
            words = distinct(values(&goal.prose).filter(|word| word.chars().all(is_name_character)).take(30));
        }
        let Some(first) = self.pick(about(goal, "You want me to rename `"), &words).await? else { return Ok(false) };
        words.retain(|word| *word != first);
        let opening = format!("You want me to rename `{first}` to `");
        let Some(second) = self.pick(about(goal, &opening), &words).await? else { return Ok(false) };
        let doubt = self.doubt.clone();
        // The model mixes them up, but only the old name is in the code.
        for (old, new) in [(first, second), (second, first)] {
            if listing.paths.iter().any(|path| path.split('/').rev().skip(1).any(|folder| folder == old)) {
                let way_out = "Ask me to run the command that moves it, or to change the name in a file.";
                return Err(Interruption::GaveUp(format!("{old} is a folder, so I changed nothing. {way_out}")));
            }
            let place = |name| values(&goal.prose).position(|word| word == name);
            if old == second && place(new) < place(old) {
                self.doubt = Some(format!("I find no {new}, so this renames {old} to {new}"));
            }
            if self.replace_everywhere(goal, old, new, true)? {
                return Ok(true);
            }
        }
        self.doubt = doubt;
        Ok(false)
    }

    /// If the model has put one of the request's names or values in the place of another, the other files get that too.
    pub(crate) fn spread(&mut self, goal: &Goal, edits: &[Edit]) -> Result<(), Interruption> {
        let [Edit { page, new: text }] = edits else { return Ok(()) };
        let is_distinctive = |value: &&str| is_code_like(value) || names(value).count() > 2;
        let said: Vec<_> = distinct(values(&goal.prose).filter(is_distinctive));
        let has = |text: &str, value: &str| replaced(text, value, "") != text;
        let old = said.iter().find(|old| has(&page.text, old) && !has(text, old));
        let new = old.and_then(|old| said.iter().find(|new| replaced(&page.text, old, new) == *text));
        if let Some((old, new)) = old.zip(new) {
            self.replace_everywhere(goal, old, new, false)?;
        }
        Ok(())
    }

    /// False if `old` is nowhere. Named files limit the scope.
    fn replace_everywhere(
        &mut self,
        goal: &Goal,
        old: &str,
        new: &str,
        must_be_free: bool,
    ) -> Result<bool, Interruption> {
        let (uses, is_all) = self.uses_of(old)?;
        let named = self.resolve(&goal.mentions, "")?;
        let named: Vec<_> =
            named.iter().filter(|it| !goal.spares(&it.path) && uses.iter().any(|hit| hit.path == it.path)).collect();
        let limits =
            !named.is_empty() || (!must_be_free && goal.mentions.iter().any(|it| it.path != old && it.path != new));
        let is_meant =
            |path: &&str| !goal.spares(path) && (!limits || named.iter().any(|it| is_same_file(path, &it.path)));
        let files = distinct(uses.iter().map(|hit| hit.path.as_str()).filter(is_meant));
        if !is_all || files.len() > MOST_FILES {
            return Err(Interruption::GaveUp(format!(
                "I could not list every use of {old}, so I left those as they are."
            )));
        }
        let spans: Vec<_> = files.iter().map(|path| (*path, lines_around(&uses, path))).collect();
        let read = |(path, span): &(&str, Range<usize>)| {
            ("read_file", json!({ "path": path, "offset": span.start, "limit": span.len() }))
        };
        let results = spans.iter().zip(self.call_all(spans.iter().map(read).collect())?);
        let pages = results.map(|((path, span), result)| Page::read(path, &result, span.start));
        let mut edits: Vec<_> = pages.map(|page| Edit { new: replaced(&page.text, old, new), page }).collect();
        edits.retain(|edit| edit.new != edit.page.text);
        if let Some(edit) =
            edits.iter().find(|edit| must_be_free && replaced(&edit.page.text, new, "") != edit.page.text)
        {
            self.doubt = Some(format!("{} has the name {new} already", edit.page.path));
        }
        if !edits.is_empty() {
            let saved = self.save(&[], &edits, None)?;
            if !saved.failures.is_empty() {
                return Err(saved.interruption());
            }
            self.focus = edits.iter().map(|edit| edit.page.path.clone()).collect();
            self.report.push(
                edits
                    .iter()
                    .map(Edit::account)
                    .chain(saved.syntax_error.map(|(_, error)| format!("Now {error}")))
                    .collect::<Vec<_>>()
                    .join("\n"),
            );
        }
        let was_read = |hit: &Hit| edits.iter().any(|edit| edit.page.path == hit.path && edit.page.has_line(hit.line));
        let left = distinct(uses.iter().filter(|hit| !was_read(hit)).map(|hit| hit.path.as_str()));
        self.report.extend((!left.is_empty()).then(|| format!("{old} is still used in {}.", left.join(", "))));
        Ok(!uses.is_empty())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_whole_names_and_values_are_replaced() {
        assert_eq!(replaced("a(a_b, ba).a é a", "a", "z"), "z(a_b, ba).z é z");
        assert_eq!(replaced("1.4 11.4 1.40", "1.4", "2"), "2 11.4 1.40");
        assert_eq!(Vec::from_iter(values("Use a@b.org, not `c_d`.")), ["Use", "a@b.org", "not", "c_d"]);
    }
}
