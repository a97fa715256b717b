use agent_core::{Command, CompletionKind, Event, Part};
use serde_json::json;

use crate::rig::{Rig, has};

/// Nobody is there, so a message goes without what cannot be attached. The app's tests cover the question.
fn project() -> Rig {
    let rig = Rig::with(|builder, _| builder.attended(false));
    rig.write(".gitignore", "target\n");
    for name in ["src/export.rs", "src/main.rs", "my notes.txt", "target/export.rs", "secret.txt", "example.com", "a"] {
        rig.write(name, format!("text of {name}\n"));
    }
    rig
}

#[tokio::test]
async fn completion_is_fuzzy_and_skips_ignored_and_withheld_files() {
    let mut rig = project();
    for (query, expected) in [
        ("exprs", &["src/export.rs"][..]),
        ("src/", &["src/", "src/main.rs", "src/export.rs"]),
        ("\"my no", &["\"my notes.txt\""]),
        ("secret", &[]),
    ] {
        rig.connection.send(Command::Complete { id: 1, kind: CompletionKind::Mention, text: query.into() });
        let items =
            rig.until(|event| if let Event::Completions { items, .. } = event { Some(items) } else { None }).await;
        assert_eq!(items.iter().map(|item| &item.text).collect::<Vec<_>>(), expected, "{query}");
    }
}

#[tokio::test]
async fn mentions_are_found_among_punctuation() {
    let mut rig = project();
    for (text, attached) in [
        ("Compare (@src/main.rs), @\"my notes.txt\" and @src/main.rs.", &["src/main.rs", "my notes.txt"][..]),
        ("@src/export.rs:12? 看@src/，@a's", &["src/export.rs", "src", "a"]),
        ("List @\"src/ please", &["src"]),
        ("Mail me@example.com about @Override, @a.rs or @ alone", &[]),
    ] {
        let message = rig.say(text).await.text();
        let names: Vec<_> =
            message.lines().filter_map(|line| line.split_once("Attached: ")).map(|(_, name)| name).collect();
        assert_eq!(names, attached, "{text}");
    }
}

#[tokio::test]
async fn an_attached_file_counts_as_read_and_a_guarded_one_stays_out() {
    let mut rig = project();
    rig.write("shot.png", b"\x89PNG\r\n\x1A\n\0");
    let message = rig.say("See @src/main.rs @shot.png @secret.txt").await;
    has(&message.text(), "text of src/main.rs");
    assert!(!message.text().contains("text of secret"));
    assert!(message.parts.iter().any(|part| matches!(part, Part::Image(_))));
    has(&format!("{:?}", rig.session.records().unwrap()), "secret.txt was not attached: reading it needs permission.");
    rig.ok("write_file", json!({"path": "src/main.rs", "content": "new"})).await;
}
