//! The list of all sessions. It is read from their logs' index, so it covers those that the server has no connection to.

use std::collections::{HashMap, VecDeque};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use agent_core::Outcome;
use cxagent_sessions::{Progress, State, Summary};
use serde::Serialize;
use tokio::sync::{Notify, watch};

use crate::app::App;
use crate::refusal::Refusal;
use crate::session::OpenSession;

const INTERVAL: Duration = Duration::from_millis(500);
/// With very many sessions, the pause is this many times as long as a reading.
const REST: u32 = 10;
const MOST_ALERTS: usize = 20;

#[derive(Clone, PartialEq)]
pub(crate) struct Listed {
    pub(crate) id: String,
    pub(crate) folder: PathBuf,
    pub(crate) title: String,
    pub(crate) state: State,
    pub(crate) is_working: bool,
    pub(crate) time: u64,
    pub(crate) age: String,
    pub(crate) tokens: u64,
    pub(crate) progress: Progress,
}

/// What a browser notification says.
#[derive(Clone, PartialEq, Serialize)]
pub(crate) struct Alert {
    pub(crate) number: u64,
    session: String,
    title: String,
    text: String,
}

#[derive(Clone, Default, PartialEq)]
pub(crate) struct Snapshot {
    /// `None` until the first reading.
    pub(crate) sessions: Option<Vec<Listed>>,
    pub(crate) problem: Option<String>,
    pub(crate) alerts: VecDeque<Alert>,
}

#[derive(Default)]
pub(crate) struct Overview {
    snapshot: watch::Sender<Snapshot>,
    is_wanted: Notify,
}

impl Overview {
    pub(crate) fn subscribe(&self) -> watch::Receiver<Snapshot> {
        self.refresh();
        self.snapshot.subscribe()
    }

    /// Has it read again without the usual pause.
    pub(crate) fn refresh(&self) {
        self.is_wanted.notify_one();
    }
}

/// With no page open, it does not wake.
pub(crate) async fn keep_fresh(app: &App) {
    let overview = &app.overview;
    loop {
        if overview.snapshot.receiver_count() == 0 {
            overview.snapshot.send_replace(Snapshot::default());
            overview.is_wanted.notified().await;
            continue;
        }
        let began = Instant::now();
        let listed = list(app, String::new()).await;
        overview.snapshot.send_if_modified(|snapshot| snapshot.update(listed));
        let _ = tokio::time::timeout(INTERVAL.max(began.elapsed() * REST), overview.is_wanted.notified()).await;
    }
}

/// Those that need an answer come first, and then those at work. `words` narrow it to the sessions whose messages and
/// answers have them all.
pub(crate) async fn list(app: &App, words: String) -> Result<Vec<Listed>, Refusal> {
    let (sessions, is_whole) = (app.sessions.clone(), words.trim().is_empty());
    let saved = tokio::task::spawn_blocking(move || sessions.search(None, &words)).await?;
    let now = agent_core::now();
    let saved = saved.map_err(std::io::Error::other)?.into_iter();
    let mut listed: Vec<_> = saved.map(|summary| Listed::saved(summary, now)).collect();
    for open in app.open_sessions().into_iter().filter(|_| is_whole) {
        if listed.iter().all(|known| known.id != open.id) {
            listed.push(Listed::unsaved(&open));
        }
    }
    listed.sort_by_key(|it| (it.state != State::Waiting, !it.is_working, std::cmp::Reverse(it.time)));
    Ok(listed)
}

impl Listed {
    fn saved(summary: Summary, now: u64) -> Self {
        let age = summary.age(now);
        let Summary { id, folder, title, state, is_working, time, tokens, progress, .. } = summary;
        Self { id, folder, title, state, is_working, time, age, tokens, progress }
    }

    /// A session has no log until its first message.
    fn unsaved(open: &OpenSession) -> Self {
        let state = &open.view().state;
        Self {
            id: open.id.clone(),
            folder: state.info.folder.clone(),
            title: state.title().into(),
            state: if state.questions.is_empty() { State::Running } else { State::Waiting },
            is_working: state.is_busy(),
            time: state.info.started_at,
            age: String::new(),
            tokens: 0,
            progress: Progress::default(),
        }
    }

    pub(crate) fn is_open(&self) -> bool {
        matches!(self.state, State::Running | State::Waiting)
    }

    /// What has happened since `before` that the user should be called back for.
    fn news(&self, before: Option<&Self>) -> Option<String> {
        let progress = &self.progress;
        let was_waiting = before.is_some_and(|it| it.state == State::Waiting && it.progress.calls == progress.calls);
        if self.state == State::Waiting && !was_waiting && !self.title.is_empty() {
            return Some(format!(
                "Needs your answer{}{}",
                if progress.step.is_empty() { "" } else { ": " },
                progress.step
            ));
        }
        // One that is new to the list may be an old conversation that was forked or imported.
        let has_ended = before.map_or(progress.turns == 1 && self.is_open(), |it| progress.turns > it.progress.turns);
        match progress.outcome.filter(|_| has_ended)? {
            Outcome::Stopped => None,
            Outcome::Answered => Some(format!("Done: {}", progress.answer)),
            _ => Some(format!("Not finished: {}", progress.answer)),
        }
    }
}

impl Snapshot {
    /// Tells whether anything has changed.
    fn update(&mut self, listed: Result<Vec<Listed>, Refusal>) -> bool {
        let listed = match listed {
            Ok(listed) => listed,
            Err(refusal) => return self.problem.replace(refusal.text) != self.problem,
        };
        if self.problem.take().is_none() && self.sessions.as_ref() == Some(&listed) {
            return false;
        }
        if let Some(before) = &self.sessions {
            let before: HashMap<_, _> = before.iter().map(|it| (&it.id, it)).collect();
            self.alerts.extend(listed.iter().filter_map(|it| {
                let text = it.news(before.get(&it.id).copied())?;
                Some(Alert { number: crate::session::next_id(), session: it.id.clone(), title: it.title.clone(), text })
            }));
            self.alerts.drain(..self.alerts.len().saturating_sub(MOST_ALERTS));
        }
        self.sessions = Some(listed);
        true
    }
}
