//! `repo_map`.

use std::sync::Arc;

use agent_core::text::{count, headline};
use agent_core::{CallContext, Effect, Intent, Tool, ToolError, ToolKind, ToolOutput, ToolSpec, async_trait};
use serde_json::{Value, json};

use super::Indexes;
use crate::paths;
use crate::search::Lines;
use crate::support::{blocking, body_limit, number, path_argument, shown, text};

const USUAL_TOKENS: usize = 2048;
const MOST_TOKENS: usize = 16_384;
/// Code has more tokens to the byte than prose.
const BYTES_PER_TOKEN: usize = 3;
const MOST_IN_FOCUS: usize = 50;

pub(crate) struct RepoMap(pub(crate) Arc<Indexes>);

#[async_trait]
impl Tool for RepoMap {
    fn spec(&self) -> ToolSpec {
        let schema = json!({"type": "object", "properties": {
            "path": {"type": "string"}, "focus": {"type": "string"}, "max_tokens": {"type": "integer"},
        }});
        ToolSpec::new("repo_map", include_str!("../descriptions/repo_map.txt"), schema)
            .read_only()
            .on_demand()
            .kind(ToolKind::Search)
            .aliases(&["repository_map", "list_code_definition_names"])
            .counts_as(&["grep"])
    }

    fn normalize(&self, arguments: &mut Value, call: &CallContext) -> Result<(), ToolError> {
        paths::normalize_argument(arguments, call)
    }

    fn equivalent_calls(&self, arguments: &Value, call: &CallContext) -> Vec<(String, Value)> {
        let path = path_argument(arguments, call).unwrap_or_default();
        vec![("grep".into(), json!({"pattern": "^", "path": path.to_string_lossy()}))]
    }

    async fn intent(&self, arguments: &Value, call: &CallContext) -> Result<Intent, ToolError> {
        let path = path_argument(arguments, call)?;
        let subject = match (shown(call.agent(), &path), headline(text(arguments, "focus"), 80)) {
            (place, focus) if focus.is_empty() => place,
            (place, focus) => format!("{place} around {focus}"),
        };
        Ok(Intent::new("Map", subject).effect(Effect::Read(path)))
    }

    async fn run(&self, arguments: Value, call: &CallContext) -> Result<ToolOutput, ToolError> {
        let agent = call.agent().clone();
        let indexed = self.0.refresh(&agent, &path_argument(&arguments, call)?).await?;
        let wanted = number(&arguments, "max_tokens").unwrap_or(USUAL_TOKENS);
        let most_tokens = MOST_TOKENS.min(body_limit(&agent) / BYTES_PER_TOKEN);
        blocking(move |_| {
            let root = format!("{}/", indexed.snapshot.root().display());
            let items = text(&arguments, "focus").split(',').map(str::trim).filter(|item| !item.is_empty());
            let focus: Vec<_> = items.map(|item| item.strip_prefix(&root).unwrap_or(item)).collect();
            if focus.len() > MOST_IN_FOCUS {
                return Err(format!("`focus` takes {MOST_IN_FOCUS} items at most. Name their folders instead.").into());
            }
            let map = indexed.snapshot.map(&focus, wanted.min(most_tokens) * BYTES_PER_TOKEN);
            let mut lines = Lines::new(body_limit(&agent));
            for (path, rows) in &map.files {
                lines.take([indexed.name(&agent, path)].iter().chain(rows));
            }
            if map.files_left_out > 0 {
                let more = if wanted < most_tokens { "a larger max_tokens" } else { "another focus" };
                let files = count(map.files_left_out as u64, "other file");
                lines.note(&format!(
                    "No room for {files} in {} tokens. Give {more}, or a path.",
                    wanted.min(most_tokens)
                ));
            } else if map.files.is_empty() {
                lines.remark("No declarations were found. glob lists the files.");
            }
            if !map.unknown_focus.is_empty() {
                lines.note(&format!(
                    "No file, folder or symbol is called {}.",
                    headline(&map.unknown_focus.join(", "), 100)
                ));
            }
            indexed.note_gaps(&agent, &mut lines);
            Ok(lines.into_output(count(map.files.len() as u64, "file"), map.files_left_out > 0))
        })
        .await
    }
}
