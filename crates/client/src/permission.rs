//! The words of a permission question. Everything that the gate gives is in them, and nothing is cut.

use std::collections::HashSet;
use std::path::Path;

use agent_core::text::backticks;
use agent_core::{Effect, Origin, Permission, ToolUse};
use serde::Serialize;

const ALWAYS: &str = "Always allow";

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
    // An MCP tool's label begins with its server, which the title names anyway.
    let label = match &asked.origin {
        Origin::Mcp(server) => label.strip_prefix(&format!("{server} · ")).unwrap_or(label),
        _ => label,
    };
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
            Effect::Use(used) if only_names_the_tool(used) => continue,
            Effect::Use(used) => fact("Would", used.description.clone(), ObjectKind::Other),
            other => fact("Would", format!("{other:?}"), ObjectKind::Other),
        });
    }
    let real = asked.paths.iter().filter(|path| !named.contains(path));
    facts.extend(real.map(|path| fact("Real path", path.display().to_string(), ObjectKind::RealPath)));
    facts
}

/// It has no description but the usual one, which says what the title does.
fn only_names_the_tool(used: &ToolUse) -> bool {
    let ending = match &used.origin {
        Origin::Mcp(server) => format!("' on the MCP server '{server}'"),
        Origin::Plugin(plugin) => format!("' from the '{plugin}' plugin"),
        _ => return false,
    };
    let tool = used.description.strip_prefix("run '").and_then(|rest| rest.strip_suffix(&ending));
    tool.is_some_and(|tool| !tool.contains(char::is_whitespace))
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
    (ALWAYS, rules.iter().map(|rule| allowed_by(rule)).collect())
}

/// [`grant`] as one line, such as ``Always allow `mv`, and writing any file in this project``.
pub fn grant_sentence(rules: &[String]) -> String {
    let (lead, allowed) = grant(rules);
    match allowed.split_last() {
        Some((last, others @ [_, ..])) => format!("{lead} {}, and {last}", others.join(", ")),
        _ => format!("{lead} {}", allowed.concat()),
    }
}

/// What to tell the user who chose these rules; `None` for a grant that is not saved.
pub fn saved_rule(rules: &[String]) -> Option<String> {
    let sentence = grant_sentence(rules);
    let added = format!("New rule for this project: {sentence}. To remove it, use /permissions.");
    (grant(rules).0 == ALWAYS).then_some(added)
}

/// A rule in words. One that has none is quoted as it is.
fn allowed_by(rule: &str) -> String {
    let code = |text: &str| format!("{0}{text}{0}", backticks(text, 1));
    let (tool, pattern) = rule.strip_suffix(')').and_then(|rule| rule.split_once('(')).unwrap_or((rule, ""));
    // The question's title names the tool, and its server or plugin.
    let is_named_above = (tool.starts_with("mcp__") || tool.starts_with("plugin ")) && !tool.contains('*');
    match tool {
        _ if is_named_above && pattern.is_empty() => "this tool".into(),
        _ if is_named_above => format!("this tool for {}", code(pattern)),
        _ if pattern.is_empty() => format!("every use of {}", code(tool)),
        "run_shell" => match pattern.strip_suffix(" *") {
            Some(start) => code(start),
            None if pattern.replace("\\*", "").contains('*') => format!("commands that match {}", code(pattern)),
            None => format!("exactly {}", code(pattern)),
        },
        "read_file" | "write_file" => {
            let verb = if tool == "read_file" { "reading" } else { "writing" };
            match pattern.strip_suffix("/**") {
                Some(".") => format!("{verb} any file in this project"),
                Some(folder) => format!("{verb} any file in {}", code(&format!("{folder}/"))),
                None => format!("{verb} {}", code(pattern)),
            }
        }
        "web_fetch" => format!("fetching pages from {}", code(pattern)),
        "http_request" => format!("HTTP requests to {}", code(pattern)),
        "shell_write" if pattern == "./**" => "commands that only write files in this project".into(),
        "shell_delete" if pattern == "./**" => "deleting files in this project by name".into(),
        "git" if pattern == "checkout FILE" => "having git throw away the changes to files that are named".into(),
        "git" if pattern.contains(' ') => code(&format!("git {pattern}")),
        "git" => format!("{}, without forcing or deleting", code(&format!("git {pattern}"))),
        "gh" if pattern == "read" => "`gh` commands that only read".into(),
        "gh_api" if pattern == "GET" => "`gh api` requests that only read".into(),
        "gh_api" => code(&format!("gh api -X {pattern}")),
        "curl" => format!("`curl` to {}", code(pattern)),
        "connect" if pattern == "package-registries" => "connecting to the well-known package registries".into(),
        "connect" => format!("connecting to {}", code(pattern)),
        _ => format!("{} for {}", code(tool), code(pattern)),
    }
}
