use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use cxagent_testkit::{Model, Reply, call, say, together, wait_until};
use serde_json::json;

use super::{delegate, go, opening, requests_of, scripts};
use crate::{BYPASS, scratch};

#[test]
fn a_worker_has_its_own_context_and_tools_and_is_accounted_for() {
    let read = call("read_file", json!({"path": "a.txt"}));
    let (scratch, model) = scripts(
        vec![
            ("go", vec![delegate("explore", "look"), say("done"), say("again")]),
            ("look", vec![read, say("It says hi.")]),
        ],
        json!({}),
    );
    scratch.write("a.txt", "only the worker sees this");
    let result = go(&scratch, &["--trust"]);

    let (main, worker) = (requests_of(&model, "go"), requests_of(&model, "look"));
    assert_eq!(worker[0].tools(), ["read_file", "glob", "grep", "find_code", "run_shell"]);
    assert!(worker[1].last_result().contains("only the worker") && !main[1].text().contains("only the worker"));
    assert_eq!(main[1].last_result(), "It says hi.");
    assert_eq!(
        result["cxagent"]["workers"],
        json!([{"id": "w1", "kind": "explore", "harness": "cxagent", "model": "scripted", "title": "look", "state": "done", "reply": "It says hi."}])
    );
    let tokens =
        |requests: &[cxagent_testkit::Request]| requests.iter().map(|it| it.http.body.len() / 4 + 10).sum::<usize>();
    assert_eq!(result["cxagent"]["tokens"], json!({"agent": tokens(&main), "workers": tokens(&worker)}));
    assert!(scratch.run(&["export", result["session_id"].as_str().unwrap()]).stdout.contains("a.txt"));
    go(&scratch, &["--trust", "-c"]);
    assert!(requests_of(&model, "go")[2].extends(&main[1]));
}

#[test]
fn an_explore_worker_runs_only_commands_that_read_whatever_the_mode() {
    let shell = |command: &str| call("run_shell", json!({"command": command}));
    let patch = shell("apply_patch <<EOF\n*** Begin Patch\n*** Add File: b\n+b\n*** End Patch\nEOF");
    let look = vec![shell("wc -l a.txt"), shell("touch b"), shell("echo b > b"), patch, say("Two lines.")];
    let (scratch, model) =
        scripts(vec![("go", vec![delegate("explore", "look"), say("done")]), ("look", look)], json!({}));
    scratch.write("a.txt", "1\n2\n");
    go(&scratch, &[BYPASS]);
    let results = requests_of(&model, "look").pop().unwrap().results();
    assert_eq!(results[0].trim(), "2 a.txt");
    assert!(results[1..3].iter().all(|result| result.contains("only run commands that read")), "{results:?}");
    assert!(!scratch.exists("b"));
}

#[test]
fn a_finished_worker_goes_on_with_its_context_also_in_a_later_run() {
    let resume = |worker: &str, prompt: &str| call("agent", json!({"resume": worker, "prompt": prompt}));
    let first = call("agent", json!({"type": "explore", "prompt": "look", "description": "Find the word"}));
    let main = vec![
        first,
        resume("find the word", "Spell it."),
        say("done"),
        resume("w1", "Count it."),
        resume("w9", "No."),
        say("done"),
    ];
    let look = vec![call("read_file", json!({"path": "a.txt"})), say("Found."), say("Spelt."), say("Counted.")];
    let (scratch, model) = scripts(vec![("go", main), ("look", look)], json!({}));
    scratch.write("a.txt", "swordfish");
    go(&scratch, &["--trust"]);
    go(&scratch, &["--trust", "-c"]);
    let worker = requests_of(&model, "look");
    assert!(worker[2].extends(&worker[1]) && worker[3].extends(&worker[2]));
    assert_eq!(worker[3].user_texts(), ["look", "Spell it.", "Count it."]);
    let results = requests_of(&model, "go").pop().unwrap().results();
    assert_eq!(results[..3], ["Found.", "Spelt.", "Counted."]);
    assert!(
        results[3].contains("no worker 'w9' to resume") && results[3].contains("w1 (Find the word)"),
        "{results:?}"
    );
}

/// Runs four workers of two steps each, and gives the most that were under way at once.
fn most_at_once(cap: usize) -> usize {
    let [under_way, most] = [(); 2].map(|()| Arc::new(AtomicUsize::new(0)));
    let highest = most.clone();
    let model = Model::answering(move |request| match (opening(request).as_str(), request.results().len()) {
        ("go", 0) => together((0..4).map(|n| delegate("general", &format!("part {n}")))),
        ("go", _) => say("done"),
        (_, 0) => {
            most.fetch_max(under_way.fetch_add(1, SeqCst) + 1, SeqCst);
            wait_until("the other workers", || most.load(SeqCst) >= cap);
            call("glob", json!({"pattern": "*"}))
        }
        (part, _) => {
            under_way.fetch_sub(1, SeqCst);
            say(part)
        }
    });
    let (scratch, mut provider) = (scratch(), model.provider());
    provider["maxConcurrentAgents"] = cap.into();
    scratch.configure(&model, json!({"providers": {"m": provider}}));
    go(&scratch, &["--trust"]);
    assert_eq!(requests_of(&model, "go")[1].results(), ["part 0", "part 1", "part 2", "part 3"]);
    highest.load(SeqCst)
}

#[test]
fn workers_run_at_once_up_to_the_endpoints_cap() {
    assert_eq!([1, 2, 4].map(most_at_once), [1, 2, 4]);
}

#[test]
fn workers_cannot_delegate_and_single_mode_has_no_workers() {
    let tries = vec![delegate("general", "deeper"), call("use_tool", json!({"name": "agent_output"})), say("no")];
    let (scratch, model) =
        scripts(vec![("go", vec![delegate("greedy", "try"), say("done")]), ("try", tries)], json!({}));
    scratch.write(".cxagent/agents/greedy.md", "---\ntools: agent, Task, agent_output, grep\n---\nTry.");
    go(&scratch, &[BYPASS]);

    let last = requests_of(&model, "try").pop().unwrap();
    assert_eq!(last.tools(), ["grep", "find_code"]);
    assert!(last.results().iter().all(|result| result.starts_with("You have no tool named")));
    go(&scratch, &["--mode", "single"]);
    let single = model.requests().pop().unwrap();
    assert!(!single.tools().contains(&"agent".into()) && !single.text().contains("agent_output"));
}

#[test]
fn a_worker_is_held_to_the_sessions_gate_and_to_plan_mode() {
    for flags in [["--trust", "--permission-mode=always-ask"], ["--trust", "--permission-mode=plan"]] {
        let write = call("write_file", json!({"path": "a.txt", "content": "x"}));
        let (scratch, _model) = scripts(
            vec![("go", vec![delegate("general", "write"), say("done")]), ("write", vec![write, say("no")])],
            json!({}),
        );
        assert_eq!(go(&scratch, &flags)["permission_denials"][0]["tool_name"], "write_file");
        assert!(!scratch.exists("a.txt"));
    }
}

#[test]
fn a_worker_that_fails_or_hits_its_cap_returns_what_it_has() {
    let looking = |n: u8| Reply { text: format!("So far: {n}"), ..call("glob", json!({"pattern": format!("{n}")})) };
    let main = vec![together([delegate("brief", "capped"), delegate("explore", "broken")]), say("done")];
    let (scratch, model) = scripts(
        vec![
            ("go", main),
            ("capped", (1..9).map(looking).collect()),
            ("broken", vec![looking(1), Reply::error(400, "out of cheese")]),
        ],
        json!({"agents": {"brief": {"briefing": "Be brief.", "maxTurns": 2}}}),
    );
    let result = go(&scratch, &["--trust"]);

    let results = requests_of(&model, "go")[1].results();
    assert!(results[0].contains("limit of 2 steps") && results[0].ends_with("So far: 2"), "{results:?}");
    assert!(results[1].contains("out of cheese") && results[1].ends_with("So far: 1"), "{results:?}");
    assert!(requests_of(&model, "capped")[1].text().contains("This is your last step"));
    assert_eq!([0, 1].map(|index| result["cxagent"]["workers"][index]["state"].clone()), ["capped", "failed"]);
}

#[test]
fn a_signal_stops_a_foreground_worker() {
    let (scratch, model) =
        scripts(vec![("go", vec![delegate("general", "slow")]), ("slow", vec![say("Half").stalled()])], json!({}));
    let running = scratch.start(&["-p", "go", "--output-format", "json"]);
    model.request(1);
    running.signal(2);
    assert_eq!(running.finish().exits(130).json()["cxagent"]["workers"][0]["state"], "stopped");
}

#[test]
fn background_workers_can_be_watched_awaited_and_killed_and_leave_a_note() {
    let detach = |prompt| call("agent", json!({"prompt": prompt, "background": true}));
    let output = |id, action| call("agent_output", json!({"agent_id": id, "action": action}));
    let shell = |command| call("run_shell", json!({"command": command}));
    let main = vec![
        together([detach("held"), detach("endless"), detach("quick")]),
        output("w1", "status"),
        together([
            shell("touch release"),
            output("w1", "wait"),
            output("w3", "wait"),
            output("w2", "kill"),
            output("w9", "wait"),
        ]),
        say("done"),
    ];
    let held = vec![shell("until [ -e release ]; do sleep 0.01; done"), say("Released.")];
    let (scratch, model) = scripts(
        vec![("go", main), ("held", held), ("endless", vec![say("").stalled()]), ("quick", vec![say("Quick.")])],
        json!({}),
    );
    let result = go(&scratch, &[BYPASS]);

    let results = requests_of(&model, "go").pop().unwrap().results();
    assert!(results[0].contains("agent_id: w1") && results[3].starts_with("w1 is running"), "{results:?}");
    assert!(results[5].ends_with("Released.") && results[6].ends_with("Quick."), "{results:?}");
    assert!(results[7].contains("Stopped") && results[8].ends_with("w1, w2, w3."), "{results:?}");
    assert_eq!(result["cxagent"]["workers"][1]["state"], "stopped");
}

#[test]
fn a_background_worker_that_nobody_waits_for_leaves_a_note() {
    let model = Model::answering(|request| match opening(request).as_str() {
        "quick" => say("Found it."),
        _ if request.text().contains("Found it.") => say("done"),
        _ if request.results().is_empty() => call("agent", json!({"prompt": "quick", "background": true})),
        _ => call("run_shell", json!({"command": "sleep 0.05"})),
    });
    let scratch = scratch();
    scratch.configure(&model, json!({}));
    go(&scratch, &[BYPASS]);

    let note = model.requests().pop().unwrap().user_texts().pop().unwrap();
    assert_eq!(note, "[cxagent] The background worker w1 (quick) has ended.\nFound it.");
}

#[test]
fn a_headless_run_waits_for_its_background_workers_and_lets_the_model_use_their_reports() {
    let main = vec![call("agent", json!({"prompt": "slow", "background": true})), say("Started."), say("It is 42.")];
    let slow = vec![
        call("run_shell", json!({"command": "until grep -rqs 'Started[.]' \"$LOGS\"; do sleep 0.01; done"})),
        say("42"),
    ];
    let (mut scratch, model) = scripts(vec![("go", main), ("slow", slow)], json!({}));
    let logs = scratch.data_folder().join("sessions");
    scratch.set_env("LOGS", logs.to_str().unwrap());
    let result = go(&scratch, &[BYPASS]);

    assert_eq!((&result["result"], &result["cxagent"]["workers"][0]["state"]), (&json!("It is 42."), &json!("done")));
    assert!(requests_of(&model, "go").pop().unwrap().user_texts().concat().contains("has ended.\n42"));
}
