//! Catalogs: what the stores offer, and installing from them.

mod address;
pub(crate) mod archive;
mod install;
pub(crate) mod listing;

use std::path::Path;
use std::time::Duration;

pub(crate) use address::Address;
use futures_util::future::join_all;
pub use install::Download;
use listing::{Listing, read_listings};

use super::config::{DEFAULT_STORE, Store};
use super::files::blocking;
use super::{Inventory, Summary};

pub(crate) const LARGEST_CATALOG: u64 = 16 << 20;
/// How long a store has to answer when its last good catalog is at hand, and when it is not.
const PATIENCE_WITH_CACHE: Duration = Duration::from_secs(5);
const PATIENCE: Duration = Duration::from_secs(20);
/// What to say where there are no catalogs.
pub(crate) const NO_STORE: &str = "No store is configured. To add one, put \
     \"stores\": [{\"name\": \"acme\", \"url\": \"https://example.com/catalog.json\"}] in config.json.";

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
        self.listing.summary()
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
        Self::read(&store, &store.address.fetch_text(LARGEST_CATALOG).await?)
    }

    /// The offer with this key, or else the only one with this name.
    ///
    /// # Errors
    /// If there is none, or several.
    pub fn find(&self, name: &str) -> Result<&Offer, String> {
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

    fn read(store: &Store, text: &str) -> Result<Self, String> {
        let listings = read_listings(text).map_err(|why| format!("{} is not usable: {why}", store.address))?;
        let mut catalog = Self::default();
        for listing in listings {
            match listing.problems.iter().find(|problem| problem.field == "name") {
                Some(problem) => catalog.notes.push(format!("An entry of '{}' is left out. {problem}.", store.name)),
                None => {
                    catalog.offers.push(Offer { store: store.name.clone(), catalog: store.address.clone(), listing })
                }
            }
        }
        Ok(catalog)
    }

    /// Fetches a store's catalog and keeps it, or else falls back on the one that was kept.
    async fn of_store(mut store: Store, config_dir: &Path) -> Self {
        store.address = store.address.within(config_dir);
        let cache = config_dir.join(format!("catalog-cache-{}.json", store.name));
        let patience = if cache.exists() { PATIENCE_WITH_CACHE } else { PATIENCE };
        let fetched = tokio::time::timeout(patience, store.address.fetch_text(LARGEST_CATALOG)).await;
        let fetched = fetched.unwrap_or_else(|_| Err(format!("{} did not answer in time", store.address)));
        blocking(move || match fetched.and_then(|text| Ok((Self::read(&store, &text)?, text))) {
            Ok((catalog, text)) => {
                // Without it, only the next start offline is poorer.
                let _ = cxagent_os::write_private(&cache, text.as_bytes());
                catalog
            }
            Err(why) => {
                let kept = cxagent_os::read_capped(&cache, LARGEST_CATALOG).ok();
                let kept = kept.and_then(|bytes| Self::read(&store, &String::from_utf8_lossy(&bytes)).ok());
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
    /// What the configured stores offer now. One that cannot be reached gives its last good catalog, and a note.
    pub async fn catalog(&self) -> Catalog {
        let stores = self.config.all_stores();
        let mut all = Catalog::default();
        all.notes.extend(stores.is_empty().then(|| NO_STORE.into()));
        for catalog in join_all(stores.into_iter().map(|store| Catalog::of_store(store, &self.config_dir))).await {
            all.offers.extend(catalog.offers);
            all.notes.extend(catalog.notes);
        }
        all
    }
}
