//! OpenAI Chat Completions, as the many servers that imitate it really speak it.

use agent_core::{StopReason, Usage};
use serde_json::{Value, json};

use super::{BEARER, Dialect, Json, ModelList, Options, Route, count, end_with, stop_reason};
use crate::failure::{BadOutput, Failure};
use crate::presets::ThinkingSwitch;
use crate::prompt::{AssistantPart, Content, Prompt, Turn, is_short_id, text_of, wire_name};
use crate::reply::{Draft, Fragment, THINK_TAGS};
use crate::{items_in, text_in};

const REASONING_FIELDS: [&str; 3] = ["reasoning_content", "reasoning", "reasoning_text"];
/// The `field` of reasoning that came as a part of the content, as Mistral's does.
const IN_CONTENT: &str = "content";
/// What Gemini's documentation gives for a call that Gemini did not make.
const NO_SIGNATURE: &str = "skip_thought_signature_validator";

pub(super) const DIALECT: Dialect = Dialect {
    name: "openai-compatible",
    default_base_url: "https://api.openai.com/v1",
    route: Route::Versioned("chat/completions"),
    key_header: BEARER,
    headers: &[],
    model_list: ModelList::OpenAi,
    write_head,
    write_turns,
    read,
    takes_call_id: is_short_id,
    default_output_cap: None,
    default_window: None,
    marks_cache: false,
    takes_cache_key: false,
    may_take_prefill: true,
};

pub(super) const LOCAL: Dialect = Dialect { name: "local", default_base_url: "", ..DIALECT };

fn write_head(json: &mut Json, prompt: &Prompt<'_>, options: &Options<'_>) {
    options.write_model(json);
    let allows = |field| options.quirks.allows(field);
    json.optional("stream_options", allows("stream_options").then(|| json!({ "include_usage": true })))
        .optional(if allows("max_tokens") { "max_tokens" } else { "max_completion_tokens" }, options.output_cap)
        .optional("temperature", options.temperature())
        .optional("seed", options.seed())
        .optional("stop", options.stop())
        .optional("grammar", options.grammar())
        .optional("thinking_budget_tokens", options.thinking_cap.filter(|_| options.is_llama_cpp));
    options.write_logprobs(json);
    write_thinking(json, options);
    options.write_cache_key(json);
    super::write_functions(json, &prompt.tools);
    json.key("messages").open_array();
    if !prompt.system.is_empty() {
        let system = Content { texts: vec![(*prompt.system).into()], images: Vec::new() };
        json.tagged("role", "system", |json| write_content(json, &system, options, true));
    }
}

fn write_turns(json: &mut Json, prompt: Prompt<'_>, options: &Options<'_>) {
    let prompt = prompt.for_chat_templates();
    for (index, turn) in prompt.turns.iter().enumerate() {
        let is_last = prompt.has_the_end && index + 1 == prompt.turns.len();
        match turn {
            Turn::User(content) => json.tagged("role", "user", |json| write_content(json, content, options, is_last)),
            Turn::Assistant(said) => json.tagged("role", "assistant", |json| write_assistant(json, said, options)),
            Turn::Results(outcomes) => {
                for (index, outcome) in outcomes.iter().enumerate() {
                    json.tagged("role", "tool", |json| {
                        json.field("tool_call_id", options.id(&outcome.result.call_id));
                        write_content(json, &outcome.content, options, is_last && index + 1 == outcomes.len())
                    });
                }
            }
        }
    }
}

fn write_content<'j>(
    json: &'j mut Json,
    content: &Content<'_>,
    options: &Options<'_>,
    ends_prefix: bool,
) -> &'j mut Json {
    if content.images.is_empty() && !options.cache_control {
        return json.field("content", content.text());
    }
    json.key("content").array(|json| {
        let text = content.text();
        if !text.is_empty() {
            json.tagged("type", "text", |json| {
                json.field("text", text).optional("cache_control", options.breakpoint(ends_prefix))
            });
        }
        for image in &content.images {
            json.tagged("type", "image_url", |json| {
                json.key("image_url").object(|json| _ = json.field("url", image.data_url()))
            });
        }
    })
}

fn write_assistant<'j>(json: &'j mut Json, said: &[AssistantPart<'_>], options: &Options<'_>) -> &'j mut Json {
    let mut text = text_of(said);
    let calls = || {
        said.iter().filter_map(|it| if let AssistantPart::Call(call, data) = it { Some((call, data)) } else { None })
    };
    let thoughts = || {
        said.iter().filter_map(|said| if let AssistantPart::Reasoning(thought) = said { Some(*thought) } else { None })
    };
    let in_field = |field: &str| -> String {
        thoughts().filter(|thought| thought.replay["field"] == field).map(|thought| thought.text.as_str()).collect()
    };
    let has_calls = calls().next().is_some();
    // Most servers want reasoning back only with the calls that it led to.
    for field in REASONING_FIELDS {
        let required = options.quirks.reasoning_required && field == "reasoning_content";
        json.optional(field, Some(in_field(field)).filter(|thought| required || (has_calls && !thought.is_empty())));
    }
    if has_calls {
        let details: Vec<_> = thoughts().flat_map(|thought| items_in(&thought.replay["details"])).collect();
        json.optional("reasoning_details", Some(details).filter(|details| !details.is_empty()));
        let tagged = in_field(THINK_TAGS);
        if !tagged.is_empty() {
            text = format!("<think>\n{tagged}\n</think>\n\n{text}").into();
        }
    }
    match in_field(IN_CONTENT) {
        // An empty string, because templates add `null` to strings and fail.
        thought if thought.is_empty() => json.field("content", text),
        thought => json.key("content").array(|json| {
            json.value(json!({ "type": "thinking", "thinking": [{ "type": "text", "text": thought }] }));
            if !text.is_empty() {
                json.tagged("type", "text", |json| json.field("text", text));
            }
        }),
    };
    if !has_calls {
        return json;
    }
    let is_unsigned = options.quirks.signatures_required && calls().all(|(_, data)| data["extra_content"].is_null());
    let mut stand_in = is_unsigned.then(|| json!({ "google": { "thought_signature": NO_SIGNATURE } }));
    json.key("tool_calls").array(|json| {
        for (call, replay) in calls() {
            json.tagged("id", &options.id(&call.id), |json| {
                json.field("type", "function");
                json.optional("extra_content", replay.get("extra_content").or(stand_in.take().as_ref()));
                let arguments = serde_json::to_string(&call.arguments).unwrap_or_default();
                json.key("function").tagged("name", &wire_name(&call.name), |json| json.field("arguments", arguments));
                json
            });
        }
    })
}

fn write_thinking(json: &mut Json, options: &Options<'_>) {
    let Some(level) = options.thinking else { return };
    let is_on = !options.thinking_is_off();
    let switch = options.preset.and_then(|preset| preset.thinking_switch);
    match switch {
        Some(ThinkingSwitch::Type) => {
            json.field("thinking", json!({ "type": if is_on { "enabled" } else { "disabled" } }))
        }
        Some(ThinkingSwitch::Flag) => json.field("enable_thinking", is_on),
        // An effort turns it on, and may not stand beside this.
        Some(ThinkingSwitch::Reasoning) if !is_on || level == "on" => {
            json.field("reasoning", json!({ "enabled": is_on }))
        }
        Some(ThinkingSwitch::Reasoning) | None => json,
    };
    json.optional("reasoning_effort", options.effort().filter(|_| is_on || switch.is_none()));
    if options.self_hosted && options.quirks.allows("chat_template_kwargs") {
        json.field("chat_template_kwargs", json!({ "enable_thinking": is_on }));
    }
}

fn read(event: &Value, draft: &mut Draft<'_>) -> Result<(), Failure> {
    let choice = &event["choices"][0];
    if let Some(usage) = usage(event) {
        draft.usage = Some(usage);
    }
    if choice["error"].is_object() {
        return Err(Failure::from_event(choice));
    }
    // A server that does not stream sends `message`; one that does may repeat the whole reply in it at the end.
    let delta = if choice["delta"].is_null() && draft.is_empty() { &choice["message"] } else { &choice["delta"] };
    if let Some((field, text)) = REASONING_FIELDS.iter().find_map(|field| Some((field, text_in(&delta[field])?))) {
        draft.plain_reasoning(text, field);
    }
    items_in(&delta["reasoning_details"]).iter().for_each(|detail| read_detail(detail, draft));
    super::read_logprobs(&choice["logprobs"]["content"], draft);
    read_content(&delta["content"], draft);
    draft.refusal(delta["refusal"].as_str().unwrap_or_default());
    for (place, call) in items_in(&delta["tool_calls"]).iter().enumerate() {
        let whole_list = place > 0 && call["index"].is_null();
        let open = draft.call(Fragment {
            id: text_in(&call["id"]),
            index: call["index"].as_u64(),
            starts: whole_list,
            ..Fragment::of(&call["function"])
        });
        if call["extra_content"].is_object() {
            open.replay = json!({ "extra_content": call["extra_content"] });
        }
    }
    if delta["function_call"].is_object() {
        draft.call(Fragment::of(&delta["function_call"]));
    }
    let reasons = [&choice["finish_reason"], &choice["native_finish_reason"]].into_iter().filter_map(text_in);
    if reasons.map(str::to_lowercase).any(|reason| reason.contains("malformed_function_call")) {
        return Err(Failure::BadOutput(BadOutput::UnreadableCall));
    }
    match text_in(&choice["finish_reason"]) {
        Some("error" | "network_error" | "insufficient_system_resource" | "abort") => {
            return Err(Failure::Broken("The server gave up in the middle of its reply.".into()));
        }
        Some(word) => read_finish(word, choice, draft),
        None if choice["delta"].is_null() && choice["message"].is_object() => draft.end(StopReason::Finished),
        None => {}
    }
    Ok(())
}

fn read_finish(word: &str, choice: &Value, draft: &mut Draft<'_>) {
    // A router gives the word of the service behind it too.
    let word =
        text_in(&choice["native_finish_reason"]).filter(|it| stop_reason(it) != StopReason::Finished).unwrap_or(word);
    let stop = stop_reason(word);
    if stop == StopReason::Filtered {
        // Azure names the categories.
        let results = choice["content_filter_results"].as_object().into_iter().flatten();
        let hits: Vec<_> = results.filter(|(_, result)| result["filtered"] == true).map(|(name, _)| &**name).collect();
        let reason = if hits.is_empty() { word.to_owned() } else { hits.join(", ") };
        draft.refuse(&format!("The server's reason: {reason}."));
    }
    end_with(word, draft);
}

/// A string, or the list of typed parts that Mistral sends.
fn read_content(content: &Value, draft: &mut Draft<'_>) {
    draft.text(content.as_str().unwrap_or_default());
    for part in items_in(content) {
        draft.text(part["text"].as_str().unwrap_or_default());
        draft.refusal(part["refusal"].as_str().unwrap_or_default());
        for thought in items_in(&part["thinking"]).iter().filter_map(|thought| text_in(&thought["text"])) {
            draft.plain_reasoning(thought, IN_CONTENT);
        }
    }
}

/// OpenRouter streams signed blocks in pieces, and wants them back whole.
fn read_detail(detail: &Value, draft: &mut Draft<'_>) {
    let Some(fields) = detail.as_object() else { return };
    if ["text", "summary", "data", "signature"].iter().any(|field| text_in(&detail[field]).is_some()) {
        draft.note_progress();
    }
    let replay = &mut draft.first_reasoning().replay;
    if !replay["details"].is_array() {
        replay["details"] = json!([]);
    }
    let Some(details) = replay["details"].as_array_mut() else { return };
    let continues = |last: &&mut Value| {
        last["type"] == detail["type"] && last["index"] == detail["index"] && detail["data"].is_null()
    };
    let Some(last) = details.last_mut().filter(continues) else { return details.push(detail.clone()) };
    for (name, value) in fields.iter().filter(|(_, value)| !value.is_null() && *value != "") {
        match (&mut last[name], value) {
            (Value::String(text), Value::String(more)) if name == "text" || name == "summary" => text.push_str(more),
            (old, _) => *old = value.clone(),
        }
    }
}

fn usage(event: &Value) -> Option<Usage> {
    let (reported, timings) = (&event["usage"], &event["timings"]);
    if let Some(input) = reported["prompt_tokens"].as_u64() {
        let details = &reported["prompt_tokens_details"];
        let mut usage = Usage::new(input, output_tokens(reported, input));
        let cached = [&details["cached_tokens"], &reported["prompt_cache_hit_tokens"], &reported["cached_tokens"]];
        usage.cached = cached.into_iter().map(count).max().unwrap_or(0);
        usage.cache_written =
            count(&details["cache_write_tokens"]).max(count(&reported["cache_creation_input_tokens"]));
        return Some(usage);
    }
    // llama.cpp counts here even when it reports no usage.
    let cached = count(&timings["cache_n"]);
    let mut usage = Usage::new(timings["prompt_n"].as_u64()?.saturating_add(cached), count(&timings["predicted_n"]));
    usage.cached = cached;
    Some(usage)
}

/// xAI and Gemini count reasoning beside `completion_tokens`, and the others within it. The total tells which.
fn output_tokens(reported: &Value, input: u64) -> u64 {
    let completion = count(&reported["completion_tokens"]);
    let reasoning = count(&reported["completion_tokens_details"]["reasoning_tokens"]);
    match reported["total_tokens"].as_u64() {
        Some(total) => completion.max(total.saturating_sub(input)),
        None if reasoning > completion => completion.saturating_add(reasoning),
        None => completion,
    }
}
