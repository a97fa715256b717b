//! One agent's events, folded into items. An event costs the same however long the conversation is.

use std::collections::{BTreeSet, HashMap};

use agent_core::{Event, TurnReport, Verification};
use serde::Serialize;

use super::{Call, ChangeKind, Item};

/// What one agent said and did, in order. An item keeps its index for good.
#[derive(Clone, Debug, Default, Serialize)]
#[serde(transparent)]
pub struct Conversation {
    items: Vec<Item>,
    /// The newest call with each id. A model's own ids may come again.
    #[serde(skip)]
    calls: HashMap<String, usize>,
    #[serde(skip)]
    open_calls: BTreeSet<usize>,
    /// The calls of this turn whose changes wait for a check.
    #[serde(skip)]
    unchecked_calls: Vec<usize>,
    /// The reasoning that is arriving. Its reply comes right after it.
    #[serde(skip)]
    stream: Option<usize>,
}

/// Each with the index of its item.
type Changes = Vec<(usize, ChangeKind)>;

impl Conversation {
    /// Oldest first.
    pub fn items(&self) -> &[Item] {
        &self.items
    }

    /// The calls that have not ended, oldest first.
    pub fn open_calls(&self) -> impl DoubleEndedIterator<Item = &Call> {
        self.open_calls.iter().filter_map(|index| self.call(*index))
    }

    /// The call at this index, if it is one.
    pub fn call(&self, index: usize) -> Option<&Call> {
        if let Item::Call(call) = self.items.get(index)? { Some(call) } else { None }
    }

    pub(super) fn index_of_call(&self, id: &str) -> Option<usize> {
        self.calls.get(id).copied()
    }

    pub(super) fn index_of_open_call(&self, id: &str) -> Option<usize> {
        self.index_of_call(id).filter(|index| self.open_calls.contains(index))
    }

    pub(super) fn item_mut(&mut self, index: usize) -> Option<&mut Item> {
        self.items.get_mut(index)
    }

    pub(super) fn call_mut(&mut self, index: usize) -> Option<&mut Call> {
        if let Item::Call(call) = self.items.get_mut(index)? { Some(call) } else { None }
    }

    /// More events may need the item as it is.
    pub(super) fn is_in_progress(&self, index: usize) -> bool {
        self.open_calls.contains(&index) || self.stream.is_some_and(|first| (first..=first + 1).contains(&index))
    }

    pub(super) fn push(&mut self, item: Item) -> usize {
        self.items.push(item);
        self.items.len() - 1
    }

    pub(super) fn apply(&mut self, event: Event) -> Changes {
        match event {
            Event::Input(input) => self.add(Item::User(input)),
            Event::Reasoning(more) => self.extend_stream(0, &more),
            Event::Text(more) => self.extend_stream(1, &more),
            Event::Discarded => self.end_stream(String::new(), String::new(), ChangeKind::Discarded),
            Event::Reply(reply) if self.stream.is_some() => {
                self.end_stream(reply.reasoning, reply.text, ChangeKind::Completed)
            }
            Event::Reply(reply) => {
                let mut changes = Vec::new();
                if !reply.reasoning.trim().is_empty() {
                    changes = self.add(Item::Reasoning { text: reply.reasoning, is_live: false });
                }
                changes.extend(self.add(Item::Reply(reply.text)));
                changes
            }
            Event::CallStarted(info) => {
                self.calls.insert(info.id.clone(), self.items.len());
                self.open_calls.insert(self.items.len());
                self.add(Item::Call(Box::new(Call { info, ..Call::default() })))
            }
            Event::CallRunning { id, at } => {
                self.change_call(&id, ChangeKind::CallRunning, |call| call.since = Some(at))
            }
            Event::CallOutput { id, text } => {
                self.change_call(&id, ChangeKind::CallProgressed, |call| call.add_output(&text))
            }
            Event::CallProgress { id, percent, message } => self.change_call(&id, ChangeKind::CallProgressed, |call| {
                call.percent = percent;
                call.progress = message;
            }),
            Event::CallEnded(end) => {
                let id = end.result.call_id.clone();
                let is_unchecked = end.result.facts.unchecked;
                let changes = self.change_call(&id, ChangeKind::CallEnded, |call| {
                    call.is_unverified = is_unchecked;
                    call.output = String::new();
                    call.end = Some(end);
                });
                for (index, _) in &changes {
                    self.open_calls.remove(index);
                    self.unchecked_calls.extend(is_unchecked.then_some(*index));
                }
                changes
            }
            Event::Checklist(todos) => self.add(Item::Checklist(todos)),
            Event::Compacted(compaction) => self.add(Item::Compacted(compaction)),
            Event::Notice(notice) => self.add(Item::Notice(notice)),
            Event::View(view) => self.add(Item::View(view)),
            Event::TurnEnded(report) => {
                let mut changes = self.stop_thinking();
                self.stream = None;
                changes.extend(self.mark_calls(&report));
                changes.extend(self.add(Item::TurnEnd(report)));
                changes
            }
            _ => Vec::new(),
        }
    }

    fn add(&mut self, item: Item) -> Changes {
        vec![(self.push(item), ChangeKind::Added)]
    }

    fn change_call(&mut self, id: &str, kind: ChangeKind, change: impl FnOnce(&mut Call)) -> Changes {
        let Some(index) = self.index_of_open_call(id) else { return Vec::new() };
        let Some(call) = self.call_mut(index) else { return Vec::new() };
        change(call);
        vec![(index, kind)]
    }

    /// `part` is 0 for the reasoning and 1 for the reply.
    fn extend_stream(&mut self, part: usize, more: &str) -> Changes {
        if more.is_empty() {
            return Vec::new();
        }
        let Some(first) = self.stream else { return self.begin_stream(part, more) };
        let mut changes = Vec::new();
        if let Item::Reasoning { text, .. } | Item::Reply(text) = &mut self.items[first + part] {
            changes.push((first + part, ChangeKind::Grew(text.len())));
            text.push_str(more);
        }
        if part == 1 && !more.trim().is_empty() {
            changes.extend(self.stop_thinking());
        }
        changes
    }

    fn begin_stream(&mut self, part: usize, text: &str) -> Changes {
        let (reasoning, reply) = if part == 0 { (text, "") } else { ("", text) };
        self.stream = Some(self.items.len());
        let mut changes = self.add(Item::Reasoning { text: reasoning.into(), is_live: reply.trim().is_empty() });
        changes.extend(self.add(Item::Reply(reply.into())));
        changes
    }

    fn stop_thinking(&mut self) -> Changes {
        let Some(index) = self.stream else { return Vec::new() };
        let Item::Reasoning { is_live: is_live @ true, .. } = &mut self.items[index] else { return Vec::new() };
        *is_live = false;
        vec![(index, ChangeKind::Updated)]
    }

    fn end_stream(&mut self, reasoning: String, reply: String, kind: fn(String) -> ChangeKind) -> Changes {
        let Some(first) = self.stream.take() else { return Vec::new() };
        let whole = [Item::Reasoning { text: reasoning, is_live: false }, Item::Reply(reply)];
        let replace = |(index, item): (usize, Item)| match std::mem::replace(&mut self.items[index], item) {
            Item::Reasoning { text, .. } | Item::Reply(text) => (index, kind(text)),
            _ => (index, kind(String::new())),
        };
        (first..).zip(whole).map(replace).collect()
    }

    /// Only a turn's end tells which of its changes were checked.
    fn mark_calls(&mut self, report: &TurnReport) -> Changes {
        let waiting = std::mem::take(&mut self.unchecked_calls);
        let has_passed = report.verification == Verification::Passed;
        let marked: Vec<usize> = if has_passed {
            waiting
        } else {
            report.unverified_calls.iter().filter_map(|id| self.index_of_call(id)).collect()
        };
        let mark = |index: usize| {
            self.call_mut(index)?.is_unverified = !has_passed;
            Some((index, ChangeKind::Updated))
        };
        marked.into_iter().filter_map(mark).collect()
    }
}
