//! What the user sees of the text while it streams: thoughts go to the reasoning, and what may be a call is held back.
//!
//! This is for show only. The finished reply is read afresh, and replaces what was streamed.

use agent_core::{Delta, DeltaSink};

use super::leaks::{Quoting, openers};
use super::think::TAGS;

/// How a reply that is nothing but JSON calls begins, without its blanks, fence and list bracket.
const JSON_STARTS: [&str; 5] = ["{\"name\"", "{\"tool", "{\"function\"", "{\"type\":\"function\"", "{\"arguments\""];
/// Enough to tell such a reply from any other.
const JSON_START_LENGTH: usize = 80;

/// After each thought the rest is copied, so their number is bounded.
const MOST_THOUGHTS: usize = 16;

#[derive(Clone, Copy, Default)]
enum State {
    #[default]
    Opening,
    /// Until this tag.
    Thinking(&'static str),
    Speaking,
    Holding,
}

#[derive(Default)]
pub(super) struct Preview {
    state: State,
    held: String,
    quoting: Quoting,
    thoughts: usize,
}

impl Preview {
    pub(super) fn push(&mut self, more: &str, deltas: DeltaSink<'_>) {
        self.held.push_str(more);
        while self.advance(deltas) {}
    }

    /// Shows what was held back, unless it turned out to be calls.
    pub(super) fn finish(&mut self, was_calls: bool, deltas: DeltaSink<'_>) {
        match (self.state, std::mem::take(&mut self.held)) {
            (_, held) if was_calls || held.is_empty() => {}
            (State::Thinking(_), held) => deltas(Delta::Reasoning(held)),
            (_, held) => deltas(Delta::Text(held)),
        }
    }

    /// Says whether the state changed, so that the rest must be looked at again.
    fn advance(&mut self, deltas: DeltaSink<'_>) -> bool {
        let next = match self.state {
            State::Opening => self.open(),
            State::Thinking(close) => self.think(close, deltas),
            State::Speaking => self.speak(deltas),
            State::Holding => {
                deltas(Delta::Call { name: String::new(), bytes: self.held.len() });
                None
            }
        };
        next.map(|next| self.state = next).is_some()
    }

    fn open(&mut self) -> Option<State> {
        let start = self.held.trim_start();
        if let Some((rest, close)) = TAGS.iter().find_map(|(open, close)| Some((start.strip_prefix(open)?, close))) {
            self.held = rest.to_owned();
            return Some(State::Thinking(close));
        }
        let head: String = start.chars().take(JSON_START_LENGTH).filter(|c| !c.is_whitespace()).collect();
        let json = head.strip_prefix("```").map_or(&*head, |rest| rest.strip_prefix("json").unwrap_or(rest));
        let json = json.strip_prefix('[').unwrap_or(json);
        if JSON_STARTS.iter().any(|known| json.starts_with(known)) {
            return Some(State::Holding);
        }
        let may_become = TAGS.iter().any(|(open, _)| open.starts_with(start))
            || "```json".starts_with(&head)
            || JSON_STARTS.iter().any(|known| known.starts_with(json));
        (!may_become || self.held.len() > JSON_START_LENGTH).then_some(State::Speaking)
    }

    fn think(&mut self, close: &str, deltas: DeltaSink<'_>) -> Option<State> {
        let end = self.held.find(close);
        let partial = || self.held.rfind(['<', '[']).filter(|at| close.starts_with(&self.held[*at..]));
        let thought: String = self.held.drain(..end.or_else(partial).unwrap_or(self.held.len())).collect();
        if !thought.is_empty() {
            deltas(Delta::Reasoning(thought));
        }
        end?;
        self.held = self.held[close.len()..].trim_start().to_owned();
        self.thoughts += 1;
        Some(if self.thoughts < MOST_THOUGHTS { State::Opening } else { State::Speaking })
    }

    fn speak(&mut self, deltas: DeltaSink<'_>) -> Option<State> {
        let (mut read, mut shown, mut next) = (0, self.held.len(), None);
        for (at, _) in self.held.match_indices(['<', '[']) {
            let rest = &self.held[at..];
            let is_tag = openers().any(|tag| rest.starts_with(tag));
            if is_tag || openers().any(|tag| tag.starts_with(rest)) {
                self.quoting.read(&self.held[read..at]);
                read = at;
                if !self.quoting.is_quoted() {
                    (shown, next) = (at, is_tag.then_some(State::Holding));
                    break;
                }
            }
        }
        self.quoting.read(&self.held[read..shown]);
        if shown > 0 {
            deltas(Delta::Text(self.held.drain(..shown).collect()));
        }
        next
    }
}
