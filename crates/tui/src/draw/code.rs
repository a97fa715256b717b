//! Source code and the output of programs.

use std::path::Path;

pub(crate) use cxagent_client::output::{as_seen, uncoloured};
use ratatui::style::Style;

use super::highlight::Tokens;
use super::{Break, Look, Row};

/// One row for each line, highlighted as far as the tokens are known.
pub(crate) fn lines(language: &str, code: &str, look: &Look) -> Vec<Row> {
    let tokens = look.highlighter.lines(language, code);
    code.lines().enumerate().map(|(index, line)| coloured(line, tokens.get(index), look)).collect()
}

fn coloured(line: &str, tokens: Option<&Tokens>, look: &Look) -> Row {
    let (mut row, mut done) = (Row::default(), 0);
    for (range, token) in tokens.into_iter().flatten() {
        let end = range.end.min(line.len());
        if let (Some(before), Some(text)) = (line.get(done..range.start), line.get(range.start..end)) {
            row = row.with(before, look.theme.text).with(text, look.theme.token(*token));
            done = end;
        }
    }
    row.with(&line[done..], look.theme.text)
}

/// Code, set off from the text around it.
pub(crate) fn block(language: &str, code: &str, width: usize, look: &Look) -> Vec<Row> {
    let theme = &look.theme;
    let gutter = if theme.has_grounds() { "  " } else { "│ " };
    let wrapped =
        lines(language, code, look).into_iter().flat_map(|row| row.wrap(width.saturating_sub(3), Break::Words));
    wrapped.map(|row| row.behind(gutter, theme.faint).padded(width).on(theme.surface)).collect()
}

pub(crate) fn language_of(path: &Path) -> &str {
    path.extension().or(path.file_name()).and_then(|name| name.to_str()).unwrap_or_default()
}

/// What a program printed, a row or more for each line.
pub(crate) fn output(text: &str, style: Style, width: usize) -> Vec<Row> {
    text.trim_end().lines().flat_map(|line| Row::of(as_seen(line), style).wrap(width, Break::Words)).collect()
}
