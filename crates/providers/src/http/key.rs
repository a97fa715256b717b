//! An endpoint's key: where it comes from, and the headers that carry it.

use reqwest::header::HeaderMap;

use crate::dialect::BEARER;
use crate::failure::Failure;
use crate::presets::Auth;
use crate::{ConfigError, KeySource, Preset, ProviderConfig, Shared};

pub(super) struct Key {
    fixed: Option<String>,
    source: Option<Shared<dyn KeySource>>,
    /// Each header's name, and what comes before the key in it.
    headers: Vec<(&'static str, &'static str)>,
}

impl Key {
    pub(super) fn new(config: &ProviderConfig, preset: Option<&Preset>) -> Result<Self, ConfigError> {
        let fixed = config.api_key.as_deref().map(str::trim).filter(|key| !key.is_empty()).map(String::from);
        let source = config.key_source.clone().filter(|_| fixed.is_none());
        let usual = config.kind.dialect().key_header;
        let headers = match (preset.map(|preset| preset.auth), source.is_some()) {
            _ if config.key_is_bearer_token => vec![BEARER],
            (Some(Auth::Bearer), _) | (Some(Auth::Azure), true) => vec![BEARER],
            (Some(Auth::Azure), false) => vec![usual, ("api-key", "")],
            // Nothing tells whether a gateway's command prints a key or a token.
            (None, true) => vec![usual, BEARER],
            (Some(Auth::Usual), _) | (None, false) => vec![usual],
        };
        let key = Self { fixed, source, headers };
        key.headers(key.fixed.as_deref())?;
        Ok(key)
    }

    pub(super) fn can_be_renewed(&self) -> bool {
        self.source.is_some()
    }

    pub(super) async fn get(&self, refused: Option<&str>) -> Result<Option<String>, Failure> {
        match &self.source {
            Some(source) => source.0.key(refused).await.map(Some).map_err(Failure::NoKey),
            None => Ok(self.fixed.clone()),
        }
    }

    pub(super) fn headers(&self, key: Option<&str>) -> Result<HeaderMap, ConfigError> {
        let mut headers = HeaderMap::new();
        let Some(key) = key else { return Ok(headers) };
        for (name, prefix) in &self.headers {
            let value = super::hidden(&format!("{prefix}{key}")).filter(|_| key.is_ascii());
            let problem = "The key holds a line break or a character outside ASCII. Copy it again.";
            headers.insert(*name, value.ok_or_else(|| ConfigError::new("apiKey", problem))?);
        }
        Ok(headers)
    }
}
