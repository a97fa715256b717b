//! Tokens and what they cost.

use std::collections::BTreeMap;
use std::ops::AddAssign;

use serde::{Deserialize, Serialize};

use crate::is_default;

/// Tokens used by one request or many.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct Usage {
    /// The whole prompt, cached tokens included.
    pub input: u64,
    /// The whole reply, reasoning included.
    pub output: u64,
    /// The part of `input` that was read from a prompt cache.
    #[serde(skip_serializing_if = "is_default")]
    pub cached: u64,
    /// The part of `input` that was written to a prompt cache.
    #[serde(skip_serializing_if = "is_default")]
    pub cache_written: u64,
}

impl Usage {
    /// Usage with no cache traffic.
    pub fn new(input: u64, output: u64) -> Self {
        Self { input, output, ..Self::default() }
    }

    /// Input and output together.
    pub fn total(&self) -> u64 {
        self.input.saturating_add(self.output)
    }

    /// The part of `input` that no cache took part in.
    pub fn uncached(&self) -> u64 {
        self.input.saturating_sub(self.cached).saturating_sub(self.cache_written)
    }
}

impl AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        self.input = self.input.saturating_add(other.input);
        self.output = self.output.saturating_add(other.output);
        self.cached = self.cached.saturating_add(other.cached);
        self.cache_written = self.cache_written.saturating_add(other.cache_written);
    }
}

/// US dollars per million tokens.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct Price {
    /// Prompt tokens.
    pub input: f64,
    /// Reply tokens.
    pub output: f64,
    /// Tokens read from the cache; `input` when absent.
    pub cached: Option<f64>,
    /// Tokens written to the cache; `input` when absent.
    pub cache_write: Option<f64>,
}

impl Price {
    /// What `usage` costs, in dollars.
    pub fn of(&self, usage: Usage) -> f64 {
        let per_million = usage.uncached() as f64 * self.input
            + usage.cached as f64 * self.cached.unwrap_or(self.input)
            + usage.cache_written as f64 * self.cache_write.unwrap_or(self.input)
            + usage.output as f64 * self.output;
        per_million / 1e6
    }
}

/// Tokens with their cost.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct Spend {
    /// The tokens.
    pub usage: Usage,
    /// US dollars; zero for a model with no price.
    #[serde(skip_serializing_if = "is_default")]
    pub cost: f64,
    /// Some of the tokens have no known price, so `cost` is too low.
    #[serde(skip_serializing_if = "is_default")]
    pub unpriced: bool,
}

impl Spend {
    /// `usage` at `price`.
    pub fn new(usage: Usage, price: Price) -> Self {
        Self { usage, cost: price.of(usage), unpriced: false }
    }
}

impl AddAssign for Spend {
    fn add_assign(&mut self, other: Self) {
        self.usage += other.usage;
        self.cost += other.cost;
        self.unpriced |= other.unpriced;
    }
}

/// What a turn or a session has spent.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct Ledger {
    /// By the main agent, with its summaries and other side requests.
    pub agent: Spend,
    /// By all workers.
    #[serde(skip_serializing_if = "is_default")]
    pub workers: Spend,
    /// The same tokens by model.
    pub models: BTreeMap<String, Spend>,
}

impl Ledger {
    /// The main agent and the workers together.
    pub fn total(&self) -> Spend {
        let mut total = self.agent;
        total += self.workers;
        total
    }

    pub(crate) fn add(&mut self, model: &str, by_worker: bool, spend: Spend) {
        *(if by_worker { &mut self.workers } else { &mut self.agent }) += spend;
        *self.models.entry(model.to_owned()).or_default() += spend;
    }
}
