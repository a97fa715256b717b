//! `/import`.

use std::path::PathBuf;

use cxagent_testkit::terminal::Terminal;
use cxagent_testkit::{Scratch, say};
use serde_json::{Value, json};

use super::assert_has;
use crate::scripted;

fn lines(all: &[Value]) -> String {
    all.iter().map(|line| format!("{line}\n")).collect()
}

/// One damaged session of each agent, each with a call: its id, and its log.
fn sessions(scratch: &Scratch) -> [(&'static str, PathBuf); 3] {
    let (cwd, home) = (scratch.work.to_str().unwrap(), &scratch.home);
    let name = cwd.replace(|letter: char| !letter.is_ascii_alphanumeric(), "-");
    let claude = home.join(format!(".claude/projects/{name}/c1.jsonl"));
    let line = |uuid: &str, parent: &str, role: &str, content: Value| json!({"type": role, "uuid": uuid, "parentUuid": parent, "cwd": cwd, "message": {"role": role, "content": content}});
    let log = lines(&[
        line("1", "", "user", json!("Question c1")),
        line("2", "1", "assistant", json!([{"type": "text", "text": "Rewound"}])),
        line(
            "3",
            "1",
            "assistant",
            json!([{"type": "tool_use", "id": "t", "name": "Bash", "input": {"command": "ls"}}]),
        ),
        line("4", "3", "user", json!([{"type": "tool_result", "tool_use_id": "t", "content": "Listing"}])),
    ]);
    scratch.write(&claude, log + "{\"type\": \"assis");

    let codex = home.join(".codex/sessions/2026/01/02/rollout-x1.jsonl");
    let item = |payload: Value| json!({"type": "response_item", "payload": payload});
    let log = lines(&[
        json!({"type": "session_meta", "payload": {"id": "x1", "cwd": cwd}}),
        item(json!({"type": "message", "role": "user", "content": [{"type": "input_text", "text": "Question x1"}]})),
        item(json!({"type": "function_call", "call_id": "t", "name": "shell", "arguments": "{\"command\": [\"ls\"]}"})),
        item(json!({"type": "function_call_output", "call_id": "t", "output": "Listing"})),
    ]);
    scratch.write(&codex, log + "\0\0{");

    let dotnet = scratch.config_folder().join("logs/n1/context.json");
    scratch
        .write(dotnet.with_file_name("session.json"), json!({"WorkingDir": cwd, "Title": "Question n1"}).to_string());
    let messages = json!([
        {"Role": "user", "Content": "Question n1"},
        {"Role": "assistant", "Content": "", "ToolCalls": [{"Id": "t", "Name": "run_shell", "Arguments": {"command": "ls"}}]},
        {"Role": "tool", "Content": "Listing", "ToolCallId": "t"},
    ]);
    scratch.write(&dotnet, messages.to_string().trim_end_matches(']').to_owned() + ",{\"Ro");
    [("c1", claude), ("x1", codex), ("n1", dotnet)]
}

#[test]
fn a_damaged_session_of_each_agent_goes_on_here_and_its_log_is_unchanged() {
    let (scratch, model) = scripted(["a", "b", "c"].map(say), json!({}));
    let all = sessions(&scratch);
    assert_has(&scratch.run(&["-p", "/import"]).exits(0).stdout, &["Question c1", "Question x1", "Question n1"]);
    for (index, (id, log)) in all.into_iter().enumerate() {
        let before = scratch.read(&log);
        let told = scratch.run(&["-p", &format!("/import {id}")]).exits(0).stdout;
        assert_has(&told, &["Skipped 1 unreadable part"]);
        scratch.run(&["-p", "go on", "-r", told.split_whitespace().last().unwrap()]).exits(0);
        let text = model.request(index).text();
        assert_has(&text, &[&format!("Question {id}"), "Listing"]);
        assert!(!text.contains("Rewound") && scratch.read(&log) == before);
    }
}

#[test]
fn the_app_picks_a_session_and_opens_it() {
    let (scratch, _model) = scripted([], json!({}));
    sessions(&scratch);
    let app = Terminal::start(&scratch, &["--trust"]);
    app.shows("accept-edits").enter("/import").asks("Import a session").press("\r").shows("Imported 1 message");
}
