//! The config, and the machine around a session.

use cxagent_testkit::terminal::Terminal;

use super::*;

#[test]
fn every_faulty_part_of_the_config_is_named_and_the_rest_is_still_checked() {
    let (scratch, model) = healthy(json!({}));
    let config = format!(
        r#"{{"defaultProvider": "bad",
        "providers": {{"bad": {{"kind": "antropic"}}, "good": {}}},
        "limits": {{"toolCalls": 0}},
        "hooks": {{"Stop": [{{"hooks": [{{"type": "command"}}]}}]}},
        "sandbox": 7,
        "theem": "dark", "theme": "plaid", "keys": {{"quit": "hyper+?!"}}}}"#,
        model.provider()
    );
    scratch.write(scratch.config_folder().join("config.json"), config);
    scratch.write(".cxagent/config.json", "{");
    scratch.write(scratch.data_folder().join("schedules/jobs.json"), "[");

    let report = doctor(&scratch, &[]);
    for place in [":2: providers.bad.kind", ":3: limits.toolCalls", ":4: hooks.Stop", ":5: sandbox"] {
        report.has("Config", "yours", "failed", place);
    }
    for words in ["Fix: Did you mean \"theme\"?", "no theme 'plaid'", "keys.quit"] {
        report.has("Config", "yours", "warning", words);
    }
    report.has("Config", "project", "failed", ".cxagent/config.json:1").has("Config", "data", "failed", "jobs.json");
    report.fails(6).has("Provider good", "tools", "ok", "");
}

#[test]
fn a_config_that_is_not_json_fails_once_and_the_machine_is_still_checked() {
    let scratch = scratch();
    scratch.write(scratch.config_folder().join("config.json"), "{\n\"providers\": {“a”: 1}}");
    let report = doctor(&scratch, &[]);
    report.fails(1).has("Config", "yours", "failed", "config.json:2").has("Providers", "", "skipped", "");
    report.has("Git", "program", "ok", "git version").has("Sandbox", "", "ok", "off, and it would work here");
}

#[test]
fn the_sandbox_git_and_the_data_folder_are_tried() {
    let (mut scratch, _model) = healthy(json!({"sandbox": {"enabled": true, "writable": ["/no/such/folder"]}}));
    let report = doctor(&scratch, &[]);
    report.has("Sandbox", "", "ok", "a sandboxed command ran").has("Sandbox", "", "warning", "/no/such/folder");
    report.has("Git", "repository", "skipped", "not in one").has("Terminal", "", "skipped", "there is none");

    let mut init = std::process::Command::new("git");
    assert!(init.args(["init", "-q"]).current_dir(&scratch.work).envs(scratch.env.clone()).status().unwrap().success());
    doctor(&scratch, &[]).has("Git", "repository", "ok", scratch.work.to_str().unwrap());

    scratch.write("a-file", "");
    scratch.set_env("XDG_DATA_HOME", scratch.work.join("a-file").to_str().unwrap());
    scratch.set_env("PATH", "/no/such/folder");
    let report = doctor(&scratch, &[]);
    report.has("Git", "program", "warning", "Install git").has("Config", "data", "failed", "No session can be saved");
}

#[test]
fn in_a_terminal_it_is_text_with_a_fix_under_each_fault() {
    let (mut scratch, _model) = healthy(json!({}));
    let mut good = Terminal::start(&scratch, &["doctor"]);
    good.shows("ok    size        120 columns, 36 rows").shows("Provider m").shows("All is well.");
    assert_eq!(good.finish(), 0);

    scratch.set_env("TERM", "dumb");
    scratch.set_env("LANG", "C");
    let mut poor = Terminal::start(&scratch, &["doctor"]);
    poor.shows("warn  text        The locale is C").shows("                    Fix: Set LANG");
    poor.shows("0 failures, 2 warnings.");
    assert_eq!(poor.finish(), 0);
}
