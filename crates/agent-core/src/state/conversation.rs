//! The messages that the model is sent, and their size. Whatever is pushed, every call ends up with one result.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use crate::text::clip;
use crate::{HistoryCache, Image, Message, Note, Part, Role, ToolCall, ToolResult};

/// Roughly what servers charge for an image of ordinary size.
const IMAGE_TOKENS: u64 = 1200;
const PART_OVERHEAD_TOKENS: u64 = 4;
pub(crate) const UNKNOWN_RESULT: &str = "cxagent was interrupted while this call ran. It was not run again. Its effects are \
     unknown: check what it did before you repeat it.";

#[derive(Default)]
pub(crate) struct Conversation {
    messages: Arc<Vec<Message>>,
    /// The last reply's calls, until all have a result. Results arrive in any order and are sent in call order.
    awaited: Vec<(String, Option<ToolResult>)>,
    /// For each of those with no result yet, its index in `awaited` and in the reply's parts.
    unanswered: HashMap<String, (usize, usize)>,
    call_ids: HashSet<String>,
    estimate: u64,
    /// What the server counted for the whole prompt, and what `estimate` was at that moment.
    measured: Option<(u64, u64)>,
    cache: Arc<HistoryCache>,
}

impl Conversation {
    pub(crate) fn messages(&self) -> Arc<Vec<Message>> {
        self.messages.clone()
    }

    pub(crate) fn cache(&self) -> Arc<HistoryCache> {
        self.cache.clone()
    }

    /// For when the messages are rewritten, or no request is coming soon.
    pub(crate) fn drop_cache(&mut self) {
        self.cache = Arc::default();
    }

    pub(crate) fn has_call_id(&self, id: &str) -> bool {
        self.call_ids.contains(id)
    }

    /// Tokens that the next request would send. `fixed` estimates the system prompt and the tools.
    pub(crate) fn tokens(&self, fixed: u64) -> u64 {
        match self.measured {
            Some((counted, then)) => counted.saturating_add(self.estimate).saturating_sub(then),
            None => fixed + self.estimate,
        }
    }

    pub(crate) fn measure(&mut self, counted: u64) {
        self.measured = Some((counted, self.estimate));
    }

    pub(crate) fn push(&mut self, message: Message) {
        // Results, or the first message, can only be missing here if the log lost a record.
        self.close_calls();
        if self.messages.is_empty() && message.role != Role::User {
            self.append(Message::note(Note::new("The first message of this conversation was lost.")));
        }
        for (index, part) in message.parts.iter().enumerate() {
            let Part::Call(call) = part else { continue };
            self.unanswered.entry(call.id.clone()).or_insert((self.awaited.len(), index));
            self.awaited.push((call.id.clone(), None));
            self.call_ids.insert(call.id.clone());
        }
        self.append(message);
    }

    /// Takes the result of one of the last reply's calls. Any other is not the model's business.
    pub(crate) fn answer(&mut self, result: &ToolResult) {
        if let Some((index, _)) = self.unanswered.remove(&result.call_id) {
            self.awaited[index].1 = Some(result.clone());
        }
        if self.unanswered.is_empty() {
            self.close_calls();
        }
    }

    /// The last reply's calls that have no result yet, in order.
    pub(crate) fn unanswered(&self) -> impl Iterator<Item = &ToolCall> {
        let calls = self.messages.last().into_iter().flat_map(Message::calls);
        calls.filter(|call| self.unanswered.contains_key(&call.id))
    }

    pub(crate) fn unanswered_call(&self, id: &str) -> Option<&ToolCall> {
        let (_, index) = self.unanswered.get(id)?;
        let Part::Call(call) = self.messages.last()?.parts.get(*index)? else { return None };
        Some(call)
    }

    /// Every image that the next request would send.
    pub(crate) fn images(&self) -> impl Iterator<Item = &Image> {
        let in_messages = self.messages.iter().flat_map(|message| &message.parts).flat_map(|part| match part {
            Part::Image(image) => std::slice::from_ref(image),
            Part::Result(result) => &result.images,
            Part::Text(_) | Part::Call(_) | Part::Reasoning(_) => &[],
        });
        in_messages.chain(self.awaited.iter().flat_map(|(_, result)| result).flat_map(|result| &result.images))
    }

    pub(crate) fn shrink(&mut self, messages: usize, bytes: usize, text_too: bool) {
        for message in Arc::make_mut(&mut self.messages).iter_mut().take(messages) {
            shrink(message, bytes, text_too);
        }
        self.estimate = tokens_of(&self.messages);
        self.drop_cache();
    }

    pub(crate) fn summarise(&mut self, replaced: usize, summary: Message) {
        let messages = Arc::make_mut(&mut self.messages);
        let mut end = replaced.min(messages.len());
        // A log that lost a record can put the cut between a call and its result.
        if messages.get(end).is_some_and(|first_kept| first_kept.role == Role::Tool) {
            end += 1;
        }
        messages.splice(..end, [summary.marked_as_note()]);
        self.estimate = tokens_of(messages);
        self.measured = None;
        self.drop_cache();
    }

    fn close_calls(&mut self) {
        let result = |(id, result): (String, Option<ToolResult>)| {
            Part::Result(result.unwrap_or_else(|| ToolResult { is_error: true, ..ToolResult::new(id, UNKNOWN_RESULT) }))
        };
        self.unanswered.clear();
        let results: Vec<_> = self.awaited.drain(..).map(result).collect();
        self.append(Message::new(Role::Tool, results));
    }

    fn append(&mut self, message: Message) {
        if !message.parts.is_empty() {
            self.estimate += tokens_of(std::slice::from_ref(&message));
            Arc::make_mut(&mut self.messages).push(message);
        }
    }
}

/// Cuts a message's results to `bytes` and drops its images.
pub(crate) fn shrink(message: &mut Message, bytes: usize, text_too: bool) {
    const IMAGE_GONE: &str = "[an image was removed to save room]";
    for part in &mut message.parts {
        match part {
            Part::Result(result) => {
                if result.text.len() > bytes {
                    result.facts.partial = true;
                    result.facts.content_lines = None;
                }
                result.text = clip(&result.text, bytes).into_owned();
                if !std::mem::take(&mut result.images).is_empty() {
                    result.text = format!("{}\n{IMAGE_GONE}", result.text);
                }
            }
            Part::Image(_) => *part = Part::Text(IMAGE_GONE.into()),
            Part::Text(text) if text_too => *text = clip(text, bytes).into_owned(),
            Part::Call(call) if text_too => {
                for value in call.arguments.as_object_mut().into_iter().flat_map(|fields| fields.values_mut()) {
                    if let serde_json::Value::String(text) = value {
                        *text = clip(text, bytes).into_owned();
                    }
                }
            }
            Part::Text(_) | Part::Call(_) | Part::Reasoning(_) => {}
        }
    }
}

/// Code runs at about 3.5 bytes a token. Only the first request, and what is new since the last, rest on this.
pub(crate) fn tokens_in(bytes: usize) -> u64 {
    (bytes as u64 * 2).div_ceil(7)
}

/// Bytes that are fairly sure to fit in this many tokens.
pub(crate) fn bytes_for(tokens: u64) -> usize {
    usize::try_from(tokens.saturating_mul(3)).unwrap_or(usize::MAX)
}

pub(crate) fn tokens_of(messages: &[Message]) -> u64 {
    messages.iter().flat_map(|message| &message.parts).map(part_tokens).sum()
}

pub(crate) fn part_tokens(part: &Part) -> u64 {
    PART_OVERHEAD_TOKENS
        + match part {
            Part::Text(text) => tokens_in(text.len()),
            Part::Image(_) => IMAGE_TOKENS,
            Part::Reasoning(reasoning) => tokens_in(reasoning.text.len()),
            Part::Call(call) => tokens_in(call.name.len() + call.arguments.to_string().len()),
            Part::Result(result) => tokens_in(result.text.len()) + IMAGE_TOKENS * result.images.len() as u64,
        }
}
