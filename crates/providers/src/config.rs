//! What binds a name to one endpoint and one model.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use agent_core::{Image, Price, async_trait};

use crate::http::Address;
use crate::local::LocalOptions;
use crate::{Catalog, Kind, ModelCard, Preset};

/// One endpoint and one model. Start from [`Default`] and set what you know.
#[derive(Clone, Default, PartialEq)]
#[non_exhaustive]
pub struct ProviderConfig {
    /// The dialect.
    pub kind: Kind,
    /// The model's id. When it is empty the server is asked what it serves. For [`Kind::Local`] it is a GGUF file or
    /// `owner/repository[:quant]` on the Hugging Face hub, and empty is the best that fits this machine.
    pub model: String,
    /// With or without `/v1` and a trailing slash; [`Kind::default_base_url`] when absent.
    pub base_url: Option<String>,
    /// Sent to this endpoint alone, and removed from every error and log line.
    pub api_key: Option<String>,
    /// Sent with every request. They replace headers of the same name.
    pub extra_headers: Vec<(String, String)>,
    /// The window in tokens. When it is absent the server is asked.
    pub context_window: Option<u64>,
    /// Requests at once to this endpoint; else the slots that the server reports, else 8.
    pub max_concurrent: Option<usize>,
    /// The reasoning effort; the model's own default when absent.
    pub thinking: Option<String>,
    /// The efforts that can be chosen; `off`, `low`, `medium` and `high` when empty.
    pub thinking_levels: Vec<String>,
    /// Whether the model takes images. When it is absent they are sent until the server refuses them.
    pub images: Option<bool>,
    /// Whether to mark cache breakpoints. By default that is done for [`Kind::Anthropic`], and for Claude anywhere.
    pub cache_control: Option<bool>,
    /// Whether to lead the model through small requests instead of letting it call tools. When it is absent, a model
    /// is guided if its server reports fewer than 3.5 billion parameters.
    pub guided: Option<bool>,
    /// What its tokens cost. When it is all zero, the server or the catalog says.
    pub price: Price,
    /// How a model of [`Kind::Local`] is run.
    pub local: LocalOptions,
    /// The cap on one reply, which is lowered to the room left in the window.
    pub max_output_tokens: Option<u64>,
    /// The silence allowed before the model's first token. Zero is no limit.
    pub first_byte_timeout: Option<Duration>,
    /// The silence allowed after it. Zero is no limit.
    pub idle_timeout: Option<Duration>,
    /// Further attempts after a failure that may pass; 5 when absent.
    pub max_retries: Option<u32>,
    /// The service whose habits and catalog apply. When it is absent, the address may tell.
    pub preset: Option<&'static Preset>,
    /// `kind` is only the service's usual API, and gives way for a model that needs the other.
    pub api_follows_model: bool,
    /// `price` holds even if it is all zero.
    pub has_price: bool,
    /// The key is sent as a bearer token, whatever the API usually has.
    pub key_is_bearer_token: bool,
    /// The shell command that prints the key. This crate runs nothing: the caller makes `key_source` from it.
    pub key_command: Option<String>,
    /// Gives the key when there is no `api_key`, and another when the server has refused it.
    pub key_source: Option<Shared<dyn KeySource>>,
    /// Makes an image smaller that the server finds too large. Without it, such an image is left out.
    pub image_scaler: Option<Shared<ImageScaler>>,
    /// What is known of well-known models.
    pub catalog: Catalog,
    /// `false` keeps the prompt from being sent ahead to a server that runs the model itself.
    pub warm_up: Option<bool>,
    /// About how many tokens the model may think before it has to answer; zero is no cap. When it is absent, only a
    /// server that runs the model itself has a cap.
    pub max_thinking_tokens: Option<u64>,
    /// We started the server.
    pub(crate) is_own_server: bool,
}

/// Where a key that expires comes from.
#[async_trait]
pub trait KeySource: Send + Sync {
    /// The present key. `refused` is one that the server no longer takes. The error is shown to the user.
    async fn key(&self, refused: Option<&str>) -> Result<String, String>;
}

/// Scales an image to within this many pixels on its longer side, or else to half its size. It gives `None` for an
/// image that is within the limit already, or that it cannot decode.
pub type ImageScaler = dyn Fn(&Image, Option<usize>) -> Option<Image> + Send + Sync;

/// A part of a config that is code. It equals only its own clones.
pub struct Shared<T: ?Sized>(pub(crate) Arc<T>);

impl<T: ?Sized> Shared<T> {
    /// Wraps it.
    pub fn new(inner: Arc<T>) -> Self {
        Self(inner)
    }
}

impl<T: ?Sized> Clone for Shared<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T: ?Sized> PartialEq for Shared<T> {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

// A config crossed `catch_unwind` before it could hold code.
impl<T: ?Sized> std::panic::UnwindSafe for Shared<T> {}
impl<T: ?Sized> std::panic::RefUnwindSafe for Shared<T> {}

impl ProviderConfig {
    /// Its preset, or else the service that its address belongs to.
    pub fn service(&self) -> Option<&'static Preset> {
        self.preset.or_else(|| Preset::at(&self.address().ok()?, self.kind))
    }

    /// `card`, with what this config says in place of its own facts.
    pub fn applied_to(&self, mut card: ModelCard) -> ModelCard {
        if self.sets_price() {
            (card.price, card.price_tiers) = (Some(self.price), Vec::new());
        }
        if !self.thinking_levels.is_empty() {
            card.levels = Some(self.thinking_levels.clone());
        }
        card.window = self.context_window.or(card.window);
        card.images = self.images.or(card.images);
        card
    }

    pub(crate) fn sets_price(&self) -> bool {
        self.has_price || self.price != Price::default()
    }

    pub(crate) fn address(&self) -> Result<Address, ConfigError> {
        let given = self.base_url.as_deref().filter(|url| !url.trim().is_empty());
        Address::parse(given.unwrap_or(self.kind.default_base_url()))
    }

    pub(crate) fn check(&self) -> Result<(), ConfigError> {
        let counts = [
            ("contextWindow", self.context_window),
            ("maxOutputTokens", self.max_output_tokens),
            ("maxConcurrentAgents", self.max_concurrent.map(|count| count as u64)),
        ];
        if let Some((field, _)) = counts.into_iter().find(|(_, count)| *count == Some(0)) {
            return Err(ConfigError::new(field, "It must be at least 1. Leave it out for the default."));
        }
        match &self.thinking {
            Some(level) if !self.thinking_levels.is_empty() && !self.thinking_levels.contains(level) => {
                let levels = self.thinking_levels.join(", ");
                Err(ConfigError::new("thinking", format!("{level:?} is not one of this model's levels: {levels}.")))
            }
            _ => Ok(()),
        }
    }
}

impl fmt::Debug for ProviderConfig {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let base_url = self.base_url.as_deref().map(crate::http::without_credentials);
        let header_names: Vec<_> = self.extra_headers.iter().map(|(name, _)| name).collect();
        (formatter.debug_struct("ProviderConfig"))
            .field("kind", &self.kind)
            .field("model", &self.model)
            .field("base_url", &base_url)
            .field("api_key", &self.api_key.as_ref().map(|_| "[hidden]"))
            .field("extra_headers", &header_names)
            .field("context_window", &self.context_window)
            .field("thinking", &self.thinking)
            .finish_non_exhaustive()
    }
}

/// A value in a [`ProviderConfig`] that cannot be used.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct ConfigError {
    field: &'static str,
    message: String,
}

impl ConfigError {
    pub(crate) fn new(field: &'static str, message: impl Into<String>) -> Self {
        Self { field, message: message.into() }
    }

    /// The key of a `providers` entry that holds the value, such as `baseUrl`.
    pub fn field(&self) -> &'static str {
        self.field
    }
}
