//! Finding and reading the files that a task is about.

use serde_json::json;

use crate::guide::{CallResult, Guide, Interruption};
use crate::lines::{self, Hit};
use crate::page::Page;
use crate::task::{Mention, Task};
use crate::words::{Terms, telling_words};

const MOST_SEARCHES: usize = 5;
const LINES_AROUND_A_HIT: usize = 80;

#[derive(Clone, Default)]
pub(crate) struct Listing {
    pub(crate) paths: Vec<String>,
    /// There are more files, or they could not be listed.
    is_partial: bool,
}

impl Listing {
    fn new(result: &CallResult) -> Self {
        let paths = if result.failed { Vec::new() } else { result.content().lines().map(str::to_owned).collect() };
        Self { paths, is_partial: result.failed || result.facts.partial }
    }

    /// The file that a user means by `name`, which may lack its folders, its case or, as in README, its ending.
    pub(crate) fn resolve(&self, name: &str) -> Option<&str> {
        let ending = format!("/{}", name.to_lowercase());
        let fits = |path: &&String| {
            let path = format!("/{}", path.to_lowercase());
            path.ends_with(&ending)
                || path.rsplit_once('.').is_some_and(|(stem, _)| !name.contains('.') && stem.ends_with(&ending))
        };
        self.paths.iter().filter(fits).min_by_key(|path| (*path != name, path.len())).map(String::as_str)
    }

    /// The names of the files nearest to the top, on one line.
    pub(crate) fn overview(&self) -> String {
        const MOST_SHOWN: usize = 30;
        let mut paths: Vec<_> = self.paths.iter().map(String::as_str).collect();
        paths.sort_by_key(|path| path.matches('/').count());
        let more = if paths.len() > MOST_SHOWN { " and more" } else { "" };
        format!("Files here: {}{more}", paths[..paths.len().min(MOST_SHOWN)].join(" "))
    }
}

/// A file that a search found.
pub(crate) struct Candidate {
    pub(crate) path: String,
    pub(crate) score: f64,
    /// The share of the request's words that it has.
    pub(crate) share: f64,
}

/// What became of a name in the request.
pub(crate) enum NamedFile {
    Read(Page),
    Missing,
    /// With the cause.
    Unreadable(String),
}

impl Guide<'_> {
    pub(crate) fn list(&mut self) -> Result<Listing, Interruption> {
        if self.listing.is_none() {
            self.listing = Some(Listing::new(&self.call("glob", json!({ "pattern": "*" }))?));
        }
        Ok(self.listing.clone().unwrap_or_default())
    }

    /// Reads the files that `task` names. A name that is not listed is tried too, as the file may be an ignored one.
    pub(crate) fn read_named<'t>(&mut self, task: &'t Task) -> Result<Vec<(&'t Mention, NamedFile)>, Interruption> {
        if task.mentions.is_empty() {
            return Ok(Vec::new());
        }
        let mut listing = self.list()?;
        let unlisted = task.mentions.iter().filter(|it| listing.is_partial && listing.resolve(&it.path).is_none());
        let searches = unlisted.filter(|it| !it.path.contains('/')).map(|it| ("glob", json!({ "pattern": it.path })));
        for result in self.call_all(searches.collect())? {
            listing.paths.extend(Listing::new(&result).paths);
        }
        // Of a name with a space, only the last word looks like a path.
        let in_full = |end: &str| {
            let fits = |path: &&String| path.ends_with(&format!(" {end}")) && task.instruction.contains(*path);
            listing.paths.iter().find(fits).map(String::as_str)
        };
        let places = task.mentions.iter();
        let places = places.map(|it| (in_full(&it.path).or(listing.resolve(&it.path)).unwrap_or(&it.path), it.line));
        let read = self.read(&places.collect::<Vec<_>>(), &task.terms)?;
        Ok(task.mentions.iter().zip(read).collect())
    }

    /// Reads each file. Of one that is too long for that, it reads the part around the line, or around the terms.
    pub(crate) fn read(
        &mut self,
        places: &[(&str, Option<usize>)],
        terms: &Terms,
    ) -> Result<Vec<NamedFile>, Interruption> {
        let results = self.call_all(places.iter().map(|(path, _)| ("read_file", json!({ "path": path }))).collect())?;
        let mut files = Vec::new();
        for ((path, line), result) in places.iter().zip(results) {
            files.push(if !result.failed {
                NamedFile::Read(self.turn_to(Page { pointed: *line, ..Page::read(path, &result, 1) }, terms)?)
            } else if result.facts.not_found {
                NamedFile::Missing
            } else {
                NamedFile::Unreadable(format!("I could not read {path}. {}", result.cause()))
            });
        }
        Ok(files)
    }

    pub(crate) fn read_pages(
        &mut self,
        places: &[(&str, Option<usize>)],
        terms: &Terms,
    ) -> Result<Vec<Page>, Interruption> {
        let files = self.read(places, terms)?.into_iter();
        Ok(files.filter_map(|file| if let NamedFile::Read(page) = file { Some(page) } else { None }).collect())
    }

    fn turn_to(&mut self, page: Page, terms: &Terms) -> Result<Page, Interruption> {
        let line = match page.pointed {
            _ if page.is_whole => None,
            None => {
                let hits = self.grep(terms, &page.path)?.into_iter().rev();
                let scored = hits.map(|hit| (lines::line_score(terms, &hit.text), hit.line));
                scored.max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, line)| line)
            }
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

    /// The files that have the words of `text`, the likeliest first.
    pub(crate) fn search(&mut self, text: &str) -> Result<Vec<Candidate>, Interruption> {
        let query = telling_words(text);
        if query.is_empty() {
            return Ok(Vec::new());
        }
        self.has_searched = true;
        let mut ranked = if self.has_tool("find_code") {
            let found = self.call("find_code", json!({ "query": query }))?.facts.found_files.into_iter();
            let share = |percent: u8| f64::from(percent) / 100.0;
            found.map(|it| Candidate { score: share(it.closeness), share: share(it.coverage), path: it.path }).collect()
        } else {
            self.search_without_an_index(&Terms::of(text))?
        };
        ranked.iter_mut().filter(|file| self.focus.contains(&file.path)).for_each(|file| file.score *= 1.5);
        ranked.sort_by(|a, b| b.score.total_cmp(&a.score));
        Ok(ranked)
    }

    /// For a program that has only `grep`: each file goes by its best line.
    fn search_without_an_index(&mut self, terms: &Terms) -> Result<Vec<Candidate>, Interruption> {
        let mut hits = self.grep(terms, ".")?;
        hits.sort_by(|a, b| a.path.cmp(&b.path));
        let candidate = |hits: &[Hit]| {
            let found = hits.iter().fold(0, |found, hit| found | terms.found_in(&hit.text));
            Candidate {
                path: hits[0].path.clone(),
                score: hits.iter().map(|hit| lines::line_score(terms, &hit.text)).fold(0.0, f64::max),
                share: terms.weight_of(found) / terms.weight_of(u16::MAX),
            }
        };
        Ok(hits.chunk_by(|a, b| a.path == b.path).map(candidate).filter(|file| file.score > 0.0).collect())
    }

    /// One search for all terms. Where common ones overfill its result, each of the longest gets one of its own.
    fn grep(&mut self, terms: &Terms, path: &str) -> Result<Vec<Hit>, Interruption> {
        let search = |pattern: &str| ("grep", json!({ "pattern": format!("(?i){pattern}"), "path": path }));
        let mut words = terms.searchable();
        if words.is_empty() {
            return Ok(Vec::new());
        }
        let mut results = self.call_all(vec![search(&words.join("|"))])?;
        if words.len() > 1 && results.iter().any(|result| result.facts.partial) {
            words.sort_by_key(|word| std::cmp::Reverse(word.len()));
            words.truncate(MOST_SEARCHES);
            // Lines that have two of them are few, and the most telling.
            let pair = format!("({0}).*({0})", words.join("|"));
            results = self.call_all(words.into_iter().chain([pair.as_str()]).map(search).collect())?;
        }
        Ok(results.iter().filter(|result| !result.failed).flat_map(|result| lines::hits(&result.content())).collect())
    }
}
