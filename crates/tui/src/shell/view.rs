//! Drawing the window. The program's output reaches the real terminal only as cells.

use agent_core::text::{count, headline};
use ratatui::layout::{Margin, Rect};
use ratatui::style::{Color, Modifier, Style};

use super::ShellWindow;
use crate::draw::{Canvas, Hint, Look, Row, grapheme_cells, inset, line};
use crate::keys::Action;
use crate::theme::Depth;

pub(super) fn frame_area(room: Rect) -> Rect {
    if room.width >= 100 && room.height >= 30 { room.inner(Margin::new(3, 1)) } else { room }
}

/// Inside the frame, under the toolbar.
pub(super) fn terminal_area(room: Rect) -> Rect {
    let inner = frame_area(room).inner(Margin::new(1, 1));
    Rect { y: inner.y + 1, height: inner.height.saturating_sub(1), ..inner }
}

fn colour(colour: vt100::Color, depth: Depth) -> Color {
    const BASIC: [Color; 8] =
        [Color::Black, Color::Red, Color::Green, Color::Yellow, Color::Blue, Color::Magenta, Color::Cyan, Color::Gray];
    match (colour, depth) {
        (vt100::Color::Default, _) | (_, Depth::None) => Color::Reset,
        (vt100::Color::Idx(index @ ..8), _) | (vt100::Color::Idx(index @ ..16), Depth::Sixteen) => {
            BASIC[usize::from(index % 8)]
        }
        (vt100::Color::Idx(index), _) => Color::Indexed(index),
        (vt100::Color::Rgb(red, green, blue), Depth::Full) => Color::Rgb(red, green, blue),
        (vt100::Color::Rgb(red, green, blue), _) => {
            let level = |channel: u8| channel.saturating_sub(35) / 40;
            Color::Indexed(16 + 36 * level(red) + 6 * level(green) + level(blue))
        }
    }
}

fn style(cell: &vt100::Cell, depth: Depth) -> Style {
    let attributes = [
        (cell.bold(), Modifier::BOLD),
        (cell.dim(), Modifier::DIM),
        (cell.italic(), Modifier::ITALIC),
        (cell.underline(), Modifier::UNDERLINED),
        (cell.inverse(), Modifier::REVERSED),
    ];
    let colours = Style::new().fg(colour(cell.fgcolor(), depth)).bg(colour(cell.bgcolor(), depth));
    attributes.iter().filter(|(is_on, _)| *is_on).fold(colours, |style, (_, modifier)| style.add_modifier(*modifier))
}

/// Draws the screen from its row `top` on. `selected` has the row and column of the first and the last selected cell.
pub(super) fn draw_cells(
    canvas: &mut Canvas,
    area: Rect,
    screen: &vt100::Screen,
    top: u16,
    selected: Option<[(u16, u16); 2]>,
    depth: Depth,
    look: &Look,
) {
    for at in area.intersection(canvas.area()).positions() {
        let place = (top.saturating_add(at.y - area.y), at.x - area.x);
        let Some(cell) = screen.cell(place.0, place.1).filter(|cell| !cell.is_wide_continuation()) else {
            continue;
        };
        let is_selected = selected.is_some_and(|[first, last]| (first..=last).contains(&place));
        let style = style(cell, depth).patch(if is_selected { look.theme.selected } else { Style::new() });
        let width = (1 + u16::from(cell.is_wide())).min(area.right() - at.x);
        match cell.contents() {
            "" => _ = canvas.buffer[at].set_style(style),
            plain if plain.len() == 1 && plain != "\x7f" => {
                canvas.buffer[at].set_symbol(plain).set_style(style);
            }
            text => {
                // A selector can make a symbol wider than the cell that the program counted on.
                let first = &text[..text.ceil_char_boundary(1)];
                let text = if grapheme_cells(text) > width.into() { first } else { text };
                canvas.row(Rect::new(at.x, at.y, width, 1), &Row::of(text, style));
            }
        }
    }
}

impl ShellWindow {
    /// `questions` are waiting in the conversation behind it.
    pub(crate) fn draw(&mut self, canvas: &mut Canvas, room: Rect, questions: usize, depth: Depth, look: &Look) {
        let title = if self.command.is_empty() { "Shell".into() } else { headline(&self.command, 200) };
        canvas.frame(frame_area(room), &title, look);
        self.area = terminal_area(room);
        if self.emulator.resize(self.area.width, self.area.height) {
            self.program.resize(self.emulator.size());
        }
        let (status, buttons) = (self.status(questions, look), self.buttons());
        self.toolbar.draw(canvas, line(inset(frame_area(room), 1), 1), status, &buttons, look);

        let (area, screen, selected) = (self.area, self.emulator.screen(), self.selected());
        draw_cells(canvas, area, screen, 0, selected, depth, look);
        let (back, kept) = (screen.scrollback(), screen.scrollback_len());
        if back > 0 {
            canvas.scrollbar(area, kept - back, kept + usize::from(area.height), look);
        } else if self.is_running() && !screen.hide_cursor() && !self.toolbar.has_focus() {
            let (row, column) = screen.cursor_position();
            canvas.put_cursor(area, column.min(area.width.saturating_sub(1)).into(), row.into());
        }
    }

    pub(crate) fn hints(&self, look: &Look) -> Vec<Hint> {
        let (toolbar, chat) = (look.hint(Action::Toolbar, "toolbar"), look.hint(Action::NextTab, "chat"));
        match self.is_running() {
            _ if self.toolbar.has_focus() => self.toolbar.hints(look),
            true => vec![toolbar, chat, ("Shift+PgUp".into(), "scroll")],
            false => vec![("Enter".into(), "close"), toolbar, chat, ("PgUp".into(), "scroll")],
        }
    }

    fn status(&self, questions: usize, look: &Look) -> Row {
        let theme = &look.theme;
        let mut row = match self.program.ending() {
            _ if self.is_asking => return Row::of("A program is still running.", theme.warning.bold()),
            None => Row::of("● running", theme.accent),
            Some(ending) if ending == "exit status 0" => Row::of(format!("✓ {ending}"), theme.good),
            Some(ending) => Row::of(format!("✗ {ending}"), theme.bad),
        };
        if questions > 0 {
            row.push(format!("  ? {} waiting", count(questions as u64, "question")), theme.warning.bold());
        }
        row
    }
}
