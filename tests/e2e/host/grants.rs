//! What a window's flags allow stays in their folder, and what they forbid is never dropped.

use cxagent_testkit::terminal::{Terminal, keys::*};
use cxagent_testkit::{Reply, call, say};
use rustix::process::Signal;
use serde_json::json;

use super::{session_that_is, signal_the_host};
use crate::app::{READY, open};
use crate::{BYPASS, scripted};

fn touch() -> Reply {
    call("run_shell", json!({"command": "touch made"}))
}

#[test]
fn trust_allow_rules_and_bypass_do_not_follow_a_window_into_another_project() {
    let (mut scratch, _model) = scripted([say("In the other."), touch()], json!({}));
    let other = scratch.work.clone();
    scratch.run(&["-p", "hi"]).exits(0);
    let id = session_that_is(&scratch, "done");
    let hooks = json!({"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": "touch hooked"}]}]}});
    scratch.write(".cxagent/config.json", hooks.to_string());
    scratch.work = scratch.root.join("own");
    scratch.write("file", "");

    let flags = [BYPASS, "--trust", "--trust-project-settings", "--allowedTools", "run_shell"];
    let app = Terminal::start(&scratch, &flags);
    app.shows("bypass").enter(&format!("/sessions {id} ")).asks("Do you trust").press("2");
    app.asks("touch hooked").press(ESC).hides("touch hooked").shows("apply only to the folder where you started");
    app.enter("work").asks("Allow Shell?");
    assert!(!other.join("hooked").exists() && !other.join("made").exists());
}

#[test]
fn a_window_does_not_switch_to_a_running_session_that_lacks_its_deny_rules() {
    let (scratch, _model) = scripted([say("Hello.")], json!({}));
    let first = open(&scratch, &["hi"]);
    first.shows("Hello.");
    let id = session_that_is(&scratch, "running");
    let second = open(&scratch, &["--disallowedTools", "write_file"]);
    second.enter(&format!("/sessions {id} ")).shows("without your --disallowedTools");
    assert!(!second.text().contains("Hello."));
}

#[test]
fn a_resume_after_the_hosts_death_keeps_the_deny_rules_of_the_window_that_started_it() {
    let (scratch, model) = scripted([say("Hello."), touch(), say("Over.")], json!({}));
    let mut first = open(&scratch, &["--disallowedTools", "run_shell(touch *)", "--", "hi"]);
    first.shows("Hello.").shows(READY);
    let second = Terminal::start(&scratch, &[BYPASS, "-c"]);
    second.shows("Hello.");
    first.press(CTRL_Q);
    first.finish();
    signal_the_host(&scratch, Signal::KILL);
    second.asks("Resume the session?").press(ENTER).hides("process has died").shows("bypass");
    second.enter("work").shows("Over.");
    assert!(!scratch.exists("made") && model.request(2).last_result().contains("touch *"));
}

#[test]
fn a_session_that_the_config_sandboxes_admits_a_window_that_asks_for_the_sandbox() {
    let (scratch, _model) = scripted([say("Hello.")], json!({"sandbox": {"enabled": true}}));
    let first = open(&scratch, &["hi"]);
    first.shows("Hello.");
    Terminal::start(&scratch, &["-c", "--sandbox"]).shows("Hello.");
}
