//! What the flags of a window mean to a session that is running already.

use agent_core::Session;
use serde_json::Value;

use super::wire::Protections;
use crate::{Error, Options};

/// These find the session, or can change while it runs.
const SETTLED: [&str; 9] =
    ["schedule_program", "folder", "granted_in", "config_dir", "resume", "attended", "model", "thinking", "mode"];

/// Gives a warning about the flags that can have no effect. `own` is what the session started with.
pub(super) fn check(session: &Session, own: &Options, asked: &Options) -> Result<Option<String>, Error> {
    // The config and the user can turn the sandbox on too.
    let is_sandboxed = agent_core::lock(&own.policy).upgrade().is_some_and(|policy| policy.is_sandbox_on());
    let own = Options { sandbox: own.sandbox || is_sandboxed, ..own.clone() };
    let (id, unmet) = (session.id(), unmet(&own, asked));
    let list = |fields: Vec<&String>| fields.into_iter().map(|field| flag(field)).collect::<Vec<_>>().join(", ");
    let protections = list(unmet.iter().filter(|field| Protections::FIELDS.contains(&field.as_str())).collect());
    if !protections.is_empty() {
        return Err(Error::Usage(format!(
            "Session {id} is running without your {protections}. Leave that out, or end it first: cxagent stop {id}"
        )));
    }
    let ignored = list(unmet.iter().collect());
    Ok((!unmet.is_empty()).then(|| format!("This session was running already, so {ignored} had no effect.")))
}

/// The slash commands that give the session the model and the effort that `asked` names.
pub(super) fn commands(session: &Session, asked: &Options) -> Vec<String> {
    let current = session.agent().model();
    let model = asked.model.as_ref().filter(|name| ![&current.name, &current.model].contains(name));
    let changes = [("model", model), ("effort", asked.thinking.as_ref())];
    changes.iter().filter_map(|(command, value)| Some(format!("{command} {}", (*value)?))).collect()
}

/// The fields that `asked` sets, and that the session has otherwise.
fn unmet(own: &Options, asked: &Options) -> Vec<String> {
    let [own, asked, unset] = [own, asked, &Options::default()].map(|it| serde_json::to_value(it).unwrap_or_default());
    let is_met = |name: &str, value: &Value| match (value, &own[name]) {
        (Value::Array(wanted), Value::Array(had)) => wanted.iter().all(|item| had.contains(item)),
        (_, had) => value == had || *value == unset[name],
    };
    let fields = asked.as_object().into_iter().flatten().filter(|(name, _)| !SETTLED.contains(&name.as_str()));
    fields.filter(|(name, value)| !is_met(name, value)).map(|(name, _)| name.clone()).collect()
}

fn flag(field: &str) -> String {
    let name = match field {
        "allowed_tools" => "allowedTools",
        "disallowed_tools" => "disallowedTools",
        "max_steps" => "max-turns",
        "single_agent" => "mode",
        "mcp_configs" => "mcp-config",
        "plugins" => "plugin",
        "plugin_dirs" => "plugin-dir",
        "add_dirs" => "add-dir",
        other => other,
    };
    format!("--{}", name.replace('_', "-"))
}
