//! A way of working for models that cannot drive a tool loop.
//!
//! The work is ordinary code that asks the model small questions and makes ordinary tool calls. It holds no state: at
//! every step it runs again from the user's message, takes the results and answers that it already has from the
//! conversation, and halts at the first calls that have no result yet. Those calls are the step's reply.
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
mod change;
mod choose;
mod draft;
mod fence;
mod find;
#[cfg(test)]
mod fuzz;
mod guide;
mod lines;
mod merge;
mod model;
mod page;
mod rename;
mod review;
mod shell;
mod task;
mod turn;
mod words;

use agent_core::{DeltaSink, ProviderError, Reply, Request};
use guide::{Guide, Interruption};
pub use model::{Guided, SmallModel};
use task::{Kind, Task};
use turn::SentBack;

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
    let halt = guide.work().await.err();
    guide.reply(halt)
}

impl Guide<'_> {
    async fn work(&mut self) -> Result<(), Interruption> {
        let goal = self.turn.goal.clone();
        match self.turn.sent_back.clone() {
            Some(SentBack::Complaint { text, fault }) => {
                return self.answer_complaint(&Task::new(&goal), &text, fault).await;
            }
            Some(SentBack::Reminder { answer, check }) => {
                return self.answer_reminder(&Task::new(&goal), answer, check).await;
            }
            None => {}
        }
        let mut last_run = None;
        for mut task in task::split(&goal) {
            task.material += &self.turn.material;
            let kind = match task.kind {
                Some(kind) => kind,
                None => self.classify(&task).await?,
            };
            task.kind = Some(kind);
            match kind {
                Kind::Question => self.answer(&task).await?,
                Kind::Run => last_run = Some(self.run_and_report(&task).await?),
                Kind::Rename => self.rename(&task).await?,
                Kind::Create | Kind::Add | Kind::Edit | Kind::Remove => self.change(&task, last_run.take()).await?,
            }
        }
        Ok(())
    }
}
