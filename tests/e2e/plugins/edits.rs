//! Plugins that check edits or ask for one, and the hint at the lsp plugin.

use std::os::unix::fs::PermissionsExt;

use cxagent_testkit::terminal::{Terminal, keys};
use cxagent_testkit::{Model, Reply, Scratch, call, say};
use serde_json::{Value, json};

use super::{has, puppet};

const RUN: [&str; 7] = ["-p", "go", "--trust", "--permission-mode", "accept-edits", "--plugin", "puppet"];

/// The puppet answers with the content of its file that is named after the call.
fn stage(script: impl IntoIterator<Item = Reply>, sidecar: Value, answers: &[(&str, String)]) -> (Scratch, Model) {
    let config =
        json!({"plugins": {"puppet": {"file": puppet::file()}}, "permissions": {"deny": ["read_file(private.txt)"]}});
    let (scratch, model) = crate::scripted(script, config);
    let folder = puppet::place(&scratch.config_folder().join("plugins/puppet"), sidecar);
    answers.iter().for_each(|(name, answer)| scratch.write(folder.join(name), answer));
    (scratch, model)
}

fn success(output: Value) -> String {
    json!({"ok": true, "result": {"success": true, "output": output}}).to_string()
}

fn write(path: &str) -> Reply {
    call("write_file", json!({"path": path, "content": "one\n"}))
}

#[test]
fn what_a_plugin_finds_joins_the_result_but_names_no_file_that_may_not_be_read() {
    let problems = json!([
        {"path": "b.txt", "line": 3, "column": 7, "message": "one is\nnot defined"},
        {"path": "private.txt", "line": 1, "message": "hush"},
    ]);
    let after = success(json!({"problems": problems, "content": "Partly."}));
    let script = [write("a.txt"), call("read_file", json!({"path": "a.txt"})), say("Done.")];
    let (scratch, model) = stage(script, json!({"checksEdits": true}), &[("cxagent.afterEdit", after)]);
    scratch.write("private.txt", "hush");
    scratch.run(&RUN).exits(0);
    let result = model.request(1).last_result();
    has(&result, "the 'puppet' plugin finds 2 new errors:]\nb.txt:3:7: one is");
    has(&result, "\n[1 not shown.]\n[puppet: Partly.]");
    assert!(!result.contains("hush") && !model.request(0).tools().iter().any(|tool| tool.contains("Edit")), "{result}");
    assert_eq!(model.request(2).last_result().trim(), "one");
}

#[test]
fn a_plugin_is_told_of_an_edit_only_if_it_asked_and_its_crash_costs_only_the_check() {
    let run = |sidecar: Value, answers: &[(&str, String)]| {
        let (scratch, model) = stage([write("a.txt"), say("Done.")], sidecar, answers);
        scratch.run(&RUN).exits(0);
        assert_eq!(scratch.read("a.txt"), "one\n");
        model.request(1).last_result().replace(scratch.work.to_str().unwrap(), "WORK")
    };
    assert!(!run(json!({}), &[]).contains("puppet"));
    has(&run(json!({"checksEdits": true}), &[]), r#"cxagent.afterEdit {"id":"0","paths":["WORK/a.txt"]}"#);
    for name in ["cxagent.beforeEdit", "cxagent.afterEdit"] {
        has(
            &run(json!({"checksEdits": true}), &[(name, "crash".into())]),
            "The 'puppet' plugin did not check this edit.",
        );
    }
}

#[test]
fn a_check_that_needs_permission_asks_the_user_and_is_otherwise_left_out_with_one_remark() {
    let answers = [
        ("cxagent.beforeEdit.gate", json!({"display": "start the checker", "scope": "x"}).to_string()),
        ("cxagent.afterEdit", success(json!({"problems": [{"path": "a.txt", "line": 1, "message": "odd"}]}))),
    ];
    let script = ["a.txt", "b.txt"].map(write).into_iter().chain([
        say("Done."),
        write("c.txt"),
        say("Done."),
        write("d.txt"),
        say("Checked."),
    ]);
    let (scratch, model) = stage(script, json!({"checksEdits": true}), &answers);
    scratch.run(&RUN).exits(0);
    has(&model.request(1).last_result(), "It has no permission to start the checker.");
    assert!(!model.request(2).last_result().contains("puppet"));

    scratch.run(&[&RUN[..], &["--allowedTools", "plugin puppet tool check_edits(x)"]].concat()).exits(0);
    has(&model.request(4).last_result(), "a.txt:1: odd");

    let app = Terminal::start(&scratch, &["--trust", "--plugin", "puppet", "go"]);
    app.asks("start the checker").press(keys::ENTER).shows("Checked.").shows("1 new error");
}

#[test]
fn a_plugins_patch_is_an_ordinary_edit_that_is_judged_and_undone() {
    let patch = |tool: &str| {
        let output = json!({"content": "Not applied.", "patch": "--- a/a.txt\n+++ b/a.txt\n@@ -1 +1 @@\n-old\n+new\n"});
        call(tool, json!({"do": success(output)}))
    };
    let sidecar = json!({"tools": [{"name": "rename", "appliesPatch": true}, {"name": "other"}]});
    let script = [patch("other"), patch("rename"), say("Done."), patch("rename"), say("Done.")];
    let (scratch, model) = stage(script, sidecar, &[]);
    scratch.write("a.txt", "old\r\n");
    scratch.run(&["-p", "go", "--trust", "--plugin", "puppet"]).exits(0);
    assert_eq!(model.request(1).last_result(), "Not applied.");
    has(&model.request(2).last_result(), "Permission denied");
    assert_eq!(scratch.read("a.txt"), "old\r\n");

    let result = scratch.run(&[&RUN[..], &["--output-format", "json"]].concat()).exits(0).json();
    has(&model.request(4).last_result(), "Edited a.txt.");
    has(&result["cxagent"]["changedFiles"].to_string(), "a.txt");
    assert_eq!(scratch.read("a.txt"), "new\r\n");
    scratch.run(&["undo"]).exits(0);
    assert_eq!(scratch.read("a.txt"), "old\r\n");
}

#[test]
fn a_language_server_on_the_path_is_mentioned_once() {
    let read = || call("read_file", json!({"path": "a.go"}));
    let (mut scratch, _model) = crate::scripted([read(), say("First."), read(), say("Second.")], json!({}));
    let server = scratch.root.join("bin/gopls");
    scratch.write(&server, "#!/bin/sh\n");
    std::fs::set_permissions(&server, std::fs::Permissions::from_mode(0o755)).unwrap();
    scratch.set_env("PATH", &format!("{}:/usr/bin:/bin", server.parent().unwrap().display()));
    scratch.write("a.go", "package a\n");
    Terminal::start(&scratch, &["--trust", "go"]).shows("First.").shows("gopls is installed. Load the lsp plugin");
    let again = Terminal::start(&scratch, &["--trust", "go"]);
    assert!(!again.shows("Second.").text().contains("gopls"));
}
