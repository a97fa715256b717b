//! All that the server knows of one session, and what each event does to it.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::time::Instant;

use agent_core::{Destination, Event, Level, Notice, Presence, SlashEnd, Suggestion};
use cxagent_client::{Change, ItemId, SessionState, Transcript};
use tokio::sync::oneshot;

use super::History;
use super::returned::Returned;

/// The ids of the server's own requests start here, far above those that a script would choose.
pub(super) const FIRST_OWN_ID: u64 = 1 << 52;

/// A page, or a stream of the API.
pub(crate) type ViewerId = u64;

#[derive(Default)]
pub(crate) struct SessionView {
    pub(crate) state: SessionState,
    pub(crate) transcript: Transcript,
    pub(crate) history: History,
    /// Goes up with each event.
    pub(crate) revision: u64,
    /// When each item last changed, by its conversation.
    revisions: HashMap<Option<usize>, Vec<u64>>,
    pub(crate) is_closed: bool,
    pub(crate) returned: Returned,
    /// Where the last page that acted is to go.
    pub(crate) destination: Option<Destination>,
    /// The page that gave the last command; `None` is a script.
    pub(crate) last_actor: Option<ViewerId>,
    /// The keys of the messages that pages have sent.
    pub(crate) delivered: VecDeque<String>,
    /// The running slash commands of pages, with what was typed for each.
    pub(crate) slashes: BTreeMap<u64, String>,
    pub(super) viewers: BTreeMap<ViewerId, Viewer>,
    pub(super) presence: Option<Presence>,
    pub(super) completions: HashMap<u64, oneshot::Sender<Vec<Suggestion>>>,
    /// It was given a command, and not only looked at.
    pub(super) is_used: bool,
    pub(super) last_use: Option<Instant>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Viewer {
    Page { is_present: bool },
    Script,
}

impl SessionView {
    pub(crate) fn revision_of(&self, at: ItemId) -> u64 {
        self.revisions.get(&at.worker).and_then(|items| items.get(at.index)).copied().unwrap_or(0)
    }

    /// The one page that gets returned text.
    pub(crate) fn recipient(&self) -> Option<ViewerId> {
        let pages = self.viewers.iter().filter(|(_, viewer)| **viewer != Viewer::Script);
        pages.map(|(id, _)| *id).max_by_key(|id| Some(*id) == self.last_actor)
    }

    pub(super) fn apply(&mut self, event: Event) {
        self.state.is_running_command = !self.slashes.is_empty();
        self.state.apply(&event);
        match event {
            Event::Completions { id, items } if id >= FIRST_OWN_ID && self.completions.contains_key(&id) => {
                let _ = self.completions.remove(&id).map(|waiting| waiting.send(items));
            }
            Event::SlashEnded(end) if self.slashes.contains_key(&end.id) => self.end_slash(end),
            event => {
                self.history.add(&event);
                self.follow(event);
            }
        }
    }

    fn follow(&mut self, event: Event) {
        let is_for_a_script = self.last_actor.is_none() && self.viewers.values().any(|it| *it == Viewer::Script);
        match event {
            Event::Returned(text) if !is_for_a_script => self.returned.add(text),
            Event::GoTo(destination) if self.last_actor.is_some() => self.destination = Some(*destination),
            Event::OpenFile { path, .. } if self.last_actor.is_some() => {
                self.notice(Level::Info, format!("The web app has no editor. The file is {}.", path.display()));
            }
            Event::Disconnected => self.abandon_requests(),
            Event::Opened(_) => {
                self.revisions.clear();
                self.show(event);
            }
            Event::CallStarted(mut call) if !call.label.is_empty() && call.label != call.tool => {
                // They may hold a whole file, and are shown only for a call that has no title.
                call.arguments.take();
                self.show(Event::CallStarted(call));
            }
            event => self.show(event),
        }
    }

    pub(super) fn abandon_requests(&mut self) {
        self.completions.clear();
        self.slashes.clear();
    }

    /// Adds to the conversation, for every page.
    pub(crate) fn show(&mut self, event: Event) {
        let changes = self.transcript.apply(event);
        self.note_changes(changes);
    }

    pub(super) fn notice(&mut self, level: Level, text: String) {
        let change = self.transcript.add_notice(Notice::new(level, text));
        self.note_changes(vec![change]);
    }

    fn note_changes(&mut self, changes: Vec<Change>) {
        self.revision += 1;
        for Change { at, .. } in changes {
            let items = self.revisions.entry(at.worker).or_default();
            items.resize(items.len().max(at.index + 1), 0);
            items[at.index] = self.revision;
        }
    }

    fn end_slash(&mut self, end: SlashEnd) {
        let typed = self.slashes.remove(&end.id).unwrap_or_default();
        self.state.activity.take_if(|_| self.state.turn.is_none() && self.slashes.is_empty());
        if let Some(error) = end.error {
            self.notice(Level::Error, error);
            self.returned.add(typed);
        }
    }
}
