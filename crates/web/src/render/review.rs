//! A review of changes: the verdict, the list of files, and a diff in which to comment on a line or undo a hunk.

use agent_core::{Block, Item, Picker, TurnReport, Verification};
use cxagent_client::diff::{self, Part};
use maud::{Markup, html};

use super::blocks::with_diffs;
use super::code::DiffStyle;
use super::{Context, icon, picker, row};

/// The other actions of an item are for a terminal: they print the diff, or open an editor.
const ACTIONS: [&str; 2] = ["Undo", "Redo"];
const MOST_TESTS_NAMED: usize = 6;

pub(super) fn layout_switch() -> Markup {
    html! {
        div.switch role="group" aria-label="Layout of diffs" {
            button type="button" data-do="layout" value="inline" { "Inline" }
            button type="button" data-do="layout" value="split" { "Side by side" }
        }
    }
}

/// The newest turn that changed or checked anything.
pub(super) fn last_verdict<'a>(context: &Context<'a>) -> Option<&'a TurnReport> {
    context.view.transcript.main().items().iter().rev().find_map(|item| match item {
        cxagent_client::Item::TurnEnd(report)
            if !report.changed.is_empty() || report.verification != Verification::Unchanged =>
        {
            Some(&**report)
        }
        _ => None,
    })
}

pub(super) fn review(context: &Context<'_>, picker: &Picker, chosen: Option<&String>) -> Markup {
    let position = |id: Option<&String>| picker.items.iter().position(|item| Some(&item.id) == id);
    let current = position(chosen).or(position(picker.selected.as_ref())).unwrap_or(0);
    let numbered: Vec<_> = picker.items.iter().enumerate().collect();
    let report = last_verdict(context);
    html! {
        (picker::header(&picker.title, &layout_switch()))
        div.review {
            div.files {
                @if let Some(report) = report {
                    div.proof { h3 { "Latest verdict" } (row::verdict(report, MOST_TESTS_NAMED)) }
                }
                @for turn in numbered.chunk_by(|a, b| a.1.section == b.1.section) {
                    h3 { (turn[0].1.section) }
                    @for (index, item) in turn {
                        button.option type="button" data-do="item" value=(item.id) aria-current=[(*index == current).then_some("true")] {
                            (picker::label(item))
                        }
                    }
                }
            }
            @if let Some(item) = picker.items.get(current) { (pane(item, current)) }
        }
        footer {
            p.problem.bad role="alert" {}
            p.muted.grow role="status" { @if picker.hint.is_empty() { "Press a line's number to comment on it." } @else { (picker.hint) } }
            @if report.is_some_and(|report| report.private_copy.is_some()) {
                button name="choice" value="decline" data-then="land" { "Land or discard…" }
            }
            button.primary #send-comments type="button" data-do="send-comments" data-keep disabled { "Send comments" }
        }
    }
}

fn pane(item: &Item, index: usize) -> Markup {
    let diffs = item.details.iter().filter_map(|block| if let Block::Diff(text) = block { Some(text) } else { None });
    let mut files = diffs
        .flat_map(|text| diff::parse(text))
        .filter_map(|part| if let Part::File(name) = part { Some(name) } else { None });
    let is_one_file = files.all(|name| name == item.label);
    let can_undo = item.actions.iter().any(|action| action == ACTIONS[0]);
    let style = DiffStyle {
        most: None,
        can_split: true,
        takes_comments: true,
        undoable: (is_one_file && can_undo).then_some(index),
    };
    html! {
        div.pane id={ "pane-" (index) } tabindex="0" role="group" aria-label="The diff. Arrow keys go from line to line" {
            div.head {
                strong.grow { (item.label) }
                @for (number, action) in item.actions.iter().enumerate().filter(|(_, it)| ACTIONS.contains(&it.as_str())) {
                    button name="choice" value={ "pick " (index) " " (number) } {
                        (icon("undo")) (action) @if is_one_file { " file" } @else { " all" }
                    }
                }
            }
            (with_diffs(&item.details, style))
            @if item.details.is_empty() {
                p.muted { "This list is too long to hold every diff." }
                div { button name="choice" value={ "pick " (index) } { "Show it in the conversation" } }
            }
        }
    }
}
