//! Every model of each provider that has a key: for `/model`, `/models` and `--list-models`.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use agent_core::text::{count, thousands};
use agent_core::{Block, Price, Session, SlashCommand, SlashError, SlashSpec, Suggestion, View, lock};
use async_trait::async_trait;
use cxagent_providers::{Catalog, Kind, ModelCard, Preset, ProviderConfig};

use super::{Models, variable};
use crate::config::ProviderEntry;

/// A server that takes longer is listed from the catalog.
const LIST_TIMEOUT: Duration = Duration::from_secs(3);
const REFRESH: &str = "refresh";

/// A model that a session could use.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ListedModel {
    /// What `--model` takes.
    pub name: String,
    /// The API that it speaks.
    pub kind: String,
    /// Its id at the server; empty if that is left to the server.
    pub model: String,
    /// It is the one that a session starts with.
    pub is_default: bool,
    /// Its window in tokens, if its server or the catalog gives one.
    pub window: Option<u64>,
    /// Dollars per million tokens of input and of output, as `$3/$15`; empty if they are not known.
    pub price: String,
    /// The provider's entry, if this is one.
    pub(super) entry: Option<EntryFacts>,
}

#[derive(Clone, Debug)]
pub(super) struct EntryFacts {
    pub(super) description: String,
    pub(super) window: Option<u64>,
    pub(super) is_usable: bool,
}

impl ListedModel {
    fn new(name: String, config: &ProviderConfig, card: &ModelCard) -> Self {
        let kind = card.api.filter(|_| config.api_follows_model).unwrap_or(config.kind).name().into();
        let price = card.price.map(price_text).unwrap_or_default();
        Self { name, kind, model: card.id.clone(), is_default: false, window: card.window, price, entry: None }
    }

    /// Whether its name or id holds each of these words, in any letter case.
    pub fn matches(&self, words: &str) -> bool {
        let text = format!("{} {}", self.name, self.model).to_lowercase();
        words.to_lowercase().split_whitespace().all(|word| text.contains(word))
    }

    /// One line about it, for a list that shows its name.
    pub(super) fn summary(&self) -> String {
        let Some(entry) = &self.entry else { return summary(self.window, &self.price) };
        let facts = [&self.model, &summary(entry.window.or(self.window), &self.price), &entry.description];
        facts.into_iter().filter(|fact| !fact.is_empty()).cloned().collect::<Vec<_>>().join(" · ")
    }
}

pub(super) fn price_text(price: Price) -> String {
    let dollars = |amount: f64| match format!("{amount:.3}") {
        text if text.ends_with(".000") => format!("${amount:.0}"),
        text => format!("${}", text.strip_suffix('0').unwrap_or(&text)),
    };
    format!("{}/{}", dollars(price.input), dollars(price.output))
}

pub(super) fn summary(window: Option<u64>, price: &str) -> String {
    let window = window.map(|tokens| format!("{} tokens", thousands(tokens)));
    window.into_iter().chain((!price.is_empty()).then(|| price.into())).collect::<Vec<_>>().join(" · ")
}

impl Models {
    /// The entries, then the models that each provider's server lists, or else those that the catalog has for it.
    pub(crate) async fn list(&self) -> Vec<ListedModel> {
        let mut providers = self.entries();
        if !self.is_configured {
            let found = cxagent_providers::discover(&variable).await;
            let new = found.into_iter().filter(|found| providers.iter().all(|known| known.name != found.name));
            providers.extend(new.map(|found| ProviderEntry::new(found.name, found.config)).collect::<Vec<_>>());
        }
        let named = providers.len();
        add_presets_with_a_key(&mut providers);
        let mut asking = tokio::task::JoinSet::new();
        let mut lists = vec![None; providers.len()];
        for (place, entry) in providers.iter().enumerate().filter(|(_, entry)| can_be_asked(entry)) {
            let config = self.completed(&entry.config);
            asking.spawn(async move { (place, cxagent_providers::describe_models(&config, LIST_TIMEOUT).await) });
        }
        for (place, listed) in asking.join_all().await {
            lists[place] = listed.ok().map(|(cards, _)| cards);
        }
        self.rows(&providers, named, lists)
    }

    /// As [`list`](Self::list), with no request to anybody.
    pub(super) fn list_from_catalog(&self) -> Vec<ListedModel> {
        let mut providers = self.entries();
        let named = providers.len();
        add_presets_with_a_key(&mut providers);
        self.rows(&providers, named, vec![None; providers.len()])
    }

    /// The first `named` providers get a row of their own.
    fn rows(&self, providers: &[ProviderEntry], named: usize, lists: Vec<Option<Vec<ModelCard>>>) -> Vec<ListedModel> {
        let catalog = lock(&self.catalog).clone();
        let endpoint =
            |config: &ProviderConfig| config.base_url.clone().unwrap_or(config.kind.default_base_url().into());
        let mut shown: HashSet<_> =
            providers[..named].iter().map(|entry| (endpoint(&entry.config), entry.config.model.clone())).collect();
        let (mut entries, mut models) = (Vec::new(), Vec::new());
        for (place, (entry, listed)) in providers.iter().zip(lists).enumerate() {
            let config = &entry.config;
            let known = || config.service().filter(|_| entry.unusable.is_none()).map(|preset| catalog.models(preset));
            let cards = listed.or_else(known).unwrap_or_default();
            if place < named {
                let listed = cards.iter().find(|card| card.id == config.model).cloned();
                let known = || catalog.find(config.service(), &config.model).filter(|_| config.kind != Kind::Local);
                let card = listed.or_else(known).unwrap_or_default();
                let has_window = card.window.is_some();
                let mut row = ListedModel::new(entry.name.clone(), config, &config.applied_to(card));
                let (description, is_usable) = (entry.description.clone(), entry.unusable.is_none());
                row.entry = Some(EntryFacts { description, window: config.context_window, is_usable });
                (row.model, row.window) = (config.model.clone(), row.window.filter(|_| has_window));
                entries.push(row);
            }
            let new = cards.iter().filter(|card| shown.insert((endpoint(config), card.id.clone())));
            models.extend(new.map(|card| ListedModel::new(format!("{}:{}", entry.name, card.id), config, card)));
        }
        entries.extend(models);
        entries
    }
}

fn can_be_asked(entry: &ProviderEntry) -> bool {
    entry.unusable.is_none() && entry.config.kind != Kind::Local
}

fn add_presets_with_a_key(providers: &mut Vec<ProviderEntry>) {
    for preset in Preset::all() {
        let is_there = |entry: &ProviderEntry| entry.name == preset.name || entry.config.service() == Some(preset);
        let has_key = preset.key(&variable).is_some() || preset.key_command.is_some();
        if has_key && preset.address(&variable).is_ok() && !providers.iter().any(is_there) {
            providers.push(ProviderEntry::from_preset(preset));
        }
    }
}

pub(super) struct ModelsCommand(pub(super) Arc<Models>);

#[async_trait]
impl SlashCommand for ModelsCommand {
    fn spec(&self) -> SlashSpec {
        SlashSpec::new(
            "models",
            "[words | refresh]",
            "List models with their windows and prices, or update the catalog",
        )
    }

    fn gives_way(&self) -> bool {
        true
    }

    async fn run(&self, session: &Session, words: &str) -> Result<(), SlashError> {
        if words.eq_ignore_ascii_case(REFRESH) {
            return self.refresh(session).await;
        }
        session.working("Asking the providers for their models", None);
        let row = |model: ListedModel| {
            let window = model.entry.as_ref().and_then(|entry| entry.window).or(model.window);
            let name = if model.entry.is_some() { format!("{} {}", model.name, model.model) } else { model.name };
            let price = if model.price.is_empty() { "unknown".into() } else { model.price };
            vec![name, window.map_or("unknown".into(), thousands), price]
        };
        let rows: Vec<_> = self.0.list().await.into_iter().filter(|model| model.matches(words)).map(row).collect();
        if rows.is_empty() {
            let which = if words.is_empty() { String::new() } else { format!(" that matches '{words}'") };
            return Err(format!("No provider with a key has a model{which}. /login adds a provider.").into());
        }
        let header = ["Model", "Window", "Per million tokens, in/out"].map(String::from).into();
        let date = lock(&self.0.catalog).date().to_owned();
        let note = format!("/model NAME changes to one. The catalog is from {date}; /models {REFRESH} updates it.");
        session.show(View::new("Models", vec![Block::Table { header, rows }, Block::Text(note)]));
        Ok(())
    }

    async fn complete(&self, _: &Session, typed: &str) -> Vec<Suggestion> {
        let refresh = Suggestion::new(REFRESH, "Fetch the catalog from models.dev");
        REFRESH.starts_with(typed).then_some(refresh).into_iter().collect()
    }
}

impl ModelsCommand {
    async fn refresh(&self, session: &Session) -> Result<(), SlashError> {
        session.working("Fetching the model catalog", None);
        let table = Catalog::download(&variable).await.map_err(|why| format!("{why} The present one is kept."))?;
        let (catalog, file) = (Catalog::with_table(&table)?, &self.0.catalog_file);
        if catalog == Catalog::default() {
            return Err(format!("What was fetched is older than the built-in catalog of {}.", catalog.date()).into());
        }
        let saved = file.parent().map_or(Ok(()), cxagent_os::create_private_dir);
        (saved.and_then(|()| cxagent_os::write_private(file, table.as_bytes())))
            .map_err(|error| format!("{} could not be saved: {error}", file.display()))?;
        let models = count(table.lines().filter(|line| !line.starts_with('#')).count() as u64, "model");
        session.show(View::text(format!(
            "Fetched {models}, as of {}. They apply from the next /model or the next session.",
            catalog.date()
        )));
        *lock(&self.0.catalog) = catalog;
        Ok(())
    }
}
