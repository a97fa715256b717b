//! `/btw`: a side question that stays out of the history.

use agent_core::text::headline;
use agent_core::{Block, Session, SlashCommand, SlashError, SlashSpec, View, async_trait};

pub(crate) struct Btw;

#[async_trait]
impl SlashCommand for Btw {
    fn spec(&self) -> SlashSpec {
        SlashSpec::new("btw", "QUESTION", "Ask a side question that stays out of the conversation")
    }

    fn gives_way(&self) -> bool {
        true
    }

    async fn run(&self, session: &Session, question: &str) -> Result<(), SlashError> {
        if question.is_empty() {
            return Err("Give a question, such as /btw which file has the parser?".into());
        }
        let answer = session.agent().ask_aside(question).await?;
        if answer.trim().is_empty() {
            return Err("The model gave no answer. Ask again, or send the question as a message.".into());
        }
        session.show(View::new(format!("Side question: {}", headline(question, 200)), vec![Block::Markdown(answer)]));
        Ok(())
    }
}
