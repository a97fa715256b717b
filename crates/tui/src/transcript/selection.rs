//! The mouse in the transcript: a click opens a row, and a drag copies the source of what it covers.

use std::ops::Range;
use std::path::PathBuf;

use cxagent_client::Call;
use ratatui::layout::{Position, Rect};

use super::Transcript;
use super::call;
use super::viewport::Spot;
use crate::draw::{Canvas, Look, Row};

/// A row, and a column of it.
type Point = (Spot, usize);

#[derive(Clone, Copy)]
pub(super) struct Selection {
    anchor: Point,
    /// `None` until the mouse has moved.
    head: Option<Point>,
}

/// What letting go of the button asks for.
pub(crate) enum Released {
    Copy(String),
    OpenChat(Vec<String>),
    OpenFile(PathBuf, Option<u64>),
}

impl Selection {
    fn ends(self) -> Option<(Point, Point)> {
        self.head.map(|head| (self.anchor.min(head), self.anchor.max(head)))
    }

    fn columns(self, spot: Spot) -> Option<Range<usize>> {
        let (first, last) = self.ends().filter(|(first, last)| (first.0..=last.0).contains(&spot))?;
        Some(if spot == first.0 { first.1 } else { 0 }..if spot == last.0 { last.1 + 1 } else { usize::MAX })
    }
}

impl Transcript {
    pub(crate) fn press(&mut self, at: Position) {
        let area = self.viewport.area;
        let is_on_a_row = at.x < area.right() && (area.y..area.y + self.viewport.shown.len() as u16).contains(&at.y);
        self.selection = self.point(at).filter(|_| is_on_a_row).map(|anchor| Selection { anchor, head: None });
    }

    /// At the edges it scrolls.
    pub(crate) fn drag(&mut self, at: Position) {
        let (Some(selection), area) = (self.selection, self.viewport.area) else { return };
        self.selection = Some(Selection { head: self.point(at), ..selection });
        self.scroll(isize::from(at.y >= area.bottom()) - isize::from(at.y < area.y.max(1)));
    }

    pub(crate) fn release(&mut self, look: &Look) -> Option<Released> {
        let selection = self.selection.take()?;
        let Some((first, last)) = selection.ends() else {
            let spot = selection.anchor.0;
            let is_last = spot.row + 1 == self.rows(spot.entry, look).len();
            if let Some(words) = self.chat(spot.entry).filter(|_| is_last) {
                return Some(Released::OpenChat(words));
            }
            let is_open = self.open[spot.entry];
            let has_link = |call: &Call| (is_open && call::shows_edit(call)) || call::shows_file(call);
            if is_last && self.entry(spot.entry).call().as_deref().is_some_and(has_link) {
                return self.file(spot.entry).map(|(path, line)| Released::OpenFile(path, line));
            }
            // Open rows close only by their first row, so that a click in their text is harmless.
            let head = self.head(spot.entry);
            let closes = is_last && self.rows(spot.entry, look).last().is_some_and(|row| row.ends_with(call::COLLAPSE));
            if spot.row == head || closes || (spot.row > head && !is_open) {
                self.set_open(spot.entry, None);
            }
            return None;
        };
        let mut text = String::new();
        for entry in first.0.entry..=last.0.entry {
            for (index, row) in self.rows(entry, look).iter().enumerate() {
                let spot = Spot { entry, row: index };
                let Some(columns) = selection.columns(spot) else { continue };
                text.extend((spot != first.0 && !row.continues).then_some('\n'));
                text += &row.source(columns);
            }
        }
        Some(text).filter(|text| !text.trim().is_empty()).map(Released::Copy)
    }

    pub(super) fn mark_selection(&self, canvas: &mut Canvas, place: Rect, spot: Spot, row: &Row, look: &Look) {
        if let Some(columns) = self.selection.and_then(|selection| selection.columns(spot)) {
            canvas.tint(place, columns.start..columns.end.min(row.width()), look.theme.selected);
        }
    }

    fn point(&self, at: Position) -> Option<Point> {
        let (area, shown) = (self.viewport.area, &self.viewport.shown);
        let spot = shown.get(usize::from(at.y.saturating_sub(area.y))).or(shown.last())?;
        Some((*spot, at.x.saturating_sub(area.x).into()))
    }
}
