//! Catalogs: what the stores offer, and installing from them.

mod address;
pub(crate) mod archive;
mod first_party;
mod install;
pub(crate) mod listing;
mod stores;

use std::path::Path;
use std::time::Duration;

pub(crate) use address::Address;
pub use first_party::FirstParty;
use futures_util::future::join_all;
pub use install::Download;
use listing::{Listing, read_listings};

use super::claude::marketplace;
use super::config::{DEFAULT_STORE, Store};
use super::files::blocking;
use super::{Inventory, Summary};

pub(crate) const LARGEST_CATALOG: u64 = 16 << 20;
/// How long a store has to answer when its last good catalog is at hand, and when it is not.
const PATIENCE_WITH_CACHE: Duration = Duration::from_secs(5);
const PATIENCE: Duration = Duration::from_secs(20);
/// What to say where there are no catalogs.
pub(crate) const NO_STORE: &str = "No store is configured. To add a catalog or a Claude Code marketplace: \
    cxagent plugin marketplace add ADDRESS";

/// What the stores offer.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Catalog {
    /// Store by store.
    pub offers: Vec<Offer>,
    /// What the user should know: a store that is offline, an entry that was left out, that there is no store.
    pub notes: Vec<String>,
}

/// A plugin that can be installed.
#[derive(Clone, Debug)]
pub struct Offer {
    pub(crate) store: String,
    pub(crate) catalog: Address,
    pub(crate) listing: Listing,
    /// Its entry, if its store is a marketplace.
    pub(crate) claude: Option<marketplace::Entry>,
}

/// Claude Code's `NAME@STORE` is `STORE/NAME`.
pub(crate) fn key_of(typed: &str) -> String {
    typed.split_once('@').map_or_else(|| typed.to_owned(), |(name, store)| format!("{store}/{name}"))
}

impl Offer {
    /// Its key in the config, and its folder below `plugins`: `<store>/<name>`, or the name alone for the default store.
    pub fn key(&self) -> String {
        match self.store.as_str() {
            DEFAULT_STORE => self.listing.name.clone(),
            store => format!("{store}/{}", self.listing.name),
        }
    }

    /// What it is.
    pub fn summary(&self) -> Summary {
        Summary { brings: self.claude.as_ref().map(|_| String::new()), ..self.listing.summary() }
    }

    /// Why it cannot be used here, with what to use instead if there is something.
    pub fn obstacle(&self) -> Option<String> {
        let (listing, platform) = (&self.listing, listing::this_platform());
        let why = match &self.claude {
            Some(entry) => return entry.source.as_ref().err().cloned(),
            // Ours say what they are in their sidecar, which takes contract 4.
            None if listing.kind == "managed" && listing.contract < 4 => {
                Some("it is built on the .NET cxagent's library".into())
            }
            None => super::package::manifest::unsupported_contract(listing.contract),
        };
        let why =
            why.or_else(|| listing.build_for(&platform).is_none().then(|| format!("it has no build for {platform}")))?;
        let instead = first_party::equivalent_of(&listing.name).filter(|_| listing.text("publisher") != "cxagent");
        Some(instead.into_iter().fold(why, |why, instead| format!("{why}. {instead}")))
    }

    /// What it is for.
    pub fn description(&self) -> &str {
        self.listing.text("description")
    }
}

impl Catalog {
    /// The catalog or single entry at a URL or path. Its plugins install as the default store's do.
    ///
    /// # Errors
    /// If it cannot be fetched or read.
    pub async fn at(address: &str) -> Result<Self, String> {
        let store = Store { name: DEFAULT_STORE.into(), address: Address::parse(address)? };
        Self::read(&store, &store.address.fetch_text(LARGEST_CATALOG).await?, None)
    }

    /// The offer with this key, or else the only one with this name.
    ///
    /// # Errors
    /// If there is none, or several.
    pub fn find(&self, name: &str) -> Result<&Offer, String> {
        let name = key_of(name);
        let name = name.as_str();
        let keys = |offers: &[&Offer]| offers.iter().map(|offer| offer.key()).collect::<Vec<_>>().join(", ");
        let by_name: Vec<_> = self.offers.iter().filter(|offer| offer.listing.name == name).collect();
        match (self.offers.iter().find(|offer| offer.key() == name), by_name.as_slice()) {
            (Some(offer), _) | (None, &[offer]) => Ok(offer),
            (None, []) => {
                let near = agent_core::text::nearest(name, self.offers.iter().map(|offer| offer.listing.name.as_str()));
                let hint = near.map(|near| format!(" Did you mean {near}?")).unwrap_or_default();
                Err(format!("No catalog offers '{name}'.{hint}"))
            }
            (None, several) => Err(format!("Several stores offer '{name}'. Give one of: {}.", keys(several))),
        }
    }

    /// `root` has the files of a marketplace.
    fn read(store: &Store, text: &str, root: Option<&Path>) -> Result<Self, String> {
        let unusable = |why| format!("{} is not usable: {why}", store.address);
        let document = super::json::parse(text).unwrap_or_default();
        let listings: Vec<_> = if marketplace::is_marketplace(&document)
            || (root.is_some() && document["plugins"].is_array())
        {
            let entries = marketplace::entries(&document, &store.address, root).into_iter().take(listing::MOST_ENTRIES);
            entries.map(|entry| (Listing::for_claude_code(&entry.written), Some(entry))).collect()
        } else {
            read_listings(text).map_err(unusable)?.into_iter().map(|listing| (listing, None)).collect()
        };
        let mut catalog = Self::default();
        for (listing, claude) in listings {
            match listing.problems.iter().find(|problem| problem.field == "name") {
                Some(problem) => catalog.notes.push(format!("An entry of '{}' is left out. {problem}.", store.name)),
                None => catalog.offers.push(Offer {
                    store: store.name.clone(),
                    catalog: store.address.clone(),
                    listing,
                    claude,
                }),
            }
        }
        Ok(catalog)
    }

    /// Fetches a store's catalog and keeps it, or else falls back on the one that was kept.
    async fn of_store(mut store: Store, inventory: &Inventory) -> Self {
        let config_dir = &inventory.config_dir;
        store.address = store.address.within(config_dir);
        if inventory.marketplace_folder(&store.address).is_some() {
            let offline = |why| Self {
                offers: Vec::new(),
                notes: vec![format!("The store '{}' is offline. {why}.", store.name)],
            };
            return inventory.fetch_store(&store, true).await.map_or_else(offline, |(catalog, _)| catalog);
        }
        let cache = config_dir.join(format!("catalog-cache-{}.json", store.name));
        let patience = if cache.exists() { PATIENCE_WITH_CACHE } else { PATIENCE };
        let fetched = tokio::time::timeout(patience, store.address.fetch_text(LARGEST_CATALOG)).await;
        let fetched = fetched.unwrap_or_else(|_| Err(format!("{} did not answer in time", store.address)));
        blocking(move || match fetched.and_then(|text| Ok((Self::read(&store, &text, None)?, text))) {
            Ok((catalog, text)) => {
                // Without it, only the next start offline is poorer.
                let _ = cxagent_os::write_private(&cache, text.as_bytes());
                catalog
            }
            Err(why) => {
                let kept = cxagent_os::read_capped(&cache, LARGEST_CATALOG).ok();
                let kept = kept.and_then(|bytes| Self::read(&store, &String::from_utf8_lossy(&bytes), None).ok());
                let instead = if kept.is_some() { ", so this is its last good catalog" } else { "" };
                let mut catalog = kept.unwrap_or_default();
                catalog.notes.insert(0, format!("The store '{}' is offline{instead}. {why}.", store.name));
                catalog
            }
        })
        .await
    }
}

impl Inventory {
    /// As [`Catalog::at`], and the address may be that of a marketplace's folder or repository.
    ///
    /// # Errors
    /// If it cannot be fetched or read.
    pub async fn catalog_at(&self, address: &str) -> Result<Catalog, String> {
        Ok(self
            .fetch_store(&Store { name: DEFAULT_STORE.into(), address: Address::of_store(address)? }, false)
            .await?
            .0)
    }

    fn marketplace_folder(&self, address: &Address) -> Option<std::path::PathBuf> {
        match address {
            Address::Git(_) => Some(stores::copy_of(address, &self.config_dir)),
            Address::File(path) if path.ends_with(marketplace::FILE) => path.ancestors().nth(2).map(Into::into),
            Address::File(path) if path.is_dir() => Some(path.clone()),
            _ => None,
        }
    }

    /// With the name that it gives itself. With `may_be_stale`, an earlier copy of a repository stands in for a new one.
    async fn fetch_store(&self, store: &Store, may_be_stale: bool) -> Result<(Catalog, Option<String>), String> {
        let (root, mut notes) = (self.marketplace_folder(&store.address), Vec::new());
        if let (Address::Git(repository), Some(copy)) = (&store.address, &root) {
            let has_copy = may_be_stale && copy.is_dir();
            let refresh = marketplace::refresh(repository, copy, &self.spawner);
            let fetched = tokio::time::timeout(if has_copy { PATIENCE } else { Duration::MAX }, refresh).await;
            match fetched.unwrap_or_else(|_| Err(format!("{repository} did not answer in time"))) {
                Err(why) if has_copy => notes
                    .push(format!("The store '{}' is offline, so this is its last good catalog. {why}.", store.name)),
                fetched => fetched?,
            }
        }
        let list =
            root.as_ref().map_or_else(|| store.address.clone(), |root| Address::File(root.join(marketplace::FILE)));
        let (text, store) = (list.fetch_text(LARGEST_CATALOG).await?, store.clone());
        blocking(move || {
            let mut catalog = Catalog::read(&store, &text, root.as_deref())?;
            catalog.notes.splice(..0, notes);
            Ok((catalog, super::json::parse(&text).unwrap_or_default()["name"].as_str().map(String::from)))
        })
        .await
    }
    /// What the configured stores offer now. One that cannot be reached gives its last good catalog, and a note.
    pub async fn catalog(&self) -> Catalog {
        let stores = self.config.all_stores();
        let mut all = Catalog::default();
        all.notes.extend(stores.is_empty().then(|| NO_STORE.into()));
        for catalog in join_all(stores.into_iter().map(|store| Catalog::of_store(store, self))).await {
            all.offers.extend(catalog.offers);
            all.notes.extend(catalog.notes);
        }
        all
    }
}
