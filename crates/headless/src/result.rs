//! What a headless run comes to: its answer, its exit code and the `result` object.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use agent_core::text::headline;
use agent_core::{Activity, Attempt, EndCause, Event, Evidence, Level, Outcome, TurnReport, Usage, Verification, View};
use cxagent_client::{Change, ChangeKind, Item, SessionState, Transcript, Worker, verdict};
use serde_json::{Map, Value, json};

use crate::failure::{AT_LIMIT, CHECK_FAILED, FAILED, Failure};
use crate::output::Output;

pub(crate) struct RunResult {
    pub(crate) started: Instant,
    /// How long the main agent has waited for its model, and since when it does now.
    model_time: (Duration, Option<Instant>),
    /// What `--json-schema` came to.
    pub(crate) structured: crate::structured::Turn,
    requires_proof: bool,
    /// Of all its turns.
    report: Option<TurnReport>,
    /// Why one of its turns is not proved, if that is required.
    missing_proof: Option<String>,
    /// What a slash command showed, which is the answer if it started no turn.
    shown: String,
    warnings: Vec<String>,
    /// Those that were made for the user.
    files: Vec<String>,
    failure: Option<Failure>,
    signal: Option<i32>,
    /// Standard output took no more, so the run was stopped.
    has_lost_reader: bool,
}

impl RunResult {
    pub(crate) fn new(started: Instant, requires_proof: bool) -> Self {
        Self {
            started,
            model_time: Default::default(),
            structured: Default::default(),
            requires_proof,
            report: None,
            missing_proof: None,
            shown: String::new(),
            warnings: Vec::new(),
            files: Vec::new(),
            failure: None,
            signal: None,
            has_lost_reader: false,
        }
    }

    pub(crate) fn time(&mut self, event: &Event) {
        let (total, since) = &mut self.model_time;
        match event {
            Event::Activity(Activity::Waiting { .. }) => *since = since.or_else(|| Some(Instant::now())),
            Event::Reply(_) | Event::TurnEnded(_) => {
                *total += since.take().map(|since| since.elapsed()).unwrap_or_default()
            }

            _ => {}
        }
    }

    /// For a message that was taken back before its turn began.
    pub(crate) fn note_interrupt(&mut self) {
        if self.report.is_none() && self.failure.is_none() {
            self.fail(Failure::new(FAILED, "Stopped."));
        }
    }
    pub(crate) fn observe(&mut self, change: &Change, transcript: &Transcript) {
        match transcript.item(change.at) {
            Item::Call(call) if change.kind == ChangeKind::CallEnded => {
                self.files.extend(call.file().map(|(path, _)| path.to_string_lossy().into_owned()));
            }
            _ if change.kind != ChangeKind::Added => {}
            Item::Notice(notice) if notice.level != Level::Info => self.warnings.push(notice.text.clone()),
            Item::View(view) => self.show(view),
            Item::TurnEnd(report) if change.at.worker.is_none() => self.add_turn((**report).clone()),
            _ => {}
        }
    }

    fn add_turn(&mut self, report: TurnReport) {
        if self.requires_proof && self.missing_proof.is_none() {
            self.missing_proof = verdict::missing_proof(&report);
        }
        self.report = Some(joined(self.report.take(), report));
    }

    pub(crate) fn show(&mut self, view: &View) {
        self.shown += &view.to_string();
    }

    pub(crate) fn fail(&mut self, failure: Failure) {
        self.failure = Some(failure);
    }

    pub(crate) fn note_signal(&mut self, number: i32) {
        self.signal = Some(number);
    }

    pub(crate) fn note_lost_reader(&mut self) {
        self.has_lost_reader = true;
    }

    pub(crate) fn is_signalled(&self) -> bool {
        self.signal.is_some()
    }

    /// The session has been told to close before its work was done.
    pub(crate) fn is_cut_short(&self) -> bool {
        self.is_signalled() || self.has_lost_reader
    }

    pub(crate) fn exit_code(&self) -> u8 {
        if let Some(number) = self.signal {
            return 128 + number as u8;
        }
        if let Some(failure) = &self.failure {
            return failure.code;
        }
        let Some(report) = &self.report else { return 0 };
        let code = match report.outcome {
            Outcome::Answered => 0,
            Outcome::Stopped if self.has_lost_reader => 0,
            Outcome::StepLimit | Outcome::Limit => AT_LIMIT,
            Outcome::CheckFailed => CHECK_FAILED,
            _ if report.cause == Some(EndCause::GaveUp) && report.verification == Verification::Failed => CHECK_FAILED,
            _ => FAILED,
        };
        if code == 0 && self.missing_proof.is_some() { CHECK_FAILED } else { code }
    }

    /// Empty unless the model came to an answer, or said why it could not.
    pub(crate) fn answer(&self) -> String {
        let Some(report) = &self.report else { return self.shown.clone() };
        if let Some(value) = &self.structured.value {
            return value.to_string();
        }
        let has_answer = matches!(report.outcome, Outcome::Answered | Outcome::CheckFailed)
            || report.cause == Some(EndCause::GaveUp);
        if has_answer { report.answer.trim().into() } else { String::new() }
    }

    /// Lists on standard error what was refused, and says why the run did not end in an answer. `saved` is the
    /// session's id, if it can be resumed.
    pub(crate) fn explain(&self, output: &Output, saved: Option<String>) {
        let denials = self.report.iter().flat_map(|report| &report.denials);
        let refused: Vec<_> = denials.map(|call| format!("  {} {}", call.tool, headline(&call.subject, 160))).collect();
        if !refused.is_empty() {
            output.remark(&format!(
                "cxagent: These calls were refused:\n{}\nSee --trust, --permission-mode and --allowedTools.",
                refused.join("\n")
            ));
        }
        let was_stopped = self.has_lost_reader && self.outcome() == Outcome::Stopped;
        let stopped = was_stopped.then(|| "Standard output was closed, so the run was stopped.".to_owned());
        if let Some(error) = stopped.or_else(|| self.error()) {
            output.remark(&format!("cxagent: {error}"));
            let can_go_on = self.report.as_ref().is_some_and(|report| report.cause != Some(EndCause::Refused));
            if let Some(id) = saved.filter(|_| can_go_on) {
                output.remark(&format!("cxagent: To go on: cxagent -r {id} -p \"continue\""));
            }
        }
    }

    pub(crate) fn json(&self, state: &SessionState, transcript: &Transcript) -> Value {
        let nothing = TurnReport::default();
        let report = self.report.as_ref().unwrap_or(&nothing);
        let ledger = &report.ledger;
        let code = self.exit_code();
        let subtype = match self.outcome() {
            _ if code == 0 => "success",
            Outcome::StepLimit => "error_max_turns",
            _ if self.structured.has_given_up() => "error_max_structured_output_retries",
            _ if report.cause == Some(agent_core::EndCause::CostLimit) => "error_max_budget_usd",
            _ => "error_during_execution",
        };
        let models = ledger.models.iter().map(|(model, spend)| {
            let usage = json!({
                "inputTokens": spend.usage.uncached(), "outputTokens": spend.usage.output,
                "cacheReadInputTokens": spend.usage.cached, "cacheCreationInputTokens": spend.usage.cache_written,
                "costUSD": spend.cost,
            });
            (model.clone(), usage)
        });
        let denials = (report.denials.iter())
            .map(|call| json!({"tool_name": call.tool, "tool_use_id": call.call, "tool_input": call.arguments}));
        let folder = report.private_copy.as_ref().map_or(&state.info.folder, |copy| &copy.folder);
        let changed = report.changed.iter().map(|path| path.strip_prefix(folder).unwrap_or(path).to_string_lossy());
        let mut result = json!({
            "type": "result", "subtype": subtype, "is_error": code != 0, "result": self.answer(),
            "session_id": state.info.id, "num_turns": report.steps, "duration_ms": self.started.elapsed().as_millis() as u64,
            "total_cost_usd": ledger.total().cost, "usage": usage_json(ledger.total().usage),
            "modelUsage": models.collect::<Map<_, _>>(), "permission_denials": denials.collect::<Vec<_>>(),
            "cxagent": {
                "exitCode": code, "warnings": self.warnings,
                "tokens": {"agent": ledger.agent.usage.total(), "workers": ledger.workers.usage.total()},
                "changedFiles": changed.collect::<Vec<_>>(), "verification": report.verification,
                "proof": report.evidence.proof, "failedBefore": report.evidence.failed_before,
                "workers": transcript.workers().iter().map(worker_json).collect::<Vec<_>>(),
            },
        });
        result["duration_api_ms"] = json!(self.model_time.0.as_millis() as u64);
        result["uuid"] = crate::stream::uuid().into();
        if let Some(value) = &self.structured.value {
            result["structured_output"] = value.clone();
        }
        if let Some(error) = self.error() {
            result["errors"] = json!([error]);
        }
        if !self.files.is_empty() {
            result["cxagent"]["shownFiles"] = json!(self.files);
        }
        if let Some(copy) = &report.private_copy {
            result["cxagent"]["worktree"] =
                json!({"name": copy.name, "path": copy.folder.to_string_lossy(), "branch": copy.branch});
        }
        if !report.tries.is_empty() {
            result["cxagent"]["tries"] = report.tries.iter().map(attempt_json).collect();
        }
        if let Some(cause) = report.cause {
            result["cxagent"]["cause"] = json!(cause);
        }
        if let Some(tests) = tests_json(&report.evidence) {
            result["cxagent"]["tests"] = tests;
        }
        if !report.evidence.reason.is_empty() {
            result["cxagent"]["proofReason"] = json!(report.evidence.reason);
        }
        result
    }

    fn outcome(&self) -> Outcome {
        self.report.as_ref().map_or(Outcome::Answered, |report| report.outcome)
    }

    fn error(&self) -> Option<String> {
        match (self.signal, &self.failure) {
            (Some(number), _) => Some(format!("Stopped by signal {number}.")),
            (None, Some(failure)) => Some(failure.message.clone()),
            (None, None) => {
                let ending = self.report.as_ref().and_then(verdict::ending).filter(|_| self.exit_code() != 0);
                let unproved = || self.missing_proof.as_ref().map(|why| format!("The change is not proved. {why}"));
                ending.map(|ending| ending.text).or_else(unproved)
            }
        }
    }
}

/// A run has several turns when a plugin submits a goal. It ends as the last did, and accounts for them all.
fn joined(earlier: Option<TurnReport>, mut last: TurnReport) -> TurnReport {
    let Some(mut earlier) = earlier else { return last };
    last.steps += earlier.steps;
    last.ledger.agent += earlier.ledger.agent;
    last.ledger.workers += earlier.ledger.workers;
    for (model, spend) in earlier.ledger.models {
        *last.ledger.models.entry(model).or_default() += spend;
    }
    let changed_again: HashSet<_> = last.changed.iter().collect();
    earlier.changed.retain(|path| !changed_again.contains(path));
    last.changed.splice(..0, earlier.changed);
    last.denials.splice(..0, earlier.denials);
    if last.verification == Verification::Unchanged {
        last.verification = earlier.verification;
        last.evidence = earlier.evidence;
    }
    last
}

/// In the Messages API's terms, where `input_tokens` leaves out what a cache took part in.
pub(crate) fn usage_json(usage: Usage) -> Value {
    json!({
        "input_tokens": usage.uncached(), "output_tokens": usage.output,
        "cache_read_input_tokens": usage.cached, "cache_creation_input_tokens": usage.cache_written,
    })
}

/// `None` if no runner's output could be read.
fn tests_json(evidence: &Evidence) -> Option<Value> {
    let names_none = evidence.failing.is_empty() && evidence.proving.is_empty() && evidence.weakened.is_empty();
    (evidence.totals.is_some() || !names_none).then(|| {
        json!({
            "totals": evidence.totals, "failing": evidence.failing, "oldFailures": evidence.old_failures,
            "proving": evidence.proving, "weakened": evidence.weakened,
        })
    })
}

fn attempt_json(attempt: &Attempt) -> Value {
    json!({
        "model": attempt.model, "verification": attempt.verification, "proof": attempt.proof, "chosen": attempt.chosen,
        "outcome": attempt.outcome, "keptAs": attempt.kept_as,
    })
}

fn worker_json(worker: &Worker) -> Value {
    let info = &worker.info;
    let end = worker.end.as_ref();
    let state = match end.map(|end| end.outcome) {
        None => "running",
        Some(Outcome::Answered) => "done",
        Some(Outcome::StepLimit | Outcome::Limit) => "capped",
        Some(Outcome::Stopped | Outcome::Interrupted) => "stopped",
        Some(_) => "failed",
    };
    json!({
        "id": info.id, "kind": info.kind, "harness": info.harness, "model": info.model, "title": info.title,
        "state": state, "reply": end.map_or("", |end| &end.reply),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_result_accounts_for_every_turn_of_the_run() {
        let mut run = RunResult::new(Instant::now(), false);
        for (answer, changed, verification) in
            [("first", vec!["a".into()], Verification::Unverified), ("second", Vec::new(), Verification::Unchanged)]
        {
            let mut report = TurnReport::default();
            (report.answer, report.changed, report.verification) = (answer.into(), changed, verification);
            (report.steps, report.ledger.agent.usage) = (2, Usage::new(10, 1));
            run.add_turn(report);
        }
        let result = run.json(&SessionState::default(), &Transcript::default());
        assert_eq!(
            json!([result["result"], result["num_turns"], result["usage"]["input_tokens"]]),
            json!(["second", 4, 20])
        );
        assert_eq!(
            json!([result["cxagent"]["changedFiles"], result["cxagent"]["verification"]]),
            json!([["a"], "unverified"])
        );
    }

    #[test]
    fn the_exit_code_follows_the_cause_and_the_required_proof() {
        let code = |requires_proof, turns: &[&Value]| {
            let mut run = RunResult::new(Instant::now(), requires_proof);
            turns.iter().for_each(|turn| run.add_turn(serde_json::from_value((*turn).clone()).unwrap()));
            run.exit_code()
        };
        let passed = |proof| json!({"changed": ["a"], "verification": "passed", "evidence": {"proof": proof}});
        let [proved, unproved, unchanged] = [passed("proved"), passed("no_regression"), json!({})];
        assert_eq!([code(true, &[&proved, &unchanged]), code(true, &[&unchanged]), code(false, &[&unproved])], [0; 3]);
        assert_eq!([code(true, &[&unproved]), code(true, &[&unproved, &proved])], [CHECK_FAILED; 2]);
        let gave_up = |verification| json!({"outcome": "failed", "cause": "gave_up", "verification": verification});
        assert_eq!(
            [code(false, &[&gave_up("unverified")]), code(false, &[&gave_up("failed")])],
            [FAILED, CHECK_FAILED]
        );
    }
}
