//! A call's row, and what it shows when opened.

use agent_core::text::{duration, headline};
use agent_core::{CallEnd, CallState, Detail, ToolKind};
use cxagent_client::diff::patch_of_call;
use cxagent_client::{Call, words};
use ratatui::style::Style;

use super::entry::under_head;
use super::preview;
use crate::draw::{Break, Look, Row, blocks, cells, code, diff, dotted};

const LONG_OUTPUT_ROWS: usize = 20;
pub(super) const INDENT: usize = 4;
pub(super) const COLLAPSE: &str = "▴ Collapse";

pub(super) fn shows_edit(call: &Call) -> bool {
    let has_diff = call.end.as_ref().is_some_and(|end| matches!(end.detail, Some(Detail::Diff { .. })));
    call.worker.is_none() && (has_diff || patch_of_call(call).is_some())
}

pub(super) fn shows_file(call: &Call) -> bool {
    call.worker.is_none() && call.file().is_some()
}

pub(super) fn source(call: &Call) -> String {
    let body = match call.end.as_deref() {
        Some(CallEnd { detail: Some(Detail::Diff { hunks: text, .. } | Detail::Text(text)), .. }) => text,
        Some(end) => &end.result.text,
        None => &call.output,
    };
    format!("{}\n{body}", call.info.subject)
}

pub(super) fn rows(call: &Call, open: bool, width: usize, look: &Look) -> Vec<Row> {
    let inner = width.saturating_sub(if shows_file(call) { INDENT + 2 } else { INDENT });
    let mut body = if open { opened(call, false, inner, look) } else { preview::rows(call, inner, look) };
    if open && is_long_output(call, body.len()) {
        body.push(Row::default().behind(COLLAPSE, look.theme.accent));
    }
    // A click on the last row opens it.
    let has_link = (open && shows_edit(call)) || shows_file(call);
    body.extend(has_link.then(|| Row::default().behind("↗ Open", look.theme.accent)));
    if shows_file(call) {
        body = body.into_iter().map(|row| row.behind("▎ ", look.theme.accent)).collect();
    }
    under_head(head(call, width.saturating_sub(2), look), body, open, look)
}

/// Its state, subject and time.
pub(super) fn head(call: &Call, width: usize, look: &Look) -> Row {
    let theme = &look.theme;
    let (mark, style, facts) = match (&call.end, call.since) {
        (None, None) => ("○", theme.muted, "waiting".into()),
        (None, Some(since)) => {
            let percent = call.percent.map(|percent| format!("{percent:.0}%")).unwrap_or_default();
            (look.spinner(), theme.accent, dotted([&call.progress, &percent, &look.since(since)]))
        }
        (Some(end), since) => {
            let (mark, style) = match end.state {
                CallState::Done => caveat(call, end, look).unwrap_or(("✓", theme.good)),
                CallState::Denied => ("⊘", theme.warning),
                CallState::Stopped => ("■", theme.muted),
                CallState::Unknown => ("?", theme.warning),
                _ => ("✗", theme.bad),
            };
            let state = if end.summary.is_empty() && !call.is_done() { words::call_state(end.state) } else { "" };
            let took = if since.is_some() { time(end.millis) } else { String::new() };
            (mark, style, dotted([state, &call.summary(), &took]))
        }
    };
    let (label, subject) = words::call_title(&call.info);
    heading(Heading { mark, style, label, subject: &headline(subject, 400), facts: &facts }, width, look)
}

/// It worked, but a green mark would claim too much.
fn caveat(call: &Call, end: &CallEnd, look: &Look) -> Option<(&'static str, Style)> {
    let (facts, theme) = (&end.result.facts, &look.theme);
    Some(match &facts.running_job {
        _ if facts.syntax_error.is_some() || facts.exit_code.is_some_and(|code| code != 0) => ("!", theme.warning),
        Some(job) if look.jobs.contains(job) => ("▶", theme.accent),
        Some(_) => ("•", theme.muted),
        None if has_unknown_result(call) => ("•", theme.muted),
        None if call.info.kind == ToolKind::Plan => ("≡", theme.muted),
        None => return None,
    })
}

/// A pipeline's exit code is that of its last command. Only a check in it is followed on its own, and has a summary.
pub(super) fn has_unknown_result(call: &Call) -> bool {
    let has_no_verdict = call.end.as_ref().is_some_and(|end| end.summary.is_empty());
    call.info.kind == ToolKind::Run && call.is_done() && has_no_verdict && has_pipe(&call.info.subject)
}

fn has_pipe(command: &str) -> bool {
    let mut quote = None;
    let mut characters = command.chars().peekable();
    while let Some(character) = characters.next() {
        match (character, quote) {
            ('\\', None | Some('"')) => drop(characters.next()),
            ('"' | '\'', None) => quote = Some(character),
            ('|', None) if characters.next_if_eq(&'|').is_none() => return !command.contains("pipefail"),
            _ if quote == Some(character) => quote = None,
            _ => {}
        }
    }
    false
}

/// Its open rows are so many that the first is likely out of sight, so the last closes it too.
fn is_long_output(call: &Call, rows: usize) -> bool {
    call.worker.is_none() && call.info.kind == ToolKind::Run && call.end.is_some() && rows > LONG_OUTPUT_ROWS
}

/// `repeats_subject` shows the subject even where a head would have room for it.
pub(super) fn opened(call: &Call, repeats_subject: bool, width: usize, look: &Look) -> Vec<Row> {
    let info = &call.info;
    let subject = words::call_title(info).1.trim();
    let is_cut = repeats_subject || subject.contains('\n') || cells(subject) + info.label.len() > width / 2;
    let mut rows = if is_cut { code::block("", subject, width, look) } else { Vec::new() };
    let file_read = info.place.as_ref().filter(|_| info.kind == ToolKind::Read && call.is_done());
    rows.extend(match (call.end.as_deref(), file_read) {
        _ if let Some(patch) = patch_of_call(call) => diff::rows(patch, None, width, look),
        (Some(CallEnd { detail: Some(detail), .. }), _) => blocks::detail(detail, width, look),
        (Some(end), Some(file)) => {
            let lines = code::lines(code::language_of(&file.path), &format!("{}\n", end.result.text.trim_end()), look);
            lines.into_iter().flat_map(|row| row.wrap(width, Break::Words)).collect()
        }
        (Some(end), None) => code::output(&end.result.text, look.theme.muted, width),
        (None, _) => code::output(&call.output, look.theme.muted, width),
    });
    if rows.is_empty() {
        rows.push(Row::default().behind("No output.", look.theme.muted.italic()));
    }
    rows
}

fn time(millis: u64) -> String {
    match millis {
        0 => "<1ms".into(),
        1..100 => format!("{millis}ms"),
        _ => duration(millis),
    }
}

pub(super) struct Heading<'a> {
    pub(super) mark: &'a str,
    pub(super) style: Style,
    pub(super) label: &'a str,
    pub(super) subject: &'a str,
    pub(super) facts: &'a str,
}

/// The one row of a call or a worker. All of a failed one is red.
pub(super) fn heading(parts: Heading<'_>, width: usize, look: &Look) -> Row {
    let theme = &look.theme;
    let failed = parts.mark == "✗";
    let (text, quiet) = if failed { (theme.bad, theme.bad) } else { (theme.text, theme.muted) };
    let left = Row::of(parts.label, text.bold()).with(format!(" {}", parts.subject), text);
    let fact = |row: Row, word: &str| {
        let is_count =
            |sign: &[char]| word.strip_prefix(sign).is_some_and(|rest| rest.trim_end().parse::<u64>().is_ok());
        row.with(
            word,
            if is_count(&['+']) {
                theme.good
            } else if is_count(&['−', '-']) {
                theme.bad
            } else {
                quiet
            },
        )
    };
    left.behind(format!("{} ", parts.mark), parts.style)
        .spread(parts.facts.split_inclusive(' ').fold(Row::default(), fact), width)
}
