//! The first-run set-up, `/setup` and `/login`: choose a provider, answer its questions, test it, save it.

mod draft;
mod questions;

use std::sync::Arc;

use agent_core::text::nearest;
use agent_core::{Extension, Item, Level, Picker, Session, SlashCommand, SlashError, SlashSpec, Suggestion};
use async_trait::async_trait;
use cxagent_providers::{Discovered, Kind, Preset, ToolTest};
use draft::{Draft, Key};
use questions::{Interview, Step};
use serde_json::Value;

use super::{Models, commands, variable};
use crate::config::{self, Config, ProviderEntry};

pub(super) struct Setup(pub(super) Arc<Models>);

#[async_trait]
impl Extension for Setup {
    async fn opened(&self, session: &Session) {
        let agent = session.agent();
        tokio::select! {
            result = self.run(session, "") => if let Err(error) = result {
                session.passing_notice(Level::Error, error.to_string());
            },
            () = agent.stopped() => session.passing_notice(Level::Warning, "Stopped. /setup starts it again."),
        }
    }
}

#[async_trait]
impl SlashCommand for Setup {
    fn spec(&self) -> SlashSpec {
        SlashSpec::new("setup", "", "Add a model: test it and save it")
    }

    async fn run(&self, session: &Session, _: &str) -> Result<(), SlashError> {
        let models = &*self.0;
        let mut problem = String::new();
        // What was typed for an endpoint is kept for another try.
        let mut endpoint = Draft::endpoint();
        let offers_local = !models.entries().iter().any(|entry| entry.config.kind == Kind::Local);
        loop {
            let found = cxagent_providers::discover(&variable).await;
            let Some((choice, _)) = session.pick(menu(&found, offers_local, &problem)).await else {
                if models.entries().is_empty() {
                    session.passing_notice(Level::Warning, "There is no model yet. Use /setup when you have one.");
                }
                return Ok(());
            };
            let found = choice.parse().ok().and_then(|index: usize| found.into_iter().nth(index));
            let (mut draft, first) = match (found, Preset::named(&choice)) {
                (Some(found), _) => (Draft::found(found), Step::Model),
                (None, Some(preset)) => Draft::preset(preset),
                (None, None) if choice == "endpoint" => (endpoint.clone(), Step::Api),
                (None, None) if choice == "local" => (Draft::local(models.local_entry()), Step::Test),
                (None, None) => continue,
            };
            // Holding it keeps a local model's server running.
            let _held = (draft.config.kind == Kind::Local).then(|| models.connect_entry(&draft.entry(), None));
            match Interview::new(models, session, &mut draft).run(first).await {
                Ok(test) => return keep(models, session, draft, test, None).await,
                Err(unsolved) => problem = unsolved,
            }
            if choice == "endpoint" {
                endpoint = draft;
            }
        }
    }
}

pub(super) struct LoginCommand(pub(super) Arc<Models>);

fn services() -> impl Iterator<Item = &'static Preset> {
    Preset::all().iter().filter(|preset| !preset.is_self_hosted())
}

#[async_trait]
impl SlashCommand for LoginCommand {
    fn spec(&self) -> SlashSpec {
        SlashSpec::new("login", "[provider]", "Sign in to a provider, or give its API key")
    }

    fn gives_way(&self) -> bool {
        true
    }

    async fn run(&self, session: &Session, typed: &str) -> Result<(), SlashError> {
        let name = match typed {
            "" if !session.is_attended() => return Err("Name the provider, as in /login openrouter.".into()),
            "" => {
                let picker = Picker::new("Sign in to", services().map(preset_item).collect());
                let Some((name, _)) = session.pick(picker).await else { return Ok(()) };
                name
            }
            typed => typed.to_owned(),
        };
        let preset = Preset::named(&name).filter(|preset| !preset.is_self_hosted()).ok_or_else(|| {
            let near = nearest(&name, services().map(|preset| preset.name));
            let hint = near.map_or("/login lists them.".into(), |near| format!("Did you mean {near}?"));
            format!("No service is named '{name}'. {hint}")
        })?;
        if !preset.has_sign_in && !session.is_attended() {
            let variable = preset.key_variables.first().unwrap_or(&"its key variable");
            return Err(format!("{} has no sign-in for other programs. Set {variable}.", preset.title).into());
        }
        let (mut draft, first) = Draft::preset(preset);
        // Signing in again renews the key of the entry that is there.
        let is_it = |entry: &ProviderEntry| entry.config.service() == Some(preset);
        let saved = saved_entries(&self.0).into_iter().find(is_it);
        if let Some(entry) = &saved {
            draft.config = entry.config.clone();
        }
        let needs_address =
            first == Step::Address && draft.config.base_url.as_ref().is_none_or(|url| !url.contains("://"));
        let first = match (needs_address, preset.has_sign_in) {
            (true, _) => Step::Address,
            (false, true) => Step::SignIn,
            (false, false) => Step::Key,
        };
        match Interview::new(&self.0, session, &mut draft).run(first).await {
            Ok(test) => keep(&self.0, session, draft, test, saved.map(|entry| entry.name)).await,
            Err(problem) if problem.is_empty() => Ok(()),
            Err(problem) => Err(problem.into()),
        }
    }

    async fn complete(&self, _: &Session, typed: &str) -> Vec<Suggestion> {
        let matching = services().filter(|preset| preset.name.starts_with(&typed.to_lowercase()));
        matching.map(|preset| Suggestion::new(preset.name, preset.title)).collect()
    }
}

/// Another process may have saved a provider since this session read the config.
fn saved_entries(models: &Models) -> Vec<ProviderEntry> {
    Config::load(&models.config_file, &models.config_file).map_or_else(|_| models.entries(), |config| config.providers)
}

/// Saves it as a new entry, or in the one that it `renews`. The model is used even if it cannot be saved.
async fn keep(
    models: &Models,
    session: &Session,
    mut draft: Draft,
    test: ToolTest,
    renews: Option<String>,
) -> Result<(), SlashError> {
    let lock = cxagent_os::EditLock::acquire([&models.config_file]);
    let saved = saved_entries(models);
    let stored = if let Some(name) = renews {
        draft.name = name;
        let fields = draft.saved();
        let paths = ["model", "baseUrl", "apiKey", "apiKeyCommand"].map(|field| ["providers", &draft.name, field]);
        let before = saved.iter().find(|entry| entry.name == draft.name).map(|entry| &entry.config);
        let has_changed = |path: &&[&str; 3]| match path[2] {
            "model" => before.is_none_or(|before| before.model != draft.config.model),
            "baseUrl" => before.is_none_or(|before| before.base_url != draft.config.base_url),
            _ => draft.key != Key::Unchanged,
        };
        let changes: Vec<_> =
            paths.iter().filter(has_changed).map(|path| (&path[..], fields.get(path[2]).cloned())).collect();
        config::save(&models.config_file, &changes)
    } else {
        let mut names =
            std::iter::once(draft.name.clone()).chain((2..).map(|number| format!("{}{number}", draft.name)));
        let free = names.find(|name| !saved.iter().any(|other| other.name.eq_ignore_ascii_case(name)));
        draft.name = free.unwrap_or_default();
        let key = ["providers", &draft.name];
        let mut changes: Vec<(&[&str], _)> = vec![(&key, Some(draft.saved()))];
        changes.extend(saved.is_empty().then(|| (&["defaultProvider"][..], Some(Value::from(draft.name.as_str())))));
        config::save(&models.config_file, &changes)
    };
    drop(lock);

    let fallback = saved.into_iter().find(|entry| entry.name == draft.name).and_then(|entry| entry.fallback);
    models.add(ProviderEntry { fallback, ..draft.entry() });
    commands::switch(models, session, models.connect(&draft.name, None)?).await;
    stored?;
    let (file, model) = (models.config_file.display(), session.agent().model().model);
    let did = if test == ToolTest::Passed { "answered and called a tool" } else { "answered" };
    session.passing_notice(Level::Info, format!("{model} {did}. It is saved as '{}' in {file}.", draft.name));
    if test == ToolTest::NoCall {
        let text = "It did not call the test tool. If it cannot edit files, choose another model with /model.";
        session.passing_notice(Level::Warning, text);
    }
    Ok(())
}

fn preset_item(preset: &Preset) -> Item {
    let needs = match (preset.key_command, preset.key_variables.first()) {
        _ if preset.has_sign_in => "sign in with your browser, or give an API key".into(),
        (Some(command), _) => format!("uses {command}"),
        (None, Some(variable)) => format!("needs an API key ({variable})"),
        (None, None) => "a server that you run".into(),
    };
    Item::new(preset.name, preset.title, needs)
}

fn menu(found: &[Discovered], offers_local: bool, problem: &str) -> Picker {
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
    let endpoint = Item::new("endpoint", "Enter an endpoint", "the address of any server or gateway");
    let again = Item::new("again", "Look again", "after starting llama.cpp, Ollama, LM Studio or vLLM");
    let own = offers_local.then_some(local).into_iter().chain([endpoint, again]);
    items.extend(own.map(|item| in_section(item, "Your own")));
    items.extend(Preset::all().iter().map(|preset| in_section(preset_item(preset), "Providers")));
    let mut picker = Picker::new("Choose a model", items);
    picker.hint = match problem {
        "" if found.is_empty() => "No API key (such as ANTHROPIC_API_KEY) and no local server was found.".into(),
        "" => "cxagent tests your choice with one tool call, and then saves it.".into(),
        problem => problem.into(),
    };
    picker
}
