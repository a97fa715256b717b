//! SIGKILL at random moments of a copy's life.

use std::time::{Duration, Instant};

use cxagent_testkit::{Model, Scratch, say, wait_until};
use serde_json::json;

use super::tries::set_up;
use super::{BROKEN, CHECK, assert_nothing_is_left, copies, fix, run, sh};
use crate::BYPASS;

const ROUNDS: u64 = 10;

fn fixer() -> Model {
    Model::answering(|request| if request.results().is_empty() { fix() } else { say("Done.") })
}

/// Kills the command at a seeded share of the time that it takes, and then lets another session clear up.
fn kill_during(prepare: impl Fn(&Scratch), arguments: &[&str], check: impl Fn(&Scratch, &Model)) {
    let mut whole = Duration::ZERO;
    for round in 0..=ROUNDS {
        let model = fixer();
        let scratch = set_up(&model, 2, json!({"verify": CHECK}));
        prepare(&scratch);
        let (began, running) = (Instant::now(), scratch.start(&[&[BYPASS, "-p"], arguments].concat()));
        if round == 0 {
            running.finish().exits(0);
            whole = began.elapsed();
        } else {
            let share = (round as f64 - fastrand::Rng::with_seed(round).f64()) / ROUNDS as f64;
            std::thread::sleep(whole.mul_f64(share));
            running.kill();
        }
        wait_until("its processes to end", || scratch.processes().is_empty());
        run(&scratch, "/discard nothing", &[]).exits(2);
        check(&scratch, &model);
    }
}

/// What was kept can be landed, and then nothing is left.
fn land_what_is_kept(scratch: &Scratch) {
    let records =
        scratch.data_folder().join("worktrees").read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
    for record in records.filter(|path| path.extension().is_some_and(|it| it == "json")).collect::<Vec<_>>() {
        let landed = run(scratch, &format!("/land {}", record.file_stem().unwrap().display()), &[]).exits(0);
        assert_ne!(scratch.read("sum.sh"), BROKEN, "{}", landed.stdout);
        sh(scratch, CHECK);
    }
    assert_nothing_is_left(scratch);
}

fn no_edit_is_lost(scratch: &Scratch, model: &Model) {
    land_what_is_kept(scratch);
    if model.requests().iter().any(|request| !request.results().is_empty()) {
        assert_eq!(sh(scratch, "sh test.sh; git status --porcelain"), " M sum.sh\n");
    }
}

#[test]
fn work_in_a_copy_is_kept_and_an_empty_copy_is_not() {
    kill_during(
        |_| {},
        &["Go.", "--worktree"],
        |scratch, model| {
            assert_eq!(scratch.read("sum.sh"), BROKEN);
            no_edit_is_lost(scratch, model);
        },
    );
}

#[test]
fn a_landing_can_be_finished() {
    kill_during(|scratch| drop(run(scratch, "Go.", &["--worktree"]).exits(0)), &["/land"], no_edit_is_lost);
}

#[test]
fn attempts_leave_only_branches() {
    kill_during(
        |_| {},
        &["Go.", "--tries", "2"],
        |scratch, model| {
            assert_eq!(copies(scratch).len(), 0);
            no_edit_is_lost(scratch, model);
        },
    );
}
