//! `/compact` and `/context`.

use async_trait::async_trait;

use super::Session;
use crate::state::conversation::{part_tokens, tokens_in};
use crate::text::thousands;
use crate::{Bar, Block, Part, Role, SlashCommand, SlashError, SlashSpec, View};

pub(super) struct CompactCommand;

#[async_trait]
impl SlashCommand for CompactCommand {
    fn spec(&self) -> SlashSpec {
        SlashSpec::new("compact", "[what to keep]", "Replace the conversation with a summary")
    }

    async fn run(&self, session: &Session, focus: &str) -> Result<(), SlashError> {
        if session.is_busy() {
            return Err("A turn is running. Wait for its end or stop it, then use /compact.".into());
        }
        let _busy = session.0.busy.lock().await;
        Ok(session.agent().compact_all(focus).await?)
    }
}

pub(super) struct ContextCommand;

#[async_trait]
impl SlashCommand for ContextCommand {
    fn spec(&self) -> SlashSpec {
        SlashSpec::new("context", "", "Show what fills the model's window")
    }

    async fn run(&self, session: &Session, _: &str) -> Result<(), SlashError> {
        session.opened().await;
        let agent = session.agent();
        let offer = agent.build_offer();
        let mut shares = vec![
            ("System prompt", tokens_in(offer.system.len())),
            ("Tool schemas", offer.tools.iter().map(|spec| tokens_in(spec.size())).sum()),
        ];
        for message in agent.messages().iter() {
            for part in &message.parts {
                let label = match part {
                    Part::Result(_) => "Tool results",
                    Part::Call(_) => "Tool calls",
                    Part::Reasoning(_) => "Reasoning",
                    Part::Image(_) => "Images",
                    Part::Text(_) if message.role == Role::User => "Your messages and notes",
                    Part::Text(_) => "Replies",
                };
                match shares.iter_mut().find(|(known, _)| *known == label) {
                    Some((_, tokens)) => *tokens += part_tokens(part),
                    None => shares.push((label, part_tokens(part))),
                }
            }
        }
        // The server counts the whole; the shares are estimates, scaled to add up to it.
        let estimated: u64 = shares.iter().map(|(_, tokens)| tokens).sum();
        let used = if agent.messages().is_empty() { estimated } else { agent.context() };
        let bar = |label: &str, tokens: f64| Bar::new(label, tokens, thousands(tokens.round() as u64));
        let scale = used as f64 / estimated.max(1) as f64;
        let mut bars: Vec<_> = shares.iter().map(|(label, tokens)| bar(label, *tokens as f64 * scale)).collect();
        let headline = match (agent.model().window, agent.compaction_threshold()) {
            (Some(window), Some(threshold)) => {
                bars.push(bar("Free", window.saturating_sub(used) as f64));
                let [used, window, threshold] = [used, window, threshold].map(thousands);
                format!("{used} of {window} tokens. Compaction starts at {threshold}.")
            }
            _ if agent.model().guided => {
                format!("{} tokens. This model is guided: each request holds only a small part.", thousands(used))
            }
            _ => format!("{} tokens. The window is unknown: set contextWindow for this provider.", thousands(used)),
        };
        let mut blocks = vec![Block::Text(headline), Block::Bars(bars)];
        for extension in &session.0.extensions {
            blocks.extend(extension.describe_context(session).await);
        }
        session.show(View::new("Context", blocks));
        Ok(())
    }
}
