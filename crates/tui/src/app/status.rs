//! The last row: mode, model, context and speed, or the keys of whatever is open.

use agent_core::Mode;
use agent_core::text::{count, headline, thousands};
use ratatui::layout::Rect;

use super::App;
use crate::draw::{Canvas, Row};
use crate::keys::Action;

impl App {
    pub(super) fn draw_status(&self, canvas: &mut Canvas, area: Rect) {
        let (look, theme, width) = (&self.look, &self.look.theme, usize::from(area.width));
        let urgent = match (&self.flash, self.layers.waiting()) {
            (Some(flash), _) => Row::of(&flash.text, theme.accent.bold()),
            (None, 0) => Row::default(),
            (None, waiting) => Row::of(format!("{} waiting", count(waiting as u64, "question")), theme.warning.bold()),
        };
        let room = width.saturating_sub(if urgent.is_empty() { 0 } else { urgent.width() + 2 });
        let left = match self.layers.top() {
            Some(_) if self.is_guarded() => self.held_keys(),
            Some(_) if self.waits_for_focus() => {
                self.draft_end(&format!("{} to answer. ", look.keys.name(Action::Complete)))
            }
            Some(top) => look.hints(&top.layer.hints(look), room),
            None => self.figures(room),
        };
        let spare = width.saturating_sub(left.width() + 3);
        let right = match self.layers.top() {
            _ if !urgent.is_empty() => urgent,
            Some(_) => self.figures(spare),
            None => {
                let plugins = look.has_command("plugins").then(|| look.hint(Action::Plugins, "plugins"));
                look.hints(&[look.hint(Action::Help, "help")].into_iter().chain(plugins).collect::<Vec<_>>(), spare)
            }
        };
        let right = if right.width() <= spare || room < width { right } else { Row::default() };
        canvas.row(area, &left.cut(room).spread(right, width));
    }

    fn held_keys(&self) -> Row {
        if !self.guard.was_typing(self.look.now) {
            return Row::of("One moment…", self.look.theme.muted);
        }
        self.draft_end(&format!("Pause, then {} to answer. ", self.look.keys.name(Action::Complete)))
    }

    /// Where the keys go, while a question covers the draft.
    fn draft_end(&self, advice: &str) -> Row {
        let (theme, typed) = (&self.look.theme, self.composer.field.before_caret());
        let end = &typed[typed.ceil_char_boundary(typed.len().saturating_sub(24))..];
        Row::of(advice, theme.warning).with("Draft: ", theme.muted).with(headline(end, 24), theme.text)
    }

    /// Where room is short, the least needed go first.
    fn figures(&self, width: usize) -> Row {
        let (theme, status) = (&self.look.theme, &self.session.status);
        if !self.session.is_live {
            return Row::default();
        }
        let mode = match status.mode {
            Mode::Bypass => theme.bad.bold(),
            Mode::Plan | Mode::DontAsk => theme.warning,
            Mode::AlwaysAsk => theme.text,
            _ => theme.accent,
        };
        let model = &status.model;
        let name = if model.name == model.model || model.name.contains(&model.model) { "" } else { &model.name };
        let window = model.window.map(|window| format!("/{}", thousands(window))).unwrap_or_default();
        let speed = status.tokens_per_second.map(|speed| format!("{speed:.0} tok/s")).unwrap_or_default();
        let context = match (model.guided, model.model.is_empty()) {
            (true, _) => String::new(),
            (false, true) => window,
            (false, false) => format!("{}{window}", thousands(status.context)),
        };
        let spend = status.ledger.total();
        let cost = cxagent_client::words::cost(spend.cost, spend.unpriced);
        let vim = self.composer.vim.as_ref().map_or("", |vim| if vim.is_normal { "NORMAL" } else { "INSERT" });
        let parts = [
            (0, " · ", vim.to_owned(), theme.strong),
            (0, " · ", status.mode.to_string(), mode),
            (1, " · ", status.badges.join(" · "), theme.warning),
            (5, " · ", name.to_owned(), theme.muted),
            (0, " · ", model.model.clone(), theme.text),
            (3, " ", model.thinking.clone().unwrap_or_default(), theme.muted),
            (1, " · ", if model.guided { "guided" } else { "" }.to_owned(), theme.accent),
            (2, " · ", context, self.context_style(theme.muted)),
            (3, " · ", cost.unwrap_or_default(), theme.muted),
            (4, " · ", speed, theme.muted),
        ];
        let up_to = |most: u8| {
            let (mut row, mut last_rank) = (Row::default(), 0);
            for (rank, dot, text, style) in parts.iter().filter(|(rank, _, text, _)| *rank <= most && !text.is_empty())
            {
                let dot = if row.is_empty() {
                    ""
                } else if last_rank == 5 {
                    " "
                } else {
                    dot
                };
                (row, last_rank) = (row.with(dot, theme.muted).with(text, *style), *rank);
            }
            row
        };
        (1..=5).rev().map(up_to).find(|row| row.width() <= width).unwrap_or_else(|| up_to(0))
    }

    /// How much of the window is used, if its size is known.
    pub(super) fn context_share(&self) -> Option<f64> {
        let status = &self.session.status;
        let window = status.model.conversation_window().filter(|window| *window > 0);
        window.map(|window| status.context as f64 / window as f64)
    }

    pub(super) fn context_style(&self, usual: ratatui::style::Style) -> ratatui::style::Style {
        match self.context_share().unwrap_or(0.0) {
            0.9.. => self.look.theme.bad,
            0.75.. => self.look.theme.warning,
            _ => usual,
        }
    }
}
