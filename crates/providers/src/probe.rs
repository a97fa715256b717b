//! Asks a server what only it knows: its models, the window that it really loaded, its slots.

use std::time::Duration;

use futures_util::future::join_all;
use serde_json::{Value, json};

use crate::dialect::ModelList;
use crate::failure::Failure;
use crate::http::Endpoint;
use crate::{Catalog, Kind, ModelCard, catalog, choice, items_in, text_in};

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
const OUTPUT_CAP_FIELDS: [&str; 4] =
    ["/top_provider/max_completion_tokens", "/max_completion_tokens", "/max_output_tokens", "/max_tokens"];
const EFFORTS: [&str; 5] = ["low", "medium", "high", "xhigh", "max"];
/// Ollama tells what a model can do only when it is asked about that one.
const MOST_MODELS_SHOWN: usize = 32;

#[derive(Clone, Debug, Default)]
pub(crate) struct Facts {
    pub(crate) model: String,
    pub(crate) window: Option<u64>,
    pub(crate) slots: Option<usize>,
    /// What the server said; once it is the provider's own, together with the catalog and the config.
    pub(crate) card: ModelCard,
    /// The model is not loaded yet, so the server can tell more later.
    pub(crate) is_provisional: bool,
    pub(crate) parameters: Option<u64>,
    /// The server goes on from an assistant's message that ends the prompt.
    pub(crate) takes_prefill: bool,
    /// Set if the server has said what it is, and that it runs the model itself. An address is no evidence of that: a
    /// proxy for a paid service may listen on loopback.
    pub(crate) engine: Option<Engine>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Engine {
    LlamaCpp,
    Ollama,
    LmStudio,
}

impl Facts {
    pub(crate) fn window(&self) -> Option<u64> {
        self.window.or(self.card.window)
    }
}

fn is_ollama(kind: Kind) -> bool {
    kind.dialect().model_list == ModelList::Ollama
}

/// The entries of the server's model list.
pub(crate) async fn entries(endpoint: &Endpoint, kind: Kind, limit: Duration) -> Result<Vec<Value>, Failure> {
    let mut url =
        if is_ollama(kind) { endpoint.address.unversioned("api/tags") } else { endpoint.address.versioned("models") };
    if endpoint.preset.is_some_and(|preset| preset.name == "anthropic") {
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
    let id = text_in(&entry["id"]).or(text_in(&entry["name"]))?;
    // Gemini lists its models under a longer name than requests use.
    Some(id.strip_prefix("models/").filter(|_| entry["owned_by"] == "google").unwrap_or(id))
}

/// What an entry of a model list says. Every service has fields of its own.
pub(crate) fn card_of(entry: &Value) -> ModelCard {
    let (can, pricing) = (&entry["capabilities"], &entry["pricing"]);
    let has =
        |list: &Value, names: &[&str]| Some(list.as_array()?.iter().any(|it| names.iter().any(|name| it == name)));
    // OpenRouter's are strings, in dollars per token.
    let per_million = |field| Some((text_in(&pricing[field])?.parse::<f64>().ok()? * 1e12).round() / 1e6);
    let mut card = ModelCard::new(id_of(entry).unwrap_or_default());
    card.window = window_of(entry);
    let mut caps = OUTPUT_CAP_FIELDS.iter().filter_map(|field| entry.pointer(field)?.as_u64());
    card.max_output = caps.find(|cap| *cap > 0);
    card.price = catalog::price(["prompt", "completion", "input_cache_read", "input_cache_write"].map(per_million));
    card.images = has(&entry["architecture"]["input_modalities"], &["image"])
        .or(can["image_input"]["supported"].as_bool())
        .or(can["vision"].as_bool());
    card.tools = has(&entry["supported_parameters"], &["tools"])
        .or(has(can, &["tools", "tool_use"]))
        .or(can["function_calling"].as_bool());
    if can["effort"]["supported"] == true {
        let turns_off =
            ["disabled", "between_tools"].iter().any(|it| can["thinking"]["types"][it]["supported"] == true);
        let efforts = EFFORTS.into_iter().filter(|level| can["effort"][level]["supported"] == true);
        card.levels = Some(turns_off.then_some("off").into_iter().chain(efforts).map(String::from).collect());
    }
    card
}

/// The model to use when the user named none. Ollama and LM Studio are asked which are loaded and call tools.
pub(crate) async fn choose(endpoint: &Endpoint, kind: Kind, entries: &[Value], catalog: &Catalog) -> Option<String> {
    let mut entries = entries.to_vec();
    if entries.len() > 1 && is_ollama(kind) {
        let running = own_route(endpoint, "api/ps").await;
        let (running, asked) = (items_in(&running["models"]), entries.iter_mut().take(MOST_MODELS_SHOWN));
        join_all(asked.map(|entry| add_ollama_details(endpoint, entry, running))).await;
    } else if entries.len() > 1 && entries.iter().any(|entry| entry["owned_by"] == "organization_owner") {
        let detailed = own_route(endpoint, "api/v0/models").await;
        for entry in &mut entries {
            let details = id_of(entry).and_then(|id| entry_of(items_in(&detailed["data"]), id));
            details.into_iter().for_each(|details| entry.clone_from(details));
        }
    }
    choice::choose(&entries, endpoint.preset, catalog).map(String::from)
}

async fn add_ollama_details(endpoint: &Endpoint, entry: &mut Value, running: &[Value]) {
    let id = id_of(entry).unwrap_or_default().to_owned();
    if entry["capabilities"].is_null() && entry["remote_host"].is_null() {
        entry["capabilities"] = show(endpoint, &id).await.unwrap_or_default()["capabilities"].clone();
    }
    if entry_of(running, &id).is_some() {
        entry["state"] = "loaded".into();
    }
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
pub(crate) async fn facts(endpoint: &Endpoint, kind: Kind, model: &str, catalog: &Catalog) -> Result<Facts, Failure> {
    let usual = endpoint.preset.map(|preset| preset.default_model).filter(|model| !model.is_empty());
    let needs_list = model.is_empty() && usual.is_none();
    let entries = match entries(endpoint, kind, PROBE_TIMEOUT).await {
        Ok(entries) => entries,
        Err(Failure::Refused(refusal)) if refusal.status == Some(503) => return Err(Failure::Refused(refusal)),
        Err(failure) if needs_list || matches!(failure, Failure::Unreachable(_) | Failure::NoKey(_)) => {
            return Err(failure);
        }
        Err(_) => Vec::new(),
    };
    let no_model = || {
        let problem =
            "The server lists no model that can be picked for coding. Load one there, or name one in `model`.";
        Failure::Fatal(problem.into())
    };
    let model = &match model {
        "" => choose(endpoint, kind, &entries, catalog).await.or(usual.map(String::from)).ok_or_else(no_model)?,
        named => named.to_owned(),
    };
    if is_ollama(kind) {
        return ollama_facts(endpoint, model).await;
    }
    let entry = served(endpoint, &entries, model);
    let mut facts = Facts { window: entry.and_then(window_of), ..size_in(endpoint, entry, model).await };
    if endpoint.address.is_self_hosted() || entry.is_some_and(|entry| entry["owned_by"] == "llamacpp") {
        // llama.cpp as a router has a server for each model, and lists each with its status.
        let is_router = entry.is_some_and(|entry| entry["status"].is_object());
        let mut url = endpoint.address.unversioned("props");
        if is_router {
            url.query_pairs_mut().append_pair("model", model);
        }
        let props = endpoint.ask(url, None, PROBE_TIMEOUT).await.unwrap_or_default();
        facts.window =
            props["default_generation_settings"]["n_ctx"].as_u64().filter(|window| *window > 0).or(facts.window);
        facts.is_provisional = is_router && facts.window.is_none();
        facts.slots = slots_in(&props);
        facts.card.images = props["modalities"]["vision"].as_bool().or(facts.card.images);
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
        ModelList::Ollama => show(endpoint, model).await.map(|shown| size_shown(endpoint, &shown, model)),
        ModelList::OpenAi => match entries(endpoint, kind, PROBE_TIMEOUT).await {
            Ok(entries) => Ok(size_in(endpoint, served(endpoint, &entries, model), model).await),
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
fn served<'a>(endpoint: &Endpoint, entries: &'a [Value], model: &str) -> Option<&'a Value> {
    let is_a_service = endpoint.preset.is_some_and(|preset| !preset.is_self_hosted());
    entry_of(entries, model).or(entries.first().filter(|_| entries.len() == 1 && !is_a_service))
}

async fn size_in(endpoint: &Endpoint, entry: Option<&Value>, model: &str) -> Facts {
    let entry = entry.unwrap_or(&Value::Null);
    // So Ollama's OpenAI routes call the owner of its models. They tell no size.
    if entry["owned_by"] == "library" {
        return size_shown(endpoint, &show(endpoint, model).await.unwrap_or_default(), model);
    }
    let engine = match entry["owned_by"].as_str() {
        Some("llamacpp") => Some(Engine::LlamaCpp),
        Some("organization_owner") if is_run_by_lm_studio(endpoint, model).await => Some(Engine::LmStudio),
        _ => None,
    };
    Facts {
        model: model.to_owned(),
        parameters: entry["meta"]["n_params"].as_u64(),
        takes_prefill: engine == Some(Engine::LlamaCpp),
        engine,
        card: card_of(entry),
        ..Facts::default()
    }
}

/// LM Studio's own list gives the file format of each model that it has.
async fn is_run_by_lm_studio(endpoint: &Endpoint, model: &str) -> bool {
    let list = own_route(endpoint, "api/v0/models").await;
    entry_of(items_in(&list["data"]), model).is_some_and(|entry| entry["compatibility_type"].is_string())
}

async fn show(endpoint: &Endpoint, model: &str) -> Result<Value, Failure> {
    endpoint.ask(endpoint.address.unversioned("api/show"), Some(json!({ "model": model })), PROBE_TIMEOUT).await
}

fn size_shown(endpoint: &Endpoint, shown: &Value, model: &str) -> Facts {
    let rounded = || {
        let size = shown["details"]["parameter_size"].as_str()?;
        let (number, unit) =
            [("M", 1e6), ("B", 1e9)].iter().find_map(|(letter, unit)| Some((size.strip_suffix(letter)?, unit)))?;
        Some((number.parse::<f64>().ok()? * unit) as u64)
    };
    let parameters = shown["model_info"]["general.parameter_count"].as_u64().or_else(rounded);
    // Ollama passes its cloud models on to ollama.com, which speaks the same API.
    let is_in_the_cloud =
        text_in(&shown["remote_host"]).is_some() || model.ends_with("cloud") || endpoint.address.host() == "ollama.com";
    let engine = (text_in(&shown["details"]["format"]).is_some() && !is_in_the_cloud).then_some(Engine::Ollama);
    Facts { model: model.to_owned(), parameters, takes_prefill: true, engine, ..Facts::default() }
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
    let mut facts = size_shown(endpoint, &shown, model);
    facts.window = Some(window.min(trained.unwrap_or(u64::MAX))).filter(|window| *window > 0);
    facts.card.images = shown["capabilities"].as_array().map(|all| all.iter().any(|capability| capability == "vision"));
    Ok(facts)
}
