//! Commands that go on after their call has returned.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use agent_core::text::{duration, headline};
use agent_core::{Agent, Note, RunningJob, Session, ToolError, lock};
use serde_json::json;

use super::checks::report;
use super::job_tools::{LONGEST_ANSWER, settled};
use super::running::Running;
use super::with_notes;

/// One fact for each job, so that an id is never given twice, even after a resume.
const FACT_OWNER: &str = "jobs";
const FACT_VERSION: u32 = 1;
const MOST_RUNNING: usize = 32;
const NOTE_OUTPUT: usize = 1500;

/// A session's background jobs.
#[derive(Default)]
pub struct Jobs(Mutex<Vec<Job>>);

/// A handle to a background job. Cheap to clone.
#[derive(Clone)]
pub struct Job {
    id: String,
    command: Arc<str>,
    pub(super) running: Arc<Running>,
    /// The worker that started it.
    worker: Option<String>,
    /// Where that agent was working.
    folder: PathBuf,
    /// How many calls are about to tell the model of its end, which a note would only repeat.
    reporters: Arc<AtomicUsize>,
}

/// How a command ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum JobEnd {
    /// It exited with this code.
    Exited(i32),
    /// It died of this signal, which came from elsewhere.
    Signalled(i32),
    /// The user, the model or the session's end stopped it.
    Stopped,
}

impl Jobs {
    /// The jobs of all the session's agents.
    pub fn of(session: &Session) -> Arc<Self> {
        session.agent().local()
    }

    /// The job with the id that `run_shell` gave as `taskId` in its output's data.
    pub fn get(&self, id: &str) -> Option<Job> {
        lock(&self.0).iter().find(|job| job.id == id).cloned()
    }

    /// Every job since the program started, oldest first.
    pub fn all(&self) -> Vec<Job> {
        lock(&self.0).clone()
    }

    /// The jobs that were started in `folder` or below it, and still run.
    pub fn running_in(&self, folder: &Path) -> Vec<Job> {
        self.all().into_iter().filter(|job| job.end().is_none() && job.folder.starts_with(folder)).collect()
    }

    pub(super) fn require_room(&self) -> Result<(), ToolError> {
        if self.all().iter().filter(|job| job.end().is_none()).count() < MOST_RUNNING {
            return Ok(());
        }
        Err(format!("{MOST_RUNNING} background jobs are running already. Stop one with task_stop first.").into())
    }

    /// The jobs that still run, for a model whose history was summarised. A worker hears only of its own.
    pub(super) fn reminder(&self, agent: &Agent) -> Option<Note> {
        let is_relevant = |job: &Job| agent.worker().is_none_or(|worker| job.worker.as_ref() == Some(&worker.id));
        let running = self.all().into_iter().filter(|job| job.end().is_none() && is_relevant(job));
        let lines: String = running
            .map(|job| {
                let terminal = if job.has_terminal() { " (has a terminal, for task_input)" } else { "" };
                format!("\n{}{terminal}: {}", job.id, headline(&job.command, 120))
            })
            .collect();
        let lead = "These background jobs are still running. task_output reads one, and task_stop ends it.";
        (!lines.is_empty()).then(|| Note::new(format!("{lead}{lines}")))
    }

    pub(super) fn was_started_earlier(session: &Session, id: &str) -> bool {
        session.facts(FACT_OWNER).iter().any(|fact| fact["id"] == id)
    }

    /// Makes a job of a command that `owner` started.
    pub(super) fn adopt(&self, running: Arc<Running>, command: &str, owner: &Agent) -> Job {
        let mut jobs = lock(&self.0);
        let mut ids = (owner.session().facts(FACT_OWNER).len() + 1..).map(|number| format!("job-{number}"));
        let id = ids.find(|id| jobs.iter().all(|job| job.id != *id)).unwrap_or_default();
        owner.session().keep_fact(FACT_OWNER, json!({"version": FACT_VERSION, "id": id}));
        running.is_job.store(true, Ordering::Relaxed);
        let worker = owner.worker().map(|worker| worker.id.clone());
        let job =
            Job { id, command: command.into(), running, worker, folder: owner.folder(), reporters: Arc::default() };
        jobs.push(job.clone());
        let shown = RunningJob::new(&job.id, headline(command, 200));
        owner.session().update_overview(|overview| overview.jobs.push(shown));
        tokio::spawn(owner.session().closing().run_until_cancelled_owned(job.clone().note_its_end(owner.clone())));
        job
    }
}

impl Job {
    /// Such as `job-1`.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// The shell command.
    pub fn command(&self) -> &str {
        &self.command
    }

    /// Whether it runs on a terminal, which can be watched and typed into.
    pub fn has_terminal(&self) -> bool {
        self.running.terminal.is_some()
    }

    /// Types a line for the user, and waits a moment for the answer.
    pub(crate) async fn type_line(&self, line: &str) -> Result<(), ToolError> {
        let Some(terminal) = &self.running.terminal else { return Err("This job has no terminal.".into()) };
        let line_ends = terminal.line_ends() + 1;
        let printed = self.running.printed();
        terminal.type_text(&terminal.as_keys(&format!("{line}\n"))).await?;
        let _ = tokio::time::timeout(LONGEST_ANSWER, settled(self, printed, line_ends)).await;
        Ok(())
    }

    /// How it ended; `None` while any of its processes runs.
    pub fn end(&self) -> Option<JobEnd> {
        self.running.end()
    }

    /// Waits for its end.
    pub async fn ended(&self) -> JobEnd {
        self.running.ended().await
    }

    /// Ends it and all that it started, and waits for that.
    pub async fn stop(&self) -> JobEnd {
        self.running.stop_and_wait().await
    }

    /// Its output so far. Beyond `limit` bytes or 32 KiB, the two ends and the name of the file that has the rest.
    pub fn output(&self, limit: usize) -> String {
        self.running.whole_output(limit)
    }

    /// Such as `running for 12s` or `exit 1 after 3m 05s`.
    pub(crate) fn state(&self) -> String {
        let age = duration(self.running.age().as_millis() as u64);
        self.end().map_or_else(|| format!("running for {age}"), |end| format!("{} after {age}", end.summary()))
    }

    /// While the guard lives, the job's end leaves no note.
    pub(super) fn reporting(&self) -> impl Drop {
        struct Guard(Arc<AtomicUsize>, Arc<Running>);
        impl Drop for Guard {
            fn drop(&mut self) {
                // After the end the count stays, since the note's task may not have looked at it yet.
                if self.1.end().is_none() {
                    self.0.fetch_sub(1, Ordering::Relaxed);
                }
            }
        }
        self.reporters.fetch_add(1, Ordering::Relaxed);
        Guard(self.reporters.clone(), self.running.clone())
    }

    async fn note_its_end(self, owner: Agent) {
        let end = self.ended().await;
        owner.session().update_overview(|overview| overview.jobs.retain(|job| job.id != self.id));
        if self.reporters.load(Ordering::Relaxed) > 0 {
            return;
        }
        let (id, command, output) = (&self.id, headline(&self.command, 80), self.output(NOTE_OUTPUT));
        let lead = if output.trim().is_empty() { "It printed nothing." } else { "Its output:\n" };
        let checks = self.running.take_checks();
        let text = format!("Background job {id} ({command}) {end}. {lead}{}", output.trim_end());
        let mut note = Note::new(with_notes(text, &report::notes(&checks)));
        let title = [id.clone(), command, end.summary()].into_iter().chain(report::summary(&checks));
        note.title = title.collect::<Vec<_>>().join(" · ");
        let session = owner.session();
        let has_left = |id: &str| session.workers().iter().any(|(worker, end)| worker.id == id && end.is_some());
        if owner.worker().is_some_and(|worker| has_left(&worker.id)) { session.agent() } else { owner.clone() }
            .note(note);
    }
}

impl JobEnd {
    /// Whether it exited with 0.
    pub fn is_success(self) -> bool {
        self == Self::Exited(0)
    }

    /// Its exit code as a shell reports it: 128 plus the number of a signal. `None` if it was stopped.
    pub fn exit_code(self) -> Option<i32> {
        match self {
            Self::Exited(code) => Some(code),
            Self::Signalled(signal) => Some(128 + signal),
            Self::Stopped => None,
        }
    }

    pub(super) fn summary(self) -> String {
        match self {
            Self::Exited(code) => format!("exit {code}"),
            Self::Signalled(signal) => format!("signal {signal}"),
            Self::Stopped => "stopped".into(),
        }
    }
}

/// Completes a sentence such as "The command …".
impl fmt::Display for JobEnd {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Exited(code) => write!(f, "ended with exit code {code}"),
            Self::Signalled(signal) => write!(f, "was killed by signal {signal}"),
            Self::Stopped => f.write_str("was stopped"),
        }
    }
}
