//! A way of working for models that cannot drive a tool loop.
//!
//! The work is ordinary code that asks the model small questions and makes ordinary tool calls. The model decides what
//! a request means, and evidence from the project corrects it: a search, a stack trace, a command's output, the check.
//!
//! The work holds no state. At every step it runs again from the user's message, takes the results and answers that it
//! already has from the conversation, and halts at the first calls that have no result yet. Those are the step's reply.
//!
//! [`Guided`] does this for any [`Provider`](agent_core::Provider). The session needs cxagent's file and shell tools, or
//! tools with their names that set the same [`ResultFacts`](agent_core::ResultFacts).
//!
//! ```
//! use std::sync::Arc;
//!
//! use agent_core::{Provider, Scripted};
//! use cxagent_guided::Guided;
//!
//! let provider = Guided::new(Arc::new(Scripted::new()));
//! assert!(provider.info().guided);
//! ```

mod answer;
mod ask;
mod change;
mod draft;
mod fence;
mod find;
#[cfg(test)]
mod fuzz;
mod goal;
mod guide;
mod intent;
mod lines;
mod locate;
mod merge;
mod model;
mod page;
mod rename;
mod review;
mod shell;
mod turn;
mod words;

use agent_core::{DeltaSink, ProviderError, Reply, Request};
use goal::Goal;
use guide::{Guide, Interruption, Work};
use intent::Wish;
pub use model::{Choice, Guided, SmallModel};

/// Whether `request` is a step of work on a project. A summary, a verdict or a trial with a tool of its own is not.
pub fn applies_to(request: Request<'_>) -> bool {
    ["read_file", "run_shell"].into_iter().any(|tool| (request.find_tool)(tool).is_some())
}

/// The next calls, or the final answer, for a `request` that guided mode [applies to](applies_to).
///
/// # Errors
/// If a request to the model fails.
pub async fn step(model: &dyn SmallModel, request: Request<'_>, deltas: DeltaSink<'_>) -> Result<Reply, ProviderError> {
    let mut guide = Guide::new(model, request, deltas);
    let outcome = guide.work().await;
    guide.reply(outcome)
}

/// Has the server read the examples that every turn begins with.
pub async fn warm_up(model: &dyn SmallModel) {
    model.read_ahead(Request::new(intent::SYSTEM.trim(), &intent::with_examples("."))).await;
}

impl Guide<'_> {
    async fn work(&mut self) -> Work {
        let goal = &mut Goal::new(&self.turn.goal, &self.turn.material);
        if let Some(sent_back) = self.turn.sent_back.clone() {
            return self.follow_up(goal, sent_back).await;
        }
        match self.understand(goal).await? {
            Wish::Words => self.answer(goal).await,
            Wish::Command => self.carry_out(goal).await,
            Wish::Change => {
                self.change(goal, None).await?;
                self.run_afterwards(goal).await
            }
            Wish::Unclear => {
                goal.odds_of_run = 0.0;
                // The change needs the same searches and reads as the answer.
                let results = self.turn.unused_results.clone();
                self.answer(goal).await?;
                self.turn.unused_results = results;
                self.doubt = Some("it is not clear that you want a change".into());
                // The doubt is still there if no change was found to ask about. The answer then stands.
                match self.change(goal, None).await {
                    Err(Interruption::GaveUp(_)) if self.doubt.is_some() => Ok(()),
                    outcome => outcome,
                }
            }
        }
    }
}
