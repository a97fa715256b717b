//! Ollama's own API. Its OpenAI routes ignore `num_ctx`, and then drop the start of a long prompt without a word.

use agent_core::Usage;
use serde_json::Value;

use super::{BEARER, Dialect, Json, ModelList, Options, Route, count, stop_reason};
use crate::failure::Failure;
use crate::probe::OLLAMA_WINDOW;
use crate::prompt::{AssistantPart, Prompt, Turn, is_short_id, text_of, wire_name};
use crate::reply::{Draft, Fragment};
use crate::{items_in, text_in};

pub(super) const DIALECT: Dialect = Dialect {
    name: "ollama",
    default_base_url: "http://127.0.0.1:11434",
    route: Route::Own("api/chat"),
    key_header: BEARER,
    headers: &[],
    model_list: ModelList::Ollama,
    write_head,
    write_turns,
    read,
    takes_call_id: is_short_id,
    default_output_cap: None,
    default_window: Some(OLLAMA_WINDOW),
    marks_cache: false,
    takes_cache_key: false,
    may_take_prefill: true,
};

fn write_head(json: &mut Json, prompt: &Prompt<'_>, options: &Options<'_>) {
    options.write_model(json);
    let think = options.thinking.map(|level| match level {
        "low" | "medium" | "high" => Value::from(level),
        _ => Value::from(!options.thinking_is_off()),
    });
    // With `truncate` off, a prompt that is too long is an error that compaction can answer.
    json.field("truncate", false).optional("think", think).key("options").object(|json| {
        json.optional("num_ctx", options.window).optional("num_predict", options.output_cap);
        json.optional("temperature", options.temperature())
            .optional("seed", options.seed())
            .optional("stop", options.stop());
    });
    options.write_logprobs(json);
    super::write_functions(json, &prompt.tools);
    json.key("messages").open_array();
    if !prompt.system.is_empty() {
        json.tagged("role", "system", |json| json.field("content", &prompt.system));
    }
}

fn write_turns(json: &mut Json, prompt: Prompt<'_>, options: &Options<'_>) {
    for turn in &prompt.for_chat_templates().turns {
        match turn {
            Turn::User(content) => json.tagged("role", "user", |json| {
                let images: Vec<_> = content.images.iter().map(|image| image.base64).collect();
                json.field("content", content.text())
                    .optional("images", Some(images).filter(|images| !images.is_empty()))
            }),
            Turn::Assistant(said) => json.tagged("role", "assistant", |json| write_assistant(json, said, options)),
            Turn::Results(outcomes) => outcomes.iter().for_each(|outcome| {
                json.tagged("role", "tool", |json| {
                    json.field("tool_call_id", options.id(&outcome.result.call_id));
                    json.field("tool_name", wire_name(outcome.tool)).field("content", outcome.content.text())
                });
            }),
        }
    }
}

fn write_assistant<'j>(json: &'j mut Json, said: &[AssistantPart<'_>], options: &Options<'_>) -> &'j mut Json {
    json.field("content", text_of(said));
    if !said.iter().any(|said| matches!(said, AssistantPart::Call(..))) {
        return json;
    }
    let thinking: String = said
        .iter()
        .filter_map(|said| if let AssistantPart::Reasoning(thought) = said { Some(&*thought.text) } else { None })
        .collect();
    json.optional("thinking", Some(thinking).filter(|thinking| !thinking.is_empty())).key("tool_calls").array(|json| {
        for said in said {
            let AssistantPart::Call(call, _) = said else { continue };
            json.tagged("id", &options.id(&call.id), |json| {
                json.key("function")
                    .tagged("name", &wire_name(&call.name), |json| json.field("arguments", &call.arguments));
                json
            });
        }
    })
}

fn read(event: &Value, draft: &mut Draft<'_>) -> Result<(), Failure> {
    let message = &event["message"];
    if let Some(thinking) = text_in(&message["thinking"]) {
        draft.plain_reasoning(thinking, "thinking");
    }
    super::read_logprobs(&event["logprobs"], draft);
    draft.text(message["content"].as_str().unwrap_or_default());
    for call in items_in(&message["tool_calls"]) {
        draft.call(Fragment { id: text_in(&call["id"]), starts: true, ..Fragment::of(&call["function"]) });
    }
    if event["done"] == true {
        draft.usage = event["prompt_eval_count"].as_u64().map(|input| Usage::new(input, count(&event["eval_count"])));
        draft.end(stop_reason(event["done_reason"].as_str().unwrap_or_default()));
        draft.close();
    }
    Ok(())
}
