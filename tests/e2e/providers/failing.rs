//! Another model after an outage, a limit on cost, and compaction before a price step.

use cxagent_testkit::terminal::Terminal;
use cxagent_testkit::{Model, Reply, call, say};
use serde_json::{Value, json};

use super::{KEY, using, write};
use crate::{BYPASS, scratch};

fn entry(model: &Model, more: Value) -> Value {
    let mut entry = model.provider();
    entry.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    entry
}

#[test]
fn an_outage_or_a_spent_quota_moves_the_turn_and_the_next_turn_tries_the_first_again() {
    for (failure, flags) in
        [(Reply::error(503, "Down"), &["--fallback-model", "b"][..]), (Reply::error(402, "Pay"), &[])]
    {
        let (first, second) = (Model::new([write("a"), failure, say("Back.")]), Model::new([write("b"), say("Done.")]));
        let scratch = scratch();
        let main = entry(&first, json!({ "maxRetries": 0, "fallback": if flags.is_empty() { "b" } else { "a" } }));
        let spare = entry(&second, json!({ "model": "spare", "kind": "anthropic", "fallback": "a" }));
        scratch.configure(&first, json!({ "providers": { "a": main, "b": spare }, "defaultProvider": "a" }));
        let result = scratch.run(&[flags, &[BYPASS, "--output-format", "json", "-p", "Go."]].concat()).exits(0).json();
        assert!(
            result["cxagent"]["warnings"].to_string().contains("a is unavailable, so this turn goes on with b"),
            "{result}"
        );
        assert!(result["modelUsage"]["spare"].is_object() && second.request(1).results().len() == 2);
        assert_eq!(scratch.run(&["-c", "-p", "And?"]).exits(0).stdout, "Back.\n");
    }
}

#[test]
fn a_wrong_key_or_request_is_not_passed_on_and_a_wrong_fallback_is_named_at_the_start() {
    let (first, second) =
        (Model::new([Reply::error(401, "Who?"), Reply::error(400, "What?"), say("Hi.")]), Model::new([]));
    let scratch = scratch();
    let providers = json!({ "a": first.provider(), "b": second.provider() });
    scratch.configure(&first, json!({ "providers": providers, "defaultProvider": "a", "fallback": "b" }));
    scratch.run(&["-p", "Go."]).exits(1).says("Who?");
    scratch.run(&["-p", "Go."]).exits(1).says("What?");
    scratch
        .run(&["--fallback-model", "nobody", "-p", "Go."])
        .exits(2)
        .says("The fallback model: No provider is named 'nobody'");
    scratch.run(&["--fallback-model", "groq", "-p", "Go."]).exits(0).says("The fallback groq cannot be used");
    assert!(second.requests().is_empty());
}

#[test]
fn a_budget_stops_the_run_at_its_cost_and_keeps_the_work() {
    let model = Model::answering(|request| Reply {
        input_tokens: Some(100_000),
        ..write(&request.results().len().to_string())
    });
    let scratch = using(&model, json!({ "price": { "input": 4 } }));
    let flags = [BYPASS, "--max-budget-usd", "1", "--output-format", "json", "-p", "Go."];
    let result = scratch.run(&flags).exits(3).json();
    assert_eq!(
        (&result["subtype"], &result["cxagent"]["cause"]),
        (&json!("error_max_budget_usd"), &json!("cost_limit"))
    );
    assert!(model.requests().len() == 3 && scratch.exists("2"));
    scratch.run(&[&["-c"], &flags[..]].concat()).exits(3);
    assert_eq!(model.requests().len(), 6);
    for wrong in ["0", "nan", "much"] {
        scratch.run(&["--max-budget-usd", wrong, "-p", "Go."]).exits(2).says("above 0");
    }
}

#[test]
fn an_unknown_price_is_shown_as_unknown_and_stops_a_run_with_a_budget() {
    let model = Model::new([write("a"), say("Hi.")]);
    let scratch = using(&model, json!({ "preset": "groq", "apiKey": KEY }));
    scratch.run(&[BYPASS, "--max-budget-usd", "1", "-p", "Go."]).exits(3).says("price is not known");
    let app = Terminal::start(&scratch, &["--trust", "Hello."]);
    app.resize(130, 40).shows("Hi.").shows("unknown");
}

#[test]
fn the_conversation_is_compacted_before_the_price_doubles() {
    let model = Model::answering(|request| match request.results().len() {
        _ if request.text().contains("[cxagent] Summarise") => say("A summary."),
        _ if request.text().contains("A summary.") => say("Compacted."),
        0 => call("glob", json!({ "pattern": "*" })),
        1 => Reply { input_tokens: Some(250_000), ..call("glob", json!({ "pattern": "a*" })) },
        _ => say("Not compacted."),
    });
    let run = |window: Value| {
        using(&model, json!({ "model": "gpt-6.1-sol", "contextWindow": window })).run(&[BYPASS, "-p", "Go."])
    };
    assert_eq!(run(Value::Null).exits(0).stdout, "Compacted.\n");
    assert_eq!(run(900_000.into()).exits(0).stdout, "Not compacted.\n");
}
