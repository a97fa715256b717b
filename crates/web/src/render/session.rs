//! The parts of a session's page around its conversation. Each has the name of the element that it fills.

use agent_core::text::headline;
use agent_core::{Activity, Command, Prompt, TakeBackRequest, TodoStatus, ToolKind};
use axum::http::StatusCode;
use cxagent_client::words::{self, Phrase, Tone, dotted};
use maud::{Markup, html};

use super::{Context, icon, json, panel, picker, question, question_key, review, row, tone, worker};
use crate::page::Watch;
use crate::refusal::Refusal;

pub(crate) fn parts(context: &Context<'_>, watch: &Watch) -> [(&'static str, Markup); 9] {
    let view = context.view;
    let shown_worker = watch.worker.and_then(|number| view.transcript.workers().get(number));
    let open = view.state.questions.iter().filter(|_| !view.is_closed);
    let (pickers, cards): (Vec<_>, Vec<_>) = open.partition(|question| matches!(question.prompt, Prompt::Picker(_)));
    let dialog = html! {
        @if let Some(question) = pickers.last() {
            @if let Prompt::Picker(list) = &question.prompt {
                form.wide[list.is_review] data-question=(question_key(question)) autocomplete="off" {
                    @if list.is_review { (review::review(context, list, watch.item.as_ref())) } @else { (picker::picker(list, &watch.filter)) }
                }
            }
        }
    };
    [
        ("title", title(context)),
        ("tabs", tabs(context, &watch.tab, !cards.is_empty())),
        ("intro", shown_worker.map_or_else(|| welcome(context), |shown| worker::view(context, shown))),
        ("questions", html! { @for question in cards { (question::card(context, question)) } }),
        (
            "workers",
            if watch.tab == "workers" {
                worker::list(context)
            } else {
                html! {}
            },
        ),
        ("tray", tray(context)),
        ("status", status(context)),
        ("panel", panel::panel(context)),
        ("dialog", dialog),
    ]
}

/// The tray of a session that is not open.
pub(crate) fn unavailable(problem: Option<&Refusal>) -> Markup {
    html! {
        @match problem {
            None => div.doing { span.spinner {} span { "Opening the session" } },
            Some(problem) => div.banner role="alert" {
                span.text.grow { (problem.text) }
                @if problem.status == StatusCode::NOT_FOUND {
                    button data-do="restart" { "Start a new one" }
                } @else {
                    button data-do="resume" { "Try again" }
                }
            },
        }
    }
}

fn title(context: &Context<'_>) -> Markup {
    let state = &context.view.state;
    let title = row::typed_text(context, state.title());
    let branch = state.status.overview.branch.as_deref().unwrap_or_default();
    html! {
        h1.ellipsis { @if title.is_empty() { "New session" } @else { (title) } }
        p.muted {
            span.ellipsis { (dotted([&context.app.short_path(&state.info.folder), branch])) }
            @for badge in &state.status.badges { span.badge.warning { (badge) } }
        }
    }
}

fn tabs(context: &Context<'_>, current: &str, has_question: bool) -> Markup {
    let workers = context.view.transcript.workers().len();
    let mark = |tab: &str| (tab == current).then_some("page");
    html! {
        button data-do="tab" value="chat" aria-current=[mark("chat")] {
            "Conversation" @if has_question && current != "chat" { span.badge.warning { "question" } }
        }
        button data-do="tab" value="workers" aria-current=[mark("workers")] { "Workers" @if workers > 0 { span.badge { (workers) } } }
        button data-slash="changes" { "Changes" }
        button.narrow-only data-do="tab" value="details" aria-current=[mark("details")] { "Details" }
    }
}

fn welcome(context: &Context<'_>) -> Markup {
    let state = &context.view.state;
    html! {
        @if !state.has_input && state.questions.is_empty() && context.view.transcript.main().items().len() < 3 {
            div.empty {
                h2 { "What should be done here?" }
                p { "You can close this page at any time, and the work goes on." }
                p { kbd { "/" } " runs a command, and " kbd { "@" } " attaches a file." }
            }
        }
    }
}

/// Above the composer: what the agent is doing, and what waits.
fn tray(context: &Context<'_>) -> Markup {
    let (view, state) = (context.view, &context.view.state);
    if view.is_closed || state.is_disconnected {
        let why = if view.is_closed {
            "This session has been stopped."
        } else {
            "The session's process has died. The conversation is saved."
        };
        return html! { div.banner role="alert" { span.grow { (why) } button.primary data-do="resume" { "Resume" } } };
    }
    html! {
        @if let Some(why) = &state.status.unsaved { div.banner role="alert" { "The conversation is not saved: " (why) } }
        @if state.questions.is_empty() { (doing(context)) }
        @if state.can_continue {
            div.waiting { span.grow { "The last turn did not finish." } button data-command=(json(&Command::send("Continue."))) { "Continue" } }
        }
        @for job in &state.status.overview.jobs {
            div.waiting { span.badge { (job.id) } code.grow.ellipsis { (job.command) } button.quiet data-slash="tasks" { "Jobs" } }
        }
        @for (index, text) in state.queue.iter().enumerate() {
            div.waiting {
                span.badge { "Queued" }
                span.grow.ellipsis { (headline(&row::typed_text(context, text), 200)) }
                @if index == 0 { button.quiet data-command=(json(&Command::TakeBack(TakeBackRequest::default()))) { "Take back" } }
            }
        }
        @for note in &state.notes {
            div.waiting {
                span.badge { "Note" }
                span.grow.ellipsis { (note.title) span.muted { " · goes with your next message" } }
                button.quiet data-command=(json(&Command::DropNote(note.id))) aria-label="Drop this note" { (icon("close")) }
            }
        }
    }
}

fn doing(context: &Context<'_>) -> Markup {
    let (view, state) = (context.view, &context.view.state);
    let current = state.checklist.iter().find(|todo| todo.status == TodoStatus::InProgress);
    let (what, remark) = match &state.activity {
        Some(activity) => words::activity(activity, context.now),
        None if state.turn.is_none() && view.slashes.is_empty() => return html! {},
        None => (Phrase::new(Tone::Plain, current.map_or("Working", |todo| &todo.text)), String::new()),
    };
    let is_in_shell =
        view.transcript.main().open_calls().any(|call| call.info.kind == ToolKind::Run && call.since.is_some());
    html! {
        div.doing {
            span.spinner {}
            span.grow.ellipsis { span class=(tone(what.tone)) { (what.text) } @if !remark.is_empty() { " · " (remark) } }
            @if let Some(Activity::Working { percent: Some(percent), .. }) = &state.activity {
                progress max="100" value=(percent) aria-label="Progress" {}
            }
            span { (context.elapsed(state.turn)) }
            @if is_in_shell { button.quiet data-command=(json(&Command::Background)) { "Run in background" } }
        }
    }
}

fn status(context: &Context<'_>) -> Markup {
    let status = &context.view.state.status;
    let model = &status.model;
    let name = format!("{} {}", model.model, model.thinking.as_deref().unwrap_or_default());
    let share = panel::context_share(status).map(|share| format!("{:.0}%", share * 100.0));
    html! {
        select #mode aria-label="Permission mode" title=(words::mode(status.mode)) data-value=(status.mode) {
            @for mode in status.modes.iter().chain(Some(&status.mode).filter(|mode| !status.modes.contains(mode))) {
                option value=(mode) title=(words::mode(*mode)) selected[*mode == status.mode] { (mode) }
            }
        }
        button.quiet.model type="button" data-slash="model" aria-label={ "Model: " (name.trim()) } {
            span.ellipsis { @if name.trim().is_empty() { "Choose a model" } @else { (name) } @if model.guided { " · guided" } }
        }
        span.muted.figures title="Context used, and cost" { (dotted([share.unwrap_or_default(), panel::cost(status).unwrap_or_default()])) }
    }
}
