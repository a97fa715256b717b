//! `run_shell`, and the background jobs that it starts.

mod awaited;
pub(crate) mod checks;
#[cfg(test)]
mod fuzz;
mod heredocs;
mod hints;
pub(crate) mod job_tools;
pub(crate) mod jobs;
mod launch;
mod line;
pub(crate) mod plain_text;
mod running;
mod spill;
pub(crate) mod task_input;
mod terminal;
mod transcript;
pub(crate) mod variables;
mod watching;

use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use agent_core::text::duration;
use agent_core::{
    Agent, Authority, CallContext, Detail, Effect, Extension, Ground, Intent, Note, Session, TerminalRequest, Tool,
    ToolError, ToolKind, ToolOutput, ToolSpec, async_trait, lock,
};
use cxagent_os::Confinement;
use serde_json::{Value, json};

use crate::Options;
use crate::secrets::{self, Vault};
use crate::support::{body_limit, text};
use awaited::Awaited;
use checks::{CheckRun, CheckRuns, report};
use jobs::{JobEnd, Jobs};
use launch::Launch;
use running::Running;
use transcript::Excerpt;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(120);
pub(crate) const LONGEST_TIMEOUT: Duration = Duration::from_secs(24 * 60 * 60);
/// How often new output is shown.
const LIVE_INTERVAL: Duration = Duration::from_millis(50);

pub(crate) struct RunShell(pub(crate) Options);

/// A check that is run again on other files, to prove a change. It is the user's call whose `description` is `token`.
pub(crate) struct Rerun {
    pub(crate) token: String,
    pub(crate) confinement: Arc<dyn Confinement>,
}

/// An agent's [`Rerun`], while it has one.
#[derive(Default)]
pub(crate) struct Reruns(pub(crate) Mutex<Option<Rerun>>);

/// The confinement of the call, if it is a [`Rerun`].
fn rerun(call: &CallContext, arguments: &Value) -> Option<Arc<dyn Confinement>> {
    let reruns = call.agent().local::<Reruns>();
    let is_meant = |rerun: &&Rerun| call.authority() == Authority::User && arguments["description"] == rerun.token;
    lock(&reruns.0).as_ref().filter(is_meant).map(|rerun| rerun.confinement.clone())
}

/// Why a call stopped waiting for its command.
enum Wait {
    Ended(JobEnd),
    TimedOut(Duration),
    /// With the start of a sentence on why.
    Background(&'static str),
}

#[async_trait]
impl Tool for RunShell {
    fn spec(&self) -> ToolSpec {
        let mut description = include_str!("../descriptions/run_shell.txt").to_owned();
        let mut schema = json!({"type": "object", "required": ["command"], "properties": {
            "command": {"type": "string"}, "description": {"type": "string"},
            "timeout_seconds": {"type": "integer"}, "background": {"type": "boolean"},
        }});
        if self.0.sandbox().is_some() {
            description.push_str(include_str!("../descriptions/run_shell_confined.txt"));
            schema["properties"]["unsandboxed"] = json!({"type": "boolean"});
        }
        let mut spec = ToolSpec::new("run_shell", description, schema)
            .kind(ToolKind::Run)
            .extra_parameters(json!({
                "workdir": {"type": "string"},
                "env": {"type": "object", "description": "Variables and their values"},
                "tty": {"type": "boolean", "description": "Start it as a job on a terminal, to type into with task_input: a debugger, a REPL"},
                "wait_for": {"type": "string", "description": "A regex. Start it as a job, and return once its output matches"},
            }))
            .also_takes(json!({"yield_time_ms": {"type": "integer"}, "max_output_tokens": {"type": "integer"}}))
            .hook_names(&["Bash"])
            .hook_field("timeout_seconds", "timeout")
            .hook_field("background", "run_in_background")
            .hook_field("unsandboxed", "dangerouslyDisableSandbox");
        spec.stops_itself = true;
        spec
    }

    async fn intent(&self, arguments: &Value, call: &CallContext) -> Result<Intent, ToolError> {
        let command = line::line(arguments, call)?;
        Awaited::from_arguments(arguments)?;
        let named = Vault::of(call.session()).named_in(&command);
        let gift = if named.is_empty() { String::new() } else { format!("It gets {}.", secrets::listed(&named)) };
        let remarks = format!("{}\n{gift}", text(arguments, "description"));
        let is_check = call.authority() == Authority::User && !is_typed_by_user(call, arguments);
        let label = if is_check { "Check" } else { "Shell" };
        let intent = Intent::new(if rerun(call, arguments).is_some() { "Proof" } else { label }, &command);
        let leaves_sandbox = self.0.sandbox().is_some() && arguments["unsandboxed"] == true;
        let mut intent =
            intent.effect(if leaves_sandbox { Effect::RunUnsandboxed(command) } else { Effect::Run(command) });
        if arguments["tty"] == true {
            intent = intent.effect(Effect::Terminal);
        }
        intent.preview = Some(remarks.trim()).filter(|why| !why.is_empty()).map(|why| Detail::Text(why.into()));
        Ok(intent)
    }

    async fn run(&self, arguments: Value, call: &CallContext) -> Result<ToolOutput, ToolError> {
        let command = &line::line(&arguments, call)?;
        if call.authority() == Authority::Model {
            heredocs::check(command, call.agent())?;
        }
        let jobs = Jobs::of(call.session());
        let awaited = Awaited::from_arguments(&arguments)?;
        let has_terminal = arguments["tty"] == true;
        let is_job = arguments["background"] == true || has_terminal || awaited.is_some();
        if is_job {
            jobs.require_room()?;
        }
        let is_users_own = is_typed_by_user(call, &arguments);
        let unsandboxed = arguments["unsandboxed"] == true || is_users_own;
        let rerun = rerun(call, &arguments);
        let is_rerun = rerun.is_some();
        // The user may have turned the sandbox off since the gate counted on it.
        let was_spared = call.clearance().is_some_and(|clearance| clearance.ground == Ground::Sandbox);
        let sandbox = if was_spared { self.0.confinement.clone() } else { self.0.sandbox() };
        let launch = Launch {
            script: command,
            has_terminal,
            awaited: awaited.as_ref(),
            confinement: rerun.or(sandbox.filter(|_| !unsandboxed)),
            configured: if is_rerun { Some(command.trim().into()) } else { CheckRuns::of(call.session()).configured() },
        };
        let (running, mut notes) = launch::launch(&self.0, launch, call)?;
        notes.extend(line::unexpanded(&arguments));
        if is_job {
            let job = jobs.adopt(running, command, call.agent());
            return Ok(job_tools::first_output(&job, awaited.as_deref(), notes, &arguments, call).await);
        }
        let stop_if_dropped = running.stop.clone().drop_guard();
        let wait = wait(&running, &arguments, !is_rerun, call).await;
        if is_rerun {
            running.stop_and_wait().await;
        }
        stop_if_dropped.disarm();

        let checks = running.take_checks();
        let digested = if is_users_own { &[] } else { &checks[..] };
        let mut output = result_of(running.unread_output(output_limit(&arguments, call), digested));
        output.polling = hints::sleeps(command);
        let adopt = || jobs.adopt(running.clone(), command, call.agent()).id().to_owned();
        match wait {
            Wait::Ended(end) => {
                output.failed = !end.is_success();
                output.data = json!({"exitCode": end.exit_code()});
                output.facts.exit_code = end.exit_code();
                if output.failed {
                    output.summary = end.summary();
                    notes.push(format!("The command {end}."));
                    notes.extend(hints::terminal(&output.text, call.session().is_attended()));
                }
                if call.authority() == Authority::Model {
                    notes.extend(
                        call.agent().local::<hints::CarryOver>().note(text(&arguments, "command")).map(String::from),
                    );
                }
                report_checks(&checks, &mut output, &mut notes);
                if running.end().is_none() {
                    let id = adopt();
                    notes
                        .push(format!("It left processes running, now background job {id}. {}", job_tools::usage(&id)));
                    output.facts.running_job = Some(id.clone());
                    output.data["taskId"] = id.into();
                }
            }
            Wait::TimedOut(timeout) => {
                (output.failed, output.summary, output.data) = (true, "timed out".into(), json!({"exitCode": null}));
                notes.push(format!(
                    "The command timed out after {} and was stopped. Raise timeout_seconds, or set background to true.",
                    duration(timeout.as_millis() as u64)
                ));
            }
            Wait::Background(lead) => {
                let id = adopt();
                notes.push(format!("{lead} background job {id}. {}", job_tools::usage(&id)));
                (output.summary, output.data) = (format!("background {id}"), json!({"taskId": id}));
                output.facts.running_job = Some(id);
            }
        }
        notes.extend(running.explain(&output.text));
        output.text = with_notes(output.text, &notes);
        Ok(output)
    }
}

fn result_of(excerpt: Excerpt) -> ToolOutput {
    let mut output = ToolOutput::new(excerpt.text);
    output.facts.content_lines = Some(0..output.text.lines().count());
    output.facts.partial = excerpt.is_partial;
    output
}

/// A check that did not pass fails the call, whatever the line's exit code.
fn report_checks(checks: &[CheckRun], output: &mut ToolOutput, notes: &mut Vec<String>) {
    output.failed |= !report::all_passed(checks);
    let own = Some(std::mem::take(&mut output.summary)).filter(|summary| !summary.is_empty());
    output.summary = own.into_iter().chain(report::summary(checks)).collect::<Vec<_>>().join(" · ");
    notes.extend(report::notes(checks));
}

/// Such a command runs outside the sandbox and the limits. One that the user only configured, such as the project's
/// check, says `"unsandboxed": false`.
pub(crate) fn is_typed_by_user(call: &CallContext, arguments: &Value) -> bool {
    call.authority() == Authority::User && arguments["unsandboxed"] != false
}

async fn wait(running: &Arc<Running>, arguments: &Value, may_become_job: bool, call: &CallContext) -> Wait {
    let timeout = timeout_argument(arguments).unwrap_or(DEFAULT_TIMEOUT);
    let deadline = tokio::time::Instant::now() + timeout;
    let yield_at = yield_argument(arguments).map(|time| tokio::time::Instant::now() + time);
    let mut shown = 0;
    loop {
        tokio::select! {
            biased;
            end = running.shell_ended() => return Wait::Ended(end),
            () = call.cancelled() => return Wait::Ended(running.stop_and_wait().await),
            () = call.sent_to_background(), if may_become_job => return Wait::Background("The user moved the command to"),
            () = tokio::time::sleep_until(yield_at.unwrap_or(deadline)), if yield_at.is_some() => {
                return Wait::Background("The command goes on as");
            }
            () = tokio::time::sleep_until(deadline) => {
                return match running.stop_and_wait().await {
                    JobEnd::Stopped => Wait::TimedOut(timeout),
                    end => Wait::Ended(end),
                };
            }
            () = tokio::time::sleep(LIVE_INTERVAL) => running.live_output(&mut shown).into_iter().for_each(|text| call.output(text)),
        }
    }
}

fn timeout_argument(arguments: &Value) -> Option<Duration> {
    let seconds = arguments["timeout_seconds"].as_u64().filter(|seconds| *seconds > 0)?;
    Some(Duration::from_secs(seconds).min(LONGEST_TIMEOUT))
}

/// How long Codex's tools wait before they leave a command running.
fn yield_argument(arguments: &Value) -> Option<Duration> {
    Some(Duration::from_millis(arguments["yield_time_ms"].as_u64()?).min(LONGEST_TIMEOUT))
}

/// How many bytes of output a result may hold.
fn output_limit(arguments: &Value, call: &CallContext) -> usize {
    const BYTES_OF_A_TOKEN: u64 = 4;
    let asked = arguments["max_output_tokens"].as_u64().filter(|tokens| *tokens > 0);
    let asked = asked.and_then(|tokens| usize::try_from(tokens.saturating_mul(BYTES_OF_A_TOKEN)).ok());
    body_limit(call.agent()).min(asked.unwrap_or(usize::MAX))
}

fn with_notes(mut output: String, notes: &[String]) -> String {
    for note in notes {
        let gap = if output.is_empty() || output.ends_with('\n') { "" } else { "\n" };
        output.extend([gap, "[", note, "]"]);
    }
    output
}

/// Describes the tool anew when the user has turned the sandbox on or off.
#[async_trait]
impl Extension for RunShell {
    async fn before_turn(&self, agent: &Agent) {
        let names_sandbox = |spec: &Arc<ToolSpec>| spec.parameters["properties"].get("unsandboxed").is_some();
        let own = agent.session().tools().into_iter().find(|spec| spec.name == "run_shell");
        let is_ours =
            |spec: &Arc<ToolSpec>| spec.description.starts_with(include_str!("../descriptions/run_shell.txt").trim());
        if own.filter(is_ours).is_some_and(|spec| names_sandbox(&spec) != self.0.sandbox().is_some()) {
            agent.session().add_tool(Arc::new(Self(self.0.clone())));
        }
    }
}

/// Names the running jobs after a summary, and lets the user watch them. When the session closes, it waits for their
/// end and removes this scratch folder.
pub(crate) struct JobKeeper(pub(crate) PathBuf);

#[async_trait]
impl Extension for JobKeeper {
    async fn lasting_state(&self, agent: &Agent) -> Vec<Note> {
        Vec::from_iter(Jobs::of(agent.session()).reminder(agent))
    }

    fn terminal(&self, session: &Session, request: &TerminalRequest) {
        watching::obey(session, request);
    }

    async fn closing(&self, session: &Session) {
        // The session's closing has told them all to stop.
        for job in Jobs::of(session).all() {
            job.ended().await;
        }
        if self.0.exists() {
            let _ = tokio::fs::remove_dir_all(&self.0).await;
        }
    }
}
