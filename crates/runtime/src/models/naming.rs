//! From a name that the user typed to an endpoint and a model.

use agent_core::lock;
use agent_core::text::nearest;
use cxagent_providers::{Kind, Preset, ProviderConfig, is_claude};

use super::{Models, variable};
use crate::config::ProviderEntry;

const CLAUDE_LINES: [&str; 3] = ["sonnet", "opus", "haiku"];

/// The part of `PROVIDER:MODEL` before the colon.
pub(super) fn provider_of(name: &str) -> &str {
    name.split(':').next().unwrap_or_default().trim()
}

impl Models {
    /// Finds a provider by its name, its model's id, a unique prefix of either, or as `provider:model`. A preset needs
    /// no entry, and nor does a local model, which is `local`, `local:model` or a GGUF file.
    pub(crate) fn find(&self, wanted: &str) -> Result<ProviderEntry, String> {
        let entries = self.entries();
        let wanted = self.alias(wanted).unwrap_or(wanted);
        let lower = wanted.trim().to_lowercase();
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
        let provider = provider_of(wanted);
        let entry = entries.iter().chain([&local]).find(|entry| entry.name.eq_ignore_ascii_case(provider)).cloned();
        if let Some(entry) = entry.or_else(|| self.preset_entry(provider)) {
            let model = wanted.split_once(':').map(|(_, model)| model.trim()).filter(|model| !model.is_empty());
            return Ok(model.map(|model| self.with_model(&entry, model)).unwrap_or(entry));
        }
        // A server's id for its model is often the name of a file that is not here.
        if lower.ends_with(".gguf") && crate::folders::expand_path(wanted.trim(), "".as_ref()).is_file() {
            return Ok(self.with_model(&local, wanted.trim()));
        }
        self.at_the_current_provider(wanted.trim()).ok_or_else(|| not_found(wanted, &entries))
    }

    /// What the config maps this name to. A provider's own name goes first.
    pub(super) fn alias(&self, name: &str) -> Option<&str> {
        let (_, target) = self.aliases.iter().find(|(alias, _)| alias.eq_ignore_ascii_case(name.trim()))?;
        lock(&self.entries).iter().all(|entry| entry.name != name).then_some(target)
    }

    /// The user's own entry for that service has the key, whatever it is called.
    fn preset_entry(&self, name: &str) -> Option<ProviderEntry> {
        let from_environment = ProviderEntry::from_preset(Preset::named(name)?);
        let configured = || {
            let mut entries = self.entries().into_iter();
            entries.find(|entry| entry.unusable.is_none() && entry.config.service() == Preset::named(name))
        };
        Some(from_environment.unusable.as_ref().and_then(|_| configured()).unwrap_or(from_environment))
    }

    /// A model that the catalog knows there, or `sonnet` and its like. Neither ever leads to another service.
    fn at_the_current_provider(&self, model: &str) -> Option<ProviderEntry> {
        let current = lock(&self.current).clone()?;
        let is_known = |preset| lock(&self.catalog).find(Some(preset), model).is_some();
        let is_there = self.claude_of_line(&current.config, model).is_some()
            || current.config.service().or_else(|| claude_service(&current.config)).is_some_and(is_known);
        is_there.then(|| self.with_model(&self.base_of(&current), model))
    }

    fn claude_of_line(&self, config: &ProviderConfig, line: &str) -> Option<String> {
        let line = CLAUDE_LINES.into_iter().find(|known| known.eq_ignore_ascii_case(line))?;
        let service = claude_service(config)?;
        let pinned = variable(&format!("ANTHROPIC_DEFAULT_{}_MODEL", line.to_uppercase())).filter(|id| !id.is_empty());
        pinned.or_else(|| lock(&self.catalog).newest_claude(service, line))
    }

    /// The entry that `entry` is another model of, or else itself.
    pub(super) fn base_of(&self, entry: &ProviderEntry) -> ProviderEntry {
        let (entries, provider) = (self.entries(), provider_of(&entry.name));
        let known = [&entry.name, provider].into_iter().find_map(|name| entries.iter().find(|it| it.name == name));
        known.cloned().or_else(|| self.preset_entry(provider)).unwrap_or_else(|| entry.clone())
    }

    /// `entry`'s endpoint with another model, under a name that finds the same again from any folder.
    pub(super) fn with_model(&self, entry: &ProviderEntry, model: &str) -> ProviderEntry {
        let file = std::path::absolute(model).ok().filter(|file| entry.config.kind == Kind::Local && file.is_file());
        let model = (file.map(|file| file.display().to_string()))
            .or_else(|| self.claude_of_line(&entry.config, model))
            .unwrap_or_else(|| model.into());
        let mut entry = ProviderEntry { name: format!("{}:{model}", entry.name), ..entry.clone() };
        // The entry's window and price are those of its own model.
        (entry.config.model, entry.config.context_window) = (model, None);
        (entry.config.price, entry.config.has_price) = (agent_core::Price::default(), false);
        entry
    }

    /// The first entry of that kind; else one that leaves every choice to this machine.
    pub(super) fn local_entry(&self) -> ProviderEntry {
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
}

/// The service whose ids for Claude this endpoint takes, if it is Anthropic's or stands in for it.
fn claude_service(config: &ProviderConfig) -> Option<&'static Preset> {
    let stands_in = config.kind == Kind::Anthropic && (config.model.is_empty() || is_claude(&config.model));
    match config.service() {
        Some(preset) => is_claude(preset.default_model).then_some(preset).filter(|it| it.kind == Kind::Anthropic),
        None => Preset::named("anthropic").filter(|_| stands_in),
    }
}

fn not_found(wanted: &str, entries: &[ProviderEntry]) -> String {
    if CLAUDE_LINES.iter().any(|line| line.eq_ignore_ascii_case(wanted.trim())) {
        return format!(
            "No provider is named '{wanted}', and the session's provider is not Anthropic. Say what it stands for in \
             the config's modelAliases."
        );
    }
    let presets = Preset::all().iter().map(|preset| preset.name);
    let near = nearest(provider_of(wanted), entries.iter().map(|entry| entry.name.as_str()).chain(presets));
    let hint = near.map(|near| format!(" Did you mean '{near}'?")).unwrap_or_default();
    let known = if entries.is_empty() { "none".into() } else { names(&entries.iter().collect::<Vec<_>>(), ", ") };
    format!("No provider is named '{wanted}'.{hint} There are: {known}. PROVIDER:MODEL picks another model.")
}

fn names(entries: &[&ProviderEntry], separator: &str) -> String {
    entries.iter().map(|entry| entry.name.as_str()).collect::<Vec<_>>().join(separator)
}
