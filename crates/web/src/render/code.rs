//! Code, the output of programs, and diffs. The page has each `.line` below a `data-language` highlighted once it is
//! in view.

use std::path::Path;

use agent_core::text::count;
use cxagent_client::diff::{self, Hunk, Line, LineKind, Part};
use cxagent_client::output::as_seen;
use maud::{Markup, html};

use super::icon;

pub(super) fn language_of(path: &Path) -> &str {
    path.extension().or(path.file_name()).and_then(|name| name.to_str()).unwrap_or_default()
}

pub(super) fn block(language: &str, source: &str) -> Markup {
    html! {
        div.code {
            pre data-language=[Some(language).filter(|it| !it.is_empty())] {
                @for (index, line) in source.trim_end_matches('\n').lines().enumerate() {
                    @if index > 0 { "\n" }
                    span.line { (line) }
                }
            }
            button.quiet.copy type="button" data-do="copy" aria-label="Copy" { (icon("copy")) }
        }
    }
}

/// The last `most` lines of what a program printed.
pub(super) fn output(text: &str, most: usize) -> Markup {
    let mut lines: Vec<_> = text.trim_end().lines().rev().take(most).map(as_seen).collect();
    lines.reverse();
    html! { @if !lines.is_empty() { pre.output { "\n" (lines.join("\n")) } } }
}

#[derive(Clone, Copy, Default)]
pub(super) struct DiffStyle {
    /// Show only this many lines.
    pub(super) most: Option<usize>,
    /// It can be shown side by side.
    pub(super) can_split: bool,
    /// Its lines take comments.
    pub(super) takes_comments: bool,
    /// Each hunk can be undone. This is the number of the review's item.
    pub(super) undoable: Option<usize>,
}

/// `path` names the file of a diff that has only hunks.
pub(super) fn diff(text: &str, path: Option<&Path>, style: DiffStyle) -> Markup {
    let cut = style.most.map_or(text.len(), |most| text.split_inclusive('\n').take(most).map(str::len).sum());
    let (text, rest) = text.split_at(cut);
    let mut file = path.map(|path| path.display().to_string()).unwrap_or_default();
    let mut hunks = 0;
    let mut part = |part: &Part<'_>| match part {
        Part::File(name) => {
            file = (*name).into();
            html! { div.file { (name) } }
        }
        Part::Hunk(lines) => {
            hunks += 1;
            hunk(lines, &file, hunks - 1, style)
        }
        Part::Text(text) => html! { div.remark { (text) } },
        _ => html! {},
    };
    html! {
        div.diff.can-split[style.can_split] {
            @for each in diff::parse(text) { (part(&each)) }
            @if !rest.is_empty() { div.remark { (count(rest.lines().count() as u64, "more line")) } }
        }
    }
}

fn hunk(hunk: &Hunk<'_>, file: &str, number: usize, style: DiffStyle) -> Markup {
    let (mut old, mut new) = (hunk.old_start.max(1), hunk.new_start.max(1));
    let numbered = hunk.lines.iter().map(|line| {
        let numbers = (old, new);
        old = old.saturating_add(line.kind.is_old().into());
        new = new.saturating_add(line.kind.is_new().into());
        (line, numbers)
    });
    let numbered: Vec<_> = numbered.collect();
    let is_context = |line: &Line<'_>| line.kind == LineKind::Context;
    html! {
        div.hunk data-language=(language_of(Path::new(file))) data-file=(file) {
            @if let Some(item) = style.undoable {
                div.hunk-head {
                    span { "Line " (hunk.first_change().unwrap_or(hunk.new_start)) }
                    button.quiet name="choice" value={ "hunk " (item) " " (number) } { (icon("undo")) "Undo hunk" }
                }
            }
            // Side by side, each run is a grid in which removed lines fill the left column and added ones the right.
            @for run in numbered.chunk_by(|a, b| is_context(a.0) == is_context(b.0)) {
                div.run {
                    @for (line, (old, new)) in run {
                        @match line.kind {
                            LineKind::Removed => (side(line, "removed", *old, style)),
                            LineKind::Added => (side(line, "added", *new, style)),
                            LineKind::Context => {
                                @if style.can_split { (side(line, "twin", *old, DiffStyle::default())) }
                                (side(line, "same", *new, style))
                            }
                            _ => div.remark { (line.text) },
                        }
                    }
                }
            }
        }
    }
}

fn side(line: &Line<'_>, kind: &str, number: u32, style: DiffStyle) -> Markup {
    let sign = match line.kind {
        LineKind::Removed => "−",
        LineKind::Added => "+",
        _ => "",
    };
    let which = if line.kind == LineKind::Removed { "removed line" } else { "line" };
    html! {
        div class={ "side " (kind) } {
            @if style.takes_comments {
                button.number type="button" data-do="comment" tabindex="-1" aria-label={ "Comment on " (which) " " (number) } { (number) }
            } @else {
                span.number { (number) }
            }
            span.sign { (sign) }
            span.line { (line.text) }
        }
    }
}
