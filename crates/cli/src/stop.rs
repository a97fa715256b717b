//! `cxagent stop`: ends a session that another process has open.

use std::time::{Duration, Instant};

use cxagent_runtime::{Folders, StopLock, host};
use cxagent_sessions::Sessions;
use rustix::process::{Pid, Signal, kill_process};

use cxagent_headless::Failure;
use cxagent_headless::remark;

const PATIENCE: Duration = Duration::from_secs(30);
const PAUSE: Duration = Duration::from_millis(20);

pub(crate) async fn run(folders: &Folders, id_prefix: &str) -> Result<u8, Failure> {
    let sessions = Sessions::new(&folders.data);
    let id = sessions.resolve(id_prefix)?;
    let was_hosted = host::stop(&folders.data, &id).await?;
    if !was_hosted && !sessions.is_open(&id) {
        remark(&format!("Session {id} is not running."));
        return Ok(0);
    }
    if !was_hosted {
        stop_headless(folders, &sessions, &id).await?;
    }
    remark(&if sessions.can_resume(&id) { format!("Stopped. To go on: cxagent -r {id}") } else { "Stopped.".into() });
    Ok(0)
}

/// A headless or scheduled run has no socket. It ends in good order on SIGTERM.
async fn stop_headless(folders: &Folders, sessions: &Sessions, id: &str) -> Result<(), Failure> {
    let failure = |problem: &str| std::io::Error::other(format!("Session {id} {problem}"));
    let run = StopLock::holder(&folders.data, id)
        .and_then(|holder| Pid::from_raw(holder.try_into().ok()?))
        .ok_or_else(|| failure("is open in an editor or another program. End it there."))?;
    kill_process(run, Signal::TERM).map_err(std::io::Error::from)?;
    let since = Instant::now();
    while sessions.is_open(id) {
        if since.elapsed() > PATIENCE {
            return Err(failure(&format!("was asked to stop, and its process, {run}, is still running.")).into());
        }
        tokio::time::sleep(PAUSE).await;
    }
    Ok(())
}
