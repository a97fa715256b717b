//! What a turn shows without being asked, and that its rows tell the truth.

use cxagent_testkit::terminal::keys::*;
use cxagent_testkit::{call, say, together, wait_until};
use serde_json::json;

use super::{READY, commit_all, numbered_lines, open, open_small, replace, shell};
use crate::scripted;

#[test]
fn reads_fold_into_one_row_and_one_that_failed_keeps_its_own() {
    let read = |path: &str| call("read_file", json!({"path": path}));
    let script = [
        together([read("a.txt"), read("gone.txt")]),
        call("grep", json!({"pattern": "one"})),
        read("b.txt"),
        say("Seen."),
    ];
    let (scratch, _model) = scripted(script, json!({}));
    ["a.txt", "b.txt"].into_iter().for_each(|name| scratch.write(name, "one\n"));
    let app = open_small(&scratch, "look");
    app.shows("Seen.").shows("✓ Explored a.txt, one, b.txt").shows("2 reads · 1 search").hides("Grep");
    app.shows("✗ Read gone.txt").shows("gone.txt does not exist");
    app.click("Explored").shows("✓ Grep one").shows("✓ Read b.txt").hides("Explored");
}

#[test]
fn a_long_edit_shows_the_start_of_its_diff() {
    let write = call("write_file", json!({"path": "a.txt", "content": numbered_lines(100)}));
    let (scratch, _model) = scripted([write, say("Written.")], json!({}));
    open_small(&scratch, "write").shows("Written.").shows("12 + line 12.").shows("… 88 more lines").hides("line 13.");
}

#[test]
fn a_failed_command_shows_its_last_lines_and_opens_at_its_end() {
    let (scratch, _model) = scripted([shell("cat a.txt; exit 3"), say("It failed.")], json!({}));
    scratch.write("a.txt", numbered_lines(100));
    let app = open_small(&scratch, "run");
    app.shows("It failed.").shows("exit 3").shows("… 92 earlier lines").shows("line 100.").hides("line 92.");
    app.click("Shell cat").shows("line 90.").shows("line 100.").click("▴ Collapse").shows("… 92 earlier lines");
}

#[test]
fn what_may_have_gone_wrong_has_no_green_mark() {
    let todos = json!({"todos": [{"text": "fix the bound", "status": "in_progress"}]});
    let script = [
        call("todowrite", todos),
        call("write_file", json!({"path": "a.json", "content": "{,}"})),
        shell("cat gone.txt | tail -1"),
        call("replace_in_file", json!({"path": "a.json"})),
        replace("a.json", "absent", "x"),
        say("Over.").stalled(),
    ];
    let (scratch, _model) = scripted(script, json!({}));
    let app = open(&scratch, &["--allowedTools", "run_shell", "go"]);
    app.shows("Over.").shows("≡ Todo working on: fix the bound").shows("! Write a.json").shows("Syntax error at");
    app.shows("• Shell cat gone.txt | tail -1").shows("No such file");
    assert_eq!(app.text().matches("✗ Edit a.json").count(), 2, "{}", app.text());
    app.hides("✓").hides("old_string:");
}

#[test]
fn a_running_job_stays_in_view_and_quitting_asks_before_it_stops_it() {
    let job = call("run_shell", json!({"command": "echo $$ > pid; echo up; exec sleep 600", "background": true}));
    let (scratch, _model) = scripted([job, say("Started.")], json!({}));
    let mut app = open_small(&scratch, "serve");
    app.shows("Started.").shows(READY).shows("▶ Shell").shows("▶ job-1  echo $$");
    let pid = scratch.read("pid").trim().parse().unwrap();
    app.enter("/new").asks("Leaving this session stops its background jobs").press(ENTER).shows(READY);
    app.press(CTRL_Q).asks("Quitting stops 1 background job").press(ENTER).shows(READY);
    assert!(cxagent_testkit::is_alive(pid));
    app.press(CTRL_Q).asks("Quitting stops").press("2");
    assert_eq!(app.finish(), 0);
    wait_until("the job to end", || !cxagent_testkit::is_alive(pid));
}

#[test]
fn the_title_the_branch_and_another_session_that_waits_are_in_view() {
    let (scratch, _model) = scripted([shell("touch made"), say("Refused, then.")], json!({}));
    commit_all(&scratch, "Begin");
    let first = open(&scratch, &["tidy the docs"]);
    first.asks("Allow Shell?").wait("the title", |app| app.text().starts_with(" tidy the docs")).shows("(trunk)");
    let second = open(&scratch, &[]);
    second.shows("? Waiting for you  tidy the docs").shows("/resume ");
    first.press("2").shows("Refused, then.");
    second.hides("tidy the docs");
}

#[test]
fn a_worker_opens_into_a_view_of_its_own_from_its_row_and_from_the_list() {
    let delegate = call("agent", json!({"prompt": "Fix the typo.", "description": "typo"}));
    let (scratch, _model) =
        scripted([delegate, replace("a.txt", "teh", "the"), say("Fixed it."), say("All done.")], json!({}));
    scratch.write("a.txt", "teh end\n");
    let app = open_small(&scratch, "go");
    app.shows("All done.").shows(READY).hides("the end").click("Worker general");
    app.shows("› Fix the typo.").shows("✓ Edit a.txt").shows("1 + the end").shows("Fixed it.").hides("All done.");
    app.press(ESC).shows("All done.").enter("/workers").asks("general · typo").shows("done").press(ENTER);
    app.shows("1 + the end").hides("All done.");
}

#[test]
fn a_long_plan_is_one_text_that_scrolls_above_its_approvals() {
    let steps: String = (1..=30).map(|number| format!("{number}. Change **part {number}** of it\n")).collect();
    let plan = call("ExitPlanMode", json!({"plan": format!("# The `export` fix\n\nIt drops a row.\n\n{steps}")}));
    let (scratch, _model) = scripted([call("enter_plan_mode", json!({})), plan, say("Approved, then.")], json!({}));
    let app = open_small(&scratch, "plan");
    app.asks("It drops a row.").shows("1. Change part 1 of it").shows("Approve, and ask before each edit");
    app.press(PAGE_DOWN).press(PAGE_DOWN).press(PAGE_DOWN).shows("30. Change part 30").hides("It drops a row.");
    app.shows("Send it back").press(ENTER).shows("Approved, then.");
}
