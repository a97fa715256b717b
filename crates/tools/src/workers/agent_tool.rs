//! The `agent` tool, and what keeps its list of agents up to date.

use std::sync::{Arc, Mutex};

use agent_core::text::headline;
use agent_core::{
    Advice, Agent, CallContext, Extension, Findable, Flow, Intent, Note, Session, Tool, ToolError, ToolKind,
    ToolOutput, ToolSpec, Topic, WorkerInfo, async_trait, lock,
};
use serde_json::{Value, json};

use super::catalog::Catalog;
use super::definition::Definition;
use super::launch::prepare;
use super::runs::Runs;
use crate::listing::{List, fit, short_name};
use crate::support::text;

const LAST_STEP: &str =
    "This is your last step. Make no more calls: report what you have found and done, and what is left.";
const WORKERS_ENDED: &str = "Your background workers have ended. Use their reports, and give your whole answer.";

/// With the list of agents for its description.
pub(super) struct AgentTool(Arc<Catalog>, String);

/// The list of agents as the model last got it.
#[derive(Default)]
struct Told(Mutex<Option<String>>);

#[async_trait]
impl Tool for AgentTool {
    fn spec(&self) -> ToolSpec {
        let schema = json!({"type": "object", "required": ["prompt"], "properties": {
            "prompt": {"type": "string"}, "description": {"type": "string"},
            "type": {"type": "string"}, "background": {"type": "boolean"},
        }});
        let description = format!("{}{}", include_str!("prompts/agent.txt").trim(), self.1);
        let mut spec = ToolSpec::new("agent", description, schema)
            .kind(ToolKind::Delegate)
            .hook_names(&["Agent", "Task"])
            .hook_field("type", "subagent_type")
            .hook_field("background", "run_in_background").extra_parameters(json!({"resume": {"type": "string", "description": "a finished worker's id or description, to go on with its context"}}));
        (spec.concurrent, spec.stops_itself, spec.main_agent_only) = (true, true, true);
        spec
    }

    /// No effects: the gate judges each of the worker's own calls.
    async fn intent(&self, arguments: &Value, call: &CallContext) -> Result<Intent, ToolError> {
        if text(arguments, "prompt").trim().is_empty() {
            return Err("`prompt` must hold the whole task, since the worker sees nothing else.".into());
        }
        let definition = self.definition(arguments, resumed(arguments, call.session())?.as_ref())?;
        Ok(Intent::new("Worker", format!("{} · {}", definition.name, title(arguments))))
    }

    async fn run(&self, arguments: Value, call: &CallContext) -> Result<ToolOutput, ToolError> {
        let earlier = resumed(&arguments, call.session())?;
        let definition = self.definition(&arguments, earlier.as_ref())?;
        let preparing = prepare(&self.0, &definition, call.agent(), title(&arguments), text(&arguments, "prompt"));
        let stopped = || ToolError::new("The user stopped the turn before the worker began.");
        let mut worker = call.cancellation().run_until_cancelled(preparing).await.ok_or_else(stopped)??;
        if let Some(earlier) = earlier {
            worker = worker.resuming(call.session(), &earlier.id)?;
        }
        worker.background |= arguments["background"] == true;
        let in_background = worker.background;
        let mut copy = None;
        if definition.is_isolated {
            let unmade =
                |why| format!("The agent '{}' works in a private copy, and none could be made. {why}", definition.name);
            copy = Some(self.0.copies.create(call.agent(), short_name(&definition.name), false).await.map_err(unmade)?);
        }
        let run = Runs::of(call.session()).start(worker, copy, call);
        if !in_background {
            return Ok(run.output().await);
        }
        let id = run.id();
        let usage = format!(
            "You will be told when it ends. agent_output takes {{\"agent_id\": \"{id}\", \"action\": \"wait\"}}."
        );
        Ok(ToolOutput::new(format!("Started in the background, agent_id: {id}. {usage}"))
            .summary(format!("background {id}")))
    }
}

#[async_trait]
impl Extension for AgentTool {
    /// The tool's description is fixed at the first turn, so that the prompt stays cached. Changes go as a note.
    async fn before_turn(&self, agent: &Agent) {
        if agent.worker().is_some() || !agent.tool_filter().allows(&self.spec()) {
            return;
        }
        self.0.reload(agent.session());
        let entries = self.0.entries();
        let listing = if entries.len() > Definition::built_ins().len() {
            // The budget is a share of the window.
            agent.provider().prepare().await;
            self.0.files.0.budget.listing(List::Agents, &entries, agent)
        } else {
            fit(&entries, usize::MAX)
        };
        match lock(&agent.local::<Told>().0).replace(listing.clone()) {
            None => agent.session().add_tool(Arc::new(Self(self.0.clone(), listing))),
            Some(told) if told != listing => {
                agent.note(Note::new(format!("The agent tool's types are now:{listing}")).about(Topic::Guidance))
            }
            Some(_) => {}
        }
    }

    async fn before_call(&self, call: &CallContext, arguments: &mut Value) -> Advice {
        if call.spec().name != "agent" {
            return Advice::Neutral;
        }
        let definition =
            resumed(arguments, call.session()).and_then(|earlier| self.definition(arguments, earlier.as_ref()));
        let Ok(Definition { name, .. }) = definition else { return Advice::Neutral };
        let in_claude_code =
            if name == super::definition::DEFAULT_AGENT { "general-purpose" } else { short_name(&name) };
        self.0.options.policy.advice_on_name("agent", &[&name, in_claude_code])
    }

    fn findables(&self, agent: &Agent) -> Vec<Findable> {
        let has_tool = agent.worker().is_none() && agent.tool_filter().allows(&self.spec());
        let entries = self.0.entries().into_iter().skip(Definition::built_ins().len()).filter(|_| has_tool);
        entries.map(|(name, about)| Findable::new("Types for the agent tool", name, about)).collect()
    }
    async fn before_request(&self, agent: &Agent) -> Flow {
        if agent.worker().is_none() {
            Runs::of(agent.session()).take_news();
        }
        let is_last =
            agent.worker().is_some() && agent.max_steps() > 1 && agent.progress().steps + 1 == agent.max_steps();
        if is_last { Flow::Tell(LAST_STEP.into()) } else { Flow::Proceed }
    }

    /// With nobody there, no later turn would hear of a background worker, and the session's end would cut it off.
    async fn before_answer(&self, agent: &Agent, _: &str) -> Flow {
        if agent.worker().is_some() || agent.session().is_attended() {
            return Flow::Proceed;
        }
        let runs = Runs::of(agent.session());
        runs.all_reported().await;
        if runs.take_news() { Flow::Tell(WORKERS_ENDED.into()) } else { Flow::Proceed }
    }

    async fn closing(&self, session: &Session) {
        Runs::of(session).all_ended().await;
    }
}

impl AgentTool {
    pub(super) fn new(catalog: Arc<Catalog>) -> Self {
        let listing = fit(&catalog.entries(), usize::MAX);
        Self(catalog, listing)
    }
    /// A worker that is resumed keeps its type, since its conversation was held with that type's prompt and tools.
    fn definition(&self, arguments: &Value, earlier: Option<&WorkerInfo>) -> Result<Definition, String> {
        let asked = text(arguments, "type").trim();
        let Some(earlier) = earlier else { return self.0.find(asked) };
        let own = self.0.find(&earlier.kind)?;
        if !asked.is_empty() && self.0.find(asked)?.name != own.name {
            return Err(format!("Worker {} is of type {}. Leave `type` out to resume it.", earlier.id, own.name));
        }
        Ok(own)
    }
}

/// The worker that `resume` names, by its id or its description; or the latest that went on from that one.
fn resumed(arguments: &Value, session: &Session) -> Result<Option<WorkerInfo>, String> {
    const MOST_LISTED: usize = 20;
    let wanted = text(arguments, "resume").trim();
    if wanted.is_empty() {
        return Ok(None);
    }
    let workers: Vec<_> = session.workers().into_iter().map(|(info, _)| info).collect();
    let is_titled = |info: &&WorkerInfo| info.title.eq_ignore_ascii_case(&headline(wanted, 80));
    let Some(mut found) = workers.iter().find(|info| info.id == wanted).or_else(|| workers.iter().rfind(is_titled))
    else {
        let known: Vec<_> =
            workers.iter().rev().take(MOST_LISTED).map(|info| format!("{} ({})", info.id, info.title)).collect();
        let known = if known.is_empty() { "none".into() } else { known.join(", ") };
        return Err(format!("There is no worker '{}' to resume. There are: {known}.", headline(wanted, 80)));
    };
    for later in &workers {
        if later.resumes.as_ref() == Some(&found.id) {
            found = later;
        }
    }
    Ok(Some(found.clone()))
}

fn title(arguments: &Value) -> String {
    let described = Some(text(arguments, "description")).filter(|text| !text.trim().is_empty());
    headline(described.unwrap_or(text(arguments, "prompt")), 80)
}
