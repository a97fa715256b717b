//! A call's card. Reading is one quiet line, while an edit shows its diff and a failure its last lines unasked.

use std::path::Path;

use agent_core::text::headline;
use agent_core::{CallEnd, CallState, Detail, ToolKind};
use cxagent_client::diff::patch_of_call;
use cxagent_client::words::{self, Phrase, Tone};
use cxagent_client::{Call, ItemId};
use maud::{Markup, html};

use super::code::{self, DiffStyle};
use super::{Context, icon, mark, row};
use crate::files::item_name;

const DIFF_LINES: usize = 24;
const LIVE_LINES: usize = 6;
const FAILURE_LINES: usize = 8;
const IMAGE_ENDINGS: [&str; 6] = ["png", "jpg", "jpeg", "gif", "webp", "svg"];

pub(super) fn card(context: &Context<'_>, at: ItemId, call: &Call, is_open: bool) -> Markup {
    if let Some((path, bytes)) = call.file() {
        return file(context, at, path, bytes);
    }
    let jobs: Vec<_> = context.view.state.status.overview.jobs.iter().map(|job| job.id.clone()).collect();
    let waiting = call.since.is_none().then(|| Phrase::new(Tone::Plain, "○"));
    let state = call.end.as_ref().map_or("waiting", |end| words::call_state(end.state));
    let (label, subject) = words::call_title(&call.info);
    let body = if is_open { opened(context, at, call) } else { preview(call) };
    html! {
        div.call.card[!body.0.is_empty()] {
            button.head data-do="unfold" aria-expanded=(is_open) {
                (mark(call.mark(&jobs).or(waiting), state))
                strong { (label) }
                span.subject.ellipsis { (headline(subject, 400)) }
                span.facts { (call.facts(context.elapsed(call.since))) }
                (icon("chevron"))
            }
            (body)
        }
    }
}

fn edit(call: &Call, most: Option<usize>) -> Option<Markup> {
    let style = DiffStyle { most, ..DiffStyle::default() };
    match call.end.as_ref()?.detail.as_ref()? {
        Detail::Diff { path, hunks } => Some(code::diff(hunks, Some(path), style)),
        _ => Some(code::diff(patch_of_call(call)?, None, style)),
    }
}

fn preview(call: &Call) -> Markup {
    let Some(end) = &call.end else { return code::output(&call.output, LIVE_LINES) };
    let is_command = call.info.kind == ToolKind::Run;
    html! {
        @if let Some(diff) = edit(call, Some(DIFF_LINES)) {
            (diff)
        } @else if (end.state == CallState::Failed && is_command) || call.has_unknown_result() {
            (code::output(printed(end), FAILURE_LINES))
        } @else if end.state == CallState::Failed {
            pre.output { (headline(&end.result.text, 400)) }
        }
        @if let Some(error) = &end.result.facts.syntax_error { p.detail.warning { "Syntax error at " (headline(error, 300)) } }
    }
}

/// What the command printed, without the tool's own remarks.
fn printed(end: &CallEnd) -> &str {
    let text = end.result.text.as_str();
    let Some(lines) = &end.result.facts.content_lines else { return text };
    let offset = |line: usize| text.split_inclusive('\n').take(line).map(str::len).sum::<usize>();
    text.get(offset(lines.start)..offset(lines.end)).filter(|own| !own.trim().is_empty()).unwrap_or(text)
}

fn opened(context: &Context<'_>, at: ItemId, call: &Call) -> Markup {
    let subject = words::call_title(&call.info).1.trim();
    html! {
        @if call.info.kind == ToolKind::Run {
            (code::block("bash", subject))
        } @else if !subject.is_empty() && call.info.place.is_none() {
            (code::block("", subject))
        }
        (result(call))
        (row::pictures(context, at))
    }
}

/// All that it gave.
pub(super) fn result(call: &Call) -> Markup {
    let file_read = call.info.place.as_ref().filter(|_| call.info.kind == ToolKind::Read && call.is_done());
    let shown = edit(call, None).unwrap_or_else(|| match (call.end.as_deref(), file_read) {
        (Some(CallEnd { detail: Some(Detail::Text(text)), .. }), _) => code::output(text, usize::MAX),
        (Some(end), Some(file)) => code::block(code::language_of(&file.path), &end.result.text),
        (Some(end), None) => code::output(&end.result.text, usize::MAX),
        (None, _) => code::output(&call.output, usize::MAX),
    });
    if shown.0.is_empty() {
        html! { p.detail.muted { "No output." } }
    } else {
        shown
    }
}

fn file(context: &Context<'_>, at: ItemId, path: &Path, bytes: u64) -> Markup {
    let url = context.url(&format!("files/{}", item_name(at)));
    let name = context.path(path);
    let is_image =
        path.extension().is_some_and(|ending| IMAGE_ENDINGS.iter().any(|known| ending.eq_ignore_ascii_case(known)));
    html! {
        div.card.shown-file {
            div.head {
                (icon("file"))
                strong.ellipsis { (name) }
                span.facts { (words::size(bytes)) }
                a.button href=(url) download data-do="download" aria-label={ "Download " (name) } { (icon("download")) "Download" }
            }
            @if is_image { img.picture src=(url) alt=(name) loading="lazy"; }
        }
    }
}
