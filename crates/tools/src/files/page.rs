//! Taking a run of lines from a stream of any size, in bounded memory.

use std::io::{self, BufRead};

use agent_core::CancellationToken;
use agent_core::text::thousands;

use crate::support::decode_line;

/// Which lines are wanted.
#[derive(Clone, Copy)]
pub(super) struct Span {
    /// Counted from 1.
    pub(super) first: u64,
    pub(super) most_lines: u64,
    pub(super) most_bytes: usize,
    pub(super) longest_line: usize,
    /// Each line begins with its number and a tab.
    pub(super) numbered: bool,
}

#[derive(Default)]
pub(super) struct Page {
    pub(super) text: String,
    pub(super) lines: u64,
    pub(super) has_more: bool,
    pub(super) has_cut_lines: bool,
}

pub(super) fn take(mut source: impl BufRead, span: Span, abandoned: &CancellationToken) -> io::Result<Page> {
    const CUT_NOTE_ROOM: usize = 48;
    skip_lines(&mut source, span.first - 1, abandoned)?;
    let longest_line = span.longest_line.min(span.most_bytes.saturating_sub(CUT_NOTE_ROOM));
    let mut page = Page::default();
    while !source.fill_buf()?.is_empty() {
        let (bytes, left_out) = next_line(&mut source, longest_line, abandoned)?;
        let mut line = decode_line(&bytes);
        if left_out > 0 {
            line.truncate(line.floor_char_boundary(longest_line));
            line = format!("{} [… {} more bytes]\n", line.trim_end_matches('\u{fffd}'), thousands(left_out));
        } else if line.ends_with("\r\n") {
            line.remove(line.len() - 2);
        }
        if span.numbered {
            line.insert_str(0, &format!("{}\t", span.first + page.lines));
        }
        if page.lines == span.most_lines || (page.lines > 0 && page.text.len() + line.len() > span.most_bytes) {
            page.has_more = true;
            break;
        }
        page.text.push_str(&line);
        page.lines += 1;
        page.has_cut_lines |= left_out > 0;
    }
    Ok(page)
}

/// The number of the first line that ends in the mark with which [`take`] cuts one.
pub(super) fn cut_line(text: &str, is_the_files_own: impl Fn(&str) -> bool) -> Option<usize> {
    let is_cut = |line: &str| {
        let count = line.trim_end().strip_suffix(" more bytes]").and_then(|start| start.rsplit_once(" [… "));
        count.is_some_and(|(_, count)| count.chars().all(|c| c.is_ascii_digit() || c == ',')) && !is_the_files_own(line)
    };
    text.lines().position(is_cut).map(|index| index + 1)
}

/// Skips up to `most` lines, and says how many there were.
pub(super) fn skip_lines(source: &mut impl BufRead, most: u64, abandoned: &CancellationToken) -> io::Result<u64> {
    let (mut skipped, mut inside_line) = (0, false);
    while skipped < most {
        let chunk = fill(source, abandoned)?;
        if chunk.is_empty() {
            return Ok(skipped + u64::from(inside_line));
        }
        let wanted = usize::try_from(most - skipped).unwrap_or(usize::MAX);
        let ends = memchr::memchr_iter(b'\n', chunk).take(wanted);
        let (found, last_end) = ends.fold((0, 0), |(found, _), at| (found + 1, at + 1));
        let used = if found == wanted { last_end } else { chunk.len() };
        inside_line = last_end < used;
        skipped += found as u64;
        source.consume(used);
    }
    Ok(skipped)
}

/// The next line with its ending, or its first `longest` bytes and how many more it has.
fn next_line(source: &mut impl BufRead, longest: usize, abandoned: &CancellationToken) -> io::Result<(Vec<u8>, u64)> {
    let (mut line, mut left_out) = (Vec::new(), 0);
    loop {
        let chunk = fill(source, abandoned)?;
        let end = memchr::memchr(b'\n', chunk);
        let length = end.unwrap_or(chunk.len());
        let kept = length.min(longest - line.len());
        line.extend_from_slice(&chunk[..kept]);
        left_out += (length - kept) as u64;
        let is_last = end.is_some() || chunk.is_empty();
        source.consume(length + usize::from(end.is_some()));
        if is_last {
            line.extend((end.is_some() && left_out == 0).then_some(b'\n'));
            return Ok((line, left_out));
        }
    }
}

fn fill<'a>(source: &'a mut impl BufRead, abandoned: &CancellationToken) -> io::Result<&'a [u8]> {
    if abandoned.is_cancelled() { Err(io::Error::other("the read was stopped")) } else { source.fill_buf() }
}
