//! Results of slash commands, as data that any front end can draw.

use std::fmt;

use serde::{Deserialize, Serialize};

/// A titled result. Its `Display` form is plain text, for front ends that draw nothing.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct View {
    /// Its heading; may be empty.
    pub title: String,
    /// Its content, top to bottom.
    pub blocks: Vec<Block>,
}

impl View {
    /// A view of these blocks.
    pub fn new(title: impl Into<String>, blocks: Vec<Block>) -> Self {
        Self { title: title.into(), blocks }
    }

    /// A line or two with no heading.
    pub fn text(text: impl Into<String>) -> Self {
        Self::new("", vec![Block::Text(text.into())])
    }
}

/// A piece of a [`View`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Block {
    /// A heading for the block after it.
    Heading(String),
    /// Plain text.
    Text(String),
    /// Markdown.
    Markdown(String),
    /// A unified diff of any number of files, as git prints it.
    Diff(String),
    /// Rows of plain text.
    Table {
        /// The columns' names; may be empty.
        header: Vec<String>,
        /// The cells.
        rows: Vec<Vec<String>>,
    },
    /// A bar chart, scaled to its largest value.
    Bars(Vec<Bar>),
}

/// A row of a bar chart.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct Bar {
    /// Before the bar.
    pub label: String,
    /// Its length.
    pub value: f64,
    /// After the bar: the value in words.
    pub text: String,
}

impl Bar {
    /// A row of a chart.
    pub fn new(label: impl Into<String>, value: f64, text: impl Into<String>) -> Self {
        Self { label: label.into(), value, text: text.into() }
    }
}

impl fmt::Display for View {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut gap = !self.title.is_empty();
        if gap {
            writeln!(f, "{}", self.title)?;
        }
        for block in &self.blocks {
            write!(f, "{}{block}", if gap { "\n" } else { "" })?;
            gap = !matches!(block, Block::Heading(_));
        }
        Ok(())
    }
}

impl fmt::Display for Block {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const BAR_CELLS: usize = 20;
        match self {
            Self::Heading(text) | Self::Text(text) | Self::Markdown(text) | Self::Diff(text) => {
                writeln!(f, "{}", text.trim_end())
            }
            Self::Table { header, rows } => {
                let header = Some(header).filter(|header| !header.is_empty());
                write_columns(f, &header.into_iter().chain(rows).cloned().collect::<Vec<_>>())
            }
            Self::Bars(bars) => {
                let largest = bars.iter().map(|bar| bar.value).fold(f64::MIN_POSITIVE, f64::max);
                let row = |bar: &Bar| {
                    let filled = ((bar.value / largest * BAR_CELLS as f64).ceil() as usize).min(BAR_CELLS);
                    vec![bar.label.clone(), "█".repeat(filled) + &"░".repeat(BAR_CELLS - filled), bar.text.clone()]
                };
                write_columns(f, &bars.iter().map(row).collect::<Vec<_>>())
            }
        }
    }
}

fn write_columns(f: &mut fmt::Formatter<'_>, rows: &[Vec<String>]) -> fmt::Result {
    const WIDEST_PADDING: usize = 80;
    let width = |column: usize| rows.iter().filter_map(|row| row.get(column)).map(|cell| cell.chars().count()).max();
    let widths: Vec<usize> = (0..).map_while(width).map(|width| width.min(WIDEST_PADDING)).collect();
    for row in rows {
        let cells: Vec<_> = row.iter().zip(&widths).map(|(cell, width)| format!("{cell:width$}")).collect();
        writeln!(f, "{}", cells.join("  ").trim_end())?;
    }
    Ok(())
}
