//! `edit_notebook`: replaces, inserts or deletes one cell.

use agent_core::text::{count, headline};
use agent_core::{CallContext, Intent, Tool, ToolError, ToolKind, ToolOutput, ToolSpec, async_trait};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::{Notebook, Splice, range_in, source_lines};
use crate::files::change::{self, NewFile, OnOneFile, Revision};
use crate::files::mangled;
use crate::files::target::{Target, stale};
use crate::paths;
use crate::support::{path_argument, text};

const DESCRIPTION: &str = "Replace (the default), insert or delete one cell of a Jupyter notebook. cell is its id, or its \
    number as read_file shows it. A new cell goes after that one, or first if there is none.";

pub(crate) struct EditNotebook;

struct CellEdit {
    cell: String,
    mode: Mode,
    source: String,
    cell_type: Option<String>,
    verbatim: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Mode {
    Replace,
    Insert,
    Delete,
}

#[async_trait]
impl Tool for EditNotebook {
    fn spec(&self) -> ToolSpec {
        let string = json!({"type": "string"});
        let schema = json!({"type": "object", "required": ["path"], "properties": {
            "path": string, "cell": string, "source": string,
            "mode": {"type": "string", "enum": ["replace", "insert", "delete"]},
            "cell_type": {"type": "string", "enum": ["code", "markdown", "raw"]},
        }});
        let mut spec = ToolSpec::new("edit_notebook", DESCRIPTION, schema)
            .on_demand()
            .kind(ToolKind::Edit)
            .aliases(&["notebook_edit"])
            .counts_as(&["replace_in_file"])
            .hook_names(&["NotebookEdit"])
            .hook_field("path", "notebook_path")
            .hook_field("cell", "cell_id")
            .hook_field("source", "new_source")
            .hook_field("mode", "edit_mode")
            .parameter_aliases("cell", &["cell_id", "cell_number", "cell_index"])
            .parameter_aliases("source", &["new_source", "content"])
            .parameter_aliases("mode", &["edit_mode"])
            .also_takes(json!({"verbatim": {"type": "boolean"}}));
        // A save that has begun is finished and reported.
        spec.stops_itself = true;
        spec
    }

    fn normalize(&self, arguments: &mut Value, call: &CallContext) -> Result<(), ToolError> {
        paths::normalize_argument(arguments, call)
    }

    fn equivalent_calls(&self, arguments: &Value, _: &CallContext) -> Vec<(String, Value)> {
        let edit = json!({"path": arguments["path"], "old_string": "", "new_string": text(arguments, "source")});
        vec![("replace_in_file".into(), edit)]
    }

    async fn intent(&self, arguments: &Value, call: &CallContext) -> Result<Intent, ToolError> {
        change::intent(operation(arguments, call)?, call).await
    }

    async fn run(&self, arguments: Value, call: &CallContext) -> Result<ToolOutput, ToolError> {
        change::run(operation(&arguments, call)?, call).await
    }
}

fn operation(arguments: &Value, call: &CallContext) -> Result<OnOneFile<CellEdit>, ToolError> {
    let mode = match text(arguments, "mode") {
        "" | "replace" => Mode::Replace,
        "insert" => Mode::Insert,
        "delete" => Mode::Delete,
        _ => return Err("`mode` must be replace, insert or delete.".into()),
    };
    let cell_type = match text(arguments, "cell_type") {
        "" => None,
        known @ ("code" | "markdown" | "raw") => Some(known.to_owned()),
        _ => return Err("`cell_type` must be code, markdown or raw.".into()),
    };
    if mode != Mode::Delete && !arguments["source"].is_string() {
        return Err("`source` is missing. Give the cell's whole text.".into());
    }
    let revision = CellEdit {
        cell: text(arguments, "cell").trim().into(),
        mode,
        source: text(arguments, "source").into(),
        cell_type,
        verbatim: arguments["verbatim"] == true,
    };
    Ok(OnOneFile { path: path_argument(arguments, call)?, revision })
}

impl Revision for CellEdit {
    const LABEL: &'static str = "Edit";
    const READS: bool = true;

    fn revise(&self, target: &Target) -> Result<(NewFile, String), ToolError> {
        let name = &target.name;
        let notebook = Notebook::parse(&target.real, target.editable()?);
        let notebook =
            notebook.ok_or_else(|| format!("{name} is not a Jupyter notebook of format 4. Use replace_in_file."))?;
        // The call quotes nothing of the cell, so nothing would show that it is no longer the one that was read.
        if target.is_outdated() {
            return Err(stale(name));
        }
        let (splice, report) = self.splice(&notebook).map_err(|why| format!("{name} was not changed: {why}"))?;
        Ok((target.edited(notebook.spliced([splice]), true)?, format!("Edited {name}: {report}")))
    }
}

impl CellEdit {
    fn splice(&self, notebook: &Notebook<'_>) -> Result<(Splice, String), String> {
        let place = |index: usize| range_in(notebook.text, notebook.cells[index].json);
        let outer_margin = notebook.margin_at(notebook.list.start);
        let margin = format!("{outer_margin}{}", notebook.indent());
        if self.mode == Mode::Insert {
            if !self.verbatim {
                mangled::check("", &self.source)?;
            }
            let cell = notebook.laid_out(&self.new_cell(notebook), &margin);
            let index = if self.cell.is_empty() { 0 } else { self.find(notebook)? + 1 };
            let splice = match index {
                _ if notebook.cells.is_empty() => (notebook.list.clone(), format!("[{margin}{cell}{outer_margin}]")),
                0 => (place(0).start..place(0).start, format!("{cell},{margin}")),
                _ => (place(index - 1).end..place(index - 1).end, format!(",{margin}{cell}")),
            };
            return Ok((splice, format!("the new cell is number {index}, and those after it have moved up by one.")));
        }
        let index = self.find(notebook)?;
        let cell = &notebook.cells[index];
        if self.mode == Mode::Delete {
            let splice = match index {
                _ if notebook.cells.len() == 1 => (notebook.list.clone(), "[]".into()),
                0 => (place(0).start..place(1).start, String::new()),
                _ => (place(index - 1).end..place(index).end, String::new()),
            };
            return Ok((splice, format!("cell {index} is deleted, and those after it have moved down by one.")));
        }
        let same_type = notebook.with_source(cell, &self.source, self.verbatim)?;
        let Some(cell_type) = self.cell_type.as_deref().filter(|wanted| *wanted != cell.fields.cell_type) else {
            let has_outputs = cell.fields.outputs.is_some_and(|outputs| outputs.get().contains('{'));
            let remark = if has_outputs { " Its output is still that of the old code." } else { "" };
            return Ok((same_type, format!("cell {index} has the new text.{remark}")));
        };
        let metadata = serde_json::from_str::<Value>(cell.json).unwrap_or_default()["metadata"].take();
        let retyped = self.cell_json(cell_type, cell.fields.id.clone(), metadata);
        Ok(((place(index), notebook.laid_out(&retyped, &margin)), format!("cell {index} is now {cell_type}.")))
    }

    /// An id beats a number. Claude Code calls a cell without an id `cell-3`.
    fn find(&self, notebook: &Notebook<'_>) -> Result<usize, String> {
        let by_id = notebook.cells.iter().position(|cell| cell.fields.id.as_ref() == Some(&self.cell));
        let by_number =
            self.cell.trim_start_matches("cell-").parse().ok().filter(|index| *index < notebook.cells.len());
        by_id.or(by_number).ok_or_else(|| {
            let cells = count(notebook.cells.len() as u64, "cell");
            format!(
                "it has no cell '{}'. Give `cell` as an id or a number; it has {cells}, from 0.",
                headline(&self.cell, 64)
            )
        })
    }

    /// Its id comes from the content, so that the preview and the save agree.
    fn new_cell(&self, notebook: &Notebook<'_>) -> Value {
        let digest = Sha256::new().chain_update(notebook.text).chain_update(&self.source).finalize();
        let id = notebook.has_ids.then(|| digest[..4].iter().map(|byte| format!("{byte:02x}")).collect());
        self.cell_json(self.cell_type.as_deref().unwrap_or("code"), id, Value::Null)
    }

    /// With its keys in the order that Jupyter writes.
    fn cell_json(&self, cell_type: &str, id: Option<String>, metadata: Value) -> Value {
        let is_code = cell_type == "code";
        let fields = [
            ("cell_type", Some(cell_type.into())),
            ("execution_count", is_code.then_some(Value::Null)),
            ("id", id.map(Value::from)),
            ("metadata", Some(if metadata.is_object() { metadata } else { json!({}) })),
            ("outputs", is_code.then(|| json!([]))),
            ("source", Some(source_lines(&self.source))),
        ];
        fields.into_iter().filter_map(|(key, value)| Some((key, value?))).collect()
    }
}
