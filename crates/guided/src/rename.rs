//! Puts a new name or value in the place of an old one, all over the project. That takes care and no judgement, so the
//! model only says which is which.

use itertools::Itertools;
use serde_json::json;

use crate::find::meant;
use crate::goal::Goal;
use crate::guide::{Guide, Interruption, Work};
use crate::intent::about;
use crate::lines::Hit;
use crate::page::Page;
use crate::review::Edit;
use crate::shell::as_argument;
use crate::words::{is_code_like, is_in_names, names};

const MOST_FILES: usize = 20;
const LINES_AROUND: usize = 5;
/// Beside the two paths. A longer request may be about a name in those files.
const MOST_WORDS_OF_A_MOVE: usize = 4;

/// Where `old` is a part of `new`, as `1.4` is of `1.4-beta`, it stays.
fn replaced(text: &str, old: &str, new: &str) -> String {
    let is_whole = |at: &usize| !text[..*at].ends_with(is_in_names) && !text[at + old.len()..].starts_with(is_in_names);
    let is_old =
        |at: &usize| !text.match_indices(new).any(|(from, _)| from <= *at && at + old.len() <= from + new.len());
    let places = text.match_indices(old).map(|(at, _)| at).filter(is_whole).filter(is_old).collect_vec();
    places.into_iter().rfold(text.to_owned(), |text, at| [&text[..at], new, &text[at + old.len()..]].concat())
}

/// Names, and values such as `1.4.0` or `a@b.org`.
fn values(text: &str) -> impl Iterator<Item = &str> {
    let runs = text.split(|c: char| !is_in_names(c) && !".@/:-".contains(c));
    runs.map(|run| run.trim_matches(|c| !is_in_names(c))).filter(|run| !run.is_empty())
}

impl Guide<'_> {
    /// False if the project does not bear out that the request is a rename.
    pub(crate) async fn rename(&mut self, goal: &Goal) -> Work<bool> {
        let (listing, mut words) = (self.list()?, goal.identifiers());
        if let ([from, to], ..2) = (&self.resolve(&goal.mentions, "")?[..], words.len())
            && from.path.rsplit('.').next() == to.path.rsplit('.').next()
            && let Some((from, path)) = meant(&listing, from).and_then(as_argument).zip(as_argument(&to.path))
            && self.call("read_file", json!({ "path": path }))?.facts.not_found
        {
            let says_more = values(&goal.prose).count() > 2 + MOST_WORDS_OF_A_MOVE;
            self.doubt = self.doubt.take().or(says_more.then(|| format!("it is not clear that you want {from} moved")));
            let folder = if path.contains('/') { "" } else { &from[..from.rfind('/').map_or(0, |at| at + 1)] };
            return self.run_as_the_job(&format!("mv -n {from} {folder}{path}"));
        }
        if words.len() < 2 {
            words = values(&goal.prose).filter(|word| word.chars().all(is_in_names)).take(30).unique().collect();
        }
        let Some(first) = self.pick(about(goal, "You want me to rename `"), &words).await? else { return Ok(false) };
        words.retain(|word| *word != first);
        let opening = format!("You want me to rename `{first}` to `");
        let Some(second) = self.pick(about(goal, &opening), &words).await? else { return Ok(false) };
        let doubt = self.doubt.clone();
        // The model mixes them up, but only the old name is in the code.
        for (old, new) in [(first, second), (second, first)] {
            if listing.iter().any(|path| path.rsplit('/').skip(1).contains(&old)) {
                let way_out = "Ask me to run the command that moves it, or to change the name in a file.";
                return Err(Interruption::GaveUp(format!("{old} is a folder, so I changed nothing. {way_out}")));
            }
            if old == second && values(&goal.prose).find(|word| [old, new].contains(word)) == Some(new) {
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
    pub(crate) fn spread(&mut self, goal: &Goal, edits: &[Edit]) -> Work {
        let [Edit { page, new: text }] = edits else { return Ok(()) };
        let said = values(&goal.prose).filter(|value| is_code_like(value) || names(value).count() > 2).collect_vec();
        let mut pairs = said.iter().cartesian_product(&said);
        let Some((old, new)) = pairs.find(|(old, new)| replaced(&page.text, old, new) == *text) else { return Ok(()) };
        self.replace_everywhere(goal, old, new, false).map(drop)
    }

    /// False if `old` is nowhere. Named files limit the scope.
    fn replace_everywhere(&mut self, goal: &Goal, old: &str, new: &str, is_a_rename: bool) -> Work<bool> {
        let (mut uses, is_all) = self.uses_of(old)?;
        uses.retain(|hit| !(new.contains(old) && hit.text.contains(new)) || replaced(&hit.text, old, new) != hit.text);
        let mut named = self.resolve(&goal.mentions, "")?;
        named.retain(|it| !goal.spares(&it.path));
        let lacking =
            named.extract_if(.., |it| uses.iter().all(|hit| hit.path != it.path)).map(|it| it.path).join(", ");
        if is_a_rename && named.is_empty() && !lacking.is_empty() && !uses.is_empty() {
            self.doubt = Some(format!("I find no {old} in {lacking}"));
        }
        let names_a_file = !is_a_rename && goal.mentions.iter().any(|it| it.path != old && it.path != new);
        let is_meant = |path: &str| (named.is_empty() && !names_a_file) || named.iter().any(|it| it.path == path);
        // For each file, the lines that hold all its hits, and a few more.
        let spans = uses.chunk_by(|a, b| a.path == b.path).map(|hits| {
            let first = hits[0].line.saturating_sub(LINES_AROUND).max(1);
            (&hits[0].path, first..hits[hits.len() - 1].line.saturating_add(LINES_AROUND + 1))
        });
        let spans = spans.filter(|(path, _)| !goal.spares(path) && is_meant(path)).collect_vec();
        if !is_all || spans.len() > MOST_FILES {
            return Err(Interruption::GaveUp(format!("I could not list every use of {old}, so I left them alone.")));
        }
        let reads = spans.iter().map(|(path, span)| json!({ "path": path, "offset": span.start, "limit": span.len() }));
        let results = self.call_all(reads.map(|arguments| ("read_file", arguments)).collect())?;
        let pages = spans.iter().zip(results).map(|((path, span), result)| Page::read(path, &result, span.start));
        let mut edits = pages.map(|page| Edit { new: replaced(&page.text, old, new), page }).collect_vec();
        edits.retain(|edit| edit.new != edit.page.text);
        if let Some(taken) = edits.iter().find(|edit| is_a_rename && names(&edit.page.text).contains(&new)) {
            self.doubt = Some(format!("{} has the name {new} already", taken.page.path));
        }
        if !edits.is_empty() {
            let (syntax_error, _) = self.save(&[], &edits, None)?;
            let lines = edits.iter().map(Edit::account).chain(syntax_error.map(|error| format!("Now {error}")));
            self.report.push(Vec::from_iter(lines).join("\n"));
        }
        let is_done = |hit: &Hit| edits.iter().any(|edit| edit.page.path == hit.path && edit.page.has_line(hit.line));
        let left = uses.iter().filter(|hit| !is_done(hit)).map(|hit| &hit.path).unique().join(", ");
        self.report.extend((!left.is_empty()).then(|| format!("{old} is still used in {left}.")));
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
