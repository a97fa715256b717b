//! Paths as shells, terminals and people write them.

use std::path::{Component, Path, PathBuf};

use agent_core::text::headline;
use agent_core::{Agent, CallContext, ToolError};
use serde_json::Value;
use unicode_normalization::UnicodeNormalization;

use crate::look_alikes;

/// The most that Linux opens.
pub(crate) const LONGEST_PATH: usize = 4096;
/// What a shell's completion, or a terminal on a drop, puts a backslash before.
const ESCAPED: &str = " !\"#$&'()*,;<=>?[]^`{|}~";

/// Makes the `path` argument the path that it means, before any hook or rule reads it.
pub(crate) fn normalize_argument(arguments: &mut Value, call: &CallContext) -> Result<(), ToolError> {
    if let Some(Value::String(written)) = arguments.get_mut("path") {
        *written = meant(call.agent(), written)?;
    }
    Ok(())
}

/// Without `.`; `~` is the home folder, and a relative path starts at the agent's folder.
pub(crate) fn absolute(agent: &Agent, path: &str) -> PathBuf {
    let path = match (Path::new(path).strip_prefix("~"), std::env::home_dir()) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => agent.folder().join(path),
    };
    path.components().collect()
}

/// `written` without its quoting, variables and look-alike characters. What exists as it is written is never changed.
pub(crate) fn meant(agent: &Agent, written: &str) -> Result<String, String> {
    if written.len() > LONGEST_PATH {
        return Err(format!("The path is longer than the limit of {LONGEST_PATH} bytes."));
    }
    if written.contains('\0') || written.trim().contains('\n') {
        return Err("`path` must be a file's name, on one line.".into());
    }
    let exists = |path: &str| absolute(agent, path).symlink_metadata().is_ok();
    if exists(written) {
        return Ok(written.to_owned());
    }
    let bare = unquoted(written.trim());
    if bare.starts_with("file://")
        && let Some(path) = url::Url::parse(bare).ok().and_then(|url| url.to_file_path().ok())
    {
        return Ok(path.to_string_lossy().into());
    }
    let path = unescaped(&expanded(agent, bare, &exists)?);
    if exists(&path) {
        return Ok(path);
    }
    if let Some(mentioned) = path.strip_prefix('@').filter(|path| path.contains('.') && exists(path)) {
        return Ok(mentioned.to_owned());
    }
    let slashed = path.replace('\\', "/");
    let has_its_folder = slashed != path && slashed.rsplit_once('/').is_some_and(|(folder, _)| exists(folder));
    let path = if has_its_folder { slashed } else { path };
    Ok(with_look_alikes(&absolute(agent, &path)).unwrap_or(path))
}

fn unquoted(text: &str) -> &str {
    let within = |(opening, closing): (char, char)| text.strip_prefix(opening)?.strip_suffix(closing);
    [('"', '"'), ('\'', '\''), ('`', '`'), ('“', '”')].into_iter().find_map(within).unwrap_or(text)
}

fn unescaped(text: &str) -> String {
    let mut plain = String::with_capacity(text.len());
    let mut characters = text.chars().peekable();
    while let Some(c) = characters.next() {
        plain.push(characters.next_if(|next| c == '\\' && ESCAPED.contains(*next)).unwrap_or(c));
    }
    plain
}

/// Only a variable that names a folder, or the user, is filled in: any other's value may be a secret.
fn expanded(agent: &Agent, path: &str, exists: &dyn Fn(&str) -> bool) -> Result<String, String> {
    let mut done = String::new();
    for part in path.split_inclusive('/') {
        let is_first = done.is_empty();
        let Some((name, rest)) = variable(part, is_first).filter(|_| !exists(&format!("{done}{part}"))) else {
            done.push_str(part);
            continue;
        };
        let value = match name {
            "PWD" | "CLAUDE_PROJECT_DIR" | "CXAGENT_PROJECT_DIR" => Some(agent.folder().to_string_lossy().into()),
            "USER" | "LOGNAME" => std::env::var(name).ok(),
            _ => std::env::var(name).ok().filter(|value| is_first && value.starts_with('/') && exists(value)),
        };
        let written = headline(&part[..part.len() - rest.len()], 60);
        done.extend([&value.ok_or_else(|| unknown_variable(&written))?, rest]);
    }
    Ok(done)
}

fn unknown_variable(written: &str) -> String {
    let remark = if written.starts_with('%') {
        String::new()
    } else {
        format!(" For a name that really begins so, write \\{written}.")
    };
    format!("The path has {written}, which names no folder here. Write the path out in full.{remark}")
}

/// The name of the variable that one part of a path begins with, and the text after it. Web frameworks name files
/// `$postId` and `$.tsx`, so a bare name must be in capitals.
fn variable(part: &str, is_first: bool) -> Option<(&str, &str)> {
    let is_name = |name: &str| !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    if let Some(braced) = part.strip_prefix("${") {
        return braced.split_once('}').filter(|(name, _)| name.starts_with(|c: char| c.is_ascii_uppercase()));
    }
    if let Some(bare) = part.strip_prefix('$') {
        let (name, rest) = bare.split_at(bare.find(['/', '\\']).unwrap_or(bare.len()));
        let is_capitals = name.starts_with(|c: char| c.is_ascii_uppercase()) && name == name.to_uppercase();
        return (is_name(name) && is_capitals).then_some((name, rest));
    }
    if let Some(user) = part.strip_prefix('~').and_then(|rest| rest.strip_suffix('/')).filter(|_| is_first) {
        let is_own = std::env::var("USER").is_ok_and(|own| own == user);
        return is_name(user).then_some((if is_own { "HOME" } else { "~" }, "/"));
    }
    part.strip_prefix('%').filter(|_| is_first)?.split_once('%').filter(|(name, _)| is_name(name))
}

/// The path with each missing part replaced by the one neighbour that looks the same, if there is any such part.
fn with_look_alikes(path: &Path) -> Option<String> {
    const MOST_COMPARED: usize = 20_000;
    let looks = |name: &str| name.nfc().map(look_alikes::plain).collect::<String>();
    let may_have_a_twin = |name: &[u8]| name.iter().any(|byte| !byte.is_ascii() || b"'\"- ".contains(byte));
    let mut found = PathBuf::new();
    for component in path.components() {
        let twin = match component {
            Component::Normal(name)
                if may_have_a_twin(name.as_encoded_bytes()) && found.join(name).symlink_metadata().is_err() =>
            {
                let wanted = looks(&name.to_string_lossy());
                let entries = found.read_dir().into_iter().flatten().flatten().take(MOST_COMPARED);
                let names = entries.filter_map(|entry| entry.file_name().into_string().ok());
                <[String; 1]>::try_from(names.filter(|name| looks(name) == wanted).collect::<Vec<_>>()).ok()
            }
            _ => None,
        };
        match twin {
            Some([twin]) => found.push(twin),
            None => found.push(component),
        }
    }
    found.to_str().filter(|_| found != path).map(String::from)
}
