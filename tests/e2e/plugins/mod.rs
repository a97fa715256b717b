//! Plugins through the binary: the verbs, a run without a window, and the templates from `new` to a model's call.

mod app;
mod call;
mod edits;
mod headless;
#[path = "../../../crates/plugins/tests/main/plugin/puppet.rs"]
pub(crate) mod puppet;
mod templates;
mod verbs;

use std::path::PathBuf;

use cxagent_testkit::http::{Response, Server};
use cxagent_testkit::{Finished, Scratch};

/// Runs `cxagent plugin` with these words, and then these arguments.
#[track_caller]
fn plugin(scratch: &Scratch, words: &str, more: &[&str]) -> Finished {
    scratch.run(&["plugin"].into_iter().chain(words.split(' ')).chain(more.iter().copied()).collect::<Vec<_>>())
}

/// Serves the files of a folder on loopback, as any web host would.
fn serve(folder: PathBuf) -> Server {
    Server::start(move |request| match std::fs::read(folder.join(request.path.trim_start_matches('/'))) {
        Ok(bytes) => Response::new(200, "application/octet-stream", bytes),
        Err(_) => Response::new(404, "text/plain", ""),
    })
}

#[track_caller]
fn has(text: &str, wanted: &str) {
    assert!(text.contains(wanted), "{wanted:?} is not in:\n{text}");
}
