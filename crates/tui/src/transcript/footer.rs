//! What a turn came to.

use agent_core::text::{count, duration, headline};
use agent_core::{Outcome, TurnReport, Verification};
use cxagent_client::verdict;
use cxagent_client::words::{Phrase, Tone};

use crate::draw::{Break, Look, Row, hang, paragraph};

/// A quicker turn that only answered needs no account.
const LONG_TURN_MILLIS: u64 = 10_000;
/// A closed footer names this many tests of each kind.
const MOST_TESTS_NAMED: usize = 4;

pub(super) fn is_blank(report: &TurnReport) -> bool {
    report.outcome == Outcome::Answered && !has_account(report)
}

fn has_account(report: &TurnReport) -> bool {
    !report.changed.is_empty()
        || !report.denials.is_empty()
        || report.verification != Verification::Unchanged
        || report.millis >= LONG_TURN_MILLIS
}

pub(super) fn opens(report: &TurnReport) -> bool {
    !report.changed.is_empty()
        || !report.denials.is_empty()
        || verdict::details(report, MOST_TESTS_NAMED).len() > MOST_TESTS_NAMED
}

pub(super) fn source(report: &TurnReport) -> String {
    let lines = verdict::ending(report).into_iter().chain(verdict::details(report, usize::MAX));
    lines.map(|line| line.text).collect::<Vec<_>>().join("\n")
}

pub(super) fn rows(report: &TurnReport, open: bool, width: usize, look: &Look) -> Vec<Row> {
    let theme = &look.theme;
    let inner = width.saturating_sub(2);
    let mut rows = Vec::new();
    if let Some(ending) = verdict::ending(report) {
        let mark = match ending.tone {
            Tone::Plain => "■ ",
            Tone::Bad => "✗ ",
            _ => "! ",
        };
        let style = look.style(ending.tone);
        rows = hang(paragraph(&ending.text, style, inner), mark, style);
    }
    if has_account(report) {
        rows.extend(account(report, look).wrap(width, Break::Words));
    }
    for line in verdict::details(report, if open { usize::MAX } else { MOST_TESTS_NAMED }) {
        rows.extend(paragraph(&line.text, look.style(line.tone), inner).into_iter().map(|row| row.indented(2)));
    }
    if open {
        let changed = report.changed.iter().map(|path| format!("changed {}", look.path(path)));
        let denied =
            report.denials.iter().map(|denial| format!("denied {} {}", denial.tool, headline(&denial.subject, 200)));
        rows.extend(changed.chain(denied).map(|text| Row::of(text, theme.muted).cut(inner).indented(2)));
    }
    rows
}

fn account(report: &TurnReport, look: &Look) -> Row {
    let theme = &look.theme;
    let mut phrases = verdict::summary(report);
    if !report.denials.is_empty() {
        phrases.push(Phrase::new(Tone::Warning, format!("{} denied", count(report.denials.len() as u64, "call"))));
    }
    phrases.extend((report.millis >= LONG_TURN_MILLIS).then(|| Phrase::new(Tone::Plain, duration(report.millis))));
    let mut parts: Vec<_> = phrases.into_iter().map(|phrase| (phrase.text, look.style(phrase.tone))).collect();
    let offers = ["changes", "undo"].into_iter().filter(|name| !report.changed.is_empty() && look.has_command(name));
    parts.push((offers.map(|name| format!("/{name}")).collect::<Vec<_>>().join("  "), theme.accent));
    parts.into_iter().filter(|(text, _)| !text.is_empty()).fold(Row::default(), |row, (text, style)| {
        let dot = if row.is_empty() { "" } else { " · " };
        row.with(dot, theme.muted).with(text, style)
    })
}
