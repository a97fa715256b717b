//! What a call's row shows before it is opened: the start of a diff, the end of a failure, the newest output.

use agent_core::text::{count, headline};
use agent_core::{CallEnd, CallState, Detail, ToolKind};
use cxagent_client::Call;
use cxagent_client::diff::patch_of_call;
use ratatui::style::Style;

use crate::draw::{Break, Look, Row, blocks, code, diff, paragraph};

const DIFF_ROWS: usize = 12;
const FAILURE_ROWS: usize = 8;
const GLIMPSE_ROWS: usize = 3;
/// Only this much of a diff or of a line is laid out, however long it is.
const LAID_OUT_BYTES: usize = 4000;

pub(super) fn rows(call: &Call, width: usize, look: &Look) -> Vec<Row> {
    let theme = &look.theme;
    let Some(end) = call.end.as_deref() else {
        let newest: Vec<_> = call.output.trim_end().lines().rev().take(GLIMPSE_ROWS).collect();
        return newest.into_iter().rev().map(|line| Row::of(code::as_seen(line), theme.muted).cut(width)).collect();
    };
    let mut rows = match &end.detail {
        Some(Detail::Diff { path, hunks }) => start_of_diff(hunks, Some(path), width, look),
        Some(file @ Detail::File { .. }) => blocks::detail(file, width, look),
        _ if let Some(patch) = patch_of_call(call) => start_of_diff(patch, None, width, look),
        _ if end.state == CallState::Failed => failure(call, end, width, look),
        _ if call.has_unknown_result() => last_lines(end, GLIMPSE_ROWS, theme.muted, width, look),
        _ => Vec::new(),
    };
    if let Some(error) = &end.result.facts.syntax_error {
        let first = error.lines().next().unwrap_or_default();
        rows.extend(paragraph(&format!("Syntax error at {}", headline(first, 300)), theme.warning, width));
    }
    rows
}

fn start_of_diff(text: &str, path: Option<&std::path::Path>, width: usize, look: &Look) -> Vec<Row> {
    let lines = text.split_inclusive('\n').take(4 * DIFF_ROWS).map(str::len).sum::<usize>();
    let (start, rest) = text.split_at(text.floor_char_boundary(lines.min(LAID_OUT_BYTES)));
    let mut rows = diff::rows(start, path, width, look);
    // A row that says "1 more line" might as well show it.
    if rows.len() > DIFF_ROWS + 1 || !rest.is_empty() {
        let cut_off = rows.drain(rows.len().min(DIFF_ROWS)..).filter(|row| !row.continues).count();
        rows.push(more(cut_off + rest.lines().count(), "more line", look));
    }
    rows
}

/// A command says what went wrong at its end, and any other tool at its start.
fn failure(call: &Call, end: &CallEnd, width: usize, look: &Look) -> Vec<Row> {
    let is_output = end.result.facts.content_lines.is_some() || !end.summary.is_empty();
    if is_output && (call.info.kind == ToolKind::Run || end.result.facts.exit_code.is_some()) {
        return last_lines(end, FAILURE_ROWS, look.theme.text, width, look);
    }
    let reason = end.result.text.trim().lines().next().unwrap_or_default();
    // What follows a brace is an example for the model.
    let reason =
        reason.split_once("{\"").map_or(reason, |(before, _)| before.rsplit_once(". ").map_or(before, |it| it.0));
    let mut rows = paragraph(&headline(reason, 400), look.theme.text, width);
    rows.truncate(GLIMPSE_ROWS);
    rows
}

/// Of what the command printed, without the remarks that the model got with it.
fn last_lines(end: &CallEnd, most: usize, style: Style, width: usize, look: &Look) -> Vec<Row> {
    let printed = end.result.facts.content_lines.clone().unwrap_or(0..usize::MAX);
    let lines = end.result.text.lines().take(printed.end).skip(printed.start);
    let lines: Vec<_> = lines.filter(|line| !line.trim().is_empty()).collect();
    let mut rows = Vec::new();
    let mut hidden = lines.len();
    for line in lines.iter().rev() {
        let line = code::as_seen(&line[..line.floor_char_boundary(LAID_OUT_BYTES)]);
        let wrapped = Row::of(line, style).cut(2 * width).wrap(width, Break::Words);
        if rows.len() + wrapped.len() > most {
            break;
        }
        rows.splice(..0, wrapped);
        hidden -= 1;
    }
    rows.splice(..0, (hidden > 0).then(|| more(hidden, "earlier line", look)));
    rows
}

fn more(lines: usize, noun: &str, look: &Look) -> Row {
    Row::default().behind(format!("… {}", count(lines.max(1) as u64, noun)), look.theme.muted)
}
