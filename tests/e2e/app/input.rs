//! Images, permission keys, queued messages, rewinding and Vim keys.

use std::os::unix::fs::PermissionsExt;

use cxagent_testkit::terminal::keys::*;
use cxagent_testkit::{say, wait_until};
use serde_json::json;

use super::{READY, open, shell};
use crate::scripted;

const PNG: &[u8] = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0\x01\0\0\0\x01\x08\x02\0\0\0";
const CTRL_V: &str = "\x16";

#[test]
fn an_image_outside_the_project_attaches_by_a_drop_and_by_a_mention() {
    let (scratch, model) = scripted([say("One."), say("Two.")], json!({}));
    let dropped = scratch.home.join("Screen Shot.png");
    scratch.write(&dropped, PNG);
    scratch.write(scratch.home.join("Pictures/chart.png"), PNG);
    let app = open(&scratch, &[]);
    app.paste("see").paste(&dropped.display().to_string().replace(' ', "\\ ")).shows("see @\"/").press(ENTER);
    app.shows("One.").shows(READY).paste("and @~/Pictures/ch").shows("chart.png").press(TAB).enter("too").shows("Two.");
    assert_eq!([0, 1].map(|index| model.request(index).text().matches("data:image/png").count()), [1, 2]);
}

#[test]
fn ctrl_v_attaches_the_clipboards_image_or_says_why_it_cannot() {
    let (mut scratch, model) = scripted([say("A chart.")], json!({}));
    open(&scratch, &[]).press(CTRL_V).shows("There is no desktop clipboard here");

    let program = scratch.root.join("bin/wl-paste");
    scratch.write(&program, "#!/bin/sh\ncat \"$HOME/clipboard\"\n");
    std::fs::set_permissions(&program, std::fs::Permissions::from_mode(0o755)).unwrap();
    scratch.set_env("PATH", &format!("{}/bin:/usr/bin:/bin", scratch.root.display()));
    scratch.set_env("WAYLAND_DISPLAY", "none");
    let app = open(&scratch, &[]);
    app.press(CTRL_V).shows("There is no image on the clipboard");
    scratch.write(scratch.home.join("clipboard"), PNG);
    app.press(CTRL_V).shows("clipboard-").enter("what is it?").shows("A chart.");
    assert!(model.request(0).text().contains("data:image/png"));
}

#[test]
fn no_message_goes_without_its_attachment_unless_the_user_says_so() {
    let (scratch, model) = scripted([say("Without."), say("With.")], json!({}));
    scratch.write(scratch.home.join("fake.png"), "private words");
    let app = open(&scratch, &[]);
    app.enter("see @gone.png please").asks("gone.png cannot be attached: there is no such file").press(ENTER);
    app.shows("The message was not sent.").shows("› see @gone.png please");
    assert!(model.requests().is_empty());
    app.press(ENTER).asks("Send the message anyway?").press("2").shows("Without.").shows(READY);
    app.enter("read @~/fake.png please").asks("needs your permission").press("1").shows("With.");
    assert!(model.request(1).text().contains("private words"));
}

#[test]
fn an_image_that_the_model_cannot_take_asks_first() {
    let (scratch, model) = scripted([], json!({}));
    let mut provider = model.provider();
    provider["images"] = false.into();
    scratch.configure(&model, json!({"providers": {"m": provider}}));
    scratch.write("chart.png", PNG);
    let app = open(&scratch, &[]);
    app.enter("see @chart.png please").asks("this model takes no images").press(ENTER);
    app.shows("The message was not sent.");
    assert!(model.requests().is_empty());
}

#[test]
fn two_is_no_and_a_saved_rule_is_announced() {
    let (scratch, _model) = scripted([shell("touch a"), shell("mkdir b"), say("Over.")], json!({}));
    let app = open(&scratch, &["go"]);
    app.asks("touch a").shows("1. Yes").shows("2. No").shows("3. Always allow").press("2").shows("⊘ Shell touch a");
    app.asks("mkdir b")
        .press("3")
        .shows("Over.")
        .shows("New rule for this project: Always allow commands that only write")
        .shows("/permissions");
    assert!(!scratch.exists("a") && scratch.exists("b"));
}

#[test]
fn no_key_of_a_half_written_message_answers_a_question() {
    let wait = "until [ -e go ]; do sleep 0.05; done";
    let (scratch, _model) = scripted([shell(wait), shell("touch made"), say("Over.")], json!({}));
    let app = open(&scratch, &["go"]);
    app.shows(wait).shows("Esc stop").paste("see line ").shows("› see line");
    scratch.write("go", "");
    let takes_keys = |app: &cxagent_testkit::terminal::Terminal| app.text().contains("\n Tab to answer");
    // The last key must show on screen, or Tab could follow it so closely that it counts as typing too.
    for key in [ENTER, "1", "3", "y"] {
        app.wait("the question to settle", takes_keys).press(key);
    }
    app.shows("see line 13y").wait("the question to settle", takes_keys);
    assert!(!scratch.exists("made"));
    app.press(TAB).asks("touch made").press("1").shows("Over.").shows("› see line 13y");
}

#[test]
fn up_takes_a_queued_message_back_and_the_turn_goes_on() {
    let wait = shell("echo waiting$((1 + 1)); until [ -e go ]; do sleep 0.05; done");
    let (scratch, model) = scripted([wait, say("Over.")], json!({}));
    let app = open(&scratch, &["--allowedTools", "run_shell", "go"]);
    app.shows("waiting2").enter("use tabs").shows("Queued  use tabs").press(UP).hides("Queued").shows("› use tabs");
    app.enter(" of four").shows("Queued  use tabs of four");
    scratch.write("go", "");
    app.shows("Over.");
    assert_eq!(model.request(1).text().matches("use tabs").count(), 1);
}

#[test]
fn esc_twice_opens_rewind() {
    let (scratch, _model) = scripted([say("An answer.")], json!({}));
    let app = open(&scratch, &["a question"]);
    app.shows("An answer.").shows(READY).press(ESC).shows("Esc again to rewind").press(ESC).asks("Rewind");
    app.press(ENTER).hides("An answer.").shows("› a question");
}

#[test]
fn a_form_refuses_a_wrong_answer_at_its_own_step() {
    let (scratch, _model) = scripted([], json!({}));
    let app = open(&scratch, &[]);
    app.enter("/agents").asks("Built-in").enter("step by step").asks("Where is it kept?").press(ENTER);
    app.shows("Its name").press(ENTER).shows("✗ This needs an answer.").enter("explore").shows("✗ That name is in use");
    app.enter("r").shows("Its system prompt");
}

#[test]
fn vim_keys_are_turned_on_and_saved() {
    let (scratch, model) = scripted([say("Sent.")], json!({}));
    open(&scratch, &[]).enter("/vim").shows("INSERT").wait("the setting to be saved", |_| {
        scratch.read(scratch.config_folder().join("config.json")).contains("\"vimKeys\": true")
    });
    let app = open(&scratch, &[]);
    app.shows("INSERT").paste("one two three").press(ESC).shows("NORMAL");
    for (key, draft) in [("0", "one two three"), ("x", "› ne two three"), ("D", READY), ("u", "› ne two three")] {
        app.press(key).shows(draft);
    }
    app.press(ENTER).shows("Sent.").shows("INSERT");
    wait_until("the message", || model.request(0).text().contains("ne two three"));
}
