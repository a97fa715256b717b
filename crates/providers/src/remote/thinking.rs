//! Ends thinking that runs away. A small model can go round in circles until its context window is full.

use std::sync::Mutex;

use agent_core::{Delta, lock};
use tokio::sync::Notify;

use crate::ProviderConfig;
use crate::probe::Facts;

const LARGEST_DEFAULT: u64 = 8192;
/// More than thoughts really have, so that a server that enforces the cap itself gets there first.
const BYTES_PER_TOKEN: u64 = 5;
/// How much of the thoughts the model gets back.
const KEPT_BYTES: usize = 3000;

/// In tokens.
pub(super) fn cap(config: &ProviderConfig, facts: &Facts) -> Option<u64> {
    let of_window = facts.window().map_or(LARGEST_DEFAULT, |window| LARGEST_DEFAULT.min(window / 4));
    config.max_thinking_tokens.or(facts.engine.map(|_| of_window)).filter(|cap| *cap > 0)
}

/// Watches the thoughts of one reply.
#[derive(Default)]
pub(super) struct Thoughts {
    cap: Option<u64>,
    text: Mutex<String>,
    passed_cap: Notify,
}

impl Thoughts {
    pub(super) fn new(cap: Option<u64>) -> Self {
        Self { cap, ..Self::default() }
    }

    pub(super) fn observe(&self, delta: &Delta) {
        if let (Delta::Reasoning(more), Some(cap)) = (delta, self.cap) {
            let mut text = lock(&self.text);
            text.push_str(more);
            if text.len() as u64 / BYTES_PER_TOKEN > cap {
                self.passed_cap.notify_one();
            }
        }
    }

    /// Resolves once they have passed the cap, with the message that has the model go on from them to its answer.
    pub(super) async fn run_away(&self) -> String {
        self.passed_cap.notified().await;
        let text = lock(&self.text);
        let end = &text[text.ceil_char_boundary(text.len().saturating_sub(KEPT_BYTES))..];
        format!("[cxagent] You have thought enough. Call a tool or answer now. Your thoughts ended with:\n{end}")
    }
}
