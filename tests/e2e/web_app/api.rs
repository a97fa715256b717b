//! The public routes.

use std::process::Command;

use cxagent_testkit::http::{Response, Server};
use cxagent_testkit::terminal::Terminal;
use cxagent_testkit::{Reply, Running, call, say, wait_for, wait_until};
use serde_json::{Value, json};

use super::Web;
use crate::walk_away::{CHECK, fix, repository, shell};
use crate::{BYPASS, scripted};

fn of_kind<'a>(events: &'a [Value], kind: &'a str) -> Vec<&'a Value> {
    events.iter().filter_map(|event| event.get(kind)).collect()
}

#[test]
fn a_script_starts_a_session_answers_its_question_and_reads_the_verdict() {
    let script = [shell("touch made"), fix(), Reply { piece: 2, ..say("Fixed it.") }];
    let (scratch, model) = scripted(script, json!({}));
    let mut priced = model.provider();
    priced["price"] = json!({"input": 100});
    scratch.configure(&model, json!({"verify": CHECK, "providers": {"m": priced}}));
    repository(&scratch);
    let web = Web::start(&scratch, &["--trust"]);
    assert!(web.link.starts_with(&format!("http://127.0.0.1:{}/?token=", web.port)));

    let id = web.new_session();
    assert_eq!(web.sessions()[0]["id"], id);
    let mut events = web.events(&id, &[]);
    assert_eq!(events.until("caught_up").0[0]["opened"]["id"], id);
    web.send(&id, "Make it add.");
    let question = events.next("question");
    let listed = &web.sessions()[0];
    assert_eq!(
        json!([listed["folder"], listed["title"], listed["state"], listed["step"]]),
        json!([scratch.work, "Make it add.", "waiting", "Shell touch made"])
    );
    web.command(&id, json!({"answer": {"id": question["id"], "answer": "once"}})).is(202);
    let (live, _) = events.until("turn_ended");
    assert_eq!(of_kind(&live, "text").iter().map(|text| text.as_str().unwrap()).collect::<String>(), "Fixed it.");
    assert!(scratch.exists("made"));
    let listed = &web.sessions()[0];
    assert!(listed["verdict"].as_str().unwrap().contains("verified by sh test.sh"), "{listed}");
    assert!(listed["cost"].as_f64().unwrap() > 0.1 && listed["working"] == false, "{listed}");

    let (history, _) = web.events(&id, &[]).until("caught_up");
    assert_eq!(of_kind(&history, "turn_ended").len(), 1);
    assert!(of_kind(&history, "question").is_empty() && of_kind(&history, "text").is_empty(), "{history:?}");
    web.ask("GET /api/sessions?search=fixed", &[], "").says(&id);
    assert_eq!(web.ask("GET /api/sessions?search=zebra", &[], "").json(), json!([]));

    web.command(&id, json!({"slash": "status"})).is(202);
    assert!(events.next("view")["blocks"].is_array());
    web.ask(&format!("POST /api/sessions/{id}/stop"), &[], "").is(200).says("true");
    events.until("closed");
    assert_eq!(web.sessions()[0]["state"], "done");
}

#[test]
fn a_stream_goes_on_where_it_broke_and_begins_anew_after_a_restart() {
    let (scratch, _model) = scripted([say("One."), say("Two.")], json!({}));
    let web = Web::start(&scratch, &["--trust"]);
    let id = web.new_session();
    web.send(&id, "First.");
    let last = format!("Last-Event-ID: {}", web.events(&id, &[]).until("turn_ended").1);
    web.send(&id, "Second.");
    let (rest, _) = web.events(&id, &[&last]).until("turn_ended");
    assert_eq!(of_kind(&rest, "input"), [&json!({"text": "Second."})]);
    assert!(of_kind(&rest, "opened").is_empty());

    let token = web.token.clone();
    web.process.kill();
    let web = Web::start(&scratch, &["--trust"]);
    assert_eq!(web.token, token);
    let (all, _) = web.events(&id, &[&last]).until("caught_up");
    assert!(all[0].get("opened").is_some() && of_kind(&all, "input").len() == 2, "{all:?}");
}

#[test]
fn a_session_is_shared_with_a_terminal_in_both_directions_and_outlives_the_server() {
    let wait = shell("until [ -e go ]; do sleep 0.05; done; touch over");
    let (scratch, _model) = scripted([say("Begun here."), say("Seen there."), wait, say("Alone.")], json!({}));
    let web = Web::start(&scratch, &[BYPASS]);
    let id = web.new_session();
    web.send(&id, "From the web.");
    let app = Terminal::start(&scratch, &["-r", &id]);
    app.shows("Begun here.").enter("From the terminal.").shows("Seen there.");
    web.send(&id, "Wait.");
    app.shows("until [");
    drop(app);
    web.process.kill();
    scratch.write("go", "");
    wait_until("the turn to go on", || scratch.exists("over"));
    wait_until("the host to end", || scratch.hosts().is_empty());
    assert!(scratch.run(&["export", &id]).exits(0).stdout.contains("Alone."));
}

#[test]
fn a_wrong_request_is_told_why() {
    let (scratch, _model) = scripted([], json!({}));
    scratch.write("file", "");
    let web = Web::start(&scratch, &["--trust"]);
    let id = web.new_session();
    let start = |body: &str| web.ask("POST /api/sessions", &[], body);
    start("{").is(400).says("cannot be read");
    start(r#"{"folder": ".", "goal": "x"}"#).is(400).says("unknown field `goal`");
    start(r#"{"folder": "file"}"#).is(400).says("is not a folder");
    start("\u{feff}{\"folder\": \"missing\"}\r\n").is(400).says("is not a folder");
    web.command(&id, json!({"sned": {}})).is(400).says("unknown variant `sned`");
    web.command(&id, json!({"send": {"txet": "Hi"}})).is(400).says("is empty");
    web.command(&id, json!("leave")).is(400).says("event stream");
    web.command(&id, json!({"answer": {"id": 9, "answer": "once"}})).is(409).says("not open");
    web.command("NOSUCH", json!("stop")).is(404).says("no such session");
    web.command("..%2F..%2Fx", json!("stop")).is(404);
    web.command(&id, json!({"send": {"text": "x".repeat(17 << 20)}})).is(413);
    web.ask("GET /api/nothing", &[], "").is(404).says("openapi.json");

    let description = web.ask("GET /api/openapi.json", &[], "").is(200).json();
    assert!(description["components"]["schemas"]["Command"]["oneOf"].is_array());
}

#[test]
fn a_question_and_a_turns_end_are_posted_with_a_link_that_has_no_token() {
    let (posted, received) = std::sync::mpsc::channel();
    let topic = Server::start(move |request| {
        let status = if request.body.starts_with(b"Done") { 500 } else { 200 };
        posted.send(request).unwrap();
        Response::new(status, "text/plain", "")
    });
    let script = [shell("touch made"), say("All done.")];
    let (scratch, _model) = scripted(script, json!({"notify": {"url": topic.url() + "/topic"}}));
    let web = Web::start(&scratch, &["--trust"]);
    let id = web.new_session();
    web.send(&id, "Go.");
    let link = format!("http://127.0.0.1:{}/s/{id}", web.port);
    let next = || wait_for("a notification", || received.try_recv().ok());

    let asked = next();
    assert_eq!((asked.method.as_str(), asked.path.as_str(), asked.header("click")), ("POST", "/topic", Some(&*link)));
    assert_eq!(
        String::from_utf8(asked.body).unwrap(),
        format!("Allow Shell? touch made\ncxagent · work · {id}\n{link}")
    );
    let mut events = web.events(&id, &[]);
    web.command(&id, json!({"answer": {"id": events.next("question")["id"], "answer": "once"}})).is(202);
    assert!(next().body.starts_with(b"Done: All done.\n"));
    while !events.next("notice")["text"].as_str().unwrap().contains("not sent to notify.url: it answered 500") {}
}

#[test]
fn a_download_is_only_what_was_shown_never_a_page_and_never_outside() {
    let show = |path: &str| call("show_file", json!({"path": path}));
    let (scratch, _model) =
        scripted([show("page.html"), show("../outside.txt"), show("swapped.txt"), say("There.")], json!({}));
    for path in ["page.html", "../outside.txt", "swapped.txt"] {
        scratch.write(path, "<script>text</script>");
    }
    let web = Web::start(&scratch, &[BYPASS]);
    let id = web.new_session();
    web.send(&id, "Show them.");
    web.events(&id, &[]).until("turn_ended");
    std::fs::remove_file(scratch.work.join("swapped.txt")).unwrap();
    std::os::unix::fs::symlink("../outside.txt", scratch.work.join("swapped.txt")).unwrap();

    let get = |name: String| web.ask(&format!("GET /ui/sessions/{id}/files/{name}"), &[], "");
    let mut files: Vec<_> = (0..20).map(|row| get(row.to_string())).filter(|answer| answer.status != 404).collect();
    assert_eq!(files.iter().map(|file| file.status).collect::<Vec<_>>(), [200, 403, 403]);
    let page = files.remove(0);
    assert_eq!(page.header("content-type"), "application/octet-stream");
    assert_eq!(page.header("content-disposition"), "attachment; filename*=UTF-8''page.html");
    assert!(page.header("content-security-policy").ends_with("sandbox"));
    page.says("<script>text");
    get("..%2Fpage.html".into()).is(404);
}

#[test]
#[ignore = "needs curl and python3"]
fn the_manuals_examples_work() {
    let manual = include_str!("../../../docs/http-api.md");
    let example =
        |language: &str| manual.split(&format!("```{language}\n")).nth(1).unwrap().split("```").next().unwrap();
    let (mut scratch, _model) = scripted([say("From curl."), shell("touch made"), say("From Python.")], json!({}));
    let folder = scratch.binary().parent().unwrap().display().to_string();
    scratch.set_env("PATH", &format!("{folder}:/usr/local/bin:/usr/bin:/bin"));
    let _web = Web::start(&scratch, &["--trust"]);
    let run = |program: &str, text: &str| {
        let mut command = Command::new(program);
        Running::start(command.args(["-c", text]).current_dir(&scratch.work).env_clear().envs(scratch.env.clone()))
    };
    let curl = run("sh", &example("sh").replace("\ncurl -sN", "\nexec curl -sN"));
    wait_until("the answer", || curl.stdout().contains("From curl.") && curl.stdout().contains("turn_ended"));
    assert!(run("python3", example("python")).finish().exits(0).stdout.contains("From Python."));
    assert!(!scratch.exists("made"));
}
