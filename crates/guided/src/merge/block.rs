//! Lines as a tree, by their indentation, which nearly every language shows its structure in.

use std::ops::Range;

use crate::lines::defined_in;
use crate::page::{indent, is_blank};
use crate::words::names;

/// Lines that belong to the block above them, though they are not indented under it.
const CLOSING: [&str; 5] = ["end", "fi", "done", "esac", "{"];

/// A line with all that is nested under it.
pub(super) struct Block<'a> {
    /// The blank lines between it and the block before, if there is one.
    pub(super) gap: Option<&'a [&'a str]>,
    /// Its head, its body, and the line that closes it, if one does.
    pub(super) lines: &'a [&'a str],
    pub(super) head: &'a str,
    pub(super) body: &'a [&'a str],
    pub(super) tail: Option<&'a str>,
}

impl Block<'_> {
    /// In more than punctuation.
    pub(super) fn differs_from(&self, other: &Block<'_>) -> bool {
        !names(&self.lines.join(" ")).eq(names(&other.lines.join(" ")))
    }

    /// What it defines, assigns to or calls.
    pub(super) fn name(&self) -> Option<&str> {
        names(defined_in(self.head).or(self.head.split_once(['=', ':', '(', '{']).map(|(key, _)| key))?).last()
    }
}

/// The lines of the block whose head is the line `at`.
pub(crate) fn block_at(lines: &[&str], at: usize) -> Range<usize> {
    let closes = |line: &str| ["}", ")", "]", "</"].iter().any(|it| line.starts_with(it)) || CLOSING.contains(&line);
    let belongs = |line: &str| indent(line) + usize::from(closes(line.trim())) > indent(lines[at]);
    let inside = (at + 1..lines.len()).filter(|at| !is_blank(lines[*at])).take_while(|at| belongs(lines[*at]));
    at..inside.last().unwrap_or(at) + 1
}

pub(super) fn parse<'a>(mut rest: &'a [&'a str]) -> Vec<Block<'a>> {
    let mut blocks = Vec::new();
    while let Some(start) = rest.iter().position(|line| !is_blank(line)) {
        let lines = &rest[block_at(rest, start)];
        let tail = lines[1..].last().copied().filter(|last| indent(last) == indent(lines[0]));
        let body = &lines[1..lines.len() - usize::from(tail.is_some())];
        blocks.push(Block { gap: blocks.first().map(|_| &rest[..start]), lines, head: lines[0], body, tail });
        rest = &rest[start + lines.len()..];
    }
    blocks
}
