//! A client for the Model Context Protocol. A server's tools become the session's, its prompts become slash commands,
//! and its resources can be mentioned.
//!
//! Servers start in the background when the session opens, are shared with its workers, and end with it.

mod catalog;
mod client;
mod config;
mod content;
mod elicitation;
mod extension;
mod failure;
mod flood;
mod http;
mod inbox;
mod link;
mod log;
mod oauth;
mod offer;
mod process;
mod prompts;
mod relay;
mod report;
mod resources;
mod roots;
mod server;
mod slash;
mod sse;
mod tokens;
mod tool;

use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Mutex};

use agent_core::text::headline;
use agent_core::{Block, Session, SessionBuilder, lock};
use cxagent_os::Spawner;
use futures_util::future::join_all;
use rmcp::model::ProtocolVersion;
use rmcp::service::ClientLifecycleMode;
use tokio::time::Instant;

pub use config::{Local, Remote, ServerConfig, Transport};
use failure::{Failure, Kind};
pub use oauth::SignIn;
pub use relay::Relay;
pub use report::{Report, ServerStatus};
use server::{Server, State};
use tokens::Tokens;

const LARGEST_MESSAGE: usize = 16 << 20;

/// Is told each credential as it becomes known, so that it can be masked. It may be told one many times.
pub type SecretSink = Arc<dyn Fn(&str) + Send + Sync>;

/// What an [`Mcp`] works with.
#[derive(Clone)]
#[non_exhaustive]
pub struct Options {
    /// Starts the servers.
    pub spawner: Spawner,
    /// Where they run.
    pub folder: PathBuf,
    /// Holds the file of OAuth tokens.
    pub data_folder: PathBuf,
    /// A folder that the model may read, for results that are too long to send whole.
    pub scratch: Option<PathBuf>,
    /// Learns of tokens and keys.
    pub on_secret: SecretSink,
    /// The folders beside `folder` that the user has added, which are roots too.
    pub added_folders: Arc<dyn Fn() -> Vec<PathBuf> + Send + Sync>,
}

impl Options {
    /// Options with no scratch folder and no masking.
    pub fn new(spawner: Spawner, folder: impl Into<PathBuf>, data_folder: impl Into<PathBuf>) -> Self {
        Self {
            spawner,
            folder: folder.into(),
            data_folder: data_folder.into(),
            scratch: None,
            on_secret: Arc::new(|_| ()),
            added_folders: Arc::new(Vec::new),
        }
    }
}

/// The servers of one session, or of a command that has none. Clones share them.
#[derive(Clone)]
pub struct Mcp {
    host: Arc<Host>,
    servers: Arc<Mutex<Vec<Arc<Server>>>>,
}

/// What the servers share.
struct Host {
    options: Options,
    tokens: Tokens,
    /// The session, from its opening to its close, and when it opened.
    session: Mutex<Option<(Session, Instant)>>,
    /// The first request has been made, so the prompt must stay as it is.
    begun: AtomicBool,
    /// The size of the long results that were saved.
    saved_bytes: AtomicU64,
}

impl Host {
    fn session(&self) -> Option<Session> {
        lock(&self.session).as_ref().map(|(session, _)| session.clone())
    }
}

impl Mcp {
    /// No servers yet.
    pub fn new(options: Options) -> Self {
        let host = Host {
            tokens: Tokens::new(&options),
            options,
            session: Mutex::default(),
            begun: AtomicBool::new(false),
            saved_bytes: AtomicU64::new(0),
        };
        Self { host: Arc::new(host), servers: Arc::default() }
    }

    /// Adds a server, in place of any with its name. Call it before the session opens, or while an earlier extension does.
    pub fn add(&self, config: ServerConfig) {
        config.secrets().into_iter().for_each(&*self.host.options.on_secret);
        let mut servers = lock(&self.servers);
        servers.retain(|server| server.config.name != config.name);
        let prefix = catalog::prefix(&config.name, |prefix| servers.iter().any(|server| server.prefix == prefix));
        servers.push(Server::new(config, prefix, self.host.clone()));
    }

    /// As [`add`](Self::add), at any time. In an open session the server starts at once.
    pub async fn add_and_start(&self, config: ServerConfig) {
        let name = config.name.clone();
        self.remove(|server| server.name == name).await;
        self.add(config);
        if let Some(server) =
            self.server(&name).ok().filter(|server| server.config.enabled && self.host.session().is_some())
        {
            server.start(true);
        }
    }

    /// Ends the servers that `unwanted` picks, and takes their tools away.
    pub async fn remove(&self, unwanted: impl Fn(&ServerConfig) -> bool) {
        let removed: Vec<_> = lock(&self.servers).extract_if(.., |server| unwanted(&server.config)).collect();
        for server in removed {
            server.stop().await;
            self.host.session().iter().for_each(|session| server.withdraw(session));
        }
    }
    /// Has the servers take part in a session, and adds `/mcp`.
    pub fn equip(&self, builder: SessionBuilder) -> SessionBuilder {
        builder.extension(Arc::new(self.clone())).command(Arc::new(slash::McpCommand(self.clone())))
    }

    /// The name of each server.
    pub fn names(&self) -> Vec<String> {
        self.servers().iter().map(|server| server.config.name.clone()).collect()
    }

    /// The state of the server with this name, or of all, once none is starting. Without a session this starts them.
    ///
    /// # Errors
    /// If there is no such server.
    pub async fn reports(&self, name: Option<&str>) -> Result<Vec<Report>, String> {
        let servers = name.map_or_else(|| Ok(self.servers()), |name| self.server(name).map(|server| vec![server]))?;
        if self.host.session().is_none() {
            servers.iter().filter(|server| server.config.enabled).for_each(|server| server.start(false));
        }
        join_all(servers.iter().map(|server| server.settled())).await;
        Ok(servers.iter().map(|server| server.report()).collect())
    }

    /// Begins to sign in to a server.
    ///
    /// # Errors
    /// If there is no such server, it does not use OAuth, or its authorization server refuses.
    pub async fn sign_in(&self, name: &str) -> Result<SignIn, String> {
        let server = self.server(name)?;
        let remote = oauth_remote(&server)?;
        // Only a refusal tells where to sign in, and for which scopes.
        if matches!(server.state(), State::Off) {
            server.start(false);
        }
        let challenge = match server.settled().await {
            State::Failed(Failure { kind: Kind::Unauthorized(challenge), .. }) => challenge,
            _ => None,
        };
        SignIn::begin(&self.host, remote, challenge.as_deref()).await
    }

    /// Forgets a server's tokens, and tells whether there were any.
    ///
    /// # Errors
    /// If there is no such server, it does not use OAuth, or the file of tokens cannot be saved.
    pub async fn sign_out(&self, name: &str) -> Result<bool, String> {
        let server = self.server(name)?;
        let url = &oauth_remote(&server)?.url;
        Ok(self.host.tokens.get(url)?.is_some() && self.host.tokens.set(url, None).await?)
    }

    /// Ends every server. A session does this by itself.
    pub async fn close(&self) {
        lock(&self.host.session).take();
        join_all(self.servers().iter().map(|server| server.stop())).await;
    }

    fn servers(&self) -> Vec<Arc<Server>> {
        lock(&self.servers).clone()
    }

    fn server(&self, name: &str) -> Result<Arc<Server>, String> {
        let servers = self.servers();
        servers.iter().find(|server| server.config.name == name).cloned().ok_or_else(|| {
            let names: Vec<_> = servers.iter().map(|server| server.config.name.as_str()).collect();
            let names = if names.is_empty() { "none".into() } else { names.join(", ") };
            format!("No MCP server is named '{}'. There are: {names}.", headline(name, 80))
        })
    }
}

/// A table with a row for each server.
pub fn overview(reports: &[Report]) -> Block {
    let row = |report: &Report| {
        vec![report.name.clone(), report.state.into(), headline(&report.target, 50), headline(&report.summary, 400)]
    };
    Block::Table { header: Vec::new(), rows: reports.iter().map(row).collect() }
}

fn oauth_remote(server: &Server) -> Result<&Remote, String> {
    let name = &server.config.name;
    match server.config.transport.as_ref()? {
        Transport::Remote(remote) if remote.signs_in() => Ok(remote),
        Transport::Remote(_) => {
            Err(format!("'{name}' signs in with its Authorization header. Remove that to use OAuth."))
        }
        Transport::Local(_) | Transport::Relayed(_) => {
            Err(format!("'{name}' is a local program, so there is nothing to sign in to."))
        }
    }
}

/// The protocol from its revision of July 2026 on.
fn without_handshake() -> ClientLifecycleMode {
    ClientLifecycleMode::Discover { preferred_versions: vec![ProtocolVersion::V_2026_07_28] }
}
