//! The front ends that are attached to a session, and how each is brought up to date.

use std::collections::HashSet;
use std::io;
use std::sync::{Arc, Mutex};

use tokio_util::sync::CancellationToken;

use super::{Journal, Session};
use crate::connection::Outbox;
use crate::state::{State, addressed};
use crate::{
    Connection, Endpoint, Entry, Event, Level, ModelInfo, Notice, Presence, SessionInfo, SlashSpec, Status, lock,
};

pub(super) struct Link {
    pub(super) outbox: Arc<Outbox>,
    /// Where its commands go. A hand-over changes it.
    session: Mutex<Session>,
    pub(super) presence: Mutex<Option<Presence>>,
    pub(super) gone: CancellationToken,
    pub(super) waits: Mutex<Waits>,
    pub(super) watched_jobs: Mutex<HashSet<String>>,
}

/// What a front end has asked for and not yet got.
#[derive(Default)]
pub(super) struct Waits {
    /// How many of its slash commands are running.
    pub(super) slashes: usize,
    pub(super) idle_requests: Vec<u64>,
}

impl Link {
    pub(super) fn session(&self) -> Session {
        lock(&self.session).clone()
    }
}

impl Session {
    /// Attaches one more front end.
    ///
    /// # Errors
    /// If the history cannot be read from the store.
    pub fn connect(&self) -> io::Result<Connection> {
        let (connection, endpoint) = Connection::pair();
        let present = self.present();
        let mut journal = self.journal();
        let (_, history) = State::load(&*self.0.store)?;
        let link = self.link(endpoint);
        self.catch_up(&journal, &link, history, &present);
        journal.return_kept_text(&link);
        journal.links.push(link);
        Ok(connection)
    }

    /// Moves every front end to `next`, whose own connection this takes, and closes this session.
    pub fn hand_over(&self, next: &Session, mut connection: Connection) {
        let links = std::mem::take(&mut self.journal().links);
        let mut journal = next.journal();
        while let Some(event) = connection.try_next() {
            links.iter().for_each(|link| link.outbox.push(event.clone()));
        }
        links.iter().for_each(|link| *lock(&link.session) = next.clone());
        journal.links.extend(links);
        journal.announce_idle();
        self.begin_closing();
    }

    /// Takes the conversation back to just after the record with this id; 0 is the very beginning.
    /// The records after it stay in the log, as a branch.
    ///
    /// # Errors
    /// While a turn or a worker runs, or if the store cannot be read.
    pub fn rewind(&self, record: u64) -> io::Result<()> {
        let running = || io::Error::other("Stop the running turn and its workers first.");
        let _busy = self.0.busy.try_lock().map_err(|_| running())?;
        let present = self.present();
        let mut journal = self.journal();
        if journal.state.workers.iter().any(|worker| worker.end.is_none()) {
            return Err(running());
        }
        journal.state.head = record;
        journal.commit(None, Entry::Notice(Notice::new(Level::Info, "Rewound to here.")));
        let (state, history) = State::load(&*self.0.store)?;
        let old = std::mem::replace(&mut journal.state, state);
        journal.state.started_at = old.started_at;
        journal.state.main.fixed_tokens = old.main.fixed_tokens;
        journal.links.iter().for_each(|link| self.catch_up(&journal, link, history.clone(), &present));
        journal.repair();
        journal.return_queue();
        Ok(())
    }

    /// `history` comes from the load that built the state, so that a long log is read only once.
    pub(super) fn first_connection(&self, mut history: Vec<Event>) -> Connection {
        let (mut connection, endpoint) = Connection::pair();
        let present = self.present();
        let link = self.link(endpoint);
        let mut journal = self.journal();
        journal.links.push(link.clone());
        journal.repair();
        history.extend(std::iter::from_fn(|| connection.try_next()));
        self.catch_up(&journal, &link, history, &present);
        journal.return_kept_text(&link);
        journal.return_queue();
        connection
    }

    fn link(&self, mut endpoint: Endpoint) -> Arc<Link> {
        let (outbox, session) = (endpoint.outbox.clone(), Mutex::new(self.clone()));
        let link = Arc::new(Link {
            outbox,
            session,
            presence: Mutex::default(),
            gone: CancellationToken::new(),
            waits: Mutex::default(),
            watched_jobs: Mutex::default(),
        });
        let own = link.clone();
        tokio::spawn(async move {
            while let Some(command) = endpoint.next().await {
                own.session().obey(command, &own);
            }
            drop(endpoint);
            own.gone.cancel();
            let session = own.session();
            session.unwatch_terminals(&own);
            let mut journal = session.journal();
            journal.links.retain(|link| !Arc::ptr_eq(link, &own));
            own.outbox.unread_text().into_iter().for_each(|text| journal.return_again(text));
        });
        link
    }

    /// What a catch-up needs from outside the session's lock.
    fn present(&self) -> (ModelInfo, Vec<SlashSpec>) {
        (self.agent().model(), self.commands())
    }

    fn catch_up(
        &self,
        journal: &Journal,
        link: &Arc<Link>,
        history: Vec<Event>,
        present: &(ModelInfo, Vec<SlashSpec>),
    ) {
        let (model, commands) = present.clone();
        let (state, outbox) = (&journal.state, &link.outbox);
        let started_at = state.started_at.unwrap_or_default();
        outbox.push(Event::Opened(SessionInfo { id: self.id(), folder: self.0.folder.clone(), started_at }));
        history.into_iter().for_each(|event| outbox.push(event));
        for worker in &state.workers {
            let model = ModelInfo::new(&worker.info.model, &worker.info.model);
            let status = Box::new(Status { model, ..worker.agent.status() });
            outbox.push(addressed(Some(&worker.info.id), Event::Status(status)));
        }
        let arriving = format!("{}{}", state.main.streamed, state.main.unstored);
        if !arriving.is_empty() {
            outbox.push(Event::Text(arriving));
        }
        journal.live_output.replay(outbox);
        outbox.push(Event::Commands(commands));
        outbox.push(Event::Queue(state.main.queued_texts()));
        outbox.push(Event::Notes(state.main.shown_notes()));
        outbox.push(Event::Status(journal.complete(Status { model, mode: journal.mode, ..state.main.status() })));
        outbox.push(Event::CaughtUp);
        let questions = journal.questions.iter().filter(|open| open.is_for(link));
        questions.for_each(|open| outbox.push(Event::Question(open.question.clone())));
    }
}

impl Journal {
    /// Adds the session's own figures to an agent's.
    pub(crate) fn complete(&self, status: Status) -> Box<Status> {
        let (modes, badges, ledger) = (self.modes.clone(), self.badges.clone(), self.state.ledger.clone());
        Box::new(Status {
            modes,
            badges,
            ledger,
            unsaved: self.store_fault.clone(),
            overview: self.overview.clone(),
            ..status
        })
    }

    fn repair(&mut self) {
        for (worker, entry) in self.state.repairs() {
            self.commit(worker.as_deref(), entry);
        }
    }
}
