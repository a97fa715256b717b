//! `/model` and `/effort`.

use std::sync::Arc;

use agent_core::text::thousands;
use agent_core::{
    Block, Item, ModelInfo, Picker, Provider, Session, SlashCommand, SlashError, SlashSpec, Suggestion, View,
};
use async_trait::async_trait;

use super::{ListedModel, Models, local};

/// The level that leaves it to the model.
pub(super) const DEFAULT_EFFORT: &str = "default";

pub(super) struct ModelCommand(pub(super) Arc<Models>);

#[async_trait]
impl SlashCommand for ModelCommand {
    fn spec(&self) -> SlashSpec {
        SlashSpec::new("model", "[name]", "Go on with another model")
    }

    async fn run(&self, session: &Session, name: &str) -> Result<(), SlashError> {
        if !name.is_empty() {
            self.0.look_for_server(name).await;
            let provider = self.0.connect(name, None)?;
            local::start(session, &provider.info(), self.0.allow_download).await?;
            switch(&self.0, session, provider).await;
            return Ok(());
        }
        session.working("Asking the providers for their models", None);
        let picker = self.picker(&session.agent().model()).await;
        if !session.is_attended() {
            let rows = picker.items.into_iter().map(|item| vec![item.label, item.description, item.badge]).collect();
            session.show(View::new("", vec![Block::Table { header: Vec::new(), rows }]));
            return Ok(());
        }
        let Some((name, _)) = session.pick(picker).await else { return Ok(()) };
        self.0.look_for_server(&name).await;
        let mut provider = self.0.connect(&name, None)?;
        local::start(session, &provider.info(), self.0.allow_download).await?;
        provider.prepare().await;
        let model = provider.info();
        if !model.thinking_levels.is_empty() {
            let Some((level, _)) = session.pick(effort_picker(&model)).await else { return Ok(()) };
            provider = self.0.connect(&name, Some(&level))?;
        }
        switch(&self.0, session, provider).await;
        Ok(())
    }

    async fn complete(&self, _: &Session, typed: &str) -> Vec<Suggestion> {
        let fits = |model: &ListedModel| match model.entry {
            Some(_) => model.name.to_lowercase().starts_with(&typed.to_lowercase()),
            None => model.matches(typed),
        };
        let suggestion = |model: ListedModel| {
            let description = if model.entry.is_some() { model.model.clone() } else { model.summary() };
            Suggestion::new(model.name, description)
        };
        self.0.list_from_catalog().into_iter().filter(fits).map(suggestion).collect()
    }
}

impl ModelCommand {
    async fn picker(&self, current: &ModelInfo) -> Picker {
        let item = |model: ListedModel| {
            let mut item = Item::new(&model.name, &model.name, model.summary());
            if model.name == current.name {
                item.badge = "current".into();
            } else if model.entry.is_some_and(|entry| !entry.is_usable) {
                item.badge = "not usable".into();
            }
            item
        };
        let mut picker = Picker::new("Model", self.0.list().await.into_iter().map(item).collect());
        picker.hint = "Prices are per million tokens, in/out. /setup adds a provider.".into();
        picker.selected = Some(current.name.clone());
        picker
    }
}

pub(super) struct EffortCommand(pub(super) Arc<Models>);

#[async_trait]
impl SlashCommand for EffortCommand {
    fn spec(&self) -> SlashSpec {
        SlashSpec::new("effort", "[level]", "Choose how hard the model thinks")
    }

    async fn run(&self, session: &Session, typed: &str) -> Result<(), SlashError> {
        session.agent().provider().prepare().await;
        let model = session.agent().model();
        if model.thinking_levels.is_empty() {
            return Err(format!(
                "{} has no effort levels. If it takes some, list them in its provider's thinkingLevels.",
                model.model
            )
            .into());
        }
        let level = if typed.is_empty() {
            let Some((level, _)) = session.pick(effort_picker(&model)).await else { return Ok(()) };
            level
        } else {
            find_level(&model, typed)?
        };
        switch(&self.0, session, self.0.connect(&model.name, Some(&level))?).await;
        Ok(())
    }

    async fn complete(&self, session: &Session, typed: &str) -> Vec<Suggestion> {
        let model = session.agent().model();
        levels(&model).filter(|level| level.starts_with(typed)).map(|level| Suggestion::new(level, "")).collect()
    }
}

fn find_level(model: &ModelInfo, typed: &str) -> Result<String, String> {
    let known = levels(model).find(|level| level.eq_ignore_ascii_case(typed)).map(String::from);
    let all = || levels(model).collect::<Vec<_>>().join(", ");
    known.ok_or_else(|| format!("{} has no level '{typed}'. It has: {}.", model.model, all()))
}

fn levels(model: &ModelInfo) -> impl Iterator<Item = &str> {
    [DEFAULT_EFFORT].into_iter().chain(model.thinking_levels.iter().map(String::as_str))
}

fn effort_picker(model: &ModelInfo) -> Picker {
    let item = |level| Item::new(level, level, if level == DEFAULT_EFFORT { "leave it to the model" } else { "" });
    let mut picker = Picker::new(format!("Reasoning effort of {}", model.model), levels(model).map(item).collect());
    picker.selected = model.thinking.clone();
    picker
}

/// The status bar shows the new model, so nothing is said unless its window is a tight fit.
pub(super) async fn switch(models: &Models, session: &Session, provider: Arc<dyn Provider>) {
    models.set_current(&provider.info().name);
    let agent = session.agent();
    agent.set_provider(provider).await;
    let (used, model) = (agent.context(), agent.model());
    if let Some(window) = model.window
        && !agent.messages().is_empty()
        && used as f64 > window as f64 * session.settings().compact_at_share
    {
        let [used, window] = [used, window].map(thousands);
        session.show(View::text(format!(
            "{} has a smaller window: {window} tokens, and the conversation has {used}. It will be summarised first.",
            model.name
        )));
    }
}
