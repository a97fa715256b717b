//! `find_tools` and `use_tool`, which keep the schemas of rarely used tools out of the prompt.

use std::sync::Arc;

use async_trait::async_trait;
use serde_json::{Value, json};

use super::{CallContext, Intent, Tool, ToolError, ToolKind, ToolOutput, ToolSpec, same_word};
use crate::Findable;
use crate::text::{count, headline};

pub(crate) const FIND_TOOLS: &str = "find_tools";
pub(crate) const USE_TOOL: &str = "use_tool";
const MOST_SCHEMAS: usize = 5;
const MOST_NAMES: usize = 40;
const MOST_FINDABLES: usize = 8;

/// The loop unwraps a `use_tool` call, so that the gate and the extensions see the tool inside it.
pub(crate) fn use_tool_spec() -> ToolSpec {
    let parameters = json!({"type": "object", "required": ["name"], "properties": {
        "name": {"type": "string"}, "arguments": {"type": "object"},
    }});
    ToolSpec::new(USE_TOOL, "Call a tool that find_tools returned.", parameters)
}

pub(crate) struct FindTools;

#[async_trait]
impl Tool for FindTools {
    fn spec(&self) -> ToolSpec {
        let parameters = json!({"type": "object", "required": ["query"], "properties": {"query": {"type": "string"}}});
        ToolSpec::new(FIND_TOOLS, "Get the parameters of more tools, by name or keywords.", parameters)
            .read_only()
            .kind(ToolKind::Search)
            .hook_names(&["ToolSearch"])
    }

    async fn intent(&self, arguments: &Value, _: &CallContext) -> Result<Intent, ToolError> {
        Ok(Intent::new("Find tools", arguments["query"].as_str().unwrap_or_default()))
    }

    async fn run(&self, arguments: Value, call: &CallContext) -> Result<ToolOutput, ToolError> {
        call.session().await_tools(None).await;
        let tools = call.agent().on_demand_tools();
        let query = arguments["query"].as_str().unwrap_or_default();
        let found = rank(&tools, query, |spec| (&spec.name, &spec.description));
        let others = list_findables(&call.agent().findables(), query);
        if found.is_empty() && !others.is_empty() {
            return Ok(ToolOutput::new(others.trim_end()).summary("skills or agents"));
        }
        let names = |specs: &[&Arc<ToolSpec>]| {
            let names: Vec<_> = specs.iter().take(MOST_NAMES).map(|spec| spec.name.as_str()).collect();
            names.join(", ") + if specs.len() > MOST_NAMES { ", …" } else { "" }
        };
        if found.is_empty() {
            let all = names(&tools.iter().collect::<Vec<_>>());
            return Ok(ToolOutput::new(format!("No tool matches. There are: {all}")).summary("no match"));
        }
        let mut text = others + "Call these with use_tool:";
        let mut shown = 0;
        for spec in found.iter().take(MOST_SCHEMAS) {
            if shown > 0 && text.len() + spec.size() > call.result_limit() * 3 / 4 {
                break;
            }
            text += &format!(
                "\n{}",
                json!({"name": spec.name, "description": spec.description, "parameters": spec.parameters})
            );
            shown += 1;
        }
        if found.len() > shown {
            text += &format!("\nWeaker matches; search by name for their parameters: {}", names(&found[shown..]));
        }
        Ok(ToolOutput::new(text).summary(count(found.len() as u64, "tool")))
    }
}

/// The best matches, each under its heading.
fn list_findables(all: &[Findable], query: &str) -> String {
    let mut best = rank(all, query, |found| (&found.name, &found.description));
    best.truncate(MOST_FINDABLES);
    best.sort_by_key(|found| found.heading);
    let mut text = String::new();
    for group in best.chunk_by(|a, b| a.heading == b.heading) {
        text += &format!("{}:\n", group[0].heading);
        text.extend(group.iter().map(|found| format!("{}: {}\n", found.name, headline(&found.description, 240))));
    }
    text
}

/// The tools that share a word with `query`. A rare word counts for more, and a word in the name for most.
fn rank<'a, T>(tools: &'a [T], query: &str, name_and_description: fn(&T) -> (&String, &String)) -> Vec<&'a T> {
    let texts: Vec<_> =
        tools.iter().map(name_and_description).map(|(name, about)| (words(name), words(about))).collect();
    let named = |tool: &T| query.split([' ', ',', ':']).any(|word| same_word(word, name_and_description(tool).0));
    let mut scores: Vec<f64> = tools.iter().map(|spec| if named(spec) { 1e3 } else { 0.0 }).collect();
    for wanted in words(query).iter().take(32) {
        let weight = |(name, description): &(Vec<String>, Vec<String>)| {
            f64::from(3 * u8::from(name.contains(wanted)) + u8::from(description.contains(wanted)))
        };
        let holders = texts.iter().filter(|text| weight(text) > 0.0).count().max(1);
        let rarity = (1.0 + tools.len() as f64 / holders as f64).ln();
        scores.iter_mut().zip(&texts).for_each(|(score, text)| *score += weight(text) * rarity);
    }
    let mut ranked: Vec<_> = scores.into_iter().zip(tools).filter(|(score, _)| *score > 0.0).collect();
    ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
    ranked.into_iter().map(|(_, spec)| spec).collect()
}

/// Lower-case words, split at punctuation and at camel-case humps, without a plural `s`.
fn words(text: &str) -> Vec<String> {
    let mut spaced = String::new();
    let mut after_lower = false;
    for c in text.chars() {
        if after_lower && c.is_uppercase() {
            spaced.push(' ');
        }
        after_lower = c.is_lowercase();
        spaced.extend(c.to_lowercase());
    }
    let singular = |word: &str| word.strip_suffix('s').filter(|stem| stem.len() > 2).unwrap_or(word).to_owned();
    spaced.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).map(singular).collect()
}
