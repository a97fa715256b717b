//! `/review`: a read-only worker reviews changes, and the user opens its findings or hands them back for fixing.

mod findings;
mod subject;

use std::sync::Mutex;

use agent_core::text::count;
use agent_core::{
    Agent, Block, Input, Item, Outcome, Picker, Session, SlashCommand, SlashError, SlashSpec, ToolFilter, ToolSpec,
    View, Worker, async_trait, lock,
};
use cxagent_os::Spawner;

use findings::Finding;
use subject::Subject;

const LAST: &str = "last";
const OPEN: &str = "Open the file";
const FIX: &str = "Ask the agent to fix it";
const FIX_ALL: &str = "all";
const READING_TOOLS: [&str; 4] = ["read_file", "glob", "grep", "run_shell"];

pub(crate) struct Review(pub(crate) Spawner);

#[derive(Default)]
struct LastFindings(Mutex<Vec<Finding>>);

/// A slash command is stopped by being dropped, and its worker must end with it.
struct StopOnDrop(Agent);

impl Drop for StopOnDrop {
    fn drop(&mut self) {
        self.0.stop();
    }
}

#[async_trait]
impl SlashCommand for Review {
    fn spec(&self) -> SlashSpec {
        SlashSpec::new("review", "[BRANCH|COMMIT|last]", "Have a read-only worker review the changes")
    }

    fn gives_way(&self) -> bool {
        true
    }

    async fn run(&self, session: &Session, target: &str) -> Result<(), SlashError> {
        let last = session.agent().local::<LastFindings>();
        if target == LAST {
            let findings = lock(&last.0).clone();
            if findings.is_empty() {
                return Err("There are no findings to go back to. Run /review first.".into());
            }
            return offer(session, &findings).await;
        }
        let Subject { title, brief } = subject::find(&self.0, session, target).await?;
        let answer = review(session, &title, brief).await?;
        let findings = findings::read(&answer, &session.agent().folder());
        lock(&last.0).clone_from(&findings);
        let found =
            if findings.is_empty() { String::new() } else { format!(": {}", count(findings.len() as u64, "finding")) };
        let blocks = if findings.is_empty() { vec![Block::Markdown(answer)] } else { findings::listing(&findings) };
        session.show(View::new(format!("Review of {title}{found}"), blocks));
        offer(session, &findings).await
    }
}

async fn review(session: &Session, title: &str, brief: String) -> Result<String, SlashError> {
    let main = session.agent();
    let is_granted = |name: &&str| main.tool_filter().allows(&ToolSpec::new(*name, "", ().into()));
    let mut worker = Worker::new("review", title, brief);
    worker.role = Some(include_str!("../../prompts/review.txt").trim().into());
    worker.tools = ToolFilter::only(READING_TOOLS.into_iter().filter(is_granted));
    worker.read_only = true;
    let (agent, work) = worker.start_for_user(session);
    let _stop = StopOnDrop(agent);
    let report = tokio::spawn(work).await?;
    if report.outcome != Outcome::Answered {
        return Err(format!("The review did not finish. {}", report.reason).into());
    }
    Ok(report.answer)
}

async fn offer(session: &Session, findings: &[Finding]) -> Result<(), SlashError> {
    if findings.is_empty() {
        return Ok(());
    }
    let agent = session.agent();
    let item = |(index, finding): (usize, &Finding)| {
        let mut item = Item::new(index.to_string(), finding.place(), finding.text.lines().next().unwrap_or_default());
        item.badge.clone_from(&finding.severity);
        item.details = [Block::Markdown(finding.text.clone())].into_iter().chain(finding.excerpt(&agent)).collect();
        item.actions = vec![OPEN.into(), FIX.into()];
        item
    };
    let mut picker = Picker::new("Review findings", findings.iter().enumerate().map(item).collect());
    picker.hint = "/review last shows this list again.".into();
    picker.items.extend((findings.len() > 1).then(|| Item::new(FIX_ALL, "Ask the agent to fix them all", "")));
    let Some((id, action)) = session.pick(picker).await else { return Ok(()) };
    let chosen = id.parse().ok().and_then(|index: usize| findings.get(index));
    match (chosen, action.as_deref()) {
        (Some(finding), Some(FIX)) => hand_back(session, std::slice::from_ref(finding)),
        (Some(finding), _) => session.open_file(agent.folder().join(&finding.path), Some(finding.line)),
        (None, _) if id == FIX_ALL => hand_back(session, findings),
        (None, _) => {}
    }
    Ok(())
}

fn hand_back(session: &Session, findings: &[Finding]) {
    // The reviewer wrote these words, so an `@` in them must attach nothing.
    let list: String =
        findings.iter().map(|it| format!("\n- {}: {}", it.place(), it.text.replace('@', "＠"))).collect();
    session
        .send(Input::new(format!("A review found the following. Check each, and fix what is really wrong.\n{list}")));
}
