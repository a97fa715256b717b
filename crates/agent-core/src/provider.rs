//! The model, as the turn loop needs it.

use std::any::Any;
use std::sync::Mutex;
use std::time::Duration;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};

use crate::{Message, Part, Price, ToolSpec, Usage, is_default, lock};

/// One model at one endpoint.
#[async_trait]
pub trait Provider: Send + Sync {
    /// What is known of the model now. It may grow after [`prepare`](Self::prepare) or a refused request.
    fn info(&self) -> ModelInfo;

    /// Learns what only the server knows, such as its loaded window. Called before every turn, so it should
    /// remember its answer. A failure is left for the request to report.
    async fn prepare(&self) {}

    /// Has the server read `request` into its cache, ahead of the real request that will extend it. The loop calls
    /// this while the user types, if [`ModelInfo::warms_up`] is set, and cancels by dropping the future.
    async fn warm_up(&self, _request: Request<'_>) {}

    /// Makes one request, with any retries, and reports progress to `deltas`. The loop cancels by dropping the future.
    async fn complete(&self, request: Request<'_>, deltas: DeltaSink<'_>) -> Result<Reply, ProviderError>;
}

/// Where a provider reports a reply as it arrives.
pub type DeltaSink<'a> = &'a (dyn Fn(Delta) + Send + Sync);

/// Facts about a [`Provider`]'s model.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct ModelInfo {
    /// The name that the user knows this endpoint and model by.
    pub name: String,
    /// The model's id at the server.
    pub model: String,
    /// The context window in tokens, if known.
    pub window: Option<u64>,
    /// What its tokens cost.
    pub price: Price,
    /// The reasoning effort in use; `None` is the model's own default.
    pub thinking: Option<String>,
    /// The efforts that can be chosen.
    pub thinking_levels: Vec<String>,
    /// The same for all models that share a server's capacity; may be empty.
    pub endpoint: String,
    /// How many conversations that server takes at once, if known.
    pub slots: Option<usize>,
    /// The provider makes each reply from small requests of its own and never sends the whole conversation, which
    /// so needs no compaction. A reply's usage is the sum of those requests.
    #[serde(skip_serializing_if = "is_default")]
    pub guided: bool,
    /// Its tokens cost money, and how much is not known.
    #[serde(skip)]
    pub price_is_unknown: bool,
    /// Above this many tokens a prompt costs much more, so the conversation is compacted before that.
    #[serde(skip)]
    pub price_step: Option<u64>,
    /// It is known not to take images.
    #[serde(skip)]
    pub refuses_images: bool,
    /// On-demand tools that it was trained to use, which it is offered from the start.
    #[serde(skip)]
    pub familiar_tools: Vec<String>,
    /// Its server's idle time is free, so the loop uses it to [warm up](Provider::warm_up) and to compact early.
    #[serde(skip)]
    pub warms_up: bool,
}

impl ModelInfo {
    /// A model of which only the names are known.
    pub fn new(name: impl Into<String>, model: impl Into<String>) -> Self {
        Self { name: name.into(), model: model.into(), ..Self::default() }
    }

    /// The window that the conversation must fit in, if it must fit in one.
    pub fn conversation_window(&self) -> Option<u64> {
        self.window.filter(|_| !self.guided)
    }
}

/// Everything that one request sends. Each call in `messages` has its result.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub struct Request<'a> {
    /// The system prompt.
    pub system: &'a str,
    /// The conversation.
    pub messages: &'a [Message],
    /// The tools to offer.
    pub tools: &'a [ToolSpec],
    /// Finds any tool that the model may call, offered or on demand, by its name or an alias.
    /// It tells a call that leaked into the text from JSON that only looks like one.
    pub find_tool: &'a (dyn Fn(&str) -> Option<ToolSpec> + Send + Sync),
    /// The same for all requests of a conversation, for servers that route their cache by a key. May be empty.
    pub cache_key: &'a str,
    /// The loop's estimate of the prompt's size in tokens; zero if it made none.
    pub estimated_tokens: u64,
    /// A cap on the reply's tokens, for short side requests.
    pub max_output: Option<u64>,
    /// Above zero, the request belongs to that further attempt at the same job, and should be sampled differently.
    pub variation: u32,
    /// The user's part of the system prompt: their instruction files, and what they had appended. It is set for a
    /// [guided](ModelInfo::guided) provider, which sends no system prompt of ours.
    pub instructions: &'a str,
    /// The command that tests the project, if one is known. It is set for a guided provider.
    pub test_command: Option<&'a str>,
    /// Nobody waits for it, and it was made only because it costs nothing. It should give way to any other request.
    pub is_idle_work: bool,
    /// With the messages that it belongs to, since a provider that wraps another may pass on different ones.
    pub(crate) history_cache: Option<(&'a [Message], &'a HistoryCache)>,
}

/// Where a provider keeps what it has derived from a conversation, such as its encoding. As long as the value is there,
/// the conversation has only grown at its end.
#[derive(Default)]
pub struct HistoryCache(Mutex<Option<Box<dyn Any + Send>>>);

impl HistoryCache {
    /// Takes the value out, if it is a `T`.
    pub fn take<T: 'static>(&self) -> Option<T> {
        lock(&self.0).take()?.downcast().ok().map(|value| *value)
    }

    /// Leaves a value for the next request.
    pub fn keep(&self, value: impl Any + Send) {
        *lock(&self.0) = Some(Box::new(value));
    }
}

impl<'a> Request<'a> {
    /// A request that offers no tools.
    pub fn new(system: &'a str, messages: &'a [Message]) -> Self {
        Self {
            system,
            messages,
            tools: &[],
            find_tool: &|_| None,
            cache_key: "",
            estimated_tokens: 0,
            max_output: None,
            variation: 0,
            instructions: "",
            test_command: None,
            is_idle_work: false,
            history_cache: None,
        }
    }

    /// The cache of the conversation that `messages` is, if it is one.
    pub fn history_cache(&self) -> Option<&'a HistoryCache> {
        self.history_cache.filter(|(owner, _)| std::ptr::eq(*owner, self.messages)).map(|(_, cache)| cache)
    }

    /// Gives it the cache of its `messages`. Use a new cache whenever they have changed other than at their end.
    pub fn with_history_cache(self, cache: &'a HistoryCache) -> Self {
        Self { history_cache: Some((self.messages, cache)), ..self }
    }
}

/// A whole reply.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Reply {
    /// Reasoning, text and calls, in order. These replace whatever was streamed.
    pub parts: Vec<Part>,
    /// As the server counted it. The loop estimates when it is absent.
    pub usage: Option<Usage>,
    /// Why the model stopped. Whether the turn goes on depends on the calls, not on this.
    pub stop: StopReason,
    /// What the server said about a [`StopReason::Filtered`]; may be empty.
    pub explanation: String,
    /// What it cost in US dollars, if the provider knows better than [`ModelInfo::price`] does.
    pub cost: Option<f64>,
    /// The provider knows that the job is not done, and the text says why. The turn ends as a failure.
    pub gave_up: bool,
}

impl Reply {
    /// A reply that the model finished by itself.
    pub fn new(parts: Vec<Part>) -> Self {
        Self { parts, ..Self::default() }
    }

    /// Its text parts, with a blank line between them.
    pub fn text(&self) -> String {
        crate::message::text_of(&self.parts)
    }
}

/// Why a reply ended.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum StopReason {
    /// The model was done.
    #[default]
    Finished,
    /// The output cap cut it off.
    OutputCap,
    /// The model refused, or the server's content filter cut it off.
    Filtered,
}

/// Progress of a request.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Delta {
    /// More of the reply's text.
    Text(String),
    /// More of its reasoning.
    Reasoning(String),
    /// A call is being written.
    Call {
        /// The tool, once known.
        name: String,
        /// The size of its arguments so far.
        bytes: usize,
    },
    /// The attempt failed and what it streamed is void. Another follows after `wait`.
    Retry {
        /// The attempt that comes next; the first retry is 2.
        attempt: u32,
        /// How many there will be at most.
        of: u32,
        /// The pause before it.
        wait: Duration,
        /// What went wrong.
        reason: String,
    },
    /// Something that the user should know.
    Warning(String),
}

/// Why a request failed for good.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum ProviderError {
    /// The prompt does not fit. The loop compacts and tries once more.
    #[error("{message}")]
    Overflow {
        /// The window, if the server named it.
        window: Option<u64>,
        /// What the server said.
        message: String,
    },
    /// Anything else, with its cause and the way out.
    #[error("{0}")]
    Failed(String),
    /// The service is down, overloaded or out of quota. Another model could take the request.
    #[error("{0}")]
    Unavailable(String),
}
