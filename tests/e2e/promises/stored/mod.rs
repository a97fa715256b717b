//! `0.1.0/` is a config folder, a data folder and a project as that release left them, without the lock files. It
//! never changes. `docs/releasing.md` lists each stored format with its fixture.

mod home;

use agent_core::Record;
use cxagent_testkit::terminal::Terminal;
use cxagent_testkit::{call, say};
use serde_json::{Value, json};

use self::home::Home;
use crate::BYPASS;

const TIDY: &str = "5D4W2B";
const KILLED: &str = "X3PW3M";
const IN_A_WORKTREE: &str = "7CWJVD";
const WITH_A_SECRET: &str = "FZ54K9";
const GUIDED: &str = "HQNDR4";
const BEFORE_CLEARING: &str = "N68RJK";
/// Each session's id, tokens, title and state.
const SESSIONS: [[&str; 4]; 6] = [
    [TIDY, "8942", "Tidy up", "done"],
    [KILLED, "0", "A long job", "interrupted"],
    [IN_A_WORKTREE, "2713", "Work in a worktree", "done"],
    [WITH_A_SECRET, "4605", "Connect.", "done"],
    [GUIDED, "121", "Set the pool size to 9 in pool.txt", "done"],
    [BEFORE_CLEARING, "1258", "Before the statistics were cleared", "done"],
];

#[track_caller]
fn has(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in {text:?}");
}

#[test]
fn every_record_is_read_with_all_its_fields() {
    let Home { scratch, .. } = &Home::unchanged();
    for [id, ..] in SESSIONS {
        for line in scratch.read(scratch.data_folder().join(format!("sessions/{id}.jsonl"))).lines().skip(1) {
            let record: Record = serde_json::from_str(line).unwrap_or_else(|error| panic!("{error}: {line}"));
            assert_eq!(serde_json::to_value(record).unwrap(), serde_json::from_str::<Value>(line).unwrap());
        }
    }
}

#[test]
fn sessions_are_listed_and_counted_with_the_old_index_and_without_it() {
    for Home { scratch, .. } in &[Home::unchanged(), Home::moved([])] {
        let listing = scratch.run(&["--sessions", "all"]).exits(0).stdout;
        let columns = listing.lines().map(|line| line.split('\t').collect::<Vec<_>>());
        let mut rows: Vec<_> = columns.map(|row| [row[0], row[2], row[3], row[4]]).collect();
        rows.sort_by_key(|row| SESSIONS.iter().position(|session| session[0] == row[0]));
        assert_eq!(rows, SESSIONS);

        let stats = scratch.run(&["stats", "all", "--json"]).exits(0).json();
        let figures = [&stats["clearedAt"], &stats["sessions"], &stats["total"]["input"], &stats["total"]["output"]];
        assert_eq!(figures, [1798232944017_u64, 5, 16261, 120]);
    }
}

#[test]
fn every_session_resumes_with_its_history() {
    for [id, _, goal, _] in SESSIONS {
        let Home { scratch, model, .. } = &Home::moved([say("Resumed.")]);
        let log = scratch.read(scratch.data_folder().join(format!("sessions/{id}.jsonl")));
        let run = scratch.run(&[BYPASS, "--model", "m", "-r", id, "-p", "Go on."]).exits(0);
        assert!(!run.stderr.contains("unreadable"), "{}", run.stderr);
        has(&model.request(0).user_texts()[0], goal);
        let results = log.lines().filter(|line| line.contains(r#""entry":{"result":"#));
        assert_eq!(model.request(0).results().len(), results.count(), "{id}");
    }
}

#[test]
fn the_last_turn_is_undone_and_redone() {
    let Home { scratch, .. } = &Home::moved([]);
    scratch.run(&["undo", TIDY]).exits(0);
    assert_eq!([scratch.read("gone.txt"), scratch.read("kept.txt")], ["gone\n", "kept\n"]);
    assert!(!scratch.exists("made.txt"));
    scratch.run(&["undo", "--redo", TIDY]).exits(0);
    assert_eq!([scratch.read("made.txt"), scratch.read("kept.txt")], ["made\n", "kept\nmore\n"]);
    assert!(!scratch.exists("gone.txt"));
}

#[test]
fn the_newest_session_goes_on_with_the_check_that_it_owes() {
    let Home { scratch, model, .. } = &Home::moved([say("Done.")]);
    let result = scratch.run(&[BYPASS, "-c", "-p", "Go on.", "--output-format", "json"]).exits(0).json();
    assert_eq!(result["session_id"], TIDY);
    assert_eq!(result["cxagent"]["verification"], "passed");
    has(&model.request(0).text(), "Tidy up");
    has(&scratch.read(scratch.data_folder().join(format!("sessions/{TIDY}.jsonl"))), "test -f made.txt");
}

#[test]
fn a_session_knows_its_files_jobs_and_skills() {
    let Home { scratch, model, .. } = &Home::moved([
        call("write_file", json!({"path": "seen.txt", "content": "new\n"})),
        call("write_file", json!({"path": "pool.txt", "content": "new\n"})),
        call("task_output", json!({"task_id": "job-1"})),
        call("read_file", json!({"path": "../home/.claude/skills/deploy/steps.txt"})),
        say("Done."),
    ]);
    scratch.write("../home/.claude/skills/deploy/SKILL.md", "---\ndescription: Deploys\n---\nFollow steps.txt.\n");
    scratch.write("../home/.claude/skills/deploy/steps.txt", "Push, then wait.\n");
    // The stored trust lets it edit.
    scratch.run(&["--permission-mode", "accept-edits", "-r", TIDY, "-p", "Go on."]).exits(0);
    assert_eq!(scratch.read("seen.txt"), "new\n");
    assert_eq!(scratch.read("pool.txt"), "pool_size = 9\n", "this session never read it");
    has(&model.request(3).last_result(), "job-1 ended when the program last closed");
    has(&model.request(4).last_result(), "Push, then wait.");
}

#[test]
fn a_session_knows_the_names_of_its_secrets() {
    let write = call("write_file", json!({"path": "new.txt", "content": "[SECRET_DB_PASSWORD hidden]"}));
    let Home { scratch, model, .. } = &Home::moved([write, say("Done.")]);
    scratch.run(&[BYPASS, "-r", WITH_A_SECRET, "-p", "Go on."]).exits(0);
    has(&model.request(1).last_result(), "SECRET_DB_PASSWORD");
    assert!(!scratch.exists("new.txt"));
}

#[test]
fn a_session_goes_on_in_its_worktree() {
    let Home { scratch, model, .. } = &Home::moved([call("run_shell", json!({"command": "pwd"})), say("Done.")]);
    let worktree = scratch.data_folder().join("worktrees/trial-7cwjvd");
    std::fs::create_dir_all(&worktree).unwrap();
    scratch.run(&[BYPASS, "-r", IN_A_WORKTREE, "-p", "Go on."]).exits(0);
    has(&model.request(1).last_result(), worktree.to_str().unwrap());
}

#[test]
fn memories_and_an_approved_plugin_are_loaded() {
    let Home { scratch, model, .. } = &Home::moved([say("Hello.")]);
    scratch.run(&["-p", "Hello."]).exits(0);
    for text in ["- Prefers short answers", "- Tests need nextest", "Write notes in the margin."] {
        has(&model.request(0).system(), text);
    }
}

#[test]
fn the_catalog_of_an_offline_store_is_listed() {
    let Home { scratch, .. } = &Home::moved([]);
    scratch.run(&["plugin", "remove", "acme/notes", "--yes"]).exits(0);
    has(&scratch.run(&["plugin", "list"]).stdout, "MIT · Acme");
}

#[test]
fn the_app_offers_the_interrupted_run() {
    let Home { scratch, .. } = &Home::moved([]);
    Terminal::start(scratch, &[]).shows("Interrupted runs").shows("A long job");
}
