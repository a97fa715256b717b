//! The soft limit on tokens: the user's choice, and a few steps for the model to wrap up in.

use std::collections::HashMap;

use agent_core::text::thousands;
use agent_core::{Agent, Answer, Field, FieldKind, Flow, Form, Level, Prompt};

use super::{Limiter, Reached};

const STEPS_TO_WRAP_UP: u32 = 5;
const WRAP_UP: &str = "Wrap up";
const GO_ON: &str = "Go on";
const STOP: &str = "Stop now";

pub(super) enum Standing {
    /// The limit counts from these tokens, at which the user last said to go on.
    CountingFrom(u64),
    /// With each agent's requests since it was told.
    WrappingUp(HashMap<Option<String>, u32>),
}

impl Default for Standing {
    fn default() -> Self {
        Self::CountingFrom(0)
    }
}

impl Limiter {
    pub(super) async fn heed_soft_limit(&self, agent: &Agent, soft: u64) -> Flow {
        let reached = || Reached::tokens(soft, "softTokens");
        let _one_at_a_time = self.0.asking.lock().await;
        let used = self.tokens(agent.session());
        let is_due = |turn: &super::Turn| {
            turn.reached.is_none()
                && matches!(turn.soft, Standing::CountingFrom(start) if used.saturating_sub(start) >= soft)
        };
        if is_due(&self.turn()) {
            match choice(agent, used, soft).await.as_str() {
                GO_ON => self.turn().soft = Standing::CountingFrom(used),
                STOP => self.turn().reached = Some(reached()),
                _ => {
                    self.turn().soft = Standing::WrappingUp(HashMap::new());
                    let text = format!(
                        "Past {} tokens (limits.softTokens), so the model was told to wrap up.",
                        thousands(soft)
                    );
                    agent.session().notice(Level::Warning, text);
                }
            }
        }
        let mut turn = self.turn();
        if let Some(reached) = turn.reached.clone() {
            return reached.end();
        }
        let Standing::WrappingUp(requests) = &mut turn.soft else { return Flow::Proceed };
        let requests = requests.entry(crate::support::worker_key(agent)).or_default();
        *requests += 1;
        match *requests {
            1 => Flow::Tell(include_str!("wrap_up.txt").trim().into()),
            ..=STEPS_TO_WRAP_UP => Flow::Proceed,
            _ => reached().end(),
        }
    }
}

/// Empty if nobody answers.
async fn choice(agent: &Agent, used: u64, soft: u64) -> String {
    let (used, soft) = (thousands(used), thousands(soft));
    let question = format!("This turn has used {used} tokens, and limits.softTokens is {soft}. Go on?");
    let field = Field::new(FieldKind::Single, "Tokens", question)
        .option(WRAP_UP, "The model finishes what it is doing, and reports")
        .option(GO_ON, format!("Ask again after another {soft} tokens"))
        .option(STOP, "The work so far is kept");
    match agent.ask(Prompt::Form(Form::new("Token limit", vec![field]))).await {
        Answer::Form(fields) => fields.concat().concat(),
        _ => String::new(),
    }
}
