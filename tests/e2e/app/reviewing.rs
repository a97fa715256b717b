//! `/changes`, `/review` and `/commit`.

use std::os::unix::fs::PermissionsExt;

use cxagent_testkit::terminal::keys::*;
use cxagent_testkit::{call, say, together, wait_until};
use serde_json::json;

use super::{READY, commit_all, git, numbered_lines, open, open_small, replace, shell};
use crate::scripted;

#[test]
fn a_hunk_is_undone_and_comments_go_to_the_model() {
    let edits = together([
        replace("a.txt", "line 3.", "three"),
        replace("a.txt", "line 30.", "thirty"),
        replace("b.txt", "old", "new"),
    ]);
    let (scratch, model) = scripted([edits, say("Edited."), say("Edited."), say("Noted.")], json!({}));
    scratch.write("a.txt", numbered_lines(40));
    scratch.write("b.txt", "old\n");
    let app = open_small(&scratch, "edit");
    app.shows("2 files changed").shows(READY).enter("/changes").asks("hunk 1 of 2").shows("+2 −2").shows("+1 −1");
    app.press(DOWN).press(ENTER).shows("Comment on a.txt:3").enter("Keep the number.").shows("✎ Keep the number.");
    app.press("n")
        .shows("hunk 2 of 2")
        .press("u")
        .shows("Undid the hunk")
        .shows("hunk 1 of 1")
        .shows("✎ Keep the number.");
    assert_eq!(scratch.read("a.txt"), numbered_lines(40).replace("line 3.", "three"));

    app.press("n").shows("1 + new").press("s").hides("hunk 1 of");
    let sent = cxagent_testkit::wait_for("the comments", || {
        model.requests().into_iter().map(|request| request.text()).find(|text| text.contains("Keep the number."))
    });
    assert!(sent.contains("a.txt:3\\n> three") && sent.contains("undid your change to a.txt at line 30"), "{sent}");
    app.shows(READY).enter("/undo");
    wait_until("the hunk to come back", || scratch.read("a.txt").contains("thirty"));
}

#[test]
fn comments_that_were_not_sent_go_to_the_draft() {
    let (scratch, _model) = scripted([replace("a.txt", "old", "new"), say("Edited."), say("Edited.")], json!({}));
    scratch.write("a.txt", "old\n");
    let app = open_small(&scratch, "edit");
    app.shows("1 file changed").shows(READY).enter("/changes").asks("hunk 1 of 1").press("c").shows("Comment on");
    app.enter("Why?").shows("1 comment").press("u").shows("/redo brings it back").press(ESC);
    app.shows("› My comments on your changes:").shows("a.txt:1 (a removed line)").shows("Why?");
    assert_eq!(scratch.read("a.txt"), "old\n");
}

#[test]
fn a_reviewer_cannot_write_and_its_findings_are_opened_or_handed_back() {
    let findings = say("a.txt:2: high: the total is wrong\nb.txt:1: low: it has no test");
    let (scratch, model) = scripted([shell("touch made"), findings, say("Fixing.")], json!({}));
    scratch.write("a.txt", "one\n");
    scratch.write(".env", "TOKEN=old\n");
    commit_all(&scratch, "Begin");
    let app = open(&scratch, &[]);
    app.enter("/review").shows("There is nothing to review in the uncommitted changes").press(CTRL_C).shows(READY);
    scratch.write("a.txt", "one\ntotal 3\n");
    scratch.write("b.txt", "new\n");
    scratch.write(".env", "TOKEN=private\n");
    app.enter("/review").asks("Review findings").shows("a.txt:2").shows(">   2  total 3");
    let brief = model.request(0).text();
    assert!(brief.contains("+total 3") && brief.contains("b.txt") && !brief.contains("private"), "{brief}");
    assert!(!scratch.exists("made") && !model.request(0).tools().contains(&"write_file".into()));

    app.press(ENTER).shows("Open the file").press("1").shows("Chat").shows("total 3").press(F6).shows(READY);
    app.enter("/review last").asks("Review findings").press(UP).press(ENTER).shows("Fixing.");
    let asked = model.request(2).user_texts().concat();
    assert!(asked.contains("a.txt:2: the total is wrong") && asked.contains("b.txt:1: it has no test"), "{asked}");
}

#[test]
fn a_review_is_of_a_branch_or_of_one_commit() {
    let (scratch, model) = scripted([say("No findings."), say("No findings.")], json!({}));
    commit_all(&scratch, "Begin");
    git(&scratch, &["checkout", "-q", "-b", "work"]);
    for name in ["first", "second"] {
        scratch.write(name, format!("the {name} line\n"));
        git(&scratch, &["add", "."]);
        git(&scratch, &["commit", "-q", "-m", name]);
    }
    assert!(scratch.run(&["-p", "--trust", "/review trunk"]).exits(0).stdout.contains("No findings."));
    scratch.run(&["-p", "--trust", "/review HEAD~1"]).exits(0);
    let has =
        |index: usize| ["+the first line", "+the second line"].map(|line| model.request(index).text().contains(line));
    assert_eq!([has(0), has(1)], [[true, true], [true, false]]);
    scratch.run(&["-p", "--trust", "/review --output=x"]).says("is no branch or commit");
}

#[test]
fn a_commit_has_this_sessions_changes_alone() {
    let edits = together([
        replace("a.txt", "line 30.", "thirty"),
        call("write_file", json!({"path": "new file.txt", "content": "new\n"})),
    ]);
    let model = cxagent_testkit::Model::answering(move |request| match request.results().len() {
        _ if request.system().contains("commit message") => say("```\nfix: spell thirty out\n```"),
        0 => edits.clone(),
        2 if request.text().contains("once more") => replace("a.txt", "thirty", "Thirty"),
        _ => say("Edited."),
    });
    let scratch = crate::scratch();
    scratch.configure(&model, json!({}));
    scratch.write("a.txt", numbered_lines(40));
    commit_all(&scratch, "feat: count to forty");
    scratch.write("a.txt", numbered_lines(40).replace("line 3.", "my own edit"));
    scratch.write("staged.txt", "mine\n");
    git(&scratch, &["add", "staged.txt"]);
    let hook = scratch.work.join(".git/hooks/pre-commit");
    scratch.write(&hook, "#!/bin/sh\necho the linter objects; test -e .git/fine\n");
    std::fs::set_permissions(&hook, std::fs::Permissions::from_mode(0o755)).unwrap();

    let app = open(&scratch, &["spell it"]);
    app.shows("2 files changed").shows(READY).enter("/commit").asks("fix: spell thirty out").hides("my own edit");
    app.press(ENTER).shows("Nothing was committed. git said: the linter objects").shows("› /commit");
    scratch.write(".git/fine", "");
    app.press(ENTER).asks("Commit these changes").press("2").asks("The commit message").enter(" fully");
    app.asks("Commit these changes").press(ENTER).shows("Committed 2 files as ");
    assert!(model.requests().last().unwrap().text().contains("feat: count to forty"));
    assert_eq!(git(&scratch, &["log", "-1", "--format=%s"]), "fix: spell thirty out fully\n");
    assert_eq!(git(&scratch, &["show", "HEAD:a.txt"]), numbered_lines(40).replace("line 30.", "thirty"));
    assert_eq!(git(&scratch, &["status", "--porcelain"]), " M a.txt\nA  staged.txt\n");

    app.enter("/commit").shows("This session has no uncommitted changes.").press(CTRL_C).shows(READY);
    app.enter("once more").shows("1 file changed").shows(READY).enter("/commit").asks("Commit these changes");
    app.press(ENTER).shows("Committed 1 file as ");
    assert_eq!(git(&scratch, &["show", "HEAD:a.txt"]), numbered_lines(40).replace("line 30.", "Thirty"));
}
