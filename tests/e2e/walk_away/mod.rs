//! Leaving cxagent alone: the sandbox and its network, private copies, goals and tries.

mod copies;
mod goal;
mod in_the_app;
mod kills;
#[cfg(target_os = "linux")]
mod network;
#[cfg(target_os = "linux")]
mod sandbox;
pub(crate) mod tries;

use std::path::PathBuf;
use std::process::Command;

use cxagent_testkit::{Finished, Reply, Scratch, call};
use serde_json::json;

use crate::BYPASS;

/// It fails until `sum.sh` adds.
pub(crate) const CHECK: &str = "sh test.sh";
const BROKEN: &str = "# Sums.\nsum() { echo $(($1 - $2)); }\n# 3\n# 4\n# 5\n# The end.\n";

pub(crate) fn shell(command: &str) -> Reply {
    call("run_shell", json!({"command": command}))
}

pub(crate) fn edit(path: &str, old: &str, new: &str) -> Reply {
    call("replace_in_file", json!({"path": path, "old_string": old, "new_string": new}))
}

pub(crate) fn fix() -> Reply {
    edit("sum.sh", "$1 - $2", "$1 + $2")
}

/// The test's own command, in the working folder. It must succeed.
#[track_caller]
pub(crate) fn sh(scratch: &Scratch, script: &str) -> String {
    let mut command = Command::new("/bin/sh");
    command.args(["-ec", script]).current_dir(&scratch.work).env_clear().envs(scratch.env.clone());
    let output = command.output().unwrap();
    assert!(output.status.success(), "{script}: {output:?}");
    String::from_utf8(output.stdout).unwrap()
}

fn project(scratch: &Scratch) {
    scratch.write("sum.sh", BROKEN);
    scratch.write("test.sh", ". ./sum.sh\ntest \"$(sum 2 2)\" = 4\n");
}

pub(crate) fn repository(scratch: &Scratch) {
    project(scratch);
    scratch.write(
        scratch.home.join(".gitconfig"),
        "[user]\nname = test\nemail = test@example.com\n[init]\ndefaultBranch = main\n",
    );
    sh(scratch, "git init -q; git add -A; git commit -qm start");
}

/// Headless and in bypass mode, with a JSON result.
fn run(scratch: &Scratch, goal: &str, flags: &[&str]) -> Finished {
    scratch.run(&[&["-p", goal, BYPASS, "--output-format", "json"], flags].concat())
}

/// The folders of the private copies.
fn copies(scratch: &Scratch) -> Vec<PathBuf> {
    let entries = scratch.data_folder().join("worktrees").read_dir().into_iter().flatten().flatten();
    entries.map(|entry| entry.path()).filter(|path| path.is_dir() && path.extension().is_none()).collect()
}

#[track_caller]
fn assert_nothing_is_left(scratch: &Scratch) {
    let left: Vec<_> = scratch.data_folder().join("worktrees").read_dir().into_iter().flatten().flatten().collect();
    assert!(left.is_empty(), "{left:?}");
    if scratch.exists(".git") {
        assert_eq!(
            sh(scratch, "git branch --format='%(refname:short)'; git worktree list | wc -l | tr -d ' '"),
            "main\n1\n"
        );
    }
}

#[track_caller]
fn has(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in {text:?}");
}
