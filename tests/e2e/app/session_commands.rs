//! `/btw`, `/rename`, `/fork` and the list of sessions.

use cxagent_testkit::say;
use cxagent_testkit::terminal::keys::*;
use serde_json::json;

use super::{READY, open, shell};
use crate::scripted;

#[test]
fn a_side_question_during_a_call_stays_out_of_the_history() {
    let wait = shell("echo waiting$((1 + 1)); until [ -e go ]; do sleep 0.05; done");
    let (scratch, model) = scripted([shell("true"), wait, say("In **parse.rs**."), say("Over.")], json!({}));
    let app = open(&scratch, &["--allowedTools", "run_shell", "the goal"]);
    app.shows("waiting2").enter("/btw where is the parser?").shows("Side question: where is").shows("In parse.rs.");
    scratch.write("go", "");
    app.shows("Over.");
    assert!(model.request(2).extends(&model.request(1)) && model.request(2).text().contains("where is the parser?"));
    assert!(!model.request(3).text().contains("parser?") && !model.request(3).text().contains("parse.rs"));
}

#[test]
fn a_title_is_kept_and_the_list_has_it_with_a_relative_date_and_a_preview() {
    let (scratch, _model) = scripted([say("The **old** answer.")], json!({}));
    let app = open(&scratch, &["an old goal"]);
    app.shows("The old answer.").shows(READY).enter("/rename Export fix").shows("is now called");
    app.enter("/new").hides("Export fix").shows(READY).enter("/sessions").asks("Export fix").shows("just now");
    app.shows("Last answer").shows("The old answer.").press(ENTER);
    app.wait("the title", |app| app.text().starts_with(" Export fix"));
    assert!(scratch.run(&["--sessions"]).exits(0).stdout.contains("\tExport fix\t"));
}

#[test]
fn a_fork_goes_on_from_a_copy_and_leaves_the_original_alone() {
    let (scratch, model) = scripted([say("Shared."), say("Only in the fork."), say("In the original.")], json!({}));
    let app = open(&scratch, &["the goal"]);
    app.shows("Shared.").shows(READY).enter("/fork").shows("Fork of the goal").shows("Forked from session");
    app.shows(READY).enter("try a zigzag").shows("Only in the fork.").shows(READY);
    assert!(model.request(1).text().contains("Shared."));

    let listing = scratch.run(&["--sessions"]).exits(0).stdout;
    let original = listing.lines().find(|line| line.contains("\tthe goal\t")).unwrap();
    app.enter(&format!("/resume {}", &original[..6])).hides("Only in the fork.").shows("Shared.");
    app.enter("go on").shows("In the original.");
    assert!(!model.request(2).text().contains("zigzag"));
    assert!(scratch.run(&["stats"]).exits(0).stdout.contains("3 requests"));
}
