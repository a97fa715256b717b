//! One item of a conversation.

use agent_core::text::{count, duration, headline};
use agent_core::{Attempt, Image, Input, Level, Outcome, ToolKind, TurnReport, Verification};
use cxagent_client::words::{self, Phrase, Tone};
use cxagent_client::{Item, ItemId, verdict};
use maud::{Markup, html};

use super::blocks::blocks;
use super::markdown::markdown;
use super::{Context, call, icon, panel, phrases, tone, worker};
use crate::files::item_name;

/// A quicker turn that only answered needs no account.
const LONG_TURN_MILLIS: u64 = 10_000;
const MOST_TESTS_NAMED: usize = 4;
/// A longer message is folded.
const LONGEST_MESSAGE: usize = 4000;

/// Empty for an item with nothing to show.
pub(crate) fn row(context: &Context<'_>, at: ItemId, is_open: bool) -> Markup {
    let transcript = &context.view.transcript;
    if let Some(worker) = transcript.worker_at(at) {
        return worker::card(context, worker);
    }
    match transcript.item(at) {
        Item::User(input) => message(context, at, input, is_open),
        Item::Reply(text) if !text.trim().is_empty() => html! { div.reply { (markdown(text)) } },
        Item::Reasoning { text, is_live } if !text.trim().is_empty() => reasoning(text, *is_live, is_open),
        // The checklist that it wrote has a row of its own.
        Item::Call(made) if made.info.kind == ToolKind::Plan && made.is_done() => html! {},
        Item::Call(made) => call::card(context, at, made, is_open),
        Item::Checklist(todos) if is_open || at.worker.is_some() => {
            html! { div.card.padded { (panel::checklist(todos)) } }
        }
        Item::Checklist(todos) => {
            html! { button.aside data-do="unfold" aria-expanded="false" { (icon("chevron")) (panel::progress(todos)) } }
        }
        Item::Notice(notice) => {
            let (class, label) = match notice.level {
                Level::Info => ("muted", ""),
                Level::Warning => ("warning", "Warning: "),
                _ => ("bad", "Error: "),
            };
            html! { p class={ "notice text " (class) } { strong { (label) } (notice.text) } }
        }
        Item::View(view) => html! {
            div.card.padded.view { @if !view.title.is_empty() { h2 { (view.title) } } (blocks(&view.blocks)) }
        },
        Item::Compacted(done) => html! { p.notice.muted { (words::compaction(done)) } },
        Item::TurnEnd(report) => turn_end(context, report, at.worker.is_none(), is_open),
        _ => html! {},
    }
}

/// Those that the item holds, in the order by which their addresses count them.
pub(crate) fn images(item: &Item) -> Vec<&Image> {
    match item {
        Item::User(input) => input.attachments.iter().flat_map(|attachment| &attachment.images).collect(),
        Item::Call(call) => call.end.iter().flat_map(|end| &end.result.images).collect(),
        _ => Vec::new(),
    }
}

pub(super) fn pictures(context: &Context<'_>, at: ItemId) -> Markup {
    html! {
        @for number in 0..images(context.view.transcript.item(at)).len() {
            img.picture src=(context.url(&format!("images/{}/{number}", item_name(at)))) alt={ "Image " (number + 1) } loading="lazy";
        }
    }
}

/// A message without the mentions that stand for its uploads.
pub(super) fn typed_text(context: &Context<'_>, text: &str) -> String {
    let mention = format!("@\"{}/", context.app.uploads_folder(&context.view.state.info.id).display());
    text.lines().filter(|line| !line.starts_with(&mention)).collect::<Vec<_>>().join("\n")
}

fn message(context: &Context<'_>, at: ItemId, input: &Input, is_open: bool) -> Markup {
    let text = typed_text(context, &input.text);
    let shown = if is_open { &text } else { &text[..text.floor_char_boundary(LONGEST_MESSAGE)] };
    let name = |name: &str| {
        if name.contains("/uploads/") { name.rsplit('/').next().unwrap_or(name).to_owned() } else { name.into() }
    };
    html! {
        div.message {
            @if !shown.is_empty() { p.text dir="auto" { (shown) } }
            @if text.len() > LONGEST_MESSAGE { (more(is_open)) }
            (pictures(context, at))
            @for attachment in &input.attachments { span.chip { (icon("attach")) (name(&attachment.name)) } }
        }
    }
}

fn more(is_open: bool) -> Markup {
    html! { button.quiet data-do="unfold" aria-expanded=(is_open) { @if is_open { "Show less" } @else { "Show all" } } }
}

fn reasoning(text: &str, is_live: bool, is_open: bool) -> Markup {
    let newest = text.trim_end().lines().next_back().filter(|_| is_live && !is_open).unwrap_or_default();
    html! {
        button.aside data-do="unfold" aria-expanded=(is_open) {
            (icon("chevron")) @if is_live { "Thinking" } @else { "Thought" }
            span.ellipsis { (&newest[newest.ceil_char_boundary(newest.len().saturating_sub(120))..]) }
        }
        @if is_open { div.reasoning { (markdown(text)) } }
    }
}

/// The verdict with its proof.
pub(super) fn verdict(report: &TurnReport, most_tests: usize) -> Markup {
    let mut summary = verdict::summary(report);
    let denied = report.denials.len() as u64;
    summary.extend((denied > 0).then(|| Phrase::new(Tone::Warning, format!("{} denied", count(denied, "call")))));
    summary.extend((report.millis >= LONG_TURN_MILLIS).then(|| Phrase::new(Tone::Plain, duration(report.millis))));
    html! {
        @if let Some(ending) = verdict::ending(report) { p class={ "text " (tone(ending.tone)) } { (ending.text) } }
        @if !summary.is_empty() { p.summary { (phrases(&summary)) } }
        @for line in verdict::details(report, most_tests) { p class={ "detail " (tone(line.tone)) } { (line.text) } }
    }
}

fn turn_end(context: &Context<'_>, report: &TurnReport, is_main: bool, is_open: bool) -> Markup {
    let verdict = verdict(report, if is_open { usize::MAX } else { MOST_TESTS_NAMED });
    if verdict.0.is_empty() && report.tries.is_empty() {
        return verdict;
    }
    let has_changes = is_main && !report.changed.is_empty();
    let has_more = !report.denials.is_empty() || verdict::details(report, MOST_TESTS_NAMED).len() > MOST_TESTS_NAMED;
    let edge = match (report.outcome, report.verification) {
        (Outcome::Failed | Outcome::CheckFailed, _) | (_, Verification::Failed) => "failed",
        (Outcome::Answered, Verification::Passed) => "passed",
        (Outcome::Answered | Outcome::Stopped, Verification::Unchanged) => "",
        _ => "doubtful",
    };
    html! {
        div class={ "verdict " (edge) } {
            (verdict)
            @for denial in report.denials.iter().filter(|_| is_open) {
                p.detail.muted { "denied " (denial.tool) " " (headline(&denial.subject, 200)) }
            }
            @if !report.tries.is_empty() { (attempts(context, report)) }
            @if has_changes || has_more {
                div.actions {
                    @if has_changes { button data-slash="changes" { (icon("diff")) "Review changes" } }
                    @if has_changes && report.private_copy.is_some() { button data-slash="land" { "Land or discard…" } }
                    @if has_more { (more(is_open)) }
                }
            }
        }
    }
}

fn attempts(context: &Context<'_>, report: &TurnReport) -> Markup {
    let result = |attempt: &Attempt| {
        let mut own = TurnReport::default();
        own.outcome = attempt.outcome;
        own.verification = attempt.verification;
        own.evidence.proof = attempt.proof;
        Some(verdict::summary(&own)).filter(|it| !it.is_empty()).unwrap_or_else(|| {
            vec![Phrase::new(Tone::Plain, words::dotted([words::outcome(attempt.outcome), "changed nothing"]))]
        })
    };
    html! {
        ol.attempts aria-label="Attempts" {
            @for (index, attempt) in report.tries.iter().enumerate() {
                li.chosen[attempt.chosen] {
                    strong { "Try " (index + 1) @if attempt.chosen { " " span.badge.good { "landed" } } }
                    span.muted { (attempt.model) }
                    span { (phrases(&result(attempt))) }
                    @if let Some(name) = attempt.kept_as.as_ref().filter(|_| context.view.state.has_command("land")) {
                        button data-slash={ "land " (name) } { "See its changes…" }
                    }
                }
            }
        }
    }
}
