//! A session's events for the API, numbered so that a client can go on where its connection broke. An event that a
//! later one makes needless, such as a piece of a reply that is now whole, is kept only for those who read live.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::sync::Arc;

use agent_core::Event;

/// For readers who lag. Past this they get only the events that replaced these.
const MOST_REPLACED_BYTES: usize = 256 << 10;
/// Of a running call's output. Its result has the rest.
const MOST_OUTPUT_PIECES: usize = 256;

#[derive(Default)]
pub(crate) struct History {
    entries: BTreeMap<u64, Entry>,
    newest: u64,
    /// The entries that a later event may replace, by their worker and subject.
    passing: HashMap<(String, Subject), VecDeque<u64>>,
    replaced: VecDeque<u64>,
    replaced_bytes: usize,
}

struct Entry {
    json: Arc<str>,
    /// The number of the event that made it needless.
    replaced_by: Option<u64>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum Subject {
    Reply,
    Output(String),
    Question(u64),
    Terminal(String),
    Latest(std::mem::Discriminant<Event>),
}

impl History {
    pub(crate) fn newest(&self) -> u64 {
        self.newest
    }

    /// The events after `last`, for a reader who came when `joined` was the newest.
    pub(crate) fn after(&self, last: u64, joined: u64) -> impl Iterator<Item = (u64, Arc<str>)> {
        let later = self.entries.range(last.saturating_add(1)..);
        let wanted = later.filter(move |(_, entry)| entry.replaced_by.is_none_or(|by| by > joined));
        wanted.map(|(number, entry)| (*number, entry.json.clone()))
    }

    pub(super) fn add(&mut self, event: &Event) {
        if matches!(event, Event::Opened(_)) {
            *self = Self { newest: self.newest, ..Self::default() };
        }
        self.newest += 1;
        let json = serde_json::to_string(event).unwrap_or_default().into();
        self.entries.insert(self.newest, Entry { json, replaced_by: None });
        let (worker, event) = match event {
            Event::Worker { id, event } => (id.as_str(), &**event),
            event => ("", event),
        };
        match event {
            Event::Text(_) | Event::Reasoning(_) => self.keep(worker, Subject::Reply, usize::MAX),
            Event::Reply(_) => self.end(worker, Subject::Reply),
            Event::Discarded => {
                self.keep(worker, Subject::Reply, 0);
            }
            Event::CallOutput { id, .. } | Event::CallProgress { id, .. } => {
                self.keep(worker, Subject::Output(id.clone()), MOST_OUTPUT_PIECES);
            }
            Event::CallEnded(end) => self.end(worker, Subject::Output(end.result.call_id.clone())),
            Event::Question(question) => self.keep(worker, Subject::Question(question.id), 1),
            Event::QuestionClosed(id) => self.keep(worker, Subject::Question(*id), 0),
            Event::Terminal(screen) => self.keep(worker, Subject::Terminal(screen.job.clone()), 1),
            Event::Status(_) | Event::Queue(_) | Event::Notes(_) | Event::Commands(_) | Event::Tools(_) => {
                self.keep(worker, Subject::Latest(std::mem::discriminant(event)), 1);
            }
            // News only for those who are there. Each reader gets a `CaughtUp` of its own.
            Event::Activity(_) | Event::Notification(_) | Event::CaughtUp => self.replace(self.newest),
            _ => {}
        }
    }

    /// Counts the newest entry to this subject, of which only the last `most` stay needed.
    fn keep(&mut self, worker: &str, subject: Subject, most: usize) {
        let key = (worker.to_owned(), subject);
        let mut numbers = self.passing.remove(&key).unwrap_or_default();
        numbers.push_back(self.newest);
        numbers.drain(..numbers.len().saturating_sub(most)).for_each(|number| self.replace(number));
        if !numbers.is_empty() {
            self.passing.insert(key, numbers);
        }
    }

    fn end(&mut self, worker: &str, subject: Subject) {
        self.passing
            .remove(&(worker.to_owned(), subject))
            .into_iter()
            .flatten()
            .for_each(|number| self.replace(number));
    }

    fn replace(&mut self, number: u64) {
        let Some(entry) = self.entries.get_mut(&number) else { return };
        entry.replaced_by = Some(self.newest);
        self.replaced_bytes += entry.json.len();
        self.replaced.push_back(number);
        while self.replaced_bytes > MOST_REPLACED_BYTES
            && let Some(oldest) = self.replaced.pop_front()
        {
            self.replaced_bytes -= self.entries.remove(&oldest).map_or(0, |entry| entry.json.len());
        }
    }
}

#[cfg(test)]
mod tests {
    use agent_core::ReplyInfo;

    use super::*;

    #[test]
    fn pieces_reach_a_live_reader_and_never_pile_up() {
        let mut history = History::default();
        let reply = |history: &mut History| {
            history.add(&Event::Text("x".repeat(1000)));
            history.add(&Event::Reply(ReplyInfo::default()));
        };
        reply(&mut history);
        let numbers = |history: &History, joined| history.after(0, joined).map(|it| it.0).collect::<Vec<_>>();
        assert_eq!(numbers(&history, 0), [1, 2]);
        assert_eq!(numbers(&history, 2), [2]);

        (1..1000).for_each(|_| reply(&mut history));
        assert_eq!(numbers(&history, history.newest()).len(), 1000);
        assert!(history.entries.len() < 1300);
    }
}
