//! Verdicts on a tool as a whole, on a site, and on code that cannot describe its effects.

use agent_core::{Mode, Origin, ToolUse};

use super::{Doubt, Finding, Weight};
use crate::Rule;
use crate::rule::{Subject, ToolNames, host_name};
use crate::situation::Situation;

/// The finding of an ask or deny rule that names the tool itself.
pub(super) fn judge_name(situation: &Situation, tool: &ToolNames) -> Option<Finding> {
    let names = |rule: &&Rule| rule.names_tool(tool);
    if let Some(rule) = situation.rules.deny.iter().find(names) {
        return Some(Finding::denied_by(rule, "this tool"));
    }
    let rule = situation.rules.ask.iter().find(names).filter(|_| situation.mode != Mode::Bypass)?;
    // The effects of these give the same finding, in better words.
    matches!(rule.subject, Subject::Tool).then(|| Finding::Ask(Finding::asked_by(rule, "this tool")))
}

pub(super) fn judge_host(situation: &Situation, tool: &ToolNames, host: &str) -> Finding {
    let host = host_name(host).unwrap_or_else(|| host.to_owned());
    // A search goes to the engine that the user chose, which a rule about fetching pages does not mean.
    let for_all = |rule: &Rule| matches!(rule.subject, Subject::Host(None)) && tool.own != "web_search";
    let covers = |rule: &&Rule| rule.covers_host(&host) || for_all(rule);
    if let Some(rule) = situation.rules.deny.iter().find(covers) {
        return Finding::denied_by(rule, &format!("reaching {host}"));
    }
    if situation.mode == Mode::Bypass {
        return Finding::bypassed();
    }
    if let Some(rule) = situation.rules.ask.iter().find(covers) {
        return Finding::Ask(Finding::asked_by(rule, &format!("reaching {host}")));
    }
    match situation.rules.allow.iter().find(|rule| covers(rule) || rule.names_tool(tool)) {
        Some(rule) => Finding::allowed_by(rule),
        None => {
            let always = (!host.contains('*')).then(|| format!("web_fetch({host})"));
            Finding::Ask(Doubt::new(Weight::Ordinary, format!("it sends a request to {host}")).settled_by(always))
        }
    }
}

pub(super) fn judge_use(situation: &Situation, tool: &ToolNames, usage: &ToolUse) -> Finding {
    // The web tools' scope is a private address. It has rules of its own, so that none for sites ever covers it.
    let is_private_address = matches!(tool.own.as_str(), "web_fetch" | "http_request") && usage.scope.is_some();
    let private_address = ToolNames { own: "private_address".into(), aliases: Vec::new() };
    let names = if is_private_address && usage.origin == Origin::BuiltIn { &private_address } else { tool };
    let tool = names.own.as_str();
    let covers = |rule: &&Rule| rule.covers_use(names, usage);
    if let Some(rule) = situation.rules.deny.iter().find(covers) {
        return Finding::denied_by(rule, "this tool");
    }
    if situation.mode == Mode::Plan && !usage.read_only {
        return Finding::refused_in_plan(&format!("'{tool}' may change things"));
    }
    if situation.mode == Mode::Bypass {
        return Finding::bypassed();
    }
    if let Some(rule) = situation.rules.ask.iter().find(covers) {
        return Finding::Ask(Finding::asked_by(rule, "this tool"));
    }
    if usage.approved {
        return Finding::by_mode("it was approved when it was loaded");
    }
    if let Some(rule) = situation.rules.allow.iter().find(covers).filter(|_| !usage.once_only) {
        return Finding::allowed_by(rule);
    }
    let scope = usage.scope.as_ref().map(|scope| format!("({scope})")).unwrap_or_default();
    let (weight, mut always) = match &usage.origin {
        // A plugin's gate is the plugin's own wish for a question, which no hook can waive.
        Origin::Plugin(plugin) => (Weight::Firm, vec![format!("plugin {plugin} tool {tool}{scope}")]),
        Origin::Mcp(_) if scope.is_empty() => {
            let server = tool.strip_prefix("mcp__").and_then(|rest| rest.split_once("__"));
            let server = server.map(|(server, _)| format!("mcp__{server}"));
            (Weight::Ordinary, [tool.to_owned()].into_iter().chain(server).collect())
        }
        _ => (Weight::Ordinary, vec![format!("{tool}{scope}")]),
    };
    always.retain(|rule| !usage.once_only && !rule.contains('*'));
    let reason = if usage.description.is_empty() { format!("run '{tool}'") } else { usage.description.clone() };
    Finding::Ask(Doubt::new(if usage.once_only { Weight::Firm } else { weight }, reason).settled_by(always))
}
