//! The interactive app, as the real binary in a real pseudo-terminal.

mod commands;
mod conversation;
mod getting_in;
mod input;
mod reviewing;
mod rows;
mod session_commands;
mod terminal;

use cxagent_testkit::terminal::Terminal;
use cxagent_testkit::{Reply, Scratch, call};
use serde_json::json;

pub(crate) const READY: &str = "Ask anything";

/// The app in a trusted folder, ready for input.
pub(crate) fn open(scratch: &Scratch, arguments: &[&str]) -> Terminal {
    let terminal = Terminal::start(scratch, &[&["--trust"], arguments].concat());
    terminal.shows("accept-edits");
    terminal
}

/// The app on 80 columns by 24 rows, where nothing asks for permission.
fn open_small(scratch: &Scratch, goal: &str) -> Terminal {
    Terminal::run(scratch, scratch.binary(), &[crate::BYPASS, goal], (80, 24))
}

fn shell(command: &str) -> Reply {
    call("run_shell", json!({"command": command}))
}

fn replace(path: &str, old: &str, new: &str) -> Reply {
    call("replace_in_file", json!({"path": path, "old_string": old, "new_string": new}))
}

/// What git prints in the working folder. It must succeed.
#[track_caller]
fn git(scratch: &Scratch, arguments: &[&str]) -> String {
    let mut command = std::process::Command::new("git");
    let output = command.args(arguments).current_dir(&scratch.work).env_clear().envs(scratch.env.clone()).output();
    let output = output.unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// Makes the working folder a repository on the branch `trunk`, with all its files committed.
fn commit_all(scratch: &Scratch, message: &str) {
    scratch.write(scratch.home.join(".gitconfig"), "[user]\nname = Test\nemail = test@example.com\n");
    git(scratch, &["init", "-q", "-b", "trunk"]);
    git(scratch, &["add", "."]);
    git(scratch, &["commit", "-q", "--allow-empty", "-m", message]);
}

fn numbered_lines(count: usize) -> String {
    (1..=count).map(|number| format!("line {number}.\n")).collect()
}

/// All that is in the files of drafts and the input history.
fn typed_on_disk(scratch: &Scratch) -> String {
    let list = |folder| std::fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    list(scratch.data_folder().join("input")).flat_map(list).flat_map(std::fs::read_to_string).collect()
}
