//! What a program's output looks like. The `vt100` crate keeps the screen; this adds the answers to queries, and the
//! parts of xterm that it lacks and that `TERM=xterm-256color` promises.

use std::num::NonZeroU16;
use std::panic::{AssertUnwindSafe, catch_unwind};

use vt100::{Callbacks, Parser, Screen};

const SCROLLBACK_ROWS: usize = 3000;
/// The rest of a longer title or other string is dropped, since the parser would keep all of it.
const LONGEST_STRING: usize = 4096;
/// What `_` to `~` stand for in the line-drawing set.
const LINE_DRAWING: &str = " ◆▒␉␌␍␊°±␤␋┘┐┌└┼⎺⎻─⎼⎽├┤┴┬│≤≥π≠£·";

#[derive(Clone, Copy, PartialEq, Eq)]
enum Within {
    Text,
    Escape,
    Intermediates,
    Parameters,
    /// With its length so far.
    String(usize),
}

impl Within {
    fn after(self, byte: u8) -> Self {
        match (self, byte) {
            (_, 0x1b) => Self::Escape,
            (Self::Text, _) | (_, 0x18 | 0x1a) | (Self::String(_), 0x07) => Self::Text,
            (Self::String(length), _) => Self::String(length.saturating_add(1)),
            (Self::Escape, b'[') => Self::Parameters,
            (Self::Escape, b']' | b'P' | b'X' | b'^' | b'_') => Self::String(0),
            (Self::Escape, 0x20..0x30) => Self::Intermediates,
            (Self::Escape | Self::Intermediates, 0x30..0x7f) | (Self::Parameters, 0x40..0x7f) => Self::Text,
            _ => self,
        }
    }
}

#[derive(Default)]
struct Extras {
    is_light: bool,
    answers: String,
    /// A sequence that the parser knows, to stand in for the one that it has just met.
    substitute: String,
    draws_lines: bool,
    inserts: bool,
    never_wraps: bool,
}

impl Callbacks for Extras {
    fn unhandled_escape(&mut self, _: &mut Screen, first: Option<u8>, _: Option<u8>, last: u8) {
        match (first, last) {
            (Some(b'('), set) => self.draws_lines = set == b'0',
            (None, b'D') => self.substitute = "\n".into(),
            (None, b'E') => self.substitute = "\r\n".into(),
            _ => {}
        }
    }

    fn unhandled_csi(&mut self, screen: &mut Screen, first: Option<u8>, _: Option<u8>, all: &[&[u16]], last: char) {
        let number = all.first().and_then(|parts| parts.first()).copied().unwrap_or(0);
        let ((rows, columns), (row, column)) = (screen.size(), screen.cursor_position());
        let position = format!("{};{}R", row + 1, (column + 1).min(columns.get()));
        match (first, number, last) {
            (None, 0, 'c') => self.answers += "\x1b[?62;22c",
            (Some(b'>'), 0, 'c') => self.answers += "\x1b[>1;10;0c",
            (Some(b'>'), 0, 'q') => self.answers += "\x1bP>|cxagent\x1b\\",
            (None, 5, 'n') => self.answers += "\x1b[0n",
            (None, 6, 'n') => self.answers += &format!("\x1b[{position}"),
            (Some(b'?'), 6, 'n') => self.answers += &format!("\x1b[?{position}"),
            (None, 18, 't') => self.answers += &format!("\x1b[8;{rows};{columns}t"),
            (None, 4, 'h' | 'l') => self.inserts = last == 'h',
            (Some(b'?'), 7, 'h' | 'l') => self.never_wraps = last == 'l',
            (Some(b'!'), _, 'p') => (self.draws_lines, self.inserts, self.never_wraps) = Default::default(),
            (Some(b'?'), 1047, 'h' | 'l') => self.substitute = format!("\x1b[?47{last}"),
            (None, 0, 's') | (Some(b'?'), 1048, 'h') => self.substitute = "\x1b7".into(),
            (None, 0, 'u') | (Some(b'?'), 1048, 'l') => self.substitute = "\x1b8".into(),
            (None, _, 'I') => self.substitute = "\t".repeat(number.clamp(1, 200).into()),
            (None, _, 'Z') => {
                self.substitute = format!("\x1b[{}G", column.div_ceil(8).saturating_sub(number.max(1)) * 8 + 1);
            }
            _ => {}
        }
    }

    fn unhandled_osc(&mut self, _: &mut Screen, parts: &[&[u8]]) {
        let (number, is_white) = match parts {
            [b"10", b"?"] => (10, !self.is_light),
            [b"11", b"?"] => (11, self.is_light),
            _ => return,
        };
        let level = if is_white { "ffff" } else { "0000" };
        self.answers += &format!("\x1b]{number};rgb:{level}/{level}/{level}\x1b\\");
    }
}

/// A terminal's screen and scrollback.
pub struct Emulator {
    parser: Parser<Extras>,
    within: Within,
}

/// A wide character needs two columns, and wrapping two rows.
fn side(cells: u16) -> NonZeroU16 {
    NonZeroU16::MIN.saturating_add(cells.max(2) - 1)
}

impl Emulator {
    /// An empty screen. `is_light` is for programs that ask for the colour of the background.
    pub fn new(columns: u16, rows: u16, is_light: bool) -> Self {
        let extras = Extras { is_light, ..Extras::default() };
        let parser = Parser::new_with_callbacks(side(rows), side(columns), SCROLLBACK_ROWS, extras);
        Self { parser, within: Within::Text }
    }

    /// The cells and modes.
    pub fn screen(&self) -> &Screen {
        self.parser.screen()
    }

    /// Columns and rows.
    pub fn size(&self) -> (u16, u16) {
        let (rows, columns) = self.screen().size();
        (columns.get(), rows.get())
    }

    /// Whether that changed the size.
    pub fn resize(&mut self, columns: u16, rows: u16) -> bool {
        let before = self.size();
        self.guarded(|emulator| emulator.parser.set_size(side(rows), side(columns)));
        self.size() != before
    }

    /// Moves the view down, or up into the scrollback.
    pub fn scroll(&mut self, rows: isize) {
        let back = self.screen().scrollback().saturating_add_signed(-rows);
        self.parser.screen_mut().set_scrollback(back);
    }

    /// Takes output, and gives the answers to the queries in it.
    pub fn feed(&mut self, bytes: &[u8]) -> String {
        self.guarded(|emulator| emulator.interpret(bytes));
        std::mem::take(&mut self.parser.callbacks_mut().answers)
    }

    /// Whether the scrollback is full, so that its oldest rows are being dropped.
    pub fn has_dropped_rows(&self) -> bool {
        self.screen().scrollback_len() == SCROLLBACK_ROWS
    }

    /// The scrollback and the screen, with wrapped rows joined. A full-screen program's screen comes last, and is then
    /// left.
    pub fn text(&mut self) -> String {
        let mut text = String::new();
        if self.screen().alternate_screen() {
            text = self.screen().contents();
            self.parser.process(b"\x18\x1b[?47l");
        }
        let ((columns, rows), screen) = (self.size(), self.parser.screen_mut());
        let mut all = String::new();
        if screen.scrollback_len() == SCROLLBACK_ROWS {
            all += "[earlier output is not kept]\n";
        }
        for back in (0..=screen.scrollback_len()).rev() {
            screen.set_scrollback(back);
            for (row, shown) in (0..if back == 0 { rows } else { 1 }).zip(screen.rows(0, columns)) {
                all.extend(if screen.row_wrapped(row) { [&shown, ""] } else { [shown.trim_end(), "\n"] });
            }
        }
        format!("{}\n{text}", all.trim_end()).trim_start_matches('\n').trim_end().into()
    }

    /// Output can be any bytes. If they make the parser panic, the screen is lost, but not the app or the program.
    fn guarded(&mut self, change: impl FnOnce(&mut Self)) {
        let ((columns, rows), is_light) = (self.size(), self.parser.callbacks().is_light);
        if catch_unwind(AssertUnwindSafe(|| change(self))).is_err() {
            *self = Self::new(columns, rows, is_light);
        }
    }

    fn interpret(&mut self, mut bytes: &[u8]) {
        while let Some(&byte) = bytes.first() {
            if self.within == Within::Text && byte != 0x1b {
                let text;
                (text, bytes) = bytes.split_at(memchr::memchr(0x1b, bytes).unwrap_or(bytes.len()));
                self.print(text);
                continue;
            }
            if (self.within, byte) == (Within::Escape, b'c') {
                let extras = self.parser.callbacks_mut();
                (extras.draws_lines, extras.inserts, extras.never_wraps) = Default::default();
            }
            (self.within, bytes) = (self.within.after(byte), &bytes[1..]);
            if !matches!(self.within, Within::String(LONGEST_STRING..)) {
                self.parser.process(&[byte]);
            }
            let substitute = std::mem::take(&mut self.parser.callbacks_mut().substitute);
            self.parser.process(substitute.as_bytes());
        }
    }

    fn print(&mut self, text: &[u8]) {
        let &Extras { draws_lines, inserts, never_wraps, .. } = self.parser.callbacks();
        if !(draws_lines || inserts || never_wraps) {
            return self.parser.process(text);
        }
        for &byte in text {
            if matches!(byte, 0x20..0x7f | 0xc0..) {
                if never_wraps && self.screen().cursor_position().1 >= self.size().0 {
                    self.parser.process(b"\x1b[9999G");
                }
                if inserts {
                    self.parser.process(b"\x1b[@");
                }
            }
            match byte.checked_sub(b'_').filter(|_| draws_lines).and_then(|at| LINE_DRAWING.chars().nth(at.into())) {
                Some(part) => self.parser.process(part.encode_utf8(&mut [0; 4]).as_bytes()),
                None => self.parser.process(&[byte]),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn queries_are_answered_at_once_however_they_are_split() {
        let output = b"ab\r\nc\x1b[6n\x1b[c\x1b[0c\x1b[5n\x1b]11;?\x07\x1b[18t";
        for size in 1..=output.len() {
            let mut emulator = Emulator::new(20, 5, true);
            let answers: String = output.chunks(size).map(|chunk| emulator.feed(chunk)).collect();
            assert_eq!(answers, "\x1b[2;2R\x1b[?62;22c\x1b[?62;22c\x1b[0n\x1b]11;rgb:ffff/ffff/ffff\x1b\\\x1b[8;5;20t");
        }
    }

    #[test]
    fn the_text_is_what_was_shown() {
        for (output, shown) in [
            ("10%\r\x1b[32m100%\x1b[m\r\n", "100%"),
            ("a long line that wraps 漢字\r\n1\r\n2\r\n3\r\n4", "a long line that wraps 漢字\n1\n2\n3\n4"),
            ("\x1b(0lqk\x1b(Bq", "┌─┐q"),
            ("ac\x08\x1b[4hb\x1b[4l", "abc"),
            ("\x1b[?7l0123456789abc", "012345678c"),
            ("a\x1b[sxx\x1b[ub\x1bEc", "abx\nc"),
            ("before\r\n\x1b[?1049hgone\x1b[?1049lafter", "before\nafter"),
            ("before\x1b[?1049h\x1b[Hon screen", "before\non screen"),
        ] {
            let mut emulator = Emulator::new(10, 3, false);
            emulator.feed(output.as_bytes());
            assert_eq!(emulator.text(), shown, "{output:?}");
        }
    }

    #[test]
    fn the_scrollback_is_bounded_and_says_so() {
        let mut emulator = Emulator::new(10, 3, false);
        emulator.feed("y\r\n".repeat(SCROLLBACK_ROWS * 2).as_bytes());
        assert_eq!(emulator.text(), "[earlier output is not kept]".to_owned() + &"\ny".repeat(SCROLLBACK_ROWS + 2));
    }

    #[test]
    fn a_reset_recovers_from_any_noise_at_any_size() {
        let pieces =
            ["\x1b[", "\x1b", "9", ";", "?", "漢", "\u{301}", "r", "@", "P", "L", "Z", "h", "\n", "\x1b(0", "]"];
        let mut random = fastrand::Rng::with_seed(9);
        let mut emulator = Emulator::new(10, 3, false);
        for _ in 0..500 {
            emulator.resize(random.u16(..12), random.u16(..6));
            emulator.feed((0..40).map(|_| pieces[random.usize(..pieces.len())]).collect::<String>().as_bytes());
            emulator.feed(b"\x18\x1bcok");
            assert_eq!(emulator.screen().contents(), "ok");
        }
    }

    #[test]
    fn fuzzed_output_shows_the_same_in_any_pieces() {
        cxagent_testkit::fuzz::Fuzz::new([
            "a漢\r\n\x1b[2;3Hb\x1b(0q\x1b(B\x1b[4hc\x1b[?7l0123456789d\x1b[6n\x1b[?1049he\x1b[Z",
        ])
        .tokens(&["\x1b[", "\x1b]", "\x1b[s", "\x1b[u", "\x1bE", "\x1b[2I", ";", "9"])
        .rounds(300)
        .text_with(|output, rng| {
            let [whole, pieces] = [usize::MAX, rng.usize(1..5)].map(|size| {
                let mut emulator = Emulator::new(10, 3, false);
                let answers: String = output.as_bytes().chunks(size).map(|chunk| emulator.feed(chunk)).collect();
                (answers, emulator.text())
            });
            assert_eq!(whole, pieces);
        });
    }
}
