//! A provider on its way into the config.

use cxagent_providers::{Discovered, Preset, ProviderConfig};
use serde_json::{Value, json};

use super::questions::Step;
use crate::config::ProviderEntry;
use crate::models::variable;

#[derive(Clone)]
pub(super) struct Draft {
    pub(super) name: String,
    pub(super) config: ProviderConfig,
    /// The service that was chosen by name.
    pub(super) preset: Option<&'static Preset>,
    pub(super) key: Key,
}

/// What is saved for the key.
#[derive(Clone, PartialEq)]
pub(super) enum Key {
    /// Nothing: it has none, or its preset finds it.
    Unchanged,
    /// A placeholder for this variable.
    Variable(String),
    /// The key itself.
    Typed,
}

impl Draft {
    pub(super) fn endpoint() -> Self {
        Self { name: String::new(), config: ProviderConfig::default(), preset: None, key: Key::Unchanged }
    }

    pub(super) fn local(entry: ProviderEntry) -> Self {
        Self { name: entry.name, config: entry.config, ..Self::endpoint() }
    }

    pub(super) fn found(found: Discovered) -> Self {
        let preset = Preset::named(&found.name).filter(|_| found.key_variable.is_some());
        // Only a preset knows that such a token goes in another header.
        let variable = found.key_variable.filter(|_| !found.config.key_is_bearer_token);
        Self { name: found.name, config: found.config, preset, key: variable.map_or(Key::Unchanged, Key::Variable) }
    }

    /// With the first question that the environment does not answer.
    pub(super) fn preset(preset: &'static Preset) -> (Self, Step) {
        let config = preset.config(&variable);
        let first = if preset.is_self_hosted() || preset.address(&variable).is_err() {
            Step::Address
        } else if config.api_key.is_none() && config.key_command.is_none() {
            Step::Key
        } else {
            Step::Model
        };
        (Self { name: preset.name.into(), config, preset: Some(preset), key: Key::Unchanged }, first)
    }

    pub(super) fn entry(&self) -> ProviderEntry {
        ProviderEntry::new(&self.name, self.config.clone())
    }

    pub(super) fn set_key(&mut self, key: &str) {
        (self.config.api_key, self.config.key_command, self.key) = (Some(key.into()), None, Key::Typed);
        self.config.key_is_bearer_token = false;
    }

    /// Takes an address as people type it, also with no scheme.
    pub(super) fn set_address(&mut self, typed: &str) {
        let host_and_port = typed.split('/').next().unwrap_or_default();
        let (host, port) = host_and_port.rsplit_once(':').unwrap_or((host_and_port, ""));
        let is_public_name = host.contains('.') && host.ends_with(char::is_alphabetic) && !host.ends_with(".local");
        self.config.base_url = match typed {
            "" => None,
            _ if typed.contains("://") => Some(typed.into()),
            _ if port == "443" || (is_public_name && port.is_empty()) => Some(format!("https://{typed}")),
            _ => Some(format!("http://{typed}")),
        };
        if self.preset.is_none() {
            self.name = name_for(&self.config);
        }
    }

    /// Its entry in `providers`.
    pub(super) fn saved(&self) -> Value {
        let ProviderConfig { kind, model, base_url, api_key, .. } = &self.config;
        let key = match &self.key {
            Key::Unchanged => None,
            Key::Variable(name) => Some(format!("${{{name}}}")),
            Key::Typed => api_key.as_ref().map(|key| key.replace("${", "$${")),
        };
        let preset = self.config.preset.or(self.preset.filter(|_| self.config.key_is_bearer_token));
        let kind = preset.is_none_or(|preset| preset.kind != *kind).then(|| kind.name());
        let base_url = base_url.as_deref().filter(|url| preset.is_none_or(|preset| preset.base_url != *url));
        let preset = preset.map(|preset| preset.name);
        let mut saved = json!({"preset": preset, "kind": kind, "model": model, "baseUrl": base_url, "apiKey": key});
        saved.as_object_mut().into_iter().for_each(|fields| fields.retain(|_, value| !value.is_null() && value != ""));
        saved
    }
}

/// `local` for this machine, else the telling part of the host's name.
fn name_for(config: &ProviderConfig) -> String {
    let Some(url) = &config.base_url else { return config.kind.name().split('-').next().unwrap_or_default().into() };
    let host = url.rsplit("://").next().unwrap_or_default().split(['/', ':']).next().unwrap_or_default();
    let label = host.rsplit('.').nth(1).unwrap_or(host);
    let is_named = label != "localhost" && label.starts_with(|c: char| c.is_ascii_alphabetic());
    if is_named { label.into() } else { "local".into() }
}

#[cfg(test)]
mod tests {
    #[test]
    fn an_address_with_no_scheme_gets_the_likely_one() {
        for (typed, url) in [
            ("127.0.0.1:9101", "http://127.0.0.1:9101"),
            ("localhost:8080/v1", "http://localhost:8080/v1"),
            ("[::1]:8080", "http://[::1]:8080"),
            ("box.local", "http://box.local"),
            ("api.example.com/v1", "https://api.example.com/v1"),
            ("box:443", "https://box:443"),
            ("https://box:8443", "https://box:8443"),
        ] {
            let mut draft = super::Draft::endpoint();
            draft.set_address(typed);
            assert_eq!(draft.config.base_url.as_deref(), Some(url));
        }
    }
}
