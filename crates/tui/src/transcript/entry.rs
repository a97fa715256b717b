//! One item of the conversation, and its rows.

use std::borrow::Cow;

use agent_core::text::{count, thousands};
use agent_core::{Compaction, Input, Level, Notice};
use cxagent_client::{Call, Item, ItemId, Transcript, Worker};

use super::archive::Archive;
use super::call::{self, INDENT};
use super::folds::{self, Folds};
use super::{footer, worker};
use crate::draw::markdown::{self, Seam};
use crate::draw::{Look, Row, Stamp, TICK_MILLIS, blocks, hang, paragraph};

/// A longer message of the user's is folded to this much.
const USER_LINES: usize = 12;
const USER_BYTES: usize = 2000;

/// An item of a conversation, with all that it takes to draw it.
#[derive(Clone, Copy)]
pub(super) struct ItemView<'a> {
    pub(super) items: &'a Transcript,
    pub(super) archive: &'a Archive,
    pub(super) folds: &'a Folds,
    /// The worker in whose conversation it is.
    pub(super) owner: Option<usize>,
    pub(super) index: usize,
}

impl<'a> ItemView<'a> {
    fn id(self) -> ItemId {
        item_id(self.owner, self.index)
    }

    pub(super) fn item(self) -> &'a Item {
        self.items.item(self.id())
    }

    pub(super) fn worker(self) -> Option<&'a Worker> {
        self.items.worker_at(self.id())
    }

    /// The call that it is, or that started its worker.
    pub(super) fn call(self) -> Option<Cow<'a, Call>> {
        match self.item() {
            Item::Call(call) => Some(self.archive.whole(self.id(), call)),
            _ => self.items.call(self.worker()?.call?).map(Cow::Borrowed),
        }
    }

    /// It has no rows.
    pub(super) fn is_blank(self) -> bool {
        self.has_no_content() || self.folds.hides(self.index)
    }

    pub(super) fn has_no_content(self) -> bool {
        match self.item() {
            Item::Reasoning { text, .. } | Item::Reply(text) => text.trim_start().is_empty(),
            Item::TurnEnd(report) => footer::is_blank(report),
            Item::User(_) | Item::Call(_) | Item::Worker(_) | Item::Notice(_) | Item::View(_) | Item::Compacted(_) => {
                false
            }
            _ => true,
        }
    }

    pub(super) fn opens(self) -> bool {
        match self.item() {
            Item::User(input) => opening(&input.text).len() < input.text.len(),
            Item::TurnEnd(report) => footer::opens(report),
            _ => self.is_row(),
        }
    }

    /// It stands right under `above`, with no empty row between them.
    pub(super) fn joins(self, above: Self) -> bool {
        (self.is_row() && above.is_row()) || matches!((self.item(), above.item()), (Item::Notice(_), Item::Notice(_)))
    }

    /// Its text as it was written, for copying and searching.
    pub(super) fn source(self) -> String {
        match self.item() {
            _ if let Some(worker) = self.worker() => worker::source(worker, self.call().as_deref()),
            Item::User(Input { text, .. }) | Item::Notice(Notice { text, .. }) => text.clone(),
            Item::Reasoning { text, .. } | Item::Reply(text) => text.clone(),
            Item::Call(call) => call::source(&self.archive.whole(self.id(), call)),
            Item::View(view) => view.to_string(),
            Item::Compacted(compaction) => compacted(compaction),
            Item::TurnEnd(report) => footer::source(report),
            _ => String::new(),
        }
    }

    fn is_row(self) -> bool {
        matches!(self.item(), Item::Call(_) | Item::Worker(_) | Item::Reasoning { .. })
    }

    /// The calls that its row stands for, if it is that of a folded run.
    fn folded_calls(self) -> Option<Vec<&'a Call>> {
        let hidden = self.folds.led_by(self.index)?.filter(|index| !self.folds.is_exception(*index));
        Some(hidden.filter_map(|index| self.items.call(item_id(self.owner, index))).collect())
    }

    fn moves(self) -> bool {
        match self.item() {
            _ if let Some(calls) = self.folded_calls() => calls.iter().any(|call| call.end.is_none()),
            _ if self.worker().is_some_and(|worker| worker.end.is_none()) => true,
            Item::Reasoning { is_live, .. } => *is_live,
            Item::Call(call) => call.end.is_none(),
            _ => false,
        }
    }

    fn rows(self, open: bool, width: usize, look: &Look) -> Vec<Row> {
        let theme = &look.theme;
        let inner = width.saturating_sub(2);
        match self.item() {
            _ if self.is_blank() => Vec::new(),
            _ if let Some(worker) = self.worker() => worker::rows(worker, self.call().as_deref(), open, width, look),
            Item::User(input) => user(input, open, width, look),
            Item::Reasoning { text, is_live } => reasoning(text.trim(), *is_live, open, width, look),
            Item::Reply(text) => markdown::rows(text, width, look),
            Item::Call(call) if let Some(calls) = self.folded_calls() => {
                let mut rows = under_head(folds::head(&calls, inner, look), Vec::new(), false, look);
                if self.folds.is_exception(self.index) {
                    rows.extend(call::rows(&self.archive.whole(self.id(), call), open, width, look));
                }
                rows
            }
            Item::Call(call) => call::rows(&self.archive.whole(self.id(), call), open, width, look),
            Item::Notice(notice) => {
                let (mark, style) = match notice.level {
                    Level::Error => ("✗ ", theme.bad),
                    Level::Warning => ("! ", theme.warning),
                    _ => ("· ", theme.muted),
                };
                hang(paragraph(&notice.text, style, inner), mark, style)
            }
            Item::View(view) => {
                let mut rows = paragraph(&view.title, theme.accent.bold(), inner);
                rows.extend(blocks::rows(&view.blocks, inner, look));
                rows.into_iter().map(|row| row.behind("│ ", theme.faint)).collect()
            }
            Item::Compacted(compaction) => {
                hang(paragraph(&compacted(compaction), theme.muted, inner), "≡ ", theme.muted)
            }
            Item::TurnEnd(report) => footer::rows(report, open, width, look),
            _ => Vec::new(),
        }
    }
}

pub(super) fn item_id(worker: Option<usize>, index: usize) -> ItemId {
    let mut id = ItemId::main(index);
    id.worker = worker;
    id
}

fn compacted(compaction: &Compaction) -> String {
    let how = if compaction.summarised { "Summarised the earlier conversation" } else { "Shortened old results" };
    format!("{how}: {} → {} tokens", thousands(compaction.before), thousands(compaction.after))
}

/// What a closed message shows.
pub(super) fn opening(text: &str) -> &str {
    let lines = text.match_indices('\n').nth(USER_LINES - 1).map_or(text.len(), |(end, _)| end);
    &text[..text.floor_char_boundary(lines.min(USER_BYTES))]
}

fn user(input: &Input, open: bool, width: usize, look: &Look) -> Vec<Row> {
    let (theme, inner) = (&look.theme, width.saturating_sub(3));
    let shown = if open { &input.text } else { opening(&input.text) };
    let mut rows = paragraph(shown, if theme.has_grounds() { theme.text } else { theme.strong }, inner);
    if let hidden @ 1.. = input.text[shown.len()..].trim_start().lines().count() {
        rows.push(Row::default().behind(format!("▸ {}", count(hidden as u64, "more line")), theme.muted));
    }
    rows.extend(
        input.attachments.iter().map(|attached| Row::of(format!("+ {}", attached.name), theme.muted).cut(inner)),
    );
    hang(rows, "› ", theme.accent.bold()).into_iter().map(|row| row.padded(width).on(theme.surface)).collect()
}

fn reasoning(text: &str, live: bool, open: bool, width: usize, look: &Look) -> Vec<Row> {
    let style = look.theme.muted.italic();
    let (mark, label) = if live { (look.spinner(), "Thinking") } else { ("∴", "Thought") };
    let glimpse =
        if live { text.lines().next_back() } else { text.lines().next() }.filter(|_| !open).unwrap_or_default();
    // While it arrives, the end of the line is what is new.
    let room = if live { width.saturating_sub(15) } else { usize::MAX };
    let glimpse = &glimpse[glimpse.ceil_char_boundary(glimpse.len().saturating_sub(room))..];
    let glimpse = glimpse[..glimpse.floor_char_boundary(4 * width)].trim_matches('*');
    let head = Row::of(format!("{label} "), look.theme.muted).with(glimpse, style);
    let mut rows = vec![head.behind(format!("{} {mark} ", arrow(open)), look.theme.muted).cut(width)];
    if open {
        rows.extend(paragraph(text, style, width.saturating_sub(4)).into_iter().map(|row| row.indented(4)));
    }
    rows
}

fn arrow(open: bool) -> &'static str {
    if open { "▾" } else { "▸" }
}

/// The rows of a call or a worker.
pub(super) fn under_head(head: Row, body: Vec<Row>, open: bool, look: &Look) -> Vec<Row> {
    let head = head.behind(format!("{} ", arrow(open)), look.theme.muted);
    [head].into_iter().chain(body.into_iter().map(|row| row.indented(INDENT))).collect()
}

/// An item's rows, as they were last laid out.
#[derive(Default)]
pub(super) struct Layout {
    rows: Vec<Row>,
    stamp: Option<Stamp>,
    /// The rows start with an empty one.
    gap: bool,
    /// The tick that the rows show, if they move.
    tick: u64,
    /// A reply has grown since its rows were made, and only those after the seam are void.
    grown: bool,
    seam: Seam,
    /// The frame that last needed them.
    pub(super) frame: u64,
}

impl Layout {
    pub(super) fn void(&mut self) {
        self.stamp = None;
    }

    pub(super) fn grow(&mut self) {
        self.grown = true;
    }

    /// The row that is its first with any text.
    pub(super) fn head(&self) -> usize {
        usize::from(self.gap)
    }

    pub(super) fn rows(&mut self, item: ItemView<'_>, open: bool, gap: bool, width: usize, look: &Look) -> &[Row] {
        let tick = if item.moves() { look.now / TICK_MILLIS } else { 0 };
        let stamp = self.stamp.filter(|stamp| stamp.fits(width, look) && (self.gap, self.tick) == (gap, tick));
        if !self.grown && stamp.is_some_and(|stamp| stamp.is_fresh(width, look)) {
            return &self.rows;
        }
        if stamp.is_none() {
            self.seam = Seam::default();
        }
        self.rows.truncate(if self.seam.row == 0 { 0 } else { self.head() + self.seam.row });
        self.rows.extend((gap && self.rows.is_empty()).then(Row::default));
        let ((rows, seam), stamp) = look.stamped(width, || match item.item() {
            Item::Reply(text) => markdown::growing(&text[self.seam.offset..], width, look),
            _ => (item.rows(open, width, look), Seam::default()),
        });
        self.rows.extend(rows);
        if stamp.is_final() {
            self.seam = Seam { offset: self.seam.offset + seam.offset, row: self.seam.row + seam.row };
        }
        (self.stamp, self.gap, self.tick, self.grown) = (Some(stamp), gap, tick, false);
        &self.rows
    }
}
