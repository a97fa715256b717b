//! Claude's thinking, output cap and caching, which differ from model to model.

use agent_core::Message;
use cxagent_providers::{Kind, Preset};
use serde_json::{Value, json};

use crate::support::*;

fn claude(wire: Wire, model: &str, thinking: Option<&str>) -> Wire {
    wire.with(|config| {
        (config.model, config.thinking, config.context_window) = (model.into(), thinking.map(String::from), None);
    })
}

#[tokio::test]
async fn each_model_gets_the_thinking_setting_that_it_takes() {
    let shown = json!({ "type": "adaptive", "display": "summarized" });
    for (model, level, thinking, effort) in [
        ("claude-sonnet-5", None, shown.clone(), None),
        ("claude-sonnet-5", Some("max"), shown.clone(), Some("max")),
        ("claude-sonnet-5", Some("off"), json!({ "type": "disabled" }), None),
        ("claude-sonnet-5-5", Some("off"), json!({ "type": "between_tools" }), None),
        ("claude-opus-5-5", Some("off"), shown, Some("low")),
        ("claude-sonnet-4-6", None, Value::Null, None),
        ("claude-sonnet-4-6", Some("low"), json!({ "type": "adaptive" }), Some("low")),
        ("claude-haiku-4-5", Some("low"), json!({ "type": "enabled", "budget_tokens": 2048 }), None),
    ] {
        let wire = claude(Wire::new(Kind::Anthropic, [fine(Kind::Anthropic)]), model, level);
        wire.reply().await;
        let body = wire.last_body();
        assert_eq!((&body["thinking"], body["output_config"]["effort"].as_str()), (&thinking, effort), "{model}");
        assert_eq!(body["max_tokens"], if model.contains("haiku") { 64_000 } else { 128_000 });
        assert_eq!(body["tools"][0]["eager_input_streaming"], true);
    }
}

#[tokio::test]
async fn a_model_that_refuses_to_stop_thinking_thinks_little_and_the_user_is_told() {
    let refused = |kind| refusal(400, &format!("\"thinking.type.{kind}\" is not supported for this model."));
    let script = [refused("disabled"), refused("between_tools"), fine(Kind::Anthropic)];
    let wire = claude(Wire::new(Kind::Anthropic, script), "claude-haiku-9", Some("off"));
    wire.reply().await;
    assert_eq!(wire.last_body()["output_config"]["effort"], "low");
    assert!(matches!(&*wire.warnings(), [only] if only.contains("cannot turn thinking off")));
}

#[tokio::test]
async fn a_changed_prefix_costs_only_the_thinking_that_the_server_drops() {
    let wire = Wire::answering(Kind::Anthropic, |request| {
        let body = String::from_utf8_lossy(&request.body);
        let drops = body.contains("drop_block")
            && request.header("anthropic-beta") == Some("thinking-binding-controls-2026-08-01");
        if body.contains("SIGNED") && !drops {
            let advice =
                "Remove the block, or set `thinking.block_binding.prefix_mismatch_behavior` to \"drop_block\".";
            return refusal(400, &format!("messages.1.content.0: Invalid `signature` in `thinking` block. {advice}"));
        }
        let call = json!({ "type": "tool_use", "id": "t", "name": "read_file", "input": {} });
        sse([
            json!({ "type": "message", "content": [{ "type": "thinking", "thinking": "Hm.", "signature": "SIGNED" }, call] }),
        ])
    });
    let (body, _) = claude(wire, "claude-sonnet-5-5", None).round_trip().await;
    assert_eq!(body["messages"][1]["content"][0]["signature"], "SIGNED");
}

#[tokio::test]
async fn claude_behind_a_router_is_cached_unless_the_config_says_no() {
    for (model, setting, marks) in
        [("anthropic/claude-sonnet-5", None, 2), ("anthropic/claude-sonnet-5", Some(false), 0), ("z-ai/glm-5", None, 0)]
    {
        let wire = claude(Wire::chat([spelt("Hi", "stop")]), model, None);
        let wire = wire.with(|config| (config.preset, config.cache_control) = (Preset::named("openrouter"), setting));
        wire.send(&[Message::user("Go.")]).await.unwrap();
        assert_eq!(wire.last_body().to_string().matches("ephemeral").count(), marks, "{model}");
    }
}
