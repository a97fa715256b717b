//! What only a server that runs the model itself gets: prompts ahead of time, and a cap on thinking.

use std::sync::{Arc, Mutex, mpsc};

use agent_core::{Message, Request, lock};
use cxagent_providers::{Kind, connect};
use cxagent_testkit::http::{Ending, Response};
use serde_json::{Value, json};

use crate::support::*;

fn list(owner: &str) -> Value {
    json!({ "data": [{ "id": "m", "owned_by": owner }] })
}

async fn llama(answer: impl Fn(Value) -> Response + Send + Sync + 'static) -> Wire {
    let wire = Wire::answering(Kind::OpenAiCompatible, move |request| match request.path.as_str() {
        "/v1/chat/completions" => answer(serde_json::from_slice(&request.body).unwrap()),
        _ => Response::json(200, &list("llamacpp")),
    });
    wire.provider.prepare().await;
    wire
}

fn stalled(mut response: Response) -> Response {
    response.ending = Ending::Stall;
    response
}

fn posts(wire: &Wire) -> usize {
    wire.requests().iter().filter(|request| !request.body.is_empty()).count()
}

#[tokio::test]
async fn only_a_server_that_says_that_it_runs_the_model_is_warmed_up() {
    let ollama: Value = serde_json::from_slice(&recording("ollama-show.json")).unwrap();
    let mut cloud = ollama.clone();
    cloud["remote_host"] = "https://ollama.com:443".into();
    let mut studio = list("organization_owner");
    studio["data"][0]["compatibility_type"] = "gguf".into();
    for (kind, facts, key, warms_up) in [
        (Kind::OpenAiCompatible, list("llamacpp"), None, true),
        (Kind::OpenAiCompatible, list("llamacpp"), Some(false), false),
        (Kind::OpenAiCompatible, list("openai"), Some(true), false),
        (Kind::OpenAiCompatible, list("organization_owner"), None, false),
        (Kind::OpenAiCompatible, studio, None, true),
        (Kind::Ollama, ollama, None, true),
        (Kind::Ollama, cloud, None, false),
    ] {
        let said = facts.clone();
        let wire = Wire::answering(kind, move |_| Response::json(200, &said)).with(|config| config.warm_up = key);
        wire.provider.prepare().await;
        let asked = posts(&wire);
        wire.provider.warm_up(Request::new("Be brief.", &[])).await;
        assert_eq!((wire.provider.info().warms_up, posts(&wire) > asked), (warms_up, warms_up), "{facts} {key:?}");
    }
}

#[tokio::test]
async fn the_request_that_extends_a_warm_up_follows_it_and_does_not_end_it() {
    let (release, released) = mpsc::channel::<()>();
    let (released, order) = (Mutex::new(released), Arc::new(Mutex::new(Vec::new())));
    let seen = order.clone();
    let wire = llama(move |body| {
        if body["max_tokens"] == 1 {
            lock(&released).recv().unwrap();
        }
        lock(&seen).push(body["messages"][1]["content"].clone());
        fine(Kind::OpenAiCompatible)
    });
    let wire = wire.await;
    let real = async {
        until(|| posts(&wire) == 1).await;
        let messages = [Message::user("Go.")];
        let sent = wire.provider.complete(Request::new("Be brief.", &messages), &|_| {});
        tokio::join!(sent, async { release.send(()).unwrap() }).0.unwrap();
    };
    tokio::join!(wire.provider.warm_up(Request::new("Be brief.", &[])), real);
    assert_eq!(*lock(&order), [".", "Go."]);
    assert_eq!(wire.server.hangups(), 0);
}

#[tokio::test]
async fn any_other_request_ends_a_warm_up_also_from_a_provider_that_shares_only_the_folder() {
    let folder = tempfile::tempdir().unwrap();
    for is_elsewhere in [false, true] {
        let wire = llama(|_| stalled(body(""))).await.with(|config| config.local.folder = Some(folder.path().into()));
        let other = connect("other", &wire.config).unwrap();
        tokio::join!(wire.provider.prepare(), other.prepare());
        let interruption = async {
            until(|| posts(&wire) == 1).await;
            if is_elsewhere {
                let files = std::fs::read_dir(folder.path().join("in-use")).unwrap();
                let files: Vec<_> = files.map(|file| std::fs::File::open(file.unwrap().path()).unwrap()).collect();
                files.iter().for_each(|file| file.lock_shared().unwrap());
                std::future::pending::<()>().await;
            }
            other.complete(Request::new("Another role.", &[Message::user("Go.")]), &|_| {}).await
        };
        tokio::select! {
            () = wire.provider.warm_up(Request::new("Be brief.", &[])) => {}
            _ = interruption => panic!("the stalled request ended"),
        }
        until(|| wire.server.hangups() > 0).await;
    }
}

#[tokio::test]
async fn thinking_that_passes_the_cap_is_dropped_and_the_model_answers_from_its_end() {
    for field in ["reasoning_content", "content"] {
        let wire = llama(move |body| {
            if body["chat_template_kwargs"]["enable_thinking"] == false {
                return spelt("Four.", "stop");
            }
            let thoughts = (0..200).map(|n| format!("{}Step {n}. ", if n == 0 { "<think>" } else { "" }));
            stalled(sse(thoughts.map(|thought| chunk(json!({ field: thought })))))
        });
        let wire = wire.await.with(|config| config.max_thinking_tokens = Some(100));
        wire.provider.prepare().await;
        assert_eq!(wire.reply().await.text(), "Four.");
        let body = wire.last_body();
        assert_eq!(body["thinking_budget_tokens"], 100);
        let last_word = body["messages"][1]["content"].as_str().unwrap();
        assert!(last_word.contains("You have thought enough") && last_word.contains("Step 40."), "{last_word}");
    }
}

#[tokio::test]
async fn the_cap_is_a_share_of_the_window_and_can_be_lifted() {
    for (window, key, cap) in [(8000, None, json!(2000)), (100_000, None, json!(8192)), (8000, Some(0), Value::Null)] {
        let wire = llama(|_| fine(Kind::OpenAiCompatible)).await;
        let wire = wire.with(|config| (config.context_window, config.max_thinking_tokens) = (Some(window), key));
        wire.provider.prepare().await;
        wire.reply().await;
        assert_eq!(wire.last_body()["thinking_budget_tokens"], cap);
    }
}

#[tokio::test]
async fn a_model_that_cannot_stop_thinking_gets_to_its_answer_in_the_end() {
    let wire = llama(|body| {
        let thoughts = (0..200).map(|n| json!({ "reasoning_content": format!("Step {n}. ") }));
        if body["thinking_budget_tokens"].is_null() {
            return chat(thoughts.chain([json!({ "content": "Four." })]), "stop");
        }
        stalled(sse(thoughts.map(chunk)))
    });
    let wire = wire.await.with(|config| config.max_thinking_tokens = Some(100));
    wire.provider.prepare().await;
    assert_eq!((wire.reply().await.text().as_str(), posts(&wire)), ("Four.", 3));
}
