//! Coming back to a session that is running, and sharing one.

use cxagent_testkit::terminal::{Terminal, keys::*};
use cxagent_testkit::{Model, Reply, call, say, wait_until};
use rustix::process::Signal;
use serde_json::json;

use super::{BEGUN, session_that_is, until_go};
use crate::app::{READY, open};
use crate::{BYPASS, scripted};

#[test]
fn two_windows_see_one_session_and_an_answer_in_one_closes_the_question_in_both() {
    let (scratch, _model) = scripted([until_go(), say("All over."), say("Still here.")], json!({}));
    let mut first = open(&scratch, &["work"]);
    first.asks("Allow Shell?");
    let second = open(&scratch, &["-c"]);
    second.shows("› work").asks("Allow Shell?").press(ENTER);
    first.shows(BEGUN).hides("Allow Shell?");
    open(&scratch, &["-c"]).shows(BEGUN);
    scratch.write("go", "");
    first.shows("All over.").shows(READY).enter("/context").shows("System prompt").press(CTRL_Q);
    assert_eq!(first.finish(), 0);
    second.enter("and now?").shows("Still here.");
    assert!(!second.output().contains("System prompt") && scratch.hosts().len() == 1);
}

#[test]
fn a_secret_reaches_neither_the_other_window_nor_any_file() {
    let ask = call("ask_secret", json!({"name": "TOKEN", "reason": "to deploy"}));
    let (scratch, _model) = scripted([ask, say("Got it.")], json!({}));
    let first = Terminal::start(&scratch, &[BYPASS, "--verbose", "work"]);
    first.asks("TOKEN");
    let second = Terminal::start(&scratch, &["-c"]);
    second.asks("TOKEN").enter("hunter2-hunter2").shows("Got it.");
    assert!(!first.shows("Got it.").output().contains("hunter2"));
    let mut search = std::process::Command::new("grep");
    assert_eq!(search.args(["-rq", "hunter2"]).arg(&scratch.root).status().unwrap().code(), Some(1));
}

#[test]
fn a_stalled_window_holds_up_nothing_and_catches_up() {
    // Far more than a socket holds.
    let flood = Reply { reasoning: "many thoughts ".repeat(40_000), ..say("The very end.") };
    let (scratch, model) = scripted([until_go(), flood], json!({}));
    let mut provider = model.provider();
    provider["contextWindow"] = json!(1_000_000);
    scratch.configure(&model, json!({"providers": {"m": provider}}));
    let stalled = Terminal::start(&scratch, &[BYPASS, "work"]);
    stalled.shows(BEGUN).signal(Signal::STOP.as_raw());
    scratch.write("go", "");
    let log = scratch.data_folder().join(format!("sessions/{}.jsonl", session_that_is(&scratch, "running")));
    wait_until("the turn to end", || scratch.read(&log).contains("turn_ended"));
    Terminal::start(&scratch, &["-c"]).shows("The very end.");
    assert!(!stalled.text().contains("The very end."));
    stalled.signal(Signal::CONT.as_raw()).shows("The very end.");
}

#[test]
fn a_switch_moves_one_window_and_leaves_the_turn_running() {
    let (scratch, _model) = scripted([until_go(), say("All over.")], json!({}));
    let first = Terminal::start(&scratch, &[BYPASS, "long work"]);
    first.shows(BEGUN);
    let (id, second) = (session_that_is(&scratch, "running"), Terminal::start(&scratch, &["--trust", "-c"]));
    // It never asked for the bypass mode, so it does not take that along.
    second
        .shows(BEGUN)
        .enter("/new")
        .shows(&format!("Session {id} is still running"))
        .shows("accept-edits")
        .hides(BEGUN);
    assert!(first.text().contains(BEGUN));
    drop(first);
    second.enter("/sessions").asks("running").press(ENTER).shows(BEGUN);
    scratch.write("go", "");
    second.shows("All over.");
    wait_until("the empty session's host to end", || scratch.hosts().len() == 1);
}

#[test]
fn each_session_has_the_environment_of_the_window_that_started_it() {
    let (mut scratch, _model) = scripted([say("Hello.")], json!({}));
    scratch.set_env("WHOSE", "the-first");
    let first = Terminal::start(&scratch, &[BYPASS, "hi"]);
    first.shows("Hello.");
    scratch.set_env("WHOSE", "the-second");
    let second = Terminal::start(&scratch, &[BYPASS, "-c"]);
    second.shows("Hello.").enter("!echo $WHOSE").shows("the-first").enter("/new").hides("Hello.");
    second.shows("is still running").enter("!echo $WHOSE").shows("the-second");
}

#[test]
fn flags_on_attach_are_applied_or_named_and_a_missing_protection_is_refused() {
    let ((scratch, one), other) = (scripted([say("From m.")], json!({})), Model::new([say("From the other.")]));
    scratch.configure(&one, json!({"providers": {"m": one.provider(), "other": other.provider()}}));
    let first = open(&scratch, &["hi"]);
    first.shows("From m.").shows(READY);
    for (flags, words) in
        [(["--disallowedTools", "run_shell"], "without your --disallowedTools"), (["--model", "nope"], "nope")]
    {
        let mut refused = Terminal::start(&scratch, &["-c", flags[0], flags[1]]);
        assert_eq!(refused.finish(), 2);
        refused.shows(words);
    }
    let flags = ["--trust", "-c", "--model", "oth", "--permission-mode", "plan", "--max-turns", "3", "again"];
    Terminal::start(&scratch, &flags).shows("already, so --max-turns had no effect").shows("From the other.");
    first.shows("From the other.").shows("plan · other");
}

#[test]
fn an_error_at_the_start_reaches_the_terminal_with_its_code() {
    let (scratch, _model) = scripted([], json!({}));
    for (arguments, words) in
        [(&["-c"][..], "There is no session"), (&["--model", "nope"], "nope"), (&["-r", "000"], "'000'")]
    {
        let mut app = Terminal::start(&scratch, arguments);
        assert_eq!(app.finish(), 2);
        assert!(!app.shows(words).output().contains("\x1b[?1049h"));
    }
    super::wait_for_no_process(&scratch);
}

#[test]
fn a_headless_run_ends_after_a_switch() {
    let (scratch, _model) = scripted([say("Hello.")], json!({}));
    scratch.run(&["-p", "hi"]).exits(0);
    scratch.run(&["-p", "/new"]).exits(0);
    scratch.run(&["-p", &format!("/resume {}", session_that_is(&scratch, "done"))]).exits(0);
}
