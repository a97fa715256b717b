//! `write_file`.

use std::borrow::Cow;
use std::collections::HashSet;

use agent_core::text::count;
use agent_core::{CallContext, Intent, Tool, ToolError, ToolKind, ToolOutput, ToolSpec, async_trait};
use serde_json::{Value, json};

use super::change::{self, Knowledge, NewFile, OnOneFile, Revision};
use super::dialects::text_editor_call;
use super::lines::{View, ending_near, rewrite};
use super::notebook::Notebook;
use super::page::cut_line;
use super::target::Target;
use crate::paths;
use crate::support::{path_argument, text};

pub(crate) struct WriteFile;

pub(super) struct NewContent {
    pub(super) content: String,
    pub(super) verbatim: bool,
}

#[async_trait]
impl Tool for WriteFile {
    fn spec(&self) -> ToolSpec {
        let schema = json!({"type": "object", "required": ["path", "content"], "properties": {
            "path": {"type": "string"}, "content": {"type": "string"},
        }});
        let mut spec = ToolSpec::new("write_file", include_str!("../descriptions/write_file.txt"), schema)
            .kind(ToolKind::Edit)
            .hook_names(&["Write"])
            .hook_field("path", "file_path")
            .also_takes(json!({"verbatim": {"type": "boolean"}, "append": {"type": "boolean"}, "mode": {}}));
        // A save that has begun is finished and reported.
        spec.stops_itself = true;
        spec
    }

    fn translate(&self, name: &str, arguments: &Value) -> Option<Value> {
        text_editor_call(name, arguments).filter(|(command, _)| *command == "create").map(|(_, fields)| fields.into())
    }

    fn normalize(&self, arguments: &mut Value, call: &CallContext) -> Result<(), ToolError> {
        if matches!(text(arguments, "path").trim().chars().last(), None | Some('/')) {
            return Err("`path` must end in a file's name, such as notes.txt. Its folders are created for you.".into());
        }
        // Other agents' tools can append. Were the wish ignored, the file's text would be lost.
        if arguments["append"] == true || ["a", "append"].contains(&text(arguments, "mode")) {
            return Err("write_file cannot append, so nothing was written. Use replace_in_file on the file's last \
                 lines, or write the whole file."
                .into());
        }
        paths::normalize_argument(arguments, call)
    }

    async fn intent(&self, arguments: &Value, call: &CallContext) -> Result<Intent, ToolError> {
        change::intent(operation(arguments, call)?, call).await
    }

    async fn run(&self, arguments: Value, call: &CallContext) -> Result<ToolOutput, ToolError> {
        change::run(operation(&arguments, call)?, call).await
    }
}

fn operation(arguments: &Value, call: &CallContext) -> Result<OnOneFile<NewContent>, ToolError> {
    let revision = NewContent { content: text(arguments, "content").into(), verbatim: arguments["verbatim"] == true };
    Ok(OnOneFile { path: path_argument(arguments, call)?, revision })
}

impl Revision for NewContent {
    const LABEL: &'static str = "Write";
    const READS: bool = false;

    fn revise(&self, target: &Target) -> Result<(NewFile, String), ToolError> {
        target.require_fully_read()?;
        let name = &target.name;
        let before = target.content();
        let own_lines: HashSet<_> = before.lines().map(str::trim).collect();
        if !before.is_empty()
            && let Some(line) = cut_line(&self.content, |line| own_lines.contains(line.trim()))
        {
            return Err(format!(
                "Line {line} ends in read_file's note that it was cut, so its rest would be lost. \
                 Nothing was written. Use replace_in_file on the part that should change."
            )
            .into());
        }
        let is_notebook = |content| Notebook::parse(&target.real, content).is_some();
        if !self.verbatim && is_notebook(before) && !is_notebook(&self.content) {
            return Err(format!(
                "{name} is a notebook, and the content is not a notebook's JSON, so nothing was written. \
                 Change its cells with replace_in_file or edit_notebook."
            )
            .into());
        }
        // Whether an existing file has a byte order mark is its own affair.
        let new = self.content.strip_prefix('\u{feff}').filter(|_| !before.is_empty()).unwrap_or(&self.content);
        let view = View::of(before);
        // Content that spells out its own line endings means them.
        let content = if view.text == before || new.contains("\r\n") {
            new.to_owned()
        } else {
            rewrite(before, (&view.text, new), ending_near(before, 0), |line| Cow::Borrowed(line))
        };
        let verb = if target.existing.is_some() { "Wrote" } else { "Created" };
        let report = format!("{verb} {name} ({}).", count(content.lines().count() as u64, "line"));
        Ok((NewFile::new(target, content, Knowledge::UpTo(None), self.verbatim)?, report))
    }
}
