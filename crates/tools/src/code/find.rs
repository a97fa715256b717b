//! `find_code` for the model, and `/find` for the user.

use std::path::Path;
use std::sync::Arc;

use agent_core::text::{count, headline};
use agent_core::{
    Agent, Block, CallContext, Effect, FoundFile, Intent, Session, SlashCommand, SlashError, SlashSpec, Tool,
    ToolError, ToolKind, ToolOutput, ToolSpec, View, async_trait,
};
use cxagent_index::Match;
use serde_json::{Value, json};

use super::{Indexed, Indexes};
use crate::paths;
use crate::search::Lines;
use crate::support::{blocking, body_limit, number, path_argument, shown, text};

const USUAL_FILES: usize = 10;
const MOST_FILES: usize = 50;
/// The files after the first few are seldom the right ones, and get fewer rows.
const FILES_IN_FULL: usize = 3;
const ROWS_OF_LATER_FILES: usize = 2;

pub(crate) struct FindCode(pub(crate) Arc<Indexes>);

impl FindCode {
    /// The paths of the matches are as they should be shown.
    async fn search(
        &self,
        agent: &Agent,
        path: &Path,
        query: &str,
        most: usize,
    ) -> Result<(Vec<Match>, Indexed), ToolError> {
        let (indexed, history) = tokio::join!(self.0.refresh(agent, path), self.0.history(agent, path));
        let (indexed, agent, query) = (indexed?, agent.clone(), query.to_owned());
        blocking(move |_| {
            let mut matches = indexed.snapshot.search(&query, &history, most);
            for (rank, found) in matches.iter_mut().enumerate() {
                found.path = indexed.name(&agent, &found.path);
                if rank >= FILES_IN_FULL {
                    found.rows.truncate(ROWS_OF_LATER_FILES);
                }
            }
            Ok((matches, indexed))
        })
        .await
    }
}

#[async_trait]
impl Tool for FindCode {
    fn spec(&self) -> ToolSpec {
        let schema = json!({"type": "object", "required": ["query"], "properties": {
            "query": {"type": "string"}, "path": {"type": "string"},
        }});
        ToolSpec::new("find_code", include_str!("../descriptions/find_code.txt"), schema)
            .read_only()
            .kind(ToolKind::Search)
            .aliases(&["codebase_search", "code_search", "search_code", "semantic_search", "find_symbol"])
            .counts_as(&["grep"])
            .also_takes(json!({"limit": {"type": "integer"}}))
            .parameter_aliases("query", &["pattern", "question", "symbol", "name"])
            .parameter_aliases("limit", &["max_results"])
    }

    fn normalize(&self, arguments: &mut Value, call: &CallContext) -> Result<(), ToolError> {
        paths::normalize_argument(arguments, call)
    }

    fn equivalent_calls(&self, arguments: &Value, call: &CallContext) -> Vec<(String, Value)> {
        let path = path_argument(arguments, call).unwrap_or_default();
        vec![("grep".into(), json!({"pattern": arguments["query"], "path": path.to_string_lossy()}))]
    }

    async fn intent(&self, arguments: &Value, call: &CallContext) -> Result<Intent, ToolError> {
        let query = headline(text(arguments, "query").trim(), 100);
        if query.is_empty() {
            return Err("Give `query`: a name, a question or a bug report.".into());
        }
        let path = path_argument(arguments, call)?;
        let subject = match shown(call.agent(), &path).as_str() {
            "." => query,
            place => format!("{query} in {place}"),
        };
        Ok(Intent::new("Find", subject).effect(Effect::Read(path)))
    }

    async fn run(&self, arguments: Value, call: &CallContext) -> Result<ToolOutput, ToolError> {
        let (agent, path) = (call.agent(), path_argument(&arguments, call)?);
        let most = number(&arguments, "limit").unwrap_or(USUAL_FILES).min(MOST_FILES);
        let (matches, indexed) = self.search(agent, &path, text(&arguments, "query"), most).await?;
        let mut lines = Lines::new(body_limit(agent));
        let mut listed = Vec::new();
        for found in &matches {
            if !lines.take([&found.path]) {
                lines.note(&format!(
                    "There is no room for {}.",
                    count((matches.len() - listed.len()) as u64, "weaker file")
                ));
                break;
            }
            lines.take(found.rows.iter().map(|row| format!("  {row}")));
            let mut file = FoundFile::new(&found.path);
            file.closeness = (found.closeness * 100.0).round() as u8;
            file.coverage = (found.coverage * 100.0).round() as u8;
            listed.push(file);
        }
        if matches.is_empty() {
            lines.remark("No file has these words. Try others, or grep for a part of one. Ignored files are left out.");
        }
        indexed.note_gaps(agent, &mut lines);
        let mut output = lines.into_output(count(listed.len() as u64, "file"), indexed.found.is_partial());
        output.facts.found_files = listed;
        Ok(output)
    }
}

#[async_trait]
impl SlashCommand for FindCode {
    fn spec(&self) -> SlashSpec {
        SlashSpec::new("find", "QUERY", "Find the code for a name, a question or an error, without the model")
    }

    async fn run(&self, session: &Session, query: &str) -> Result<(), SlashError> {
        if query.is_empty() {
            return Err("Say what to find, such as /find where retries are counted.".into());
        }
        let agent = session.agent();
        session.working("Searching the code", None);
        let (matches, indexed) = self.search(&agent, &agent.folder(), query, USUAL_FILES).await?;
        let mut lines = Lines::new(usize::MAX);
        for found in &matches {
            lines.take([&found.path]);
            lines.take(found.rows.iter().map(|row| format!("  {row}")));
        }
        if matches.is_empty() {
            lines.remark("No file has these words. Ignored files are left out.");
        }
        indexed.note_gaps(&agent, &mut lines);
        session
            .show(View::new(format!("Find: {}", headline(query, 60)), vec![Block::Text(lines.text.trim_end().into())]));
        Ok(())
    }

    fn gives_way(&self) -> bool {
        true
    }
}
