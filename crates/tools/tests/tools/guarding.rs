//! No write destroys what the agent has not seen, and no error shows what it may not see.

use std::sync::Arc;

use agent_core::{
    Answer, Authority, CallContext, CallState, Detail, Effect, MemoryStore, Prompt, Scripted, Tool, ToolError,
    ToolOutput, ToolSpec, Worker, async_trait,
};
use serde_json::{Value, json};

use crate::rig::{Rig, edit, has};

fn write(path: &str) -> Value {
    json!({"path": path, "content": "from the model\n"})
}

#[tokio::test]
async fn an_unread_or_half_read_file_is_not_overwritten() {
    let mut rig = Rig::new();
    rig.write("a", "1\n2\n3\n");
    has(&rig.error("write_file", write("a")).await, "you have not read it");
    rig.ok("replace_in_file", edit("a", "1", "one")).await;
    has(&rig.error("write_file", write("a")).await, "you have not read it");
    rig.ok("read_file", json!({"path": "a", "limit": 1})).await;
    rig.ok("read_file", json!({"path": "a", "offset": 3})).await;
    has(&rig.error("write_file", write("a")).await, "offset=2");
    rig.ok("read_file", json!({"path": "a", "offset": 2})).await;
    rig.ok("write_file", write("a")).await;
}

#[tokio::test]
async fn staleness_goes_by_content_and_not_by_time() {
    let mut rig = Rig::new();
    rig.write("a", "one two");
    rig.ok("read_file", json!({"path": "a"})).await;
    let modified = rig.path("a").metadata().unwrap().modified().unwrap();
    rig.write("a", "one TWO");
    std::fs::File::open(rig.path("a")).unwrap().set_modified(modified).unwrap();
    has(&rig.error("write_file", write("a")).await, "has changed since");
    has(&rig.error("replace_in_file", edit("a", "two", "2")).await, "has changed since");
    assert_eq!(rig.read("a"), "one TWO");
    rig.write("a", "one two");
    rig.ok("replace_in_file", edit("a", "one", "1")).await;
}

#[tokio::test]
async fn a_save_while_the_question_is_open_wins() {
    let mut rig = Rig::new();
    rig.write("guarded-edit", "old\n");
    for (name, tool, arguments, hunks) in [
        ("guarded-edit", "replace_in_file", edit("guarded-edit", "old", "new"), "@@ -1 +1 @@\n-old\n+new\n"),
        ("guarded-new", "write_file", write("guarded-new"), "@@ -0,0 +1 @@\n+from the model\n"),
    ] {
        rig.begin(tool, arguments);
        let question = rig.question().await;
        let Prompt::Permission(permission) = &question.prompt else { panic!("{question:?}") };
        assert_eq!(permission.effects, [Effect::Write(rig.path(name))]);
        assert_eq!(permission.preview, Some(Detail::Diff { path: rig.path(name), hunks: hunks.into() }));
        rig.write(name, "old\nand the user's line\n");
        rig.answer(&question, Answer::Once);
        assert_eq!(rig.finish().await.state, CallState::Failed);
        assert_eq!(rig.read(name), "old\nand the user's line\n");
    }
}

#[tokio::test]
async fn edits_at_the_same_time_never_undo_each_other() {
    let rig = Rig::new();
    rig.write("a", "left right");
    let agent = rig.session.agent();
    let run = |old, new| agent.run_tool("replace_in_file", edit("a", old, new), Authority::Model);
    let (left, right) = tokio::join!(run("left", "LEFT"), run("right", "RIGHT"));
    assert!(!(left.failed && right.failed));
    assert_eq!([rig.read("a").contains("LEFT"), rig.read("a").contains("RIGHT")], [!left.failed, !right.failed]);
}

#[tokio::test]
async fn a_denied_file_answers_every_guess_alike() {
    let mut rig = Rig::new();
    rig.write("secret", "password = swordfish\n");
    for (tool, arguments) in [
        ("replace_in_file", edit("secret", "password = sword", "x")),
        ("replace_in_file", edit("secret", "password = swordfisk", "x")),
        ("replace_in_file", edit("secret-missing", "a", "b")),
        ("write_file", write("secret")),
    ] {
        let end = rig.call(tool, arguments).await;
        assert_eq!(end.state, CallState::Denied, "{}", end.result.text);
    }
}

#[tokio::test]
async fn what_was_read_survives_a_resume() {
    let store = Arc::new(MemoryStore::default());
    let mut first = Rig::with(|builder, _| builder.store(store.clone()));
    for name in ["same", "changed"] {
        first.write(name, "before");
        first.ok("read_file", json!({"path": name})).await;
    }
    first.session.close().await;
    first.write("changed", "after");
    let second = Rig::in_root(first.root.clone(), |builder, _| builder.store(store));
    let agent = second.session.agent();
    assert!(!agent.run_tool("write_file", write("same"), Authority::Model).await.failed);
    has(&agent.run_tool("write_file", write("changed"), Authority::Model).await.text, "has changed since");
}

#[tokio::test]
async fn the_first_version_of_the_stored_fact_is_understood() {
    let mut rig = Rig::new();
    rig.write("a", "abc");
    let sha256 = "ungWv48Bz+pBQUDeXa4iI7ADYaOWF3qctBD/YfIAFa0";
    rig.session.keep_fact("seen-files", json!({"version": 1, "path": rig.path("a"), "sha256": sha256}));
    rig.ok("write_file", write("a")).await;
}

/// Starts a worker with this model.
struct Delegate(Scripted);

#[async_trait]
impl Tool for Delegate {
    fn spec(&self) -> ToolSpec {
        ToolSpec::new("hand_over", "Start a worker.", json!({"type": "object"}))
    }

    async fn run(&self, _: Value, call: &CallContext) -> Result<ToolOutput, ToolError> {
        let mut worker = Worker::new("general", "Rewrite", "Rewrite it.");
        worker.provider = Some(Arc::new(self.0.clone()));
        worker.start(call).1.await;
        Ok(ToolOutput::new("Finished."))
    }
}

#[tokio::test]
async fn each_agent_knows_only_what_it_read_itself() {
    let read = json!({"path": "a"});
    let model = Scripted::new().call("write_file", write("a")).call("read_file", read.clone());
    let model = model.call("write_file", write("a")).say("Done.");
    let mut rig = Rig::with(|builder, _| builder.tool(Arc::new(Delegate(model.clone()))));
    rig.write("a", "before");
    rig.ok("read_file", read).await;
    rig.ok("hand_over", json!({})).await;
    has(&format!("{:?}", model.requests()[1]), "you have not read it");
    has(&rig.error("write_file", write("a")).await, "has changed since");
}
