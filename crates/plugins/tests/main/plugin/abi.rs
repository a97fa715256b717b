//! The C interface, line by line.

use std::fs;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use cxagent_plugins::plugin::{CallResult, CommandStatus, Instance, Setup, Signal, check};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::{fields, has, launcher, puppet, until};

/// The puppet, with no session.
pub(super) struct Stage {
    pub(super) plugin: Instance,
    pub(super) work: PathBuf,
    signals: Arc<Mutex<Vec<Signal>>>,
    _root: TempDir,
}

impl Stage {
    pub(super) fn new(sidecar: Value) -> Self {
        Self::with(sidecar, "-DCONTRACT=4", |_| {})
    }

    pub(super) fn with(sidecar: Value, define: &'static str, adjust: impl FnOnce(&mut Setup)) -> Self {
        let root = tempfile::tempdir().unwrap();
        let (work, signals) = (root.path().to_owned(), Arc::<Mutex<Vec<Signal>>>::default());
        fs::write(work.join("trace"), "").unwrap();
        let (mut setup, heard) = (Setup::new(&work), signals.clone());
        setup.listener = Arc::new(move |signal| heard.lock().unwrap().push(signal));
        adjust(&mut setup);
        let plugin = Instance::open(launcher(), &puppet::place_built(&work.join("p"), sidecar, define), setup).unwrap();
        Self { plugin, work, signals, _root: root }
    }

    pub(super) async fn call(&self, arguments: Value) -> CallResult {
        self.plugin.invoke("free", &arguments, &self.work, drop).await
    }

    pub(super) async fn content(&self, order: &str) -> String {
        let result = self.call(json!({"do": order})).await;
        result.output["content"].as_str().unwrap_or_else(|| panic!("{result:?}")).to_owned()
    }

    pub(super) async fn failure(&self, order: &str) -> String {
        let result = self.call(json!({"do": order})).await;
        assert!(!result.success, "{result:?}");
        result.error_message.unwrap()
    }

    pub(super) fn trace(&self) -> String {
        fs::read_to_string(self.work.join("trace")).unwrap().trim().replace('\n', " ")
    }

    pub(super) fn heard(&self) -> Vec<String> {
        let in_words = |signal: &Signal| match signal {
            Signal::Report(report) => report.to_string(),
            Signal::Goal(goal) => format!("goal {goal}"),
            other => format!("{other:?}"),
        };
        self.signals.lock().unwrap().iter().map(in_words).collect()
    }
}

#[tokio::test]
async fn calls_come_in_the_contracts_order_with_its_arguments() {
    let stage = Stage::with(json!({}), "-DCONTRACT=4", |setup| setup.settings = json!({"z": [1.5, "${X}"], "a": null}));
    assert_eq!(stage.trace(), "", "opening runs nothing");
    stage.plugin.start().await.unwrap();
    stage.plugin.start().await.unwrap();
    assert_eq!(stage.plugin.gate("maybe", &json!({})).await, Ok(None));
    let context =
        json!({"workingDirectory": stage.work, "settings": {"z": [1.5, "${X}"], "a": null}, "hostContract": 4});
    assert_eq!(stage.content("context").await, context.to_string());
    assert_eq!(stage.call(json!({"é": "\"😀\n"})).await.output["content"], "free {\"é\":\"\\\"😀\\n\"}");
    stage.plugin.stop().await.unwrap();
    assert_eq!(stage.trace(), "abi_version describe attach start gate invoke invoke stop");
    has(stage.failure("pid").await, "unloaded");
}

#[tokio::test]
async fn every_result_is_freed_once_even_if_it_is_not_json() {
    let stage = Stage::new(json!({}));
    stage.failure("not json").await;
    stage.failure("null").await;
    stage.plugin.gate("maybe", &json!({"gate": "{"})).await.unwrap();
    stage.plugin.command("pull", "").await.unwrap();
    assert_eq!(stage.content("unfreed").await, "0");
}

#[tokio::test]
async fn envelopes_are_read_with_their_defaults_and_synonyms() {
    let stage = Stage::new(json!({}));
    let nothing = json!({"success": false, "exitCode": 0, "errorMessage": null, "output": {}});
    let tolerated =
        json!({"success": true, "permissionDenied": false, "logFile": "x", "durationMs": 3, "output": {"a": 1}});
    for (result, wanted) in [
        (json!({}), nothing.clone()),
        (json!({"output": null, "exitCode": null}), nothing),
        (
            json!({"error": "no", "exitCode": 7}),
            json!({"success": false, "exitCode": 7, "errorMessage": "no", "output": {}}),
        ),
        (tolerated, json!({"success": true, "exitCode": 0, "errorMessage": null, "output": {"a": 1}})),
    ] {
        let returned = json!({"ok": true, "unknown": 1, "result": result}).to_string();
        assert_eq!(json!(stage.call(json!({"do": returned})).await), wanted);
    }
    for (returned, wanted) in [
        ("null", "invoke returned NULL"),
        ("{oops", "is not a JSON object: {oops"),
        ("[]", "is not a JSON object"),
        (r#"{"ok":"true"}"#, r#"has no boolean "ok": {"ok":"true"}"#),
        (r#"{"ok":true}"#, "has no \"result\""),
        (r#"{"ok":true,"result":{"success":1}}"#, "has no boolean \"success\""),
        (r#"{"ok":false,"error":"out of cheese"}"#, "The 'puppet' plugin failed: out of cheese"),
        (r#"{"ok":false}"#, "did not say why"),
    ] {
        has(stage.failure(returned).await, wanted);
    }
    assert_eq!(stage.failure(&"é".repeat(500)).await.matches('é').count(), 200);
}

#[tokio::test]
async fn gates_ask_as_the_sidecar_and_the_plugin_say() {
    let tools = json!([
        {"name": "free"},
        {"name": "asks", "gated": true},
        {"name": "maybe", "gated": "dynamic"},
        {"name": "strict", "gated": "dynamic", "alwaysAskable": false},
    ]);
    let stage = Stage::new(json!({"tools": tools}));
    let plain = |tool| format!("run '{tool}' from the 'puppet' plugin");
    for (tool, returned, wanted) in [
        ("free", "crash", None),
        ("asks", "crash", Some((plain("asks"), true, None))),
        ("maybe", "null", None),
        ("maybe", r#"{"display":" "}"#, Some((plain("maybe"), true, None))),
        ("maybe", r#"{"display":"open","scope":"a.example"}"#, Some(("open".into(), true, Some("a.example".into())))),
        ("maybe", r#"{"display":"open","alwaysAskable":false}"#, Some(("open".into(), false, None))),
        ("strict", r#"{"display":"open","alwaysAskable":true}"#, Some(("open".into(), false, None))),
        ("maybe", "{oops", Some((plain("maybe"), false, None))),
        ("maybe", r#"{"scope":7}"#, Some((plain("maybe"), false, None))),
        ("maybe", "hang", Some((plain("maybe"), false, None))),
        ("maybe", "crash", Some((plain("maybe"), false, None))),
    ] {
        let question = stage.plugin.gate(tool, &json!({"gate": returned})).await.unwrap();
        assert_eq!(
            question.map(|asked| (asked.display, asked.always_askable, asked.scope)),
            wanted,
            "{tool} {returned}"
        );
    }
    has(
        stage.heard().join("\n"),
        "The permission check of 'maybe' failed, so you are asked: it took longer than 500 ms",
    );
}

#[tokio::test]
async fn reports_reach_their_own_call_and_no_other() {
    let stage = Stage::new(json!({}));
    for _ in 0..2 {
        let (reports, arguments) = (Arc::<Mutex<Vec<String>>>::default(), json!({"do": "report"}));
        let heard = reports.clone();
        let listener = move |report: cxagent_plugins::plugin::Report| heard.lock().unwrap().push(report.to_string());
        assert_eq!(stage.plugin.invoke("free", &arguments, &stage.work, listener).await.output["content"], "reported");
        let wanted =
            ["progress 50% half", "progress 100%", "log [Info] working", "stream text", "stream from a thread"];
        assert_eq!(*reports.lock().unwrap(), wanted);
    }
    assert_eq!(stage.heard(), ["log [Warning] to the transcript"; 2]);
}

#[tokio::test]
async fn calls_overlap() {
    let stage = Stage::new(json!({}));
    assert_eq!(tokio::join!(stage.content("meet"), stage.content("meet")), ("met".into(), "met".into()));
}

#[tokio::test]
async fn a_call_that_nobody_waits_for_is_dropped_and_the_plugin_lives_on() {
    let stage = Stage::new(json!({}));
    let pid = stage.content("pid").await;
    tokio::select! {
        result = stage.call(json!({"do": "wait", "text": "go"})) => panic!("{result:?}"),
        () = until("the call", || stage.trace().ends_with("invoke invoke")) => {}
    }
    fs::write(stage.work.join("go"), "").unwrap();
    assert_eq!(stage.content("pid").await, pid);
}

#[tokio::test]
async fn commands_get_trimmed_text_and_answer_with_a_status() {
    let stage = Stage::new(json!({}));
    for (arguments, message, status) in [
        (" echo  this\n", Some("pull|echo  this"), CommandStatus::Changed),
        ("", None, CommandStatus::Reported),
        ("null", None, CommandStatus::Reported),
        (r#"{"message":"no","status":"refused"}"#, Some("no"), CommandStatus::Refused),
    ] {
        let result = stage.plugin.command("pull", arguments).await.unwrap();
        assert_eq!((result.message.as_deref(), result.status), (message, status));
    }
    has(stage.plugin.command("pull", r#"{"status":"done"}"#).await.unwrap_err(), "a status other than");
    has(stage.plugin.command("pull", "crash").await.unwrap_err(), "it crashed");
}

#[tokio::test]
async fn only_a_client_may_submit_and_nothing_is_replied() {
    let submit = |text: &str| json!({"do": "submit", "text": text});
    let client = Stage::new(json!({"client": true}));
    client.call(submit(r#"{"goal":"/tidy up","wantResult":false}"#)).await;
    until("the next poll", || client.heard() == ["goal /tidy up"]).await;
    for (text, why) in [(r#"{"goal":"x","wantResult":true}"#, "\"wantResult\" is not offered"), ("{}", "no \"goal\"")] {
        client.call(submit(text)).await;
        until(why, || client.heard().last().unwrap().contains(why)).await;
    }
    let other = Stage::new(json!({}));
    other.call(submit(r#"{"goal":"x"}"#)).await;
    until("the refusal", || !other.heard().is_empty()).await;
    assert_eq!(other.heard(), ["log [Warning] Its goal was refused: its sidecar does not say \"client\": true"]);
}

#[tokio::test]
async fn a_plugin_of_contract_2_with_no_optional_export_works() {
    let stage = Stage::with(json!({"pluginContract": 2}), "-DCONTRACT=2", |_| {});
    assert_eq!(stage.call(json!({})).await.output["content"], "free {}");
    has(stage.plugin.command("pull", "").await.unwrap_err(), "does not export cxagent_plugin_command");
}

#[tokio::test]
async fn a_failed_start_refuses_the_load() {
    for (order, wanted) in
        [(r#"{"ok":false,"error":"no key"}"#, "start: no key"), ("null", "NULL"), ("crash", "last words")]
    {
        let stage = Stage::with(json!({}), "-DCONTRACT=4", |setup| setup.settings = json!({"start": order}));
        has(stage.plugin.start().await.unwrap_err(), wanted);
        stage.plugin.stop().await.unwrap();
        assert_eq!(stage.trace(), "abi_version describe attach start");
    }
}

#[tokio::test]
async fn the_handshake_refuses_a_library_that_does_not_fit() {
    for (define, sidecar, wanted) in [
        ("-DCONTRACT=5", json!({}), "abi_version: contract 5 is not supported"),
        ("-DCONTRACT=2", json!({}), "pluginContract: describe says 4, and abi_version says 2"),
        ("-DCONTRACT=2", json!({"client": true}), "client: the library does not export cxagent_plugin_poll"),
        ("-DINCOMPLETE", json!({}), "does not export cxagent_plugin_gate, cxagent_plugin_stop"),
        ("-DCONTRACT=4", json!({"kind": "rust"}), "does not fit cxagent-plugin-sdk"),
    ] {
        let stage = Stage::with(sidecar, define, |_| {});
        has(stage.plugin.start().await.unwrap_err(), wanted);
        assert!(!stage.trace().contains("start"));
    }
}

#[tokio::test]
async fn describe_must_match_the_sidecar_after_defaults() {
    let root = tempfile::tempdir().unwrap();
    let tools = json!([{"name": "a", "inputSchema": {"type": "object", "maximum": 1.0}}, {"name": "b"}]);
    let folder = puppet::place(root.path(), json!({"tools": tools}));
    let head = r#""pluginContract":4,"name":"puppet","version":"1.0""#;
    let a = |maximum| format!(r#"{{"name":"a","inputSchema":{{"maximum":{maximum},"type":"object"}}}}"#);
    let b = r#"{"name":"b","description":"","gated":false,"inputSchema":{},"alwaysAskable":false}"#;
    let others = r#""pluginContract":4,"name":"x","version":"2","instructions":"obey","spawns":true,"client":true"#;
    for (described, wanted) in [
        (format!(r#"{{{head},"spawns":false,"instructions":null,"tools":[{b},{}]}}"#, a("1.0")), vec![]),
        (format!(r#"{{{head},"tools":[{},{b}]}}"#, a("1.00")), vec!["tools[0].inputSchema"]),
        (format!(r#"{{{head},"tools":[{},{{"name":"c"}}]}}"#, a("1.0")), vec!["tools[1].name", "tools"]),
        (
            format!(r#"{{{others},"tools":[{},{{"name":"b","description":"d","gated":true}}]}}"#, a("1.0")),
            vec!["name", "version", "instructions", "spawns", "client", "tools[1].description", "tools[1].gated"],
        ),
        ("null".into(), vec!["describe"]),
        ("{oops".into(), vec!["describe"]),
        ("crash".into(), vec!["library"]),
    ] {
        fs::write(folder.join("describe.json"), &described).unwrap();
        assert_eq!(fields(&check(&launcher(), &folder).await), wanted, "{described}");
    }
}
