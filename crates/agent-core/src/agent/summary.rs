//! The message that stands in for a summarised history. The model writes only its notes: the user's messages and the
//! checklist are copied, so they cannot be lost.

use super::Agent;
use crate::state::conversation::{bytes_for, tokens_in, tokens_of};
use crate::text::{clip, count};
use crate::{Activity, Event, Message, Note, Part, ProviderError, Reply, Request, Role, Source, StopReason, Topic};

const ROLE: &str = include_str!("../prompts/summary.txt");
const REQUEST: &str = include_str!("../prompts/summarise.txt");
const SHORTEST_ITEM: usize = 200;
const LONGEST_NOTES_TOKENS: u64 = 8192;

impl Agent {
    /// A message to replace the first `replaced` of `messages`. The error says why there is none.
    pub(super) async fn summarise(
        &self,
        messages: &[Message],
        replaced: usize,
        focus: &str,
    ) -> Result<Message, String> {
        self.emit(Event::Activity(Activity::Compacting));
        let (old, kept) = messages.split_at(replaced);
        let window = self.model().window.unwrap_or_else(|| 2 * tokens_of(messages).max(4096));
        let wish = if focus.is_empty() { String::new() } else { format!(" Take special care of this: {focus}") };
        let question = format!("{}{wish}", REQUEST.trim());
        let notes = self.get_notes(messages, old, &question, window).await.map_err(|error| error.to_string())?;
        if notes.trim().is_empty() {
            return Err("the model's summary was empty.".into());
        }

        let mut text = format!(
            "The conversation so far was replaced by these notes.\n\n{}",
            clip(notes.trim(), bytes_for(window / 5))
        );
        text += &self.users_messages(kept, window);
        let checklist = self.checklist();
        if !checklist.is_empty() {
            text += "\n\nYour checklist:";
            text.extend(checklist.iter().map(|todo| format!("\n{todo}")));
        }
        Ok(Message::note(Note::new(text)))
    }

    async fn get_notes(
        &self,
        messages: &[Message],
        old: &[Message],
        question: &str,
        window: u64,
    ) -> Result<String, ProviderError> {
        match self.ask_in_the_conversation(messages, old.len(), question, window).await {
            Ok(Some(notes)) => return Ok(notes),
            Ok(None) | Err(ProviderError::Overflow { .. }) => {}
            Err(error) => return Err(error),
        }
        match self.ask_with_a_transcript(old, question, window).await {
            Err(ProviderError::Overflow { .. }) => self.ask_with_a_transcript(old, question, window / 3).await,
            notes => notes,
        }
    }

    /// Extends the conversation, so that the server's cache serves nearly all of the request. The newest steps, which
    /// are kept anyway, make room for the notes if need be. `None` if there is still none, or the model went on working.
    async fn ask_in_the_conversation(
        &self,
        messages: &[Message],
        replaced: usize,
        question: &str,
        window: u64,
    ) -> Result<Option<String>, ProviderError> {
        let offer = self.live().offer.clone();
        let wanted = notes_tokens(window);
        let is_too_full = |tokens: u64| tokens + wanted * 3 / 5 > window;
        let mut tokens = self.context() + tokens_in(question.len());
        let mut end = messages.len();
        while end > replaced && (is_too_full(tokens) || messages.get(end).is_some_and(|next| next.role == Role::Tool)) {
            end -= 1;
            tokens = tokens.saturating_sub(tokens_of(&messages[end..=end]));
        }
        if self.model().guided || offer.system.is_empty() || is_too_full(tokens) {
            return Ok(None);
        }
        let room = wanted.min(window - tokens);
        let messages = [&messages[..end], &[as_message(question)]].concat();
        let request = Request {
            tools: &offer.tools,
            find_tool: &|name| self.find_spec(name),
            cache_key: &self.cache_key(),
            estimated_tokens: tokens,
            max_output: Some(room),
            is_idle_work: self.is_compacting_early(),
            ..Request::new(&offer.system, &messages)
        };
        let reply = self.side_request(&*self.provider(), request).await?;
        let has_calls = reply.parts.iter().any(|part| matches!(part, Part::Call(_)));
        // Notes that ran into the end of the window lack their last part, which is what is left to do.
        let ran_out_of_room = reply.stop == StopReason::OutputCap && room < wanted;
        notes_in(&reply).map(|notes| Some(notes).filter(|_| !has_calls && !ran_out_of_room))
    }

    async fn ask_with_a_transcript(
        &self,
        old: &[Message],
        question: &str,
        window: u64,
    ) -> Result<String, ProviderError> {
        let record = transcript(old, bytes_for(window / 5 * 3));
        let messages = [as_message(&format!("{question}\n\n<record>\n{record}\n</record>\n\nWrite the notes now."))];
        let request = Request {
            max_output: Some(notes_tokens(window)),
            is_idle_work: self.is_compacting_early(),
            ..Request::new(ROLE, &messages)
        };
        notes_in(&self.side_request(&*self.provider(), request).await?)
    }

    /// Every message of the user's that is not among `kept`, in order.
    fn users_messages(&self, kept: &[Message], window: u64) -> String {
        let (mut requests, this_turn) = self.state(|state| (state.requests.clone(), state.goals.len()));
        let this_turn_from = requests.len().saturating_sub(this_turn);
        let is_input =
            |message: &&Message| message.sourced_texts().any(|(source, _)| !matches!(source, Source::Note(_)));
        requests.truncate(requests.len().saturating_sub(kept.iter().filter(is_input).count()));
        let (earlier, latest) = requests.split_at(this_turn_from.min(requests.len()));

        let mut text = String::new();
        for (heading, messages, room) in [
            ("The user's messages in earlier turns", earlier, bytes_for(window / 8)),
            ("The user's messages in the latest turn", latest, bytes_for(window / 3)),
        ] {
            if !messages.is_empty() {
                text += &format!("\n\n{heading}, oldest first, word for word:{}", quoted(messages, room));
            }
        }
        if requests.len() > 1 {
            text += "\n\nWhere the user's messages disagree, the later one holds.";
        }
        text
    }
}

fn notes_tokens(window: u64) -> u64 {
    (window / 5).min(LONGEST_NOTES_TOKENS)
}

fn as_message(question: &str) -> Message {
    Message::note(Note::new(question).about(Topic::Guidance))
}

fn notes_in(reply: &Reply) -> Result<String, ProviderError> {
    if reply.stop == StopReason::Filtered {
        return Err(ProviderError::Failed(format!("the model refused to write one. {}", reply.explanation)));
    }
    Ok(reply.text())
}

/// `messages` in about `room` bytes. The longest lose their middle first. If there are too many even so, the oldest
/// but the first are left out.
fn quoted(messages: &[String], room: usize) -> String {
    const FRAME: usize = "\n<message>\n\n</message>".len();
    let mut left_out = 0;
    let mut least: usize = messages.iter().map(|message| message.len().min(SHORTEST_ITEM) + FRAME).sum();
    while least > room && left_out + 2 < messages.len() {
        left_out += 1;
        least -= messages[left_out].len().min(SHORTEST_ITEM) + FRAME;
    }
    let shown: Vec<_> = messages[..1].iter().chain(&messages[1 + left_out..]).collect();
    let longest = longest_that_fits(&shown.iter().map(|message| message.len()).collect::<Vec<_>>(), FRAME, room);
    let mut text = String::new();
    for (index, message) in shown.iter().enumerate() {
        text += &format!("\n<message>\n{}\n</message>", clip(message, longest));
        if index == 0 && left_out > 0 {
            text += &format!("\n[… {} left out for lack of room …]", count(left_out as u64, "message"));
        }
    }
    text
}

/// The size to cut items to, so that they fit in `room` with `frame` bytes around each.
fn longest_that_fits(sizes: &[usize], frame: usize, room: usize) -> usize {
    let mut longest = room;
    while longest > SHORTEST_ITEM && sizes.iter().map(|size| frame + longest.min(*size)).sum::<usize>() > room {
        longest = longest / 4 * 3;
    }
    longest.max(SHORTEST_ITEM)
}

/// The messages as plain text of at most `room` bytes. The longest items give way first.
pub(super) fn transcript(messages: &[Message], room: usize) -> String {
    let item = |role: Role, part: &Part| match part {
        Part::Text(text) if role == Role::User => Some(format!("User: {text}")),
        Part::Text(text) => Some(format!("Agent: {text}")),
        Part::Call(call) => Some(format!("Agent called {} {}", call.name, call.arguments)),
        Part::Result(result) => Some(format!("{}: {}", if result.is_error { "Error" } else { "Result" }, result.text)),
        Part::Image(_) | Part::Reasoning(_) => None,
    };
    let items: Vec<_> =
        messages.iter().flat_map(|message| message.parts.iter().filter_map(|part| item(message.role, part))).collect();
    let longest = longest_that_fits(&items.iter().map(String::len).collect::<Vec<_>>(), 2, room);
    clip(&items.iter().map(|item| clip(item, longest)).collect::<Vec<_>>().join("\n\n"), room).into_owned()
}
