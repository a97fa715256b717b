//! Servers in the interactive app.

use cxagent_testkit::mcp::StandIn;
use cxagent_testkit::say;
use cxagent_testkit::terminal::Terminal;
use cxagent_testkit::terminal::keys::{CTRL_Q, DOWN, ENTER};
use serde_json::{Map, json};

use super::{echo, local};
use crate::scripted;

#[test]
fn the_screen_takes_input_while_five_servers_are_starting() {
    let held = json!({"command": ["sleep", "1000"], "timeoutMs": 900_000});
    let servers: Map<_, _> = (0..5).map(|index| (format!("s{index}"), held.clone())).collect();
    let (scratch, _model) = scripted([say("Hello there.")], json!({"mcp": servers}));
    let mut terminal = Terminal::start(&scratch, &["--trust"]);
    terminal.shows("Ask anything").enter("hi").shows("Hello there.").enter("/mcp");
    terminal.wait("five servers that are starting", |terminal| terminal.text().matches("starting").count() >= 5);
    terminal.press(CTRL_Q);
    assert_eq!(terminal.finish(), 0);
}

#[test]
fn consent_to_a_projects_servers_holds_until_they_change() {
    let server = StandIn::default();
    let (scratch, _model) = scripted([echo("a"), say("Echoed."), echo("b"), say("Done."), say("Done.")], json!({}));
    let mut file = json!({"mcpServers": {"s": local(&server)}});
    scratch.write(".mcp.json", file.to_string());
    let mut terminal = Terminal::start(&scratch, &["--trust"]);
    terminal.asks("Use this project's MCP servers?");
    assert!(server.processes().is_empty());
    terminal.press(DOWN).press(ENTER).shows("Ask anything").enter("go");
    terminal.asks("Allow echo, from the s MCP server?").shows("3. Always allow this tool").hides("Would");
    terminal.press("3").shows("Echoed.").press(CTRL_Q);
    assert_eq!(terminal.finish(), 0);

    scratch.run(&["-p", "go", "--trust"]).exits(0);
    assert_eq!(server.calls().len(), 2);
    file["mcpServers"]["s"]["env"] = json!({"A": "1"});
    scratch.write(".mcp.json", file.to_string());
    scratch.run(&["-p", "go", "--trust"]).exits(0).says("are not used");
    assert_eq!(server.processes().len(), 2);
}
