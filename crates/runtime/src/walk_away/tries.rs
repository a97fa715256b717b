//! A turn that is made several times, each in a private copy. Only the best attempt's changes reach the folder.

use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use agent_core::text::{count, headline};
use agent_core::{
    Agent, Attempt, Authority, Block, CallContext, CancellationToken, Detail, Field, FieldKind, Flow, Form, Intent,
    Level, Mode, Outcome, Provider, Session, Tool, ToolError, ToolKind, ToolOutput, ToolSpec, TurnReport, Verification,
    View, async_trait, lock,
};
use serde_json::{Value, json};
use tokio::task::{JoinHandle, JoinSet};
use tokio::time::Instant;

use super::Workspace;
use super::attempt::{Finished, Job, Variant};
use super::card::listed;
use super::comparison::{account_of_failures, table, winner};
use super::landing::Landed;
use crate::start::Parts;

const MOST_TRIES: u32 = 20;
/// Where a server does not say how many conversations it takes at once.
const USUAL_SLOTS: usize = 8;
/// Once one attempt is proved, those that are nearly done get this long, or a quarter of its time, to beat its diff.
const LEAST_GRACE: Duration = Duration::from_secs(2);
const NONE_OF_THEM: &str = "None of them";

#[derive(Clone)]
pub(super) struct Plan {
    count: u32,
    stronger: Option<Arc<dyn Provider>>,
}

impl Plan {
    pub(super) fn new(parts: &Parts, count: u32, stronger: Option<&str>) -> Result<Self, String> {
        if !(1..=MOST_TRIES).contains(&count) {
            return Err(format!("The number of tries must be from 1 to {MOST_TRIES}."));
        }
        let stronger =
            stronger.map(|name| parts.models.connect(name, None).map_err(|why| format!("--escalate: {why}")));
        Ok(Self { count, stronger: stronger.transpose()? })
    }
}

pub(super) struct Tries {
    /// For the next turn.
    wanted: Mutex<Option<Plan>>,
    /// It clears up by itself, also when the turn is stopped.
    running: Mutex<Option<JoinHandle<()>>>,
    concluded: Mutex<Option<Conclusion>>,
}

/// What the turn's report takes over.
#[derive(Clone, Default)]
struct Conclusion {
    outcome: Outcome,
    reason: String,
    /// Of the attempt that speaks for the turn.
    report: Option<TurnReport>,
    /// The real paths in the user's folder.
    changed: Vec<PathBuf>,
    tries: Vec<Attempt>,
    table: String,
}

impl Tries {
    pub(super) fn new(wanted: Option<Plan>) -> Self {
        Self { wanted: Mutex::new(wanted), running: Mutex::default(), concluded: Mutex::default() }
    }

    pub(super) fn want(&self, plan: Plan) {
        *lock(&self.wanted) = Some(plan);
    }

    /// Waits for the attempts of the turn that has ended, if it had any, and puts what they came to in its report.
    pub(super) async fn conclude(&self, report: &mut TurnReport) {
        let running = lock(&self.running).take();
        if let Some(running) = running {
            let _ = running.await;
        }
        let Some(conclusion) = lock(&self.concluded).take() else { return };
        report.tries = conclusion.tries;
        if let Some(best) = conclusion.report {
            (report.verification, report.verified_by, report.evidence) =
                (best.verification, best.verified_by, best.evidence);
            report.cause = report.cause.or(best.cause);
            report.unverified_calls.clear();
        }
    }
}

/// In place of the turn's first request.
pub(super) async fn run_if_wanted(workspace: &Arc<Workspace>, agent: &Agent) -> Flow {
    let Some(plan) = lock(&workspace.tries.wanted).take() else { return Flow::Proceed };
    let session = agent.session();
    if let Err(why) = workspace.require_trust(session) {
        return Flow::End(Outcome::Failed, why);
    }
    if session.mode() == Mode::Plan {
        return Flow::End(
            Outcome::Failed,
            "Plan mode changes nothing, so there is nothing to try. Change the mode first.".into(),
        );
    }
    if let Some(added) = workspace.parts.policy.added_folders().first() {
        let why = format!(
            "Every attempt could change {}, which /add-dir added and which is not copied. Start cxagent again to drop it.",
            added.display()
        );
        return Flow::End(Outcome::Failed, why);
    }
    if workspace.safeguards.verifier.check().is_none() {
        workspace.safeguards.verifier.require_check(session).await;
    }
    let arguments = json!({"tries": plan.count});
    let output = agent.run_private_tool(Arc::new(RunTries(workspace.clone(), plan)), arguments, Authority::User).await;
    let Some(conclusion) = lock(&workspace.tries.concluded).clone() else {
        return Flow::End(Outcome::Failed, output.text);
    };
    let answer = conclusion.report.map(|report| report.answer).filter(|answer| !answer.trim().is_empty());
    agent.add_reply(&match conclusion.outcome {
        Outcome::Answered => answer.unwrap_or("Done.".into()),
        _ => "None of my attempts reached the folder.".into(),
    });
    Flow::End(conclusion.outcome, conclusion.reason)
}

/// The attempts as one call, whose workers they are and whose changes are the winner's.
struct RunTries(Arc<Workspace>, Plan);

#[async_trait]
impl Tool for RunTries {
    fn spec(&self) -> ToolSpec {
        ToolSpec::new("tries", "", json!({"type": "object", "properties": {"tries": {"type": "integer"}}}))
            .kind(ToolKind::Delegate)
    }

    async fn intent(&self, _: &Value, _: &CallContext) -> Result<Intent, ToolError> {
        let then = self.1.stronger.as_ref().map(|model| format!(", then {}", model.info().model)).unwrap_or_default();
        Ok(Intent::new("Tries", format!("up to {}{then}", count(self.1.count.into(), "attempt"))))
    }

    async fn run(&self, _: Value, call: &CallContext) -> Result<ToolOutput, ToolError> {
        let job = Arc::new(Job::of(call.agent(), call.id())?);
        let stop = call.session().closing();
        let _when_stopped = stop.clone().drop_guard();
        let (workspace, plan, session) = (self.0.clone(), self.1.clone(), call.session().clone());
        let (done, ended) = tokio::sync::oneshot::channel();
        *lock(&self.0.tries.running) = Some(tokio::spawn(async move {
            let conclusion = workspace.make_tries(&session, &plan, &job, &stop).await;
            *lock(&workspace.tries.concluded) = Some(conclusion.clone());
            let _ = done.send(conclusion);
        }));
        let conclusion = ended.await.map_err(|_| "The attempts ended with an internal error.")?;
        let chosen = conclusion.tries.iter().position(|attempt| attempt.chosen);
        let mut output = ToolOutput::new(&conclusion.table)
            .summary(chosen.map_or("none landed".into(), |at| format!("try {} landed", at + 1)));
        output.failed = conclusion.outcome != Outcome::Answered;
        output.detail = Some(Detail::Text(conclusion.table));
        output.changed = conclusion.changed;
        Ok(output)
    }
}

impl Workspace {
    async fn make_tries(
        self: &Arc<Self>,
        session: &Session,
        plan: &Plan,
        job: &Arc<Job>,
        stop: &CancellationToken,
    ) -> Conclusion {
        let has_check = self.safeguards.verifier.active_check().is_some();
        let mut attempts = self.race(session, plan.count, job, has_check, stop).await;
        let is_out_of_room = attempts.iter().any(is_at_a_shared_limit);
        let have_all_failed = match has_check {
            true => winner(&attempts).is_none(),
            false => attempts.iter().all(|it| it.report.outcome != Outcome::Answered || it.changes.files.is_empty()),
        };
        let needs_help = have_all_failed && !stop.is_cancelled() && !is_out_of_room && !is_only_an_answer(&attempts);
        if let Some(provider) = plan.stronger.clone().filter(|_| needs_help) {
            let variant =
                Variant { number: attempts.len() as u32 + 1, provider, failures: Some(account_of_failures(&attempts)) };
            attempts.push(self.attempt(session, job, variant, stop.clone()).await);
        }
        let chosen = match winner(&attempts).filter(|_| has_check) {
            _ if stop.is_cancelled() => None,
            Some(winner) => Some(winner),
            None => stop.run_until_cancelled(pick(session, &attempts, has_check)).await.flatten(),
        };
        let mut conclusion = Conclusion::default();
        let mut landed = None;
        if let Some((chosen, copy)) = chosen.and_then(|chosen| Some((chosen, chosen.copy.as_ref()?))) {
            match self.write_changes(session, copy, &chosen.changes, None).await {
                Ok(Landed::Written(paths, _)) => (conclusion.changed, landed) = (paths, Some(chosen.number)),
                Ok(Landed::Conflicts(conflicts)) => {
                    conclusion.reason = format!(
                        "Try {} conflicts with what you changed meanwhile: {}.",
                        chosen.number,
                        listed(&conflicts)
                    );
                }
                Err(why) => conclusion.reason = why,
            }
        }
        let speaker = chosen.or_else(|| {
            attempts
                .iter()
                .rev()
                .max_by_key(|it| (is_at_a_shared_limit(it), it.report.verification == Verification::Failed))
        });
        conclusion.report = speaker
            .map(|it| it.report.clone())
            .filter(|it| landed.is_some() || it.verification != Verification::Passed);
        (conclusion.outcome, conclusion.reason) = match speaker {
            _ if landed.is_some() || is_only_an_answer(&attempts) => (Outcome::Answered, String::new()),
            _ if chosen.is_some() => (Outcome::Failed, conclusion.reason),
            Some(it) if is_at_a_shared_limit(it) || attempts.iter().all(|it| it.report.outcome == Outcome::Failed) => {
                (it.report.outcome, it.report.reason.clone())
            }
            _ if has_check => (
                Outcome::CheckFailed,
                "No attempt passed the check with the tests intact, so your folder is as it was.".into(),
            ),
            _ => (
                Outcome::CheckFailed,
                "No check is set to choose by, and no attempt was picked, so your folder is as it was.".into(),
            ),
        };
        conclusion.table = table(&attempts, landed).to_string();
        let diff = chosen.filter(|_| landed.is_some()).map(|it| Block::Diff(it.changes.diff.clone()));
        session.show(View::new("Tries", [table(&attempts, landed)].into_iter().chain(diff).collect()));
        conclusion.tries = self.clear_up(session, &attempts, landed).await;
        conclusion
    }

    /// Runs attempts side by side, as far as the server has room, until one is proved or all have been made.
    async fn race(
        self: &Arc<Self>,
        session: &Session,
        most: u32,
        job: &Arc<Job>,
        has_check: bool,
        stop: &CancellationToken,
    ) -> Vec<Finished> {
        let provider = session.agent().provider();
        let slots = provider.info().slots.unwrap_or(USUAL_SLOTS).max(1);
        let (stop, began) = (stop.child_token(), Instant::now());
        let (mut running, mut finished, mut numbers) = (JoinSet::new(), Vec::<Finished>::new(), 1..=most);
        let mut deadline = None;
        loop {
            let is_over = deadline.is_some() || stop.is_cancelled() || finished.iter().any(is_at_a_shared_limit);
            for number in numbers.by_ref().take(if is_over { 0 } else { slots - running.len() }) {
                let (workspace, session, job, stop) = (self.clone(), session.clone(), job.clone(), stop.clone());
                let variant = Variant { number, provider: provider.clone(), failures: None };
                running.spawn(async move { workspace.attempt(&session, &job, variant, stop).await });
            }
            tokio::select! {
                ended = running.join_next() => match ended {
                    Some(ended) => finished.extend(ended.ok()),
                    None => break,
                },
                () = tokio::time::sleep_until(deadline.unwrap_or(began)), if deadline.is_some() && !stop.is_cancelled() => stop.cancel(),
            }
            if has_check && finished.iter().any(Finished::is_proved) {
                deadline.get_or_insert_with(|| Instant::now() + LEAST_GRACE.max(began.elapsed() / 4));
            }
        }
        finished.sort_by_key(|attempt| attempt.number);
        finished
    }

    /// Removes the copies. If none has landed, each one's changes are kept.
    async fn clear_up(&self, session: &Session, attempts: &[Finished], landed: Option<u32>) -> Vec<Attempt> {
        let (agent, mut tries) = (session.agent(), Vec::new());
        for attempt in attempts {
            let mut told = Attempt::default();
            let report = &attempt.report;
            (told.outcome, told.verification, told.proof) =
                (report.outcome, report.verification, report.evidence.proof);
            (told.model, told.chosen) = (attempt.model.clone(), landed == Some(attempt.number));
            if let Some(copy) = &attempt.copy {
                let cleared = if landed.is_none() && self.copies().has_changes(&agent, copy).await {
                    told.kept_as = Some(copy.name());
                    let goal = headline(&agent.goals().concat(), 60);
                    self.copies().keep_branch(&agent, copy, &format!("Try {}: {goal}", attempt.number)).await.map(drop)
                } else {
                    self.copies().remove(copy).await
                };
                cleared.unwrap_or_else(|why| session.notice(Level::Warning, why));
            }
            tries.push(told);
        }
        let kept: Vec<_> = tries.iter().filter_map(|attempt| attempt.kept_as.clone()).collect();
        if !kept.is_empty() {
            session.notice(
                Level::Info,
                format!("The attempts' changes are kept for /land or /discard: {}.", kept.join(", ")),
            );
        }
        tries
    }
}

/// The next attempt would meet the same limit at once.
fn is_at_a_shared_limit(attempt: &Finished) -> bool {
    use agent_core::EndCause::{CallLimit, CostLimit, TimeLimit, TokenLimit};
    matches!(attempt.report.cause, Some(TokenLimit | CallLimit | TimeLimit | CostLimit))
}

/// The goal was a question.
fn is_only_an_answer(attempts: &[Finished]) -> bool {
    !attempts.is_empty()
        && attempts.iter().all(|it| it.report.outcome == Outcome::Answered && it.changes.files.is_empty())
}

/// Has the user choose among the attempts that changed something.
async fn pick<'a>(session: &Session, attempts: &'a [Finished], has_check: bool) -> Option<&'a Finished> {
    let candidates: Vec<_> = attempts.iter().filter(|it| !it.changes.files.is_empty() && !it.weakens_tests()).collect();
    let label = |attempt: &Finished| format!("Land try {}", attempt.number);
    let question = if has_check {
        "No attempt passed the check. Land one all the same?"
    } else {
        "No check is set to choose by. Which should land?"
    };
    let field = Field::new(FieldKind::Single, "Choice", question);
    let none = |field: Field| field.option(NONE_OF_THEM, "Their changes are kept for /land");
    // What failed its check is not the first choice.
    let field = if has_check { none(field) } else { field };
    let field = candidates.iter().fold(field, |field, it| field.option(label(it), it.result()));
    let form = Form::new("Tries", vec![if has_check { field } else { none(field) }]).intro(table(attempts, None));
    let form = candidates.iter().fold(form, |form, it| {
        form.intro(Block::Heading(format!("Try {}", it.number))).intro(Block::Diff(it.changes.diff.clone()))
    });
    candidates.first()?;
    let answer = session.form(form).await?[0].concat();
    candidates.into_iter().find(|attempt| label(attempt) == answer)
}
