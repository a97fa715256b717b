//! `@` mentions: completing a path as it is typed, and attaching what it names.

mod attach;
mod complete;

use agent_core::{Agent, Extension, Flow, Input, Outcome, Session, Suggestion, async_trait};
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
