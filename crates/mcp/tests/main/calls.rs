//! Permission, progress, stopping and workers.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use agent_core::{Answer, Command, Event, Mode, Outcome, Prompt, Scripted};
use cxagent_testkit::is_alive;
use cxagent_testkit::mcp::{StandIn, tool};
use serde_json::{Value, json};

use super::rig::{Rig, local};

#[tokio::test]
async fn the_question_names_server_and_tool_and_always_covers_either() {
    let server = StandIn::default();
    let tools = ["echo", "echo", "look", "fail"].map(|tool| format!("mcp__my_notes__{tool}"));
    let model = tools.iter().fold(Scripted::new(), |model, tool| model.call(tool, json!({"text": tool})));
    let mut rig = Rig::with_servers(model.say("Done."), [local("my.notes", &server, "")]);
    rig.send(Command::send("go"));
    let Prompt::Permission(asked) = rig.answer(Answer::Always(0)).await.prompt else { panic!() };
    assert_eq!(asked.reason, "run 'echo' on the MCP server 'my.notes'");
    assert_eq!(asked.always, [["mcp__my_notes__echo"], ["mcp__my_notes"]]);
    let Prompt::Permission(asked) = rig.answer(Answer::Always(1)).await.prompt else { panic!() };
    assert_eq!(asked.tool, "mcp__my_notes__look", "a tool that calls itself read-only still asks");
    rig.turn_end().await;
    assert_eq!(server.calls(), ["echo", "echo", "look", "fail"]);
}

#[tokio::test]
async fn a_small_server_is_offered_beside_a_large_one_and_a_late_one_changes_no_later_turn() {
    let many: Value = (0..300).map(|index| tool(&format!("t{index}"), "")).collect();
    let large =
        StandIn::scripted(move |method, _| (method == "tools/list").then(|| json!({"result": {"tools": many}})));
    let model = Scripted::new().say("One.").call("mcp__late__echo", json!({})).say("Two.").say("Three.");
    let mut late = local("late", &StandIn::default(), "");
    late.enabled = false;
    let mut rig = Rig::with_servers(model, [local("large", &large, ""), local("small", &StandIn::default(), ""), late]);
    rig.session.set_mode(Mode::Bypass);
    rig.ready().await;
    let mut offers = Vec::new();
    for _ in 0..3 {
        rig.send(Command::send("go"));
        offers.push(rig.until(|event| if let Event::Tools(names) = event { Some(names) } else { None }).await);
        rig.turn_end().await;
        rig.slash("mcp enable late").await;
        rig.slash("mcp reconnect small").await;
    }
    assert_eq!(offers[0].iter().filter(|name| name.starts_with("mcp__")).count(), 10);
    assert!(offers[0].contains(&"mcp__small__echo".into()) && offers.iter().all(|offer| *offer == offers[0]));
    assert_eq!(rig.results(), ["echo: "]);
}

#[tokio::test]
async fn progress_shows_and_a_stop_cancels_the_call_but_keeps_the_server() {
    let server = StandIn::default();
    let model = Scripted::new().call("mcp__s__count", json!({})).call("mcp__s__echo", json!({})).say("Done.");
    let mut rig = Rig::with_servers(model, [local("s", &server, "")]);
    rig.session.set_mode(Mode::Bypass);
    rig.send(Command::send("go"));
    let progress = rig.until(|event| match event {
        Event::CallProgress { percent, message, .. } => Some((percent, message)),
        _ => None,
    });
    assert_eq!(progress.await, (Some(25.0), "one of four".into()));
    rig.send(Command::Stop);
    assert_eq!(rig.turn_end().await.outcome, Outcome::Stopped);
    rig.send(Command::send("again"));
    rig.turn_end().await;
    assert_eq!((server.received("notifications/cancelled").len(), server.processes().len()), (1, 1));
}

#[tokio::test]
async fn a_silent_call_is_cancelled_at_the_timeout() {
    let mut config = local("s", &StandIn::default(), "");
    config.timeout = Some(Duration::from_secs(3600));
    let mut rig = Rig::with_servers(Scripted::new().call("mcp__s__count", json!({})).say("Done."), [config]);
    rig.session.set_mode(Mode::Bypass);
    rig.send(Command::send("go"));
    rig.until(|event| matches!(event, Event::CallProgress { .. }).then_some(())).await;
    tokio::time::pause();
    tokio::time::sleep(Duration::from_secs(3601)).await;
    tokio::time::resume();
    rig.turn_end().await;
    assert!(rig.results()[0].contains("It gave no answer for 1h 00m"), "{:?}", rig.results());
}

#[tokio::test]
async fn a_worker_shares_the_server_and_the_gate_and_has_rows_of_its_own() {
    let server = StandIn::default();
    let model = Scripted::new()
        .call("delegate", json!({}))
        .call("mcp__s__echo", json!({"text": "a"}))
        .say("Did it.")
        .say("Done.");
    let mut rig = Rig::with_servers(model, [local("s", &server, "")]);
    rig.send(Command::send("go"));
    let row = rig.until(|event| match event {
        Event::Worker { event, .. } => {
            if let Event::CallStarted(call) = *event {
                Some(call)
            } else {
                None
            }
        }
        _ => None,
    });
    let row = row.await;
    assert_eq!([row.label, row.subject], ["s · echo", "a"]);
    assert_eq!(rig.answer(Answer::Once).await.worker.as_deref(), Some("helper · a chore"));
    rig.turn_end().await;
    assert_eq!((server.calls().len(), server.processes().len()), (1, 1));
    assert!(server.received("resources/read").is_empty(), "a mention in a brief is not the user's");

    rig.session.close().await;
    assert!(!is_alive(server.processes()[0]) && !server.received("end of input").is_empty());
}

#[tokio::test]
async fn a_server_of_the_revision_without_a_handshake_is_used_and_can_ask() {
    let asked = AtomicBool::new(false);
    let server = StandIn::scripted(move |method, params| match method {
        "initialize" => Some(json!({"error": {"code": -32601, "message": "Method not found"}})),
        "server/discover" => Some(json!({"result": {
            "resultType": "complete", "supportedVersions": ["2026-07-28"], "capabilities": {"tools": {}},
            "ttlMs": 0, "cacheScope": "private",
        }})),
        "tools/call" if !asked.swap(true, Ordering::SeqCst) => {
            let schema = json!({"type": "object", "properties": {}});
            let question =
                json!({"method": "elicitation/create", "params": {"message": "Sure?", "requestedSchema": schema}});
            Some(
                json!({"result": {"resultType": "input_required", "inputRequests": {"q": question}, "requestState": "7"}}),
            )
        }
        "tools/call" => {
            let text = format!("{} {}", params["inputResponses"]["q"]["action"], params["requestState"]);
            Some(json!({"result": {"resultType": "complete", "content": [{"type": "text", "text": text}]}}))
        }
        _ => None,
    });
    let mut rig =
        Rig::with_servers(Scripted::new().call("mcp__s__echo", json!({})).say("Done."), [local("s", &server, "")]);
    rig.session.set_mode(Mode::Bypass);
    rig.send(Command::send("go"));
    rig.answer(Answer::Form(vec![vec!["Yes".into()]])).await;
    rig.turn_end().await;
    assert_eq!(rig.results(), ["\"accept\" \"7\""]);
}
