//! Every kind of question, in editors with and without forms.

use cxagent_testkit::{Model, Reply, Scratch, call, say};
use serde_json::{Value, json};

use super::editor::Editor;
use super::{has, shell, write};
use crate::{scratch, scripted};

const ASKING: [&str; 3] = ["--trust", "--permission-mode", "always-ask"];

fn with_forms(scratch: &Scratch, flags: &[&str]) -> Editor {
    let mut editor = Editor::connect(scratch, flags, json!({"elicitation": {"form": {}}}));
    editor.open(&scratch.work, json!([]));
    editor
}

fn survey() -> Reply {
    let options = json!([{"label": "red", "description": "warm"}, {"label": "blue"}]);
    let questions = json!([
        {"question": "Which one?", "options": options},
        {"question": "Which else?", "options": options},
        {"question": "Which ones?", "options": options, "multiple": true},
        {"question": "Which first?", "options": options, "order": true},
    ]);
    call("ask_user", json!({"questions": questions}))
}

fn answers(result: &str) -> Vec<&str> {
    result.lines().filter_map(|line| line.strip_prefix("Answer: ")).collect()
}

#[test]
fn a_call_is_allowed_once_always_or_not_and_is_shown_in_full() {
    let script = [write("a", "text\n"), shell("touch b\ntouch c"), shell("touch d"), shell("touch d"), say("Done.")];
    let (scratch, model) = scripted(script, json!({}));
    let mut editor = Editor::start(&scratch, &ASKING);
    let prompt = editor.prompt("Go.");
    let edit = editor.press("Allow once");
    assert_eq!(
        edit["toolCall"]["content"][1],
        json!({"type": "diff", "path": scratch.work.join("a"), "newText": "text\n"})
    );
    has(editor.press("Reject")["toolCall"]["content"][0]["content"]["text"].as_str().unwrap(), "touch b\ntouch c");
    let options = editor.press("Always allow")["options"].as_array().unwrap().clone();
    editor.ends(prompt, "end_turn");
    assert_eq!(
        [&options[0], &options[1], &options[options.len() - 1]].map(|it| &it["kind"]),
        ["allow_once", "allow_always", "reject_once"]
    );
    assert_eq!(["a", "b", "d"].map(|name| scratch.exists(name)), [true, false, true]);
    has(model.request(2).last_result(), "the user refused");
}

#[test]
fn an_answer_that_is_no_choice_is_a_refusal() {
    let replies = [
        json!({"error": {"code": -32601, "message": "Method not found"}}),
        json!({"result": {"outcome": {"outcome": "selected", "optionId": "always-99"}}}),
        json!({"result": {"outcome": {"outcome": "approved"}}}),
        json!({"result": true}),
    ];
    let script = (0..replies.len()).map(|number| shell(&format!("touch ran {number}"))).chain([say("Done.")]);
    let (scratch, _model) = scripted(script, json!({}));
    let mut editor = Editor::start(&scratch, &ASKING);
    let prompt = editor.prompt("Go.");
    for mut reply in replies {
        reply["id"] = editor.question()["id"].clone();
        editor.send(reply);
    }
    editor.ends(prompt, "end_turn");
    assert!(!scratch.exists("ran"));
    assert_eq!(editor.text().matches("so it counts as").count(), 4);
}

#[test]
fn trust_and_consent_wait_for_the_first_prompt_and_only_a_yes_counts() {
    let (scratch, _model) = scripted([say("One."), say("Two."), say("Three.")], json!({"mistyped": 1}));
    let hooks = json!({"UserPromptSubmit": [{"hooks": [{"type": "command", "command": "touch hooked"}]}]});
    scratch.write(".cxagent/config.json", json!({"hooks": hooks}).to_string());
    let mut editor = Editor::start(&scratch, &[]);
    editor.until(|editor| !editor.of_kind("available_commands_update").is_empty());
    editor.call("session/set_config_option", json!({"configId": "mode", "value": "always-ask"}));
    assert!(editor.calls().is_empty() && editor.text().is_empty());

    let prompt = editor.prompt("Hi.");
    editor.press("Skip");
    editor.until(|editor| editor.text().contains("mistyped"));
    has(&editor.press("Not now")["toolCall"]["content"], "touch hooked");
    editor.ends(prompt, "end_turn");
    assert!(!scratch.exists("hooked"));

    editor.open(&scratch.work, json!([]));
    let prompt = editor.prompt("Hi.");
    editor.press("Trust this folder");
    editor.press("Use them");
    editor.ends(prompt, "end_turn");
    assert!(scratch.exists("hooked"));
    editor.open(&scratch.work, json!([]));
    has(editor.turn("Hi."), "Three.");
}

#[test]
fn a_plan_is_sent_back_with_a_note_and_then_approved_into_a_mode() {
    let plan = || call("submit_plan", json!({"summary": "A small fix.", "steps": ["Mend it"]}));
    let (scratch, model) = scripted([plan(), plan(), write("a", "a"), say("Built.")], json!({}));
    let mut editor = Editor::start(&scratch, &["--trust"]);
    let prompt = editor.prompt("/plan Fix it.");
    assert_eq!(editor.press("Send it back")["toolCall"]["content"][0]["content"]["text"], "A small fix.\n\n1. Mend it");
    editor.ends(prompt, "end_turn");
    has(editor.text(), "What should change?");

    let prompt = editor.prompt("Too long.");
    editor.press("Approve, and edit files without asking");
    editor.ends(prompt, "end_turn");
    has(model.request(1).last_result(), "Their note: Too long.");
    let modes: Vec<_> = editor.of_kind("current_mode_update").iter().map(|it| it["currentModeId"].clone()).collect();
    assert_eq!(modes, ["plan", "accept-edits"]);
    assert!(scratch.exists("a"));
}

#[test]
fn without_forms_a_form_is_buttons_and_typed_answers() {
    let (scratch, model) = scripted([survey(), say("Noted.")], json!({}));
    let mut editor = Editor::start(&scratch, &["--trust"]);
    let prompt = editor.prompt("Ask me.");
    editor.press("blue");
    editor.press("Type another answer");
    editor.ends(prompt, "end_turn");
    has(editor.turn("green"), "Which ones?\n\n1. red · warm\n2. blue");
    has(editor.turn("1, 2"), "Which first?");
    assert_eq!(editor.turn("2 1"), "Noted.");
    assert_eq!(answers(&model.request(1).last_result()), ["blue", "green", "red; blue", "blue > red"]);
}

#[test]
fn with_forms_a_form_comes_whole_and_its_answer_is_checked() {
    let script = [survey(), say("Noted."), survey(), say("Well."), survey(), say("Well.")];
    let (scratch, model) = scripted(script, json!({}));
    let mut editor = with_forms(&scratch, &["--trust"]);
    let mut fill = |response: Value| {
        let prompt = editor.prompt("Ask me.");
        let form = editor.asked("elicitation/create");
        editor.reply(&form, response);
        editor.ends(prompt, "end_turn");
        form["params"]["requestedSchema"]["properties"].clone()
    };
    let content = json!({"field00": "blue", "field01_other": "green", "field02": ["red", "blue"], "field03": "2 1"});
    let fields = fill(json!({"action": "accept", "content": content}));
    assert_eq!(fields["field00"]["oneOf"][0], json!({"const": "red", "title": "red", "description": "warm"}));
    assert_eq!(answers(&model.request(1).last_result()), ["blue", "green", "red; blue", "blue > red"]);

    fill(json!({"action": "decline", "content": content}));
    fill(json!({"action": "accept", "content": {"field00": "purple"}}));
    [3, 5].into_iter().for_each(|index| has(model.request(index).last_result(), "declined to answer"));
}

#[test]
fn a_secret_is_declined_even_with_forms() {
    let (scratch, model) = scripted([call("ask_secret", json!({"name": "TOKEN"})), say("Without.")], json!({}));
    has(with_forms(&scratch, &["--trust"]).turn("Deploy."), "SECRET_TOKEN: declined. A secret cannot be typed");
    has(model.request(1).last_result(), "did not give it");
}

#[test]
fn the_soft_limit_asks() {
    let step = |command| Reply { input_tokens: Some(11_000), ..shell(command) };
    let (scratch, model) = scripted([step("ls"), step("pwd")], json!({"limits": {"softTokens": 10_000}}));
    let mut editor = Editor::start(&scratch, &["--trust"]);
    let prompt = editor.prompt("Go.");
    editor.press("Go on");
    editor.press("Stop now");
    editor.ends(prompt, "max_tokens");
    assert_eq!(model.requests().len(), 2);
}

#[test]
fn with_no_model_the_set_up_runs_in_the_conversation_and_the_first_message_is_kept() {
    let (scratch, model) = (scratch(), Model::new([say("OK"), say("Hello.")]));
    let mut editor = Editor::start(&scratch, &["--trust"]);
    has(editor.turn("Anyone?"), "Choose a model");
    has(editor.fails("session/prompt", json!({"prompt": [{"type": "text", "text": "skip"}]}), -32603), "/setup");

    editor.open(&scratch.work, json!([]));
    let menu = editor.turn("Hi.");
    let entry = menu.lines().find(|line| line.contains("Enter an endpoint")).unwrap();
    let prompt = editor.prompt(entry.split('.').next().unwrap());
    editor.press("openai-compatible");
    editor.ends(prompt, "end_turn");
    let rest = editor.turn(&model.url());
    assert!(rest.contains("declined") && rest.contains("Hello."), "{rest}");
    assert_eq!(model.request(1).user_texts(), ["Hi."]);
    has(scratch.read(scratch.config_folder().join("config.json")), &model.url());
    assert_eq!(editor.of_kind("config_option_update").pop().unwrap()["configOptions"][1]["currentValue"], "local");
}
