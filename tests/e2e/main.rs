//! The real binary against a scripted model server, each test in a scratch home of its own.
#![allow(clippy::unwrap_used, reason = "a test fails by panicking")]

mod acp;
mod app;
mod doctor;
mod first_party;
mod guided;
mod headless;
mod hooks;
mod host;
mod layout;
mod local;
mod mcp;
mod moving;
mod permissions;
mod plugins;
mod promises;
mod providers;
mod reference;
mod safeguards;
mod schedules;
mod sessions;
mod skills;
mod tools;
mod walk_away;
mod web;
mod web_app;
mod workbench;
mod workers;

use cxagent_testkit::{Model, Reply, Scratch};
use serde_json::Value;

const BYPASS: &str = "--dangerously-skip-permissions";

/// An empty home and working folder for the binary.
fn scratch() -> Scratch {
    Scratch::new(env!("CARGO_BIN_EXE_cxagent"))
}

/// A model with this script, and a scratch home whose config has it and the keys of `more`.
fn scripted(script: impl IntoIterator<Item = Reply>, more: Value) -> (Scratch, Model) {
    let (scratch, model) = (scratch(), Model::new(script));
    scratch.configure(&model, more);
    (scratch, model)
}
