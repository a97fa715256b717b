//! Which model to use when the user named none: one that writes code and calls tools, and never one that a server on
//! this machine would pass on to a cloud.

use std::cmp::Reverse;

use serde_json::Value;

use crate::probe::{card_of, id_of};
use crate::{Catalog, Preset, mentions, text_in};

const FOR_SOMETHING_ELSE: &[&str] = &[
    "embed",
    "rerank",
    "whisper",
    "tts",
    "moderation",
    "guard",
    "dall-e",
    "orpheus",
    "speech",
    "voice",
    "audio",
    "realtime",
    "transcribe",
    "image",
    "imagine",
    "video",
    "sora",
    "ocr",
    "minilm",
    "bge-",
    "-live",
    "compound",
];
/// OpenAI's smaller, dearer and specialised lines.
const NOT_THE_MAIN_GPT: &[&str] =
    &["mini", "nano", "lite", "luna", "terra", "astra", "cyber", "search", "chat", "pro", "instruct"];

/// Whether its name says that it is for speech, pictures, embeddings or the like.
pub(crate) fn is_for_something_else(id: &str) -> bool {
    mentions(&id.to_lowercase(), FOR_SOMETHING_ELSE)
}

/// Whether an entry of a model list could hold a conversation.
pub(crate) fn is_for_chat(entry: &Value) -> bool {
    let lacks = |list: &Value, wanted: &str| list.as_array().is_some_and(|all| !all.iter().any(|it| it == wanted));
    let signs_of_something_else = [
        id_of(entry).is_none_or(is_for_something_else),
        text_in(&entry["type"]).is_some_and(is_for_something_else),
        lacks(&entry["capabilities"], "completion") && entry["capabilities"][0] == "embedding",
        lacks(&entry["architecture"]["output_modalities"], "text"),
        entry["capabilities"]["completion_chat"] == false,
        entry["active"] == false,
        entry["lifecycle"] == "retired",
    ];
    !signs_of_something_else.contains(&true)
}

fn runs_in_a_cloud(entry: &Value) -> bool {
    let has_cloud_tag = |id: &str| id.split_once(':').is_some_and(|(_, tag)| tag.ends_with("cloud"));
    text_in(&entry["remote_host"]).is_some() || id_of(entry).is_some_and(has_cloud_tag)
}

pub(crate) fn choose<'a>(entries: &'a [Value], preset: Option<&Preset>, catalog: &Catalog) -> Option<&'a str> {
    let known = preset.map(|preset| catalog.models(preset)).unwrap_or_default();
    let rank = |(entry, id): &(&Value, &str)| {
        let is_main_gpt = id.strip_prefix("gpt-").is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit()))
            && !mentions(id, NOT_THE_MAIN_GPT);
        (
            card_of(entry).tools != Some(false),
            entry["status"]["value"] == "loaded" || entry["state"] == "loaded",
            // Anthropic lists its newest first. OpenAI's list has no order.
            id.starts_with("claude-sonnet"),
            is_main_gpt.then(|| entry["created"].as_u64()),
            preset.is_some_and(|preset| preset.default_model == *id),
            known.iter().position(|card| card.id == *id).map(Reverse),
            mentions(&id.to_lowercase(), &["code", "devstral"]),
        )
    };
    let usable = entries.iter().filter(|entry| is_for_chat(entry) && !runs_in_a_cloud(entry));
    // Of equals, the first.
    usable.filter_map(|entry| Some((entry, id_of(entry)?))).min_by_key(|it| Reverse(rank(it))).map(|(_, id)| id)
}
