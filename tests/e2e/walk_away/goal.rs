//! `/goal`.

use cxagent_testkit::terminal::Terminal;
use cxagent_testkit::{Reply, say, wait_until};
use serde_json::json;

use super::{CHECK, edit, fix, has, project, run, sh, shell};
use crate::{BYPASS, scripted};

fn wrong(number: usize) -> [Reply; 2] {
    [shell(&format!("echo '# Try {number}.' >> sum.sh")), say("Done.")]
}

#[test]
fn it_goes_on_past_failures_a_weakened_test_and_a_summary() {
    let mut script: Vec<_> = (1..=4).flat_map(wrong).collect();
    script.extend([
        edit("test.sh", "= 4", "= 0"),
        Reply { input_tokens: Some(190_000), ..say("Done.") },
        say("A summary."),
    ]);
    script.extend([edit("test.sh", "= 0", "= 4"), fix(), say("Really done.")]);
    let (scratch, model) = scripted(script, json!({"verify": CHECK}));
    project(&scratch);
    let result = run(&scratch, "/goal Make it add.", &[]).exits(0).json();
    assert_eq!(json!([result["result"], result["cxagent"]["proof"]]), json!(["Really done.", "proved"]));
    let after_summary = model.request(11).user_texts().concat();
    for part in ["A summary.", "The goal: Make it add.\nKeep working until `sh test.sh` passes", "The goal is not met"]
    {
        has(&after_summary, part);
    }
}

#[test]
fn it_ends_at_a_limit_when_the_model_cannot_and_when_nothing_changes() {
    for (script, flags, code, why) in [
        ((1..9).flat_map(wrong).collect::<Vec<_>>(), &["--max-turns", "9"][..], 3, "limit of 9 steps"),
        (vec![say("Done."), say("I could not finish: it is beyond me.")], &[], 4, "could not finish"),
        (vec![say("Done."); 4], &[], 3, "answered 4 times without changing a file"),
        (vec![], &["--verify", ""], 2, "A goal needs a check"),
    ] {
        let (scratch, _model) = scripted(script, json!({"verify": CHECK}));
        project(&scratch);
        run(&scratch, "/goal Make it add.", flags).exits(code).says(why);
    }
}

#[test]
fn it_goes_on_with_no_window() {
    let mut script = vec![shell("touch ../started; until test -e ../gone; do sleep 0.05; done")];
    script.extend((1..=4).flat_map(wrong).chain([fix(), say("Done.")]));
    let (scratch, model) = scripted(script, json!({"verify": CHECK}));
    project(&scratch);
    let mut app = Terminal::start(&scratch, &[BYPASS]);
    app.shows("bypass").enter("/goal Make it add.");
    wait_until("the first command", || scratch.exists("../started"));
    app.hang_up();
    scratch.write("../gone", "");
    model.request(10);
    wait_until("the session to end", || scratch.hosts().is_empty());
    sh(&scratch, CHECK);
}
