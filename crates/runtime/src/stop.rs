//! Ending a session that another process has open.

use std::path::Path;
use std::time::{Duration, Instant};

use cxagent_sessions::Sessions;
use rustix::process::{Pid, Signal, kill_process};

use crate::{Error, StopLock, host};

const PATIENCE: Duration = Duration::from_secs(30);
const PAUSE: Duration = Duration::from_millis(20);

/// Ends the session with this whole id, with its turn and its commands, and waits for that. False if it is not running.
///
/// # Errors
/// If it is open in an editor or another program, or does not end.
pub async fn stop_session(data_folder: &Path, id: &str) -> Result<bool, Error> {
    let sessions = Sessions::new(data_folder);
    if host::stop(data_folder, id).await? {
        return Ok(true);
    }
    if !sessions.is_open(id) {
        return Ok(false);
    }
    // A headless or scheduled run has no socket. It ends in good order on SIGTERM.
    let elsewhere =
        || std::io::Error::other(format!("Session {id} is open in an editor or another program. End it there."));
    let process = StopLock::holder(data_folder, id).ok_or_else(elsewhere)?;
    terminate(process, &format!("Session {id}"), || sessions.is_open(id)).await?;
    Ok(true)
}

/// Sends SIGTERM, and waits until `is_running` no longer holds.
pub(crate) async fn terminate(process: u32, name: &str, is_running: impl Fn() -> bool) -> std::io::Result<()> {
    let pid = process.try_into().ok().and_then(Pid::from_raw).ok_or(std::io::ErrorKind::InvalidData)?;
    kill_process(pid, Signal::TERM)?;
    let since = Instant::now();
    while is_running() {
        if since.elapsed() > PATIENCE {
            let problem = format!("{name} was asked to stop, and its process, {process}, is still running.");
            return Err(std::io::Error::other(problem));
        }
        tokio::time::sleep(PAUSE).await;
    }
    Ok(())
}
