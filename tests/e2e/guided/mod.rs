//! Guided work, with a script in the small model's place. Its server takes no prefill, and gives no probabilities.

mod asking;
mod changing;
mod fixing;
mod in_the_app;
mod understanding;

use std::collections::VecDeque;
use std::sync::Mutex;

use cxagent_testkit::{Model, Reply, Request, Scratch, say};
use serde_json::{Value, json};

use crate::{BYPASS, scratch};

fn is_about_meaning(request: &Request) -> bool {
    request.user_texts().last().is_some_and(|text| text.contains("Go on from \"You want me to\" "))
}

/// A model that takes every request for a wish to `verb`.
fn guided(verb: &'static str, script: impl IntoIterator<Item = Reply>, files: &[(&str, &str)]) -> (Scratch, Model) {
    reading_as(move |_, _| verb, script, files)
}

/// `meaning` gets a request or a clause of it, and whether the question has examples. All else is in the script.
fn reading_as(
    meaning: impl Fn(&str, bool) -> &'static str + Send + Sync + 'static,
    script: impl IntoIterator<Item = Reply>,
    files: &[(&str, &str)],
) -> (Scratch, Model) {
    let script = Mutex::new(VecDeque::from_iter(script));
    let model = Model::answering(move |request| {
        let texts = request.user_texts();
        match texts.last().and_then(|text| text.split_once("\n\nGo on from")).filter(|_| is_about_meaning(request)) {
            Some((text, _)) => say(format!("You want me to {} it.", meaning(text, texts.len() > 1))),
            None => script.lock().unwrap().pop_front().unwrap_or(Reply::error(400, "The script has ended.")),
        }
    });
    let (scratch, mut provider) = (scratch(), model.provider());
    provider["guided"] = true.into();
    scratch.configure(&model, json!({"providers": {"m": provider}}));
    files.iter().for_each(|(path, text)| scratch.write(path, text));
    (scratch, model)
}

fn block(code: &str) -> Reply {
    say(format!("Sure:\n```text\n{code}```\nI also ran all tests."))
}

#[track_caller]
fn result(scratch: &Scratch, goal: &str, more: &[&str]) -> Value {
    scratch.run(&[&[BYPASS, "--output-format", "json", "-p", goal], more].concat()).exits(0).json()
}

#[track_caller]
fn answer(scratch: &Scratch, goal: &str, more: &[&str]) -> String {
    result(scratch, goal, more)["result"].as_str().unwrap().into()
}

/// The answer of a turn that is no success.
#[track_caller]
fn failure(scratch: &Scratch, goal: &str) -> String {
    let done = scratch.run(&[BYPASS, "--output-format", "json", "-p", goal]);
    let result = done.json();
    assert_eq!(result["is_error"], true, "{result}");
    assert_ne!(result["cxagent"]["exitCode"], 0);
    result["result"].as_str().unwrap().into()
}

/// Counted among the questions that the script answers.
#[track_caller]
fn asked(model: &Model, index: usize) -> String {
    let scripted = || model.requests().into_iter().filter(|request| !is_about_meaning(request)).nth(index);
    cxagent_testkit::wait_for("a question", scripted).user_texts().pop().unwrap()
}
