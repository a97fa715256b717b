//! Model servers as [`agent_core::Provider`]s.
//!
//! [`connect`] speaks four streaming dialects: OpenAI Chat Completions, OpenAI Responses, Anthropic Messages and
//! Ollama's own API. It reads replies tolerantly, retries what may pass, and adapts to what a server refuses.
//! [`discover`] finds a model when nothing is configured, [`local`] runs one on this machine, and [`Mock`] stands in
//! when there is none.
//! A [`Preset`] is a service that is known by name, and the [`Catalog`] knows its models.
//! A model that is too small for a tool loop is [guided](ProviderConfig::guided) through small requests instead.
//!
//! ```
//! use cxagent_providers::{ProviderConfig, connect};
//!
//! let mut config = ProviderConfig::default();
//! config.base_url = Some("http://127.0.0.1:8080".into());
//! let provider = connect("local", &config)?;
//! assert_eq!(provider.info().name, "local");
//! # Ok::<(), cxagent_providers::ConfigError>(())
//! ```

mod catalog;
mod choice;
mod config;
mod dialect;
mod discovery;
mod failure;
mod fallback;
#[cfg(test)]
mod fuzz;
mod http;
pub mod local;
mod mock;
mod presets;
mod probe;
mod prompt;
mod quirks;
mod remote;
mod reply;
mod sign_in;

use std::hash::Hasher;

pub use catalog::{Catalog, ModelCard};
pub use config::{ConfigError, ImageScaler, KeySource, ProviderConfig, Shared};
pub use dialect::Kind;
pub use discovery::{Discovered, KEY_VARIABLES, discover, discover_first, discover_servers};
pub use fallback::with_fallback;
pub use mock::Mock;
pub use presets::Preset;
pub use remote::{Fault, Setting, ToolTest, connect, describe_models, list_models, test_model};
pub use sign_in::SignIn;

/// Whether `text` holds any of the phrases.
fn mentions(text: &str, phrases: &[&str]) -> bool {
    phrases.iter().any(|phrase| text.contains(phrase))
}

/// The text of a JSON string, unless it is empty or no string.
fn text_in(value: &serde_json::Value) -> Option<&str> {
    value.as_str().filter(|text| !text.is_empty())
}

/// The items of a JSON array; none if it is something else.
fn items_in(value: &serde_json::Value) -> &[serde_json::Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// FNV-1a. Unlike the standard hasher it is the same in every release, and what it names is sent to prompt caches.
fn fingerprint(bytes: impl IntoIterator<Item = u8>) -> u64 {
    let mut hasher = fnv::FnvHasher::default();
    bytes.into_iter().for_each(|byte| hasher.write_u8(byte));
    hasher.finish()
}

/// Whether it is a Claude model, under any service's spelling of its id.
pub fn is_claude(model: &str) -> bool {
    catalog::claude::version(model).is_some()
}
