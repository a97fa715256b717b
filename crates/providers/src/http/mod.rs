//! One endpoint: its client, its headers and the secrets that must stay out of messages.

mod address;
mod frames;
mod slots;

use std::sync::OnceLock;
use std::time::Duration;

pub(crate) use address::{Address, without_credentials};
use agent_core::mask::{Mask, is_secret_name};
use cxagent_net::{ClientBuilder, Redirects, cause};
pub(crate) use frames::{Frame, Frames, MAX_EVENT};
use reqwest::header::{self, HeaderMap, HeaderName, HeaderValue};
use reqwest::{Client, Response};
use serde_json::Value;
pub(crate) use slots::Slots;
use url::Url;

use crate::failure::Failure;
use crate::{ConfigError, ProviderConfig};

const MAX_ERROR_BODY: usize = 64 << 10;
const ERROR_BODY_TIMEOUT: Duration = Duration::from_secs(10);
/// Shorter values are stand-ins such as `none` or `x`, and hiding them would garble messages.
const SHORTEST_SECRET: usize = 7;

pub(crate) struct Endpoint {
    pub(crate) address: Address,
    headers: HeaderMap,
    secrets: Vec<String>,
    client: OnceLock<Result<Client, String>>,
}

impl Endpoint {
    pub(crate) fn new(config: &ProviderConfig) -> Result<Self, ConfigError> {
        let given = config.base_url.as_deref().filter(|url| !url.trim().is_empty());
        let address = Address::parse(given.unwrap_or(config.kind.default_base_url()))?;
        let key = config.api_key.as_deref().map(str::trim).filter(|key| !key.is_empty());
        let secret_headers = config.extra_headers.iter().filter(|(name, _)| is_secret_name(name));
        let mut secrets: Vec<String> = (secret_headers.filter_map(|(_, value)| value.split_whitespace().last()))
            .chain(key)
            .map(str::to_owned)
            .chain(address.credentials())
            .collect();
        secrets.retain(|secret| secret.len() >= SHORTEST_SECRET);
        Ok(Self { headers: headers(config, key)?, address, secrets, client: OnceLock::new() })
    }

    pub(crate) fn scrub(&self, text: &str) -> String {
        Mask::of(&self.secrets, "[hidden]").hide(text)
    }

    /// Sends `body`, or a GET without one. Any status but success is a [`Failure`].
    pub(crate) async fn send(&self, url: Url, body: Option<Vec<u8>>) -> Result<Response, Failure> {
        let builder = || ClientBuilder::new(&url).redirects(Redirects::SameOriginWithBody);
        let client = self.client.get_or_init(|| builder().build().map_err(|error| cause(&error)));
        let client = client.as_ref().map_err(|why| Failure::Fatal(format!("HTTP cannot be set up: {why}")))?;
        let request = match body {
            Some(body) => client.post(url).header(header::CONTENT_TYPE, "application/json").body(body),
            None => client.get(url),
        };
        let mut response = request.headers(self.headers.clone()).send().await.map_err(transport_failure)?;
        let status = response.status();
        if status.is_success() {
            return Ok(response);
        }
        if status.is_redirection() {
            let to = response.headers().get(header::LOCATION).and_then(|to| to.to_str().ok()).unwrap_or("elsewhere");
            return Err(Failure::Fatal(format!(
                "The server redirects to {}, and neither the key nor the conversation is sent on. If you trust that \
                 address, put it in `baseUrl`.",
                without_credentials(to)
            )));
        }
        let wait = retry_after(response.headers());
        let mut body = Vec::new();
        // The status is worth reporting even if its body never comes.
        let _ = tokio::time::timeout(ERROR_BODY_TIMEOUT, read_into(&mut body, &mut response, MAX_ERROR_BODY)).await;
        Err(Failure::from_response(status.as_u16(), &String::from_utf8_lossy(&body), wait))
    }

    /// A small question with a JSON answer.
    pub(crate) async fn ask(&self, url: Url, body: Option<Value>, limit: Duration) -> Result<Value, Failure> {
        let answer = async {
            let mut response = self.send(url, body.map(|body| body.to_string().into_bytes())).await?;
            let mut body = Vec::new();
            read_into(&mut body, &mut response, MAX_EVENT).await?;
            serde_json::from_slice(&body).map_err(|_| Failure::not_a_model_server())
        };
        let late = |_| Err(Failure::Unreachable(format!("no answer in {} seconds", limit.as_secs())));
        tokio::time::timeout(limit, answer).await.unwrap_or_else(late)
    }
}

fn headers(config: &ProviderConfig, key: Option<&str>) -> Result<HeaderMap, ConfigError> {
    let hidden = |text: &str| {
        let mut value = HeaderValue::from_str(text).ok()?;
        value.set_sensitive(true);
        Some(value)
    };
    let mut headers = HeaderMap::new();
    let dialect = config.kind.dialect();
    for (name, value) in dialect.headers {
        headers.insert(*name, HeaderValue::from_static(value));
    }
    if let Some(key) = key {
        let (name, prefix) = dialect.key_header;
        let value = hidden(&format!("{prefix}{key}"));
        let bad =
            || ConfigError::new("apiKey", "The key holds a line break or a character outside ASCII. Copy it again.");
        headers.insert(name, value.filter(|_| key.is_ascii()).ok_or_else(bad)?);
    }
    for (name, value) in &config.extra_headers {
        let bad = |why: &str| {
            // A whole header pasted as its name would bring its value along.
            let shown = name.split(':').next().unwrap_or_default();
            ConfigError::new("extraHeaders", format!("The header {shown:?} {why}."))
        };
        let parsed = HeaderName::from_bytes(name.trim().as_bytes());
        let name =
            parsed.map_err(|_| bad("has a name with a space, a colon or another character that HTTP forbids"))?;
        headers.insert(
            name,
            hidden(value.trim())
                .ok_or_else(|| bad("has a line break in its value, or a character that is not ASCII"))?,
        );
    }
    Ok(headers)
}

pub(crate) async fn read_into(body: &mut Vec<u8>, response: &mut Response, limit: usize) -> Result<(), Failure> {
    while body.len() <= limit
        && let Some(chunk) = response.chunk().await.map_err(transport_failure)?
    {
        body.extend_from_slice(&chunk);
    }
    Ok(())
}

pub(crate) fn transport_failure(error: reqwest::Error) -> Failure {
    let why = cause(&error);
    if why.contains("certificate") {
        Failure::Fatal(format!("Its certificate is not trusted: {why}. To trust another authority, set SSL_CERT_FILE."))
    } else if error.is_connect() && why.contains("corrupt message") {
        Failure::Fatal("The server does not speak TLS. Start `baseUrl` with http:// instead.".into())
    } else if error.is_connect() {
        Failure::Unreachable(why)
    } else {
        Failure::Broken(format!("The connection broke: {why}."))
    }
}

fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let text = |name| Some(headers.get(name)?.to_str().ok()?.trim());
    let until = |date| {
        let then = jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(date).ok()?;
        Some(then.duration_since(jiff::Timestamp::now()).as_secs_f64())
    };
    let seconds = match text("retry-after-ms").and_then(|millis| millis.parse::<f64>().ok()) {
        Some(millis) => millis / 1000.0,
        None => text("retry-after").and_then(|after| after.parse().ok().or_else(|| until(after)))?,
    };
    Duration::try_from_secs_f64(seconds.clamp(0.0, 1e9)).ok()
}
