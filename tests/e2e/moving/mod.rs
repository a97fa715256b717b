//! Set-ups, plugins, scripts and sessions that were made for other agents.

mod files;
mod import;
mod plugins;
mod scripts;
mod settings;

use cxagent_testkit::{Reply, call};
use serde_json::{Value, json};

const CONSENT: &str = "--trust-project-settings";

fn shell(command: &str) -> Reply {
    call("run_shell", json!({"command": command}))
}

/// The `hooks` of a file, with one hook that runs before each call.
fn guard(hook: Value) -> Value {
    json!({"PreToolUse": [{"hooks": [hook]}]})
}

fn command(text: &str) -> Value {
    json!({"type": "command", "command": text})
}

#[track_caller]
fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in:\n{text}");
    }
}
