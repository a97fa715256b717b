//! Plugins: the config keys `plugins`, `pluginPaths` and `stores`, and the flag `--plugin`.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use agent_core::{Extension, Session, SessionBuilder, lock};
use cxagent_plugins::plugin::{ClaudeHost, ClaudePlugin, Config, ConfigEntry, ConfigFile, Launcher, Plugins, Shelf};
use cxagent_tools::{Found, FoundKind, PluginFiles};
use serde_json::Value;

use crate::claude_settings::HooksOff;
use crate::config::{Document, Entry, keys, save};
use crate::project_file::show_warnings;
use crate::start::Parts;
use crate::{ConfigError, Error, Folders};

/// Also gives the extension that checks edits, which has a later place.
pub(crate) fn equip(builder: SessionBuilder, parts: &Parts) -> Result<(SessionBuilder, Arc<dyn Extension>), Error> {
    let shelf = shelf(&parts.folders, &parts.folder, &parts.config.document)?;
    let launcher = parts.options.plugin_helper.iter().fold(Launcher::new(parts.spawner.clone()), Launcher::helper);
    let plugins = Plugins::new(shelf, launcher, &parts.folders.data);
    plugins.set_claude_host(Arc::new(Host(parts.clone(), Mutex::default())));
    if parts.options.bare {
        plugins.skip_enabled();
    }
    for name in &parts.options.plugins {
        match plugins.approve_for_this_run(name) {
            // As in the .NET cxagent.
            Err(_) if name == "none" => plugins.skip_enabled(),
            approved => approved.map_err(|why| Error::Usage(format!("--plugin: {why}")))?,
        }
    }
    for folder in &parts.options.plugin_dirs {
        let real = folder.canonicalize().map_err(|error| format!("{}: {error}", folder.display()));
        let approved = real.and_then(|real| plugins.approve_for_this_run(&real.to_string_lossy()));
        approved.map_err(|why| Error::Usage(format!("--plugin-dir: {why}")))?;
    }
    let edit_checker = plugins.edit_checker();
    Ok((builder.command(plugins.manager()).extension(Arc::new(plugins)), edit_checker))
}

/// Hands the parts of a plugin for Claude Code to those who run them. It knows each loaded plugin's folder.
struct Host(Parts, Mutex<HashMap<String, PathBuf>>);

fn source_of(plugin: &str) -> String {
    format!("plugin {plugin}")
}

#[async_trait::async_trait]
impl ClaudeHost for Host {
    async fn add(&self, session: &Session, plugin: &ClaudePlugin) -> Result<(), String> {
        let (parts, source) = (&self.0, source_of(&plugin.name));
        let mut files = PluginFiles::default();
        files.name.clone_from(&plugin.name);
        files.root.clone_from(&plugin.root);
        files.data = parts.folders.data.join("plugin-data").join(&plugin.name);
        (files.commands, files.agents, files.skills) =
            (plugin.commands.clone(), plugin.agents.clone(), plugin.skills.clone());
        cxagent_os::create_private_dir(&files.data).map_err(|error| format!("{}: {error}", files.data.display()))?;
        let variables = files.variables();
        let document = |key: &str, table: &Value| {
            let document = Document::parse(source.as_ref(), &serde_json::json!({key: table}).to_string())
                .map_err(|fault| fault.0)?;
            lock(&document.variables).clone_from(&variables);
            Ok::<_, String>(document)
        };
        let found = |name: &str| Found::used(FoundKind::Plugins, &source, name);
        let mut report: Vec<_> = plugin.unused.iter().map(|(name, why)| found(name).but(why)).collect();
        let mut hooks = Vec::new();
        for table in &plugin.hooks {
            if [HooksOff::ClaudeCode, HooksOff::All].contains(&parts.settings.hooks_off) {
                report.push(found("hooks").but_as_warned("disableAllHooks turns them off."));
                continue;
            }
            let document = document("hooks", table)?;
            hooks.extend(crate::hooks::read::file(&document, &mut |fault| Err(fault)).map_err(|fault| fault.0)?);
            report.push(found("hooks"));
            report.extend(document.take_warnings().iter().map(|warning| {
                found("hooks").but(warning.split_once(": ").map_or(warning.as_str(), |(_, rest)| rest))
            }));
        }
        for table in &plugin.servers {
            let document = document("mcpServers", table)?;
            report.push(match self.add_servers(plugin, &document).await {
                Ok(()) => found("MCP servers"),
                Err(why) => found("MCP servers").but(why),
            });
            show_warnings(&document, session);
        }
        hooks.iter_mut().for_each(|hook| hook.variables.clone_from(&variables));
        parts.hooks.add(hooks);
        lock(&self.1).insert(plugin.name.clone(), plugin.root.clone());
        parts.files.add_plugin(files);
        parts.files.refresh().await;
        lock(&parts.settings.reported).extend(report);
        Ok(())
    }

    async fn remove(&self, session: &Session, name: &str) {
        let (parts, source) = (&self.0, source_of(name));
        parts.hooks.remove(&source);
        // Those of its skills, commands and agents.
        if let Some(root) = lock(&self.1).remove(name) {
            parts.hooks.remove_in(&root);
        }
        parts.files.remove_plugin(name);
        lock(&parts.settings.reported).retain(|found| found.place != Path::new(&source));
        if session.closing().is_cancelled() {
            return;
        }
        #[cfg(feature = "mcp")]
        if let Some(servers) = parts.servers.get() {
            servers.remove(|server| server.source == source).await;
        }
        parts.files.refresh().await;
    }
}

impl Host {
    #[cfg(feature = "mcp")]
    async fn add_servers(&self, plugin: &ClaudePlugin, document: &Document) -> Result<(), String> {
        let servers = self
            .0
            .servers
            .get()
            .filter(|_| !self.0.options.strict_mcp_config)
            .ok_or("--strict-mcp-config leaves them out.")?;
        for mut server in crate::mcp::read::file_servers(document, &self.0.folder).map_err(|fault| fault.0)? {
            // The plugin's own files know its tools by this name.
            server.name = format!("plugin_{}_{}", plugin.name, server.name);
            servers.add_and_start(server).await;
        }
        Ok(())
    }

    #[cfg(not(feature = "mcp"))]
    async fn add_servers(&self, _: &ClaudePlugin, _: &Document) -> Result<(), String> {
        Err("This program was built without MCP servers.".into())
    }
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
    let without_keys = cxagent_os::Spawner::new(
        cxagent_providers::KEY_VARIABLES.iter().map(|name| (*name).into()).collect(),
        Vec::new(),
    );
    Ok(Shelf::new(&folders.config, project, read(document)?, Arc::new(UserConfig(folders.config_file())))
        .with_spawner(without_keys))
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
        config.written_stores.push(entry.json());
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
