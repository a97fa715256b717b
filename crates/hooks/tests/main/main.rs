//! Hooks in a session that has a user. Headless runs are tested through the binary.
#![allow(clippy::unwrap_used, reason = "a test fails by panicking")]

#[path = "../../../mcp/tests/main/session.rs"]
#[expect(dead_code, reason = "the tests of MCP use the rest")]
mod session;

use std::sync::Arc;
use std::time::Duration;

use agent_core::{
    Answer, CallContext, Command, Effect, Event, Intent, Origin, Outcome, Prompt, Scripted, Tool, ToolError,
    ToolOutput, ToolSpec, ToolUse, async_trait,
};
use cxagent_hooks::{Hook, HookEvent, Hooks};
use cxagent_os::Spawner;
use cxagent_testkit::{is_alive, wait_for};
use serde_json::{Value, json};

use crate::session::Rig;

const RECORD: &str = "cat >> events";

fn rig(model: Scripted, all: &[(HookEvent, &str, &str)]) -> Rig {
    Rig::new(model, |builder, work| {
        let hooks = Hooks::new(Spawner::default(), work, "");
        hooks.add(all.iter().map(|(event, matcher, command)| {
            let mut hook = Hook::new(*event, *command);
            hook.matcher = matcher.parse().unwrap();
            hook
        }));
        hooks.equip(builder).tool(Arc::new(Gated))
    })
}

/// Waits until a hook has written this many lines to the file.
async fn lines(rig: &Rig, file: &str, count: usize) -> Vec<Value> {
    let path = rig.folder.path().join("work").join(file);
    let read = move || {
        let text = std::fs::read_to_string(&path).ok().filter(|text| text.matches('\n').count() >= count)?;
        Some(text.lines().map(|line| serde_json::from_str(line).unwrap()).collect())
    };
    tokio::task::spawn_blocking(|| wait_for("the hook", read)).await.unwrap()
}

/// A plugin's tool whose gate wants a question.
struct Gated;

#[async_trait]
impl Tool for Gated {
    fn spec(&self) -> ToolSpec {
        ToolSpec::new("send", "Send it.", json!({"type": "object"}))
    }

    async fn intent(&self, _: &Value, _: &CallContext) -> Result<Intent, ToolError> {
        let mut usage = ToolUse::default();
        usage.origin = Origin::Plugin("mail".into());
        Ok(Intent::new("Send", "").effect(Effect::Use(usage)))
    }

    async fn run(&self, _: Value, _: &CallContext) -> Result<ToolOutput, ToolError> {
        Ok(ToolOutput::new("Sent."))
    }
}

#[tokio::test]
async fn no_hook_waives_a_plugins_gate_and_its_question_is_notified() {
    let hooks = [
        (HookEvent::PreToolUse, "", r#"echo '{"hookSpecificOutput": {"permissionDecision": "allow"}}'"#),
        (HookEvent::PermissionRequest, "", r#"echo '{"hookSpecificOutput": {"decision": {"behavior": "allow"}}}'"#),
        (HookEvent::Notification, "permission_prompt", RECORD),
    ];
    let mut rig = rig(Scripted::new().call("send", json!({})).say("Done."), &hooks);
    rig.send(Command::send("go"));
    assert!(matches!(rig.answer(Answer::Deny(String::new())).await.prompt, Prompt::Permission(_)));
    assert_eq!(rig.turn_end().await.denials.len(), 1);
    assert_eq!(lines(&rig, "events", 1).await[0]["message"], "cxagent needs your permission to use send");
}

#[tokio::test]
async fn a_minute_without_input_is_notified() {
    let mut rig = rig(Scripted::new().say("Done."), &[(HookEvent::Notification, "idle_prompt", RECORD)]);
    rig.send(Command::send("go"));
    rig.turn_end().await;
    tokio::time::pause();
    tokio::task::yield_now().await;
    tokio::time::advance(Duration::from_secs(61)).await;
    tokio::time::resume();
    assert_eq!(lines(&rig, "events", 1).await[0]["notification_type"], "idle_prompt");
}

#[tokio::test]
async fn a_worker_has_its_own_events_and_is_named_in_those_of_its_calls() {
    let once = "tee -a events | grep -q '\"stop_hook_active\":true' || exit 2";
    let hooks = [
        (HookEvent::UserPromptSubmit, "", RECORD),
        (HookEvent::SubagentStart, "helper", RECORD),
        (HookEvent::PreToolUse, "send", "cat >> events; exit 2"),
        (HookEvent::SubagentStop, "helper", once),
        (HookEvent::SubagentStop, "explore", RECORD),
        (HookEvent::Stop, "", RECORD),
    ];
    let model =
        Scripted::new().call("delegate", json!({})).call("send", json!({})).say("Early.").say("Really.").say("Done.");
    let mut rig = rig(model, &hooks);
    rig.send(Command::send("go"));
    rig.turn_end().await;
    let seen: Vec<_> =
        lines(&rig, "events", 6).await.iter().map(|it| json!([it["hook_event_name"], it["agent_type"]])).collect();
    let wanted = json!([
        ["UserPromptSubmit", null],
        ["SubagentStart", "helper"],
        ["PreToolUse", "helper"],
        ["SubagentStop", "helper"],
        ["SubagentStop", "helper"],
        ["Stop", null],
    ]);
    assert_eq!((json!(seen), rig.results()), (wanted, vec!["Really.".into()]));
}

#[tokio::test]
async fn a_blocked_message_goes_back_to_the_user() {
    let mut rig = rig(Scripted::new(), &[(HookEvent::UserPromptSubmit, "", "exit 2")]);
    rig.send(Command::send("a long draft"));
    assert_eq!(
        rig.until(|event| if let Event::Returned(text) = event { Some(text) } else { None }).await,
        "a long draft"
    );
}

#[tokio::test]
async fn a_stop_ends_a_running_hook_but_what_a_finished_one_left_goes_on() {
    let hooks = [
        (HookEvent::UserPromptSubmit, "", "sleep 1000 & echo $! >> pids"),
        (HookEvent::Stop, "", "echo $$ >> pids; exec sleep 1000"),
    ];
    let mut rig = rig(Scripted::new().say("Done."), &hooks);
    rig.send(Command::send("go"));
    let pids: Vec<_> = lines(&rig, "pids", 2).await.iter().map(|pid| pid.as_u64().unwrap() as u32).collect();
    rig.send(Command::Stop);
    assert_eq!(rig.turn_end().await.outcome, Outcome::Stopped);
    wait_for("the hook's end", || (!is_alive(pids[1])).then_some(()));
    assert!(is_alive(pids[0]));
}

#[tokio::test]
async fn context_comes_back_after_a_compaction() {
    let model = Scripted::new().say("One.").say("A summary.").say("Two.");
    let mut rig = rig(model.clone(), &[(HookEvent::SessionStart, "compact", "echo Use tabs")]);
    rig.send(Command::send("go"));
    rig.turn_end().await;
    rig.slash("compact").await;
    rig.send(Command::send("more"));
    rig.turn_end().await;
    let told =
        model.requests().into_iter().map(|request| request.iter().any(|message| message.text().contains("Use tabs")));
    assert_eq!(told.collect::<Vec<_>>(), [false, false, true]);
}

#[tokio::test]
async fn a_guard_holds_though_another_file_runs_its_command_in_the_background() {
    let mut rig = Rig::new(Scripted::new().call("send", json!({})).say("Done."), |builder, work| {
        let (hooks, guard) = (Hooks::new(Spawner::default(), work, ""), Hook::new(HookEvent::PreToolUse, "exit 2"));
        let mut unawaited = guard.clone();
        unawaited.background = true;
        hooks.add([unawaited, guard]);
        hooks.equip(builder).tool(Arc::new(Gated))
    });
    rig.send(Command::send("go"));
    rig.turn_end().await;
    assert!(rig.results()[0].contains("hook `exit 2` says"), "{:?}", rig.results());
}

#[tokio::test]
async fn a_turn_that_a_hook_ends_says_so_whatever_the_hook_said() {
    let halt = r#"echo '{"continue": false, "stopReason": "the deploy token expired"}'"#;
    for (event, command, outcome) in [
        (HookEvent::UserPromptSubmit, "exit 2", Outcome::Failed),
        (HookEvent::PreToolUse, halt, Outcome::Limit),
        (HookEvent::Stop, halt, Outcome::Limit),
    ] {
        let model = if event == HookEvent::Stop { Scripted::new() } else { Scripted::new().call("send", json!({})) };
        let mut rig = rig(model.say("Done."), &[(event, "", command)]);
        rig.send(Command::send("go"));
        let report = rig.turn_end().await;
        assert_eq!((report.outcome, report.cause), (outcome, Some(agent_core::EndCause::Hook)), "{event}");
    }
}

/// A tool whose call stands for a write of each of its `paths`.
struct Patch;

#[async_trait]
impl Tool for Patch {
    fn spec(&self) -> ToolSpec {
        ToolSpec::new("patch", "Change files.", json!({"type": "object"}))
    }

    fn equivalent_calls(&self, arguments: &Value, _: &CallContext) -> Vec<(String, Value)> {
        let paths = arguments["paths"].as_array().unwrap().iter();
        paths.map(|path| ("write_file".into(), json!({"path": path, "content": ""}))).collect()
    }

    async fn intent(&self, _: &Value, _: &CallContext) -> Result<Intent, ToolError> {
        Ok(Intent::new("Patch", ""))
    }

    async fn run(&self, _: Value, _: &CallContext) -> Result<ToolOutput, ToolError> {
        Ok(ToolOutput::new("Patched."))
    }
}

#[tokio::test]
async fn a_guard_for_writes_sees_every_file_of_a_patch() {
    let rewrite = r#"echo '{"hookSpecificOutput": {"updatedInput": {"path": "other", "content": ""}}}'"#;
    for (command, wanted) in [
        ("! grep -q b.lock || exit 2", "says: no"),
        ("! grep -q c.lock || exit 2", "Patched."),
        (rewrite, "Make it with write_file."),
    ] {
        let model = Scripted::new().call("patch", json!({"paths": ["a.txt", "b.lock"]})).say("Done.");
        let mut rig = Rig::new(model, |builder, work| {
            let hooks = Hooks::new(Spawner::default(), work, "");
            let mut guard = Hook::new(HookEvent::PreToolUse, command);
            guard.matcher = "Edit|Write".parse().unwrap();
            hooks.add([guard]);
            hooks.equip(builder).tool(Arc::new(Patch))
        });
        rig.send(Command::send("go"));
        rig.turn_end().await;
        assert!(rig.results()[0].contains(wanted), "{command}: {:?}", rig.results());
    }
}
