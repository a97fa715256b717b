//! Which rows are on screen. The position is an entry and a row of it, so nothing needs the height of the whole,
//! and what is added below or laid out anew above does not move it.

use ratatui::layout::Rect;

use super::Transcript;
use super::entry::{ItemView, Layout};
use crate::draw::{Canvas, Look, Row, line};

/// Past this many, only the entries that the last frame needed keep their rows.
const MOST_LAYOUTS: usize = 200;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Spot {
    pub(super) entry: usize,
    pub(super) row: usize,
}

#[derive(Default)]
pub(super) struct Viewport {
    /// `None` follows the end.
    top: Option<Spot>,
    /// Where the last frame drew, and what.
    pub(super) area: Rect,
    pub(super) shown: Vec<Spot>,
    /// What the next frame is to do: scroll, show an entry's first row, show the current match.
    scroll: isize,
    pub(super) reveal: Option<usize>,
    pub(super) reveal_match: bool,
    /// An entry whose last row is to be on screen, even if its first then is not.
    pub(super) reveal_end: Option<usize>,
    /// A result that is to be read from its first row, however long it is.
    pub(super) show_from_start: Option<usize>,
    /// The position is not the user's, so anything new ends it. This many entries there were.
    parked_at: Option<usize>,
    frame: u64,
}

impl Viewport {
    /// Keeps what is on screen in place while an entry changes its height.
    pub(super) fn hold(&mut self, entry: usize) {
        self.top = self.top.or(self.shown.first().copied());
        self.reveal = Some(entry);
    }

    pub(super) fn after_last_shown(&self) -> Option<usize> {
        self.top.and(self.shown.last()).map(|spot| spot.entry + 1)
    }
}

impl Transcript {
    pub(crate) fn scroll(&mut self, rows: isize) {
        self.viewport.scroll += rows;
        self.viewport.parked_at = None;
    }

    pub(crate) fn scroll_pages(&mut self, pages: isize) {
        self.scroll(pages * (self.viewport.area.height as isize - 2).max(1));
    }

    pub(crate) fn scroll_to_start(&mut self) {
        (self.viewport.top, self.viewport.scroll) = (Some(Spot::default()), 0);
    }

    pub(crate) fn follow(&mut self) {
        (self.viewport.top, self.viewport.scroll) = (None, 0);
    }

    pub(crate) fn is_following(&self) -> bool {
        self.viewport.top.is_none()
    }

    pub(crate) fn draw(&mut self, canvas: &mut Canvas, area: Rect, look: &Look) {
        if self.layouts.len() > MOST_LAYOUTS {
            self.layouts.retain(|_, layout| layout.frame == self.viewport.frame);
        }
        self.viewport.frame += 1;
        self.viewport.shown.clear();
        if area.is_empty() {
            return;
        }
        self.resize(area, look);
        let mut spot = self.settle(look);
        while spot.entry < self.len() && self.viewport.shown.len() < usize::from(area.height) {
            let place = line(area, self.viewport.shown.len());
            let Some(row) = self.rows(spot.entry, look).get(spot.row).cloned() else {
                spot = Spot { entry: spot.entry + 1, row: 0 };
                continue;
            };
            canvas.row(place, &row);
            if self.chosen == Some(spot.entry) && spot.row >= self.head(spot.entry) {
                canvas.fill(Rect { x: place.x.saturating_sub(1), width: 1, ..place }, "▌", look.theme.accent);
            }
            self.mark_matches(canvas, place, spot, &row, look);
            self.mark_selection(canvas, place, spot, &row, look);
            self.viewport.shown.push(spot);
            spot.row += 1;
        }
    }

    pub(super) fn rows(&mut self, index: usize, look: &Look) -> &[Row] {
        let item =
            ItemView { items: &self.items, archive: &self.archive, folds: &self.folds, owner: self.worker, index };
        if item.is_blank() {
            return &[];
        }
        let above = (0..index).rev().map(|index| ItemView { index, ..item }).find(|above| !above.is_blank());
        let gap = above.is_some_and(|above| !item.joins(above));
        let layout = self.layouts.entry(index).or_default();
        layout.frame = self.viewport.frame;
        layout.rows(item, self.open[index], gap, self.viewport.area.width.into(), look)
    }

    /// The first row of an entry that has any text. Its rows must have been asked for.
    pub(super) fn head(&self, index: usize) -> usize {
        self.layouts.get(&index).map_or(0, Layout::head)
    }

    /// At another width, the top row stays as far into its entry as it was.
    fn resize(&mut self, area: Rect, look: &Look) {
        if area.width == self.viewport.area.width {
            return self.viewport.area = area;
        }
        let top = self.viewport.top.filter(|top| top.entry < self.len());
        let before = top.map(|top| (top, self.rows(top.entry, look).len().max(1)));
        (self.viewport.area, self.selection) = (area, None);
        self.viewport.top =
            before.map(|(top, rows)| Spot { row: top.row * self.rows(top.entry, look).len() / rows, ..top });
    }

    /// Does what was asked of this frame, and gives its top row.
    fn settle(&mut self, look: &Look) -> Spot {
        let height = self.viewport.area.height as isize;
        let end = self.moved(Spot { entry: self.len(), row: 0 }, -height, look);
        if self.viewport.parked_at.take_if(|entries| *entries != self.open.len()).is_some() {
            self.viewport.top = None;
        }
        if let Some(entry) = self.viewport.show_from_start.take().filter(|entry| entry + 1 == self.len()) {
            (self.viewport.top, self.viewport.parked_at) = (Some(Spot { entry, row: 0 }), Some(self.len()));
        }
        let scroll = std::mem::take(&mut self.viewport.scroll);
        let mut top = self.moved(self.viewport.top.unwrap_or(end).min(end), scroll, look);
        let head = self.viewport.reveal.take().map(|entry| {
            self.rows(entry, look);
            Spot { entry, row: self.head(entry) }
        });
        let found = std::mem::take(&mut self.viewport.reveal_match).then(|| self.current_match(look)).flatten();
        if let Some(wanted) = head.or(found)
            && (wanted < top || wanted >= self.moved(top, height - 1, look))
        {
            top = self.moved(wanted, -height / 3, look);
        }
        if let Some(entry) = self.viewport.reveal_end.take() {
            let last = Spot { entry, row: self.rows(entry, look).len().saturating_sub(1) };
            top = top.max(self.moved(last, 1 - height, look));
        }
        self.viewport.top = (top < end).then_some(top);
        top.min(end)
    }

    fn moved(&mut self, from: Spot, by: isize, look: &Look) -> Spot {
        let mut entry = from.entry.min(self.len());
        let height = |transcript: &mut Self, entry: usize| transcript.rows(entry, look).len() as isize;
        let mut row = (from.row as isize).min((height(self, entry) - 1).max(0)) + by;
        while row < 0 && entry > 0 {
            entry -= 1;
            row += height(self, entry);
        }
        while entry < self.len() && row >= height(self, entry) {
            row -= height(self, entry);
            entry += 1;
        }
        Spot { entry, row: row.max(0) as usize }
    }
}
