//! The rules of `docs/architecture.md` about which crate may depend on what.

use std::process::Command;

use serde_json::Value;

/// Each crate with those of ours that it may use.
const ALLOWED: &[(&str, &[&str])] = &[
    ("agent-core", &[]),
    ("cxagent-os", &[]),
    ("cxagent-plugin-sdk", &[]),
    ("cxagent-net", &[]),
    ("cxagent-index", &["cxagent-os"]),
    ("cxagent-client", &["agent-core"]),
    ("cxagent-guided", &["agent-core"]),
    ("cxagent-providers", &["agent-core", "cxagent-os", "cxagent-net", "cxagent-guided"]),
    ("cxagent-permissions", &["agent-core", "cxagent-os"]),
    ("cxagent-sessions", &["agent-core", "cxagent-os", "cxagent-client"]),
    ("cxagent-tui", &["agent-core", "cxagent-os", "cxagent-client"]),
    ("cxagent-tools", &["agent-core", "cxagent-os", "cxagent-net", "cxagent-permissions", "cxagent-index"]),
    ("cxagent-mcp", &["agent-core", "cxagent-os", "cxagent-net"]),
    ("cxagent-hooks", &["agent-core", "cxagent-os", "cxagent-net"]),
    (
        "cxagent-plugins",
        &["agent-core", "cxagent-os", "cxagent-net", "cxagent-plugin-sdk", "cxagent-mcp", "cxagent-hooks"],
    ),
    ("cxagent-web", &["agent-core", "cxagent-client", "cxagent-os", "cxagent-runtime", "cxagent-sessions"]),
    ("cxagent-acp", &["agent-core", "cxagent-client", "cxagent-os", "cxagent-runtime", "cxagent-sessions"]),
    (
        "cxagent-headless",
        &["agent-core", "cxagent-client", "cxagent-os", "cxagent-providers", "cxagent-runtime", "cxagent-sessions"],
    ),
];
const MAY_USE_ALL: [&str; 2] = ["cxagent", "cxagent-runtime"];
const NOT_IN_THE_CORE: [&str; 5] = ["reqwest", "hyper", "ratatui", "crossterm", "rusqlite"];

#[test]
fn crates_depend_only_on_what_they_may() {
    let output = Command::new(env!("CARGO"))
        .args(["metadata", "--format-version=1", "--no-deps", "--offline"])
        .output()
        .unwrap();
    let metadata: Value = serde_json::from_slice(&output.stdout).unwrap();
    let packages = metadata["packages"].as_array().unwrap();
    let dependencies = |name: &str| {
        let all = packages.iter().find(|package| package["name"] == name).unwrap()["dependencies"].as_array().unwrap();
        all.iter().filter(|dependency| dependency["kind"].is_null())
    };

    for package in packages.iter().filter(|package| is_in_crates(package["manifest_path"].as_str().unwrap())) {
        let name = package["name"].as_str().unwrap();
        let has_a_rule = ALLOWED.iter().any(|(known, _)| *known == name) || MAY_USE_ALL.contains(&name);
        assert!(has_a_rule, "add {name} to ALLOWED, and to docs/architecture.md");
    }
    for (name, allowed) in ALLOWED {
        for ours in dependencies(name).filter(|dependency| dependency["path"].is_string()) {
            assert!(allowed.iter().any(|allowed| ours["name"] == *allowed), "{name} uses {}", ours["name"]);
        }
    }
    assert!(
        !dependencies("agent-core").any(|dependency| NOT_IN_THE_CORE.iter().any(|name| dependency["name"] == *name))
    );
    let mut paths = MAY_USE_ALL.into_iter().flat_map(dependencies).filter_map(|it| it["path"].as_str());
    assert!(
        paths.all(|path| std::path::Path::new(path).parent().unwrap().ends_with("crates")),
        "a plugin is linked in"
    );
}

fn is_in_crates(manifest: &str) -> bool {
    std::path::Path::new(manifest).ancestors().nth(2).unwrap().ends_with("crates")
}
