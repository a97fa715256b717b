//! An error while judging is never a pass, and nothing that a project or a model supplies is unbounded.

use std::os::unix::fs::symlink;

use agent_core::{Ground, Mode, Verdict};

use crate::{Judge, Scratch, reason, word};

/// A script that goes down through `levels` new folders with names of `length` letters.
pub(crate) fn descend(levels: usize, length: usize) -> String {
    format!("for _ in $(seq {levels}); do mkdir {0} && cd {0} || exit; done", "d".repeat(length))
}

#[tokio::test]
async fn a_link_that_cannot_be_followed_to_its_end_asks() {
    let scratch = Scratch::new();
    let way = format!("{}/", "d".repeat(200)).repeat(11);
    let outside = scratch.root.join("outside/file.txt");
    // Two links, each short enough for the kernel, lead to a third whose own path is not.
    scratch.sh(&format!(
        "rm notes.txt; ln -s {way}next notes.txt; {0}; ln -s {way}last next; {0}; ln -s {1} last",
        descend(11, 200),
        outside.display()
    ));
    assert_eq!(scratch.command("cat notes.txt").output().unwrap().stdout, b"SECRET\n");
    for mode in [Mode::Plan, Mode::AcceptEdits, Mode::Bypass] {
        let gate = Judge::new(scratch.trusted("Bash Read", "", &format!("Read(/{})", outside.display())), mode);
        for verdict in [gate.run("cat notes.txt").await, gate.run("wc < note*").await, gate.read("notes.txt").await] {
            let Verdict::Ask { reason, always, .. } = verdict else { panic!("{mode}: {verdict:?}") };
            assert!(reason.contains("could not be checked") && reason.len() < 600 && always.is_empty(), "{reason}");
        }
        assert!(!gate.session.agent().may_reveal(&scratch.project, &scratch.path("notes.txt")));
        assert!(gate.policy.explain("cat notes.txt", mode).to_string().contains("could not be checked"));
    }
    assert_eq!(word(&scratch.gate(Mode::Bypass).write("notes.txt").await), "ask");
    let Verdict::Allow(clearance) = scratch.gate(Mode::Bypass).run("cat notes.txt").await else { panic!() };
    assert!(!clearance.read_only);
}

#[tokio::test]
async fn a_search_that_cannot_finish_asks() {
    let scratch = Scratch::new();
    scratch.sh(&format!("cd src; {}; echo SECRET > .env", descend(25, 200)));
    let gate = Judge::new(scratch.trusted("Bash", "", ""), Mode::AcceptEdits);
    gate.expect("ask", &["grep -r SECRET src", "rg -uu SECRET src", "find src -type f | xargs cat"]).await;
    gate.expect("allow", &["grep -r TODO src/deep"]).await;
}

#[tokio::test]
async fn a_search_follows_links_in_a_circle_once() {
    let scratch = Scratch::new();
    scratch.sh("mkdir -p ring/a ring/b; ln -s ../b ring/a/on; ln -s ../a ring/b/on; ln -s gone ring/dangling");
    scratch.gate(Mode::Plan).expect("allow", &["grep -R x ring", "rg -L x ring"]).await;
}

#[tokio::test]
async fn a_projects_file_is_read_only_if_it_is_ordinary_and_of_a_sane_size() {
    for (file, command) in [
        (".gitignore", "rg x src"),
        ("src/deep/.ignore", "rg x src"),
        (".git/info/exclude", "rg x src"),
        (".git/config", "git log"),
        (".git/commondir", "git log"),
        (".git/index", "git status"),
        (".git/index", "git grep x"),
    ] {
        for make in ["ln -s /dev/zero", "mkfifo", "truncate -s 10G"] {
            let scratch = Scratch::repository();
            scratch.sh(&format!("rm -f {file}; {make} {file}"));
            let reason = reason(scratch.gate(Mode::AcceptEdits).run(command).await);
            assert!(reason.contains(file), "{make} {file}: {reason}");
        }
    }
}

#[tokio::test]
async fn hooks_that_cannot_be_found_make_a_write_ask() {
    let scratch = Scratch::repository();
    scratch.write(".git/config", "[core]\n\thooksPath = tools\n[user]\n\tname = a\\bc\n");
    assert!(reason(scratch.gate(Mode::AcceptEdits).write("tools/pre-commit").await).contains("is not understood"));
    scratch.write(".git/config", "[user]\n\tname = a\\bc\n");
    assert_eq!(word(&scratch.gate(Mode::AcceptEdits).write("tools/pre-commit").await), "allow");
}

#[tokio::test]
async fn a_path_past_the_limit_is_refused_and_a_long_one_is_still_judged() {
    let scratch = Scratch::new();
    symlink("notes.txt", scratch.path("alias")).unwrap();
    let gate = Judge::new(scratch.trusted("Bash", "", "Read(notes.txt)"), Mode::AcceptEdits);
    let huge = "a/".repeat(80_000);
    let Verdict::Deny { ground: Ground::Mode, reason: why } = gate.read(&huge).await else { panic!() };
    assert_eq!(why, "its path is longer than 8,192 bytes.");
    for command in [format!("cat {huge}"), format!("echo > {huge}"), format!("cd {huge}"), format!("git show {huge}")] {
        let why = reason(gate.run(&command).await);
        assert!(why.contains("longer than 8,192 bytes") && why.len() < 1_000, "{why}");
    }
    let padded = "./".repeat(450) + &"src/../".repeat(200);
    gate.expect("deny", &[&format!("base64 -X {padded}alias"), &format!("rm {padded}notes.txt")]).await;
    let messages = ["word ".repeat(700), "a/b ".repeat(1_020), "word ".repeat(20_000)];
    for message in messages {
        gate.expect("allow", &[&format!("git commit -m '{message}'")]).await;
    }
}

#[tokio::test]
async fn what_would_cost_more_than_its_size_asks() {
    let scratch = Scratch::repository();
    let gate = scratch.gate(Mode::AcceptEdits);
    let variables: String = (0..1_000).map(|index| format!("v{index}=x ")).collect();
    for (command, why) in [
        (format!("git show {}", ":".repeat(200_000)), "too many ways"),
        (format!("grep -r x src{}", " --exclude=a".repeat(1_000)), "too many filters"),
        (format!("for i in {{1..200}}; do echo {}; done", "a".repeat(200_000)), "too many parts"),
        (format!("{variables}; {}", "ls; ".repeat(1_000)), "too many parts"),
    ] {
        assert!(reason(gate.run(&command).await).contains(why), "{}", &command[..30]);
    }
    scratch.write(".git/config", &format!("[{}]\n{}", "s".repeat(500_000), "k\n".repeat(200_000)));
    assert!(reason(gate.run("git log").await).contains("not understood"));
}
