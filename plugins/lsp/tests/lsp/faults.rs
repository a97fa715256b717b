//! Questions, wrong arguments and servers that misbehave. None needs a real server.

use cxagent_lsp::Lsp;
use cxagent_plugin_sdk::{Call, Context, Plugin, Reply, Value, json};
use cxagent_testkit::fuzz::Fuzz;

use crate::framing::{read_message, write_all};
use crate::{Project, assert_has};

const SOURCE: &str = "one two\n😀 three two\n";

/// A project whose `.x` files are served by a shell script.
pub(crate) fn served_by(script: &str, timeout: u32) -> Project {
    let server = json!({"command": "sh", "args": ["-c", script], "extensions": [".X"]});
    Project::new(json!({"servers": {"x": server}, "timeoutSeconds": timeout}), &[("a.x", SOURCE)])
}

/// A script that answers `initialize`, and the definition request with the file `answer`. It logs what it gets.
pub(crate) const CANNED: &str = r#"
    say() { printf 'Content-Length: %s\r\n\r\n%s' "$(printf %s "$1" | wc -c)" "$1"; }
    echo 'a banner'
    while read -r _ length && read -r _; do
        body=$(dd bs=1 count="${length%?}" 2>/dev/null); printf '%s\n' "$body" >> .log
        case $body in
            *'"initialize"'*) say 'not JSON'; say '{"id":1,"result":{"capabilities":{"diagnosticProvider":{}}}}' ;;
            *'/definition"'*) say "{\"id\":2,\"result\":$(cat .answer)}" ;;
            *'"shutdown"'*) exit ;;
        esac
    done"#;

#[test]
fn positions_count_characters_from_one_and_only_the_projects_own_lines_are_quoted() {
    let project = served_by(CANNED, 60);
    let outside = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(outside.path(), "far\nfar away\n").unwrap();
    project.write(".env", "A=1\nTOKEN=hush\n");
    std::os::unix::fs::symlink(outside.path(), project.folder.path().join("link.x")).unwrap();
    let location = |name: &str| {
        let uri = url::Url::from_file_path(project.folder.path().join(name)).unwrap();
        json!({"uri": uri.as_str(), "range": {"start": {"line": 1, "character": 3}}})
    };
    project.write(".answer", &json!([location("a.x"), location(".env"), location("link.x"), 7]).to_string());

    let answer = project.call("lsp_definition", json!({"file": "a.x", "line": 2, "column": 9}));
    let mut lines: Vec<_> = answer.lines().collect();
    lines.sort();
    let far = format!("{}:2:4", outside.path().canonicalize().unwrap().display());
    assert_eq!(lines, [".env:2:4", &far, "a.x:2:3: 😀 three two"]);
    let log = std::fs::read_to_string(project.folder.path().join(".log")).unwrap();
    assert_has(&log, r#""position":{"line":1,"character":9}"#);
}

#[test]
fn a_server_that_may_run_the_projects_code_asks_before_its_first_start() {
    let project = served_by("exit", 60);
    let gate = |path: &str| project.plugin.gate("lsp_symbols", &json!({"file_path": path}));
    assert_eq!(gate("a.rs").unwrap().scope.as_deref(), Some("rust-analyzer"));
    assert_eq!(gate("a.c"), None);
    for path in ["../a.c", ".hidden/a.c", "../a.rs"] {
        assert!(!gate(path).unwrap().always_askable, "{path}");
    }
    assert!(gate("a.x").is_some());
    assert_has(&project.call("lsp_diagnostics", json!({})), "Give 'path'");
    project.problems("a.x");
    assert_eq!(gate("a.x"), None);
}

#[test]
fn wrong_arguments_say_what_would_be_right() {
    let project = served_by("exit", 60);
    let definition = |arguments: Value| project.call("lsp_definition", arguments);
    assert_has(&project.at("lsp_definition", "a.x", 1, "A::three()"), "Call again with one of these: 2.");
    assert_has(&project.at("lsp_definition", "a.x", 1, "tw"), "'tw' is not in this file");
    assert_has(&project.at("lsp_definition", "b.x", 1, "two"), "Cannot read b.x");
    assert_has(&project.at("lsp_definition", "a.txt", 1, "two"), "or use grep: .x .rs");
    assert_has(&definition(json!({"path": "a.x", "line": 0, "column": 1})), "from 1 to 2");
    assert_has(&definition(json!({"path": "a.x", "line": 1, "column": 99})), "a name on line 1: one two");
    assert_has(&definition(json!({})), "Give 'path'");
}

#[test]
fn a_server_that_is_missing_dies_or_hangs_fails_the_call_alone() {
    let missing = Project::new(json!({"servers": {"gopls": {"command": "no-such-gopls"}}}), &[("a.go", "")]);
    assert_has(&missing.problems("a.go"), "The user can install it (go install");

    let dying = served_by("echo x >> .starts; echo 'no licence' >&2", 60);
    for _ in 0..2 {
        assert_eq!(dying.problems("a.x"), "failed: x ended. The next call starts it again.\nno licence");
    }
    assert_eq!(std::fs::read_to_string(dying.folder.path().join(".starts")).unwrap(), "x\nx\n");

    assert_has(&served_by("exec cat 3>&1 >/dev/null", 1).problems("a.x"), "did not answer in time");

    let hanging = served_by("exec cat 3>&1 >/dev/null", 600);
    let call = Call::new("lsp_symbols", json!({"path": "a.x"})).in_directory(hanging.folder.path());
    call.cancel();
    assert_eq!(hanging.plugin.invoke(&call).unwrap_err().to_string(), "Cancelled.");
}

#[test]
fn settings_change_and_remove_the_defaults() {
    let settings = json!({"servers": {"gopls": false, "clangd": {"extensions": ["cu"]}}});
    let Reply::Reported(list) = Project::new(settings, &[]).plugin.command("lsp", "").unwrap() else { panic!() };
    assert!(list.starts_with("clangd (.cu): starts on first use\n") && !list.contains("gopls"), "{list}");

    let refusal =
        |servers: Value| Lsp::start(Context::new(".", json!({"servers": servers}))).err().unwrap().to_string();
    assert_has(&refusal(json!({"zls": {"command": "zls"}})), "servers.zls needs 'command' and 'extensions'");
    assert_has(&refusal(json!({"gopls": {"comand": "x"}})), "unknown field `comand`");
    assert_has(&refusal(json!({"gopls": "x"})), "must be an object, or false");
}

#[test]
fn messages_come_whole_in_any_chunks_whatever_they_hold() {
    let samples =
        ["Content-Length: 2\r\nContent-Type: x\r\n\r\n{}", "a banner\ncontent-length:1\n\n7Content-Length: 0\r\n\r\n"];
    Fuzz::new(samples).tokens(&["Content-Length: ", "\r\n", "\r\n\r\n", "9"]).bytes_with(|bytes, random| {
        let mut read = |bytes: &[u8]| {
            let mut input = std::io::BufReader::with_capacity(random.usize(1..20), bytes);
            std::iter::from_fn(|| read_message(&mut input)).collect::<Vec<_>>()
        };
        assert_eq!(read(bytes), read(bytes));
        let (messages, mut pipe) = ([json!({"params": String::from_utf8_lossy(bytes)}), json!({"id": 1})], Vec::new());
        write_all(&mut pipe, messages.clone()).unwrap();
        assert_eq!(read(&pipe), messages.map(|message| message.to_string().into_bytes()));
    });
}
