use agent_core::Event;
use cxagent_client::{ChangeKind, Item, ItemId, SessionState, Transcript};
use serde_json::{Value, json};

fn event(json: Value) -> Event {
    serde_json::from_value(json).unwrap()
}

fn apply(transcript: &mut Transcript, json: Value) -> Vec<(usize, ChangeKind)> {
    transcript.apply(event(json)).into_iter().map(|change| (change.at.index, change.kind)).collect()
}

fn call(transcript: &mut Transcript, id: &str, facts: Value) {
    apply(transcript, json!({"call_started": {"id": id}}));
    apply(transcript, json!({"call_ended": {"summary": "+1", "result": {"call_id": id, "facts": facts}}}));
}

#[test]
fn a_stream_grows_and_is_then_discarded_or_completed() {
    use ChangeKind::{Added, Completed, Discarded, Grew, Updated};
    let mut transcript = Transcript::default();
    assert_eq!(apply(&mut transcript, json!({"reasoning": "Hm"})), [(0, Added), (1, Added)]);
    assert_eq!(apply(&mut transcript, json!({"text": "Ha"})), [(1, Grew(0)), (0, Updated)]);
    transcript.forget(ItemId::main(1));
    assert_eq!(apply(&mut transcript, json!({"text": "lf"})), [(1, Grew(2))]);
    assert_eq!(
        apply(&mut transcript, json!("discarded")),
        [(0, Discarded("Hm".into())), (1, Discarded("Half".into()))]
    );
    apply(&mut transcript, json!({"text": "Wh"}));
    assert_eq!(apply(&mut transcript, json!({"reply": {"text": "Whole"}}))[1], (3, Completed("Wh".into())));
    assert_eq!(transcript.item(ItemId::main(3)), &Item::Reply("Whole".into()));
    transcript.forget(ItemId::main(3));
    assert_eq!(transcript.item(ItemId::main(3)), &Item::Forgotten);
}

#[test]
fn a_call_is_not_verified_until_a_check_of_its_own_turn_passes() {
    let mut transcript = Transcript::default();
    call(&mut transcript, "edit", json!({"unchecked": true}));
    call(&mut transcript, "command", json!({}));
    apply(&mut transcript, json!({"turn_ended": {"verification": "unverified", "unverified_calls": ["command"]}}));
    call(&mut transcript, "edit", json!({"unchecked": true}));
    assert_eq!(transcript.main().call(3).unwrap().summary(), "+1 · not verified");
    apply(&mut transcript, json!({"turn_ended": {"verification": "passed"}}));
    let summaries = [0, 1, 3].map(|index| transcript.main().call(index).unwrap().summary());
    assert_eq!(summaries, ["+1 · not verified", "+1 · not verified", "+1"]);
}

#[test]
fn calls_with_one_id_belong_to_their_own_agents() {
    let mut transcript = Transcript::default();
    apply(&mut transcript, json!({"call_started": {"id": "1", "subject": "main"}}));
    apply(&mut transcript, json!({"worker_started": {"id": "w", "call": "1"}}));
    apply(&mut transcript, json!({"worker": {"id": "w", "event": {"call_started": {"id": "1", "subject": "own"}}}}));
    let subject = |worker| &transcript.call(transcript.open_call(worker, "1").unwrap()).unwrap().info.subject;
    assert_eq!([subject(None), subject(Some("w"))], ["main", "own"]);
    assert_eq!(transcript.open_call(Some("other"), "1"), None);

    assert_eq!(apply(&mut transcript, json!({"worker_ended": {"id": "w"}})), [(0, ChangeKind::WorkerEnded)]);
    apply(&mut transcript, json!({"call_started": {"id": "2"}}));
    apply(&mut transcript, json!({"worker_started": {"id": "x", "call": "2"}}));
    assert_eq!(transcript.running_workers().map(|worker| worker.row).collect::<Vec<_>>(), [ItemId::main(1)]);
}

#[test]
fn thousands_of_calls_end_in_any_order() {
    let mut transcript = Transcript::default();
    (0..4000).for_each(|id| drop(apply(&mut transcript, json!({"call_started": {"id": id.to_string()}}))));
    for id in (0..4000).map(|step| step * 7 % 4000) {
        let end = json!({"call_ended": {"result": {"call_id": id.to_string()}}});
        assert_eq!(apply(&mut transcript, end), [(id, ChangeKind::CallEnded)]);
    }
    assert_eq!(transcript.main().open_calls().count(), 0);
}

#[test]
fn a_session_that_is_lost_has_no_turn_or_question_and_can_be_resumed() {
    let mut session = SessionState::default();
    let question = json!({"question": {"id": 1, "prompt": {"form": {}}}});
    for json in [json!({"queue": ["go"]}), json!({"turn_started": 1}), question.clone(), question] {
        session.apply(&event(json));
    }
    assert_eq!((session.is_busy(), session.questions.len(), session.has_input), (true, 1, false));
    session.apply(&Event::Disconnected);
    assert_eq!((session.is_busy(), session.questions.len(), session.has_input), (false, 0, true));
}
