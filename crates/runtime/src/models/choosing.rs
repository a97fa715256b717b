//! The model that a session starts with.

use std::sync::Arc;

use agent_core::{Provider, lock};
use cxagent_providers::{Discovered, Kind, Mock, Preset};

use super::naming::provider_of;
use super::{Models, Unusable, variable};
use crate::config::{Config, ProviderEntry};
use crate::start::StartFailure;
use crate::{Error, Options};

pub(crate) struct Chosen {
    pub(crate) provider: Arc<dyn Provider>,
    /// How it was found, if the user did not name it.
    pub(crate) announcement: Option<String>,
    pub(crate) needs_setup: bool,
}

impl Chosen {
    fn new(provider: Arc<dyn Provider>) -> Self {
        Self { provider, announcement: None, needs_setup: false }
    }
}

impl Models {
    /// In order: the flags, the resumed session's model, the config, and what is found on this machine.
    pub(crate) async fn choose(
        &self,
        options: &Options,
        config: &Config,
        resumed: Option<(String, Option<String>)>,
    ) -> Result<Chosen, StartFailure> {
        if options.mock {
            return Ok(Chosen::new(Arc::new(Mock::new())));
        }
        let thinking = options.thinking.as_deref();
        if let Some((entry, own)) = self.local_choice(options, config, resumed.as_ref()) {
            return self.start_with(&entry, thinking.or(own), config).map(Chosen::new);
        }
        let usual = config.default_provider.as_deref().or(config.providers.first().map(|first| first.name.as_str()));
        let resumed = match resumed {
            Some((name, own)) => self.find_again(&name).await.map(|entry| (entry, own)),
            None => None,
        };
        // `--model opus` means the one at the provider that would be used without it.
        *lock(&self.current) = resumed.as_ref().map(|(entry, _)| entry.clone()).or_else(|| self.find(usual?).ok());
        let wanted = match (options.model.as_deref(), resumed) {
            (None, Some((entry, own))) => {
                return self.start_with(&entry, thinking.or(own.as_deref()), config).map(Chosen::new);
            }
            (flag, _) => flag.or(usual),
        };
        let Some(wanted) = wanted else {
            if options.attended && !options.without_setup {
                let why = "There is no model yet. Use /setup to add one.".into();
                return Ok(Chosen {
                    needs_setup: true,
                    ..Chosen::new(Arc::new(Unusable { name: String::new(), why }))
                });
            }
            return self.adopt(cxagent_providers::discover_first(&variable).await, None, thinking, config).await;
        };
        self.look_for_server(wanted).await;
        let found = self.find(wanted);
        if usual.is_none() && !found.as_ref().is_ok_and(|entry| entry.unusable.is_none()) {
            let first = cxagent_providers::discover_first(&variable).await;
            if found.is_err() || is_served_by(first.as_ref(), wanted).await {
                return self.adopt(first, Some(wanted), thinking, config).await;
            }
        }
        let entry = found.map_err(Error::Usage)?;
        let mut chosen = Chosen::new(self.start_with(&entry, thinking, config)?);
        if Preset::named(wanted).is_some() && config.providers.iter().all(|known| known.name != entry.name) {
            chosen.announcement = Some(format!("This uses {}.", model_of(&*chosen.provider).await));
        }
        Ok(chosen)
    }

    fn start_with(
        &self,
        entry: &ProviderEntry,
        thinking: Option<&str>,
        config: &Config,
    ) -> Result<Arc<dyn Provider>, StartFailure> {
        self.set_current(&entry.name);
        let failed = |why| StartFailure { error: Error::Usage(why), lacks_key: entry.unusable.is_some() };
        let provider = self.connect_with_fallbacks(entry, thinking).map_err(failed)?;
        for ProviderEntry { name, unusable, .. } in self.fallbacks(entry).unwrap_or_default() {
            unusable
                .into_iter()
                .for_each(|why| config.document.warn(format!("The fallback {name} cannot be used. {why}")));
        }
        Ok(provider)
    }

    /// A resumed session's model, if its name still means the same.
    async fn find_again(&self, name: &str) -> Option<ProviderEntry> {
        self.look_for_server(name).await;
        let entry = self.find(name).ok().filter(|entry| entry.name == name)?;
        let is_known = self.entries().iter().any(|known| known.name == name);
        let is_at_hand = entry.unusable.is_none() && !entry.config.preset.is_some_and(Preset::is_self_hosted);
        // A model that the user named is not replaced in silence, even if its key is gone.
        (is_known || is_at_hand || name.contains(':')).then_some(entry)
    }

    /// A name such as `ollama:MODEL` means the server of that make that is running, on whichever of its ports.
    pub(super) async fn look_for_server(&self, wanted: &str) {
        let provider = provider_of(wanted).to_lowercase();
        let make = provider.trim_end_matches(|c: char| c.is_ascii_digit() || c == '-');
        let is_a_server = make == "server" || Preset::named(make).is_some_and(Preset::is_self_hosted);
        let has_own_address = Preset::named(make).is_some_and(|it| variable(&it.variable_name("BASE_URL")).is_some());
        let is_known = self.entries().iter().any(|entry| entry.name.to_lowercase().starts_with(&provider));
        if is_a_server && !has_own_address && !is_known {
            let servers = cxagent_providers::discover_servers(&variable).await;
            let named = servers.into_iter().filter(|found| found.name == provider);
            named.for_each(|found| self.add(ProviderEntry::new(found.name, found.config)));
        }
    }

    /// Uses a discovered endpoint for this session, and says so.
    async fn adopt(
        &self,
        found: Option<Discovered>,
        model: Option<&str>,
        thinking: Option<&str>,
        config: &Config,
    ) -> Result<Chosen, StartFailure> {
        let none_found = || StartFailure { error: Error::Usage(self.ways_to_get_a_model()), lacks_key: true };
        let Discovered { name, config: endpoint, source, .. } = found.ok_or_else(none_found)?;
        let base = ProviderEntry::new(name, endpoint);
        self.add(base.clone());
        let entry = model.map(|model| self.with_model(&base, model)).unwrap_or(base);
        let provider = self.start_with(&entry, thinking, config)?;
        let announcement =
            format!("No model is configured, so this uses {} through {source}.", model_of(&*provider).await);
        Ok(Chosen { announcement: Some(announcement), ..Chosen::new(provider) })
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
                Some((entry.or_else(|| options.local.then(|| self.with_model(&usual(), model)))?, None))
            }
            (None, Some((name, thinking))) if self.is_local(name) => Some((local(name)?, thinking.as_deref())),
            (None, _) => options.local.then(|| (usual(), None)),
        }
    }

    fn ways_to_get_a_model(&self) -> String {
        format!(
            "No model is configured, and none was found. Do one of these:\n  \
             - add --local to download a model and run it on this machine, with no account or key\n  \
             - start llama.cpp's server (port 8080 or 9931), Ollama, LM Studio or vLLM on this machine\n  \
             - set an API key, such as ANTHROPIC_API_KEY or OPENAI_API_KEY\n  \
             - run cxagent without -p for a short set-up, or add a provider to {}\n  \
             - add --mock for a look at the program with a canned model",
            self.config_file.display()
        )
    }
}

/// Asks the service if the choice was left to it.
async fn model_of(provider: &dyn Provider) -> String {
    if provider.info().model.is_empty() {
        provider.prepare().await;
    }
    let info = provider.info();
    if info.model.is_empty() { info.name } else { info.model }
}

/// Ollama has models with names such as `mistral` and `qwen:7b`, which are presets' names too.
async fn is_served_by(server: Option<&Discovered>, model: &str) -> bool {
    let Some(server) = server.filter(|found| found.key_variable.is_none()) else { return false };
    let listed = cxagent_providers::list_models(&server.config).await.unwrap_or_default();
    listed.iter().any(|id| id == model || id.strip_suffix(":latest") == Some(model))
}
