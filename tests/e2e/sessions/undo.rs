//! `cxagent undo` with the real tools.

use std::fs::File;
use std::os::unix::fs::MetadataExt;
use std::time::{Duration, SystemTime};

use cxagent_testkit::{Reply, Scratch, call, say, wait_until};
use serde_json::json;

use crate::{BYPASS, scripted};

fn shell(command: &str) -> Reply {
    call("run_shell", json!({"command": command}))
}

fn write(path: &str) -> Reply {
    call("write_file", json!({"path": path, "content": "agent\n"}))
}

/// Writes a file at a time that the file system can tell from that of the killed turn's last call.
fn write_later(scratch: &Scratch, name: &str) {
    let own = scratch.data_folder().join("undo/sessions").read_dir().unwrap().next().unwrap().unwrap().path();
    let deadline = own.join("open").metadata().unwrap().modified().unwrap();
    wait_until("the turn's deadline to pass", || {
        scratch.write(name, "mine\n");
        let file = scratch.work.join(name).metadata().unwrap();
        SystemTime::UNIX_EPOCH + Duration::new(file.ctime() as u64, file.ctime_nsec() as u32) > deadline
    });
}

#[test]
fn undo_takes_back_tools_and_commands_and_tells_the_model() {
    let script = [write("made.txt"), shell("rm gone.txt; echo more >>kept.txt"), say("Done."), say("I see.")];
    let (scratch, model) = scripted(script, json!({}));
    assert!(scratch.run(&["undo"]).exits(0).stdout.contains("nothing to undo"));
    scratch.write("gone.txt", "gone\n");
    scratch.write("kept.txt", "kept\n");
    let result = scratch.run(&[BYPASS, "-p", "tidy up", "--output-format", "json"]).exits(0).json();
    assert_eq!(result["cxagent"]["changedFiles"].as_array().unwrap().len(), 3, "{result}");
    let state = || (scratch.exists("made.txt"), scratch.exists("gone.txt"), scratch.read("kept.txt"));

    assert!(scratch.run(&["undo"]).exits(0).stdout.starts_with("Undid 3 changes of “tidy up”"));
    assert_eq!(state(), (false, true, "kept\n".into()));
    scratch.run(&["undo", "--redo", result["session_id"].as_str().unwrap()]).exits(0);
    assert_eq!(state(), (true, false, "kept\nmore\n".into()));

    scratch.write("kept.txt", "mine\n");
    for _ in 0..2 {
        assert!(scratch.run(&["undo"]).exits(1).stdout.contains("conflict"));
        assert_eq!(state(), (false, true, "mine\n".into()));
    }
    scratch.run(&["-c", "-p", "what now?"]).exits(0);
    assert!(model.request(3).text().contains("The user undid your changes to gone.txt, made.txt."));
}

#[test]
fn a_turn_that_was_killed_in_a_command_is_undone_and_later_work_stays() {
    let script = [write("made.txt"), shell("rm gone.txt; echo agent | tee a.txt b.txt; touch ../ready; sleep 600")];
    let (scratch, _model) = scripted(script, json!({}));
    ["gone.txt", "a.txt", "b.txt"].into_iter().for_each(|name| scratch.write(name, "old\n"));
    let running = scratch.start(&[BYPASS, "-p", "go"]);
    wait_until("the command", || scratch.exists("../ready"));
    scratch.run(&["undo"]).exits(2).says("is open in another cxagent");
    let own = scratch.data_folder().join("undo/sessions").read_dir().unwrap().next().unwrap().unwrap().path();
    let changed = SystemTime::now();
    wait_until("a heartbeat", || own.join("open").metadata().unwrap().modified().unwrap() > changed);
    running.kill();
    write_later(&scratch, "b.txt");
    write_later(&scratch, "later.txt");

    assert!(scratch.run(&["undo"]).exits(1).stdout.contains("changed since the turn was interrupted"));
    let contents = ["gone.txt", "a.txt", "b.txt", "later.txt"].map(|name| scratch.read(name));
    assert_eq!(
        (contents, scratch.exists("made.txt")),
        (["old\n", "old\n", "mine\n", "mine\n"].map(String::from), false)
    );
}

#[test]
fn a_resume_closes_the_killed_turn_so_that_each_turn_is_undone_alone() {
    let (scratch, model) =
        scripted([shell("touch one"), say("…").stalled(), shell("touch two"), say("Done.")], json!({}));
    let running = scratch.start(&[BYPASS, "-p", "first"]);
    model.request(1);
    running.kill();
    write_later(&scratch, "later.txt");
    scratch.run(&[BYPASS, "-c", "-p", "second"]).exits(0);

    for expected in [[true, false, true], [false, false, true]] {
        scratch.run(&["undo"]).exits(0);
        assert_eq!(["one", "two", "later.txt"].map(|name| scratch.exists(name)), expected);
    }
}

#[test]
fn looking_costs_nothing_and_output_that_is_saved_in_the_project_is_no_change() {
    let script =
        [call("read_file", json!({"path": "a"})), shell("ls -l"), say("Seen."), shell("touch b"), say("Done.")];
    let (scratch, _model) = scripted(script, json!({}));
    scratch.write("a", "a\n");
    scratch.run(&["--trust", "-p", "look"]).exits(0);
    assert!(!scratch.data_folder().join("undo").exists());

    let progress = File::create(scratch.work.join("progress.txt")).unwrap();
    assert!(scratch.command(&[BYPASS, "--verbose", "-p", "touch"]).stderr(progress).output().unwrap().status.success());
    assert!(scratch.run(&["undo"]).exits(0).stdout.starts_with("Undid 1 change"));
}

#[test]
fn the_home_folder_gets_no_snapshot() {
    let (mut scratch, _model) = scripted([shell("touch made"), say("Done.")], json!({}));
    scratch.work = scratch.home.clone();
    scratch.write(".ssh/id", "private key\n");
    scratch.run(&[BYPASS, "-p", "go"]).exits(0).says("No snapshot was taken: the working folder is your home folder");
    assert!(scratch.exists("made") && !scratch.data_folder().join("undo/objects").exists());
}
