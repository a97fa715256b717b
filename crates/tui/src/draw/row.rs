//! One row of styled text. It knows which of its parts are only decoration, so that copying gives the source.

use std::ops::Range;

use ratatui::style::Style;
use unicode_segmentation::UnicodeSegmentation;

use super::cells::{Break, cells, fitting, grapheme_cells, row_starts};

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Span {
    pub(super) text: String,
    pub(super) style: Style,
    /// A gutter, a border or padding.
    decoration: bool,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Row {
    pub(super) spans: Vec<Span>,
    /// It goes on with the line of the row above.
    pub(crate) continues: bool,
}

impl Row {
    pub(crate) fn of(text: impl Into<String>, style: Style) -> Self {
        Self::default().with(text, style)
    }

    pub(crate) fn with(mut self, text: impl Into<String>, style: Style) -> Self {
        self.push(text, style);
        self
    }

    pub(crate) fn push(&mut self, text: impl Into<String>, style: Style) {
        let text = text.into();
        match self.spans.last_mut() {
            _ if text.is_empty() => {}
            Some(last) if last.style == style && !last.decoration => last.text.push_str(&text),
            _ => self.spans.push(Span { text, style, decoration: false }),
        }
    }

    pub(crate) fn then(mut self, other: Row) -> Self {
        self.spans.extend(other.spans);
        self
    }

    /// Puts decoration before it.
    pub(crate) fn behind(mut self, gutter: impl Into<String>, style: Style) -> Self {
        self.spans.insert(0, Span { text: gutter.into(), style, decoration: true });
        self
    }

    pub(crate) fn indented(self, width: usize) -> Self {
        self.behind(" ".repeat(width), Style::new())
    }

    /// Puts text before it.
    pub(crate) fn led_by(mut self, text: impl Into<String>, style: Style) -> Self {
        self.spans.insert(0, Span { text: text.into(), style, decoration: false });
        self
    }

    pub(crate) fn padded(mut self, width: usize) -> Self {
        let text = " ".repeat(width.saturating_sub(self.width()));
        self.spans.push(Span { text, style: Style::new(), decoration: true });
        self
    }

    /// Gives it a style wherever its own say nothing else.
    pub(crate) fn on(mut self, ground: Style) -> Self {
        self.spans.iter_mut().for_each(|span| span.style = ground.patch(span.style));
        self
    }

    /// Adds a style to these bytes of its text.
    pub(crate) fn marked(self, range: Range<usize>, style: Style) -> Self {
        let mut middle = self.slice(range.clone());
        middle.spans.iter_mut().for_each(|span| span.style = span.style.patch(style));
        self.slice(0..range.start).then(middle).then(self.slice(range.end..usize::MAX))
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.spans.is_empty()
    }

    pub(crate) fn width(&self) -> usize {
        self.spans.iter().map(|span| cells(&span.text)).sum()
    }

    pub(crate) fn text(&self) -> String {
        self.spans.iter().map(|span| span.text.as_str()).collect()
    }

    /// The text in these columns, without decoration.
    pub(crate) fn source(&self, columns: Range<usize>) -> String {
        let (mut source, mut column) = (String::new(), 0);
        for span in &self.spans {
            for grapheme in span.text.graphemes(true) {
                let end = column + grapheme_cells(grapheme);
                if !span.decoration && end > columns.start && column < columns.end {
                    source.push_str(grapheme);
                }
                column = end;
            }
        }
        source
    }

    /// Cuts it to `width` cells, with `…` where more follows.
    pub(crate) fn cut(self, width: usize) -> Self {
        let text = self.text();
        if fitting(&text, width).len() == text.len() {
            return self;
        }
        let kept = self.slice(0..fitting(&text, width.saturating_sub(1)).len());
        let style = kept.spans.last().map(|span| span.style).unwrap_or_default();
        kept.with(if width > 0 { "…" } else { "" }, style)
    }

    /// This at the left and `right` at the right of `width` cells. Where both do not fit, `right` gets at most half.
    pub(crate) fn spread(self, right: Row, width: usize) -> Self {
        if right.is_empty() {
            return self.cut(width);
        }
        let right = right.cut(width.saturating_sub(self.width() + 2).max(width / 2));
        let room = width.saturating_sub(right.width());
        self.cut(room.saturating_sub(2)).padded(room.saturating_sub(1)).with(" ", Style::new()).then(right)
    }

    pub(crate) fn wrap(self, width: usize, at: Break) -> Vec<Row> {
        let starts = row_starts(&self.text(), width.max(1), at, grapheme_cells);
        if starts.len() == 1 {
            return vec![self];
        }
        // One pass, since a line of links has as many spans as words.
        let mut rows = Vec::with_capacity(starts.len());
        let mut row = Row::default();
        let mut breaks = starts.into_iter().skip(1).peekable();
        let mut offset = 0;
        for span in &self.spans {
            let piece =
                |range: Range<usize>| (!range.is_empty()).then(|| Span { text: span.text[range].into(), ..*span });
            let mut from = 0;
            while let Some(start) = breaks.next_if(|start| *start < offset + span.text.len()) {
                row.spans.extend(piece(from..start - offset));
                rows.push(std::mem::replace(&mut row, Row { spans: Vec::new(), continues: true }));
                from = start - offset;
            }
            row.spans.extend(piece(from..span.text.len()));
            offset += span.text.len();
        }
        rows.push(row);
        rows
    }

    /// Costs no more than the length of `text`.
    pub(crate) fn ends_with(&self, text: &str) -> bool {
        let own = self.spans.iter().rev().flat_map(|span| span.text.bytes().rev());
        own.take(text.len()).eq(text.bytes().rev())
    }

    fn slice(&self, range: Range<usize>) -> Row {
        let (mut spans, mut offset) = (Vec::new(), 0);
        for span in &self.spans {
            let within = |at: usize| span.text.floor_char_boundary(at.saturating_sub(offset));
            let (start, end) = (within(range.start), within(range.end));
            if start < end {
                spans.push(Span { text: span.text[start..end].into(), ..*span });
            }
            offset += span.text.len();
        }
        Row { spans, continues: self.continues }
    }
}

/// Plain text of any number of lines, wrapped between words.
pub(crate) fn paragraph(text: &str, style: Style, width: usize) -> Vec<Row> {
    text.lines().flat_map(|line| Row::of(line, style).wrap(width, Break::Words)).collect()
}

/// Puts `mark` before the first row, and indents the others to match.
pub(crate) fn hang(rows: Vec<Row>, mark: &str, style: Style) -> Vec<Row> {
    let place =
        |(index, row): (usize, Row)| if index == 0 { row.behind(mark, style) } else { row.indented(cells(mark)) };
    rows.into_iter().enumerate().map(place).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wrapping_loses_nothing_and_fits_at_any_width() {
        let pieces = ["word", " ", "  ", "漢字", "👩‍👩‍👧", "e\u{301}", "\x1b", "averyveryverylongword", "\u{200b}"];
        let mut random = fastrand::Rng::with_seed(7);
        for _ in 0..500 {
            let text: String = (0..random.usize(0..30)).map(|_| pieces[random.usize(..pieces.len())]).collect();
            let (width, at) = (random.usize(2..30), if random.bool() { Break::Words } else { Break::Anywhere });
            let rows = Row::of(&text, Style::new()).wrap(width, at);
            assert_eq!(rows.iter().map(Row::text).collect::<String>(), text);
            assert!(rows.iter().all(|row| cells(row.text().trim_end_matches(' ')) <= width), "{text:?} at {width}");
            assert!(Row::of(&text, Style::new()).cut(width).width() <= width);
        }
    }
}
