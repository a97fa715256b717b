//! A program that drives a session and takes part in it, as the Claude Agent SDK does: it answers permission questions,
//! and its own functions are hooks and MCP servers. The requests are those of that SDK's control protocol.

use std::collections::HashMap;
use std::fmt::Debug;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use agent_core::{
    Advice, Answer, CallContext, Extension, Intent, Level, Permission, Session, SessionBuilder, ToolOutput, lock,
};
use async_trait::async_trait;
use cxagent_hooks::{Action, Callback, Hook, as_claude_code_call, updated_arguments};
use cxagent_permissions::{Policy, Rule, Rules};
use serde_json::{Value, json};

use crate::Error;
use crate::start::Parts;

/// The way to the program.
#[async_trait]
pub trait Controller: Debug + Send + Sync {
    /// Sends a request with a `subtype`, and gives the program's response. Dropping the future withdraws it.
    async fn request(&self, request: Value) -> Result<Value, String>;
}

/// The program, and how it takes part.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Control {
    /// The way to it.
    pub controller: Arc<dyn Controller>,
    /// It answers where the user would be asked.
    pub answers_permissions: bool,
    /// Its hooks, as its `initialize` request lists them.
    pub hooks: Value,
}

impl Control {
    /// A program with no hooks, that answers no questions.
    pub fn new(controller: Arc<dyn Controller>) -> Self {
        Self { controller, answers_permissions: false, hooks: Value::Null }
    }

    pub(crate) fn read_hooks(&self, warn: impl Fn(String)) -> Result<Vec<Hook>, Error> {
        let mut hooks = Vec::new();
        for (name, groups) in self.hooks.as_object().into_iter().flatten() {
            let Some(event) = crate::hooks::read::event_named(name) else {
                warn(format!("cxagent has no event {name}, so the program's hooks for it never run."));
                continue;
            };
            for group in groups.as_array().into_iter().flatten() {
                for id in group["hookCallbackIds"].as_array().into_iter().flatten().filter_map(Value::as_str) {
                    let mut hook = Hook::new(event, id);
                    let matcher = group["matcher"].as_str().unwrap_or_default();
                    hook.matcher =
                        matcher.parse().map_err(|why| Error::Usage(format!("The matcher of a {name} hook: {why}")))?;
                    hook.timeout = group["timeout"]
                        .as_f64()
                        .and_then(|it| Duration::try_from_secs_f64(it).ok())
                        .unwrap_or(hook.timeout);
                    hook.blocks_on_failure = group["onFailure"].as_str().is_some_and(|what| what != "continue");
                    hook.source = "The program that drives this session".into();
                    hook.action = Action::Callback(Arc::new(Named(self.controller.clone(), id.into())));
                    hooks.push(hook);
                }
            }
        }
        Ok(hooks)
    }

    #[cfg(feature = "mcp")]
    pub(crate) fn server(&self, name: &str) -> cxagent_mcp::Transport {
        cxagent_mcp::Transport::Relayed(Arc::new(Named(self.controller.clone(), name.into())))
    }
}

/// One of the program's hooks or servers.
#[derive(Debug)]
struct Named(Arc<dyn Controller>, String);

#[async_trait]
impl Callback for Named {
    async fn call(&self, event: &Value) -> Result<Value, String> {
        self.0.request(json!({"subtype": "hook_callback", "callback_id": self.1, "input": event, "tool_use_id": event["tool_use_id"]})).await
    }
}

#[cfg(feature = "mcp")]
#[async_trait]
impl cxagent_mcp::Relay for Named {
    async fn send(&self, message: Value) -> Result<Value, String> {
        let response =
            self.0.request(json!({"subtype": "mcp_message", "server_name": self.1, "message": message})).await?;
        response.get("mcp_response").cloned().ok_or_else(|| "the program gave no mcp_response".into())
    }
}

/// The name and state of each of the session's MCP servers, in the control protocol's words, once none is starting.
pub async fn mcp_status(session: &Session) -> Vec<Value> {
    session.opened().await;
    #[cfg(feature = "mcp")]
    if let Some(servers) = session.agent().local::<std::sync::OnceLock<cxagent_mcp::Mcp>>().get() {
        use cxagent_mcp::ServerStatus;
        let status = |report: cxagent_mcp::Report| match report.status {
            ServerStatus::Ready => json!({"name": report.name, "status": "connected"}),
            ServerStatus::Off => json!({"name": report.name, "status": "disabled"}),
            ServerStatus::NeedsSignIn => json!({"name": report.name, "status": "needs-auth"}),
            _ => json!({"name": report.name, "status": "failed", "error": report.summary}),
        };
        return servers.reports(None).await.unwrap_or_default().into_iter().map(status).collect();
    }
    Vec::new()
}

/// It must come after whatever changes a call's arguments.
pub(crate) fn equip(builder: SessionBuilder, parts: &Parts) -> SessionBuilder {
    let Some(control) = parts.options.control.as_ref().filter(|control| control.answers_permissions) else {
        return builder;
    };
    builder.extension(Arc::new(Approver { controller: control.controller.clone(), policy: parts.policy.clone() }))
}

struct Approver {
    controller: Arc<dyn Controller>,
    policy: Arc<Policy>,
}

/// The arguments of one agent's open calls, by id, and whether each has begun to run.
#[derive(Default)]
struct OpenCalls(Mutex<HashMap<String, (Value, bool)>>);

#[async_trait]
impl Extension for Approver {
    async fn before_call(&self, call: &CallContext, arguments: &mut Value) -> Advice {
        lock(&call.agent().local::<OpenCalls>().0).insert(call.id().into(), (arguments.clone(), false));
        Advice::Neutral
    }

    async fn before_run(&self, call: &CallContext, _: &Intent) {
        lock(&call.agent().local::<OpenCalls>().0).entry(call.id().into()).or_default().1 = true;
    }

    async fn after_call(&self, call: &CallContext, _: &Intent, _: &mut ToolOutput) {
        lock(&call.agent().local::<OpenCalls>().0).remove(call.id());
    }

    async fn answer_for_user(&self, call: &CallContext, question: &Permission) -> Option<Answer> {
        // A question that comes up later, as for a redirect, is not about these arguments.
        let (arguments, _) =
            lock(&call.agent().local::<OpenCalls>().0).get(call.id()).cloned().filter(|(_, runs)| !runs)?;
        let (name, input) = as_claude_code_call(call, &arguments);
        let request = json!({
            "subtype": "can_use_tool", "tool_name": name, "input": input, "tool_use_id": call.id(),
            "decision_reason": question.reason, "agent_id": call.agent().worker().map(|worker| &worker.id),
        });
        let response = match self.controller.request(request).await {
            Ok(response) => response,
            Err(why) => {
                call.agent()
                    .notice(Level::Warning, format!("The permission callback failed, so the call is refused: {why}"));
                return None;
            }
        };
        if response["behavior"] != "allow" {
            if response["interrupt"] == true {
                call.session().stop();
            }
            return Some(Answer::Deny(response["message"].as_str().unwrap_or_default().into()));
        }
        if let Some(updated) = response.get("updatedInput").filter(|updated| updated.is_object() && **updated != input)
        {
            call.revise(updated_arguments(call, &arguments, updated.clone()));
        }
        for update in response["updatedPermissions"].as_array().into_iter().flatten() {
            if self.update(call.session(), update).is_none() {
                call.agent().notice(Level::Warning, format!("This change of permissions was not made: {update}"));
            }
        }
        Some(Answer::Once)
    }
}

impl Approver {
    /// For this session only, whatever its `destination`.
    fn update(&self, session: &Session, update: &Value) -> Option<()> {
        let rule = |rule: &Value| {
            let pattern = rule["ruleContent"].as_str().map(|pattern| format!("({pattern})")).unwrap_or_default();
            format!("{}{pattern}", rule["toolName"].as_str()?).parse::<Rule>().ok()
        };
        match update["type"].as_str()? {
            "setMode" => session.set_mode(update["mode"].as_str()?.parse().ok()?),
            "addRules" => {
                let mut rules = Rules::default();
                let list = match update["behavior"].as_str()? {
                    "allow" => &mut rules.allow,
                    "ask" => &mut rules.ask,
                    _ => &mut rules.deny,
                };
                *list = update["rules"].as_array()?.iter().map(rule).collect::<Option<_>>()?;
                self.policy.add_rules(rules);
            }
            "addDirectories" => {
                for folder in update["directories"].as_array()? {
                    self.policy.add_folder(&session.folder().join(folder.as_str()?)).ok()?;
                }
            }
            _ => return None,
        }
        Some(())
    }
}
