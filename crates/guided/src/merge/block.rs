//! Lines as a tree, by their indentation, which nearly every language shows its structure in.

use std::ops::Range;

use crate::lines::is_a_comment;
use crate::page::{indent, is_blank};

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
        is_a_comment(self.head) || self.head.trim_start().starts_with('@')
    }
}

/// The lines of the block whose head is the line `at`.
pub(crate) fn block_at(lines: &[&str], at: usize) -> Range<usize> {
    let belongs = |line: &&&str| belongs_to(lines[at], line);
    let inside = &lines[at + 1..at + 1 + lines[at + 1..].iter().take_while(belongs).count()];
    at..at + 1 + inside.iter().rposition(|line| !is_blank(line)).map_or(0, |last| last + 1)
}

fn belongs_to(head: &str, line: &str) -> bool {
    is_blank(line)
        || indent(line) > indent(head)
        || (indent(line) == indent(head) && (closes(line) || line.trim() == "{"))
}

fn closes(line: &str) -> bool {
    let line = line.trim();
    line.starts_with(['}', ')', ']']) || line.starts_with("</") || ["end", "fi", "done", "esac"].contains(&line)
}

/// The blocks of `lines`, and the blank lines after the last.
pub(super) fn parse<'a>(mut lines: &'a [&'a str]) -> (Vec<Block<'a>>, &'a [&'a str]) {
    let mut blocks = Vec::new();
    while let Some(start) = lines.iter().position(|line| !is_blank(line)) {
        let (head, rest) = (lines[start], &lines[start + 1..]);
        let inside = &lines[start + 1..block_at(lines, start).end];
        let (tail, body) = match inside.split_last() {
            Some((last, body)) if indent(last) == indent(head) => (Some(*last), body),
            _ => (None, inside),
        };
        blocks.push(Block { gap: &lines[..start], head, body, tail });
        lines = &rest[inside.len()..];
    }
    (blocks, lines)
}
