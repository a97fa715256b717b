//! Lines as a tree, by their indentation, which nearly every language shows its structure in.

use crate::page::{indent, is_blank};
use crate::words::is_in;

/// A line with all that is nested under it.
pub(super) struct Block<'a> {
    /// The blank lines before it.
    pub(super) gap: &'a [&'a str],
    pub(super) head: &'a str,
    pub(super) body: &'a [&'a str],
    /// The line that closes it, if one does.
    pub(super) tail: Option<&'a str>,
}

impl<'a> Block<'a> {
    pub(super) fn lines(&self) -> impl Iterator<Item = &'a str> {
        [self.head].into_iter().chain(self.body.iter().copied()).chain(self.tail)
    }

    pub(super) fn size(&self) -> usize {
        self.lines().filter(|line| !is_blank(line)).count()
    }

    /// A comment or an attribute, which belongs to what follows it.
    pub(super) fn is_preamble(&self) -> bool {
        ["#", "//", "/*", "--", "@"].iter().any(|mark| self.head.trim_start().starts_with(mark))
    }
}

pub(crate) fn closes(line: &str) -> bool {
    let line = line.trim();
    line.starts_with(['}', ')', ']']) || line.starts_with("</") || is_in("end fi done esac", line)
}

/// The blocks of `lines`, and the blank lines after the last.
pub(super) fn parse<'a>(mut lines: &'a [&'a str]) -> (Vec<Block<'a>>, &'a [&'a str]) {
    let mut blocks = Vec::new();
    while let Some(start) = lines.iter().position(|line| !is_blank(line)) {
        let (head, rest) = (lines[start], &lines[start + 1..]);
        let belongs = |line: &&&str| {
            is_blank(line)
                || indent(line) > indent(head)
                || (indent(line) == indent(head) && (closes(line) || line.trim() == "{"))
        };
        let inside = &rest[..rest.iter().take_while(belongs).count()];
        let inside = &inside[..inside.iter().rposition(|line| !is_blank(line)).map_or(0, |last| last + 1)];
        let (tail, body) = match inside.split_last() {
            Some((last, body)) if indent(last) == indent(head) => (Some(*last), body),
            _ => (None, inside),
        };
        blocks.push(Block { gap: &lines[..start], head, body, tail });
        lines = &rest[inside.len()..];
    }
    (blocks, lines)
}
