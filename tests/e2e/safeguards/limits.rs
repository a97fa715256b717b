use cxagent_testkit::terminal::{Terminal, keys};
use cxagent_testkit::{Reply, call, say, together};
use serde_json::json;

use super::{has, last_told, run, shell, write};
use crate::scripted;

/// A step that uses a little over this many tokens.
fn step(number: usize, tokens: u64) -> Reply {
    Reply { input_tokens: Some(tokens), ..shell(&format!("echo {number}")) }
}

#[test]
fn one_reply_cannot_get_past_the_calls_and_the_work_is_resumable() {
    let many = together((0..200).map(|number| write(&format!("{number}.txt"), "a")));
    let (scratch, model) = scripted([many, write("3.txt", "a"), say("Done.")], json!({"limits": {"toolCalls": 3}}));
    let result = run(&scratch, &[]).exits(3).says("3 tool calls (limits.toolCalls)").json();
    assert_eq!(scratch.work.read_dir().unwrap().count(), 3);
    assert_eq!(result["permission_denials"], json!([]));
    run(&scratch, &["-c"]).exits(0);
    has(&model.request(1).last_result(), "was not run");
    assert!(scratch.exists("3.txt"));
}

#[test]
fn a_turn_may_use_all_its_calls_and_still_answer() {
    let (scratch, _model) = scripted([step(1, 1), say("Done.")], json!({"limits": {"toolCalls": 1}}));
    run(&scratch, &[]).exits(0);
}

#[test]
fn a_workers_calls_and_tokens_count() {
    for (limits, key) in [(json!({"toolCalls": 2}), "toolCalls"), (json!({"hardTokens": 50_000}), "hardTokens")] {
        let script = [call("agent", json!({"prompt": "Count."})), step(1, 30_000), step(2, 30_000), say("Never.")];
        let (scratch, model) = scripted(script, json!({"limits": limits}));
        run(&scratch, &[]).exits(3).says(key);
        assert_eq!(model.requests().len(), 3);
    }
}

#[test]
fn past_the_soft_limit_the_model_is_told_once_and_has_a_few_steps() {
    let limits = json!({"limits": {"softTokens": 10_000}});
    let (scratch, model) = scripted([step(0, 6000), step(1, 6000), say("Half done.")], limits.clone());
    run(&scratch, &[]).exits(0).says("told to wrap up");
    assert!(!model.request(1).text().contains("Wrap up"));
    has(&last_told(&model.request(2)), "Wrap up");

    let (scratch, model) = scripted((0..20).map(|number| step(number, 11_000)), limits);
    run(&scratch, &[]).exits(3).says("10,000 tokens (limits.softTokens)");
    assert_eq!((model.requests().len(), model.request(5).text().matches("Wrap up").count()), (6, 1));
}

#[test]
fn the_model_can_see_its_use() {
    let script = [Reply { input_tokens: Some(5000), ..call("check_token_usage", json!({})) }, say("Fine.")];
    let (scratch, model) = scripted(script, json!({"limits": {"hardTokens": 90_000, "toolCalls": 7}}));
    run(&scratch, &[]).exits(0);
    for part in ["included: 5,0", "Soft limit: none", "Hard limit: 90,000 (84,9", "Tool calls: 1 of 7"] {
        has(&model.request(1).last_result(), part);
    }
}

#[test]
fn a_limit_out_of_range_is_refused_in_the_config_and_in_settings() {
    let (scratch, model) = scripted([], json!({"limits": {"toolMinutes": 61}}));
    run(&scratch, &[]).exits(2).says("limits.toolMinutes: This must be a whole number from 1 to 60.");
    scratch.configure(&model, json!({}));
    scratch.run(&["-p", "/settings limits.toolCalls 501"]).exits(2).says("from 1 to 500");
    assert!(!scratch.read(scratch.config_folder().join("config.json")).contains("toolCalls"));
}

#[test]
fn the_app_asks_at_the_soft_limit_and_a_new_setting_holds_at_once() {
    let script = [step(0, 11_000), step(1, 100), step(2, 11_000), step(3, 1), step(4, 1)];
    let (scratch, model) = scripted(script, json!({"limits": {"softTokens": 10_000}}));
    let app = Terminal::start(&scratch, &["--trust"]);
    app.shows("accept-edits").enter("Count.").asks("limits.softTokens is 10,000").press(keys::DOWN).press(keys::ENTER);
    app.asks("has used 22,")
        .press(&keys::DOWN.repeat(2))
        .press(keys::ENTER)
        .shows("Reached the limit of 10,000 tokens");
    assert!(!model.request(2).text().contains("Wrap up"));

    app.enter("/settings limits.toolCalls 1").shows("Saved “Tool calls per turn”.");
    app.enter("More.").shows("Reached the limit of 1 tool call");
}
