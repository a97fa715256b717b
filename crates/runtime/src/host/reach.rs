//! Getting to a session's host: the one that is running, or a new one.

use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use cxagent_sessions::Sessions;
use serde_json::Value;
use tokio::time::timeout;

use super::socket;
use super::wire::{Greeting, Protections, VERSION, Welcome, Wire};
use crate::{Error, Folders, Options, Resume};

/// A host that is closing answers only by its exit, and each of its extensions may take ten seconds.
const PATIENCE: Duration = Duration::from_secs(30);

/// What a window's options ask of a session that is running already.
#[derive(Clone, Copy)]
pub(super) enum IfRunning {
    ApplyOptions,
    /// Unless it lacks one of their [`Protections`].
    TakeAsItIs,
}

pub(super) struct HostConnection {
    pub(super) wire: Wire,
    /// The host was started for this window, and so has all of its options.
    pub(super) is_own: bool,
    pub(super) protections: Protections,
}

pub(super) async fn reach(
    options: &Options,
    arguments: &[String],
    if_running: IfRunning,
) -> Result<HostConnection, Error> {
    if let Some(reached) = attach(options, if_running).await? {
        return Ok(reached);
    }
    match start_host(options, arguments).await {
        Ok(reached) => Ok(reached),
        // Another window may have resumed the session in the same moment.
        Err(error) => attach(options, if_running).await?.ok_or(error),
    }
}

/// Ends the session with this id, which is in `data_folder`, and waits for that. False if no host has it.
///
/// # Errors
/// If its host belongs to another user, or does not end.
pub async fn stop(data_folder: &Path, id: &str) -> Result<bool, Error> {
    let Some(stream) = socket::connect(data_folder, id) else { return Ok(false) };
    let greeting = Greeting { version: VERSION, stop: true, options: Value::Null };
    timeout(PATIENCE, greet(&mut Wire::from_std(stream)?, &greeting)).await.map_err(|_| silent(id))?;
    Ok(true)
}

/// `None` also if the options name no session; the host that is then started says why.
async fn attach(options: &Options, if_running: IfRunning) -> Result<Option<HostConnection>, Error> {
    let data = Folders::locate(options.config_dir.as_deref())?.data;
    let id = match &options.resume {
        Resume::New => None,
        Resume::Newest => Sessions::new(&data).newest_in(&options.folder).ok().flatten(),
        Resume::Id(prefix) => Sessions::new(&data).resolve(prefix).ok(),
    };
    let Some((stream, id)) = id.and_then(|id| Some((socket::connect(&data, &id)?, id))) else { return Ok(None) };
    let mut wire = Wire::from_std(stream)?;
    let greeting = match if_running {
        IfRunning::ApplyOptions => greeting(options)?,
        IfRunning::TakeAsItIs => greeting(&Protections::of(options).added_to(Options::default()))?,
    };
    match timeout(PATIENCE, greet(&mut wire, &greeting)).await.map_err(|_| silent(&id))? {
        None => Ok(None),
        Some(Welcome { version, .. }) if version != VERSION => Err(Error::Usage(format!(
            "Session {id} is running in another version of cxagent (protocol {version}; this is {VERSION}). \
             Wait for its turn to end, or end it now: cxagent stop {id}"
        ))),
        Some(welcome) => admitted(welcome, wire, false).map(Some),
    }
}

/// The host inherits this process's environment and folder.
async fn start_host(options: &Options, arguments: &[String]) -> Result<HostConnection, Error> {
    let (ours, theirs) = UnixStream::pair()?;
    let mut command = tokio::process::Command::new(cxagent_os::own_program()?);
    command
        .args([super::ROLE])
        .args(arguments)
        .stdin(OwnedFd::from(theirs))
        .stdout(Stdio::null())
        .stderr(Stdio::null());
    let mut host =
        command.spawn().map_err(|error| io::Error::other(format!("Cannot start the session's process: {error}")))?;
    // It holds the other end, whose closing must mean that the host is gone.
    drop(command);
    let mut wire = Wire::from_std(ours)?;
    match greet(&mut wire, &greeting(options)?).await {
        Some(Welcome { version, .. }) if version != VERSION => {
            Err(Error::Usage("cxagent was updated while this window was open. Start it again.".into()))
        }
        Some(welcome) => admitted(welcome, wire, true),
        None => {
            let (status, log) = (host.wait().await?, "logs/cxagent.log in the data folder");
            Err(io::Error::other(format!("The session's process ended as it started ({status}). See {log}.")).into())
        }
    }
}

fn greeting(options: &Options) -> io::Result<Greeting> {
    Ok(Greeting { version: VERSION, stop: false, options: serde_json::to_value(options)? })
}

/// `None` if the host goes without an answer.
async fn greet(wire: &mut Wire, greeting: &Greeting) -> Option<Welcome> {
    wire.outgoing.send(greeting).await;
    wire.incoming.next().await
}

fn admitted(welcome: Welcome, wire: Wire, is_own: bool) -> Result<HostConnection, Error> {
    match welcome.refusal {
        None => Ok(HostConnection { wire, is_own, protections: welcome.protections }),
        Some(text) if welcome.is_usage => Err(Error::Usage(text)),
        Some(text) => Err(io::Error::other(text).into()),
    }
}

fn silent(id: &str) -> io::Error {
    let role = super::ROLE;
    io::Error::other(format!(
        "Session {id} does not answer. If its process (cxagent {role}) is stuck, kill it; the session is saved."
    ))
}
