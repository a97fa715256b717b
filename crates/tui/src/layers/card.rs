//! The frame that permissions, forms and plans share: a title, something to read that scrolls, and controls that
//! stay in view.

use std::ops::Range;

use ratatui::layout::{Position, Rect};

use super::{Context, Gesture, Layer, Response};
use crate::draw::{Break, Cached, Canvas, Hint, Look, Row, cells, hang, inset, line, paragraph, window};
use crate::edit::Field;
use crate::keys::Action;

const LEAST_BODY_ROWS: usize = 6;

pub(super) trait Dialog {
    fn title(&self) -> String;
    /// What there is to read. It does not change.
    fn body(&self, width: usize, look: &Look) -> Vec<Row>;
    fn controls(&mut self, controls: &mut Controls<'_>);
    fn hints(&self, look: &Look) -> Vec<Hint>;
    fn handle(&mut self, gesture: Gesture<'_>, context: &mut Context<'_>) -> Response;
    /// The mouse chose the control with this index.
    fn click(&mut self, index: usize) -> Response;

    fn takes_secret(&self) -> bool {
        false
    }
}

/// The rows of a dialog's controls, as they are built.
pub(super) struct Controls<'a> {
    pub(super) width: usize,
    pub(super) look: &'a Look,
    /// The index of the control that the keyboard is on.
    pub(super) current: usize,
    built: Built,
}

#[derive(Default)]
struct Built {
    /// Each with the index of its control.
    rows: Vec<(Row, Option<usize>)>,
    /// Where descriptions start.
    column: Option<usize>,
    focus: Range<usize>,
    caret: Option<(usize, usize)>,
    /// So many of the rows scroll with the body. The others stay in view.
    scrolling: usize,
}

impl Controls<'_> {
    pub(super) fn text(&mut self, rows: impl IntoIterator<Item = Row>) {
        self.built.rows.extend(rows.into_iter().map(|row| (row, None)));
    }

    /// The rows so far scroll with the body, as one text.
    pub(super) fn end_scrolling_part(&mut self) {
        self.built.scrolling = self.built.rows.len();
    }

    /// Says what is wrong with the control above.
    pub(super) fn complaint(&mut self, text: &str) {
        let style = self.look.theme.bad;
        self.text(hang(paragraph(text, style, self.width.saturating_sub(4)), "  ✗ ", style));
        self.built.focus.end = self.built.rows.len();
    }

    /// Puts the descriptions of these options in a column beside their labels, if they all fit. Otherwise each goes
    /// under its label.
    pub(super) fn align<'a>(&mut self, options: impl Iterator<Item = (&'a str, &'a str)> + Clone) {
        const WIDEST_MARK: &str = "[ ] ";
        let column = options.clone().map(|(label, _)| cells(label) + 3).max().unwrap_or(0);
        let fits = |(_, text): (&str, &str)| column + cells(text) <= self.room(WIDEST_MARK) && !text.contains('\n');
        self.built.column = options.into_iter().all(fits).then_some(column);
    }

    pub(super) fn option(&mut self, index: usize, mark: &str, label: Row, description: &str) {
        let (theme, room) = (&self.look.theme, self.room(mark));
        let label = if index == self.current { label.on(theme.accent.bold()) } else { label };
        let rows = match self.built.column.filter(|_| !description.is_empty()) {
            Some(column) => vec![label.padded(column).with(description, theme.muted)],
            None => {
                label.wrap(room, Break::Words).into_iter().chain(paragraph(description, theme.muted, room)).collect()
            }
        };
        self.control(index, mark, rows);
    }

    pub(super) fn field(&mut self, index: usize, mark: &str, field: &mut Field, placeholder: &str) {
        let room = self.room(mark).saturating_sub(1);
        let mut layout = field.lay_out(room, self.look);
        if field.is_empty() {
            layout.rows = vec![Row::of(placeholder, self.look.theme.muted).cut(room)];
        }
        let row = self.built.rows.len() + layout.caret.1;
        self.control(index, mark, layout.rows);
        if index == self.current {
            (self.built.focus, self.built.caret) = (row..row + 1, Some((2 + cells(mark) + layout.caret.0, row)));
        }
    }

    pub(super) fn room(&self, mark: &str) -> usize {
        self.width.saturating_sub(2 + cells(mark))
    }

    pub(super) fn control(&mut self, index: usize, mark: &str, rows: Vec<Row>) {
        let (theme, start) = (&self.look.theme, self.built.rows.len());
        let (pointer, style) = if index == self.current { ("❯", theme.accent.bold()) } else { (" ", theme.muted) };
        self.built
            .rows
            .extend(hang(rows, &format!("{pointer} {mark}"), style).into_iter().map(|row| (row, Some(index))));
        if index == self.current {
            self.built.focus = start..self.built.rows.len();
        }
    }
}

pub(super) struct Card<D> {
    dialog: D,
    /// The worker that asks.
    asker: Option<String>,
    body: Cached,
    controls: Built,
    /// Where the last frame drew the body and the controls, and their first rows there.
    body_place: (Rect, usize),
    controls_place: (Rect, usize),
    /// The rows that had the keyboard then. The body follows it only when it moves.
    last_focus: Option<Range<usize>>,
}

impl<D: Dialog> Card<D> {
    pub(super) fn new(dialog: D, asker: Option<String>) -> Self {
        let (body, controls, body_place, controls_place) = Default::default();
        Self { dialog, asker, body, controls, body_place, controls_place, last_focus: None }
    }

    /// The rows that scroll: the body's, and then some of the controls'.
    fn body_length(&self) -> usize {
        self.body.rows.len() + self.controls.scrolling
    }

    /// The index of the control at this cell.
    fn control_at(&self, at: Position) -> Option<usize> {
        let row_in = |(place, top): (Rect, usize)| place.contains(at).then(|| top + usize::from(at.y - place.y));
        let pinned = row_in(self.controls_place).map(|row| row + self.controls.scrolling);
        let row = pinned.or_else(|| row_in(self.body_place)?.checked_sub(self.body.rows.len()))?;
        self.controls.rows.get(row)?.1
    }

    fn body_overflows(&self) -> bool {
        self.body_length() > self.body_place.0.height.into()
    }

    fn draw_title(&self, canvas: &mut Canvas, area: Rect, look: &Look) {
        let (theme, width) = (&look.theme, usize::from(area.width));
        let asker = self.asker.as_ref().map(|name| format!("worker {name} ")).unwrap_or_default();
        let title = Row::of(format!(" {} ", self.dialog.title()), theme.accent.bold()).with(asker, theme.warning);
        let (place, top) = self.body_place;
        let extent = format!(" {}–{} of {} ─", top + 1, top + usize::from(place.height), self.body_length());
        let extent = Row::of(if self.body_overflows() { extent } else { String::new() }, theme.warning);
        let title = title.led_by("─", theme.accent).cut(width.saturating_sub(extent.width()));
        let rule = "─".repeat(width.saturating_sub(title.width() + extent.width()));
        canvas.row(area, &title.with(rule, theme.accent).then(extent));
    }
}

impl<D: Dialog> Layer for Card<D> {
    fn docked_height(&mut self, width: u16, most: u16, look: &Look) -> Option<u16> {
        let width = usize::from(width.saturating_sub(2));
        let body = self.body.get(width, look, || self.dialog.body(width, look)).len();
        let mut controls = Controls { width, look, current: 0, built: Built::default() };
        self.dialog.controls(&mut controls);
        self.controls = controls.built;
        Some((2 + body + usize::from(self.body_length() > 0) + self.controls.rows.len()).min(most.into()) as u16)
    }

    fn draw(&mut self, canvas: &mut Canvas, area: Rect, look: &Look) {
        let (scrolling, pinned) = self.controls.rows.split_at(self.controls.scrolling);
        let (body, controls) = (self.body_length(), pinned.len());
        let room = usize::from(area.height.saturating_sub(1));
        // The controls give way only where too little would be left to read.
        let controls_height =
            if controls + LEAST_BODY_ROWS <= room { controls } else { controls.min(room - body.min(room * 2 / 5)) };
        let gap = usize::from(body > 0 && (room > body + controls || room > 10));
        let body_height = body.min((room - controls_height).saturating_sub(gap));
        let part = |start: usize, height: usize| Rect {
            y: area.y + 1 + start as u16,
            height: height as u16,
            ..inset(area, 1)
        };
        let focus = self.controls.focus.clone();
        let is_in_body = focus.start < scrolling.len();
        let has_moved = self.last_focus.replace(focus.clone()).is_some_and(|last| last != focus);

        let (place, mut top) = (part(0, body_height), self.body_place.1.min(body - body_height));
        let start = self.body.rows.len();
        if is_in_body && has_moved {
            top = window(top, start + focus.start..start + focus.end, body_height, body);
        }
        canvas.rows(place, self.body.rows.iter().chain(scrolling.iter().map(|(row, _)| row)).skip(top));
        canvas.scrollbar(place, top, body, look);
        if let Some((column, row)) = self.controls.caret.filter(|(_, row)| is_in_body && start + row >= top) {
            canvas.put_cursor(place, column, start + row - top);
        }
        self.body_place = (place, top);

        let place = part(body_height + gap, controls_height).intersection(area);
        let focus = focus.start.saturating_sub(scrolling.len())..focus.end.saturating_sub(scrolling.len());
        let is_first = pinned[..focus.start].iter().all(|(_, control)| control.is_none());
        let top = window(if is_first { 0 } else { self.controls_place.1 }, focus, controls_height, controls);
        canvas.rows(place, pinned[top..].iter().map(|(row, _)| row));
        canvas.scrollbar(place, top, controls, look);
        if let Some((column, row)) = self.controls.caret.filter(|_| !is_in_body) {
            canvas.put_cursor(place, column, row.saturating_sub(scrolling.len() + top));
        }
        self.controls_place = (place, top);
        self.draw_title(canvas, line(area, 0), look);
    }

    fn hints(&self, look: &Look) -> Vec<Hint> {
        let mut hints = self.dialog.hints(look);
        if self.body_overflows() {
            hints.insert(1, look.hint(Action::PageDown, "read on"));
        }
        hints
    }

    fn handle(&mut self, gesture: Gesture<'_>, context: &mut Context<'_>) -> Response {
        let (place, top) = self.body_place;
        let page = (place.height as isize - 1).max(1);
        let rows = match gesture {
            Gesture::Click(at) if let Some(index) = self.control_at(at) => return self.dialog.click(index),
            Gesture::Click(at) if self.controls_place.0.contains(at) => return Response::Taken,
            _ if !self.body_overflows() => return self.dialog.handle(gesture, context),
            Gesture::Scroll(rows, at) if at.y >= place.y => rows,
            Gesture::Do(Action::PageUp) => -page,
            Gesture::Do(Action::PageDown) => page,
            Gesture::Do(Action::Top) => isize::MIN,
            Gesture::Do(Action::Bottom) => self.body_length() as isize,
            _ => return self.dialog.handle(gesture, context),
        };
        self.body_place.1 = top.saturating_add_signed(rows);
        Response::Taken
    }

    fn takes_secret(&self) -> bool {
        self.dialog.takes_secret()
    }
}
