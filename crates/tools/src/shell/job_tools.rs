//! `task_list`, `task_output` and `task_stop`.

use std::time::Duration;

use agent_core::text::{count, headline};
use agent_core::{CallContext, Intent, Tool, ToolError, ToolKind, ToolOutput, ToolSpec, async_trait};
use regex::Regex;
use serde_json::{Value, json};

use super::awaited::Awaited;
use super::jobs::{Job, JobEnd, Jobs};
use super::{DEFAULT_TIMEOUT, output_limit, report_checks, result_of, timeout_argument, with_notes, yield_argument};
use crate::support::text;

/// How long a look at a silent job waits for news, so that a model that polls does not spin.
const PAUSE: Duration = Duration::from_secs(3);
/// How long a job's start waits for its first output.
const FIRST_OUTPUT: Duration = Duration::from_secs(1);
/// Output that has paused this long is taken to be complete.
const QUIET: Duration = Duration::from_millis(250);
/// How long a program on a terminal has to answer, unless the call says.
pub(super) const LONGEST_ANSWER: Duration = Duration::from_secs(15);

pub(crate) struct TaskList;
pub(crate) struct TaskOutput;
pub(crate) struct TaskStop;

pub(super) fn usage(id: &str) -> String {
    format!(
        "If it ends while you work, you will be told, but that does not wake you once you have answered. \
         To wait for it, call task_output with {{\"task_id\": \"{id}\", \"timeout_seconds\": N}}. task_stop ends it."
    )
}

#[async_trait]
impl Tool for TaskList {
    fn spec(&self) -> ToolSpec {
        let schema = json!({"type": "object", "properties": {}});
        ToolSpec::new("task_list", include_str!("../descriptions/task_list.txt"), schema)
            .kind(ToolKind::Read)
            .read_only()
            .on_demand()
    }

    async fn intent(&self, _: &Value, _: &CallContext) -> Result<Intent, ToolError> {
        Ok(Intent::new("Jobs", ""))
    }

    async fn run(&self, _: Value, call: &CallContext) -> Result<ToolOutput, ToolError> {
        let jobs = Jobs::of(call.session()).all();
        Ok(ToolOutput::new(listing(&jobs)).summary(count(jobs.len() as u64, "job")))
    }
}

#[async_trait]
impl Tool for TaskOutput {
    fn spec(&self) -> ToolSpec {
        let schema = json!({"type": "object", "properties": {
            "task_id": {"type": "string"}, "timeout_seconds": {"type": "integer"}, "wait_for": {"type": "string"},
        }});
        ToolSpec::new("task_output", include_str!("../descriptions/task_output.txt"), schema)
            .kind(ToolKind::Read)
            .hook_names(&["TaskOutput", "BashOutput"])
            .also_takes(json!({"block": {"type": "boolean"}, "filter": {"type": "string"}}))
            .read_only()
            .on_demand()
    }

    async fn intent(&self, arguments: &Value, call: &CallContext) -> Result<Intent, ToolError> {
        Ok(Intent::new("Job output", subject(&named_job(arguments, call)?)))
    }

    async fn run(&self, arguments: Value, call: &CallContext) -> Result<ToolOutput, ToolError> {
        let job = named_job(&arguments, call)?;
        let _reporting = job.reporting();
        let filter = Some(text(&arguments, "filter")).filter(|filter| !filter.is_empty()).map(Regex::new).transpose();
        let filter = filter.map_err(|error| format!("`filter` must be a regular expression.\n{error}"))?;
        let awaited = Awaited::from_arguments(&arguments)?;
        awaited.iter().for_each(|awaited| job.running.search_for(awaited, true));
        let timeout = timeout_argument(&arguments);
        match (&awaited, arguments["block"].as_bool().unwrap_or(timeout.is_some())) {
            (Some(awaited), _) => patiently(job.running.found(awaited), timeout.unwrap_or(DEFAULT_TIMEOUT), call).await,
            (None, true) => patiently(job.ended(), timeout.unwrap_or(DEFAULT_TIMEOUT), call).await,
            (None, false) => patiently(job.running.news(), PAUSE, call).await,
        }
        let mut output = report(&job, awaited.as_deref(), &arguments, call);
        if let (Some(filter), Some(content)) = (filter, output.facts.content_lines.clone()) {
            let (lines, notes): (Vec<_>, Vec<_>) =
                output.text.split_inclusive('\n').enumerate().partition(|(at, _)| content.contains(at));
            let kept: Vec<_> = lines.into_iter().filter(|(_, line)| filter.is_match(line.trim_end())).collect();
            output.facts.content_lines = Some(0..kept.len());
            output.text = kept.into_iter().chain(notes).map(|(_, line)| line).collect();
        }
        Ok(output)
    }
}

#[async_trait]
impl Tool for TaskStop {
    fn spec(&self) -> ToolSpec {
        let schema = json!({"type": "object", "properties": {"task_id": {"type": "string"}}});
        ToolSpec::new("task_stop", include_str!("../descriptions/task_stop.txt"), schema)
            .hook_names(&["TaskStop", "KillShell"])
            .on_demand()
    }

    /// No effects: it only ends what this session was allowed to start.
    async fn intent(&self, arguments: &Value, call: &CallContext) -> Result<Intent, ToolError> {
        Ok(Intent::new("Stop job", subject(&named_job(arguments, call)?)))
    }

    async fn run(&self, arguments: Value, call: &CallContext) -> Result<ToolOutput, ToolError> {
        let job = named_job(&arguments, call)?;
        let _reporting = job.reporting();
        job.stop().await;
        Ok(report(&job, None, &arguments, call))
    }
}

/// Waits until the work is done or the time is up, or the user has had enough.
async fn patiently(work: impl Future, timeout: Duration, call: &CallContext) {
    tokio::select! {
        _ = tokio::time::timeout(timeout, work) => {}
        () = call.sent_to_background() => {}
        () = call.cancelled() => {}
    }
}

/// Resolves when a job that had `printed` so much has paused. On a terminal it should also show a prompt, after this
/// many line ends; without one it is thought to be busy, and gets longer.
pub(super) async fn settled(job: &Job, printed: u64, line_ends: u64) {
    let running = &job.running;
    let _ = tokio::time::timeout(PAUSE, running.printed_beyond(printed)).await;
    while job.end().is_none() {
        let is_ready = running.terminal.as_ref().is_none_or(|terminal| terminal.shows_prompt(line_ends));
        let pause = if is_ready { QUIET } else { PAUSE };
        if tokio::time::timeout(pause, running.printed_beyond(running.printed())).await.is_err() {
            return;
        }
    }
}

/// Waits for what is awaited, or else until the job has [`settled`].
pub(super) async fn wait_for_answer(
    job: &Job,
    awaited: Option<&Awaited>,
    (printed, line_ends): (u64, u64),
    arguments: &Value,
    call: &CallContext,
) {
    let asked = yield_argument(arguments).or(timeout_argument(arguments));
    match awaited {
        Some(awaited) => patiently(job.running.found(awaited), asked.unwrap_or(DEFAULT_TIMEOUT), call).await,
        None if job.has_terminal() => {
            patiently(settled(job, printed, line_ends), asked.unwrap_or(LONGEST_ANSWER), call).await
        }
        None => patiently(settled(job, printed, line_ends), FIRST_OUTPUT, call).await,
    }
}

/// The result of the call that started `job`.
pub(super) async fn first_output(
    job: &Job,
    awaited: Option<&Awaited>,
    mut notes: Vec<String>,
    arguments: &Value,
    call: &CallContext,
) -> ToolOutput {
    // A job that nobody waits for always leaves its note, however soon it ends.
    let _reporting = (awaited.is_some() || job.has_terminal()).then(|| job.reporting());
    wait_for_answer(job, awaited, (0, 0), arguments, call).await;
    let id = job.id();
    let end = job.end();
    let what_next = match end {
        Some(end) => format!("It {end}."),
        None if job.has_terminal() => {
            format!(
                "To type into it, call task_input with {{\"task_id\": \"{id}\", \"text\": \"…\"}}. task_stop ends it."
            )
        }
        None => usage(id),
    };
    notes.push(format!("Started background job {id}. {what_next}"));
    let mut output = with_state(job, end, awaited, |_| notes, arguments, call);
    output.polling = false;
    output.failed |= end.is_some_and(|end| !end.is_success());
    if end.is_none() {
        output.summary = format!("background {id}{}", if job.has_terminal() { " · /watch" } else { "" });
    }
    output
}

/// A bare number will do for an id, and none at all while there is one job.
pub(super) fn named_job(arguments: &Value, call: &CallContext) -> Result<Job, ToolError> {
    let (jobs, given) = (Jobs::of(call.session()), text(arguments, "task_id").trim());
    let id = format!("job-{}", given.trim_start_matches(|c: char| !c.is_ascii_digit()));
    match (jobs.get(&id), jobs.all().as_slice()) {
        (Some(job), _) => Ok(job),
        (None, [only]) if given.is_empty() => Ok(only.clone()),
        _ if Jobs::was_started_earlier(call.session(), &id) => {
            Err(format!("{id} ended when the program last closed. Start it again if you need it.").into())
        }
        (_, all) => Err(format!("`task_id` must be the id of a background job.\n{}", listing(all)).into()),
    }
}

fn subject(job: &Job) -> String {
    format!("{} · {}", job.id(), headline(job.command(), 80))
}

fn listing(jobs: &[Job]) -> String {
    if jobs.is_empty() {
        return "There are no background jobs. run_shell starts one when background is true.".into();
    }
    jobs.iter().map(|job| format!("{} ({}): {}\n", job.id(), job.state(), headline(job.command(), 120))).collect()
}

pub(super) fn report(job: &Job, awaited: Option<&Awaited>, arguments: &Value, call: &CallContext) -> ToolOutput {
    let end = job.end();
    let state = end.map_or("is still running".into(), |end| end.to_string());
    let notes = |is_silent| vec![format!("{}{} {state}.", if is_silent { "No new output. " } else { "" }, job.id())];
    with_state(job, end, awaited, notes, arguments, call)
}

/// The job's new output, followed by `notes`, which is told whether there is none.
fn with_state(
    job: &Job,
    end: Option<JobEnd>,
    awaited: Option<&Awaited>,
    notes: impl FnOnce(bool) -> Vec<String>,
    arguments: &Value,
    call: &CallContext,
) -> ToolOutput {
    let checks = job.running.take_checks();
    let mut output = result_of(job.running.unread_output(output_limit(arguments, call), &checks));
    let mut notes = notes(output.text.is_empty());
    notes.extend(awaited.and_then(Awaited::disappointment));
    output.summary = end.map_or("running".into(), |end| end.summary());
    if end != Some(JobEnd::Stopped) {
        report_checks(&checks, &mut output, &mut notes);
    }
    notes.extend(job.running.explain(&output.text));
    output.text = with_notes(output.text, &notes);
    output.facts.exit_code = end.and_then(JobEnd::exit_code);
    output.facts.running_job = end.is_none().then(|| job.id().into());
    output.polling = end.is_none();
    output.data = json!({"taskId": job.id(), "exitCode": end.and_then(|end| end.exit_code())});
    output
}
