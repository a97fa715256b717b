//! The user's own programs: their editor, their viewers and their clipboard. Unlike the session's children they stay in this
//! process group, where the terminal is, and a clipboard's keeper is meant to outlive the app.

use std::io::{Seek, Write};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use cxagent_os::Spawner;

pub(super) fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.trim().is_empty())
}

/// The editor's command as the user wrote it, which may have arguments.
pub(crate) fn editor() -> String {
    variable("VISUAL").or_else(|| variable("EDITOR")).unwrap_or("vi".into())
}

pub(crate) fn editor_on(path: &Path) -> Command {
    let mut command = Command::new("/bin/sh");
    command.args(["-c", &format!("{} \"$@\"", editor()), "sh"]).arg(path);
    command
}

/// A document, picture or recording, which the desktop shows and never runs.
pub(crate) fn is_for_a_viewer(path: &Path) -> bool {
    const KINDS: [&str; 17] = [
        "pdf", "png", "jpg", "jpeg", "gif", "webp", "docx", "xlsx", "pptx", "odt", "ods", "odp", "epub", "mp3", "wav",
        "mp4", "webm",
    ];
    path.extension().is_some_and(|extension| KINDS.iter().any(|kind| extension.eq_ignore_ascii_case(kind)))
}

/// Has the desktop show the file at this absolute path. The error says why it cannot.
pub(crate) fn view(path: &Path, spawner: &Spawner) -> Result<(), String> {
    let has_desktop =
        cfg!(target_os = "macos") || variable("WAYLAND_DISPLAY").or_else(|| variable("DISPLAY")).is_some();
    if !has_desktop || variable("SSH_CONNECTION").is_some() {
        return Err("there is no desktop here".into());
    }
    // A link could lead to something that the desktop would run.
    let real = path.canonicalize().map_err(|error| error.to_string())?;
    if !real.is_file() || !is_for_a_viewer(&real) {
        return Err(format!("it leads to {}", real.display()));
    }
    let opener = if cfg!(target_os = "macos") { "open" } else { "xdg-open" };
    let mut command = Command::new(opener);
    command.arg(real).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    spawner.spawn_unwatched(command).map_err(|error| format!("{opener} did not start: {error}"))
}

/// Some terminals ignore a request to set the clipboard, and so does tmux unless it is told otherwise.
pub(crate) async fn copy(text: String, spawner: Spawner) {
    let is_local = variable("SSH_CONNECTION").is_none();
    let programs: [(bool, &[&str]); 5] = [
        (is_local && cfg!(target_os = "macos"), &["pbcopy"]),
        (is_local && variable("WAYLAND_DISPLAY").is_some(), &["wl-copy"]),
        (is_local && variable("DISPLAY").is_some(), &["xclip", "-selection", "clipboard"]),
        (is_local && variable("DISPLAY").is_some(), &["xsel", "--clipboard", "--input"]),
        (variable("TMUX").is_some(), &["tmux", "load-buffer", "-w", "-"]),
    ];
    for (_, words) in programs.iter().filter(|(applies, _)| *applies) {
        if tokio::time::timeout(Duration::from_secs(5), feed(&text, words, &spawner)).await == Ok(Some(true)) {
            return;
        }
    }
}

async fn feed(text: &str, words: &[&str], spawner: &Spawner) -> Option<bool> {
    let mut input = tempfile::tempfile().ok()?;
    input.write_all(text.as_bytes()).and_then(|()| input.rewind()).ok()?;
    let mut command = Command::new(words[0]);
    command.args(&words[1..]).stdin(input).stdout(Stdio::null()).stderr(Stdio::null());
    Some(spawner.run_in_terminal(command).await.ok()?.success())
}
