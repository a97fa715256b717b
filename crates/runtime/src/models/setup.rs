//! The first-run set-up, and `/setup`: choose what was found or describe an endpoint, test it, save it.

use std::sync::Arc;
use std::time::Duration;

use agent_core::{
    Block, Extension, Field, FieldKind, Form, Item, Level, Message, Picker, Provider, Request, Session, SlashCommand,
    SlashError, SlashSpec,
};
use async_trait::async_trait;
use cxagent_providers::local::StartError;
use cxagent_providers::{Discovered, Kind, ProviderConfig};
use serde_json::{Value, json};

use super::{Models, commands, local, variable};
use crate::config::{self, Document, ProviderEntry};

/// A local server may have to load its model first.
const TEST_PATIENCE: Duration = Duration::from_secs(120);
const KINDS: [(Kind, &str); 4] = [
    (Kind::OpenAiCompatible, "llama.cpp, LM Studio, vLLM, OpenRouter and most others"),
    (Kind::Ollama, "Ollama's own API"),
    (Kind::Anthropic, "Anthropic's Messages API"),
    (Kind::OpenAiResponses, "OpenAI's Responses API"),
];

pub(super) struct Setup(pub(super) Arc<Models>);

/// A provider on its way into the config.
struct Draft {
    entry: ProviderEntry,
    /// What is saved for the key: a placeholder if it came from a variable.
    saved_key: Option<String>,
}

#[async_trait]
impl Extension for Setup {
    async fn opened(&self, session: &Session) {
        let agent = session.agent();
        tokio::select! {
            result = self.run(session, "") => if let Err(error) = result {
                session.passing_notice(Level::Error, error.to_string());
            },
            () = agent.stopped() => session.passing_notice(Level::Warning, "Stopped. /setup goes on with it."),
        }
    }
}

#[async_trait]
impl SlashCommand for Setup {
    fn spec(&self) -> SlashSpec {
        SlashSpec::new("setup", "", "Add a model: test it and save it")
    }

    async fn run(&self, session: &Session, _: &str) -> Result<(), SlashError> {
        let mut trouble = String::new();
        let mut typed = ProviderConfig::default();
        let offers_local = !self.0.entries().iter().any(|entry| entry.config.kind == Kind::Local);
        loop {
            let found = cxagent_providers::discover(&variable).await;
            let Some((choice, _)) = session.pick(menu(&found, offers_local, &trouble)).await else {
                if self.0.entries().is_empty() {
                    session.passing_notice(Level::Warning, "There is no model yet. Use /setup when you have one.");
                }
                return Ok(());
            };
            let draft = match choice.parse().ok().and_then(|index: usize| found.into_iter().nth(index)) {
                Some(found) => Some(Draft::from(found)),
                None if choice == "endpoint" => ask_endpoint(session, &mut typed).await,
                None if choice == "local" => Some(Draft { entry: self.0.local_entry(), saved_key: None }),
                None => None,
            };
            let Some(mut draft) = draft else { continue };
            draft.entry.name = self.free_name(&draft.entry.name);
            match choose_model_and_test(&self.0, session, &mut draft.entry).await {
                // Holding it keeps a local model's server running.
                Ok(Some(_tested)) => return self.keep(session, draft).await,
                Ok(None) => trouble.clear(),
                Err(error) => trouble = format!("That did not work: {error}"),
            }
        }
    }
}

impl Setup {
    /// Another process may have saved a provider since this session read the config.
    fn free_name(&self, wanted: &str) -> String {
        let document = Document::load(&self.0.config_file).ok();
        let saved = document.iter().flat_map(|document| document.top().providers().unwrap_or_default());
        let mut taken: Vec<_> = saved.map(|(name, _)| name.to_owned()).collect();
        taken.extend(self.0.entries().into_iter().map(|entry| entry.name));
        let mut names = std::iter::once(wanted.to_owned()).chain((2..).map(|number| format!("{wanted}{number}")));
        names.find(|name| !taken.iter().any(|other| other.eq_ignore_ascii_case(name))).unwrap_or_default()
    }

    /// The model is used even if it cannot be saved.
    async fn keep(&self, session: &Session, Draft { mut entry, saved_key }: Draft) -> Result<(), SlashError> {
        let lock = cxagent_os::EditLock::acquire([&self.0.config_file]);
        entry.name = self.free_name(&entry.name);
        let is_first = self.0.entries().is_empty();
        self.0.add(entry.clone());

        let ProviderConfig { kind, model, base_url, .. } = &entry.config;
        let mut saved = json!({"kind": kind.name(), "model": model, "baseUrl": base_url, "apiKey": saved_key});
        saved.as_object_mut().into_iter().for_each(|fields| fields.retain(|_, value| !value.is_null() && value != ""));
        let key = ["providers", &entry.name];
        let mut changes: Vec<(&[&str], _)> = vec![(&key, Some(saved))];
        changes.extend(is_first.then(|| (&["defaultProvider"][..], Some(Value::from(entry.name.as_str())))));
        let stored = config::save(&self.0.config_file, &changes);
        drop(lock);

        commands::switch(session, self.0.connect_entry(&entry, None)?).await;
        stored?;
        let (file, model) = (self.0.config_file.display(), session.agent().model().model);
        session.passing_notice(Level::Info, format!("{model} answered. It is saved as '{}' in {file}.", entry.name));
        Ok(())
    }
}

impl From<Discovered> for Draft {
    fn from(found: Discovered) -> Self {
        let saved_key = found.key_variable.map(|name| format!("${{{name}}}"));
        Self { entry: ProviderEntry::new(found.name, found.config), saved_key }
    }
}

fn menu(found: &[Discovered], offers_local: bool, trouble: &str) -> Picker {
    let in_section = |mut item: Item, section: &str| {
        item.section = section.into();
        item
    };
    let found_item = |(index, found): (usize, &Discovered)| {
        let label = format!("{} {}", found.name, found.config.model);
        in_section(Item::new(index.to_string(), label.trim(), &found.source), "Found on this machine")
    };
    let mut items: Vec<_> = found.iter().enumerate().map(found_item).collect();
    let local = Item::new("local", "Run a model on this machine", "no account or key; asks before it downloads");
    items.extend(offers_local.then(|| in_section(local, "Other")));
    items.push(in_section(Item::new("endpoint", "Enter an endpoint or key", "a hosted API, or any server"), "Other"));
    items.push(in_section(Item::new("again", "Look again", "after starting llama.cpp, Ollama or LM Studio"), "Other"));
    let mut picker = Picker::new("Choose a model", items);
    picker.hint = match trouble {
        "" if found.is_empty() => "No key variable and no local server was found.".into(),
        "" => "It is tested with one short request, then saved.".into(),
        trouble => trouble.into(),
    };
    picker
}

/// `typed` keeps the answers for another try.
async fn ask_endpoint(session: &Session, typed: &mut ProviderConfig) -> Option<Draft> {
    let api = Field::new(FieldKind::Single, "API", "Which API does it speak?").initial(typed.kind.name());
    let address =
        Field::new(FieldKind::Text, "Address", "Its address, such as http://localhost:8080 (empty: the API's own)");
    let fields = vec![
        KINDS.iter().fold(api, |field, (kind, users)| field.option(kind.name(), *users)),
        address.initial(typed.base_url.clone().unwrap_or_default()),
        Field::new(FieldKind::Secret, "Key", "Its API key (empty: none)"),
    ];
    let note = Block::Text("A key is saved in your config file, which only you can read.".into());
    let answers = session.form(Form::new("Add an endpoint", fields).intro(note)).await?;
    let answer = |index: usize| Some(answers[index].concat().trim().to_owned()).filter(|text| !text.is_empty());
    typed.kind = answer(0)?.parse().ok()?;
    (typed.base_url, typed.api_key) = (answer(1), answer(2));
    Some(Draft { entry: ProviderEntry::new(name_for(typed), typed.clone()), saved_key: answer(2) })
}

/// `local` for this machine, else the telling part of the host's name.
fn name_for(config: &ProviderConfig) -> String {
    let Some(url) = &config.base_url else { return config.kind.name().split('-').next().unwrap_or_default().into() };
    let host = url.rsplit("://").next().unwrap_or_default().split(['/', ':']).next().unwrap_or_default();
    let label = host.rsplit('.').nth(1).unwrap_or(host);
    let is_named = label != "localhost" && label.starts_with(|c: char| c.is_ascii_alphabetic());
    if is_named { label.into() } else { "local".into() }
}

/// Gives the provider that answered; `None` if the user backed out.
async fn choose_model_and_test(
    models: &Models,
    session: &Session,
    entry: &mut ProviderEntry,
) -> Result<Option<Arc<dyn Provider>>, String> {
    let untested = models.connect_entry(entry, None)?;
    if entry.config.kind == Kind::Local {
        match local::start(session, &untested.info(), models.allow_download).await {
            Err(StartError::NotAgreed(_)) => return Ok(None),
            started => started.map_err(|error| error.to_string())?,
        }
    } else {
        let Some(model) = choose_model(session, entry).await else { return Ok(None) };
        entry.config.model = model.trim().into();
    }
    let mut trial = entry.clone();
    trial.config.max_retries = Some(0);
    let (provider, question) = (models.connect_entry(&trial, None)?, [Message::user("Reply with the word OK.")]);
    let mut request = Request::new("You are being tested.", &question);
    request.max_output = Some(16);
    session.working(format!("Testing {}", provider.info().model), None);
    provider.prepare().await;
    let reply = tokio::time::timeout(TEST_PATIENCE, provider.complete(request, &|_| {})).await;
    reply.map_err(|_| "the model did not answer within two minutes.")?.map_err(|error| error.to_string())?;
    Ok(Some(provider))
}

async fn choose_model(session: &Session, entry: &ProviderEntry) -> Option<String> {
    session.working("Asking the server for its models", None);
    let listed = cxagent_providers::list_models(&entry.config).await;
    match listed.as_deref().unwrap_or_default() {
        [only] => Some(only.clone()),
        [] => {
            let field = Field::new(FieldKind::Text, "Model", "The model's id").initial(&entry.config.model);
            let why = listed.as_ref().err().map_or("The server lists no models.".into(), ToString::to_string);
            session.form(Form::new("Model", vec![field]).intro(Block::Text(why))).await.map(|values| values[0].concat())
        }
        several => {
            let mut picker = Picker::new("Model", several.iter().map(|id| Item::new(id, id, "")).collect());
            picker.selected = Some(entry.config.model.clone());
            session.pick(picker).await.map(|(id, _)| id)
        }
    }
}
