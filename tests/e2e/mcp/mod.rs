//! MCP servers, as a headless run and `cxagent mcp` use them.

mod app;
mod config;
mod conformance;
mod faults;
mod gate;
mod http;
mod reference;
mod sign_in;
mod tools;

use cxagent_testkit::mcp::StandIn;
use cxagent_testkit::{Model, Reply, Scratch, call};
use serde_json::{Value, json};

/// A model with this script, and a config that has `server` as `s`.
fn with_server(server: Value, script: impl IntoIterator<Item = Reply>) -> (Scratch, Model) {
    crate::scripted(script, json!({"mcp": {"s": server}}))
}

fn local(server: &StandIn) -> Value {
    json!({"command": server.command("")})
}

fn echo(text: &str) -> Reply {
    call("mcp__s__echo", json!({"text": text}))
}

/// Runs a goal with every call allowed, and gives the results that the model got.
#[track_caller]
fn results(scratch: &Scratch, model: &Model) -> Vec<String> {
    scratch.run(&["-p", "go", crate::BYPASS]).exits(0);
    model.requests().pop().unwrap().results()
}

#[track_caller]
fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in:\n{text}");
}
