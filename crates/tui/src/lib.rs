//! The interactive app of cxagent. It holds only a [`Connection`](agent_core::Connection), and keeps only what is
//! about the screen.
//!
//! Events and keys change the state in `app`, which asks for anything else (a command, the clipboard, an editor) by
//! leaving a request. Only `run` and `terminal` touch the terminal, so the rest is tested without one.

mod app;
mod composer;
mod drafts;
mod draw;
mod edit;
mod editor;
#[cfg(test)]
mod fuzz;
mod keys;
mod layers;
mod offscreen;
mod run;
mod shell;
mod terminal;
mod theme;
mod toolbar;
mod transcript;

use std::path::PathBuf;

use agent_core::{Command, Notice};
use cxagent_os::Spawner;

pub use app::command_names;
pub use keys::{KeyAction, check_key_binding, key_actions};
#[doc(hidden)]
pub use offscreen::Offscreen;
pub use run::run;
pub use theme::THEMES;

/// How the app starts.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// Drafts and the input history are kept below it.
    pub data_folder: PathBuf,
    /// One of [`THEMES`], in any case. Anything else follows the terminal's background.
    pub theme: Option<String>,
    /// Actions, each with the keys that replace its usual ones. What [`check_key_binding`] refuses is left out.
    pub keys: Vec<(String, Vec<String>)>,
    /// The draft is edited with Vim's keys and modes.
    pub vim_keys: bool,
    /// Sent once the session's history is on screen.
    pub first_command: Option<Command>,
    /// A slash command, without its slash, that runs at the start although the user did not ask for it.
    pub first_offer: Option<String>,
    /// Shown once the session's history is on screen.
    pub notices: Vec<Notice>,
    /// The session outlives this process, so the app leaves it and does not close it.
    pub can_detach: bool,
    /// Starts the user's programs, such as `/shell` and `$EDITOR`, and decides which variables they do not get.
    pub spawner: Spawner,
}

impl Options {
    /// The usual theme and keys.
    pub fn new(data_folder: PathBuf) -> Self {
        Self {
            data_folder,
            theme: None,
            keys: Vec::new(),
            vim_keys: false,
            first_command: None,
            first_offer: None,
            notices: Vec::new(),
            can_detach: false,
            spawner: Spawner::default(),
        }
    }
}

/// How the app ended.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Exit {
    /// For the process: 0 after a quit, 1 if the session went away, 128 plus its number after a signal.
    pub code: u8,
    /// The session's id, if anything was said in it.
    pub session: Option<String>,
    /// The session goes on, with its work or in another window.
    pub is_detached: bool,
    /// A draft that could not be saved, which the caller should show. Usually empty.
    pub unsaved_text: String,
}
