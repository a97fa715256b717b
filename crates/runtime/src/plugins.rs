//! Plugins: the config keys `plugins`, `pluginPaths` and `stores`, and the flag `--plugin`.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use agent_core::SessionBuilder;
use cxagent_plugins::plugin::{Config, ConfigEntry, ConfigFile, Launcher, Plugins, Shelf};
use serde_json::Value;

use crate::config::{Document, Entry, keys, save};
use crate::start::Parts;
use crate::{ConfigError, Error, Folders};

pub(crate) fn equip(builder: SessionBuilder, parts: &Parts) -> Result<SessionBuilder, Error> {
    let shelf = shelf(&parts.folders, &parts.folder, &parts.config.document)?;
    let launcher = parts.options.plugin_helper.iter().fold(Launcher::new(parts.spawner.clone()), Launcher::helper);
    let plugins = Plugins::new(shelf, launcher, &parts.folders.data);
    for name in &parts.options.plugins {
        plugins.approve_for_this_run(name).map_err(|why| Error::Usage(format!("--plugin: {why}")))?;
    }
    Ok(builder.command(plugins.manager()).extension(Arc::new(plugins)))
}

/// The user's plugins and stores as seen from `project`, with the warnings that the config gave. No model is needed.
///
/// # Errors
/// If the config is wrong about them.
pub fn plugin_shelf(folders: &Folders, project: &Path) -> Result<(Shelf, Vec<String>), Error> {
    let document = Document::load(&folders.config_file())?;
    Ok((shelf(folders, project, &document)?, document.take_warnings()))
}

pub(crate) fn shelf(folders: &Folders, project: &Path, document: &Document) -> Result<Shelf, ConfigError> {
    Ok(Shelf::new(&folders.config, project, read(document)?, Arc::new(UserConfig(folders.config_file()))))
}

struct UserConfig(PathBuf);

impl ConfigFile for UserConfig {
    fn read(&self) -> Result<Config, String> {
        Document::load(&self.0).and_then(|document| read(&document)).map_err(|error| error.to_string())
    }

    fn write(&self, keys: &[&str], value: Option<Value>) -> Result<(), String> {
        save(&self.0, &[(keys, value)]).map_err(|error| error.to_string())
    }
}

fn read(document: &Document) -> Result<Config, ConfigError> {
    let top = document.top();
    let mut config = Config::default();
    config.entries = top.plugins()?.iter().map(|(key, entry)| read_plugin(key, entry)).collect::<Result<_, _>>()?;
    config.paths = top.plugin_paths()?.into_iter().flatten().map(PathBuf::from).collect();
    for entry in top.stores().iter().flat_map(Entry::items) {
        let store = keys::Store::of(&entry)?;
        let name = required(&entry, "name", store.name()?)?;
        if let Err(why) = config.add_store(&name, &required(&entry, "url", store.url()?)?) {
            entry.warn(format!("This store is ignored. {why}"));
        }
    }
    Ok(config)
}

fn read_plugin(key: &str, entry: &Entry<'_>) -> Result<ConfigEntry, ConfigError> {
    let table = keys::Plugin::of(entry)?;
    let mut plugin = ConfigEntry::new(key, required(entry, "file", table.file()?)?);
    plugin.enabled = table.enabled()?.unwrap_or(plugin.enabled);
    plugin.settings = table.settings().map_or(plugin.settings, |settings| settings.json());
    plugin.patience = table.timeout_ms()?.map(Duration::from_millis);
    Ok(plugin)
}

fn required(table: &Entry<'_>, key: &str, text: Option<String>) -> Result<String, ConfigError> {
    text.filter(|text| !text.trim().is_empty()).ok_or_else(|| table.error(format!("This needs \"{key}\".")))
}
