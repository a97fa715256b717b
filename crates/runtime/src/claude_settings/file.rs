//! What one settings file says.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};

use agent_core::mask::is_secret_name;
use agent_core::{Block, Mode};
use cxagent_permissions::{ConsentRequest, Rule};
use cxagent_providers::KEY_VARIABLES;
use serde_json::{Map, Value};

use crate::config::{Document, Entry};
use crate::folders::expand_path;
use crate::project_file::root_of;

/// These choose Claude Code's model and its key, or steer that program.
const NOT_FOR_COMMANDS: [&str; 3] = ["ANTHROPIC_", "CLAUDE_CODE_", "CXAGENT_PROVIDER_"];

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Origin {
    User,
    /// The user's own, about this project alone.
    UserForProject,
    Project,
    Flag,
}

pub(crate) struct SettingsFile {
    pub(crate) document: Document,
    pub(crate) origin: Origin,
    /// Why nothing is used that allows or runs something, if that is so.
    pub(super) only_restricts: Option<&'static str>,
    pub(super) has_hooks_off: bool,
    pub(super) has_servers_off: bool,
    /// The config's `hooks.include` names it, so its hooks come from there.
    pub(super) is_included: bool,
    /// The command line names it.
    pub(super) needs_no_consent: bool,
    agreed: AtomicBool,
    hooks_agreed: AtomicBool,
}

pub(super) fn is_for_commands(variable: &str) -> bool {
    let is_name = !variable.is_empty() && !variable.contains(['=', '\0']);
    is_name && !KEY_VARIABLES.contains(&variable) && !NOT_FOR_COMMANDS.iter().any(|start| variable.starts_with(start))
}

impl SettingsFile {
    pub(super) fn new(document: Document, origin: Origin) -> Self {
        let (only_restricts, has_hooks_off, has_servers_off, is_included, needs_no_consent, agreed, hooks_agreed) =
            Default::default();
        Self {
            document,
            origin,
            only_restricts,
            has_hooks_off,
            has_servers_off,
            is_included,
            needs_no_consent,
            agreed,
            hooks_agreed,
        }
    }

    pub(crate) fn is_projects(&self) -> bool {
        self.origin == Origin::Project
    }

    /// It was written for the .NET cxagent.
    pub(crate) fn is_native(&self) -> bool {
        self.is_projects() && self.document.path.with_file_name("").ends_with(".cxagent")
    }

    /// The folder that its relative paths start at, unless that is the working folder.
    pub(crate) fn root(&self) -> Option<&Path> {
        self.is_projects().then(|| root_of(&self.document))
    }

    pub(super) fn settle(&self, is_agreed: bool, are_hooks_agreed: bool) {
        self.agreed.store(is_agreed && self.only_restricts.is_none(), Ordering::SeqCst);
        self.hooks_agreed.store(are_hooks_agreed, Ordering::SeqCst);
    }

    pub(super) fn is_agreed(&self) -> bool {
        self.agreed.load(Ordering::SeqCst)
    }

    pub(crate) fn has_hooks_to_run(&self) -> bool {
        self.hooks().is_some() && self.hooks_agreed.load(Ordering::SeqCst)
    }

    pub(super) fn permission(&self, key: &str) -> Option<Entry<'_>> {
        self.document.section("permissions")?.get(key)
    }

    pub(super) fn disables_hooks(&self) -> Option<bool> {
        self.document.top().disable_all_hooks().ok()?
    }

    pub(super) fn bypass_ban(&self) -> Option<Entry<'_>> {
        self.permission("disableBypassPermissionsMode").filter(|ban| ban.json() == "disable")
    }

    /// A file cannot choose a mode that passes commands.
    pub(super) fn mode(&self) -> Option<Mode> {
        self.permission("defaultMode")?
            .literal()
            .ok()?
            .parse()
            .ok()
            .filter(|mode| ![Mode::Bypass, Mode::Auto].contains(mode))
    }

    /// One that cannot be read is a warning. A project's rule also holds from its root, wherever the session started.
    pub(super) fn rules(&self, list: &str) -> Vec<Rule> {
        let read = |item: Entry<'_>| {
            let rule =
                item.literal().and_then(|text| text.parse::<Rule>().map_err(|error| item.error(error.to_string())));
            rule.inspect_err(|fault| self.document.warn(format!("{fault} This rule is not used."))).ok()
        };
        let mut rules: Vec<_> = self.permission(list).iter().flat_map(Entry::items).filter_map(read).collect();
        if let Some(root) = self.root().filter(|_| list != "allow") {
            rules.extend(rules.iter().filter_map(|rule| rule.anchored_at(root)).collect::<Vec<_>>());
        }
        rules
    }

    pub(super) fn further_folders(&self) -> Vec<(Entry<'_>, PathBuf)> {
        let base = self.root().unwrap_or(".".as_ref());
        let entries = self.permission("additionalDirectories").into_iter().flat_map(|list| list.items());
        entries.filter_map(|entry| Some((entry.clone(), expand_path(entry.literal().ok()?, base)))).collect()
    }

    pub(super) fn variables(&self) -> Vec<(String, String)> {
        let members = self.document.section("env").and_then(|env| env.members().ok()).unwrap_or_default();
        let text = |value: &Entry<'_>| value.literal().map_or_else(|_| value.json().to_string(), String::from);
        members
            .iter()
            .filter(|(name, _)| is_for_commands(name))
            .map(|(name, value)| ((*name).into(), text(value)))
            .collect()
    }

    pub(crate) fn servers(&self) -> Option<Entry<'_>> {
        self.document.section("mcpServers").filter(|_| !self.has_servers_off)
    }

    fn hooks(&self) -> Option<Entry<'_>> {
        self.document
            .top()
            .hooks()
            .filter(|_| !self.has_hooks_off && !self.is_included && self.only_restricts.is_none())
    }

    /// `None` if there is nothing to ask. Comments, layout and what only restricts are not part of what is agreed to.
    pub(super) fn request(&self) -> Option<ConsentRequest> {
        let variables: Map<_, _> = self.variables().into_iter().map(|(name, value)| (name, value.into())).collect();
        let json = |entry: Option<Entry<'_>>| entry.map(|entry| entry.json()).unwrap_or_default();
        let parts = [
            ("hooks", json(self.hooks())),
            ("permissions.allow", json(self.permission("allow"))),
            ("permissions.additionalDirectories", json(self.permission("additionalDirectories"))),
            (
                "permissions.defaultMode",
                json(self.permission("defaultMode").filter(|_| self.mode() == Some(Mode::AcceptEdits))),
            ),
            ("env", variables.into()),
            ("mcpServers", json(self.servers())),
        ];
        let parts: Map<_, _> =
            parts.into_iter().filter(|(_, value)| !is_empty(value)).map(|(key, value)| (key.into(), value)).collect();
        match parts.keys().map(String::as_str).collect::<Vec<_>>()[..] {
            _ if self.needs_no_consent || self.only_restricts.is_some() => None,
            [] => None,
            ["hooks"] => self.hooks_request(),
            ["mcpServers"] => Some(self.request_for("MCP servers", &parts.clone().into())),
            _ => Some(self.request_for("settings", &parts.clone().into())),
        }
    }

    /// The first release asked about the hooks alone, and that consent still holds for them.
    pub(super) fn hooks_request(&self) -> Option<ConsentRequest> {
        Some(self.request_for("hooks", &self.hooks()?.json()))
    }

    fn request_for(&self, what: &str, content: &Value) -> ConsentRequest {
        let path = self.document.path.display().to_string();
        let shown = vec![
            Block::Text(format!("{path} would make cxagent use these {what}:")),
            // A project could hide a command behind a name that looks secret.
            Block::Text(format!("{:#}", if self.is_projects() { content.clone() } else { without_secrets(content) })),
        ];
        let title = if self.is_projects() {
            format!("Use this project's {what}?")
        } else {
            format!("Use your {what} from Claude Code?")
        };
        let key = if self.origin == Origin::UserForProject { format!("{path} (for this project)") } else { path };
        let request = ConsentRequest::new(key, title, format!("{content:#}"), shown);
        if self.origin == Origin::User { request.personal() } else { request }
    }
}

fn is_empty(value: &Value) -> bool {
    value.is_null() || value.as_array().is_some_and(Vec::is_empty) || value.as_object().is_some_and(Map::is_empty)
}

/// A value with a space or a slash may be a command, such as `SSH_ASKPASS`, which the user has to see.
fn without_secrets(value: &Value) -> Value {
    let Value::Object(fields) = value else { return value.clone() };
    let is_token = |text: &str| text.len() >= 16 && !text.trim_start_matches("Bearer ").contains([' ', '/', '$', ';']);
    let field = |(name, value): (&String, &Value)| {
        let is_hidden = is_secret_name(name) && value.as_str().is_some_and(is_token);
        (name.clone(), if is_hidden { "(hidden)".into() } else { without_secrets(value) })
    };
    fields.iter().map(field).collect()
}
