//! The first-party plugins as a user gets them: built into a catalog, installed from it, and called by a model.

use std::path::Path;
use std::process::Command;

use cxagent_testkit::http::{Response, Server};
use cxagent_testkit::{call, say};
use serde_json::json;

use crate::{scratch, scripted};

const FUNCTION: &str = "\
int sum(int *values, int count) {
  int total = 0;
  for (int at = 0; at < count; at++) {
    if (values[at] > 0 && at % 2 == 0)
      total += values[at] * 2;
  }
  return total;
}
";

fn build_catalog(out: &Path, base_url: &str) {
    let mut command = Command::new(env!("CARGO"));
    command.args(["xtask", "catalog", "--debug", "--base-url", base_url, "--out"]).arg(out);
    command.args(["--binary", env!("CARGO_BIN_EXE_cxagent")]).current_dir(env!("CARGO_MANIFEST_DIR"));
    let output = command.output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}

#[test]
#[ignore = "needs clangd, chromium, pdftotext and a font"]
fn each_plugin_installs_from_the_catalog_and_serves_a_session() {
    let host = scratch();
    let folder = host.work.clone();
    let store = Server::start(move |request| match std::fs::read(folder.join(request.path.trim_start_matches('/'))) {
        Ok(bytes) => Response::new(200, "application/octet-stream", bytes),
        Err(_) => Response::new(404, "text/plain", ""),
    });
    build_catalog(&host.work, &store.url());
    let catalog = format!("{}/catalog.json", store.url());

    let page = || Server::start(|_| Response::new(200, "text/html", "<h1>Welcome</h1>"));
    let (allowed, other) = (page(), page());
    let script = [
        call("find_clones", json!({})),
        call("find_clones", json!({"path": ".."})),
        call("lsp_definition", json!({"path": "b.c", "line": 7, "symbol": "result"})),
        call("get_diagnostics", json!({"path": "b.c"})),
        call("pdf_create", json!({"path": "out.pdf", "markdown": "# Привет"})),
        call("pdf_create", json!({"path": "out.pdf", "markdown": "gone", "overwrite": true})),
        call("browser_open", json!({"url": allowed.url()})),
        call("browser_open", json!({"url": other.url()})),
        call("browser_screenshot", json!({})),
        call("lsp_rename", json!({"path": "b.c", "line": 7, "symbol": "result", "new_name": "outcome"})),
        call(
            "replace_in_file",
            json!({"path": "b.c", "old_string": "return outcome", "new_string": "return nowhere_declared"}),
        ),
        say("done"),
    ];
    let (scratch, model) = scripted(script, json!({"stores": [{"name": "ours", "url": catalog}]}));
    scratch.write("a.c", FUNCTION);
    scratch.write("b.c", FUNCTION.replace("total", "result"));
    let mut arguments = vec!["--trust", "--permission-mode", "accept-edits", "-p", "go"];
    for name in ["ours/clone-finder", "ours/lsp", "ours/pdf", "ours/browser"] {
        scratch.run(&["plugin", "install", name, "--yes"]).exits(0);
        arguments.extend(["--plugin", name]);
    }
    let file = scratch.config_folder().join("config.json");
    let mut config: serde_json::Value = serde_json::from_str(&scratch.read(&file)).unwrap();
    let loopback_only = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"];
    config["plugins"]["ours/browser"]["settings"] =
        json!({"allowSites": [allowed.url()], "args": loopback_only, "timeoutSeconds": 120});
    scratch.write(&file, config.to_string());

    let finished = scratch.run(&arguments);
    assert_eq!(model.requests().len(), 12, "{}", finished.stderr);
    let result = |step: usize| model.request(step).last_result();
    for (step, part) in [
        (1, "8 lines, 2 copies, renamed\n   a.c:1-8\n   b.c:1-8"),
        (3, "b.c:2:7: int result = 0;"),
        (4, "No problems found."),
        (5, "Wrote out.pdf: 1 page"),
        (7, "# Welcome"),
        (10, "Edited b.c."),
        (11, "finds 1 new error:]\nb.c:7:10: Use of undeclared identifier 'nowhere_declared'"),
    ] {
        assert!(result(step).contains(part), "step {step}: {}", result(step));
    }
    // Nobody is there to answer, so what asks does not run.
    for step in [2, 6, 8] {
        assert!(result(step).contains("needs approval"), "step {step}: {}", result(step));
    }
    assert!(model.request(9).body.to_string().contains("data:image/jpeg;base64,/9j/"), "{}", result(9));
    assert!(model.request(0).system().contains("Lines and columns are 1-based"));
    let text = Command::new("pdftotext").arg(scratch.work.join("out.pdf")).arg("-").output().unwrap();
    assert_eq!(String::from_utf8_lossy(&text.stdout).trim(), "Привет");
    let left: Vec<_> = scratch.root.join("tmp").read_dir().unwrap().flatten().map(|entry| entry.file_name()).collect();
    assert!(left.iter().all(|name| !name.to_string_lossy().contains("browser")), "{left:?}");
}
