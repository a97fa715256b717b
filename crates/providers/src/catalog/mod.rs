//! What is known of well-known models. The table is text that is searched in place, so it costs nothing until asked.

mod card;
pub(crate) mod claude;
mod models_dev;

use std::sync::Arc;

pub use card::ModelCard;
pub(crate) use card::price;

use crate::Preset;

const BUILT_IN: &str = include_str!("models.tsv");
/// The first line of a table is this and the date of its newest model.
const HEADER: &str = "# cxagent model catalog, version 1, ";
/// Their own lists say what a closed model is, wherever it is served.
const MAKERS: [&str; 5] = ["anthropic", "openai", "gemini", "xai", "openrouter"];

/// The table in the program, and a newer one in front of it if there is one.
#[derive(Clone, Default, PartialEq)]
pub struct Catalog {
    refreshed: Option<Arc<str>>,
}

impl std::fmt::Debug for Catalog {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "Catalog({})", self.date())
    }
}

fn date_of(table: &str) -> Option<&str> {
    table.lines().next()?.strip_prefix(HEADER)
}

impl Catalog {
    /// With a table that [`download`](Self::download) gave. One that is older than the built-in table is not used.
    ///
    /// # Errors
    /// If it is no table of this version.
    pub fn with_table(table: &str) -> Result<Self, String> {
        let date = date_of(table).ok_or("It is not a model catalog that this version can read.")?;
        Ok(Self { refreshed: (Some(date) >= date_of(BUILT_IN)).then(|| table.into()) })
    }

    /// The day on which its newest model was added or changed.
    pub fn date(&self) -> &str {
        self.tables().find_map(date_of).unwrap_or_default()
    }

    fn tables(&self) -> impl Iterator<Item = &str> {
        self.refreshed.as_deref().into_iter().chain([BUILT_IN])
    }

    /// The models of a service, newest first.
    pub fn models(&self, preset: &Preset) -> Vec<ModelCard> {
        let start = format!("\n{}\t", preset.name);
        let mut lists = self.tables().map(|table| rows(table, &start).collect::<Vec<_>>());
        lists.find(|models| !models.is_empty()).unwrap_or_default()
    }

    /// The model with this id at that service. At an unknown server only closed models are recognised: an open one
    /// has whatever window and price its host gives it.
    pub fn find(&self, preset: Option<&Preset>, id: &str) -> Option<ModelCard> {
        let row = |service: &str, id: &str| {
            let start = format!("\n{service}\t{id}\t");
            self.tables().find_map(|table| rows(table, &start).next())
        };
        let at = |service: &str| spellings(id).find_map(|id| row(service, id));
        match preset {
            Some(preset) => at(preset.name),
            // Every such id has a hyphen or a digit, which spares most other names the search.
            None if !id.contains(|c: char| c == '-' || c.is_ascii_digit()) => None,
            None => MAKERS.into_iter().find_map(at).filter(|card| !card.has_open_weights),
        }
    }

    /// The newest Claude of a line such as `opus` at that service.
    pub fn newest_claude(&self, preset: &Preset, line: &str) -> Option<String> {
        let part = format!("claude-{line}-");
        let of_line = self.models(preset).into_iter().map(|card| card.id).filter(|id| id.contains(&part));
        of_line.max_by_key(|id| (claude::version(id), std::cmp::Reverse(id.len())))
    }
}

/// The rows that begin with `start`, which itself begins with a line break.
fn rows<'a>(table: &'a str, start: &'a str) -> impl Iterator<Item = ModelCard> + 'a {
    let found = memchr::memmem::find_iter(table.as_bytes(), start.as_bytes());
    found.filter_map(|at| ModelCard::from_row(table[at + 1..].lines().next()?))
}

/// An id as given, and without Gemini's `models/`, a date, or one of OpenRouter's routing suffixes.
fn spellings(id: &str) -> impl Iterator<Item = &str> {
    let is_date = |end: &str| end.starts_with("20") && end.chars().all(|c| c.is_ascii_digit() || c == '-');
    let undated = [8, 10].into_iter().find_map(|length| {
        let (start, end) = id.split_at_checked(id.len().checked_sub(length)?)?;
        start.strip_suffix(['-', '@']).filter(|_| is_date(end))
    });
    let unrouted = [":nitro", ":floor", ":exacto", ":online"].into_iter().find_map(|suffix| id.strip_suffix(suffix));
    [Some(id), id.strip_prefix("models/"), undated, unrouted].into_iter().flatten()
}
