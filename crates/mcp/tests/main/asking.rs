//! A server's questions.

use agent_core::{Answer, Block, Command, Event, FieldKind, Mode, Prompt, Scripted};
use cxagent_testkit::mcp::StandIn;
use serde_json::{Value, json};

use super::rig::{Rig, local};

fn asking(params: Value) -> Rig {
    let model = Scripted::new().call("mcp__s__ask", params).say("Done.");
    let rig = Rig::with_servers(model, [local("s", &StandIn::default(), "")]);
    rig.session.set_mode(Mode::Bypass);
    rig.send(Command::send("go"));
    rig
}

fn booking() -> Value {
    json!({"message": "Book a table", "requestedSchema": {"type": "object", "required": ["name", "seats"], "properties": {
        "name": {"type": "string", "title": "Name"},
        "seats": {"type": "integer", "minimum": 1, "maximum": 8, "default": 2},
        "day": {"type": "string", "format": "date"},
        "outside": {"type": "boolean"},
        "menu": {"type": "string", "oneOf": [{"const": "v", "title": "Vegan"}, {"const": "f", "title": "Fish"}]},
        "extras": {"type": "array", "items": {"type": "string", "enum": ["cake", "wine"]}},
    }}})
}

fn form(values: [&[&str]; 6]) -> Answer {
    Answer::Form(values.map(|field| field.iter().map(|value| (*value).to_owned()).collect()).into())
}

async fn answer_sent(rig: &mut Rig) -> Value {
    rig.turn_end().await;
    serde_json::from_str(&rig.results()[0]).unwrap()
}

#[tokio::test]
async fn a_schema_becomes_a_form_that_comes_back_until_its_values_fit() {
    let mut rig = asking(booking());
    let Prompt::Form(first) = rig.answer(form([&["Kim"], &["9"], &["soon"], &["No"], &[], &[]])).await.prompt else {
        panic!()
    };
    let kinds: Vec<_> = first.fields.iter().map(|field| field.kind).collect();
    assert_eq!(kinds[2..], [FieldKind::Text, FieldKind::Single, FieldKind::Single, FieldKind::Multiple]);
    assert_eq!(
        (first.title.as_str(), &first.fields[1].initial[..]),
        ("The MCP server 's' asks", &["2".to_owned()][..])
    );

    let mended = form([&["Kim"], &["4"], &[""], &["No"], &["Vegan"], &["cake", "wine"]]);
    let Prompt::Form(second) = rig.answer(mended).await.prompt else { panic!() };
    let intro = ["Book a table", "✗ seats must be at most 8.", "✗ day must look like 2030-01-31."];
    assert_eq!(second.intro, intro.map(|text| Block::Text(text.into())));
    assert_eq!(second.fields[0].initial, ["Kim"]);
    let content = json!({"name": "Kim", "seats": 4, "outside": false, "menu": "v", "extras": ["cake", "wine"]});
    assert_eq!(answer_sent(&mut rig).await, json!({"action": "accept", "content": content}));
}

#[tokio::test]
async fn dismissing_cancels_and_no_declines() {
    let mut rig = asking(booking());
    rig.answer(Answer::Declined).await;
    assert_eq!(answer_sent(&mut rig).await, json!({"action": "cancel"}));

    let mut rig =
        asking(json!({"mode": "url", "message": "Pay", "url": "http://127.0.0.1:1/pay", "elicitationId": "1"}));
    let Prompt::Form(asked) = rig.answer(Answer::Form(vec![vec!["No".into()]])).await.prompt else { panic!() };
    assert_eq!(asked.intro[1], Block::Text("http://127.0.0.1:1/pay".into()));
    assert_eq!(answer_sent(&mut rig).await, json!({"action": "decline"}));
}

#[tokio::test]
async fn stopping_the_turn_withdraws_the_form() {
    let mut rig = asking(booking());
    let question = rig.question().await;
    rig.send(Command::Stop);
    rig.until(|event| (event == Event::QuestionClosed(question.id)).then_some(())).await;
}
