//! Choosing the hooks of an event, and running them side by side.

use std::collections::HashSet;
use std::io;
use std::path::PathBuf;
use std::process::Command;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use agent_core::{Agent, CallContext, Level, Note, ToolSpec, lock};
use cxagent_os::{Finished, RunOptions, Spawner};
use futures_util::future::join_all;
use serde_json::{Value, json};
use tokio::task::JoinSet;

use crate::reply::Reply;
use crate::{Hook, HookEvent, dialect, exports};

const PROJECT_VARIABLES: [&str; 2] = ["CLAUDE_PROJECT_DIR", "CXAGENT_PROJECT_DIR"];
/// A hook that is done by then does not flicker through the status line.
const QUIET_TIME: Duration = Duration::from_millis(300);

#[derive(Clone)]
pub(crate) struct Runner {
    pub(crate) spawner: Spawner,
    pub(crate) project: PathBuf,
    pub(crate) transcript: PathBuf,
    pub(crate) hooks: Arc<Mutex<Vec<Arc<Hook>>>>,
    pub(crate) background: Arc<Mutex<JoinSet<()>>>,
    /// Set for the hooks that may export variables.
    pub(crate) exports: Option<PathBuf>,
}

impl Runner {
    pub(crate) fn has(&self, events: &[HookEvent]) -> bool {
        lock(&self.hooks).iter().any(|hook| events.contains(&hook.event))
    }

    /// Runs the hooks of an event that has no call. A matcher is tried on `subject`.
    pub(crate) async fn fire(&self, agent: &Agent, event: HookEvent, subject: &str, fields: Value) -> Reply {
        let hooks = self.choose(event, |hook| {
            hook.condition.is_none() && (!event.has_matcher() || hook.matcher.covers(&[subject]))
        });
        self.run_all(agent, hooks, || fields).await
    }

    pub(crate) async fn fire_session_start(&self, agent: &Agent, source: &str) -> Reply {
        if !self.has(&[HookEvent::SessionStart]) {
            return Reply::silent();
        }
        let script = tempfile::NamedTempFile::new().ok();
        let runner = Self { exports: script.as_ref().map(|script| script.path().into()), ..self.clone() };
        let fields = json!({"source": source, "model": agent.model().model});
        let reply = runner.fire(agent, HookEvent::SessionStart, source, fields).await;
        if let Some(script) = script {
            let mut shell = shell();
            self.place(agent, &mut shell);
            exports::adopt(&script, &self.spawner, shell).await;
        }
        reply
    }

    /// Runs the hooks for a call, and for each call that it stands for, as a patch does for an edit of each file.
    /// `more` gives the event's own fields from a call's tool and `tool_input`.
    pub(crate) async fn fire_for_call(
        &self,
        call: &CallContext,
        event: HookEvent,
        arguments: &Value,
        more: impl Fn(&ToolSpec, &Value) -> Value,
    ) -> Reply {
        if !self.has(&[event]) {
            return Reply::silent();
        }
        let mut reply = self.fire_for_one(call, event, arguments, &more).await;
        let updated = reply.new_input.clone().map(|input| dialect::updated_arguments(call, arguments, input));
        let mut parts = Vec::new();
        for (part, arguments) in call.equivalents(updated.as_ref().unwrap_or(arguments)) {
            let mut said = self.fire_for_one(&part, event, &arguments, &more).await;
            let changes = |input| dialect::updated_arguments(&part, &arguments, input) != arguments;
            if said.new_input.take().filter(|_| event == HookEvent::PreToolUse).is_some_and(changes) {
                let why = format!("this change must be made in another way. Make it with {}.", part.spec().name);
                said.objections.push((format!("{event} hook"), why));
            }
            parts.push(said);
        }
        reply.add_parts(parts);
        reply
    }

    async fn fire_for_one(
        &self,
        call: &CallContext,
        event: HookEvent,
        arguments: &Value,
        more: &impl Fn(&ToolSpec, &Value) -> Value,
    ) -> Reply {
        let names = dialect::names(call.spec());
        let applies = |hook: &Hook| {
            hook.matcher.covers_tool(call.spec())
                && hook.condition.as_ref().is_none_or(|condition| condition.holds(call, arguments))
        };
        let fields = || {
            let input = dialect::tool_input(call, arguments);
            let own = more(call.spec(), &input);
            let (theirs, ours) = (names[0], &call.spec().name);
            joined(
                json!({"tool_name": theirs, "cxagent_tool_name": ours, "tool_input": input, "tool_use_id": call.id()}),
                own,
            )
        };
        self.run_all(call.agent(), self.choose(event, applies), fields).await
    }

    /// Runs work that nothing waits for but the session's end.
    pub(crate) fn detach(&self, work: impl Future<Output = ()> + Send + 'static) {
        let mut tasks = lock(&self.background);
        while tasks.try_join_next().is_some() {}
        tasks.spawn(work);
    }

    /// A command that several files name runs once.
    fn choose(&self, event: HookEvent, applies: impl Fn(&Hook) -> bool) -> Vec<Arc<Hook>> {
        let hooks = lock(&self.hooks).clone();
        let fitting = hooks.into_iter().filter(|hook| hook.event == event && applies(hook));
        // One that nothing waits for decides nothing, so it cannot stand in for one that does.
        let mut seen = HashSet::new();
        fitting.filter(|hook| seen.insert((hook.background, hook.command_line()))).collect()
    }

    async fn run_all(&self, agent: &Agent, hooks: Vec<Arc<Hook>>, fields: impl FnOnce() -> Value) -> Reply {
        let mut reply = Reply::silent();
        let Some(event) = hooks.first().map(|hook| hook.event) else { return reply };
        let input: Arc<str> = format!("{}\n", joined(self.common_fields(agent, event), fields())).into();
        let (background, awaited): (Vec<_>, Vec<_>) = hooks.into_iter().partition(|hook| hook.background);
        for hook in background {
            self.detach(self.clone().run_unawaited(agent.clone(), hook, input.clone()));
        }
        let runs = join_all(awaited.iter().map(|hook| self.run_with_status(agent, hook, &input))).await;
        awaited.iter().zip(runs).for_each(|(hook, run)| reply.add(hook, run));
        tell_user(agent, &mut reply);
        reply
    }

    async fn run_unawaited(self, agent: Agent, hook: Arc<Hook>, input: Arc<str>) {
        let mut reply = Reply::silent();
        reply.add(&hook, self.run(&agent, &hook, &input).await);
        tell_user(&agent, &mut reply);
        for text in reply.objection().into_iter().chain(reply.for_model) {
            agent.note(Note::new(text));
        }
    }

    async fn run_with_status(&self, agent: &Agent, hook: &Hook, input: &str) -> io::Result<Finished> {
        let mut run = std::pin::pin!(self.run(agent, hook, input));
        if let Ok(result) = tokio::time::timeout(QUIET_TIME, &mut run).await {
            return result;
        }
        if agent.worker().is_none() && agent.session().is_busy() && hook.event != HookEvent::Notification {
            agent.session().working(hook.status.clone().unwrap_or_else(|| format!("Running the {hook}")), None);
        }
        run.await
    }

    async fn run(&self, agent: &Agent, hook: &Hook, input: &str) -> io::Result<Finished> {
        let mut command = match &hook.arguments {
            Some(arguments) => {
                let mut command = Command::new(self.fill_in(&hook.command));
                command.args(arguments.iter().map(|argument| self.fill_in(argument)));
                command
            }
            None => {
                let mut command = shell();
                command.args(["-c", &hook.command]);
                command
            }
        };
        self.place(agent, &mut command);
        let mut options = RunOptions::new(hook.timeout).stdin(input);
        options.linger = true;
        self.spawner.run(command, options).await
    }

    fn place(&self, agent: &Agent, command: &mut Command) {
        // A guard must still run after its folder was deleted.
        let folder = [agent.folder(), self.project.clone()].into_iter().find(|folder| folder.is_dir());
        command.current_dir(folder.unwrap_or_else(std::env::temp_dir));
        command.envs(PROJECT_VARIABLES.map(|name| (name, &self.project)));
        command.envs(self.exports.iter().map(|file| (exports::VARIABLE, file)));
    }

    fn fill_in(&self, word: &str) -> String {
        let project = self.project.to_string_lossy();
        PROJECT_VARIABLES.iter().fold(word.to_owned(), |word, name| word.replace(&format!("${{{name}}}"), &project))
    }

    fn common_fields(&self, agent: &Agent, event: HookEvent) -> Value {
        let common = json!({
            "session_id": agent.session().id(),
            "transcript_path": self.transcript.to_string_lossy(),
            "cwd": agent.folder().to_string_lossy(),
            "permission_mode": dialect::mode_name(agent.mode()),
            "hook_event_name": event.to_string(),
        });
        joined(common, agent.worker().map(|info| json!({"agent_id": info.id, "agent_type": info.kind})).into())
    }
}

fn shell() -> Command {
    let bash = ["/bin/bash", "/usr/bin/bash"].into_iter().find(|path| std::path::Path::new(path).exists());
    Command::new(bash.unwrap_or("sh"))
}

fn tell_user(agent: &Agent, reply: &mut Reply) {
    for text in reply.for_user.drain(..) {
        match agent.session().is_busy() {
            true => agent.notice(Level::Warning, text),
            false => agent.session().passing_notice(Level::Warning, text),
        }
    }
}

fn joined(mut first: Value, second: Value) -> Value {
    if let (Some(fields), Value::Object(more)) = (first.as_object_mut(), second) {
        fields.extend(more);
    }
    first
}
