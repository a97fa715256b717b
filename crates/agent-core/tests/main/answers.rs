//! Replies that look like an answer and are none.

use agent_core::*;
use serde_json::json;

use crate::support::*;

fn ended(parts: Vec<Part>, stop: StopReason) -> Reply {
    let mut reply = Reply::new(parts);
    reply.stop = stop;
    reply
}

fn cut(text: &str) -> Result<Reply, ProviderError> {
    Ok(ended(vec![Part::Text(text.into())], StopReason::OutputCap))
}

#[tokio::test(start_paused = true)]
async fn a_cut_answer_is_continued_and_joined() {
    let model = Scripted::new().then(cut("The cause is an off-by")).then(cut("-one in the ")).say("loop.");
    let report = Rig::new(&model).turn("why?").await;

    assert_eq!((report.outcome, &*report.answer), (Outcome::Answered, "The cause is an off-by-one in the loop."));
    assert!(last_request(&model).last().unwrap().text().contains("cut off"));
}

#[tokio::test(start_paused = true)]
async fn a_cut_text_before_more_work_is_no_part_of_the_answer() {
    let model = Scripted::new().then(cut("I think that")).call("look", json!({})).say("It is fine.");

    assert_eq!(Rig::new(&model).turn("why?").await.answer, "It is fine.");
}

#[tokio::test(start_paused = true)]
async fn an_answer_that_is_always_cut_ends_at_a_limit() {
    let model = (0..9).fold(Scripted::new(), |model, _| model.then(cut("more ")));
    let report = Rig::new(&model).turn("write").await;

    assert_eq!((report.outcome, report.cause), (Outcome::Limit, Some(EndCause::OutputLimit)));
    assert_eq!(report.answer, "more more more more ");
}

#[tokio::test(start_paused = true)]
async fn a_refusal_fails_with_its_explanation_and_runs_nothing() {
    let call = Part::Call(ToolCall::new("1", "change", json!({})));
    for parts in [vec![], vec![Part::Text("Sure, here".into())], vec![call]] {
        let mut refusal = ended(parts, StopReason::Filtered);
        refusal.explanation = "This breaks\nthe usage policy.".into();
        let model = Scripted::new().then(Ok(refusal)).say("next");
        let mut rig = Rig::new(&model);
        let report = rig.turn("go").await;

        assert_eq!((report.outcome, report.cause), (Outcome::Failed, Some(EndCause::Refused)));
        assert!(report.reason.contains("This breaks the usage policy."), "{}", report.reason);
        assert_eq!((model.requests().len(), rig.runs().len()), (1, 0));
        rig.turn("something else").await;
        assert_sendable(&last_request(&model));
    }
}

#[tokio::test(start_paused = true)]
async fn an_announced_call_gets_one_nudge_in_a_turn() {
    let model = Scripted::new().call("look", json!({})).say("Now let me write the fix:");
    let model = model.call("change", json!({})).say("Now let me run the tests:");
    let mut rig = Rig::new(&model);
    let report = rig.turn("fix it").await;

    assert!(model.requests()[2].last().unwrap().text().contains("called no tool"));
    assert_eq!((report.outcome, report.steps, report.calls), (Outcome::Answered, 4, 2));
}
