//! Anthropic Messages.

use agent_core::StopReason;
use serde_json::{Value, json};

use super::{Dialect, Json, ModelList, Options, Route, end_with, stop_reason};
use crate::catalog::claude;
use crate::failure::Failure;
use crate::prompt::{AssistantPart, Content, Prompt, Turn, is_legal_name, wire_name};
use crate::reply::{Draft, Fragment};
use crate::{items_in, text_in};

const SMALLEST_BUDGET: u64 = 1024;

pub(super) const DIALECT: Dialect = Dialect {
    name: "anthropic",
    default_base_url: "https://api.anthropic.com",
    route: Route::Versioned("messages"),
    key_header: ("x-api-key", ""),
    headers: &[("anthropic-version", "2023-06-01")],
    model_list: ModelList::OpenAi,
    write_head,
    write_turns,
    read,
    takes_call_id: is_legal_name,
    default_output_cap: Some(32_000),
    default_window: None,
    marks_cache: true,
    takes_cache_key: false,
    may_take_prefill: false,
};

fn write_head(json: &mut Json, prompt: &Prompt<'_>, options: &Options<'_>) {
    if options.has_model_in_path() {
        json.field("anthropic_version", "vertex-2023-10-16").field("stream", true);
    } else {
        options.write_model(json);
    }
    json.optional("max_tokens", options.output_cap);
    write_thinking(json, options);
    // Otherwise a call's arguments come in one piece, after minutes of silence if they are a long file.
    let is_eager = claude::version(options.model).is_some() && options.quirks.allows("eager_input_streaming");
    super::write_tools(json, &prompt.tools, |json, tool| {
        super::describe(json, tool, "input_schema");
        json.optional("eager_input_streaming", is_eager.then_some(true));
    });
    if !prompt.system.is_empty() {
        json.key("system").array(|json| write_text(json, &prompt.system, options.breakpoint(true)));
    }
    json.key("messages").open_array();
}

fn write_turns(json: &mut Json, prompt: Prompt<'_>, options: &Options<'_>) {
    // Results and the user's next words are one message here.
    let is_ours = |turn: &Turn<'_>| !matches!(turn, Turn::Assistant(_));
    let messages: Vec<_> = prompt.turns.chunk_by(|a, b| is_ours(a) && is_ours(b)).collect();
    for (index, turns) in messages.iter().enumerate() {
        // The last message writes the cache. The one that ended the request before reads it, however many
        // blocks have come since.
        let is_cached = prompt.has_the_end && index + 3 >= messages.len();
        json.tagged("role", if is_ours(&turns[0]) { "user" } else { "assistant" }, |json| {
            json.key("content").array(|json| {
                for (index, turn) in turns.iter().enumerate() {
                    write_turn(json, turn, options, is_cached && index + 1 == turns.len());
                }
            })
        });
    }
}

fn write_thinking(json: &mut Json, options: &Options<'_>) {
    let allows = |field| options.quirks.allows(field);
    let version = claude::version(options.model);
    // From version 5 on Claude thinks unasked, and shows nothing of it unless it is told to.
    let by_default = (version >= Some((5, 0)) && allows("reasoning_effort")).then_some("on");
    let Some(mut level) = options.thinking.or(by_default) else { return };
    if options.thinking_is_off() {
        if by_default.is_none() && options.preset.is_none_or(|_| version.is_some()) {
            return;
        }
        match ["disabled", "between_tools"].into_iter().find(|kind| allows(kind)) {
            Some(kind) => return json.key("thinking").tagged("type", kind, |json| json),
            None => level = "low",
        }
    }
    let settings = |json: &mut Json| {
        let binding = options.quirks.drops_stale_thinking.then(|| json!({ "prefix_mismatch_behavior": "drop_block" }));
        json.optional("display", (version >= Some((4, 7)) && allows("display")).then_some("summarized"))
            .optional("block_binding", binding);
    };
    let tokens = level.parse::<u64>().ok();
    if tokens.is_none() && allows("adaptive") && allows("output_config") {
        json.key("thinking").object(|json| settings(json.field("type", "adaptive")));
        json.optional("output_config", (level != "on").then(|| json!({ "effort": level })));
        return;
    }
    let wanted = tokens.unwrap_or(match level {
        "minimal" | "low" => 2048,
        "medium" | "on" => 8192,
        _ => 24_576,
    });
    // The budget is part of the output cap, and the answer needs room too.
    let budget = wanted.min(options.output_cap.unwrap_or(u64::MAX) / 4 * 3);
    if budget >= SMALLEST_BUDGET {
        json.key("thinking").object(|json| settings(json.field("type", "enabled").field("budget_tokens", budget)));
    }
}

fn write_text(json: &mut Json, text: &str, breakpoint: Option<Value>) {
    json.tagged("type", "text", |json| json.field("text", text).optional("cache_control", breakpoint));
}

fn write_turn(json: &mut Json, turn: &Turn<'_>, options: &Options<'_>, ends_prefix: bool) {
    match turn {
        Turn::User(content) => write_blocks(json, content, options, ends_prefix),
        Turn::Assistant(said) => said.iter().for_each(|said| match said {
            AssistantPart::Text(text) => write_text(json, text, None),
            AssistantPart::Reasoning(thought) => match thought.replay["type"].as_str() {
                Some("thinking") => json.tagged("type", "thinking", |json| {
                    json.field("thinking", &thought.text).field("signature", &thought.replay["signature"])
                }),
                Some("redacted_thinking") => _ = json.value(&thought.replay),
                _ => {}
            },
            AssistantPart::Call(call, _) => json.tagged("type", "tool_use", |json| {
                json.field("id", options.id(&call.id))
                    .field("name", wire_name(&call.name))
                    .field("input", &call.arguments)
            }),
        }),
        Turn::Results(outcomes) => outcomes.iter().enumerate().for_each(|(index, outcome)| {
            json.tagged("type", "tool_result", |json| {
                json.field("tool_use_id", options.id(&outcome.result.call_id));
                if outcome.content.images.is_empty() {
                    json.field("content", outcome.content.text());
                } else {
                    json.key("content").array(|json| write_blocks(json, &outcome.content, options, false));
                }
                json.optional("is_error", outcome.result.is_error.then_some(true))
                    .optional("cache_control", options.breakpoint(ends_prefix && index + 1 == outcomes.len()))
            });
        }),
    }
}

fn write_blocks(json: &mut Json, content: &Content<'_>, options: &Options<'_>, ends_prefix: bool) {
    let blocks = content.texts.len() + content.images.len();
    let breakpoint = |index: usize| options.breakpoint(ends_prefix && index + 1 >= blocks);
    if blocks == 0 {
        write_text(json, &content.text(), breakpoint(0));
    }
    for (index, text) in content.texts.iter().enumerate() {
        write_text(json, text, breakpoint(index));
    }
    for (index, image) in content.images.iter().enumerate() {
        json.tagged("type", "image", |json| {
            json.key("source").tagged("type", "base64", |json| {
                json.field("media_type", image.media_type).field("data", image.base64)
            });
            json.optional("cache_control", breakpoint(content.texts.len() + index))
        });
    }
}

fn read(event: &Value, draft: &mut Draft<'_>) -> Result<(), Failure> {
    let (delta, index) = (&event["delta"], event["index"].as_u64());
    let piece = |field: &str| delta[field].as_str().unwrap_or_default();
    match event["type"].as_str().unwrap_or_default() {
        "message_start" => read_usage(&event["message"]["usage"], draft),
        "content_block_start" => read_block(&event["content_block"], index, draft),
        "content_block_delta" => match piece("type") {
            "text_delta" => draft.text(piece("text")),
            "thinking_delta" => draft.reasoning(piece("thinking")),
            "signature_delta" => draft.sign_reasoning(piece("signature")),
            "input_json_delta" if draft.has_calls() => {
                draft.call(Fragment { index, arguments: &delta["partial_json"], ..Fragment::default() });
            }
            _ => {}
        },
        "message_delta" => {
            read_usage(&event["usage"], draft);
            read_stop(delta, draft);
        }
        "message_stop" => draft.close(),
        "message" => {
            items_in(&event["content"])
                .iter()
                .zip(0..)
                .for_each(|(block, index)| read_block(block, Some(index), draft));
            read_usage(&event["usage"], draft);
            read_stop(event, draft);
            draft.close();
        }
        _ => {}
    }
    Ok(())
}

fn read_block(block: &Value, index: Option<u64>, draft: &mut Draft<'_>) {
    match block["type"].as_str().unwrap_or_default() {
        "text" => draft.text(block["text"].as_str().unwrap_or_default()),
        "thinking" => {
            draft.start_reasoning();
            draft.reasoning(block["thinking"].as_str().unwrap_or_default());
            if let Some(signature) = text_in(&block["signature"]) {
                draft.sign_reasoning(signature);
            }
        }
        "redacted_thinking" => {
            draft.start_reasoning();
            draft.seal_reasoning("", block.clone());
        }
        "tool_use" => {
            let (id, name) = (text_in(&block["id"]), text_in(&block["name"]));
            draft.call(Fragment { id, name, index, arguments: &block["input"], starts: true, ..Fragment::default() });
        }
        _ => {}
    }
}

fn read_stop(message: &Value, draft: &mut Draft<'_>) {
    let Some(word) = text_in(&message["stop_reason"]) else { return };
    if stop_reason(word) == StopReason::Filtered {
        let details = &message["stop_details"];
        let category = text_in(&details["category"]).map(|category| format!("The server's reason: {category}."));
        draft.refuse(text_in(&details["explanation"]).or(category.as_deref()).unwrap_or_default());
    }
    end_with(word, draft);
}

/// Counts are running totals, and `input_tokens` leaves out what the cache took part in.
fn read_usage(reported: &Value, draft: &mut Draft<'_>) {
    if !reported.is_object() {
        return;
    }
    let usage = draft.usage.get_or_insert_default();
    let latest = |field: &str, before: u64| reported[field].as_u64().filter(|count| *count > 0).unwrap_or(before);
    let uncached = latest("input_tokens", usage.uncached());
    usage.cached = latest("cache_read_input_tokens", usage.cached);
    usage.cache_written = latest("cache_creation_input_tokens", usage.cache_written);
    usage.input = uncached.saturating_add(usage.cached).saturating_add(usage.cache_written);
    usage.output = latest("output_tokens", usage.output);
}
