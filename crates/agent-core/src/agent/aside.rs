//! Questions to the model that stay out of its conversation.

use super::Agent;
use super::summary::transcript;
use crate::state::conversation::{bytes_for, tokens_in};
use crate::{Message, Note, ProviderError, Request, Role};

const SIDE_QUESTION: &str = "The user has a side question. Answer it briefly, from what you already know. Call no \
    tools, and do not go on with the task. The question:";
const OBSERVER: &str = "You answer a question about a conversation between a user and a coding agent.";
const ASSUMED_WINDOW: u64 = 32_000;

impl Agent {
    /// Asks its model about the conversation so far, also during a turn. Only what that used is stored.
    ///
    /// # Errors
    /// If the request fails.
    pub async fn ask_aside(&self, question: &str) -> Result<String, ProviderError> {
        self.provider().prepare().await;
        let mut question = format!("{SIDE_QUESTION}\n\n{question}");
        self.session.redact(&mut question);
        let all = self.messages();
        let offer = self.live().offer.clone();
        // Extending the conversation lets the server's cache serve nearly all of the request.
        if !self.model().guided && !offer.system.is_empty() {
            let messages = [without_open_calls(&all), &[Message::note(Note::new(&question))]].concat();
            let request = Request {
                tools: &offer.tools,
                cache_key: &self.cache_key(),
                estimated_tokens: self.context() + tokens_in(question.len()),
                ..Request::new(&offer.system, &messages)
            };
            match self.side_request(&*self.provider(), request).await {
                Ok(reply) if !reply.text().trim().is_empty() => return Ok(reply.text()),
                Ok(_) | Err(ProviderError::Overflow { .. }) => {}
                Err(error) => return Err(error),
            }
        }
        let record = transcript(&all, bytes_for(self.model().window.unwrap_or(ASSUMED_WINDOW) / 2));
        self.ask_afresh(OBSERVER, &format!("<record>\n{record}\n</record>\n\n{question}")).await
    }

    /// Asks its model with no conversation and no tools. Secrets are taken out, and only what that used is stored.
    ///
    /// # Errors
    /// If the request fails.
    pub async fn ask_afresh(&self, role: &str, question: &str) -> Result<String, ProviderError> {
        let mut question = question.to_owned();
        self.session.redact(&mut question);
        let messages = [Message::user(question)];
        Ok(self.side_request(&*self.provider(), Request::new(role, &messages)).await?.text())
    }
}

/// A server refuses a history in which a call has no result yet.
fn without_open_calls(messages: &[Message]) -> &[Message] {
    let Some(last) = messages.iter().rposition(|message| message.role == Role::Assistant) else { return messages };
    let parts = messages[last + 1..].iter().flat_map(|message| &message.parts);
    let results = parts.filter(|part| matches!(part, crate::Part::Result(_))).count();
    if results < messages[last].calls().count() { &messages[..last] } else { messages }
}
