//! The server's one connection to a session, which all of its pages and scripts share. It outlasts theirs, so a list
//! or a result is still there when a phone wakes.

mod history;
mod returned;
mod spool;
mod view;

use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use agent_core::{Command, CompletionKind, Connection, Event, Level, Presence, Sender, Suggestion, lock};
use tokio::sync::{oneshot, watch};

pub(crate) use history::History;
pub(crate) use view::{SessionView, Viewer, ViewerId};

use crate::refusal::Refusal;

/// How long a session that was only looked at stays open: enough for a reload.
const GRACE: Duration = Duration::from_secs(10);
const IDLE_CHECK: Duration = Duration::from_secs(2);
/// After this many events, other tasks get a turn.
const LARGEST_BATCH: usize = 512;

static NEXT_ID: AtomicU64 = AtomicU64::new(view::FIRST_OWN_ID);

pub(crate) fn next_id() -> u64 {
    NEXT_ID.fetch_add(1, Ordering::Relaxed)
}

pub(crate) struct OpenSession {
    pub(crate) id: String,
    /// Tells this connection from earlier ones to the same session, whose numbers meant something else.
    pub(crate) epoch: String,
    sender: Sender,
    view: Mutex<SessionView>,
    changed: watch::Sender<()>,
}

/// Counts as a viewer of the session until it is dropped.
pub(crate) struct Viewing {
    pub(crate) session: Arc<OpenSession>,
    pub(crate) changes: watch::Receiver<()>,
    id: ViewerId,
}

impl OpenSession {
    /// Reads the history. The future follows the session until it ends, or has been left alone for `idle`.
    pub(crate) async fn catch_up(
        mut connection: Connection,
        idle: Duration,
        data_folder: &Path,
    ) -> Result<(Arc<Self>, impl Future<Output = ()> + use<>), Refusal> {
        let mut view = SessionView::default();
        view.history = History::in_folder(&data_folder.join("web"));
        while !view.state.is_live {
            match connection.next().await {
                None | Some(Event::Disconnected) => {
                    return Err(Refusal::conflict("The session ended as it opened. Try again."));
                }
                Some(event) => view.apply(event),
            }
        }
        if let Err(problem) = view.returned.keep_in(data_folder, &view.state.info.id) {
            view.notice(Level::Warning, problem);
        }
        let session = Arc::new(Self {
            id: view.state.info.id.clone(),
            epoch: format!("{:x}{:x}", agent_core::now(), next_id() - view::FIRST_OWN_ID),
            sender: connection.sender(),
            view: Mutex::new(view),
            changed: watch::Sender::new(()),
        });
        session.announce_presence();
        Ok((session.clone(), session.follow(connection, idle)))
    }

    async fn follow(self: Arc<Self>, mut connection: Connection, idle: Duration) {
        let mut checks = tokio::time::interval(IDLE_CHECK);
        loop {
            tokio::select! {
                event = connection.next() => {
                    let Some(event) = event else { break };
                    let batch = std::iter::once(event).chain(std::iter::from_fn(|| connection.try_next()));
                    self.change(|view| batch.take(LARGEST_BATCH).for_each(|event| view.apply(event)));
                    if self.is_beyond_resuming() { break }
                    tokio::task::yield_now().await;
                }
                _ = checks.tick() => if self.is_forgotten(idle) { break },
            }
        }
        self.change(|view| {
            view.is_closed = true;
            view.abandon_requests();
        });
    }

    /// Before its first message it has no log, and to reconnect would start another session.
    fn is_beyond_resuming(&self) -> bool {
        let state = &self.view().state;
        state.is_disconnected && !state.has_input
    }

    fn is_forgotten(&self, idle: Duration) -> bool {
        let view = self.view();
        let patience = if view.is_used { idle.max(GRACE) } else { GRACE };
        view.viewers.is_empty() && view.last_use.is_none_or(|at| at.elapsed() > patience)
    }

    pub(crate) fn view(&self) -> MutexGuard<'_, SessionView> {
        lock(&self.view)
    }

    /// Tells every viewer afterwards.
    pub(crate) fn change<T>(&self, change: impl FnOnce(&mut SessionView) -> T) -> T {
        let result = change(&mut self.view());
        self.changed.send_replace(());
        result
    }

    pub(crate) fn mark_used(&self) {
        let mut view = self.view();
        view.is_used = true;
        view.last_use = Some(Instant::now());
    }

    /// `actor` is the page that gives it.
    pub(crate) fn send(&self, command: Command, actor: Option<ViewerId>) -> Result<(), Refusal> {
        let mut view = self.view();
        if view.is_closed || (view.state.is_disconnected && command != Command::Reconnect) {
            return Err(Refusal::conflict("The session's process is gone. Resume the session first."));
        }
        view.last_actor = actor;
        // The page that was to go there has lost its connection.
        view.destination = None;
        drop(view);
        self.mark_used();
        self.sender.send(command);
        Ok(())
    }

    /// Runs a page's slash command. `typed` goes back to the draft if it fails.
    pub(crate) fn run_slash(&self, line: &str, typed: &str, actor: ViewerId) -> Result<(), Refusal> {
        let id = next_id();
        self.send(Command::run_slash(id, line), Some(actor))?;
        self.change(|view| view.slashes.insert(id, typed.into()));
        Ok(())
    }

    /// There are none if the session ends first.
    pub(crate) fn complete(&self, kind: CompletionKind, text: String) -> impl Future<Output = Vec<Suggestion>> + use<> {
        let (answer, answered) = oneshot::channel();
        let mut view = self.view();
        if !view.is_closed && !view.state.is_disconnected {
            let id = next_id();
            view.completions.insert(id, answer);
            self.sender.send(Command::Complete { id, kind, text });
        }
        async { answered.await.unwrap_or_default() }
    }

    /// Resolves once the session has all that was sent, since it takes commands in order.
    pub(crate) fn flushed(&self) -> impl Future<Output = ()> + use<> {
        let answered = self.complete(CompletionKind::Arguments(String::new()), String::new());
        async { drop(answered.await) }
    }

    pub(crate) fn watch(self: &Arc<Self>, id: ViewerId, viewer: Viewer) -> Viewing {
        let viewing = Viewing { session: self.clone(), changes: self.changed.subscribe(), id };
        viewing.set(viewer);
        viewing
    }

    fn announce_presence(&self) {
        let mut view = self.view();
        view.last_use = Some(Instant::now());
        let presence = match view.viewers.values().any(|viewer| *viewer == Viewer::Page { is_present: true }) {
            true => Presence::Present,
            false if view.viewers.is_empty() => Presence::Suspended,
            false => Presence::Away,
        };
        if view.presence.replace(presence) != Some(presence) {
            self.sender.send(Command::Presence(presence));
        }
    }
}

impl Viewing {
    pub(crate) fn set(&self, viewer: Viewer) {
        self.session.view().viewers.insert(self.id, viewer);
        self.session.announce_presence();
    }
}

impl Drop for Viewing {
    fn drop(&mut self) {
        // Another page may be next for returned text.
        self.session.change(|view| view.viewers.remove(&self.id));
        self.session.announce_presence();
    }
}
