//! Servers that send too much.

use agent_core::{Command, Event, Mode, Scripted};
use cxagent_mcp::{Local, ServerConfig, Transport};
use cxagent_testkit::mcp::StandIn;
use serde_json::{Value, json};

use crate::rig::{Rig, local};

const PING: &str = r#"{"jsonrpc":"2.0","id":7,"method":"ping"}"#;

/// A server that greets, offers the tool `go`, and runs `script` in bash when that is called. `answer RESULT` answers.
fn on_call(script: &str) -> ServerConfig {
    let greeting = json!({"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": {"name": "s", "version": "1"}});
    let tools = json!({"tools": [{"name": "go", "inputSchema": {"type": "object"}}]});
    let server = format!(
        r#"answer() {{ echo "{{\"jsonrpc\":\"2.0\",\"id\":$id,\"result\":$1}}"; }}
        while read -r line; do
            [[ $line =~ \"id\":([0-9]+) ]] && id=${{BASH_REMATCH[1]}}
            case $line in
                *'"initialize"'*) answer '{greeting}';;
                *tools/list*) answer '{tools}';;
                *tools/call*) {script};;
            esac
        done"#
    );
    ServerConfig::new("s", Ok(Transport::Local(Local::new(["bash", "-c", &server]))))
}

/// The result of one call, and how many reports of its progress were shown.
async fn call(server: ServerConfig, tool: &str, arguments: Value) -> (String, usize) {
    let mut rig = Rig::with_servers(Scripted::new().call(tool, arguments).say("Done."), [server]);
    rig.ready().await;
    rig.send(Command::SetMode(Mode::Bypass));
    rig.send(Command::send("go"));
    let mut reports = 0;
    rig.until(|event| {
        reports += usize::from(matches!(event, Event::CallProgress { .. }));
        matches!(event, Event::TurnEnded(_)).then_some(())
    })
    .await;
    (rig.results().remove(0), reports)
}

#[tokio::test]
async fn a_flood_of_pings_ends_the_connection_whether_or_not_the_answers_are_read() {
    for script in [format!("yes '{PING}'"), format!("while echo '{PING}'; do read -r pong; done")] {
        let (result, _) = call(on_call(&script), "mcp__s__go", json!({})).await;
        assert!(result.contains("It flooded cxagent with requests"), "{script}: {result}");
    }
}

#[tokio::test]
async fn a_flood_in_place_of_a_greeting_fails_the_start() {
    let server = ServerConfig::new("s", Ok(Transport::Local(Local::new(["yes", PING]))));
    let mut rig = Rig::with_servers(Scripted::new(), [server]);
    rig.ready().await;
    let shown = rig.slash("mcp show s").await;
    assert!(shown.contains("failed: It flooded cxagent"), "{shown}");
}

#[tokio::test]
async fn a_few_pings_are_answered_and_a_flood_of_progress_is_thinned() {
    let script = format!(
        r#"[[ $line =~ \"progressToken\":([^,}}]+) ]]; token=${{BASH_REMATCH[1]}}
        for i in {{1..200}}; do echo '{PING}'; read -r pong; done
        yes '{{"jsonrpc":"2.0","method":"notifications/progress","params":{{"progress":1,"progressToken":'$token'}}}}' | head -n 5000
        answer '{{"content":[{{"type":"text","text":"went"}}]}}'"#
    );
    let (result, reports) = call(on_call(&script), "mcp__s__go", json!({})).await;
    assert!(result == "went" && (1..2500).contains(&reports), "{result} {reports}");
}

#[tokio::test]
async fn a_huge_form_is_cancelled_without_a_question() {
    let fields: Value = (0..101).map(|field| (format!("f{field}"), json!({"type": "string"}))).collect();
    let form = json!({"message": "Fill in", "requestedSchema": {"type": "object", "properties": fields}});
    let (result, _) = call(local("s", &StandIn::default(), ""), "mcp__s__ask", form).await;
    assert!(result.contains("cancel"), "{result}");
}
