//! Fuzzy completion over the files that are not ignored, and what they declare.

use std::cmp::Reverse;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use agent_core::{Agent, CancellationToken, Suggestion};
use nucleo_matcher::pattern::{AtomKind, CaseMatching, Normalization, Pattern};
use nucleo_matcher::{Config, Matcher, Utf32Str};
use tokio::sync::Mutex;

use super::symbols::{self, Symbols};
use crate::search::walk::{Reach, walk};
use crate::support::blocking;

/// Every name is scored against it.
const LONGEST_QUERY: usize = 1000;
const MOST_SUGGESTIONS: usize = 30;
/// A list serves until it is this many times older than it took to make. So a small tree is always fresh, and a
/// large one is not walked at every key.
const REUSE: u32 = 50;
const LONGEST_REUSE: Duration = Duration::from_secs(60);
/// Without a `#`, symbols join the paths from this many letters on, in a project of up to this many paths. Paths that
/// fit wait only so long for them.
const SHORTEST_SYMBOL: usize = 3;
const MOST_PATHS_FOR_SYMBOLS: usize = 50_000;
const SYMBOL_PATIENCE: Duration = Duration::from_millis(300);
const MOST_SYMBOLS_AMONG_PATHS: usize = 10;

#[derive(Default)]
pub(super) struct Index {
    paths: Mutex<Option<Arc<Paths>>>,
    symbols: Symbols,
}

struct Paths {
    folder: PathBuf,
    /// Relative; a folder's ends in a slash.
    names: Vec<String>,
    good_until: Instant,
}

impl Index {
    pub(super) fn new(symbols: Symbols) -> Self {
        Self { paths: Mutex::default(), symbols }
    }

    pub(super) async fn complete(&self, agent: Agent, query: &str) -> Vec<Suggestion> {
        let query = query.trim_matches('"').trim_start_matches("./").replace("\\ ", " ");
        if query.len() > LONGEST_QUERY {
            return Vec::new();
        }
        if let Some((name, part)) = query.split_once('#') {
            let file = crate::paths::absolute(&agent, name);
            if name.is_empty() {
                return self.symbols.of_project(&agent, part, MOST_SUGGESTIONS).await;
            } else if file.is_file() && agent.may_reveal(&agent.folder(), &file) {
                return symbols::of_file(file, name, part, MOST_SUGGESTIONS).await;
            }
        }
        if ["/", "~/", "../"].iter().any(|start| query.starts_with(start)) {
            return blocking(move |_| Ok(outside(&agent, &query))).await.unwrap_or_default();
        }
        let (mut suggestions, paths) = self.paths(agent.clone(), query.clone()).await;
        let may_be_a_name =
            query.len() >= SHORTEST_SYMBOL && query.chars().all(|c| c.is_alphanumeric() || "_.:".contains(c));
        if may_be_a_name && paths <= MOST_PATHS_FOR_SYMBOLS {
            let symbols = self.symbols.of_project(&agent, &query, MOST_SYMBOLS_AMONG_PATHS);
            let symbols = if suggestions.is_empty() {
                symbols.await
            } else {
                tokio::time::timeout(SYMBOL_PATIENCE, symbols).await.unwrap_or_default()
            };
            // After the paths that hold the text as it was typed, and before those that only have its letters.
            let query = query.to_lowercase();
            let close =
                suggestions.iter().rposition(|it| it.text.to_lowercase().contains(&query)).map_or(0, |at| at + 1);
            let at = close.min(MOST_SUGGESTIONS - symbols.len());
            suggestions.splice(at..at, symbols);
            suggestions.truncate(MOST_SUGGESTIONS);
        }
        suggestions
    }

    /// The best paths, and how many there are in all.
    async fn paths(&self, agent: Agent, query: String) -> (Vec<Suggestion>, usize) {
        // Held throughout, so that quick typing starts one walk.
        let mut cached = self.paths.lock().await;
        let usable = cached.clone().filter(|paths| paths.folder == agent.folder() && Instant::now() < paths.good_until);
        let work = blocking(move |abandoned| {
            let paths = usable.unwrap_or_else(|| Arc::new(Paths::of(agent.folder(), abandoned)));
            let visible = |name: &&str| agent.may_reveal(&paths.folder, &paths.folder.join(name));
            let best = ranked(&paths.names, &query).filter(visible).take(MOST_SUGGESTIONS);
            Ok((best.map(|name| Suggestion::new(as_typed(name), "")).collect(), paths))
        });
        let Ok((suggestions, paths)) = work.await else { return Default::default() };
        (suggestions, cached.insert(paths).names.len())
    }
}

impl Paths {
    fn of(folder: PathBuf, abandoned: &CancellationToken) -> Self {
        let started = Instant::now();
        let name = |path: &Path, is_folder: bool| {
            let name = path.strip_prefix(&folder).ok()?.to_str().filter(|name| !name.contains(char::is_control))?;
            Some(if is_folder { format!("{name}/") } else { name.to_owned() })
        };
        let entries = walk(&folder, Reach::default(), abandoned, |_, _| true).entries.into_iter();
        let names = entries.filter_map(|(path, kind)| name(&path, kind.is_dir())).collect();
        Self { folder, names, good_until: Instant::now() + (started.elapsed() * REUSE).min(LONGEST_REUSE) }
    }
}

/// Outside the project nothing is indexed, so one folder's names are completed, as a shell does it.
fn outside(agent: &Agent, query: &str) -> Vec<Suggestion> {
    const MOST_ENTRIES: usize = 20_000;
    let (typed_folder, start) = query.split_at(query.rfind('/').map_or(0, |at| at + 1));
    let folder = crate::paths::absolute(agent, typed_folder);
    let fits = |name: &String| {
        name.to_lowercase().starts_with(&start.to_lowercase())
            && (!name.starts_with('.') || start.starts_with('.'))
            && !name.contains(char::is_control)
    };
    let entries = folder.read_dir().into_iter().flatten().flatten().take(MOST_ENTRIES);
    let mut names: Vec<_> = entries.filter_map(|entry| entry.file_name().into_string().ok()).filter(fits).collect();
    names.sort();
    let visible = names.iter().filter(|name| agent.may_reveal(&folder, &folder.join(name)));
    let suggestion = |name: &String| {
        let slash = if folder.join(name).is_dir() { "/" } else { "" };
        Suggestion::new(as_typed(&format!("{typed_folder}{name}{slash}")), "")
    };
    visible.take(MOST_SUGGESTIONS).map(suggestion).collect()
}

/// A name with spaces needs quotes. A folder's stays open, so that typing can go on inside it.
pub(super) fn as_typed(name: &str) -> String {
    match name.contains(char::is_whitespace) {
        false => name.to_owned(),
        true if name.ends_with('/') => format!("\"{name}"),
        true => format!("\"{name}\""),
    }
}

/// Best first; among equals, what is nearer the top of the tree.
fn ranked<'a>(names: &'a [String], query: &str) -> impl Iterator<Item = &'a str> + use<'a> {
    let pattern = Pattern::new(query, CaseMatching::Smart, Normalization::Smart, AtomKind::Fuzzy);
    let (mut matcher, mut buffer) = (Matcher::new(Config::DEFAULT.match_paths()), Vec::new());
    let rank = |name: &'a String| {
        let score = pattern.score(Utf32Str::new(name, &mut buffer), &mut matcher)?;
        let depth = name.trim_end_matches('/').matches('/').count();
        let length = if query.is_empty() { 0 } else { name.len() };
        Some(Reverse((Reverse(score), name.starts_with('.'), depth, length, name.as_str())))
    };
    // A heap, since only the first few are ever wanted.
    let mut heap: std::collections::BinaryHeap<_> = names.iter().filter_map(rank).collect();
    std::iter::from_fn(move || heap.pop().map(|Reverse((.., name))| name))
}
