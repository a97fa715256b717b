//! While the user types, a server that we started gets what is known of the next request.

use cxagent_testkit::http::Response;
use cxagent_testkit::terminal::{Terminal, keys};
use cxagent_testkit::{Model, Request, say, wait_for};
use serde_json::json;

use super::{ANSWER, Machine};

/// The first warm-up that has `text`.
fn warm_up_with(machine: &Machine, text: &str) -> Request {
    let fits = |request: &Request| request.is_a_warm_up() && request.text().contains(text);
    wait_for(&format!("a warm-up with {text}"), || machine.model.requests().into_iter().find(fits))
}

/// The last real request begins with all of `warm_up` but its stand-in for the user's message.
#[track_caller]
fn assert_was_useful(machine: &Machine, warm_up: &Request) {
    let real = machine.model.requests().into_iter().rfind(|request| !request.is_a_warm_up()).unwrap();
    let known = &warm_up.history()[..warm_up.history().len() - 1];
    assert_eq!((&real.body["tools"], &real.history()[..known.len()]), (&warm_up.body["tools"], known));
}

fn start(machine: &Machine, flags: &[&str]) -> Terminal {
    Terminal::start(&machine.scratch, &[&["--trust", "--local"], flags].concat())
}

#[test]
fn at_the_start_on_resume_after_a_compaction_and_after_a_change_of_model() {
    let machine = Machine::with_model(Model::answering(|request| {
        say(if request.text().contains("[cxagent] Summarise") { "The gist." } else { ANSWER })
    }));
    machine.configure(json!({"model": "own.gguf"}));
    let mut app = start(&machine, &[]);
    let first = warm_up_with(&machine, "");
    app.enter("one").shows(ANSWER);
    assert_was_useful(&machine, &first);
    app.press(keys::CTRL_Q);
    app.finish();

    machine.scratch.write("AGENTS.md", "A rule since then.");
    let app = start(&machine, &["-c"]);
    let resumed = warm_up_with(&machine, "A rule since then.");
    assert!(resumed.text().contains(ANSWER));
    app.enter("two").wait("a second answer", |app| app.text().matches(ANSWER).count() == 2);
    assert_was_useful(&machine, &resumed);

    app.enter("/compact");
    warm_up_with(&machine, "The gist.");
    machine.scratch.write("other.gguf", super::weights());
    app.enter("/model other.gguf");
    assert!(warm_up_with(&machine, "\"model\":\"other\"").text().contains("The gist."));
}

#[test]
fn a_nearly_full_context_is_compacted_before_the_next_message() {
    let machine = Machine::with_model(Model::answering(|request| match request.user_texts().last() {
        Some(text) if text.contains("[cxagent] Summarise") => say("The gist."),
        Some(text) if text.starts_with("one") => {
            let choice = json!({"message": {"content": "Nearly full."}, "finish_reason": "stop"});
            Response::json(200, &json!({"choices": [choice], "usage": {"prompt_tokens": 8200}})).into()
        }
        _ => say(ANSWER),
    }));
    machine.configure(json!({"model": "own.gguf", "contextWindow": 11_000}));
    let app = start(&machine, &[]);
    app.shows("own").enter(&"zero ".repeat(100)).shows(ANSWER).enter(&"one ".repeat(200)).shows("Nearly full.");
    warm_up_with(&machine, "The gist.");
    app.hides("Summarising");
}

#[test]
fn neither_with_the_key_off_nor_with_nobody_typing() {
    let machine = Machine::new();
    machine.go(&["--model", "own.gguf"]).exits(0);
    machine.configure(json!({"model": "own.gguf", "warmUp": false}));
    let app = start(&machine, &[]);
    app.shows("own")
        .enter("one")
        .shows(ANSWER)
        .enter("two")
        .wait("two answers", |it| it.text().matches(ANSWER).count() == 2);
    assert!(!machine.model.requests().iter().any(Request::is_a_warm_up));
}
