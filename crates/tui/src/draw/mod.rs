//! Turning text into rows, and rows into cells.

pub(crate) mod blocks;
mod canvas;
mod cells;
pub(crate) mod code;
pub(crate) mod diff;
mod highlight;
pub(crate) mod markdown;
mod row;
mod table;

use std::path::{Path, PathBuf};

use agent_core::SlashSpec;
use cxagent_client::words::Tone;
pub(crate) use cxagent_client::words::{dotted, size};

pub(crate) use canvas::{Canvas, inset, line, window};
pub(crate) use cells::{Break, cells, grapheme_cells, row_starts};
pub(crate) use highlight::{Grammars, Highlighter, LONGEST_LINE, Progress, Token, Tokens};
pub(crate) use row::{Row, hang, paragraph};

use crate::keys::{Action, Keymap};
use crate::theme::Theme;

/// How often whatever moves is drawn again.
pub(crate) const TICK_MILLIS: u64 = 100;

/// What every part needs to draw itself.
pub(crate) struct Look {
    pub(crate) theme: Theme,
    pub(crate) keys: Keymap,
    pub(crate) highlighter: Highlighter,
    /// Paths are shown relative to it.
    pub(crate) folder: PathBuf,
    /// The session's slash commands, so that nothing offers one that is not there.
    pub(crate) commands: Vec<SlashSpec>,
    /// The ids of the background jobs that are running.
    pub(crate) jobs: Vec<String>,
    pub(crate) now: u64,
    /// A question is open, and nothing moves until it is answered.
    pub(crate) is_still: bool,
    /// Goes up when all rows that were laid out are void.
    pub(crate) edition: u64,
}

/// What some rows were laid out for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Stamp {
    pub(crate) width: usize,
    edition: u64,
    /// They lack highlighting that was on its way; this many results had arrived then.
    awaiting: Option<u64>,
}

impl Stamp {
    pub(crate) fn fits(self, width: usize, look: &Look) -> bool {
        (self.width, self.edition) == (width, look.edition)
    }

    pub(crate) fn is_fresh(self, width: usize, look: &Look) -> bool {
        self.fits(width, look) && self.awaiting.is_none_or(|arrived| arrived == look.highlighter.arrived())
    }

    pub(crate) fn is_final(self) -> bool {
        self.awaiting.is_none()
    }
}

/// Rows that are laid out again only when they have to be.
#[derive(Default)]
pub(crate) struct Cached {
    pub(crate) rows: Vec<Row>,
    stamp: Option<Stamp>,
}

impl Cached {
    pub(crate) fn get(&mut self, width: usize, look: &Look, lay_out: impl FnOnce() -> Vec<Row>) -> &[Row] {
        if !self.stamp.is_some_and(|stamp| stamp.is_fresh(width, look)) {
            let (rows, stamp) = look.stamped(width, lay_out);
            *self = Self { rows, stamp: Some(stamp) };
        }
        &self.rows
    }
}

impl Look {
    pub(crate) fn stamped<T>(&self, width: usize, lay_out: impl FnOnce() -> T) -> (T, Stamp) {
        let (misses, arrived) = (self.highlighter.misses(), self.highlighter.arrived());
        let laid_out = lay_out();
        let awaiting = (self.highlighter.misses() != misses).then_some(arrived);
        (laid_out, Stamp { width, edition: self.edition, awaiting })
    }

    pub(crate) fn has_command(&self, name: &str) -> bool {
        self.commands.iter().any(|command| command.name == name)
    }

    pub(crate) fn spinner(&self) -> &'static str {
        const FRAMES: [&str; 10] = ["⠋", "⠙", "⠹", "⠸", "⠼", "⠴", "⠦", "⠧", "⠇", "⠏"];
        if self.is_still { "●" } else { FRAMES[(self.now / TICK_MILLIS) as usize % FRAMES.len()] }
    }

    pub(crate) fn since(&self, start: u64) -> String {
        cxagent_client::words::elapsed(start, self.now)
    }

    pub(crate) fn path(&self, path: &Path) -> String {
        let inside = path.strip_prefix(&self.folder).ok().filter(|rest| !rest.as_os_str().is_empty());
        inside.unwrap_or(path).display().to_string()
    }

    pub(crate) fn style(&self, tone: Tone) -> ratatui::style::Style {
        match tone {
            Tone::Good => self.theme.good,
            Tone::Warning => self.theme.warning,
            Tone::Bad => self.theme.bad,
            _ => self.theme.muted,
        }
    }

    pub(crate) fn hint(&self, action: Action, what: &'static str) -> Hint {
        (self.keys.name(action), what)
    }

    /// As many of the hints as fit.
    pub(crate) fn hints(&self, hints: &[Hint], width: usize) -> Row {
        let mut row = Row::default();
        for (key, what) in hints.iter().filter(|(key, _)| !key.is_empty()) {
            let gap = if row.is_empty() { "" } else { "  " };
            if row.width() + gap.len() + cells(key) + 1 + cells(what) <= width {
                row = row.with(format!("{gap}{key}"), self.theme.text).with(format!(" {what}"), self.theme.muted);
            }
        }
        row
    }

    /// A bar of `width` cells, filled to `share` of one.
    pub(crate) fn bar(&self, share: f64, width: usize, style: ratatui::style::Style) -> Row {
        let filled = ((share * width as f64).ceil() as usize).min(width);
        // Squares, unlike full blocks, keep the bars of a chart apart.
        Row::of("■".repeat(filled), style).with("·".repeat(width - filled), self.theme.faint)
    }
}

/// A key, and what it does.
pub(crate) type Hint = (String, &'static str);
