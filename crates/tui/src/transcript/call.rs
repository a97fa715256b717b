//! A call's row, and what it shows when opened.

use agent_core::text::headline;
use agent_core::{CallEnd, Detail, ToolKind};
use cxagent_client::diff::patch_of_call;
use cxagent_client::{Call, words};
use ratatui::style::Style;

use super::entry::under_head;
use super::preview;
use crate::draw::{Break, Look, Row, blocks, cells, code, diff};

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
    let (mark, style) = match (call.mark(&look.jobs), call.since) {
        (Some(mark), _) if mark.text == "▶" => (mark.text, theme.accent),
        (Some(mark), _) => (mark.text, look.style(mark.tone)),
        (None, None) => ("○".into(), theme.muted),
        (None, Some(_)) => (look.spinner().into(), theme.accent),
    };
    let (label, subject) = words::call_title(&call.info);
    let facts = call.facts(call.since.map(|since| look.since(since)).unwrap_or_default());
    heading(Heading { mark: &mark, style, label, subject: &headline(subject, 400), facts: &facts }, width, look)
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
