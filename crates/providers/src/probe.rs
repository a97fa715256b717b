//! Asks a server what only it knows: its models, the window that it really loaded, its slots.

use std::time::Duration;

use serde_json::{Value, json};

use crate::dialect::ModelList;
use crate::failure::Failure;
use crate::http::Endpoint;
use crate::{Kind, items_in, mentions, text_in};

pub(crate) const PROBE_TIMEOUT: Duration = Duration::from_secs(5);
/// Ollama's own default is too small for an agent, and the trained window of a modern model too large for most machines.
pub(crate) const OLLAMA_WINDOW: u64 = 32_768;
/// Where the servers put a model's window in its entry, the loaded one first.
const WINDOW_FIELDS: [&str; 8] = [
    "/meta/n_ctx",
    "/loaded_context_length",
    "/max_model_len",
    "/context_length",
    "/context_window",
    "/max_input_tokens",
    "/max_context_length",
    "/top_provider/context_length",
];
const NOT_FOR_CHAT: &[&str] = &["embed", "rerank", "whisper", "tts", "moderation", "guard", "dall-e"];
const NOT_FOR_CODING: &[&str] =
    &["mini", "nano", "lite", "audio", "realtime", "image", "search", "transcribe", "chat", "pro", "instruct"];

#[derive(Clone, Debug, Default)]
pub(crate) struct Facts {
    pub(crate) model: String,
    pub(crate) window: Option<u64>,
    pub(crate) slots: Option<usize>,
    pub(crate) images: Option<bool>,
    pub(crate) parameters: Option<u64>,
    /// The server goes on from an assistant's message that ends the prompt.
    pub(crate) takes_prefill: bool,
}

fn is_ollama(kind: Kind) -> bool {
    kind.dialect().model_list == ModelList::Ollama
}

/// The entries of the server's model list.
pub(crate) async fn entries(endpoint: &Endpoint, kind: Kind, limit: Duration) -> Result<Vec<Value>, Failure> {
    let mut url =
        if is_ollama(kind) { endpoint.address.unversioned("api/tags") } else { endpoint.address.versioned("models") };
    if endpoint.address.host() == "api.anthropic.com" {
        url.set_query(Some("limit=1000"));
    }
    let answer = match endpoint.ask(url, None, limit).await {
        Err(Failure::Refused(refusal)) if refusal.status == Some(404) && !is_ollama(kind) => endpoint
            .ask(endpoint.address.unversioned("models"), None, limit)
            .await
            .map_err(|_| Failure::Refused(refusal)),
        answer => answer,
    }?;
    // Ollama lists no models as `null`.
    let list = answer.get("data").or(answer.get("models")).or(answer.is_array().then_some(&answer));
    let list = list.ok_or_else(Failure::not_a_model_server)?;
    Ok(items_in(list).iter().filter(|entry| id_of(entry).is_some()).cloned().collect())
}

pub(crate) fn id_of(entry: &Value) -> Option<&str> {
    text_in(&entry["id"]).or(text_in(&entry["name"]))
}

/// The model to use when the user named none.
pub(crate) fn choose(entries: &[Value]) -> Option<&str> {
    let usable =
        || entries.iter().filter(|entry| id_of(entry).is_some_and(|id| !mentions(&id.to_lowercase(), NOT_FOR_CHAT)));
    let named = |fits: fn(&str) -> bool| usable().filter(move |entry| id_of(entry).is_some_and(fits));
    let loaded = usable().find(|entry| entry["status"]["value"] == "loaded" || entry["state"] == "loaded");
    // Anthropic lists its newest first. OpenAI's list has no order.
    let sonnet = || named(|id| id.starts_with("claude-sonnet")).next();
    let newest_gpt = || {
        named(|id| id.starts_with("gpt-") && !mentions(id, NOT_FOR_CODING))
            .max_by_key(|entry| entry["created"].as_u64())
    };
    loaded.or_else(sonnet).or_else(newest_gpt).or_else(|| usable().next()).and_then(id_of)
}

fn entry_of<'a>(entries: &'a [Value], model: &str) -> Option<&'a Value> {
    let is_it =
        |entry: &&Value| id_of(entry).is_some_and(|id| id == model || id.strip_suffix(":latest") == Some(model));
    entries.iter().find(is_it)
}

fn window_of(entry: &Value) -> Option<u64> {
    WINDOW_FIELDS.iter().find_map(|field| entry.pointer(field)?.as_u64().filter(|window| *window > 0))
}

/// One of the routes that only some servers have; null if this one does not.
async fn own_route(endpoint: &Endpoint, route: &str) -> Value {
    endpoint.ask(endpoint.address.unversioned(route), None, PROBE_TIMEOUT).await.unwrap_or_default()
}

pub(crate) async fn slots(endpoint: &Endpoint) -> Option<usize> {
    slots_in(&if endpoint.address.is_self_hosted() { own_route(endpoint, "props").await } else { Value::Null })
}

fn slots_in(props: &Value) -> Option<usize> {
    usize::try_from(props["total_slots"].as_u64()?).ok().filter(|slots| *slots > 0)
}

/// `model` may be empty. An error means that asking again later may tell more.
pub(crate) async fn facts(endpoint: &Endpoint, kind: Kind, model: &str) -> Result<Facts, Failure> {
    let entries = match entries(endpoint, kind, PROBE_TIMEOUT).await {
        Ok(entries) => entries,
        Err(Failure::Refused(refusal)) if model.is_empty() || refusal.status == Some(503) => {
            return Err(Failure::Refused(refusal));
        }
        Err(failure) if model.is_empty() || matches!(failure, Failure::Unreachable(_)) => return Err(failure),
        Err(_) => Vec::new(),
    };
    let no_model = || Failure::Fatal("The server lists no model. Load one there, or name one in `model`.".into());
    let model = if model.is_empty() { choose(&entries).ok_or_else(no_model)? } else { model };
    if is_ollama(kind) {
        return ollama_facts(endpoint, model).await;
    }
    let entry = served(&entries, model);
    let mut facts = Facts { window: entry.and_then(window_of), ..size_in(endpoint, entry, model).await };
    if endpoint.address.is_self_hosted() || entry.is_some_and(|entry| entry["owned_by"] == "llamacpp") {
        let props = own_route(endpoint, "props").await;
        facts.window =
            props["default_generation_settings"]["n_ctx"].as_u64().filter(|window| *window > 0).or(facts.window);
        (facts.slots, facts.images) = (slots_in(&props), props["modalities"]["vision"].as_bool());
        if facts.window.is_none() {
            let (studio, ollama) = tokio::join!(own_route(endpoint, "api/v0/models"), own_route(endpoint, "api/ps"));
            let in_studio =
                entry_of(items_in(&studio["data"]), model).and_then(|entry| entry["loaded_context_length"].as_u64());
            facts.window = in_studio.or_else(|| entry_of(items_in(&ollama["models"]), model).and_then(window_of));
        }
    }
    Ok(facts)
}

/// Only how large `model` is, for a config that says the rest. A server that does not tell is not asked again.
pub(crate) async fn size(endpoint: &Endpoint, kind: Kind, model: &str) -> Result<Facts, Failure> {
    let found = match kind.dialect().model_list {
        ModelList::Ollama => show(endpoint, model).await.map(|shown| size_shown(&shown, model)),
        ModelList::OpenAi => match entries(endpoint, kind, PROBE_TIMEOUT).await {
            Ok(entries) => Ok(size_in(endpoint, served(&entries, model), model).await),
            Err(failure) => Err(failure),
        },
    };
    found.or_else(|failure| match &failure {
        Failure::Unreachable(_) => Err(failure),
        Failure::Refused(refusal) if refusal.status == Some(503) => Err(failure),
        _ => Ok(Facts { model: model.to_owned(), takes_prefill: is_ollama(kind), ..Facts::default() }),
    })
}

/// A server with one model answers to any name.
fn served<'a>(entries: &'a [Value], model: &str) -> Option<&'a Value> {
    entry_of(entries, model).or(entries.first().filter(|_| entries.len() == 1))
}

async fn size_in(endpoint: &Endpoint, entry: Option<&Value>, model: &str) -> Facts {
    let entry = entry.unwrap_or(&Value::Null);
    // So Ollama's OpenAI routes call the owner of its models. They tell no size.
    if entry["owned_by"] == "library" {
        return size_shown(&show(endpoint, model).await.unwrap_or_default(), model);
    }
    let (parameters, takes_prefill) = (entry["meta"]["n_params"].as_u64(), entry["owned_by"] == "llamacpp");
    Facts { model: model.to_owned(), parameters, takes_prefill, ..Facts::default() }
}

async fn show(endpoint: &Endpoint, model: &str) -> Result<Value, Failure> {
    endpoint.ask(endpoint.address.unversioned("api/show"), Some(json!({ "model": model })), PROBE_TIMEOUT).await
}

fn size_shown(shown: &Value, model: &str) -> Facts {
    let rounded = || {
        let size = shown["details"]["parameter_size"].as_str()?;
        let (number, unit) =
            [("M", 1e6), ("B", 1e9)].iter().find_map(|(letter, unit)| Some((size.strip_suffix(letter)?, unit)))?;
        Some((number.parse::<f64>().ok()? * unit) as u64)
    };
    let parameters = shown["model_info"]["general.parameter_count"].as_u64().or_else(rounded);
    Facts { model: model.to_owned(), parameters, takes_prefill: true, ..Facts::default() }
}

async fn ollama_facts(endpoint: &Endpoint, model: &str) -> Result<Facts, Failure> {
    let (shown, running) = tokio::join!(show(endpoint, model), own_route(endpoint, "api/ps"));
    let shown = shown?;
    let details = shown["model_info"].as_object().into_iter().flatten();
    let trained = details.filter(|(key, _)| key.ends_with(".context_length")).find_map(|(_, window)| window.as_u64());
    let parameters = shown["parameters"].as_str().unwrap_or_default().lines();
    let in_modelfile =
        parameters.filter_map(|line| line.strip_prefix("num_ctx")).find_map(|window| window.trim().parse().ok());
    // Asking for another window than the loaded one reloads the model, which is worth it only to get a larger one.
    let loaded = entry_of(items_in(&running["models"]), model).and_then(window_of);
    let window: u64 = in_modelfile.unwrap_or(OLLAMA_WINDOW.max(loaded.unwrap_or(0)));
    Ok(Facts {
        window: Some(window.min(trained.unwrap_or(u64::MAX))).filter(|window| *window > 0),
        images: shown["capabilities"].as_array().map(|all| all.iter().any(|capability| capability == "vision")),
        ..size_shown(&shown, model)
    })
}
