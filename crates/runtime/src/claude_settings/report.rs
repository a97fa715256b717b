//! Every key of the settings files, in use or not.

use agent_core::{Mode, lock};
use cxagent_tools::{Found, FoundKind};

use super::file::is_for_commands;
use super::{ClaudeSettings, NEEDS_CONSENT, Origin, SettingsFile};
use crate::config::Entry;

impl ClaudeSettings {
    pub(crate) fn survey(&self) -> Vec<Found> {
        let unreadable = self
            .unreadable
            .iter()
            .map(|(path, fault, _)| Found::used(FoundKind::Settings, path, "").but_as_warned(fault));
        unreadable.chain(self.files.iter().flat_map(SettingsFile::survey)).chain(lock(&self.reported).clone()).collect()
    }
}

impl SettingsFile {
    fn survey(&self) -> Vec<Found> {
        let mut keys = Vec::new();
        for (name, entry) in self.document.root().members().unwrap_or_default() {
            match entry.members().ok().filter(|_| ["permissions", "env"].contains(&name)) {
                Some(members) => {
                    keys.extend(members.into_iter().map(|(inner, entry)| (format!("{name}.{inner}"), entry)))
                }
                None if ["$schema", "description"].contains(&name) => {}
                None => keys.push((name.to_owned(), entry)),
            }
        }
        let mut found: Vec<_> = keys.iter().map(|(key, entry)| self.describe(key, entry)).collect();
        // Reading a copy again gives each faulty rule and hook.
        let copy = Self::new(self.document.only(|_, _| true), self.origin);
        ["allow", "ask", "deny"].into_iter().for_each(|list| drop(copy.rules(list)));
        crate::hooks::read::leniently(&copy.document);
        let place = format!("{}:", self.document.path.display());
        let fault = |text: &String| {
            Found::used(FoundKind::Settings, &self.document.path, "").but_as_warned(text.replacen(&place, "Line ", 1))
        };
        found.extend(copy.document.take_warnings().iter().map(fault));
        found
    }

    fn describe(&self, key: &str, entry: &Entry<'_>) -> Found {
        let found = Found::used(FoundKind::Settings, &self.document.path, key);
        let widening = |found: Found, is_agreed: bool| match self.only_restricts {
            Some(why) => found.but_as_warned(why),
            None if is_agreed => found,
            None => found.but_as_warned(NEEDS_CONSENT),
        };
        let why = match key {
            "permissions.deny"
            | "permissions.ask"
            | "permissions.disableBypassPermissionsMode"
            | "disableAllHooks"
            | "disabledMcpjsonServers" => return found,
            "hooks" if self.has_hooks_off => return found.but_as_warned("disableAllHooks or --bare turns them off."),
            "hooks" if self.is_included => return found,
            "hooks" => return widening(found, self.has_hooks_to_run()),
            "mcpServers" if self.has_servers_off => return found.but_as_warned("--strict-mcp-config leaves them out."),
            "permissions.allow" | "permissions.additionalDirectories" | "mcpServers" => {
                return widening(found, self.is_agreed());
            }
            "permissions.defaultMode" => match self.mode() {
                Some(Mode::AcceptEdits) => return widening(found, self.is_agreed()),
                Some(_) => return found,
                None => "A file cannot choose this mode. Pass --permission-mode.",
            },
            _ if let Some(variable) = key.strip_prefix("env.") => {
                if is_for_commands(variable) {
                    return widening(found, self.is_agreed());
                }
                "It is for Claude Code or its model. Set providers in your config, or export it."
            }
            "sandbox"
                if self.origin == Origin::Flag
                    && entry.members().is_ok_and(|keys| keys.iter().all(|(key, _)| *key == "enabled")) =>
            {
                return found;
            }
            "sandbox" if self.origin == Origin::Flag => "Only its \"enabled\" is read. Set the rest in your config.",
            "sandbox" => "cxagent has its own sandbox. Turn it on with /sandbox.",
            "model" | "apiKeyHelper" | "effortLevel" | "alwaysThinkingEnabled" => {
                "Models are set under providers in your config."
            }
            "enabledPlugins" | "extraKnownMarketplaces" => {
                "Add them with `cxagent plugin marketplace add` and `cxagent plugin install`."
            }
            "enableAllProjectMcpServers" | "enabledMcpjsonServers" => {
                "cxagent asks you about a project's servers itself."
            }
            _ => "cxagent has no such setting.",
        };
        found.but(why)
    }
}
