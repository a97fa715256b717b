//! A file as far as it was read, and the part of it that one request can hold.

use std::ops::Range;

use agent_core::ToolResult;
use itertools::Itertools;
use serde_json::{Value, json};

use crate::guide::content;
use crate::lines::{is_a_comment, line_score, starts_a_function};
use crate::merge::block_at;
use crate::words::Terms;

/// How far above a line a heading or a definition still says what the line is about.
const REACH: usize = 8;

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Page {
    pub(crate) path: String,
    pub(crate) text: String,
    /// The number of its first line in the file.
    pub(crate) first: usize,
    pub(crate) is_whole: bool,
    pub(crate) is_missing: bool,
    /// Its last line break is the file's, and not one that the tool put before a remark.
    pub(crate) ends_exactly: bool,
    /// The line of the file that the user or an error pointed to.
    pub(crate) pointed: Option<usize>,
    pub(crate) total_lines: Option<u64>,
}

pub(crate) struct Function {
    pub(crate) lines: Range<usize>,
    /// The first line after its head and its notes.
    pub(crate) body: usize,
}

/// How much an excerpt may hold.
#[derive(Clone, Copy)]
pub(crate) struct Size {
    pub(crate) lines: usize,
    pub(crate) bytes: usize,
}

pub(crate) fn indent(line: &str) -> usize {
    line.len() - line.trim_start().len()
}

pub(crate) fn is_blank(line: &str) -> bool {
    line.trim().is_empty()
}

impl Page {
    /// From the result of `read_file` for the lines from `first` on.
    pub(crate) fn read(path: &str, result: &ToolResult, first: usize) -> Self {
        let text = content(result);
        let is_whole = first == 1 && !result.facts.partial;
        let ends_exactly = is_whole && result.text.ends_with(&text);
        let (is_missing, total_lines) = (result.facts.not_found, result.facts.total_lines);
        Self { path: path.into(), text, first, is_whole, is_missing, ends_exactly, pointed: None, total_lines }
    }

    pub(crate) fn lines(&self) -> Vec<&str> {
        self.text.lines().collect()
    }

    pub(crate) fn has_line(&self, number: usize) -> bool {
        (self.first..self.first + self.text.lines().count()).contains(&number)
    }

    pub(crate) fn part(&self, range: &Range<usize>) -> String {
        self.lines()[range.clone()].iter().flat_map(|line| [line, "\n"]).collect()
    }

    pub(crate) fn all(&self) -> Range<usize> {
        0..self.text.lines().count()
    }

    pub(crate) fn fits(&self, range: &Range<usize>, size: Size) -> bool {
        range.len() <= size.lines && self.part(range).len() <= size.bytes
    }

    pub(crate) fn pointed_line(&self) -> Option<&str> {
        self.text.lines().nth(self.pointed?.checked_sub(self.first)?)
    }

    /// The outermost function around the line. With no such line it is the last one, which the others mostly serve.
    pub(crate) fn function_at(&self, line: Option<usize>) -> Option<Function> {
        let lines = self.lines();
        let mut all: Vec<Range<usize>> = Vec::new();
        for at in (0..lines.len()).filter(|at| starts_a_function(lines[*at])) {
            all.extend(all.last().is_none_or(|outer| at >= outer.end).then(|| at..block_at(&lines, at).end));
        }
        let around = |function: &&Range<usize>| line.is_none_or(|line| function.contains(&line));
        let function = all.iter().rfind(around).or(all.iter().exactly_one().ok().filter(|_| self.pointed.is_none()))?;
        let mut is_in_docstring = false;
        let is_code = |at: &usize| {
            let quotes = lines[*at].matches("\"\"\"").count() + lines[*at].matches("'''").count();
            is_in_docstring ^= quotes % 2 == 1;
            !(is_in_docstring || quotes > 0 || is_blank(lines[*at]) || is_a_comment(lines[*at]))
        };
        let body = (function.start + 1..function.end).find(is_code)?;
        Some(Function { lines: function.clone(), body })
    }

    /// The line that was pointed to, or else that fits the terms best.
    pub(crate) fn anchor(&self, terms: &Terms) -> Option<usize> {
        if let Some(line) = self.pointed.filter(|line| self.has_line(*line)) {
            return Some(line - self.first);
        }
        let lines = self.lines();
        let terms = &terms.within(&lines);
        let found: Vec<_> = lines.iter().map(|line| terms.found_in(line)).collect();
        let score = |at: usize| {
            let above = found[at.saturating_sub(REACH)..at].iter().fold(0, |all, found| all | found);
            line_score(terms, lines[at]) + terms.weight_of(above & !found[at]) / 2.0
        };
        let scored = (0..lines.len()).rev().filter(|at| found[*at] != 0).map(|at| (score(at), at));
        scored.max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, at)| at)
    }

    /// All lines if they fit, else the largest whole block around the anchor that does.
    pub(crate) fn excerpt(&self, anchor: usize, size: Size) -> Option<Range<usize>> {
        let lines = self.lines();
        let fits = |range: &Range<usize>| self.fits(range, size);
        if fits(&self.all()) {
            return Some(self.all());
        }
        let anchor = anchor.min(lines.len() - 1);
        let anchor = (0..=anchor).rfind(|at| !is_blank(lines[*at])).unwrap_or(anchor);
        let paragraphs = (0..=indent(lines[anchor])).map(|depth| paragraph(&lines, anchor, depth));
        let windows = (0..=size.lines.min(12) / 2).rev();
        let windows = windows.map(|reach| anchor.saturating_sub(reach)..lines.len().min(anchor + reach + 1));
        let range = paragraphs.chain(windows).find(fits)?;
        Some(range.start..(anchor..range.end).rfind(|at| !is_blank(lines[*at])).unwrap_or(anchor) + 1)
    }

    /// Its text with `new` in place of these lines. It ends in a line break if it did before.
    pub(crate) fn with(&self, range: &Range<usize>, new: &str) -> String {
        let text = [self.part(&(0..range.start)), new.into(), self.part(&(range.end..self.lines().len()))].concat();
        let lacks_break = !self.text.is_empty() && !self.text.ends_with('\n');
        text.strip_suffix('\n').filter(|_| lacks_break).unwrap_or(&text).to_owned()
    }

    /// The arguments of `replace_in_file` that make it `new`: the changed lines, with enough around them to be unique.
    pub(crate) fn replacement(&self, new: &str) -> Value {
        let [old, new] = [&self.text, new].map(|text| text.split_inclusive('\n').collect::<Vec<_>>());
        let head = old.iter().zip(&new).take_while(|(a, b)| a == b).count();
        let tail = old[head..].iter().rev().zip(new[head..].iter().rev()).take_while(|(a, b)| a == b).count();
        let cut = |all: &[&str], more| all[head.saturating_sub(more)..all.len() - tail.saturating_sub(more)].concat();
        let is_unique = |part: &str| !part.is_empty() && self.text.find(part) == self.text.rfind(part);
        // What is unique in a page may not be so in its file.
        let more = (if self.is_whole { 1 } else { 5 }..old.len()).find(|more| is_unique(cut(&old, *more).trim_end()));
        let [before, after] = [&old, &new].map(|lines| cut(lines, more.unwrap_or(usize::MAX)));
        let without_breaks = before.strip_suffix('\n').zip(after.strip_suffix('\n')).filter(|_| !self.ends_exactly);
        let (before, after) = without_breaks.unwrap_or((&before, &after));
        json!({ "path": self.path, "old_string": before, "new_string": after })
    }
}

/// The lines around `anchor` that belong together at this depth: from one blank line to the next, not counting those
/// in deeper blocks.
fn paragraph(lines: &[&str], anchor: usize, depth: usize) -> Range<usize> {
    let starts = |at: &usize| {
        let (line, above) = (lines[*at], at.checked_sub(1).map(|above| lines[above]));
        let is_apart = above.is_none_or(|above| is_blank(above) || indent(above) < indent(line));
        !is_blank(line) && (indent(line) < depth || (indent(line) == depth && is_apart))
    };
    (0..=anchor).rfind(starts).unwrap_or(0)..(anchor + 1..lines.len()).find(starts).unwrap_or(lines.len())
}

#[cfg(test)]
mod tests {
    use super::*;

    impl Page {
        /// A whole file.
        pub(crate) fn new(path: &str, text: &str) -> Self {
            Self::read(path, &ToolResult::new("", text), 1)
        }
    }

    const SMALL: Size = Size { lines: 5, bytes: 200 };

    #[test]
    fn an_excerpt_is_the_block_that_the_request_is_about() {
        let code =
            "class A:\n    def one(self):\n        two()\n\n    def two(self):\n        a()\n\n        b()\n\nx = 1\n";
        let ini = "[web]\nport = 1\nhost = a\n\n[cache]\nport = 2\nhost = b\n";
        let cases = [(code, "fix two", Some(4..8)), (ini, "cache port", Some(4..7)), (ini, "nothing", None)];
        for (text, request, wanted) in cases {
            let page = Page::new("f", text);
            assert_eq!(page.anchor(&Terms::of(request)).and_then(|at| page.excerpt(at, SMALL)), wanted, "{request}");
        }
        assert_eq!(Page::new("f", &"long ".repeat(99)).excerpt(0, SMALL), None);
    }

    #[test]
    fn a_replacement_has_one_place_and_gives_the_new_text() {
        let mut random = fastrand::Rng::with_seed(7);
        let text = |random: &mut fastrand::Rng| -> String {
            (0..random.usize(1..12)).map(|_| ["a\n", "b\n", "\n", "ab\n"][random.usize(..4)]).collect()
        };
        for _ in 0..2000 {
            let page = Page::new("f", &(text(&mut random) + ["", "end"][random.usize(..2)]));
            let end = random.usize(..=page.lines().len());
            let new = page.with(&(random.usize(..=end)..end), &text(&mut random));
            let edit = page.replacement(&new);
            let [before, after] = ["old_string", "new_string"].map(|name| edit[name].as_str().unwrap());
            assert_eq!(page.text.find(before), page.text.rfind(before), "{page:?}");
            assert_eq!(page.text.replacen(before, after, 1), new);
        }
    }
}
