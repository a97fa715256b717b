//! Undo never removes the only copy of something older than the turn, or another session's work.

use std::fs;

use cxagent_sessions::{UndoLimits, UndoReport};
use serde_json::json;

use super::rig::{Rig, run, shell, tree, write};
use crate::support::{World, choose};

impl Rig {
    /// As `cxagent undo` does it, after the session.
    async fn undo_from_outside(&self) -> UndoReport {
        self.front.session.close().await;
        self.world.sessions.undo(Some(&self.front.session.id()), &self.world.work).unwrap()
    }
}

#[tokio::test]
async fn what_was_moved_from_beyond_the_snapshot_goes_back_and_forth() {
    let setup = "mkdir -p backend build/deep ../away; printf '/backend/db\\n*.log\\n/build\\n' >.gitignore; echo a >a; \
        echo db >backend/db; echo app >backend/app; echo log >backend/x.log; echo o >build/deep/o; chmod 700 build; \
        echo far >../away/far; seq 100 >big";
    for command in ["mv backend server", "mv build out", "mv backend/db a", "mv ../away/far here", "mv big large"] {
        let mut rig = Rig::with_limits(setup, |limits| limits.file_bytes = 100).await;
        let both = |rig: &Rig| (rig.tree(), tree(&rig.world.root.join("away")));
        let before = both(&rig);
        rig.turn([run(command)]).await;
        let after = both(&rig);
        for (direction, expected) in [("undo", &before), ("redo", &after), ("undo", &before)] {
            let shown = rig.slash(direction).await.shown;
            assert_eq!(&both(&rig), expected, "{command}: {shown}");
            assert!(shown.contains("moved") && !shown.contains("is left"), "{command}: {shown}");
        }
    }
}

#[tokio::test]
async fn what_may_be_the_only_copy_is_kept_and_named() {
    let setup = "echo .env >.gitignore; echo key >.env; echo far >../far; echo 'mv ../far kept' >take.sh";
    for command in [
        "sh take.sh",
        "cp .env kept; rm .env",
        "cp .env kept; echo other key >.env",
        "tar cf kept ../far; rm ../far",
        "mv .env kept; echo another >.env",
    ] {
        let mut rig = Rig::new(setup).await;
        rig.turn([run(command), write("made", "from nothing")]).await;
        let report = rig.undo_from_outside().await;
        assert!(report.conflicts && report.view.to_string().contains("only copy"), "{command}: {}", report.view);
        assert_eq!(["kept", "made"].map(|it| rig.world.work.join(it).exists()), [true, false], "{command}");
    }
}

#[tokio::test]
async fn copies_of_what_is_still_there_and_new_files_beside_a_cleaning_go() {
    let mut rig = Rig::new("echo build >.gitignore; mkdir build; echo o >build/o; echo far >../far").await;
    rig.turn([run("cp -p ../far copy; ln ../far link; rm -r build; echo new >new")]).await;
    let report = rig.undo_from_outside().await;
    assert_eq!(rig.tree().len(), 1, "{}", report.view);
    assert!(report.conflicts && report.view.to_string().contains("Undo cannot bring back build"));
}

#[tokio::test]
async fn a_renamed_file_stays_if_its_old_name_is_taken() {
    for command in ["mv a b", "mv a b; echo more >>b"] {
        let mut rig = Rig::new("echo precious >a").await;
        rig.turn([run(command)]).await;
        rig.user("echo mine >a");
        assert!(rig.undo_from_outside().await.conflicts);
        assert!(rig.read("b").unwrap().starts_with("precious"), "{command}");
    }
}

#[tokio::test]
async fn a_folder_that_stays_is_named_and_counts_unless_it_holds_caches() {
    for (inner, conflicts, why) in [("__pycache__", false, "caches"), (".git", true, "other files")] {
        let mut rig = Rig::new("true").await;
        rig.turn([run(&format!("mkdir -p made/{inner}; touch made/{inner}/y made/x"))]).await;
        let report = rig.undo_from_outside().await;
        assert!(
            report.conflicts == conflicts && report.view.to_string().contains(&format!("made/   it has {why}")),
            "{}",
            report.view
        );
    }
}

#[tokio::test]
async fn the_preview_lists_all_that_will_change() {
    let mut rig = Rig::new("true").await;
    rig.turn([write("edited", "x"), run("touch $(seq 150)")]).await;
    let preview = format!("{:?}", rig.answering("undo", [choose("Cancel")]).await.asked);
    assert!((1..=150).all(|it| preview.contains(&format!(r#"["{it}", "created"]"#))));
    assert!(preview.contains(r#"["edited", "created"]"#));
}

#[tokio::test]
async fn another_sessions_write_during_a_command_is_not_the_turns() {
    let mut rig = Rig::new("echo 0 >both; echo 0 >theirs").await;
    let mut other = rig.second_session().await;
    let work = rig.world.work.clone();
    let ours = rig.turn([json!({"run": "touch started", "await_file": "../done", "then": "echo ours >>both"})]);
    let theirs = async {
        while !work.join("started").exists() {
            tokio::time::sleep(std::time::Duration::from_millis(2)).await;
        }
        other.turn([write("new", "B"), write("theirs", "B"), write("both", "B")]).await;
        fs::write(work.join("../done"), "").unwrap();
    };
    assert_eq!(tokio::join!(ours, theirs).0.changed.len(), 2);
    assert!(!rig.undo_from_outside().await.conflicts);
    assert_eq!(["new", "theirs", "both", "started"].map(|it| rig.read(it).unwrap_or_default()), ["B", "B", "B", ""]);
}

#[tokio::test]
async fn a_damaged_copy_is_saved_again_by_the_next_snapshot() {
    for damage in [": >$copy", "echo PRECIOUS >$copy", "echo much longer than before >$copy", "rm $copy"] {
        let mut rig = Rig::new("echo precious >a").await;
        // Only a file that is older than a tick of the clock is taken as unchanged.
        let written = rig.world.work.join("a").metadata().unwrap().modified().unwrap();
        cxagent_testkit::wait_until("a tick", || written.elapsed().is_ok_and(|it| it.as_millis() > 60));
        rig.turn([run("true")]).await;
        rig.user(&format!("copy=$(grep -rl precious ../data/undo/objects); {damage}"));
        rig.turn([run("rm a")]).await;
        rig.slash("undo").await;
        assert_eq!(rig.read("a").as_deref(), Some("precious\n"), "{damage}");
    }
}

#[tokio::test]
async fn a_folder_that_is_renamed_in_a_turn_is_followed_and_never_made_again() {
    let mut rig = Rig::new("echo a >a; echo b >b").await;
    let before = rig.tree();
    assert_eq!(rig.turn([run("rm a; mv ../work ../renamed")]).await.changed.len(), 1);
    assert!(rig.notices()[0].contains("was renamed to"));
    rig.slash("undo").await;
    assert_eq!((tree(&rig.world.root.join("renamed")), rig.world.work.exists()), (before, false));

    let mut rig = Rig::new("echo a >a").await;
    rig.turn([run("rm a")]).await;
    rig.user("mv ../work ../renamed");
    assert!(rig.undo_from_outside().await.conflicts && !rig.world.work.exists());

    let mut rig = Rig::new("echo a >a").await;
    rig.turn([run("rm -r ../work")]).await;
    rig.slash("undo").await;
    assert_eq!(rig.read("a").unwrap(), "a\n");
}

#[test]
fn a_journal_with_origins_can_be_undone() {
    let world = World::new();
    let own = world.data.join("undo/sessions").join(world.saved(&world.work, "hello", 1));
    assert!(shell(&world.work, "echo db >moved; ln -s a doubtful"));
    let inode = std::os::unix::fs::MetadataExt::ino(&world.work.join("moved").metadata().unwrap());
    fs::create_dir_all(&own).unwrap();
    let journal = include_str!("../fixtures/journal-v1-origins.jsonl");
    fs::write(own.join("journal.jsonl"), journal.replace("4242", &inode.to_string())).unwrap();
    assert!(world.sessions.undo(None, &world.work).unwrap().conflicts);
    assert_eq!(Vec::from_iter(tree(&world.work).keys().map(|it| it.to_str().unwrap())), ["db", "doubtful"]);
}

#[tokio::test]
async fn originals_are_known_in_mid_turn() {
    let world = World::new();
    assert!(shell(&world.work, "umask 022; printf a >a; ln -s a link"));
    let log = world.sessions.create(&world.work);
    let mut rig = Rig::on(world, log, UndoLimits::default()).await;
    rig.turn([run("rm a link; touch new"), json!({"originals": true})]).await;
    let told = rig.last_request();
    assert!(
        ["File { bytes: [97], mode: 420 }", "Link(", "Absent", "complete: true"].iter().all(|it| told.contains(it))
    );
}
