//! Adding and removing stores.

use std::path::Path;

use serde_json::{Value, json};

use super::Address;
use crate::plugin::Inventory;
use crate::plugin::claude::git::is_shorthand;
use crate::plugin::config::Store;
use crate::plugin::files::blocking;

impl Inventory {
    /// Each store's name and address.
    pub fn stores(&self) -> Vec<(String, String)> {
        self.config.all_stores().into_iter().map(|store| (store.name, store.address.to_string())).collect()
    }

    /// Fetches the catalog or marketplace at `address`, saves it as a store, and says what was done. Without a `name`, a
    /// marketplace gives its own. `OWNER/NAME` is a repository on GitHub, unless it is a folder here.
    ///
    /// # Errors
    /// If it cannot be read, the name is not fit or not free, or the config cannot be written.
    pub async fn add_store(&self, address: &str, name: Option<&str>) -> Result<String, String> {
        let url = match Address::of_store(address)? {
            Address::File(path) if !path.exists() && is_shorthand(address) => {
                format!("https://github.com/{address}.git")
            }
            Address::File(path) => {
                path.canonicalize().map_err(|error| format!("{}: {error}.", path.display()))?.display().to_string()
            }
            _ => address.trim().to_owned(),
        };
        let (catalog, own_name) =
            self.fetch_store(&Store { name: "new".into(), address: Address::of_store(&url)? }, false).await?;
        let plain = |name: String| {
            name.to_lowercase().replace(|c: char| !c.is_ascii_alphanumeric(), "-").chars().take(32).collect()
        };
        let name: String =
            name.map(String::from).or(own_name.map(plain)).ok_or("Give this store a name, with --name.")?;
        let mut config = (*self.refreshed()?.config).clone();
        if !config.written_stores.iter().any(|store| store["name"] == name && store["url"] == url) {
            config.add_store(&name, &url).map_err(|why| format!("{why} Give another with --name."))?;
            config.written_stores.push(json!({"name": name, "url": url}));
            self.save_stores(config.written_stores).await?;
        }
        let offers = agent_core::text::count(catalog.offers.len() as u64, "plugin");
        Ok(format!("Added the store '{name}', with {offers}. To install one: cxagent plugin install {name}/NAME"))
    }

    /// Removes a store from the config. The plugins that came from it stay.
    ///
    /// # Errors
    /// If there is none with this name, or the config cannot be written.
    pub async fn remove_store(&self, name: &str) -> Result<String, String> {
        let mut stores = self.refreshed()?.config.written_stores.clone();
        if stores.extract_if(.., |store| store["name"] == name).count() == 0 {
            return Err(format!("The config has no store '{name}'."));
        }
        self.save_stores(stores).await?;
        for store in self.config.stores.iter().filter(|store| store.name == name) {
            let _ = cxagent_os::remove_tree(&copy_of(&store.address, &self.config_dir));
        }
        Ok(format!("Removed the store '{name}'. The plugins that you installed from it stay."))
    }

    async fn save_stores(&self, stores: Vec<Value>) -> Result<(), String> {
        let file = self.file.clone();
        blocking(move || file.write(&["stores"], Some(stores.into()))).await
    }
}

/// Where the files of a store in a repository are kept.
pub(super) fn copy_of(address: &Address, config_dir: &Path) -> std::path::PathBuf {
    let hash = <sha2::Sha256 as sha2::Digest>::digest(format!("{address:?}"));
    config_dir.join("marketplace-copies").join(crate::plugin::package::identity::hex(&hash[..8]))
}
