use cxagent_testkit::{Model, call, say};
use serde_json::json;

use super::{answer, asked, block, guided, result};
use crate::{BYPASS, scratch};

#[test]
fn a_question_gets_the_file_that_its_words_find_and_chat_gets_what_was_said() {
    let script = [say("Nine."), say("Hello."), say("A summary."), say("It is a list.")];
    let (scratch, model) = guided(script, &[("a/mail.toml", "smtp_port = 9\n"), ("b.toml", "other = 1\n")]);
    let said = answer(&scratch, "Which SMTP port is used?", &[]);
    assert_eq!(said, "Nine.\n\nFrom a/mail.toml. Nothing was changed for this answer.");
    assert_eq!(asked(&model, 0), "a/mail.toml:\n```\nsmtp_port = 9\n```\n\nWhich SMTP port is used?");

    assert_eq!(answer(&scratch, "thanks!", &["-c"]), "Hello.");
    assert_eq!(model.request(1).user_texts(), ["Which SMTP port is used?", "thanks!"]);

    scratch.run(&[BYPASS, "-c", "-p", "/compact"]).exits(0);
    assert!(asked(&model, 2).contains("hand-over notes"), "a side request passes through");
    scratch.pipe("run `touch x`", &[BYPASS, "-c", "-p", "Explain this"]).exits(0);
    assert!(asked(&model, 3).contains("touch x") && !scratch.exists("x"));
}

#[test]
fn unclear_wording_is_put_to_the_model_once_and_every_request_is_counted() {
    let (scratch, model) = guided([say("Edit."), block("farbe = rot\n")], &[("a.ini", "farbe = blau\n")]);
    let result = result(&scratch, "Die Farbe soll rot sein", &[]);
    assert_eq!((scratch.read("a.ini").as_str(), &result["usage"]["output_tokens"]), ("farbe = rot\n", &json!(20)));
    assert_eq!(asked(&model, 0), "Request: Die Farbe soll rot sein");
}

#[test]
fn a_command_is_reported_as_it_went() {
    let (scratch, model) = guided([say("It is 42.")], &[]);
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
    let (scratch, large, small) = (scratch(), Model::new([delegate, say("Done.")]), Model::new([say("It is 4.")]));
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
