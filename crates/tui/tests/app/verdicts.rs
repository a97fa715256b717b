//! What the footer says of the tests, and quitting with something unsaved.

use insta::assert_snapshot;

use super::*;

fn turn(verification: &str, evidence: Value) -> Value {
    let report = json!({"changed": ["/project/a.py"], "verification": verification, "verified_by": "pytest", "evidence": evidence});
    json!({"turn_ended": report})
}

#[test]
fn the_footer_gives_the_totals_and_names_the_tests() {
    let mut window = Window::new(96, 30);
    let weakened = json!([{"name": "test_add", "change": "fails"}, {"name": "test_sub", "change": "skipped"}]);
    let failing: Vec<_> = (1..=7).map(|number| format!("test_{number}")).collect();
    window.event(turn("passed", json!({"proof": "proved", "totals": {"passed": 12}, "proving": ["test_add"]})));
    window.event(turn(
        "unverified",
        json!({"proof": "tests_changed", "totals": {"passed": 11, "skipped": 1}, "weakened": weakened}),
    ));
    window.event(turn(
        "failed",
        json!({"totals": {"failed": 7}, "failing": failing, "old_failures": ["test_1"], "failed_before": true}),
    ));
    window.event(json!({"turn_ended": {"outcome": "failed", "cause": "gave_up"}}));
    assert_snapshot!(window.hides("Enter to continue").text());
    window.hides("test_7 fails").click("and 2 more").shows("test_7 fails");
}

#[test]
fn quitting_asks_while_the_conversation_is_not_saved() {
    let mut window = Window::new(100, 24);
    window.event(json!({"status": {"unsaved": "No space left on device"}}));
    window.enter("/quit").shows("not saved: No space left on device").press(ENTER).hides("not saved");
    assert_eq!(window.app.requests, [""; 0]);
    assert_eq!(window.enter("/quit").keys(&[DOWN, ENTER]).app.requests, ["Quit"]);
}
