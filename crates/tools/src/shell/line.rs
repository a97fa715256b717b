//! The one shell line that a call stands for. The gate judges exactly what is run, so `workdir` and `env` become a
//! `cd` and variables in it.

use agent_core::text::{headline, shell_quote};
use agent_core::{CallContext, ToolError};
use cxagent_permissions::shell::{Operator, parse};
use serde_json::Value;

use crate::support::{shown, text};

pub(super) fn line(arguments: &Value, call: &CallContext) -> Result<String, ToolError> {
    let command = text(arguments, "command");
    if command.trim().is_empty() || command.contains('\0') {
        return Err("`command` must be a shell command, such as ls, with no NUL character.".into());
    }
    let folder = folder(text(arguments, "workdir"), call)?;
    Ok(compose(command, folder.as_deref(), &assignments(&arguments["env"])?))
}

/// What to `cd` to; `None` for the agent's own folder.
fn folder(workdir: &str, call: &CallContext) -> Result<Option<String>, ToolError> {
    let path = call.path(workdir);
    if path == call.agent().folder() {
        return Ok(None);
    }
    let name = shown(call.agent(), &path);
    if !path.is_dir() {
        let start = call.agent().folder();
        let text =
            format!("`workdir` must be a folder, and {name} is none. Relative paths start at {}.", start.display());
        return Err(ToolError::not_found(text));
    }
    // `cd` would take it for an option.
    Ok(Some(if name.starts_with('-') { format!("./{name}") } else { name }))
}

fn assignments(env: &Value) -> Result<Vec<String>, ToolError> {
    let assignment = |(name, value): (&String, &Value)| {
        let is_name = name.starts_with(|c: char| !c.is_ascii_digit())
            && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        match value {
            _ if !is_name => Err(format!("`{}` in `env` cannot name a variable.", headline(name, 40)).into()),
            Value::String(text) if !text.contains('\0') => Ok(format!("{name}={}", shell_quote(text))),
            Value::Number(_) | Value::Bool(_) => Ok(format!("{name}={value}")),
            _ => Err(format!("The value of {name} in `env` must be text. To remove it, use: unset {name}").into()),
        }
    };
    env.as_object().into_iter().flatten().map(assignment).collect()
}

fn compose(command: &str, folder: Option<&str>, assignments: &[String]) -> String {
    if folder.is_none() && assignments.is_empty() {
        return command.into();
    }
    let commands = parse(command).unwrap_or_default();
    let is_simple = matches!(&commands[..], [only] if only.literal && only.words.first().is_some_and(|it| it != "time")
        && only.span.clone().is_some_and(|span| span == (0..command.len())));
    // Otherwise a part of it would run even if the `cd` failed.
    let is_chain = !commands.is_empty()
        && !command.contains([';', '\n'])
        && commands.iter().all(|it| !it.in_background && it.followed_by != Some(Operator::Or))
        && !command.contains("||");
    let mut steps = Vec::from_iter(folder.map(|folder| format!("cd {}", shell_quote(folder))));
    let assignments = assignments.join(" ");
    if is_simple && !assignments.is_empty() {
        steps.push(format!("{assignments} {command}"));
    } else {
        steps.extend((!assignments.is_empty()).then(|| format!("export {assignments}")));
        steps.push(if is_chain { command.into() } else { format!("{{ {command}\n}}") });
    }
    steps.join(" && ")
}

/// A line for the model, if a value in `env` looks as if it was meant to be expanded.
pub(super) fn unexpanded(arguments: &Value) -> Option<String> {
    let is_variable = |rest: &str| rest.starts_with(|c: char| c == '{' || c.is_ascii_uppercase());
    let has_variable = |value: &Value| value.as_str().is_some_and(|text| text.split('$').skip(1).any(is_variable));
    let (name, _) = arguments["env"].as_object()?.iter().find(|(_, value)| has_variable(value))?;
    Some(format!(
        "Values in env are plain text, so the $ in {name} was not expanded. Use export in the command for that."
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_folder_and_the_variables_hold_for_the_whole_command() {
        let variables = ["A='b c'".to_owned()];
        for (command, folder, variables, line) in [
            ("ls; ls", None, &[][..], "ls; ls"),
            ("cargo test | tail", Some("my app"), &[], "cd 'my app' && cargo test | tail"),
            ("true; rm a # old", Some("app"), &[], "cd app && { true; rm a # old\n}"),
            ("false || rm a", Some("app"), &[], "cd app && { false || rm a\n}"),
            ("make -j4", Some("app"), &variables, "cd app && A='b c' make -j4"),
            ("echo $A", None, &variables, "export A='b c' && echo $A"),
            ("make && make test", None, &variables, "export A='b c' && make && make test"),
        ] {
            assert_eq!(compose(command, folder, variables), line);
        }
    }
}
