use cxagent_testkit::say;
use cxagent_testkit::terminal::{Terminal, keys};

use super::{asked, block, guided, reading_as};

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
