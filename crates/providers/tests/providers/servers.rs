//! What is asked of a server: its models, its window, its slots, and whether it is there at all.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use agent_core::{Message, Request};
use cxagent_providers::{Kind, connect, discover, discover_first, list_models};
use cxagent_testkit::http::{Ending, Response};
use serde_json::{Value, json};

use crate::support::*;

fn serving(kind: Kind, routes: Vec<(&'static str, Value)>) -> Wire {
    let wire = Wire::answering(kind, move |request| match routes.iter().find(|(path, _)| *path == request.path) {
        Some((_, answer)) => Response::json(200, answer),
        None if request.method == "POST" => fine(kind),
        None => refusal(404, "Not Found"),
    });
    wire.with(|config| (config.model, config.context_window) = (String::new(), None))
}

fn recorded(name: &str) -> Value {
    serde_json::from_slice(&recording(name)).unwrap()
}

fn llama() -> Wire {
    let mut models = recorded("llama-models.json");
    models["data"][0]["meta"] = json!({ "n_ctx_train": 131_072 });
    serving(
        Kind::OpenAiCompatible,
        vec![("/v1/models", models.clone()), ("/api/tags", models), ("/props", recorded("llama-props.json"))],
    )
}

fn ollama(shown: Value) -> Wire {
    serving(Kind::Ollama, vec![("/api/tags", recorded("ollama-tags.json")), ("/api/show", shown)])
}

fn studio() -> Wire {
    let listed = json!({ "data": [{ "id": "text-embedding-1", "owned_by": "organization_owner" }, { "id": "qwen" }] });
    let detailed = json!({ "data": [{ "id": "qwen", "max_context_length": 131_072, "loaded_context_length": 4096 }] });
    serving(Kind::OpenAiCompatible, vec![("/v1/models", listed), ("/api/v0/models", detailed)])
}

#[tokio::test]
async fn the_model_and_its_loaded_window_are_asked_for_once() {
    let listing = |kind, list| serving(kind, vec![("/v1/models", json!({ "data": list }))]);
    let large =
        |parameters| ollama(json!({ "model_info": { "qwen.context_length": 262_144 }, "parameters": parameters }));
    let gpts =
        json!([{ "id": "gpt-8", "created": 1 }, { "id": "gpt-9", "created": 2 }, { "id": "gpt-9-mini", "created": 3 }]);
    for (wire, model, window) in [
        (llama(), "SmolLM2-135M-Instruct", Some(8192)),
        (studio(), "qwen", Some(4096)),
        (ollama(recorded("ollama-show.json")), "smollm2-local:latest", Some(8192)),
        (large(""), "smollm2-local:latest", Some(32_768)),
        (large("stop x\nnum_ctx    65536"), "smollm2-local:latest", Some(65_536)),
        (listing(Kind::OpenAiCompatible, json!([{ "id": "v", "max_model_len": 5000 }])), "v", Some(5000)),
        (
            listing(
                Kind::Anthropic,
                json!([{ "id": "claude-opus" }, { "id": "claude-sonnet", "max_input_tokens": 7000 }]),
            ),
            "claude-sonnet",
            Some(7000),
        ),
        (listing(Kind::OpenAiResponses, gpts), "gpt-9", None),
    ] {
        wire.provider.prepare().await;
        let (info, asked) = (wire.provider.info(), wire.requests().len());
        assert_eq!((info.model.as_str(), info.window), (model, window));
        wire.provider.prepare().await;
        wire.reply().await;
        assert_eq!((wire.requests().len(), &wire.last_body()["model"]), (asked + 1, &json!(model)));
        if wire.config.kind == Kind::Ollama {
            assert_eq!(wire.last_body()["options"]["num_ctx"].as_u64(), window);
        }
    }
}

#[tokio::test]
async fn nothing_is_asked_that_the_config_answers() {
    let wire = Wire::chat([spelt("Yes.", "stop")]);
    let wire = wire.with(|config| (config.warm_up, config.max_thinking_tokens) = (Some(false), Some(0)));
    wire.provider.prepare().await;
    wire.reply().await;
    assert_eq!(wire.requests().len(), 1);
}

#[tokio::test]
async fn a_server_that_is_still_loading_is_asked_again() {
    let loaded = Arc::new(AtomicBool::new(false));
    let is_loaded = loaded.clone();
    let wire = Wire::answering(Kind::OpenAiCompatible, move |_| match is_loaded.load(Ordering::SeqCst) {
        true => Response::json(200, &recorded("llama-models.json")),
        false => refusal(503, "Loading model"),
    });
    let wire = wire.with(|config| config.context_window = None);
    wire.provider.prepare().await;
    assert_eq!(wire.provider.info().window, None);
    loaded.store(true, Ordering::SeqCst);
    wire.provider.prepare().await;
    assert_eq!(wire.provider.info().window, Some(8192));
}

#[tokio::test]
async fn models_are_listed_and_an_empty_server_says_so() {
    assert_eq!(list_models(&studio().config).await.unwrap(), ["text-embedding-1", "qwen"]);
    assert_eq!(list_models(&ollama(json!({})).config).await.unwrap(), ["smollm2-local:latest"]);
    assert!(
        serving(Kind::Ollama, vec![("/api/tags", json!({ "models": null }))]).error().await.contains("lists no model")
    );
}

#[tokio::test]
async fn requests_to_one_endpoint_share_its_slots() {
    for (configured, reported, cap) in [(Some(2), json!(1), 2), (None, json!(1), 1), (None, Value::Null, 8)] {
        let wire = Wire::answering(Kind::OpenAiCompatible, move |request| match &*request.method {
            "POST" => Response { ending: Ending::Stall, ..sse([]) },
            _ => Response::json(200, &json!({ "total_slots": reported })),
        });
        let mut other = wire.config.clone();
        (other.base_url, other.max_concurrent) = (Some(format!("{}/v1/", wire.server.url())), configured);
        let providers = [wire.provider.clone(), connect("other", &other).unwrap()];
        let start = |number: usize| {
            let provider = providers[number % 2].clone();
            tokio::spawn(async move {
                provider.complete(Request::new("", &[Message::user(format!("n{number}."))]), &|_| {}).await
            })
        };
        let running: Vec<_> = (0..cap + 2).map(start).collect();
        let has_come = |number| {
            wire.requests()
                .iter()
                .any(|request| String::from_utf8_lossy(&request.body).contains(&format!("n{number}.")))
        };
        until(|| (0..cap).all(has_come)).await;
        // The request that gives up below is also the one that asks the server for its slots.
        until(|| providers[0].info().slots == Some(cap).filter(|cap| *cap != 8)).await;
        // The first in the queue gives up. Had it been sent, it would have come before the one behind it.
        running[cap].abort();
        running[0].abort();
        until(|| has_come(cap + 1)).await;
        assert!(!has_come(cap), "with a cap of {cap}");
        let [one, other] = providers.each_ref().map(|provider| provider.info());
        assert_eq!((one.endpoint, one.slots), (other.endpoint, Some(cap).filter(|cap| *cap != 8)));
    }
}

#[tokio::test]
async fn keys_come_first_and_then_the_servers_that_answer() {
    let (web_page, servers) = (Wire::chat([body("<html>")]), [llama(), ollama(json!({})), studio()]);
    let urls = [&web_page].into_iter().chain(&servers).map(|wire| wire.server.url()).collect::<Vec<_>>().join(", ");
    let env = |key: &'static str| {
        let urls = urls.clone();
        move |name: &str| match name {
            "CXAGENT_DISCOVER" => Some(urls.clone()),
            "ANTHROPIC_API_KEY" => Some(" ".to_owned()),
            "OPENAI_API_KEY" => Some(key.to_owned()),
            _ => None,
        }
    };
    let first = discover_first(&env("sk-1")).await.unwrap();
    assert_eq!((&*first.source, first.config.api_key.as_deref()), ("the key in OPENAI_API_KEY", Some("sk-1")));
    assert!(servers[0].requests().is_empty());

    let found = discover(&env("sk-1")).await;
    let found: Vec<_> = found.iter().map(|found| (&*found.name, found.config.kind, &*found.config.model)).collect();
    let expected = [
        ("openai", Kind::OpenAiResponses, ""),
        ("llama.cpp", Kind::OpenAiCompatible, "SmolLM2-135M-Instruct"),
        ("ollama", Kind::Ollama, "smollm2-local:latest"),
        ("lmstudio", Kind::OpenAiCompatible, "qwen"),
    ];
    assert_eq!(found, expected);
    assert!(servers[0].requests().iter().all(|request| request.header("authorization").is_none()));
    assert_eq!(discover_first(&env("")).await.unwrap().source, format!("llama.cpp at {}", servers[0].server.url()));
    assert_eq!(discover(&|name| (name == "CXAGENT_DISCOVER").then(String::new)).await, []);
}
