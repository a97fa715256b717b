//! A fault is found by its evidence, and a fix counts only if the check passes.

use cxagent_testkit::say;

use super::{answer, asked, block, failure, guided, result};
use crate::BYPASS;

const BUGGY: &str = "double() {\n  # Twice the number.\n  echo $(($1 + 2))\n}\n";
const CHECK: (&str, &str) = ("test.sh", ". ./a.sh; [ $(double 4) = 8 ] || { echo want 8; exit 1; }\n");
const GOAL: &str = "`sh test.sh` fails. Fix the bug in a.sh";

#[test]
fn a_pasted_trace_leads_to_the_innermost_frame_of_the_project() {
    let trace = "Traceback:\n  File \"/srv/app/main.py\", line 2, in <module>\n  File \"/srv/app/calc.py\", line 2, in half\n  \
                 File \"/usr/lib/python3/numbers.py\", line 9\nZeroDivisionError\n\nzero would do";
    let files = [("main.py", "import calc\ncalc.half(0)\n"), ("calc.py", "def half(n):\n    return 1 / n\n")];
    let (scratch, _model) = guided("change", [block("def half(n):\n    return n and 1 / n\n")], &files);
    assert_eq!(answer(&scratch, trace, &[]), "I changed calc.py (+1 −1).");
}

#[test]
fn after_a_copy_the_function_is_written_anew_without_its_body_in_view() {
    let fixed = BUGGY.replace('+', "*");
    let script = [block(BUGGY), block(&format!("{fixed}double 1\n"))];
    let (scratch, model) = guided("fix", script, &[("a.sh", BUGGY), CHECK]);
    assert_eq!(answer(&scratch, GOAL, &[]), "I changed a.sh (+1 −1).\n`sh test.sh` passes.");
    assert!(asked(&model, 0).ends_with("The problem now:\nwant 8"));
    assert!(asked(&model, 1).contains("# Twice the number.") && !asked(&model, 1).contains("+ 2"));
    assert_eq!(scratch.read("a.sh"), fixed);
}

#[test]
fn changes_that_leave_the_check_failing_are_taken_back_and_are_no_success() {
    let script = ["+ 3", "+ 5", "+ 6"].map(|wrong| block(&BUGGY.replace("+ 2", wrong)));
    let (scratch, _model) = guided("fix", script, &[("a.sh", BUGGY), CHECK]);
    let said = failure(&scratch, GOAL);
    assert!(said.starts_with("I could not make it work. I tried 3 changes. I put the files back"), "{said}");
    assert_eq!(scratch.read("a.sh"), BUGGY);

    let (scratch, _model) = guided("fix", [BUGGY; 3].map(block), &[("a.sh", BUGGY), CHECK]);
    assert!(failure(&scratch, GOAL).contains("had no change that fits"));
}

#[test]
fn a_reply_that_has_copied_the_faulty_code_is_not_waited_for() {
    let endless = say(format!("```\n{BUGGY}\nAnd now\n")).stalled();
    let (scratch, model) = guided("fix", [endless, block(&BUGGY.replace('+', "*"))], &[("a.sh", BUGGY), CHECK]);
    assert!(answer(&scratch, GOAL, &[]).ends_with("passes."));
    cxagent_testkit::wait_until("the first reply to be dropped", || model.hangups() == 1);
}

#[test]
fn a_function_with_long_notes_is_tried() {
    let long = BUGGY.replace("  # Twice the number.\n", &"  # One more remark.\n".repeat(50));
    let (scratch, _model) = guided("fix", [block(&long.replace('+', "*"))], &[("a.sh", &long), CHECK]);
    assert!(answer(&scratch, GOAL, &[]).ends_with("passes."));
}

#[test]
fn each_of_several_tries_asks_for_other_samples() {
    let wrong = ["+ 3", "+ 5", "+ 6", "* 2"].map(|new| block(&BUGGY.replace("+ 2", new)));
    let (scratch, model) = guided("fix", wrong, &[("a.sh", BUGGY), CHECK]);
    let mut provider = model.provider();
    (provider["guided"], provider["maxConcurrentAgents"]) = (true.into(), 1.into());
    scratch.configure(&model, serde_json::json!({"providers": {"m": provider}}));
    result(&scratch, GOAL, &["--tries", "2", "--verify", "sh test.sh"]);
    assert_eq!(scratch.read("a.sh"), BUGGY.replace('+', "*"));
    let seeds: Vec<_> = model.requests().iter().filter_map(|request| request.body["seed"].as_u64()).collect();
    assert_eq!(seeds, [2, 3]);
}

#[test]
fn a_command_that_passes_ends_the_work_unless_the_request_says_more() {
    let (scratch, _model) = guided("fix", [block("echo sorry\n")], &[("a.sh", "echo sory\n")]);
    assert_eq!(answer(&scratch, "`sh a.sh` fails, fix it", &[]), "`sh a.sh` does not fail, so I changed nothing.");
    answer(&scratch, "`sh a.sh` prints sory. Fix a.sh", &[]);
    assert_eq!(scratch.read("a.sh"), "echo sorry\n");
}

#[test]
fn a_syntax_error_comes_back_to_the_model_for_as_long_as_it_stays() {
    let script = [block("{\"n\": 2,,}\n"), block("{\"n\": 3,,}\n"), block("{\"n\": 2}\n")];
    let (scratch, model) = guided("change", script, &[("a.json", "{\"n\": 1}\n")]);
    answer(&scratch, "Raise n in a.json", &[]);
    assert!(asked(&model, 1).contains("syntax error at a.json:1"));
    assert_eq!(scratch.read("a.json"), "{\"n\": 2}\n");
}

#[test]
fn the_projects_check_sends_the_work_back_and_has_the_last_word() {
    let script = [block("n = 2\n"), block("n = 3\n"), block("n = 4\n"), block("n = 5\n"), block("n = 6\n")];
    let (scratch, model) = guided("change", script, &[("a.ini", "n = 1\n")]);
    let check = ["--verify", "grep -q 3 a.ini || { echo want three; exit 1; }"];
    assert_eq!(result(&scratch, "Raise n in a.ini", &check)["cxagent"]["verification"], "passed");
    assert!(asked(&model, 1).contains("\nwant three"));
    scratch.run(&[&[BYPASS, "-p", "Raise n in a.ini"], &check[..]].concat()).exits(4);
}

#[test]
fn a_new_test_gets_a_file_of_its_own_and_is_run() {
    let script = ["9", "8"].map(|sum| block(&format!(". ./a.sh; [ $(double 6) = {sum} ]\n")));
    let (scratch, model) = guided("add", script, &[("a.sh", BUGGY)]);
    let said = answer(&scratch, "double could use a test", &[]);
    assert_eq!(said, "I created a_test.sh (+1 −0).\n`bash a_test.sh` passes.");
    assert!(asked(&model, 0).starts_with("a.sh, for reference:"));
    assert_eq!(scratch.read("a.sh"), BUGGY);
}

#[test]
fn the_model_gets_the_message_of_a_tap_test_and_not_its_totals() {
    let tap = "not ok 1 - doubles\n  ---\n  error: |-\n    6 !== 8\n  code: 1\n  name: 2\n  stack: 3\n  ...\n1..1\n\
               # tests 1\n# pass 0\n# fail 1\n# skipped 0\n# duration_ms 4\n";
    let check = ("test.sh", ". ./a.sh; [ $(double 4) = 8 ] || { cat tap.txt; exit 1; }\n");
    let (scratch, model) =
        guided("fix", [block(&BUGGY.replace('+', "*"))], &[("a.sh", BUGGY), check, ("tap.txt", tap)]);
    answer(&scratch, GOAL, &[]);
    assert!(asked(&model, 0).contains("6 !== 8") && !asked(&model, 0).contains("duration_ms"));
}

#[test]
fn a_first_test_is_begun_with_the_import_of_what_it_tests() {
    let cases = [
        ("lib/calc.py", "def double(n): pass\n", "import unittest\nfrom lib.calc"),
        ("calc.js", "function double(n) {}\nmodule.exports = { double };\n", "require('node:assert');\nconst {"),
    ];
    for (path, code, opening) in cases {
        let (scratch, model) = guided("add", [block("\n")], &[(path, code)]);
        scratch.run(&["--trust", "-p", "double could use a test"]);
        assert!(asked(&model, 0).ends_with(&format!("{opening}\n```")), "{}", asked(&model, 0));
    }
}

#[test]
fn an_unreadable_file_that_a_trace_names_does_not_stop_the_fix_but_one_that_is_to_change_does() {
    let trace = "Traceback:\n  File \"app.py\", line 1, in <module>\nDatabaseError: data.db is malformed";
    let files = [("app.py", "load(1)\n"), ("data.db", "\0\0\0\u{1}\0")];
    let (scratch, _model) = guided("fix", [block("load(2)\n")], &files);
    let said = answer(&scratch, trace, &[]);
    assert!(said.starts_with("I could not read data.db.") && said.ends_with("I changed app.py (+1 −1)."), "{said}");
    assert!(failure(&scratch, "Use the number from app.py:1 in data.db").starts_with("I could not read data.db."));
}
