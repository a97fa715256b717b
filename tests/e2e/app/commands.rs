//! Slash commands, as the app shows them.

use cxagent_testkit::terminal::keys::*;
use cxagent_testkit::{Model, say, wait_until};
use serde_json::json;

use super::{READY, open};
use crate::scripted;

#[test]
fn a_shell_command_leaves_a_note_that_goes_with_the_next_message() {
    let (scratch, model) = scripted([say("Seen.")], json!({}));
    let app = open(&scratch, &[]);
    app.enter("!echo dropped$((1 + 1))").shows("+ Note").press("\x1bn").hides("+ Note");
    app.enter("!echo kept$((1 + 1))").shows("kept2").shows("+ Note").enter("look").shows("Seen.").hides("+ Note");
    let sent = model.request(0).text();
    assert!(sent.contains("kept2") && !sent.contains("dropped2"));
}

#[test]
fn the_model_is_changed_in_a_picker_and_the_conversation_goes_on() {
    let ((scratch, first), second) =
        (scripted([say("From the first.")], json!({})), Model::new([say("From the second.")]));
    scratch.configure(&first, json!({"providers": {"m": first.provider(), "other": second.provider()}}));
    let app = open(&scratch, &["one"]);
    app.shows("From the first.").shows(READY).enter("/model").asks("Type to search").enter("other");
    app.asks("Reasoning effort").enter("high").shows("· other scripted high").enter("two").shows("From the second.");
    assert!(second.request(0).text().contains("From the first."));
}

#[test]
fn a_new_session_starts_empty_and_the_picker_brings_the_old_one_back() {
    let (scratch, _model) = scripted([say("An old answer.")], json!({}));
    let app = open(&scratch, &["an old goal"]);
    app.shows("An old answer.").shows(READY).enter("/new").hides("An old answer.");
    app.enter("/sessions").asks("an old goal").enter("old goal").hides("Type to search").shows("An old answer.");
}

#[test]
fn results_and_failures_go_to_the_transcript() {
    let (scratch, _model) = scripted([say("Hi.")], json!({}));
    let git = |arguments: &[&str]| {
        let status = std::process::Command::new("git")
            .args(arguments)
            .current_dir(&scratch.work)
            .env_clear()
            .envs(scratch.env.clone())
            .status();
        assert!(status.unwrap().success());
    };
    scratch.write("a.txt", "a staged line\n");
    git(&["init", "-q"]);
    git(&["add", "a.txt"]);
    let app = open(&scratch, &["hi"]);
    app.shows("Hi.").enter("/diff").shows("1 + a staged line").enter("/stats").shows("■■■■■");
    app.enter("/modle").shows("Did you mean /model?").shows("› /modle");
}

#[test]
fn a_chosen_theme_is_saved_and_the_function_keys_open_their_pages() {
    let (scratch, _model) = scripted([], json!({}));
    let app = open(&scratch, &[]);
    app.enter("/theme light");
    wait_until("the theme to be saved", || {
        scratch.read(scratch.config_folder().join("config.json")).contains("\"light\"")
    });
    app.press(F1).shows("/changes").press(ESC).hides("/changes");
    app.press(F8).asks("Settings").press(ESC).press(F3).hides("this agent");
}

#[test]
fn a_command_file_never_takes_the_name_of_one_of_the_apps_own() {
    let (scratch, _model) = scripted([say("Hi.")], json!({}));
    cxagent_tui::command_names().for_each(|name| scratch.write(format!(".cxagent/commands/{name}.md"), "Anything."));
    cxagent_tui::command_names().fold(scratch.run(&["-p", "--trust", "hi"]), |run, name| {
        run.says(&format!("There is a command /{name} already. This one is /project:{name}."))
    });
}
