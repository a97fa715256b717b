//! A session's events for the API, numbered so that a client can go on where its connection broke. An event that a
//! later one makes needless, such as a piece of a reply that is now whole, is kept only for those who read live.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::io;
use std::path::Path;

use agent_core::Event;

use super::spool::{Place, Spool};

/// For readers who lag. Past this they get only the events that replaced these.
const MOST_REPLACED_BYTES: usize = 64 << 10;
/// Of a running call's output. Its result has the rest.
const MOST_OUTPUT_PIECES: usize = 256;

#[derive(Default)]
pub(crate) struct History {
    newest: u64,
    /// The events that stay, by their number.
    lasting: Vec<(u64, Place)>,
    spool: Spool,
    passing: BTreeMap<u64, Passing>,
    /// Those of `passing` that are still needed, by their worker and subject.
    needed: HashMap<(String, Subject), VecDeque<u64>>,
    replaced: VecDeque<u64>,
    replaced_bytes: usize,
}

struct Passing {
    json: String,
    /// The number of the event that made it needless.
    replaced_by: Option<u64>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum Subject {
    Reply,
    Output(String),
    Question(u64),
    Terminal(String),
    Kind(std::mem::Discriminant<Event>),
}

/// What a passing event is about, and how many of the newest on that subject are needed once it has come.
fn subject(event: &Event) -> Option<(Subject, usize)> {
    Some(match event {
        Event::Text(_) | Event::Reasoning(_) => (Subject::Reply, usize::MAX),
        Event::Discarded => (Subject::Reply, 0),
        Event::CallOutput { id, .. } | Event::CallProgress { id, .. } => {
            (Subject::Output(id.clone()), MOST_OUTPUT_PIECES)
        }
        Event::Question(question) => (Subject::Question(question.id), 1),
        Event::QuestionClosed(id) => (Subject::Question(*id), 0),
        Event::Terminal(screen) => (Subject::Terminal(screen.job.clone()), 1),
        Event::Status(_) | Event::Queue(_) | Event::Notes(_) | Event::Commands(_) | Event::Tools(_) => {
            (Subject::Kind(std::mem::discriminant(event)), 1)
        }
        // News only for those who are there. Each reader gets a `CaughtUp` of its own.
        Event::Activity(_) | Event::Notification(_) | Event::CaughtUp => {
            (Subject::Kind(std::mem::discriminant(event)), 0)
        }
        _ => return None,
    })
}

impl History {
    pub(super) fn in_folder(folder: &Path) -> Self {
        Self { spool: Spool::in_folder(folder), ..Self::default() }
    }

    pub(crate) fn newest(&self) -> u64 {
        self.newest
    }

    /// The event after `last` with its number, for a reader who came when `joined` was the newest.
    pub(crate) fn after(&self, last: u64, joined: u64) -> io::Result<Option<(u64, String)>> {
        let lasting = self.lasting.get(self.lasting.partition_point(|(number, _)| *number <= last));
        let mut before_that = self.passing.range(last + 1..lasting.map_or(u64::MAX, |(number, _)| *number));
        match before_that.find(|(_, event)| event.replaced_by.is_none_or(|by| by > joined)) {
            Some((number, event)) => Ok(Some((*number, event.json.clone()))),
            None => lasting.map(|(number, place)| Ok((*number, self.spool.get(*place)?))).transpose(),
        }
    }

    pub(super) fn add(&mut self, event: &Event) {
        if matches!(event, Event::Opened(_)) {
            *self = Self { newest: self.newest, spool: std::mem::take(&mut self.spool), ..Self::default() };
        }
        self.newest += 1;
        let json = serde_json::to_string(event).unwrap_or_default();
        let (worker, event) = match event {
            Event::Worker { id, event } => (id.as_str(), &**event),
            event => ("", event),
        };
        if let Some((subject, most)) = subject(event) {
            self.passing.insert(self.newest, Passing { json, replaced_by: None });
            self.needed.entry((worker.into(), subject.clone())).or_default().push_back(self.newest);
            return self.keep_only(most, worker, subject);
        }
        self.lasting.push((self.newest, self.spool.add(&json)));
        match event {
            Event::Reply(_) => self.keep_only(0, worker, Subject::Reply),
            Event::CallEnded(end) => self.keep_only(0, worker, Subject::Output(end.result.call_id.clone())),
            _ => {}
        }
    }

    fn keep_only(&mut self, most: usize, worker: &str, subject: Subject) {
        let Some((key, mut numbers)) = self.needed.remove_entry(&(worker.into(), subject)) else { return };
        numbers.drain(..numbers.len().saturating_sub(most)).for_each(|number| self.replace(number));
        if !numbers.is_empty() {
            self.needed.insert(key, numbers);
        }
    }

    fn replace(&mut self, number: u64) {
        let Some(event) = self.passing.get_mut(&number) else { return };
        event.replaced_by = Some(self.newest);
        self.replaced_bytes += event.json.len();
        self.replaced.push_back(number);
        while self.replaced_bytes > MOST_REPLACED_BYTES
            && let Some(oldest) = self.replaced.pop_front()
        {
            self.replaced_bytes -= self.passing.remove(&oldest).map_or(0, |event| event.json.len());
        }
    }
}

#[cfg(test)]
mod tests {
    use agent_core::ReplyInfo;

    use super::*;

    fn read(history: &History, joined: u64) -> Vec<Event> {
        let next = |last| history.after(last, joined).unwrap();
        let all = std::iter::successors(next(0), |(number, _)| next(*number));
        all.map(|(_, json)| serde_json::from_str(&json).unwrap()).collect()
    }

    #[test]
    fn pieces_reach_a_live_reader_and_never_pile_up_with_or_without_a_file() {
        let folder = tempfile::tempdir().unwrap();
        let piece = Event::Text("x".repeat(1000));
        let reply = |number: usize| {
            let mut reply = ReplyInfo::default();
            reply.text = format!("é {number}");
            Event::Reply(reply)
        };
        for mut history in [History::in_folder(folder.path()), History::in_folder(&folder.path().join("missing"))] {
            history.add(&piece);
            history.add(&reply(0));
            assert_eq!(read(&history, 0), [piece.clone(), reply(0)]);
            assert_eq!(read(&history, 2), [reply(0)]);

            (1..1000).flat_map(|number| [piece.clone(), reply(number)]).for_each(|event| history.add(&event));
            assert_eq!(read(&history, history.newest()), (0..1000).map(reply).collect::<Vec<_>>());
            assert!(history.passing.len() < 100);
        }
    }
}
