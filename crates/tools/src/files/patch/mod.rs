//! `apply_patch`: adds, changes, moves and deletes several files, all or nothing.

mod command;
mod envelope;
#[cfg(test)]
mod fuzz;
mod hunks;
mod parse;
mod unified;

use std::path::{Path, PathBuf};

use agent_core::text::headline;
use agent_core::{
    Agent, CallContext, Intent, Tool, ToolError, ToolKind, ToolOutput, ToolSpec, async_trait, canonical_tool_name,
};
use serde_json::{Value, json};

use self::parse::{Action, FilePatch, Hunk, Mark};
use super::change::{self, Change, Knowledge, NewFile, Operation, Plan, Revision};
use super::target::{Target, stale};
use super::write::NewContent;
use crate::paths;
use crate::support::{shown, text};

const DESCRIPTION: &str =
    "Add, change, move and delete files with one patch, given as input. All of it applies, or none.";

pub(crate) struct ApplyPatch;

struct Patch {
    steps: Vec<Step>,
    verbatim: bool,
    /// What followed the patch in a shell command.
    later_commands: String,
}

/// A [`FilePatch`] with its paths made absolute.
struct Step {
    path: PathBuf,
    destination: Option<PathBuf>,
    file: FilePatch,
}

#[async_trait]
impl Tool for ApplyPatch {
    fn spec(&self) -> ToolSpec {
        let string = json!({"type": "string"});
        let schema = json!({"type": "object", "required": ["input"], "properties": {"input": string}});
        let mut spec = ToolSpec::new("apply_patch", format!("{DESCRIPTION} {}", include_str!("format.txt")), schema)
            .on_demand()
            .kind(ToolKind::Edit)
            .aliases(&["patch", "apply_diff"])
            .counts_as(&["write_file", "replace_in_file"])
            .parameter_aliases("input", &["patch", "patch_text", "diff", "content", "text"])
            .also_takes(
                json!({"verbatim": {"type": "boolean"}, "workdir": string, "cd": string, "later_commands": string}),
            );
        // A save that has begun is finished and reported.
        spec.stops_itself = true;
        spec
    }

    fn translate(&self, name: &str, arguments: &Value) -> Option<Value> {
        match canonical_tool_name(name) {
            Some("run_shell") => command::translate(arguments),
            // Hunks alone, with the file's name beside them.
            Some("replace_in_file") | None if name == "apply_diff" || name == "replace_in_file" => {
                let diff = text(arguments, "diff").trim_start();
                let path = arguments["path"].as_str()?;
                let headed =
                    if diff.starts_with("@@") { format!("--- {path}\n+++ {path}\n{diff}") } else { diff.into() };
                headed.contains("\n@@").then(|| json!({"input": headed}))
            }
            _ => None,
        }
    }

    fn equivalent_calls(&self, arguments: &Value, call: &CallContext) -> Vec<(String, Value)> {
        let write = |path: &Path, content: &str| {
            ("write_file".into(), json!({"path": path.to_string_lossy(), "content": content}))
        };
        let edit = |path: &Path, hunks: &[Hunk]| {
            let side = |hunk: &Hunk, without| hunk.side(without).collect::<Vec<_>>().join("\n");
            let pair = |hunk| json!({"old_string": side(hunk, Mark::Added), "new_string": side(hunk, Mark::Removed)});
            let edits: Vec<_> = hunks.iter().map(pair).collect();
            ("replace_in_file".into(), json!({"path": path.to_string_lossy(), "edits": edits}))
        };
        let steps = Patch::read(arguments, call.agent()).map(|patch| patch.steps).unwrap_or_default();
        let calls = steps.iter().flat_map(|step| match (&step.file.action, &step.destination) {
            (Action::Add(content), _) => vec![write(&step.path, content)],
            (Action::Delete, _) => vec![write(&step.path, "")],
            (Action::Update { hunks, .. }, None) => vec![edit(&step.path, hunks)],
            (Action::Update { hunks, .. }, Some(destination)) => vec![write(&step.path, ""), edit(destination, hunks)],
        });
        calls.collect()
    }

    async fn intent(&self, arguments: &Value, call: &CallContext) -> Result<Intent, ToolError> {
        change::intent(Patch::read(arguments, call.agent())?, call).await
    }

    async fn run(&self, arguments: Value, call: &CallContext) -> Result<ToolOutput, ToolError> {
        change::run(Patch::read(&arguments, call.agent())?, call).await
    }
}

impl Patch {
    fn read(arguments: &Value, agent: &Agent) -> Result<Self, ToolError> {
        let folder = Path::new(text(arguments, "workdir")).join(text(arguments, "cd"));
        let absolute = |name: &str| -> Result<PathBuf, String> {
            if name.is_empty() || name.ends_with('/') {
                return Err(format!("\"{}\" is not a file's name.", headline(name, 80)));
            }
            Ok(paths::absolute(agent, &paths::meant(agent, &folder.join(name).to_string_lossy())?))
        };
        let step = |file: FilePatch| {
            let path = absolute(&file.path)?;
            let move_to = if let Action::Update { move_to, .. } = &file.action { move_to.as_deref() } else { None };
            let destination = move_to.map(absolute).transpose()?.filter(|destination| *destination != path);
            Ok(Step { path, destination, file })
        };
        let steps = parse::parse(text(arguments, "input")).and_then(|files| files.into_iter().map(step).collect());
        Ok(Self {
            steps: steps.map_err(|why: String| format!("Nothing was changed. {why}"))?,
            verbatim: arguments["verbatim"] == true,
            later_commands: text(arguments, "later_commands").into(),
        })
    }

    /// Adds one step to `changes`, and says what it does.
    fn take_step(&self, step: &Step, agent: &Agent, changes: &mut Vec<Change>) -> Result<String, ToolError> {
        let (index, source) = as_planned(changes, agent, &step.path)?;
        let name = &source.name;
        let removes = step.destination.is_some() || step.file.action == Action::Delete;
        if removes && step.path.is_symlink() {
            return Err(format!("{name} is a symbolic link. Move or remove it with a command.").into());
        }
        let hunks = match &step.file.action {
            Action::Add(content) => {
                let (after, report) =
                    NewContent { content: content.clone(), verbatim: self.verbatim }.revise(&source)?;
                changes[index].after = Some(step.with_mode(after, &source));
                return Ok(report);
            }
            Action::Delete if source.existing.is_none() => {
                return Err(ToolError::not_found(format!("{name} does not exist.")));
            }
            Action::Delete if source.is_outdated() => return Err(stale(name)),
            Action::Delete => {
                changes[index].after = None;
                return Ok(format!("Deleted {name}."));
            }
            Action::Update { hunks, .. } => hunks,
        };
        let mut remark = "";
        let mut after = match unchanged(&source).filter(|_| hunks.is_empty()) {
            Some(_) if step.destination.is_none() && step.file.executable.is_none() => {
                return Err(format!("The patch has no hunk for {name}.").into());
            }
            Some(same) => same,
            None => {
                let patched = hunks::apply(source.editable()?, hunks).map_err(|why| format!("In {name}, {why}"))?;
                if patched.loosely {
                    remark = " A hunk differed in white space or look-alike characters; the file's were kept.";
                }
                source.edited(patched.content, self.verbatim)?
            }
        };
        let Some(destination) = &step.destination else {
            changes[index].after = Some(step.with_mode(after, &source));
            return Ok(format!("Edited {name}.{remark}"));
        };
        let (new_index, occupant) = as_planned(changes, agent, destination)?;
        if occupant.existing.is_some() {
            return Err(format!("{name} cannot move to {}, which exists. Delete that first.", occupant.name).into());
        }
        after.mode = source.existing.as_ref().map(|existing| existing.mode);
        after.moved_from = Some(name.clone());
        if matches!(after.knowledge, Knowledge::Outdated) {
            after.knowledge = Knowledge::UpTo(Some(1));
        }
        changes[new_index].after = Some(step.with_mode(after, &source));
        changes[index].after = None;
        Ok(format!(
            "Moved {name} to {}{}.{remark}",
            occupant.name,
            if hunks.is_empty() { "" } else { ", and edited it" }
        ))
    }
}

impl Step {
    fn with_mode(&self, file: NewFile, source: &Target) -> NewFile {
        const NEW_FILE_MODE: u32 = 0o644;
        let mode = source.existing.as_ref().map_or(NEW_FILE_MODE, |existing| existing.mode);
        let mode = match self.file.executable {
            // Whoever may read it may run it.
            Some(true) => Some(mode | ((mode & 0o444) >> 2)),
            Some(false) => Some(mode & !0o111),
            None => file.mode,
        };
        NewFile { mode, ..file }
    }
}

/// The index of the change to `path`, which is added if it is new, and the file as the earlier steps leave it.
fn as_planned(changes: &mut Vec<Change>, agent: &Agent, path: &Path) -> Result<(usize, Target), ToolError> {
    let real = cxagent_os::real_path(path).map_err(|error| format!("Cannot write {}: {error}.", shown(agent, path)))?;
    let index = changes.iter().position(|change| change.target.real == real).unwrap_or(changes.len());
    if index == changes.len() {
        let target = Target::load(agent, path)?;
        // Each is planned from what is on the disk now, so the second save would undo the first.
        if let Some(twin) = changes.iter().find(|change| change.target.is_same_file(&target)) {
            return Err(
                format!("{} and {} are one file. Name it once, or use mv.", twin.target.name, target.name).into()
            );
        }
        changes.push(Change { after: unchanged(&target), target });
    }
    Ok((index, changes[index].target.after(changes[index].after.as_ref())))
}

fn unchanged(target: &Target) -> Option<NewFile> {
    let existing = target.existing.as_ref()?;
    let (content, bytes) = (target.content().to_owned(), existing.bytes.clone());
    Some(NewFile { content, bytes, mode: None, knowledge: existing.knowledge, moved_from: None })
}

impl Operation for Patch {
    const LABEL: &'static str = "Patch";
    const READS: bool = true;

    fn paths(&self) -> Vec<PathBuf> {
        let mut paths: Vec<PathBuf> = Vec::new();
        for path in self.steps.iter().flat_map(|step| [&step.path].into_iter().chain(&step.destination)) {
            if !paths.contains(path) {
                paths.push(path.clone());
            }
        }
        paths
    }

    fn plan(&self, agent: &Agent) -> Result<Plan, ToolError> {
        const MOST_BYTES_HELD: usize = 128 << 20;
        let mut changes = Vec::new();
        let mut report = Vec::new();
        for step in &self.steps {
            let refusal = |why| format!("Nothing was changed; send the whole patch again. {why}");
            report.push(self.take_step(step, agent, &mut changes).map_err(refusal)?);
            let sizes =
                changes.iter().filter_map(|change| change.target.existing.as_ref()).map(|file| file.bytes.len());
            if sizes.sum::<usize>() > MOST_BYTES_HELD {
                return Err("Nothing was changed: one patch may touch 128 MiB of files. Send it in parts.".into());
            }
        }
        if !self.later_commands.is_empty() {
            report.push(format!("[What follows the patch was not run: {}]", headline(&self.later_commands, 200)));
        }
        Ok(Plan { changes, report: report.join("\n") })
    }
}
