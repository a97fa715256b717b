//! The terminal that the app would run in. Nothing is written to it.

use std::process::Command;
use std::time::Duration;

use cxagent_os::{RunOptions, Spawner};
use rustix::termios::tcgetwinsize;

use super::Finding;

pub(super) const AREA: &str = "Terminal";
const SMALLEST: (u16, u16) = (60, 15);

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

pub(super) async fn examine(spawner: Spawner, patience: Duration) -> Vec<Finding> {
    // The report may be going to a file or a pipe.
    let streams = [rustix::stdio::stdout(), rustix::stdio::stderr(), rustix::stdio::stdin()];
    let Some(size) = streams.into_iter().find_map(|stream| tcgetwinsize(stream).ok()) else {
        return vec![Finding::skipped(AREA, "", "there is none; the app needs one, and -p does not")];
    };
    let kind = match variable("TERM").filter(|term| term != "dumb") {
        Some(term) if variable("NO_COLOR").is_some() => {
            Finding::ok(AREA, "type", term + ", without colour by NO_COLOR")
        }
        Some(term) => Finding::ok(AREA, "type", term),
        None => {
            let fix = "Use a full terminal, with TERM set to a type such as xterm-256color; or use -p.";
            Finding::warning(AREA, "type", "TERM is unset or dumb, so the app may not draw correctly.", fix)
        }
    };
    let cells = format!("{} columns, {} rows", size.ws_col, size.ws_row);
    let size = if size.ws_col < SMALLEST.0 || size.ws_row < SMALLEST.1 {
        let fix = format!("Give the window at least {} columns and {} rows.", SMALLEST.0, SMALLEST.1);
        Finding::warning(AREA, "size", &format!("{cells} leave little room for questions and diffs."), &fix)
    } else {
        Finding::ok(AREA, "size", cells)
    };
    let locale = ["LC_ALL", "LC_CTYPE", "LANG"].into_iter().find_map(variable).unwrap_or("C".into());
    let text = if locale.to_lowercase().replace('-', "").contains("utf8") {
        Finding::ok(AREA, "text", locale)
    } else {
        let problem = format!("The locale is {locale}, and the app draws in UTF-8.");
        Finding::warning(AREA, "text", &problem, "Set LANG, and LC_ALL if you have it, to a locale such as C.UTF-8.")
    };
    [kind, size, text].into_iter().chain(tmux(&spawner, patience).await).collect()
}

async fn tmux(spawner: &Spawner, patience: Duration) -> Option<Finding> {
    variable("TMUX")?;
    let mut command = Command::new("tmux");
    command.args(["show-options", "-sv", "extended-keys"]);
    let ran = spawner.run(command, RunOptions::new(patience)).await.ok().filter(|ran| ran.success())?;
    Some(if ran.stdout.starts_with(b"off") {
        let fix = "Add \"set -s extended-keys on\" to ~/.tmux.conf, or use Ctrl+J.";
        Finding::warning(AREA, "tmux", "It passes Shift+Enter on as Enter, which sends the message.", fix)
    } else {
        Finding::ok(AREA, "tmux", "extended keys are on")
    })
}
