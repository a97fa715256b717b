//! `write_file`.

use std::borrow::Cow;

use agent_core::text::count;
use agent_core::{CallContext, Intent, Tool, ToolError, ToolKind, ToolOutput, ToolSpec, async_trait};
use serde_json::{Value, json};

use super::change::{self, Revised, Revision, Target};
use super::lines::{View, ending_near, rewrite};
use super::page::cut_line;
use crate::support::{path_argument, text};

pub(crate) struct WriteFile;

struct NewContent(String);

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
            .also_takes(json!({"append": {}, "mode": {}}));
        // A save that has begun is finished and reported.
        spec.stops_itself = true;
        spec
    }

    async fn intent(&self, arguments: &Value, call: &CallContext) -> Result<Intent, ToolError> {
        if matches!(text(arguments, "path").trim().chars().last(), None | Some('/')) {
            return Err("`path` must end in a file's name, such as notes.txt. Its folders are created for you.".into());
        }
        // Other agents' tools can append. Were the wish ignored, the file's text would be lost.
        if arguments["append"] == true
            || arguments["append"] == "true"
            || ["a", "append"].contains(&text(arguments, "mode"))
        {
            return Err("write_file cannot append, so nothing was written. Use replace_in_file on the file's last \
                 lines, or write the whole file."
                .into());
        }
        change::intent(NewContent(text(arguments, "content").into()), path_argument(arguments, call)?, call).await
    }

    async fn run(&self, arguments: Value, call: &CallContext) -> Result<ToolOutput, ToolError> {
        change::run(NewContent(text(&arguments, "content").into()), path_argument(&arguments, call)?, call).await
    }
}

impl Revision for NewContent {
    const LABEL: &'static str = "Write";
    const READS: bool = false;

    fn revise(&self, target: &Target) -> Result<Revised, ToolError> {
        let (name, before) = (&target.name, target.content());
        let verb = match target.existing.as_ref().map(|existing| existing.unread_from) {
            None => "Created",
            Some(None) => "Wrote",
            Some(Some(1)) => {
                return Err(
                    format!("{name} exists, and you have not read it. Call read_file first, then write.").into()
                );
            }
            Some(Some(line)) => {
                return Err(format!(
                    "You have not read {name} from line {line} on, and would erase that. \
                     Call read_file with offset={line} first, or use replace_in_file."
                )
                .into());
            }
        };
        if !before.is_empty()
            && let Some(line) = cut_line(&self.0, |line| before.contains(line))
        {
            return Err(format!(
                "Line {line} ends in read_file's note that it was cut, so its rest would be lost. \
                 Nothing was written. Use replace_in_file on the part that should change."
            )
            .into());
        }
        // Whether an existing file has a byte order mark is its own affair.
        let new = self.0.strip_prefix('\u{feff}').filter(|_| !before.is_empty()).unwrap_or(&self.0);
        let view = View::of(before);
        // Content that spells out its own line endings means them.
        let content = match view.text == before || new.contains("\r\n") {
            true => new.to_owned(),
            false => rewrite(before, (&view.text, new), ending_near(before, 0), |line| Cow::Borrowed(line)),
        };
        let report = format!("{verb} {name} ({}).", count(content.lines().count() as u64, "line"));
        Ok(Revised { content, unread_from: None, report })
    }
}
