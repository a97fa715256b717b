use cxagent_testkit::terminal::{Terminal, keys};
use cxagent_testkit::{Reply, call, say};
use serde_json::json;

use super::{has, last_told, run, shell, write};
use crate::scripted;

fn plan() -> Reply {
    let steps = json!([{"text": "Read it", "description": "with care"}, "Mend it", {"text": "Ship it"}]);
    call("use_tool", json!({"name": "submit_plan", "arguments": {"summary": "A small fix.", "steps": steps}}))
}

#[test]
fn headless_nothing_changes_and_the_plan_is_the_answer() {
    let (scratch, model) =
        scripted([write("a", "a"), shell("touch b"), plan(), write("a", "a"), say("Done.")], json!({}));
    let planned = scratch.run(&["-p", "Fix it.", "--trust", "--permission-mode", "plan"]).exits(0);
    assert_eq!(planned.stdout, "A small fix.\n\n1. Read it\n   with care\n2. Mend it\n3. Ship it\n");
    assert!(!scratch.exists("a") && !scratch.exists("b"));
    assert_eq!(model.request(2).text().matches("Plan mode is on").count(), 1);

    run(&scratch, &["-c"]).exits(0);
    has(&last_told(&model.request(3)), "Plan mode is off");
    assert!(scratch.exists("a") && model.request(4).extends(&model.request(0)));
}

#[test]
fn the_model_can_enter_plan_mode_and_it_binds_workers_even_from_bypass() {
    let script = [
        call("enter_plan_mode", json!({})),
        call("agent", json!({"prompt": "Write a.", "type": "general"})),
        write("a", "a"),
        say("I may not."),
        call("ExitPlanMode", json!({"plan": "1. Write a"})),
    ];
    let (scratch, model) = scripted(script, json!({}));
    assert_eq!(run(&scratch, &[]).exits(0).json()["result"], "1. Write a");
    has(&last_told(&model.request(2)), "Plan mode is on");
    has(&model.request(3).last_result(), "plan mode");
    assert!(!scratch.exists("a"));
}

#[test]
fn the_model_gets_the_plan_as_edited_and_its_steps_outlast_the_session() {
    let script = [plan(), plan(), write("a", "a"), say("Built."), call("todowrite", json!({})), say("Listed.")];
    let (scratch, model) = scripted(script, json!({}));
    let mut app = Terminal::start(&scratch, &["--trust"]);
    app.shows("accept-edits").enter("/plan Fix it.").asks("Approve, and edit files without asking");
    app.press(keys::UP).paste("Too long.").shows("Too long.").press(keys::ESC);
    has(&model.request(1).last_result(), "sent the plan back");
    has(&model.request(1).last_result(), "Their note: Too long.");

    app.shows("sent back").asks("Approve, and edit files without asking");
    app.press(&keys::UP.repeat(3)).shows("reword").press("x").hides("Ship it");
    app.press(keys::TAB).hides("reword").click("Approve, and edit files without asking").press(keys::ENTER);
    app.shows("Built.").shows("approved · 2 steps").press(keys::CTRL_Q);
    app.finish();
    assert!(model.request(2).last_result().ends_with("A small fix.\n\n1. Read it\n   with care\n2. Mend it"));
    assert!(scratch.exists("a") && model.request(3).extends(&model.request(0)));

    run(&scratch, &["-c"]).exits(0);
    assert_eq!(model.request(5).last_result(), "1. [pending] Read it\n2. [pending] Mend it\n");
}

#[test]
fn a_compaction_keeps_the_model_aware_of_the_mode() {
    let (scratch, model) = scripted([say("A long answer. ".repeat(500)), say("A summary."), say("Again.")], json!({}));
    let in_plan =
        |more: &[&str]| scratch.run(&[&["--trust", "--permission-mode", "plan", "-p"], more].concat()).exits(0);
    in_plan(&["Look."]);
    in_plan(&["/compact", "-c"]);
    in_plan(&["More.", "-c"]);
    has(&model.request(2).text(), "A summary.");
    assert_eq!(model.request(2).text().matches("Plan mode is on").count(), 1);
}

#[test]
fn an_approved_plan_is_stored_in_version_1_and_outlives_a_summary() {
    let (scratch, model) = scripted([plan(), say("Begun."), say("A summary."), say("Going on.")], json!({}));
    let mut app = Terminal::start(&scratch, &["--trust"]);
    app.shows("accept-edits").enter("/plan Fix it.").asks("Approve, and edit files without asking");
    app.click("Approve, and edit files without asking").press(keys::ENTER).shows("Begun.").press(keys::CTRL_Q);
    app.finish();
    let id = scratch.run(&["--sessions"]).stdout.split('\t').next().unwrap().to_owned();
    has(
        &scratch.read(scratch.data_folder().join(format!("sessions/{id}.jsonl"))),
        r#"{"version":1,"approved":"A small"#,
    );

    scratch.run(&["--trust", "-c", "-p", "/compact"]).exits(0);
    scratch.run(&["--trust", "-c", "-p", "More."]).exits(0);
    has(&model.request(3).user_texts().concat(), "with care");
}
