//! The sandbox as a choice for a folder, and everyday work inside it.

use std::io::{Read, Write};
use std::net::TcpStream;

use cxagent_testkit::terminal::{Terminal, keys};
use cxagent_testkit::{call, say};
use serde_json::json;

use super::{has, repository, sh, shell};
use crate::scripted;

const SHOW: &str = "sh -c 'touch made; echo confined=$CXAGENT_SANDBOX'";

#[test]
fn it_is_the_first_choice_is_kept_for_the_folder_and_its_worktrees_and_can_be_turned_off() {
    let script = [shell(SHOW), say("One."), shell(SHOW), say("Two."), shell("make"), say("Three.")];
    let (scratch, model) = scripted(script, json!({"verify": ""}));
    repository(&scratch);
    let mut app = Terminal::start(&scratch, &[]);
    app.asks("run commands in the sandbox").press(keys::ENTER).hides("Do you trust").enter("Go.").shows("One.");
    assert_eq!(model.request(1).last_result(), "confined=1\n");
    has(&model.request(0).text(), "unsandboxed");
    app.press(keys::CTRL_Q);
    app.finish();
    let stored = json!({"version": 1, "folders": {scratch.work.to_str().unwrap(): true}});
    assert_eq!(scratch.read(scratch.data_folder().join("sandboxed-folders.json")), format!("{stored:#}\n"));

    sh(&scratch, "git worktree add -q ../listed; mkdir ../planted; cp ../listed/.git ../planted/.git");
    let in_folder = |name: &str, arguments: &[&str]| {
        cxagent_testkit::Running::start(scratch.command(arguments).current_dir(scratch.root.join(name)))
            .finish()
            .exits(0)
            .stdout
    };
    in_folder("listed", &["-p", "Go.", "--permission-mode", "accept-edits"]);
    assert_eq!(model.request(3).last_result(), "confined=1\n");
    has(&in_folder("planted", &["permissions", "explain", "ls"]), "is not trusted");
    in_folder("listed", &["-p", "/permissions untrust"]);
    has(&in_folder("listed", &["permissions", "explain", "ls"]), "is not trusted");

    let app = Terminal::start(&scratch, &[]);
    app.shows("sandbox").enter("/sandbox").asks("by host").press(keys::ESC).hides("by host");
    app.enter("/sandbox off").shows("all your rights").enter("Go.").asks("with /sandbox on");
    assert!(!model.request(4).text().contains("unsandboxed"));
}

#[test]
fn a_flag_or_the_config_has_the_last_word() {
    let (scratch, model) = scripted([], json!({}));
    scratch.run(&["-p", "/sandbox off", "--sandbox"]).exits(2).says("keeps the sandbox on");
    scratch.configure(&model, json!({"sandbox": {"enabled": false}}));
    scratch.run(&["-p", "/sandbox on"]).exits(2).says("\"enabled\": false");
    scratch.configure(&model, json!({"sandbox": {"hosts": ["a b/c"]}}));
    scratch.run(&["-p", "/sandbox"]).exits(2).says("is not a host");
}

#[test]
#[ignore = "needs overlay mounts"]
fn tmp_and_the_caches_can_be_written_to_and_the_users_own_stay_as_they_are() {
    let beside = tempfile::tempdir_in("/tmp").unwrap();
    let [old, new] = ["old", "new"].map(|name| beside.path().join(name).display().to_string());
    std::fs::write(&old, "the machine's\n").unwrap();
    let write = format!(
        "echo mine > {new}; cat {old}; echo poison | tee ~/.cache/a/b ~/.cargo/c $npm_config_cache; cat ~/.cargo/credentials.toml"
    );
    let again = || shell("cat ~/.cache/a/b ~/.cargo/c");
    let script = [shell(&write), call("read_file", json!({"path": new})), again(), say("One."), again(), say("Two.")];
    let (scratch, model) = scripted(script, json!({}));
    for (path, text) in [(".cache/a/b", "sound\n"), (".cargo/credentials.toml", "SECRET")] {
        scratch.write(scratch.home.join(path), text);
    }
    for _ in 0..2 {
        scratch.run(&["-p", "Go.", "--sandbox", crate::BYPASS]).exits(0);
    }
    let results = model.request(3).results();
    assert!(results[0].starts_with("the machine's\npoison\ncat: ") && !results[0].contains("SECRET"), "{results:?}");
    assert_eq!(
        [&results[1], &results[2], &model.request(5).last_result()],
        ["mine\n", "poison\npoison\n", "poison\npoison\n"]
    );
    assert_eq!(
        sh(&scratch, &format!("cat ~/.cache/a/b; ls -A ~/.cargo; test ! -e {new}")),
        "sound\ncredentials.toml\n"
    );
}

#[test]
#[ignore = "needs python3 and curl"]
fn a_dev_server_is_reached_by_commands_and_by_the_user_once_they_open_it() {
    let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let serve = call(
        "run_shell",
        json!({"command": format!("python3 -m http.server -b 127.0.0.1 {port}"), "wait_for": "Serving"}),
    );
    let (scratch, model) =
        scripted([serve, shell(&format!("curl -s localhost:{port}/page.txt")), say("Served.")], json!({}));
    scratch.write("page.txt", "the page");
    let app = Terminal::start(&scratch, &["--trust", "--sandbox", "Serve it."]);
    app.shows("Served.").shows(&format!("/sandbox open {port}"));
    assert_eq!(model.request(2).last_result(), "the page");
    assert!(TcpStream::connect(("127.0.0.1", port)).is_err());

    app.enter(&format!("/sandbox open {port}")).shows(&format!("http://localhost:{port} now leads"));
    let (mut browser, mut page) = (TcpStream::connect(("127.0.0.1", port)).unwrap(), String::new());
    browser.write_all(b"GET /page.txt HTTP/1.0\r\n\r\n").unwrap();
    browser.read_to_string(&mut page).unwrap();
    assert!(page.ends_with("the page"), "{page}");
    app.enter(&format!("/sandbox close {port}")).shows("is closed");
    cxagent_testkit::wait_until("the port to close", || TcpStream::connect(("127.0.0.1", port)).is_err());
}
