//! Choosing the hooks of an event, and running them side by side.

use std::borrow::Cow;
use std::collections::HashSet;
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use agent_core::{Agent, CallContext, Level, Note, ToolSpec, lock};
use cxagent_os::{Finished, RunOptions, Spawner};
use futures_util::future::join_all;
use serde_json::{Value, json};
use tokio::task::JoinSet;

use crate::reply::Reply;
use crate::transcript::Transcript;
use crate::{Action, Hook, HookEvent, dialect, exports};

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
    /// What hooks are given in place of `transcript`.
    pub(crate) copy: Option<Arc<Transcript>>,
}

/// How a hook's run ended.
enum Ran {
    Command(io::Result<Finished>),
    Answered(Result<String, String>),
    TimedOut,
}

impl Ran {
    fn add_to(self, reply: &mut Reply, hook: &Hook) {
        match self {
            Self::Command(finished) => reply.add(hook, finished),
            Self::Answered(answer) => reply.add_answer(hook, answer),
            Self::TimedOut => reply.time_out(hook),
        }
    }
}

impl Runner {
    pub(crate) fn has(&self, events: &[HookEvent]) -> bool {
        lock(&self.hooks).iter().any(|hook| events.contains(&hook.event))
    }

    /// Runs the hooks of an event that has no call. A matcher is tried on `subject`.
    pub(crate) async fn fire(&self, agent: &Agent, event: HookEvent, subject: &str, fields: Value) -> Reply {
        let hooks = self.choose(agent, event, |hook| {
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
            self.place(&agent.folder(), &self.project, &mut shell);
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
        self.run_all(call.agent(), self.choose(call.agent(), event, applies), fields).await
    }

    /// Runs work that nothing waits for but the session's end.
    pub(crate) fn detach(&self, work: impl Future<Output = ()> + Send + 'static) {
        let mut tasks = lock(&self.background);
        while tasks.try_join_next().is_some() {}
        tasks.spawn(work);
    }

    /// A command that several files name runs once.
    fn choose(&self, agent: &Agent, event: HookEvent, applies: impl Fn(&Hook) -> bool) -> Vec<Arc<Hook>> {
        let hooks = lock(&self.hooks).clone();
        let kind = agent.worker().map(|info| &info.kind);
        let is_its = |hook: &Hook| hook.worker.is_none() || hook.worker.as_ref() == kind;
        let mut fitting: Vec<_> =
            hooks.into_iter().filter(|hook| hook.event == event && is_its(hook) && applies(hook)).collect();
        lock(&self.hooks).retain(|hook| !(hook.once && fitting.iter().any(|chosen| Arc::ptr_eq(chosen, hook))));
        // One that nothing waits for decides nothing, so it cannot stand in for one that does.
        let mut seen = HashSet::new();
        fitting.retain(|hook| {
            let terms = (hook.background, hook.blocks_on_failure, hook.is_native, hook.timeout, hook.variables.clone());
            !matches!(hook.action, Action::Command) || seen.insert((terms, hook.command_line()))
        });
        fitting
    }

    async fn run_all(&self, agent: &Agent, hooks: Vec<Arc<Hook>>, fields: impl FnOnce() -> Value) -> Reply {
        let mut reply = Reply::silent();
        let Some(event) = hooks.first().map(|hook| hook.event) else { return reply };
        let transcript = self.current_transcript(agent).await;
        let input = Arc::new(joined(common_fields(agent, event, transcript), fields()));
        let (background, awaited): (Vec<_>, Vec<_>) = hooks.into_iter().partition(|hook| hook.background);
        for hook in background {
            self.detach(self.clone().run_unawaited(agent.clone(), hook, input.clone()));
        }
        let runs = join_all(awaited.iter().map(|hook| self.run_with_status(agent, hook, &input))).await;
        awaited.iter().zip(runs).for_each(|(hook, run)| run.add_to(&mut reply, hook));
        tell_user(agent, &mut reply);
        reply
    }

    /// The log itself, if the transcript cannot be written.
    async fn current_transcript(&self, agent: &Agent) -> &Path {
        let Some(copy) = &self.copy else { return &self.transcript };
        let (shared, session) = (copy.clone(), agent.session().id());
        match tokio::task::spawn_blocking(move || shared.catch_up(&session)).await {
            Ok(Ok(())) => &copy.path,
            _ => &self.transcript,
        }
    }

    async fn run_unawaited(self, agent: Agent, hook: Arc<Hook>, input: Arc<Value>) {
        let mut reply = Reply::silent();
        self.run(&agent, &hook, &input).await.add_to(&mut reply, &hook);
        tell_user(&agent, &mut reply);
        for text in reply.objection().into_iter().chain(reply.for_model) {
            agent.note(Note::new(text));
        }
    }

    async fn run_with_status(&self, agent: &Agent, hook: &Hook, input: &Value) -> Ran {
        let mut run = std::pin::pin!(self.run(agent, hook, input));
        if let Ok(result) = tokio::time::timeout(QUIET_TIME, &mut run).await {
            return result;
        }
        if agent.worker().is_none() && agent.session().is_busy() && hook.event != HookEvent::Notification {
            agent.session().working(hook.status.clone().unwrap_or_else(|| format!("Running the {hook}")), None);
        }
        run.await
    }

    async fn run(&self, agent: &Agent, hook: &Hook, input: &Value) -> Ran {
        let mut input = Cow::Borrowed(input);
        if let Some(own_name) = input.get("cxagent_tool_name").filter(|_| hook.is_native).cloned() {
            input.to_mut()["tool_name"] = own_name;
        }
        if let Action::Command = hook.action {
            return Ran::Command(self.run_command(agent, hook, format!("{input}\n")).await);
        }
        tokio::time::timeout(hook.timeout, hook.action.answer(agent, hook, &input))
            .await
            .map_or(Ran::TimedOut, Ran::Answered)
    }

    async fn run_command(&self, agent: &Agent, hook: &Hook, input: String) -> io::Result<Finished> {
        let project = hook.project.as_ref().unwrap_or(&self.project);
        let mut command = match &hook.arguments {
            Some(arguments) => {
                let mut command = Command::new(fill_in(&hook.command, project, hook));
                command.args(arguments.iter().map(|argument| fill_in(argument, project, hook)));
                command
            }
            None => {
                let mut command = shell();
                command.args(["-c", &hook.command]);
                command
            }
        };
        command.envs(hook.variables.iter().cloned());
        self.place(&if hook.is_native { project.clone() } else { agent.folder() }, project, &mut command);
        let mut options = RunOptions::new(hook.timeout).stdin(input);
        options.linger = true;
        self.spawner.run(command, options).await
    }

    fn place(&self, folder: &Path, project: &Path, command: &mut Command) {
        // A guard must still run after its folder was deleted.
        let folder = [folder, project].into_iter().find(|folder| folder.is_dir());
        command.current_dir(folder.map_or_else(std::env::temp_dir, PathBuf::from));
        command.envs(PROJECT_VARIABLES.map(|name| (name, project)));
        command.envs(self.exports.iter().map(|file| (exports::VARIABLE, file)));
    }
}

fn fill_in(word: &str, project: &Path, hook: &Hook) -> String {
    let project = project.to_string_lossy();
    let own = hook.variables.iter().map(|(name, value)| (name.as_str(), value.as_str()));
    let variables = PROJECT_VARIABLES.into_iter().map(|name| (name, &*project)).chain(own);
    variables.fold(word.to_owned(), |word, (name, value)| word.replace(&format!("${{{name}}}"), value))
}

fn common_fields(agent: &Agent, event: HookEvent, transcript: &Path) -> Value {
    let common = json!({
        "session_id": agent.session().id(),
        "transcript_path": transcript.to_string_lossy(),
        "cwd": agent.folder().to_string_lossy(),
        "permission_mode": dialect::mode_name(agent.mode()),
        "hook_event_name": event.to_string(),
    });
    joined(common, agent.worker().map(|info| json!({"agent_id": info.id, "agent_type": info.kind})).into())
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
