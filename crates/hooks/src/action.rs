//! The hooks that are no command. Each answers with what a command would have printed.

use std::fmt::Debug;
use std::sync::Arc;

use agent_core::text::headline;
use agent_core::{Agent, Authority, async_trait};
use cxagent_net::{ClientBuilder, Redirects, cause};
use serde_json::{Value, json};
use url::Url;

use crate::HookEvent;

const LARGEST_ANSWER: usize = 1 << 20;
const JUDGE: &str = "You judge an event in a coding agent's work by the instructions that you are given. Answer only \
with JSON: {\"ok\": true}, or {\"ok\": false, \"reason\": \"why not\"}.";

/// Code of the program that drives the session, as a hook.
#[async_trait]
pub trait Callback: Debug + Send + Sync {
    /// Gets the event, and gives the JSON that a command would print.
    async fn call(&self, event: &Value) -> Result<Value, String>;
}

/// What a hook does with its event.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub enum Action {
    /// Runs its `command`.
    #[default]
    Command,
    /// Posts the event to the address in its `command`, with these headers.
    Http(Vec<(String, String)>),
    /// Asks the model the question in its `command`.
    Prompt {
        /// After a no to a call, the turn goes on.
        continues: bool,
    },
    /// Calls the tool that its `command` names with these arguments, in which `${a.b}` is a field of the event.
    Tool(Value),
    /// Calls back.
    Callback(Arc<dyn Callback>),
    /// It is of a type that cannot run here. A call that it would guard asks the user instead.
    Unsupported,
}

impl Action {
    pub(crate) async fn answer(&self, agent: &Agent, hook: &crate::Hook, event: &Value) -> Result<String, String> {
        match self {
            Self::Http(headers) => post(&hook.command, headers, event).await,
            Self::Prompt { continues } => judge(agent, &hook.command, event, hook.event, *continues).await,
            Self::Tool(arguments) => {
                let output = agent.run_tool(&hook.command, filled(arguments, event), Authority::User).await;
                if output.failed { Err(headline(&output.text, 300)) } else { Ok(output.text) }
            }
            Self::Callback(callback) => callback.call(event).await.map(|answer| answer.to_string()),
            Self::Unsupported if hook.event == HookEvent::PreToolUse && !hook.blocks_on_failure => {
                let reason = format!("the {hook} cannot run here, so you decide");
                Ok(json!({"permissionDecision": "ask", "permissionDecisionReason": reason}).to_string())
            }
            Self::Command | Self::Unsupported => Err("hooks of its type do not run here".into()),
        }
    }
}

async fn post(address: &str, headers: &[(String, String)], event: &Value) -> Result<String, String> {
    let url = Url::parse(address).map_err(|error| format!("its url is not valid: {error}"))?;
    let client = ClientBuilder::new(&url).redirects(Redirects::SameOrigin).build().map_err(|error| cause(&error))?;
    let request =
        headers.iter().fold(client.post(url).json(event), |request, (name, value)| request.header(name, value));
    let mut response = request.send().await.map_err(|error| cause(&error.without_url()))?;
    if !response.status().is_success() {
        return Err(format!("the server answered {}", response.status()));
    }
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(|error| cause(&error.without_url()))? {
        body.extend(chunk);
        if body.len() > LARGEST_ANSWER {
            return Err("its answer is over 1 MiB".into());
        }
    }
    Ok(String::from_utf8_lossy(&body).into())
}

async fn judge(
    agent: &Agent,
    prompt: &str,
    event: &Value,
    moment: HookEvent,
    continues: bool,
) -> Result<String, String> {
    let question = if prompt.contains("$ARGUMENTS") {
        prompt.replace("$ARGUMENTS", &event.to_string())
    } else {
        format!("{prompt}\n\n{event}")
    };
    let answer = agent.ask_afresh(JUDGE, &question).await.map_err(|error| error.to_string())?;
    let object = answer.find('{').zip(answer.rfind('}')).and_then(|(start, end)| answer.get(start..=end));
    let verdict: Value = object.and_then(|object| serde_json::from_str(object).ok()).unwrap_or_default();
    let is_stop = matches!(moment, HookEvent::Stop | HookEvent::SubagentStop);
    match verdict["ok"].as_bool() {
        None => Err(format!("the model answered: {}", headline(&answer, 200))),
        Some(true) => Ok("{}".into()),
        Some(false) if is_stop && verdict["impossible"] == true => Ok("{}".into()),
        Some(false) => {
            let goes_on = continues || !matches!(moment, HookEvent::PreToolUse | HookEvent::PostToolUse);
            let reason = &verdict["reason"];
            Ok(json!({"decision": "block", "reason": reason, "continue": goes_on, "stopReason": reason}).to_string())
        }
    }
}

/// What is filled in is not searched again.
fn filled(template: &Value, event: &Value) -> Value {
    match template {
        Value::String(text) => {
            let mut pieces = text.split("${");
            let mut filled = pieces.next().unwrap_or_default().to_owned();
            for piece in pieces {
                let (path, rest) = piece.split_once('}').unwrap_or((piece, ""));
                match path.split('.').fold(event, |value, key| &value[key]) {
                    Value::String(value) => filled += value,
                    Value::Null => {}
                    value => filled += &value.to_string(),
                }
                filled += rest;
            }
            filled.into()
        }
        Value::Array(items) => items.iter().map(|item| filled(item, event)).collect(),
        Value::Object(fields) => fields.iter().map(|(key, value)| (key.clone(), filled(value, event))).collect(),
        other => other.clone(),
    }
}
