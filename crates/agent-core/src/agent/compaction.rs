//! Keeping the conversation inside the window. The cheapest remedy comes first: shorten old results, then
//! summarise, and only then cut into what is recent.

use super::Agent;
use super::turn::End;
use crate::state::conversation::{bytes_for, shrink, tokens_of};
use crate::{Compaction, Entry, Level, Message, Part, Role, ToolResult};

const OLD_RESULT_BYTES: usize = 400;
/// Shares of the threshold: what must be left after shortening for that to be enough, and what is kept untouched.
const ENOUGH: f64 = 0.7;
const RECENT: f64 = 0.3;
/// The share of the window beyond which a request leaves no room for a reply.
const FULL: f64 = 0.92;

fn share(tokens: u64, share: f64) -> u64 {
    (tokens as f64 * share) as u64
}

impl Agent {
    pub(crate) fn compaction_threshold(&self) -> Option<u64> {
        let (settings, model) = (self.session.settings(), self.model());
        // A threshold in tokens is the user's own choice of what to pay.
        let price_step = model.price_step.filter(|_| settings.compact_at_tokens.is_none());
        let room = model.window.into_iter().chain(price_step).min();
        let of_window = room.map(|window| share(window, settings.compact_at_share.min(FULL)));
        of_window.into_iter().chain(settings.compact_at_tokens).min().filter(|_| !model.guided)
    }

    /// Compacts if the next request would pass the threshold, and tells whether anything was freed.
    pub(super) async fn relieve_pressure(&self) -> Result<bool, End> {
        let Some(threshold) = self.compaction_threshold() else { return Ok(false) };
        // When the fixed prompt alone nearly fills a small window, compacting at every step would free nothing.
        let next_try = self.live().stuck_at.map_or(0, |tokens| tokens + threshold / 10);
        let used = self.context();
        Ok(used > threshold.max(next_try) && self.compact(used, threshold).await)
    }

    /// Learns the window from a refusal and makes room. False if there is no point in trying again.
    pub(super) async fn recover_from_overflow(&self, window: Option<u64>) -> bool {
        let estimated = self.context();
        let learned = window.filter(|window| *window > 0).or(self.model().window).unwrap_or(share(estimated, 0.9));
        self.live().learned_window = Some(learned);
        // The estimate was too low, by an unknown amount: aim well below it.
        let threshold = self.compaction_threshold().unwrap_or(learned).min(share(estimated, 0.8));
        self.compact(estimated.max(learned), threshold).await
    }

    /// Replaces the whole conversation with a summary, at the user's wish.
    pub(crate) async fn compact_all(&self, focus: &str) -> Result<(), String> {
        let (before, messages) = (self.context(), self.messages());
        if !has_reply(&messages) {
            return Err("There is nothing to summarise yet.".into());
        }
        self.tell_extensions(true).await;
        let summary = self.summarise(&messages, messages.len(), focus).await;
        let summary =
            summary.map_err(|why| format!("No summary was made, and the conversation is unchanged: {why}"))?;
        self.commit(Entry::Summarised { messages: messages.len(), summary });
        self.report_compaction(before, true).await;
        Ok(())
    }

    pub(super) async fn compact(&self, used: u64, threshold: u64) -> bool {
        self.tell_extensions(false).await;
        let messages = self.messages();
        let size_before = tokens_of(&messages);
        let old = &messages[..first_recent(&messages, share(threshold, RECENT).min(size_before / 2))];

        let freed = freed_by_shrinking(old, OLD_RESULT_BYTES, false);
        let mut summarised = false;
        if used.saturating_sub(freed) > share(threshold, ENOUGH) && has_reply(old) {
            match self.summarise(&messages, old.len(), "").await {
                Ok(summary) => {
                    self.commit(Entry::Summarised { messages: old.len(), summary });
                    summarised = true;
                }
                // The next turn will try again, and say what is wrong.
                Err(_) if self.is_compacting_early() => return false,
                Err(why) => self.notice(Level::Warning, format!("No summary was made, so the history is kept: {why}")),
            }
        }
        if !summarised && freed > 0 {
            self.commit(Entry::Shrunk { messages: old.len(), bytes: OLD_RESULT_BYTES, text_too: false });
        }
        let unexplained = if summarised { 0 } else { used.saturating_sub(freed).saturating_sub(self.context()) };
        self.cut_into_the_recent(unexplained);

        let after = self.context();
        self.live().stuck_at = (after > threshold).then_some(after);
        let changed = summarised || tokens_of(&self.messages()) < size_before;
        if changed {
            self.report_compaction(used, summarised).await;
        }
        changed
    }

    /// The last resort, for a result or a message that alone is too much. `unexplained` is what the server counted
    /// beyond the estimate.
    fn cut_into_the_recent(&self, unexplained: u64) {
        let Some(window) = self.model().window else { return };
        for (part_of_window, text_too) in [(8, false), (32, false), (2, true), (8, true)] {
            let (messages, bytes) = (self.messages(), bytes_for(window / part_of_window).max(OLD_RESULT_BYTES));
            if self.context() + unexplained <= share(window, FULL) {
                return;
            }
            if freed_by_shrinking(&messages, bytes, text_too) > 0 {
                self.commit(Entry::Shrunk { messages: messages.len(), bytes, text_too });
                if text_too {
                    let warning = "A message is too long for the model's window, so its middle was left out. \
                         Put long text in a file and name the file instead.";
                    self.notice(Level::Warning, warning);
                }
            }
        }
    }

    async fn restate_what_lasts(&self) {
        let messages = self.messages();
        let still_holds = |wanted: &str| {
            messages.iter().flat_map(|message| &message.parts).any(|part| match part {
                Part::Text(text) | Part::Result(ToolResult { text, .. }) => text.contains(wanted),
                _ => false,
            })
        };
        for extension in self.extensions() {
            let notes = extension.lasting_state(self).await;
            notes.into_iter().filter(|note| !still_holds(&note.text)).for_each(|note| self.note(note));
        }
    }

    async fn tell_extensions(&self, asked_by_user: bool) {
        for extension in self.extensions() {
            extension.before_compaction(self, asked_by_user).await;
        }
    }

    async fn report_compaction(&self, before: u64, summarised: bool) {
        self.restate_what_lasts().await;
        self.commit(Entry::Compacted(Compaction { before, after: self.context(), summarised }));
        self.announce_status();
    }
}

fn has_reply(messages: &[Message]) -> bool {
    messages.iter().any(|message| message.role == Role::Assistant)
}

/// Where the recent messages begin: as many as fit in `room`, at least the last step, never between a call and its
/// result.
fn first_recent(messages: &[Message], room: u64) -> usize {
    let (mut tokens, mut first) = (0, None);
    let last_results = messages.iter().rposition(|message| message.role != Role::User);
    let unread = last_results.filter(|index| messages[*index].role == Role::Tool).map(|index| index.saturating_sub(1));
    for (index, message) in messages.iter().enumerate().rev() {
        tokens += tokens_of(std::slice::from_ref(message));
        if tokens > room && first.is_some() && unread.is_none_or(|unread| index < unread) {
            break;
        }
        if message.role != Role::Tool {
            first = Some(index);
        }
    }
    first.unwrap_or(0)
}

fn freed_by_shrinking(messages: &[Message], bytes: usize, text_too: bool) -> u64 {
    let mut shrunk = messages.to_vec();
    shrunk.iter_mut().for_each(|message| shrink(message, bytes, text_too));
    tokens_of(messages).saturating_sub(tokens_of(&shrunk))
}
