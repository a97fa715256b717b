//! What several tools share.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};

use agent_core::{Agent, CallContext, CancellationToken, Effect, Level, ToolError};
use serde_json::Value;

use crate::paths::{self, LONGEST_PATH};

/// Room in a result for the notes that follow its body.
const NOTE_ROOM: usize = 400;

/// Runs blocking work off the runtime's thread. The token is cancelled when nobody waits for it any more.
pub(crate) async fn blocking<T: Send + 'static>(
    work: impl FnOnce(&CancellationToken) -> Result<T, ToolError> + Send + 'static,
) -> Result<T, ToolError> {
    let abandoned = CancellationToken::new();
    let _guard = abandoned.clone().drop_guard();
    let outcome = tokio::task::spawn_blocking(move || work(&abandoned)).await;
    outcome.map_err(|error| format!("An internal error occurred: {error}"))?
}

/// A call's worker and id, which together are unique in a session.
pub(crate) type CallKey = (Option<String>, String);

pub(crate) fn call_key(call: &CallContext) -> CallKey {
    (worker_key(call.agent()), call.id().into())
}

/// `None` for the main agent, unless its whole session is another's worker.
pub(crate) fn worker_key(agent: &Agent) -> Option<String> {
    let session = agent.session();
    agent.worker().map(|info| info.id.clone()).or_else(|| session.parent().map(|_| session.id()))
}

/// How many bytes of a result its body may take.
pub(crate) fn body_limit(agent: &Agent) -> usize {
    let limit = agent.result_limit();
    limit - NOTE_ROOM.min(limit / 2)
}

/// A string argument; empty if it is absent.
pub(crate) fn text<'a>(arguments: &'a Value, name: &str) -> &'a str {
    arguments[name].as_str().unwrap_or_default()
}

/// A whole number above 0, if the argument is one.
pub(crate) fn number(arguments: &Value, name: &str) -> Option<usize> {
    arguments[name].as_u64().filter(|value| *value > 0).map(|value| usize::try_from(value).unwrap_or(usize::MAX))
}

/// The `path` argument, made absolute. Without one it is the agent's folder.
pub(crate) fn path_argument(arguments: &Value, call: &CallContext) -> Result<PathBuf, ToolError> {
    match text(arguments, "path") {
        path if path.len() > LONGEST_PATH => {
            Err(format!("The path is longer than the limit of {LONGEST_PATH} bytes.").into())
        }
        path if path.contains(['\0', '\n']) => Err("`path` must be a file's name, on one line.".into()),
        path => Ok(paths::absolute(call.agent(), path)),
    }
}

/// What to tell the model if `path` is missing because a working folder is. The user is told once.
pub(crate) fn vanished_folder(agent: &Agent, path: &Path) -> Option<String> {
    #[derive(Default)]
    struct UserWasTold(AtomicBool);

    let is_missing = |folder: &&Path| folder.try_exists().is_ok_and(|exists| !exists);
    let took_path_with_it =
        |folder: &PathBuf| folder.ancestors().take_while(is_missing).any(|gone| path.starts_with(gone));
    let folder = [agent.folder(), agent.session().folder().to_owned()].into_iter().find(took_path_with_it)?;
    let news = format!("The working folder {} is gone: it was renamed, moved or deleted.", folder.display());
    if !agent.session().agent().local::<UserWasTold>().0.swap(true, Ordering::Relaxed) {
        agent.notice(Level::Warning, format!("{news} Move it back, or start cxagent again in its new place."));
    }
    Some(format!("{news} Do not make it again. Stop, and tell the user."))
}

/// `path` as the model and the user should see it: relative, if it is in the agent's folder.
pub(crate) fn shown(agent: &Agent, path: &Path) -> String {
    relative(&agent.folder(), path)
}

pub(crate) fn relative(folder: &Path, path: &Path) -> String {
    match path.strip_prefix(folder).unwrap_or(path).to_string_lossy() {
        path if path.is_empty() => ".".into(),
        path => path.into_owned(),
    }
}

/// Whether `read_file` could show `path` without a question.
pub(crate) async fn is_freely_readable(agent: &Agent, path: &Path) -> bool {
    agent.would_allow("read_file", &[Effect::Read(path.to_owned())]).await
}

/// An error for a path that could not be read. For a missing one it offers a neighbour with a similar name.
pub(crate) fn unreadable(agent: &Agent, path: &Path, error: &io::Error) -> ToolError {
    let name = shown(agent, path);
    if error.kind() != io::ErrorKind::NotFound {
        return format!("Cannot read {name}: {error}.").into();
    }
    if let Some(news) = vanished_folder(agent, path) {
        return news.into();
    }
    ToolError::not_found(match similar_neighbour(agent, path) {
        Some(near) => format!("{name} does not exist. Did you mean {}?", shown(agent, &near)),
        None => format!("{name} does not exist. Relative paths start at {}.", agent.folder().display()),
    })
}

fn similar_neighbour(agent: &Agent, path: &Path) -> Option<PathBuf> {
    const MOST_COMPARED: usize = 2000;
    let (folder, parent) = (agent.folder(), path.parent()?.canonicalize().ok()?);
    let entries = parent.starts_with(&folder).then(|| parent.read_dir().ok())??.flatten().take(MOST_COMPARED);
    let names: Vec<String> = entries.filter_map(|entry| entry.file_name().into_string().ok()).collect();
    let wanted = path.file_name()?.to_str()?;
    let others = names.iter().map(String::as_str).filter(|name| *name != wanted);
    Some(parent.join(agent_core::text::nearest(wanted, others)?)).filter(|near| agent.may_reveal(&folder, near))
}

/// A line of a file whose encoding is not known as a whole. It may have been cut inside a character.
pub(crate) fn decode_line(bytes: &[u8]) -> String {
    match str::from_utf8(bytes) {
        Ok(line) => line.to_owned(),
        Err(error) if error.error_len().is_none() => String::from_utf8_lossy(bytes).into_owned(),
        // In one line, what looks like a mark of UTF-16 is two stray bytes.
        Err(_) => match cxagent_os::Text::decode(bytes).filter(|text| !text.encoding.name().starts_with("UTF-16")) {
            Some(text) => cxagent_os::Text::readable(&text.content).into_owned(),
            None => String::from_utf8_lossy(bytes).into_owned(),
        },
    }
}
