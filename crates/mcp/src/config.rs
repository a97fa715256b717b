//! How a server is reached.

use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use url::Url;

/// A package runner may have to download the server first.
const USUAL_START_TIME: Duration = Duration::from_secs(60);
const USUAL_SILENCE: Duration = Duration::from_secs(600);
const SHORTEST_SECRET: usize = 12;

/// One configured server. Its `Debug` form leaves out whatever may hold a secret.
#[derive(Clone)]
#[non_exhaustive]
pub struct ServerConfig {
    /// Its tools are named `mcp__<name>__<tool>`.
    pub name: String,
    /// How it is reached; an error says why that is unknown, and is shown as its state.
    pub transport: Result<Transport, String>,
    /// Whether it starts with the session.
    pub enabled: bool,
    /// How long it may take to start, and how long a call may go without an answer or progress.
    /// `None` is one minute and ten minutes.
    pub timeout: Option<Duration>,
    /// Its command or address for the user's eyes, with no placeholder filled in.
    pub target: String,
    /// The file that it comes from.
    pub source: String,
}

/// The ways to reach a server.
#[derive(Clone)]
#[non_exhaustive]
pub enum Transport {
    /// A child process, over its input and output.
    Local(Local),
    /// An address, over HTTP.
    Remote(Remote),
    /// Through the program that drives the session.
    Relayed(std::sync::Arc<dyn crate::Relay>),
}

/// A server that cxagent starts.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct Local {
    /// The program and its arguments.
    pub command: Vec<String>,
    /// Variables that it gets beside those that every child gets.
    pub env: Vec<(String, String)>,
    /// Where it runs; `None` is the session's folder.
    pub folder: Option<PathBuf>,
}

/// A server at an address.
#[derive(Clone)]
#[non_exhaustive]
pub struct Remote {
    /// Its endpoint.
    pub url: Url,
    /// Sent with every request. With `Authorization` among them there is no OAuth sign-in.
    pub headers: Vec<(String, String)>,
    /// It speaks the older transport, HTTP with SSE. Without this that one is tried last.
    pub sse: bool,
    /// An OAuth client that was registered by hand; without one cxagent registers itself.
    pub client_id: Option<String>,
    /// That client's secret.
    pub client_secret: Option<String>,
    /// The loopback port that the browser comes back to; 0 is any free one.
    pub callback_port: u16,
    /// The scopes to ask for; with none, those that the server names.
    pub scopes: Vec<String>,
}

impl Local {
    /// A server that this command starts.
    pub fn new(command: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { command: command.into_iter().map(Into::into).collect(), ..Self::default() }
    }
}

impl Remote {
    /// A server at this address.
    ///
    /// # Errors
    /// If it is not an http or https address.
    pub fn new(url: &str) -> Result<Self, String> {
        let url = Url::parse(url.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.ok_or("This must be an address that begins with http:// or https://.")?;
        let (headers, scopes) = (Vec::new(), Vec::new());
        Ok(Self { url, headers, sse: false, client_id: None, client_secret: None, callback_port: 0, scopes })
    }

    pub(crate) fn signs_in(&self) -> bool {
        !self.headers.iter().any(|(name, _)| name.eq_ignore_ascii_case("authorization"))
    }
}

impl ServerConfig {
    /// An enabled server with the usual timeouts.
    pub fn new(name: impl Into<String>, transport: Result<Transport, String>) -> Self {
        Self {
            name: name.into(),
            transport,
            enabled: true,
            timeout: None,
            target: String::new(),
            source: String::new(),
        }
    }

    pub(crate) fn start_time(&self) -> Duration {
        self.timeout.unwrap_or(USUAL_START_TIME)
    }

    pub(crate) fn longest_silence(&self) -> Duration {
        self.timeout.unwrap_or(USUAL_SILENCE)
    }

    pub(crate) fn remote(&self) -> Option<&Remote> {
        if let Ok(Transport::Remote(remote)) = &self.transport { Some(remote) } else { None }
    }

    /// The values that look like credentials. A short one or a path would garble ordinary text if it were masked.
    pub(crate) fn secrets(&self) -> Vec<&str> {
        let pairs = match &self.transport {
            Ok(Transport::Local(local)) => &local.env,
            Ok(Transport::Remote(remote)) => &remote.headers,
            Ok(Transport::Relayed(_)) | Err(_) => return Vec::new(),
        };
        let is_secret = |name: &str| ["authorization", "key", "token", "secret"].iter().any(|end| name.ends_with(end));
        let values = pairs.iter().filter(|(name, _)| is_secret(&name.to_lowercase()));
        let values = values.filter_map(|(_, value)| value.split_whitespace().last());
        let values = values.chain(self.remote().and_then(|remote| remote.client_secret.as_deref()));
        values.filter(|value| value.len() >= SHORTEST_SECRET && !value.starts_with(['/', '~', '.'])).collect()
    }
}

impl fmt::Debug for ServerConfig {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ServerConfig").field("name", &self.name).field("source", &self.source).finish_non_exhaustive()
    }
}
