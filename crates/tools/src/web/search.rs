//! `web_search`.

use agent_core::text::{count, headline};
use agent_core::{CallContext, Effect, Intent, Tool, ToolError, ToolKind, ToolOutput, ToolSpec, async_trait};
use serde_json::{Value, json};

use super::address::site;
use super::engines::{Hit, Query, SearchEngine};
use super::html;
use super::pages::{as_data, defused};
use crate::support::text;

const USUAL_COUNT: u64 = 8;
const MOST_RESULTS: u64 = 20;
const LONGEST_EXCERPT: usize = 500;
const PERIODS: [&str; 4] = ["day", "week", "month", "year"];

pub(super) struct WebSearch(pub(super) Option<SearchEngine>);

#[async_trait]
impl Tool for WebSearch {
    fn spec(&self) -> ToolSpec {
        let schema = json!({"type": "object", "required": ["query"], "properties": {
            "query": {"type": "string"}, "max_results": {"type": "integer"},
            "within": {"type": "string", "enum": PERIODS},
        }});
        ToolSpec::new("web_search", include_str!("prompts/web_search.txt"), schema)
            .read_only()
            .on_demand()
            .kind(ToolKind::Search)
            .hook_names(&["WebSearch"])
    }

    async fn intent(&self, arguments: &Value, _: &CallContext) -> Result<Intent, ToolError> {
        let engine = site(self.engine()?.url());
        Ok(Intent::new("Web search", query(arguments)?.text).effect(Effect::Reach(engine.into())))
    }

    async fn run(&self, arguments: Value, call: &CallContext) -> Result<ToolOutput, ToolError> {
        let (engine, query) = (self.engine()?, query(&arguments)?);
        let answer = engine.request(&query).send_to_configured().await?;
        let reply = serde_json::from_slice(&answer.body.bytes).unwrap_or_default();
        let plain = |text: &str, most: usize| {
            let mut text = text[..text.floor_char_boundary(8 * most)].to_owned();
            if engine.escapes() {
                text = html::convert(&text, engine.url(), call.cancellation()).text;
            }
            headline(&text.split_whitespace().collect::<Vec<_>>().join(" "), most)
        };
        let entry = |(number, hit): (u64, Hit<'_>)| {
            let date = if hit.date.is_empty() { String::new() } else { format!(" ({})", plain(hit.date, 40)) };
            let (title, excerpt) = (plain(hit.title, 200), plain(hit.excerpt, LONGEST_EXCERPT));
            format!("{number}. {title}{date}\n{}\n{excerpt}", headline(hit.url, 2000)).trim_end().to_owned()
        };
        let entries: Vec<_> = (1..=query.count).zip(engine.hits(answer.status, &reply)?).map(entry).collect();
        let found = count(entries.len() as u64, "result");
        let text = match entries.as_slice() {
            [] => format!("{} found nothing. Try other or fewer words.", engine.name()),
            _ => format!("{} gave {found}.\n{}", engine.name(), as_data(&defused(&entries.join("\n\n")))),
        };
        Ok(ToolOutput::new(text).summary(found))
    }
}

impl WebSearch {
    fn engine(&self) -> Result<&SearchEngine, ToolError> {
        Ok(self.0.as_ref().ok_or(include_str!("prompts/no_search_engine.txt").trim())?)
    }
}

fn query(arguments: &Value) -> Result<Query<'_>, ToolError> {
    let within = match text(arguments, "within").trim() {
        "" => None,
        given => Some(
            (PERIODS.into_iter().find(|period| period.eq_ignore_ascii_case(given)))
                .ok_or("`within` must be day, week, month or year, or be left out.")?,
        ),
    };
    let count = arguments["max_results"].as_u64().filter(|count| *count > 0).unwrap_or(USUAL_COUNT).min(MOST_RESULTS);
    match text(arguments, "query").trim() {
        "" => Err("`query` must hold the words to search for.".into()),
        text => Ok(Query { text, count, within }),
    }
}
