//! Listing, searching and reading the project's files.

use agent_core::ToolResult;
use agent_core::text::clip;
use itertools::Itertools;
use serde_json::json;

use crate::ask::Question;
use crate::goal::{Goal, Mention, is_same_file};
use crate::guide::{Guide, Interruption, Work, cause, content};
use crate::lines::{Hit, hits, line_score};
use crate::page::Page;
use crate::words::{Terms, names};

const MOST_SEARCHED_TERMS: usize = 4;
const LINES_AROUND_A_HIT: usize = 80;
pub(crate) const MOST_LISTED: usize = 30;
const LONGEST_QUERY: usize = 1500;
/// The share of the best file's score that makes another its rival.
const RIVAL: f64 = 0.7;

/// Tells the paths that a search may find.
type Filter<'a> = &'a (dyn Fn(&str) -> bool + Sync);

/// The paths in a result of `glob`, those nearest to the top first.
fn paths_in(result: &ToolResult) -> Vec<String> {
    content(result).lines().sorted_by_key(|path| path.matches('/').count()).map_into().collect()
}

/// The file that is meant. Its name may lack its folders or be in another case, and in a stack trace it may have the
/// folders of another machine.
pub(crate) fn meant<'a>(paths: &'a [String], Mention { path: name, line }: &Mention) -> Option<&'a str> {
    let fits = paths.iter().filter(|path| is_same_file(&path.to_lowercase(), &name.to_lowercase()));
    let fits = fits.filter(|path| path.len() >= name.len() || line.is_some());
    fits.min_by_key(|path| (*path != name, path.len().abs_diff(name.len()))).map(String::as_str)
}

pub(crate) fn overview(paths: &[String]) -> String {
    let more = if paths.len() > MOST_LISTED { " and more" } else { "" };
    format!("Files here: {}{more}", paths.iter().take(MOST_LISTED).join(" "))
}

impl Guide<'_> {
    pub(crate) fn list(&mut self) -> Work<Vec<String>> {
        let listing = self.listing.take().map_or_else(|| self.call("glob", json!({ "pattern": "*" })), Ok)?;
        Ok(paths_in(self.listing.insert(listing)))
    }

    /// The paths that `mentions` mean. A stack frame outside the project is left out, and any other name that is not
    /// listed stays, since it may be an ignored file or a new one. `text` may name more, such as `Makefile`.
    pub(crate) fn resolve(&mut self, mentions: &[Mention], text: &str) -> Work<Vec<Mention>> {
        let mut listing = self.list()?;
        let is_partial = self.listing.as_ref().is_some_and(|result| result.is_error || result.facts.partial);
        let unlisted = mentions.iter().filter(|it| is_partial && meant(&listing, it).is_none());
        let searches = unlisted.map(|it| ("glob", json!({ "pattern": it.path.rsplit('/').next() }))).unique();
        listing.extend(self.call_all(searches.collect())?.iter().flat_map(paths_in));
        // Such names have a space, or are written as README and Makefile are.
        let is_named = |path: &&String| {
            let stem = path.split('.').next().filter(|stem| stem.len() > 3 && *stem == stem.to_uppercase());
            (path.contains(' ') && text.contains(*path)) || names(text).contains(&stem.unwrap_or(path))
        };
        let unusual = listing.iter().filter(is_named).collect_vec();
        let whole = mentions.iter().filter(|it| unusual.iter().all(|path| !path.ends_with(&format!(" {}", it.path))));
        let places =
            whole.filter_map(|it| meant(&listing, it).or(it.line.is_none().then_some(&it.path)).zip(Some(it.line)));
        let places = places.chain(unusual.iter().map(|path| (path.as_str(), None))).unique_by(|(path, _)| *path);
        Ok(places.map(|(path, line)| Mention { path: path.into(), line }).collect())
    }

    /// Reads each file. Of one that is too long for that, it reads the part around the line, or around the terms.
    pub(crate) fn read(&mut self, places: &[Mention], terms: &Terms) -> Work<Vec<Page>> {
        let results = self.call_all(places.iter().map(|it| ("read_file", json!({ "path": it.path }))).collect())?;
        let mut pages = Vec::new();
        for (Mention { path, line: pointed }, result) in places.iter().zip(results) {
            if result.is_error && !result.facts.not_found {
                let problem = format!("I could not read {path}. {}", cause(&result));
                // An error message may name any file, while its first frame is the one to work on.
                if !pages.is_empty() && Goal::new(&self.turn.goal, &self.turn.material).has_a_trace() {
                    self.report.push(problem);
                    continue;
                }
                return Err(Interruption::stop(problem, result.facts.denied));
            }
            let mut page = Page::read(path, &result, 1);
            let line = match pointed {
                _ if page.is_whole => None,
                None => self.best_lines(terms, path)?.first().map(|hit| hit.line),
                line => *line,
            };
            if let Some(line) = line.filter(|line| !page.has_line(line.saturating_add(LINES_AROUND_A_HIT))) {
                let offset = line.saturating_sub(LINES_AROUND_A_HIT).max(1);
                let part = json!({ "path": path, "offset": offset, "limit": 2 * LINES_AROUND_A_HIT });
                let part = self.call("read_file", part)?;
                page = if part.is_error { page } else { Page::read(path, &part, offset) };
            }
            pages.push(Page { pointed: *pointed, ..page });
        }
        Ok(pages)
    }

    pub(crate) fn read_paths(&mut self, paths: impl IntoIterator<Item = String>, terms: &Terms) -> Work<Vec<Page>> {
        self.read(&paths.into_iter().map(|path| Mention { path, line: None }).collect_vec(), terms)
    }

    /// The files that fit the request about equally well, the best first. Code is mostly in English, so a request that
    /// finds nothing, or is plainly in another language, is translated.
    pub(crate) async fn search(&mut self, goal: &mut Goal, clues: &str, is_wanted: Filter<'_>) -> Work<Vec<String>> {
        let found = self.rank(&format!("{} {clues}", goal.prompt(LONGEST_QUERY)), is_wanted)?;
        let is_foreign = goal.prose.chars().any(|c| c.is_alphabetic() && !c.is_ascii());
        if !(found.is_empty() || is_foreign) || !self.turn.files.is_empty() {
            return Ok(found);
        }
        let question = Question::new(include_str!("prompts/translate.txt"), goal.gist(), "In English:");
        let said = self.ask(question.until("\n", 60)).await?;
        let english = said.text.trim_start_matches("In English:").trim();
        if !goal.text.contains(english) {
            goal.terms = Terms::of(&format!("{english} {}", goal.text));
            goal.text += &format!("\n{english}");
        }
        self.rank(&goal.text, is_wanted)
    }

    fn rank(&mut self, query: &str, is_wanted: Filter<'_>) -> Work<Vec<String>> {
        if !self.has_tool("find_code") {
            let paths = self.best_lines(&Terms::of(query), ".")?.into_iter().map(|hit| hit.path);
            return Ok(paths.filter(|path| is_wanted(path)).unique().collect());
        }
        let result = self.call("find_code", json!({ "query": clip(query.trim(), LONGEST_QUERY) }))?;
        let found = result.facts.found_files.into_iter().filter(|file| is_wanted(&file.path)).collect_vec();
        let least = found.first().map_or(0.0, |best| f64::from(best.closeness) * RIVAL);
        Ok(found.into_iter().filter(|file| f64::from(file.closeness) >= least).map(|file| file.path).collect())
    }

    /// The lines under `path` that have the terms, the best first.
    fn best_lines(&mut self, terms: &Terms, path: &str) -> Work<Vec<Hit>> {
        let weightiest = terms.0.iter().sorted_by(|a, b| b.1.total_cmp(&a.1)).take(MOST_SEARCHED_TERMS);
        let search = weightiest.map(|(term, _)| ("grep", json!({ "pattern": format!("(?i){term}"), "path": path })));
        let mut hits = self.call_all(search.collect())?.iter().flat_map(hits).collect_vec();
        let terms = terms.within(&hits.iter().map(|hit| hit.text.as_str()).collect_vec());
        hits.retain(|hit| terms.found_in(&hit.text) != 0);
        hits.sort_by(|a, b| line_score(&terms, &b.text).total_cmp(&line_score(&terms, &a.text)));
        Ok(hits)
    }

    /// Where `text` stands as a whole word, and whether that is all.
    pub(crate) fn uses_of(&mut self, text: &str) -> Work<(Vec<Hit>, bool)> {
        let escape = |c: char| if c.is_ascii_punctuation() && c != '_' { format!("[{c}]") } else { c.to_string() };
        let result = self.call("grep", json!({ "pattern": format!(r"\b{}\b", text.chars().map(escape).join("")) }))?;
        Ok((hits(&result), !(result.is_error || result.facts.partial)))
    }
}
