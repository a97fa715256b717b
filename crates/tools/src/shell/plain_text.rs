//! Output that was meant for a terminal, as the text that a person would have seen.

const ESCAPE: char = '\u{1b}';
/// How far the cursor can be moved past the end of a line, so that a few bytes never become many.
const MOST_PADDING: usize = 200;

/// Drops colours and other control sequences, and keeps only the last state of lines that redraw themselves.
pub(crate) fn plain_text(bytes: &[u8]) -> String {
    if let Ok(text) = str::from_utf8(bytes)
        && !text.contains(|c: char| c.is_control() && c != '\n' && c != '\t')
    {
        return text.to_owned();
    }
    let mut page = Page::default();
    page.write(&String::from_utf8_lossy(bytes));
    page.text()
}

/// A terminal of endless width and height.
#[derive(Default)]
pub(super) struct Page {
    lines: Vec<Vec<char>>,
    row: usize,
    column: usize,
    saved: Option<(usize, usize)>,
    /// The cursor went back to the start of its line, which the next character will replace.
    has_returned: bool,
    state: State,
    /// How many characters and lines it holds.
    size: usize,
}

#[derive(Clone, Copy, Default)]
enum State {
    #[default]
    Text,
    Escape,
    /// After `ESC [`: the first number, and whether that is complete.
    Control(usize, bool),
    /// A title, a link or an image, up to its end mark.
    Payload,
    CharacterSet,
}

impl Page {
    pub(super) fn write(&mut self, text: &str) {
        text.chars().for_each(|character| self.take(character));
    }

    pub(super) fn size(&self) -> usize {
        self.size
    }

    pub(super) fn text(&self) -> String {
        // What was erased below the cursor is no output.
        let last = self.lines.iter().rposition(|line| !line.is_empty()).unwrap_or(0).max(self.row);
        let mut text = String::with_capacity(self.size);
        for row in 0..=last {
            text.extend(self.lines.get(row).into_iter().flatten());
            text.extend((row < last).then_some('\n'));
        }
        if last > self.row {
            text.push('\n');
        }
        text
    }

    fn take(&mut self, character: char) {
        self.state = match (std::mem::take(&mut self.state), character) {
            (_, ESCAPE) => State::Escape,
            (State::Escape, '[') => State::Control(0, false),
            (State::Escape, ']' | 'P' | '_' | '^' | 'X') => State::Payload,
            (State::Escape, '(' | ')') => State::CharacterSet,
            (State::Escape, '7') => return self.control('s', 0),
            (State::Escape, '8') => return self.control('u', 0),
            (State::Escape, 'M') => return self.control('A', 1),
            (State::Escape, other) if other != '\n' => State::Text,
            (State::Control(number, false), '0'..='9') => {
                State::Control(number.saturating_mul(10).saturating_add(character as usize - '0' as usize), false)
            }
            (State::Control(number, _), ' '..='?') => State::Control(number, true),
            (State::Control(number, _), '@'..='~') => return self.control(character, number),
            (State::Payload, other) if !other.is_control() => State::Payload,
            (State::CharacterSet, '!'..='~') => State::Text,
            _ => return self.print(character),
        };
    }

    fn print(&mut self, character: char) {
        match character {
            '\r' => (self.column, self.has_returned) = (0, true),
            // Bold type in a manual page, and spinners.
            '\u{8}' if self.column > 0 => {
                self.column -= 1;
                if self.column + 1 == self.line().len() {
                    self.cut_line(self.column);
                }
            }
            // A NUL parts the names that `find -print0` gives.
            '\n' | '\0' => {
                (self.row, self.column) = (self.row + 1, 0);
                self.has_returned = false;
                self.line();
            }
            _ if character.is_control() && character != '\t' => {}
            _ => {
                if std::mem::take(&mut self.has_returned) {
                    self.cut_line(0);
                }
                let length = self.line().len();
                let column = self.column.min(length + MOST_PADDING);
                if column >= length {
                    self.line().resize(column + 1, ' ');
                    self.size += column + 1 - length;
                }
                self.line()[column] = character;
                self.column = column + 1;
            }
        }
    }

    fn control(&mut self, letter: char, number: usize) {
        let steps = number.max(1);
        let last_row = self.lines.len().saturating_sub(1);
        let above = self.row.saturating_sub(steps);
        let below = self.row.saturating_add(steps).min(last_row);
        (self.row, self.column) = match letter {
            'A' => (above, self.column),
            'B' => (below, self.column),
            'C' => (self.row, self.column.saturating_add(steps)),
            'D' => (self.row, self.column.saturating_sub(steps)),
            'E' => (below, 0),
            'F' => (above, 0),
            'G' => (self.row, steps - 1),
            'u' => self.saved.map_or((self.row, self.column), |(row, column)| (row.min(last_row), column)),
            's' => return self.saved = Some((self.row, self.column)),
            'K' | 'J' => return self.erase(letter == 'J', number),
            _ => return,
        };
        self.has_returned = letter == 'G' && self.column == 0;
    }

    /// A cleared screen keeps its text, as a terminal's scrollback does.
    fn erase(&mut self, is_screen: bool, part: usize) {
        match (is_screen, part) {
            (_, 0) => self.cut_line(self.column),
            (false, 1) if self.column.saturating_add(1) < self.line().len() => {}
            (false, _) => self.cut_line(0),
            (true, _) => {}
        }
        if is_screen && part == 0 {
            self.size -= self.lines.drain(self.row + 1..).map(|line| line.len() + 1).sum::<usize>();
        }
    }

    fn line(&mut self) -> &mut Vec<char> {
        while self.lines.len() <= self.row {
            self.lines.push(Vec::new());
            self.size += 1;
        }
        &mut self.lines[self.row]
    }

    fn cut_line(&mut self, length: usize) {
        let removed = self.line().len().saturating_sub(length);
        self.line().truncate(length);
        self.size -= removed;
    }
}

/// `bytes` without a last character that is not complete yet.
pub(super) fn whole_characters(bytes: &[u8]) -> &[u8] {
    let is_unfinished = |start: &usize| {
        str::from_utf8(&bytes[*start..]).is_err_and(|error| error.valid_up_to() == 0 && error.error_len().is_none())
    };
    &bytes[..(bytes.len().saturating_sub(3)..bytes.len()).find(is_unfinished).unwrap_or(bytes.len())]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn terminal_output_becomes_what_was_seen() {
        for (raw, seen) in [
            (&b"\x1b[1;31merror\x1b[0m\x1b(B: x\r\n"[..], "error: x\n"),
            (b"10%\r50%\r\x1b[K100%\r\ndone\r", "100%\ndone"),
            (b"\x1b]0;title\x07a\x1b]8;;url\x1b\\b", "ab"),
            (b"\x1b]never closed\nnext\x1b", "\nnext"),
            (b"N\x08NA\x08A\n\x08|\x08/\x08ok", "NA\nok"),
            (b"a\x1bPq#0;2~~\x1b\\b\x1b_Gf=100;AAAA\x1b\\c", "abc"),
            (b"a\0b\xFF\x07\tc", "a\nb\u{fffd}\tc"),
            (
                b"top\na 1%\nb 1%\n\x1b[2A\x1b[1Ga 50%\n\x1b[1Gb 9%\n\x1b[2A\x1b[2Ka done\n\x1b[2Kb done\n",
                "top\na done\nb done\n",
            ),
            (b"one\ntwo\n\x1b[2K\x1b[1A\x1b[2K\x1b[1A\x1b[2K\x1b[Gend\n", "end\n"),
            (b"a\nb\nc\n\x1b[2F\x1b[Jd\n", "a\nd\n"),
            (b"\x1b[?25lload 10%\x1b[3D99\x1b[?25h\nx\x1b[4Gy", "load 99%\nx  y"),
            (b"\x1b7wait\x1b8\x1b[Kok\n\x1b[2J\x1b[Hagain", "ok\nagain"),
        ] {
            assert_eq!(plain_text(raw), seen);
        }
    }

    #[test]
    fn only_an_unfinished_character_is_held_back() {
        let text = "a漢".as_bytes();
        assert_eq!(
            [whole_characters(&text[..3]), whole_characters(text), whole_characters(b"\xFF")],
            [b"a", text, b"\xFF"]
        );
    }
}
