//! What goes into a turn, and what the editor is shown of it.

use cxagent_testkit::http::{Ending, Response};
use cxagent_testkit::mcp::PIXEL;
use cxagent_testkit::{Model, Reply, Request, call, say};
use serde_json::json;

use super::editor::Editor;
use super::{has, shell, write};
use crate::{BYPASS, scratch, scripted};

#[test]
fn text_reasoning_calls_and_the_checklist_are_shown_once() {
    let todos = json!([{"text": "Mend", "status": "completed"}, {"text": "Ship", "status": "in_progress"}]);
    let script = [
        Reply { reasoning: "Look first.".into(), ..call("read_file", json!({"path": "a.txt", "offset": 2})) },
        call("replace_in_file", json!({"path": "a.txt", "old_string": "two", "new_string": "2"})),
        write("b.txt", "new\n"),
        call("todowrite", json!({"todos": todos})),
        shell("ls missing"),
        Reply { piece: 3, ..say("It is **mended**.") },
    ];
    let (scratch, _model) = scripted(script, json!({}));
    scratch.write("a.txt", "one\ntwo\n");
    let mut editor = Editor::start(&scratch, &["--trust"]);
    assert_eq!(editor.turn("Mend it."), "It is **mended**.\n\n2 files changed · not verified");
    assert_eq!(editor.chunks("agent_thought_chunk"), "Look first.");
    assert_eq!(editor.chunks("user_message_chunk"), "");
    assert_eq!(editor.of_kind("session_info_update")[0]["title"], "Mend it.");
    assert_eq!(editor.of_kind("usage_update").pop().unwrap()["size"], 200_000);

    let (calls, [a, b]) = (editor.calls(), ["a.txt", "b.txt"].map(|name| scratch.work.join(name)));
    let kinds: Vec<_> = calls.iter().map(|call| json!([call["kind"], call["status"]])).collect();
    let done = |kind| json!([kind, "completed"]);
    assert_eq!(kinds, [done("read"), done("edit"), done("edit"), done("think"), json!(["execute", "failed"])]);
    assert_eq!(calls[0]["locations"], json!([{"path": a, "line": 2}]));
    let diff = json!({"type": "diff", "path": a, "oldText": "one\ntwo\n", "newText": "one\n2\n"});
    assert_eq!((&calls[1]["content"], &calls[1]["locations"]), (&json!([diff]), &json!([{"path": a, "line": 2}])));
    assert_eq!(calls[2]["content"], json!([{"type": "diff", "path": b, "newText": "new\n"}]));
    assert_eq!(calls[4]["rawInput"], json!({"command": "ls missing"}));
    has(&calls[4]["content"], "No such file");
    let entry = |text, status| json!({"content": text, "priority": "medium", "status": status});
    assert_eq!(editor.of_kind("plan")[0]["entries"], json!([entry("Mend", "completed"), entry("Ship", "in_progress")]));
}

#[test]
fn output_is_shown_while_a_command_runs_and_only_its_end() {
    let command = "seq 100000; until [ -e go ]; do sleep 0.02; done";
    let (scratch, _model) = scripted([shell(command), say("Done.")], json!({}));
    let mut editor = Editor::start(&scratch, &[BYPASS]);
    let prompt = editor.prompt("Count.");
    editor.until(|editor| editor.calls().iter().any(|call| call["content"].to_string().contains("100000")));
    assert_eq!(editor.calls()[0]["status"], "in_progress");
    assert!(editor.updates.iter().all(|update| update["update"]["content"].to_string().len() < 8000));
    scratch.write("go", "");
    editor.ends(prompt, "end_turn");
}

#[test]
fn a_worker_s_calls_and_questions_are_shown_as_its_own() {
    let worker = call("agent", json!({"prompt": "Make it.", "description": "make", "type": "general"}));
    let (scratch, _model) = scripted([worker, shell("touch made"), say("Made."), say("Done.")], json!({}));
    let mut editor = Editor::start(&scratch, &["--trust", "--permission-mode", "always-ask"]);
    let prompt = editor.prompt("Delegate.");
    let asked = editor.press("Allow once");
    editor.ends(prompt, "end_turn");
    let calls = editor.calls();
    assert_eq!((calls.len(), &asked["toolCall"]["toolCallId"]), (2, &calls[1]["toolCallId"]));
    assert_eq!(asked["toolCall"]["title"], "general: Shell touch made");
    has(&calls[0]["content"], "Made.");
    assert!(scratch.exists("made") && editor.text().starts_with("Done."));
}

#[test]
fn a_worker_in_the_background_asks_and_reports_after_the_prompt_has_ended() {
    let answer = |request: &Request| match (request.user_texts()[0].contains("Delegate."), request.results().len()) {
        (true, 0) => call("agent", json!({"prompt": "Make it.", "type": "general", "background": true})),
        (true, _) => say("Started."),
        (false, 0) => shell("until [ -e go ]; do sleep 0.02; done"),
        (false, 1) => write("../outside", "x"),
        (false, _) => say("Made."),
    };
    let (scratch, model) = (scratch(), Model::answering(answer));
    scratch.configure(&model, json!({"permissions": {"allow": ["run_shell"]}}));
    let mut editor = Editor::start(&scratch, &["--trust"]);
    assert_eq!(editor.turn("Delegate."), "Started.");
    scratch.write("go", "");
    has(&editor.press("Allow once")["toolCall"]["content"], "The worker general");
    editor.until(|editor| editor.calls()[0]["content"][0]["content"]["text"] == "Made.");
    assert!(scratch.exists("../outside"));
}

#[test]
fn a_reply_that_broke_off_is_marked_before_the_next_attempt() {
    let (scratch, _model) = scripted([Reply { ending: Ending::Cut, ..say("Half") }, say("Whole.")], json!({}));
    let text = Editor::start(&scratch, &["--trust"]).turn("Go.");
    assert!(text.starts_with("Half\n\nThe reply above broke off") && text.ends_with("\n\nWhole."), "{text}");
    has(text, "Attempt 2 of");
}

#[test]
fn images_resources_and_links_reach_the_model_and_links_pass_the_gate() {
    let (scratch, model) = scripted([say("Seen.")], json!({"permissions": {"deny": ["read_file(hidden.txt)"]}}));
    scratch.write("my notes.txt", "linked text");
    scratch.write("hidden.txt", "denied text");
    let uri = |name: &str| format!("file://{}/{name}", scratch.work.display());
    let prompt = json!([
        {"type": "text", "text": "Compare"},
        {"type": "resource_link", "name": "notes", "uri": uri("my%20notes.txt")},
        {"type": "resource", "resource": {"uri": uri("a.rs#L1:2"), "text": "unsaved text"}},
        {"type": "resource_link", "name": "hidden", "uri": uri("hidden.txt")},
        {"type": "resource_link", "name": "issue", "uri": "tracker://7"},
        {"type": "image", "mimeType": "image/png", "data": PIXEL},
    ]);
    let mut editor = Editor::start(&scratch, &["--trust"]);
    let prompt = editor.request("session/prompt", json!({"prompt": prompt}));
    has(editor.press("Send without it").to_string(), "hidden.txt cannot be attached");
    editor.ends(prompt, "end_turn");
    let request = model.request(0);
    has(request.user_texts().concat(), "Compare @\"my notes.txt\" a.rs#L1:2 @hidden.txt tracker://7");
    ["linked text", "unsaved text", PIXEL].into_iter().for_each(|part| has(request.text(), part));
    assert!(!request.text().contains("denied text"));

    for (block, why) in [
        (json!({"type": "text", "text": " "}), "empty"),
        (json!({"type": "audio", "mimeType": "audio/wav", "data": ""}), "Only text, images and files"),
        (json!({"type": "image", "mimeType": "image/tiff", "data": PIXEL}), "not image/tiff"),
        (json!({"type": "image", "mimeType": "image/png", "data": "%"}), "not Base64"),
    ] {
        has(editor.fails("session/prompt", json!({"prompt": [block]}), -32602), why);
    }
}

#[test]
fn each_ending_has_its_stop_reason_and_a_failure_is_an_error() {
    let cut = json!({"choices": [{"index": 0, "delta": {"content": "Half"}, "finish_reason": "length"}]});
    let cut_reply = || Reply::from(Response::new(200, "text/event-stream", format!("data: {cut}\n\ndata: [DONE]\n\n")));
    let script = [
        shell("ls"),
        shell("pwd"),
        cut_reply(),
        cut_reply(),
        Reply { input_tokens: Some(60_000), ..shell("ls -a") },
        Reply::error(401, "wrong key"),
        Reply { input_tokens: Some(45_000), ..say("Fine.") },
    ];
    let (scratch, _model) = scripted(script, json!({"limits": {"hardTokens": 50_000}}));
    let mut editor = Editor::start(&scratch, &["--trust", "--max-turns", "2"]);
    for reason in ["max_turn_requests", "max_tokens", "max_tokens"] {
        let prompt = editor.prompt("Go.");
        editor.ends(prompt, reason);
    }
    has(editor.text(), "Reached the limit of 2 steps");
    has(editor.fails("session/prompt", json!({"prompt": [{"type": "text", "text": "Go."}]}), -32603), "wrong key");
    assert_eq!(editor.turn("Again."), "Fine.");
}

#[test]
fn the_words_of_a_hook_do_not_decide_the_stop_reason() {
    let stop = r#"echo '{"continue": false, "stopReason": "the deploy token expired"}'"#;
    let hooks = json!({"PostToolUse": [{"hooks": [{"type": "command", "command": stop}]}]});
    let (scratch, _model) = scripted([shell("ls")], json!({"hooks": hooks}));
    has(Editor::start(&scratch, &["--trust"]).turn("Deploy."), "the deploy token expired");
}

#[test]
fn the_editors_unsaved_text_is_read_and_the_disk_where_it_has_none() {
    let read = |path| call("read_file", json!({"path": path}));
    let script = [read("a.txt"), read("b.txt"), read("hidden.txt"), say("Seen.")];
    let (scratch, model) = scripted(script, json!({"permissions": {"deny": ["read_file(hidden.txt)"]}}));
    ["a.txt", "b.txt", "hidden.txt"].into_iter().for_each(|name| scratch.write(name, "on disk\n"));
    let mut editor = Editor::connect(&scratch, &["--trust"], json!({"fs": {"readTextFile": true}}));
    editor.open(&scratch.work, json!([]));
    let prompt = editor.prompt("Read them.");
    let asked = editor.asked("fs/read_text_file");
    assert_eq!(asked["params"]["path"], json!(scratch.work.join("a.txt")));
    editor.reply(&asked, json!({"content": "being typed\n"}));
    let asked = editor.asked("fs/read_text_file");
    editor.send(json!({"id": asked["id"], "error": {"code": -32002, "message": "Not in the project"}}));
    editor.ends(prompt, "end_turn");
    has(model.request(1).last_result(), "being typed");
    has(model.request(2).last_result(), "on disk");
    assert!(!model.request(3).last_result().contains("on disk"));
}

#[test]
fn prompts_that_overlap_are_taken_in_order() {
    let (scratch, model) = scripted([say("One."), say("Two.")], json!({}));
    let mut editor = Editor::start(&scratch, &["--trust"]);
    let prompts = [editor.prompt("First."), editor.prompt("Second.")];
    prompts.into_iter().for_each(|prompt| editor.ends(prompt, "end_turn"));
    assert_eq!(model.request(1).user_texts(), ["First.", "Second."]);
    assert_eq!(editor.text(), "One.Two.");
}

#[test]
fn a_weakened_test_is_named_to_the_editor_and_in_the_export() {
    let edit = |path, old, new| call("replace_in_file", json!({"path": path, "old_string": old, "new_string": new}));
    let script = [edit("test_a.py", "assert add(1, 1) == 2", "pass"), say("Done.")];
    let (scratch, _model) = scripted(script, json!({"verify": {"command": "true", "proof": "never"}}));
    scratch.write("test_a.py", "def test_adds():\n    assert add(1, 1) == 2\n");
    let shown = Editor::start(&scratch, &[BYPASS]).turn("Make it pass.");
    let id = scratch.run(&["--sessions"]).stdout.split('\t').next().unwrap().to_owned();
    for text in [shown, scratch.run(&["export", &id]).exits(0).stdout] {
        assert!(text.contains("earlier tests were changed") && text.replace('\\', "").contains("test_adds"), "{text}");
    }
}
