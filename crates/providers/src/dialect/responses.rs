//! OpenAI Responses, without server-side state: each request carries the whole conversation.

use agent_core::{StopReason, Usage};
use serde_json::{Value, json};

use super::{BEARER, Dialect, Json, ModelList, Options, Route, count, stop_reason};
use crate::failure::Failure;
use crate::prompt::{AssistantPart, Content, Prompt, Turn, is_legal_name, wire_name};
use crate::reply::{COMMENTARY, Draft, Fragment, PHASE};
use crate::{items_in, text_in};

/// The API refuses a lower cap.
const SMALLEST_OUTPUT_CAP: u64 = 16;

pub(super) const DIALECT: Dialect = Dialect {
    name: "openai-responses",
    default_base_url: "https://api.openai.com/v1",
    route: Route::Versioned("responses"),
    key_header: BEARER,
    headers: &[],
    model_list: ModelList::OpenAi,
    write_head,
    write_turns,
    read,
    takes_call_id: is_legal_name,
    default_output_cap: None,
    default_window: None,
    marks_cache: false,
    takes_cache_key: true,
    may_take_prefill: false,
};

fn write_head(json: &mut Json, prompt: &Prompt<'_>, options: &Options<'_>) {
    options.write_model(json);
    let allows = |field| options.quirks.allows(field);
    json.optional("store", allows("store").then_some(false))
        .optional("include", allows("include").then_some(["reasoning.encrypted_content"]))
        .optional("max_output_tokens", options.output_cap.map(|cap| cap.max(SMALLEST_OUTPUT_CAP)))
        .optional("instructions", Some(&prompt.system).filter(|system| !system.is_empty()));
    options.write_cache_key(json);
    if let Some(effort) = options.effort() {
        let summary = (allows("summary") && !options.thinking_is_off()).then_some("auto");
        json.key("reasoning").tagged("effort", effort, |json| json.optional("summary", summary));
    }
    // Strict mode, the default here, would make every optional parameter required.
    super::write_tools(json, &prompt.tools, |json, tool| {
        super::describe(json.field("type", "function").field("strict", false), tool, "parameters");
    });
    json.key("input").open_array();
}

fn write_turns(json: &mut Json, prompt: Prompt<'_>, options: &Options<'_>) {
    for turn in &prompt.turns {
        match turn {
            Turn::User(content) => json.tagged("role", "user", |json| write_content(json.key("content"), content)),
            Turn::Assistant(said) => {
                said.iter().enumerate().for_each(|(at, part)| write_said(json, part, said.get(at + 1), options));
            }
            Turn::Results(outcomes) => outcomes.iter().for_each(|outcome| {
                json.tagged("type", "function_call_output", |json| {
                    write_content(
                        json.field("call_id", options.id(&outcome.result.call_id)).key("output"),
                        &outcome.content,
                    )
                });
            }),
        }
    }
}

fn write_content<'j>(json: &'j mut Json, content: &Content<'_>) -> &'j mut Json {
    if content.images.is_empty() {
        return json.value(content.text());
    }
    json.array(|json| {
        for text in &content.texts {
            json.tagged("type", "input_text", |json| json.field("text", text));
        }
        for image in &content.images {
            json.tagged("type", "input_image", |json| json.field("image_url", image.data_url()));
        }
    })
}

fn write_message(json: &mut Json, text: &str, phase: Option<&str>) {
    json.tagged("type", "message", |json| {
        let part = |json: &mut Json| json.tagged("type", "output_text", |json| json.field("text", text));
        json.field("role", "assistant").optional("phase", phase).key("content").array(part)
    });
}

fn write_said(json: &mut Json, said: &AssistantPart<'_>, next: Option<&AssistantPart<'_>>, options: &Options<'_>) {
    match said {
        AssistantPart::Text(text) => {
            let marker = next.and_then(|next| if let AssistantPart::Reasoning(it) = next { Some(it) } else { None });
            write_message(json, text, marker.and_then(|marker| text_in(&marker.replay[PHASE])));
        }
        AssistantPart::Reasoning(thought) if thought.replay["type"] == COMMENTARY => {
            write_message(json, &thought.text, Some(COMMENTARY));
        }
        AssistantPart::Reasoning(thought) if thought.replay["type"] == "reasoning" => _ = json.value(&thought.replay),
        AssistantPart::Reasoning(_) => {}
        AssistantPart::Call(call, _) => json.tagged("type", "function_call", |json| {
            let arguments = serde_json::to_string(&call.arguments).unwrap_or_default();
            json.field("call_id", options.id(&call.id))
                .field("name", wire_name(&call.name))
                .field("arguments", arguments)
        }),
    }
}

fn read(event: &Value, draft: &mut Draft<'_>) -> Result<(), Failure> {
    let (delta, index) = (event["delta"].as_str().unwrap_or_default(), event["output_index"].as_u64());
    match event["type"].as_str().unwrap_or_default().trim_start_matches("response.") {
        "output_text.delta" => draft.text(delta),
        "refusal.delta" => draft.refusal(delta),
        "custom_tool_call_input.delta" if !delta.is_empty() => draft.note_progress(),
        "reasoning_summary_text.delta" | "reasoning_text.delta" | "reasoning.delta" => draft.reasoning(delta),
        "reasoning_summary_part.added" if count(&event["summary_index"]) > 0 => draft.reasoning("\n\n"),
        "output_item.added" if event["item"]["type"] == "function_call" => {
            draft.call(Fragment { index, ..call_of(&event["item"]) });
        }
        "function_call_arguments.delta" => {
            draft.call(Fragment {
                item: text_in(&event["item_id"]),
                index,
                arguments: &event["delta"],
                ..Fragment::default()
            });
        }
        "output_item.done" => read_item(&event["item"], index, draft),
        "completed" | "incomplete" | "failed" | "done" => return read_end(&event["response"], draft),
        "" if event["output"].is_array() => return read_end(event, draft),
        _ => {}
    }
    Ok(())
}

fn call_of(item: &Value) -> Fragment<'_> {
    Fragment { id: text_in(&item["call_id"]), item: text_in(&item["id"]), ..Fragment::of(item) }
}

/// A finished item. It fills in whatever was not streamed.
fn read_item(item: &Value, index: Option<u64>, draft: &mut Draft<'_>) {
    let texts = |list: &str, gap| {
        let texts = items_in(&item[list]).iter().filter_map(|part| text_in(&part["text"]));
        texts.collect::<Vec<_>>().join(gap)
    };
    match item["type"].as_str() {
        Some("function_call") => _ = draft.call(Fragment { index, replaces: true, ..call_of(item) }),
        Some("custom_tool_call") => {
            let arguments = &json!({ "input": item["input"] });
            draft.call(Fragment { index, arguments, replaces: true, ..call_of(item) });
        }
        Some("message") => {
            draft.text_unless_streamed(&texts("content", ""));
            text_in(&item["phase"]).into_iter().for_each(|phase| draft.label_text(phase));
            if let Some(refusal) = items_in(&item["content"]).iter().find_map(|part| text_in(&part["refusal"])) {
                draft.refuse(refusal);
            }
        }
        Some("reasoning") => {
            let mut replay = json!({ "type": "reasoning", "summary": items_in(&item["summary"]) });
            // Nothing is stored at the server, so an id alone would refer to nothing.
            let kept = ["encrypted_content", "content"]
                .into_iter()
                .filter(|field| text_in(&item[field]).is_some() || !items_in(&item[field]).is_empty());
            let kept: Vec<_> = kept.collect();
            for field in kept.iter().chain(&["id"]).filter(|field| !item[field].is_null()) {
                replay[field] = item[field].clone();
            }
            let text = Some(texts("summary", "\n\n"))
                .filter(|summary| !summary.is_empty())
                .unwrap_or_else(|| texts("content", ""));
            draft.seal_reasoning(&text, if kept.is_empty() { Value::Null } else { replay });
        }
        _ => {}
    }
}

fn read_end(response: &Value, draft: &mut Draft<'_>) -> Result<(), Failure> {
    if response["error"].is_object() || response["status"] == "failed" {
        return Err(Failure::from_event(
            response.get("error").filter(|error| !error.is_null()).unwrap_or(&"The response failed.".into()),
        ));
    }
    if draft.is_empty() {
        items_in(&response["output"]).iter().zip(0..).for_each(|(item, index)| read_item(item, Some(index), draft));
    }
    let reported = &response["usage"];
    draft.usage = reported["input_tokens"].as_u64().map(|input| {
        let mut usage = Usage::new(input, count(&reported["output_tokens"]));
        usage.cached = count(&reported["input_tokens_details"]["cached_tokens"]);
        usage.cache_written = count(&reported["input_tokens_details"]["cache_write_tokens"]);
        usage
    });
    draft.end(match response["incomplete_details"]["reason"].as_str() {
        Some(word) if stop_reason(word) == StopReason::Filtered => StopReason::Filtered,
        Some(_) => StopReason::OutputCap,
        None if response["status"] == "incomplete" => StopReason::OutputCap,
        None => StopReason::Finished,
    });
    draft.close();
    Ok(())
}
