//! The flags of `claude -p`, and the Claude Agent SDK.

use std::process::Command;

use cxagent_testkit::{Model, Running, call, say};
use serde_json::json;

use super::{assert_has, shell};
use crate::{scratch, scripted};

const JSON: &str = "--output-format=json";
const SCHEMA: &str = r#"{"type": "object", "properties": {"n": {"type": "integer", "minimum": 3}}, "required": ["n"]}"#;

#[test]
fn the_set_up_flags_shape_the_request() {
    let (scratch, model) = scripted([call("read_file", json!({"path": "../lib/a"})), say("a"), say("b")], json!({}));
    scratch.write("../lib/a", "from the library");
    scratch.write("CLAUDE.md", "Project text");
    scratch.write("more.txt", "Appended text");
    let prompt = ["--system-prompt", "Own prompt", "--append-system-prompt-file", "more.txt"];
    scratch
        .run(&[&["-p", "go", "--trust", "--add-dir", "../lib", "--tools", "Read,Grep"], &prompt[..]].concat())
        .exits(0);
    assert_has(&model.request(0).system(), &["Own prompt", "Project text", "Appended text"]);
    assert_eq!(model.request(0).tools(), ["read_file", "grep", "find_code"]);
    assert_has(&model.request(1).last_result(), &["from the library"]);
    let agents = r#"{"critic": {"description": "Finds faults", "prompt": "Criticise"}}"#;
    scratch.run(&["-p", "go", "--bare", "--agents", agents]).exits(0);
    let body = model.request(2).body.to_string();
    assert!(body.contains("Finds faults") && !body.contains("Project text"));
}

#[test]
fn settings_from_a_flag_need_no_consent() {
    let (scratch, _model) = scripted([shell("touch made"), say("ok")], json!({}));
    scratch.run(&["-p", "go", "--settings", r#"{"permissions": {"allow": ["Bash(touch made)"]}}"#, "--trust"]).exits(0);
    assert!(scratch.exists("made"));
}

#[test]
fn a_session_can_be_named_forked_or_left_unsaved() {
    const ID: &str = "550e8400-e29b-41d4-a716-446655440000";
    let (scratch, model) = scripted(["one", "two", "three", "four"].map(say), json!({}));
    assert_eq!(scratch.run(&["-p", "first", JSON, "--session-id", ID]).exits(0).json()["session_id"], ID);
    scratch.run(&["-p", "again", "--session-id", ID]).exits(2);
    assert_ne!(scratch.run(&["-p", "forked", JSON, "-r", ID, "--fork-session"]).exits(0).json()["session_id"], ID);
    scratch.run(&["-p", "last", "-r", ID]).exits(0);
    assert!(model.request(1).text().contains("first") && !model.request(2).text().contains("forked"));
    scratch.run(&["-p", "unsaved", "--no-session-persistence"]).exits(0);
    assert_eq!(scratch.run(&["--sessions"]).stdout.lines().count(), 2);
}

#[test]
fn output_that_does_not_fit_the_schema_goes_back_to_the_model() {
    let give = |n: i32| call("StructuredOutput", json!({"n": n}));
    let (scratch, model) = scripted([give(1), give(4), say("ok")], json!({}));
    let result = scratch.run(&["-p", "go", JSON, "--json-schema", SCHEMA]).exits(0).json();
    assert_eq!(result["structured_output"], json!({"n": 4}));
    assert_has(&model.request(1).last_result(), &["3"]);

    scratch.run(&["-p", "go", "--json-schema", "{"]).exits(2);
    let stubborn = Model::answering(|_| say("No JSON"));
    scratch.configure(&stubborn, json!({}));
    let result = scratch.run(&["-p", "go", JSON, "--json-schema", SCHEMA]).json();
    assert_eq!(result["subtype"], "error_max_structured_output_retries");
}

#[test]
fn each_streamed_message_gets_a_result_and_a_bad_line_a_warning() {
    let (scratch, model) = scripted([say("one"), say("two")], json!({}));
    let message = |text: &str| json!({"type": "user", "message": {"role": "user", "content": text}});
    let input = format!("{}\nnot JSON\n{}\n", message("first"), message("second"));
    let run = scratch.pipe(input, &["-p", "--input-format=stream-json", "--output-format=stream-json"]);
    let lines = run.exits(0).says("Line 2 of the input").json_lines();
    let results: Vec<_> = lines.iter().filter(|line| line["type"] == "result").map(|line| &line["result"]).collect();
    assert_eq!(results, ["one", "two"]);
    assert!(model.request(1).extends(&model.request(0)) && lines.iter().all(|line| line["uuid"].is_string()));
}

#[test]
#[ignore = "needs the Claude Agent SDK"]
fn the_python_sdk_drives_cxagent() {
    // The last message says what to do: `TOOL ARGUMENTS`, `hang`, or anything else to have the messages counted.
    let model = Model::answering(|request| {
        let texts = request.user_texts();
        let last = texts.last().unwrap().lines().next().unwrap();
        match last.split_once(" {") {
            _ if request.history().last().unwrap()["role"] == "tool" => say(request.last_result()),
            Some((tool, rest)) => call(tool, serde_json::from_str(&format!("{{{rest}")).unwrap()),
            None if last == "hang" => say("Hanging").stalled(),
            None => cxagent_testkit::Reply { reasoning: "Counting".into(), ..say(texts.len().to_string()) },
        }
    });
    let scratch = scratch();
    scratch.configure(&model, json!({}));
    let mut python = Command::new(std::env::var("CXAGENT_TEST_SDK_PYTHON").expect("set by .ci/install"));
    python.args(["-c", include_str!("agent_sdk.py")]).arg(scratch.binary());
    Running::start(python.current_dir(&scratch.work).env_clear().envs(scratch.env.clone())).finish().exits(0);
}
