//! `/changes`, `/undo FILE` and `/rewind`.

use agent_core::{Answer, Event, Item, Prompt};

use super::rig::{HOUR, Rig, run, write};
use crate::support::choose;

impl Rig {
    async fn items(&mut self, command: &str) -> Vec<Item> {
        let Prompt::Picker(picker) = self.answering(command, []).await.asked.remove(0) else { panic!("no picker") };
        picker.items
    }

    /// Takes an action that the row with this label offers, and gives what was shown.
    async fn act(&mut self, command: &str, label: &str, action: &str, then: Option<&str>) -> String {
        let item = self.items(command).await.into_iter().find(|item| item.label == label).unwrap();
        assert!(item.actions.iter().any(|offered| offered == action), "{item:?}");
        let picked = Answer::Picked { item: item.id, action: Some(action.into()) };
        self.answering(command, [picked].into_iter().chain(then.map(choose))).await.shown
    }
}

#[tokio::test]
async fn changes_lists_each_turn_and_shows_diffs() {
    let mut rig = Rig::new("umask 022; printf '1\\n2\\n3\\n' >a; echo m >moved; echo s >script").await;
    assert!(rig.answering("changes", []).await.shown.starts_with("No turn of this session"));
    rig.turn([write("a", "1\ntwo\n3\n")]).await;
    rig.turn([run("umask 022; mv moved arrived; chmod 755 script; printf '\\0\\1' >binary")]).await;

    let row = |item: &Item| {
        format!("{} | {} | {} | {}\n", &item.section[19..], item.label, item.description, item.actions.join(", "))
    };
    let list: String = rig.items("changes").await.iter().map(row).collect();
    let diffs =
        [rig.act("changes", "All files", "View diff", None).await, rig.act("changes", "a", "View diff", None).await];
    insta::assert_snapshot!(format!("{list}\n{}", diffs.join("\n")));

    rig.act("changes", "a", "Open file", None).await;
    assert!(rig.front.seen.contains(&Event::OpenFile { path: rig.world.work.join("a"), line: Some(2) }));
}

#[tokio::test]
async fn one_file_is_undone_with_its_rename_and_its_new_folders() {
    let mut rig = Rig::new("echo 0 >a; echo m >moved").await;
    let before = rig.tree();
    rig.turn([write("a", "1"), write("new/one", "1"), write("new/two", "2"), run("mv moved arrived")]).await;

    rig.act("changes", "arrived", "Undo", Some("Undo all")).await;
    rig.answering("undo @new/one", []).await;
    assert_eq!(
        ["moved", "arrived", "new/one", "new/two", "a"].map(|it| rig.read(it).is_some()),
        [true, false, false, true, true]
    );
    assert!(rig.front.slash("undo new/one", []).await.error.unwrap().contains("no change to 'new/one'"));
    rig.answering("undo ./new/../new/two", []).await;
    assert!(!rig.world.work.join("new").exists());
    rig.act("changes", "new/one", "Redo", None).await;
    assert_eq!(rig.read("new/one").unwrap(), "1");
    rig.act("changes", "All files", "Undo", None).await;
    assert_eq!(rig.tree(), before);
}

#[tokio::test]
async fn a_conflict_is_overwritten_only_on_request_and_redo_brings_it_back() {
    let mut rig = Rig::new("echo 0 >a").await;
    rig.turn([write("a", "agent")]).await;
    rig.user("echo mine >a");
    rig.act("changes", "a", "Undo", Some("Cancel")).await;
    assert_eq!(rig.read("a").unwrap(), "mine\n");
    rig.act("changes", "a", "Undo", Some("Overwrite")).await;
    assert_eq!(rig.read("a").unwrap(), "0\n");
    rig.slash("redo").await;
    assert_eq!(rig.read("a").unwrap(), "mine\n");
}

#[tokio::test]
async fn redo_keeps_what_the_user_made_after_the_undo() {
    let mut rig = Rig::new("echo 0 >a; echo 0 >b").await;
    rig.turn([write("a", "agent"), write("b", "agent")]).await;
    rig.slash("undo").await;
    rig.user("echo mine >a");
    assert!(rig.slash("redo").await.shown.starts_with("Redid 1 of 2 changes"));
    assert_eq!([rig.read("a").unwrap(), rig.read("b").unwrap()], ["mine\n", "agent"]);
}

#[tokio::test]
async fn rewind_takes_back_the_conversation_the_files_or_both() {
    for (action, conversation, files) in
        [("Conversation and files", true, true), ("Conversation only", true, false), ("Files only", false, true)]
    {
        let mut rig = Rig::new("true").await;
        rig.turn([write("a", "1")]).await;
        let early = rig.tree();
        rig.turn([write("a", "2")]).await;
        rig.turn([run("echo 3 >a; touch b")]).await;
        let late = rig.tree();

        rig.act("rewind", "turn 2", action, Some("Undo all")).await;
        assert_eq!(&rig.tree(), if files { &early } else { &late }, "{action}");
        assert_eq!(rig.front.seen.contains(&Event::Returned("turn 2".into())), conversation, "{action}");
        rig.turn([]).await;
        let sent = ["turn 1", "turn 2", "Files may still have changes", "The user undid"]
            .map(|it| rig.last_request().contains(it));
        assert_eq!(sent, [true, !conversation, !files, !conversation], "{action}");
        rig.slash("redo").await;
        assert_eq!(rig.tree(), late, "{action}");
    }
}

#[tokio::test]
async fn a_declined_preview_rewinds_nothing() {
    let mut rig = Rig::new("true").await;
    rig.turn([run("touch a")]).await;
    rig.act("rewind", "turn 1", "Conversation and files", Some("Cancel")).await;
    assert_eq!((rig.read("a").is_some(), rig.front.session.agent().messages().len()), (true, 4));
}

#[tokio::test]
async fn rewind_orders_turns_by_the_log_whatever_the_clock_did() {
    let mut rig = Rig::new("true").await;
    rig.turn([write("first", "1")]).await;
    let mut rig = rig.after_the_clock_jumped(-HOUR).await;
    rig.turn([write("second", "2")]).await;
    rig.act("rewind", "turn 2", "Files only", None).await;
    assert_eq!(["first", "second"].map(|it| rig.read(it).is_some()), [true, false]);
}
