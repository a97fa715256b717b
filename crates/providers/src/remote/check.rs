//! Checks of a config, for a set-up: each failure names the setting to correct.

use std::sync::Arc;
use std::time::Duration;

use agent_core::{Message, Part, Provider, Reply, Request, Role, ToolResult, ToolSpec};
use serde_json::json;

use super::{Remote, explain};
use crate::failure::{Cause, Failure};
use crate::http::Endpoint;
use crate::presets::List;
use crate::{ConfigError, Kind, ModelCard, ProviderConfig, choice, probe};

const TOOL: &str = "get_time";
/// A model may reason before it calls.
const TEST_TOKENS: u64 = 1024;
const GUIDED_TEST_TOKENS: u64 = 16;

/// The part of a config that a failure points to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Setting {
    /// The base URL.
    Address,
    /// The key, or its account.
    Key,
    /// The model.
    Model,
    /// The server is there, and lacks the route: the address, or the API.
    Route,
}

impl Setting {
    pub(super) fn at_fault(failure: &Failure) -> Self {
        match failure {
            Failure::Unreachable(_) | Failure::Fatal(_) => Self::Address,
            Failure::NoKey(_) => Self::Key,
            Failure::Refused(refusal) => match refusal.cause() {
                Cause::Key | Cause::Quota => Self::Key,
                // Gemini and xAI answer 400 to a wrong key.
                _ if refusal.says(&["api key", "api_key"]) => Self::Key,
                _ if matches!(refusal.status, Some(404 | 405)) && !refusal.says(&["model", "deployment"]) => {
                    Self::Route
                }
                _ => Self::Model,
            },
            Failure::Broken(_) | Failure::Silent(_) | Failure::BadOutput(_) => Self::Model,
        }
    }
}

/// Why a check failed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
#[non_exhaustive]
pub struct Fault {
    /// What to correct.
    pub setting: Setting,
    /// What happened.
    pub message: String,
}

impl From<ConfigError> for Fault {
    fn from(error: ConfigError) -> Self {
        let setting = match error.field() {
            "baseUrl" => Setting::Address,
            "apiKey" => Setting::Key,
            _ => Setting::Model,
        };
        Self { setting, message: error.to_string() }
    }
}

/// The models for conversation that the server lists, with what it and the catalog say about them, and the one that
/// would be picked. For a service that has no such list they are the catalog's, and nothing is sent.
pub async fn describe_models(
    config: &ProviderConfig,
    patience: Duration,
) -> Result<(Vec<ModelCard>, Option<String>), Fault> {
    let endpoint = Endpoint::new(config)?;
    let (preset, catalog) = (endpoint.preset, &config.catalog);
    if let Some(preset) = preset.filter(|preset| preset.model_list == List::Nothing) {
        return Ok((catalog.models(preset), Some(preset.default_model.into())));
    }
    let entries = probe::entries(&endpoint, config.kind, patience).await.map_err(|failure| {
        let is_refused = matches!(failure, Failure::Refused(_));
        let setting = match Setting::at_fault(&failure) {
            // A restricted key may use a model and still not list them.
            _ if matches!(&failure, Failure::Refused(refusal) if refusal.status == Some(403)) => Setting::Route,
            // No model was named, so the route is what the server lacks.
            Setting::Model if is_refused => Setting::Route,
            Setting::Model => Setting::Address,
            setting => setting,
        };
        Fault { setting, message: explain(&endpoint, &failure) }
    })?;
    let describe = |card: ModelCard| {
        let known = catalog.find(preset, &card.id);
        card.or(known)
    };
    let cards = entries.iter().filter(|entry| choice::is_for_chat(entry)).map(probe::card_of).map(describe).collect();
    Ok((cards, choice::choose(&entries, preset, catalog).map(String::from)))
}

/// How a model did when it was asked to call a tool.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ToolTest {
    /// It made the call, and the server took the result.
    Passed,
    /// The server took the tool, and the model answered without calling it.
    NoCall,
    /// It answered. It is guided, so it need not call tools.
    Guided,
}

/// Asks the model to call a tool, and sends the result back.
pub async fn test_model(config: &ProviderConfig) -> Result<ToolTest, Fault> {
    let remote = (config.kind != Kind::Local).then(|| Remote::new("test", config)).transpose()?.map(Arc::new);
    let provider: Arc<dyn Provider> = match &remote {
        Some(remote) => remote.clone(),
        None => crate::connect("test", config)?,
    };
    provider.prepare().await;
    let tester = Tester { remote: remote.as_deref(), provider: &*provider };
    if provider.info().guided {
        tester.ask(&[Message::user("Reply with the word OK.")], &[], GUIDED_TEST_TOKENS).await?;
        return Ok(ToolTest::Guided);
    }
    let schema = json!({ "type": "object", "required": ["city"], "properties": { "city": { "type": "string" } } });
    let tools = [ToolSpec::new(TOOL, "Tell the time in a city.", schema)];
    let question = Message::user(format!("Call {TOOL} for Paris."));
    let mut reply = tester.ask(std::slice::from_ref(&question), &tools, TEST_TOKENS).await?;
    let mut results = Vec::new();
    for part in &mut reply.parts {
        let Part::Call(call) = part else { continue };
        if call.id.is_empty() {
            call.id = format!("call_{}", results.len());
        }
        results.push(Part::Result(ToolResult::new(&call.id, "12:00")));
    }
    if results.is_empty() {
        return Ok(ToolTest::NoCall);
    }
    let history = [question, Message::new(Role::Assistant, reply.parts), Message::new(Role::Tool, results)];
    tester.ask(&history, &tools, TEST_TOKENS).await.map(|_| ToolTest::Passed)
}

struct Tester<'a> {
    /// The same as `provider`, unless that runs a model on this machine.
    remote: Option<&'a Remote>,
    provider: &'a dyn Provider,
}

impl Tester<'_> {
    async fn ask(&self, messages: &[Message], tools: &[ToolSpec], tokens: u64) -> Result<Reply, Fault> {
        let mut request = Request::new("You are being tested.", messages);
        (request.tools, request.max_output) = (tools, Some(tokens));
        let reply = match self.remote {
            Some(remote) => remote.send(request, None, &|_| {}).await.map_err(|it| (it.setting, it.error)),
            None => self.provider.complete(request, &|_| {}).await.map_err(|error| (Setting::Model, error)),
        };
        reply.map_err(|(setting, error)| Fault { setting, message: error.to_string() })
    }
}
