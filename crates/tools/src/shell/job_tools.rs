//! `task_list`, `task_output` and `task_stop`.

use std::time::Duration;

use agent_core::text::{count, headline};
use agent_core::{CallContext, Intent, Tool, ToolError, ToolKind, ToolOutput, ToolSpec, async_trait};
use serde_json::{Value, json};

use super::jobs::{Job, JobEnd, Jobs};
use super::{report_checks, result_of, timeout_argument, with_notes};
use crate::support::{body_limit, text};

/// How long a look at a silent job waits for news, so that a model that polls does not spin.
const PAUSE: Duration = Duration::from_secs(3);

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
            "task_id": {"type": "string"}, "timeout_seconds": {"type": "integer"},
        }});
        ToolSpec::new("task_output", include_str!("../descriptions/task_output.txt"), schema)
            .kind(ToolKind::Read)
            .hook_names(&["TaskOutput", "BashOutput"])
            .read_only()
            .on_demand()
    }

    async fn intent(&self, arguments: &Value, call: &CallContext) -> Result<Intent, ToolError> {
        Ok(Intent::new("Job output", subject(&named_job(arguments, call)?)))
    }

    async fn run(&self, arguments: Value, call: &CallContext) -> Result<ToolOutput, ToolError> {
        let job = named_job(&arguments, call)?;
        let _reporting = job.reporting();
        let wait = async {
            match timeout_argument(&arguments) {
                Some(timeout) => drop(tokio::time::timeout(timeout, job.ended()).await),
                None => drop(tokio::time::timeout(PAUSE, job.running.news()).await),
            }
        };
        tokio::select! {
            () = wait => {}
            () = call.sent_to_background() => {}
        }
        Ok(report(&job, call))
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
        Ok(report(&job, call))
    }
}

/// A bare number will do for an id, and none at all while there is one job.
fn named_job(arguments: &Value, call: &CallContext) -> Result<Job, ToolError> {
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

fn report(job: &Job, call: &CallContext) -> ToolOutput {
    let end = job.end();
    let checks = job.running.take_checks();
    let mut output = result_of(job.running.unread_output(body_limit(call.agent()), &checks));
    let state = end.map_or("is still running".into(), |end| end.to_string());
    let lead = if output.text.is_empty() { "No new output. " } else { "" };
    let mut notes = vec![format!("{lead}{} {state}.", job.id())];
    output.summary = end.map_or("running".into(), |end| end.summary());
    if end != Some(JobEnd::Stopped) {
        report_checks(&checks, &mut output, &mut notes);
    }
    notes.extend(job.running.explain(&output.text));
    output.text = with_notes(output.text, &notes);
    output.facts.exit_code = end.and_then(JobEnd::exit_code);
    output.polling = end.is_none();
    output.data = json!({"taskId": job.id(), "exitCode": end.and_then(|end| end.exit_code())});
    output
}
