//! What the model is told without asking.

use std::process::Command;

use agent_core::{Source, Topic};
use serde_json::json;

use crate::rig::Rig;

fn guidance(rig: &Rig) -> Vec<String> {
    let messages = rig.session.agent().messages();
    let texts = messages.iter().flat_map(|message| message.sourced_texts());
    texts.filter(|(source, _)| **source == Source::Note(Topic::Guidance)).map(|(_, text)| text.to_owned()).collect()
}

#[tokio::test]
async fn the_first_message_says_where_the_agent_is() {
    let mut rig = Rig::new();
    for name in ["src/lib.rs", "Cargo.toml", "secret.txt", "target/out"] {
        rig.write(name, "");
    }
    rig.write(".gitignore", "target\n");
    let git = |arguments: &str| {
        let mut git = Command::new("git");
        git.args(["-c", "user.name=a", "-c", "user.email=a@example.com"]).args(arguments.split(' '));
        assert!(git.current_dir(rig.session.folder()).output().unwrap().status.success(), "{arguments}");
    };
    ["init -b fix-export", "add src Cargo.toml .gitignore", "commit -m first"].into_iter().for_each(git);
    rig.write("src/lib.rs", "changed");
    rig.write("docs/new notes.md", "");
    rig.say("Hello.").await;
    rig.say("Again.").await;
    let note = "The folder at the start:\nGit branch: fix-export\nUncommitted: src/lib.rs, docs/\n\
        Top level: docs/, src/, Cargo.toml, .gitignore\nTests: cargo test";
    assert_eq!(guidance(&rig), [note]);
}

#[tokio::test]
async fn a_checklist_that_stays_as_it_is_earns_a_reminder() {
    let mut rig = Rig::new();
    rig.ok("todowrite", json!({"todos": [{"text": "Find it", "status": "in_progress"}]})).await;
    for step in 1..=10 {
        assert_eq!(guidance(&rig), [""; 0], "{step}");
        rig.say("Go on.").await;
    }
    let reminders = guidance(&rig);
    assert!(
        reminders.len() == 1 && reminders[0].contains("10 steps") && reminders[0].ends_with("Find it"),
        "{reminders:?}"
    );
    rig.ok("todowrite", json!({"todos": [{"text": "Find it", "status": "completed"}]})).await;
    for _ in 0..12 {
        rig.say("Go on.").await;
    }
    assert_eq!(guidance(&rig), reminders);
}
