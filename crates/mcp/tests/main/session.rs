//! A session with the real gate and a user at its connection. The tests of hooks use it too.

use std::sync::Arc;

use agent_core::{
    Answer, CallContext, Command, Connection, Event, Intent, Question, Scripted, Session, SessionBuilder, Tool,
    ToolError, ToolOutput, ToolSpec, TurnReport, Worker, async_trait,
};
use cxagent_permissions::{Policy, PolicyOptions};
use cxagent_testkit::PATIENCE;
use serde_json::{Value, json};
use tempfile::TempDir;

pub(crate) struct Rig {
    pub(crate) session: Session,
    pub(crate) folder: TempDir,
    connection: Connection,
    model: Scripted,
}

impl Rig {
    pub(crate) fn new(model: Scripted, equip: impl FnOnce(SessionBuilder, &std::path::Path) -> SessionBuilder) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let (work, own) = (folder.path().join("work"), folder.path().join("own"));
        std::fs::create_dir(&work).unwrap();
        let mut options = PolicyOptions::new(&work, &own, &own);
        (options.home, options.trust_this_run) = (Some(own), true);
        let builder = Session::builder(Arc::new(model.clone())).folder(&work).attended(true).tool(Arc::new(Delegate));
        let (session, connection) = equip(Policy::new(options).equip(builder), &work).start().unwrap();
        Self { session, folder, connection, model }
    }

    pub(crate) fn send(&self, command: Command) {
        self.connection.send(command);
    }

    /// Skips events until `pick` takes one.
    pub(crate) async fn until<T>(&mut self, mut pick: impl FnMut(Event) -> Option<T>) -> T {
        loop {
            let event = tokio::time::timeout(PATIENCE, self.connection.next()).await.unwrap().unwrap();
            if let Some(picked) = pick(event) {
                return picked;
            }
        }
    }

    /// Gives this answer to the next question, and returns the question.
    pub(crate) async fn answer(&mut self, answer: Answer) -> Question {
        let question = self.question().await;
        self.send(Command::Answer { id: question.id, answer });
        question
    }

    pub(crate) async fn question(&mut self) -> Question {
        self.until(|event| match event {
            Event::Question(question) => Some(question),
            Event::TurnEnded(report) => panic!("no question came: {report:?}"),
            _ => None,
        })
        .await
    }

    pub(crate) async fn turn_end(&mut self) -> TurnReport {
        self.until(|event| match event {
            Event::TurnEnded(report) => Some(*report),
            Event::Question(question) => panic!("a question came: {question:?}"),
            _ => None,
        })
        .await
    }

    /// What the running slash command shows, or its error.
    pub(crate) async fn slash_end(&mut self) -> String {
        let mut shown = String::new();
        self.until(|event| match event {
            Event::SlashDone { error, .. } => Some(error.unwrap_or_else(|| shown.clone())),
            Event::View(view) => {
                shown = view.to_string();
                None
            }
            _ => None,
        })
        .await
    }

    pub(crate) async fn slash(&mut self, line: &str) -> String {
        self.send(Command::Slash(line.into()));
        self.slash_end().await
    }

    /// The results in the model's last request.
    pub(crate) fn results(&self) -> Vec<String> {
        let parts = self.model.requests().pop().unwrap().into_iter().flat_map(|message| message.parts);
        parts
            .filter_map(|part| if let agent_core::Part::Result(result) = part { Some(result.text) } else { None })
            .collect()
    }
}

/// The tool `delegate`, which starts a worker of the type `helper`.
struct Delegate;

#[async_trait]
impl Tool for Delegate {
    fn spec(&self) -> ToolSpec {
        ToolSpec::new("delegate", "Start a worker.", json!({"type": "object"}))
    }

    async fn intent(&self, _: &Value, _: &CallContext) -> Result<Intent, ToolError> {
        Ok(Intent::new("Worker", "a chore"))
    }

    async fn run(&self, _: Value, call: &CallContext) -> Result<ToolOutput, ToolError> {
        Ok(ToolOutput::new(Worker::new("helper", "a chore", "Read @s:notes://today").start(call).1.await.answer))
    }
}
