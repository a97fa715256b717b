//! Forms as steps, and the plan card.

use agent_core::{Mode, PlanStep};
use insta::assert_snapshot;

use super::*;

fn field(kind: &str, header: &str, labels: &[&str]) -> Value {
    let options: Vec<_> =
        labels.iter().map(|label| json!({"label": label, "description": format!("About {label}")})).collect();
    json!({"kind": kind, "header": header, "question": format!("Which {header}?"), "options": options, "free_text": true})
}

pub(super) fn four_questions() -> Value {
    let fields = [
        field("single", "store", &["SQLite", "Files"]),
        field("multiple", "tests", &["Unit", "Fuzz", "Load"]),
        field("order", "priority", &["Speed", "Size", "Style"]),
        field("text", "name", &[]),
    ];
    json!({"form": {"title": "Questions", "intro": [{"text": "Before I start."}], "fields": fields, "review": true}})
}

pub(super) fn plan() -> Value {
    let steps = json!([{"text": "Read"}, {"text": "Fix", "description": "the bound"}, {"text": "Boast"}]);
    json!({"plan": {"plan": {"summary": "Mend the **export**.", "steps": steps}, "modes": ["accept-edits", "always-ask"]}})
}

#[track_caller]
fn values(window: &mut Window) -> Vec<Vec<String>> {
    let Answer::Form(values) = window.answer() else { panic!("not a form's answer") };
    values
}

#[test]
fn steps_lead_to_a_review_and_nothing_is_sent_before_it_is_confirmed() {
    let mut window = Window::new(70, 16);
    assert_snapshot!("form_step", window.ask(four_questions()).text());
    window.keys(&[ENTER, ALT_LEFT, DOWN, ENTER]);
    window.keys(&[" ", DOWN, DOWN, " ", "by hand"]).shows("[✓] Load").shows("[✓] by hand").press(ENTER);
    window.keys(&[" ", DOWN, " ", DOWN, ALT_UP, ENTER]).enter("rowan");
    assert_snapshot!("form_review", window.text());
    assert_eq!(window.sent(), []);
    window.keys(&[UP, ENTER]).enter("berry").press(ENTER);
    let expected = [vec!["Files"], vec!["Unit", "Load", "by hand"], vec!["Size", "Style", "Speed"], vec!["rowanberry"]];
    assert_eq!(values(&mut window), expected);
}

#[test]
fn enter_takes_what_is_highlighted_and_free_text_is_always_possible() {
    let mut window = Window::new(80, 24);
    window.ask(four_questions()).enter("Postgres").keys(&[DOWN, ENTER]).enter("any").keys(&[ENTER, ENTER]);
    assert_eq!(values(&mut window), [["Postgres"], ["Fuzz"], ["any"], [""]]);
}

#[test]
fn a_form_starts_with_its_initial_values_and_esc_declines_it() {
    let mut fields = [
        field("single", "a", &["x", "y"]),
        field("multiple", "b", &["x", "y"]),
        field("order", "c", &["x", "y"]),
        field("text", "d", &[]),
    ];
    fields.iter_mut().for_each(|field| field["initial"] = json!(["y"]));
    let mut window = Window::new(80, 24);
    window.press("my draft").ask(json!({"form": {"fields": fields}})).press("\t").keys(&[ENTER; 4]);
    assert_eq!(values(&mut window), [vec!["y"], vec!["y"], vec!["y", "x"], vec!["y"]]);
    assert_eq!(window.ask(four_questions()).keys(&[ENTER, ESC]).shows("› my draft").answer(), Answer::Declined);
}

#[test]
fn a_secret_is_never_drawn_or_kept_even_if_it_is_typed_at_once() {
    let mut window = Window::new(80, 24);
    let form = json!({"form": {"fields": [field("secret", "key", &[])], "review": true}});
    window.press("draft").event(json!({"question": {"id": 1, "prompt": form}})).enter("hunter").shows("••••••");
    window.wait(1000).press("\x1b[200~-two\n\x1b[201~").keys(&[ENTER, ENTER]);
    assert_eq!(values(&mut window), [["hunter-two"]]);
    window.press("\x19").wait(1000);
    assert!(
        !window.output.contains("hunter") && !window.on_disk().contains("hunter") && window.on_disk().contains("draft")
    );
}

#[test]
fn a_plan_is_edited_and_approved_with_a_mode() {
    let mut window = Window::new(80, 20);
    assert_snapshot!("plan", window.ask(plan()).text());
    window.keys(&["\t", ENTER]).enter(" it").press("d").enter("all of it");
    window.keys(&[DOWN, DOWN, "x", "u", "x", ENTER]).enter("Test").press(ALT_UP);
    window.keys(&[DOWN, DOWN, DOWN]).enter("be brief").keys(&[DOWN, ENTER]);
    let Answer::Plan { plan, note, approved } = window.answer() else { panic!() };
    assert_eq!(
        plan.steps,
        [PlanStep::new("Read it", "all of it"), PlanStep::new("Test", ""), PlanStep::new("Fix", "the bound")]
    );
    assert_eq!((note.as_str(), approved), ("be brief", Some(Mode::AlwaysAsk)));
}

#[test]
fn a_plan_that_is_sent_back_keeps_its_edits() {
    let answer = Window::new(80, 20).ask(plan()).keys(&["\t", "x", "a", ESC, ESC]).answer();
    assert!(matches!(answer, Answer::Plan { plan, approved: None, .. } if plan.steps.len() == 2));
}

#[test]
fn a_long_introduction_scrolls_and_the_options_stay_on_screen() {
    let diff = format!("@@ -0,0 +1,90 @@\n{}", numbered_lines("+line", 90));
    let intro = json!([{"table": {"header": [], "rows": [["a.rs", "changed"]]}}, {"diff": diff}]);
    let mut window = Window::new(80, 24);
    window.ask(json!({"form": {"intro": intro, "fields": [field("single", "way", &["Land", "Keep", "Discard"])]}}));
    window
        .shows("a.rs")
        .shows("3. Discard")
        .keys(&[PAGE_DOWN; 12])
        .shows("line 90.")
        .shows("1. Land")
        .shows("3. Discard");
}
