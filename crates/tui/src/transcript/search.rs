//! Searching the source of the whole conversation, closed rows included.

use std::ops::Range;

use ratatui::layout::Rect;

use super::Transcript;
use super::viewport::Spot;
use crate::draw::{Canvas, Look, Row, cells};

/// The `nth` occurrence in an entry.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Match {
    entry: usize,
    nth: usize,
}

/// Lower case, wherever that keeps the offsets.
fn folded(text: &str) -> String {
    if text.is_ascii() {
        return text.to_ascii_lowercase();
    }
    text.chars()
        .map(|c| c.to_lowercase().next().filter(|lower| lower.len_utf8() == c.len_utf8()).unwrap_or(c))
        .collect()
}

fn occurrences(text: &str, query: &str) -> Vec<Range<usize>> {
    let query = folded(query);
    folded(text).match_indices(&query).take_while(|_| !query.is_empty()).map(|(at, _)| at..at + query.len()).collect()
}

impl Transcript {
    /// Oldest first.
    pub(crate) fn find(&self, query: &str) -> Vec<Match> {
        let within = |entry| (0..occurrences(&self.source(entry), query).len()).map(move |nth| Match { entry, nth });
        (0..self.len()).flat_map(within).collect()
    }

    pub(crate) fn show_match(&mut self, query: String, current: Option<Match>) {
        self.sought = Some((query, current));
        self.viewport.reveal_match = true;
    }

    pub(crate) fn end_search(&mut self) {
        self.sought = None;
    }

    /// Opens the match's entry if its closed rows do not show it.
    pub(super) fn current_match(&mut self, look: &Look) -> Option<Spot> {
        let Match { entry, nth } = self.sought.as_ref()?.1?;
        if self.rows_with_matches(entry, look).len() <= nth {
            self.open_entry(entry, true);
        }
        self.current_row(look)
    }

    fn current_row(&mut self, look: &Look) -> Option<Spot> {
        let Match { entry, nth } = self.sought.as_ref()?.1?;
        let rows = self.rows_with_matches(entry, look);
        Some(Spot { entry, row: rows.get(nth).or(rows.last()).copied().unwrap_or(self.head(entry)) })
    }

    /// A row for each occurrence.
    fn rows_with_matches(&mut self, entry: usize, look: &Look) -> Vec<usize> {
        let query = self.sought.as_ref().map(|(query, _)| query.clone()).unwrap_or_default();
        let rows = self.rows(entry, look).iter().enumerate();
        rows.flat_map(|(index, row)| std::iter::repeat_n(index, occurrences(&row.text(), &query).len())).collect()
    }

    pub(super) fn mark_matches(&mut self, canvas: &mut Canvas, place: Rect, spot: Spot, row: &Row, look: &Look) {
        let Some((query, _)) = &self.sought else { return };
        let text = row.text();
        let found = occurrences(&text, query);
        let is_current = !found.is_empty() && self.current_row(look) == Some(spot);
        let style = if is_current { look.theme.warning.reversed() } else { look.theme.warning.underlined() };
        for range in found {
            canvas.tint(place, cells(&text[..range.start])..cells(&text[..range.end]), style);
        }
    }
}
