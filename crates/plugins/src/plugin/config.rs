//! The config keys `plugins`, `pluginPaths` and `stores`.

use std::path::PathBuf;
use std::time::Duration;

use serde_json::{Value, json};

use super::catalog::Address;

/// The name of the store that a build may come with.
pub(crate) const DEFAULT_STORE: &str = "cxagent";

/// What the user's config says about plugins. A project must have no say in it.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Config {
    /// The plugins that it names.
    pub entries: Vec<ConfigEntry>,
    /// The folders that are searched first. A relative one starts at the project.
    pub paths: Vec<PathBuf>,
    pub(crate) stores: Vec<Store>,
    /// The items of `stores` as they are written, so that adding or removing one keeps the others.
    pub written_stores: Vec<Value>,
}

/// One plugin of a [`Config`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ConfigEntry {
    /// What the user calls it.
    pub key: String,
    /// The name of its library, or of its sidecar if it has none.
    pub file: String,
    /// Whether it is loaded at start-up.
    pub enabled: bool,
    /// What it is given when it starts.
    pub settings: Value,
    /// See [`Setup::patience`](super::Setup::patience).
    pub patience: Option<Duration>,
}

impl ConfigEntry {
    /// A plugin that loads at start-up, with no settings.
    pub fn new(key: impl Into<String>, file: impl Into<String>) -> Self {
        Self { key: key.into(), file: file.into(), enabled: true, settings: json!({}), patience: None }
    }
}

/// A place that offers plugins.
#[derive(Clone, Debug)]
pub(crate) struct Store {
    pub(crate) name: String,
    pub(crate) address: Address,
}

/// The user's config file, for the changes that installing and the manager make. Its methods may block.
pub trait ConfigFile: Send + Sync {
    /// What it says now. Another session may have changed it.
    fn read(&self) -> Result<Config, String>;

    /// Sets the value under these keys, or removes it, and keeps all else.
    fn write(&self, keys: &[&str], value: Option<Value>) -> Result<(), String>;
}

impl Config {
    /// Adds a store, after the entries. `url` may be a file, which if relative starts at the config folder.
    ///
    /// # Errors
    /// If the name is not fit or not free, or the address could be answered by anybody on the network.
    pub fn add_store(&mut self, name: &str, url: &str) -> Result<(), String> {
        let fit = |c: char| matches!(c, 'a'..='z' | '0'..='9' | '-');
        let fault = if !(1..=32).contains(&name.len()) || !name.chars().all(fit) {
            "must be up to 32 small letters, digits and hyphens"
        } else if name == DEFAULT_STORE {
            "is kept for the default store"
        } else if self.entry(name).is_some() {
            "is a plugin's, and the two would share a folder"
        } else if self.stores.iter().any(|store| store.name == name) {
            "is another store's"
        } else {
            let address = Address::of_store(url).map_err(|why| format!("{why}."))?;
            self.stores.push(Store { name: name.to_owned(), address });
            return Ok(());
        };
        Err(format!("The name '{name}' {fault}."))
    }

    pub(crate) fn entry(&self, key: &str) -> Option<&ConfigEntry> {
        self.entries.iter().find(|entry| entry.key == key)
    }

    /// The build's own store, and then the user's.
    pub(crate) fn all_stores(&self) -> Vec<Store> {
        let address = option_env!("CXAGENT_PLUGIN_STORE").and_then(|url| Address::parse(url).ok());
        let own = address.map(|address| Store { name: DEFAULT_STORE.into(), address });
        own.into_iter().chain(self.stores.iter().cloned()).collect()
    }
}
