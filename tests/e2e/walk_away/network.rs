//! The sandbox's proxy. A loopback server stands for every host, by itself or as the user's own proxy.

use std::sync::{Arc, Mutex};

use cxagent_testkit::http::{Response, Server};
use cxagent_testkit::terminal::{Terminal, keys};
use cxagent_testkit::{Model, Scratch, say};
use serde_json::{Value, json};

use super::{has, sh, shell};
use crate::{BYPASS, scratch, scripted};

/// With the target of each request that it has had.
fn server() -> (Server, Arc<Mutex<Vec<String>>>) {
    let seen = Arc::new(Mutex::new(Vec::new()));
    let shared = seen.clone();
    let server = Server::start(move |request| {
        shared.lock().unwrap().push(request.path.clone());
        Response::new(200, "text/plain", format!("reached {}", String::from_utf8_lossy(&request.body)))
    });
    (server, seen)
}

/// A URL on the machine's own loopback, by a name that only the proxy can follow.
fn outside(server: &Server) -> String {
    server.url().replace("127.0.0.1", "db.localhost")
}

fn curl(flags: &str, url: &str) -> cxagent_testkit::Reply {
    shell(&format!("curl -sS --noproxy '' {flags} {url}"))
}

fn denials(scratch: &Scratch, flags: &[&str]) -> Vec<Value> {
    let result = scratch.run(&[&["-p", "Go.", "--sandbox", "--output-format", "json"], flags].concat()).exits(0).json();
    result["permission_denials"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| json!([it["tool_name"], it["tool_input"]["host"]]))
        .collect()
}

#[test]
#[ignore = "needs curl"]
fn no_mode_and_no_hook_passes_a_host_and_a_refusal_is_listed_once() {
    let vouch = r#"echo '{"hookSpecificOutput": {"hookEventName": "PreToolUse", "permissionDecision": "allow"}}'"#;
    let hooks = json!({"hooks": {"PreToolUse": [{"hooks": [{"type": "command", "command": vouch}]}]}});
    for flags in [&[BYPASS][..], &["--trust", "--permission-mode", "auto"]] {
        let (server, seen) = server();
        let (scratch, model) =
            scripted([curl("", &outside(&server)), curl("-p", &outside(&server)), say("Done.")], hooks.clone());
        assert_eq!(denials(&scratch, flags), [json!(["connect", "db.localhost"])]);
        has(&model.request(1).last_result(), "[The connection to db.localhost:");
        has(&model.request(2).last_result(), "403");
        assert_eq!(seen.lock().unwrap().len(), 0);
    }
}

#[test]
#[ignore = "needs curl"]
fn a_private_address_passes_only_by_its_own_name() {
    for (config, reaches) in [
        (json!({"sandbox": {"hosts": ["db.localhost"]}}), true),
        (json!({"sandbox": {"hosts": ["https://DB.localhost./"]}}), true),
        (json!({"sandbox": {"hosts": ["*.localhost", "127.0.0.1"]}}), true),
        (json!({"sandbox": {"hosts": ["*.localhost", "*"]}}), false),
        (json!({"sandbox": {"hosts": ["db.localhost:1"]}}), false),
        (json!({"sandbox": {"hosts": ["db.localhost"]}, "permissions": {"deny": ["connect(127.*)"]}}), false),
        (json!({"sandbox": {"hosts": ["db.localhost"], "network": false}}), false),
    ] {
        let (server, seen) = server();
        let script = [curl("-d plain", &outside(&server)), curl("-p -d tunnel", &outside(&server)), say("Done.")];
        let (scratch, model) = scripted(script, config.clone());
        denials(&scratch, &[BYPASS]);
        let results = model.request(2).results();
        assert_eq!(
            (results == ["reached plain", "reached tunnel"], seen.lock().unwrap().len()),
            (reaches, 2 * usize::from(reaches)),
            "{config}: {results:?}"
        );
    }
}

#[test]
#[ignore = "needs curl"]
fn one_question_does_for_all_the_connections_that_wait() {
    let (server, seen) = server();
    let many = || shell(&format!("for i in 1 2 3; do curl -sS --noproxy '' {} & done; wait", server.url()));
    let script = [many(), many(), say("One."), many(), say("Two."), many(), say("Three.")];
    let (scratch, model) = scripted(script, json!({}));
    let app = Terminal::start(&scratch, &["--trust", "--sandbox", "Go."]);
    app.asks("is on this machine").press(keys::ENTER);
    assert_eq!(model.request(1).last_result(), "reached ".repeat(3));
    app.asks("is on this machine").click(". No").press(keys::ENTER).shows("One.");
    assert_eq!(seen.lock().unwrap().len(), 3);

    app.enter("Again.").asks("is on this machine").click("Always allow").press(keys::ENTER).shows("Two.");
    app.enter("Once more.").shows("Three.");
    assert_eq!(seen.lock().unwrap().len(), 9);
    has(&scratch.read(scratch.data_folder().join("kept-rules.json")), &server.url().replace("http://", "connect("));
}

#[test]
#[ignore = "needs curl"]
fn behind_the_users_own_proxy_one_connection_carries_no_second_request() {
    let (upstream, seen) = server();
    let second = r#"exec 3<>/dev/tcp/127.0.0.1/${http_proxy##*:}
        printf 'GET http://a.test/1 HTTP/1.1\r\n\r\nGET http://b.test/2 HTTP/1.1\r\n\r\n' >&3; cat <&3"#;
    let (mut scratch, model) = scripted(
        [curl("-d body", "http://a.test/0"), shell(second), say("Done.")],
        json!({"sandbox": {"hosts": ["a.test"]}}),
    );
    scratch.set_env("http_proxy", &upstream.url());
    denials(&scratch, &[BYPASS]);
    assert_eq!(model.request(1).last_result(), "reached body");
    assert!(seen.lock().unwrap().iter().all(|target| target.starts_with("http://a.test/")), "{seen:?}");
}

#[test]
#[ignore = "needs pip, uv, npm, go and overlay mounts"]
fn real_package_clients_install_through_it_and_leave_the_users_caches_alone() {
    let mut scratch = scratch();
    let toolchain = std::path::Path::new(env!("CARGO")).parent().unwrap().display();
    let node = cxagent_os::find_program("npm").unwrap();
    let clients = std::env::var("CXAGENT_TEST_CLIENTS").unwrap();
    scratch.set_env("PATH", &format!("/usr/bin:/bin:{toolchain}:{clients}:{}", node.parent().unwrap().display()));
    sh(&scratch, include_str!("registries.sh"));
    let files = scratch.root.join("served");
    let registry = Server::start(move |request| {
        let path = files.join(request.path.trim_start_matches("http://packages.test/"));
        let kind = if path.is_dir() { "text/html" } else { "application/json" };
        let bytes = std::fs::read(&path).or_else(|_| std::fs::read(path.join("index.html")));
        bytes.map_or_else(|_| Response::new(404, kind, ""), |bytes| Response::new(200, kind, bytes))
    });
    scratch.set_env("http_proxy", &registry.url());
    let index = "--index-url http://packages.test/simple";
    let commands = [
        format!("python3 -m venv a && a/bin/pip -q install --disable-pip-version-check --trusted-host packages.test {index} demo && a/bin/python -m demo"),
        format!("uv -q venv -p /usr/bin/python3 b && uv -q pip install -p b {index} demo && b/bin/python -m demo"),
        "npm install --silent --no-audit --no-update-notifier --registry http://packages.test/npm demo && node -r demo -e 0".into(),
        "cd crate && cargo run -q".into(),
        "cd module && GOPROXY=http://packages.test/go GOSUMDB=off GOFLAGS=-mod=mod go run . 2>errors || cat errors".into(),
    ];
    let slow =
        |command: &String| cxagent_testkit::call("run_shell", json!({"command": command, "timeout_seconds": 600}));
    let model = Model::new(commands.iter().map(slow).chain([say("Done.")]));
    scratch.configure(&model, json!({"sandbox": {"hosts": ["packages.test"]}, "verify": ""}));
    let before = sh(&scratch, "find ~/.cache ~/.cargo ~/.npm");
    let output =
        scratch.command(&["-p", "Go.", "--sandbox", "--trust", "--permission-mode", "accept-edits"]).output().unwrap();
    let results = model.requests().pop().unwrap().results();
    assert!(
        results.len() == 5 && results.iter().all(|result| result.starts_with("installed\n")),
        "{results:#?} {output:?}"
    );
    assert_eq!(sh(&scratch, "find ~/.cache ~/.cargo ~/.npm; test ! -e ~/go"), before);
}
