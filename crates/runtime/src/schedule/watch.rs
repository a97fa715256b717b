//! Fires jobs while a session with a person is open, and tells them what has happened.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use agent_core::text::{count, headline};
use agent_core::{Extension, Level, Session, lock};
use async_trait::async_trait;
use tokio::sync::Notify;

use super::job::{Job, Run};
use super::launch::Launcher;
use super::{Error, Timetable, notify, report};

/// A timer stands still while the machine sleeps, and other processes add jobs, so no wait is longer than this.
const LONGEST_WAIT: Duration = Duration::from_secs(5);

#[derive(Clone)]
pub(super) struct JobWatcher {
    pub(super) timetable: Timetable,
    pub(super) launcher: Launcher,
    /// This session has added a job, or a run that it started has ended.
    pub(super) changed: Arc<Notify>,
}

/// The jobs whose process this session waits for.
type Started = Arc<Mutex<HashSet<String>>>;

#[async_trait]
impl Extension for JobWatcher {
    async fn opened(&self, session: &Session) {
        tokio::spawn(session.closing().run_until_cancelled_owned(self.clone().keep(session.clone())));
    }
}

impl JobWatcher {
    async fn keep(self, session: Session) {
        let (started, mut complaint) = (Started::default(), None);
        loop {
            let looked = if self.timetable.store.exists() { self.look(&session, &started).await } else { Ok(None) };
            let fault = looked.as_ref().err().map(ToString::to_string);
            if let Some(new) = fault.as_ref().filter(|_| fault != complaint) {
                session.passing_notice(Level::Warning, new);
            }
            complaint = fault;
            let left = looked.ok().flatten().map(|next| next.saturating_sub((self.timetable.clock)()));
            let wait = left.map_or(LONGEST_WAIT, |left| Duration::from_millis(left).min(LONGEST_WAIT));
            let _ = tokio::time::timeout(wait, self.changed.notified()).await;
        }
    }

    /// Gives the time at which the next job is due.
    async fn look(&self, session: &Session, started: &Started) -> Result<Option<u64>, Error> {
        let round = self.timetable.off_thread(Timetable::round).await?;
        if !is_watched(session) {
            // The news itself waits for a window.
            round.ended.iter().for_each(|run| notify::through(session, run));
        } else if round.has_news {
            let folder = session.folder().to_owned();
            tell(session, &self.timetable.off_thread(move |timetable| timetable.take_news(&folder)).await?);
        }
        for job in round.due {
            if lock(started).insert(job.id.clone()) {
                tokio::spawn(self.clone().start(session.clone(), job, started.clone()));
            }
        }
        Ok(round.next)
    }

    async fn start(self, session: Session, job: Job, started: Started) {
        let id = job.id.clone();
        session.passing_notice(Level::Info, format!("The scheduled goal {id} starts: {}", headline(&job.text, 100)));
        match self.launcher.run(self.timetable, job).await {
            Ok(run) => {
                lock(&started).remove(&id);
                match run {
                    Some(_) if is_watched(&session) => self.changed.notify_one(),
                    Some(run) => notify::through(&session, &run),
                    None => {}
                }
            }
            // The job stays among those started, since it could only fail again.
            Err(error) => session.passing_notice(Level::Warning, error.to_string()),
        }
    }
}

/// Whether any front end is attached.
fn is_watched(session: &Session) -> bool {
    session.has_window() || !session.is_user_away()
}

/// Of several runs of one job only the last is told in full.
fn tell(session: &Session, news: &[Run]) {
    for (index, run) in news.iter().enumerate() {
        if news[index + 1..].iter().any(|later| later.job == run.job) {
            continue;
        }
        let earlier: Vec<_> = news[..index].iter().filter(|earlier| earlier.job == run.job).collect();
        let failed = earlier.iter().filter(|run| run.result.state.is_failure()).count();
        let mut text = report::news(run);
        if !earlier.is_empty() {
            let failed = if failed > 0 { format!(" ({failed} failed)") } else { String::new() };
            text += &format!("\n/schedule has {}{failed}.", count(earlier.len() as u64, "earlier run"));
        }
        session.notice(if run.result.state.is_failure() { Level::Warning } else { Level::Info }, text);
        notify::through(session, run);
    }
}
