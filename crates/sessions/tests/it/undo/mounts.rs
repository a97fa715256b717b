//! Undo on disks that behave otherwise: one that ignores case, and one that is nearly full.
#![cfg(target_os = "linux")]

use std::os::unix::fs::MetadataExt;
use std::process::{Child, Command};

use cxagent_sessions::UndoLimits;
use cxagent_testkit::wait_until;

use super::rig::{Rig, run, shell, tree, write};
use crate::support::World;

/// Runs the test with this name again where it may mount, and its mounts end with it. True in that run.
fn is_in_own_namespace(test: &str) -> bool {
    const INSIDE: &str = "CXAGENT_TEST_MAY_MOUNT";
    if std::env::var_os(INSIDE).is_some() {
        return true;
    }
    let mut again = Command::new("unshare");
    again.arg("-Urm").arg(std::env::current_exe().unwrap()).env(INSIDE, "1");
    let output = again.args(["--ignored", "--exact", &format!("undo::mounts::{test}")]).output().unwrap();
    assert!(String::from_utf8_lossy(&output.stdout).contains("1 passed"), "{}", output.stdout.escape_ascii());
    false
}

struct FileServer(Child);

impl Drop for FileServer {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

#[tokio::test]
#[ignore = "needs fusepy and unshare"]
async fn a_name_that_changed_only_in_case_comes_back() {
    if !is_in_own_namespace("a_name_that_changed_only_in_case_comes_back") {
        return;
    }
    let world = World::new();
    let setup =
        "mkdir -p backing/src; cd backing; echo b >button.tsx; echo s >src/s; echo .env >.gitignore; echo e >src/.env";
    assert!(shell(&world.root, setup));
    let mut server = Command::new("/usr/bin/python3");
    server.args(["-c", include_str!("case_folding.py")]).arg(world.root.join("backing")).arg(&world.work);
    let _server = FileServer(server.spawn().unwrap());
    wait_until("the mount", || world.work.metadata().unwrap().dev() != world.root.metadata().unwrap().dev());
    assert!(world.work.join("BUTTON.tsx").exists());
    let log = world.sessions.create(&world.work);
    let mut rig = Rig::on(world, log, UndoLimits::default()).await;

    let before = rig.tree();
    let rename = "mv button.tsx t; mv t Button.tsx";
    for steps in [
        vec![run(rename)],
        vec![run(rename), run("echo more >>Button.tsx")],
        vec![run("mv src t; mv t Src")],
        vec![run("true"), write("BUTTON.TSX", "by another spelling")],
    ] {
        rig.turn(steps.clone()).await;
        let after = rig.tree();
        for (command, expected) in [("undo", &before), ("redo", &after), ("undo", &before)] {
            let shown = rig.slash(command).await.shown;
            assert_eq!(&rig.tree(), expected, "{steps:?}: {shown}");
            assert!(!shown.contains("kept"), "{steps:?}: {shown}");
        }
    }
    rig.turn([run(rename)]).await;
    rig.user("mv Button.tsx t; mv t button.tsx");
    rig.slash("undo").await;
    assert_eq!(rig.tree(), before);
    rig.user("cd ..; umount -l work");
}

#[tokio::test]
#[ignore = "needs unshare"]
async fn a_snapshot_that_does_not_fit_leaves_the_disk_as_it_was() {
    if !is_in_own_namespace("a_snapshot_that_does_not_fit_leaves_the_disk_as_it_was") {
        return;
    }
    let disk = "mkdir ../data; mount -t tmpfs -o size=6m none ../data";
    let mut rig = Rig::new(&format!("{disk}; for n in $(seq 9); do head -c 1000000 /dev/urandom >$n; done")).await;
    rig.turn([run("touch made")]).await;
    assert!(rig.notices()[0].contains("No snapshot was taken") && rig.notices()[0].contains("nearly full"));
    assert!(rig.read("made").is_some() && rig.world.sessions.can_resume(&rig.front.session.id()));
    assert!(tree(&rig.world.data.join("undo/objects")).values().all(|it| it.starts_with("40")));

    rig.user("rm [2-9]");
    rig.turn([run("rm 1")]).await;
    rig.slash("undo").await;
    assert!(rig.world.work.join("1").exists());
    rig.user("umount -l ../data");
}
