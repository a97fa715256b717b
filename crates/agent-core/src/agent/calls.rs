//! Running calls. Each gets exactly one result, whether it runs, fails, is refused or is stopped.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::future::join_all;
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use super::repeats::Observation;
use super::{Agent, without_panic};
use crate::text::{clip, headline, nearest, shell_quote};
use crate::tools::on_demand::{USE_TOOL, use_tool_spec};
use crate::tools::{Registered, arguments, stands_for};
use crate::{
    Advice, CallContext, CallEnd, CallRecord, CallState, Detail, Entry, Intent, Origin, Tool, ToolCall, ToolError,
    ToolOutput, ToolResult, canonical_tool_name, lock,
};

/// How long a tool that stops itself has to do so.
const STOP_PATIENCE: Duration = Duration::from_secs(5);
const STOPPED_BEFORE: &str = "The user stopped the turn before this call ran. It had no effect.";
const STOPPED_DURING: &str = "The user stopped this call while it ran. It may have had some of its effects.";

/// On whose word a call runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Authority {
    /// The model's, or that of an extension working for it: the gate judges it.
    Model,
    /// The user's, who typed or configured exactly this: the gate is not asked.
    User,
}

type Resolved = Result<(Registered, Value), String>;

/// Holds the place of a call's result, and fills it in even if the call's future is dropped.
struct OpenCall<'a> {
    agent: &'a Agent,
    record: CallRecord,
    announced: bool,
    running_since: Option<Instant>,
    ended: bool,
}

impl Agent {
    /// Runs a call that the model did not make. It has a row and is on the record, but is not in the conversation.
    pub async fn run_tool(&self, name: &str, arguments: Value, authority: Authority) -> ToolOutput {
        let tool = lock(&self.session.0.tools).iter().find(|tool| tool.spec.name == name).cloned();
        let resolved = tool.ok_or_else(|| format!("There is no tool named '{name}'."));
        self.run_unasked(name, resolved, arguments, authority).await
    }

    /// As [`run_tool`](Self::run_tool), for a tool that the session does not have, so that the model cannot call it.
    pub async fn run_private_tool(&self, tool: Arc<dyn Tool>, arguments: Value, authority: Authority) -> ToolOutput {
        let tool = Registered::new(tool);
        self.run_unasked(&tool.spec.name.clone(), Ok(tool), arguments, authority).await
    }

    async fn run_unasked(
        &self,
        name: &str,
        tool: Result<Registered, String>,
        arguments: Value,
        authority: Authority,
    ) -> ToolOutput {
        let resolved = tool.and_then(|tool| fitted(tool, arguments.clone()));
        let id = format!("run_cx{}", self.session.journal().next_serial());
        let record = CallRecord { id, tool: name.into(), arguments: Some(arguments), ..CallRecord::default() };
        // The caller stops it by dropping the future.
        self.run_call(record, resolved, authority, self.session.closing()).await
    }

    /// Runs a reply's calls: neighbours that allow it side by side, the others in order.
    pub(super) async fn run_calls(&self, calls: Vec<ToolCall>) -> Vec<Observation> {
        let cancel = self.cancellation();
        let mut resolved = Vec::new();
        for call in calls {
            let tool = cancel.run_until_cancelled(self.resolve(&call)).await;
            resolved.push((call, tool.unwrap_or_else(|| Err(STOPPED_BEFORE.into()))));
        }
        let concurrent =
            |(_, tool): &(ToolCall, Resolved)| tool.as_ref().map_or(true, |(tool, _)| tool.spec.concurrent);
        let mut observations = Vec::new();
        for batch in resolved.chunk_by(|a, b| concurrent(a) && concurrent(b)) {
            let running: Vec<_> = batch.iter().map(|(call, tool)| self.observe(call, tool.clone(), &cancel)).collect();
            observations.extend(join_all(running).await);
        }
        observations
    }

    async fn observe(&self, call: &ToolCall, tool: Resolved, cancel: &CancellationToken) -> Observation {
        let record = CallRecord { id: call.id.clone(), tool: call.name.clone(), ..CallRecord::default() };
        let output = self.run_call(record, tool, Authority::Model, cancel.clone()).await;
        let mut hasher = DefaultHasher::new();
        (&call.name, &call.arguments, &output.text).hash(&mut hasher);
        Observation { fingerprint: hasher.finish(), polling: output.polling }
    }

    /// Finds the tool behind aliases and `use_tool`, and fits the arguments to it.
    async fn resolve(&self, call: &ToolCall) -> Resolved {
        if let Some(fault) = &call.fault {
            return Err(fault.clone());
        }
        let (mut name, mut arguments) = (call.name.clone(), call.arguments.clone());
        if canonical_tool_name(&name) == Some(USE_TOOL) && self.find_tool(&name).is_none() {
            let mut wrapper = arguments::fit(arguments, &use_tool_spec().parameters)?;
            name = wrapper["name"].take().as_str().unwrap_or_default().to_owned();
            wrapper.as_object_mut().and_then(|fields| fields.shift_remove("name"));
            // Small models often put the tool's arguments beside its name.
            arguments = wrapper.get_mut("arguments").map(Value::take).unwrap_or(wrapper);
        }
        if let Some(translated) = self.translate(&name, &arguments) {
            (name, arguments) = translated;
        }
        if self.find_tool(&name).is_none() {
            self.session.await_tools(Some(&name)).await;
        }
        let (tool, arguments) = fitted(self.find_tool(&name).ok_or_else(|| self.no_such_tool(&name))?, arguments)?;
        self.refuse_another_folder(&tool, &arguments)?;
        Ok((tool, arguments))
    }

    /// The tool that takes over this call, and its arguments. A plugin's or a server's calls stay its own.
    fn translate(&self, name: &str, arguments: &Value) -> Option<(String, Value)> {
        let tools = lock(&self.session.0.tools);
        if tools.iter().any(|tool| tool.spec.origin != Origin::BuiltIn && tool.spec.name == name) {
            return None;
        }
        tools.iter().find_map(|tool| tool.tool.translate(name, arguments).map(|own| (tool.spec.name.clone(), own)))
    }

    /// A shell tool that ignored a folder would act on the wrong files.
    fn refuse_another_folder(&self, tool: &Registered, arguments: &Value) -> Result<(), String> {
        if tool.spec.name != "run_shell" {
            return Ok(());
        }
        let is_stray = |name: &str| stands_for(name, "workdir") && !tool.spec.takes(name);
        let mut fields = arguments.as_object().into_iter().flatten();
        match fields.find_map(|(name, value)| Some((name, value.as_str()?)).filter(|_| is_stray(name))) {
            Some((name, folder)) if self.folder().join(folder) != self.folder() => Err(format!(
                "run_shell was not run: it has no `{name}`. Begin the command with: cd {} &&",
                shell_quote(folder)
            )),
            _ => Ok(()),
        }
    }

    fn no_such_tool(&self, name: &str) -> String {
        let granted = self.granted_tools();
        let near = nearest(name, granted.iter().map(|tool| tool.spec.name.as_str()));
        let hint = near.map(|near| format!(" Did you mean {near}?")).unwrap_or_default();
        let offered: Vec<_> = self.live().offer.tools.iter().map(|spec| spec.name.clone()).collect();
        let others = if offered.is_empty() { "none".into() } else { offered.join(", ") };
        format!("You have no tool named '{}'.{hint} Your tools are: {others}.", headline(name, 80))
    }

    async fn run_call(
        &self,
        record: CallRecord,
        resolved: Resolved,
        authority: Authority,
        cancel: CancellationToken,
    ) -> ToolOutput {
        let mut open = OpenCall { agent: self, record, announced: false, running_since: None, ended: false };
        let (tool, mut arguments) = match resolved {
            Ok(resolved) => resolved,
            Err(_) if cancel.is_cancelled() => return open.end(CallState::Stopped, failure(STOPPED_BEFORE)),
            Err(fault) => return open.end(CallState::Failed, failure(fault)),
        };
        open.record.tool.clone_from(&tool.spec.name);
        open.record.kind = Some(tool.spec.kind);
        open.record.subject = arguments::summary(&arguments);
        let mut call = CallContext {
            id: open.record.id.clone(),
            spec: tool.spec.clone(),
            agent: self.clone(),
            authority,
            cancel: cancel.clone(),
            background: CancellationToken::new(),
            clearance: None,
            revised: Arc::default(),
        };
        let unused = arguments::unused(&tool.spec, &arguments).filter(|_| authority == Authority::Model);
        let admitted = without_panic(self.admit(&mut open, &tool, &mut arguments, &mut call));
        let intent = match cancel.run_until_cancelled(admitted).await {
            Some(Ok(Ok(intent))) if !cancel.is_cancelled() => intent,
            Some(Ok(Err((CallState::Failed, error)))) => {
                return open.end(CallState::Failed, with_remark(error.into(), unused));
            }
            Some(Ok(Err((state, error)))) => return open.end(state, error.into()),
            Some(Err(panic)) => return open.end(CallState::Failed, failure(panic)),
            _ => return open.end(CallState::Stopped, failure(STOPPED_BEFORE)),
        };

        open.running_since = Some(Instant::now());
        call.background = self.session.agent().live().to_background.clone();
        let patience = if tool.spec.stops_itself { STOP_PATIENCE } else { Duration::ZERO };
        let mut output = tokio::select! {
            biased;
            result = without_panic(tool.tool.run(arguments, &call)) => {
                result.unwrap_or_else(|panic| Err(panic.into())).unwrap_or_else(ToolOutput::from)
            }
            () = async { cancel.cancelled().await; tokio::time::sleep(patience).await } => failure(STOPPED_DURING),
        };
        let state = match (output.failed, cancel.is_cancelled()) {
            (true, true) => CallState::Stopped,
            _ => CallState::Done,
        };
        for extension in self.extensions() {
            let _ = without_panic(extension.after_call(&call, &intent, &mut output)).await;
        }
        if authority == Authority::Model {
            self.supply_nested_instructions(&intent.effects);
        }
        let output = with_remark(output, unused);
        open.end(if state == CallState::Done && output.failed { CallState::Failed } else { state }, output)
    }

    /// Everything up to the moment of running: extensions, the tool's intent, the gate and the user.
    async fn admit(
        &self,
        open: &mut OpenCall<'_>,
        tool: &Registered,
        arguments: &mut Value,
        call: &mut CallContext,
    ) -> Result<Intent, (CallState, ToolError)> {
        tool.tool.normalize(arguments, call).map_err(|error| (CallState::Failed, error))?;
        let doubt = self.state(|state| state.conversation.unanswered_call(&call.id)?.doubt.clone());
        let mut advice = doubt.map_or(Advice::Neutral, Advice::Ask);
        for extension in self.extensions() {
            advice = advice.max(extension.before_call(call, arguments).await);
        }
        let mut intent = tool.tool.intent(arguments, call).await.map_err(|error| (CallState::Failed, error))?;
        (open.record.label, open.record.subject) = (intent.label.clone(), intent.subject.clone());
        open.record.place.clone_from(&intent.place);
        open.announce();

        let decision = self.decide_on_record(call, &intent, advice).await;
        call.clearance = Some(decision.map_err(|refusal| (CallState::Denied, refusal))?);
        let revised = lock(&call.revised).take();
        if let Some(revised) = revised {
            let failed = |error: ToolError| (CallState::Failed, error);
            *arguments = arguments::fit_to(&tool.spec, revised).map_err(|fault| failed(fault.into()))?;
            tool.tool.normalize(arguments, call).map_err(failed)?;
            intent = tool.tool.intent(arguments, call).await.map_err(failed)?;
            self.refuse_if_denied(call, &intent).await.map_err(|refusal| (CallState::Denied, refusal))?;
        }
        self.log_is_writable()
            .map_err(|fault| (CallState::Failed, format!("This call was not run. {fault}").into()))?;
        for extension in self.extensions() {
            extension.before_run(call, &intent).await;
        }
        Ok(intent)
    }
}

impl OpenCall<'_> {
    fn announce(&mut self) {
        if !std::mem::replace(&mut self.announced, true) {
            if self.record.label.is_empty() {
                self.record.label = headline(&self.record.tool, 40);
            }
            self.agent.commit(Entry::Call(self.record.clone()));
        }
    }

    fn end(&mut self, state: CallState, mut output: ToolOutput) -> ToolOutput {
        self.announce();
        self.ended = true;
        self.agent.session.redact(&mut output.text);
        if let Some(Detail::Diff { hunks: text, .. } | Detail::Text(text)) = &mut output.detail {
            self.agent.session.redact(text);
        }
        for text in [&mut output.facts.user_remark, &mut output.facts.syntax_error].into_iter().flatten() {
            self.agent.session.redact(text);
        }
        if output.text.len() > self.agent.result_limit() {
            output.facts.partial = true;
            output.facts.content_lines = None;
        }
        output.text = match output.text.trim() {
            "" if output.images.is_empty() => "(no output)".into(),
            _ => clip(&output.text, self.agent.result_limit()).into_owned(),
        };
        let ToolOutput { text, images, failed, summary, detail, changed, facts, .. } = output.clone();
        let result =
            ToolResult { call_id: self.record.id.clone(), text, images, is_error: failed, facts: Box::new(facts) };
        let millis = self.running_since.map_or(0, |since| since.elapsed().as_millis() as u64);
        tracing::debug!(tool = self.record.tool, ?state, millis, bytes = result.text.len(), "call ended");
        self.agent.commit(Entry::Result(Box::new(CallEnd { result, state, summary, detail, changed, millis })));
        self.agent.announce_status();
        output
    }
}

impl Drop for OpenCall<'_> {
    fn drop(&mut self) {
        if !self.ended {
            let text = if self.running_since.is_some() { STOPPED_DURING } else { STOPPED_BEFORE };
            self.end(CallState::Stopped, failure(text));
        }
    }
}

fn fitted(tool: Registered, given: Value) -> Resolved {
    match arguments::fit_to(&tool.spec, given) {
        Ok(arguments) => Ok((tool, arguments)),
        Err(fault) => Err(format!("{} was not run: {fault}", tool.spec.name)),
    }
}

fn with_remark(mut output: ToolOutput, remark: Option<String>) -> ToolOutput {
    if let Some(remark) = remark {
        let is_at_line_start = output.text.is_empty() || output.text.ends_with('\n');
        output.text.extend([if is_at_line_start { "" } else { "\n" }, &remark]);
    }
    output
}

fn failure(text: impl Into<String>) -> ToolOutput {
    ToolError::new(text).into()
}
