use std::sync::Arc;

use agent_core::{Answer, Authority, Command, Event, MemoryStore, Prompt};
use cxagent_tools::{JobEnd, Jobs};
use serde_json::{Value, json};

use crate::rig::{Rig, has, is_running};
use crate::shell::shell;

const UNTIL_TOLD: &str = "until [ -e go ]; do sleep 0.02; done";

fn background(command: &str) -> Value {
    json!({"command": command, "background": true})
}

#[tokio::test]
async fn a_job_gives_each_piece_of_output_once() {
    let mut rig = Rig::new();
    let command = format!("echo one; {UNTIL_TOLD}; echo two; exit 3");
    let started = rig.ok("run_shell", json!({"command": command, "background": true, "wait_for": "^one$"})).await;
    has(&started, "one\n[Started background job job-1.");
    let look = rig.session.agent().run_tool("task_output", json!({}), Authority::Model).await;
    assert_eq!((&*look.text, look.polling), ("[No new output. job-1 is still running.]", true));
    has(&rig.ok("task_list", json!({})).await, "job-1 (running for");
    rig.write("go", "");
    let last = rig.ok("BashOutput", json!({"bash_id": 1, "timeout": 60})).await;
    assert_eq!(last, "two\n[job-1 ended with exit code 3.]");
    has(&rig.error("task_output", json!({"task_id": "job-7"})).await, "job-1 (exit 3 after");
}

#[tokio::test]
async fn a_finished_job_leaves_a_note() {
    let mut rig = Rig::new();
    let output = rig.session.agent().run_tool("run_shell", background("echo built"), Authority::Model).await;
    let job = Jobs::of(&rig.session).get(output.data["taskId"].as_str().unwrap()).unwrap();
    assert_eq!((job.ended().await, job.output(100).as_str()), (JobEnd::Exited(0), "built\n"));
    rig.until(|event| matches!(event, Event::Notes(notes) if !notes.is_empty()).then_some(())).await;
    assert!(rig.model.requests().is_empty());
    has(&rig.say("Well?").await.text(), "Background job job-1 (echo built) ended with exit code 0. Its output:\nbuilt");
}

#[tokio::test]
async fn what_a_shell_leaves_running_becomes_a_job() {
    let mut rig = Rig::new();
    let text = rig.ok("run_shell", shell("sleep 300 & echo $! >id; echo started")).await;
    has(&text, "started\n[It left processes running, now background job job-1.");
    let id = rig.process_id("id").await;
    assert!(is_running(&id));
    has(&rig.ok("kill_shell", json!({"shell_id": "job-1"})).await, "job-1 was stopped");
    assert!(!is_running(&id));
    assert!(!format!("{:?}", rig.model.requests()).contains("Background job job-1"));
}

#[tokio::test]
async fn the_user_can_send_a_command_to_the_background_and_stop_it_there() {
    let mut rig = Rig::new();
    rig.slash("tasks");
    assert_eq!(rig.shown().await.unwrap(), "There are no background jobs.\n");
    rig.begin("run_shell", shell("echo serving; sleep 300"));
    rig.until(|event| matches!(event, Event::CallOutput { .. }).then_some(())).await;
    rig.connection.send(Command::Background);
    has(&rig.finish().await.result.text, "serving\n[The user moved the command to background job job-1.");
    for (action, shown) in [("View output", "sleep 300\nserving"), ("Stop", "job-1 was stopped.")] {
        rig.slash("tasks");
        let question = rig.question().await;
        let Prompt::Picker(picker) = &question.prompt else { panic!("{question:?}") };
        assert_eq!(picker.items[0].actions, ["View output", "Stop"]);
        rig.answer(&question, Answer::Picked { item: "job-1".into(), action: Some(action.into()) });
        has(&rig.shown().await.unwrap(), shown);
    }
    has(&rig.say("Well?").await.text(), "was stopped");
}

#[tokio::test]
async fn jobs_end_with_the_session_and_their_ids_are_not_given_again() {
    let store = Arc::new(MemoryStore::default());
    let mut first = Rig::with(|builder, _| builder.store(store.clone()));
    first.ok("run_shell", background("echo $$ >id; sleep 300")).await;
    let id = first.process_id("id").await;
    first.session.close().await;
    assert!(!is_running(&id));

    let second = Rig::in_root(first.root.clone(), |builder, _| builder.store(store));
    let agent = second.session.agent();
    assert_eq!(agent.run_tool("run_shell", background("true"), Authority::Model).await.data["taskId"], "job-2");
    has(&agent.run_tool("task_stop", json!({"task_id": "job-1"}), Authority::Model).await.text, "last closed");
}

#[tokio::test]
async fn wait_for_sees_a_line_inside_a_flood_and_says_when_it_waited_in_vain() {
    let mut rig = Rig::new();
    let command = format!("seq 100000; echo ready; seq 100000; {UNTIL_TOLD}; echo a1; echo b2; echo a3; sleep 300");
    let started = rig.ok("run_shell", json!({"command": command, "wait_for": "rea.y"})).await;
    assert!(started.contains("does not wake you") && !started.contains("No output has matched"), "{started}");
    let vain = rig.ok("task_output", json!({"wait_for": "a3", "timeout_seconds": 1})).await;
    has(&vain, "[job-1 is still running.]\n[No output has matched `a3`.]");
    rig.write("go", "");
    let found = rig.ok("task_output", json!({"wait_for": "a3", "filter": "^a"})).await;
    assert_eq!(found, "a1\na3\n[job-1 is still running.]");

    let ended = rig.error("run_shell", json!({"command": "echo port in use; exit 2", "wait_for": "ready"})).await;
    has(&ended, "port in use\n[Started background job job-2. It ended with exit code 2.]\n[No output has matched");
    has(&rig.error("run_shell", json!({"command": "touch ran", "wait_for": "("})).await, "regular expression");
    assert!(!rig.path("ran").exists());
    has(
        &rig.ok("exec_command", json!({"cmd": "sleep 300", "yield_time_ms": 1})).await,
        "goes on as background job job-3",
    );
}

#[tokio::test]
async fn running_jobs_are_named_again_after_a_summary() {
    let mut rig = Rig::new();
    rig.ok("run_shell", background("sleep 300")).await;
    rig.ok("run_shell", json!({"command": "true", "wait_for": "never"})).await;
    rig.model.clone().say("Nothing of note happened.");
    rig.slash("compact");
    rig.shown().await.unwrap();
    rig.say("Well?").await;
    let request: String = rig.model.requests().pop().unwrap().iter().map(|message| message.text()).collect();
    has(&request, "and task_stop ends it.\njob-1: sleep 300");
    assert!(!request.contains("job-2: true"));
}
