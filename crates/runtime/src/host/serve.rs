//! The host process: one session, and a relay for each of its windows.

use std::fs::File;
use std::io;
use std::os::fd::AsFd;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use agent_core::{Connection, Event, Level, Notice, Session, lock};
use tokio::signal::unix::{SignalKind, signal};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use super::flag_commands::FlagCommands;
use super::flags;
use super::socket::{self, Listener};
use super::wire::{Greeting, VERSION, Welcome, Wire};
use crate::{Error, Folders, Options};

/// With no window, the host looks this often whether anything is left to do.
const IDLE_CHECK: Duration = Duration::from_millis(500);
const GREETING_TIMEOUT: Duration = Duration::from_secs(5);
/// How long a stalled window may hold up the exit.
const EXIT_TIMEOUT: Duration = Duration::from_secs(2);
const TERMINATED: i32 = 143;
const LARGEST_BATCH: usize = 64 * 1024;

/// Hosts the session that [`open`](super::open) asks for, until it has ended; the process should then exit.
/// `start` is [`start`](crate::start), or a call of [`start_with`](crate::start_with). Its error goes to the window.
/// SIGTERM during a turn ends the process from here.
///
/// # Errors
/// If this process was not started by `open`.
pub async fn serve(start: impl AsyncFnOnce(Options) -> Result<(Session, Connection), Error>) -> io::Result<()> {
    let mut first = leave_the_terminal()?;
    let Some(greeting) = first.incoming.next::<Greeting>().await else { return Ok(()) };
    let started = async {
        let options = Options { is_hosted: true, ..read_options(greeting)?.unwrap_or_default() };
        let data = Folders::locate(options.config_dir.as_deref())?.data;
        Ok((start(options.clone()).await?, options, data))
    };
    let ((session, connection), mut options, data) = match started.await {
        Ok(started) => started,
        Err(error) => {
            first.outgoing.send(&Welcome::refusing(&error)).await;
            return Ok(());
        }
    };
    let listener = Listener::bind(&data, &session.id()).inspect_err(|error| {
        let cause = format!("Cannot listen in {}: {error}.", data.join("hosts").display());
        session.passing_notice(Level::Warning, format!("{cause} No other window can attach to this session."));
    });
    options.withdraw_grants_outside(session.folder());
    let (options, mut windows) = (Arc::new(options), JoinSet::new());
    let window =
        NewWindow { flag_commands: FlagCommands::start(&connection, Vec::new()), connection, early: Vec::new() };
    windows.spawn(relay(first, Welcome::admitting(&options), window));

    let (mut terminate, closing) = (signal(SignalKind::terminate())?, session.closing());
    loop {
        tokio::select! {
            biased;
            () = closing.cancelled() => break,
            _ = terminate.recv() => {
                // As at a shutdown. Closing, or even dropping, the turn would record it as stopped, and it would
                // not be offered again. The reaper ends the children.
                if session.is_working() {
                    std::process::exit(TERMINATED);
                }
                break;
            }
            Some(stream) = async { Some(listener.as_ref().ok()?.accept().await) } => {
                if let Ok(wire) = Wire::new(stream) {
                    windows.spawn(admit(wire, session.clone(), options.clone()));
                }
            }
            Some(_) = windows.join_next() => {}
            () = sleep(IDLE_CHECK), if windows.is_empty() => if !session.is_working() { break },
        }
    }
    // A window that comes meanwhile waits at the socket until the log is free, and then starts a host of its own.
    session.close().await;
    drop(listener);
    let _ = timeout(EXIT_TIMEOUT, async { while windows.join_next().await.is_some() {} }).await;
    socket::sweep(&data);
    Ok(())
}

/// The first window's socket is standard input. No child may inherit it, or the window would miss this process's death.
fn leave_the_terminal() -> io::Result<Wire> {
    let socket = io::stdin().as_fd().try_clone_to_owned()?;
    let wire = Wire::from_std(socket.into())
        .map_err(|_| io::Error::other(format!("{} is for the program's own use.", super::ROLE)))?;
    rustix::stdio::dup2_stdin(File::open("/dev/null")?)?;
    rustix::process::setsid()?;
    std::panic::set_hook(Box::new(|panic| tracing::error!("{panic}")));
    Ok(wire)
}

fn read_options(greeting: Greeting) -> Result<Option<Options>, Error> {
    if greeting.version != VERSION {
        return Err(Error::Usage(format!("This host speaks protocol {VERSION}, not {}.", greeting.version)));
    }
    Ok(serde_json::from_value(greeting.options).map_err(io::Error::other)?)
}

async fn admit(mut wire: Wire, session: Session, own: Arc<Options>) {
    let Ok(Some(greeting)) = timeout(GREETING_TIMEOUT, wire.incoming.next::<Greeting>()).await else { return };
    if greeting.stop {
        return session.close().await;
    }
    let window = async { arrive(&session, &own, &read_options(greeting)?.unwrap_or_default()).await }.await;
    if session.closing().is_cancelled() {
        drop(window);
        return session.closed().await;
    }
    match window {
        Ok(window) => relay(wire, Welcome::admitting(&own), window).await,
        Err(error) => wire.outgoing.send(&Welcome::refusing(&error)).await,
    }
}

/// A window's connection, with the events that were read from it before the welcome.
struct NewWindow {
    connection: Connection,
    early: Vec<Event>,
    flag_commands: FlagCommands,
}

async fn arrive(session: &Session, own: &Options, asked: &Options) -> Result<NewWindow, Error> {
    let warning = flags::check(session, own, asked)?;
    if session.closing().is_cancelled() {
        return Err(io::Error::other("The session is closing.").into());
    }
    let mut connection = session.connect()?;
    let mut early: Vec<_> = std::iter::from_fn(|| connection.try_next()).collect();
    early.extend(warning.map(|text| Event::Notice(Notice::new(Level::Warning, text))));
    let mut flag_commands = FlagCommands::start(&connection, flags::commands(session, asked));
    flag_commands.settle(&mut connection, &mut early).await?;
    asked.mode.inspect(|mode| session.set_mode(*mode));
    Ok(NewWindow { connection, early, flag_commands })
}

/// While a window does not read, its events wait in its connection, where they hold up nobody.
async fn relay(Wire { mut incoming, mut outgoing }: Wire, welcome: Welcome, window: NewWindow) {
    let NewWindow { mut connection, early, flag_commands } = window;
    let flag_commands = Mutex::new(flag_commands);
    let hearing = async {
        while let Some(command) = incoming.next().await {
            lock(&flag_commands).pass_on(command);
        }
    };
    let telling = async {
        outgoing.add(&welcome);
        for event in early {
            outgoing.add(&event);
        }
        loop {
            if outgoing.flush().await.is_err() {
                // What the window sent before it died is still to be read.
                std::future::pending::<()>().await;
            }
            let mut next = connection.next().await;
            if next.is_none() {
                break;
            }
            while let Some(event) = next {
                let size = outgoing.add(&event);
                for returned in lock(&flag_commands).follow(&event) {
                    outgoing.add(&returned);
                }
                next = if size < LARGEST_BATCH { connection.try_next() } else { None };
            }
        }
    };
    tokio::select! {
        biased;
        () = hearing => {}
        () = telling => {}
    }
}
