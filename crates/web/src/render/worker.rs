//! Workers, and the other agents that commands started: each one's card, and the top of its own view.

use agent_core::text::{clip, headline};
use cxagent_client::Worker;
use cxagent_client::words::{self, dotted};
use maud::{Markup, html};

use super::markdown::markdown;
use super::{Context, call, code, icon, mark};

/// The page cuts it to three lines.
const REPLY_CHARACTERS: usize = 600;

fn state(worker: &Worker) -> &'static str {
    match worker.end.as_ref().map(|end| words::outcome(end.outcome)) {
        None => "running",
        Some("") => "done",
        Some(outcome) => outcome,
    }
}

fn heading(context: &Context<'_>, worker: &Worker) -> Markup {
    let is_unverified = context.view.transcript.call(worker.row).is_some_and(|call| call.is_unverified);
    // Another agent's facts have its model, and those of one that ended badly say so.
    let model = if worker.is_ours() { worker.model() } else { String::new() };
    let state = Some(state(worker)).filter(|state| ["running", "done"].contains(state));
    html! {
        span.head {
            (mark(worker.mark(), self::state(worker)))
            span.badge { (worker.label()) }
            strong.ellipsis { (worker.name()) }
        }
        span.facts { (dotted([state.unwrap_or_default(), &model, &worker.facts(is_unverified, context.elapsed(worker.since))])) }
    }
}

pub(super) fn card(context: &Context<'_>, worker: &Worker) -> Markup {
    let number = context.view.transcript.workers().iter().position(|other| other.info.id == worker.info.id);
    let latest =
        worker.own_calls().next_back().map(|it| format!("{} {}", it.info.label, headline(&it.info.subject, 200)));
    let reply = worker.end.as_ref().map(|end| end.reply.trim()).filter(|reply| !reply.is_empty());
    let lines: Vec<_> =
        reply.unwrap_or(&worker.reason).lines().filter(|line| !line.trim().is_empty()).take(3).collect();
    let in_full = reply.filter(|_| worker.info.show_output);
    let start = if worker.end.is_none() { latest.unwrap_or_default() } else { lines.join("\n") };
    html! {
        button.card.worker data-do="worker" value=[number] {
            (heading(context, worker))
            @if !start.is_empty() && in_full.is_none() {
                span.text.excerpt { (clip(&start, REPLY_CHARACTERS)) }
            }
        }
        @if let Some(reply) = in_full { div.reply { (markdown(reply)) } }
    }
}

/// One of ours has its conversation below this.
pub(super) fn view(context: &Context<'_>, worker: &Worker) -> Markup {
    let command = worker.call.and_then(|at| context.view.transcript.call(at)).filter(|_| !worker.is_ours());
    html! {
        button.quiet data-do="worker" { (icon("back")) "Back to the conversation" }
        div.card.worker {
            (heading(context, worker))
            @if worker.is_ours() { span.facts { (worker.figures()) } }
        }
        @if worker.conversation.items().is_empty() {
            @if !worker.info.brief.is_empty() { h2 { "Task" } p.text { (worker.info.brief) } }
            @if let Some(end) = worker.end.as_ref().filter(|end| !end.reply.is_empty()) { h2 { "Reply" } (markdown(&end.reply)) }
        }
        @if let Some(command) = command {
            h2 { "Command" }
            (code::block("bash", &command.info.subject))
            h2 { "Output" }
            div.card { (call::result(command)) }
        }
    }
}

pub(super) fn list(context: &Context<'_>) -> Markup {
    let workers = context.view.transcript.workers();
    html! {
        @for worker in workers.iter().rev() { div { (card(context, worker)) } }
        @if workers.is_empty() {
            div.empty { h2 { "No workers yet" } p { "Workers that the agent starts, and other agents that its commands run, are listed here." } }
        }
    }
}
