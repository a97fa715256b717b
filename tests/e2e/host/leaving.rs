//! What happens to the work when its window goes.

use cxagent_testkit::terminal::{Terminal, keys::*};
use cxagent_testkit::{Reply, call, say};
use rustix::process::Signal;
use serde_json::json;

use super::{BEGUN, listed, session_that_is, until_go, wait_for_no_process};
use crate::app::{READY, open};
use crate::{BYPASS, scripted};

#[test]
fn however_the_window_goes_the_turn_runs_to_its_end_and_the_host_then_takes_its_children_along() {
    let ways: [fn(&mut Terminal); 4] = [
        Terminal::hang_up,
        |app| _ = app.signal(Signal::KILL.as_raw()),
        |app| _ = app.enter("/detach").shows("The session is still running"),
        |app| _ = app.press(CTRL_Q).asks("Keep it running").press(ENTER).shows("cxagent stop "),
    ];
    for leave in ways {
        let server = call("run_shell", json!({"command": "sleep 1000", "background": true}));
        let (scratch, model) = scripted([server, until_go(), say("All over.")], json!({}));
        let mut app = Terminal::start(&scratch, &[BYPASS, "work"]);
        app.shows(BEGUN);
        leave(&mut app);
        app.finish();
        assert_eq!(listed(&scratch)[0].1, "running");
        scratch.write("go", "");
        wait_for_no_process(&scratch);
        assert!(scratch.exists("over") && model.request(2).last_result().contains(BEGUN));
        assert_eq!(listed(&scratch)[0].1, "done");
        assert_eq!(std::fs::read_dir(scratch.data_folder().join("hosts")).unwrap().count(), 0);
        open(&scratch, &["-c"]).shows("All over.");
    }
}

#[test]
fn a_quit_during_a_turn_can_be_taken_back_or_stop_the_turn() {
    let (scratch, _model) = scripted([until_go()], json!({}));
    let mut app = Terminal::start(&scratch, &[BYPASS, "work"]);
    app.shows(BEGUN).enter("for later").shows("Queued").press(CTRL_Q).asks("Keep it running").press(ESC);
    app.hides("Keep it running").press(CTRL_Q).asks("Stop it").press(DOWN).press(ENTER);
    assert_eq!(app.finish(), 0);
    wait_for_no_process(&scratch);
    assert!(!scratch.exists("over"));
    open(&scratch, &["-c"]).shows("■ Shell").shows("› for later");
}

#[test]
fn a_question_with_nobody_attached_waits_for_the_next_window() {
    let write = call("write_file", json!({"path": "../outside.txt", "content": "x"}));
    let (scratch, model) = scripted([until_go(), write, say("Written.")], json!({}));
    let mut app = open(&scratch, &["work"]);
    app.asks("Allow Shell?").press(ENTER).shows(BEGUN).enter("/detach");
    app.finish();
    scratch.write("go", "");
    let id = session_that_is(&scratch, "waiting");
    open(&scratch, &[]).enter("/sessions").asks("waiting").press(ESC).hides("waiting");
    assert_eq!((model.requests().len(), scratch.exists("../outside.txt")), (2, false));

    open(&scratch, &["-r", &id]).shows("✓ Shell").asks("outside.txt").press(ENTER).shows("Written.");
    assert!(scratch.exists("../outside.txt"));
}

#[test]
fn a_window_that_goes_at_the_trust_question_or_in_a_list_leaves_no_host_and_no_answer() {
    let (scratch, _model) = scripted([], json!({}));
    for _ in 0..2 {
        Terminal::start(&scratch, &[]).asks("Do you trust");
        wait_for_no_process(&scratch);
    }
    open(&scratch, &[]).shows(READY).enter("/model").asks("Type to search");
    wait_for_no_process(&scratch);
    assert_eq!(listed(&scratch), []);
}

#[test]
fn a_goal_behind_the_trust_question_waits_with_it() {
    let (scratch, _model) = scripted([say("Hello.")], json!({}));
    Terminal::start(&scratch, &["hi"]).asks("Do you trust").shows("Queued");
    session_that_is(&scratch, "waiting");
    let app = Terminal::start(&scratch, &["-c"]);
    app.asks("Do you trust").press(ENTER).shows("Hello.");
    assert_eq!(listed(&scratch)[0].1, "running");
}

#[test]
fn text_that_was_queued_when_the_turn_failed_unwatched_comes_to_the_next_window() {
    let (scratch, _model) = scripted([until_go(), Reply::error(400, "never asked")], json!({}));
    let mut app = Terminal::start(&scratch, &[BYPASS, "--max-turns", "1", "work"]);
    app.shows(BEGUN).enter("and the docs").shows("Queued  and the docs").enter("/detach");
    app.finish();
    scratch.write("go", "");
    wait_for_no_process(&scratch);
    open(&scratch, &["-c"]).shows("Reached the limit").shows("› and the docs");
}

#[test]
fn stop_ends_a_hosted_or_a_headless_run_and_says_when_there_is_none() {
    let (scratch, model) = scripted([until_go(), until_go()], json!({}));
    let mut app = Terminal::start(&scratch, &[BYPASS, "work"]);
    app.shows(BEGUN);
    let id = session_that_is(&scratch, "running");
    scratch.run(&["-p", "-c", "more"]).exits(2).says(&format!("cxagent stop {id}"));
    scratch.run(&["stop", &id[..3].to_lowercase()]).exits(0).says("Stopped.");
    assert_eq!((listed(&scratch), app.finish()), (vec![(id.clone(), "done".into())], 1));
    app.shows("ended from elsewhere");
    wait_for_no_process(&scratch);
    scratch.run(&["stop", &id]).exits(0).says("is not running");
    scratch.run(&["stop", "000"]).exits(2).says("No session's id begins with '000'");

    let headless = scratch.start(&["-p", BYPASS, "-c", "again"]);
    model.request(1);
    let mut refused = Terminal::start(&scratch, &["-c"]);
    assert_eq!(refused.finish(), 2);
    refused.shows("is open in another cxagent");
    scratch.run(&["stop", &id]).exits(0).says("Stopped.");
    headless.finish().exits(143);
    wait_for_no_process(&scratch);
}

#[test]
fn a_command_in_a_session_with_no_message_is_asked_about_and_never_outlives_the_window() {
    let ways: [fn(&mut Terminal); 2] =
        [Terminal::hang_up, |app| _ = app.press(CTRL_Q).asks("A command is still running").press(ENTER)];
    for leave in ways {
        let (scratch, _model) = scripted([], json!({}));
        let mut app = open(&scratch, &[]);
        app.enter("!echo begun$((1 + 1)); sleep 1000").shows(BEGUN);
        leave(&mut app);
        app.finish();
        wait_for_no_process(&scratch);
    }
}

#[test]
fn a_stop_that_was_given_up_at_a_tabs_question_does_not_end_the_turn_later() {
    let (scratch, _model) = scripted([until_go(), say("All over.")], json!({}));
    let mut app = Terminal::start(&scratch, &[BYPASS, "work"]);
    app.shows(BEGUN).enter("/shell sleep 1000").shows("Send to model").press(F6).hides("Send to model");
    app.press(CTRL_Q).asks("Stop it").press(DOWN).press(ENTER).shows("End it").press(F6).hides("End it");
    app.hang_up();
    app.finish();
    scratch.write("go", "");
    wait_for_no_process(&scratch);
    assert!(scratch.exists("over"));
}
