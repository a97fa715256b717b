//! The user watches a job's terminal, and can take it over from the model.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use agent_core::text::headline;
use agent_core::{CancellationToken, Level, Note, Session, TerminalAction, TerminalRequest, TerminalScreen, lock};
use tokio::sync::mpsc::{self, Sender};

use super::jobs::{Job, Jobs};
use super::terminal::Terminal;

const FRAME: Duration = Duration::from_millis(50);
/// How many pieces of the user's typing may wait for a program that does not read.
const MOST_WAITING: usize = 1024;
const NOTE_OUTPUT: usize = 4000;

/// By the job's id.
#[derive(Default)]
struct Watched(Mutex<HashMap<String, Watch>>);

struct Watch {
    stop: CancellationToken,
    keys: Sender<String>,
}

pub(super) fn obey(session: &Session, request: &TerminalRequest) {
    let all = Jobs::of(session).all();
    let wanted = request.job.trim().trim_start_matches("job-");
    let is_meant =
        |job: &&Job| job.has_terminal() && (wanted.is_empty() || job.id().strip_prefix("job-") == Some(wanted));
    let job = all.iter().filter(is_meant).max_by_key(|job| job.end().is_none());
    let Some((job, terminal)) = job.and_then(|job| Some((job, job.running.terminal.clone()?))) else {
        let mut screen = TerminalScreen::default();
        screen.job.clone_from(&request.job);
        screen.ended = Some("There is no such job with a terminal. /tasks lists the jobs.".into());
        return session.show_terminal(screen);
    };
    let watched = session.agent().local::<Watched>();
    let mut watched = lock(&watched.0);
    if request.action == TerminalAction::Unwatch {
        watched.remove(job.id()).into_iter().for_each(|watch| watch.stop.cancel());
        return hand_back(session, job, &terminal);
    }
    let watch = watched.entry(job.id().into()).or_insert_with(|| watch(session, job, &terminal));
    match &request.action {
        TerminalAction::TakeOver => _ = terminal.set_taken_over(true),
        TerminalAction::HandBack => hand_back(session, job, &terminal),
        TerminalAction::Resize(size) => terminal.resize(size.columns, size.rows),
        TerminalAction::Type(keys) => {
            terminal.set_taken_over(true);
            if watch.keys.try_send(keys.clone()).is_err() {
                session.passing_notice(Level::Warning, format!("{} is not reading its input.", job.id()));
            }
        }
        _ => {}
    }
    show(session, job, &terminal);
}

fn watch(session: &Session, job: &Job, terminal: &Arc<Terminal>) -> Watch {
    let stop = session.closing();
    let (keys, mut typed) = mpsc::channel::<String>(MOST_WAITING);
    let typing = {
        let (session, terminal) = (session.clone(), terminal.clone());
        async move {
            while let Some(keys) = typed.recv().await {
                if let Err(error) = terminal.type_text(&keys).await {
                    session.passing_notice(Level::Warning, error.to_string());
                }
            }
        }
    };
    let drawing = {
        let (session, job, terminal) = (session.clone(), job.clone(), terminal.clone());
        let mut shown = job.running.printed();
        async move {
            while job.end().is_none() {
                job.running.printed_beyond(shown).await;
                tokio::time::sleep(FRAME).await;
                shown = job.running.printed();
                show(&session, &job, &terminal);
            }
        }
    };
    // What was typed just before the watch ended still arrives.
    tokio::spawn(session.closing().run_until_cancelled_owned(typing));
    tokio::spawn(stop.clone().run_until_cancelled_owned(drawing));
    Watch { stop, keys }
}

fn show(session: &Session, job: &Job, terminal: &Terminal) {
    let mut screen = terminal.screen();
    screen.job = job.id().into();
    screen.command = job.command().into();
    screen.ended = job.end().map(|end| end.summary());
    session.show_terminal(screen);
}

fn hand_back(session: &Session, job: &Job, terminal: &Terminal) {
    if terminal.set_taken_over(false) {
        let output = job.running.unread_output(NOTE_OUTPUT, &[]).text;
        let command = headline(job.command(), 80);
        let lead = if output.is_empty() { "It shows nothing new." } else { "It now shows:\n" };
        let text =
            format!("The user took over {} ({command}), and has handed it back. {lead}{}", job.id(), output.trim_end());
        session.agent().note(Note::pending(format!("{} · {command} · handed back", job.id()), text));
    }
}
