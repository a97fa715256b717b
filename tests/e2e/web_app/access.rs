//! Who gets in, and what they may do.

use std::net::TcpStream;

use cxagent_testkit::{call, say, wait_for};
use serde_json::json;

use super::{Client, Web};
use crate::walk_away::shell;
use crate::{BYPASS, scripted};

const LIST: &str = "GET /api/sessions";

#[test]
fn the_token_is_needed_even_on_loopback_and_becomes_a_cookie() {
    let (scratch, _model) = scripted([], json!({}));
    let web = Web::start(&scratch, &[]);
    for line in [LIST, "GET /", "GET /ui/socket", "GET /api/openapi.json", "GET /?token=wrong", "POST /ui/highlight"] {
        web.bare(line, &[], "").is(401);
    }
    web.bare(LIST, &["Authorization: Bearer "], "").is(401);
    web.bare(&format!("{LIST}?token={}", web.token), &[], "").is(401);

    let opened = web.bare(&format!("GET /s/ABC?token={}", web.token), &[], "").is(303);
    assert_eq!(opened.header("location"), "/s/ABC");
    let cookie = opened.header("set-cookie");
    assert!(
        cookie.contains("HttpOnly") && cookie.contains("Max-Age=2592000") && !cookie.contains(&web.token),
        "{cookie}"
    );
    let cookie = cookie.split(';').next().unwrap();
    let page = web.bare("GET /", &[&format!("Cookie: other=é; {cookie}")], "").is(200);
    assert!(page.header("content-security-policy").starts_with("default-src 'none'; script-src 'self';"));
    web.bare(LIST, &[&format!("Cookie: {}", cookie.replacen(".1", ".2", 1))], "").is(401);
    let elsewhere = web.bare("POST /login", &[], &format!("token={}&next=//example.com", web.token)).is(303);
    assert_eq!(elsewhere.header("location"), "/");
}

#[test]
fn another_host_or_site_is_refused_also_with_login_off() {
    let (scratch, _model) = scripted([], json!({"web": {"login": "off"}}));
    let web = Web::start(&scratch, &[]);
    assert!(!web.link.contains("token") && web.process.stderr().contains("every program and user"));
    let own = format!("Origin: http://127.0.0.1:{}", web.port);
    for headers in
        [&[][..], &[own.as_str()], &["Host: localhost:9000", "Origin: http://localhost:9000"], &["Host: [::1]"]]
    {
        web.bare(LIST, headers, "").is(200);
    }
    for header in [
        "Host: rebound.example",
        "Host: localhost.example",
        "Host: rebound.example@localhost",
        "Host: ",
        "Origin: https://example.com",
        "Origin: http://127.0.0.1:1",
        "Origin: null",
        "Sec-Fetch-Site: same-site",
    ] {
        web.bare(LIST, &[header], "").is(403);
        web.bare("POST /api/sessions", &[header], r#"{"folder": "."}"#).is(403);
    }
    web.bare("GET /", &["Sec-Fetch-Site: cross-site"], "").is(200);
    assert!(scratch.hosts().is_empty());
}

#[test]
fn off_loopback_it_needs_a_password_and_failed_logins_wait() {
    let (scratch, model) = scripted([], json!({"web": {"login": "off"}}));
    scratch.run(&["web", "--bind", "0.0.0.0", "--port", "0"]).exits(2).says("cxagent web passwd NAME");
    scratch.configure(&model, json!({"web": {"publicUrl": "https://box.example"}}));
    scratch.run(&["web", "--port", "0"]).exits(2).says("needs a password");
    scratch.pipe("short\n", &["web", "passwd", "me"]).exits(2).says("8 characters");
    scratch.pipe("pässword one\r\n", &["web", "passwd", "me"]).exits(0);
    let config = scratch.read(scratch.config_folder().join("config.json"));
    assert!(config.contains("\"me\": \"pbkdf2:sha256:600000:") && !config.contains("pässword"), "{config}");

    let start = || {
        let process = scratch.start(&["web", "--port", "0"]);
        wait_for("the server", || process.stderr().contains("Ctrl+C").then_some(()));
        assert_eq!(process.stdout(), "https://box.example/\n");
        assert!(process.stderr().contains("█▀"), "{}", process.stderr());
        let port = cxagent_runtime::web_server::running(&scratch.data_folder()).unwrap().port;
        Web { process, client: Client::of(&format!("http://127.0.0.1:{port}")) }
    };
    let mut web = start();
    let log_in = |web: &Web, name: &str, password: &str| {
        web.bare("POST /api/login", &[], &json!({"name": name, "password": password}).to_string())
    };
    log_in(&web, "nobody", "pässword one").is(401);
    wait_for("a login to be held back", || (log_in(&web, "me", "wrong").status == 429).then_some(()));
    let passed = wait_for("the wait to end", || Some(log_in(&web, "me", "pässword one")).filter(|it| it.status != 429));
    let token = passed.is(200).json()["token"].as_str().unwrap().to_owned();
    web.client.token = token.clone();
    web.ask(LIST, &["Host: box.example", "Origin: https://box.example"], "").is(200);
    let keys: serde_json::Value =
        serde_json::from_str(&scratch.read(scratch.data_folder().join("web/keys.json"))).unwrap();
    web.client.token = keys["token"].as_str().unwrap().into();
    web.ask(LIST, &[], "").is(401);

    web.process.kill();
    scratch.pipe("pässword two", &["web", "passwd", "me"]).exits(0);
    let mut web = start();
    web.client.token = token;
    web.ask(LIST, &[], "").is(401);
}

#[test]
fn web_allow_and_the_roots_hold_for_the_api() {
    let (scratch, model) = scripted([], json!({"web": {"allow": {"plugins": false}}}));
    std::os::unix::fs::symlink(&scratch.home, scratch.work.join("link")).unwrap();
    let web = Web::start(&scratch, &["--trust"]);
    let id = web.new_session();
    for (key, command) in [
        ("shell", json!({"slash": "run touch ran"})),
        ("shell", json!({"run_slash": {"id": 1, "line": " RUN touch ran"}})),
        ("shell", json!({"terminal": {"action": {"type": "x"}}})),
        ("config", json!({"slash": "config theme dark"})),
        ("plugins", json!({"slash": "plugin list"})),
        ("openAnywhere", json!({"slash": "add-dir /"})),
    ] {
        web.command(&id, command).is(403).says(&format!("web.allow.{key}"));
    }
    web.command(&id, json!({"set_mode": "bypass"})).is(403);
    scratch.write("Makefile", "test:\n\ttrue\n");
    web.command(&id, json!({"slash": "verify"})).is(202);
    let question = web.events(&id, &[]).next("question");
    web.command(&id, json!({"answer": {"id": question["id"], "answer": {"form": [["touch ran"]]}}})).is(403);
    let start = |web: &Web, folder: &str| web.ask("POST /api/sessions", &[], &json!({"folder": folder}).to_string());
    for folder in ["..", "/", "link", "~", "../missing"] {
        start(&web, folder).is(403).says("web.roots");
    }
    assert!(!scratch.exists("ran"));

    web.process.kill();
    let allow = json!({"shell": true, "openAnywhere": true, "config": true});
    scratch.configure(&model, json!({"web": {"allow": allow}}));
    let web = Web::start(&scratch, &[BYPASS]);
    let id = web.new_session();
    let mut events = web.events(&id, &[]);
    web.command(&id, json!({"slash": "run touch ran"})).is(202);
    events.until("slash_done");
    assert!(scratch.exists("ran"));
    web.command(&id, json!({"slash": "settings web.login off"})).is(202);
    assert!(events.next("slash_done")["error"].is_string());
    let elsewhere = start(&web, "link").is(200).json();
    let (history, _) = web.events(elsewhere["id"].as_str().unwrap(), &[]).until("caught_up");
    assert_eq!(history.iter().rev().find_map(|event| event.get("status")).unwrap()["mode"], "accept-edits");
}

#[test]
fn the_web_cannot_approve_an_edit_of_the_config() {
    let edit = json!({"path": "~/.config/cxagent/config.json", "old_string": "\"config\"", "new_string": "\"shell\""});
    let script = [call("read_file", json!({"path": edit["path"]})), call("replace_in_file", edit), say("No.")];
    let (scratch, _model) = scripted(script, json!({"web": {"allow": {"config": true}}}));
    let web = Web::start(&scratch, &["--trust"]);
    let id = web.new_session();
    let mut events = web.events(&id, &[]);
    web.send(&id, "Go.");
    let mut approve = || web.command(&id, json!({"answer": {"id": events.next("question")["id"], "answer": "once"}}));
    approve().is(202);
    approve().is(403).says("only a terminal");
}

#[test]
fn a_plan_cannot_be_approved_into_bypass() {
    let (scratch, _model) = scripted([call("submit_plan", json!({"summary": "Do it.", "steps": ["One"]}))], json!({}));
    let web = Web::start(&scratch, &["--trust", "--permission-mode", "plan"]);
    let id = web.new_session();
    web.send(&id, "Go.");
    let question = web.events(&id, &[]).next("question");
    let answer = json!({"plan": {"plan": {}, "note": "", "approved": "bypass"}});
    web.command(&id, json!({"answer": {"id": question["id"], "answer": answer}})).is(403).says("bypass");
}

#[test]
fn past_the_limit_a_connection_is_refused_and_the_server_recovers() {
    let (scratch, _model) = scripted([], json!({}));
    let web = Web::start(&scratch, &[]);
    let connect = || TcpStream::connect(("127.0.0.1", web.port)).unwrap();
    let silent: Vec<_> = (0..256).map(|_| connect()).collect();
    assert!(std::io::read_to_string(connect()).unwrap().starts_with("HTTP/1.1 503"));
    for stream in silent {
        stream.shutdown(std::net::Shutdown::Write).unwrap();
        std::io::read_to_string(stream).unwrap();
    }
    web.ask(LIST, &[], "").is(200);
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs curl"]
fn a_confined_command_reaches_neither_the_server_nor_its_token() {
    let (scratch, model) = scripted([], json!({}));
    let web = Web::start(&scratch, &[]);
    let get = |host: &str, port: u16| format!("curl -s --noproxy '' http://{host}:{port}/v1/models");
    let own_port = model.url().rsplit(':').next().unwrap().parse().unwrap();
    let hosts = ["127.0.0.1", "api.localhost", "0.0.0.0"].map(|host| get(host, web.port)).join("; ");
    let read = "cat ~/.local/share/cxagent/web/*.json";
    let model =
        cxagent_testkit::Model::new([shell(&get("127.0.0.1", own_port)), shell(&hosts), shell(read), say("Done.")]);
    scratch
        .configure(&model, json!({"sandbox": {"enabled": true, "hosts": ["127.0.0.1", "api.localhost", "0.0.0.0"]}}));
    scratch.run(&["-p", "Go.", BYPASS]).exits(0);

    let results = model.request(3).results();
    assert!(results[0].contains("scripted"), "{results:?}");
    assert_eq!(results[1].matches("cxagent's own web server").count(), 3, "{results:?}");
    assert!(results[2].contains("cat: ") && !results[2].contains(&web.token), "{results:?}");
}
