//! `cxagent mcp`: adding, listing and removing MCP servers, and signing in to them.

use agent_core::View;
use clap::{Args, ValueEnum};
use cxagent_runtime::Options;
use cxagent_runtime::mcp::{self, Mcp};
use serde_json::{Map, Value, json};
use tokio::io::{AsyncBufReadExt, BufReader};

use cxagent_headless::{FAILED, Failure};
use cxagent_headless::{print, remark};

const EXAMPLES: &str = "Examples:
  cxagent mcp add files -- npx -y @modelcontextprotocol/server-filesystem .
  cxagent mcp add tracker https://example.com/mcp -H 'Authorization: Bearer ${TRACKER_TOKEN}'";

#[derive(clap::Subcommand)]
pub(crate) enum McpCommand {
    /// Add a server
    #[command(after_help = EXAMPLES)]
    Add(NewServer),
    /// Connect to each server, and print its state
    List,
    /// Connect to one server, and print its tools, prompts and last output
    #[command(alias = "show")]
    Get {
        /// The server's name
        name: String,
    },
    /// Remove a server
    Remove {
        /// The server's name
        name: String,
        /// Which file, if both have the name
        #[arg(short, long)]
        scope: Option<Scope>,
    },
    /// Sign in to a server with OAuth
    Login {
        /// The server's name
        name: String,
    },
    /// Forget a server's tokens
    Logout {
        /// The server's name
        name: String,
    },
}

#[derive(Args)]
pub(crate) struct NewServer {
    /// Its tools will be named mcp__NAME__TOOL
    name: String,
    /// An address; or a command, after -- if it has flags
    #[arg(value_name = "URL | COMMAND", required = true)]
    target: Vec<String>,
    /// Where it is saved
    #[arg(short, long, default_value = "user")]
    scope: Scope,
    /// How it is reached; by default http for an address and stdio for a command
    #[arg(short, long)]
    transport: Option<Transport>,
    /// A variable for the command
    #[arg(short, long, value_name = "NAME=VALUE")]
    env: Vec<String>,
    /// A header for every request
    #[arg(short = 'H', long, value_name = "NAME: VALUE")]
    header: Vec<String>,
    /// How long it may take to start, and a call may go without progress
    #[arg(long, value_name = "MILLISECONDS", value_parser = clap::value_parser!(u64).range(1..))]
    timeout_ms: Option<u64>,
}

#[derive(Clone, Copy, ValueEnum)]
pub(crate) enum Scope {
    /// Your config.json, for every folder
    User,
    /// This project's .mcp.json
    Project,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Transport {
    Stdio,
    Http,
    Sse,
}

impl From<Scope> for mcp::Scope {
    fn from(scope: Scope) -> Self {
        match scope {
            Scope::User => Self::User,
            Scope::Project => Self::Project,
        }
    }
}

pub(crate) async fn run(options: &Options, command: McpCommand) -> Result<u8, Failure> {
    let text = match command {
        McpCommand::Add(server) => {
            let (name, path) = (&server.name, mcp::add(options, server.scope.into(), &server.name, server.json()?)?);
            match server.scope {
                Scope::User => format!("Added '{name}' to {}. Try it with `cxagent mcp get {name}`.", path.display()),
                Scope::Project => {
                    format!("Added '{name}' to {}. The next session here asks for your consent.", path.display())
                }
            }
        }
        McpCommand::Remove { name, scope } => {
            format!("Removed '{name}' from {}.", mcp::remove(options, scope.map(Into::into), &name)?.display())
        }
        McpCommand::List => return connected(options, async |servers| report(servers, None).await).await,
        McpCommand::Get { name } => {
            return connected(options, async |servers| report(servers, Some(&name)).await).await;
        }
        McpCommand::Login { name } => return connected(options, async |servers| login(servers, &name).await).await,
        McpCommand::Logout { name } => match mcp::servers(options)?.0.sign_out(&name).await.map_err(Failure::usage)? {
            true => format!("Signed out of '{name}'."),
            false => format!("You were not signed in to '{name}'."),
        },
    };
    print(&text)?;
    Ok(0)
}

async fn connected(options: &Options, work: impl AsyncFnOnce(&Mcp) -> Result<u8, Failure>) -> Result<u8, Failure> {
    let (servers, warnings) = mcp::servers(options)?;
    warnings.iter().for_each(|warning| remark(&format!("cxagent: {warning}")));
    let result = work(&servers).await;
    servers.close().await;
    result
}

/// The list succeeds whatever the servers' states; asking after one server fails if it is not usable.
async fn report(servers: &Mcp, name: Option<&str>) -> Result<u8, Failure> {
    let reports = servers.reports(name).await.map_err(Failure::usage)?;
    match (name, reports.first()) {
        (_, None) => remark("There are no MCP servers. Add one with `cxagent mcp add`."),
        (None, _) => print(&mcp::overview(&reports).to_string())?,
        (Some(name), Some(report)) => {
            print(&View::new(name, report.details.clone()).to_string())?;
            return Ok(if report.is_usable() { 0 } else { FAILED });
        }
    }
    Ok(0)
}

async fn login(servers: &Mcp, name: &str) -> Result<u8, Failure> {
    let failed = |message: String| Failure::new(FAILED, message);
    let sign_in = servers.sign_in(name).await.map_err(failed)?;
    let how =
        if sign_in.open_browser() { "Your browser is opening this page:" } else { "Open this page in a browser:" };
    remark(&format!("{how}\n\n{}\n", sign_in.page()));
    remark("If the browser is on another machine, paste the address that it ends on, and press Enter.");
    let pasted = async {
        let mut lines = BufReader::new(tokio::io::stdin()).lines();
        while let Ok(Some(line)) = lines.next_line().await {
            if !line.trim().is_empty() {
                return Some(line);
            }
        }
        std::future::pending().await
    };
    sign_in.finish(pasted).await.map_err(failed)?;
    print(&format!("Signed in to '{name}'."))?;
    let reports = servers.reports(Some(name)).await.map_err(failed)?;
    print(&mcp::overview(&reports).to_string())?;
    Ok(if reports.iter().all(mcp::Report::is_usable) { 0 } else { FAILED })
}

impl NewServer {
    fn json(&self) -> Result<Value, Failure> {
        let (first, rest) = (&self.target[0], &self.target[1..]);
        let is_address = ["http://", "https://"].iter().any(|scheme| first.starts_with(scheme));
        let usual = if first.contains("://") { Transport::Http } else { Transport::Stdio };
        let mut server = match self.transport.unwrap_or(usual) {
            Transport::Stdio if !self.header.is_empty() => {
                return Err(Failure::usage("--header is for an address. Give a command its secrets with --env."));
            }
            Transport::Stdio => {
                json!({"command": first, "args": rest, "env": pairs(&self.env, '=', "--env NAME=VALUE")?})
            }
            _ if !self.env.is_empty() => {
                return Err(Failure::usage("--env is for a command. Give an address its secrets with --header."));
            }
            _ if !rest.is_empty() || !(is_address || first.starts_with("${")) => {
                return Err(Failure::usage("Give one address that begins with http:// or https://, or a command."));
            }
            transport => json!({
                "type": if transport == Transport::Sse { "sse" } else { "http" },
                "url": first,
                "headers": pairs(&self.header, ':', "--header 'NAME: VALUE'")?,
            }),
        };
        server["timeoutMs"] = self.timeout_ms.into();
        server.as_object_mut().into_iter().for_each(|fields| fields.retain(|_, value| !value.is_null()));
        Ok(server)
    }
}

/// The error does not quote what was given, which may be a key.
fn pairs(given: &[String], separator: char, usage: &str) -> Result<Option<Map<String, Value>>, Failure> {
    let pair = |text: &String| {
        let (name, value) = text.split_once(separator).filter(|(name, _)| !name.trim().is_empty())?;
        Some((name.trim().to_owned(), if separator == ':' { value.trim() } else { value }.into()))
    };
    let pairs: Map<_, _> =
        given.iter().map(pair).collect::<Option<_>>().ok_or_else(|| Failure::usage(format!("Write {usage}.")))?;
    Ok(Some(pairs).filter(|pairs| !pairs.is_empty()))
}
