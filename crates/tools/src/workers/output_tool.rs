//! `agent_output`: wait for a background worker, look at it, or end it.

use agent_core::text::{count, duration};
use agent_core::{CallContext, Intent, Outcome, Tool, ToolError, ToolKind, ToolOutput, ToolSpec, async_trait};
use serde_json::{Value, json};

use super::runs::{Run, Runs, state};
use crate::support::text;

pub(super) struct AgentOutput;

#[async_trait]
impl Tool for AgentOutput {
    fn spec(&self) -> ToolSpec {
        let schema = json!({"type": "object", "required": ["agent_id"], "properties": {
            "agent_id": {"type": "string"}, "action": {"type": "string", "enum": ["wait", "status", "kill"]},
        }});
        let description = "Wait for a background worker's answer (the default), get its status, or kill it.";
        let mut spec =
            ToolSpec::new("agent_output", description, schema).read_only().on_demand().kind(ToolKind::Delegate);
        spec.main_agent_only = true;
        spec
    }

    async fn intent(&self, arguments: &Value, _: &CallContext) -> Result<Intent, ToolError> {
        Ok(Intent::new("Worker", format!("{} {}", action(arguments)?, text(arguments, "agent_id"))))
    }

    async fn run(&self, arguments: Value, call: &CallContext) -> Result<ToolOutput, ToolError> {
        let id = text(&arguments, "agent_id").trim();
        let Some(run) = Runs::of(call.session()).running().into_iter().find(|run| run.id() == id) else {
            return ended(id, call);
        };
        match action(&arguments)? {
            "status" => Ok(status(&run)),
            "kill" => {
                run.agent.stop();
                Ok(ToolOutput::new(run.output().await.text).summary("stopped"))
            }
            _ => tokio::select! {
                output = run.output() => Ok(output),
                () = call.sent_to_background() => Ok(status(&run)),
            },
        }
    }
}

fn action(arguments: &Value) -> Result<&'static str, ToolError> {
    match text(arguments, "action").trim().to_lowercase().as_str() {
        "" | "wait" => Ok("wait"),
        "status" => Ok("status"),
        "kill" | "stop" => Ok("kill"),
        _ => Err("`action` must be wait, status or kill.".into()),
    }
}

fn status(run: &Run) -> ToolOutput {
    let report = run.agent.progress();
    let (steps, calls, time) = (count(report.steps, "step"), count(report.calls, "call"), duration(report.millis));
    let text = format!("{} is running: {steps} and {calls} in {time}.\n{}", run.id(), report.answer);
    let mut output = ToolOutput::new(text.trim_end()).summary("running");
    output.polling = true;
    output
}

/// From the record, so that it also knows the workers from before a resume.
fn ended(id: &str, call: &CallContext) -> Result<ToolOutput, ToolError> {
    let workers = call.session().workers();
    match workers.iter().find(|(info, _)| info.id == id) {
        Some((_, Some(end))) => {
            let state = state(end.outcome);
            let mut output = ToolOutput::new(format!("{id} is {state}.\n{}", end.reply).trim_end()).summary(state);
            output.failed = end.outcome != Outcome::Answered;
            Ok(output)
        }
        Some((_, None)) => Err(format!("{id} is a command's agent. Use task_output for its job.").into()),
        None => {
            let ids: Vec<_> = workers.iter().filter(|(info, _)| info.background).map(|(info, _)| &*info.id).collect();
            let known = if ids.is_empty() { "none".into() } else { ids.join(", ") };
            Err(format!("There is no worker '{id}'. Background workers: {known}.").into())
        }
    }
}
