//! `--tries` and `--escalate`.

use std::sync::{Barrier, Mutex};

use cxagent_testkit::{Model, Reply, Request, Scratch, say};
use serde_json::{Value, json};

use super::{BROKEN, CHECK, assert_nothing_is_left, copies, edit, fix, has, repository, run, sh, shell};
use crate::scratch;

/// Which attempt a request belongs to, by the folder in its prompt.
pub(super) fn number(request: &Request) -> usize {
    request.system().split("/worktrees/try").nth(1).map_or(0, |rest| rest[..1].parse().unwrap())
}

/// A model that makes each attempt's calls, and then says that it is done.
pub(crate) fn attempts(scripts: Vec<Vec<Reply>>) -> Model {
    let scripts = Mutex::new(scripts.into_iter().map(Vec::into_iter).collect::<Vec<_>>());
    Model::answering(move |request| {
        let next = number(request).checked_sub(1).and_then(|index| scripts.lock().unwrap()[index].next());
        next.unwrap_or_else(|| say(format!("Try {} is done.", number(request))))
    })
}

pub(crate) fn set_up(model: &Model, slots: u32, mut more: Value) -> Scratch {
    let scratch = scratch();
    more["providers"]["m"] = model.provider();
    more["providers"]["m"]["maxConcurrentAgents"] = slots.into();
    scratch.configure(model, more);
    repository(&scratch);
    scratch
}

fn cheat() -> Reply {
    edit("test.sh", "= 4", "= 0")
}

fn miss() -> Reply {
    edit("sum.sh", "$1 - $2", "$1 / $2")
}

fn fates(result: &Value) -> Vec<String> {
    let fate = |it: &Value| format!("{} {} {}", it["verification"], it["proof"], it["chosen"]).replace('"', "");
    result["cxagent"]["tries"].as_array().unwrap().iter().map(fate).collect()
}

#[test]
fn the_first_that_is_proved_lands_and_no_more_are_made() {
    let model = attempts(vec![vec![cheat()], vec![miss()], vec![shell("echo 3 > third.txt"), fix()], vec![fix()]]);
    let scratch = set_up(&model, 1, json!({"verify": CHECK}));
    let result = run(&scratch, "Make it add.", &["--tries", "4"]).exits(0).json();

    assert_eq!(fates(&result), ["unverified tests_changed false", "failed not_run false", "passed proved true"]);
    let own = &result["cxagent"];
    assert_eq!(
        json!([result["result"], own["proof"], own["changedFiles"]]),
        json!(["Try 3 is done.", "proved", ["sum.sh", "third.txt"]])
    );
    let sent: usize = model.requests().iter().map(|request| request.http.body.len() / 4).sum();
    assert_eq!(result["usage"]["input_tokens"], sent);
    let seeds: std::collections::BTreeSet<_> =
        model.requests().iter().map(|request| request.user_texts()[0].clone()).collect();
    assert_eq!(seeds.len(), 3, "{seeds:?}");
    assert_eq!(sh(&scratch, "sh test.sh; git status --porcelain"), " M sum.sh\n?? third.txt\n");
    assert_nothing_is_left(&scratch);

    run(&scratch, "What did you do?", &["-c"]).exits(0);
    has(&model.requests().pop().unwrap().text(), "Try 3 is done.");
    scratch.run(&["undo"]).exits(0);
    assert_eq!(sh(&scratch, "git status --porcelain"), "");
}

#[test]
fn they_run_side_by_side_and_the_rest_are_stopped() {
    let all_have_begun = Barrier::new(3);
    let model = Model::answering(move |request| match (number(request), request.results().len()) {
        (number, 0) => {
            all_have_begun.wait();
            if number == 2 { fix() } else { shell("touch begun; sleep 600") }
        }
        _ => say("Done."),
    });
    let scratch = set_up(&model, 3, json!({"verify": CHECK}));
    let result = run(&scratch, "Make it add.", &["--tries", "3"]).exits(0).json();
    let outcomes: Vec<_> = result["cxagent"]["tries"].as_array().unwrap().iter().map(|it| &it["outcome"]).collect();
    assert_eq!(outcomes, ["stopped", "answered", "stopped"]);
    assert!(!scratch.exists("begun"));
    cxagent_testkit::wait_until("the commands to end", || scratch.processes().is_empty());
    assert_nothing_is_left(&scratch);
}

#[test]
fn the_smaller_diff_breaks_a_tie() {
    let model =
        attempts(vec![vec![shell("seq 9 | sed 's/^/# /' >> sum.sh")], vec![shell("echo '# Short.' >> sum.sh")]]);
    let scratch = set_up(&model, 1, json!({"verify": "sh -n sum.sh"}));
    let result = run(&scratch, "Add a comment.", &["--tries", "2"]).exits(0).json();
    assert!(fates(&result)[0].starts_with("passed") && fates(&result)[1].ends_with("true"), "{result}");
    assert_eq!(scratch.read("sum.sh"), format!("{BROKEN}# Short.\n"));
}

#[test]
fn a_stronger_model_is_paid_only_when_none_passes_and_is_told_what_failed() {
    for (first, requests) in [(fix(), 0), (miss(), 2)] {
        let (model, strong) = (attempts(vec![vec![first], vec![cheat()]]), Model::new([fix(), say("Fixed.")]));
        let scratch = set_up(&model, 1, json!({"verify": CHECK, "providers": {"strong": strong.provider()}}));
        run(&scratch, "Make it add.", &["--tries", "2", "--escalate", "strong"]).exits(0);
        sh(&scratch, CHECK);
        assert_eq!(strong.requests().len(), requests);
        if let Some(request) = strong.requests().first() {
            ["Make it add.", "+sum() { echo $(($1 / $2)); }", "tests were changed"]
                .iter()
                .for_each(|part| has(&request.user_texts().concat(), part));
        }
        assert_nothing_is_left(&scratch);
    }
}

#[test]
fn when_none_passes_the_folder_stays_as_it_was_and_the_work_is_kept_on_branches() {
    let model = attempts(vec![vec![miss()], vec![cheat()]]);
    let scratch = set_up(&model, 2, json!({"verify": CHECK}));
    let result = run(&scratch, "Make it add.", &["--tries", "2"]).exits(4).says("No attempt passed").json();
    assert_eq!(json!([result["cxagent"]["verification"], result["cxagent"]["changedFiles"]]), json!(["failed", []]));
    assert_eq!((sh(&scratch, "git status --porcelain").as_str(), copies(&scratch).len()), ("", 0));
    run(&scratch, &format!("/land {}", result["cxagent"]["tries"][0]["keptAs"].as_str().unwrap()), &[]).exits(0);
    has(&scratch.read("sum.sh"), "$1 / $2");
}

#[test]
fn the_limits_and_the_gate_hold_for_all_attempts_together() {
    let model = attempts(vec![vec![miss(), shell("touch a")], vec![miss(), shell("touch b")], vec![fix()]]);
    let scratch = set_up(&model, 1, json!({"verify": CHECK, "limits": {"toolCalls": 3}}));
    let flags =
        ["-p", "Go.", "--trust", "--permission-mode", "accept-edits", "--tries", "3", "--output-format", "json"];
    let result = scratch.run(&flags).exits(3).says("limits.toolCalls").json();
    assert_eq!(fates(&result).len(), 2);
    assert_eq!(result["permission_denials"][0]["tool_input"], json!({"command": "touch a"}));
}

#[test]
fn attempts_are_sampled_differently_and_share_one_budget() {
    let model = Model::answering(|request| {
        let reply = if request.results().is_empty() { miss() } else { say("Done.") };
        Reply { input_tokens: Some(1_000), ..reply }
    });
    let mut provider = model.provider();
    provider["price"] = json!({"input": 1_000, "output": 0});
    provider["maxConcurrentAgents"] = 1.into();
    let scratch = set_up(&model, 1, json!({"verify": CHECK, "providers": {"priced": provider}}));
    let flags = ["--model", "priced", "--tries", "9", "--max-budget-usd", "9.5"];
    run(&scratch, "Make it add.", &flags).exits(3).says("Reached the budget");
    let requests = model.requests();
    assert_eq!(requests.len(), 10);
    let sampling = |wanted| {
        let body = &requests.iter().find(|request| number(request) == wanted).unwrap().body;
        json!([body["seed"], body["temperature"]])
    };
    assert_eq!([sampling(1), sampling(2)], [json!([null, null]), json!([1, 0.7])]);
}

#[test]
fn with_no_check_to_fail_no_stronger_model_is_paid() {
    let (model, strong) = (attempts(vec![vec![fix()]]), Model::new([]));
    let scratch = set_up(&model, 1, json!({"verify": "", "providers": {"strong": strong.provider()}}));
    run(&scratch, "Make it add.", &["--escalate", "strong"]).exits(4).says("No check is set");
    assert_eq!(strong.requests().len(), 0);
}

#[test]
fn a_goal_holds_for_each_attempt() {
    let model = attempts(vec![vec![say("It is fine as it is."), fix()]]);
    let scratch = set_up(&model, 1, json!({"verify": CHECK}));
    run(&scratch, "/goal make it add", &["--tries", "1"]).exits(0);
    sh(&scratch, CHECK);
}

#[test]
fn attempts_in_a_private_copy_can_be_landed_there_and_end_with_it() {
    let model = attempts(vec![vec![miss()], vec![cheat()]]);
    let scratch = set_up(&model, 2, json!({"verify": CHECK}));
    let result = run(&scratch, "Make it add.", &["--worktree", "--tries", "2"]).exits(4).json();
    run(&scratch, &format!("/land {}", result["cxagent"]["tries"][0]["keptAs"].as_str().unwrap()), &[]).exits(0);
    assert_eq!(scratch.read("sum.sh"), BROKEN);
    run(&scratch, "/land work", &[]).exits(0);
    has(&scratch.read("sum.sh"), "$1 / $2");
    assert_nothing_is_left(&scratch);
}

#[test]
fn a_wrong_number_or_model_is_refused_before_any_work() {
    let model = attempts(Vec::new());
    let scratch = set_up(&model, 1, json!({}));
    run(&scratch, "Go.", &["--tries", "0"]).exits(2).says("from 1 to 20");
    run(&scratch, "Go.", &["--escalate", "nobody"]).exits(2).says("--escalate");
    run(&scratch, "/tries many", &[]).exits(2).says("/tries 3");
    assert_eq!(model.requests().len(), 0);
}
