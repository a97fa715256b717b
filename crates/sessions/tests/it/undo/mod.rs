//! What undo takes back, and what it leaves alone.

mod commands;
mod git;
mod limits;
mod mounts;
mod only_copies;
mod random;
mod rig;

use agent_core::{Authority, Event, Verification};
use cxagent_sessions::UndoLimits;
use serde_json::json;

use crate::support::{World, choose};
use rig::{Rig, meanwhile, run, tree, write};

#[tokio::test]
async fn content_modes_creations_deletions_and_renames_go_back_and_forth() {
    let mut rig =
        Rig::new("mkdir -p src/old empty; echo a >a; echo b >src/old/b; echo c >c; echo m >moved; ln -s a link").await;
    let before = rig.tree();
    let command = "rm -r src/old link; rmdir empty; chmod +x c; mv moved src/arrived; printf '\\377\\0' >\"$(printf 'caf\\351')\"";
    let report = rig.turn([write("a", "edited"), write("new/deep/file", "x"), run(command)]).await;
    let after = rig.tree();
    let names: Vec<_> =
        report.changed.iter().map(|it| it.strip_prefix(&rig.world.work).unwrap().to_string_lossy()).collect();
    assert_eq!(names, ["a", "new/deep/file", "c", "caf\u{fffd}", "link", "moved", "src/arrived", "src/old/b"]);

    insta::assert_snapshot!(rig.slash("undo").await.shown);
    assert_eq!(rig.tree(), before);
    assert_eq!(rig.slash("undo").await.shown, "There is nothing to undo.\n");
    rig.slash("redo").await;
    assert_eq!(rig.tree(), after);
    assert_eq!(rig.slash("redo").await.shown, "There is nothing to redo.\n");
    rig.slash("undo").await;
    assert_eq!(rig.tree(), before);
    rig.turn([]).await;
    assert!(rig.last_request().contains("The user undid your changes to a, c,"));
}

#[tokio::test]
async fn a_turn_that_only_looks_stores_nothing_and_neither_does_the_users_own_command() {
    let mut rig = Rig::new("echo a >a").await;
    let report = rig.turn([json!({}), run("ls"), json!({"ask": true})]).await;
    rig.front.session.agent().run_tool("act", run("echo mine >a"), Authority::User).await;
    assert_eq!(report.verification, Verification::Unchanged);
    assert_eq!(rig.slash("undo").await.shown, "There is nothing to undo.\n");
    assert!(!rig.world.data.join("undo").exists());
}

#[tokio::test]
async fn a_commands_change_is_known_in_mid_turn_and_is_unverified() {
    let mut rig = Rig::new("echo a >a; echo b >b").await;
    assert_eq!(rig.turn([run("touch a; cp b tmp; mv tmp b")]).await.verification, Verification::Unchanged);
    // The same size and the same time of modification.
    let report = rig.turn([run("cp -p a ../ref; echo z >a; touch -r ../ref a"), json!({"ask": true})]).await;
    assert_eq!(
        (report.changed.clone(), report.verification),
        (vec![rig.world.work.join("a")], Verification::Unverified)
    );
    assert!(rig.last_request().contains("/work/a"));
}

#[tokio::test]
async fn later_work_and_the_repository_are_left_alone() {
    let git = "git -c user.name=T -c user.email=t@example.com -c commit.gpgsign=false -c maintenance.auto=false";
    let setup = format!(
        "git init -q; echo a >a; echo b >b; git add .; {git} commit -qm one; echo staged >b; git add b; echo u >untracked"
    );
    let mut rig = Rig::new(&setup).await;
    rig.turn([
        write("a", "agent"),
        run("echo agent >b; mkdir made; echo x >made/x; git add made"),
        write(".git/note", "x"),
    ])
    .await;
    rig.user("echo mine >a; echo mine >later; echo mine >made/mine");
    let repository = tree(&rig.world.work.join(".git"));

    let shown = rig.slash("undo").await.shown;
    assert!(shown.contains("Undid 2 of 3 changes") && shown.contains("conflict: it has changed again"), "{shown}");
    let contents =
        ["a", "b", "untracked", "later", "made/mine", "made/x"].map(|path| rig.read(path).unwrap_or_default());
    assert_eq!(contents, ["mine\n", "staged\n", "u\n", "mine\n", "mine\n", ""]);
    assert_eq!(tree(&rig.world.work.join(".git")), repository);
    assert!(rig.notices()[0].starts_with("The change to .git/note cannot be undone"));
}

#[tokio::test]
async fn a_conflict_blocks_no_earlier_turn_and_comes_up_again_once_mended() {
    let mut rig = Rig::new("echo 0 >a; echo 0 >b; echo 0 >c").await;
    for name in ["a", "b", "c"] {
        rig.turn([write(name, "agent")]).await;
    }
    rig.user("echo mine >c");
    assert!(rig.slash("undo").await.shown.starts_with("Undid nothing of “turn 3”"));
    assert!(rig.slash("undo").await.shown.starts_with("Undid 1 change of “turn 2”"));
    rig.user("printf agent >c");
    assert!(rig.slash("undo").await.shown.starts_with("Undid 1 change of “turn 3”"));
    assert_eq!(["a", "b", "c"].map(|path| rig.read(path).unwrap()), ["agent", "0\n", "0\n"]);
}

#[tokio::test]
async fn a_file_tools_write_is_undone_when_ignored_outside_or_through_a_link() {
    let setup =
        "echo .env >.gitignore; echo key >.env; echo o >../outside; ln -s ../outside link; echo h >one; ln one ../two";
    let mut rig = Rig::new(setup).await;
    let before = rig.tree();
    rig.turn([run("true"), write(".env", "1"), write(".env", "2"), write("link", "x"), write("one", "x")]).await;
    assert_eq!(rig.answering("undo", []).await.asked, [], "nothing here can be the user's, so nothing is previewed");
    assert_eq!(
        (rig.tree(), rig.read("../outside").unwrap(), rig.read("../two").unwrap()),
        (before, "o\n".into(), "h\n".into())
    );
}

#[tokio::test]
async fn changing_what_is_ignored_neither_removes_nor_forgets_a_file() {
    let setup = "printf '\\357\\273\\277.env\\r\\nbuild/\\r\\n' >.gitignore; echo key >.env; mkdir build src; echo o >build/o; echo s >src/s";
    let mut rig = Rig::new(setup).await;
    let before = rig.tree();
    let report = rig.turn([run("echo src >.gitignore; echo changed >src/s")]).await;
    assert_eq!(report.changed.len(), 2, "{:?}", report.changed);
    rig.slash("undo").await;
    assert_eq!(rig.tree(), before);
}

#[tokio::test]
async fn ignored_files_caches_and_the_data_folder_are_not_changes() {
    let mut world = World::new();
    world.sessions = cxagent_sessions::Sessions::new(world.work.join("config"));
    assert!(rig::shell(&world.root, "mkdir -p .git/info; echo '*.log' >.gitignore; echo '*.tmp' >.git/info/exclude"));
    let log = world.sessions.create(&world.work);
    let mut rig = Rig::on(world, log, UndoLimits::default()).await;
    let command = "mkdir node_modules target; touch a.log a.tmp node_modules/x target/CACHEDIR.TAG real; mkfifo pipe";
    assert_eq!(rig.turn([run(command)]).await.changed, [rig.world.work.join("real")]);

    rig.user("echo '*' >../.gitignore");
    assert_eq!(rig.turn([run("touch more")]).await.changed, [rig.world.work.join("more")]);
}

#[tokio::test]
async fn undo_never_writes_through_a_link_that_appeared_later() {
    let mut rig = Rig::new("mkdir d ../other; echo f >d/f; echo a >a; echo b >b").await;
    rig.turn([run("rm d/f; ln -f a b")]).await;
    rig.user("rmdir d; ln -s ../other d");
    assert!(rig.slash("undo").await.shown.contains("conflict"));
    assert_eq!(
        (rig.read("../other/f"), rig.read("a").unwrap(), rig.read("b").unwrap()),
        (None, "a\n".into(), "b\n".into())
    );
}

#[tokio::test]
async fn what_the_user_may_have_made_during_the_turn_is_previewed() {
    let mut rig = Rig::new("echo 0 >a; echo 0 >b; echo 0 >notes; echo 0 >early").await;
    rig.turn([write("early", "agent")]).await;
    let steps =
        [write("b", "1"), meanwhile("echo mine >>b"), write("b", "2"), run("true"), meanwhile("echo mine >notes")];
    rig.turn(steps.into_iter().chain([write("a", "agent")])).await;
    let after = rig.tree();

    let declined = rig.answering("undo", [choose("Cancel")]).await;
    let preview = format!("{:?}", declined.asked);
    assert!(
        preview.contains(r#"[["b", "modified"], ["notes", "modified"]]"#) && preview.contains("+mine"),
        "{preview}"
    );
    assert_eq!(rig.tree(), after);
    rig.answering("undo", [choose("Undo only the agent's edits")]).await;
    rig.answering("undo", []).await;
    assert_eq!(rig.answering("undo", []).await.shown, "There is nothing to undo.\n");
    assert_eq!(["a", "b", "notes", "early"].map(|path| rig.read(path).unwrap()), ["0\n", "2", "mine\n", "0\n"]);
}

#[tokio::test]
async fn an_edit_after_the_tools_last_write_is_a_conflict() {
    let mut rig = Rig::new("echo 0 >a").await;
    rig.turn([write("a", "agent"), meanwhile("echo mine >a")]).await;
    assert!(rig.slash("undo").await.shown.contains("conflict"));
    assert_eq!(rig.read("a").unwrap(), "mine\n");
}

#[tokio::test]
async fn workers_changes_are_undone_also_when_they_outlive_the_turn() {
    let mut rig = Rig::new("echo 0 >a").await;
    let before = rig.tree();
    let slow = json!({"run": "touch early", "await_file": "../go", "then": "touch late"});
    let start = json!({"worker": slow, "background": true, "await_file": "early"});
    rig.turn([json!({"worker": run("echo 1 >a")}), start]).await;
    assert!(rig.front.slash("undo", []).await.error.unwrap().starts_with("A worker is still running"));
    rig.user("touch ../go");
    while !matches!(rig.front.next().await, Event::WorkerEnded(_)) {}

    assert!(rig.slash("undo").await.shown.starts_with("Undid 1 change of “background work”"));
    rig.slash("undo").await;
    assert_eq!(rig.tree(), before);
}

#[tokio::test]
async fn undo_works_after_a_resume_in_a_project_that_has_moved() {
    let mut rig = Rig::new("echo 0 >a; echo 0 >b").await;
    let before = rig.tree();
    rig.turn([write("a", "1"), run("rm b")]).await;
    rig.front.session.close().await;
    let (id, mut world) = (rig.front.session.id(), rig.world);
    let (old, new) = (world.work.clone(), world.root.join("moved"));
    std::fs::rename(&old, &new).unwrap();
    world.work = new;

    let log = world.sessions.open(&id).unwrap();
    let mut rig = Rig::on(world, log, UndoLimits::default()).await;
    rig.slash("undo").await;
    assert_eq!((rig.tree(), old.exists()), (before, false));
}

#[test]
fn version_1_of_the_journal_and_the_snapshot_can_be_undone() {
    let world = World::new();
    let id = world.saved(&world.work, "hello", 1);
    let own = world.data.join("undo/sessions").join(&id);
    let copies = "for text in old new; do hash=$(echo $text | sha256sum | cut -c-64); \
        mkdir -p undo/objects/$(echo $hash | cut -c-2); echo $text >undo/objects/$(echo $hash | sed 's,..,&/,'); done";
    assert!(rig::shell(&world.data, copies));
    assert!(rig::shell(&world.work, "umask 022; echo new >edited; echo new >made; echo key >.env; ln -s made link"));
    std::fs::create_dir_all(&own).unwrap();
    std::fs::write(own.join("snapshot-0"), include_str!("../fixtures/snapshot-v1.jsonl")).unwrap();
    let journal = include_str!("../fixtures/journal-v1.jsonl");
    std::fs::write(own.join("journal.jsonl"), journal.replace("1790000", &agent_core::now().to_string()[..7])).unwrap();

    for _ in 0..2 {
        world.sessions.undo(None, &world.work).unwrap();
    }
    let found: Vec<_> = tree(&world.work).into_iter().map(|(path, it)| format!("{} {it}", path.display())).collect();
    assert_eq!(found, [".env 100644 key\\n", "edited 100644 old\\n", "src 40755 ", "src/gone 100755 old\\n"]);

    std::fs::write(own.join("journal.jsonl"), journal.replace("\"version\":1", "\"version\":2")).unwrap();
    assert!(world.sessions.undo(None, &world.work).unwrap_err().to_string().contains("newer cxagent"));
}
