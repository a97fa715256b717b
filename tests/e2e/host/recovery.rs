//! After the host's death, or the machine's.

use cxagent_testkit::terminal::{Terminal, keys::*};
use cxagent_testkit::{Scratch, say};
use rustix::process::Signal;
use serde_json::json;

use super::{BEGUN, listed, signal_the_host, until_go, wait_for_no_process};
use crate::app::{READY, open};
use crate::{BYPASS, scripted};

fn crash_during(scratch: &Scratch, goal: &str, signal: Signal) {
    Terminal::start(scratch, &[BYPASS, goal]).shows(BEGUN);
    signal_the_host(scratch, signal);
    wait_for_no_process(scratch);
}

#[test]
fn when_the_host_dies_the_window_says_so_keeps_the_draft_and_resumes() {
    let (scratch, model) = scripted([until_go(), say("Carried on.")], json!({}));
    let app = Terminal::start(&scratch, &[BYPASS, "work"]);
    app.shows(BEGUN).enter("queued words").shows("Queued").press("typed words").shows("› typed words");
    signal_the_host(&scratch, Signal::KILL);
    app.shows("process has died").shows("\n Tab to answer").press(TAB);
    app.asks("Resume the session?").press(ESC).shows("› typed words");
    app.press(ENTER).asks("Resume the session?").press(ENTER).shows("? Shell").shows("› queued words");
    assert_eq!(model.requests().len(), 1);
    app.shows("typed words").shows("bypass").press(ENTER).shows("Carried on.");
    assert!(model.request(1).last_result().contains("Its effects are unknown"));
}

#[test]
fn a_session_with_no_message_yet_comes_back_as_a_new_one() {
    let (scratch, _model) = scripted([say("Hello.")], json!({}));
    let app = open(&scratch, &[]);
    signal_the_host(&scratch, Signal::KILL);
    app.asks("Resume the session?").press(ENTER).hides("process has died").shows("accept-edits");
    app.enter("hi").shows("Hello.");
}

#[test]
fn the_next_start_offers_what_a_crash_or_a_shutdown_cut_off_and_restarts_nothing() {
    let (scratch, model) = scripted([until_go(), until_go(), say("Unrelated."), say("Carried on.")], json!({}));
    crash_during(&scratch, "the older goal", Signal::KILL);
    crash_during(&scratch, "the newer goal", Signal::TERM);
    assert_eq!(listed(&scratch).into_iter().map(|it| it.1).collect::<Vec<_>>(), ["interrupted"; 2]);
    open(&scratch, &["something else"]).shows("lists 2 earlier runs").shows("Unrelated.");

    let app = Terminal::start(&scratch, &["--trust"]);
    app.asks("Interrupted runs").shows("the older goal").shows("Shell echo begun").shows("unknown)");
    app.press(ENTER).shows("Resume").press(DOWN).press(ENTER).hides("the newer goal");
    app.asks("the older goal").press(ENTER).press(ENTER).shows("› the older goal").shows("Enter to continue");
    assert_eq!(model.requests().len(), 3);
    app.press(ENTER).shows("Carried on.");
    assert!(model.request(3).last_result().contains("Its effects are unknown"));

    open(&scratch, &[]).shows(READY).enter("/interrupted").shows("No run is waiting");
}
