//! Services that are known by name: their address, API, key variable, default model and habits.

mod table;

use crate::http::Address;
use crate::{Kind, ProviderConfig};

pub(crate) type Env<'a> = &'a (dyn Fn(&str) -> Option<String> + Sync);
type BuildAddress = fn(Env<'_>) -> Result<String, &'static str>;

/// The value of a variable, unless it is blank.
pub(crate) fn variable(env: Env<'_>, name: &str) -> Option<String> {
    env(name).map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}

/// A service that needs no config.
#[derive(Debug)]
#[non_exhaustive]
pub struct Preset {
    /// What `--model` and the config call it, such as `openrouter`.
    pub name: &'static str,
    /// What people call it.
    pub title: &'static str,
    /// Its API.
    pub kind: Kind,
    /// Its base URL. A part in braces depends on the account.
    pub base_url: &'static str,
    /// The variables that may hold its key. The first that is set counts.
    pub key_variables: &'static [&'static str],
    /// The command that prints its key, for a service that has no lasting ones.
    pub key_command: Option<&'static str>,
    /// The model to use when none is named; empty for a server that has whatever was put there.
    pub default_model: &'static str,
    /// It lets any program sign in through the browser; see [`SignIn`](crate::SignIn).
    pub has_sign_in: bool,
    /// Builds `base_url` from the account's variables. The error names the one that is missing.
    address: Option<BuildAddress>,
    pub(crate) model_list: List,
    /// Its id at models.dev, and how the ids begin that it serves through this API.
    pub(crate) catalog: (&'static str, &'static str),
    /// Many other servers imitate its API, so another address in its variable is another service.
    is_imitated: bool,
    pub(crate) auth: Auth,
    pub(crate) cache_key: CacheKey,
    pub(crate) thinking_switch: Option<ThinkingSwitch>,
    /// Optional fields that it does not take.
    pub(crate) refuses: &'static [&'static str],
    /// Every assistant message needs `reasoning_content`.
    pub(crate) needs_reasoning_back: bool,
    /// The model's id goes in the path, as Vertex AI has it for Claude.
    pub(crate) model_in_path: bool,
}

/// What a service's list of models is good for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum List {
    /// It has none, or one of models that the account may not be able to use.
    Nothing,
    Facts,
    /// Its ids change often, so the list also picks the default model.
    Choosing,
}

/// How a key is sent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Auth {
    /// As the API has it.
    Usual,
    Bearer,
    /// A key in a header of its own, and a token from a command as a bearer token.
    Azure,
}

/// Where a conversation's id goes, so that its requests reach the same prompt cache.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum CacheKey {
    None,
    Field(&'static str),
    Header(&'static str),
}

/// How thinking is turned on and off in Chat Completions, where `reasoning_effort` does not do that.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ThinkingSwitch {
    /// `"thinking": {"type": "disabled"}`
    Type,
    /// `"enable_thinking": false`
    Flag,
    /// `"reasoning": {"enabled": false}`
    Reasoning,
}

impl PartialEq for Preset {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl Preset {
    /// Every preset, in the order in which their keys are looked for.
    pub fn all() -> &'static [Self] {
        table::PRESETS
    }

    /// The preset with this name, in any letter case.
    pub fn named(name: &str) -> Option<&'static Self> {
        let is_it = |known: &str| known.eq_ignore_ascii_case(name.trim());
        let by_catalog_id = || Self::all().iter().find(|preset| !preset.is_self_hosted() && is_it(preset.catalog.0));
        Self::all().iter().find(|preset| is_it(preset.name)).or_else(by_catalog_id)
    }

    /// The hosted service at `address`.
    pub(crate) fn at(address: &Address, kind: Kind) -> Option<&'static Self> {
        if address.is_azure() {
            return Self::named(if kind == Kind::Anthropic { "azure-claude" } else { "azure" });
        }
        let host = address.host();
        let on_host = || {
            let hosted = Self::all().iter().filter(|preset| !preset.is_self_hosted());
            hosted.filter(|preset| preset.base_url.split('/').nth(2) == Some(host))
        };
        on_host().find(|preset| preset.base_url.ends_with(address.versioned_path())).or_else(|| on_host().next())
    }

    /// It is a server that people run themselves, and needs no key.
    pub fn is_self_hosted(&self) -> bool {
        self.base_url.starts_with("http://")
    }

    /// The name of one of its variables, such as `OPENAI_BASE_URL` for `BASE_URL`.
    pub fn variable_name(&self, suffix: &str) -> String {
        format!("{}_{suffix}", self.name.to_uppercase().replace(['-', '.'], "_"))
    }

    /// The variables other than its key that say where requests go, and to which model.
    pub fn endpoint_variables(&self) -> Vec<String> {
        let account = self.address.iter().flat_map(|_| table::ACCOUNT_VARIABLES).map(ToString::to_string);
        ["BASE_URL", "MODEL"].map(|suffix| self.variable_name(suffix)).into_iter().chain(account).collect()
    }

    /// The first of its key variables that is set, with the key.
    pub fn key(&self, env: &(dyn Fn(&str) -> Option<String> + Sync)) -> Option<(&'static str, String)> {
        self.key_variables.iter().find_map(|name| Some((*name, variable(env, name)?)))
    }

    /// Its address for this account.
    ///
    /// # Errors
    /// The name of a variable that the address depends on, and that is not set.
    pub fn address(&self, env: &(dyn Fn(&str) -> Option<String> + Sync)) -> Result<String, &'static str> {
        match (variable(env, &self.variable_name("BASE_URL")), self.address) {
            (Some(own), _) => Ok(own),
            (None, Some(build)) => build(env),
            (None, None) => Ok(self.base_url.into()),
        }
    }

    /// Its config, with what `env` holds. Where [`address`](Self::address) fails, the base URL is one that
    /// [`connect`](crate::connect) refuses.
    pub fn config(&'static self, env: &(dyn Fn(&str) -> Option<String> + Sync)) -> ProviderConfig {
        let key = self.key(env);
        let default_model = if self.model_list == List::Choosing { "" } else { self.default_model };
        let mut config = ProviderConfig {
            preset: Some(self),
            kind: self.kind,
            api_follows_model: true,
            base_url: Some(self.address(env).unwrap_or_else(|missing| format!("${missing}"))),
            model: variable(env, &self.variable_name("MODEL")).unwrap_or_else(|| default_model.into()),
            key_is_bearer_token: key.as_ref().is_some_and(|(name, _)| name.ends_with("_AUTH_TOKEN")),
            key_command: self.key_command.filter(|_| key.is_none()).map(String::from),
            api_key: key.map(|(_, key)| key),
            ..ProviderConfig::default()
        };
        if self.is_imitated && variable(env, &self.variable_name("BASE_URL")).is_some() {
            (config.preset, config.api_follows_model) = (None, false);
            // Whatever stands in for OpenAI speaks Chat Completions, and only sometimes Responses.
            if self.kind == Kind::OpenAiResponses {
                config.kind = Kind::OpenAiCompatible;
            }
        }
        config
    }
}
