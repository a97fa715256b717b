//! The results of slash commands, and what questions show.

use agent_core::{Bar, Block};
use cxagent_client::output::uncoloured;
use maud::{Markup, html};

use super::code::{self, DiffStyle};
use super::markdown::markdown;

pub(super) fn blocks(blocks: &[Block]) -> Markup {
    with_diffs(blocks, DiffStyle { can_split: true, ..DiffStyle::default() })
}

pub(super) fn with_diffs(blocks: &[Block], style: DiffStyle) -> Markup {
    html! {
        @for block in blocks {
            @match block {
                Block::Heading(text) => h3 { (text) },
                Block::Markdown(text) => (markdown(text)),
                Block::Diff(text) => (code::diff(text, None, style)),
                Block::Table { header, rows } => (table(header, rows)),
                Block::Bars(bars) => (chart(bars)),
                other => p.text { (uncoloured(other.to_string().trim_end())) },
            }
        }
    }
}

fn table(header: &[String], rows: &[Vec<String>]) -> Markup {
    html! {
        div.table.pairs[header.is_empty()] tabindex="0" {
            table {
                @if !header.is_empty() { thead { tr { @for name in header { th scope="col" { (name) } } } } }
                tbody { @for row in rows { tr { @for cell in row { td { (cell) } } } } }
            }
        }
    }
}

fn chart(bars: &[Bar]) -> Markup {
    let largest = bars.iter().map(|bar| bar.value).fold(f64::MIN_POSITIVE, f64::max);
    html! {
        div.chart {
            @for bar in bars {
                span { (bar.label) }
                progress value=(format!("{:.4}", bar.value / largest)) aria-label=(bar.label) {}
                span.muted { (bar.text) }
            }
        }
    }
}
