//! Where hooks come from.

use cxagent_testkit::say;
use serde_json::json;

use super::{RECORD, assert_has, events, hooks};
use crate::{BYPASS, scripted};

#[test]
fn a_projects_hooks_do_not_run_without_consent() {
    for file in [".claude/settings.json", ".claude/settings.local.json", ".cxagent/config.json"] {
        let (scratch, _model) = scripted([say("No."), say("Yes.")], json!({}));
        scratch.write(file, hooks(&[("SessionStart", "", RECORD)]).to_string());
        scratch.run(&["-p", "go", BYPASS]).exits(0).says("--trust-project-settings");
        assert!(!scratch.exists("events"), "{file}");
        scratch.run(&["-p", "go", "--trust-project-settings"]).exits(0);
        assert_eq!(events(&scratch).len(), 1, "{file}");
    }
}

#[test]
fn personal_claude_code_hooks_run_when_included_and_once() {
    let (scratch, model) = scripted([say("No."), say("Yes.")], json!({}));
    let mut config = hooks(&[("Stop", "", RECORD)]);
    scratch.write(scratch.home.join(".claude/settings.json"), config.to_string());
    scratch.run(&["-p", "go"]).exits(0).says("settings.json are not used");
    assert!(!scratch.exists("events"));
    config["hooks"]["include"] = "~/.claude/settings.json".into();
    scratch.configure(&model, config);
    scratch.run(&["-p", "go"]).exits(0);
    assert_eq!(events(&scratch).len(), 1);
    assert_has(&scratch.run(&["-p", "/hooks"]).exits(0).stdout, ".claude/settings.json\nEvent");
}

#[test]
fn a_fault_in_your_own_hooks_stops_the_start_and_in_a_projects_it_warns() {
    let faulty = hooks(&[("PreToolUse", "Edit(", "true"), ("Stop", "", RECORD), ("PreTooluze", "", "true")]);
    let (scratch, model) = scripted([say("Done.")], faulty.clone());
    scratch.run(&["-p", "go"]).exits(2).says("hooks.PreToolUse[0].matcher: This is not a regular expression");
    scratch.configure(&model, json!({}));
    scratch.write(".claude/settings.json", faulty.to_string());
    scratch
        .run(&["-p", "go", "--trust-project-settings"])
        .exits(0)
        .says("This hook is not used.")
        .says("The nearest is PreToolUse");
    assert_eq!(events(&scratch).len(), 1);
}
