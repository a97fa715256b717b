//! Naming a model with no config, short names, the lists, and the catalog's refresh.

use cxagent_testkit::http::{Response, Server};
use cxagent_testkit::{Model, Reply, call, say};
use serde_json::{Value, json};

use super::{KEY, using, with_variables, write_config};
use crate::{BYPASS, scratch};

fn models_asked(model: &Model) -> Vec<Value> {
    model.requests().into_iter().map(|request| request.body["model"].clone()).collect()
}

#[test]
fn a_model_that_was_named_with_no_config_stays_with_the_session() {
    let model = Model::answering(|_| say("Hi."));
    for (variable, name) in [("GROQ_BASE_URL", "groq:x/y:z"), ("GROQ_BASE_URL", "x/y:z"), ("CXAGENT_DISCOVER", "x/y:z")]
    {
        let key = if variable == "GROQ_BASE_URL" { KEY } else { "" };
        let scratch = with_variables(&[(variable, &model.url()), ("GROQ_API_KEY", key)]);
        scratch.run(&["--model", name, "-p", "One."]).exits(0);
        scratch.run(&["-c", "-p", "Two."]).exits(0);
        scratch.run(&["-p", "Three."]).exits(0).says("uses scripted through");
    }
    assert_eq!(models_asked(&model), ["x/y:z", "x/y:z", "scripted"].repeat(3));
}

#[test]
fn a_preset_that_lacks_something_names_it_and_sends_nothing_elsewhere() {
    let model = Model::new([]);
    let scratch = with_variables(&[("CXAGENT_DISCOVER", &model.url())]);
    scratch
        .run(&["--model", "openrouter:x", "-p", "Hi."])
        .exits(2)
        .says("Set OPENROUTER_API_KEY, or run /login openrouter");
    scratch.run(&["--model", "bedrock", "-p", "Hi."]).exits(2).says("Set AWS_REGION");
    write_config(&scratch, json!({ "providers": { "a": { "preset": "grok" } } }));
    scratch.run(&["-p", "Hi."]).exits(2).says("Did you mean \"groq\"?");
    assert!(model.requests().is_empty());
}

#[test]
fn short_names_of_claude_stay_at_the_sessions_provider() {
    let claude = Model::answering(|request| match (request.body["model"].as_str().unwrap(), request.results().len()) {
        ("claude-sonnet-5", 0) => call("agent", json!({ "type": "quick", "prompt": "Look.", "description": "look" })),
        _ => say("Done."),
    });
    let scratch = using(&claude, json!({ "kind": "anthropic", "model": "claude-sonnet-5" }));
    scratch.write(".claude/agents/quick.md", "---\nmodel: haiku\n---\nBe quick.");
    scratch.run(&[BYPASS, "-p", "Go."]).exits(0);
    scratch.run(&["--model", "opus", "-p", "Go."]).exits(0);
    let asked = models_asked(&claude);
    assert!(
        asked[1].as_str().unwrap().starts_with("claude-haiku-")
            && asked[3].as_str().unwrap().starts_with("claude-opus-")
    );

    let own = Model::answering(|request| match request.results().len() {
        0 if request.tools().contains(&"agent".into()) => {
            call("agent", json!({ "type": "far", "prompt": "Look.", "description": "look" }))
        }
        _ => say("Done."),
    });
    let mut scratch = using(&own, json!({}));
    scratch.set_env("ANTHROPIC_API_KEY", KEY);
    scratch.set_env("ANTHROPIC_BASE_URL", &claude.url());
    scratch.run(&["--model", "opus", "-p", "Go."]).exits(2).says("modelAliases");
    for name in ["opus", "anthropic:opus"] {
        scratch.write(".claude/agents/far.md", format!("---\nmodel: {name}\n---\nGo far."));
        scratch.run(&[BYPASS, "-p", "Go."]).exits(0).says("uses the session's model");
    }
    assert_eq!(claude.requests().len(), 4);
    scratch.configure(&own, json!({ "modelAliases": { "opus": "m:large" } }));
    scratch.run(&[BYPASS, "--model", "opus", "-p", "Go."]).exits(0);
    assert_eq!(models_asked(&own).pop().unwrap(), "large");
}

#[test]
fn the_lists_have_every_model_of_each_provider_with_a_key() {
    let entry = json!({ "id": "lab/new", "context_length": 64_000, "pricing": { "prompt": "0.0000005", "completion": "0.000002" } });
    let router = Server::start(move |_| Response::json(200, &json!({ "data": [entry, { "id": "lab/embed" }] })));
    let down = Server::start(|_| Response::json(500, &json!({})));
    let (router_url, down_url) = (router.url(), down.url());
    let scratch = with_variables(&[
        ("OPENROUTER_API_KEY", KEY),
        ("OPENROUTER_BASE_URL", &router_url),
        ("CEREBRAS_API_KEY", KEY),
        ("CEREBRAS_BASE_URL", &down_url),
    ]);
    assert_eq!(
        scratch.run(&["--list-models", "LAB"]).exits(0).stdout,
        "openrouter:lab/new\tlab/new\topenai-compatible\t\t64000\t$0.50/$2\n"
    );
    let all = scratch.run(&["--list-models"]).exits(0).stdout;
    assert!(
        all.contains("cerebras:qwen-3.8-27b\tqwen-3.8-27b\topenai-compatible\t\t131") && !all.contains("groq"),
        "{all}"
    );
    assert!(scratch.run(&["-p", "/model"]).exits(0).stdout.contains("64,000 tokens · $0.50/$2"));
    let found = scratch.run(&["-p", "/models lab new"]).exits(0).stdout;
    assert!(found.contains("openrouter:lab/new") && !found.contains("cerebras"), "{found}");
}

#[test]
fn a_refresh_is_fetched_only_on_request_and_then_prices_the_run() {
    let facts = json!({ "tool_call": true, "release_date": "2999-01-01", "limit": { "context": 50_000 }, "cost": { "input": 3, "output": 0 } });
    let source = Server::start(move |request| match &*request.path {
        "/api.json" => Response::json(200, &json!({ "groq": { "models": { "new-1": facts } } })),
        _ => Response::new(200, "text/html", "<html>"),
    });
    let model = Model::answering(|_| Reply { input_tokens: Some(1000), ..say("Hi.") });
    let mut scratch = scratch();
    write_config(
        &scratch,
        json!({ "providers": { "g": { "preset": "groq", "model": "new-1", "baseUrl": model.url(), "apiKey": KEY } } }),
    );
    let cost = |scratch: &cxagent_testkit::Scratch| {
        scratch.run(&["--output-format", "json", "-p", "Hi."]).exits(0).json()["total_cost_usd"].as_f64()
    };
    scratch.set_env("CXAGENT_MODELS_URL", &format!("{}/api.json", source.url()));
    assert_eq!(cost(&scratch), Some(0.0));
    assert!(scratch.run(&["-p", "/models refresh"]).exits(0).stdout.contains("Fetched 1 model, as of 2999-01-01"));
    scratch.set_env("CXAGENT_MODELS_URL", &source.url());
    scratch.run(&["-p", "/models refresh"]).exits(2).says("The present one is kept.");
    assert_eq!(cost(&scratch), Some(0.003));
    scratch.write(scratch.data_folder().join("models.tsv"), "damaged");
    scratch.run(&["-p", "Hi."]).exits(0).says("/models refresh replaces it");
}
