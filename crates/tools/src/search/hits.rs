//! Searching files for a [`Query`].

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

use agent_core::{CancellationToken, lock};
use cxagent_os::Text;
use grep_matcher::Matcher;
use grep_regex::RegexMatcher;
use grep_searcher::{BinaryDetection, Searcher, SearcherBuilder, Sink, SinkContext, SinkMatch};

use super::query::{Output, Query};
use crate::support::decode_line;

const LONGEST_EXCERPT: usize = 300;
const LONGEST_SEARCHED_LINE: usize = 64 << 20;
const LARGEST_DECODED_FILE: u64 = 32 << 20;
/// Of all files together. Far more than one result shows.
const MOST_ROWS: usize = 400_000;

/// What one file holds.
#[derive(Default)]
pub(super) struct Hits {
    /// Empty unless the output is lines.
    pub(super) rows: Vec<Row>,
    pub(super) matches: usize,
    /// It has a NUL byte, where the search of it ended.
    pub(super) is_binary: bool,
}

/// A line that matches, or lies beside one.
pub(super) struct Row {
    pub(super) number: u64,
    pub(super) text: String,
    /// Which of the file's matches it is, or is a part of, from 0.
    pub(super) part_of: Option<usize>,
}

struct Collector<'a> {
    query: &'a Query,
    hits: Hits,
    /// After so many matches, only the lines that follow the last are still wanted.
    enough: usize,
    abandoned: &'a CancellationToken,
}

/// The outcome for each of `files` that has anything to tell, by its index. The threads take files in order and finish
/// each one, so the first matches are the same on every run. A file that was `named` is searched even if it is binary.
pub(super) fn search(
    query: &Query,
    files: &[PathBuf],
    named: bool,
    abandoned: &CancellationToken,
) -> Vec<(usize, io::Result<Hits>)> {
    const FILES_WORTH_A_THREAD: usize = 64;
    const MOST_THREADS: usize = 8;
    let next = AtomicUsize::new(0);
    let counted = AtomicUsize::new(0);
    let rows = AtomicUsize::new(0);
    let outcomes = Mutex::new(Vec::new());
    // One more than is shown tells that there are more. A count is of all the files.
    let wanted = if query.output == Output::Count { usize::MAX } else { query.offset + query.limit + 1 };
    let work = || {
        let mut builder = SearcherBuilder::new();
        builder.binary_detection(if named { BinaryDetection::none() } else { BinaryDetection::quit(0) });
        builder.heap_limit(Some(LONGEST_SEARCHED_LINE)).multi_line(query.multiline).invert_match(query.invert);
        if query.output == Output::Lines {
            builder.before_context(query.before).after_context(query.after);
        }
        let mut searcher = builder.build();
        // Each thread has its own, since a shared one takes a lock for every search.
        let query = query.clone();
        let enough = if query.output == Output::Files { 1 } else { wanted.min(query.most_per_file) };
        while counted.load(Ordering::Relaxed) < wanted
            && rows.load(Ordering::Relaxed) < MOST_ROWS
            && !abandoned.is_cancelled()
        {
            let index = next.fetch_add(1, Ordering::Relaxed);
            let Some(path) = files.get(index) else { break };
            let mut collector = Collector { query: &query, hits: Hits::default(), enough, abandoned };
            let outcome = in_file(&mut searcher, &query, path, &mut collector).map(|()| collector.hits);
            if let Ok(hits) = &outcome {
                counted.fetch_add(hits.matches, Ordering::Relaxed);
                rows.fetch_add(hits.rows.len(), Ordering::Relaxed);
            }
            if !outcome.as_ref().is_ok_and(|hits| hits.matches == 0 && !hits.is_binary) {
                lock(&outcomes).push((index, outcome));
            }
        }
    };
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    std::thread::scope(|threads| {
        for _ in 1..cores.min(MOST_THREADS).min(files.len() / FILES_WORTH_A_THREAD) {
            threads.spawn(work);
        }
        work();
    });
    let mut outcomes = std::mem::take(&mut *lock(&outcomes));
    outcomes.sort_by_key(|(index, _)| *index);
    outcomes
}

fn in_file(searcher: &mut Searcher, query: &Query, path: &Path, collector: &mut Collector<'_>) -> io::Result<()> {
    if query.needs_decoding
        && let Ok(bytes) = cxagent_os::read_capped(path, LARGEST_DECODED_FILE)
        && let Some(text) = Text::decode(&bytes)
    {
        return searcher.search_slice(&query.matcher, Text::readable(&text.content).as_bytes(), collector);
    }
    searcher.search_file(&query.matcher, &cxagent_os::open_regular(path)?, collector)
}

impl Collector<'_> {
    fn add(&mut self, number: u64, line: &[u8], part_of: Option<usize>) {
        if self.query.output == Output::Lines && self.hits.rows.len() < MOST_ROWS {
            let text = excerpt(&self.query.matcher, line.trim_ascii_end()).replace('\0', "␀");
            self.hits.rows.push(Row { number, text, part_of });
        }
    }

    fn wants_more(&self) -> bool {
        let last_match = self.hits.rows.iter().rev().take(self.query.after + 1).position(|row| row.part_of.is_some());
        let lacks_context =
            || last_match.is_some_and(|since| since < self.query.after) && self.hits.rows.len() < MOST_ROWS;
        !self.abandoned.is_cancelled() && (self.hits.matches < self.enough || lacks_context())
    }
}

impl Sink for Collector<'_> {
    type Error = io::Error;

    fn matched(&mut self, _: &Searcher, found: &SinkMatch<'_>) -> io::Result<bool> {
        let is_excluded = self.query.excluded.as_ref().is_some_and(|it| it.is_match(found.bytes()).unwrap_or(false));
        if self.hits.matches == self.enough {
            return Ok(false);
        }
        if !is_excluded {
            for (number, line) in (found.line_number().unwrap_or(1)..).zip(found.lines()) {
                self.add(number, line, Some(self.hits.matches));
            }
            self.hits.matches += 1;
        }
        Ok(self.wants_more())
    }

    fn context(&mut self, _: &Searcher, line: &SinkContext<'_>) -> io::Result<bool> {
        self.add(line.line_number().unwrap_or(1), line.bytes(), None);
        Ok(self.hits.matches < self.enough || self.wants_more())
    }

    fn binary_data(&mut self, _: &Searcher, _: u64) -> io::Result<bool> {
        self.hits.is_binary = true;
        Ok(true)
    }
}

/// The line, or the part of a long one that is around its first match.
fn excerpt(matcher: &RegexMatcher, line: &[u8]) -> String {
    if line.len() <= LONGEST_EXCERPT {
        return decode_line(line);
    }
    let is_inside_character = |at: &usize| line.get(*at).is_some_and(|byte| byte & 0xC0 == 0x80);
    let boundary = |at: usize| (at + (at..).take(3).take_while(is_inside_character).count()).min(line.len());
    let first_match = matcher.find(line).ok().flatten().map_or(0, |found| found.start());
    let start = boundary(first_match.saturating_sub(LONGEST_EXCERPT / 3));
    let end = boundary(start + LONGEST_EXCERPT);
    let dots = |is_cut: bool| if is_cut { "…" } else { "" };
    format!("{}{}{}", dots(start > 0), decode_line(&line[start..end]), dots(end < line.len()))
}
