//! A command that starts another agent program is put on the record as a worker, so that front ends show it as one.

#[cfg(test)]
mod fuzz;
mod programs;
mod recognise;
mod wrappers;

use std::collections::HashMap;
use std::process::Command;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use agent_core::text::headline;
use agent_core::{
    Agent, CallContext, Effect, Extension, Intent, Outcome, Session, ToolOutput, TurnReport, WorkerEnd, WorkerInfo,
    async_trait, lock,
};
use cxagent_os::{RunOptions, Spawner};

use self::recognise::{Launch, recognise};
use crate::{JobEnd, Jobs};

const LISTING_PATIENCE: Duration = Duration::from_secs(5);
/// A session that is being started needs a moment to be listed.
const LISTING_DELAY: Duration = Duration::from_secs(2);
const OUTPUT_READ: usize = 32 * 1024;
const REPLY_LINES: usize = 3;

/// How to reach the named sessions of another agent program. In both commands `{session}` and `{host}` are filled in.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct ChatCommands {
    /// Prints the names of its sessions.
    pub list: Vec<String>,
    /// Opens one in the terminal.
    pub open: Vec<String>,
}

pub(crate) struct OtherAgents {
    pub(crate) spawner: Spawner,
    pub(crate) chats: HashMap<String, ChatCommands>,
}

/// One agent's cards that have not ended.
#[derive(Default)]
struct OpenCards(Mutex<Vec<Arc<Card>>>);

struct Card {
    info: Mutex<WorkerInfo>,
    launch: Launch,
    started: Instant,
    session: Session,
    chat: Option<ChatCommands>,
    spawner: Spawner,
}

#[async_trait]
impl Extension for OtherAgents {
    async fn before_run(&self, call: &CallContext, intent: &Intent) {
        let [Effect::Run(command) | Effect::RunUnsandboxed(command), ..] = intent.effects.as_slice() else { return };
        let Some(launch) = recognise(command) else { return };
        let described = if let Some(agent_core::Detail::Text(text)) = &intent.preview { Some(text) } else { None };
        let title = launch.prompt.as_ref().or(described).or(launch.session.as_ref()).unwrap_or(command);

        let mut info = WorkerInfo::default();
        (info.call, info.kind, info.harness) = (call.id().into(), launch.program.into(), launch.harness.clone());
        info.title = headline(title.trim().lines().next().unwrap_or_default(), 120);
        info.brief = launch.prompt.clone().unwrap_or_default();
        (info.model, info.effort, info.host) =
            (launch.model.clone().unwrap_or_default(), launch.effort.clone(), launch.host.clone());
        let card = Arc::new(Card {
            info: Mutex::new(call.session().announce_worker(info)),
            chat: self.chats.get(launch.program).cloned(),
            launch,
            started: Instant::now(),
            session: call.session().clone(),
            spawner: self.spawner.clone(),
        });
        lock(&call.agent().local::<OpenCards>().0).push(card.clone());
        tokio::spawn(call.session().closing().run_until_cancelled_owned(async move {
            tokio::time::sleep(LISTING_DELAY).await;
            card.look_for_chat().await;
        }));
    }

    async fn after_call(&self, call: &CallContext, _: &Intent, output: &mut ToolOutput) {
        let open = call.agent().local::<OpenCards>();
        let Some(card) = lock(&open.0).extract_if(.., |card| lock(&card.info).call == call.id()).next() else { return };
        let Some(job) = output.data["taskId"].as_str().and_then(|id| Jobs::of(call.session()).get(id)) else {
            let stopped = call.cancellation().is_cancelled();
            let outcome = if stopped {
                Outcome::Stopped
            } else if output.failed {
                Outcome::Failed
            } else {
                Outcome::Answered
            };
            let lines = output.facts.content_lines.clone().unwrap_or(0..usize::MAX);
            let printed: String = output.text.split_inclusive('\n').take(lines.end).skip(lines.start).collect();
            card.end(outcome, &printed);
            return card.look_for_chat().await;
        };
        card.update(|info| info.background = true);
        tokio::spawn(async move {
            let outcome = match job.ended().await {
                JobEnd::Stopped => Outcome::Stopped,
                end if end.is_success() => Outcome::Answered,
                _ => Outcome::Failed,
            };
            card.end(outcome, &job.output(OUTPUT_READ));
            card.session.closing().run_until_cancelled(card.look_for_chat()).await;
        });
    }

    async fn after_turn(&self, agent: &Agent, _: &mut TurnReport) {
        lock(&agent.local::<OpenCards>().0).drain(..).for_each(|card| card.end(Outcome::Stopped, ""));
    }
}

impl Card {
    fn update(&self, change: impl FnOnce(&mut WorkerInfo)) {
        let mut info = lock(&self.info);
        change(&mut info);
        self.session.announce_worker(info.clone());
    }

    fn end(&self, outcome: Outcome, output: &str) {
        let mut end = WorkerEnd::default();
        (end.id, end.outcome, end.millis) =
            (lock(&self.info).id.clone(), outcome, self.started.elapsed().as_millis() as u64);
        end.reply = reply(&self.launch.harness, output);
        self.session.announce_worker_end(end);
    }

    /// Offers "Open chat" once the program lists the run's session.
    async fn look_for_chat(&self) {
        let (Some(chat), Some(name)) = (&self.chat, &self.launch.session) else { return };
        let host = self.launch.host.as_deref().unwrap_or("localhost");
        // The model chose both words, so neither may become a flag or mean something to a shell.
        let is_plain =
            |word: &str| !word.starts_with('-') && word.chars().all(|c| c.is_alphanumeric() || "_-.:@/".contains(c));
        if !lock(&self.info).open_chat.is_empty() || !is_plain(name) || !is_plain(host) {
            return;
        }
        let filled = |words: &[String]| -> Vec<String> {
            words.iter().map(|word| word.replace("{host}", host).replace("{session}", name)).collect()
        };
        let list = filled(&chat.list);
        let Some((program, arguments)) = list.split_first() else { return };
        let mut command = Command::new(program);
        command.args(arguments).current_dir(self.session.folder());
        let Ok(listing) = self.spawner.run(command, RunOptions::new(LISTING_PATIENCE)).await else { return };
        if String::from_utf8_lossy(&listing.stdout)
            .split(|c: char| c.is_whitespace() || "\",|".contains(c))
            .any(|word| word == name)
        {
            self.update(|info| info.open_chat = filled(&chat.open));
        }
    }
}

/// Codex prints its answer after the count of tokens that it used. For the others, the end of the output has to do.
fn reply(harness: &str, output: &str) -> String {
    let lines: Vec<_> = output.trim_end().lines().collect();
    let is_count = |line: &&str| line.trim().chars().all(|c| c.is_ascii_digit() || ",. ".contains(c));
    let marker = lines.iter().rposition(|line| line.contains("tokens used")).filter(|_| harness == "codex");
    let after_count = marker.map(|at| {
        let count_follows =
            !lines[at].ends_with(|c: char| c.is_ascii_digit()) && lines.get(at + 1).is_some_and(is_count);
        lines[at + 1 + usize::from(count_follows)..].join("\n").trim().to_owned()
    });
    after_count.filter(|reply| !reply.is_empty()).unwrap_or_else(|| {
        let written: Vec<_> =
            lines[..marker.unwrap_or(lines.len())].iter().filter(|line| !line.trim().is_empty()).copied().collect();
        written[written.len().saturating_sub(REPLY_LINES)..].join("\n")
    })
}
