//! A worker's row: one of cxagent's own, or another agent that a command started.

use agent_core::text::headline;
use cxagent_client::{Call, Worker};

use super::call::{self, Heading, INDENT, heading};
use super::entry::{opening, under_head};
use crate::draw::{Look, Row, dotted, markdown, paragraph};

const OTHER_AGENTS_REPLY_ROWS: usize = 3;

/// Its row in the tray: what it is doing now.
pub(crate) fn glance(worker: &Worker, width: usize, look: &Look) -> Row {
    let doing =
        worker.own_calls().next_back().map(|it| format!("  {} {}", it.info.label, headline(&it.info.subject, 200)));
    let left = Row::of(format!("{} ", look.spinner()), look.theme.accent).with(worker.name(), look.theme.text);
    let place = if worker.info.background { "background" } else { "" };
    let time = worker.since.map(|since| look.since(since)).unwrap_or_default();
    left.with(doing.unwrap_or_default(), look.theme.muted)
        .spread(Row::of(dotted([place, &time]), look.theme.muted), width)
}

/// `call` is the one that started it.
pub(super) fn source(worker: &Worker, call: Option<&Call>) -> String {
    let command = call.filter(|_| !worker.is_ours()).map(call::source);
    let mut parts: Vec<&str> = command.as_deref().into_iter().collect();
    parts.extend([worker.info.title.as_str(), &worker.info.brief]);
    parts.extend(worker.own_calls().map(|call| call.info.subject.as_str()));
    parts.extend(worker.end.iter().map(|end| end.reply.as_str()));
    parts.join("\n")
}

pub(super) fn rows(worker: &Worker, call: Option<&Call>, open: bool, width: usize, look: &Look) -> Vec<Row> {
    let is_unverified = call.is_some_and(|call| call.is_unverified);
    let head = head(worker, is_unverified, width.saturating_sub(2), look);
    let inner = width.saturating_sub(INDENT);
    let body = match call.filter(|_| open) {
        _ if worker.is_ours() => own_body(worker, open, inner, look),
        command => other_agents_body(worker, command, open, inner, look),
    };
    under_head(head, body, open, look)
}

pub(crate) fn head(worker: &Worker, is_unverified: bool, width: usize, look: &Look) -> Row {
    let running = || (look.spinner().into(), look.theme.accent);
    let (mark, style): (String, _) = worker.mark().map_or_else(running, |mark| (mark.text, look.style(mark.tone)));
    let facts = worker.facts(is_unverified, worker.since.map(|since| look.since(since)).unwrap_or_default());
    heading(Heading { mark: &mark, style, label: worker.label(), subject: &worker.name(), facts: &facts }, width, look)
}

fn other_agents_body(worker: &Worker, command: Option<&Call>, open: bool, width: usize, look: &Look) -> Vec<Row> {
    let mut rows = Vec::new();
    if let Some(command) = command {
        rows = call::opened(command, true, width, look);
        rows.push(Row::default());
    }
    let reply = reply(worker, width, look).into_iter();
    if open {
        rows.extend(reply);
    } else {
        rows.extend(reply.filter(|row| row.width() > 0).take(OTHER_AGENTS_REPLY_ROWS));
    }
    // A click on the last row opens it.
    rows.extend((!worker.info.open_chat.is_empty()).then(|| Row::default().behind("↗ Open chat", look.theme.accent)));
    rows
}

fn own_body(worker: &Worker, open: bool, width: usize, look: &Look) -> Vec<Row> {
    let theme = &look.theme;
    if !open {
        return if worker.info.show_output { reply(worker, width, look) } else { Vec::new() };
    }
    let mut rows = paragraph(&worker.figures(), theme.muted, width);
    let brief = paragraph(opening(worker.info.brief.trim()), theme.text.italic(), width.saturating_sub(2));
    rows.extend(brief.into_iter().map(|row| row.behind("▎ ", theme.muted)));
    rows.extend(worker.own_calls().map(|call| call::head(call, width, look)));
    rows.extend(paragraph(&worker.reason, theme.warning, width));
    rows.extend(reply(worker, width, look));
    rows
}

fn reply(worker: &Worker, width: usize, look: &Look) -> Vec<Row> {
    worker.end.as_ref().map(|end| markdown::rows(&end.reply, width, look)).unwrap_or_default()
}
