//! Unified diffs: numbered, highlighted, and with the changed part of a line marked.

use std::ops::Range;
use std::path::Path;

use cxagent_client::diff::{self, Hunk, Line, LineKind, Part};

use super::{Break, Look, Row, code};

/// The hunks of one file, or git's output for many.
pub(crate) fn rows(text: &str, path: Option<&Path>, width: usize, look: &Look) -> Vec<Row> {
    let theme = &look.theme;
    let mut language = path.map(code::language_of).unwrap_or_default();
    let mut rows = Vec::new();
    let mut follows_hunk = false;
    for part in diff::parse(text) {
        match &part {
            Part::Hunk(hunk) => {
                rows.extend(follows_hunk.then(|| Row::default().behind("   ⋮", theme.muted)));
                rows.extend(hunk_lines(hunk, language, width, look).into_iter().flat_map(|(_, rows)| rows));
            }
            Part::File(name) if path.is_none() => {
                language = code::language_of(Path::new(*name));
                rows.extend((!rows.is_empty()).then(Row::default));
                rows.extend(Row::of(*name, theme.strong).wrap(width, Break::Anywhere));
            }
            Part::Text(line) => rows.extend(Row::of(*line, theme.muted).wrap(width, Break::Words)),
            _ => {}
        }
        follows_hunk = matches!(part, Part::Hunk(_));
    }
    rows
}

/// For each line of the hunk, its number and its rows. A removed line has its number in the old file.
pub(crate) fn hunk_lines(hunk: &Hunk<'_>, language: &str, width: usize, look: &Look) -> Vec<(Option<u64>, Vec<Row>)> {
    let theme = &look.theme;
    let language = if theme.has_grounds() { language } else { "" };
    let numbered = |start: u32, has: fn(LineKind) -> bool| {
        let lines = hunk.lines.iter().filter(|line| has(line.kind));
        let text: String = lines.flat_map(|line| [line.text, "\n"]).collect();
        (u64::from(start)..).zip(code::lines(language, &text, look))
    };
    let mut old = numbered(hunk.old_start, LineKind::is_old);
    let mut new = numbered(hunk.new_start, LineKind::is_new);
    let digits = (hunk.old_start.max(hunk.new_start) as usize + hunk.lines.len()).to_string().len().max(3);
    let mut lines = Vec::new();
    for (line, partner) in hunk.lines.iter().zip(partners(&hunk.lines)) {
        let before = line.kind.is_old().then(|| old.next()).flatten();
        let after = line.kind.is_new().then(|| new.next()).flatten();
        let Some((number, mut row)) = after.or(before) else {
            lines.push((None, vec![Row::default().behind(format!("{:digits$}  {}", "", line.text), theme.muted)]));
            continue;
        };
        let (sign, ink, [ground, words]) = match line.kind {
            LineKind::Added => ('+', theme.good, theme.added),
            LineKind::Removed => ('-', theme.bad, theme.removed),
            _ => (' ', theme.muted, [theme.text; 2]),
        };
        if let Some(range) = partner.and_then(|other| changed_part(line.text, other)) {
            row = row.marked(range, words);
        }
        let ground = if theme.has_grounds() || sign == ' ' { ground } else { ink };
        let with_gutter = |row: Row| {
            let number = if row.continues { String::new() } else { number.to_string() };
            row.behind(format!("{number:>digits$} {sign} "), ink).padded(width).on(ground)
        };
        let wrapped = row.wrap(width.saturating_sub(digits + 3), Break::Words);
        lines.push((Some(number), wrapped.into_iter().map(with_gutter).collect()));
    }
    lines
}

/// For each line, the one that it replaces or that replaces it, where as many were added as removed.
fn partners<'a>(lines: &[Line<'a>]) -> Vec<Option<&'a str>> {
    let runs: Vec<_> = lines.chunk_by(|a, b| a.kind == b.kind).collect();
    let replaces = |old: &[Line<'_>], new: &[Line<'_>]| {
        old[0].kind == LineKind::Removed && new[0].kind == LineKind::Added && old.len() == new.len()
    };
    let mut partners = Vec::new();
    for (index, run) in runs.iter().enumerate() {
        let after = runs.get(index + 1).filter(|next| replaces(run, next));
        let other = after.or(runs[..index].last().filter(|before| replaces(before, run)));
        partners.extend((0..run.len()).map(|line| other.map(|other| other[line].text)));
    }
    partners
}

/// The bytes of `line` between what it shares with `other` at both ends, unless they share little.
fn changed_part(line: &str, other: &str) -> Option<Range<usize>> {
    let same = |(a, b): (char, char)| (a == b).then(|| a.len_utf8());
    let start: usize = line.chars().zip(other.chars()).map_while(same).sum();
    let end: usize = line[start..].chars().rev().zip(other[start..].chars().rev()).map_while(same).sum();
    let shared = line[..start].trim_start().len() + end;
    (shared * 3 >= line.trim_start().len()).then_some(start..line.len() - end)
}
