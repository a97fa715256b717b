//! Slash commands, as the app shows them.

use cxagent_testkit::terminal::keys::*;
use cxagent_testkit::{Model, call, say, wait_until};
use serde_json::json;

use super::{READY, git, open};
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
    scratch.write("a.txt", "a staged line\n");
    git(&scratch, &["init", "-q"]);
    git(&scratch, &["add", "a.txt"]);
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
    app.press(F8).asks("Default model").press(ESC).hides("Default model").press(F3).shows("this agent");
}

#[test]
fn a_command_file_never_takes_the_name_of_one_of_the_apps_own() {
    let (scratch, _model) = scripted([say("Hi.")], json!({}));
    cxagent_tui::command_names().for_each(|name| scratch.write(format!(".cxagent/commands/{name}.md"), "Anything."));
    scratch.run(&["-p", "--trust", "hi"]).says("already. This one is /project:");
    let help = scratch.run(&["-p", "/help"]).stdout;
    cxagent_tui::command_names().for_each(|name| assert!(help.contains(&format!("/project:{name}")), "{name}"));
}

#[test]
fn help_is_searched_and_puts_the_chosen_command_in_the_draft() {
    let (scratch, _model) = scripted([], json!({}));
    let app = open(&scratch, &[]);
    app.press(F1).asks("Basics").shows("Changes").paste("side question").hides("/changes").shows("/btw");
    app.press(ENTER).hides("Help").shows("› /btw");
}

#[test]
fn the_names_of_other_agents_lead_to_the_right_command() {
    let (scratch, _model) = scripted([say("An answer.")], json!({}));
    let app = open(&scratch, &["hi"]);
    app.shows("An answer.").shows(READY).enter("/cost").shows("Usage: ").enter("/clear").hides("An answer.");
    app.shows(READY).enter("/config").asks("Default model").press(ESC).hides("Default model");
    app.enter("/commands").asks("Basics").press(ESC).hides("Basics").enter("/mode plan").shows("plan · ");
    assert!(scratch.run(&["-p", "--trust", "/usage"]).exits(0).stdout.starts_with("Usage: "));
}

#[test]
fn a_users_own_command_keeps_its_name_over_a_newer_one() {
    let names = ["review", "commit", "btw", "fork", "rename", "add-dir", "status", "doctor", "clear"];
    let (scratch, model) = scripted(names.map(|_| say("Mine.")), json!({}));
    for (index, name) in names.into_iter().enumerate() {
        scratch.write(format!(".cxagent/commands/{name}.md"), format!("My own {name} prompt."));
        assert_eq!(scratch.run(&["-p", "--trust", &format!("/{name}")]).exits(0).stdout, "Mine.\n");
        assert!(model.request(index).text().contains(&format!("My own {name} prompt.")));
    }
}

#[test]
fn status_and_doctor_describe_the_set_up() {
    let (scratch, model) = (crate::scratch(), Model::answering(|_| say("Ready.")));
    scratch.configure(&model, json!({}));
    let app = open(&scratch, &[]);
    app.enter("/status").shows("scripted (m)").shows("Folder trusted").shows("config.json");
    app.enter("/doctor").shows("Doctor: ").shows("Provider m");
}

#[test]
fn an_added_folder_is_edited_without_a_question_and_its_neighbour_still_asks() {
    let write = |path: &str| call("write_file", json!({"path": path, "content": "new"}));
    let (scratch, _model) = scripted([write("../library/a.txt"), write("../other/a.txt")], json!({}));
    scratch.write("../library/old.txt", "");
    let app = open(&scratch, &[]);
    app.enter("/add-dir ~").shows("it holds your whole home folder").press(CTRL_C).shows(READY);
    app.enter("/add-dir ../library").shows("Added ").enter("go").asks("other/a.txt");
    assert_eq!(scratch.read("../library/a.txt"), "new");
}
