//! Text with a caret and undo. The caret is always between two graphemes.

use std::ops::Range;

use unicode_segmentation::{GraphemeCursor, UnicodeSegmentation};

#[derive(Default)]
pub(crate) struct TextBuffer {
    text: String,
    caret: usize,
    undone: Vec<Change>,
    done: Vec<Change>,
    /// The last change was typing, and more typing joins it.
    typing: bool,
    revision: u64,
}

struct Change {
    at: usize,
    removed: String,
    inserted: String,
    caret_before: usize,
}

pub(super) fn is_word(grapheme: &str) -> bool {
    grapheme.chars().next().is_some_and(|c| c.is_alphanumeric() || c == '_')
}

impl TextBuffer {
    pub(crate) fn text(&self) -> &str {
        &self.text
    }

    pub(crate) fn caret(&self) -> usize {
        self.caret
    }

    /// Goes up with every change to the text.
    pub(crate) fn revision(&self) -> u64 {
        self.revision
    }

    /// Moves the caret to `offset`, or to the end of the grapheme that it is in.
    pub(crate) fn move_to(&mut self, offset: usize) {
        let offset = self.text.ceil_char_boundary(offset);
        let between = self.cursor(offset).is_boundary(&self.text, 0).unwrap_or(true);
        self.caret = if between { offset } else { self.after(offset) };
        self.typing = false;
    }

    /// Replaces `range` as one step of undo, and leaves the caret after the new text. Gives the old text.
    pub(crate) fn replace(&mut self, range: Range<usize>, text: &str) -> String {
        let removed = self.text[range.clone()].to_owned();
        if removed != text {
            let (at, caret_before) = (range.start, self.caret);
            self.done.push(Change { at, removed: removed.clone(), inserted: text.into(), caret_before });
            self.undone.clear();
        }
        self.splice(range, text);
        removed
    }

    /// Types a character. A word and the spaces after it are one step of undo.
    pub(crate) fn type_character(&mut self, character: char) {
        let (caret, text) = (self.caret, character.to_string());
        let joins = |last: &&mut Change| {
            last.at + last.inserted.len() == caret && (character == ' ' || !last.inserted.ends_with([' ', '\n']))
        };
        match self.done.last_mut().filter(|_| self.typing).filter(joins) {
            Some(last) => {
                last.inserted.push(character);
                self.splice(caret..caret, &text);
            }
            None => drop(self.replace(caret..caret, &text)),
        }
        self.typing = true;
    }

    pub(crate) fn undo(&mut self) {
        let Some(change) = self.done.pop() else { return };
        self.splice(change.at..change.at + change.inserted.len(), &change.removed);
        self.move_to(change.caret_before);
        self.undone.push(change);
    }

    pub(crate) fn redo(&mut self) {
        let Some(change) = self.undone.pop() else { return };
        self.splice(change.at..change.at + change.removed.len(), &change.inserted);
        self.done.push(change);
    }

    /// The start of the grapheme before `offset`.
    pub(crate) fn before(&self, offset: usize) -> usize {
        self.cursor(offset).prev_boundary(&self.text, 0).ok().flatten().unwrap_or(0)
    }

    /// The end of the grapheme after `offset`.
    pub(crate) fn after(&self, offset: usize) -> usize {
        self.cursor(offset).next_boundary(&self.text, 0).ok().flatten().unwrap_or(self.text.len())
    }

    pub(crate) fn word_before(&self) -> usize {
        self.caret - word_length(self.text[..self.caret].graphemes(true).rev())
    }

    pub(crate) fn word_after(&self) -> usize {
        self.caret + word_length(self.text[self.caret..].graphemes(true))
    }

    /// The caret's line, without its line feed.
    pub(crate) fn line(&self) -> Range<usize> {
        self.line_at(self.caret)
    }

    pub(super) fn line_at(&self, offset: usize) -> Range<usize> {
        let start = self.text[..offset].rfind('\n').map_or(0, |end| end + 1);
        start..self.text[offset..].find('\n').map_or(self.text.len(), |end| offset + end)
    }

    fn splice(&mut self, range: Range<usize>, text: &str) {
        self.text.replace_range(range.clone(), text);
        self.revision += 1;
        self.move_to(range.start + text.len());
    }

    fn cursor(&self, offset: usize) -> GraphemeCursor {
        GraphemeCursor::new(offset, self.text.len(), true)
    }
}

/// The bytes up to the far end of the first word.
fn word_length<'a>(graphemes: impl Iterator<Item = &'a str>) -> usize {
    let mut in_word = false;
    let within = |grapheme: &&str| {
        let was_in_word = std::mem::replace(&mut in_word, is_word(grapheme));
        in_word || !was_in_word
    };
    graphemes.take_while(within).map(str::len).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_edits_can_be_undone_and_redone() {
        let mut random = fastrand::Rng::with_seed(3);
        for _ in 0..200 {
            let mut buffer = TextBuffer::default();
            for _ in 0..40 {
                match random.u8(..6) {
                    0 => buffer.move_to(random.usize(..=buffer.text.len())),
                    1 => drop(buffer.replace(buffer.word_before()..buffer.caret, "")),
                    2 => drop(buffer.replace(buffer.caret..buffer.after(buffer.caret), "🇩🇪")),
                    _ => buffer
                        .type_character(random.choice(['a', ' ', '\n', '漢', '\u{301}', '\u{200d}', '👩']).unwrap()),
                }
                let mut boundaries =
                    buffer.text.grapheme_indices(true).map(|(offset, _)| offset).chain([buffer.text.len()]);
                assert!(boundaries.any(|offset| offset == buffer.caret), "{:?} at {}", buffer.text, buffer.caret);
            }
            let text = buffer.text.clone();
            (0..40).for_each(|_| buffer.undo());
            assert_eq!(buffer.text, "");
            (0..40).for_each(|_| buffer.redo());
            assert_eq!(buffer.text, text);
        }
    }
}
