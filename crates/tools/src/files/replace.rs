//! `replace_in_file`.

use agent_core::text::count;
use agent_core::{CallContext, Intent, Tool, ToolError, ToolKind, ToolOutput, ToolSpec, async_trait};
use serde_json::{Value, json};

use super::change::{self, NewFile, OnOneFile, Revision};
use super::dialects::{search_and_replace_blocks, text_editor_call};
use super::lines::ending_near;
use super::matching::{self, Applied, Edit};
use super::notebook::Notebook;
use super::target::{Target, stale};
use crate::paths;
use crate::support::{path_argument, text};

/// Each is a pass over the whole file.
const MOST_EDITS: usize = 500;

pub(crate) struct ReplaceInFile;

struct Request {
    action: Action,
    verbatim: bool,
}

enum Action {
    /// Applied in order, each to the result of the one before; all of them or none.
    Replace { edits: Vec<Edit>, expected_replacements: Option<u64> },
    /// Lines after this one, where 0 is the top of the file.
    Insert { after_line: usize, lines: String },
}

#[async_trait]
impl Tool for ReplaceInFile {
    fn spec(&self) -> ToolSpec {
        let string = json!({"type": "string"});
        let integer = json!({"type": "integer"});
        let pair = json!({"type": "object", "properties": {"old_string": string, "new_string": string}});
        let schema = json!({"type": "object", "required": ["path"], "properties": {
            "path": string, "old_string": string, "new_string": string, "replace_all": {"type": "boolean"},
            "edits": {"type": "array", "items": pair},
        }});
        let mut spec = ToolSpec::new("replace_in_file", include_str!("../descriptions/replace_in_file.txt"), schema)
            .kind(ToolKind::Edit)
            .hook_names(&["Edit", "MultiEdit"])
            .hook_field("path", "file_path")
            .also_takes(json!({
                "verbatim": {"type": "boolean"}, "diff": string, "insert_line": integer,
                "expected_replacements": integer, "undo_edit": {},
            }))
            .parameter_aliases("new_string", &["insert_text"])
            .parameter_aliases("replace_all", &["allow_multiple"]);
        // A save that has begun is finished and reported.
        spec.stops_itself = true;
        spec
    }

    fn translate(&self, name: &str, arguments: &Value) -> Option<Value> {
        let (command, mut fields) = text_editor_call(name, arguments)?;
        match command {
            // That editor deletes the text when it gets no new one.
            "str_replace" if fields.contains_key("old_str") && fields.get("new_str").is_none_or(Value::is_null) => {
                fields.insert("new_str".into(), "".into());
            }
            "str_replace" | "insert" => {}
            "undo_edit" => drop(fields.insert("undo_edit".into(), true.into())),
            _ => return None,
        }
        Some(fields.into())
    }

    fn normalize(&self, arguments: &mut Value, call: &CallContext) -> Result<(), ToolError> {
        if arguments["undo_edit"] == true {
            return Err("There is no undo_edit. Make the opposite edit, with the old and the new text swapped.".into());
        }
        if let Some(Value::String(blocks)) = arguments.as_object_mut().and_then(|fields| fields.shift_remove("diff"))
            && !blocks.trim().is_empty()
        {
            let mut edits = arguments["edits"].as_array().cloned().unwrap_or_default();
            edits.extend(search_and_replace_blocks(&blocks)?);
            arguments["edits"] = edits.into();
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

fn operation(arguments: &Value, call: &CallContext) -> Result<OnOneFile<Request>, ToolError> {
    let quotes_nothing = text(arguments, "old_string").is_empty() && arguments["edits"].is_null();
    let action = match arguments["insert_line"].as_i64().filter(|_| quotes_nothing) {
        Some(_) if text(arguments, "new_string").is_empty() => {
            return Err("Give the text to insert as new_string.".into());
        }
        Some(line) => Action::Insert {
            after_line: usize::try_from(line).map_err(|_| "insert_line counts from 0, the top of the file.")?,
            lines: text(arguments, "new_string").into(),
        },
        None => {
            let expected_replacements = arguments["expected_replacements"].as_u64().filter(|number| *number > 1);
            Action::Replace { edits: edits(arguments, expected_replacements.is_some())?, expected_replacements }
        }
    };
    let revision = Request { action, verbatim: arguments["verbatim"] == true };
    Ok(OnOneFile { path: path_argument(arguments, call)?, revision })
}

fn edits(arguments: &Value, expects_several: bool) -> Result<Vec<Edit>, ToolError> {
    let listed = arguments["edits"].as_array().map_or(&[][..], Vec::as_slice);
    if listed.len() > MOST_EDITS {
        return Err(format!("Nothing was changed: one call takes at most {MOST_EDITS} edits.").into());
    }
    // Some models fill in every parameter: beside a list, the pair is then empty or repeats an item.
    let pair = |edit| ["old_string", "new_string"].map(|name| text(edit, name));
    let is_filler = pair(arguments) == ["", ""] || listed.iter().any(|edit| pair(edit) == pair(arguments));
    let own = (listed.is_empty() || !is_filler).then_some(arguments);
    let given: Vec<_> = own.into_iter().chain(listed).collect();
    let parse = |edit: &Value| match (edit["old_string"].as_str(), edit["new_string"].as_str()) {
        (None, _) => Err("old_string is missing. Give the text to replace, copied from the file."),
        (_, None) => Err("new_string is missing. Give the new text, or \"\" to delete old_string."),
        (Some(""), _) => Err("old_string is empty. To add text, give a line next to the place, and repeat it \
             in new_string with the addition. To create a file, use write_file."),
        (Some(old), Some(new)) if old == new => Err("old_string and new_string are the same."),
        (Some(old), Some(new)) => {
            let own_wish = ["replace_all", "replaceAll"].iter().find_map(|name| edit[name].as_bool());
            let everywhere = expects_several || own_wish.or(arguments["replace_all"].as_bool()) == Some(true);
            Ok(Edit { old: old.into(), new: new.into(), everywhere })
        }
    };
    given.iter().enumerate().map(|(index, edit)| parse(edit).map_err(|why| refusal(index, given.len(), why))).collect()
}

impl Revision for Request {
    const LABEL: &'static str = "Edit";
    const READS: bool = true;

    fn revise(&self, target: &Target) -> Result<(NewFile, String), ToolError> {
        let (content, mut report) = match &self.action {
            Action::Replace { edits, expected_replacements } => {
                replace(target, edits, *expected_replacements, self.verbatim)?
            }
            Action::Insert { after_line, lines } => insert(target, *after_line, lines)?,
        };
        if target.is_outdated() {
            report += " Other parts of it have changed since you read it.";
        }
        Ok((target.edited(content, self.verbatim)?, report))
    }
}

fn replace(
    target: &Target,
    edits: &[Edit],
    expected: Option<u64>,
    verbatim: bool,
) -> Result<(String, String), ToolError> {
    let mut content = target.editable()?.to_owned();
    let mut replacements = 0;
    let mut remark = "";
    for (index, edit) in edits.iter().enumerate() {
        let applied = match Notebook::parse(&target.real, &content) {
            Some(notebook) => notebook.replace(edit, verbatim),
            None => matching::apply(&content, edit),
        };
        let news = if target.is_outdated() { "\nThe file has changed since you last saw it." } else { "" };
        let Applied { content: edited, replacements: places, tolerance } =
            applied.map_err(|why| refusal(index, edits.len(), &(why + news)))?;
        content = edited;
        replacements += places as u64;
        remark = tolerance.map_or(remark, matching::Tolerance::remark);
    }
    if let Some(expected) = expected.filter(|expected| *expected != replacements) {
        let found = count(replacements, "time");
        return Err(format!("Nothing was changed: old_string occurs {found}, and you expected {expected}.").into());
    }
    Ok((content, format!("Edited {} ({}).{remark}", target.name, count(replacements, "replacement"))))
}

fn insert(target: &Target, after_line: usize, lines: &str) -> Result<(String, String), ToolError> {
    let content = target.editable()?;
    // A number quotes nothing, so nothing would show that the lines have moved.
    if target.is_outdated() {
        return Err(stale(&target.name));
    }
    if Notebook::parse(&target.real, content).is_some() {
        return Err("Nothing was changed: this is a notebook. Add a cell with edit_notebook.".into());
    }
    let total = content.lines().count();
    if after_line > total {
        return Err(format!("Nothing was changed: the file has only {}.", count(total as u64, "line")).into());
    }
    let (head, tail) = content.split_at(content.split_inclusive('\n').take(after_line).map(str::len).sum());
    let ending = ending_near(content, head.trim_end_matches(['\r', '\n']).len());
    let inserted = lines.lines().collect::<Vec<_>>().join(ending);
    let content = if head.is_empty() || head.ends_with('\n') {
        [head, &inserted, ending, tail].concat()
    } else {
        [head, ending, &inserted].concat()
    };
    let added = count(lines.lines().count() as u64, "line");
    Ok((content, format!("Edited {} ({added} inserted after line {after_line}).", target.name)))
}

fn refusal(index: usize, edits: usize, why: &str) -> ToolError {
    match edits {
        1 => format!("Nothing was changed: {why}").into(),
        _ => format!("Nothing was changed; send all {edits} edits again. In edit {}, {why}", index + 1).into(),
    }
}
