//! The front end that lets an editor drive cxagent: the Agent Client Protocol, version 1, on standard input and output.
//!
//! The protocol's crate does the framing and matches answers to requests. It gets one untyped handler, since each
//! typed one would add a copy of its generic machinery to the program. `server` routes what arrives, and each
//! session is a `thread` that holds a connection like any other front end.

mod calls;
mod diff;
mod editor;
mod input;
mod markdown;
mod opening;
mod panel;
mod questions;
mod server;
mod settings;
mod stdio;
mod thread;

use std::io::{self, IsTerminal};
use std::sync::Arc;
use std::time::Duration;

use agent_client_protocol::v1::{ConnectionTo, Dispatch};
use agent_client_protocol::{Agent, Client, on_receive_dispatch};
use cxagent_runtime::{Error, Folders, Options};
use cxagent_sessions::Sessions;
use tokio::signal::unix::{SignalKind, signal};

use self::server::Server;
use crate::stdio::remark;

/// After a signal, how long the last answers wait for an editor that has stopped reading.
const FLUSH_PATIENCE: Duration = Duration::from_secs(2);

/// Serves an editor until it has gone or a signal comes, and gives the exit code for the process. Each session starts
/// from `options`, in the folder that the editor names.
///
/// # Errors
/// If there is no data folder, or signals cannot be received.
pub async fn run(mut options: Options) -> Result<u8, Error> {
    let folders = Folders::locate(options.config_dir.as_deref())?;
    if io::stdin().is_terminal() {
        remark("cxagent: acp is meant to be started by an editor, and now waits for its messages. Ctrl+D ends it.");
    }
    options.attended = true;
    let server = Arc::new(Server::new(options, Sessions::new(&folders.data)));

    let kinds = [SignalKind::interrupt(), SignalKind::terminate(), SignalKind::hangup()];
    let mut signals = kinds.map(signal).into_iter().collect::<Result<Vec<_>, _>>()?;
    let mut next_signal = async || {
        let (_, index, _) = futures_util::future::select_all(signals.iter_mut().map(|it| Box::pin(it.recv()))).await;
        128 + kinds[index].as_raw_value() as u8
    };

    let mut serving = std::pin::pin!(serve(&server));
    let code = tokio::select! {
        () = &mut serving => return Ok(0),
        code = next_signal() => code,
    };
    // The first signal ends the sessions in good order; a second does not wait for that.
    tokio::select! {
        () = serving => {}
        () = async { server.close().await; tokio::time::sleep(FLUSH_PATIENCE).await } => {}
        _ = next_signal() => {}
    }
    Ok(code)
}

/// Returns when the editor has gone or the server was closed, and every session has ended.
async fn serve(server: &Arc<Server>) {
    let receiver = server.clone();
    let connection = Agent.v1().on_receive_dispatch(
        async move |message: Dispatch, line: ConnectionTo<Client>| receiver.receive(message, line),
        on_receive_dispatch!(),
    );
    let ending = connection.connect_with(stdio::lines(), async |line: ConnectionTo<Client>| {
        tokio::select! {
            () = line.incoming_closed() => {}
            () = server.closing.cancelled() => {}
        }
        server.close().await;
        Ok(())
    });
    if let Err(error) = ending.await {
        remark(&format!("cxagent: The connection to the editor ended: {error}"));
    }
    server.close().await;
}
