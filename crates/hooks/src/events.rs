//! The turn loop's moments as hook events, and the hooks' replies as decisions.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::Duration;

use agent_core::{
    Advice, Agent, Attachment, Authority, CallContext, EndCause, Extension, Flow, Input, Intent, Note, Occasion,
    Outcome, Prompt, Question, Session, ToolOutput, TurnReport, async_trait, lock,
};
use serde_json::{Value, json};
use tokio::task::JoinHandle;

use crate::reply::Reply;
use crate::{HookEvent, Hooks, dialect};

/// How often stop hooks may send an agent back to work in one turn.
const MOST_REFUSED_STOPS: u32 = 8;
const IDLE_TIME: Duration = Duration::from_secs(60);
const BACKGROUND_PATIENCE: Duration = Duration::from_secs(2);
const AFTER_CALL: [HookEvent; 3] =
    [HookEvent::PermissionRequest, HookEvent::PostToolUse, HookEvent::PostToolUseFailure];

/// What one agent carries from one event to a later one.
#[derive(Default)]
struct AgentState {
    /// The arguments of its open calls.
    arguments: HashMap<String, Value>,
    halt: Option<String>,
    /// Held until a turn begins, so that a session in which nothing is said leaves no log.
    opening_context: Vec<String>,
    refused_stops: u32,
    has_blocked_input: bool,
    /// What set off the latest attempt at a compaction.
    compacting: Option<&'static str>,
    /// What set off a compaction that no request has followed yet.
    compacted: Option<&'static str>,
    idle_timer: Option<JoinHandle<()>>,
}

fn remember<T>(agent: &Agent, change: impl FnOnce(&mut AgentState) -> T) -> T {
    change(&mut lock(&agent.local::<Mutex<AgentState>>()))
}

/// Takes what every event may say: context for the model, and an end to the turn before the next request.
fn heed(agent: &Agent, reply: &mut Reply) {
    reply.for_model.drain(..).for_each(|text| agent.note(Note::new(text)));
    if let Some(reason) = &reply.halt {
        remember(agent, |memory| memory.halt = Some(reason.clone()));
    }
}

fn advice(reply: Reply) -> Advice {
    reply.objection().or(reply.halt).map_or(reply.advice, Advice::Refuse)
}

impl Hooks {
    fn notification(&self, session: &Session, kind: &'static str, message: String) -> impl Future<Output = ()> + use<> {
        let (runner, agent) = (self.runner.clone(), session.agent());
        let fields = json!({"notification_type": kind, "title": "cxagent", "message": message});
        async move { drop(runner.fire(&agent, HookEvent::Notification, kind, fields).await) }
    }
}

#[async_trait]
impl Extension for Hooks {
    async fn opened(&self, session: &Session) {
        let agent = session.agent();
        if self.runner.has(&[HookEvent::SessionStart]) {
            let reply = self
                .runner
                .fire_session_start(&agent, if agent.messages().is_empty() { "startup" } else { "resume" })
                .await;
            remember(&agent, |memory| (memory.opening_context, memory.halt) = (reply.for_model, reply.halt));
        }
    }

    async fn closing(&self, session: &Session) {
        let reason = if session.is_attended() { "prompt_input_exit" } else { "other" };
        self.runner.fire(&session.agent(), HookEvent::SessionEnd, reason, json!({"reason": reason})).await;
        let unfinished = std::mem::take(&mut *lock(&self.runner.background));
        if !unfinished.is_empty() {
            let _ = tokio::time::timeout(BACKGROUND_PATIENCE, unfinished.join_all()).await;
        }
    }

    async fn before_turn(&self, agent: &Agent) {
        let (context, timer) =
            remember(agent, |memory| (std::mem::take(&mut memory.opening_context), memory.idle_timer.take()));
        timer.iter().for_each(JoinHandle::abort);
        context.into_iter().for_each(|text| agent.note(Note::new(text)));
        if let Some(worker) = agent.worker() {
            heed(agent, &mut self.runner.fire(agent, HookEvent::SubagentStart, &worker.kind, Value::Null).await);
        }
    }

    async fn before_input(&self, agent: &Agent, input: &mut Input) -> Flow {
        if agent.worker().is_some() || !self.runner.has(&[HookEvent::UserPromptSubmit, HookEvent::UserPromptExpansion])
        {
            return Flow::Proceed;
        }
        // The message of a command file shows only the start of its arguments.
        let expanded = input.attachments.iter().find(|attachment| attachment.is_prompt);
        let prompt = expanded.and_then(|attachment| attachment.typed.as_deref()).unwrap_or(&input.text);
        let mut reply = self.runner.fire(agent, HookEvent::UserPromptSubmit, "", json!({"prompt": prompt})).await;
        if let Some(line) = prompt.strip_prefix('/').filter(|_| expanded.is_some()) {
            let (name, arguments) = line.split_once(' ').unwrap_or((line, ""));
            let fields = json!({"expansion_type": "slash_command", "command_name": name, "command_args": arguments, "prompt": prompt});
            reply.add_parts(vec![self.runner.fire(agent, HookEvent::UserPromptExpansion, name, fields).await]);
        }
        if let Some(reason) = reply.objection().or(reply.halt) {
            // `EndFor` would make it a limit, and change the exit code.
            remember(agent, |memory| memory.has_blocked_input = true);
            return Flow::End(Outcome::Failed, format!("The message was not sent. {reason}"));
        }
        input.attachments.extend(reply.for_model.into_iter().map(|text| Attachment::new("context from a hook", text)));
        Flow::Proceed
    }

    async fn before_request(&self, agent: &Agent) -> Flow {
        if let Some(trigger) = remember(agent, |memory| memory.compacted.take()) {
            self.runner.fire(agent, HookEvent::PostCompact, trigger, json!({"trigger": trigger})).await;
            heed(agent, &mut self.runner.fire_session_start(agent, "compact").await);
        }
        remember(agent, |memory| memory.halt.take())
            .map_or(Flow::Proceed, |reason| Flow::EndFor(EndCause::Hook, reason))
    }

    async fn before_call(&self, call: &CallContext, arguments: &mut Value) -> Advice {
        if call.authority() == Authority::User {
            return Advice::Neutral;
        }
        if let Some(reason) = remember(call.agent(), |memory| memory.halt.clone()) {
            return Advice::Refuse(reason);
        }
        let mut reply = self.runner.fire_for_call(call, HookEvent::PreToolUse, arguments, |_, _| Value::Null).await;
        heed(call.agent(), &mut reply);
        if let Some(updated) = reply.new_input.take() {
            *arguments = dialect::updated_arguments(call, arguments, updated);
        }
        if self.runner.has(&AFTER_CALL) {
            remember(call.agent(), |memory| memory.arguments.insert(call.id().into(), arguments.clone()));
        }
        advice(reply)
    }

    async fn before_asking(&self, call: &CallContext) -> Advice {
        let Some(arguments) = remember(call.agent(), |memory| memory.arguments.get(call.id()).cloned()) else {
            return Advice::Neutral;
        };
        let mut reply =
            self.runner.fire_for_call(call, HookEvent::PermissionRequest, &arguments, |_, _| Value::Null).await;
        heed(call.agent(), &mut reply);
        advice(reply)
    }

    async fn after_call(&self, call: &CallContext, _: &Intent, output: &mut ToolOutput) {
        let Some(arguments) = remember(call.agent(), |memory| memory.arguments.remove(call.id())) else { return };
        let event = if output.failed { HookEvent::PostToolUseFailure } else { HookEvent::PostToolUse };
        let run = self.runner.fire_for_call(call, event, &arguments, |tool, input| {
            if output.failed {
                json!({"error": output.text, "is_interrupt": false})
            } else {
                json!({"tool_response": dialect::tool_response(tool, input, output)})
            }
        });
        let Some(mut reply) = call.cancellation().run_until_cancelled(run).await else { return };
        if let Some(text) = reply.new_output.take() {
            (output.text, output.detail) = (text, None);
            // It is no longer the file or the output as it is.
            output.facts.content_lines = None;
            output.facts.partial = true;
        }
        for text in reply.objection().into_iter().chain(reply.for_model.drain(..)) {
            output.text += &format!("\n\n{text}");
        }
        heed(call.agent(), &mut reply);
    }

    async fn before_answer(&self, agent: &Agent, answer: &str) -> Flow {
        let (event, kind) = agent.worker().map_or((HookEvent::Stop, ""), |info| (HookEvent::SubagentStop, &info.kind));
        if !self.runner.has(&[event]) {
            return Flow::Proceed;
        }
        let refused = remember(agent, |memory| memory.refused_stops);
        let fields = json!({"stop_hook_active": refused > 0, "last_assistant_message": answer});
        let reply = self.runner.fire(agent, event, kind, fields).await;
        if let Some(reason) = reply.halt {
            return Flow::EndFor(EndCause::Hook, reason);
        }
        // Context is of no use to a model that has stopped, so it sends the model back to work too.
        let said: Vec<_> = reply.objection().into_iter().chain(reply.for_model).collect();
        if said.is_empty() {
            return Flow::Proceed;
        }
        let objection = said.join("\n");
        if refused >= MOST_REFUSED_STOPS {
            let reason = format!(
                "The turn was ended after a hook had sent the model back to work {refused} times. {objection}\n\
                 Have the hook let go when \"stop_hook_active\" is true."
            );
            return Flow::EndFor(EndCause::Hook, reason);
        }
        remember(agent, |memory| memory.refused_stops += 1);
        agent.notice(agent_core::Level::Info, agent_core::text::headline(&objection, 300));
        Flow::Tell(format!("You are not done yet. {objection}"))
    }

    async fn after_turn(&self, agent: &Agent, report: &mut TurnReport) {
        if remember(agent, |memory| memory.has_blocked_input) {
            report.cause = Some(EndCause::Hook);
        } else if report.outcome == Outcome::Failed && agent.worker().is_none() {
            let fields =
                json!({"error": "unknown", "error_details": report.reason, "last_assistant_message": report.answer});
            self.runner.fire(agent, HookEvent::StopFailure, "", fields).await;
        }
        let session = agent.session();
        let waits = agent.worker().is_none() && session.is_attended() && self.runner.has(&[HookEvent::Notification]);
        let idle_timer = waits.then(|| {
            let notify = self.notification(session, "idle_prompt", "cxagent is waiting for your input".into());
            let timer = session.closing().run_until_cancelled_owned(async move {
                tokio::time::sleep(IDLE_TIME).await;
                notify.await;
            });
            tokio::spawn(async move { timer.await.unwrap_or_default() })
        });
        remember(agent, |memory| {
            *memory = AgentState { compacted: memory.compacted, idle_timer, ..AgentState::default() }
        });
    }

    fn asking(&self, session: &Session, question: &Question) {
        let (kind, message) = match &question.prompt {
            Prompt::Permission(asked) => {
                let tool = session.tools().into_iter().find(|tool| tool.name == asked.tool);
                let name = tool.as_ref().and_then(|tool| tool.hook_names.first()).unwrap_or(&asked.tool);
                ("permission_prompt", format!("cxagent needs your permission to use {name}"))
            }
            Prompt::Plan { .. } => ("permission_prompt", "cxagent needs your approval of its plan".into()),
            // Outside a turn the user has asked for the form, and is there.
            Prompt::Form(_) if session.is_busy() => ("elicitation_dialog", "cxagent has a question for you".into()),
            _ => return,
        };
        if self.runner.has(&[HookEvent::Notification]) {
            self.runner.detach(self.notification(session, kind, message));
        }
    }

    fn notified(&self, session: &Session, notification: &agent_core::Notification) {
        let kind = match notification.occasion {
            Occasion::Reminder => "reminder",
            Occasion::TurnEnded => {
                // The user is known to be away, so the hook need not wait to find out.
                remember(&session.agent(), |memory| memory.idle_timer.take()).iter().for_each(JoinHandle::abort);
                "idle_prompt"
            }
            _ => return,
        };
        if self.runner.has(&[HookEvent::Notification]) {
            self.runner.detach(self.notification(session, kind, notification.text.clone()));
        }
    }

    async fn before_compaction(&self, agent: &Agent, asked_by_user: bool) {
        let trigger = if asked_by_user { "manual" } else { "auto" };
        let fields = json!({"trigger": trigger, "custom_instructions": ""});
        self.runner.fire(agent, HookEvent::PreCompact, trigger, fields).await;
        remember(agent, |memory| memory.compacting = agent.worker().is_none().then_some(trigger));
    }

    /// This is asked for only once a compaction has really happened.
    async fn lasting_state(&self, agent: &Agent) -> Vec<Note> {
        remember(agent, |memory| memory.compacted = memory.compacting.take());
        Vec::new()
    }
}
