//! Beside the conversation: the context, what was spent, the checklist and the changed files.

use std::collections::HashSet;

use agent_core::text::{count, thousands};
use agent_core::{Status, Todo, TodoStatus};
use cxagent_client::Item;
use cxagent_client::words::{self, dotted};
use maud::{Markup, html};

use super::{Context, icon};

const MOST_FILES: usize = 30;

pub(super) fn context_share(status: &Status) -> Option<f64> {
    status.model.conversation_window().filter(|window| *window > 0).map(|window| status.context as f64 / window as f64)
}

pub(super) fn cost(status: &Status) -> Option<String> {
    let spend = status.ledger.total();
    words::cost(spend.cost, spend.unpriced)
}

pub(super) fn progress(todos: &[Todo]) -> String {
    format!("Plan {}/{}", todos.iter().filter(|todo| todo.status == TodoStatus::Completed).count(), todos.len())
}

pub(super) fn checklist(todos: &[Todo]) -> Markup {
    html! {
        h2 { (progress(todos)) }
        ul.checklist {
            @for todo in todos {
                @let (class, sign) = match todo.status {
                    TodoStatus::Completed => ("done", "✓"),
                    TodoStatus::InProgress => ("current", "▶"),
                    _ => ("pending", "○"),
                };
                li class=(class) { span.mark role="img" aria-label=(class) { (sign) } span { (todo.text) } }
            }
        }
    }
}

pub(super) fn panel(context: &Context<'_>) -> Markup {
    let (state, ledger) = (&context.view.state, &context.view.state.status.ledger);
    let status = &state.status;
    let mut seen = HashSet::new();
    let items = context.view.transcript.main().items().iter().rev();
    let reports = items.filter_map(|item| if let Item::TurnEnd(report) = item { Some(report) } else { None });
    let files: Vec<_> = reports.flat_map(|report| &report.changed).filter(|path| seen.insert(*path)).collect();
    let usage = status.last_request.usage;
    let cache = (usage.cached > 0).then(|| format!("cache {}%", usage.cached.saturating_mul(100) / usage.input.max(1)));
    let window = status.model.window.map(|window| format!(" / {}", thousands(window))).unwrap_or_default();
    html! {
        @if !state.checklist.is_empty() { section { (checklist(&state.checklist)) } }
        section {
            h2 { "Context" }
            @if let Some(share) = context_share(status) {
                progress.warning[share >= 0.75] value=(format!("{share:.3}")) aria-label="How full the context is" {}
            }
            p.muted { (dotted([format!("{}{window}", thousands(status.context)), cache.unwrap_or_default()])) }
        }
        section {
            h2 { "Usage" }
            dl {
                dt { "Tokens" } dd { (thousands(ledger.agent.usage.total())) }
                @if ledger.workers.usage.total() > 0 { dt { "Workers' tokens" } dd { (thousands(ledger.workers.usage.total())) } }
                @if let Some(speed) = status.tokens_per_second { dt { "Speed" } dd { (format!("{speed:.0} tok/s")) } }
                @if let Some(cost) = cost(status) { dt { "Cost" } dd { (cost) } }
            }
            button.quiet data-slash="stats" { (icon("chart")) "Statistics" }
        }
        @if !files.is_empty() {
            section {
                h2 { "Changed files" }
                ul.paths {
                    @for path in files.iter().take(MOST_FILES) { li { (context.path(path)) } }
                    @if files.len() > MOST_FILES { li.muted { "and " (count((files.len() - MOST_FILES) as u64, "more file")) } }
                }
            }
        }
        section {
            h2 { "Session " (state.info.id) }
            p.muted { (count(status.turns, "turn")) " · " (count(status.calls, "call")) }
            p.muted { "In a terminal: " code { "cxagent -r " (state.info.id) } }
            button.quiet data-do="end" value=(state.info.id) { (icon("power")) "Stop this session" }
        }
    }
}
