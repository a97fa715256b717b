//! Plugins in a session: consent, what they add, and their goals.

use std::fs;

use agent_core::{Command, Detail, Effect, Event, Exposure, Extension, Image, Origin, Outcome, Scripted};
use cxagent_plugins::plugin::identity;
use cxagent_testkit::is_alive;
use serde_json::{Value, json};

use super::rig::{Home, Seat, shown};
use super::{has, puppet};

async fn approved(home: &Home, model: Scripted) -> Seat {
    home.attend(model, &["puppet"]).opened().await
}

fn goals(seat: &Seat) -> Vec<&str> {
    seat.seen
        .iter()
        .filter_map(|event| if let Event::Input(input) = event { Some(&*input.text) } else { None })
        .collect()
}

fn submit(goal: &str, times: u32) -> Value {
    json!({"do": "submit", "text": json!({"goal": goal}).to_string(), "times": times})
}

#[tokio::test]
async fn with_no_plugin_nothing_is_written() {
    let home = Home::new(json!({"plugins": {"off": {"file": "gone.so", "enabled": false}}}));
    let seat = home.attend(Scripted::new(), &[]).opened().await;
    seat.session.close().await;
    assert_eq!((home.names_in(""), seat.told()), (vec!["project".to_owned()], String::new()));
}

#[tokio::test]
async fn the_load_question_says_what_the_plugin_adds_and_comes_before_any_code() {
    let home = Home::with_puppet(json!({"spawns": true, "client": true, "instructions": "Pull gently."}));
    fs::write(home.path("project/trace"), "").unwrap();
    let mut seat = home.attend(Scripted::new(), &[]);
    let question = shown(&seat.fill("Don't load").await);
    let hash = identity(&home.path("config/plugins/puppet")).unwrap();
    for fact in [
        &hash,
        "3 tools, 2 ask",
        "free: never asks",
        "maybe: asks when",
        "/pull",
        "other programs",
        "send messages to the agent",
    ] {
        has(&question, fact);
    }
    has(question, "Pull gently.\nLoad once | Always | Don't load");
    assert!(seat.opened().await.session.tools().is_empty());
    assert_eq!(fs::read_to_string(home.path("project/trace")).unwrap(), "");
}

#[tokio::test]
async fn always_holds_until_one_byte_changes_and_once_does_not_hold() {
    let home = Home::with_puppet(json!({}));
    for answer in ["Load once", "Always"] {
        let mut seat = home.attend(Scripted::new(), &[]);
        assert!(!shown(&seat.fill(answer).await).contains("have changed"));
        assert_eq!(seat.opened().await.plugins.loaded(), ["puppet"]);
    }
    assert_eq!(home.open(Scripted::new(), &[], false).opened().await.plugins.loaded(), ["puppet"]);

    fs::write(home.path("config/plugins/puppet/.notes"), "x").unwrap();
    let headless = home.open(Scripted::new(), &[], false).opened().await;
    has(headless.told(), "its files changed since it was approved. Pass --plugin puppet");
    assert!(headless.plugins.loaded().is_empty());
    has(shown(&home.attend(Scripted::new(), &[]).fill("").await), "Its files have changed since you approved it.");
}

#[tokio::test]
async fn an_approval_of_version_1_is_honoured_and_one_from_the_future_is_not() {
    let home = Home::with_puppet(json!({}));
    let file = format!("config/plugin-approvals/{}.json", identity(&home.path("config/plugins/puppet")).unwrap());
    for (record, loaded) in [(r#"{"version":1,"plugin":"puppet"}"#, 1), (r#"{"version":2}"#, 0), ("", 0)] {
        cxagent_os::write_private(&home.path(&file), record.as_bytes()).unwrap();
        assert_eq!(home.open(Scripted::new(), &[], false).opened().await.plugins.loaded().len(), loaded, "{record}");
    }
}

#[tokio::test]
async fn its_tools_describe_each_call_to_the_gate() {
    let home = Home::with_puppet(json!({}));
    let seat = approved(&home, Scripted::new()).await;
    let spec = seat.session.tools()[0].clone();
    assert_eq!(
        (spec.exposure, &spec.origin, spec.concurrent),
        (Exposure::IfRoom, &Origin::Plugin("puppet".into()), true)
    );
    assert_eq!(spec.parameters, json!({"type": "object", "properties": {}}));
    seat.call("free", json!({})).await;
    seat.call("asks", json!({})).await;
    seat.call("maybe", json!({})).await;
    seat.call("maybe", json!({"gate": r#"{"display":"open","scope":"a.example","alwaysAskable":false}"#})).await;
    let effects = seat.witness.0.lock().unwrap().clone();
    let facts = effects.iter().map(|effect| match effect {
        Effect::Use(it) => (it.approved, it.once_only, it.read_only, it.scope.as_deref(), it.description.as_str()),
        other => panic!("{other:?}"),
    });
    let wanted = [
        (true, false, true, None, "run 'free' from the 'puppet' plugin"),
        (false, false, false, None, "run 'asks' from the 'puppet' plugin"),
        (true, false, false, None, "run 'maybe' from the 'puppet' plugin"),
        (false, true, false, Some("a.example"), "open"),
    ];
    assert_eq!(facts.collect::<Vec<_>>(), wanted);
}

#[tokio::test]
async fn a_schema_reaches_the_model_in_the_order_that_it_is_written() {
    let properties: Value = "qwertyuiop".chars().map(|name| (name.to_string(), json!({}))).collect();
    let schema = json!({"type": "object", "properties": properties});
    let home = Home::with_puppet(json!({"tools": [{"name": "free", "inputSchema": schema}]}));
    let seat = approved(&home, Scripted::new()).await;
    assert_eq!(seat.session.tools()[0].parameters.to_string(), schema.to_string());
}

#[tokio::test]
async fn a_result_gives_text_images_and_a_file() {
    let home = Home::with_puppet(json!({}));
    fs::write(home.path("project/made.pdf"), "1234").unwrap();
    let seat = approved(&home, Scripted::new()).await;
    let returning = |result: Value| seat.call("free", json!({"do": json!({"ok": true, "result": result}).to_string()}));
    let images = json!([{"mediaType": "image/png", "base64": "/9j/"}, {"mediaType": "image/png", "base64": "AA=="}, {"base64": 1}]);
    let output = json!({"content": "done", "images": images, "file": "made.pdf", "summary": "1 page"});
    let rich = returning(json!({"success": true, "output": output})).await;
    assert_eq!(rich.text, "done\n[image/png, 1 byte: left out, since it is neither text nor an image]");
    assert_eq!((&*rich.summary, rich.images), ("1 page", vec![Image::new("image/jpeg", "/9j/")]));
    assert_eq!(rich.detail, Some(Detail::File { path: seat.session.folder().join("made.pdf"), bytes: 4 }));
    for (result, text, failed) in [
        (json!({"success": true, "output": {"sum": 3}}), r#"{"sum":3}"#, false),
        (json!({"errorMessage": "no", "output": {"content": "details"}}), "no\ndetails", true),
        (json!({"exitCode": 4}), "The tool failed with exit code 4, and gave no reason.", true),
    ] {
        let output = returning(result).await;
        assert_eq!((&*output.text, output.failed), (text, failed));
    }
}

#[tokio::test]
async fn reports_are_shown_live_and_a_crash_does_not_end_the_turn() {
    let home = Home::with_puppet(json!({}));
    let model = Scripted::new().call("free", json!({"do": "crash"})).call("free", json!({"do": "report"})).say("Done.");
    let mut seat = approved(&home, model.clone()).await;
    seat.connection.send(Command::send("go"));
    assert_eq!(seat.turn_ended().await, Outcome::Answered);
    has(format!("{:?}", model.requests()[1]), "The 'puppet' plugin failed: it crashed");
    let output = seat
        .seen
        .iter()
        .filter_map(|event| if let Event::CallOutput { text, .. } = event { Some(&**text) } else { None });
    assert_eq!(output.collect::<String>(), "working\ntextfrom a thread");
    assert!(seat.seen.iter().any(|event| matches!(event, Event::CallProgress { percent: Some(100.0), .. })));
    has(seat.told(), "Plugin 'puppet': to the transcript");
}

#[tokio::test]
async fn instructions_and_commands_last_until_the_unload() {
    let home = Home::with_puppet(json!({"instructions": "Pull gently."}));
    let style = r#"{"pluginContract": 2, "name": "style", "version": "1", "instructions": "Be brief."}"#;
    cxagent_os::write_private(&home.path("project/.cxagent/plugins/s/s.plugin.json"), style.as_bytes()).unwrap();
    let mut seat = home.attend(Scripted::new(), &["puppet", "style"]).opened().await;
    let both = "From the 'puppet' plugin:\nPull gently.\n\nFrom the 'style' plugin:\nBe brief.";
    assert_eq!(seat.plugins.instructions(&seat.agent()).unwrap(), both);
    assert_eq!(seat.slash("pull echo  this").await, None);
    has(seat.told(), "pull|echo  this");
    assert_eq!(seat.slash(r#"pull {"status":"refused","message":"Not now."}"#).await.unwrap(), "Not now.");

    let pid = seat.call("free", json!({"do": "pid"})).await.text.parse().unwrap();
    assert_eq!(seat.slash("plugins unload puppet").await, None);
    assert_eq!(seat.plugins.instructions(&seat.agent()).unwrap(), "From the 'style' plugin:\nBe brief.");
    has(seat.slash("pull").await.unwrap(), "There is no command /pull");
    assert!(seat.session.tools().is_empty() && !is_alive(pid));
    seat.session.close().await;
    assert_eq!(home.names_in("data/plugin-copies"), [""; 0]);
}

#[tokio::test]
async fn a_name_that_is_taken_refuses_the_whole_plugin() {
    for (sidecar, wanted) in [
        (
            json!({"name": "b", "commands": [], "tools": [{"name": "own"}, {"name": "asks"}]}),
            "taken by the 'puppet' plugin",
        ),
        (
            json!({"name": "b", "commands": [{"name": "PULL"}], "tools": [{"name": "own"}]}),
            "taken by the 'puppet' plugin",
        ),
        (json!({"name": "b", "commands": [], "tools": [{"name": "own"}, {"name": "read_file"}]}), "taken by cxagent"),
        (json!({"commands": [], "tools": [{"name": "own"}]}), "a plugin of that name is loaded"),
    ] {
        let home = Home::with_puppet(json!({}));
        puppet::place(&home.path("config/plugins/second"), sidecar);
        home.set(&["plugins", "second"], json!({"file": puppet::file()}));
        let seat = home.attend(Scripted::new(), &["puppet", "second"]).opened().await;
        has(seat.told(), wanted);
        assert_eq!((seat.plugins.loaded(), seat.session.tools().len()), (vec!["puppet".to_owned()], 3));
    }
}

#[tokio::test]
async fn a_session_keeps_its_copy_when_the_plugin_is_changed_or_removed() {
    let home = Home::with_puppet(json!({}));
    let folder = home.path("config/plugins/puppet");
    fs::write(folder.join("data"), "approved").unwrap();
    std::os::unix::fs::symlink(folder.join("data"), folder.join("alias")).unwrap();
    let abandoned = home.path("data/plugin-copies/.scratch-killed");
    fs::create_dir_all(&abandoned).unwrap();
    let seat = approved(&home, Scripted::new()).await;
    let _other = approved(&home, Scripted::new()).await;
    assert!(!abandoned.exists());

    fs::write(folder.join("data"), "changed").unwrap();
    fs::write(folder.join(puppet::file()), "overwritten in place").unwrap();
    assert_eq!(seat.call("free", json!({"do": "read", "text": "alias"})).await.text, "approved");
    fs::remove_dir_all(&folder).unwrap();
    assert!(seat.call("free", json!({"do": "crash"})).await.failed);
    assert_eq!(seat.call("free", json!({"do": "read", "text": "data"})).await.text, "approved");
}

#[tokio::test]
async fn a_goal_starts_a_turn_as_plain_text() {
    let home = Home::with_puppet(json!({"client": true}));
    let mut seat = approved(&home, Scripted::new().say("Done.")).await;
    seat.call("free", submit("/compact", 1)).await;
    assert_eq!(seat.turn_ended().await, Outcome::Answered);
    assert_eq!(goals(&seat), ["/compact"]);
    has(seat.told(), "The 'puppet' plugin starts a turn.");
}

#[tokio::test]
async fn a_busy_session_queues_eight_goals_and_gives_each_a_turn() {
    let home = Home::with_puppet(json!({"client": true}));
    let model = Scripted::new().call("free", submit("again", 9)).call("free", json!({"do": "wait", "text": "go"}));
    let mut seat = approved(&home, (0..9).fold(model, |model, _| model.say("Done."))).await;
    seat.connection.send(Command::send("first"));
    seat.next(|event| matches!(event, Event::Notice(notice) if notice.text.contains("8 are waiting")).then_some(()))
        .await;
    fs::write(home.path("project/go"), "").unwrap();
    for turn in 1..=9 {
        assert_eq!(seat.turn_ended().await, Outcome::Answered);
        assert_eq!(goals(&seat).len(), turn);
    }
    super::until("the session to rest", || !seat.session.is_busy()).await;
}

#[tokio::test]
async fn unloading_stops_its_turn_and_drops_its_goals() {
    let home = Home::with_puppet(json!({"client": true}));
    let mut seat =
        approved(&home, Scripted::new().call("free", json!({"do": "wait", "text": "never"})).say("Mine.")).await;
    seat.call("free", submit("work", 3)).await;
    seat.next(|event| matches!(event, Event::CallProgress { .. }).then_some(())).await;
    seat.type_slash("plugins unload puppet");
    assert_eq!(seat.turn_ended().await, Outcome::Stopped);
    seat.connection.send(Command::send("mine"));
    assert_eq!(seat.turn_ended().await, Outcome::Answered);
    super::until("the session to rest", || !seat.session.is_busy()).await;
    assert_eq!(goals(&seat), ["work", "mine"]);
}

#[tokio::test]
async fn no_schema_of_a_plugin_can_fail_a_request() {
    let tools = json!([
        {"name": "long", "inputSchema": {"type": null, "properties": {"text": {"type": "string", "maxLength": 1_000_000}}}},
        {"name": "odd", "inputSchema": {"properties": {"a b": {}}}},
    ]);
    let specs = approved(&Home::with_puppet(json!({"tools": tools})), Scripted::new()).await.session.tools();
    assert_eq!(specs[0].parameters, json!({"type": "object", "properties": {"text": {"type": "string"}}}));
    assert_eq!([specs[0].exposure, specs[1].exposure], [Exposure::IfRoom, Exposure::OnDemand]);
}
