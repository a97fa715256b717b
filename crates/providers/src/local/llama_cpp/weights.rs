//! From a model's name to its files on this machine.

use std::path::{Path, PathBuf};

use super::cache::{self, RepositoryCache};
use super::catalog::{CatalogModel, MODELS};
use super::download::lock;
use super::gguf::{MemoryNeeds, SMALLEST_WINDOW};
use super::hub::{Hub, Listing, Part};
use super::machine::{Machine, check_disk};
use super::source::{HubModel, Source, label_of, parts_of};
use super::{Offer, StartError, StartHandler, announce, cannot, size};

const MORE_DISK: &str = "Free some space, or set HF_HOME to a folder on another disk.";

pub(super) struct ModelFiles {
    pub(super) parts: Vec<PathBuf>,
    pub(super) projector: Option<PathBuf>,
}

pub(super) enum Weights {
    Here(ModelFiles),
    /// A download that was agreed to.
    Agreed(RepositoryCache, Box<Listing>),
}

impl Weights {
    /// Checks that the model will fit, and asks for what is missing. Nothing is downloaded yet.
    pub(super) async fn locate(
        source: &Source,
        wants_images: bool,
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
                    // A folder may hold the projectors of many models, and a wrong one would stop the server.
                    None => Ok(Self::Here(ModelFiles { parts, projector: None })),
                }
            }
            Source::Hub(model) => named(model, wants_images, &cache::root()?, machine, handler).await,
            Source::Default => default(wants_images, &cache::root()?, machine, handler).await,
        }
    }

    pub(super) async fn fetch(self, handler: &dyn StartHandler) -> Result<ModelFiles, String> {
        let (cache, listing) = match self {
            Self::Here(files) => return Ok(files),
            Self::Agreed(cache, listing) => (cache, listing),
        };
        let mut files = ModelFiles { parts: Vec::new(), projector: None };
        // First, because a model whose parts are all in the cache is never looked up again.
        if let Some(projector) = &listing.projector {
            files.projector = Some(save(projector, &cache, &listing.commit, handler).await?);
        }
        for part in &listing.parts {
            files.parts.push(save(part, &cache, &listing.commit, handler).await?);
        }
        Ok(files)
    }
}

async fn save(
    part: &Part,
    cache: &RepositoryCache,
    commit: &str,
    handler: &dyn StartHandler,
) -> Result<PathBuf, String> {
    let _lock = lock(&cache.lock(&part.download.sha256), &part.download.subject, handler).await?;
    let blob = cache.blob(&part.download.sha256);
    part.download.save_as(&blob, handler).await?;
    cache.publish(commit, &part.name, &part.download.sha256).map_err(cannot("link to", &blob))
}

async fn named(
    model: &HubModel,
    wants_images: bool,
    root: &Path,
    machine: &Machine,
    handler: &dyn StartHandler,
) -> Result<Weights, StartError> {
    let cache = RepositoryCache::new(root, model);
    if let Some(files) = cache.find(model) {
        return Ok(Weights::Here(files));
    }
    let hub = Hub::from_environment()?;
    let (listing, name, remaining) = look_up(&hub, model, wants_images, root, machine, handler).await?;
    // A remnant of the full length may be damaged, and would then be fetched anew.
    if listing.files().any(|part| !cache.blob(&part.download.sha256).is_file()) {
        let cost = cost(if remaining == 0 { listing.bytes() } else { remaining }, listing.bytes());
        let mut explanation =
            format!("It comes from {} on {}, and is kept in {}.", model.repository, hub.host(), root.display());
        if let Some(projector) = &listing.projector {
            explanation +=
                &format!(" {} of it is the projector that lets it see images.", size(projector.download.bytes));
        }
        Offer { question: "Download the model?".into(), explanation, choices: vec![(name, cost)] }
            .put_to(handler)
            .await?;
    }
    Ok(Weights::Agreed(cache, Box::new(listing)))
}

/// The best that is here already; else the user chooses. The hub hears nothing before that.
async fn default(
    wants_images: bool,
    root: &Path,
    machine: &Machine,
    handler: &dyn StartHandler,
) -> Result<Weights, StartError> {
    let runs = |listed: &&CatalogModel| listed.shape().memory_for(SMALLEST_WINDOW) <= machine.usable();
    let cached = |listed: &CatalogModel| RepositoryCache::new(root, &listed.on_hub()).find(&listed.on_hub());
    let suited: Vec<_> = MODELS.iter().filter(|listed| listed.suits(machine)).collect();
    if let Some(files) = suited.iter().copied().chain(MODELS.iter().filter(runs)).find_map(cached) {
        return Ok(Weights::Here(files));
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
            "These fit this machine. A model comes from {}, and is kept in {}.{}",
            hub.host(),
            root.display(),
            if wants_images { " The projector that lets it see images adds up to 1 GB." } else { "" }
        ),
        choices: offered.iter().map(choice).collect(),
    };
    let model = offered[offer.put_to(handler).await?].on_hub();
    let (listing, ..) = look_up(&hub, &model, wants_images, root, machine, handler).await?;
    Ok(Weights::Agreed(RepositoryCache::new(root, &model), Box::new(listing)))
}

/// The model's files, its name and the bytes that are still to come, if the memory and the disk can take it.
async fn look_up(
    hub: &Hub,
    model: &HubModel,
    wants_images: bool,
    root: &Path,
    machine: &Machine,
    handler: &dyn StartHandler,
) -> Result<(Listing, String, u64), String> {
    announce(handler, format!("Looking up {}", model.repository));
    let listing = hub.list(model, wants_images).await?;
    let cache = RepositoryCache::new(root, model);
    let name = label_of(listing.parts[0].name.as_ref());
    let weights = listing.parts.iter().map(|part| part.download.bytes).fold(0, u64::saturating_add);
    let least = MemoryNeeds { weights, ..MemoryNeeds::default() }.memory_for(0);
    if least > machine.usable() {
        return Err(machine.too_small_for(&name, least));
    }
    let remaining = listing.files().map(|part| part.download.remaining(&cache.blob(&part.download.sha256)));
    let remaining = remaining.fold(0, u64::saturating_add);
    check_disk(root, &name, remaining, MORE_DISK)?;
    Ok((listing, name, remaining))
}

fn cost(remaining: u64, whole: u64) -> String {
    format!("{} {}to download", size(remaining), if remaining < whole { "still " } else { "" })
}
