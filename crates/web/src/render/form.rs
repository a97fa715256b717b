//! A form of one or more steps. The page shows one step at a time.

use agent_core::{Block, Choice, Field, FieldKind, Form};
use maud::{Markup, html};

use super::blocks::blocks;
use super::question::decline;
use super::{icon, review};

pub(super) fn body(form: &Form) -> Markup {
    let has_steps = form.fields.len() > 1 || form.review;
    html! {
        @if form.intro.iter().any(|block| matches!(block, Block::Diff(_))) { (review::layout_switch()) }
        (blocks(&form.intro))
        @match &form.fields[..] {
            [only] if only.kind == FieldKind::Single && !only.free_text && !form.review => (buttons(only)),
            fields => {
                @if has_steps {
                    ol.stepper {
                        @for (step, field) in fields.iter().enumerate() {
                            li { @if field.header.is_empty() { "Question " (step + 1) } @else { (field.header) } }
                        }
                        @if form.review { li { "Review" } }
                    }
                }
                @for (step, field) in fields.iter().enumerate() {
                    fieldset.step hidden[step > 0] { legend.text { (field.question) } (inputs(field, step)) }
                }
                @if form.review { fieldset.step hidden { legend { "Send these answers?" } dl.answers {} } }
                div.actions {
                    @if has_steps {
                        button type="button" data-do="previous" hidden { "Back" }
                        button.primary type="button" data-do="next" data-enter { "Next" }
                    }
                    button.primary.finish hidden[has_steps] data-enter { "Send answer" @if fields.len() > 1 { "s" } }
                    (decline("Don't answer"))
                }
            }
        }
    }
}

/// One press answers.
fn buttons(field: &Field) -> Markup {
    html! {
        p.text { (field.question) }
        div.options {
            @for (index, option) in field.options.iter().enumerate() {
                button.option name="option-0" value=(index) aria-keyshortcuts=(index + 1) {
                    kbd aria-hidden="true" { (index + 1) } (described(option))
                }
            }
        }
        div.actions { (decline("Not now")) }
    }
}

fn described(option: &Choice) -> Markup {
    html! { span.grow { strong { (option.label) } @if !option.description.is_empty() { span.muted { (option.description) } } } }
}

fn inputs(field: &Field, step: usize) -> Markup {
    let (option_name, text_name) = (format!("option-{step}"), format!("text-{step}"));
    let (expects, initial) = (&field.expects, field.initial.join("\n"));
    let label = if field.header.is_empty() { &field.question } else { &field.header };
    let mut options: Vec<_> = field.options.iter().enumerate().collect();
    if field.kind == FieldKind::Order {
        options
            .sort_by_key(|(_, option)| field.initial.iter().position(|it| *it == option.label).unwrap_or(usize::MAX));
    }
    html! {
        @match field.kind {
            FieldKind::Single | FieldKind::Multiple => div.options {
                @let is_single = field.kind == FieldKind::Single;
                @for (index, option) in options {
                    label.option {
                        input type=(if is_single { "radio" } else { "checkbox" }) name=(option_name) value=(index)
                            checked[field.initial.contains(&option.label)] required[is_single];
                        (described(option))
                    }
                }
                @if field.free_text { input.own name=(text_name) placeholder="Another answer" aria-label="Another answer"; }
            },
            FieldKind::Order => ol.sortable {
                @for (index, option) in options {
                    li { input type="hidden" name=(option_name) value=(index); (described(option)) (movers()) }
                }
            },
            FieldKind::Secret => input type="password" name=(text_name) aria-label=(label) autocomplete="off" required[expects.required];,
            _ if expects.number => input type="number" name=(text_name) aria-label=(label) value=(initial) required[expects.required]
                step=(if expects.whole { "1" } else { "any" }) min=[expects.least] max=[expects.most];,
            _ => textarea name=(text_name) rows="1" aria-label=(label) required[expects.required] { "\n" (initial) },
        }
    }
}

pub(super) fn movers() -> Markup {
    html! {
        button.quiet type="button" data-do="raise" aria-label="Move up" { (icon("up")) }
        button.quiet type="button" data-do="lower" aria-label="Move down" { (icon("down")) }
    }
}
