//! Calls as a hook that was written for Claude Code expects them. A hook gets its field names beside cxagent's own.

use std::path::{Component, PathBuf};

use agent_core::{CallContext, Mode, ToolOutput, ToolSpec};
use serde_json::{Value, json};

/// All that a matcher may call the tool. The first is its `tool_name`.
pub(crate) fn names(tool: &ToolSpec) -> Vec<&str> {
    tool.hook_names.iter().chain([&tool.name]).map(String::as_str).collect()
}

/// Whether `name` stands for the tool. One that declares no names for hooks is known by its aliases, so that a guard
/// for `Bash` covers an embedder's own `run_shell`.
pub(crate) fn is_named(tool: &ToolSpec, name: &str) -> bool {
    names(tool).iter().any(|known| known.eq_ignore_ascii_case(name))
        || (tool.hook_names.is_empty() && tool.is_called(name))
}

#[cfg(test)]
pub(crate) fn example_tool(name: &str) -> ToolSpec {
    ToolSpec::new(name, "", Value::Null).hook_names(match name {
        "run_shell" => &["Bash"],
        "write_file" => &["Write"],
        "replace_in_file" => &["Edit", "MultiEdit"],
        "agent" => &["Agent", "Task"],
        "web_fetch" => &["WebFetch"],
        _ => &[],
    })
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
    if path.components().any(|part| part == Component::ParentDir) {
        cxagent_os::real_path(&path).unwrap_or(path)
    } else {
        path.components().collect()
    }
}

/// The tool's name and its input, as a program that was written for Claude Code expects them.
pub fn as_claude_code_call(call: &CallContext, arguments: &Value) -> (String, Value) {
    (names(call.spec())[0].into(), tool_input(call, arguments))
}
pub(crate) fn tool_input(call: &CallContext, arguments: &Value) -> Value {
    let tool = call.spec();
    let mut input = arguments.clone();
    let Some(fields) = input.as_object_mut() else { return input };
    for (own, theirs) in &tool.hook_fields {
        // A field of that name from the model must not show a guard something other than what will run.
        fields.shift_remove(theirs);
        let value = match (theirs.as_str(), arguments.get(own)) {
            ("file_path", Some(Value::String(path))) => absolute(call, path).to_string_lossy().into(),
            ("timeout", Some(seconds)) => seconds.as_u64().unwrap_or_default().saturating_mul(1000).into(),
            (_, Some(value)) => value.clone(),
            (_, None) => continue,
        };
        fields.insert(theirs.clone(), value);
    }
    if let Some(edits) = arguments["edits"].as_array().filter(|_| is_named(tool, "Edit")) {
        for side in ["old_string", "new_string"] {
            let texts: Vec<_> = edits.iter().chain([arguments]).filter_map(|edit| edit[side].as_str()).collect();
            fields.insert(side.into(), texts.join("\n").into());
        }
    }
    if let Some(Value::Array(todos)) = fields.get_mut("todos").filter(|_| is_named(tool, "TodoWrite")) {
        for todo in todos.iter_mut().filter_map(Value::as_object_mut) {
            todo.insert("content".into(), todo.get("text").cloned().unwrap_or_default());
        }
    }
    input
}

/// The arguments that a hook's `updatedInput` stands for. What it gives back as it was shown stays as it was.
pub fn updated_arguments(call: &CallContext, arguments: &Value, mut updated: Value) -> Value {
    let shown = tool_input(call, arguments);
    let Some(fields) = updated.as_object_mut() else { return arguments.clone() };
    fields.retain(|name, value| {
        let echoed = shown.get(name) == Some(value);
        let added_for_hooks = arguments.get(name).is_none() && matches!(name.as_str(), "old_string" | "new_string");
        !(echoed && added_for_hooks)
    });
    for (own, theirs) in &call.spec().hook_fields {
        let Some(value) = fields.shift_remove(theirs) else { continue };
        if shown.get(theirs) != Some(&value) || !fields.contains_key(own) {
            let seconds = value.as_u64().filter(|_| *theirs == "timeout").map(|millis| millis.div_ceil(1000));
            fields.insert(own.clone(), seconds.map_or(value, Value::from));
        }
    }
    for name in call.spec().parameters["required"].as_array().into_iter().flatten().filter_map(Value::as_str) {
        fields.entry(name).or_insert_with(|| arguments[name].clone());
    }
    updated
}

pub(crate) fn tool_response(tool: &ToolSpec, input: &Value, output: &ToolOutput) -> Value {
    match names(tool)[0] {
        "Bash" => {
            let exit_code = output.facts.exit_code.map_or_else(|| output.data["exitCode"].clone(), Value::from);
            json!({"stdout": output.text, "stderr": "", "interrupted": false, "exitCode": exit_code})
        }
        "Read" => json!({"type": "text", "file": {"filePath": input["file_path"], "content": output.text}}),
        "Write" | "Edit" => json!({"filePath": input["file_path"], "success": true}),
        _ => json!({"success": true, "content": [{"type": "text", "text": output.text}]}),
    }
}
