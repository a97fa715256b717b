//! `@` mentions: completing a path or a symbol as it is typed, and attaching what it names.

mod attach;
mod complete;
mod symbols;

use std::sync::Arc;

use agent_core::{Agent, Extension, Flow, Input, Outcome, Session, Suggestion, async_trait};
use cxagent_os::Spawner;

use crate::code::Indexes;

#[derive(Default)]
pub(crate) struct Mentions {
    index: complete::Index,
    /// Starts the PDF reader.
    spawner: Spawner,
}

impl Mentions {
    pub(crate) fn new(spawner: Spawner, indexes: Arc<Indexes>) -> Self {
        Self { index: complete::Index::new(symbols::Symbols::new(indexes)), spawner }
    }

    /// For text that the user did not type, such as a command file's. What would need permission is left out.
    pub(crate) async fn attach_without_asking(agent: &Agent, input: &mut Input) {
        let _ = attach::attach(agent, input, &Spawner::default(), false).await;
    }
}

#[async_trait]
impl Extension for Mentions {
    async fn mentions(&self, session: &Session, query: &str) -> Vec<Suggestion> {
        self.index.complete(session.agent(), query).await
    }

    async fn before_input(&self, agent: &Agent, input: &mut Input) -> Flow {
        // A worker's brief is the model's text, and not the user's.
        if agent.worker().is_some() {
            return Flow::Proceed;
        }
        match attach::attach(agent, input, &self.spawner, agent.session().is_attended()).await {
            Ok(()) => Flow::Proceed,
            Err(attach::TakenBack) => Flow::End(Outcome::Stopped, "The message was not sent.".into()),
        }
    }
}
