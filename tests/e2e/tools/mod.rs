//! The built-in tools, through the binary and its real gate.

mod code;
mod real_work;

use cxagent_testkit::{Scratch, call, is_alive, say, wait_for, wait_until};
use serde_json::json;

use crate::{BYPASS, scripted};

fn process_ids(scratch: &Scratch) -> Vec<u32> {
    let ids = wait_for("the process ids", || scratch.exists("ids").then(|| scratch.read("ids")));
    ids.split_whitespace().map(|id| id.parse().unwrap()).collect()
}

#[test]
fn a_goal_is_searched_read_edited_and_checked() {
    let (scratch, model) = scripted(
        [
            call("grep", json!({"pattern": "helo"})),
            call("read_file", json!({"path": "greet.sh"})),
            call("replace_in_file", json!({"path": "greet.sh", "old_string": "helo\n", "new_string": "hello\n"})),
            call("run_shell", json!({"command": "sh greet.sh"})),
            say("Fixed."),
        ],
        json!({}),
    );
    scratch.write("greet.sh", "# greets\r\necho helo\r\n");
    let result = scratch.run(&["-p", "Fix the typo.", BYPASS, "--output-format", "json"]).exits(0).json();
    let results = ["greet.sh:2:echo helo\n", "# greets\necho helo\n", "Edited greet.sh (1 replacement).", "hello\n"];
    assert_eq!(model.request(4).results(), results);
    assert_eq!(scratch.read("greet.sh"), "# greets\r\necho hello\r\n");
    assert_eq!(result["cxagent"]["changedFiles"].as_array().unwrap().len(), 1);
}

#[test]
fn a_save_between_two_runs_is_not_overwritten() {
    let write = |path| call("write_file", json!({"path": path, "content": "from the model"}));
    let (scratch, _model) = scripted([say("Seen."), write("kept"), write("saved"), say("Done.")], json!({}));
    scratch.write("kept", "first");
    scratch.write("saved", "first");
    scratch.run(&["-p", "Look at @kept and @saved.", BYPASS]).exits(0);
    scratch.write("saved", "from the user");
    scratch.run(&["-c", "-p", "Rewrite both.", BYPASS]).exits(0);
    assert_eq!([scratch.read("kept"), scratch.read("saved")], ["from the model", "from the user"]);
}

#[test]
fn no_tool_or_mention_shows_a_denied_file() {
    let (scratch, model) = scripted(
        [
            call("grep", json!({"pattern": "password"})),
            call("grep", json!({"pattern": "password", "path": "link"})),
            call("replace_in_file", json!({"path": "link", "old_string": "password = x", "new_string": ""})),
            say("Done."),
        ],
        json!({"permissions": {"deny": ["read_file(**/private.txt)"]}}),
    );
    scratch.write("private.txt", "password = swordfish\n");
    std::os::unix::fs::symlink("private.txt", scratch.work.join("link")).unwrap();
    scratch.run(&["-p", "See @private.txt and @link", BYPASS]).exits(0);
    let request = model.request(3);
    assert!(request.results()[0].contains("withheld") && !request.text().contains("swordfish"), "{}", request.text());
}

#[test]
fn spilled_output_can_be_read_without_a_question() {
    let model = cxagent_testkit::Model::answering(|request| match request.results().as_slice() {
        [] => call("run_shell", json!({"command": "seq 100000"})),
        [output] => {
            let path = output.split_once(" is in ").unwrap().1.split_once(" …]").unwrap().0;
            call("read_file", json!({"path": path, "offset": 50_000, "limit": 1}))
        }
        _ => say(request.last_result()),
    });
    let scratch = crate::scratch();
    scratch.configure(&model, json!({}));
    let run = scratch.run(&["-p", "Count.", "--trust", "--allowedTools", "run_shell"]).exits(0);
    assert!(run.stdout.starts_with("50000\n"), "{}", run.stdout);
}

#[test]
fn no_process_outlives_the_program_however_it_ends() {
    const FAMILY: &str = "trap '' TERM; sleep 300 & a=$!; set -m; sleep 300 & echo $a $! $$ >new; mv new ids";
    for signal in [None, Some(2), Some(15), Some(9)] {
        let command = if signal.is_some() { format!("{FAMILY}; wait") } else { FAMILY.into() };
        let (scratch, _model) = scripted([call("run_shell", json!({"command": command})), say("Done.")], json!({}));
        let running = scratch.start(&["-p", "Run it.", BYPASS]);
        let ids = process_ids(&scratch);
        signal.inspect(|number| running.signal(*number));
        running.finish();
        wait_until("the processes to end", || !ids.iter().copied().any(is_alive));
    }
}

#[test]
fn a_parameter_from_another_agent_is_not_dropped_where_that_would_do_harm() {
    let (scratch, model) = scripted(
        [
            call("read_file", json!({"path": "log.txt"})),
            call("write_file", json!({"path": "log.txt", "content": "second\n", "append": true})),
            call("run_shell", json!({"command": "rm log.txt", "workdir": "old logs"})),
            call("functions.run_shell:3", json!({"command": "echo here", "cwd": "."})),
            say("done"),
        ],
        json!({}),
    );
    scratch.write("log.txt", "first\n");
    scratch.run(&[BYPASS, "-p", "go"]).exits(0);

    let results = model.request(4).results();
    assert!(results[1].contains("cannot append") && results[2].contains("old logs is none"), "{results:?}");
    assert_eq!((results[3].as_str(), scratch.read("log.txt").as_str()), ("here\n", "first\n"));
}
