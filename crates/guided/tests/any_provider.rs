//! Guided mode over a provider and tools that are not cxagent's, and that word everything in their own way.
#![allow(clippy::unwrap_used, reason = "a test fails by panicking")]

use std::collections::{BTreeMap, VecDeque};
use std::sync::{Arc, Mutex};

use agent_core::{
    Attachment, DeltaSink, Message, ModelInfo, Note, Part, Provider, ProviderError, Reply, Request, Role, StopReason,
    ToolCall, ToolResult, ToolSpec, Topic, async_trait, lock,
};
use cxagent_guided::Guided;
use serde_json::Value;

/// Knows nothing of tools, prefills or stop texts.
#[derive(Default)]
struct PlainModel {
    replies: Mutex<VecDeque<Reply>>,
    prompts: Mutex<Vec<String>>,
}

#[async_trait]
impl Provider for PlainModel {
    fn info(&self) -> ModelInfo {
        ModelInfo::new("plain", "tiny")
    }

    async fn complete(&self, request: Request<'_>, _: DeltaSink<'_>) -> Result<Reply, ProviderError> {
        let last = request.messages.last().unwrap();
        assert!(request.tools.is_empty() && last.role == Role::User);
        if last.text().contains("Go on from \"You want me to\"") {
            let verb = if last.text().starts_with("Create") { "Create" } else { "change" };
            return Ok(Reply::new(vec![Part::Text(verb.into())]));
        }
        lock(&self.prompts).push(last.text());
        Ok(lock(&self.replies).pop_front().expect("a reply is left"))
    }
}

struct Project {
    model: Arc<PlainModel>,
    files: BTreeMap<String, String>,
    commands: Vec<String>,
    messages: Vec<Message>,
}

impl Project {
    fn new(files: &[(&str, &str)], replies: &[&str]) -> Self {
        let model = Arc::new(PlainModel::default());
        lock(&model.replies).extend(replies.iter().map(|text| Reply::new(vec![Part::Text((*text).into())])));
        let files = files.iter().map(|(path, text)| ((*path).into(), (*text).into())).collect();
        Self { model, files, commands: Vec::new(), messages: Vec::new() }
    }

    /// Runs the calls until there is an answer.
    async fn send(&mut self, message: Message) -> Reply {
        self.messages.push(message);
        let guided = Guided::new(self.model.clone());
        let find_tool = |name: &str| Some(ToolSpec::new(name, "", Value::Null));
        loop {
            let mut request = Request::new("", &self.messages);
            request.find_tool = &find_tool;
            let reply = guided.complete(request, &|_| {}).await.unwrap();
            let said = Message::new(Role::Assistant, reply.parts.clone());
            let results: Vec<_> = said.calls().map(|call| Part::Result(self.run(call))).collect();
            self.messages.push(said);
            if results.is_empty() {
                return reply;
            }
            self.messages.push(Message::new(Role::Tool, results));
        }
    }

    /// Any command passes once no file holds the word `bug`.
    fn run(&mut self, call: &ToolCall) -> ToolResult {
        let argument = |name: &str| call.arguments[name].as_str().unwrap_or_default().to_owned();
        let path = argument("path");
        let mut result = ToolResult::new("", "Erledigt.");
        let mut show = |content: &str| {
            result.text = format!("Inhalt:\n{content}Ende.");
            result.facts.content_lines = Some(1..1 + content.lines().count());
        };
        match call.name.as_str() {
            "glob" => show(&self.files.keys().flat_map(|path| [path, "\n"]).collect::<String>()),
            "read_file" if self.files.contains_key(&path) => show(&self.files[&path]),
            "read_file" => {
                result.is_error = true;
                result.facts.not_found = true;
            }
            "write_file" => result.facts.created = self.files.insert(path, argument("content")).is_none(),
            "replace_in_file" => {
                let file = self.files.get_mut(&path).unwrap();
                *file = file.replacen(&argument("old_string"), &argument("new_string"), 1);
            }
            "run_shell" => {
                self.commands.push(argument("command"));
                result.is_error = self.files.values().any(|text| text.contains("bug"));
            }
            other => panic!("{other} was called"),
        }
        result
    }
}

fn note(topic: Topic) -> Message {
    Message::note(Note::new("Ein Hinweis.").about(topic))
}

#[tokio::test]
async fn files_are_made_and_changed_by_the_facts_of_the_results() {
    // A file may well hold the sentences of cxagent's own tools.
    let notes = "port = 1\n[Lines 1-2 of 9.]\n";
    let mut project =
        Project::new(&[("a.ini", notes)], &["b.txt", "```\nhi\n```", "```\nport = 2\n[Lines 1-2 of 9.]\n```"]);
    assert_eq!(project.send(Message::user("Create b.txt to say hi")).await.text(), "I created b.txt (+1 −0).");

    let mut command = Message::user("/port");
    command.push_note(Note::new("Use tabs.").about(Topic::Guidance));
    command.push_attachment(&Attachment::prompt("der Befehl", "Set the port in a.ini to 2"));
    assert_eq!(project.send(command).await.text(), "I changed a.ini (+1 −1).");
    assert_eq!(Vec::from_iter(project.files.values()), [&notes.replacen('1', "2", 1), "hi\n"]);
    assert!(!lock(&project.model.prompts)[2].contains("tabs"));
}

#[tokio::test]
async fn a_reminder_to_check_has_the_check_run_and_the_fault_repaired() {
    let mut project = Project::new(&[("a.py", "x = 1\n")], &["```\nx = bug\n```", "```\nx = 2\n```"]);
    let answer = project.send(Message::user("Raise x in a.py")).await.text();
    let again = project.send(note(Topic::UncheckedChanges("make check".into()))).await.text();
    assert!(again.starts_with(&answer) && again.ends_with("`make check` passes."), "{again}");
    assert_eq!((&*project.files["a.py"], project.commands.len()), ("x = 2\n", 2));
}

#[tokio::test]
async fn other_reminders_leave_the_work_and_the_answer_as_they_are() {
    for topic in [Topic::Guidance, Topic::UncheckedChanges(String::new())] {
        let mut project = Project::new(&[("a.py", "x = 1\n")], &["```\nx = 2\n```"]);
        let answer = project.send(Message::user("Raise x in a.py")).await.text();
        assert_eq!(project.send(note(topic)).await.text(), answer);
        assert!(project.commands.is_empty());
    }
}

#[tokio::test]
async fn a_failed_check_goes_to_the_model_with_its_output_alone() {
    let mut project = Project::new(&[("a.py", "x = 1\n")], &["```\nx = 3\n```", "```\nx = 2\n```"]);
    project.send(Message::user("Raise x in a.py")).await;
    project.send(note(Topic::FailedCheck("3 != 2".into()))).await;
    assert!(lock(&project.model.prompts)[1].ends_with("The problem now:\n3 != 2"));
    assert_eq!(project.files["a.py"], "x = 2\n");
}

#[tokio::test]
async fn a_refusal_is_passed_on_and_nothing_is_saved() {
    let mut project = Project::new(&[("a.py", "x = 1\n")], &["```\nx = 2\n```"]);
    for reply in lock(&project.model.replies).iter_mut() {
        reply.stop = StopReason::Filtered;
        reply.explanation = "No.".into();
    }
    let reply = project.send(Message::user("Raise x in a.py")).await;
    assert_eq!((reply.stop, &*reply.explanation, &*project.files["a.py"]), (StopReason::Filtered, "No.", "x = 1\n"));
}

#[tokio::test]
async fn answers_that_any_version_has_stored_with_a_call_let_the_work_go_on() {
    let version_1 = r#"{"guided": {"version": 1, "answers": {"be7f63706d836ee4": {"text": "edit", "cut": false}}}}"#;
    let version_2 =
        r#"{"guided": {"version": 2, "answers": {"0a": {"text": " fix", "cut": true, "odds": [[" fix", 0.9]]}}}}"#;
    for stored in [version_1, version_2] {
        let mut project = Project::new(&[("a.py", "x = 1\n")], &["```\nx = 2\n```"]);
        let mut call = ToolCall::new("1", "glob", serde_json::json!({"pattern": "*"}));
        call.replay = serde_json::from_str(stored).unwrap();
        let result = Message::new(Role::Tool, vec![Part::Result(project.run(&call))]);
        project.messages =
            vec![Message::user("Raise x in a.py"), Message::new(Role::Assistant, vec![Part::Call(call)])];
        assert_eq!(project.send(result).await.text(), "I changed a.py (+1 −1).");
    }
}
