//! The server's life: its start, its key, its window, its sharing and its end.

use std::sync::{Arc, OnceLock};

use cxagent_testkit::terminal::{Terminal, keys::*};
use cxagent_testkit::{Model, call, is_alive, say, wait_until};
use serde_json::json;

use super::stand_in::Run;
use super::{ANSWER, Machine, weights};
use crate::BYPASS;

const OWN: [&str; 2] = ["--model", "own.gguf"];

#[test]
fn a_file_is_served_on_loopback_with_a_key_that_nothing_else_sees() {
    let mut machine = Machine::with_model(Model::new([call("run_shell", json!({"command": "env"})), say(ANSWER)]));
    machine.scratch.set_env("OPENAI_API_KEY", "sk-of-another-provider");
    machine.scratch.set_env("HF_TOKEN", "hf_of_the_user");
    let done = machine.go(&[BYPASS, "--model", "own.gguf"]).exits(0).says("Loading own with a window of");
    assert_eq!(done.stdout.trim(), ANSWER);
    assert_eq!(machine.model.request(0).user_texts(), ["say hello"]);

    let run = machine.llama.run(0);
    assert_eq!(run.value_of("--model"), machine.scratch.work.join("own.gguf").to_str().unwrap());
    assert_eq!((run.value_of("--host"), run.key.len()), ("127.0.0.1", 32));
    assert!(run.arguments.contains(&"--jinja".into()));
    let in_commands = machine.model.request(1).last_result();
    assert!(in_commands.contains("HOME="), "{in_commands}");
    assert!([run.arguments.concat(), run.environment.clone(), in_commands].iter().all(|text| !text.contains(&run.key)));
    assert!(!run.environment.contains("another-provider") && !run.environment.contains("hf_of"));
    assert!(!machine.scratch.exists(run.value_of("--api-key-file")));
    assert!(!is_alive(run.pid));
    assert!(machine.hub.requests().is_empty());
}

#[test]
fn the_window_fits_the_memory_and_too_little_is_said_before_a_start() {
    let machine = Machine::new();
    let configure = |mut keys: serde_json::Value| {
        keys["model"] = "own.gguf".into();
        machine.configure(keys);
    };
    configure(json!({"memoryGb": 0.72}));
    machine.go(&[]).exits(1).says("own with a window of 4,096 tokens needs about 769 MB of memory").says("720 MB");
    configure(json!({"memoryGb": 1, "contextWindow": 30_000}));
    machine.go(&[]).exits(1).says("a window of 30,000 tokens needs about 1.2 GB");
    assert!(machine.llama.runs().is_empty());

    for (keys, tokens) in [
        (json!({"memoryGb": 64}), "32768"),
        (json!({"memoryGb": 0.9}), "11264"),
        (json!({"memoryGb": 2, "contextWindow": 10_000, "maxConcurrentAgents": 3, "serverArgs": ["-t", "1"]}), "30000"),
    ] {
        configure(keys);
        machine.scratch.run(&["-p", "say hello"]).exits(0);
        assert_eq!(machine.llama.runs().last().unwrap().value_of("--ctx-size"), tokens);
    }
    assert_eq!(["--parallel", "-t"].map(|flag| machine.llama.run(2).value_of(flag).to_owned()), ["3", "1"]);
}

#[test]
fn what_cannot_be_served_is_named_with_the_way_out() {
    let machine = Machine::new();
    machine.scratch.write("page.gguf", "<html>Please sign in</html>");
    machine.scratch.write("big-00001-of-00002.gguf", weights());
    machine.go(&["--model", "absent.gguf"]).exits(1).says("There is no file").says("absent.gguf");
    machine.go(&["--model", "page.gguf"]).exits(1).says("it is not a GGUF file");
    machine.go(&["--model", "big-00001-of-00002.gguf"]).exits(1).says("big-00002-of-00002.gguf");
    machine.go(&["--model", "qwen3.5-4"]).exits(2).says("Did you mean qwen3.5-4b?");
    machine.go(&["--mock"]).exits(2).says("--mock");
    machine.configure(json!({"baseUrl": machine.model.url()}));
    machine.go(&[]).exits(2).says("baseUrl").says("openai-compatible");
    machine.configure(json!({"server": "~/absent"}));
    machine.go(&OWN).exits(1).says("There is no program");
    machine.configure(json!({"kind": "openai-compatible", "server": machine.model.url()}));
    machine.go(&[]).exits(2).says("A server's address goes in");
    machine.configure(json!({"server": "./llama-server"}));
    machine.go(&[]).exits(2).says("whole path");

    let failing = machine.program("old", "echo starting; echo 'error: unknown model architecture' >&2; exit 3");
    machine.configure(json!({"server": failing}));
    machine.go(&OWN).exits(1).says("exit code 3").says("unknown model architecture").says("update");
    assert!(machine.llama.runs().is_empty() && machine.hub.requests().is_empty());
}

#[test]
fn a_port_that_was_taken_meanwhile_is_given_up_for_another() {
    let machine = Machine::new();
    let mark = machine.scratch.root.join("tried");
    let once =
        format!("[ -e {0} ] || {{ : >{0}; echo \"couldn't bind HTTP server socket\"; exit 1; }}", mark.display());
    machine.program("bin/llama-server", &format!("{once}\n{}", machine.llama.script()));
    machine.go(&OWN).exits(0);
    assert!(mark.exists());
}

#[test]
fn workers_share_the_server_whether_they_name_its_provider_or_not() {
    let delegate = |kind| call("agent", json!({"type": kind, "prompt": "look"}));
    let machine =
        Machine::with_model(Model::new([delegate("explore"), say("a"), delegate("named"), say("b"), say(ANSWER)]));
    let config = json!({
        "providers": {"mine": {"kind": "local", "model": "own.gguf"}},
        "agents": {"named": {"briefing": "Look.", "description": "Looks", "provider": "mine"}},
    });
    machine.scratch.write(machine.scratch.config_folder().join("config.json"), config.to_string());
    assert_eq!(machine.go(&[BYPASS]).exits(0).stdout.trim(), ANSWER);
    assert_eq!((machine.real_requests(), machine.llama.runs().len()), (5, 1));
}

#[test]
fn workers_of_a_hosted_model_load_their_local_one_once() {
    let delegate = || call("agent", json!({"type": "named", "prompt": "look"}));
    let (machine, hosted) = (Machine::new(), Model::new([delegate(), say("First."), delegate(), say("Second.")]));
    let agents = json!({"named": {"briefing": "Look.", "description": "Looks", "provider": "local:own.gguf"}});
    machine.scratch.configure(&hosted, json!({"agents": agents}));
    let app = Terminal::start(&machine.scratch, &["--trust", "one"]);
    app.shows("First.").enter("two").shows("Second.");
    assert_eq!((machine.real_requests(), machine.llama.runs().len()), (2, 1));
}

#[test]
fn it_runs_on_through_a_new_session_starts_again_when_it_has_died_and_ends_with_the_app() {
    let machine = Machine::with_model(Model::new(["First.", "Second.", "Third."].map(say)));
    let mut app = Terminal::start(&machine.scratch, &["--trust", "--model", "own.gguf", "--local", "one"]);
    app.shows("First.").shows("/32,768").enter("/new").hides("First.").enter("two").shows("Second.");
    assert_eq!(machine.llama.runs().len(), 1);

    let first = machine.llama.run(0);
    first.kill();
    wait_until("it to be reaped", || !machine.scratch.exists(format!("/proc/{}", first.pid)));
    app.enter("three").shows("Third.").press(CTRL_Q);
    assert_eq!(app.finish(), 0);
    assert_ne!(machine.llama.run(1).key, first.key);
    wait_until("the server to end", || !is_alive(machine.llama.run(1).pid));
}

#[test]
fn processes_share_one_server_which_ends_with_the_last_of_them() {
    let machine = Machine::with_model(Model::answering(|request| match request.user_texts()[0].as_str() {
        "wait" => say("Half of").stalled(),
        _ => say(ANSWER),
    }));
    machine.llama.set_loading(true);
    let start = || machine.scratch.start(&["--local", "--model", "own.gguf", "-p", "wait"]);
    let (first, run, second) = (start(), machine.llama.run(0), start());
    wait_until("the second to wait", || second.stderr().contains("Waiting for another program"));
    machine.llama.set_loading(false);
    machine.model.request(1);
    first.kill();
    assert_eq!(machine.go(&OWN).exits(0).stdout.trim(), ANSWER);
    assert!(is_alive(run.pid) && machine.llama.runs().len() == 1);
    second.kill();
    wait_until("the server to end", || !is_alive(run.pid));
}

#[test]
fn a_server_that_ignores_the_request_to_end_is_killed() {
    let machine = Machine::new();
    machine.program("bin/llama-server", &format!("trap '' TERM\n{}", machine.llama.script()));
    machine.go(&OWN).exits(0);
    wait_until("the server to end", || !is_alive(machine.llama.run(0).pid));
}

#[test]
fn the_doctor_starts_a_local_model_that_is_here_and_fetches_none() {
    let machine = Machine::new();
    machine.configure(json!({"model": "own.gguf", "contextWindow": 20_000}));
    let report = machine.scratch.run(&["doctor"]).stdout;
    assert!(report.contains("reachable, local") && report.contains("20,000 tokens"), "{report}");
    machine.configure(json!({"memoryGb": 3}));
    let report = machine.scratch.run(&["doctor"]).exits(1).stdout;
    assert!(report.contains("Run cxagent --model mine") && machine.hub.requests().is_empty(), "{report}");
}

#[test]
fn a_small_local_model_is_guided_unless_its_entry_says_not() {
    let machine = Machine::new();
    machine.scratch.write("small.gguf", weights());
    for (keys, is_guided) in [
        (json!({"model": "small.gguf"}), true),
        (json!({"model": "small.gguf", "guided": false}), false),
        (json!({"model": "own.gguf"}), false),
    ] {
        machine.configure(keys.clone());
        machine.go(&[]);
        assert_eq!(machine.model.requests().last().unwrap().body["tools"].is_null(), is_guided, "{keys}");
    }
}

#[test]
fn a_request_during_which_it_dies_is_made_again() {
    let victim = Arc::new(OnceLock::<Run>::new());
    let known = victim.clone();
    let machine = Machine::with_model(Model::answering(move |request| {
        let run = known.wait();
        if request.http.header("authorization").unwrap().ends_with(&run.key) {
            run.kill();
            return say("Half of").stalled();
        }
        say(ANSWER)
    }));
    let running = machine.scratch.start(&["--local", "--model", "own.gguf", "-p", "say hello"]);
    victim.set(machine.llama.run(0)).unwrap();
    assert_eq!(running.finish().exits(0).says("may have run out of memory").stdout.trim(), ANSWER);
    assert_eq!(machine.llama.runs().len(), 2);
}

#[test]
fn a_signal_or_a_kill_during_the_load_ends_the_server() {
    let machine = Machine::new();
    machine.llama.set_loading(true);
    for (index, (signal, code)) in [(2, 130), (15, 143), (9, -9)].into_iter().enumerate() {
        let running = machine.scratch.start(&["--local", "--model", "own.gguf", "-p", "say hello"]);
        let run = machine.llama.run(index);
        running.signal(signal);
        running.finish().exits(code);
        wait_until("the server to end", || !is_alive(run.pid));
    }
}

#[test]
fn escape_stops_the_load_and_gives_the_goal_back() {
    let machine = Machine::new();
    machine.llama.set_loading(true);
    let app = Terminal::start(&machine.scratch, &["--trust", "--model", "own.gguf", "--local", "say hello"]);
    for index in 0..2 {
        let run = machine.llama.run(index);
        app.shows("Loading own").press(ESC).hides("Loading own");
        wait_until("the server to end", || !is_alive(run.pid));
        app.wait("the goal in the composer", |app| {
            app.text().lines().rev().take(3).any(|line| line.contains("say hello"))
        });
        machine.llama.set_loading(index == 0);
        app.press(ENTER);
    }
    app.shows(ANSWER);
    assert_eq!(machine.model.request(0).user_texts(), ["say hello"]);
}

#[test]
fn a_session_goes_on_with_its_local_model_even_if_another_is_the_default() {
    let (machine, hosted) = (Machine::new(), Model::new([]));
    let config = json!({"providers": {"local": hosted.provider()}});
    machine.scratch.write(machine.scratch.config_folder().join("config.json"), config.to_string());
    machine.go(&OWN).exits(0);
    machine.scratch.run(&["-c", "-p", "again"]).exits(0);
    machine.scratch.run(&["--model", "own.gguf", "-p", "without the flag"]).exits(0);
    assert_eq!((machine.llama.runs().len(), hosted.requests().len()), (3, 0));
}
