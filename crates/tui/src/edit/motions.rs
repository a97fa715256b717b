//! Vim's motions and text objects, as places in a buffer.

use std::ops::Range;

use super::buffer::{TextBuffer, is_word};

/// How much of the text between the caret and a motion's end an operator takes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Reach {
    Exclusive,
    Inclusive,
    Lines,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Class {
    Space,
    Word,
    Other,
}

/// The keys begin a motion or a text object that needs one more.
pub(super) fn is_unfinished(keys: &str) -> bool {
    matches!(keys, "" | "g" | "f" | "F" | "t" | "T")
}

/// Where these keys lead, `count` times. `None` if they are no motion, or it fails.
pub(super) fn motion(buffer: &TextBuffer, keys: &str, count: Option<usize>) -> Option<(usize, Reach)> {
    let (text, caret, line) = (buffer.text(), buffer.caret(), buffer.line());
    let times = count.unwrap_or(1);
    let repeated = |step: &dyn Fn(usize) -> usize| (0..times).fold(caret, |at, _| step(at));
    let is_big = keys.starts_with(char::is_uppercase);
    let numbered_line = |number: usize| text.split_inclusive('\n').take(number - 1).map(str::len).sum();
    Some(match keys {
        "h" => (repeated(&|at| buffer.before(at)).max(line.start), Reach::Exclusive),
        "l" | " " => (repeated(&|at| buffer.after(at)).min(line.end), Reach::Exclusive),
        "j" if line.end < text.len() => (repeated(&|at| (buffer.line_at(at).end + 1).min(text.len())), Reach::Lines),
        "k" if line.start > 0 => (repeated(&|at| buffer.line_at(at).start.saturating_sub(1)), Reach::Lines),
        "0" => (line.start, Reach::Exclusive),
        "^" => (first_word(buffer, caret), Reach::Exclusive),
        "$" => (line.end, Reach::Exclusive),
        "w" | "W" => {
            (repeated(&|at| skip(buffer, run_end(buffer, at, is_big), Class::Space, is_big)), Reach::Exclusive)
        }
        "e" | "E" => {
            let end = |at| buffer.before(run_end(buffer, skip(buffer, buffer.after(at), Class::Space, is_big), is_big));
            (repeated(&end).max(caret), Reach::Inclusive)
        }
        "b" | "B" => {
            let start = |at: usize| run_start(buffer, buffer.before(text[..at].trim_end().len()), is_big);
            (repeated(&start), Reach::Exclusive)
        }
        "gg" => (first_word(buffer, numbered_line(times)), Reach::Lines),
        "G" => (first_word(buffer, count.map_or(text.len(), numbered_line)), Reach::Lines),
        _ => return find(buffer, keys, times),
    })
}

fn find(buffer: &TextBuffer, keys: &str, times: usize) -> Option<(usize, Reach)> {
    let (text, line) = (buffer.text(), buffer.line());
    let (kind, wanted) = keys.split_at_checked(1).filter(|(_, wanted)| !wanted.is_empty())?;
    let start = buffer.after(buffer.caret()).min(line.end);
    let ahead = || text[start..line.end].match_indices(wanted).nth(times - 1).map(|(at, _)| start + at);
    let behind =
        || text[line.start..buffer.caret()].rmatch_indices(wanted).nth(times - 1).map(|(at, _)| line.start + at);
    Some(match kind {
        "f" => (ahead()?, Reach::Inclusive),
        "t" => (buffer.before(ahead()?), Reach::Inclusive),
        "F" => (behind()?, Reach::Exclusive),
        "T" => (buffer.after(behind()?), Reach::Exclusive),
        _ => return None,
    })
}

/// Such as `iw` or `a(`.
pub(super) fn text_object(buffer: &TextBuffer, keys: &str) -> Option<Range<usize>> {
    let (text, caret) = (buffer.text(), buffer.caret());
    let (extent, kind) = keys.split_at_checked(1).filter(|(extent, _)| matches!(*extent, "i" | "a"))?;
    let (open, close) = match kind {
        "w" | "W" => {
            let word = run_start(buffer, caret, kind == "W")..run_end(buffer, caret, kind == "W");
            let after = text[word.end..].len() - text[word.end..].trim_start_matches(' ').len();
            return Some(match extent {
                "i" => word,
                _ if after > 0 => word.start..word.end + after,
                _ => text[..word.start].trim_end_matches(' ').len()..word.end,
            });
        }
        "(" | ")" | "b" => brackets(text, caret, b'(', b')')?,
        "[" | "]" => brackets(text, caret, b'[', b']')?,
        "{" | "}" | "B" => brackets(text, caret, b'{', b'}')?,
        "\"" | "'" | "`" => {
            let line = buffer.line();
            let quotes: Vec<_> = text[line.clone()].match_indices(kind).map(|(at, _)| line.start + at).collect();
            quotes.as_chunks().0.iter().find(|[_, close]| *close >= caret).map(|[open, close]| (*open, *close))?
        }
        _ => return None,
    };
    Some(if extent == "i" { open + 1..close } else { open..close + 1 })
}

/// The innermost pair around the caret.
fn brackets(text: &str, caret: usize, opening: u8, closing: u8) -> Option<(usize, usize)> {
    let mut open = Vec::new();
    text.bytes().enumerate().find_map(|(at, byte)| {
        open.extend((byte == opening).then_some(at));
        let start = if byte == closing { open.pop()? } else { return None };
        (start..=at).contains(&caret).then_some((start, at))
    })
}

/// The first character of the line at `offset` that is no space.
pub(super) fn first_word(buffer: &TextBuffer, offset: usize) -> usize {
    let line = buffer.line_at(offset);
    line.end - buffer.text()[line].trim_start().len()
}

/// The end of the word, the punctuation or the spaces at `offset`.
pub(super) fn run_end(buffer: &TextBuffer, offset: usize, is_big: bool) -> usize {
    skip(buffer, offset, class(buffer, offset, is_big), is_big)
}

fn run_start(buffer: &TextBuffer, mut offset: usize, is_big: bool) -> usize {
    let own = class(buffer, offset, is_big);
    while offset > 0 && class(buffer, buffer.before(offset), is_big) == own {
        offset = buffer.before(offset);
    }
    offset
}

fn skip(buffer: &TextBuffer, mut offset: usize, skipped: Class, is_big: bool) -> usize {
    while offset < buffer.text().len() && class(buffer, offset, is_big) == skipped {
        offset = buffer.after(offset);
    }
    offset
}

fn class(buffer: &TextBuffer, offset: usize, is_big: bool) -> Class {
    match &buffer.text()[offset..] {
        rest if rest.is_empty() || rest.starts_with(char::is_whitespace) => Class::Space,
        rest if is_big || is_word(rest) => Class::Word,
        _ => Class::Other,
    }
}
