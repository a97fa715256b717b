//! What one turn may spend, its workers included: tool calls, time in tools, and tokens.

mod meter;
mod soft;
mod usage;

use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use agent_core::text::{count, duration, thousands};
use agent_core::{
    Advice, Agent, Authority, CallContext, EndCause, Extension, Flow, Intent, Outcome, Session, SessionBuilder,
    ToolKind, ToolOutput, TurnReport, async_trait, lock,
};
use serde_json::Value;
use tokio::sync::Notify;

use crate::shell::is_typed_by_user;
use crate::support::{CallKey, call_key, worker_key};
use meter::Meter;

/// These wait for a person, or for a worker whose own calls are timed.
const UNTIMED: [ToolKind; 3] = [ToolKind::Delegate, ToolKind::Ask, ToolKind::SwitchMode];

/// What one turn may spend. Tokens are input and output, summed over its requests and those of its workers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Limits {
    /// The most tool calls.
    pub tool_calls: u64,
    /// For how long tools may run. Calls that overlap count once.
    pub tool_time: Duration,
    /// Here the user is asked whether to go on, or the model is told to wrap up.
    pub soft_tokens: Option<u64>,
    /// Here the turn ends.
    pub hard_tokens: Option<u64>,
}

impl Default for Limits {
    fn default() -> Self {
        Self { tool_calls: 500, tool_time: Duration::from_secs(60 * 60), soft_tokens: None, hard_tokens: None }
    }
}

/// Holds one session's turns to their [`Limits`]. Cheap to clone.
#[derive(Clone)]
pub struct Limiter(Arc<Shared>);

struct Shared {
    limits: Mutex<Limits>,
    turn: Mutex<Turn>,
    /// The limits or the running calls have changed.
    changed: Notify,
    /// Several workers may pass the soft limit together, and one question does for all.
    asking: tokio::sync::Mutex<()>,
}

/// From the start of one turn of the main agent to the next, so that background workers stay bounded.
#[derive(Default)]
struct Turn {
    is_running: bool,
    /// The session's tokens when it began.
    tokens_before: u64,
    calls: u64,
    meter: Meter,
    /// Calls that are no part of the turn, such as a `!command`.
    users_own: Vec<CallKey>,
    /// The ids of the calls that came after the last one allowed.
    refused: Vec<String>,
    /// Why it must end, once that is settled.
    reached: Option<Reached>,
    /// It was stopped in mid-call, which the loop takes for the user's doing.
    was_cut: bool,
    soft: soft::Standing,
}

/// A limit that ends the turn.
#[derive(Clone)]
struct Reached {
    cause: EndCause,
    /// For the user.
    reason: String,
}

impl Reached {
    /// `key` is the limit's name in the config.
    fn new(cause: EndCause, limit: &str, key: &str) -> Self {
        Self { cause, reason: format!("Reached the limit of {limit} (limits.{key}). The work so far is kept.") }
    }

    fn tokens(limit: u64, key: &str) -> Self {
        Self::new(EndCause::TokenLimit, &format!("{} tokens", thousands(limit)), key)
    }

    fn end(self) -> Flow {
        Flow::EndFor(self.cause, self.reason)
    }
}

impl Limiter {
    /// A limiter for one session.
    pub fn new(limits: Limits) -> Self {
        let (limits, turn) = (Mutex::new(limits), Mutex::default());
        Self(Arc::new(Shared { limits, turn, changed: Notify::new(), asking: tokio::sync::Mutex::default() }))
    }

    /// Adds it to a session, with `check_token_usage`.
    pub fn equip(&self, builder: SessionBuilder) -> SessionBuilder {
        builder.extension(Arc::new(self.clone())).tool(Arc::new(usage::CheckTokenUsage(self.clone())))
    }

    /// Holds a session that [works for](SessionBuilder::worker_of) this one's to the same limits, as if it were a worker.
    pub fn equip_worker(&self, builder: SessionBuilder) -> SessionBuilder {
        builder.extension(Arc::new(self.clone()))
    }

    /// The limits in force.
    pub fn limits(&self) -> Limits {
        *lock(&self.0.limits)
    }

    /// Changes the limits, also for the running turn.
    pub fn set(&self, limits: Limits) {
        *lock(&self.0.limits) = limits;
        self.0.changed.notify_one();
    }

    fn turn(&self) -> MutexGuard<'_, Turn> {
        lock(&self.0.turn)
    }

    fn tokens(&self, session: &Session) -> u64 {
        let session = session.parent().unwrap_or(session);
        session.ledger().total().usage.total().saturating_sub(self.turn().tokens_before)
    }

    /// Stops the calls that are running when the time is up.
    async fn watch_the_clock(self, session: Session) {
        loop {
            let allowed = self.limits().tool_time;
            let left = self.turn().meter.left_while_running(allowed);
            match left {
                None => self.0.changed.notified().await,
                Some(Duration::ZERO) => self.cut_off(&session, allowed),
                Some(left) => drop(tokio::time::timeout(left, self.0.changed.notified()).await),
            }
        }
    }

    fn cut_off(&self, session: &Session, allowed: Duration) {
        let mut turn = self.turn();
        turn.reached = Some(out_of_time(allowed));
        turn.was_cut = true;
        turn.meter.cancel_all();
        if turn.is_running {
            drop(turn);
            session.stop();
        }
    }
}

fn out_of_time(allowed: Duration) -> Reached {
    let time = match allowed.as_secs() {
        seconds @ 60.. if seconds % 60 == 0 => count(seconds / 60, "minute"),
        _ => duration(allowed.as_millis() as u64),
    };
    Reached::new(EndCause::TimeLimit, &format!("{time} in tools"), "toolMinutes")
}

#[async_trait]
impl Extension for Limiter {
    async fn opened(&self, session: &Session) {
        if session.parent().is_none() {
            tokio::spawn(session.closing().run_until_cancelled_owned(self.clone().watch_the_clock(session.clone())));
        }
    }

    async fn before_turn(&self, agent: &Agent) {
        if worker_key(agent).is_none() {
            let tokens_before = agent.session().ledger().total().usage.total();
            let mut turn = self.turn();
            let meter = std::mem::take(&mut turn.meter).restarted();
            *turn = Turn { is_running: true, tokens_before, meter, ..Turn::default() };
        }
    }

    async fn before_request(&self, agent: &Agent) -> Flow {
        let limits = self.limits();
        if let Some(reached) = self.turn().reached.clone() {
            return reached.end();
        }
        match (limits.hard_tokens, limits.soft_tokens) {
            (Some(hard), _) if self.tokens(agent.session()) >= hard => Reached::tokens(hard, "hardTokens").end(),
            (_, Some(soft)) => self.heed_soft_limit(agent, soft).await,
            _ => Flow::Proceed,
        }
    }

    async fn before_call(&self, call: &CallContext, arguments: &mut Value) -> Advice {
        let (limits, mut turn) = (self.limits(), self.turn());
        if call.authority() == Authority::User {
            if !turn.is_running || is_typed_by_user(call, arguments) {
                turn.users_own.push(call_key(call));
            }
            return Advice::Neutral;
        }
        if turn.calls >= limits.tool_calls {
            let calls = count(limits.tool_calls, "tool call");
            turn.reached.get_or_insert_with(|| Reached::new(EndCause::CallLimit, &calls, "toolCalls"));
        }
        let Some(Reached { reason, .. }) = turn.reached.clone() else {
            turn.calls += 1;
            return Advice::Neutral;
        };
        turn.refused.push(call.id().into());
        Advice::Refuse(format!("this call was not run. {reason} Make it again if the user has you continue."))
    }

    async fn before_run(&self, call: &CallContext, _: &Intent) {
        let (key, mut turn) = (call_key(call), self.turn());
        if !UNTIMED.contains(&call.spec().kind) && !turn.users_own.contains(&key) {
            turn.meter.start(key, call.cancellation().clone());
            self.0.changed.notify_one();
        }
    }

    async fn after_call(&self, call: &CallContext, _: &Intent, output: &mut ToolOutput) {
        let (key, mut turn) = (call_key(call), self.turn());
        turn.meter.stop(|running| *running == key);
        if let Some(Reached { reason, .. }) = &turn.reached
            && turn.was_cut
            && output.failed
            && call.cancellation().is_cancelled()
        {
            output.text += &format!("\n[A limit stopped this, and not the user. {reason}]");
            output.summary = "time limit".into();
        }
    }

    async fn after_turn(&self, agent: &Agent, report: &mut TurnReport) {
        let (worker, mut turn) = (worker_key(agent), self.turn());
        // A call whose future was dropped has had no `after_call`.
        turn.meter.stop(|(owner, _)| *owner == worker);
        turn.is_running &= worker.is_some();
        // No permission would have let these through.
        report.denials.retain(|denial| !turn.refused.contains(&denial.call));
        if let Some(reached) = turn.reached.clone().filter(|_| turn.was_cut && report.outcome == Outcome::Stopped) {
            report.outcome = Outcome::Limit;
            report.cause = Some(reached.cause);
            report.reason = reached.reason;
        }
    }
}
