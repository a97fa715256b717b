//! MCP servers and plugins, and the consent that they need.

use cxagent_testkit::is_alive;
use cxagent_testkit::mcp::StandIn;

use super::*;
use crate::plugins::puppet;

#[test]
fn each_server_is_started_within_the_time_and_ended() {
    let good = StandIn::default();
    let (scratch, _model) = healthy(json!({"mcp": {
        "good": {"command": good.command("")},
        "missing": {"command": ["no-such-program"]},
        "off": {"command": ["touch", "started"], "enabled": false},
    }}));
    let report = doctor(&scratch, &[]);
    report.fails(1).has("MCP servers", "good", "ok", "10 tools").has("MCP servers", "off", "skipped", "");
    report.has("MCP servers", "missing", "failed", "no-such-program");
    assert!(!good.processes().into_iter().any(is_alive) && !scratch.exists("started"));

    let (scratch, _model) = healthy(json!({"mcp": {"mute": {"command": ["sleep", "1000"], "timeoutMs": 1_000_000}}}));
    doctor(&scratch, &["--timeout", "1"]).has("MCP servers", "mute", "failed", "not done after 1");
}

#[test]
fn nothing_of_a_project_runs_without_consent_and_no_hook_runs_at_all() {
    let hooks = json!({"SessionStart": [{"hooks": [{"type": "command", "command": "touch hooked"}]}]});
    let (scratch, _model) = healthy(json!({"hooks": hooks}));
    let server = StandIn::default();
    scratch.write(".mcp.json", json!({"mcpServers": {"a": {"command": server.command("")}}}).to_string());
    scratch.write(".cxagent/config.json", json!({"mcp": {"b": {"command": server.command("")}}}).to_string());

    let report = doctor(&scratch, &[]);
    report.fails(0).has("Config", "project", "skipped", "needs your approval");
    report.has("MCP servers", "", "warning", ".mcp.json wait for your consent");
    assert!(server.processes().is_empty());

    scratch.run(&["--trust-project-settings", "doctor"]).exits(0);
    assert!(server.processes().len() == 2 && !scratch.exists("hooked"));
}

#[test]
fn a_plugins_library_is_loaded_only_if_its_files_are_approved() {
    let plugins = json!({"puppet": {"file": puppet::file()}, "lost": {"file": "lost.so"}});
    let (scratch, _model) = healthy(json!({"plugins": plugins}));
    let folder = puppet::place(&scratch.config_folder().join("plugins/puppet"), json!({}));
    let approve = || {
        let hash = cxagent_plugins::plugin::identity(&folder).unwrap();
        let approval = scratch.config_folder().join(format!("plugin-approvals/{hash}.json"));
        scratch.write(approval, r#"{"version": 1, "plugin": "puppet"}"#);
    };
    let report = doctor(&scratch, &[]);
    report.has("Plugins", "puppet", "warning", "not permanently approved").has(
        "Plugins",
        "lost",
        "failed",
        "lost.so is not in",
    );
    approve();
    doctor(&scratch, &[]).has("Plugins", "puppet", "ok", "1.0, 3 tools, 2 ask; its library loads");

    // Loading this would fail, so a mere warning shows that it was not tried.
    scratch.write(folder.join(puppet::file()), "not a library");
    doctor(&scratch, &[]).has("Plugins", "puppet", "warning", "not permanently approved");
    approve();
    doctor(&scratch, &[]).has("Plugins", "puppet", "failed", "library");
}
