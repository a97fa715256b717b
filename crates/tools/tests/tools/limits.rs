//! The limit on time, which the config can only give in minutes.

use std::time::Duration;

use agent_core::{CallState, Command, Event, Outcome};
use cxagent_tools::{Limiter, Limits};
use serde_json::json;

use crate::rig::{Rig, has, is_running};

#[tokio::test]
async fn one_long_command_is_stopped_when_the_time_is_up_and_the_next_turn_starts_afresh() {
    let limiter = Limiter::new(Limits::default());
    let mut rig = Rig::with(|builder, _| limiter.equip(builder));
    rig.begin("run_shell", json!({"command": "echo so far; echo $$ > id; sleep 600", "timeout_seconds": 900}));
    let process = rig.process_id("id").await;
    let mut short = Limits::default();
    short.tool_time = Duration::from_millis(1);
    limiter.set(short);

    let end = rig.until(|event| if let Event::CallEnded(end) = event { Some(end) } else { None }).await;
    let report = rig.until(|event| if let Event::TurnEnded(report) = event { Some(report) } else { None }).await;
    assert_eq!((end.state, end.summary.as_str(), report.outcome), (CallState::Stopped, "time limit", Outcome::Limit));
    has(&end.result.text, "so far");
    has(&report.reason, "limits.toolMinutes");
    assert_eq!(report.cause, Some(agent_core::EndCause::TimeLimit));
    assert!(!is_running(&process));

    limiter.set(Limits::default());
    rig.connection.send(Command::send("Continue."));
    rig.until(|event| matches!(event, Event::TurnEnded(_)).then_some(())).await;
    assert_eq!(rig.ok("run_shell", json!({"command": "echo again"})).await, "again\n");
}

#[tokio::test]
async fn the_clock_ends_a_command_by_itself_but_not_one_that_the_user_typed() {
    let mut short = Limits::default();
    short.tool_time = Duration::from_millis(20);
    let mut rig = Rig::with(|builder, _| Limiter::new(short).equip(builder));
    rig.slash("run sleep 0.1");
    let typed = rig.until(|event| if let Event::CallEnded(end) = event { Some(end) } else { None }).await;
    assert_eq!(typed.state, CallState::Done);
    assert_eq!(rig.call("run_shell", json!({"command": "sleep 600"})).await.summary, "time limit");
}
