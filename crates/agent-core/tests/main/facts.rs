//! What front ends and providers learn as data.

use std::sync::Arc;

use agent_core::*;
use serde_json::{Value, json};

use crate::support::*;

struct Patch;

#[async_trait]
impl Tool for Patch {
    fn spec(&self) -> ToolSpec {
        ToolSpec::new("patch", "", json!({})).kind(ToolKind::Edit).aliases(&["apply_diff"]).hook_names(&["Edit"])
    }

    async fn intent(&self, _: &Value, _: &CallContext) -> Result<Intent, ToolError> {
        Ok(Intent::new("Patch", "a.txt").place(Place::new("a.txt", Some(3))))
    }

    async fn run(&self, _: Value, _: &CallContext) -> Result<ToolOutput, ToolError> {
        Err(ToolError::not_found("a.txt is missing"))
    }
}

struct PlainPatch;

#[async_trait]
impl Tool for PlainPatch {
    fn spec(&self) -> ToolSpec {
        ToolSpec::new("patch", "", json!({}))
    }

    async fn run(&self, _: Value, _: &CallContext) -> Result<ToolOutput, ToolError> {
        Ok(ToolOutput::new("patched"))
    }
}

async fn idle(rig: &mut Rig) -> u64 {
    rig.until(|event| if let Event::Idle(idle) = event { Some(idle.id) } else { None }).await
}

#[tokio::test(start_paused = true)]
async fn a_tool_declares_its_names_kind_place_and_outcome() {
    let model = Scripted::new().call("ApplyDiff", json!({})).say("done");
    let mut rig = Rig::with(Arc::new(model.clone()), MemoryStore::default(), |it| it.tool(Arc::new(Patch)));
    rig.turn("go").await;

    let started = rig.events.iter().find_map(|it| if let Event::CallStarted(info) = it { Some(info) } else { None });
    let started = started.unwrap();
    assert_eq!((&*started.tool, started.kind), ("patch", ToolKind::Edit));
    assert_eq!(started.place, Some(Place::new("a.txt", Some(3))));
    assert!(matches!(&last_request(&model)[2].parts[0], Part::Result(result) if result.facts.not_found));
    assert!(!ToolFilter::default().without(["apply-diff"]).allows(&Patch.spec()));
    assert!(ToolFilter::only(["apply_diff"]).allows(&Patch.spec()));
}

#[tokio::test(start_paused = true)]
async fn a_tool_that_replaces_another_stays_under_its_hooks() {
    let equip = |builder: SessionBuilder| builder.tool(Arc::new(Patch)).tool(Arc::new(PlainPatch));
    let rig = Rig::with(Arc::new(Scripted::new()), MemoryStore::default(), equip);

    assert_eq!(rig.session.tools().last().unwrap().hook_names, ["Edit"]);
}

#[tokio::test(start_paused = true)]
async fn a_denial_carries_the_users_remark() {
    let model = Scripted::new().call("change", json!({})).say("done");
    let equip = |builder: SessionBuilder| builder.gate(Arc::new(AskForEffects)).attended(true);
    let mut rig = Rig::with(Arc::new(model.clone()), MemoryStore::default(), equip);
    rig.connection.send(Command::send("go"));
    let id = rig.question().await.id;
    rig.connection.send(Command::Answer { id, answer: Answer::Deny("use b.txt".into()) });
    rig.end().await;

    let Part::Result(result) = &last_request(&model)[2].parts[0] else { panic!("no result") };
    assert_eq!((result.facts.denied, result.facts.user_remark.as_deref()), (true, Some("use b.txt")));
}

#[tokio::test(start_paused = true)]
async fn each_text_of_a_message_has_its_source() {
    let model = Scripted::new().say("done");
    let mut rig = Rig::new(&model);
    let mut input = Input::new("[cxagent] typed by the user");
    input.attachments = vec![Attachment::new("a.txt", "one\ntwo"), Attachment::prompt("/ship", "Ship it")];
    rig.connection.send(Command::Note(Note::new("Plan first.").about(Topic::PlanMode(true))));
    rig.connection.send(Command::Send(input));
    rig.end().await;

    assert_eq!(
        last_request(&model)[0].sourced_texts().collect::<Vec<_>>(),
        [
            (&Source::Note(Topic::PlanMode(true)), "Plan first."),
            (&Source::User, "[cxagent] typed by the user"),
            (&Source::Attachment("a.txt".into()), "one\ntwo"),
            (&Source::CommandPrompt("/ship".into()), "Ship it"),
        ]
    );
}

#[tokio::test(start_paused = true)]
async fn idle_comes_after_all_that_was_sent_before_it() {
    let mut rig = Rig::new(&Scripted::new().call("look", json!({"wait": 5000})).say("done"));
    rig.connection.send(Command::await_idle(1));
    assert_eq!(idle(&mut rig).await, 1);

    rig.connection.send(Command::run_slash(7, "contxt"));
    rig.connection.send(Command::run_slash(8, "context"));
    rig.connection.send(Command::send("go"));
    rig.connection.send(Command::await_idle(2));
    assert_eq!(idle(&mut rig).await, 2);

    let ends = rig.events.iter().filter_map(|it| if let Event::SlashEnded(end) = it { Some(end) } else { None });
    let mut ends: Vec<_> = ends.map(|end| (end.id, end.unknown, end.error.is_some())).collect();
    ends.sort();
    assert_eq!(ends, [(7, true, true), (8, false, false)]);
    assert!(rig.events.iter().any(|event| matches!(event, Event::TurnEnded(_))));
    assert!(!rig.events.iter().any(|event| matches!(event, Event::SlashDone { .. })));
}

#[tokio::test(start_paused = true)]
async fn a_front_end_that_does_not_ask_gets_no_idle_event() {
    let mut rig = Rig::new(&Scripted::new().say("done"));
    let mut other = rig.session.connect().unwrap();
    rig.connection.send(Command::send("go"));
    rig.connection.send(Command::await_idle(1));
    idle(&mut rig).await;

    assert!(!std::iter::from_fn(|| other.try_next()).any(|event| matches!(event, Event::Idle(_))));
}

#[derive(Default)]
struct Jobs(std::sync::Mutex<Vec<TerminalAction>>);

impl Extension for Jobs {
    fn terminal(&self, session: &Session, request: &TerminalRequest) {
        lock(&self.0).push(request.action.clone());
        let mut screen = TerminalScreen::default();
        screen.job = "job-1".into();
        session.show_terminal(screen);
    }
}

#[tokio::test(start_paused = true)]
async fn only_a_watcher_gets_a_jobs_screen_and_its_leaving_hands_the_job_back() {
    let jobs = Arc::new(Jobs::default());
    let mut rig = Rig::with(Arc::new(Scripted::new()), MemoryStore::default(), |it| it.extension(jobs.clone()));
    let mut watcher = rig.session.connect().unwrap();
    watcher.send(Command::Terminal(TerminalRequest::new("", TerminalAction::TakeOver)));
    while !matches!(watcher.next().await.unwrap(), Event::Terminal(_)) {}
    drop(watcher);
    while lock(&jobs.0).len() < 2 {
        tokio::task::yield_now().await;
    }
    rig.connection.send(Command::await_idle(1));
    idle(&mut rig).await;

    assert_eq!(*lock(&jobs.0), [TerminalAction::TakeOver, TerminalAction::Unwatch]);
    assert!(!rig.events.iter().any(|event| matches!(event, Event::Terminal(_))));
}
