//! The side panel: the session, its context, what it has spent, its workers, the checklist and changed files.

use agent_core::TodoStatus;
use agent_core::text::{count, thousands};
use ratatui::layout::Rect;

use super::App;
use crate::draw::{Canvas, Row, dotted, hang, paragraph};

const MOST_WORKERS: usize = 4;
const FROM_COLUMNS: u16 = 100;
/// From here on the transcript does not miss the room.
const SPARE_FROM_COLUMNS: u16 = 160;

impl App {
    /// The figures alone are not worth it, since the status bar has the main ones.
    pub(super) fn panel_earns_its_width(&self, columns: u16) -> bool {
        let todos = &self.session.checklist;
        let has_open_items = todos.iter().any(|todo| todo.status != TodoStatus::Completed);
        let is_needed = has_open_items || self.transcript.running_workers().nth(1).is_some();
        let has_content = !todos.is_empty() || !self.changed_files.is_empty() || !self.transcript.workers().is_empty();
        (columns >= FROM_COLUMNS && is_needed) || (columns >= SPARE_FROM_COLUMNS && has_content)
    }

    pub(super) fn draw_panel(&self, canvas: &mut Canvas, area: Rect) {
        if !self.session.is_live {
            return;
        }
        let (width, height) = (usize::from(area.width), usize::from(area.height));
        let sections =
            [self.about_session(), self.about_context(width), self.about_tokens(width), self.about_workers()];
        let gap = (height >= 16).then(Row::default);
        let mut rows = Vec::new();
        for section in sections.into_iter().filter(|section| !section.is_empty()) {
            rows.extend(section.into_iter().map(|row| row.cut(width)).chain(gap.clone()));
        }
        rows.extend(self.about_checklist(width, height.saturating_sub(rows.len())));
        rows.extend(gap.filter(|_| !self.session.checklist.is_empty()));
        rows.extend(self.about_files(width, height.saturating_sub(rows.len())));
        canvas.rows(area, &rows);
    }

    fn about_files(&self, width: usize, height: usize) -> Vec<Row> {
        let (theme, files) = (&self.look.theme, &self.changed_files);
        let heading = Row::of("Changed files ", theme.strong).with(thousands(files.len() as u64), theme.muted);
        let names = files.iter().take(height).map(|path| Row::of(self.look.path(path), theme.text).cut(width));
        (!files.is_empty() && height > 1).then_some(heading).into_iter().chain(names.filter(|_| height > 1)).collect()
    }

    fn about_session(&self) -> Vec<Row> {
        let (theme, info, status) = (&self.look.theme, &self.session.info, &self.session.status);
        let age = match self.look.now.saturating_sub(info.started_at) / 60_000 {
            _ if info.started_at == 0 => String::new(),
            minutes @ ..60 => format!("{minutes}m"),
            minutes @ 60..2880 => format!("{}h {:02}m", minutes / 60, minutes % 60),
            minutes => format!("{}d", minutes / 1440),
        };
        vec![
            Row::of("Session ", theme.strong).with(&info.id, theme.muted),
            Row::of(dotted([age, count(status.turns, "turn"), count(status.calls, "call")]), theme.muted),
        ]
    }

    fn about_context(&self, width: usize) -> Vec<Row> {
        let (theme, status) = (&self.look.theme, &self.session.status);
        let gauge = self.context_share().map(|share| {
            let bar = self.look.bar(share, width.saturating_sub(14).min(20), self.context_style(theme.accent));
            bar.with(format!(" {:>3.0}%", share * 100.0), theme.text)
        });
        let window = status.model.conversation_window();
        let window = window.map_or(" tokens".into(), |window| format!(" / {}", thousands(window)));
        let last = status.last_request.usage;
        let hits = (last.cached > 0)
            .then(|| format!("cache {}%", last.cached.saturating_mul(100) / last.input.max(last.cached)));
        let figures = dotted([thousands(status.context) + &window, hits.unwrap_or_default()]);
        let mut rows = vec![Row::of("Context", theme.strong).spread(gauge.unwrap_or_default(), width)];
        rows.extend(match figures.chars().count() <= width {
            true => vec![Row::of(figures, theme.muted)],
            false => figures.split(" · ").map(|part| Row::of(part, theme.muted)).collect(),
        });
        rows
    }

    fn about_tokens(&self, width: usize) -> Vec<Row> {
        let (theme, ledger) = (&self.look.theme, &self.session.status.ledger);
        let figure = |name: &str, value: String| Row::of(name, theme.muted).spread(Row::of(value, theme.text), width);
        let mut rows =
            vec![Row::of("Tokens", theme.strong), figure("this agent", thousands(ledger.agent.usage.total()))];
        if !self.transcript.workers().is_empty() || ledger.workers.usage.total() > 0 {
            rows.push(figure("workers", thousands(ledger.workers.usage.total())));
        }
        let cost = ledger.total().cost;
        let known = (cost > 0.0).then(|| format!("${cost:.*}", if cost < 1.0 { 4 } else { 2 }));
        let parts: Vec<_> = known.into_iter().chain(ledger.total().unpriced.then(|| "unknown".into())).collect();
        rows.extend((!parts.is_empty()).then(|| figure("cost", parts.join(" + "))));
        rows
    }

    fn about_workers(&self) -> Vec<Row> {
        let (theme, all) = (&self.look.theme, self.transcript.workers().len());
        let running: Vec<_> = self.transcript.running_workers().collect();
        let ended = all.saturating_sub(running.len());
        let heading =
            (all > 0).then(|| Row::of("Workers ", theme.strong).with(format!("{ended}/{all} done"), theme.muted));
        let names =
            running.iter().take(MOST_WORKERS).map(|worker| Row::of("▶ ", theme.accent).with(worker.name(), theme.text));
        heading.into_iter().chain(names).collect()
    }

    /// Where it does not fit, it starts just above the running item.
    fn about_checklist(&self, width: usize, height: usize) -> Vec<Row> {
        let (theme, todos) = (&self.look.theme, &self.session.checklist);
        if todos.is_empty() {
            return Vec::new();
        }
        let item = |todo: &agent_core::Todo| {
            let (mark, ink, style) = match todo.status {
                TodoStatus::Completed => ("✓ ", theme.good, theme.muted),
                TodoStatus::InProgress => ("▶ ", theme.accent, theme.strong),
                _ => ("○ ", theme.muted, theme.text),
            };
            hang(paragraph(&todo.text, style, width.saturating_sub(2)), mark, ink)
        };
        let items: Vec<_> = todos.iter().map(item).collect();
        let current = todos.iter().position(|todo| todo.status == TodoStatus::InProgress);
        let current =
            current.or(todos.iter().position(|todo| todo.status != TodoStatus::Completed)).unwrap_or(todos.len() - 1);
        let fits = |first: &usize| items[*first..].iter().map(Vec::len).sum::<usize>() < height;
        let first = (0..current).find(fits).unwrap_or(current);
        let done = todos.iter().filter(|todo| todo.status == TodoStatus::Completed).count();
        let heading = Row::of("Plan ", theme.strong).with(format!("{done}/{}", todos.len()), theme.muted);
        [heading].into_iter().chain(items.into_iter().skip(first).flatten()).collect()
    }
}
