//! The words of a permission question. Everything that the gate gives is in them, and nothing is cut.

use std::collections::HashSet;
use std::path::Path;

use agent_core::{Effect, Origin, Permission};
use serde::Serialize;

/// One thing that a call would do, such as `Writes` `src/main.rs`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Fact {
    /// The words that lead to the object.
    pub verb: &'static str,
    /// What it acts on, in full.
    pub object: String,
    /// What the object is.
    pub kind: ObjectKind,
    /// What the user must know even where the object is shown already. May be empty.
    pub warning: &'static str,
}

/// What the object of a [`Fact`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ObjectKind {
    /// A path that the call names.
    Path,
    /// Where a path that it names really leads.
    RealPath,
    /// A shell command.
    Command,
    /// Anything else. The question's subject says more.
    Other,
}

/// Such as `Allow Shell?`.
pub fn title(asked: &Permission) -> String {
    let label = if asked.label.is_empty() { &asked.tool } else { &asked.label };
    match provider(asked) {
        Some(provider) => format!("Allow {label}, from {provider}?"),
        None => format!("Allow {label}?"),
    }
}

/// Whose tool it is, such as `the github MCP server`, unless it is built in.
pub fn provider(asked: &Permission) -> Option<String> {
    match &asked.origin {
        Origin::Plugin(name) => Some(format!("the {name} plugin")),
        Origin::Mcp(name) => Some(format!("the {name} MCP server")),
        _ => None,
    }
}

/// All that the call would do. `show` says how the paths that it names are written.
pub fn facts(asked: &Permission, show: impl Fn(&Path) -> String) -> Vec<Fact> {
    let fact = |verb, object, kind| Fact { verb, object, kind, warning: "" };
    let mut named = HashSet::new();
    let mut facts = Vec::new();
    for effect in &asked.effects {
        if let Effect::Read(path) | Effect::Write(path) = effect {
            named.insert(path);
        }
        facts.push(match effect {
            Effect::Read(path) => fact("Reads", show(path), ObjectKind::Path),
            Effect::Write(path) => fact("Writes", show(path), ObjectKind::Path),
            Effect::Run(command) => fact("Runs", command.clone(), ObjectKind::Command),
            Effect::RunUnsandboxed(command) => {
                Fact { warning: "Runs outside the sandbox", ..fact("Runs", command.clone(), ObjectKind::Command) }
            }
            Effect::Reach(host) => fact("Connects to", host.clone(), ObjectKind::Other),
            Effect::Use(used) => fact("Would", used.description.clone(), ObjectKind::Other),
            other => fact("Would", format!("{other:?}"), ObjectKind::Other),
        });
    }
    let real = asked.paths.iter().filter(|path| !named.contains(path));
    facts.extend(real.map(|path| fact("Real path", path.display().to_string(), ObjectKind::RealPath)));
    facts
}

/// Why the gate asks, unless the facts say that already.
pub fn reason(asked: &Permission) -> Option<String> {
    let repeats = |effect: &Effect| matches!(effect, Effect::Use(used) if used.description == asked.reason);
    (!asked.reason.is_empty() && !asked.effects.iter().any(repeats)).then(|| format!("Why it asks: {}", asked.reason))
}

/// The words for one of the question's ways to answer "always": a lead, and what it allows.
pub fn grant(rules: &[String]) -> (&'static str, Vec<String>) {
    // This one lasts as long as the job, and is no rule that could be saved.
    if let [only] = rules
        && let Some(job) = only.strip_prefix("task_input(").and_then(|rest| rest.strip_suffix(')'))
    {
        return ("Allow all typing into", vec![job.into()]);
    }
    ("Always allow", rules.to_vec())
}
