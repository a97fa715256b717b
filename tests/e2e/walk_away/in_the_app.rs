//! The cards in which a copy and several attempts end.

use cxagent_testkit::terminal::{Terminal, keys};
use cxagent_testkit::{say, wait_until};
use serde_json::json;

use super::tries::{attempts, set_up};
use super::{BROKEN, CHECK, assert_nothing_is_left, copies, edit, fix, has, repository, sh, shell};
use crate::{BYPASS, scripted};

#[test]
fn work_in_a_copy_ends_in_one_card_and_the_landing_is_undone() {
    let (scratch, _model) = scripted([fix(), say("It adds.")], json!({"verify": CHECK}));
    repository(&scratch);
    let app = Terminal::start(&scratch, &[BYPASS]);
    app.shows("bypass").enter("/worktree").shows("Working in a private copy").enter("Make it add.");
    app.asks("Land it as a commit").shows("1 file +1 −1").shows("proved").shows("tokens").shows("$1 + $2");
    app.press(keys::ESC).hides("Land it as a commit");
    assert_eq!(scratch.read("sum.sh"), BROKEN);

    app.enter("/land").asks("Land it as a commit").press(keys::ENTER).shows("Landed 1 file");
    sh(&scratch, CHECK);
    wait_until("the copy to go", || scratch.data_folder().join("worktrees").read_dir().unwrap().next().is_none());
    assert_nothing_is_left(&scratch);
    app.enter("/undo");
    wait_until("the undo", || scratch.read("sum.sh") == BROKEN);
}

#[test]
fn a_conflict_goes_to_the_model_if_the_user_says_so() {
    let resolve = shell("printf 'sum() { echo $(($2 + $1)); }\\n' > sum.sh");
    let (scratch, model) = scripted([fix(), say("It adds."), resolve, say("Resolved.")], json!({"verify": CHECK}));
    repository(&scratch);
    let app = Terminal::start(&scratch, &[BYPASS, "--worktree=add", "Make it add."]);
    app.asks("Land it as a commit");
    scratch.write("sum.sh", BROKEN.replace("$1 - $2", "$2 - $1"));
    app.press(keys::ENTER).asks("Have the model resolve it").press(keys::ENTER);
    app.shows("Resolved.").asks("Land it as a commit").press(keys::ENTER).shows("Landed 1 file");
    has(&model.request(2).user_texts().concat(), "sum.sh (both sides changed the same lines)");
    has(&scratch.read("sum.sh"), "$2 + $1");
}

#[test]
fn with_no_check_the_user_picks_and_an_attempts_question_reaches_them() {
    let model = attempts(vec![
        vec![edit("sum.sh", "Sums", "First")],
        vec![shell("sed -i.bak s/Sums/Second/ sum.sh && rm sum.sh.bak")],
    ]);
    let scratch = set_up(&model, 1, json!({"verify": ""}));
    let app = Terminal::start(&scratch, &["--trust"]);
    app.shows("accept-edits").enter("/tries 2 Rename it.").asks("Yes, once").shows("try 2").press(keys::ENTER);
    app.asks("Which should land?")
        .shows("1 file +1 −1")
        .press(keys::DOWN)
        .press(keys::ENTER)
        .shows("2 ✓")
        .shows("1 file changed");
    assert_eq!(scratch.read("sum.sh"), BROKEN.replace("Sums", "Second"));
    assert_nothing_is_left(&scratch);
}

#[test]
fn esc_stops_the_attempts_and_keeps_what_they_did() {
    let model = attempts(vec![vec![fix(), shell("touch ../../../fixed; sleep 600")]]);
    let scratch = set_up(&model, 1, json!({"verify": CHECK}));
    let app = Terminal::start(&scratch, &[BYPASS, "--tries", "2", "Make it add."]);
    wait_until("the first attempt's command", || scratch.data_folder().join("../fixed").exists());
    app.press(keys::ESC).shows("kept for /land or /discard: try1-").shows("Stopped");
    assert_eq!((scratch.read("sum.sh").as_str(), copies(&scratch).len()), (BROKEN, 0));
}
