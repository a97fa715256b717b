//! Plugins in a run without a window, behind the real gate.

use cxagent_testkit::{Model, Reply, Scratch, call, is_alive, say, wait_for, wait_until};
use serde_json::{Value, json};

use super::{has, puppet};

const RUN: [&str; 5] = ["-p", "go", "--trust", "--plugin", "puppet"];

fn stage(script: impl IntoIterator<Item = Reply>, sidecar: Value) -> (Scratch, Model) {
    let entry = json!({"file": puppet::file(), "settings": {"path": "${untouched}"}});
    let (scratch, model) = crate::scripted(script, json!({"plugins": {"puppet": entry}}));
    puppet::place(&scratch.config_folder().join("plugins/puppet"), sidecar);
    (scratch, model)
}

#[test]
fn neither_the_config_nor_bypass_approves_a_load() {
    let (scratch, model) = stage([say("Done.")], json!({}));
    scratch.write("trace", "");
    scratch.run(&["-p", "go", crate::BYPASS]).exits(0).says("it is not approved. Pass --plugin puppet");
    assert!(!model.request(0).tools().contains(&"free".into()));
    assert_eq!(scratch.read("trace"), "");
    scratch.run(&["-p", "go", "--plugin", "muppet"]).exits(2).says("There is no plugin 'muppet'. Installed: puppet.");
}

#[test]
fn the_flag_gives_the_model_its_tools_and_instructions_for_one_run() {
    let script =
        [call("free", json!({"do": "context"})), call("free", json!({"do": "variable", "text": "OPENAI_API_KEY"}))];
    let (mut scratch, model) =
        stage(script.into_iter().chain([say("Done."), say("Done.")]), json!({"instructions": "Pull gently."}));
    scratch.set_env("OPENAI_API_KEY", "sk-not-a-real-key");
    assert_eq!(scratch.run(&RUN).exits(0).stdout, "Done.\n");
    has(&model.request(0).system(), "Pull gently.");
    assert!(model.request(0).tools().contains(&"free".into()) && model.request(2).extends(&model.request(1)));
    has(&model.request(1).last_result(), r#""settings":{"path":"${untouched}"}"#);
    assert_eq!(model.request(2).last_result(), "unset");
    scratch.run(&["-p", "go"]).exits(0).says("it is not approved");
}

#[test]
fn a_gate_that_would_ask_is_refused_unless_a_rule_covers_it() {
    let gate = |answer: Value| call("maybe", json!({"gate": answer.to_string()}));
    let script = [
        call("asks", json!({})),
        call("maybe", json!({})),
        gate(json!({"scope": "a.example"})),
        gate(json!({"scope": "b.example"})),
        gate(json!({"scope": "a.example", "alwaysAskable": false})),
        say("Done."),
    ];
    let (scratch, model) = stage(script, json!({}));
    scratch.run(&[&RUN[..], &["--allowedTools", "plugin puppet tool maybe(a.example)"]].concat()).exits(0);
    let denied: Vec<_> =
        model.request(5).results().iter().map(|result| result.starts_with("Permission denied")).collect();
    assert_eq!(denied, [true, false, false, true, true]);
}

#[test]
fn plan_mode_passes_only_tools_that_change_nothing() {
    let (scratch, model) = stage([call("free", json!({})), call("maybe", json!({})), say("Done.")], json!({}));
    scratch.run(&[&RUN[..], &["--permission-mode", "plan"]].concat()).exits(0);
    assert_eq!(model.request(1).last_result(), "free {}");
    has(&model.request(2).last_result(), "Permission denied");
}

#[test]
fn a_worker_shares_the_plugin_and_its_gate() {
    let explore = call("agent", json!({"type": "explore", "prompt": "look"}));
    let work = call("agent", json!({"prompt": "work"}));
    let pid = || call("free", json!({"do": "pid"}));
    let script = [pid(), explore, pid(), say("Seen."), work, call("asks", json!({})), say("Refused."), say("Done.")];
    let (scratch, model) = stage(script, json!({"instructions": "Pull gently."}));
    scratch.run(&RUN).exits(0);
    let explorer = model.request(3);
    has(&explorer.system(), "Pull gently.");
    assert!(explorer.tools().contains(&"free".into()) && !explorer.tools().contains(&"asks".into()));
    assert_eq!(explorer.results(), [model.request(1).last_result()]);
    has(&model.request(6).last_result(), "Permission denied");
}

#[test]
fn commands_and_goals_work_and_printing_goes_to_the_log() {
    let submit = call("free", json!({"do": "submit", "text": r#"{"goal": "and more"}"#}));
    let (scratch, model) =
        stage([call("free", json!({"do": "print"})), submit, say("One."), say("Two.")], json!({"client": true}));
    let run = scratch.run(&RUN).exits(0);
    assert_eq!((&*run.stdout, run.stderr.contains("forged")), ("Two.\n", false));
    has(model.request(3).user_texts().last().unwrap(), "and more");
    has(&scratch.read(scratch.data_folder().join("logs/cxagent.log")), "forged");
    assert_eq!(scratch.run(&["-p", "/pull echo  this", "--plugin", "puppet"]).exits(0).stdout, "pull|echo  this\n");
}

#[test]
fn the_plugin_and_its_children_end_with_a_session_that_is_killed() {
    let (scratch, model) =
        stage([call("free", json!({"do": "spawn"})), call("free", json!({"do": "hang"}))], json!({}));
    let running = scratch.start(&RUN);
    let pids = wait_for("the plugin's child", || Some(model.requests().get(1)?.last_result()));
    let pids: Vec<u32> = pids.split(' ').map(|pid| pid.parse().unwrap()).collect();
    assert!(pids.iter().all(|pid| is_alive(*pid)));
    running.kill();
    wait_until("both to end", || !pids.iter().any(|pid| is_alive(*pid)));
}

#[test]
fn a_fault_in_the_config_names_its_line() {
    let scratch = crate::scratch();
    let run = |config: &str| {
        scratch.write(scratch.config_folder().join("config.json"), config);
        scratch.run(&["-p", "/plugins", "--mock"])
    };
    run("{\"plugins\": {\n\"calc\": {}}}").exits(2).says("config.json:2: plugins.calc: This needs \"file\".");
    run(r#"{"plugins": {"calc": {"file": "calc.so"}}}"#).exits(0).says("calc.so is not in");
    run(r#"{"stores": [{"name": "Acme", "url": "c.json"}]}"#).exits(0).says("stores[0]: This store is ignored");
}

#[test]
fn check_refuses_every_command_name_that_a_session_would() {
    let (scratch, _model) = crate::scripted([say("Done.")], json!({}));
    let init = &scratch.run(&["-p", "go", "--output-format", "stream-json", "--verbose"]).exits(0).json_lines()[0];
    let names: Vec<_> = init["slash_commands"].as_array().unwrap().iter().map(|name| name.as_str().unwrap()).collect();
    assert!(names.contains(&"plan"), "{names:?}");
    let commands: Value = names.iter().map(|name| json!({"name": name})).collect();
    scratch.write("dist/puppet.plugin.json", puppet::sidecar(json!({"commands": commands})).to_string());
    let problems = super::plugin(&scratch, "check dist --json", &[]).exits(1).stdout;
    has(&problems, "the command /plan is taken");

    // A name that the check lets pass is one that the session gives up.
    let free: Vec<_> = names.iter().filter(|name| !problems.contains(&format!("command /{name} is taken"))).collect();
    free.iter().for_each(|name| scratch.write(format!(".cxagent/commands/{name}.md"), "Anything."));
    let warnings = scratch.run(&["-p", "--trust", "/context"]).exits(0).stderr;
    assert!(!warnings.contains("There is a command"), "{warnings}");
}
