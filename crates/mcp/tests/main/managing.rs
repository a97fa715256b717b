//! `/mcp`, prompts and mentions.

use agent_core::{Answer, Command, CompletionKind, Event, Prompt, Scripted, View};
use cxagent_testkit::is_alive;
use cxagent_testkit::mcp::StandIn;

use super::rig::{Rig, local};

fn pick(item: &str, action: &str) -> Answer {
    Answer::Picked { item: item.into(), action: Some(action.into()) }
}

#[tokio::test]
async fn the_picker_shows_state_tools_and_errors_and_reconnects() {
    let (good, bad) = (StandIn::default(), StandIn::default());
    let servers = [local("good", &good, ""), local("bad", &bad, "[ -e mended ] || { echo no database >&2; exit 1; }")];
    let mut rig = Rig::with_servers(Scripted::new(), servers);
    rig.ready().await;
    std::fs::write(rig.folder.path().join("work/mended"), "").unwrap();

    rig.send(Command::Slash("mcp".into()));
    let Prompt::Picker(picker) = rig.answer(pick("bad", "Reconnect")).await.prompt else { panic!() };
    let shown = |index: usize| View::new(&picker.items[index].badge, picker.items[index].details.clone()).to_string();
    assert!(shown(0).starts_with("ready") && shown(0).contains("mcp__good__echo"), "{}", shown(0));
    assert!(shown(1).starts_with("failed") && shown(1).contains("Last output\nno database"), "{}", shown(1));
    assert_eq!(rig.slash_end().await, "The MCP server 'bad' is ready: 10 tools, 1 prompt, resources.\n");

    rig.slash("mcp reconnect good").await;
    assert_eq!(good.processes().into_iter().map(is_alive).collect::<Vec<_>>(), [false, true]);
    rig.slash("mcp disable good").await;
    assert!(!is_alive(good.processes()[1]));
    assert!(!rig.session.tools().iter().any(|tool| tool.name.starts_with("mcp__good")));
    assert!(!rig.session.commands().iter().any(|command| command.name.starts_with("mcp__good")));
    assert_eq!(rig.slash("mcp reconnect god").await, "No MCP server is named 'god'. There are: good, bad.");
}

#[tokio::test]
async fn commands_answer_while_servers_are_starting() {
    let held = |index| local(&format!("s{index}"), &StandIn::default(), "sleep 1000");
    let mut rig = Rig::with_servers(Scripted::new(), (0..5).map(held));
    rig.slash("no-such-command").await;
    rig.send(Command::Slash("mcp".into()));
    let Prompt::Picker(picker) = rig.answer(Answer::Declined).await.prompt else { panic!() };
    assert_eq!(picker.items.iter().map(|item| item.badge.as_str()).collect::<Vec<_>>(), ["starting"; 5]);
    rig.session.close().await;
}

#[tokio::test]
async fn a_prompt_completes_its_arguments_and_asks_for_what_is_missing() {
    let mut rig = Rig::with_servers(Scripted::new().say("Done."), [local("s", &StandIn::default(), "")]);
    rig.ready().await;
    assert_eq!(rig.complete(CompletionKind::Arguments("mcp__s__trip".into()), "").await, ["Oslo", "\"New York\""]);
    rig.send(Command::Slash("mcp__s__trip mood=calm".into()));
    rig.answer(Answer::Form(vec![vec!["Oslo".into()]])).await;
    let input = rig.until(|event| if let Event::Input(input) = event { Some(input) } else { None }).await;
    assert_eq!(input.text, r#"Plan a trip: {"mood":"calm","city":"Oslo"}"#);
}

#[tokio::test]
async fn resources_complete_a_mention() {
    let mut rig = Rig::with_servers(Scripted::new(), [local("s", &StandIn::default(), "")]);
    let listed = async { while rig.complete(CompletionKind::Mention, "s:").await.is_empty() {} };
    tokio::time::timeout(cxagent_testkit::PATIENCE, listed).await.unwrap();
    assert_eq!(rig.complete(CompletionKind::Mention, "today").await, ["s:notes://today"]);
    assert!(rig.complete(CompletionKind::Mention, "src/").await.is_empty());
}
