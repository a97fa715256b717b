//! Plans, checks, limits, secrets and memory, headless and in the app.

mod limits;
mod memory;
mod plan;
mod proof;
mod secrets;
mod verify;

use cxagent_testkit::{Finished, Reply, Request, Scratch, call};
use serde_json::json;

use crate::BYPASS;

fn write(path: &str, content: &str) -> Reply {
    call("write_file", json!({"path": path, "content": content}))
}

fn shell(command: &str) -> Reply {
    call("run_shell", json!({"command": command}))
}

/// One headless turn in bypass mode, with a JSON result.
fn run(scratch: &Scratch, flags: &[&str]) -> Finished {
    scratch.run(&[&["-p", "Go.", BYPASS, "--output-format", "json"], flags].concat())
}

/// The newest message from the user or the program.
fn last_told(request: &Request) -> String {
    request.user_texts().pop().unwrap()
}

#[track_caller]
fn has(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in {text:?}");
}
