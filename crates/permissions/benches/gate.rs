//! How long a verdict takes, and what the sandbox adds to a command.
#![allow(clippy::unwrap_used, reason = "a benchmark fails by panicking")]

use std::fs;
use std::path::Path;
use std::process::Command;
use std::sync::Arc;
use std::time::{Duration, Instant};

use agent_core::{Effect, Gate, GateRequest, Mode, Scripted, Session};
use cxagent_permissions::{Policy, PolicyOptions, Rule, SandboxConfig};

const ROUNDS: usize = 101;

async fn median(mut work: impl AsyncFnMut()) -> Duration {
    let mut times = Vec::new();
    for _ in 0..ROUNDS {
        let start = Instant::now();
        work().await;
        times.push(start.elapsed());
    }
    times.sort();
    times[ROUNDS / 2]
}

fn report(what: &str, time: Duration) {
    println!("{:>8.3} ms  {what}", time.as_secs_f64() * 1e3);
}

/// A repository with five files in each of its folders.
fn project(root: &Path, folders: usize) -> PolicyOptions {
    let project = root.join(format!("project-{folders}"));
    for index in 0..folders * 5 {
        let folder = project.join(format!("src/m{}", index / 5));
        fs::create_dir_all(&folder).unwrap();
        fs::write(folder.join(format!("f{}.rs", index % 5)), "fn main() {}\n").unwrap();
    }
    fs::write(project.join(".env"), "KEY=value\n").unwrap();
    for arguments in [["init", "-q"], ["add", "src"]] {
        assert!(Command::new("git").args(arguments).current_dir(&project).status().unwrap().success());
    }
    let mut options = PolicyOptions::new(project, root.join("config"), root.join("data"));
    (options.home, options.trust_this_run) = (Some(root.join("home")), true);
    options.rules.allow = Rule::parse_list("Bash(cargo test *) Edit(docs/**)").unwrap();
    options.rules.deny = Rule::parse_list("Bash(git push *) Read(**/*.secret)").unwrap();
    options
}

#[tokio::main(flavor = "current_thread")]
async fn main() {
    let root = tempfile::tempdir().unwrap();
    let options = project(root.path(), 50);
    report("a new policy", median(async || drop(Policy::new(options.clone()))).await);

    let policy = Policy::new(options.clone());
    let builder = Session::builder(Arc::new(Scripted::new())).folder(&options.folder).mode(Mode::AcceptEdits);
    let (session, _connection) = policy.equip(builder).start().unwrap();
    let (agent, file) = (session.agent(), options.folder.join("src/m0/f0.rs"));
    let commands =
        ["ls -la src", "cd src && cat m0/*.rs | head -50", "cargo test 2>&1 | tail", "git status && git diff"];
    let commands = commands.into_iter().chain(["grep -rn main src", "rg main"]);
    let mut cases = vec![("a read", Effect::Read(file.clone())), ("a write", Effect::Write(file))];
    cases.extend(commands.map(|command| (command, Effect::Run(command.into()))));
    cases.push(("a path of 160 KB", Effect::Run(format!("cat {}", "a/".repeat(80_000)))));
    cases.push(("a command of 1 MiB", Effect::Run(format!("echo {}", "word ".repeat((1 << 20) / 5)))));
    cases.push((
        "a command nested 1,000 deep",
        Effect::Run(format!("{}{}", "echo $(".repeat(1_000), ")".repeat(1_000))),
    ));
    for (name, effect) in cases {
        let effects = [effect];
        let time = median(async || drop(policy.judge(&GateRequest::new(&agent, "tool", &effects)).await)).await;
        report(&format!("verdict, 250 files: {name}"), time);
    }

    for mut options in [options, project(root.path(), 1_900)] {
        options.sandbox = Some(SandboxConfig::default());
        let (folder, start) = (options.folder.clone(), Instant::now());
        let sandbox = Policy::new(options).confinement().expect("this kernel cannot enforce the sandbox");
        report("starting the sandbox, once", start.elapsed());
        let run = |confined: bool| {
            let mut command = Command::new("/bin/sh");
            command.args(["-c", ":"]).current_dir(&folder);
            if confined {
                sandbox.confine(&mut command, &folder).unwrap();
            }
            assert!(command.status().unwrap().success());
        };
        let folders = fs::read_dir(folder.join("src")).unwrap().count();
        let start = Instant::now();
        run(true);
        report(&format!("the first confined command, {folders} folders"), start.elapsed());
        let added = median(async || run(true)).await.saturating_sub(median(async || run(false)).await);
        report(&format!("added to each later command, {folders} folders"), added);
    }
}
