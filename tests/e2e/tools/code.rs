//! The index through the binary: behind the real gate, with git's history, and in the app.

use std::process::Command;

use cxagent_testkit::terminal::{Terminal, keys};
use cxagent_testkit::{call, say};
use serde_json::json;

use crate::scripted;

const CODE: &str = "def send_mail(to):\n    return to\n";

#[test]
fn a_search_uses_the_history_keeps_a_cache_and_shows_no_guarded_file() {
    let script = [call("find_code", json!({"query": "send_mail drops the attachment"})), say("Found.")];
    let (scratch, model) = scripted(script, json!({"permissions": {"deny": ["read_file(private/**)"]}}));
    let git = |arguments: &[&str]| {
        let mut command = Command::new("git");
        command.env_clear().args(["-c", "user.name=t", "-c", "user.email=t@example.com"]).args(arguments);
        assert!(command.current_dir(&scratch.work).output().unwrap().status.success());
    };
    git(&["init"]);
    for (name, subject) in [("b.py", "Keep the attachment"), ("a.py", "Tidy")] {
        scratch.write(name, CODE);
        git(&["add", name]);
        git(&["commit", "-m", subject]);
    }
    scratch.write("private/mail.py", CODE);
    scratch.write(".env", "SEND_MAIL=hush\n");
    scratch.run(&["--trust", "-p", "go"]).exits(0);

    let expected =
        "b.py\n  1-2: def send_mail(to):\na.py\n  1-2: def send_mail(to):\n[2 files withheld by the permission rules.]";
    assert_eq!(model.request(1).last_result().trim_end(), expected);
    assert!(model.request(0).tools().contains(&"find_code".into()) && !model.request(0).text().contains("send_mail"));
    assert_eq!(scratch.data_folder().join("code-index").read_dir().unwrap().count(), 1);
}

#[test]
fn a_rule_against_grep_holds_for_the_index_too() {
    let script = [call("find_code", json!({"query": "send_mail"})), call("repo_map", json!({})), say("No.")];
    let (scratch, model) = scripted(script, json!({"permissions": {"deny": ["Grep"]}}));
    scratch.write("a.py", CODE);
    scratch.run(&["--trust", "-p", "go"]).exits(0);
    for step in [1, 2] {
        let result = model.request(step).last_result();
        assert!(result.contains("Permission denied") && !result.contains("a.py"), "{result}");
    }
}

#[test]
fn the_user_finds_code_and_attaches_a_symbol() {
    let (scratch, model) = scripted([say("It returns it.")], json!({}));
    scratch.write("mail.py", format!("{CODE}def other(): pass\n"));
    let app = Terminal::start(&scratch, &["--trust"]);
    app.shows("F2 plugins").enter("/find sending mail").shows("1-2: def send_mail(to):");
    app.press("Explain @#send")
        .shows("mail.py#send_mail")
        .press(keys::TAB)
        .shows("@mail.py#send_mail")
        .press(keys::ENTER);
    app.shows("It returns it.");
    let sent = model.request(0).text();
    assert!(sent.contains("return to") && !sent.contains("def other"), "{sent}");
}
