use cxagent_testkit::terminal::{Terminal, keys};
use cxagent_testkit::{Model, Scratch, say, wait_until};

use super::{asked, block, guided, reading_as};

const QUESTION: &str = "No, and say what to do instead";

#[test]
fn the_status_bar_says_guided_and_a_plan_is_revised_approved_and_carried_out() {
    let (scratch, model) = guided("change", [block("n = 2\n"), block("n = 7\n")], &[("a.ini", "n = 1\n")]);
    let app = Terminal::start(&scratch, &["--trust"]);
    app.shows("scripted · guided").enter("/plan Raise n in a.ini").asks("Approve, and edit files without asking");
    app.press(keys::UP).paste("Take seven.").shows("Take seven.").press(keys::ESC);
    assert!(asked(&model, 1).ends_with("Raise n in a.ini Take seven."));

    app.shows("sent back").asks("Approve, and edit files without asking");
    assert_eq!(scratch.read("a.ini"), "n = 1\n");
    app.press(keys::ENTER).shows("I changed a.ini");
    assert_eq!(scratch.read("a.ini"), "n = 7\n");
}

#[test]
fn an_unclear_change_is_shown_as_a_diff_and_asked_about() {
    let meaning = |_: &str, has_examples| if has_examples { "change" } else { "explain" };
    let (scratch, _model) = reading_as(meaning, [say("It is 4."), block("pool = 8\n")], &[("a.ini", "pool = 4\n")]);
    let app = Terminal::start(&scratch, &["--trust"]);
    app.shows("guided").enter("the pool seems small").asks("not clear that you want a change").shows("pool = 8");
    assert_eq!(scratch.read("a.ini"), "pool = 4\n");
    app.press("1").shows("I changed a.ini");
    assert_eq!(scratch.read("a.ini"), "pool = 8\n");
}

fn decline(app: &Terminal, note: &str) {
    app.asks(QUESTION).press(keys::UP).paste(note).shows(note).press(keys::ENTER);
}

#[test]
fn an_unclear_change_that_was_declined_with_a_note_is_asked_about_again() {
    let meaning = |_: &str, has_examples| if has_examples { "change" } else { "explain" };
    let script = [say("It is 4."), block("pool = 8\n"), block("pool = 9\n")];
    let (scratch, _model) = reading_as(meaning, script, &[("a.ini", "pool = 4\n")]);
    let app = Terminal::start(&scratch, &["--trust", "--permission-mode", "accept-edits"]);
    decline(app.shows("guided").enter("the pool seems small"), "I was only asking");
    app.shows("pool = 9").asks(QUESTION);
    assert_eq!(scratch.read("a.ini"), "pool = 4\n");
}

const BROKEN: &str = "{\"n\": 2,,}\n";

/// The app once the user has allowed a first attempt that fails.
fn after_a_failed_attempt(next: [&str; 2]) -> (Scratch, Model, Terminal) {
    let (scratch, model) = guided("change", [BROKEN, next[0], next[1]].map(block), &[("a.json", "{\"n\": 1}\n")]);
    let app = Terminal::start(&scratch, &["--trust", "--permission-mode", "always-ask"]);
    app.shows("guided").enter("Raise n in a.json").asks(QUESTION).press("1");
    wait_until("the first attempt", || scratch.read("a.json") == BROKEN);
    (scratch, model, app)
}

#[test]
fn a_note_on_a_later_attempt_reaches_the_model() {
    let (scratch, model, app) = after_a_failed_attempt(["{\"n\": 3}\n", "{\"n\": 7}\n"]);
    app.asks(QUESTION).press("1");
    wait_until("the first attempt to be taken back", || scratch.read("a.json") != BROKEN);
    decline(&app, "Take seven.");
    assert!(asked(&model, 2).contains("Raise n in a.json Take seven."));
    app.shows("\"n\": 7").asks(QUESTION).press("1").shows("I changed a.json");
    assert_eq!(scratch.read("a.json"), "{\"n\": 7}\n");
}

#[test]
fn a_failed_attempt_that_the_user_keeps_is_named() {
    let (scratch, _model, app) = after_a_failed_attempt([BROKEN; 2]);
    decline(&app, "Leave it.");
    app.shows("My change to a.json did not work, and is still there.");
    assert_eq!(scratch.read("a.json"), BROKEN);
}
