use cxagent_testkit::terminal::Terminal;
use cxagent_testkit::terminal::keys::*;
use cxagent_testkit::{Scratch, call, say};
use serde_json::json;

use super::{delegate, requests_of, scripts};

fn open(scratch: &Scratch, arguments: &[&str]) -> Terminal {
    let app = Terminal::start(scratch, &[&["--trust"], arguments].concat());
    app.shows("accept-edits");
    app
}

#[test]
fn a_question_names_its_worker_and_the_row_is_whole_after_a_resume() {
    let touch = call("run_shell", json!({"command": "touch made.txt"}));
    let (scratch, _model) = scripts(
        vec![("go", vec![delegate("general", "chore"), say("All done.")]), ("chore", vec![touch, say("Made.")])],
        json!({}),
    );
    let mut app = open(&scratch, &["go"]);
    app.asks("touch made.txt").wait("the worker's name in the question", |app| {
        app.text().lines().skip_while(|line| !line.contains("Allow")).any(|line| line.contains("general · chore"))
    });
    app.press(ENTER).shows("All done.").press(CTRL_Q);
    app.finish();

    assert!(scratch.exists("made.txt"));
    open(&scratch, &["-c"])
        .shows("All done.")
        .hides("touch made.txt")
        .click("Worker")
        .shows("touch made.txt")
        .shows("Made.");
}

#[test]
fn esc_stops_a_foreground_worker_and_spares_one_in_the_background() {
    let detach = call("agent", json!({"prompt": "behind", "background": true}));
    let stalled = || vec![say("").stalled()];
    let (scratch, model) = scripts(
        vec![("go", vec![detach, delegate("general", "ahead")]), ("behind", stalled()), ("ahead", stalled())],
        json!({}),
    );
    let app = open(&scratch, &["go"]);
    model.request(3);
    app.press(ESC).shows("Stopped").wait("one request to be closed", |_| model.hangups() == 1);

    app.enter("/agents").asks("Running").press(ENTER).shows("Stop").press(ENTER);
    app.wait("the other request to be closed", |_| model.hangups() == 2);
}

#[test]
fn an_agent_from_the_wizard_is_there_at_the_next_turn_until_it_is_deleted() {
    let main = vec![say("First."), delegate("my-reviewer", "review"), say("Second."), say("Third.")];
    let (scratch, model) = scripts(vec![("go", main), ("review", vec![say("Fine.")])], json!({}));
    let app = open(&scratch, &["go"]);
    app.shows("First.").enter("/agents").asks("Built-in").hides("Personal").enter("step by step");
    app.asks("Where is it kept?").press(ENTER).shows("Its name").enter("my reviewer");
    app.shows("Its system prompt").enter("You review.").shows("When should").enter("for: \"reviews\"");
    for step in ["Which kinds", "Any single", "Which model", "Send these"] {
        app.shows(step).press(ENTER);
    }
    app.shows("Created").enter("two").shows("Second.");

    let (main, worker) = (requests_of(&model, "go"), requests_of(&model, "review").remove(0));
    assert!(main[1].extends(&main[0]) && main[1].user_texts()[1].contains("my-reviewer: for: \"reviews\""));
    assert!(worker.system().starts_with("You review."));
    assert_eq!(worker.tools(), ["read_file", "glob", "grep", "find_code"]);

    app.enter("/agents").asks("Project").press(ENTER).shows("Delete").press(DOWN).press(DOWN).press(ENTER);
    app.asks("Delete an agent").press(DOWN).press(ENTER).asks("Built-in");
    assert!(!scratch.exists(".cxagent/agents/my-reviewer.md"));
}
