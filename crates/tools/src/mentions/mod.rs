//! `@` mentions: completing a path as it is typed, and attaching what it names.

mod attach;
mod complete;

use agent_core::{Agent, Extension, Flow, Input, Session, Suggestion, async_trait};
use cxagent_os::Spawner;

#[derive(Default)]
pub(crate) struct Mentions {
    index: complete::Index,
    /// Starts the PDF reader.
    spawner: Spawner,
}

impl Mentions {
    pub(crate) fn new(spawner: Spawner) -> Self {
        Self { index: complete::Index::default(), spawner }
    }
}

#[async_trait]
impl Extension for Mentions {
    async fn mentions(&self, session: &Session, query: &str) -> Vec<Suggestion> {
        self.index.complete(session.agent(), query).await
    }

    async fn before_input(&self, agent: &Agent, input: &mut Input) -> Flow {
        // A worker's brief is the model's text, and not the user's.
        if agent.worker().is_none() {
            attach::attach(agent, input, &self.spawner).await;
        }
        Flow::Proceed
    }
}
