//! When a model is guided, and how its small requests suit each server.

use std::sync::Mutex;

use agent_core::{Message, Part, Role, ToolCall, ToolResult, lock};
use cxagent_providers::Kind;
use cxagent_testkit::http::Response;
use serde_json::{Value, json};

use crate::support::*;

fn llama(parameters: u64) -> Value {
    json!({ "data": [{ "id": "m", "owned_by": "llamacpp", "meta": { "n_params": parameters } }] })
}

/// A server that describes its model with `facts` on every route that could.
fn serving(kind: Kind, facts: Value, script: Vec<Response>) -> Wire {
    let script = Mutex::new(script);
    Wire::answering(kind, move |request| match request.path.as_str() {
        "/v1/models" | "/api/show" => Response::json(200, &facts),
        _ if is_a_choice(&request.body) => odds(&[(" create", 0.7), (" explain", 0.2), (" the", 0.1)]),
        _ => lock(&script).remove(0),
    })
    .with(|config| config.guided = None)
}

fn is_a_choice(body: &[u8]) -> bool {
    String::from_utf8_lossy(body).contains("You want me to")
}

/// The text says "explain", so that only the probabilities can lead to a change.
fn odds(tokens: &[(&str, f64)]) -> Response {
    let top: Vec<_> = tokens.iter().map(|(token, odds)| json!({ "token": token, "logprob": odds.ln() })).collect();
    let logprobs = json!({ "content": [{ "top_logprobs": top }] });
    let choice = json!({ "message": { "content": " explain" }, "logprobs": logprobs, "finish_reason": "length" });
    Response::json(200, &json!({ "choices": [choice] }))
}

fn ends(message: Value, finish: &str) -> Response {
    Response::json(200, &json!({ "choices": [{ "message": message, "finish_reason": finish }] }))
}

/// The content that the provider writes to a file that it has found missing.
async fn written(wire: &Wire) -> Value {
    let mut missing = ToolResult::new("1", "a.txt does not exist.");
    missing.is_error = true;
    missing.facts.not_found = true;
    let read = ToolCall::new("1", "read_file", json!({ "path": "d/a.txt" }));
    let messages = [
        Message::user("Create d/a.txt"),
        Message::new(Role::Assistant, vec![Part::Call(read)]),
        Message::new(Role::Tool, vec![Part::Result(missing)]),
    ];
    wire.provider.prepare().await;
    let reply = Message::new(Role::Assistant, wire.send(&messages).await.unwrap().parts);
    reply.calls().next().unwrap().arguments["content"].clone()
}

#[tokio::test]
async fn the_key_decides_and_else_the_size() {
    let through_openai =
        json!({ "data": [{ "id": "m", "owned_by": "library" }], "details": { "parameter_size": "1.5B" } });
    for (kind, facts, key, is_guided) in [
        (Kind::OpenAiCompatible, serde_json::from_slice(&recording("llama-models.json")).unwrap(), None, true),
        (Kind::OpenAiCompatible, llama(4_000_000_000), None, false),
        (Kind::OpenAiCompatible, llama(4_000_000_000), Some(true), true),
        (Kind::OpenAiCompatible, llama(1_000_000_000), Some(false), false),
        (Kind::OpenAiCompatible, llama(0), None, false),
        (Kind::OpenAiCompatible, json!("nonsense"), None, false),
        (Kind::OpenAiCompatible, through_openai, None, true),
        (Kind::Ollama, serde_json::from_slice(&recording("ollama-show.json")).unwrap(), None, true),
        (Kind::Ollama, json!({ "details": { "parameter_size": "30.5B" } }), None, false),
    ] {
        let wire = serving(kind, facts.clone(), Vec::new()).with(|config| config.guided = key);
        wire.provider.prepare().await;
        assert_eq!(wire.provider.info().guided, is_guided, "{facts} {key:?}");
    }
}

#[tokio::test]
async fn a_capable_model_gets_the_same_bytes_as_with_guidance_off() {
    let mut bodies = Vec::new();
    for key in [None, Some(false)] {
        let wire = serving(Kind::OpenAiCompatible, llama(8_000_000_000), vec![fine(Kind::OpenAiCompatible)]);
        let wire = wire.with(|config| config.guided = key);
        wire.provider.prepare().await;
        wire.reply().await;
        assert!(wire.last_body()["temperature"].is_null() && wire.last_body()["tools"].is_array());
        bodies.push(wire.requests().pop().unwrap().body);
    }
    assert_eq!(bodies[0], bodies[1]);
}

#[tokio::test]
async fn a_prefill_may_be_continued_repeated_or_ignored() {
    for content in ["  hi", "d/a.txt:\n```\n  hi", "  hi\n```\nDone.", "Here:\n```text\n  hi\n```"] {
        let wire = serving(Kind::OpenAiCompatible, llama(1), vec![ends(json!({ "content": content }), "stop")]);
        assert_eq!(written(&wire).await, "  hi\n", "{content}");
        let body = wire.last_body();
        assert_eq!(body["messages"][2], json!({ "role": "assistant", "content": "d/a.txt:\n```\n" }));
        assert_eq!((&body["stop"], &body["temperature"]), (&json!(["\n```"]), &json!(0)));
        assert_eq!(body["chat_template_kwargs"]["enable_thinking"], false);
    }
}

#[tokio::test]
async fn a_refused_prefill_is_left_out_and_a_model_that_must_think_gets_room() {
    let script = vec![
        refusal(400, "Assistant response prefill is incompatible with enable_thinking."),
        ends(json!({ "reasoning_content": "Hm" }), "length"),
        ends(json!({ "content": "```\nhi\n```" }), "stop"),
    ];
    let wire = serving(Kind::OpenAiCompatible, llama(1), script);
    assert_eq!(written(&wire).await, "hi\n");
    let body = wire.last_body();
    assert_eq!((&body["messages"][2], &body["stop"]), (&Value::Null, &Value::Null));
    assert!(body["max_tokens"].as_u64() > Some(4000));
}

#[tokio::test]
async fn llama_cpp_gets_a_grammar_for_a_choice_and_its_probabilities_decide() {
    let wire = serving(Kind::OpenAiCompatible, llama(1), vec![ends(json!({ "content": "hi" }), "stop")]);
    assert_eq!(written(&wire).await, "hi\n");
    let choice = wire.requests().into_iter().find(|request| is_a_choice(&request.body)).unwrap();
    let choice: Value = serde_json::from_slice(&choice.body).unwrap();
    assert_eq!((&choice["top_logprobs"], &choice["max_tokens"]), (&json!(20), &json!(1)));
    assert!(choice["grammar"].as_str().unwrap().contains(r#"("explain" | "run" | "#));
    assert!(wire.last_body()["grammar"].is_null() && wire.last_body()["logprobs"].is_null());
}

#[tokio::test]
async fn a_server_that_is_still_loading_is_waited_for_before_the_way_of_working_is_chosen() {
    let lists = Mutex::new(vec![refusal(503, "Loading model")]);
    let wire = Wire::answering(Kind::OpenAiCompatible, move |request| match request.path.as_str() {
        "/v1/models" => lock(&lists).pop().unwrap_or(Response::json(200, &llama(1))),
        _ if is_a_choice(&request.body) => odds(&[(" create", 1.0)]),
        _ => ends(json!({ "content": "hi" }), "stop"),
    });
    assert_eq!(written(&wire.with(|config| config.guided = None)).await, "hi\n");
}
