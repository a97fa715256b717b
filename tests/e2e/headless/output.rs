//! The output formats and exit codes.

use std::io::Read;
use std::process::Stdio;

use cxagent_testkit::{Reply, call, say, wait_for, wait_until};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::{BYPASS, scripted};

fn write_a() -> Reply {
    call("write_file", json!({"path": "a.txt", "content": "hello\n"}))
}

#[test]
fn a_goal_reads_edits_and_runs_things_and_stdout_has_only_the_answer() {
    let edit = call("replace_in_file", json!({"path": "a.txt", "old_string": "hello", "new_string": "bye"}));
    let narrated = Reply { text: "Let me look.".into(), ..call("run_shell", json!({"command": "cat a.txt"})) };
    let (scratch, model) = scripted([write_a(), edit, narrated, say("It says bye.")], json!({}));

    let run = scratch.run(&[BYPASS, "-p", "do", "it"]).exits(0);

    assert_eq!((run.stdout.as_str(), run.stderr.as_str()), ("It says bye.\n", ""));
    assert_eq!(model.request(0).user_texts(), ["do it"]);
    assert!(model.request(3).last_result().starts_with("bye"));
    assert!(model.requests().windows(2).all(|pair| pair[1].extends(&pair[0])));
}

#[test]
fn json_is_one_object_with_every_promised_field() {
    let priced = |reply| Reply { input_tokens: Some(1000), ..reply };
    let refused = call("run_shell", json!({"command": "touch b.txt"}));
    let (scratch, model) = scripted([write_a(), refused, say("Done.")].map(priced), json!({}));
    let mut provider = model.provider();
    provider["price"] = json!({"input": 2, "output": 100});
    scratch.configure(&model, json!({"providers": {"m": provider}}));

    let run = scratch.run(&["-p", "go", "--trust", "--permission-mode", "acceptEdits", "--output-format", "json"]);
    let mut result = run.exits(0).says("run_shell touch b.txt").json();

    assert!(result["duration_ms"].take().is_u64() && result["session_id"].take().is_string());
    let added = ["duration_api_ms", "uuid"].map(|field| result.as_object_mut().unwrap().remove(field).unwrap());
    assert!(added[0].is_u64() && added[1].is_string());
    assert!((result["total_cost_usd"].take().as_f64().unwrap() - 0.009).abs() < 1e-9);
    assert_eq!(result["modelUsage"].take()["scripted"]["inputTokens"], 3000);
    let own = result["cxagent"].as_object_mut().unwrap();
    assert_eq!([own.remove("proof"), own.remove("failedBefore")], [Some(json!("not_run")), Some(Value::Null)]);
    assert_eq!(
        result,
        json!({
            "type": "result", "subtype": "success", "is_error": false, "result": "Done.", "session_id": null,
            "num_turns": 3, "duration_ms": null, "total_cost_usd": null, "modelUsage": null,
            "usage": {"input_tokens": 3000, "output_tokens": 30, "cache_read_input_tokens": 0, "cache_creation_input_tokens": 0},
            "permission_denials": [{"tool_name": "run_shell", "tool_use_id": "call_2_0", "tool_input": {"command": "touch b.txt"}}],
            "cxagent": {
                "exitCode": 0, "warnings": [], "tokens": {"agent": 3030, "workers": 0}, "changedFiles": ["a.txt"],
                "verification": "unverified", "workers": [],
            },
        })
    );
    assert!(!scratch.exists("b.txt"));
}

#[test]
fn stream_json_has_init_messages_and_the_result_and_never_an_earlier_turn() {
    let (scratch, _model) = scripted([say("earlier"), write_a(), Reply { piece: 2, ..say("Done.") }], json!({}));
    scratch.run(&["-p", "first"]).exits(0);
    let flags = [BYPASS, "-c", "-p", "go", "--output-format", "stream-json", "--verbose", "--include-partial-messages"];
    let (pieces, lines): (Vec<Value>, Vec<Value>) =
        scratch.run(&flags).exits(0).json_lines().into_iter().partition(|line| line["type"] == "stream_event");

    let kinds: Vec<_> = lines.iter().map(|line| line["type"].as_str().unwrap()).collect();
    assert_eq!(kinds, ["system", "assistant", "user", "assistant", "result"]);
    assert!(lines.iter().all(|line| line["session_id"] == lines[0]["session_id"]));
    assert_eq!([&lines[0]["subtype"], &lines[0]["model"], &lines[0]["tools"][0]], ["init", "scripted", "read_file"]);
    let input = json!({"path": "a.txt", "content": "hello\n"});
    assert_eq!(
        lines[1]["message"]["content"],
        json!([{"type": "tool_use", "id": "call_2_0", "name": "write_file", "input": input}])
    );
    assert_eq!(lines[2]["message"]["content"][0]["tool_use_id"], "call_2_0");
    assert_eq!(pieces.iter().filter_map(|line| line["event"]["delta"]["text"].as_str()).collect::<String>(), "Done.");
    assert_eq!(
        [&pieces[0]["event"]["type"], &pieces.last().unwrap()["event"]["type"]],
        ["message_start", "message_stop"]
    );
}

#[test]
fn the_step_cap_exits_3_and_the_work_can_be_continued() {
    let (scratch, model) = scripted([write_a(), say("Done.")], json!({}));
    let result = scratch.run(&[BYPASS, "-p", "go", "--max-turns", "1", "--output-format", "json"]).exits(3).json();

    assert_eq!(
        [&result["subtype"], &result["is_error"], &result["num_turns"]],
        [&json!("error_max_turns"), &json!(true), &json!(1)]
    );
    assert_eq!(scratch.run(&["-c", "-p", "continue"]).exits(0).stdout, "Done.\n");
    assert!(model.request(1).extends(&model.request(0)));
}

#[test]
fn a_failed_request_exits_1_with_the_servers_words() {
    let (scratch, _model) = scripted([Reply::error(400, "no such model \x1b[2J")], json!({}));
    let run = scratch.run(&["-p", "go", "--output-format", "json"]).exits(1).says("no such model");

    assert_eq!(run.json()["subtype"], "error_during_execution");
    assert!(run.json()["errors"][0].as_str().unwrap().contains("no such model"));
    assert!(!run.stderr.contains('\x1b'));
}

#[test]
fn a_signal_closes_the_request_and_exits_with_its_code() {
    for (signal, code) in [(2, 130), (15, 143)] {
        let (scratch, model) = scripted([say("thinking").stalled(), say("back")], json!({}));
        let running = scratch.start(&["-p", "go", "--output-format", "json"]);
        model.request(0);
        running.signal(signal);

        assert_eq!(running.finish().exits(code).json()["cxagent"]["exitCode"], code);
        wait_until("the request to be closed", || model.hangups() == 1);
        scratch.run(&["-c", "-p", "again"]).exits(0);
        assert!(model.request(1).user_texts()[0].starts_with("go"));
    }
}

#[test]
fn verbose_shows_each_step_and_writes_the_log() {
    let (scratch, _model) = scripted([write_a(), call("read_file", json!({"path": "nope"})), say("Done.")], json!({}));
    scratch.run(&[BYPASS, "-p", "go", "--verbose"]).exits(0).says("✓ Write a.txt").says("✗ Read nope");
    assert!(scratch.read(scratch.data_folder().join("logs/cxagent.log")).contains("write_file"));
}

#[test]
fn a_closed_output_pipe_is_a_normal_end() {
    let (scratch, _model) = scripted([say("Done.")], json!({}));
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let status = scratch.command(&["-p", "go", "--output-format", "stream-json"]).stdout(writer).status().unwrap();
    assert_eq!(status.code(), Some(0));
}

#[test]
fn a_pipe_that_closes_stops_the_run() {
    let (scratch, _model) = scripted([say("Never ends.").stalled()], json!({}));
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let mut command = scratch.command(&["-p", "go", "--output-format", "stream-json"]);
    let mut child = command.stdout(writer).stderr(Stdio::piped()).spawn().unwrap();
    assert_eq!(wait_for("the run to stop", || child.try_wait().unwrap()).code(), Some(0));
    assert!(std::io::read_to_string(child.stderr.take().unwrap()).unwrap().contains("so the run was stopped"));
}

#[test]
fn a_signal_ends_a_run_whose_output_nobody_reads() {
    let long: String = (0..100_000).map(|number| format!("{number}\n")).collect();
    for format in ["stream-json", "json", "text"] {
        let (scratch, _model) = scripted([Reply { piece: 100_000, ..say(&long) }], json!({}));
        let mut child =
            scratch.command(&["-p", "go", "--output-format", format]).stdout(Stdio::piped()).spawn().unwrap();
        // This much is past the first line, so the long one has begun, and it is more than a pipe holds.
        child.stdout.as_mut().unwrap().read_exact(&mut [0; 20_000]).unwrap();
        kill_process(Pid::from_child(&child), Signal::TERM).unwrap();
        assert_eq!(wait_for("the run to end", || child.try_wait().unwrap()).code(), Some(143), "{format}");
    }
}

#[test]
fn a_required_proof_fails_a_change_that_has_none_and_passes_an_answer() {
    let (scratch, _model) = scripted([say("Nothing to do."), write_a(), say("Done.")], json!({}));
    let flags = [BYPASS, "-p", "go", "--require-proof", "--output-format", "json"];
    scratch.run(&flags).exits(0);
    let result = scratch.run(&flags).exits(4).says("The change is not proved").json();
    assert_eq!(
        json!([result["result"], result["is_error"], result["cxagent"]["proof"]]),
        json!(["Done.", true, "not_run"])
    );
}

#[test]
fn a_session_that_could_not_be_saved_is_not_offered_for_resuming() {
    let (scratch, _model) = scripted([say("Done.")], json!({}));
    scratch.write(scratch.data_folder().join("sessions"), "a file where the folder should be");
    let run = scratch.run(&["-p", "go"]).exits(1).says("sessions");
    assert!(!run.stderr.contains("To go on"), "{}", run.stderr);
}
