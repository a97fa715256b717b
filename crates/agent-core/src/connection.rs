//! The two ends of the line between a front end and a session.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use tokio::sync::{Notify, mpsc};

use crate::{Command, Event, lock};

/// The most live output of one call that waits for a slow reader. The call's result has the rest.
const LAGGING_OUTPUT_BYTES: usize = 64 * 1024;

/// All that a front end holds: it sends [`Command`]s and reads [`Event`]s.
///
/// Sending never waits, and a slow reader never holds up the session: while events wait, pieces of text are
/// joined and live output is cut, so the backlog is bounded by the size of the session itself.
pub struct Connection {
    sender: Sender,
    outbox: Arc<Outbox>,
}

/// Sends commands on a [`Connection`] from another task or thread.
#[derive(Clone)]
pub struct Sender(mpsc::UnboundedSender<Command>);

/// The session's end of a [`Connection`]. Hold one yourself to relay a session over a socket, or to test a front end.
pub struct Endpoint {
    commands: mpsc::UnboundedReceiver<Command>,
    pub(crate) outbox: Arc<Outbox>,
}

#[derive(Default)]
pub(crate) struct Outbox {
    backlog: Mutex<Backlog>,
    filled: Notify,
}

#[derive(Default)]
struct Backlog {
    events: VecDeque<Event>,
    ended: bool,
}

impl Connection {
    /// Two ends that lead to each other.
    pub fn pair() -> (Connection, Endpoint) {
        let (sender, commands) = mpsc::unbounded_channel();
        let outbox = Arc::new(Outbox::default());
        (Connection { sender: Sender(sender), outbox: outbox.clone() }, Endpoint { commands, outbox })
    }

    /// Sends a command. It is dropped if the session has ended.
    pub fn send(&self, command: Command) {
        self.sender.send(command);
    }

    /// A handle that only sends.
    pub fn sender(&self) -> Sender {
        self.sender.clone()
    }

    /// The next event, or `None` once the other end is gone. Safe to use in `select!`.
    pub async fn next(&mut self) -> Option<Event> {
        loop {
            {
                let mut backlog = lock(&self.outbox.backlog);
                if backlog.ended || !backlog.events.is_empty() {
                    return backlog.events.pop_front();
                }
            }
            self.outbox.filled.notified().await;
        }
    }

    /// The next event, if one is waiting.
    pub fn try_next(&mut self) -> Option<Event> {
        lock(&self.outbox.backlog).events.pop_front()
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.outbox.end();
    }
}

impl Sender {
    /// Sends a command. It is dropped if the session has ended.
    pub fn send(&self, command: Command) {
        let _ = self.0.send(command);
    }
}

impl Endpoint {
    /// The next command, or `None` once the front end is gone. Safe to use in `select!`.
    pub async fn next(&mut self) -> Option<Command> {
        self.commands.recv().await
    }

    /// The next command, if one is waiting.
    pub fn try_next(&mut self) -> Option<Command> {
        self.commands.try_recv().ok()
    }

    /// Announces an event.
    pub fn emit(&self, event: Event) {
        self.outbox.push(event);
    }
}

impl Drop for Endpoint {
    fn drop(&mut self) {
        self.outbox.end();
    }
}

impl Outbox {
    pub(crate) fn push(&self, event: Event) {
        let mut backlog = lock(&self.backlog);
        if backlog.ended {
            return;
        }
        // Calls that run side by side interleave their output, so look back past all that is only live.
        let mut live = backlog.events.iter_mut().rev().take_while(|waiting| is_live(waiting));
        if !(is_live(&event) && live.any(|waiting| absorb(waiting, &event))) {
            backlog.events.push_back(event);
        }
        self.filled.notify_one();
    }

    pub(crate) fn end(&self) {
        lock(&self.backlog).ended = true;
        self.filled.notify_one();
    }

    /// The returned text that the front end did not live to read.
    pub(crate) fn unread_text(&self) -> Vec<String> {
        let unread = std::mem::take(&mut lock(&self.backlog).events).into_iter();
        unread.filter_map(|event| if let Event::Returned(text) = event { Some(text) } else { None }).collect()
    }

    pub(crate) fn has_ended(&self) -> bool {
        lock(&self.backlog).ended
    }
}

/// The end of what each running call has written, for a front end that attaches in the middle of it.
#[derive(Default)]
pub(crate) struct LiveOutput(Vec<Event>);

impl LiveOutput {
    pub(crate) fn follow(&mut self, event: &Event) {
        match unaddressed(event) {
            Event::CallOutput { .. } if !self.0.iter_mut().any(|kept| absorb(kept, event)) => {
                self.0.push(event.clone())
            }
            Event::CallEnded(end) => self
                .0
                .retain(|kept| !matches!(unaddressed(kept), Event::CallOutput { id, .. } if *id == end.result.call_id)),
            _ => {}
        }
    }

    pub(crate) fn replay(&self, outbox: &Outbox) {
        self.0.iter().for_each(|event| outbox.push(event.clone()));
    }
}

fn unaddressed(event: &Event) -> &Event {
    if let Event::Worker { event, .. } = event { event } else { event }
}

fn is_live(event: &Event) -> bool {
    match event {
        Event::Worker { event, .. } => is_live(event),
        Event::Text(_) | Event::Reasoning(_) | Event::CallOutput { .. } | Event::CallProgress { .. } => true,
        Event::Terminal(_) => true,
        Event::Activity(activity) => matches!(activity, crate::Activity::WritingCall { .. }),
        _ => false,
    }
}

/// Folds `new` into `waiting` if both are pieces of the same stream.
fn absorb(waiting: &mut Event, new: &Event) -> bool {
    match (&mut *waiting, new) {
        (Event::Text(text), Event::Text(more)) | (Event::Reasoning(text), Event::Reasoning(more)) => {
            text.push_str(more);
        }
        (Event::CallOutput { id, text }, Event::CallOutput { id: same, text: more }) if id == same => {
            text.push_str(more);
            if text.len() > 2 * LAGGING_OUTPUT_BYTES {
                text.drain(..text.ceil_char_boundary(text.len() - LAGGING_OUTPUT_BYTES));
            }
        }
        (Event::CallProgress { id, .. }, Event::CallProgress { id: same, .. }) if id == same => *waiting = new.clone(),
        (Event::Terminal(old), Event::Terminal(screen)) if old.job == screen.job => *waiting = new.clone(),
        (Event::Activity(_), Event::Activity(_)) => *waiting = new.clone(),
        (Event::Worker { id, event }, Event::Worker { id: same, event: more }) if id == same => {
            return absorb(event, more);
        }
        _ => return false,
    }
    true
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stalled_reader_gets_all_text_and_only_the_end_of_live_output() {
        let (mut connection, endpoint) = Connection::pair();
        for line in 0..100_000 {
            endpoint.emit(Event::Text("x".into()));
            for id in ["a", "b"] {
                endpoint.emit(Event::CallOutput { id: id.into(), text: format!("{line}\n") });
            }
        }
        endpoint.emit(Event::Discarded);
        endpoint.emit(Event::Text("y".into()));

        let events: Vec<_> = std::iter::from_fn(|| connection.try_next()).collect();
        assert_eq!(events[0], Event::Text("x".repeat(100_000)));
        assert!(matches!(&events[2], Event::CallOutput { id, text }
            if id == "b" && text.ends_with("99999\n") && text.len() <= 2 * LAGGING_OUTPUT_BYTES));
        assert_eq!(events[3..], [Event::Discarded, Event::Text("y".into())]);
    }
}
