//! A notebook as the model reads it: each cell's text and the text of its outputs, and no Base64.

use std::sync::LazyLock;

use agent_core::text::{clip, thousands};
use regex::Regex;
use serde_json::Value;

use super::{Notebook, joined};

const LONGEST_OUTPUT: usize = 2000;

/// A picture inside Markdown or HTML, or a colour code in a traceback.
static NOISE: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r"(;base64,)[A-Za-z0-9+/=]{200,}|\x1b\[[0-9;]*[A-Za-z]").ok());

impl Notebook<'_> {
    pub(crate) fn view(&self) -> String {
        let mut text = String::new();
        for (index, cell) in self.cells.iter().enumerate() {
            let id = cell.fields.id.as_ref().map(|id| format!(", id {id}")).unwrap_or_default();
            text += &format!("[Cell {index}: {}{id}]\n", cell.fields.cell_type);
            text.extend(without_noise(&cell.source).lines().flat_map(|line| [line, "\n"]));
            let outputs = cell.fields.outputs.and_then(|raw| serde_json::from_str::<Vec<Value>>(raw.get()).ok());
            let outputs: Vec<_> = outputs.iter().flatten().map(output_text).collect();
            if !outputs.is_empty() {
                text += &format!("[Output]\n{}\n", clip(&outputs.join("\n"), LONGEST_OUTPUT));
            }
        }
        if text.is_empty() { "[The notebook has no cells.]\n".into() } else { text }
    }
}

fn output_text(output: &Value) -> String {
    let mut parts = vec![joined(&output["text"])];
    parts.extend(output["traceback"].as_array().into_iter().flatten().map(joined));
    if let (Some(name), Some(value)) = (output["ename"].as_str(), output["evalue"].as_str()) {
        parts.push(format!("{name}: {value}"));
    }
    for (media_type, data) in output["data"].as_object().into_iter().flatten() {
        parts.push(match media_type.as_str() {
            "text/plain" | "text/markdown" => joined(data),
            _ => format!("[{media_type}, {} bytes, not shown]", thousands(data.to_string().len() as u64)),
        });
    }
    let parts = parts.iter().map(|part| part.trim_end()).filter(|part| !part.is_empty());
    without_noise(&parts.collect::<Vec<_>>().join("\n"))
}

fn without_noise(text: &str) -> String {
    let shortened = |found: &regex::Captures<'_>| if found.get(1).is_some() { ";base64,[not shown]" } else { "" };
    NOISE.as_ref().map_or(text.into(), |noise| noise.replace_all(text, shortened)).into_owned()
}
