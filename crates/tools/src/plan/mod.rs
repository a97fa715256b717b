//! Plan mode: telling the model of it, handing in a plan, and `/plan`. The gate is what refuses changes.

mod draft;
mod tools;

use std::sync::{Arc, Mutex};

use agent_core::{
    Agent, Extension, Flow, Input, Mode, Note, Outcome, Session, SessionBuilder, SlashCommand, SlashError, SlashSpec,
    Source, Suggestion, TodoStatus, Topic, TurnReport, View, async_trait, lock,
};
use serde_json::json;

const ON: &str = include_str!("on.txt");
const ON_FOR_WORKER: &str = include_str!("on_for_worker.txt");
const OFF: &str = include_str!("off.txt");
const FACT_OWNER: &str = "plan";
const FACT_VERSION: u32 = 1;

/// Adds `enter_plan_mode`, `submit_plan` and `/plan`. An approved plan can go on in one of `modes`, or in the mode that
/// the session had before.
pub fn equip_planning(builder: SessionBuilder, modes: Vec<Mode>) -> SessionBuilder {
    builder
        .tool(Arc::new(tools::EnterPlanMode))
        .tool(Arc::new(tools::SubmitPlan(modes)))
        .extension(Arc::new(Planning))
        .command(Arc::new(PlanCommand))
}

/// One agent's.
#[derive(Default)]
struct State {
    /// The model may think that plan mode is on.
    was_told: bool,
    /// The last mode that was not plan.
    working_mode: Option<Mode>,
    ending: Option<Ending>,
}

/// Why the turn ends before its next request.
#[derive(Clone)]
enum Ending {
    /// Nobody is there to approve this plan, so it is the answer.
    Answer(String),
    Dismissed,
}

fn with_state<T>(agent: &Agent, change: impl FnOnce(&mut State) -> T) -> T {
    change(&mut lock(&agent.local::<Mutex<State>>()))
}

fn note_working_mode(agent: &Agent) {
    let mode = agent.mode();
    if mode != Mode::Plan {
        with_state(agent, |state| state.working_mode = Some(mode));
    }
}

fn enter(session: &Session) {
    note_working_mode(&session.agent());
    session.set_mode(Mode::Plan);
}

/// Goes by the conversation itself, which a resume, a rewind or a compaction may have changed.
fn last_heard_it_is_on(agent: &Agent) -> bool {
    let messages = agent.messages();
    let mut texts = messages.iter().rev().flat_map(|message| message.sourced_texts().rev());
    let news = texts.find_map(|(source, text)| match source {
        Source::Note(Topic::PlanMode(is_on)) => Some(*is_on),
        // The first release stored its notes without a topic.
        Source::Note(Topic::Other) if text == ON.trim() => Some(true),
        Source::Note(Topic::Other) if text == OFF.trim() => Some(false),
        _ => None,
    });
    news == Some(true)
}

/// Records the plan that is being carried out, or that there is none any more.
fn keep_approved(agent: &Agent, plan: Option<String>) {
    agent.session().keep_fact(FACT_OWNER, json!({"version": FACT_VERSION, "approved": plan}));
}

fn approved(agent: &Agent) -> Option<String> {
    let fact = agent.session().facts(FACT_OWNER).pop().filter(|fact| fact["version"] == FACT_VERSION)?;
    fact["approved"].as_str().filter(|_| agent.worker().is_none()).map(String::from)
}

fn has_steps_left(agent: &Agent) -> bool {
    agent.checklist().iter().any(|todo| todo.status != TodoStatus::Completed)
}

struct Planning;

#[async_trait]
impl Extension for Planning {
    async fn opened(&self, session: &Session) {
        note_working_mode(&session.agent());
    }

    async fn before_turn(&self, agent: &Agent) {
        let was_told = last_heard_it_is_on(agent);
        with_state(agent, |state| state.was_told |= was_told);
    }

    /// What the user typed meanwhile deserves a reply.
    async fn before_input(&self, agent: &Agent, _: &mut Input) -> Flow {
        with_state(agent, |state| state.ending = None);
        Flow::Proceed
    }

    async fn before_request(&self, agent: &Agent) -> Flow {
        note_working_mode(agent);
        match with_state(agent, |state| state.ending.clone()) {
            Some(Ending::Answer(_)) => return Flow::End(Outcome::Answered, String::new()),
            Some(Ending::Dismissed) => {
                return Flow::End(Outcome::Stopped, "The plan was not approved. Say what should change.".into());
            }
            None => {}
        }
        let is_on = agent.mode() == Mode::Plan;
        let was_told = with_state(agent, |state| std::mem::replace(&mut state.was_told, is_on));
        let news = match (is_on, was_told) {
            (true, true) if last_heard_it_is_on(agent) => return Flow::Proceed,
            (true, _) if agent.worker().is_some() => ON_FOR_WORKER,
            (true, _) => ON,
            (false, true) => OFF,
            (false, false) => return Flow::Proceed,
        };
        Flow::TellNote(Note::new(news.trim()).about(Topic::PlanMode(is_on)))
    }

    /// The checklist holds only the first line of each step.
    async fn lasting_state(&self, agent: &Agent) -> Vec<Note> {
        let is_under_way = agent.checklist().is_empty() || has_steps_left(agent);
        let note = |plan: String| {
            let plan = agent_core::text::clip(&plan, agent.result_limit() / 2);
            Note::new(format!("The approved plan that you are carrying out:\n{plan}")).about(Topic::Guidance)
        };
        Vec::from_iter(approved(agent).filter(|_| is_under_way).map(note))
    }

    async fn after_turn(&self, agent: &Agent, report: &mut TurnReport) {
        if report.outcome == Outcome::Answered && !has_steps_left(agent) && approved(agent).is_some() {
            keep_approved(agent, None);
        }
        if let Some(Ending::Answer(plan)) = with_state(agent, |state| state.ending.take())
            && matches!(report.outcome, Outcome::Answered | Outcome::StepLimit)
        {
            (report.outcome, report.reason, report.answer) = (Outcome::Answered, String::new(), plan);
        }
    }
}

struct PlanCommand;

#[async_trait]
impl SlashCommand for PlanCommand {
    fn spec(&self) -> SlashSpec {
        SlashSpec::new("plan", "[GOAL | off]", "Plan first: nothing changes until you approve")
    }

    async fn run(&self, session: &Session, goal: &str) -> Result<(), SlashError> {
        if goal.eq_ignore_ascii_case("off") {
            if session.mode() == Mode::Plan {
                session.set_mode(with_state(&session.agent(), |state| state.working_mode).unwrap_or_default());
            }
            session.show(View::text(format!("Plan mode is off. The mode is {}.", session.mode())));
            return Ok(());
        }
        enter(session);
        match goal {
            "" => session
                .show(View::text("Plan mode is on: nothing changes until you approve a plan. /plan off ends it.")),
            goal => session.send(Input::new(goal)),
        }
        Ok(())
    }

    async fn complete(&self, session: &Session, typed: &str) -> Vec<Suggestion> {
        let fits = session.mode() == Mode::Plan && !typed.is_empty() && "off".starts_with(typed);
        Vec::from_iter(fits.then(|| Suggestion::new("off", "Leave plan mode")))
    }
}
