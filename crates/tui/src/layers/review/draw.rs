//! Where a review's parts go: a title, the list at the left, the diff, and the comment that is being written.

use agent_core::text::count;
use ratatui::layout::Rect;

use super::{Landing, Review, pane};
use crate::draw::{Canvas, Look, Row, cells, dotted, hang, inset, line, window};

/// A narrower window shows no list.
const LIST_FROM_COLUMNS: u16 = 70;
const LINES_AROUND: usize = 3;
const MOST_COMMENT_ROWS: usize = 5;

impl Review {
    pub(super) fn draw_all(&mut self, canvas: &mut Canvas, area: Rect, look: &Look) {
        canvas.clear(area);
        canvas.cursor = None;
        let theme = &look.theme;
        let mut rest = Rect { y: area.y + 2, height: area.height.saturating_sub(2), ..area };
        let list_width = if area.width < LIST_FROM_COLUMNS { 0 } else { (area.width * 3 / 10).min(44) };
        canvas.fill(line(area, 1), "─", theme.faint);
        self.draw_comment(canvas, &mut rest, look);
        if list_width > 0 {
            canvas.fill(Rect { x: list_width, width: 1, ..rest }, "│", theme.faint);
            canvas.fill(Rect { x: list_width, width: 1, ..line(area, 1) }, "┬", theme.faint);
        }
        self.draw_list(canvas, Rect { x: 1, width: list_width.saturating_sub(2), ..rest }, look);
        let x = list_width + u16::from(list_width > 0) + 1;
        self.draw_diff(canvas, Rect { x, width: area.width.saturating_sub(x + 1), ..rest }, look);
        self.draw_title(canvas, inset(area, 1), look);
    }

    fn draw_title(&self, canvas: &mut Canvas, area: Rect, look: &Look) {
        let theme = &look.theme;
        let name = self.current().map(|item| (item.label.as_str(), dotted([&item.description, &item.badge])));
        let (name, about) = name.unwrap_or_default();
        let left = Row::of(format!("{}  ", self.picker.title), theme.accent.bold()).with(name, theme.strong);
        let hunks = self.lines.get(self.line).zip(self.lines.last());
        let place =
            hunks.map(|(line, last)| format!("hunk {} of {}", line.hunk + 1, last.hunk + 1)).unwrap_or_default();
        let comments = Some(self.notes.count() as u64).filter(|many| *many > 0).map(|many| count(many, "comment"));
        let right = Row::of(dotted([comments.unwrap_or_default(), place]), theme.muted);
        canvas.row(area, &left.with(format!("  {about}"), theme.muted).spread(right, area.width.into()));
        if !self.picker.hint.is_empty() {
            canvas
                .row(line(area, 1), &Row::of(format!(" {} ", self.picker.hint), theme.warning).cut(area.width.into()));
        }
    }

    fn draw_list(&mut self, canvas: &mut Canvas, place: Rect, look: &Look) {
        let list = self.list();
        let focus = list.iter().position(|row| *row == (self.item, false)).unwrap_or(0);
        let top = window(self.list_place.1, focus.saturating_sub(1)..focus + 1, place.height.into(), list.len());
        let shown = list[top..].iter().take(place.height.into());
        let rows: Vec<_> =
            shown.map(|(index, is_heading)| self.list_row(*index, *is_heading, place.width.into(), look)).collect();
        canvas.rows(place, &rows);
        if place.width > 0 {
            canvas.scrollbar(place, top, list.len(), look);
        }
        self.list_place = (place, top);
    }

    fn list_row(&self, index: usize, is_heading: bool, width: usize, look: &Look) -> Row {
        let (theme, item) = (&look.theme, &self.picker.items[index]);
        if is_heading {
            // A section begins with its time, and there is room for little more than what it is about.
            return Row::of(
                item.section.split_once(" · ").map_or(&*item.section, |(_, goal)| goal),
                theme.muted.bold(),
            )
            .cut(width);
        }
        let right = match self.counts[index] {
            _ if !item.badge.is_empty() => Row::of(&item.badge, theme.warning),
            Some((added, removed)) => Row::of(format!("+{added}"), theme.good).with(format!(" −{removed}"), theme.bad),
            None => Row::default(),
        };
        // The end of a path tells files apart.
        let room = width.saturating_sub(right.width() + 4);
        let mut ends = item.label.char_indices().map(|(at, _)| &item.label[at..]);
        let name = if cells(&item.label) <= room {
            item.label.clone()
        } else {
            format!("…{}", ends.find(|end| end.len() <= 4 * room && cells(end) < room).unwrap_or_default())
        };
        if index != self.item {
            return Row::of(format!("  {name}"), theme.text).spread(right, width);
        }
        let row = Row::of(format!("❯ {name}"), theme.accent.bold()).spread(right, width).padded(width);
        if theme.has_grounds() { row.on(theme.selected) } else { row }
    }

    fn draw_diff(&mut self, canvas: &mut Canvas, place: Rect, look: &Look) {
        let Some(item) = self.picker.items.get(self.item) else { return };
        let (width, height) = (usize::from(place.width), usize::from(place.height));
        self.rows.get(width, look, || {
            let (rows, lines) = pane::lay_out(item, &self.notes, width, look);
            self.lines = lines;
            rows
        });
        if let Some(landing) = self.landing.take() {
            let line = match landing {
                Landing::FirstHunk => self.start_of_hunk(0),
                Landing::LastHunk => self.lines.last().and_then(|last| self.start_of_hunk(last.hunk)),
                Landing::Line(line) => Some(line),
            };
            self.go_to_line(line.unwrap_or(0));
        }
        let rows = &self.rows.rows;
        let own = self.lines.get(self.line).map(|line| line.rows.clone()).unwrap_or_default();
        let mut top = self.diff_place.1.min(rows.len().saturating_sub(height));
        if std::mem::take(&mut self.reveals_line) {
            let around = LINES_AROUND.min(height / 4);
            top = window(top, own.start.saturating_sub(around)..own.end + 2 * around, height, rows.len());
        }
        canvas.rows(place, &rows[top..]);
        canvas.scrollbar(place, top, rows.len(), look);
        for row in own.filter_map(|row| row.checked_sub(top)) {
            canvas.fill(line(Rect { x: place.x - 1, width: 1, ..place }, row), "▌", look.theme.accent);
        }
        self.diff_place = (place, top);
    }

    /// It takes the bottom of `rest`.
    fn draw_comment(&mut self, canvas: &mut Canvas, rest: &mut Rect, look: &Look) {
        let (Some(field), Some(on)) = (&mut self.comment, self.lines.get(self.line)) else { return };
        let layout = field.lay_out(usize::from(rest.width).saturating_sub(5), look);
        let height = (layout.rows.len().min(MOST_COMMENT_ROWS) as u16 + 1).min(rest.height);
        rest.height -= height;
        let area = Rect { y: rest.bottom(), height, ..*rest };
        canvas.fill(line(area, 0), "─", look.theme.accent);
        canvas.row(
            area,
            &Row::of(format!("─ Comment on {}:{} ", on.target.file, on.target.number), look.theme.accent.bold()),
        );
        let text = inset(Rect { y: area.y + 1, height: height.saturating_sub(1), ..area }, 1);
        let (column, row) = layout.caret;
        let top = window(0, row..row + 1, text.height.into(), layout.rows.len());
        canvas.rows(text, &hang(layout.rows, "› ", look.theme.accent.bold())[top..]);
        canvas.put_cursor(text, column + 2, row - top);
    }
}
