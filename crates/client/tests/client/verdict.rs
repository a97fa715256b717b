use agent_core::TurnReport;
use cxagent_client::verdict;
use cxagent_client::words::dotted;
use serde_json::{Value, json};

fn report(verification: &str, evidence: Value) -> TurnReport {
    let report =
        json!({"changed": ["/p/a.py"], "verification": verification, "verified_by": "pytest", "evidence": evidence});
    serde_json::from_value(report).unwrap()
}

fn words(report: &TurnReport) -> String {
    let details = verdict::details(report, 2).into_iter().map(|line| format!("\n{}", line.text));
    dotted(verdict::summary(report)).replace("1 file changed · ", "") + &details.collect::<String>()
}

#[test]
fn each_kind_of_evidence_has_its_words() {
    let weakened = json!([{"name": "test_a", "change": "fails"}, {"name": "test_b", "change": "removed"}, {"name": "c", "change": "skipped"}]);
    let cases = [
        ("unverified", json!({}), "not verified"),
        ("unverified", json!({"reason": "No tests ran."}), "not verified\nNot verified: No tests ran."),
        (
            "passed",
            json!({"proof": "proved", "totals": {"passed": 12}, "proving": ["test_add"]}),
            "verified by pytest · 12 passed · proved: tests fail without the change\ntest_add failed before, and passes now",
        ),
        (
            "passed",
            json!({"proof": "no_regression", "changed_since": ["/p/README.md", "/p/b.md"]}),
            "verified by pytest · no test shows the change · README.md and 1 other file changed since",
        ),
        ("passed", json!({"reason": "It is slow."}), "verified by pytest\nNot proved: It is slow."),
        (
            "unverified",
            json!({"proof": "tests_changed", "weakened": weakened}),
            "not verified · earlier tests were changed\ntest_a fails as it was written before this turn\ntest_b was removed\nand 1 more",
        ),
        ("failed", json!({"failed_before": false}), "pytest failed · it passed before this turn"),
        ("failed", json!({"failed_before": true}), "pytest failed · it failed before this turn too"),
        (
            "failed",
            json!({"failed_before": true, "failing": ["old", "new"], "old_failures": ["old"]}),
            "pytest failed · 1 new failure, 1 old\nnew fails\nold fails, as it did before this turn",
        ),
    ];
    for (verification, evidence, expected) in cases {
        let is_proved = evidence["proof"] == "proved";
        let report = report(verification, evidence);
        assert_eq!(words(&report), expected);
        assert_eq!(verdict::missing_proof(&report).is_none(), is_proved, "{expected}");
    }
    assert_eq!((words(&TurnReport::default()), verdict::missing_proof(&TurnReport::default())), (String::new(), None));
}

#[test]
fn a_turn_is_worth_continuing_unless_the_model_refused_or_gave_up() {
    let ending = |outcome: &str, cause: &str| {
        let report: TurnReport = serde_json::from_value(json!({"outcome": outcome, "cause": cause})).unwrap();
        (verdict::ending(&report).unwrap().text, verdict::can_continue(&report))
    };
    assert_eq!(ending("limit", "hook"), ("A hook ended the turn.".into(), true));
    assert_eq!(ending("failed", "gave_up"), ("The model said that it could not do the job.".into(), false));
    assert_eq!(ending("failed", "refused"), ("The model refused the request.".into(), false));
    assert_eq!(ending("failed", "of_a_later_version"), ("The turn ended: failed.".into(), true));
}
