//! The headings of Markdown, and the keys of settings files.

use super::{Found, Kind};

/// A larger file holds data, and nobody looks up its keys.
const LARGEST_SETTINGS: usize = 128 << 10;

fn lines_with_offsets(text: &str) -> impl Iterator<Item = (usize, &str)> {
    text.split_inclusive('\n').scan(0, |next, line| {
        let at = std::mem::replace(next, *next + line.len());
        Some((at, line.trim_end()))
    })
}

/// Declarations that last until one of their level or a lower one begins.
#[derive(Default)]
struct Levels {
    found: Vec<Found>,
    /// The level and the index of each that has not ended.
    open: Vec<(usize, usize)>,
}

impl Levels {
    fn close(&mut self, level: usize, at: usize) {
        while let Some((_, index)) = self.open.pop_if(|(open, _)| *open >= level) {
            self.found[index].bytes.end = at;
        }
    }

    fn begin(&mut self, level: usize, at: usize, name: &str, kind: Kind) {
        self.close(level, at);
        self.open.push((level, self.found.len()));
        self.found.push(Found { name: name.to_owned(), kind, name_at: at, bytes: at..at });
    }

    fn finish(mut self, text: &str) -> Vec<Found> {
        self.close(0, text.len());
        self.found
    }
}

pub(super) fn headings(text: &str) -> Vec<Found> {
    let mut levels = Levels::default();
    let mut fence = None;
    let mut above: Option<(usize, &str)> = None;
    for (at, line) in lines_with_offsets(text) {
        let run = |mark: char| {
            &line.trim_start()[..line.trim_start().len() - line.trim_start().trim_start_matches(mark).len()]
        };
        let paragraph = above.take();
        let marks = run('#').len();
        if let Some(open) = fence {
            fence = fence.filter(|_| !line.trim_start().starts_with(open));
        } else if at == 0 && line == "---" {
            fence = Some(line);
        } else if let Some(open) = [run('`'), run('~')].into_iter().find(|run| run.len() >= 3) {
            fence = Some(open);
        } else if line.starts_with('#') && marks <= 6 && line[marks..].starts_with([' ', '\t']) {
            levels.begin(marks, at, line[marks..].trim_end_matches(" #").trim(), Kind::Section);
        } else if let Some((start, title)) = paragraph
            && let Some(level) = ['=', '-'].iter().position(|mark| line.len() > 1 && run(*mark) == line)
        {
            levels.begin(level + 1, start, title, Kind::Section);
        } else if line.starts_with(char::is_alphanumeric) {
            above = Some((at, line));
        }
    }
    levels.finish(text)
}

pub(super) fn settings(text: &str) -> Vec<Found> {
    let mut levels = Levels::default();
    let is_key = |key: &&str| {
        key.starts_with(|c: char| c.is_alphabetic() || c == '_')
            && key.chars().all(|c| c.is_alphanumeric() || "_-.".contains(c))
    };
    for (at, line) in lines_with_offsets(text).take_while(|_| text.len() <= LARGEST_SETTINGS) {
        let content = line.trim_start();
        let level = 1 + line.len() - content.len();
        let table = line.strip_prefix('[').and_then(|rest| rest.strip_suffix(']'));
        let pair = content.split_once(['=', ':']).filter(|(_, value)| !value.starts_with("//"));
        if let Some(table) = table.map(|name| name.trim_matches(['[', ']'])).filter(is_key) {
            levels.begin(0, at, table, Kind::Section);
        } else if let Some(key) = pair.map(|(key, _)| key.trim_end().trim_matches('"')).filter(is_key) {
            levels.begin(level, at, key, Kind::Variable);
        } else if content.starts_with([']', '}']) {
            levels.close(level + 1, at);
            levels.close(level, at + line.len());
        } else if !content.is_empty() {
            // A list may be as far left as its key.
            levels.close(level + usize::from(content.starts_with('-')), at);
        }
    }
    levels.finish(text)
}
