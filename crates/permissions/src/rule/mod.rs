//! Rules: `tool` or `tool(pattern)`. A rule is about an effect, whichever tool has it.

mod command;
mod host;
mod path;

use std::collections::HashSet;
use std::fmt;
use std::str::FromStr;

use agent_core::{Origin, ToolUse, canonical_tool_name};

pub(crate) use command::CommandPattern;
pub(crate) use host::{ALL_REGISTRIES, HostPattern, is_registry};
pub(crate) use path::{PathPattern, escape};

use crate::situation::Access;
use crate::wildcard::text_fits;

/// The user's rules. Deny beats ask, and ask beats allow.
#[derive(Clone, Debug, Default, PartialEq)]
#[expect(clippy::exhaustive_structs, reason = "there are three things that a gate can do")]
pub struct Rules {
    /// What passes without a question.
    pub allow: Vec<Rule>,
    /// What asks even though it would pass.
    pub ask: Vec<Rule>,
    /// What is refused in every mode.
    pub deny: Vec<Rule>,
}

impl Rules {
    /// Adds the rules of `more` that are not here yet.
    pub fn extend(&mut self, more: Rules) {
        for (list, more) in [(&mut self.allow, more.allow), (&mut self.ask, more.ask), (&mut self.deny, more.deny)] {
            let mut known: HashSet<_> = list.iter().map(Rule::to_string).collect();
            list.extend(more.into_iter().filter(|rule| known.insert(rule.to_string())));
        }
    }
}

/// One rule, such as `run_shell(cargo test *)`, `Read(**/.env)` or `mcp__github`. It is shown with cxagent's own
/// name for the tool.
#[derive(Clone, Debug)]
pub struct Rule {
    /// A tool's name, or `plugin NAME` or `plugin NAME tool TOOL`.
    tool: String,
    pattern: Option<String>,
    pub(crate) subject: Subject,
    /// It comes from an answer of "always", and the user did not write it.
    pub(crate) is_kept: bool,
}

/// What a rule is about. `None` is all of its kind.
#[derive(Clone, Debug)]
pub(crate) enum Subject {
    Command(Option<CommandPattern>),
    Read(Option<PathPattern>),
    Write(Option<PathPattern>),
    Host(Option<String>),
    /// A sandboxed command's connections.
    Connect(Option<HostPattern>),
    /// What commands write, if that is all that they do.
    ShellWrite(Option<PathPattern>),
    /// The files that commands delete by name.
    ShellDelete(Option<PathPattern>),
    /// The commands of one kind, such as `curl(localhost:3000)`.
    CommandKind,
    /// The calls of one tool, or of all tools of a server or plugin.
    Tool,
}

/// The tool that is called.
#[derive(Clone, Debug)]
pub(crate) struct ToolNames {
    pub(crate) own: String,
    pub(crate) aliases: Vec<String>,
}

/// Why a text is not a [`Rule`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("'{text}' is not a permission rule: {why}. Write tool or tool(pattern), such as run_shell(cargo test *).")]
pub struct RuleError {
    text: String,
    why: String,
}

impl Rule {
    /// Reads rules that are separated by commas or spaces outside their parentheses.
    pub fn parse_list(text: &str) -> Result<Vec<Self>, RuleError> {
        let mut depth = 0_usize;
        let mut separates = |c: char| {
            depth = if c == '(' { depth + 1 } else { depth.saturating_sub(usize::from(c == ')')) };
            depth == 0 && (c == ',' || c.is_whitespace())
        };
        let words: Vec<_> = text.split(&mut separates).filter(|word| !word.is_empty()).collect();
        let (mut rules, mut rest) = (Vec::new(), words.as_slice());
        while !rest.is_empty() {
            let length = match rest {
                ["plugin", _, "tool", _, ..] => 4,
                ["plugin", _, ..] => 2,
                [_, pattern, ..] if pattern.starts_with('(') => 2,
                _ => 1,
            };
            rules.push(rest[..length].join(" ").parse()?);
            rest = &rest[length..];
        }
        Ok(rules)
    }

    /// The rule `connect(HOST)`, for a host such as `example.com`, `*.example.com` or `localhost:5432`.
    pub fn connect(host: &str) -> Option<Self> {
        format!("connect({host})").parse().ok().filter(|rule: &Self| matches!(rule.subject, Subject::Connect(_)))
    }

    /// Whether it covers the kind of command that the rule `kind` stands for.
    pub(crate) fn covers_kind(&self, kind: &str) -> bool {
        matches!(self.subject, Subject::CommandKind) && text_fits(&self.to_string(), kind)
    }

    /// Whether it covers every call of `tool`, whatever the call does.
    pub(crate) fn names_tool(&self, tool: &ToolNames) -> bool {
        self.pattern.is_none() && self.is_for(tool)
    }

    fn is_for(&self, tool: &ToolNames) -> bool {
        let server = self.tool.strip_prefix("mcp__").filter(|server| !server.contains("__"));
        let letters = |name: &str| name.replace(['_', '-'], "").to_lowercase();
        // The rule's own name was put in cxagent's terms when it was read.
        let is_named = |alias: &String| letters(canonical_tool_name(alias).unwrap_or(alias)) == letters(&self.tool);
        text_fits(&self.tool, &tool.own)
            || tool.aliases.iter().any(is_named)
            // They show what a search would.
            || (self.tool == "grep" && matches!(&*tool.own, "find_code" | "repo_map"))
            || server.is_some_and(|server| text_fits(&format!("mcp__{server}__*"), &tool.own))
    }

    pub(crate) fn covers_use(&self, tool: &ToolNames, usage: &ToolUse) -> bool {
        let named = match &usage.origin {
            Origin::Plugin(plugin) => {
                self.tool == format!("plugin {plugin}") || self.tool == format!("plugin {plugin} tool {}", tool.own)
            }
            _ => false,
        };
        let in_scope = match (&self.pattern, &usage.scope) {
            (None, _) => true,
            (Some(pattern), Some(scope)) => text_fits(pattern, scope),
            (Some(_), None) => false,
        };
        (named || self.is_for(tool)) && in_scope
    }

    /// If it is about this access to files: its pattern, or `None` for all files.
    pub(crate) fn files(&self, access: Access) -> Option<Option<&PathPattern>> {
        match (&self.subject, access) {
            (Subject::Read(pattern), Access::Read) | (Subject::Write(pattern), Access::Write) => Some(pattern.as_ref()),
            _ => None,
        }
    }

    /// As a command's pattern may, it can end in ` *` or `:*` for whatever follows the name.
    pub(crate) fn covers_name(&self, tool: &str, name: &str) -> bool {
        let Some(pattern) = self.pattern.as_ref().filter(|_| self.tool == tool) else { return false };
        let (pattern, name) = (pattern.to_lowercase(), name.to_lowercase());
        text_fits(&pattern, &name) || pattern.strip_suffix(" *").or(pattern.strip_suffix(":*")) == Some(&name)
    }

    /// The same rule about files, with its relative pattern starting at `folder`. `None` if that changes nothing.
    pub fn anchored_at(&self, folder: &std::path::Path) -> Option<Self> {
        let (Subject::Read(Some(_)) | Subject::Write(Some(_))) = &self.subject else { return None };
        let pattern = self.pattern.as_deref()?;
        let is_relative = pattern.trim_end_matches('/').contains('/')
            && !["//", "~/", "**/"].iter().any(|start| pattern.starts_with(start));
        let anchored = format!("{}(/{}/{})", self.tool, escape(folder.to_str()?), pattern.trim_start_matches('/'));
        anchored.parse().ok().filter(|_| is_relative)
    }
    pub(crate) fn covers_host(&self, host: &str) -> bool {
        matches!(&self.subject, Subject::Host(Some(pattern)) if text_fits(pattern, host))
    }
}

/// The host of a URL, or a bare host, in the one spelling that rules are compared in.
pub(crate) fn host_name(text: &str) -> Option<String> {
    let url = if text.contains("://") { text.to_owned() } else { format!("http://{text}") };
    let url = url::Url::parse(&url).or_else(|_| url::Url::parse(&format!("http://[{text}]"))).ok()?;
    Some(url.host_str()?.trim_end_matches('.').to_ascii_lowercase())
}

impl FromStr for Rule {
    type Err = RuleError;

    fn from_str(text: &str) -> Result<Self, RuleError> {
        let text = text.trim();
        parse(text).map_err(|why| RuleError { text: agent_core::text::headline(text, 200), why })
    }
}

fn parse(text: &str) -> Result<Rule, String> {
    let (name, pattern) = match text.split_once('(') {
        Some((name, rest)) => (name, Some(rest.strip_suffix(')').ok_or("it does not end with ')'")?.trim())),
        None => (text, None),
    };
    if pattern == Some("") {
        return Err("there is nothing between its parentheses".into());
    }
    let is_name = |word: &str| word.chars().all(|c| c.is_alphanumeric() || "_-.*".contains(c));
    let tool = match name.split_whitespace().collect::<Vec<_>>().as_slice() {
        [] => return Err("it names no tool".into()),
        words @ (["plugin", _] | ["plugin", _, "tool", _]) => words.join(" "),
        [word] if is_name(word) => canonical_tool_name(word).unwrap_or(word).to_owned(),
        _ => return Err(format!("'{}' is not a tool's name", agent_core::text::headline(name, 60))),
    };
    let pattern = pattern.filter(|pattern| !matches!(*pattern, "*" | ":*" | "domain:*"));
    let subject = match (tool.as_str(), pattern) {
        ("run_shell", _) => Subject::Command(pattern.map(CommandPattern::new)),
        ("read_file", _) | ("grep" | "glob" | "find_code" | "repo_map", Some(_)) => {
            Subject::Read(pattern.map(PathPattern::new).transpose()?)
        }
        ("write_file" | "replace_in_file", _) | ("apply_patch", Some(_)) => {
            Subject::Write(pattern.map(PathPattern::new).transpose()?)
        }
        ("web_fetch" | "http_request" | "web_search", Some(site)) => {
            let site = site.trim_start_matches("domain:").trim();
            Subject::Host(Some(host_name(site).ok_or_else(|| format!("'{site}' is not a host"))?))
        }
        ("web_fetch", None) => Subject::Host(None),
        ("connect", None) => Subject::Connect(None),
        ("connect", Some(host)) if let Some(host) = HostPattern::new(host) => Subject::Connect(Some(host)),
        ("shell_write", _) => Subject::ShellWrite(pattern.map(PathPattern::new).transpose()?),
        ("shell_delete", _) => Subject::ShellDelete(pattern.map(PathPattern::new).transpose()?),
        ("curl" | "gh" | "gh_api" | "git", Some(_)) => Subject::CommandKind,
        _ => Subject::Tool,
    };
    Ok(Rule { tool, pattern: pattern.map(str::to_owned), subject, is_kept: false })
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.pattern {
            Some(pattern) => write!(f, "{}({pattern})", self.tool),
            None => f.write_str(&self.tool),
        }
    }
}

impl PartialEq for Rule {
    fn eq(&self, other: &Self) -> bool {
        (&self.tool, &self.pattern) == (&other.tool, &other.pattern)
    }
}

impl Eq for Rule {}
