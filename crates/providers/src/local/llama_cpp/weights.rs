//! From a model's name to its files on this machine.

use std::path::{Path, PathBuf};

use super::cache::{self, RepositoryCache};
use super::catalog::{CatalogModel, MODELS};
use super::download::lock;
use super::gguf::{MemoryNeeds, SMALLEST_WINDOW};
use super::hub::{Hub, Listing};
use super::machine::{Machine, check_disk};
use super::source::{HubModel, Source, label_of, parts_of};
use super::{Offer, StartError, StartHandler, announce, cannot, size};

const MORE_DISK: &str = "Free some space, or set HF_HOME to a folder on another disk.";

pub(super) enum Weights {
    /// The model's parts.
    Here(Vec<PathBuf>),
    /// A download that was agreed to.
    Agreed(RepositoryCache, Listing),
}

impl Weights {
    /// Checks that the model will fit, and asks for what is missing. Nothing is downloaded yet.
    pub(super) async fn locate(
        source: &Source,
        machine: &Machine,
        handler: &dyn StartHandler,
    ) -> Result<Self, StartError> {
        match source {
            Source::File(path) => {
                let split = |name| parts_of(name).into_iter().map(PathBuf::from).collect();
                let parts: Vec<_> = path.to_str().map_or_else(|| vec![path.clone()], split);
                match parts.iter().find(|part| !part.is_file()) {
                    Some(missing) => Err(StartError::Failed(format!(
                        "There is no file {}. Name a whole GGUF model, or OWNER/REPOSITORY on the Hugging Face hub.",
                        missing.display()
                    ))),
                    None => Ok(Self::Here(parts)),
                }
            }
            Source::Hub(model) => named(model, &cache::root()?, machine, handler).await,
            Source::Default => default(&cache::root()?, machine, handler).await,
        }
    }

    pub(super) async fn fetch(self, handler: &dyn StartHandler) -> Result<Vec<PathBuf>, String> {
        let (cache, listing) = match self {
            Self::Here(parts) => return Ok(parts),
            Self::Agreed(cache, listing) => (cache, listing),
        };
        let mut files = Vec::new();
        for part in listing.parts {
            let _lock = lock(&cache.lock(&part.download.sha256), &part.download.subject, handler).await?;
            let blob = cache.blob(&part.download.sha256);
            part.download.save_as(&blob, handler).await?;
            files.push(
                cache.publish(&listing.commit, &part.name, &part.download.sha256).map_err(cannot("link to", &blob))?,
            );
        }
        Ok(files)
    }
}

async fn named(
    model: &HubModel,
    root: &Path,
    machine: &Machine,
    handler: &dyn StartHandler,
) -> Result<Weights, StartError> {
    let cache = RepositoryCache::new(root, model);
    if let Some(parts) = cache.find(model) {
        return Ok(Weights::Here(parts));
    }
    let hub = Hub::from_environment()?;
    let (listing, name, remaining) = look_up(&hub, model, root, machine, handler).await?;
    // A remnant of the full length may be damaged, and would then be fetched anew.
    if listing.parts.iter().any(|part| !cache.blob(&part.download.sha256).is_file()) {
        let cost = cost(if remaining == 0 { listing.bytes() } else { remaining }, listing.bytes());
        let explanation =
            format!("It comes from {} on {}, and is kept in {}.", model.repository, hub.host(), root.display());
        Offer { question: "Download the model?".into(), explanation, choices: vec![(name, cost)] }
            .put_to(handler)
            .await?;
    }
    Ok(Weights::Agreed(cache, listing))
}

/// The best that is here already; else the user chooses. The hub hears nothing before that.
async fn default(root: &Path, machine: &Machine, handler: &dyn StartHandler) -> Result<Weights, StartError> {
    let runs = |listed: &&CatalogModel| listed.shape().memory_for(SMALLEST_WINDOW) <= machine.usable();
    let cached = |listed: &CatalogModel| RepositoryCache::new(root, &listed.on_hub()).find(&listed.on_hub());
    let suited: Vec<_> = MODELS.iter().filter(|listed| listed.suits(machine)).collect();
    if let Some(parts) = suited.iter().copied().chain(MODELS.iter().filter(runs)).find_map(cached) {
        return Ok(Weights::Here(parts));
    }
    let [.., smallest] = &MODELS;
    let what = format!("The smallest model on offer, {},", smallest.name);
    if !runs(&smallest) {
        return Err(machine.too_small_for(&what, smallest.shape().memory_for(SMALLEST_WINDOW)).into());
    }
    let hub = Hub::from_environment()?;
    let begun = |listed: &CatalogModel| RepositoryCache::new(root, &listed.on_hub()).unfinished_bytes();
    let has_disk =
        |listed: &CatalogModel| check_disk(root, &what, listed.bytes.saturating_sub(begun(listed)), MORE_DISK);
    let mut offered: Vec<_> = suited.into_iter().filter(|listed| has_disk(listed).is_ok()).collect();
    if offered.is_empty() {
        has_disk(smallest)?;
        offered.push(smallest);
    }
    offered.sort_by_key(|listed| begun(listed) == 0);
    let choice = |listed: &&CatalogModel| {
        let cost = cost(listed.bytes.saturating_sub(begun(listed)), listed.bytes);
        (listed.name.into(), format!("{cost}, {}", listed.merit))
    };
    let offer = Offer {
        question: "Download a model?".into(),
        explanation: format!(
            "These fit this machine. A model comes from {}, and is kept in {}.",
            hub.host(),
            root.display()
        ),
        choices: offered.iter().map(choice).collect(),
    };
    let model = offered[offer.put_to(handler).await?].on_hub();
    let (listing, ..) = look_up(&hub, &model, root, machine, handler).await?;
    Ok(Weights::Agreed(RepositoryCache::new(root, &model), listing))
}

/// The model's files, its name and the bytes that are still to come, if the memory and the disk can take it.
async fn look_up(
    hub: &Hub,
    model: &HubModel,
    root: &Path,
    machine: &Machine,
    handler: &dyn StartHandler,
) -> Result<(Listing, String, u64), String> {
    announce(handler, format!("Looking up {}", model.repository));
    let (listing, cache) = (hub.list(model).await?, RepositoryCache::new(root, model));
    let name = label_of(listing.parts[0].name.as_ref());
    let least = MemoryNeeds { weights: listing.bytes(), ..MemoryNeeds::default() }.memory_for(0);
    if least > machine.usable() {
        return Err(machine.too_small_for(&name, least));
    }
    let remaining = listing.parts.iter().map(|part| part.download.remaining(&cache.blob(&part.download.sha256)));
    let remaining = remaining.fold(0, u64::saturating_add);
    check_disk(root, &name, remaining, MORE_DISK)?;
    Ok((listing, name, remaining))
}

fn cost(remaining: u64, whole: u64) -> String {
    format!("{} {}to download", size(remaining), if remaining < whole { "still " } else { "" })
}
