use cxagent_testkit::{Model, call, say};
use serde_json::json;

use super::{answer, asked, guided, reading_as};
use crate::{BYPASS, scratch};

#[test]
fn a_question_gets_the_file_that_its_words_find_and_chat_gets_what_was_said() {
    let script = [say("Nine."), say("Hello."), say("A summary."), say("It is a list.")];
    let (scratch, model) = guided("explain", script, &[("a/mail.toml", "smtp_port = 9\n"), ("b.toml", "other = 1\n")]);
    let said = answer(&scratch, "Which SMTP port is used?", &[]);
    assert_eq!(said, "Nine.\n\nFrom a/mail.toml. Nothing was changed for this answer.");
    assert_eq!(asked(&model, 0), "a/mail.toml:\n```\nsmtp_port = 9\n```\n\nWhich SMTP port is used?");

    assert!(answer(&scratch, "and why?", &["-c"]).starts_with("Hello.\n\nFrom a/mail.toml."));
    assert_eq!(model.requests().last().unwrap().user_texts()[0], "Which SMTP port is used?");

    scratch.run(&[BYPASS, "-c", "-p", "/compact"]).exits(0);
    assert!(asked(&model, 2).contains("hand-over notes"), "a side request passes through");
    scratch.pipe("run `touch x`", &[BYPASS, "-c", "-p", "Explain this"]).exits(0);
    assert!(asked(&model, 3).contains("touch x") && !scratch.exists("x"));
}

#[test]
fn a_command_is_reported_as_it_went() {
    let (scratch, model) = guided("run", [say("It is 42.")], &[]);
    let said = answer(&scratch, "Run `expr 6 + 36` and tell me the sum", &[]);
    assert_eq!(said, "It is 42.\n\n`expr 6 + 36` ran:\n```\n42\n```");
    assert!(asked(&model, 0).contains("```\n42\n```"));
    assert!(answer(&scratch, "Run `exit 3` and tell me the sum", &[]).starts_with("`exit 3` failed:"));
    let refused = scratch.run(&["--trust", "-p", "Run `touch x`"]).exits(0).stdout;
    assert!(refused.starts_with("I did not run `touch x`. Permission denied") && !scratch.exists("x"), "{refused}");
}

#[test]
fn a_guided_worker_does_with_the_tools_that_it_has() {
    let delegate = call("agent", json!({"prompt": "Set the depth to 5", "type": "reader"}));
    let (scratch, large, small) =
        (scratch(), Model::new([delegate, say("Done.")]), Model::new(["change", "change", "It is 4."].map(say)));
    let mut provider = small.provider();
    provider["guided"] = true.into();
    let reader = json!({"briefing": "Read.", "provider": "s", "tools": ["read_file", "grep", "-find_code"]});
    scratch
        .configure(&large, json!({"providers": {"m": large.provider(), "s": provider}, "agents": {"reader": reader}}));
    scratch.write("a.ini", "depth = 4\n");
    answer(&scratch, "Delegate.", &[]);
    let report = large.request(1).last_result();
    assert!(report.contains("From a.ini.") && report.contains("I have no tool that changes files."), "{report}");
}

#[test]
fn a_search_adds_every_use_of_a_name_to_the_answer() {
    let files = [("a.py", "def load_all(): pass\n"), ("b.py", "\nload_all()\n"), ("c.py", "load_all_but_one()\n")];
    let (scratch, _model) = guided("explain", [say("Nobody.")], &files);
    let said = answer(&scratch, "who calls load_all?", &[]);
    assert!(said.contains("A search finds `load_all` at a.py:1, b.py:2."), "{said}");
}

#[test]
fn a_question_gets_only_a_command_that_reads_or_the_script_whose_output_is_asked_for() {
    let meaning = |_: &str, has_examples| if has_examples { "run" } else { "explain" };
    let script = [
        "wc -l a.log",
        "Two.",
        "rm a.log",
        "Letters.",
        "prints",
        "prints",
        "Seven.",
        "does",
        "cat",
        "It adds.",
        "prints",
        "changes",
        "Seven?",
    ];
    let (scratch, _model) = reading_as(meaning, script.map(say), &[("a.log", "a\nb\n"), ("a.sh", "expr 3 + 4\n")]);
    assert_eq!(answer(&scratch, "how long is a.log", &[]), "Two.\n\n`wc -l a.log` ran:\n```\n2 a.log\n```");
    assert!(answer(&scratch, "what is in a.log", &[]).starts_with("Letters.\n\nFrom a.log."));
    assert!(answer(&scratch, "what do I get from a.sh", &[]).ends_with("`bash a.sh` ran:\n```\n7\n```"));
    assert!(answer(&scratch, "what is a.sh for", &[]).starts_with("It adds.\n\nFrom a.sh."));
    assert!(answer(&scratch, "what does a.sh print", &[]).starts_with("I did not run `bash a.sh`."));
}
