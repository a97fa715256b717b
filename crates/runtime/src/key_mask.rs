//! Keeps API keys from child processes, and from the model and the log when a file, a command or the user brings one up.

use std::sync::{Arc, Mutex};

use agent_core::mask::{Mask, is_secret_name};
use agent_core::{Advice, CallContext, Extension, lock};
use async_trait::async_trait;
use cxagent_os::Spawner;
use cxagent_providers::{KEY_VARIABLES, ProviderConfig};
use serde_json::Value;

use crate::config::Config;

const MASK: &str = "[api key hidden]";
/// A shorter "key" is a word that a local server ignores, and masking it would garble ordinary text.
const SHORTEST_KEY: usize = 8;
const STAND_INS: &[&str] =
    &["lm-studio", "not-needed", "sk-local", "sk-no-key-required", "no-key-required", "placeholder", "anything"];

/// The keys of every known provider, and the spawner that must hide them.
pub(crate) struct Keys(Mutex<Mask>, Spawner);

impl Keys {
    /// Those in the config and in the standard variables.
    pub(crate) fn new(config: &Config) -> Arc<Self> {
        let spawner = Spawner::new(KEY_VARIABLES.iter().map(|name| (*name).to_owned()).collect(), Vec::new());
        spawner.pass_variables(config.pass_env.clone());
        let keys = Self(Mutex::default(), spawner);
        KEY_VARIABLES.iter().filter_map(|name| std::env::var(name).ok()).for_each(|key| keys.add(&key));
        config.providers.iter().for_each(|entry| keys.learn(&entry.config));
        Arc::new(keys)
    }

    pub(crate) fn spawner(&self) -> Spawner {
        self.1.clone()
    }

    pub(crate) fn values(&self) -> Vec<String> {
        lock(&self.0).values().map(String::from).collect()
    }

    pub(crate) fn learn(&self, config: &ProviderConfig) {
        let headers = config.extra_headers.iter().filter(|(name, _)| is_secret_name(name));
        let values = headers.map(|(_, value)| value.trim_start_matches("Bearer "));
        values.chain(config.api_key.as_deref()).for_each(|key| self.add(key));
    }

    pub(crate) fn add(&self, key: &str) {
        let key = key.trim();
        if key.len() >= SHORTEST_KEY && !STAND_INS.contains(&key) && !lock(&self.0).values().any(|known| known == key) {
            lock(&self.0).add(key, MASK);
            self.1.hide_value(key);
        }
    }
}

#[async_trait]
impl Extension for Keys {
    fn redact(&self, text: &mut String) {
        lock(&self.0).redact(text);
    }

    /// Writing a masked file back would destroy the key in it.
    async fn before_call(&self, call: &CallContext, arguments: &mut Value) -> Advice {
        let is_in_a_part = || call.equivalents(arguments).iter().any(|(part, arguments)| writes_mask(part, arguments));
        if !lock(&self.0).is_empty() && (writes_mask(call, arguments) || is_in_a_part()) {
            return Advice::Refuse(format!(
                "{MASK} stands for a key that you cannot see. Use replace_in_file on other lines, and leave it out."
            ));
        }
        Advice::Neutral
    }
}

fn writes_mask(call: &CallContext, arguments: &Value) -> bool {
    let has_mask = |text: &Value| text.as_str().is_some_and(|text| text.contains(MASK));
    let mut edits = arguments["edits"].as_array().into_iter().flatten().chain([arguments]);
    match call.spec().name.as_str() {
        "write_file" => has_mask(&arguments["content"]),
        // A file that holds the mask itself can still be edited.
        "replace_in_file" => edits.any(|edit| has_mask(&edit["new_string"]) && !has_mask(&edit["old_string"])),
        _ => false,
    }
}
