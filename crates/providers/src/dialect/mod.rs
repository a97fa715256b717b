//! The wire formats. Each writes a [`Prompt`] as a body, and reads events into a [`Draft`].

mod anthropic;
mod body;
mod chat;
mod json;
mod kind;
mod ollama;
mod responses;

use std::borrow::Cow;
use std::sync::Mutex;

use agent_core::StopReason;
pub(crate) use body::write_body;
use json::Json;
pub use kind::Kind;
use serde_json::{Value, json};
use url::Url;

use crate::Preset;
use crate::failure::Failure;
use crate::http::Address;
use crate::prompt::{Prompt, WireTool};
use crate::quirks::Quirks;
use crate::reply::Draft;

/// All that differs between the APIs. Each dialect's file has one, which [`Kind`] names.
pub(crate) struct Dialect {
    /// The `kind` in a config file.
    pub(crate) name: &'static str,
    pub(crate) default_base_url: &'static str,
    /// Where a request goes.
    route: Route,
    /// The header that holds the key, and what comes before the key in it.
    pub(crate) key_header: (&'static str, &'static str),
    /// Sent with every request.
    pub(crate) headers: &'static [(&'static str, &'static str)],
    pub(crate) model_list: ModelList,
    /// Writes a request's fields up to the conversation, whose list it opens.
    write_head: fn(&mut Json, &Prompt<'_>, &Options<'_>),
    /// Writes turns into that list.
    write_turns: fn(&mut Json, Prompt<'_>, &Options<'_>),
    /// Reads one event of a stream, or a whole reply that came in one piece.
    read: fn(&Value, &mut Draft<'_>) -> Result<(), Failure>,
    /// Whether a call's id can be sent as it is. Any other is replaced.
    takes_call_id: fn(&str) -> bool,
    /// The cap on a reply when the config has none, for an API that requires one.
    pub(crate) default_output_cap: Option<u64>,
    /// The window to ask for when none is known, for an API whose requests set it. Such a server cuts a prompt that
    /// fills the window.
    pub(crate) default_window: Option<u64>,
    /// Cache breakpoints are marked unless the config says otherwise.
    pub(crate) marks_cache: bool,
    /// Every server takes a key to route its cache by.
    pub(crate) takes_cache_key: bool,
    /// Some servers go on from an assistant's message that ends the prompt, and stop at a given text.
    pub(crate) may_take_prefill: bool,
}

enum Route {
    /// Under the API's version, as `/v1/messages` is.
    Versioned(&'static str),
    /// At the server's root, as `/api/chat` is.
    Own(&'static str),
}

/// How a server is asked for its models and their windows.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum ModelList {
    /// `/v1/models`, and the routes of the servers that imitate it.
    OpenAi,
    /// `/api/tags` and `/api/show`.
    Ollama,
}

pub(crate) const BEARER: (&str, &str) = ("authorization", "Bearer ");

/// What a body needs besides the prompt.
pub(crate) struct Options<'a> {
    pub(crate) kind: Kind,
    pub(crate) preset: Option<&'static Preset>,
    pub(crate) model: &'a str,
    pub(crate) quirks: &'a Quirks,
    pub(crate) window: Option<u64>,
    pub(crate) output_cap: Option<u64>,
    pub(crate) thinking: Option<&'a str>,
    /// The field's name, and the key.
    pub(crate) cache_key: Option<(&'static str, &'a str)>,
    pub(crate) cache_control: bool,
    pub(crate) self_hosted: bool,
    pub(crate) steering: Option<Steering<'a>>,
    pub(crate) variation: u32,
    /// It takes fields of its own.
    pub(crate) is_llama_cpp: bool,
    pub(crate) thinking_cap: Option<u64>,
}

/// Marks a small request of guided mode.
#[derive(Clone, Copy, Default)]
pub(crate) struct Steering<'a> {
    /// The reply ends before this text.
    pub(crate) stop: Option<&'a str>,
    /// If there are any, the reply is to be one of these.
    pub(crate) options: &'a [&'a str],
    /// Where to put the probabilities of the reply's first token.
    pub(crate) first_token: Option<&'a Mutex<Vec<(String, f64)>>>,
}

impl Options<'_> {
    /// The fields with which the bodies of all these APIs begin.
    fn write_model(&self, json: &mut Json) {
        json.field("model", self.model).field("stream", true);
    }

    fn write_cache_key(&self, json: &mut Json) {
        self.cache_key.into_iter().for_each(|(field, key)| _ = json.field(field, key));
    }

    fn has_model_in_path(&self) -> bool {
        self.kind == Kind::Anthropic && self.preset.is_some_and(|preset| preset.model_in_path)
    }

    fn id<'a>(&self, id: &'a str) -> Cow<'a, str> {
        crate::prompt::wire_id(id, self.kind.dialect().takes_call_id, self.quirks.short_ids)
    }

    fn thinking_is_off(&self) -> bool {
        matches!(self.thinking, Some("off" | "none"))
    }

    /// The level as OpenAI's APIs spell it.
    fn effort(&self) -> Option<&str> {
        if self.thinking_is_off() { Some("none") } else { self.thinking.filter(|level| *level != "on") }
    }

    /// Some hosted models refuse to have it set.
    fn temperature(&self) -> Option<Value> {
        const VARIED: [f64; 3] = [1.0, 0.7, 0.85];
        let varied = self.seed().map(|seed| VARIED[seed as usize % VARIED.len()].into());
        varied.or(self.steering.map(|_| 0.into())).filter(|_| self.self_hosted)
    }

    /// A server that was started with a fixed seed would give every attempt the same reply.
    fn seed(&self) -> Option<u32> {
        (self.variation > 0 && self.self_hosted && self.quirks.allows("seed")).then_some(self.variation)
    }

    fn stop(&self) -> Option<[&str; 1]> {
        Some([self.steering?.stop?])
    }

    fn write_logprobs(&self, json: &mut Json) {
        /// The most that Ollama and OpenAI's API give.
        const TOKENS: u32 = 20;
        if self.steering.is_some_and(|steering| steering.first_token.is_some()) && self.quirks.allows("logprobs") {
            json.field("logprobs", true).field("top_logprobs", TOKENS);
        }
    }

    /// In llama.cpp's GBNF, whose strings are those of JSON.
    fn grammar(&self) -> Option<String> {
        let options: Vec<_> = self.steering?.options.iter().map(|option| Value::from(*option).to_string()).collect();
        let is_taken = self.is_llama_cpp && !options.is_empty() && self.quirks.allows("grammar");
        is_taken.then(|| format!("root ::= \" \"? ({}) [`.]? \"\\n\"", options.join(" | ")))
    }

    fn breakpoint(&self, here: bool) -> Option<Value> {
        (here && self.cache_control).then(|| json!({ "type": "ephemeral" }))
    }
}

pub(crate) fn url(address: &Address, options: &Options<'_>) -> Url {
    if options.has_model_in_path() {
        let mut url = address.versioned("publishers/anthropic/models");
        let method = format!("{}:streamRawPredict", options.model);
        url.path_segments_mut().into_iter().for_each(|mut path| _ = path.push(&method));
        return url;
    }
    match options.kind.dialect().route {
        Route::Versioned(route) if !options.quirks.unversioned => address.versioned(route),
        Route::Versioned(route) | Route::Own(route) => address.unversioned(route),
    }
}

pub(crate) fn read(kind: Kind, event: &Value, draft: &mut Draft<'_>) -> Result<(), Failure> {
    let has_error =
        event["error"].as_object().is_some_and(|error| !error.is_empty()) || crate::text_in(&event["error"]).is_some();
    if has_error || event["type"] == "error" || event["object"] == "error" {
        return Err(Failure::from_event(event));
    }
    let usage = [&event["usage"], &event["response"]["usage"]].into_iter().find(|usage| usage.is_object());
    draft.cost = usage.and_then(reported_cost).or(draft.cost);
    (kind.dialect().read)(event, draft)
}

/// In US dollars, under any of the names that services give it.
fn reported_cost(usage: &Value) -> Option<f64> {
    const TICKS_IN_A_DOLLAR: f64 = 1e10;
    let named = [&usage["cost"], &usage["cost"]["total_cost"], &usage["estimated_cost"]];
    let in_ticks = || Some(usage["cost_in_usd_ticks"].as_f64()? / TICKS_IN_A_DOLLAR);
    let cost = named.into_iter().find_map(Value::as_f64).or_else(in_ticks)?;
    // With the user's own key at OpenRouter, `cost` is only its fee.
    let upstream = usage["cost_details"]["upstream_inference_cost"].as_f64().filter(|_| usage["is_byok"] == true);
    Some(cost + upstream.unwrap_or(0.0)).filter(|cost| (0.0..1e9).contains(cost))
}

/// Why a reply ended, by the word that its server gave. Gateways pass on the words of the service behind them, so
/// every dialect knows them all.
fn stop_reason(word: &str) -> StopReason {
    const CUT: &[&str] =
        &["length", "max_tokens", "max_output_tokens", "model_length", "model_context_window_exceeded"];
    const FILTERED: &[&str] = &[
        "content_filter",
        "content_filtered",
        "refusal",
        "safety",
        "image_safety",
        "recitation",
        "prohibited_content",
        "blocklist",
        "spii",
        "sensitive",
        "guardrail_intervened",
    ];
    // As in `content_filter: PROHIBITED_CONTENT`.
    let word = word.split(':').next().unwrap_or_default();
    let is_among = |words: &[&str]| words.iter().any(|known| known.eq_ignore_ascii_case(word));
    if is_among(CUT) {
        StopReason::OutputCap
    } else if is_among(FILTERED) {
        StopReason::Filtered
    } else {
        StopReason::Finished
    }
}

/// Ends the reply for the reason that this word gives.
fn end_with(word: &str, draft: &mut Draft<'_>) {
    draft.had_no_room |= word == "model_context_window_exceeded" && draft.is_empty();
    draft.end(stop_reason(word));
}

/// The tool list of Chat Completions, which Ollama shares.
fn write_functions(json: &mut Json, tools: &[WireTool<'_>]) {
    write_tools(json, tools, |json, tool| {
        json.field("type", "function").key("function").object(|json| describe(json, tool, "parameters"));
    });
}

fn write_tools(json: &mut Json, tools: &[WireTool<'_>], fields: impl Fn(&mut Json, &WireTool<'_>)) {
    if !tools.is_empty() {
        json.key("tools").array(|json| {
            for tool in tools {
                json.object(|json| fields(json, tool));
            }
        });
    }
}

fn describe(json: &mut Json, tool: &WireTool<'_>, schema_field: &'static str) {
    json.field("name", &tool.name).field("description", &tool.description).field(schema_field, &tool.parameters);
}

/// From the list that has an entry for each token of an event.
fn read_logprobs(tokens: &Value, draft: &mut Draft<'_>) {
    if draft.first_token.is_empty() {
        let odds = |it: &Value| Some((it["token"].as_str()?.to_owned(), it["logprob"].as_f64()?.exp()));
        draft.first_token = crate::items_in(&tokens[0]["top_logprobs"]).iter().filter_map(odds).collect();
    }
}

fn count(value: &Value) -> u64 {
    value.as_u64().unwrap_or(0)
}
