//! Reading servers in the shapes that cxagent, Claude Code and other clients write.

use std::path::Path;
use std::time::Duration;

use agent_core::text::shell_quote;
use cxagent_mcp::{Local, Remote, ServerConfig, Transport};

use crate::config::{ConfigError, Document, Entry, keys};
use crate::folders::{expand_path, project_root};

type Result<T> = std::result::Result<T, ConfigError>;

const LONGEST_TIMEOUT_MILLIS: u64 = 86_400_000;
/// Clients disagree on the unit of `timeout`. Nobody means fewer milliseconds, or more seconds, than this.
const SMALLEST_MILLISECOND_TIMEOUT: f64 = 1000.0;

/// The names under which a file of servers may have them.
pub(super) const SECTIONS: [&str; 3] = ["mcpServers", "mcp", "servers"];

/// The same for cxagent's own files, in which a user may paste another client's key.
pub(super) const CONFIG_SECTIONS: [&str; 2] = ["mcp", "mcpServers"];

pub(super) fn config_servers(document: &Document, folder: &Path) -> Result<Vec<ServerConfig>> {
    let top = document.top();
    let [own, pasted] = [top.mcp(), top.mcp_servers()].map(|section| servers(section, document, folder));
    Ok([pasted?, own?].concat())
}

pub(crate) fn file_servers(document: &Document, folder: &Path) -> Result<Vec<ServerConfig>> {
    servers(in_server_file(document), document, folder)
}

/// The servers of `.mcp.json` or of a file given to `--mcp-config`. They may also stand at its top.
pub(super) fn in_server_file(document: &Document) -> Option<Entry<'_>> {
    SECTIONS.iter().find_map(|key| document.section(key)).or_else(|| Some(document.root()))
}

/// A fault in one server is that server's state, and stops no other. Relative paths start at `folder`.
fn servers(section: Option<Entry<'_>>, document: &Document, folder: &Path) -> Result<Vec<ServerConfig>> {
    let Some(section) = section else { return Ok(Vec::new()) };
    let source = &document.path;
    let project = if source.starts_with(folder) { folder } else { project_root(folder) };
    agent_core::lock(&document.variables).push(("CLAUDE_PROJECT_DIR".into(), project.display().to_string()));
    let variables = agent_core::lock(&document.variables).clone();
    let members = section.get("mcpServers").unwrap_or(section).members()?;
    let server = |(name, entry): (&str, Entry<'_>)| {
        let mut server = ServerConfig::new(name, Err(String::new()));
        (server.source, server.target) = (source.display().to_string(), target(&entry));
        let transport = keys::McpServer::of(&entry).and_then(|table| {
            settings(&table, &mut server)?;
            transport(&table, folder)
        });
        server.transport = transport.map_err(|fault| fault.0);
        if let Ok(Transport::Local(local)) = &mut server.transport {
            local.env.splice(..0, variables.clone());
        }
        server
    };
    Ok(members.into_iter().filter(|(name, _)| *name != "$schema").map(server).collect())
}

fn settings(table: &keys::McpServer<'_>, server: &mut ServerConfig) -> Result<()> {
    server.enabled = table.enabled()? != Some(false) && table.disabled()? != Some(true);
    let loose = table.timeout()?;
    let loose = loose.map(|time| if time < SMALLEST_MILLISECOND_TIMEOUT { time * 1000.0 } else { time } as u64);
    let millis = table.timeout_ms()?.or(loose).filter(|millis| *millis > 0);
    server.timeout = millis.map(|millis| Duration::from_millis(millis.min(LONGEST_TIMEOUT_MILLIS)));
    Ok(())
}

fn transport(table: &keys::McpServer<'_>, folder: &Path) -> Result<Transport> {
    let kind = table.kind()?.map(|kind| kind.to_lowercase().replace(['-', '_', ' '], ""));
    match (kind.as_deref(), table.command(), table.url()) {
        (None, Some(_), Some(_)) => Err(table.0.error("This has both a \"command\" and a \"url\". Keep one.")),
        (None | Some("stdio" | "local"), Some(command), _) => local(table, &command, folder).map(Transport::Local),
        (None | Some("http" | "streamablehttp" | "remote" | "sse"), _, Some(url)) => {
            let mut remote = remote(table, &url)?;
            remote.sse = kind.as_deref() == Some("sse");
            Ok(Transport::Remote(remote))
        }
        _ => Err(table.0.error("This needs a \"command\" (type stdio) or a \"url\" (type http or sse).")),
    }
}

fn local(table: &keys::McpServer<'_>, command: &Entry<'_>, folder: &Path) -> Result<Local> {
    let mut words = words(command)?;
    let arguments = table.args().as_ref().map(self::words).transpose()?;
    if let Some(program) = words.first_mut() {
        *program = program.trim().to_owned();
    }
    let written = command.items().first().and_then(|line| line.literal().ok()).unwrap_or_default().trim();
    if let ([line], None) = (&words[..], &arguments)
        && written.contains(' ')
        && !expand_path(line, folder).exists()
    {
        // A whole command line is for a shell. That fills in the variables itself, so that their values stay text.
        words = ["sh", "-c", written].map(String::from).into();
    }
    words.extend(arguments.into_iter().flatten());
    if words.first().is_none_or(|program| program.trim().is_empty()) {
        return Err(command.error("This must name a program."));
    }
    let at_home =
        |word: String| if word.starts_with("~/") { expand_path(&word, folder).display().to_string() } else { word };
    let mut local = Local::new(words.into_iter().map(at_home));
    let variables = table.env().or_else(|| table.environment());
    for (name, value) in variables.iter().map(Entry::members).collect::<Result<Vec<_>>>()?.concat() {
        match word(&value) {
            // Many a server has a key that it can do without.
            Err(fault) if value.literal().is_ok() => {
                value.document().warn(format!("{fault} The server starts without it."))
            }
            text => local.env.push((name.into(), text?)),
        }
    }
    local.folder = Some(table.cwd()?.map_or_else(|| folder.into(), |cwd| expand_path(&cwd, folder)));
    Ok(local)
}

fn remote(table: &keys::McpServer<'_>, url: &Entry<'_>) -> Result<Remote> {
    let mut remote = Remote::new(&url.text()?).map_err(|problem| url.error(problem))?;
    remote.headers = pairs(table.headers())?;
    if let Some(oauth) = table.oauth().filter(|oauth| !oauth.json().is_boolean()) {
        let oauth = keys::OAuth::of(&oauth)?;
        remote.client_id = oauth.client_id()?;
        remote.client_secret = oauth.client_secret()?;
        remote.callback_port = oauth.callback_port()?.unwrap_or(0) as u16;
        let scopes = oauth.scopes()?.unwrap_or_default();
        remote.scopes = scopes.iter().flat_map(|list| list.split_whitespace()).map(String::from).collect();
    }
    Ok(remote)
}

/// A port or a switch is often written without quotes.
fn word(entry: &Entry<'_>) -> Result<String> {
    Some(entry.json())
        .filter(|it| it.is_number() || it.is_boolean())
        .map_or_else(|| entry.text(), |it| Ok(it.to_string()))
}

fn words(entry: &Entry<'_>) -> Result<Vec<String>> {
    entry.items().iter().map(word).collect()
}

fn pairs(entry: Option<Entry<'_>>) -> Result<Vec<(String, String)>> {
    let Some(entry) = entry else { return Ok(Vec::new()) };
    entry.members()?.iter().map(|(name, value)| Ok(((*name).to_owned(), word(value)?))).collect()
}

/// As it is written, so that a key that a placeholder stands for is not shown.
fn target(entry: &Entry<'_>) -> String {
    let items: Vec<_> =
        ["url", "command", "args"].iter().filter_map(|key| entry.get(key)).flat_map(|it| it.items()).collect();
    let written = |item: &Entry<'_>| match item.literal() {
        Ok(text) if items.len() > 1 && text.contains(' ') => shell_quote(text).into_owned(),
        Ok(text) => text.to_owned(),
        Err(_) => item.json().to_string(),
    };
    items.iter().map(written).collect::<Vec<_>>().join(" ")
}
