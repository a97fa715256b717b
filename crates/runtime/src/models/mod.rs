//! The models that a session can use, and the choice between them.

mod budget;
mod choosing;
mod commands;
mod key_command;
mod listing;
mod local;
mod naming;
mod setup;

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use agent_core::{DeltaSink, ModelInfo, Provider, ProviderError, Reply, Request, SessionBuilder, lock};
use async_trait::async_trait;
use cxagent_providers::{Catalog, Kind, ProviderConfig, Shared};
use key_command::KeyCommand;
pub use listing::ListedModel;

use crate::config::{Config, ProviderEntry};
use crate::key_mask::Keys;
use crate::{Folders, Options};

const LARGEST_CATALOG: u64 = 16 << 20;
/// With another model at hand, a service that is down gets fewer retries.
const RETRIES_BEFORE_FALLBACK: u32 = 2;

pub(crate) struct Models {
    /// Those of the config, and those that the user has chosen since.
    entries: Mutex<Vec<ProviderEntry>>,
    /// The main agent's.
    current: Mutex<Option<ProviderEntry>>,
    is_configured: bool,
    aliases: Vec<(String, String)>,
    /// `--fallback-model`, which goes before an entry's `fallback`, and the top-level one, which goes after.
    fallback_flag: Option<String>,
    fallback: Option<String>,
    budget: Option<Arc<budget::Budget>>,
    catalog: Mutex<Catalog>,
    /// Where `/models refresh` keeps its table.
    catalog_file: PathBuf,
    key_commands: Mutex<HashMap<String, Arc<KeyCommand>>>,
    config_file: PathBuf,
    /// Where llama.cpp is installed if this machine lacks it, and where its servers are found.
    llama_folder: PathBuf,
    allow_download: bool,
    keys: Arc<Keys>,
}

impl Models {
    pub(crate) fn new(config: &Config, keys: Arc<Keys>, folders: &Folders, options: &Options) -> Arc<Self> {
        let catalog_file = folders.data.join("models.tsv");
        let refreshed = match cxagent_os::read_text_capped(&catalog_file, LARGEST_CATALOG) {
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(Catalog::default()),
            read => read.map_err(|error| format!("{error}.")).and_then(|table| Catalog::with_table(&table)),
        };
        let catalog = refreshed.unwrap_or_else(|why| {
            let file = catalog_file.display();
            config.document.warn(format!("{file} is not used. {why} /models refresh replaces it."));
            Catalog::default()
        });
        Arc::new(Self {
            entries: Mutex::new(config.providers.clone()),
            current: Mutex::default(),
            is_configured: !config.providers.is_empty(),
            aliases: config.model_aliases.clone(),
            fallback_flag: options.fallback_model.clone(),
            fallback: config.fallback.clone(),
            budget: options.max_budget_usd.map(budget::Budget::new),
            catalog: Mutex::new(catalog),
            catalog_file,
            key_commands: Mutex::default(),
            config_file: config.document.path.clone(),
            llama_folder: folders.data.join("llama.cpp"),
            allow_download: options.allow_download,
            keys,
        })
    }

    pub(crate) fn entries(&self) -> Vec<ProviderEntry> {
        lock(&self.entries).clone()
    }

    /// `thinking` takes the place of the entry's own effort.
    pub(crate) fn connect(&self, wanted: &str, thinking: Option<&str>) -> Result<Arc<dyn Provider>, String> {
        self.connect_with_fallbacks(&self.find(wanted)?, thinking)
    }

    /// An agent file may come with a project, so it reaches only the services that the user has chosen.
    pub(crate) fn connect_for_worker(&self, wanted: &str, thinking: Option<&str>) -> Result<Arc<dyn Provider>, String> {
        let entry = self.find(wanted)?;
        let provider = naming::provider_of(&entry.name);
        let is_chosen = entry.config.kind == Kind::Local
            || self.alias(wanted).is_some()
            || self.entries().iter().any(|known| known.name == entry.name || known.name == provider);
        if !is_chosen {
            return Err(format!(
                "Workers use only the providers that you have chosen. Add '{provider}' to the config."
            ));
        }
        self.connect_with_fallbacks(&entry, thinking)
    }

    fn connect_with_fallbacks(
        &self,
        entry: &ProviderEntry,
        thinking: Option<&str>,
    ) -> Result<Arc<dyn Provider>, String> {
        let mut rest = None;
        for fallback in self.fallbacks(entry)?.into_iter().rev() {
            let connected = self.connect_before(&fallback, None, rest.clone());
            rest = connected.ok().or(rest).or_else(|| {
                Some(Arc::new(Unusable { why: fallback.unusable?.to_string(), name: fallback.name })
                    as Arc<dyn Provider>)
            });
        }
        self.connect_before(entry, thinking, rest)
    }

    fn connect_before(
        &self,
        entry: &ProviderEntry,
        thinking: Option<&str>,
        fallback: Option<Arc<dyn Provider>>,
    ) -> Result<Arc<dyn Provider>, String> {
        let Some(fallback) = fallback else { return self.connect_entry(entry, thinking) };
        let mut entry = entry.clone();
        entry.config.max_retries.get_or_insert(RETRIES_BEFORE_FALLBACK);
        Ok(cxagent_providers::with_fallback(self.connect_entry(&entry, thinking)?, fallback))
    }

    /// The models that take over from `entry`, in order. A circle of them ends where it would begin again.
    fn fallbacks(&self, entry: &ProviderEntry) -> Result<Vec<ProviderEntry>, String> {
        let named = self.fallback_flag.as_ref().or(entry.fallback.as_ref()).or(self.fallback.as_ref());
        let mut names: Vec<_> = named.iter().flat_map(|names| names.rsplit(',')).map(String::from).collect();
        let mut chain: Vec<ProviderEntry> = Vec::new();
        while let Some(name) = names.pop() {
            let name = name.trim();
            if name.is_empty() {
                continue;
            }
            let next = match self.find(name) {
                // With no config, a name is a model's id, as it is for --model.
                Err(_) if !self.is_configured => self.with_model(&self.base_of(entry), name),
                found => found.map_err(|why| format!("The fallback model: {why}"))?,
            };
            if chain.iter().chain([entry]).all(|earlier| earlier.name != next.name) {
                names.extend(next.fallback.clone());
                chain.push(next);
            }
        }
        Ok(chain)
    }

    /// Only that entry, with no fallback.
    pub(crate) fn connect_entry(
        &self,
        entry: &ProviderEntry,
        thinking: Option<&str>,
    ) -> Result<Arc<dyn Provider>, String> {
        if let Some(error) = &entry.unusable {
            return Err(error.to_string());
        }
        self.keys.learn(&entry.config);
        let mut config = self.completed(&entry.config);
        match thinking {
            Some(commands::DEFAULT_EFFORT) => config.thinking = None,
            Some(level) => config.thinking = Some(level.into()),
            None => {}
        }
        cxagent_providers::connect(&entry.name, &config).map_err(|error| format!("{}: {error}", error.field()))
    }

    /// `config` with the parts that only the running program can give.
    pub(crate) fn completed(&self, config: &ProviderConfig) -> ProviderConfig {
        let mut config = config.clone();
        (config.local.folder, config.local.hidden_values) = (Some(self.llama_folder.clone()), self.keys.values());
        config.catalog = lock(&self.catalog).clone();
        config.image_scaler = Some(Shared::new(Arc::new(cxagent_tools::scale_image)));
        if let Some(command) = &config.key_command {
            let new = || Arc::new(KeyCommand::new(command, &self.config_file, self.keys.clone()));
            let source = lock(&self.key_commands).entry(command.clone()).or_insert_with(new).clone();
            config.key_source = Some(Shared::new(source));
        }
        config
    }

    pub(crate) fn equip(self: &Arc<Self>, builder: SessionBuilder, needs_setup: bool) -> SessionBuilder {
        let setup = Arc::new(setup::Setup(self.clone()));
        let builder = builder
            .command(Arc::new(commands::ModelCommand(self.clone())))
            .command(Arc::new(listing::ModelsCommand(self.clone())))
            .command(Arc::new(commands::EffortCommand(self.clone())))
            .command(setup.clone())
            .command(Arc::new(setup::LoginCommand(self.clone())))
            .extension(Arc::new(local::LocalModelStarter::new(self.allow_download)));
        let builder = self.equip_with_budget(builder);
        if needs_setup { builder.extension(setup) } else { builder }
    }

    /// A session and its attempts share one budget.
    pub(crate) fn equip_with_budget(&self, builder: SessionBuilder) -> SessionBuilder {
        self.budget.iter().fold(builder, |builder, budget| builder.extension(budget.clone()))
    }

    fn add(&self, entry: ProviderEntry) {
        let mut entries = lock(&self.entries);
        match entries.iter_mut().find(|other| other.name == entry.name) {
            Some(other) => *other = entry,
            None => entries.push(entry),
        }
    }

    /// Notes that the main agent uses this model, which makes its provider one that the user has chosen.
    fn set_current(&self, name: &str) {
        let Ok(entry) = self.find(name) else { return };
        if entry.config.kind != Kind::Local {
            self.add(self.base_of(&entry));
        }
        *lock(&self.current) = Some(entry);
    }
}

pub(crate) fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok()
}

/// Stands in for a model that cannot be used, and says why when it is asked.
struct Unusable {
    name: String,
    why: String,
}

#[async_trait]
impl Provider for Unusable {
    fn info(&self) -> ModelInfo {
        ModelInfo::new(&self.name, "no model")
    }

    async fn complete(&self, _: Request<'_>, _: DeltaSink<'_>) -> Result<Reply, ProviderError> {
        Err(ProviderError::Unavailable(self.why.clone()))
    }
}
