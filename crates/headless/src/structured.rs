//! `--json-schema`: the turn does not end until the model has given a value that fits.

use std::sync::{Arc, Mutex};

use agent_core::{
    Agent, CallContext, Extension, Flow, Outcome, SessionBuilder, Tool, ToolError, ToolOutput, ToolSpec, async_trait,
    lock,
};
use serde_json::{Value, json};

use crate::Schema;

const TOOL: &str = "StructuredOutput";
/// The loop mends a call's arguments and drops nulls, so the value is wrapped to reach the check as it was written.
const WRAPPED: &str = "structured output";
const MOST_MISSES: u32 = 5;
const MOST_FAULTS_TOLD: usize = 10;

#[derive(Clone)]
pub(crate) struct Structured {
    schema: Arc<Schema>,
    turn: Arc<Mutex<Turn>>,
}

#[derive(Default)]
pub(crate) struct Turn {
    pub(crate) value: Option<Value>,
    misses: u32,
    last_faults: String,
}

impl Turn {
    pub(crate) fn has_given_up(&self) -> bool {
        self.value.is_none() && self.misses >= MOST_MISSES
    }
}

impl Structured {
    pub(crate) fn new(schema: Schema) -> Self {
        Self { schema: schema.into(), turn: Arc::default() }
    }

    pub(crate) fn equip(&self, builder: SessionBuilder) -> SessionBuilder {
        let builder = builder.extension(Arc::new(self.clone()));
        if self.fits_a_tool() { builder.tool(Arc::new(self.clone())) } else { builder }
    }

    pub(crate) fn take(&self) -> Turn {
        std::mem::take(&mut lock(&self.turn))
    }

    fn fits_a_tool(&self) -> bool {
        self.schema.0["type"] == "object"
    }

    fn request(&self, agent: &Agent, with_schema: bool) -> String {
        let has_tool = self.fits_a_tool() && agent.tool_filter().allows(&self.spec()) && !agent.model().guided;
        match (has_tool, with_schema) {
            (true, false) => format!("When the work is done, give your result with the {TOOL} tool."),
            (true, true) => {
                format!("Give your result with the {TOOL} tool. It must fit this JSON Schema: {}", self.schema.0)
            }
            (false, _) => format!("Your final answer must be only JSON that fits this JSON Schema: {}", self.schema.0),
        }
    }

    fn offer(&self, value: Result<Value, String>) -> Result<(), String> {
        let faults = value.as_ref().map_or_else(|why| vec![why.clone()], |value| self.schema.faults(value));
        let mut turn = lock(&self.turn);
        turn.value = value.ok().filter(|_| faults.is_empty());
        if faults.is_empty() {
            return Ok(());
        }
        turn.misses += 1;
        turn.last_faults = faults.into_iter().take(MOST_FAULTS_TOLD).collect::<Vec<_>>().join("\n");
        Err(format!("That does not fit the schema:\n{}", turn.last_faults))
    }
}

/// Models put a fence, or a sentence, around their JSON.
fn json_in(answer: &str) -> Option<Value> {
    let fenced = answer.split("```").nth(1).map(|block| block.trim_start_matches("json"));
    let enclosed =
        answer.find(['{', '[']).zip(answer.rfind(['}', ']'])).and_then(|(start, end)| answer.get(start..=end));
    [Some(answer), fenced, enclosed].into_iter().flatten().find_map(|text| serde_json::from_str(text.trim()).ok())
}

#[async_trait]
impl Extension for Structured {
    fn instructions(&self, agent: &Agent) -> Option<String> {
        agent.worker().is_none().then(|| self.request(agent, false))
    }

    async fn before_request(&self, agent: &Agent) -> Flow {
        let turn = lock(&self.turn);
        if agent.worker().is_some() || !turn.has_given_up() {
            return Flow::Proceed;
        }
        Flow::End(
            Outcome::Failed,
            format!("The model gave nothing that fits --json-schema in {MOST_MISSES} tries. {}", turn.last_faults),
        )
    }

    async fn before_answer(&self, agent: &Agent, answer: &str) -> Flow {
        if agent.worker().is_some() || lock(&self.turn).value.is_some() {
            return Flow::Proceed;
        }
        match self.offer(json_in(answer).ok_or_else(|| "There is no JSON.".into())) {
            Ok(()) => Flow::Proceed,
            Err(faults) => Flow::Tell(format!("{faults}\n{}", self.request(agent, true))),
        }
    }
}

#[async_trait]
impl Tool for Structured {
    fn spec(&self) -> ToolSpec {
        let mut parameters = agent_core::schema::portable(&self.schema.0);
        let required = parameters.as_object_mut().and_then(|keywords| keywords.shift_remove("required"));
        let required = required.map(|names| format!(" Required: {names}")).unwrap_or_default();
        let mut spec = ToolSpec::new(TOOL, format!("Give your final result.{required}"), parameters).read_only();
        spec.main_agent_only = true;
        spec
    }

    fn translate(&self, name: &str, arguments: &Value) -> Option<Value> {
        name.replace('_', "").eq_ignore_ascii_case(TOOL).then(|| json!({WRAPPED: arguments}))
    }

    async fn run(&self, mut arguments: Value, _: &CallContext) -> Result<ToolOutput, ToolError> {
        self.offer(Ok(arguments.get_mut(WRAPPED).map(Value::take).unwrap_or(arguments)))?;
        Ok(ToolOutput::new("The result is recorded. End with one short sentence."))
    }
}
