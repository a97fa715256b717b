//! Tables that fit any width: cells wrap, and where even that fails each row becomes a list.

use pulldown_cmark::Alignment;

use super::{Break, Look, Row};

const GAP: usize = 2;
const NARROWEST_COLUMN: usize = 8;
/// In a list a column's name is repeated for every row.
const LONGEST_NAME: usize = 200;

#[derive(Default)]
pub(super) struct Table {
    pub(super) header: Vec<Row>,
    pub(super) body: Vec<Vec<Row>>,
    pub(super) alignments: Vec<Alignment>,
}

impl Table {
    pub(super) fn rows(self, width: usize, look: &Look) -> Vec<Row> {
        let Some(widths) = self.widths(width) else { return self.lists(width, look) };
        let mut rows = Vec::new();
        if !self.header.is_empty() {
            let header: Vec<_> = self.header.iter().map(|cell| cell.clone().on(look.theme.strong)).collect();
            rows.extend(self.line(&header, &widths));
            let rule: Vec<_> = widths.iter().map(|width| "─".repeat(*width)).collect();
            rows.push(Row::default().behind(rule.join(&" ".repeat(GAP)), look.theme.faint));
        }
        rows.extend(self.body.iter().flat_map(|cells| self.line(cells, &widths)));
        rows
    }

    /// The widest columns give way first.
    fn widths(&self, width: usize) -> Option<Vec<usize>> {
        let widest =
            |column| self.body.iter().chain([&self.header]).filter_map(|cells| cells.get(column)).map(Row::width).max();
        let natural: Vec<usize> = (0_usize..).map_while(widest).collect();
        let room = width.checked_sub(GAP * natural.len().saturating_sub(1))?;
        let capped = |cap: usize| natural.iter().map(move |width| cap.min(*width));
        (NARROWEST_COLUMN..=room).rev().find(|cap| capped(*cap).sum::<usize>() <= room).map(|cap| capped(cap).collect())
    }

    fn line(&self, cells: &[Row], widths: &[usize]) -> Vec<Row> {
        let wrapped: Vec<_> =
            cells.iter().zip(widths).map(|(cell, width)| cell.clone().wrap(*width, Break::Words)).collect();
        let row = |index: usize| {
            let (mut row, mut start) = (Row::default(), 0);
            for (column, (parts, width)) in wrapped.iter().zip(widths).enumerate() {
                if let Some(part) = parts.get(index) {
                    let spare = width.saturating_sub(part.width());
                    let shift = match self.alignments.get(column) {
                        Some(Alignment::Right) => spare,
                        Some(Alignment::Center) => spare / 2,
                        _ => 0,
                    };
                    let gap = " ".repeat((start + shift).saturating_sub(row.width()));
                    row = row.with(gap, Default::default()).then(part.clone());
                }
                start += width + GAP;
            }
            row
        };
        (0..wrapped.iter().map(Vec::len).max().unwrap_or(0)).map(row).collect()
    }

    fn lists(self, width: usize, look: &Look) -> Vec<Row> {
        let name = |cell: Row| Row::of(cell.cut(LONGEST_NAME).text() + ": ", look.theme.muted);
        let names: Vec<_> = self.header.into_iter().map(name).collect();
        let mut rows = Vec::new();
        for cells in self.body {
            rows.extend((!rows.is_empty()).then(Row::default));
            for (column, cell) in cells.into_iter().enumerate() {
                rows.extend(names.get(column).cloned().unwrap_or_default().then(cell).wrap(width, Break::Words));
            }
        }
        rows
    }
}
