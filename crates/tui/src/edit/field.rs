//! A text buffer on screen: wrapped, with the Emacs keys, folded pastes and masking.

use std::ops::Range;

use agent_core::text::count;
use unicode_segmentation::UnicodeSegmentation;

use super::buffer::TextBuffer;
use crate::draw::{Break, Look, Row, cells, grapheme_cells, row_starts};
use crate::keys::Action;
use crate::layers::Gesture;

/// A folded paste is one private-use character in the buffer, so editing and undo treat it as a whole.
const FIRST_FOLD: u32 = 0x10_f000;
const MOST_FOLDS: usize = 0xff0;
/// The lines and the bytes beyond which a paste is folded, and beyond which any text is.
const LARGE_PASTE: (usize, usize) = (12, 2000);
const LARGE_TEXT: (usize, usize) = (300, 30_000);

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Kind {
    #[default]
    Lines,
    OneLine,
    Secret,
}

#[derive(Default)]
pub(crate) struct Field {
    pub(super) buffer: TextBuffer,
    kind: Kind,
    /// Each folded paste's label and text.
    folds: Vec<(String, String)>,
    cut: String,
    /// As it was last laid out.
    width: Option<usize>,
    /// The column that moving up and down aims for.
    goal: Option<usize>,
}

pub(crate) struct Layout {
    pub(crate) rows: Vec<Row>,
    /// The caret's column and row.
    pub(crate) caret: (usize, usize),
}

impl Field {
    pub(crate) fn one_line() -> Self {
        Self { kind: Kind::OneLine, ..Self::default() }
    }

    pub(crate) fn secret() -> Self {
        Self { kind: Kind::Secret, ..Self::default() }
    }

    pub(crate) fn holding(mut self, text: &str) -> Self {
        self.set_text(text);
        self
    }

    /// Its text, with pastes unfolded.
    pub(crate) fn text(&self) -> String {
        let mut text = String::new();
        for character in self.buffer.text().chars() {
            match self.fold(character) {
                Some((_, pasted)) => text.push_str(pasted),
                None => text.push(character),
            }
        }
        text
    }

    pub(crate) fn before_caret(&self) -> &str {
        &self.buffer.text()[..self.buffer.caret()]
    }

    pub(crate) fn after_caret(&self) -> &str {
        &self.buffer.text()[self.buffer.caret()..]
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.buffer.text().is_empty()
    }

    pub(crate) fn revision(&self) -> u64 {
        self.buffer.revision()
    }

    /// Replaces all of it, as one step of undo.
    pub(crate) fn set_text(&mut self, text: &str) {
        self.insert(0..self.buffer.text().len(), text, LARGE_TEXT);
    }

    /// Puts a paragraph before all of it, and leaves the caret in its place in the text.
    pub(crate) fn prepend(&mut self, text: &str) {
        let (from_end, gap) = (self.after_caret().len(), if self.is_empty() { "" } else { "\n\n" });
        self.insert(0..0, &format!("{text}{gap}"), LARGE_TEXT);
        self.buffer.move_to(self.buffer.text().len() - from_end);
    }

    /// Replaces this many bytes before the caret.
    pub(crate) fn replace_typed(&mut self, bytes: usize, text: &str) {
        self.insert(self.buffer.caret() - bytes..self.buffer.caret(), text, LARGE_TEXT);
    }

    /// Unfolds the paste next to the caret, if there is one.
    pub(crate) fn unfold(&mut self) -> bool {
        let caret = self.buffer.caret();
        let beside = [self.buffer.before(caret)..caret, caret..self.buffer.after(caret)];
        let folded = |range: Range<usize>| Some((self.fold_in(&self.buffer.text()[range.clone()])?.1.clone(), range));
        let Some((pasted, range)) = beside.into_iter().find_map(folded) else { return false };
        self.buffer.replace(range, &pasted);
        true
    }

    /// Whether it had a use for the gesture. It has none for Up in its first row, or Down in its last.
    pub(crate) fn handle(&mut self, gesture: Gesture<'_>) -> bool {
        let (caret, goal) = (self.buffer.caret(), self.goal.take());
        match gesture {
            Gesture::Type(character) => self.buffer.type_character(character),
            Gesture::Paste(text) => {
                let text = if self.kind == Kind::Lines { text } else { text.trim_matches(['\r', '\n']) };
                self.insert(caret..caret, text, LARGE_PASTE);
            }
            Gesture::Do(Action::Up) => return self.change_row(-1, goal),
            Gesture::Do(Action::Down) => return self.change_row(1, goal),
            Gesture::Do(action) => return self.edit(action),
            _ => return false,
        }
        true
    }

    pub(crate) fn lay_out(&mut self, width: usize, look: &Look) -> Layout {
        self.width = Some(width);
        let (text, ranges) = (self.buffer.text(), self.row_ranges());
        let row = |range: &Range<usize>| {
            text[range.clone()].graphemes(true).fold(Row::default(), |row, grapheme| match self.fold_in(grapheme) {
                _ if self.kind == Kind::Secret => row.with("•", look.theme.text),
                Some((label, _)) => row.with(label, look.theme.accent),
                None => row.with(grapheme, look.theme.text),
            })
        };
        Layout { rows: ranges.iter().map(row).collect(), caret: self.caret_in(&ranges) }
    }

    /// Moves the caret to a cell of the last layout.
    pub(crate) fn point_at(&mut self, column: usize, row: usize) {
        let ranges = self.row_ranges();
        let Some(range) = ranges.get(row) else { return };
        let mut used = 0;
        let beyond = self.buffer.text()[range.clone()].grapheme_indices(true).find(|(_, grapheme)| {
            used += self.measure(grapheme);
            used > column
        });
        // The end of a wrapped row is the start of the next.
        let is_wrapped = ranges.get(row + 1).is_some_and(|next| next.start == range.end);
        let end = if is_wrapped { self.buffer.before(range.end) } else { range.end };
        self.buffer.move_to(beyond.map_or(end, |(offset, _)| range.start + offset));
    }

    fn edit(&mut self, action: Action) -> bool {
        let buffer = &mut self.buffer;
        let (caret, line) = (buffer.caret(), buffer.line());
        match action {
            Action::Newline if self.kind == Kind::Lines => buffer.type_character('\n'),
            Action::Left | Action::Background => buffer.move_to(buffer.before(caret)),
            Action::Right => buffer.move_to(buffer.after(caret)),
            Action::WordLeft | Action::Back => buffer.move_to(buffer.word_before()),
            Action::WordRight => buffer.move_to(buffer.word_after()),
            Action::LineStart => buffer.move_to(line.start),
            Action::LineEnd => buffer.move_to(line.end),
            Action::Backspace => drop(buffer.replace(buffer.before(caret)..caret, "")),
            Action::Delete | Action::DeleteOrQuit => drop(buffer.replace(caret..buffer.after(caret), "")),
            Action::CutWordLeft => self.cut = buffer.replace(buffer.word_before()..caret, ""),
            Action::CutWordRight => self.cut = buffer.replace(caret..buffer.word_after(), ""),
            Action::CutToStart => self.cut = buffer.replace(line.start.min(buffer.before(caret))..caret, ""),
            Action::CutToEnd => self.cut = buffer.replace(caret..line.end.max(buffer.after(caret)), ""),
            Action::Yank => drop(buffer.replace(caret..caret, &self.cut)),
            Action::Transpose => {
                let middle = if caret == line.end { buffer.before(caret) } else { caret };
                let (start, end) = (buffer.before(middle), buffer.after(middle));
                let swapped = [&buffer.text()[middle..end], &buffer.text()[start..middle]].concat();
                buffer.replace(start..end, &swapped);
            }
            Action::Undo => buffer.undo(),
            Action::Redo => buffer.redo(),
            _ => return false,
        }
        true
    }

    fn insert(&mut self, range: Range<usize>, text: &str, (most_lines, most_bytes): (usize, usize)) {
        let ending = if self.kind == Kind::OneLine { " " } else { "\n" };
        let mut text = text.replace("\r\n", "\n").replace(['\r', '\n'], ending);
        let lines = text.lines().count();
        let is_large = self.kind == Kind::Lines && (lines > most_lines || text.len() > most_bytes);
        if let Some(mark) =
            char::from_u32(FIRST_FOLD + self.folds.len() as u32).filter(|_| is_large && self.folds.len() < MOST_FOLDS)
        {
            let size =
                if lines > 1 { count(lines as u64, "line") } else { count(text.chars().count() as u64, "character") };
            self.folds.push((format!("[Pasted {size}]"), std::mem::replace(&mut text, mark.into())));
        }
        self.buffer.replace(range, &text);
    }

    fn change_row(&mut self, by: isize, goal: Option<usize>) -> bool {
        let ranges = self.row_ranges();
        let (column, row) = self.caret_in(&ranges);
        let Some(row) = row.checked_add_signed(by).filter(|row| *row < ranges.len()) else { return false };
        self.goal = goal.or(Some(column));
        self.point_at(goal.unwrap_or(column), row);
        true
    }

    fn row_ranges(&self) -> Vec<Range<usize>> {
        let (mut ranges, mut offset) = (Vec::new(), 0);
        let at = if self.kind == Kind::Secret { Break::Anywhere } else { Break::Words };
        for line in self.buffer.text().split('\n') {
            let starts = row_starts(line, self.width.unwrap_or(80).max(1), at, |grapheme| self.measure(grapheme));
            let ends = starts.iter().skip(1).copied().chain([line.len()]);
            ranges.extend(starts.iter().zip(ends).map(|(start, end)| offset + start..offset + end));
            offset += line.len() + 1;
        }
        ranges
    }

    fn caret_in(&self, ranges: &[Range<usize>]) -> (usize, usize) {
        let row = ranges.iter().rposition(|range| range.start <= self.buffer.caret()).unwrap_or(0);
        (self.before_caret()[ranges[row].start..].graphemes(true).map(|grapheme| self.measure(grapheme)).sum(), row)
    }

    fn measure(&self, grapheme: &str) -> usize {
        match self.fold_in(grapheme) {
            _ if self.kind == Kind::Secret => 1,
            Some((label, _)) => cells(label),
            None => grapheme_cells(grapheme),
        }
    }

    fn fold_in(&self, grapheme: &str) -> Option<&(String, String)> {
        self.fold(grapheme.chars().next()?)
    }

    fn fold(&self, character: char) -> Option<&(String, String)> {
        self.folds.get(u32::from(character).checked_sub(FIRST_FOLD)? as usize)
    }
}
