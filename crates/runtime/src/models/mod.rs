//! The models that a session can use, and the choice between them.

mod commands;
mod local;
mod setup;

use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use agent_core::text::nearest;
use agent_core::{DeltaSink, ModelInfo, Provider, ProviderError, Reply, Request, SessionBuilder, lock};
use async_trait::async_trait;
use cxagent_providers::{Discovered, Kind, Mock, ProviderConfig};

use crate::config::{Config, ProviderEntry};
use crate::key_mask::Keys;
use crate::start::StartFailure;
use crate::{Error, Folders, Options};

pub(crate) struct Models {
    entries: Mutex<Vec<ProviderEntry>>,
    config_file: PathBuf,
    /// Where llama.cpp is installed if this machine lacks it, and where its servers are found.
    llama_folder: PathBuf,
    allow_download: bool,
    keys: Arc<Keys>,
}

/// The model that a session starts with.
pub(crate) struct Chosen {
    pub(crate) provider: Arc<dyn Provider>,
    /// How it was found, if the user did not name it.
    pub(crate) announcement: Option<String>,
    pub(crate) needs_setup: bool,
}

impl Models {
    pub(crate) fn new(config: &Config, keys: Arc<Keys>, folders: &Folders, options: &Options) -> Arc<Self> {
        Arc::new(Self {
            entries: Mutex::new(config.providers.clone()),
            config_file: config.document.path.clone(),
            llama_folder: folders.data.join("llama.cpp"),
            allow_download: options.allow_download,
            keys,
        })
    }

    pub(crate) fn entries(&self) -> Vec<ProviderEntry> {
        lock(&self.entries).clone()
    }

    /// Finds a provider by its name, its model's id, a unique prefix of either, or as `provider:model`.
    /// A local model needs no entry: it is `local`, `local:model` or a GGUF file.
    pub(crate) fn find(&self, wanted: &str) -> Result<ProviderEntry, String> {
        let (entries, lower) = (self.entries(), wanted.trim().to_lowercase());
        let tests: [&dyn Fn(&ProviderEntry) -> bool; 5] = [
            &|entry| entry.name == wanted,
            &|entry| entry.name.to_lowercase() == lower,
            &|entry| entry.config.model.to_lowercase() == lower,
            &|entry| entry.name.to_lowercase().starts_with(&lower),
            &|entry| entry.config.model.to_lowercase().starts_with(&lower),
        ];
        for test in tests {
            match entries.iter().filter(|entry| test(entry)).collect::<Vec<_>>().as_slice() {
                [] => {}
                [only] => return Ok((*only).clone()),
                several => return Err(format!("'{wanted}' could be {}. Type more of it.", names(several, " or "))),
            }
        }
        let local = self.local_entry();
        if let Some((name, model)) = wanted.split_once(':')
            && let Some(entry) = entries.iter().chain([&local]).find(|entry| entry.name.eq_ignore_ascii_case(name))
        {
            return Ok(with_model(entry, model));
        }
        if lower == local.name {
            return Ok(local);
        }
        // A server's id for its model is often the name of a file that is not here.
        if lower.ends_with(".gguf") && crate::folders::expand_path(wanted.trim(), "".as_ref()).is_file() {
            return Ok(with_model(&local, wanted.trim()));
        }
        let near = nearest(wanted, entries.iter().map(|entry| entry.name.as_str()));
        let hint = near.map(|near| format!(" Did you mean '{near}'?")).unwrap_or_default();
        let known = if entries.is_empty() { "none".into() } else { names(&entries.iter().collect::<Vec<_>>(), ", ") };
        Err(format!("No provider is named '{wanted}'.{hint} There are: {known}. PROVIDER:MODEL picks another model."))
    }

    /// The first entry of that kind; else one that leaves every choice to this machine.
    fn local_entry(&self) -> ProviderEntry {
        let entries = self.entries();
        let is_taken = |text: &String| text.to_lowercase().starts_with("local");
        let name =
            if entries.iter().any(|it| is_taken(&it.name) || is_taken(&it.config.model)) { "gguf" } else { "local" };
        entries.into_iter().find(|entry| entry.config.kind == Kind::Local).unwrap_or_else(|| {
            let mut config = ProviderConfig::default();
            config.kind = Kind::Local;
            ProviderEntry::new(name, config)
        })
    }

    /// Whether this is the whole name of a local model.
    pub(crate) fn is_local(&self, name: &str) -> bool {
        self.find(name).is_ok_and(|entry| entry.config.kind == Kind::Local && entry.name == name)
    }

    /// `thinking` takes the place of the entry's own effort.
    pub(crate) fn connect(&self, wanted: &str, thinking: Option<&str>) -> Result<Arc<dyn Provider>, String> {
        self.connect_entry(&self.find(wanted)?, thinking)
    }

    pub(crate) fn connect_entry(
        &self,
        entry: &ProviderEntry,
        thinking: Option<&str>,
    ) -> Result<Arc<dyn Provider>, String> {
        if let Some(error) = &entry.unusable {
            return Err(error.to_string());
        }
        let mut config = entry.config.clone();
        match thinking {
            Some(commands::DEFAULT_EFFORT) => config.thinking = None,
            Some(level) => config.thinking = Some(level.into()),
            None => {}
        }
        (config.local.folder, config.local.hidden_values) = (Some(self.llama_folder.clone()), self.keys.values());
        cxagent_providers::connect(&entry.name, &config).map_err(|error| format!("{}: {error}", error.field()))
    }

    /// In order: the flags, the resumed session's model, the config, and what is found on this machine.
    pub(crate) async fn choose(
        &self,
        options: &Options,
        config: &Config,
        resumed: Option<(String, Option<String>)>,
    ) -> Result<Chosen, StartFailure> {
        let chosen = |provider, announcement| Chosen { provider, announcement, needs_setup: false };
        if options.mock {
            return Ok(chosen(Arc::new(Mock::new()), None));
        }
        if let Some((entry, thinking)) = self.local_choice(options, config, resumed.as_ref()) {
            let provider = self.connect_entry(&entry, options.thinking.as_deref().or(thinking));
            return Ok(chosen(provider.map_err(Error::Usage)?, None));
        }
        let Some(first) = config.providers.first() else {
            if options.attended && options.model.is_none() {
                return Ok(Chosen { provider: Arc::new(NoModel), announcement: None, needs_setup: true });
            }
            let found = cxagent_providers::discover_first(&variable).await;
            let none_found = || StartFailure { error: Error::Usage(self.ways_to_get_a_model()), lacks_key: true };
            let mut found = found.ok_or_else(none_found)?;
            found.config.model = options.model.clone().unwrap_or(found.config.model);
            let (provider, announcement) = self.adopt(found, options.thinking.as_deref()).map_err(Error::Usage)?;
            return Ok(chosen(provider, Some(announcement)));
        };
        let resumed = resumed.filter(|(name, _)| self.find(name).is_ok_and(|entry| entry.name == *name));
        let (name, thinking) = match (&options.model, resumed) {
            (Some(name), _) => (name.clone(), None),
            (None, Some(resumed)) => resumed,
            (None, None) => (config.default_provider.clone().unwrap_or(first.name.clone()), None),
        };
        let entry = self.find(&name).map_err(Error::Usage)?;
        match self.connect_entry(&entry, options.thinking.as_deref().or(thinking.as_deref())) {
            Ok(provider) => Ok(chosen(provider, None)),
            Err(why) => Err(StartFailure { error: Error::Usage(why), lacks_key: entry.unusable.is_some() }),
        }
    }

    /// The local model that the flags or the resumed session ask for, if they do, and its effort.
    fn local_choice<'a>(
        &self,
        options: &Options,
        config: &Config,
        resumed: Option<&'a (String, Option<String>)>,
    ) -> Option<(ProviderEntry, Option<&'a str>)> {
        let local = |name: &str| self.find(name).ok().filter(|entry| entry.config.kind == Kind::Local);
        let usual = || config.default_provider.as_deref().and_then(local).unwrap_or_else(|| self.local_entry());
        match (options.model.as_deref(), resumed) {
            (Some(model), _) => {
                // A repository's name may be the start of another's.
                let entry =
                    local(model).filter(|entry| !options.local || entry.name == model || entry.config.model == model);
                Some((entry.or_else(|| options.local.then(|| with_model(&usual(), model)))?, None))
            }
            (None, Some((name, thinking))) if self.is_local(name) => Some((local(name)?, thinking.as_deref())),
            (None, _) => options.local.then(|| (usual(), None)),
        }
    }

    pub(crate) fn equip(self: &Arc<Self>, builder: SessionBuilder, needs_setup: bool) -> SessionBuilder {
        let setup = Arc::new(setup::Setup(self.clone()));
        let builder = builder
            .command(Arc::new(commands::ModelCommand(self.clone())))
            .command(Arc::new(commands::EffortCommand(self.clone())))
            .command(setup.clone())
            .extension(Arc::new(local::LocalModelStarter::new(self.allow_download)));
        if needs_setup { builder.extension(setup) } else { builder }
    }

    /// Uses a discovered endpoint for this session, and gives the line that says so.
    fn adopt(&self, found: Discovered, thinking: Option<&str>) -> Result<(Arc<dyn Provider>, String), String> {
        let model = if found.config.model.is_empty() { &found.name } else { &found.config.model };
        let announcement = format!("No model is configured, so this uses {model} through {}.", found.source);
        let entry = ProviderEntry::new(found.name, found.config);
        self.add(entry.clone());
        Ok((self.connect_entry(&entry, thinking)?, announcement))
    }

    fn add(&self, entry: ProviderEntry) {
        self.keys.learn(&entry.config);
        let mut entries = lock(&self.entries);
        entries.retain(|other| other.name != entry.name);
        entries.push(entry);
    }

    fn ways_to_get_a_model(&self) -> String {
        format!(
            "No model is configured, and none was found. Do one of these:\n  \
             - add --local to download a model and run it on this machine, with no account or key\n  \
             - start llama.cpp's server (port 8080), Ollama (11434) or LM Studio (1234) on this machine\n  \
             - set a key variable, such as ANTHROPIC_API_KEY or OPENAI_API_KEY\n  \
             - run cxagent without -p for a short set-up, or add a provider to {}\n  \
             - add --mock for a look at the program with a canned model",
            self.config_file.display()
        )
    }
}

/// `entry`'s endpoint with another model, under a name that finds the same again from any folder.
fn with_model(entry: &ProviderEntry, model: &str) -> ProviderEntry {
    let file = std::path::absolute(model).ok().filter(|file| entry.config.kind == Kind::Local && file.is_file());
    let model = file.map_or(model.into(), |file| file.display().to_string());
    let mut entry = ProviderEntry { name: format!("{}:{model}", entry.name), ..entry.clone() };
    // The entry's window and price are those of its own model.
    (entry.config.model, entry.config.context_window) = (model, None);
    entry.config.price = agent_core::Price::default();
    entry
}

fn names(entries: &[&ProviderEntry], separator: &str) -> String {
    entries.iter().map(|entry| entry.name.as_str()).collect::<Vec<_>>().join(separator)
}

pub(crate) fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok()
}

/// Stands in until the set-up has found a model.
struct NoModel;

#[async_trait]
impl Provider for NoModel {
    fn info(&self) -> ModelInfo {
        ModelInfo::new("", "no model")
    }

    async fn complete(&self, _: Request<'_>, _: DeltaSink<'_>) -> Result<Reply, ProviderError> {
        Err(ProviderError::Failed("There is no model yet. Use /setup to add one.".into()))
    }
}
