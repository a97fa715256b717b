//! Jupyter notebooks, cell by cell. A change rewrites only the JSON of the cell that it names.

mod tool;
mod view;

use std::ops::Range;
use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Value, json};

pub(crate) use tool::EditNotebook;

use super::mangled;
use super::matching::{self, Applied, Edit};

pub(super) struct Notebook<'a> {
    text: &'a str,
    /// Where the list of cells is in the text, with its brackets.
    list: Range<usize>,
    cells: Vec<Cell<'a>>,
    /// Cells have ids from format 4.5 on.
    has_ids: bool,
}

struct Cell<'a> {
    /// Its JSON, a part of the notebook's text.
    json: &'a str,
    fields: CellFields<'a>,
    source: String,
}

#[derive(Deserialize)]
struct Document<'a> {
    #[serde(borrow)]
    cells: &'a RawValue,
    nbformat: u64,
    #[serde(default)]
    nbformat_minor: u64,
}

#[derive(Deserialize)]
struct CellFields<'a> {
    cell_type: String,
    id: Option<String>,
    #[serde(borrow)]
    source: &'a RawValue,
    #[serde(borrow)]
    outputs: Option<&'a RawValue>,
}

/// A piece of the notebook's text, and what takes its place.
type Splice = (Range<usize>, String);

impl<'a> Notebook<'a> {
    /// `None` unless `path` names a notebook and `text` is one.
    pub(super) fn parse(path: &Path, text: &'a str) -> Option<Self> {
        path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("ipynb")).then(|| Self::of(text))?
    }

    fn of(text: &'a str) -> Option<Self> {
        let document: Document<'a> = serde_json::from_str(text).ok()?;
        let cell = |raw: &'a RawValue| {
            let fields: CellFields<'a> = serde_json::from_str(raw.get()).ok()?;
            let source = joined(&serde_json::from_str(fields.source.get()).ok()?);
            Some(Cell { json: raw.get(), fields, source })
        };
        let cells: Vec<&RawValue> = serde_json::from_str(document.cells.get()).ok()?;
        Some(Self {
            text,
            list: range_in(text, document.cells.get()),
            cells: cells.into_iter().map(cell).collect::<Option<_>>()?,
            has_ids: (document.nbformat, document.nbformat_minor) >= (4, 5),
        })
    }

    /// An edit of the cells' text as the model was shown it. Failing that it is one of the JSON, such as its metadata.
    pub(super) fn replace(&self, edit: &Edit, verbatim: bool) -> Result<Applied, String> {
        let found = |cell: &Cell<'_>| matching::places(&cell.source, &edit.old, edit.everywhere);
        let mut holding: Vec<_> =
            self.cells.iter().map(found).enumerate().filter(|(_, (places, _))| !places.is_empty()).collect();
        if holding.iter().any(|(_, (_, tolerance))| tolerance.is_none()) {
            holding.retain(|(_, (_, tolerance))| tolerance.is_none());
        }
        if holding.is_empty() {
            let in_json =
                matching::apply(self.text, edit).ok().filter(|applied| Notebook::of(&applied.content).is_some());
            return in_json.ok_or_else(|| {
                let closest = matching::closest_text(&self.view(), &edit.old);
                format!("old_string is in no cell. Copy it exactly, from within one cell.{closest}")
            });
        }
        if holding.len() > 1 && !edit.everywhere {
            let numbers: Vec<_> = holding.iter().take(10).map(|(index, _)| index.to_string()).collect();
            return Err(format!(
                "old_string is in cells {}. Add the lines around it, or set replace_all.",
                numbers.join(", ")
            ));
        }
        let mut all = Applied { content: String::new(), replacements: 0, tolerance: None };
        let mut splices = Vec::new();
        for cell in holding.iter().map(|(index, _)| &self.cells[*index]) {
            let applied = matching::apply(&cell.source, edit)?;
            splices.push(self.with_source(cell, &applied.content, verbatim)?);
            all.replacements += applied.replacements;
            all.tolerance = applied.tolerance;
        }
        Ok(Applied { content: self.spliced(splices), ..all })
    }

    fn with_source(&self, cell: &Cell<'_>, source: &str, verbatim: bool) -> Result<Splice, String> {
        if !verbatim {
            mangled::check(&cell.source, source)?;
        }
        let place = range_in(self.text, cell.fields.source.get());
        let value = if cell.fields.source.get().starts_with('"') { source.into() } else { source_lines(source) };
        let json = self.laid_out(&value, self.margin_at(place.start));
        Ok((place, json))
    }

    /// The splices are in order.
    fn spliced(&self, splices: impl IntoIterator<Item = Splice>) -> String {
        let mut text = String::with_capacity(self.text.len());
        let mut copied = 0;
        for (place, json) in splices {
            text.extend([&self.text[copied..place.start], &json]);
            copied = place.end;
        }
        text + &self.text[copied..]
    }

    /// The line break and the indentation before the line that holds `offset`; empty in a notebook on one line.
    fn margin_at(&self, offset: usize) -> &'a str {
        let Some(line_break) = self.text[..offset].rfind('\n') else { return "" };
        let start = line_break - usize::from(self.text[..line_break].ends_with('\r'));
        &self.text[start..self.text.len() - self.text[line_break + 1..].trim_start_matches([' ', '\t']).len()]
    }

    /// One level of the notebook's indentation.
    fn indent(&self) -> &'a str {
        self.margin_at(self.list.start).trim_start_matches(['\r', '\n'])
    }

    /// `value` as the notebook's own JSON is written, for a line that has this `margin`.
    fn laid_out(&self, value: &Value, margin: &str) -> String {
        let mut bytes = Vec::new();
        let formatter = serde_json::ser::PrettyFormatter::with_indent(self.indent().as_bytes());
        match value.serialize(&mut serde_json::Serializer::with_formatter(&mut bytes, formatter)) {
            Ok(()) if !margin.is_empty() => String::from_utf8_lossy(&bytes).replace('\n', margin),
            _ => value.to_string(),
        }
    }
}

/// Where `part`, which was sliced from `text`, is in it.
fn range_in(text: &str, part: &str) -> Range<usize> {
    let start = part.as_ptr().addr() - text.as_ptr().addr();
    start..start + part.len()
}

/// A notebook stores a text as one string, or as a list of its lines.
fn joined(value: &Value) -> String {
    match value {
        Value::Array(lines) => lines.iter().filter_map(Value::as_str).collect(),
        other => other.as_str().unwrap_or_default().to_owned(),
    }
}

fn source_lines(source: &str) -> Value {
    json!(source.split_inclusive('\n').collect::<Vec<_>>())
}
