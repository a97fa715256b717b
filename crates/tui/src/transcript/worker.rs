//! A worker's row: one of cxagent's own, or another agent that a command started.

use agent_core::Outcome;
use agent_core::text::{count, duration, headline, thousands};
use cxagent_client::words::{self, NOT_VERIFIED};
use cxagent_client::{Call, Item, Worker};

use super::call::{self, Heading, INDENT, heading};
use super::entry::{opening, under_head};
use crate::draw::{Look, Row, dotted, markdown, paragraph};

const OTHER_AGENTS_REPLY_ROWS: usize = 3;

/// Its type, or the program that it runs in.
pub(crate) fn name(worker: &Worker) -> String {
    let info = &worker.info;
    dotted([if worker.is_ours() { &info.kind } else { &info.harness }, &headline(&info.title, 200)])
}

/// Its row in the tray: what it is doing now.
pub(crate) fn glance(worker: &Worker, width: usize, look: &Look) -> Row {
    let doing = calls(worker).next_back().map(|it| format!("  {} {}", it.info.label, headline(&it.info.subject, 200)));
    let left = Row::of(format!("{} ", look.spinner()), look.theme.accent).with(name(worker), look.theme.text);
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
    parts.extend(calls(worker).map(|call| call.info.subject.as_str()));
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
    let theme = &look.theme;
    let (mark, style) = match worker.end.as_ref().map(|end| end.outcome) {
        None => (look.spinner(), theme.accent),
        Some(Outcome::Answered) => ("✓", theme.good),
        Some(Outcome::Stopped) => ("■", theme.muted),
        Some(Outcome::StepLimit | Outcome::Limit | Outcome::Interrupted) => ("!", theme.warning),
        Some(_) => ("✗", theme.bad),
    };
    let work = match &worker.end {
        _ if !worker.is_ours() => {
            dotted([model(worker), worker.info.host.as_ref().map(|host| format!("on {host}")).unwrap_or_default()])
        }
        None => dotted([count(worker.steps, "step"), context_use(worker)]),
        Some(_) => count(worker.calls, "call"),
    };
    let caveat = if is_unverified { NOT_VERIFIED } else { "" };
    let facts = match &worker.end {
        None => dotted([work, worker.since.map(|since| look.since(since)).unwrap_or_default()]),
        Some(end) => dotted([words::outcome(end.outcome), caveat, &work, &duration(end.millis)]),
    };
    let label = match worker.info.harness.as_str() {
        _ if worker.is_ours() => "Worker",
        "claude" => "✻ Agent",
        "codex" => "◎ Agent",
        "gemini" => "✦ Agent",
        "opencode" => "▣ Agent",
        "pi" => "π Agent",
        _ => "◆ Agent",
    };
    heading(Heading { mark, style, label, subject: &name(worker), facts: &facts }, width, look)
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
    let mut rows = paragraph(&figures(worker), theme.muted, width);
    let brief = paragraph(opening(worker.info.brief.trim()), theme.text.italic(), width.saturating_sub(2));
    rows.extend(brief.into_iter().map(|row| row.behind("▎ ", theme.muted)));
    rows.extend(calls(worker).map(|call| call::head(call, width, look)));
    rows.extend(paragraph(&worker.reason, theme.warning, width));
    rows.extend(reply(worker, width, look));
    rows
}

/// Its model, and what it has used.
pub(crate) fn figures(worker: &Worker) -> String {
    if !worker.is_ours() {
        return model(worker);
    }
    let usage = worker.spend.usage;
    let tokens = format!("{} tokens in, {} out", thousands(usage.input), thousands(usage.output));
    let cost = if worker.spend.cost > 0.0 { format!("${:.4}", worker.spend.cost) } else { String::new() };
    dotted([model(worker), count(worker.steps, "step"), tokens, cost, context_use(worker)])
}

fn reply(worker: &Worker, width: usize, look: &Look) -> Vec<Row> {
    worker.end.as_ref().map(|end| markdown::rows(&end.reply, width, look)).unwrap_or_default()
}

fn calls(worker: &Worker) -> impl DoubleEndedIterator<Item = &Call> {
    worker.conversation.items().iter().filter_map(|item| if let Item::Call(call) = item { Some(&**call) } else { None })
}

fn model(worker: &Worker) -> String {
    format!("{} {}", worker.info.model, worker.info.effort.as_deref().unwrap_or_default()).trim().into()
}

fn context_use(worker: &Worker) -> String {
    match (worker.context, worker.window) {
        (0, _) => String::new(),
        (used, Some(window @ 1..)) => format!("context {}%", used.saturating_mul(100) / window),
        (used, _) => format!("context {}", thousands(used)),
    }
}
