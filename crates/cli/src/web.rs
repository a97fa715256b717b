//! `cxagent web`: runs the web server, here or in the background, and looks after it.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, IsTerminal};
use std::net::IpAddr;
use std::path::Path;

use agent_core::text::duration;
use agent_core::{Level, Notice};
use clap::Args;
use cxagent_headless::{FAILED, Failure, print, remark};
use cxagent_runtime::web_server::{self, Settings};
use cxagent_runtime::{Folders, Options, Resume};
use cxagent_web::Server;
use rustix::termios::{LocalModes, OptionalActions, tcgetattr, tcsetattr};
use tokio::signal::unix::{SignalKind, signal};

use crate::flags::{Flags, GateFlags};

const DAEMON: &str = "--daemon";
const NOT_RUNNING: &str = "The web server is not running.";
const SHORTEST_PASSWORD: usize = 8;

#[derive(Args)]
#[command(args_conflicts_with_subcommands = true)]
pub(crate) struct WebCommand {
    #[command(subcommand)]
    action: Option<Action>,
    /// The port; 0 takes a free one. The default is 5180
    #[arg(long, value_name = "N")]
    port: Option<u16>,
    /// The address to listen on. Any but a loopback one needs a password
    #[arg(long, value_name = "IP")]
    bind: Option<IpAddr>,
    /// Serve HTTPS with a certificate that cxagent makes and keeps
    #[arg(long)]
    self_signed: bool,
    /// Go on in the background
    #[arg(long)]
    daemon: bool,
    /// This is the background process
    #[arg(long, hide = true)]
    detached: bool,
    #[command(flatten)]
    gate: GateFlags,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Print the link of the running server. Exits 1 if there is none
    Status,
    /// Stop the server. Its sessions go on
    Stop,
    /// Add a user or change a password. It is asked for, or read from standard input
    Passwd {
        /// The user's name
        name: String,
    },
}

pub(crate) async fn run(flags: &Flags, folders: &Folders, command: WebCommand) -> Result<u8, Failure> {
    match &command.action {
        Some(Action::Status) => return status(folders),
        Some(Action::Stop) if web_server::stop(&folders.data).await? => remark("Stopped. Its sessions go on."),
        Some(Action::Stop) => remark(NOT_RUNNING),
        Some(Action::Passwd { name }) => set_password(folders, name)?,
        None if command.daemon => start_daemon(folders).await?,
        None => serve(flags, folders, &command).await?,
    }
    Ok(0)
}

/// For `--web`. The app starts whether or not the server does.
pub(crate) async fn start_beside_the_app(folders: &Folders, options: &Options) -> Notice {
    match web_server::link(folders, options).await {
        Ok(text) => Notice::new(Level::Info, text.trim_end()),
        Err(error) => Notice::new(Level::Error, error.to_string()),
    }
}

fn status(folders: &Folders) -> Result<u8, Failure> {
    let Some(address) = web_server::running(&folders.data) else {
        remark(NOT_RUNNING);
        return Ok(FAILED);
    };
    print(&format!("{}\n", address.link))?;
    let age = duration(agent_core::now().saturating_sub(address.since));
    remark(&format!("The web server has been running for {age}, as process {}.", address.pid));
    Ok(0)
}

async fn start_daemon(folders: &Folders) -> Result<(), Failure> {
    if web_server::running(&folders.data).is_some() {
        remark("A web server was running already. To start it with other flags: cxagent web stop");
        return status(folders).map(drop);
    }
    let arguments: Vec<OsString> = std::env::args_os().skip(1).filter(|word| word != DAEMON).collect();
    let (link, remarks) =
        web_server::start_in_background(&std::env::current_exe()?, &arguments, Path::new(".")).await?;
    print(&link)?;
    remark(remarks.trim_end());
    Ok(())
}

async fn serve(flags: &Flags, folders: &Folders, command: &WebCommand) -> Result<(), Failure> {
    let mut options = flags.session_options();
    command.gate.add_to(&mut options);
    if options.resume != Resume::New || flags.resume.is_some() || options.tries.is_some() {
        return Err(Failure::usage("With web the browser opens the sessions. Leave out -c, -r and --tries."));
    }
    let mut settings = Settings::load(folders, &std::env::current_dir()?).map_err(cxagent_runtime::Error::from)?;
    settings.port = command.port.unwrap_or(settings.port);
    settings.bind = command.bind.unwrap_or(settings.bind);
    settings.self_signed |= command.self_signed;

    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let server = Server::bind(settings, options).await?;
    print(&format!("{}\n", server.link()))?;
    server.remarks().iter().for_each(|line| remark(line));
    if command.detached {
        remark("It runs in the background. To stop it: cxagent web stop");
        leave_the_terminal()?;
    } else {
        remark("Ctrl+C stops the server. Its sessions go on.");
    }
    tokio::select! {
        () = server.run() => {}
        _ = terminate.recv() => {}
        _ = interrupt.recv() => {}
    }
    Ok(())
}

fn leave_the_terminal() -> io::Result<()> {
    rustix::process::setsid()?;
    std::panic::set_hook(Box::new(|panic| tracing::error!("{panic}")));
    let nowhere = File::options().write(true).open("/dev/null")?;
    rustix::stdio::dup2_stdout(&nowhere)?;
    Ok(rustix::stdio::dup2_stderr(&nowhere)?)
}

fn set_password(folders: &Folders, name: &str) -> Result<(), Failure> {
    if name.trim().is_empty() || name != name.trim() || name.starts_with("//") {
        return Err(Failure::usage("A user's name cannot be empty, begin with //, or begin or end with a space."));
    }
    let password = read_password("Password: ")?;
    if password.chars().count() < SHORTEST_PASSWORD {
        let problem =
            format!("This password lets its holder run commands as you. Use {SHORTEST_PASSWORD} characters or more.");
        return Err(Failure::usage(problem));
    }
    if io::stdin().is_terminal() && read_password("Again: ")? != password {
        return Err(Failure::usage("The two passwords differ, so nothing was saved."));
    }
    let hash = cxagent_web::hash_password(&password)?;
    web_server::save_password(folders, name, &hash).map_err(cxagent_runtime::Error::from)?;
    remark(&format!("Saved in {}.", folders.config_file().display()));
    if web_server::running(&folders.data).is_some() {
        remark("The running server has the old passwords until you start it again: cxagent web stop");
    }
    Ok(())
}

/// A terminal does not show what is typed.
fn read_password(prompt: &str) -> io::Result<String> {
    let usual = tcgetattr(io::stdin()).ok();
    if let Some(mut hidden) = usual.clone() {
        hidden.local_modes.remove(LocalModes::ECHO);
        hidden.local_modes.insert(LocalModes::ECHONL);
        tcsetattr(io::stdin(), OptionalActions::Flush, &hidden)?;
        eprint!("{prompt}");
    }
    let mut line = String::new();
    let read = io::stdin().read_line(&mut line);
    if let Some(usual) = usual {
        tcsetattr(io::stdin(), OptionalActions::Now, &usual)?;
    }
    read.map(|_| line.trim_start_matches('\u{feff}').trim_end_matches(['\r', '\n']).into())
}
