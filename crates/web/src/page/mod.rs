//! One open page. Over a WebSocket it says what it shows and what the user does, and gets the HTML that has changed.
//! The messages are private to the page's own script.

mod answers;
mod completion;
mod requests;
mod submit;
mod updates;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::Router;
use axum::extract::State;
use axum::extract::ws::{Message, WebSocket, WebSocketUpgrade};
use axum::http::StatusCode;
use axum::response::{Html, Response};
use axum::routing::get;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::{Semaphore, watch};
use tokio::task::JoinSet;
use tokio::time::{MissedTickBehavior, interval, timeout};

use crate::app::App;
use crate::overview::Snapshot;
use crate::refusal::Refusal;
use crate::session::{ViewerId, Viewing, next_id};

static PAGES: Semaphore = Semaphore::const_new(256);
/// What arrives within this time after an update goes out as one.
const FRAME: Duration = Duration::from_millis(12);
/// For the clocks of whatever is running.
const TICK: Duration = Duration::from_secs(1);
/// The server asks, since a hidden tab's own timers hardly run.
const PING: Duration = Duration::from_secs(10);
const SILENCE: Duration = Duration::from_secs(35);
/// A slow page or line gets fewer, newer updates, and never a backlog of old ones.
const MOST_UNDRAWN: usize = 2;
const BUFFER_BYTES: usize = 4 << 10;

pub(crate) fn routes() -> Router<Arc<App>> {
    let shell = get(Html(include_str!("../../assets/index.html")));
    Router::new().route("/", shell.clone()).route("/s/{id}", shell).route("/ui/socket", get(upgrade))
}

/// What the page shows. It is sent whole, after each change and on each new connection.
#[derive(Clone, Default, PartialEq, Deserialize)]
#[serde(default)]
pub(crate) struct Watch {
    session: Option<String>,
    /// The worker whose conversation takes the place of the main one.
    pub(crate) worker: Option<usize>,
    /// The first row that the page wants; without it, the server chooses.
    first: Option<usize>,
    /// The rows that are unfolded.
    open: BTreeSet<usize>,
    pub(crate) tab: String,
    /// In the list of sessions.
    pub(crate) search: String,
    pub(crate) listed: usize,
    /// In the form that starts a session, while that is open.
    folder: Option<String>,
    /// In a picker.
    pub(crate) filter: String,
    /// The id of the file that a review shows.
    pub(crate) item: Option<String>,
}

/// What a task that the page has started comes to.
enum Outcome {
    Message(Value),
    Opened(String, Result<Viewing, Refusal>),
    Found(String, Vec<String>),
}

struct Page {
    id: ViewerId,
    app: Arc<App>,
    watch: Watch,
    is_present: bool,
    viewing: Option<Viewing>,
    /// Why the session that it asks for cannot be shown.
    problem: Option<Refusal>,
    overview: watch::Receiver<Snapshot>,
    /// The sessions whose conversations have the words of the search.
    found: Vec<String>,
    sent: updates::Sent,
    tasks: JoinSet<Outcome>,
    outgoing: Vec<Value>,
    /// How many sendings the page has not confirmed.
    undrawn: usize,
}

async fn upgrade(State(app): State<Arc<App>>, socket: WebSocketUpgrade) -> Result<Response, Refusal> {
    let full = |_| Refusal::new(StatusCode::SERVICE_UNAVAILABLE, "Too many pages are open. Close one.");
    let place = PAGES.try_acquire().map_err(full)?;
    let socket =
        socket.read_buffer_size(BUFFER_BYTES).write_buffer_size(0).max_message_size(crate::api::LARGEST_MESSAGE);
    Ok(socket.on_upgrade(async move |socket| {
        Page::new(app).run(socket).await;
        drop(place);
    }))
}

async fn changed(viewing: &mut Option<Viewing>) {
    match viewing {
        Some(viewing) => drop(viewing.changes.changed().await),
        None => std::future::pending().await,
    }
}

impl Page {
    fn new(app: Arc<App>) -> Self {
        let overview = app.overview.subscribe();
        let id = next_id();
        Self {
            id,
            app,
            overview,
            watch: Watch::default(),
            is_present: false,
            viewing: None,
            problem: None,
            found: Vec::new(),
            sent: updates::Sent::since(id),
            tasks: JoinSet::new(),
            outgoing: Vec::new(),
            undrawn: 0,
        }
    }

    async fn run(mut self, mut socket: WebSocket) {
        let (mut ticks, mut pings) = (interval(TICK), interval(PING));
        ticks.set_missed_tick_behavior(MissedTickBehavior::Skip);
        pings.set_missed_tick_behavior(MissedTickBehavior::Skip);
        let mut last_heard = Instant::now();
        loop {
            let is_ticking = self.sent.has_clocks;
            tokio::select! {
                message = socket.recv() => match message {
                    Some(Ok(Message::Text(text))) => {
                        last_heard = Instant::now();
                        self.take(&text).await;
                    }
                    Some(Ok(Message::Close(_)) | Err(_)) | None => return,
                    Some(Ok(_)) => {}
                },
                () = changed(&mut self.viewing) => {}
                _ = self.overview.changed() => self.sent.has_overview = false,
                Some(outcome) = self.tasks.join_next() => outcome.into_iter().for_each(|it| self.finish(it)),
                _ = ticks.tick(), if is_ticking => self.sent.is_tick = true,
                _ = pings.tick() => match last_heard.elapsed() < SILENCE {
                    true => self.outgoing.push(json!({"type": "ping"})),
                    false => return,
                },
            }
            if self.undrawn < MOST_UNDRAWN {
                self.add_updates();
            }
            let messages = std::mem::take(&mut self.outgoing);
            if !messages.is_empty() {
                let sent = timeout(SILENCE, socket.send(Message::text(Value::from(messages).to_string()))).await;
                if !matches!(sent, Ok(Ok(()))) {
                    return;
                }
                self.undrawn += 1;
                tokio::time::sleep(FRAME).await;
            }
        }
    }

    fn start(&mut self, task: impl Future<Output = Outcome> + Send + 'static) {
        self.tasks.spawn(task);
    }

    fn finish(&mut self, outcome: Outcome) {
        match outcome {
            Outcome::Message(message) => self.outgoing.push(message),
            Outcome::Opened(id, opened) if self.watch.session.as_ref() == Some(&id) && self.viewing.is_none() => {
                self.sent.forget_rows();
                self.viewing = opened.map_err(|refusal| self.problem = Some(refusal)).ok();
                self.viewing.iter().for_each(|viewing| viewing.set(self.viewer()));
            }
            Outcome::Found(search, found) if search == self.watch.search => {
                self.found = found;
                self.sent.has_overview = false;
            }
            Outcome::Opened(..) | Outcome::Found(..) => {}
        }
    }
}

fn error_message(refusal: &Refusal) -> Value {
    json!({"type": "error", "text": refusal.text})
}
