//! Calls as a hook that was written for Claude Code expects them. A hook gets its field names beside cxagent's own.

use std::path::{Component, PathBuf};

use agent_core::{CallContext, Mode, ToolOutput};
use serde_json::{Value, json};

/// Each tool with Claude Code's names for it; the first is the one that a hook is told.
const TOOLS: &[(&str, &[&str])] = &[
    ("run_shell", &["Bash"]),
    ("read_file", &["Read"]),
    ("write_file", &["Write"]),
    ("replace_in_file", &["Edit", "MultiEdit"]),
    ("glob", &["Glob"]),
    ("grep", &["Grep"]),
    ("web_fetch", &["WebFetch"]),
    ("web_search", &["WebSearch"]),
    ("todowrite", &["TodoWrite"]),
    ("agent", &["Agent", "Task"]),
    ("ask_user", &["AskUserQuestion"]),
    ("skill", &["Skill"]),
    ("find_tools", &["ToolSearch"]),
    ("task_output", &["TaskOutput", "BashOutput"]),
    ("task_stop", &["TaskStop", "KillShell"]),
    ("enter_plan_mode", &["EnterPlanMode"]),
    ("submit_plan", &["ExitPlanMode"]),
    ("enter_worktree", &["EnterWorktree"]),
    ("exit_worktree", &["ExitWorktree"]),
    ("cron_create", &["CronCreate"]),
    ("cron_list", &["CronList"]),
    ("cron_delete", &["CronDelete"]),
];

/// A tool, one of its fields, and Claude Code's name for that field.
const FIELDS: &[(&str, &str, &str)] = &[
    ("read_file", "path", "file_path"),
    ("write_file", "path", "file_path"),
    ("replace_in_file", "path", "file_path"),
    ("run_shell", "timeout_seconds", "timeout"),
    ("run_shell", "background", "run_in_background"),
    ("run_shell", "unsandboxed", "dangerouslyDisableSandbox"),
    ("agent", "type", "subagent_type"),
    ("agent", "background", "run_in_background"),
    ("skill", "name", "skill"),
];

/// All that a matcher may call the tool. The first is its `tool_name`.
pub(crate) fn names(tool: &str) -> Vec<&str> {
    let theirs = TOOLS.iter().filter(|(own, _)| *own == tool).flat_map(|(_, theirs)| theirs.iter().copied());
    theirs.chain([tool]).collect()
}

pub(crate) fn mode_name(mode: Mode) -> &'static str {
    match mode {
        Mode::AcceptEdits => "acceptEdits",
        Mode::DontAsk => "dontAsk",
        Mode::Bypass => "bypassPermissions",
        Mode::Plan | Mode::Auto => mode.name(),
        _ => "default",
    }
}

/// Without `.` and `..`, since guards compare the start of a path.
pub(crate) fn absolute(call: &CallContext, path: &str) -> PathBuf {
    let path = call.path(path);
    match path.components().any(|part| part == Component::ParentDir) {
        true => cxagent_os::real_path(&path).unwrap_or(path),
        false => path.components().collect(),
    }
}

pub(crate) fn tool_input(call: &CallContext, arguments: &Value) -> Value {
    let (tool, mut input) = (call.spec().name.as_str(), arguments.clone());
    let Some(fields) = input.as_object_mut() else { return input };
    for (_, own, theirs) in FIELDS.iter().filter(|(of, ..)| *of == tool) {
        // A field of that name from the model must not show a guard something other than what will run.
        fields.shift_remove(*theirs);
        let value = match (*theirs, arguments.get(own)) {
            ("file_path", Some(Value::String(path))) => absolute(call, path).to_string_lossy().into(),
            ("timeout", Some(seconds)) => seconds.as_u64().unwrap_or_default().saturating_mul(1000).into(),
            (_, Some(value)) => value.clone(),
            (_, None) => continue,
        };
        fields.insert((*theirs).into(), value);
    }
    if let ("replace_in_file", Some(edits)) = (tool, arguments["edits"].as_array()) {
        for side in ["old_string", "new_string"] {
            let texts: Vec<_> = edits.iter().chain([arguments]).filter_map(|edit| edit[side].as_str()).collect();
            fields.insert(side.into(), texts.join("\n").into());
        }
    }
    if let ("todowrite", Some(Value::Array(todos))) = (tool, fields.get_mut("todos")) {
        for todo in todos.iter_mut().filter_map(Value::as_object_mut) {
            todo.insert("content".into(), todo.get("text").cloned().unwrap_or_default());
        }
    }
    input
}

/// The arguments that a hook's `updatedInput` stands for. What it gives back as it was shown stays as it was.
pub(crate) fn updated_arguments(call: &CallContext, arguments: &Value, mut updated: Value) -> Value {
    let shown = tool_input(call, arguments);
    let Some(fields) = updated.as_object_mut() else { return arguments.clone() };
    fields.retain(|name, value| {
        let echoed = shown.get(name) == Some(value);
        let added_for_hooks = arguments.get(name).is_none() && matches!(name.as_str(), "old_string" | "new_string");
        !(echoed && added_for_hooks)
    });
    for (_, own, theirs) in FIELDS.iter().filter(|(of, ..)| *of == call.spec().name) {
        let Some(value) = fields.shift_remove(*theirs) else { continue };
        if shown.get(theirs) != Some(&value) || !fields.contains_key(*own) {
            let seconds = value.as_u64().filter(|_| *theirs == "timeout").map(|millis| millis.div_ceil(1000));
            fields.insert((*own).into(), seconds.map_or(value, Value::from));
        }
    }
    for name in call.spec().parameters["required"].as_array().into_iter().flatten().filter_map(Value::as_str) {
        fields.entry(name).or_insert_with(|| arguments[name].clone());
    }
    updated
}

pub(crate) fn tool_response(tool: &str, input: &Value, output: &ToolOutput) -> Value {
    match tool {
        "run_shell" => {
            json!({"stdout": output.text, "stderr": "", "interrupted": false, "exitCode": output.data["exitCode"]})
        }
        "read_file" => json!({"type": "text", "file": {"filePath": input["file_path"], "content": output.text}}),
        "write_file" | "replace_in_file" => json!({"filePath": input["file_path"], "success": true}),
        _ => json!({"success": true, "content": [{"type": "text", "text": output.text}]}),
    }
}
