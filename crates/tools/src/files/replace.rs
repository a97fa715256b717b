//! `replace_in_file`.

use agent_core::text::count;
use agent_core::{CallContext, Intent, Tool, ToolError, ToolKind, ToolOutput, ToolSpec, async_trait};
use serde_json::{Value, json};

use super::change::{self, Revised, Revision, Target};
use super::matching::{self, Edit};
use crate::support::path_argument;

pub(crate) struct ReplaceInFile;

/// Applied in order, each to the result of the one before; all of them or none.
struct Edits(Vec<Edit>);

#[async_trait]
impl Tool for ReplaceInFile {
    fn spec(&self) -> ToolSpec {
        let string = json!({"type": "string"});
        let pair = json!({"type": "object", "properties": {"old_string": string, "new_string": string}});
        let schema = json!({"type": "object", "required": ["path"], "properties": {
            "path": string, "old_string": string, "new_string": string, "replace_all": {"type": "boolean"},
            "edits": {"type": "array", "items": pair},
        }});
        let mut spec = ToolSpec::new("replace_in_file", include_str!("../descriptions/replace_in_file.txt"), schema)
            .kind(ToolKind::Edit)
            .hook_names(&["Edit", "MultiEdit"])
            .hook_field("path", "file_path");
        // A save that has begun is finished and reported.
        spec.stops_itself = true;
        spec
    }

    async fn intent(&self, arguments: &Value, call: &CallContext) -> Result<Intent, ToolError> {
        change::intent(Edits::parse(arguments)?, path_argument(arguments, call)?, call).await
    }

    async fn run(&self, arguments: Value, call: &CallContext) -> Result<ToolOutput, ToolError> {
        change::run(Edits::parse(&arguments)?, path_argument(&arguments, call)?, call).await
    }
}

impl Edits {
    fn parse(arguments: &Value) -> Result<Self, ToolError> {
        let listed = arguments["edits"].as_array().map_or(&[][..], Vec::as_slice);
        // Some models fill in every parameter: beside a list, the pair is then empty or repeats an item.
        let pair = |edit: &Value| ["old_string", "new_string"].map(|name| edit[name].as_str().unwrap_or("").to_owned());
        let is_filler = pair(arguments).concat().is_empty() || listed.iter().any(|edit| pair(edit) == pair(arguments));
        let own = (listed.is_empty() || !is_filler).then_some(arguments);
        let given: Vec<_> = own.into_iter().chain(listed).collect();
        let parse = |edit: &Value| match (edit["old_string"].as_str(), edit["new_string"].as_str()) {
            (None, _) => Err("old_string is missing. Give the text to replace, copied from the file."),
            (_, None) => Err("new_string is missing. Give the new text, or \"\" to delete old_string."),
            (Some(""), _) => Err("old_string is empty. To add text, give a line next to the place, and repeat it \
                 in new_string with the addition. To create a file, use write_file."),
            (Some(old), Some(new)) if old == new => Err("old_string and new_string are the same."),
            (Some(old), Some(new)) => {
                let everywhere = edit["replace_all"].as_bool().or(arguments["replace_all"].as_bool());
                Ok(Edit { old: old.into(), new: new.into(), everywhere: everywhere == Some(true) })
            }
        };
        let edits =
            given.iter().enumerate().map(|(index, edit)| parse(edit).map_err(|why| refusal(index, given.len(), why)));
        edits.collect::<Result<_, _>>().map(Self)
    }
}

impl Revision for Edits {
    const LABEL: &'static str = "Edit";
    const READS: bool = true;

    fn revise(&self, target: &Target) -> Result<Revised, ToolError> {
        let name = &target.name;
        let Some(existing) = &target.existing else {
            let advice = "Check the path, or create the file with write_file.";
            return Err(ToolError::not_found(format!("{name} does not exist. {advice}")));
        };
        let text = target.text().ok_or_else(|| format!("{name} is a binary file, and cannot be edited as text."))?;
        let (mut content, mut replacements, mut loosely) = (text.content.clone(), 0, false);
        for (index, edit) in self.0.iter().enumerate() {
            let applied = matching::apply(&content, edit).map_err(|why| refusal(index, self.0.len(), &why))?;
            content = applied.content;
            replacements += applied.replacements as u64;
            loosely |= applied.loosely;
        }
        let remark = if loosely { " old_string differed in white space; the file's indentation was kept." } else { "" };
        let report = format!("Edited {name} ({}).{remark}", count(replacements, "replacement"));
        // Lines that were removed move the unread part up.
        let removed = text.content.lines().count().saturating_sub(content.lines().count()) as u64;
        let unread_from = existing.unread_from.map(|line| line.saturating_sub(removed).max(1));
        Ok(Revised { content, unread_from, report })
    }
}

fn refusal(index: usize, edits: usize, why: &str) -> ToolError {
    match edits {
        1 => format!("Nothing was changed: {why}").into(),
        _ => format!("Nothing was changed; send all {edits} edits again. In edit {}, {why}", index + 1).into(),
    }
}
