//! `glob`.

use agent_core::text::count;
use agent_core::{CallContext, Effect, Intent, Tool, ToolError, ToolKind, ToolOutput, ToolSpec, async_trait};
use serde_json::{Value, json};

use super::Lines;
use super::scope::Scope;
use crate::support::{blocking, body_limit, path_argument, relative, shown, text};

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
    }

    async fn intent(&self, arguments: &Value, call: &CallContext) -> Result<Intent, ToolError> {
        let (path, pattern) = (path_argument(arguments, call)?, text(arguments, "pattern"));
        let subject = match shown(call.agent(), &path).as_str() {
            "." => pattern.to_owned(),
            place => format!("{pattern} in {place}"),
        };
        Ok(Intent::new("Glob", subject).effect(Effect::Read(Scope::new(path, pattern, call)?.root)))
    }

    async fn run(&self, arguments: Value, call: &CallContext) -> Result<ToolOutput, ToolError> {
        let scope = Scope::new(path_argument(&arguments, call)?, text(&arguments, "pattern"), call)?;
        let agent = call.agent().clone();
        blocking(move |abandoned| {
            let found = scope.files(&agent, |kind| !kind.is_dir(), abandoned)?;
            let (folder, total) = (agent.folder(), count(found.files.len() as u64, "file"));
            let mut lines = Lines::new(body_limit(&agent));
            lines.take(found.files.iter().take(MOST_LISTED).map(|path| relative(&folder, path)));
            if found.files.is_empty() {
                lines.remark("No files match. To look in an ignored folder, give it as path.");
            } else if lines.taken < found.files.len() {
                lines.note(&format!("The first {} of {total}. Narrow the pattern or the path.", lines.taken));
            }
            found.note_gaps(&mut lines);
            let is_partial = found.is_partial || lines.taken < found.files.len();
            Ok(lines.into_output(total, is_partial))
        })
        .await
    }
}
