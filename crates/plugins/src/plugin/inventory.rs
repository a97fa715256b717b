//! The plugins on this machine: finding them, and changing what the config says of them. All of it blocks.

use std::collections::HashSet;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use serde_json::{Value, json};

use super::approvals::Approvals;
use super::config::ConfigEntry;
use super::files::{Scratch, failed};
use super::package::{Package, files_in, name_of, only_sidecar, sidecars_in, stem_of};
use super::{ClaudePlugin, Config, ConfigFile, Offer, Problems, Summary, claude};

/// Where plugins are looked for and installed, and the config that names them. Cheap to clone.
#[derive(Clone)]
pub struct Inventory {
    pub(crate) config_dir: PathBuf,
    project: PathBuf,
    pub(crate) config: Arc<Config>,
    pub(crate) file: Arc<dyn ConfigFile>,
    pub(crate) spawner: cxagent_os::Spawner,
}

/// A plugin that the config names, or that lies where plugins are looked for.
#[derive(Clone, Debug)]
pub struct Installed {
    pub(crate) entry: ConfigEntry,
    pub(crate) configured: bool,
    /// The file that its entry leads to.
    pub(crate) path: Option<PathBuf>,
    pub(crate) package: Result<Package, Problems>,
}

impl Installed {
    /// Its key in the config, or the one that it would get.
    pub fn key(&self) -> &str {
        &self.entry.key
    }

    /// Whether it is loaded at start-up.
    pub fn loads_at_start_up(&self) -> bool {
        self.entry.enabled
    }

    /// Its folder, if it was found.
    pub fn folder(&self) -> Option<&Path> {
        self.path.as_deref().and_then(Path::parent)
    }

    /// What it is. Only a catalog's offer of it knows its licence and publisher.
    ///
    /// # Errors
    /// Why it cannot be loaded.
    pub fn summary(&self, offer: Option<&Offer>) -> Result<Summary, &Problems> {
        let Summary { license, publisher, .. } = offer.map(Offer::summary).unwrap_or_default();
        Ok(Summary { license, publisher, ..Summary::of_package(self.package.as_ref()?) })
    }

    /// What it brings, if it was written for Claude Code.
    pub fn for_claude_code(&self) -> Option<&ClaudePlugin> {
        self.package.as_ref().ok()?.claude.as_deref()
    }

    /// The version that `offer` would bring, if it is any other than this one.
    pub fn update<'a>(&self, offer: &'a Offer) -> Option<&'a str> {
        let offered = offer.listing.version.as_str();
        (!offered.is_empty() && !self.package.as_ref().is_ok_and(|package| package.manifest.version == offered))
            .then_some(offered)
    }

    fn unconfigured(key: Option<String>, sidecar: &Path) -> Self {
        let package = Package::open(sidecar);
        let stem = || stem_of(&name_of(sidecar)).to_owned();
        let key = key.unwrap_or_else(|| package.as_ref().map_or_else(|_| stem(), |found| found.manifest.name.clone()));
        let path = package.as_ref().map_or_else(|_| sidecar.to_owned(), Package::library);
        let file = name_of(&path);
        let entry = ConfigEntry { enabled: false, ..ConfigEntry::new(key, file) };
        Self { entry, configured: false, path: Some(path), package }
    }
}

impl Inventory {
    /// The inventory of the user whose config is in `config_dir`, seen from a project. `config` is what `file` holds.
    pub fn new(config_dir: &Path, project: &Path, config: Config, file: Arc<dyn ConfigFile>) -> Self {
        let absolute = |path: &Path| std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
        Self {
            config_dir: absolute(config_dir),
            project: absolute(project),
            config: Arc::new(config),
            file,
            spawner: cxagent_os::Spawner::default(),
        }
    }

    /// Has `spawner` run git, for plugins and marketplaces in repositories.
    #[must_use]
    pub fn with_spawner(self, spawner: cxagent_os::Spawner) -> Self {
        Self { spawner, ..self }
    }

    /// Those that the config names, in its order, and then the others.
    pub fn installed(&self) -> Vec<Installed> {
        let mut all: Vec<_> = self.config.entries.iter().map(|entry| self.configured(entry)).collect();
        let mut keys: HashSet<_> = all.iter().map(|known| known.key().to_owned()).collect();
        let mut paths: HashSet<_> = all.iter().map(|known| known.path.clone()).collect();
        for found in self.unconfigured() {
            if !keys.contains(found.key()) && paths.insert(found.path.clone()) {
                keys.insert(found.key().to_owned());
                all.push(found);
            }
        }
        all
    }

    /// The plugin with this key, or else the only one with this name.
    ///
    /// # Errors
    /// If there is none, or several.
    pub fn find(&self, name: &str) -> Result<Installed, String> {
        let name = &super::catalog::key_of(name);
        if let Some(entry) = self.config.entry(name) {
            return Ok(self.configured(entry));
        }
        let all = self.installed();
        let keys = |plugins: &[&Installed]| plugins.iter().map(|plugin| plugin.key()).collect::<Vec<_>>().join(", ");
        let named = |plugin: &&Installed| plugin.package.as_ref().is_ok_and(|package| package.manifest.name == *name);
        let by_name: Vec<_> = all.iter().filter(named).collect();
        match (all.iter().find(|plugin| plugin.key() == name), by_name.as_slice()) {
            (Some(plugin), _) | (None, &[plugin]) => Ok(plugin.clone()),
            (None, []) if all.is_empty() => Err(format!("There is no plugin '{name}'. None is installed.")),
            (None, []) => {
                Err(format!("There is no plugin '{name}'. Installed: {}.", keys(&all.iter().collect::<Vec<_>>())))
            }
            (None, several) => Err(format!("Several plugins are named '{name}'. Give one of: {}.", keys(several))),
        }
    }

    /// As [`find`](Self::find), and a path such as `./dist` stands for the plugin in that folder.
    pub(crate) fn find_or_folder(&self, name: &str) -> Result<Installed, String> {
        if !(name.starts_with(['.', '/']) && self.project.join(name).is_dir()) {
            return self.find(name);
        }
        let folder: PathBuf = self.project.join(name).components().collect();
        if sidecars_in(&folder).is_empty() && claude::is_plugin(&folder) {
            let folder = folder.canonicalize().map_err(failed("read", &folder))?;
            let package = Package::for_claude_code(&folder, claude::manifest_of(&folder, &Value::Null)?)?;
            let entry = ConfigEntry::new(&package.stem, &package.file);
            return Ok(Installed { entry, configured: false, path: Some(package.library()), package: Ok(package) });
        }
        let sidecar = only_sidecar(&self.project.join(name)).map_err(|problems| problems.to_string())?;
        let mut found = Installed::unconfigured(None, &sidecar);
        if let Some(entry) = self.config.entry(found.key()) {
            found.entry.settings = entry.settings.clone();
        }
        Ok(found)
    }

    /// Says whether a plugin is loaded at start-up. That does not approve it.
    ///
    /// # Errors
    /// If the config cannot be written.
    pub fn set_loads_at_start_up(&self, plugin: &Installed, enabled: bool) -> Result<(), String> {
        self.set(plugin, "enabled", enabled.into())
    }

    /// Removes a plugin's entry and its approvals, and its folder if that was installed here and no other entry uses
    /// it. Says what was done. A session that has it loaded keeps its own copy.
    ///
    /// # Errors
    /// If the config or the folder cannot be changed.
    pub fn remove(&self, plugin: &Installed) -> Result<String, String> {
        let (key, own_folder) = (plugin.key(), self.own_folder(plugin));
        if plugin.configured {
            self.file.write(&["plugins", key], None)?;
        }
        self.approvals().forget(key)?;
        match (own_folder, plugin.folder()) {
            (Some(folder), _) => {
                // Moved first, so that an interruption leaves no half of a plugin.
                let scratch = Scratch::new_in(&self.plugins_dir())?;
                std::fs::rename(&folder, scratch.join("removed")).map_err(failed("remove", &folder))?;
                Ok(format!("Removed '{key}' and its folder {}.", folder.display()))
            }
            (None, Some(folder)) if !plugin.configured => {
                Err(format!("cxagent did not install '{key}'. To remove it, delete it from {}.", folder.display()))
            }
            (None, Some(folder)) => {
                Ok(format!("Removed '{key}' from the config. Its files stay in {}.", folder.display()))
            }
            (None, None) => Ok(format!("Removed '{key}' from the config.")),
        }
    }

    /// This inventory with the config as it is now.
    ///
    /// # Errors
    /// If the config cannot be read.
    pub fn refreshed(&self) -> Result<Self, String> {
        Ok(Self { config: Arc::new(self.file.read()?), ..self.clone() })
    }

    pub(crate) fn set(&self, plugin: &Installed, field: &str, value: Value) -> Result<(), String> {
        if plugin.configured {
            return self.file.write(&["plugins", plugin.key(), field], Some(value));
        }
        // A bare name must not lead to another plugin's file.
        let ambiguous = self.locate(&plugin.entry) != plugin.path;
        let file = plugin.path.as_ref().filter(|_| ambiguous).map(|path| path.to_string_lossy().into_owned());
        let mut entry = json!({"file": file.as_ref().unwrap_or(&plugin.entry.file), "enabled": false});
        entry[field] = value;
        self.file.write(&["plugins", plugin.key()], Some(entry))
    }

    pub(crate) fn approvals(&self) -> Approvals {
        Approvals::in_config_dir(&self.config_dir)
    }

    pub(crate) fn plugins_dir(&self) -> PathBuf {
        self.config_dir.join("plugins")
    }

    /// The folder that removing the plugin would delete.
    pub(crate) fn own_folder(&self, plugin: &Installed) -> Option<PathBuf> {
        let folder = plugin.folder()?;
        let plain = |part: Component<'_>| matches!(part, Component::Normal(_));
        let below = folder.strip_prefix(self.plugins_dir()).ok().filter(|below| below.components().all(plain))?;
        let inside = |other: &Installed| other.folder().is_some_and(|other| other.starts_with(folder));
        let shared = self.installed().iter().any(|other| other.key() != plugin.key() && inside(other));
        (!below.as_os_str().is_empty() && !shared).then(|| folder.to_owned())
    }

    pub(crate) fn configured(&self, entry: &ConfigEntry) -> Installed {
        let path = self.locate(entry);
        let missing = || {
            let places: Vec<_> = self.search_path().iter().map(|folder| folder.display().to_string()).collect();
            let (file, places) = (&entry.file, places.join(", "));
            Problems::one(
                "file",
                format!("{file} is not in {places}, nor one level below. Install it, or correct the config"),
            )
        };
        let package = path.as_deref().ok_or_else(missing).and_then(Package::open);
        Installed { entry: entry.clone(), configured: true, path, package }
    }

    fn search_path(&self) -> Vec<PathBuf> {
        let own = [self.plugins_dir(), self.project.join(".cxagent/plugins")];
        self.config.paths.iter().map(|path| self.project.join(with_home(path))).chain(own).collect()
    }

    fn locate(&self, entry: &ConfigEntry) -> Option<PathBuf> {
        let file = with_home(Path::new(&entry.file));
        self.search_path().into_iter().find_map(|folder| {
            // Among the folders one level down, the one that installing this key would fill comes first.
            let likeliest = [folder.join(&file), folder.join(&entry.key).join(&file)];
            let others = std::iter::once_with(|| files_in(&folder)).flatten().map(|below| below.join(&file));
            likeliest.into_iter().chain(others).find(|path| path.is_file())
        })
    }

    fn unconfigured(&self) -> Vec<Installed> {
        let mut found = Vec::new();
        for folder in self.search_path() {
            let folders = [folder.clone()].into_iter().chain(files_in(&folder));
            found.extend(
                folders.flat_map(|folder| sidecars_in(&folder)).map(|path| Installed::unconfigured(None, &path)),
            );
        }
        for store in &self.config.stores {
            for folder in files_in(&self.plugins_dir().join(&store.name)) {
                let key = format!("{}/{}", store.name, name_of(&folder));
                found.extend(sidecars_in(&folder).first().map(|path| Installed::unconfigured(Some(key), path)));
            }
        }
        found
    }
}

pub(crate) fn with_home(path: &Path) -> PathBuf {
    match (path.strip_prefix("~"), std::env::home_dir()) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => path.to_owned(),
    }
}
