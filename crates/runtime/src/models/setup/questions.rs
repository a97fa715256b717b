//! The set-up's questions. Each answer is checked when it is given, and a failure leads back to the one at fault.

use std::collections::HashSet;
use std::time::Duration;

use agent_core::{Block, Field, FieldKind, Form, Item, Level, Picker, Session};
use cxagent_providers::local::StartError;
use cxagent_providers::{Fault, Kind, ModelCard, Setting, SignIn, ToolTest};

use super::draft::Draft;
use crate::models::listing::{price_text, summary};
use crate::models::{Models, local};

const LIST_TIMEOUT: Duration = Duration::from_secs(10);
/// A local server may have to load its model first.
const TEST_TIMEOUT: Duration = Duration::from_secs(120);
const KINDS: [(Kind, &str); 4] = [
    (Kind::OpenAiCompatible, "llama.cpp, LM Studio, vLLM, LiteLLM and most others"),
    (Kind::Ollama, "Ollama's own API"),
    (Kind::Anthropic, "Anthropic's Messages API"),
    (Kind::OpenAiResponses, "OpenAI's Responses API"),
];

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Step {
    Api,
    Address,
    Key,
    SignIn,
    Model,
    Test,
}

pub(super) struct Interview<'a> {
    models: &'a Models,
    session: &'a Session,
    draft: &'a mut Draft,
    /// Why the next question is asked again.
    problem: String,
    /// These are not asked again unless they are at fault.
    answered: HashSet<Step>,
    /// The server listed its models without a key.
    is_open: bool,
}

impl<'a> Interview<'a> {
    pub(super) fn new(models: &'a Models, session: &'a Session, draft: &'a mut Draft) -> Self {
        Self { models, session, draft, problem: String::new(), answered: HashSet::new(), is_open: false }
    }

    /// Asks until the model has passed its test. If the user gives up, the error is the last problem, if any.
    pub(super) async fn run(mut self, mut step: Step) -> Result<ToolTest, String> {
        loop {
            let next = match step {
                Step::Api => self.ask_api().await,
                Step::Address => self.ask_address().await,
                Step::Key => self.ask_key().await,
                Step::SignIn => self.sign_in().await,
                Step::Model => self.ask_model().await,
                Step::Test => match self.test().await {
                    Ok(test) => return Ok(test),
                    Err(next) => next,
                },
            };
            let Some(next) = next else { return Err(self.problem) };
            step = next;
        }
    }

    /// `step` has a good answer. Gives the first one after it that has none.
    fn after(&mut self, step: Step) -> Option<Step> {
        self.problem.clear();
        self.answered.insert(step);
        let config = &self.draft.config;
        let needs_no_key = config.api_key.is_some()
            || config.key_command.is_some()
            || (self.is_open && self.draft.preset.is_some_and(|preset| preset.is_self_hosted()));
        let later = [Step::Api, Step::Address, Step::Key, Step::Model].into_iter().skip_while(|it| *it != step);
        let mut open = later.filter(|it| !(self.answered.contains(it) || (*it == Step::Key && needs_no_key)));
        Some(open.next().unwrap_or(Step::Test))
    }

    /// Goes back to the question that `fault` is about.
    fn back_to(&mut self, fault: Fault) -> Option<Step> {
        // The lines after the first are advice about the config file.
        let said = fault.message.lines().next().unwrap_or_default().replace("`baseUrl`", "the address");
        let said = said.replace(" and `kind`", "");
        let (step, what) = match fault.setting {
            Setting::Key => (Step::Key, "The API key did not work."),
            Setting::Route if self.draft.preset.is_none() => (Step::Api, "The server does not have this API there."),
            Setting::Address | Setting::Route => (Step::Address, "The address did not work."),
            _ => (Step::Model, "The model did not pass the test."),
        };
        if step == Step::Api {
            self.answered.remove(&Step::Address);
        }
        self.problem = format!("{what} {said}");
        self.session.is_attended().then_some(step)
    }

    async fn ask(&self, field: Field, note: &str) -> Option<String> {
        let title = self.draft.preset.map_or("Add an endpoint".into(), |preset| format!("Add {}", preset.title));
        let mut form = Form::new(title, vec![field]);
        let intro = [&self.problem, note].into_iter().filter(|text| !text.is_empty());
        form.intro.extend(intro.map(|text| Block::Text(text.into())));
        Some(self.session.form(form).await?.concat().concat().trim().to_owned())
    }

    async fn list(&self) -> Result<(Vec<ModelCard>, Option<String>), Fault> {
        self.session.working("Asking the server for its models", None);
        cxagent_providers::describe_models(&self.models.completed(&self.draft.config), LIST_TIMEOUT).await
    }

    async fn ask_api(&mut self) -> Option<Step> {
        let field =
            Field::new(FieldKind::Single, "API", "Which API does it speak?").initial(self.draft.config.kind.name());
        let field = KINDS.iter().fold(field, |field, (kind, users)| field.option(kind.name(), *users));
        self.draft.config.kind = self.ask(field, "").await?.parse().ok()?;
        self.after(Step::Api)
    }

    async fn ask_address(&mut self) -> Option<Step> {
        let question = match self.draft.preset {
            Some(preset) => format!("Its address, such as {}", preset.base_url),
            None => {
                format!("Its address, such as 127.0.0.1:8080 (empty: {})", self.draft.config.kind.default_base_url())
            }
        };
        let known = self.draft.config.base_url.clone().filter(|url| url.contains("://"));
        let typed =
            self.ask(Field::new(FieldKind::Text, "Address", question).initial(known.unwrap_or_default()), "").await?;
        // An empty address is the API's own, where another service's key must not go.
        if typed.is_empty() && self.draft.preset.is_some() {
            self.problem = "The address cannot be empty.".into();
            return Some(Step::Address);
        }
        self.draft.set_address(&typed);
        let listed = self.list().await;
        self.is_open = listed.is_ok() || listed.as_ref().is_err_and(|fault| fault.setting == Setting::Route);
        match listed {
            Err(fault) if fault.setting == Setting::Address => self.back_to(fault),
            _ => self.after(Step::Address),
        }
    }

    async fn ask_key(&mut self) -> Option<Step> {
        let has_sign_in = self.draft.preset.is_some_and(|preset| preset.has_sign_in);
        let is_optional = self.is_open && self.draft.config.service().is_none_or(|preset| preset.is_self_hosted());
        let question = match (has_sign_in, is_optional) {
            (true, _) => "Its API key (empty: sign in with your browser)",
            (false, true) => "Its API key (empty: none)",
            (false, false) => "Its API key",
        };
        let note = "The key is saved in your config file, which only you can read.";
        let typed = self.ask(Field::new(FieldKind::Secret, "Key", question), note).await;
        // An editor cannot ask for a secret, and a server that needs none can do without.
        let key = typed.or_else(|| (is_optional && self.problem.is_empty()).then(String::new))?;
        if !key.is_empty() {
            self.draft.set_key(&key);
        } else if has_sign_in {
            return Some(Step::SignIn);
        } else if self.draft.preset.is_some_and(|preset| !preset.is_self_hosted()) {
            self.problem = "This service needs an API key.".into();
            return Some(Step::Key);
        } else {
            self.draft.config.api_key = None;
        }
        match self.list().await {
            Err(fault) if matches!(fault.setting, Setting::Key | Setting::Address) => self.back_to(fault),
            _ => self.after(Step::Key),
        }
    }

    async fn sign_in(&mut self) -> Option<Step> {
        match self.key_from_browser().await {
            Ok(key) => {
                self.draft.set_key(&key?);
                self.after(Step::Key)
            }
            Err(problem) => {
                self.problem = problem;
                self.session.is_attended().then_some(Step::Key)
            }
        }
    }

    async fn key_from_browser(&self) -> Result<Option<String>, String> {
        let sign_in = SignIn::start(&self.draft.config).await?;
        let page = sign_in.page();
        let opened = self.models.keys.spawner().open_browser(page);
        let text = if opened {
            format!("Sign in with your browser. If it did not open, go to {page}")
        } else {
            format!("Sign in at {page}")
        };
        self.session.passing_notice(Level::Info, text);
        let pasted = async {
            if !self.session.is_attended() {
                return std::future::pending().await;
            }
            let question = "If the browser is on another machine, paste the address that it ends on";
            self.ask(Field::new(FieldKind::Text, "Address", question), "Waiting for the browser.").await
        };
        sign_in.finish(pasted).await
    }

    async fn ask_model(&mut self) -> Option<Step> {
        let (cards, best) = match self.list().await {
            Err(fault) if matches!(fault.setting, Setting::Key | Setting::Address) => return self.back_to(fault),
            listed => listed.unwrap_or_else(|_| {
                let service = self.draft.config.service();
                let known = service.map(|preset| agent_core::lock(&self.models.catalog).models(preset));
                (known.unwrap_or_default(), service.map(|preset| preset.default_model.into()))
            }),
        };
        let chosen = Some(self.draft.config.model.clone()).filter(|model| !model.is_empty());
        let usual = chosen.or(best).unwrap_or_default();
        self.draft.config.model = match &cards[..] {
            [only] if self.problem.is_empty() => only.id.clone(),
            _ if !self.session.is_attended() => usual,
            [] | [_] => self.type_model(&usual).await?,
            several => match self.session.pick(self.model_picker(several, &usual)).await?.0 {
                other if other.is_empty() => self.type_model(&usual).await?,
                id => id,
            },
        };
        self.after(Step::Model)
    }

    async fn type_model(&self, usual: &str) -> Option<String> {
        self.ask(Field::new(FieldKind::Text, "Model", "The model's id").initial(usual), "").await
    }

    fn model_picker(&self, cards: &[ModelCard], usual: &str) -> Picker {
        let item = |card: &ModelCard| {
            Item::new(&card.id, &card.id, summary(card.window, &card.price.map(price_text).unwrap_or_default()))
        };
        let other = Item::new("", "Another model", "type its id, or the name of your deployment");
        let mut picker = Picker::new("Model", cards.iter().map(item).chain([other]).collect());
        picker.selected = Some(usual.into());
        picker.hint = match self.problem.as_str() {
            "" if cards.iter().any(|card| card.price.is_some()) => "Prices are per million tokens, in/out.".into(),
            problem => problem.into(),
        };
        picker
    }

    /// The error is the question to go back to.
    async fn test(&mut self) -> Result<ToolTest, Option<Step>> {
        let is_local = self.draft.config.kind == Kind::Local;
        if is_local && let Err(problem) = self.start_local().await {
            self.problem = problem;
            return Err(None);
        }
        let mut config = self.models.completed(&self.draft.config);
        config.max_retries = Some(1);
        self.session.working(format!("Testing {}", if is_local { "the model" } else { &config.model }), None);
        match tokio::time::timeout(TEST_TIMEOUT, cxagent_providers::test_model(&config)).await {
            Ok(Ok(test)) => Ok(test),
            Ok(Err(fault)) => Err(self.back_to(fault).filter(|_| !is_local)),
            Err(_) => {
                self.problem = "The model did not answer within two minutes.".into();
                Err(Some(Step::Model).filter(|_| !is_local && self.session.is_attended()))
            }
        }
    }

    async fn start_local(&self) -> Result<(), String> {
        let model = self.models.connect_entry(&self.draft.entry(), None)?;
        local::start(self.session, &model.info(), self.models.allow_download).await.map_err(|error| match error {
            StartError::NotAgreed(_) => String::new(),
            error => format!("The model did not start. {error}"),
        })
    }
}
