//! One request to the model: its stream, its record, and what happens when it does not fit.

use std::collections::HashSet;
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use super::Agent;
use super::turn::End;
use crate::state::conversation::{part_tokens, tokens_in, tokens_of};
use crate::{
    Activity, Delta, Entry, Event, Level, ModelInfo, Part, Provider, ProviderError, Reply, ReplyRecord, Request, Spend,
    StopReason, Usage, now,
};

/// How much of a slow reply's text a crash can cost.
const CHECKPOINT_EVERY: Duration = Duration::from_millis(250);

impl Agent {
    /// Makes a request outside the conversation, such as for a summary or a verdict, and books what it used.
    pub async fn side_request(&self, provider: &dyn Provider, request: Request<'_>) -> Result<Reply, ProviderError> {
        let only_trouble = |delta| match delta {
            Delta::Retry { attempt, of, wait, reason } => self.show_retry(attempt, of, wait, reason),
            Delta::Warning(text) => self.notice(Level::Warning, text),
            _ => {}
        };
        let reply = provider.complete(request, &only_trouble).await?;
        let sent = tokens_in(request.system.len()) + tokens_of(request.messages);
        let info = provider.info();
        self.commit(Entry::Spent { spend: spend_of(&reply, usage_of(&reply, sent), &info), model: info.model });
        self.announce_status();
        Ok(reply)
    }

    /// Gets the next reply and stores it. After an overflow it compacts and tries once more.
    pub(super) async fn request(&self) -> Result<Reply, End> {
        let mut attempt = self.unless_stopped(async { Ok(self.stream().await) }).await;
        if let Ok(Err(ProviderError::Overflow { window, .. })) = attempt {
            // A server may run out of room in the middle of its reply.
            self.discard_stream();
            if self.unless_stopped(async { Ok(self.recover_from_overflow(window).await) }).await? {
                self.deliver_notes();
                attempt = self.unless_stopped(async { Ok(self.stream().await) }).await;
            }
        }
        let reply = match attempt {
            Ok(Ok(reply)) => reply,
            Ok(Err(ProviderError::Overflow { message, .. })) => {
                self.discard_stream();
                return Err(End::failed(format!(
                    "The prompt does not fit the model's window, even after compaction: {message}\nGive the model a \
                     larger window, offer it fewer tools, or start a new session."
                )));
            }
            Ok(Err(error)) => {
                self.discard_stream();
                return Err(End::failed(error.to_string()));
            }
            Err(stopped) => {
                self.keep_unfinished_text();
                return Err(stopped);
            }
        };
        for extension in self.extensions() {
            extension.after_request(self, &reply).await;
        }
        Ok(reply)
    }

    async fn stream(&self) -> Result<Reply, ProviderError> {
        let (provider, messages, tokens) = (self.provider(), self.messages(), self.context());
        let offer = self.live().offer.clone();
        let cache = self.state(|state| state.conversation.cache());
        let request = Request {
            find_tool: &|name| self.find_spec(name),
            cache_key: &self.cache_key(),
            estimated_tokens: tokens,
            ..offer.request(&messages).with_history_cache(&cache)
        };
        self.emit(Event::Activity(Activity::Waiting { since: now(), tokens }));
        tracing::debug!(worker = self.worker_id(), messages = messages.len(), tokens, "request");
        let first_token = OnceLock::new();
        let on_delta = |delta: Delta| {
            if !matches!(delta, Delta::Retry { .. } | Delta::Warning(_)) {
                first_token.get_or_init(Instant::now);
            }
            self.show(delta);
        };
        let mut reply = tokio::select! {
            biased;
            reply = provider.complete(request, &on_delta) => reply?,
            never = self.checkpoint_text() => match never {},
        };
        // With no other holder, the conversation grows in place.
        drop(messages);
        self.make_calls_sendable(&mut reply);

        let info = provider.info();
        let usage = if info.guided { reply.usage.unwrap_or_default() } else { usage_of(&reply, tokens) };
        self.state(|state| state.unstored.clear());
        self.commit(Entry::Reply(ReplyRecord {
            parts: reply.parts.clone(),
            spend: spend_of(&reply, usage, &info),
            model: info.model,
            estimated: info.guided || reply.usage.is_none_or(|usage| usage.input == 0),
            millis: first_token.get().map_or(0, |since| since.elapsed().as_millis() as u64),
            stop: reply.stop,
        }));
        self.announce_status();
        if reply.stop == StopReason::OutputCap {
            self.notice(Level::Warning, "The reply was cut off at the model's output limit.");
        }
        Ok(reply)
    }

    pub(super) fn cache_key(&self) -> String {
        format!("{}{}", self.session.id(), self.worker_id().unwrap_or_default())
    }

    fn show(&self, delta: Delta) {
        match delta {
            Delta::Text(text) if text.is_empty() => {}
            Delta::Text(text) => {
                self.state(|state| state.unstored += &text);
                self.emit(Event::Text(text));
            }
            Delta::Reasoning(text) => self.emit(Event::Reasoning(text)),
            Delta::Call { name, bytes } => self.emit(Event::Activity(Activity::WritingCall { name, bytes })),
            Delta::Retry { attempt, of, wait, reason } => {
                self.discard_stream();
                self.show_retry(attempt, of, wait, reason);
            }
            Delta::Warning(text) => self.notice(Level::Warning, text),
        }
    }

    fn show_retry(&self, attempt: u32, of: u32, wait: Duration, reason: String) {
        let at = now().saturating_add(wait.as_millis() as u64);
        self.emit(Event::Activity(Activity::Retrying { attempt, of, at, reason }));
    }

    async fn checkpoint_text(&self) -> std::convert::Infallible {
        loop {
            tokio::time::sleep(CHECKPOINT_EVERY).await;
            let text = self.state(|state| std::mem::take(&mut state.unstored));
            if !text.is_empty() {
                self.commit(Entry::Streamed(text));
            }
        }
    }

    fn discard_stream(&self) {
        self.state(|state| state.unstored.clear());
        if self.state(|state| !state.streamed.is_empty()) {
            self.commit(Entry::StreamDiscarded);
        }
        self.emit(Event::Discarded);
    }

    fn keep_unfinished_text(&self) {
        match self.state(|state| format!("{}{}", state.streamed, std::mem::take(&mut state.unstored))) {
            text if text.trim().is_empty() => self.discard_stream(),
            text => self.commit(Entry::Reply(ReplyRecord::unfinished(text))),
        }
    }

    /// Gives every call an id of its own and an object for arguments, whatever the provider returned.
    fn make_calls_sendable(&self, reply: &mut Reply) {
        let mut in_reply = HashSet::new();
        for (index, part) in reply.parts.iter_mut().enumerate() {
            let Part::Call(call) = part else { continue };
            let taken = call.id.is_empty() || self.state(|state| state.conversation.has_call_id(&call.id));
            if taken || !in_reply.insert(call.id.clone()) {
                call.id = format!("call_cx{}_{index}", self.session.journal().state.last_id);
            }
            if reply.stop == StopReason::Filtered {
                call.fault.get_or_insert_with(|| "This call was not run: the server refused the request.".into());
            }
            if !call.arguments.is_object() {
                if !call.arguments.is_null() {
                    call.fault.get_or_insert_with(|| "The arguments must be a JSON object. Call it again.".into());
                }
                call.arguments = serde_json::Map::new().into();
            }
        }
    }
}

fn spend_of(reply: &Reply, usage: Usage, model: &ModelInfo) -> Spend {
    let cost = reply.cost.unwrap_or_else(|| model.price.of(usage));
    Spend { usage, cost, unpriced: reply.cost.is_none() && model.price_is_unknown }
}

/// What the server reported, or else an estimate from the `sent` tokens and the reply's size.
fn usage_of(reply: &Reply, sent: u64) -> Usage {
    let estimate = || Usage::new(sent, reply.parts.iter().map(part_tokens).sum());
    reply.usage.filter(|usage| usage.total() > 0).unwrap_or_else(estimate)
}
