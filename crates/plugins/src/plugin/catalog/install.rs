//! Installing. All is checked in a scratch folder, and the plugin's folder is replaced in one step at the end.

use std::path::{Path, PathBuf};

use cxagent_os::create_private_dir;
use serde_json::json;

use super::listing::{is_plain_name, this_platform};
use super::{Address, Offer, archive};
use crate::plugin::Inventory;
use crate::plugin::claude::git::Repository;
use crate::plugin::claude::marketplace::Source;
use crate::plugin::claude::{self};
use crate::plugin::files::{Scratch, blocking, failed, replace_folder};

use crate::plugin::package::{Package, files_in, identity, only_sidecar, sidecars_in};

/// An install that has not begun: what the user is asked to agree to.
#[derive(Clone)]
pub struct Download {
    inventory: Inventory,
    /// Empty until the plugin has been fetched, if only its repository is known.
    key: String,
    version: String,
    from: Origin,
}

#[derive(Clone)]
enum Origin {
    Zip(Zip),
    /// With a marketplace's entry, or null.
    Claude(Source, serde_json::Value),
}

#[derive(Clone)]
struct Zip {
    name: String,
    file: String,
    address: Address,
    sha256: String,
}

impl Download {
    /// Names the file, its address, its hash and where it goes.
    pub fn facts(&self) -> Vec<(&'static str, String)> {
        let folder = self.inventory.plugins_dir().join(&self.key);
        let replaces = if folder.exists() && !self.key.is_empty() { " (replaces what is there)" } else { "" };
        let mut facts = vec![("Plugin", format!("{} {}", self.key, self.version).trim().to_owned())];
        match &self.from {
            Origin::Zip(zip) => facts.extend([
                ("File", zip.address.file_name()),
                ("From", zip.address.to_string()),
                ("SHA-256", zip.sha256.clone()),
            ]),
            Origin::Claude(Source::Folder(folder), _) => facts.push(("From", folder.display().to_string())),
            Origin::Claude(Source::Git(repository, _), _) => {
                facts.extend([
                    ("From", repository.to_string()),
                    ("Revision", repository.revision.clone().unwrap_or("the latest".into())),
                ]);
            }
        }
        facts.push(("Into", format!("{}{replaces}", folder.display())));
        facts.retain(|(_, fact)| !fact.is_empty());
        facts
    }

    /// Downloads and installs, and says what was done. `progress` is told the bytes so far, and the total if it is
    /// known. The plugin is neither loaded nor approved.
    ///
    /// # Errors
    /// If the download fails or is not what the catalog says. An earlier install is then as it was, and so it is if
    /// the future is dropped.
    pub async fn install(self, progress: &(dyn Fn(u64, Option<u64>) + Send + Sync)) -> Result<String, String> {
        self.install_as(progress).await.map(|(_, done)| done)
    }

    /// As [`install`](Self::install), and gives the plugin's key first.
    ///
    /// # Errors
    /// The same.
    pub async fn install_as(
        self,
        progress: &(dyn Fn(u64, Option<u64>) + Send + Sync),
    ) -> Result<(String, String), String> {
        let Self { inventory, key, from, .. } = self;
        let subject = if key.is_empty() { "It".into() } else { format!("'{key}'") };
        let refused = |why: String| format!("{subject} was not installed: {}.", why.trim_end_matches('.'));
        let (config_dir, plugins) = (&inventory.config_dir, inventory.plugins_dir());
        let (scratch, package) = match from {
            Origin::Claude(source, entry) => claude::install::fetch(source, entry, &plugins, &inventory.spawner).await,
            Origin::Zip(listed) => {
                let zip = create_private_dir(config_dir).and_then(|()| tempfile::tempfile_in(config_dir));
                let zip = zip.map_err(failed("write in", config_dir))?;
                let zip = listed.address.fetch(zip, archive::MOST_BYTES, progress).await.map_err(refused)?;
                blocking(move || listed.stage(&zip, &plugins)).await
            }
        }
        .map_err(refused)?;
        let key = if key.is_empty() { package.manifest.name.clone() } else { key };
        inventory.has_room_for(&key, &package.file).map_err(refused)?;
        blocking(move || inventory.put_in_place(&key, &scratch, &package).map(|done| (key, done))).await
    }
}

impl Zip {
    fn stage(&self, zip: &std::fs::File, plugins: &Path) -> Result<(Scratch, Package), String> {
        let (found, listed) = (archive::sha256(zip).map_err(|error| error.to_string())?, &self.sha256);
        if !found.eq_ignore_ascii_case(listed) {
            return Err(format!(
                "the download's SHA-256 is {found}, and the catalog lists {listed}. Tell its publisher"
            ));
        }
        let scratch = Scratch::new_in(plugins)?;
        let folder = scratch.join("plugin");
        archive::unpack(zip, &folder).map_err(|why| format!("the zip is refused: {why}"))?;
        if !folder.join(&self.file).is_file() {
            return Err(format!("the zip has no {} at its root", self.file));
        }
        let package = Package::open(&folder.join(&self.file)).map_err(|problems| format!("\n{problems}"))?;
        if package.manifest.name != self.name {
            return Err(format!("the zip holds a plugin named '{}'", package.manifest.name));
        }
        Ok((scratch, package))
    }
}

impl Inventory {
    /// Works out what installing an offer would download. Nothing is fetched.
    ///
    /// # Errors
    /// If it has no build for this machine, no hash or an unsupported contract, or something is in its way.
    pub fn plan(&self, offer: &Offer) -> Result<Download, String> {
        let (key, listing, platform) = (offer.key(), &offer.listing, this_platform());
        let download = || {
            if let Some(problem) = listing.problems.iter().find(|problem| problem.field.starts_with("compatibility")) {
                return Err(format!("its catalog entry is invalid. {problem}"));
            }
            offer.obstacle().map_or(Ok(()), Err)?;
            let (inventory, key, version) = (self.clone(), key.clone(), listing.version.clone());
            if let Some(entry) = &offer.claude {
                return Ok(Download {
                    inventory,
                    key,
                    version,
                    from: Origin::Claude(entry.source.clone()?, entry.written.clone()),
                });
            }
            let build = listing.build_for(&platform).ok_or_else(|| format!("it has no build for {platform}"))?;
            let concerns_us = |field: &str| field == "file" || field.starts_with(&build.field);
            if let Some(problem) = listing.problems.iter().find(|problem| concerns_us(&problem.field)) {
                return Err(format!("its catalog entry is invalid. {problem}"));
            }
            let is_hash = |hash: &String| hash.len() == 64 && hash.bytes().all(|byte| byte.is_ascii_hexdigit());
            let sha256 = build.sha256.clone().filter(is_hash).ok_or("the catalog lists no SHA-256 to check it by")?;
            self.has_room_for(&key, &build.file)?;
            let address = offer.catalog.resolve(&build.url)?;
            let zip = Zip { name: listing.name.clone(), file: build.file.clone(), address, sha256 };
            Ok(Download { inventory, key, version, from: Origin::Zip(zip) })
        };
        download().map_err(|why: String| format!("'{key}' cannot be installed: {why}."))
    }

    /// As [`plan`](Self::plan), for the plugin for Claude Code at a git address. `None` if `address` is no such thing.
    pub fn plan_repository(&self, address: &str) -> Option<Result<Download, String>> {
        let download = |repository| {
            let from = Origin::Claude(Source::Git(repository, ".".into()), serde_json::Value::Null);
            Download { inventory: self.clone(), key: String::new(), version: String::new(), from }
        };
        Repository::is_meant(address).then(|| Repository::parse(address).map(download))
    }
    /// Installs a copy of the plugin in a local folder. Gives its key, and says what was done. It blocks.
    ///
    /// # Errors
    /// If the folder holds no sound plugin, or something is in its way.
    pub fn install_folder(&self, folder: &Path) -> Result<(String, String), String> {
        if sidecars_in(folder).is_empty()
            && (claude::is_plugin(folder) || folder.join(claude::marketplace::FILE).exists())
        {
            let refused =
                |why: String| format!("{} cannot be installed: {}.", folder.display(), why.trim_end_matches('.'));
            let scratch = Scratch::new_in(&self.plugins_dir())?;
            let package = claude::install::stage(folder, &serde_json::Value::Null, &scratch).map_err(refused)?;
            let key = package.manifest.name.clone();
            self.has_room_for(&key, &package.file).map_err(refused)?;
            return self.put_in_place(&key, &scratch, &package).map(|done| (key, done));
        }
        let original =
            only_sidecar(folder).and_then(|sidecar| Package::open(&sidecar)).map_err(|all| all.to_string())?;
        let key = original.manifest.name.clone();
        let refused = |why: String| format!("'{key}' cannot be installed: {why}.");
        if !is_plain_name(&key) {
            return Err(refused("its name cannot be the name of a folder".into()));
        }
        self.has_room_for(&key, &original.file).map_err(refused)?;
        let scratch = Scratch::new_in(&self.plugins_dir())?;
        identity::copy_and_identify(folder, &scratch.join("plugin"))?;
        self.put_in_place(&key, &scratch, &original).map(|done| (key, done))
    }

    fn has_room_for(&self, key: &str, file: &str) -> Result<(), String> {
        let (loose, folder) = (self.plugins_dir().join(file), self.plugins_dir().join(key));
        let is_plugin = |folder: &PathBuf| !sidecars_in(folder).is_empty();
        let store_folder = key.split_once('/').map(|(store, _)| self.plugins_dir().join(store));
        let is_a_store = self.config.stores.iter().any(|store| store.name == key)
            || (!is_plugin(&folder) && files_in(&folder).iter().any(is_plugin));
        if loose.is_file() {
            Err(format!("{} would be found in its place. Remove or move that file", loose.display()))
        } else if is_a_store {
            Err(format!("{} is the folder of a store. Rename the store", folder.display()))
        } else if let Some(taken) = store_folder.filter(is_plugin) {
            Err(format!("{} is the folder of a plugin. Rename the store", taken.display()))
        } else {
            Ok(())
        }
    }

    fn put_in_place(&self, key: &str, scratch: &Scratch, package: &Package) -> Result<String, String> {
        // Read first: a config that cannot be read cannot be written, and then nothing should change.
        let known = self.file.read()?.entry(key).is_some();
        let folder = self.plugins_dir().join(key);
        replace_folder(&scratch.join("plugin"), &folder).map_err(failed("replace", &folder))?;
        let mut done = format!("Installed '{key}' {} in {}.", package.manifest.version, folder.display());
        let saved = match known {
            true => self.file.write(&["plugins", key, "file"], Some(package.file.as_str().into())),
            false => self.file.write(&["plugins", key], Some(json!({"file": package.file, "enabled": false}))),
        };
        saved.map_err(|why| format!("{done} Its entry could not be saved: {why}"))?;
        let found = self.refreshed()?.find(key)?;
        if let Some(other) = found.folder().filter(|found| *found != folder) {
            done += &format!(" The one in {} is found first, and is the one that loads.", other.display());
        }
        Ok(done)
    }
}
