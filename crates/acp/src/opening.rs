//! Finding and starting the sessions that the editor asks for.

use std::path::{Path, PathBuf};

use agent_client_protocol::Error;
use agent_client_protocol::v1::schema::{
    HttpHeader, ListSessionsRequest, ListSessionsResponse, McpServer, SessionInfo,
};
use agent_core::text::headline;
use agent_core::{Connection, Session};
use cxagent_runtime::mcp::{Local, Remote, ServerConfig, Transport};
use cxagent_runtime::{Options, Resume};
use cxagent_sessions::{Sessions, Summary};

use super::editor::{failed, invalid, not_found};

const PAGE: usize = 100;

pub(super) struct Opening {
    /// Of a saved session.
    pub(super) id: Option<String>,
    /// The editor wants the history.
    pub(super) replay: bool,
    pub(super) folder: PathBuf,
    pub(super) servers: Vec<McpServer>,
}

impl Opening {
    pub(super) async fn start(self, flags: &Options, saved: &Sessions) -> Result<(Session, Connection), Error> {
        let mut options = flags.clone();
        options.folder = real_folder(&self.folder)?;
        options.mcp_servers = self.servers.into_iter().filter_map(|it| server(it, &options.folder)).collect();
        if let Some(id) = self.id {
            let (saved, folder) = (saved.clone(), options.folder.clone());
            options.resume = tokio::task::spawn_blocking(move || find(&saved, id, &folder)).await.map_err(failed)??;
        }
        cxagent_runtime::start(options).await.map_err(failed)
    }
}

fn real_folder(cwd: &Path) -> Result<PathBuf, Error> {
    let real = cwd.canonicalize().ok().filter(|real| cwd.is_absolute() && real.is_dir());
    real.ok_or_else(|| invalid(format!("cwd must be the absolute path of a folder, and {} is not.", cwd.display())))
}

/// A conversation is about its own folder, and the editor would take it to be about `folder`.
fn find(saved: &Sessions, id: String, folder: &Path) -> Result<Resume, Error> {
    let summary = saved.list(None).map_err(failed)?.into_iter().find(|summary| summary.id == id);
    let unknown = || format!("There is no saved session '{}'. One is saved with its first message.", headline(&id, 40));
    match summary.ok_or_else(|| not_found(unknown()))?.folder.canonicalize() {
        Ok(own) if own != folder => Err(invalid(format!("Session {id} works in {}. Open it there.", own.display()))),
        _ => Ok(Resume::Id(id)),
    }
}

/// Its values are taken as they are, with no placeholders. A fault in it is its state, and stops no other.
fn server(given: McpServer, folder: &Path) -> Option<ServerConfig> {
    let remote = |url: &str, headers: Vec<HttpHeader>, sse| {
        let mut remote = Remote::new(url)?;
        remote.headers = headers.into_iter().map(|header| (header.name, header.value)).collect();
        remote.sse = sse;
        Ok(Transport::Remote(remote))
    };
    // Arguments and the rest of an address may hold a key, so neither is shown.
    let origin = |url: &str| url::Url::parse(url).map(|url| url.origin().ascii_serialization()).unwrap_or_default();
    let (name, target, transport) = match given {
        McpServer::Http(server) => (server.name, origin(&server.url), remote(&server.url, server.headers, false)),
        McpServer::Sse(server) => (server.name, origin(&server.url), remote(&server.url, server.headers, true)),
        McpServer::Stdio(server) => {
            let program = server.command.display().to_string();
            let mut local = Local::new([program.clone()].into_iter().chain(server.args));
            local.env = server.env.into_iter().map(|variable| (variable.name, variable.value)).collect();
            local.folder = Some(folder.into());
            (server.name, program, Ok(Transport::Local(local)))
        }
        _ => return None,
    };
    let mut server = ServerConfig::new(name, transport);
    (server.source, server.target) = ("the editor".into(), target);
    Some(server)
}

/// Newest first. The cursor is the number of sessions on the pages before.
pub(super) fn list(saved: &Sessions, request: ListSessionsRequest) -> Result<ListSessionsResponse, Error> {
    let skipped = request.cursor.map_or(Ok(0), |cursor| cursor.parse::<usize>());
    let skipped = skipped.map_err(|_| invalid("The cursor is not one that session/list gave."))?;
    let mut all = saved.list(request.cwd.as_deref()).map_err(failed)?;
    // JSON cannot name such a folder.
    all.retain(|summary| request.cwd.is_some() || summary.folder.to_str().is_some());
    let next = (all.len().saturating_sub(skipped) > PAGE).then(|| (skipped + PAGE).to_string());
    let describe = |summary: Summary| {
        let time = jiff::Timestamp::from_millisecond(summary.time as i64).ok().map(|time| time.to_string());
        // The editor knows the folder by the name that it asked with, which may lead through a link.
        let folder = request.cwd.clone().unwrap_or(summary.folder);
        SessionInfo::new(summary.id, folder).title(summary.title).updated_at(time)
    };
    Ok(ListSessionsResponse::new(all.into_iter().skip(skipped).take(PAGE).map(describe).collect()).next_cursor(next))
}
