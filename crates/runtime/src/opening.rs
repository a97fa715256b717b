//! The log that a session starts with: a new one, one that is resumed, or a copy.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use agent_core::{Extension, Session, Store};
use async_trait::async_trait;
use cxagent_sessions::{Log, Sessions};

use crate::{Error, Options, Resume};

/// Holds the log of a session that is not to be kept. What a crash leaves goes with the other scratch folders.
pub(crate) struct Temporary(PathBuf);

fn usage(error: impl ToString) -> Error {
    Error::Usage(error.to_string())
}

pub(crate) fn open_log(
    sessions: &Sessions,
    folder: &Path,
    options: &Options,
) -> Result<(Arc<Log>, Option<Temporary>), Error> {
    let earlier = match &options.resume {
        Resume::New if options.fork_session => {
            return Err(usage("--fork-session needs a session to copy. Add -c or -r ID."));
        }
        Resume::New => None,
        Resume::Id(prefix) => Some(sessions.resolve(prefix).map_err(usage)?),
        Resume::Newest => Some(sessions.newest_in(folder).map_err(usage)?.ok_or_else(|| {
            usage(format!(
                "There is no session in {} to continue. Start one without -c, or see --sessions all.",
                folder.display()
            ))
        })?),
    };
    if let Some(id) = earlier.as_ref().filter(|_| !options.fork_session) {
        if options.session_id.is_some() {
            return Err(usage("A resumed session keeps its id. To copy it under --session-id, add --fork-session."));
        }
        if !options.no_session_persistence {
            return Ok((sessions.open(id).map_err(usage)?, None));
        }
    }
    let temporary =
        options.no_session_persistence.then(|| Temporary(sessions.scratch_folder(&sessions.create(folder).id())));
    let place = temporary.as_ref().map_or_else(|| sessions.clone(), |temporary| Sessions::new(&temporary.0));
    let folder = earlier
        .as_ref()
        .and_then(|id| sessions.folder_of(id))
        .filter(|own| own.is_dir())
        .unwrap_or_else(|| folder.into());
    let log = match &options.session_id {
        Some(id) if !id.contains('-') => return Err(usage("--session-id: A session's id must be a UUID.")),
        Some(id) => place.create_as(id, folder).map_err(|error| usage(format!("--session-id: {error}")))?,
        None => place.create(folder),
    };
    if let Some(id) = earlier {
        sessions.copy_into(&id, &log).map_err(usage)?;
    }
    Ok((log, temporary))
}

#[async_trait]
impl Extension for Temporary {
    async fn closing(&self, _: &Session) {
        let _ = cxagent_os::remove_tree(&self.0);
    }
}
