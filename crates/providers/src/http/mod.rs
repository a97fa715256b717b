//! One endpoint: its client, its headers and the secrets that must stay out of messages.

mod address;
mod frames;
mod key;
mod slots;

use std::mem::take;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, OnceLock};
use std::time::Duration;

pub(crate) use address::{Address, without_credentials};
use agent_core::lock;
use agent_core::mask::{Mask, is_secret_name};
use bytes::Bytes;
use cxagent_net::{ClientBuilder, Redirects, cause};
pub(crate) use frames::{Frame, Frames, MAX_EVENT};
use key::Key;
use reqwest::header::{self, HeaderMap, HeaderName, HeaderValue};
use reqwest::{Client, Response, StatusCode};
use serde_json::Value;
pub(crate) use slots::Slots;
use url::Url;

use crate::failure::Failure;
use crate::{ConfigError, Preset, ProviderConfig};

const MAX_ERROR_BODY: usize = 64 << 10;
const ERROR_BODY_TIMEOUT: Duration = Duration::from_secs(10);
/// Shorter values are stand-ins such as `none` or `x`, and hiding them would garble messages.
const SHORTEST_SECRET: usize = 7;

/// A header of one request, by name and value.
pub(crate) type Header<'a> = (&'static str, &'a str);

pub(crate) struct Endpoint {
    pub(crate) address: Address,
    pub(crate) preset: Option<&'static Preset>,
    headers: HeaderMap,
    key: Key,
    secrets: Mutex<Vec<String>>,
    client: OnceLock<Result<Client, String>>,
    /// A connection may be open from an earlier request.
    was_used: AtomicBool,
}

impl Endpoint {
    pub(crate) fn new(config: &ProviderConfig) -> Result<Self, ConfigError> {
        let mut address = config.address()?;
        let preset = config.preset.or_else(|| Preset::at(&address, config.kind));
        address.is_a_service = preset.is_some_and(|preset| !preset.is_self_hosted());
        let secret_headers = config.extra_headers.iter().filter(|(name, _)| is_secret_name(name));
        let mut secrets: Vec<String> = (secret_headers.filter_map(|(_, value)| value.split_whitespace().last()))
            .chain(config.api_key.as_deref().map(str::trim))
            .map(str::to_owned)
            .chain(address.credentials())
            .collect();
        secrets.retain(|secret| secret.len() >= SHORTEST_SECRET);
        Ok(Self {
            key: Key::new(config, preset)?,
            headers: headers(config)?,
            address,
            preset,
            secrets: Mutex::new(secrets),
            client: OnceLock::new(),
            was_used: AtomicBool::new(false),
        })
    }

    pub(crate) fn scrub(&self, text: &str) -> String {
        Mask::of(&*lock(&self.secrets), "[hidden]").hide(text)
    }

    async fn key(&self, refused: Option<&str>) -> Result<Option<String>, Failure> {
        let key = self.key.get(refused).await?;
        let mut secrets = lock(&self.secrets);
        let new = key.clone().filter(|key| key.len() >= SHORTEST_SECRET && !secrets.contains(key));
        secrets.extend(new);
        Ok(key)
    }

    /// Sends `body`, or a GET without one. Any status but success is a [`Failure`].
    pub(crate) async fn send(&self, url: Url, body: Option<Bytes>, more: &[Header<'_>]) -> Result<Response, Failure> {
        let builder = || ClientBuilder::new(&url).redirects(Redirects::SameOriginWithBody);
        let client = self.client.get_or_init(|| builder().build().map_err(|error| cause(&error)));
        let client = client.as_ref().map_err(|why| Failure::Fatal(format!("HTTP cannot be set up: {why}")))?;
        let request = match body {
            Some(body) => client.post(url).header(header::CONTENT_TYPE, "application/json").body(body),
            None => client.get(url),
        };
        let mut key = self.key(None).await?;
        let mut may_renew = self.key.can_be_renewed();
        let mut may_be_stale = self.was_used.load(Ordering::Relaxed);
        let response = loop {
            let mut headers = self.key.headers(key.as_deref()).map_err(|error| Failure::NoKey(error.to_string()))?;
            headers.extend(self.headers.clone());
            for (name, value) in more {
                HeaderValue::from_str(value).into_iter().for_each(|value| _ = headers.append(*name, value));
            }
            let copy = request.try_clone().ok_or_else(|| Failure::Fatal("The request cannot be built.".into()))?;
            match copy.headers(headers).send().await {
                // The server closed an idle connection just as it was used again.
                Err(error) if error.is_request() && !error.is_connect() && take(&mut may_be_stale) => {}
                Err(error) => return Err(transport_failure(error)),
                Ok(response) if response.status() == StatusCode::UNAUTHORIZED && take(&mut may_renew) => {
                    key = self.key(key.as_deref()).await?;
                }
                Ok(response) => break response,
            }
        };
        self.was_used.store(true, Ordering::Relaxed);
        Self::unless_refused(response).await
    }

    async fn unless_refused(mut response: Response) -> Result<Response, Failure> {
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
        // A command that prints the key has a time limit of its own.
        self.key(None).await?;
        let answer = async {
            let mut response = self.send(url, body.map(|body| body.to_string().into()), &[]).await?;
            let mut body = Vec::new();
            read_into(&mut body, &mut response, MAX_EVENT).await?;
            serde_json::from_slice(&body).map_err(|_| Failure::not_a_model_server())
        };
        let late = |_| Err(Failure::Unreachable(format!("no answer in {} seconds", limit.as_secs())));
        tokio::time::timeout(limit, answer).await.unwrap_or_else(late)
    }
}

fn hidden(text: &str) -> Option<HeaderValue> {
    let mut value = HeaderValue::from_str(text).ok()?;
    value.set_sensitive(true);
    Some(value)
}

fn headers(config: &ProviderConfig) -> Result<HeaderMap, ConfigError> {
    let mut headers = HeaderMap::new();
    for (name, value) in config.kind.dialect().headers {
        headers.insert(*name, HeaderValue::from_static(value));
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
        Failure::Fatal(format!(
            "Its certificate is not trusted: {why}. To trust it or its authority, name its file in SSL_CERT_FILE."
        ))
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
