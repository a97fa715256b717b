//! What is known of a model: from the catalog, the server and the config, and what it costs.

use agent_core::Price;
use cxagent_providers::{Catalog, Kind, Preset};
use cxagent_testkit::http::Response;
use serde_json::{Value, json};

use crate::support::*;

/// In the shape of models.dev's `api.json`, and newer than any built-in table.
fn data() -> Value {
    let model = |more: Value| {
        let mut model = json!({
            "tool_call": true, "reasoning": true, "release_date": "2999-01-01",
            "modalities": { "input": ["text", "image"], "output": ["text"] },
            "limit": { "context": 500_000, "input": 400_000, "output": 100_000 },
            "reasoning_options": [{ "type": "effort", "values": ["none", "low", "max"] }],
            "cost": { "input": 2, "output": 10, "cache_read": 0.2, "cache_write": 2.5,
                      "tiers": [{ "input": 4, "output": 15, "tier": { "type": "context", "size": 200_000 } }] },
        });
        model.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        model
    };
    json!({ "openai": { "api": "http://elsewhere.invalid", "models": {
        "gpt-9": model(json!({})),
        "open-9": model(json!({ "open_weights": true })),
        "no-tools-9": model(json!({ "tool_call": false })),
        "bad\tid": model(json!({})),
        "broken-9": 7,
    } } })
}

fn catalog() -> Catalog {
    Catalog::with_table(&Catalog::table_from_models_dev(data().to_string().as_bytes()).unwrap()).unwrap()
}

fn serving(model: &str, listed: Value, usage: Value) -> Wire {
    let wire = Wire::answering(Kind::OpenAiCompatible, move |request| match &*request.path {
        "/v1/models" => Response::json(200, &json!({ "data": listed })),
        "/v1/chat/completions" => {
            sse([json!({ "choices": [{ "delta": { "content": "Hi" }, "finish_reason": "stop" }], "usage": usage })])
        }
        _ => refusal(404, "Not Found"),
    });
    wire.with(|config| (config.model, config.context_window, config.catalog) = (model.into(), None, catalog()))
}

#[test]
fn the_table_keeps_the_models_that_call_tools_and_no_address() {
    let ids: Vec<_> = catalog().models(Preset::named("openai").unwrap()).into_iter().map(|card| card.id).collect();
    assert_eq!(ids, ["gpt-9", "open-9"]);
    assert!(!Catalog::table_from_models_dev(data().to_string().as_bytes()).unwrap().contains("elsewhere"));
    for wrong in ["", "<html>", "[]", "{\"openai\": 3}"] {
        assert!(Catalog::table_from_models_dev(wrong.as_bytes()).is_err() && Catalog::with_table(wrong).is_err());
    }
}

#[test]
fn a_table_of_version_1_opens_and_one_older_than_the_program_is_not_used() {
    let table = |date| {
        format!("# cxagent model catalog, version 1, {date}\nxai\tg-1\t9000\t800\t1/2//3 5000:4/8\toff,on\tit\ncut\n")
    };
    let card = Catalog::with_table(&table("2999-01-01")).unwrap().find(Preset::named("xai"), "g-1").unwrap();
    assert_eq!(
        (card.window, card.max_output, card.levels.unwrap()),
        (Some(9000), Some(800), vec!["off".into(), "on".to_owned()])
    );
    assert_eq!(
        (card.price.unwrap().cached, card.price.unwrap().cache_write, card.price_tiers[0].0),
        (None, Some(3.0), 5000)
    );
    assert_eq!(Catalog::with_table(&table("2001-01-01")).unwrap(), Catalog::default());
}

#[test]
fn the_built_in_table_knows_the_default_model_of_every_service() {
    let services: Vec<_> = Preset::all().iter().filter(|preset| !preset.is_self_hosted()).collect();
    assert!(services.len() >= 25);
    // OpenRouter's default is no model, but a router between them.
    for preset in services.into_iter().filter(|preset| preset.name != "openrouter") {
        let card = Catalog::default().find(Some(preset), preset.default_model);
        assert!(card.is_some_and(|card| card.window.is_some()), "{}", preset.name);
    }
}

#[tokio::test]
async fn the_server_wins_over_the_catalog_and_the_config_over_both() {
    let facts = async |wire: Wire| {
        wire.provider.prepare().await;
        let info = wire.provider.info();
        (info.window, info.price.input, info.price_step, info.thinking_levels.join(" "))
    };
    let own_levels = || "off low max".to_owned();
    for id in ["gpt-9", "gpt-9-2030-01-01"] {
        assert_eq!(facts(serving(id, json!([]), json!({}))).await, (Some(400_000), 2.0, Some(200_000), own_levels()));
    }
    let listed = json!([{ "id": "gpt-9", "context_length": 9000, "pricing": { "prompt": "0.000003", "completion": "0.00001" } }]);
    assert_eq!(facts(serving("gpt-9", listed.clone(), json!({}))).await, (Some(9000), 3.0, None, own_levels()));
    let configured = serving("gpt-9", listed, json!({})).with(|config| {
        (config.context_window, config.price.input, config.thinking_levels) = (Some(5000), 7.0, vec!["low".into()]);
    });
    assert_eq!(facts(configured).await, (Some(5000), 7.0, None, "low".into()));
    // On a server of one's own, an open model has neither its maker's window nor its price.
    assert_eq!(facts(serving("open-9", json!([]), json!({}))).await, (None, 0.0, None, "off low medium high".into()));
}

#[tokio::test]
async fn a_reply_costs_what_the_server_says_or_else_what_its_tier_does() {
    let tokens = |input: u64, more: Value| {
        let mut usage = json!({ "prompt_tokens": input, "completion_tokens": 1000 });
        usage.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        usage
    };
    let cache = json!({ "prompt_tokens_details": { "cached_tokens": 50_000, "cache_write_tokens": 40_000 } });
    let beside = json!({ "total_tokens": 104_000, "completion_tokens_details": { "reasoning_tokens": 3000 } });
    let within = json!({ "total_tokens": 101_000, "completion_tokens_details": { "reasoning_tokens": 900 } });
    let own_key = json!({ "cost": 0.01, "is_byok": true, "cost_details": { "upstream_inference_cost": 0.2 } });
    for (usage, cost) in [
        (tokens(100_000, json!({})), 0.21),
        (tokens(300_000, json!({})), 1.215),
        (tokens(100_000, cache), 0.14),
        (tokens(100_000, beside), 0.24),
        (tokens(100_000, within), 0.21),
        (tokens(100_000, json!({ "cost": 0.5 })), 0.5),
        (tokens(100_000, json!({ "cost": -1 })), 0.21),
        (tokens(100_000, json!({ "cost_in_usd_ticks": 2_500_000_000u64 })), 0.25),
        (tokens(1, own_key), 0.21),
    ] {
        let counted = serving("gpt-9", json!([]), usage.clone()).reply().await.cost.unwrap();
        assert!((counted - cost).abs() < 1e-9, "{usage}: {counted}");
    }
    let free = serving("gpt-9", json!([]), tokens(9, json!({ "cost": 0.5 })));
    assert_eq!(
        free.with(|config| (config.price, config.has_price) = (Price::default(), true)).reply().await.cost,
        Some(0.0)
    );

    let usage = json!({ "input_tokens": 90, "output_tokens": 1, "cost": 0.5, "input_tokens_details": { "cache_write_tokens": 80 } });
    let done = sse([json!({ "type": "response.completed", "response": { "usage": usage } })]);
    let reply = Wire::new(Kind::OpenAiResponses, [done]).reply().await;
    assert_eq!((reply.usage.unwrap().cache_written, reply.cost), (80, Some(0.5)));
}

#[tokio::test]
async fn the_model_that_is_picked_writes_code_and_calls_tools() {
    let ids = |ids: &[&str]| ids.iter().zip(1..).map(|(id, created)| json!({ "id": id, "created": created })).collect();
    let groq =
        ids(&["whisper-large-v3", "canopylabs/orpheus-v1", "groq/compound", "allam-2-7b", "openai/gpt-oss-120b"]);
    let openai = ids(&[
        "gpt-6-sol",
        "gpt-6.1-sol",
        "gpt-6.1-luna",
        "gpt-realtime-3",
        "gpt-live-1",
        "gpt-image-3",
        "gpt-daybreak-red",
    ]);
    for (preset, listed, picked) in [
        ("groq", groq, "openai/gpt-oss-120b"),
        ("openai", openai, "gpt-6.1-sol"),
        ("xai", ids(&["grok-imagine-video", "grok-voice-1", "grok-2", "grok-4.6"]), "grok-4.6"),
        ("xai", ids(&[]), "grok-4.7"),
    ] {
        let wire = serving("", listed, json!({}));
        let wire = wire.with(|config| (config.preset, config.catalog) = (Preset::named(preset), Catalog::default()));
        wire.provider.prepare().await;
        assert_eq!(wire.provider.info().model, picked);
    }

    let local = Wire::answering(Kind::Ollama, |request| {
        let asked = String::from_utf8_lossy(&request.body);
        let studio =
            |id, kind, state| json!({ "id": id, "type": kind, "state": state, "owned_by": "organization_owner" });
        Response::json(
            200,
            &match &*request.path {
                "/api/tags" => {
                    json!({ "models": [{ "name": "big:cloud" }, { "name": "vectors" }, { "name": "chatty" }, { "name": "able" }] })
                }
                "/api/show" if asked.contains("vectors") => json!({ "capabilities": ["embedding"] }),
                "/api/show" if asked.contains("chatty") => json!({ "capabilities": ["completion"] }),
                "/api/show" => json!({ "capabilities": ["completion", "tools"] }),
                "/v1/models" => {
                    json!({ "data": (["v", "idle", "busy"].map(|id| json!({ "id": id, "owned_by": "organization_owner" }))) })
                }
                "/api/v0/models" => {
                    json!({ "data": [studio("v", "embeddings", "loaded"), studio("idle", "llm", "not-loaded"), studio("busy", "llm", "loaded")] })
                }
                _ => json!({}),
            },
        )
    });
    let mut wire = local;
    for (kind, picked) in [(Kind::Ollama, "able"), (Kind::OpenAiCompatible, "busy")] {
        wire = wire.with(|config| (config.kind, config.model) = (kind, String::new()));
        wire.provider.prepare().await;
        assert_eq!(wire.provider.info().model, picked);
    }
}

#[tokio::test]
async fn llama_cpp_as_a_router_is_asked_about_the_one_model() {
    let wire = Wire::answering(Kind::OpenAiCompatible, |request| {
        let entry = |id, status| json!({ "id": id, "owned_by": "llamacpp", "status": { "value": status } });
        Response::json(
            200,
            &match &*request.path {
                "/v1/models" => json!({ "data": [entry("a", "unloaded"), entry("org/b", "loaded")] }),
                "/props?model=org%2Fb" => json!({ "default_generation_settings": { "n_ctx": 16_384 } }),
                _ => json!({ "role": "router", "default_generation_settings": { "n_ctx": 0 } }),
            },
        )
    });
    let wire = wire.with(|config| (config.model, config.context_window) = (String::new(), None));
    wire.provider.prepare().await;
    assert_eq!((&*wire.provider.info().model, wire.provider.info().window), ("org/b", Some(16_384)));
}
