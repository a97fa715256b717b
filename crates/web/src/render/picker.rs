//! A list to search and choose from.

use agent_core::text::thousands;
use agent_core::{Item, Picker};
use maud::{Markup, html};

use super::blocks::blocks;
use super::icon;

const MOST_SHOWN: usize = 150;

pub(super) fn header(title: &str, more: &Markup) -> Markup {
    html! {
        // Enter in a field presses a form's first button.
        button hidden type="submit" data-do="enter" {}
        header {
            h2 #dialog-title { (title) }
            (more)
            button.quiet.close name="choice" value="decline" aria-label="Close" { (icon("close")) }
        }
    }
}

pub(super) fn picker(picker: &Picker, filter: &str) -> Markup {
    let words: Vec<_> = filter.split_whitespace().map(str::to_lowercase).collect();
    let fits = |(_, item): &(usize, &Item)| {
        let text = format!("{} {} {} {}", item.label, item.description, item.badge, item.section).to_lowercase();
        words.iter().all(|word| text.contains(word))
    };
    let fitting: Vec<_> = picker.items.iter().enumerate().filter(fits).collect();
    let shown = &fitting[..fitting.len().min(MOST_SHOWN)];
    html! {
        (header(&picker.title, &html! {}))
        @if !picker.hint.is_empty() { p.text.muted { (picker.hint) } }
        input #filter type="search" placeholder="Search" aria-label="Search this list" data-filter=(filter) autofocus;
        div.items {
            @for section in shown.chunk_by(|a, b| a.1.section == b.1.section) {
                @if !section[0].1.section.is_empty() { h3 { (section[0].1.section) } }
                @for (index, item) in section { (row(item, *index, picker.selected.as_ref() == Some(&item.id))) }
            }
            @if fitting.is_empty() { p.muted { "Nothing fits." } }
            @if fitting.len() > shown.len() {
                p.muted { (thousands((fitting.len() - shown.len()) as u64)) " more. Search to find them." }
            }
        }
        p.problem.bad role="alert" {}
    }
}

pub(super) fn label(item: &Item) -> Markup {
    html! {
        span.grow { strong { (item.label) } @if !item.description.is_empty() { span.muted { (item.description) } } }
        @if !item.badge.is_empty() { span.badge { (item.badge) } }
    }
}

fn row(item: &Item, index: usize, is_selected: bool) -> Markup {
    html! {
        div.item id={ "item-" (index) } {
            @if item.actions.is_empty() {
                button.option.selected[is_selected] name="choice" value={ "pick " (index) } { (label(item)) }
                @if !item.details.is_empty() { details.more { summary { "Details" } (blocks(&item.details)) } }
            } @else {
                details {
                    summary.option.selected[is_selected] { (label(item)) (icon("chevron")) }
                    (blocks(&item.details))
                    div.actions {
                        @for (number, action) in item.actions.iter().enumerate() {
                            button name="choice" value={ "pick " (index) " " (number) } { (action) }
                        }
                    }
                }
            }
        }
    }
}
