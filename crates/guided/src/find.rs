//! Listing, searching and reading the project's files.

use agent_core::Message;
use agent_core::text::clip;
use serde_json::json;

use crate::ask::Question;
use crate::goal::{Goal, Mention, is_same_file};
use crate::guide::{CallResult, Guide, Interruption};
use crate::lines::{self, Hit};
use crate::page::Page;
use crate::words::{Terms, distinct, names};

const MOST_SEARCHED_TERMS: usize = 4;
const LINES_AROUND_A_HIT: usize = 80;
const MOST_LISTED: usize = 30;
const LONGEST_QUERY: usize = 1500;
/// The share of the best file's score that makes another its rival.
const RIVAL: u8 = 70;
/// With a smaller share of a foreign request's words, a file was found by chance.
const CHANCE: u8 = 30;

#[derive(Clone, Default)]
pub(crate) struct Listing {
    /// Those nearest to the top first.
    pub(crate) paths: Vec<String>,
    /// There are more files, or they could not be listed.
    is_partial: bool,
}

impl Listing {
    fn new(result: &CallResult) -> Self {
        let mut paths: Vec<_> = result.content().lines().filter(|_| !result.failed).map(str::to_owned).collect();
        paths.sort_by_key(|path| path.matches('/').count());
        Self { paths, is_partial: result.failed || result.facts.partial }
    }

    /// The file that is meant. Its name may lack its folders or be in another case, and in a stack trace it may have
    /// the folders of another machine.
    pub(crate) fn resolve(&self, Mention { path: name, line }: &Mention) -> Option<&str> {
        let fits = self.paths.iter().filter(|path| is_same_file(&path.to_lowercase(), &name.to_lowercase()));
        let fits = fits.filter(|path| path.len() >= name.len() || line.is_some());
        fits.min_by_key(|path| (*path != name, path.len().abs_diff(name.len()))).map(String::as_str)
    }

    pub(crate) fn top(&self) -> Vec<&str> {
        self.paths.iter().take(MOST_LISTED).map(String::as_str).collect()
    }

    pub(crate) fn overview(&self) -> String {
        format!("Files here: {}{}", self.top().join(" "), if self.paths.len() > MOST_LISTED { " and more" } else { "" })
    }
}

/// What became of a name.
pub(crate) enum NamedFile {
    Read(Page),
    Missing(String),
    /// With the cause.
    Unreadable(String),
}

impl NamedFile {
    pub(crate) fn page(self) -> Option<Page> {
        if let Self::Read(page) = self { Some(page) } else { None }
    }
}

impl Guide<'_> {
    pub(crate) fn list(&mut self) -> Result<Listing, Interruption> {
        if self.listing.is_none() {
            self.listing = Some(Listing::new(&self.call("glob", json!({ "pattern": "*" }))?));
        }
        Ok(self.listing.clone().unwrap_or_default())
    }

    /// The paths that `mentions` mean. A stack frame outside the project is left out, and any other name that is not
    /// listed stays, since it may be an ignored file or a new one. `text` may name more, such as `Makefile`.
    pub(crate) fn resolve(&mut self, mentions: &[Mention], text: &str) -> Result<Vec<Mention>, Interruption> {
        let mut listing = self.list()?;
        let unlisted = mentions.iter().filter(|it| listing.is_partial && listing.resolve(it).is_none());
        let searches = distinct(unlisted.map(|it| ("glob", json!({ "pattern": it.path.rsplit('/').next() }))));
        for result in self.call_all(searches)? {
            listing.paths.extend(Listing::new(&result).paths);
        }
        // Such names have a space, or are written as README and Makefile are.
        let is_named = |path: &&String| {
            let stem =
                path.split('.').next().filter(|stem| stem.len() > 3 && *stem == stem.to_uppercase()).unwrap_or(path);
            (path.contains(' ') && text.contains(*path)) || names(text).any(|word| word == stem)
        };
        let unusual: Vec<_> = listing.paths.iter().filter(is_named).collect();
        let mut resolved: Vec<Mention> = Vec::new();
        for mention @ Mention { path, line } in
            mentions.iter().filter(|it| unusual.iter().all(|path| !path.ends_with(&format!(" {}", it.path))))
        {
            let path = listing.resolve(mention).or(Some(path.as_str()).filter(|_| line.is_none()));
            resolved.extend(path.map(|path| Mention { path: path.into(), line: *line }));
        }
        resolved.extend(unusual.into_iter().map(|path| Mention { path: path.clone(), line: None }));
        let mut seen = std::collections::HashSet::new();
        resolved.retain(|mention| seen.insert(mention.path.clone()));
        Ok(resolved)
    }

    /// Reads each file. Of one that is too long for that, it reads the part around the line, or around the terms.
    pub(crate) fn read(&mut self, places: &[Mention], terms: &Terms) -> Result<Vec<NamedFile>, Interruption> {
        let results = self.call_all(places.iter().map(|it| ("read_file", json!({ "path": it.path }))).collect())?;
        let mut files = Vec::new();
        for (Mention { path, line }, result) in places.iter().zip(results) {
            files.push(if !result.failed {
                NamedFile::Read(self.turn_to(Page { pointed: *line, ..Page::read(path, &result, 1) }, terms)?)
            } else if result.facts.not_found {
                NamedFile::Missing(path.clone())
            } else {
                NamedFile::Unreadable(format!("I could not read {path}. {}", result.cause()))
            });
        }
        Ok(files)
    }

    pub(crate) fn read_paths(&mut self, paths: &[String], terms: &Terms) -> Result<Vec<Page>, Interruption> {
        let places: Vec<_> = paths.iter().map(|path| Mention { path: path.clone(), line: None }).collect();
        Ok(self.read(&places, terms)?.into_iter().filter_map(NamedFile::page).collect())
    }

    fn turn_to(&mut self, page: Page, terms: &Terms) -> Result<Page, Interruption> {
        let line = match page.pointed {
            _ if page.is_whole => None,
            None => self.best_lines(terms, &page.path)?.first().map(|hit| hit.line),
            line => line,
        };
        let Some(line) = line.filter(|line| !page.has_line(line.saturating_add(LINES_AROUND_A_HIT))) else {
            return Ok(page);
        };
        let offset = line.saturating_sub(LINES_AROUND_A_HIT).max(1);
        let part =
            self.call("read_file", json!({ "path": page.path, "offset": offset, "limit": 2 * LINES_AROUND_A_HIT }))?;
        Ok(if part.failed { page } else { Page { pointed: page.pointed, ..Page::read(&page.path, &part, offset) } })
    }

    /// The files that fit the request about equally well, the best first. Code is mostly in English, so a request that
    /// finds nothing is translated.
    pub(crate) async fn search(
        &mut self,
        goal: &mut Goal,
        clues: &str,
        is_wanted: &(dyn Fn(&str) -> bool + Sync),
    ) -> Result<Vec<String>, Interruption> {
        let (found, coverage) = self.rank(&format!("{} {clues}", goal.prompt(LONGEST_QUERY)), is_wanted)?;
        let is_foreign = goal.text.chars().any(|c| c.is_alphabetic() && !c.is_ascii());
        if !(found.is_empty() || (is_foreign && coverage < CHANCE))
            || goal.in_english.is_some()
            || !self.focus.is_empty()
        {
            return Ok(found);
        }
        let question = Question {
            system: include_str!("prompts/translate.txt"),
            messages: vec![Message::user(goal.gist())],
            prefill: "In English:".into(),
            stop: Some("\n".into()),
            most_tokens: 60,
            ..Question::default()
        };
        let english = self.ask(question).await?.text.trim_start_matches("In English:").trim().to_owned();
        goal.terms = Terms::of(&format!("{english} {}", goal.text));
        let found = if english == goal.text { found } else { self.rank(&english, is_wanted)?.0 };
        goal.in_english = Some(english);
        Ok(found)
    }

    /// With the percentage of the query's words that the best file has.
    fn rank(&mut self, query: &str, is_wanted: &dyn Fn(&str) -> bool) -> Result<(Vec<String>, u8), Interruption> {
        if !self.has_tool("find_code") {
            let paths = self.best_lines(&Terms::of(query), ".")?.into_iter().map(|hit| hit.path);
            return Ok((distinct(paths.filter(|path| is_wanted(path))), 100));
        }
        let query = clip(query.trim(), LONGEST_QUERY);
        let mut found = self.call("find_code", json!({ "query": query }))?.facts.found_files;
        found.retain(|file| is_wanted(&file.path));
        let Some(best) = found.first().cloned() else { return Ok((Vec::new(), 0)) };
        found.retain(|file| u32::from(file.closeness) * 100 >= u32::from(best.closeness) * u32::from(RIVAL));
        Ok((found.into_iter().map(|file| file.path).collect(), best.coverage))
    }

    /// The lines under `path` that have the terms, the best first.
    fn best_lines(&mut self, terms: &Terms, path: &str) -> Result<Vec<Hit>, Interruption> {
        let search = |term: &&str| ("grep", json!({ "pattern": format!("(?i){term}"), "path": path }));
        let results = self.call_all(terms.searchable().iter().take(MOST_SEARCHED_TERMS).map(search).collect())?;
        let found = results.iter().filter(|result| !result.failed);
        let mut hits: Vec<_> = found.flat_map(|result| lines::hits(&result.content())).collect();
        let terms = terms.within(&hits.iter().map(|hit| hit.text.as_str()).collect::<Vec<_>>());
        hits.retain(|hit| terms.found_in(&hit.text) != 0);
        hits.sort_by(|a, b| lines::line_score(&terms, &b.text).total_cmp(&lines::line_score(&terms, &a.text)));
        Ok(hits)
    }

    /// Where `text` stands as a whole word, and whether that is all.
    pub(crate) fn uses_of(&mut self, text: &str) -> Result<(Vec<Hit>, bool), Interruption> {
        let escape = |c: char| if c.is_ascii_punctuation() && c != '_' { format!("[{c}]") } else { c.to_string() };
        let pattern = format!(r"\b{}\b", text.chars().map(escape).collect::<String>());
        let result = self.call("grep", json!({ "pattern": pattern }))?;
        let hits = if result.failed { Vec::new() } else { lines::hits(&result.content()) };
        Ok((hits, !(result.failed || result.facts.partial)))
    }
}
