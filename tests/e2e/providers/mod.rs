//! Server and model quirks, as the whole program meets them. The wire itself is tested in `cxagent-providers`.

mod failing;
mod keys;
mod naming;
mod presets;
mod setup;

use cxagent_testkit::http::{Ending, Response, Server};
use cxagent_testkit::{Model, Reply, Scratch, call, say, together};
use serde_json::{Value, json};

use crate::{BYPASS, scratch, scripted};

const KEY: &str = "sk-test-0123456789";

fn write(path: &str) -> Reply {
    call("write_file", json!({ "path": path, "content": "é\n" }))
}

/// A Chat Completions reply with one call, exactly as given.
fn raw_call(id: Option<&str>, name: &str, arguments: &str, finish: &str) -> Reply {
    let delta = json!({ "tool_calls": [{ "id": id, "function": { "name": name, "arguments": arguments } }] });
    let event = json!({ "choices": [{ "delta": delta, "finish_reason": finish }] });
    Reply { raw: Some(Response::new(200, "text/event-stream", format!("data: {event}\n\n"))), ..Reply::default() }
}

/// A scratch home with no config, and these variables.
fn with_variables(variables: &[(&str, &str)]) -> Scratch {
    let mut scratch = scratch();
    variables.iter().for_each(|(name, value)| scratch.set_env(name, value));
    scratch
}

fn write_config(scratch: &Scratch, config: Value) {
    scratch.write(scratch.config_folder().join("config.json"), config.to_string());
}

/// A scratch home whose provider is `model` with these keys changed.
fn using(model: &Model, changes: Value) -> Scratch {
    let (scratch, mut provider) = (scratch(), model.provider());
    provider.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    scratch.configure(model, json!({ "providers": { "m": provider } }));
    scratch
}

#[test]
fn every_dialect_does_work_and_each_request_extends_the_last() {
    for kind in ["openai-compatible", "openai-responses", "anthropic", "ollama"] {
        let model = Model::new([together([write("a"), write("b")]), say("Done."), say("Still here.")]);
        // Cache breakpoints move with each request, and are no part of what is cached.
        let scratch = using(&model, json!({ "kind": kind, "cacheControl": false }));
        assert_eq!(scratch.run(&[BYPASS, "-p", "Write."]).exits(0).stdout, "Done.\n");
        assert_eq!([scratch.read("a"), scratch.read("b")], ["é\n", "é\n"]);
        assert_eq!(scratch.run(&[BYPASS, "-c", "-p", "And?"]).exits(0).stdout, "Still here.\n");
        assert!(model.requests().windows(2).all(|pair| pair[1].extends(&pair[0])), "{kind}");
    }
}

#[test]
fn a_conversation_moves_between_dialects() {
    let model = Model::new([
        raw_call(Some("functions.glob:0"), "glob", r#"{"pattern":"*"}"#, "stop"),
        say("One."),
        say("Two."),
    ]);
    let scratch = using(&model, json!({}));
    scratch.run(&[BYPASS, "-p", "Look."]).exits(0);
    let mut provider = model.provider();
    provider["kind"] = "anthropic".into();
    scratch.configure(&model, json!({ "providers": { "m": provider } }));
    scratch.run(&[BYPASS, "-c", "-p", "And?"]).exits(0);
    assert!(model.request(2).results().len() == 1 && !model.request(2).text().contains("functions.glob:0"));
}

#[test]
fn missing_and_repeated_ids_and_mistyped_arguments_still_work() {
    let read = |id, arguments| raw_call(id, "read_file", arguments, "stop");
    let script = [
        read(None, r#"{"path":"a","limit":"1"}"#),
        read(Some("x"), r#"{"path":"a","offset":"2"}"#),
        read(Some("x"), r#"{"path":"a","limit":"many"}"#),
        say("Done."),
    ];
    let (scratch, model) = scripted(script, json!({}));
    scratch.write("a", "first\nsecond\n");
    scratch.run(&[BYPASS, "-p", "Read."]).exits(0);
    let results = model.request(3).results();
    assert!(
        results[0].contains("first") && !results[0].contains("second") && results[1].contains("second"),
        "{results:?}"
    );
    assert!(results[2].contains("`limit`"), "{results:?}");
}

#[test]
fn a_call_cut_by_the_output_cap_writes_nothing() {
    let cut = raw_call(Some("x"), "write_file", r#"{"path":"a","content":"ha"#, "length");
    let (scratch, model) = scripted([cut, say("Understood.")], json!({}));
    scratch.run(&[BYPASS, "-p", "Write."]).exits(0);
    assert!(!scratch.exists("a") && model.request(1).last_result().contains("smaller pieces"));
}

#[test]
fn a_leaked_call_passes_the_gate_and_a_quoted_one_is_the_answer() {
    let markup = r#"<tool_call>{"name": "write_file", "arguments": {"path": "a", "content": "x"}}</tool_call>"#;
    let quoted = format!("Like so:\n```\n{markup}\n```");
    let (scratch, _model) =
        scripted([say(&quoted), say(markup), say("Refused."), say(markup), say("Done.")], json!({}));
    assert_eq!(scratch.run(&[BYPASS, "-p", "Explain."]).exits(0).stdout.trim(), quoted);
    let result = scratch.run(&["--trust", "--output-format", "json", "-p", "Write."]).json();
    assert!(result["permission_denials"][0]["tool_name"] == "write_file" && !scratch.exists("a"), "{result}");
    assert_eq!(scratch.run(&[BYPASS, "-p", "Write."]).exits(0).stdout, "Done.\n");
    assert_eq!(scratch.read("a"), "x");
}

#[test]
fn a_broken_reply_leaves_no_trace_and_an_empty_one_is_nudged_once() {
    let broken = Reply { text: "Half".into(), ending: Ending::Cut, ..write("a") };
    let (scratch, model) = scripted([broken, say(""), say("Done."), say(""), say("")], json!({}));
    assert_eq!(scratch.run(&[BYPASS, "-p", "Write."]).exits(0).stdout, "Done.\n");
    assert!(!scratch.exists("a") && !model.request(2).text().contains("Half"));
    scratch.run(&[BYPASS, "-p", "Again."]).exits(1);
    assert_eq!(model.requests().len(), 5);
}

#[test]
fn an_overflow_is_compacted_and_tried_again() {
    let model = Model::answering(|request| match (request.http.body.len(), request.results().len()) {
        _ if request.tools().is_empty() => say("A summary."),
        (30_000.., _) => Reply::error(500, "the request exceeds the available context size (8192 tokens)"),
        (_, done @ 0..3) if !request.text().contains("A summary.") => {
            call("read_file", json!({ "path": done.to_string() }))
        }
        _ => say("Done."),
    });
    let scratch = using(&model, json!({}));
    (0..3).for_each(|number| scratch.write(number.to_string(), "a line of a long file\n".repeat(400)));
    assert_eq!(scratch.run(&[BYPASS, "-p", "Read."]).exits(0).stdout, "Done.\n");
    assert_eq!(
        model
            .requests()
            .iter()
            .filter(|request| !request.tools().is_empty() && request.http.body.len() >= 30_000)
            .count(),
        1
    );
}

#[test]
fn an_output_cap_as_large_as_the_window_causes_no_compaction() {
    let model = Model::new([write("a"), write("b"), say("Done.")]);
    using(&model, json!({ "contextWindow": 8192, "maxOutputTokens": 8192 })).run(&[BYPASS, "-p", "Write."]).exits(0);
    assert!(model.request(2).extends(&model.request(0)) && model.request(2).body["max_tokens"] == 4096);
}

#[test]
fn a_proxy_is_used_but_never_for_loopback() {
    let (proxy, model) = (Model::new([say("By proxy.")]), Model::new([say("Directly.")]));
    for (changes, answer) in [(json!({}), "Directly.\n"), (json!({ "baseUrl": "http://model.invalid" }), "By proxy.\n")]
    {
        let mut scratch = using(&model, changes);
        scratch.set_env("HTTP_PROXY", &proxy.url());
        assert_eq!(scratch.run(&["-p", "Hello."]).exits(0).stdout, answer);
    }
    assert_eq!(proxy.request(0).http.path, "http://model.invalid/v1/chat/completions");
}

#[test]
fn a_key_that_the_server_echoes_is_in_no_output_and_no_file() {
    let model = Model::new([Reply::error(401, &format!("Incorrect API key: {KEY}"))]);
    let mut scratch = using(&model, json!({ "apiKey": "${THE_KEY}" }));
    scratch.set_env("THE_KEY", KEY);
    let run = scratch.run(&["--verbose", "--output-format", "stream-json", "-p", "Hello."]).exits(1);
    let (mut all, mut paths) = (run.stdout + &run.stderr, vec![scratch.home.clone()]);
    while let Some(path) = paths.pop() {
        match std::fs::read_dir(&path) {
            Ok(entries) => paths.extend(entries.map(|entry| entry.unwrap().path())),
            Err(_) => all += &String::from_utf8_lossy(&std::fs::read(path).unwrap()),
        }
    }
    assert!(all.contains("Incorrect API key: [hidden]") && !all.contains(KEY));
    assert_eq!(model.request(0).http.header("authorization"), Some(&*format!("Bearer {KEY}")));
}

#[test]
fn with_no_config_a_key_or_a_server_is_found_and_named() {
    let (mut scratch, model) = (scratch(), Model::new([say("Local."), say("Hosted.")]));
    let web_page = Server::start(|_| Response::new(200, "text/html", "<html>"));
    scratch.set_env("CXAGENT_DISCOVER", &web_page.url());
    scratch.run(&["-p", "Hello."]).exits(2).says("--mock");
    scratch.set_env("CXAGENT_DISCOVER", &format!("{},{}", web_page.url(), model.url()));
    scratch.run(&["-p", "Hello."]).exits(0).says(&model.url());
    assert!(scratch.run(&["--list-models"]).exits(0).stdout.contains("scripted"));
    scratch.set_env("ANTHROPIC_API_KEY", KEY);
    scratch.set_env("ANTHROPIC_BASE_URL", &model.url());
    scratch.run(&["-p", "Hello."]).exits(0).says("ANTHROPIC_API_KEY");
    assert_eq!(model.request(1).http.header("x-api-key"), Some(KEY));
}

#[test]
fn the_mock_says_what_it_is_and_really_reads() {
    let answer = scratch().run(&["--mock", "--trust", "-p", "Hello."]).exits(0).stdout;
    assert!(answer.contains("mock model") && answer.matches("really ran").count() == 2, "{answer}");
}
