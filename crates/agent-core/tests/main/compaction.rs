use std::sync::{Arc, Mutex};

use agent_core::*;
use serde_json::{Value, json};

use crate::support::*;

const GOAL: &str = "Rename the « frob » module,\n  exactly like this.";

/// A model with a real window: it refuses what does not fit, makes `steps` calls, and writes `notes` when asked.
struct Cramped {
    window: u64,
    tells_window: bool,
    steps: usize,
    call: fn(usize) -> Value,
    notes: &'static str,
    seen: Mutex<Seen>,
}

#[derive(Default)]
struct Seen {
    requests: Vec<Vec<Message>>,
    summaries: usize,
    refusals: usize,
}

impl Cramped {
    fn new(steps: usize, call: fn(usize) -> Value) -> Self {
        Self { window: 4000, tells_window: true, steps, call, notes: "NOTES", seen: Mutex::default() }
    }

    async fn run(self, goal: &str) -> (TurnReport, Seen, Rig) {
        let model = Arc::new(self);
        let mut rig = Rig::with(model.clone(), MemoryStore::default(), |builder| builder);
        rig.session.agent().set_checklist(vec![Todo::new("rename it", TodoStatus::InProgress)]);
        let report = rig.turn(goal).await;
        let seen = std::mem::take(&mut *lock(&model.seen));
        (report, seen, rig)
    }
}

#[async_trait]
impl Provider for Cramped {
    fn info(&self) -> ModelInfo {
        let mut info = ModelInfo::new("cramped", "cramped");
        info.window = self.tells_window.then_some(self.window);
        info
    }

    async fn complete(&self, request: Request<'_>, _: DeltaSink<'_>) -> Result<Reply, ProviderError> {
        assert_sendable(request.messages);
        let mut seen = lock(&self.seen);
        let tokens = (request.system.len() + serde_json::to_string(request.messages).unwrap().len()) as u64 / 4;
        if tokens > self.window {
            seen.refusals += 1;
            return Err(ProviderError::Overflow { window: Some(self.window), message: "too long".into() });
        }
        if request.messages.last().unwrap().text().starts_with("[cxagent] Summarise") {
            seen.summaries += 1;
            return Ok(Reply::new(vec![Part::Text(self.notes.into())]));
        }
        seen.requests.push(request.messages.to_vec());
        let mut reply = match seen.requests.len() {
            step if step <= self.steps => calls(&[("look", (self.call)(step))])?,
            _ => Reply::new(vec![Part::Text("done".into())]),
        };
        reply.usage = Some(Usage::new(tokens, 20));
        Ok(reply)
    }
}

fn long_result(step: usize) -> Value {
    json!({"reply": format!("{step:09}\n"), "times": 280})
}

fn long_call(step: usize) -> Value {
    json!({"unused": format!("{step:09}\n").repeat(150)})
}

#[tokio::test(start_paused = true)]
async fn old_results_are_shortened_before_anything_is_summarised() {
    let (report, seen, _) = Cramped::new(6, long_result).run(GOAL).await;

    assert_eq!((report.outcome, seen.summaries, seen.refusals), (Outcome::Answered, 0, 0));
    let results = results(seen.requests.last().unwrap());
    assert!(results[0].len() <= 400 && results[0].contains("left out"));
    assert_eq!(results[5].len(), 2800);
}

#[tokio::test(start_paused = true)]
async fn the_goal_and_the_checklist_survive_any_number_of_summaries() {
    let (report, seen, rig) = Cramped::new(40, long_call).run(GOAL).await;

    assert_eq!((report.outcome, seen.refusals), (Outcome::Answered, 0));
    assert!((3..=12).contains(&seen.summaries), "{}", seen.summaries);
    let first = seen.requests.last().unwrap()[0].text();
    assert!(first.contains("NOTES") && first.contains(GOAL) && first.contains("[in_progress] rename it"), "{first}");

    let resumed = Rig::with(Arc::new(Scripted::new()), rig.store.clone(), |builder| builder);
    assert_eq!(resumed.session.agent().messages(), rig.session.agent().messages());
}

#[tokio::test(start_paused = true)]
async fn an_empty_summary_leaves_the_history_in_place() {
    let (report, seen, rig) = Cramped { notes: " ", ..Cramped::new(8, long_call) }.run(GOAL).await;

    assert_eq!(report.outcome, Outcome::Answered);
    assert!(seen.summaries > 0);
    assert_eq!(seen.requests.last().unwrap().len(), 17);
    assert!(rig.events.iter().any(|event| matches!(event, Event::Notice(it) if it.text.contains("history is kept"))));
}

#[tokio::test(start_paused = true)]
async fn an_overflow_teaches_the_window_and_is_retried_once() {
    let huge = |step| json!({"reply": format!("{step:09}\n"), "times": 3000});
    let (report, seen, rig) = Cramped { tells_window: false, ..Cramped::new(12, huge) }.run(GOAL).await;

    assert_eq!((report.outcome, seen.refusals), (Outcome::Answered, 1));
    assert_eq!(rig.session.agent().model().window, Some(4000));
}

#[tokio::test(start_paused = true)]
async fn a_message_larger_than_the_window_is_cut_with_a_warning() {
    let goal = format!("first {} last", "word ".repeat(20_000));
    let (report, seen, rig) = Cramped::new(0, long_call).run(&goal).await;

    assert_eq!(report.outcome, Outcome::Answered);
    let sent = seen.requests[0][0].text();
    assert!(sent.starts_with("first") && sent.ends_with("last") && sent.contains("left out"));
    assert!(rig.events.iter().any(|event| matches!(event, Event::Notice(it) if it.text.contains("too long"))));
}

#[tokio::test(start_paused = true)]
async fn when_nothing_can_be_freed_the_turn_stops_and_says_so() {
    let (report, seen, _) = Cramped { window: 100, ..Cramped::new(1, long_call) }.run(GOAL).await;

    assert_eq!((report.outcome, seen.refusals), (Outcome::Failed, 1));
    assert!(report.reason.contains("does not fit"));
}

#[tokio::test(start_paused = true)]
async fn compact_replaces_everything_and_context_adds_up() {
    let model = Scripted::new().window(9000).call("look", json!({})).say("done").say("NOTES").say("next");
    let mut rig = Rig::new(&model);
    rig.turn(GOAL).await;
    rig.connection.send(Command::Slash("context".into()));
    let view = rig.until(|event| if let Event::View(view) = event { Some(view.to_string()) } else { None }).await;
    rig.connection.send(Command::Slash("compact the names".into()));
    rig.until(|event| matches!(event, Event::Compacted(_)).then_some(())).await;
    rig.turn("more").await;

    assert!(view.contains("of 9,000 tokens. Compaction starts at 7,200.") && view.contains("Tool results"), "{view}");
    assert!(model.requests()[2].last().unwrap().text().ends_with("the names"));
    assert_eq!(last_request(&model).len(), 2);
}

#[tokio::test(start_paused = true)]
async fn the_request_for_a_summary_extends_the_conversation() {
    let model = Scripted::new().window(9000).call("look", json!({})).say("done").say("NOTES");
    let mut rig = Rig::new(&model);
    rig.turn(GOAL).await;
    rig.session.run_slash("compact").await.unwrap();

    let requests = model.requests();
    assert!(requests[2].starts_with(&requests[1]));
    assert!(requests[2].last().unwrap().text().starts_with("[cxagent] Summarise"));
}

#[tokio::test(start_paused = true)]
async fn a_model_that_works_on_when_asked_for_a_summary_is_asked_without_tools() {
    let model = Scripted::new().window(9000).say("done").call("change", json!({})).say("NOTES");
    let mut rig = Rig::new(&model);
    rig.turn(GOAL).await;
    rig.session.run_slash("compact").await.unwrap();

    assert_eq!((last_request(&model).len(), rig.runs().len()), (1, 0));
    assert!(last_request(&model)[0].text().starts_with("[cxagent] Summarise"));
    assert!(rig.session.agent().messages()[0].text().contains("NOTES"));
}

#[tokio::test(start_paused = true)]
async fn every_message_of_the_users_survives_summaries_in_order() {
    let model = ["a", "b", "NOTES", "c", "NOTES"].into_iter().fold(Scripted::new().window(9000), Scripted::say);
    let mut rig = Rig::new(&model);
    rig.turn("Push when done").await;
    rig.turn("never push").await;
    rig.session.run_slash("compact").await.unwrap();
    rig.turn("rename it").await;
    rig.session.run_slash("compact").await.unwrap();

    let summary = rig.session.agent().messages()[0].text();
    let expected = ["earlier turns", "Push when done", "never push", "latest turn", "rename it", "later one holds"];
    assert!(expected.map(|text| summary.find(text).unwrap()).is_sorted(), "{summary}");
}

#[tokio::test(start_paused = true)]
async fn more_messages_than_fit_keep_the_first_and_the_newest() {
    let model = (0..=60).fold(Scripted::new().window(4000), |model, _| model.say("ok"));
    let mut rig = Rig::new(&model);
    for number in 0..60 {
        rig.turn(&format!("wish number {number:02}")).await;
    }
    rig.session.run_slash("compact").await.unwrap();

    let summary = rig.session.agent().messages()[0].text();
    assert!(["number 00", "left out for lack of room", "number 58", "number 59"].iter().all(|it| summary.contains(it)));
    assert!(summary.len() < 2000 && !summary.contains("number 01"), "{summary}");
}

struct RunningJob;

#[async_trait]
impl Extension for RunningJob {
    async fn lasting_state(&self, _: &Agent) -> Vec<Note> {
        vec![Note::new("Job 1 is still running.")]
    }
}

#[tokio::test(start_paused = true)]
async fn state_that_lasts_is_in_the_very_next_request_and_only_once() {
    let model = Arc::new(Cramped::new(40, long_call));
    let mut rig = Rig::with(model.clone(), MemoryStore::default(), |it| it.extension(Arc::new(RunningJob)));
    rig.turn(GOAL).await;

    let seen = lock(&model.seen);
    let after_a_summary: Vec<_> = seen.requests.iter().filter(|request| request[0].text().contains("NOTES")).collect();
    assert!(!after_a_summary.is_empty());
    for request in after_a_summary {
        assert_eq!(request.iter().filter(|message| message.text().contains("Job 1")).count(), 1);
    }
}

#[tokio::test(start_paused = true)]
async fn a_resume_holds_only_the_images_that_are_still_sent() {
    let model = ["one", "NOTES", "two"].into_iter().fold(Scripted::new().window(90_000), Scripted::say);
    let mut rig = Rig::new(&model);
    for (name, compacts) in [("old", true), ("new", false)] {
        let mut input = Input::new("look");
        input.attachments.push(Attachment::new(name, ""));
        input.attachments[0].images.push(Image::new("image/png", name));
        rig.connection.send(Command::Send(input));
        rig.connection.send(Command::await_idle(0));
        rig.until(|event| matches!(event, Event::Idle(_)).then_some(())).await;
        if compacts {
            rig.session.run_slash("compact").await.unwrap();
        }
    }
    let mut resumed = Rig::with(Arc::new(Scripted::new()), rig.store.clone(), |builder| builder);
    resumed.until(|event| matches!(event, Event::CaughtUp).then_some(())).await;

    assert_eq!(resumed.session.agent().messages(), rig.session.agent().messages());
    let inputs = resumed.events.iter().filter_map(|it| if let Event::Input(input) = it { Some(input) } else { None });
    let images: Vec<_> = inputs.map(|input| input.attachments[0].images.clone()).collect();
    assert_eq!(images, [vec![], vec![Image::new("image/png", "new")]]);

    // A rewind to before the summary brings the old image back.
    let records = rig.store.load().unwrap();
    let first_end = records.iter().find(|record| matches!(record.entry, Entry::TurnEnded(_))).unwrap();
    resumed.connection.send(Command::await_idle(0));
    resumed.until(|event| matches!(event, Event::Idle(_)).then_some(())).await;
    resumed.session.rewind(first_end.id).unwrap();
    assert!(resumed.session.agent().messages()[0].parts.contains(&Part::Image(Image::new("image/png", "old"))));
}
