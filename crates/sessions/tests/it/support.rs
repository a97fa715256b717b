//! A data folder and a project, and a front end that follows a script.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use agent_core::{
    AllowAll, Answer, Command, Connection, Entry, Event, Input, Prompt, Record, ReplyRecord, Scripted, Session,
    SessionBuilder, Store, TurnReport, Usage,
};
use cxagent_sessions::{Log, Sessions};
use tempfile::TempDir;

pub(crate) const V1: &str = include_str!("fixtures/v1.jsonl");

#[derive(Clone)]
pub(crate) struct World {
    _guard: Arc<TempDir>,
    pub(crate) root: PathBuf,
    pub(crate) data: PathBuf,
    pub(crate) work: PathBuf,
    pub(crate) sessions: Sessions,
}

impl World {
    pub(crate) fn new() -> Self {
        let guard = TempDir::new().unwrap();
        let root = guard.path().canonicalize().unwrap();
        let (data, work) = (root.join("data"), root.join("work"));
        fs::create_dir(&work).unwrap();
        Self { _guard: Arc::new(guard), sessions: Sessions::new(&data), root, data, work }
    }

    /// Puts a log there as if a session had left it.
    pub(crate) fn plant(&self, id: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.data.join(format!("sessions/{id}.jsonl"));
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    }

    /// A closed session of one whole turn at this time. Gives its id.
    pub(crate) fn saved(&self, folder: &Path, goal: &str, at: u64) -> String {
        let log = self.sessions.create(folder);
        write_turn(&log, goal, at);
        log.id()
    }

    pub(crate) fn builder(&self, log: Arc<Log>, model: &Scripted) -> SessionBuilder {
        Session::builder(Arc::new(model.clone())).folder(&self.work).store(log).gate(Arc::new(AllowAll)).attended(true)
    }
}

pub(crate) fn append(log: &Log, at: u64, entry: Entry) {
    let last = log.load().unwrap().last().map_or(0, |record| record.id);
    log.append(&Record::new(last + 1, at, entry)).unwrap();
}

/// A turn of 110 tokens.
pub(crate) fn write_turn(log: &Log, goal: &str, at: u64) {
    let mut reply = ReplyRecord::default();
    (reply.model, reply.spend.usage) = ("m".into(), Usage::new(100, 10));
    let (queued, input) = (Entry::Queued(Input::new(goal)), Entry::Input(Input::new(goal)));
    for entry in [queued, Entry::TurnStarted, input, Entry::Reply(reply), Entry::TurnEnded(Box::default())] {
        append(log, at, entry);
    }
}

pub(crate) struct Front {
    pub(crate) session: Session,
    pub(crate) connection: Connection,
    /// Every event since the history.
    pub(crate) seen: Vec<Event>,
}

/// What a slash command did.
#[derive(Debug, Default)]
pub(crate) struct Reaction {
    pub(crate) shown: String,
    pub(crate) asked: Vec<Prompt>,
    pub(crate) error: Option<String>,
}

impl Front {
    pub(crate) async fn start(builder: SessionBuilder) -> Self {
        let (session, mut connection) = builder.start().unwrap();
        while connection.next().await.unwrap() != Event::CaughtUp {}
        Self { session, connection, seen: Vec::new() }
    }

    pub(crate) async fn next(&mut self) -> Event {
        let event = self.connection.next().await.unwrap();
        self.seen.push(event.clone());
        event
    }

    pub(crate) async fn turn(&mut self, goal: &str) -> TurnReport {
        self.connection.send(Command::send(goal));
        loop {
            if let Event::TurnEnded(report) = self.next().await {
                return *report;
            }
        }
    }

    /// Runs a command and gives these answers to its questions. Any more are declined.
    pub(crate) async fn slash(&mut self, line: &str, answers: impl IntoIterator<Item = Answer>) -> Reaction {
        let (mut reaction, mut answers) = (Reaction::default(), answers.into_iter());
        self.connection.send(Command::Slash(line.into()));
        loop {
            match self.next().await {
                Event::View(view) => reaction.shown += &view.to_string(),
                Event::Question(question) => {
                    let answer = answers.next().unwrap_or(Answer::Declined);
                    self.connection.send(Command::Answer { id: question.id, answer });
                    reaction.asked.push(question.prompt);
                }
                Event::SlashDone { error, .. } => return Reaction { error, ..reaction },
                _ => {}
            }
        }
    }
}

pub(crate) fn pick(item: &str) -> Answer {
    Answer::Picked { item: item.into(), action: None }
}

pub(crate) fn choose(label: &str) -> Answer {
    Answer::Form(vec![vec![label.into()]])
}
