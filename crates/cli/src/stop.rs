//! `cxagent stop`: ends a session that another process has open.

use cxagent_headless::{Failure, remark};
use cxagent_runtime::{Folders, stop_session};
use cxagent_sessions::Sessions;

pub(crate) async fn run(folders: &Folders, id_prefix: &str) -> Result<u8, Failure> {
    let sessions = Sessions::new(&folders.data);
    let id = sessions.resolve(id_prefix)?;
    remark(&match stop_session(&folders.data, &id).await? {
        false => format!("Session {id} is not running."),
        true if sessions.can_resume(&id) => format!("Stopped. To go on: cxagent -r {id}"),
        true => "Stopped.".into(),
    });
    Ok(0)
}
