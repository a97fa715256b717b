//! Installing. All is checked in a scratch folder, and the plugin's folder is replaced in one step at the end.

use std::path::{Path, PathBuf};

use cxagent_os::create_private_dir;
use serde_json::json;

use super::listing::{is_plain_name, this_platform};
use super::{Address, Offer, archive};
use crate::plugin::Inventory;
use crate::plugin::files::{Scratch, blocking, failed, replace_folder};
use crate::plugin::package::manifest::unsupported_contract;
use crate::plugin::package::{Package, files_in, identity, only_sidecar, sidecars_in};

/// An install that has not begun: what the user is asked to agree to.
#[derive(Clone)]
pub struct Download {
    inventory: Inventory,
    key: String,
    name: String,
    version: String,
    file: String,
    address: Address,
    sha256: String,
}

impl Download {
    /// Names the file, its address, its hash and where it goes.
    pub fn facts(&self) -> Vec<(&'static str, String)> {
        let folder = self.inventory.plugins_dir().join(&self.key);
        let replaces = if folder.exists() { " (replaces what is there)" } else { "" };
        vec![
            ("Plugin", format!("{} {}", self.key, self.version)),
            ("File", self.address.file_name()),
            ("From", self.address.to_string()),
            ("SHA-256", self.sha256.clone()),
            ("Into", format!("{}{replaces}", folder.display())),
        ]
    }

    /// Downloads and installs, and says what was done. `progress` is told the bytes so far, and the total if it is
    /// known. The plugin is neither loaded nor approved.
    ///
    /// # Errors
    /// If the download fails or is not what the catalog says. An earlier install is then as it was, and so it is if
    /// the future is dropped.
    pub async fn install(self, progress: &(dyn Fn(u64, Option<u64>) + Send + Sync)) -> Result<String, String> {
        let (key, config_dir) = (self.key.clone(), &self.inventory.config_dir);
        let refused = |why: String| format!("'{key}' was not installed: {}.", why.trim_end_matches('.'));
        let zip = create_private_dir(config_dir).and_then(|()| tempfile::tempfile_in(config_dir));
        let zip = zip.map_err(failed("write in", config_dir))?;
        let zip = self.address.fetch(zip, archive::MOST_BYTES, progress).await.map_err(refused)?;
        let (inventory, download) = (self.inventory.clone(), self);
        let (scratch, package) = blocking(move || download.stage(&zip)).await.map_err(refused)?;
        blocking(move || inventory.put_in_place(&key, &scratch, &package)).await
    }

    fn stage(&self, zip: &std::fs::File) -> Result<(Scratch, Package), String> {
        let (found, listed) = (archive::sha256(zip).map_err(|error| error.to_string())?, &self.sha256);
        if !found.eq_ignore_ascii_case(listed) {
            return Err(format!(
                "the download's SHA-256 is {found}, and the catalog lists {listed}. Tell its publisher"
            ));
        }
        let scratch = Scratch::new_in(&self.inventory.plugins_dir())?;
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
            unsupported_contract(listing.contract).map_or(Ok(()), Err)?;
            let build = listing.build_for(&platform).ok_or_else(|| format!("it has no build for {platform}"))?;
            let concerns_us = |field: &str| field == "file" || field.starts_with(&build.field);
            if let Some(problem) = listing.problems.iter().find(|problem| concerns_us(&problem.field)) {
                return Err(format!("its catalog entry is invalid. {problem}"));
            }
            let is_hash = |hash: &String| hash.len() == 64 && hash.bytes().all(|byte| byte.is_ascii_hexdigit());
            let sha256 = build.sha256.clone().filter(is_hash).ok_or("the catalog lists no SHA-256 to check it by")?;
            self.has_room_for(&key, &build.file)?;
            let (name, version, file) = (listing.name.clone(), listing.version.clone(), build.file.clone());
            let address = offer.catalog.resolve(&build.url)?;
            Ok(Download { inventory: self.clone(), key: key.clone(), name, version, file, address, sha256 })
        };
        download().map_err(|why: String| format!("'{key}' cannot be installed: {why}."))
    }

    /// Installs a copy of the plugin in a local folder. Gives its key, and says what was done. It blocks.
    ///
    /// # Errors
    /// If the folder holds no sound plugin, or something is in its way.
    pub fn install_folder(&self, folder: &Path) -> Result<(String, String), String> {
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
