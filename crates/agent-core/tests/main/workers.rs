use std::sync::Arc;

use agent_core::*;
use serde_json::{Value, json};

use crate::support::*;

struct Delegate(Scripted);

#[async_trait]
impl Tool for Delegate {
    fn spec(&self) -> ToolSpec {
        let mut spec = ToolSpec::new("delegate", "", json!({})).read_only();
        (spec.main_agent_only, spec.stops_itself) = (true, true);
        spec
    }

    async fn run(&self, arguments: Value, call: &CallContext) -> Result<ToolOutput, ToolError> {
        let mut worker = Worker::new("helper", "a chore", "do the chore");
        worker.provider = Some(Arc::new(self.0.clone()));
        if let Some(id) = arguments["resume"].as_str() {
            worker = worker.resuming(call.session(), id)?;
        }
        Ok(ToolOutput::new(worker.start(call).1.await.answer))
    }
}

fn rig(main: &Scripted, worker: &Scripted) -> Rig {
    let equip =
        |builder: SessionBuilder| builder.tool(Arc::new(Delegate(worker.clone()))).gate(Arc::new(AskForEffects));
    Rig::with(Arc::new(main.clone()), MemoryStore::default(), |builder| equip(builder).attended(true))
}

#[tokio::test(start_paused = true)]
async fn a_worker_has_its_own_conversation_and_shares_the_gate_and_the_ledger() {
    let main = Scripted::new().call("delegate", json!({})).say("done");
    let worker = Scripted::new().call("delegate", json!({})).call("change", json!({})).say("chore done");
    let mut rig = rig(&main, &worker);
    rig.connection.send(Command::send("go"));
    let question = rig.question().await;
    rig.connection.send(Command::Answer { id: question.id, answer: Answer::Deny(String::new()) });
    let report = rig.end().await;

    assert_eq!(question.worker.as_deref(), Some("helper · a chore"));
    assert_eq!(question.worker_id.as_deref(), Some("w1"));
    assert_eq!(results(&last_request(&main)), ["chore done"]);
    assert_eq!(last_request(&worker)[0].text(), "do the chore");
    assert!(results(&last_request(&worker))[0].starts_with("You have no tool named 'delegate'"));
    assert_eq!((report.steps, report.denials.len()), (2, 1));
    assert!(report.ledger.workers.usage.total() > 0 && report.ledger == rig.session.ledger());
}

#[tokio::test(start_paused = true)]
async fn a_stop_reaches_a_foreground_worker_and_a_crash_closes_it() {
    let mut rig = rig(&Scripted::new().call("delegate", json!({})), &Scripted::new().call("change", json!({})));
    rig.connection.send(Command::send("go"));
    rig.question().await;
    let crashed = Rig::with(Arc::new(Scripted::new()), rig.store.load().unwrap().into(), |builder| builder);
    rig.connection.send(Command::Stop);
    rig.end().await;

    let outcome = |session: &Session| session.workers()[0].1.as_ref().unwrap().outcome;
    assert_eq!((outcome(&rig.session), outcome(&crashed.session)), (Outcome::Stopped, Outcome::Interrupted));
}

#[tokio::test(start_paused = true)]
async fn a_finished_worker_goes_on_with_its_conversation() {
    let resume = |model: Scripted, id: &str| model.call("delegate", json!({"resume": id}));
    let main = ["w1", "w2", "w1", "w9"].into_iter().fold(Scripted::new().call("delegate", json!({})), resume);
    let main = main.say("done");
    let worker = Scripted::new().call("look", json!({})).say("first").say("second").say("third");
    rig(&main, &worker).turn("go").await;

    let requests = worker.requests();
    assert!(requests[2].starts_with(&requests[1]) && requests[3].starts_with(&requests[2]));
    assert_sendable(&requests[3]);
    let results = results(&last_request(&main));
    assert_eq!(results[..3], ["first", "second", "third"]);
    assert!(results[3].contains("Resume w2") && results[4].contains("no worker 'w9'"), "{results:?}");
}
