//! Claude Code's plugins and marketplaces, and the list of our own plugins.

use cxagent_testkit::mcp::StandIn;
use cxagent_testkit::terminal::Terminal;
use cxagent_testkit::terminal::keys::{DOWN, ENTER};
use cxagent_testkit::{Scratch, call, say};
use serde_json::json;

use super::{assert_has, command, guard};
use crate::{BYPASS, scripted};

/// A marketplace in `../market`, whose plugin `kit` has one part of every kind.
fn marketplace(scratch: &Scratch, server: &StandIn) {
    let write = |path: &str, text: &str| scratch.write(format!("../market/{path}"), text);
    let servers = json!({"rust": {"command": "rust-analyzer"}});
    let plugins =
        json!([{"name": "kit", "source": "./kit"}, {"name": "rust-lsp", "source": "./lsp", "lspServers": servers}]);
    write(".claude-plugin/marketplace.json", &json!({"name": "shop", "plugins": plugins}).to_string());
    write("lsp/README.md", "");
    write("kit/.claude-plugin/plugin.json", r#"{"name": "kit", "version": "1.0.0"}"#);
    write("kit/commands/greet.md", "Greet $ARGUMENTS");
    write("kit/agents/critic.md", "---\ndescription: Finds faults\n---\nCriticise");
    write("kit/skills/ponder/SKILL.md", "---\ndescription: Thinks hard\n---\nThink");
    write("kit/mark", "from the plugin");
    write(
        "kit/hooks/hooks.json",
        &json!({"hooks": guard(command("cp \"${CLAUDE_PLUGIN_ROOT}/mark\" hooked"))}).to_string(),
    );
    let line = server.command("");
    write("kit/.mcp.json", &json!({"s": {"command": line[0], "args": line[1..]}}).to_string());
}

fn echo() -> cxagent_testkit::Reply {
    call("mcp__plugin_kit_s__echo", json!({"text": "echoed"}))
}

#[test]
fn plugin_dir_brings_every_part_for_one_run() {
    let ((scratch, model), server) = (scripted([echo(), say("ok")], json!({})), StandIn::default());
    marketplace(&scratch, &server);
    scratch.run(&["-p", "/kit:greet Ada", BYPASS, "--plugin-dir", "../market/kit"]).exits(0);
    assert_has(&model.request(0).body.to_string(), &["Greet Ada", "kit:critic", "kit:ponder"]);
    assert_has(&model.request(1).last_result(), &["echoed"]);
    assert_eq!(scratch.read("hooked"), "from the plugin");
}

#[test]
fn a_marketplace_in_git_installs_and_loads_under_both_consents() {
    let ((scratch, model), server) = (scripted([say("a"), echo(), say("b"), say("c")], json!({})), StandIn::default());
    marketplace(&scratch, &server);
    let mut git = std::process::Command::new("sh");
    git.args(["-c", "git init -q && git add . && git -c user.name=a -c user.email=a@b commit -qm a"]);
    let market = scratch.work.join("../market").canonicalize().unwrap();
    assert!(git.current_dir(&market).env_clear().envs(scratch.env.clone()).status().unwrap().success());
    scratch.run(&["plugin", "marketplace", "add", &format!("file://{}/.git", market.display())]).exits(0);
    assert_has(&scratch.run(&["plugin", "list"]).exits(0).stdout, &["shop/kit", "cannot load here", "own lsp plugin"]);
    assert_ne!(scratch.run(&["plugin", "install", "kit@shop"]).says("--yes").code, 0);
    scratch.run(&["plugin", "install", "kit@shop", "--yes", "--enable"]).exits(0);
    let is_loaded = |request: usize| model.request(request).body.to_string().contains("kit:ponder");
    scratch.run(&["-p", "go", BYPASS]).exits(0);
    assert!(!is_loaded(0) && server.processes().is_empty());

    let mut app = Terminal::start(&scratch, &["--trust"]);
    app.asks("PreToolUse").press(DOWN).press(ENTER).hides("PreToolUse").shows("accept-edits").enter("/exit");
    app.finish();
    scratch.run(&["-p", "go", BYPASS]).exits(0);
    assert!(is_loaded(1) && scratch.exists("hooked"));

    scratch.write(scratch.config_folder().join("plugins/shop/kit/mark"), "changed");
    scratch.run(&["-p", "go", BYPASS]).exits(0);
    assert!(!is_loaded(3));
}

#[test]
fn the_first_stored_form_of_a_claude_code_plugin_loads() {
    let config = json!({"plugins": {"kit": {"file": "kit/kit.plugin.json"}}});
    let (scratch, model) = scripted([say("ok")], config);
    let folder = scratch.config_folder().join("plugins/kit");
    scratch.write(folder.join("kit.plugin.json"), r#"{"claudeCodePlugin": 1, "manifest": {"name": "kit"}}"#);
    scratch.write(folder.join("commands/greet.md"), "Greet them");
    scratch.run(&["-p", "/kit:greet", "--plugin", "kit"]).exits(0);
    assert_has(&model.request(0).text(), &["Greet them"]);
}

#[test]
fn a_fresh_install_lists_our_own_plugins() {
    let (scratch, _model) = scripted([], json!({}));
    assert_has(&scratch.run(&["plugin", "list"]).exits(0).stdout, &["clone-finder", "cargo xtask catalog --add"]);
    Terminal::start(&scratch, &["--trust"])
        .shows("accept-edits")
        .enter("/plugins")
        .shows("lsp")
        .shows("browser")
        .shows("clone-finder");
}
