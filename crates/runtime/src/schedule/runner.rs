//! One run of a goal, in the process that was started for it.

use std::sync::Arc;
use std::time::Duration;

use agent_core::text::{clip, count, headline};
use agent_core::{Connection, Event, Input, Note, Outcome, Session, TurnReport, Verification};
use tokio::signal::unix::{SignalKind, signal};

use super::job::{Job, RunResult, State};
use super::{Timetable, notify};
use crate::config::Config;
use crate::start::{StartFailure, assemble};
use crate::{Error, Folders, Options, StopLock};

/// The exit code of a process that found nothing to run.
pub(super) const NOT_DUE: u8 = 75;
const LONGEST_REPORT: usize = 2000;
const MOST_REFUSALS: usize = 5;
const LOOK_FOR_REMOVAL: Duration = Duration::from_secs(1);

/// What `cxagent schedule run ID` does: runs this job's goal if it is due, records how it ended, and gives the exit
/// code. The process leaves its terminal and group, so that the run outlives whoever started it.
///
/// # Errors
/// If the jobs cannot be read or saved. Whatever else fails is the run's result.
pub async fn run_job(options: &Options, id: &str) -> Result<u8, Error> {
    let _ = rustix::process::setsid();
    let firer = rustix::process::getppid();
    let folders = Folders::locate(options.config_dir.as_deref())?;
    let timetable = Timetable::new(&folders);
    let mut signals = [signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?];
    let Some(claim) = timetable.claim(id)? else { return Ok(NOT_DUE) };
    let job = &claim.job;
    let stop = async {
        let [terminate, interrupt] = &mut signals;
        tokio::select! {
            _ = terminate.recv() => "Its process was terminated.",
            _ = interrupt.recv() => "Its process was terminated.",
            () = removal(&timetable, job) => "The job was removed.",
        }
    };
    let mut opened = None;
    let mut _stop_lock = None;
    let work = async {
        let (session, connection) = start(job, options, &folders).await.map_err(with_way_out)?;
        _stop_lock = StopLock::take(&folders.data, &session.id()).ok();
        pursue(&timetable, job, opened.insert(session), connection).await
    };
    let result = tokio::select! {
        result = work => result.unwrap_or_else(|why| RunResult::new(State::Failed, why)),
        why = stop => RunResult::new(State::Stopped, why),
    };
    // Before the lock is given back, so that nothing of this run is left when the next begins.
    if let Some(session) = opened {
        session.close().await;
    }
    // Whoever fired it tells the user, unless they have gone meanwhile.
    if let Some(run) = timetable.finish(claim, result)?.filter(|_| rustix::process::getppid() != firer) {
        notify::without_session(&run, &folders).await;
    }
    Ok(0)
}

async fn start(job: &Job, own: &Options, folders: &Folders) -> Result<(Session, Connection), StartFailure> {
    let goal = job.goal.as_ref().ok_or_else(|| Error::Usage("It is a reminder, with nothing to run.".into()))?;
    // A link in its place would lead the run to a folder that nobody agreed to.
    if !job.folder.canonicalize().is_ok_and(|real| real == job.folder && real.is_dir()) {
        let folder = job.folder.display();
        return Err(Error::Usage(format!("The folder {folder} is gone. Bring it back, or remove the job.")).into());
    }
    let mut options = Options { config_dir: own.config_dir.clone(), ..Options::new(&job.folder) };
    goal.terms.apply_to(&mut options, !Config::load(&folders.config_file(), &job.folder)?.providers.is_empty());
    assemble(options, Arc::new(|builder| builder)).await
}

fn with_way_out(StartFailure { error, lacks_key }: StartFailure) -> String {
    let hint = "\nA run gets API keys from the environment that starts it, and cron's has none. Name a file in the config: {file:PATH}.";
    error.to_string() + if lacks_key { hint } else { "" }
}

async fn pursue(
    timetable: &Timetable,
    job: &Job,
    session: &Session,
    mut connection: Connection,
) -> Result<RunResult, String> {
    let found = session.agent().model().name;
    let model = job.goal.as_ref().map(|goal| &goal.terms.model);
    let is_it = |model: &&super::terms::Model| {
        let name = if model.name == "local" && found.starts_with("server:") { "server" } else { &model.name };
        found == name || found == format!("{name}:{}", model.id)
    };
    if let Some(agreed) = model.filter(|model| !is_it(model)).map(|model| &model.name) {
        return Err(format!(
            "Its model was {agreed}, and now it would be {found}. Bring that back, or make a new job."
        ));
    }
    timetable.note_session(&job.id, session.id()).map_err(|error| error.to_string())?;
    let now = job.zone.words((timetable.clock)());
    session.agent().note(Note::new(include_str!("prompts/run.txt").trim().replace("{now}", &now)));
    session.send(Input::new(&job.text));
    while let Some(event) = connection.next().await {
        if let Event::TurnEnded(report) = event {
            return Ok(result_of(&report));
        }
    }
    Err("Its session closed before the turn ended.".into())
}

async fn removal(timetable: &Timetable, job: &Job) {
    while !timetable.store.read().is_ok_and(|contents| contents.jobs.iter().all(|other| other.id != job.id)) {
        tokio::time::sleep(LOOK_FOR_REMOVAL).await;
    }
}

fn result_of(report: &TurnReport) -> RunResult {
    let (state, text) = match report.outcome {
        Outcome::Answered => (State::Done, &report.answer),
        Outcome::Stopped => (State::Stopped, &report.reason),
        _ => (State::Failed, &report.reason),
    };
    let mut lines = vec![clip(text.trim(), LONGEST_REPORT).into_owned()];
    let check = match report.verification {
        Verification::Passed => "verified",
        Verification::Failed => "the check failed",
        _ => "not verified",
    };
    if !report.changed.is_empty() {
        lines.push(format!("{} changed, {check}.", count(report.changed.len() as u64, "file")));
    }
    let refused = report.denials.iter().take(MOST_REFUSALS);
    lines.extend(refused.map(|call| format!("Refused: {} {}", call.tool, headline(&call.subject, 120))));
    if let Some(more @ 1..) = report.denials.len().checked_sub(MOST_REFUSALS) {
        lines.push(format!("Refused: {more} more"));
    }
    RunResult::new(state, lines.join("\n").trim())
}
