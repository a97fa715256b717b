//! Turns, calls and questions.

use cxagent_testkit::terminal::keys::*;
use cxagent_testkit::{call, say};
use serde_json::json;

use super::{READY, open};
use crate::scripted;

const UNTIL_GO: &str = "touch made; echo started; until [ -e go ]; do sleep 0.05; done";

#[test]
fn a_mentioned_file_is_completed_and_attached_and_an_edit_opens_to_its_diff() {
    let edit = call("replace_in_file", json!({"path": "src/export.rs", "old_string": "len - 1", "new_string": "len"}));
    let (scratch, model) =
        scripted([call("read_file", json!({"path": "src/export.rs"})), edit, say("It is **fixed**.")], json!({}));
    scratch.write("src/export.rs", "let end = len - 1;\n");
    let app = open(&scratch, &[]);
    app.press("fix @sexp").shows("@src/export.rs").press(TAB).enter("please");
    app.shows("It is fixed.").shows("+ src/export.rs").shows("1 file changed");
    assert!(model.request(0).text().contains("let end = len - 1;"));
    app.shows("1 + let end = len;").click("Edit src/export.rs").shows("↗ Open");
}

#[test]
fn a_command_asks_then_shows_its_output_live_and_what_was_typed_meanwhile_is_delivered() {
    let (scratch, model) = scripted([call("run_shell", json!({"command": UNTIL_GO})), say("Both done.")], json!({}));
    let app = open(&scratch, &["go"]);
    app.asks("Allow Shell?").shows(UNTIL_GO).press(ENTER).shows("     started");
    app.enter("and the docs").shows("Queued  and the docs");
    scratch.write("go", "");
    app.shows("Both done.").hides("Queued");
    assert!(model.request(1).text().contains("and the docs"));
}

#[test]
fn a_refusal_carries_the_users_words_to_the_model() {
    let (scratch, model) =
        scripted([call("run_shell", json!({"command": "touch made"})), say("Understood.")], json!({}));
    let app = open(&scratch, &["--permission-mode", "accept-edits", "go"]);
    app.asks("Allow Shell?").press(UP).enter("use the write tool").shows("Understood.").shows("⊘ Shell touch made");
    assert!(model.request(1).last_result().contains("use the write tool") && !scratch.exists("made"));
}

#[test]
fn esc_stops_the_turn_and_returns_what_was_queued() {
    let (scratch, _model) = scripted([say("Half an answer").stalled()], json!({}));
    let app = open(&scratch, &["go"]);
    app.shows("Half an answer").enter("never delivered").shows("Queued").press("\x1b");
    app.shows("■ ").hides("Queued").shows("› never delivered").shows("Half an answer");
}

#[test]
fn the_models_questions_are_steps_and_the_answers_reach_it() {
    let question = |header: &str, multiple: bool| {
        let options = json!([{"label": "Red", "description": "Warm"}, {"label": "Blue", "description": "Cold"}]);
        json!({"question": format!("Which {header}?"), "header": header, "options": options, "multiple": multiple})
    };
    let ask = call("ask_user", json!({"questions": [question("wall", false), question("doors", true)]}));
    let (scratch, model) = scripted([ask.clone(), say("Painting."), ask, say("Guessing.")], json!({}));
    let app = open(&scratch, &["paint"]);
    app.asks("Which wall?").shows("Warm").press(ENTER).shows("Which doors?").press(ALT_LEFT).shows("Which wall?");
    app.enter("Green").shows("Which doors?").press("12").shows("[✓] Blue").press(ENTER).shows("Red, Blue").press(ENTER);
    app.shows("Painting.");
    let answers = model.request(1).last_result();
    assert!(answers.contains("Green") && answers.contains("Red; Blue"), "{answers}");
    app.shows(READY).enter("again").asks("Which wall?").press(ESC).shows("Guessing.");
    assert!(model.request(3).last_result().contains("declined"));
}

#[test]
fn at_the_step_limit_enter_goes_on() {
    let (scratch, _model) = scripted([call("glob", json!({"pattern": "*"})), say("Finished.")], json!({}));
    open(&scratch, &["--max-turns", "1", "go"]).shows("Enter to continue").press(ENTER).shows("Finished.");
}
