//! `enter_plan_mode` and `submit_plan`.

use agent_core::text::{count, headline};
use agent_core::{
    Agent, Answer, CallContext, Detail, Intent, Mode, Plan, PlanAnswer, Prompt, Todo, TodoStatus, Tool, ToolError,
    ToolKind, ToolOutput, ToolSpec, async_trait,
};
use serde_json::{Value, json};

use super::{Ending, draft, enter, with_state};

fn spec(name: &str, description: &str, schema: Value) -> ToolSpec {
    let mut spec = ToolSpec::new(name, description, schema).read_only().on_demand().kind(ToolKind::SwitchMode);
    (spec.concurrent, spec.main_agent_only) = (false, true);
    spec
}

pub(super) struct EnterPlanMode;

#[async_trait]
impl Tool for EnterPlanMode {
    fn spec(&self) -> ToolSpec {
        spec("enter_plan_mode", include_str!("enter_plan_mode.txt"), json!({"type": "object", "properties": {}}))
            .hook_names(&["EnterPlanMode"])
    }

    async fn intent(&self, _: &Value, _: &CallContext) -> Result<Intent, ToolError> {
        Ok(Intent::new("Plan", "enter plan mode"))
    }

    async fn run(&self, _: Value, call: &CallContext) -> Result<ToolOutput, ToolError> {
        enter(call.session());
        Ok(ToolOutput::new("You are in plan mode. End with submit_plan."))
    }
}

/// With the modes that an approved plan can go on in.
pub(super) struct SubmitPlan(pub(super) Vec<Mode>);

#[async_trait]
impl Tool for SubmitPlan {
    fn spec(&self) -> ToolSpec {
        let string = json!({"type": "string"});
        let step =
            json!({"type": "object", "required": ["text"], "properties": {"text": string, "description": string}});
        let schema =
            json!({"type": "object", "properties": {"summary": string, "steps": {"type": "array", "items": step}}});
        spec("submit_plan", include_str!("submit_plan.txt"), schema)
            .hook_names(&["ExitPlanMode"])
            .also_takes(json!({"plan": {}}))
    }

    async fn intent(&self, arguments: &Value, _: &CallContext) -> Result<Intent, ToolError> {
        let title = draft::markdown(&draft::read(arguments)?);
        Ok(Intent::new("Plan", headline(title.lines().next().unwrap_or_default().trim_start_matches('#'), 100)))
    }

    async fn run(&self, arguments: Value, call: &CallContext) -> Result<ToolOutput, ToolError> {
        let (agent, proposed) = (call.agent(), draft::read(&arguments)?);
        if !call.session().is_attended() {
            return Ok(unattended(agent, &proposed));
        }
        let answer = agent.ask(Prompt::Plan { plan: proposed.clone(), modes: self.modes(agent) }).await;
        let Answer::Plan { plan, note, approved } = answer else {
            with_state(agent, |state| state.ending = Some(Ending::Dismissed));
            let mut output =
                output("The user did not approve the plan. Do not start on it.", "not approved", &proposed);
            output.facts.plan = Some(PlanAnswer::NotApproved);
            return Ok(output);
        };
        let approved = approved.filter(|mode| *mode != Mode::Plan);
        let (mut text, summary) = match approved {
            Some(mode) => {
                call.session().set_mode(mode);
                adopt(agent, &plan);
                let text = "The user approved the plan. Its steps are your checklist: \
                     carry them out now, and mark your progress with todowrite.";
                (text.to_owned(), format!("approved · {}", count(plan.steps.len() as u64, "step")))
            }
            None => {
                enter(call.session());
                ("The user sent the plan back. Revise it, and call submit_plan again.".into(), "sent back".into())
            }
        };
        if plan != proposed {
            text += &format!("\n\nThey edited it. This version replaces yours:\n{}", draft::markdown(&plan));
        }
        if !note.trim().is_empty() {
            text += &format!("\n\nTheir note: {}", note.trim());
        }
        let mut output = output(&text, &summary, &plan);
        output.facts.user_remark = Some(note.trim().to_owned()).filter(|note| !note.is_empty());
        output.facts.plan = Some(match approved {
            None => PlanAnswer::NotApproved,
            Some(_) if plan == proposed => PlanAnswer::Approved,
            Some(_) => PlanAnswer::ApprovedWithEdits,
        });
        Ok(output)
    }
}

impl SubmitPlan {
    /// Bypass is offered only to a session that was in it.
    fn modes(&self, agent: &Agent) -> Vec<Mode> {
        super::note_working_mode(agent);
        let before = with_state(agent, |state| state.working_mode);
        before.into_iter().chain(self.0.iter().copied().filter(|mode| Some(*mode) != before)).collect()
    }
}

fn unattended(agent: &Agent, plan: &Plan) -> ToolOutput {
    if agent.mode() == Mode::Plan {
        with_state(agent, |state| state.ending = Some(Ending::Answer(draft::markdown(plan))));
        return output("The plan was handed to the user, who has not approved it yet.", "handed in", plan);
    }
    adopt(agent, plan);
    output("This is not plan mode, so the plan needs no approval. Its steps are your checklist; go on.", "", plan)
}

fn adopt(agent: &Agent, plan: &Plan) {
    super::keep_approved(agent, Some(draft::markdown(plan)));
    agent.set_checklist(plan.steps.iter().map(|step| Todo::new(&step.text, TodoStatus::Pending)).collect());
}

fn output(text: &str, summary: &str, plan: &Plan) -> ToolOutput {
    let mut output = ToolOutput::new(text).summary(summary);
    output.detail = Some(Detail::Text(draft::markdown(plan)));
    output
}
