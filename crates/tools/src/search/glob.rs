//! `glob`.

use std::fs::FileType;

use agent_core::text::count;
use agent_core::{CallContext, Effect, Intent, Tool, ToolError, ToolKind, ToolOutput, ToolSpec, async_trait};
use serde_json::{Value, json};

use super::Lines;
use super::scope::{Filters, Scope};
use crate::paths;
use crate::support::{blocking, body_limit, number, path_argument, relative, shown, text};

const MOST_LISTED: usize = 500;

pub(crate) struct Glob;

#[async_trait]
impl Tool for Glob {
    fn spec(&self) -> ToolSpec {
        let schema = json!({"type": "object", "required": ["pattern"], "properties": {
            "pattern": {"type": "string"}, "path": {"type": "string"},
        }});
        ToolSpec::new("glob", include_str!("../descriptions/glob.txt"), schema)
            .read_only()
            .kind(ToolKind::Search)
            .hook_names(&["Glob"])
            .also_takes(Filters::parameters())
            .also_takes(json!({
                "limit": {"type": "integer"}, "offset": {"type": "integer"}, "case_sensitive": {"type": "boolean"},
            }))
            .parameter_aliases("limit", &["max_results"])
    }

    fn normalize(&self, arguments: &mut Value, call: &CallContext) -> Result<(), ToolError> {
        paths::normalize_argument(arguments, call)
    }

    async fn intent(&self, arguments: &Value, call: &CallContext) -> Result<Intent, ToolError> {
        let pattern = text(arguments, "pattern");
        let subject = match shown(call.agent(), &path_argument(arguments, call)?).as_str() {
            "." => pattern.to_owned(),
            place => format!("{pattern} in {place}"),
        };
        Ok(Intent::new("Glob", subject).effect(Effect::Read(scope(arguments, call)?.root)))
    }

    async fn run(&self, arguments: Value, call: &CallContext) -> Result<ToolOutput, ToolError> {
        let scope = scope(&arguments, call)?;
        let agent = call.agent().clone();
        let skipped = number(&arguments, "offset").unwrap_or(0);
        let limit = number(&arguments, "limit").unwrap_or(MOST_LISTED);
        blocking(move |abandoned| {
            let is_listed = |kind: &FileType| !kind.is_dir();
            let found = scope.files(&agent, is_listed, abandoned)?;
            let ignored = found.files.is_empty().then(|| scope.ignored_files(&agent, &found, is_listed));
            let files = ignored.as_ref().map_or(&found.files, |ignored| &ignored.files);
            let folder = agent.folder();
            let total = count(files.len() as u64, "file");
            let mut lines = Lines::new(body_limit(&agent));
            lines.take(files.iter().skip(skipped).take(limit).map(|path| relative(&folder, path)));
            let is_cut = lines.taken < files.len();
            if files.is_empty() {
                lines.remark("No files match.");
            } else if is_cut && skipped > 0 {
                lines.note(&format!("{} of {total}, after the first {skipped}.", lines.taken));
            } else if is_cut {
                lines.note(&format!("The first {} of {total}. Narrow the pattern or the path.", lines.taken));
            }
            if let Some(ignored) = &ignored {
                if !files.is_empty() {
                    lines.note("Only ignored files match. Those are listed.");
                }
                found.note_skipped(ignored, &mut lines);
            }
            found.note_gaps(&mut lines);
            Ok(lines.into_output(total, is_cut || found.is_partial()))
        })
        .await
    }
}

fn scope(arguments: &Value, call: &CallContext) -> Result<Scope, ToolError> {
    let mut filters = Filters::read(arguments)?;
    filters.ignores_case = arguments["case_sensitive"] == false;
    Scope::new(path_argument(arguments, call)?, text(arguments, "pattern"), filters, call.agent())
}
