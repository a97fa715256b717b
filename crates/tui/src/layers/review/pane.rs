//! One item's diff in a review: its rows, and the lines that the keyboard can be on.

use std::ops::Range;
use std::path::Path;

use agent_core::{Block, Item};
use cxagent_client::diff::{self, LineKind, Part};

use super::notes::{ReviewNotes, Target};
use crate::draw::{Look, Row, blocks, code, hang, paragraph};

pub(super) struct Line {
    pub(super) rows: Range<usize>,
    /// Which of the item's hunks has it.
    pub(super) hunk: usize,
    pub(super) is_changed: bool,
    pub(super) target: Target,
}

pub(super) fn lay_out(item: &Item, notes: &ReviewNotes, width: usize, look: &Look) -> (Vec<Row>, Vec<Line>) {
    let theme = &look.theme;
    let (mut rows, mut lines) = (Vec::new(), Vec::new());
    if item.details.is_empty() {
        rows =
            paragraph("There are too many changes to load them all. Press d to print this diff.", theme.muted, width);
    }
    let mut hunks = 0;
    for block in &item.details {
        let Block::Diff(text) = block else {
            rows.extend(blocks::rows(std::slice::from_ref(block), width, look));
            continue;
        };
        let mut file = item.label.as_str();
        let parts = diff::parse(text);
        for part in &parts {
            match part {
                Part::File(name) if *name != item.label.trim_start_matches('/') => {
                    file = name;
                    rows.extend((!rows.is_empty()).then(Row::default));
                    rows.push(Row::of(file, theme.strong).cut(width));
                }
                Part::Text(text) => rows.extend(paragraph(text, theme.muted, width)),
                Part::Hunk(hunk) => {
                    let follows_hunk = lines.last().is_some_and(|last: &Line| last.target.file == file);
                    rows.extend(follows_hunk.then(|| Row::of("   ⋮", theme.muted)));
                    let drawn = crate::draw::diff::hunk_lines(hunk, code::language_of(Path::new(file)), width, look);
                    for (line, (number, own_rows)) in hunk.lines.iter().zip(drawn) {
                        let start = rows.len();
                        rows.extend(own_rows);
                        let Some(number) = number else { continue };
                        let is_removed = line.kind == LineKind::Removed;
                        let target = Target { file: file.into(), number, is_removed, code: line.text.into() };
                        if let Some(comment) = notes.comment(&target) {
                            let text = paragraph(&comment, theme.warning, width.saturating_sub(6));
                            rows.extend(hang(text, "    ✎ ", theme.warning));
                        }
                        let is_changed = line.kind != LineKind::Context;
                        lines.push(Line { rows: start..rows.len(), hunk: hunks, is_changed, target });
                    }
                    hunks += 1;
                }
                _ => {}
            }
        }
    }
    (rows, lines)
}

/// The lines that its diff adds and removes. `None` if it has none, or shows only the start.
pub(super) fn counts(item: &Item) -> Option<(usize, usize)> {
    let [Block::Diff(text)] = &item.details[..] else { return None };
    let kinds: Vec<_> = diff::hunks(text).flat_map(|hunk| hunk.lines).map(|line| line.kind).collect();
    let count = |wanted| kinds.iter().filter(|kind| **kind == wanted).count();
    (!kinds.is_empty()).then(|| (count(LineKind::Added), count(LineKind::Removed)))
}
