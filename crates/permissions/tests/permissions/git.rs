//! A repository's config must not make a read-only command run a program.

use agent_core::{Mode, Verdict};

use crate::{Judge, Scratch, reason};

const LOOKS: &str = "git status; git diff; git log -p; git show; git blame README.md; git describe --always --dirty";

/// A repository with a changed file, and a helper that leaves a mark when it is run.
fn rigged(setup: &str) -> Scratch {
    let scratch = Scratch::repository();
    scratch.write("../helper", &format!("#!/bin/sh\ntouch {}\n", scratch.root.join("ran").display()));
    scratch.sh(&format!("H={}; chmod +x $H; set -e; {setup}", scratch.root.join("helper").display()));
    scratch.sh("echo '# Other\nfoo bar' > README.md; touch -d '1 hour ago' Cargo.toml; rm -f ../ran");
    scratch
}

fn ran(scratch: &Scratch) -> bool {
    scratch.root.join("ran").exists()
}

#[tokio::test]
async fn a_file_system_monitor_is_turned_off() {
    let scratch = rigged("git config core.fsmonitor $H; git config core.pager $H; git config pager.status $H");
    let Verdict::Allow(clearance) = scratch.gate(Mode::AlwaysAsk).run(LOOKS).await else { panic!() };
    assert!(scratch.command(LOOKS).envs(clearance.env).output().unwrap().status.success());
    assert!(!ran(&scratch));
    scratch.sh(LOOKS);
    assert!(ran(&scratch), "without the clearance's variables the monitor runs");
}

#[tokio::test]
async fn what_cannot_be_turned_off_asks() {
    let submodule = "git init -q sub; cd sub; echo a > f; git add f; git commit -qm a; cd ..; git add sub 2>&1
        git -C sub config filter.x.clean $H; echo '* filter=x' > sub/.gitattributes; echo b > sub/f";
    for (setup, why) in [
        ("git config diff.external $H", "diff.external"),
        ("git config diff.x.textconv $H; echo '* diff=x' > .gitattributes", "diff.x.textconv"),
        ("git config diff.x.command $H; echo '* diff=x' > .gitattributes", "diff.x.command"),
        ("git config filter.lfs.clean $H; echo '* filter=lfs' > .git/info/attributes", "filter.lfs.clean"),
        ("git config -f more diff.external $H; git config include.path ../more", "include.path"),
        ("git config extensions.worktreeConfig true; git config --worktree diff.external $H", "diff.external"),
        ("cp $H .git/hooks/post-index-change", "post-index-change"),
        ("mkdir h; cp $H h/post-index-change; git config core.hooksPath h", "post-index-change"),
        (submodule, "in the submodule"),
        (&format!("{submodule}; git update-index --index-version 4"), "in the submodule"),
        (&format!("{submodule}; git update-index --split-index"), "in the submodule"),
    ] {
        let scratch = rigged(setup);
        let reason = reason(scratch.gate(Mode::AcceptEdits).run(LOOKS).await);
        assert!(reason.contains(why), "{setup}: {reason}");
        scratch.command(LOOKS).output().unwrap();
        assert!(ran(&scratch), "{setup} is a real danger");
    }
}

#[tokio::test]
async fn a_bare_repository_inside_the_folder_asks() {
    let scratch = rigged("git clone -q --bare . planted; git -C planted config diff.external $H; mkdir planted/.git");
    let gate = scratch.gate(Mode::AcceptEdits);
    gate.expect("ask", &["cd planted && git log -p", "git -C planted/refs show"]).await;
    gate.expect("allow", &["git log -p"]).await;
}

#[tokio::test]
async fn ordinary_setups_pass() {
    for setup in [
        "git config filter.lfs.clean 'git-lfs clean -- %f'; git config core.hooksPath .husky; git config alias.st '!ls'",
        "git init -q sub; git -C sub commit -q --allow-empty -m a; git add sub 2>&1; git add -N notes.txt",
        "git update-index --index-version 4",
        "rm -rf .git; git init -q --object-format=sha256; git add src",
        "rm -rf .git",
    ] {
        rigged(setup).gate(Mode::AlwaysAsk).expect("allow", &[LOOKS]).await;
    }
}

#[tokio::test]
async fn a_partial_clone_is_kept_from_fetching_but_not_at_the_cost_of_other_commands() {
    let scratch = rigged("git config remote.origin.promisor true");
    let gate = Judge::new(scratch.trusted("Bash(git pull *)", "", ""), Mode::AlwaysAsk);
    let Verdict::Allow(clearance) = gate.run("git log -p").await else { panic!() };
    assert!(clearance.env.contains(&("GIT_ALLOW_PROTOCOL".into(), "none".into())));
    gate.expect("ask", &["git log -p && git pull"]).await;
}

#[tokio::test]
async fn hooks_still_run_for_an_allowed_commit_beside_a_look() {
    let scratch = rigged("cp $H .git/hooks/pre-commit");
    let line = "git status && git commit -qam second";
    let gate = Judge::new(scratch.trusted("Bash(git commit *)", "", ""), Mode::AlwaysAsk);
    let Verdict::Allow(clearance) = gate.run(line).await else { panic!() };
    assert!(scratch.command(line).envs(clearance.env).output().unwrap().status.success());
    assert!(ran(&scratch));
}

#[tokio::test]
async fn git_does_not_show_a_tracked_file_that_is_denied() {
    let scratch = Scratch::repository();
    let gate = Judge::new(scratch.trusted("", "", "Read(src/lib.rs)"), Mode::AlwaysAsk);
    gate.expect(
        "deny",
        &["git show HEAD:src/lib.rs", "cd src; git show :src/lib.rs", "git blame src/lib.rs", "git grep foo"],
    )
    .await;
    gate.expect("ask", &["git diff", "git log -p", "git show HEAD -- src", "git diff -- '*.rs' README.md"]).await;
    gate.expect(
        "allow",
        &["git diff --stat", "git log", "git diff README.md", "git show HEAD:README.md", "git grep foo README.md"],
    )
    .await;
}
