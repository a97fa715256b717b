//! How long a private copy of 20,000 files takes to make, beside `git worktree add`.
#![allow(clippy::unwrap_used, reason = "a benchmark fails by panicking")]

use std::fs;
use std::path::Path;
use std::process::Command;
use std::sync::Arc;
use std::time::Instant;

use agent_core::{Scripted, Session};
use cxagent_os::Spawner;
use cxagent_tools::Copies;

const FILES: usize = 20_000;
const ROUNDS: usize = 5;

fn git(folder: &Path, arguments: &str) {
    let mut git = Command::new("git");
    git.args(["-c", "user.name=bench", "-c", "user.email=bench@example.com", "-c", "gc.auto=0"])
        .args(arguments.split(' '));
    assert!(git.current_dir(folder).status().unwrap().success());
}

#[tokio::main(flavor = "current_thread")]
async fn main() {
    let root = tempfile::tempdir().unwrap();
    let project = root.path().join("project");
    let file = |index: usize| project.join(format!("src/m{}/f{index}.rs", index / 50));
    for index in 0..FILES {
        fs::create_dir_all(file(index).parent().unwrap()).unwrap();
        fs::write(file(index), format!("fn f{index}() {{}}\n").repeat(200)).unwrap();
    }
    ["init -q", "add .", "commit -qm start", "gc -q"].into_iter().for_each(|arguments| git(&project, arguments));
    let (session, _connection) = Session::builder(Arc::new(Scripted::new())).folder(&project).start().unwrap();
    let copies = Copies::new(Spawner::default(), root.path().join("copies"));

    for uncommitted in [0, 200] {
        (0..uncommitted).for_each(|index| fs::write(file(index * 7), "changed\n").unwrap());
        let (mut by_git, mut by_us) = (Vec::new(), Vec::new());
        for round in 0..ROUNDS {
            let start = Instant::now();
            git(&project, &format!("worktree add -q ../plain-{uncommitted}-{round}"));
            by_git.push(start.elapsed());
            let start = Instant::now();
            copies.create(&session.agent(), "bench", true).await.unwrap();
            by_us.push(start.elapsed());
        }
        let [by_git, by_us] = [by_git, by_us].map(|mut times| times.select_nth_unstable(ROUNDS / 2).1.as_secs_f64());
        println!(
            "{uncommitted} uncommitted files: {by_us:.2} s, git worktree add {by_git:.2} s, {:.2} times",
            by_us / by_git
        );
    }
}
