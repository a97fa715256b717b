//! How long to wait, how often to try, and how much to let the model write.

use std::time::Duration;

use agent_core::text::{duration, headline};
use agent_core::{Delta, Request};
use tokio::time::Instant;

use crate::ProviderConfig;
use crate::failure::{Cause, Failure, LONGEST_WAIT};
use crate::probe::Facts;
use crate::quirks::Quirks;

const DEFAULT_RETRIES: u32 = 5;
const FIRST_BACKOFF: Duration = Duration::from_millis(500);
const LONGEST_BACKOFF: Duration = Duration::from_secs(30);
/// Further samples after one that cannot be used.
const MOST_RESAMPLES: u32 = 2;
const LOADING_PAUSE: Duration = Duration::from_secs(2);
/// Ten minutes' worth.
const MOST_LOADING_PAUSES: u32 = 300;
const USAGE_GRACE: Duration = Duration::from_secs(2);
const SMALLEST_OUTPUT_CAP: u64 = 256;

/// The cap to send, if any. Servers refuse one that does not fit in the window beside the prompt.
pub(super) fn output_cap(config: &ProviderConfig, request: Request<'_>, quirks: &Quirks, facts: &Facts) -> Option<u64> {
    let required = config.kind.dialect().default_output_cap.map(|usual| facts.card.max_output.unwrap_or(usual));
    let wanted = [config.max_output_tokens.or(required), request.max_output, quirks.affordable_cap];
    let wanted = wanted.into_iter().flatten().min()?;
    let (learnt, window) = (quirks.output_cap, facts.window());
    let prompt_at_most = request.estimated_tokens.saturating_add(request.estimated_tokens / 10);
    let room = window.map(|window| window.saturating_sub(prompt_at_most).min(window / 2).max(SMALLEST_OUTPUT_CAP));
    [Some(wanted), learnt, room].into_iter().flatten().min()
}

/// The silence that is allowed. There is no limit on a whole reply.
#[derive(Clone, Copy)]
pub(super) struct Timeouts {
    first_token: Duration,
    idle: Duration,
}

impl Timeouts {
    pub(super) fn new(config: &ProviderConfig, self_hosted: bool) -> Self {
        // A processor may read a long prompt for many minutes, and Ollama is silent while a call is written.
        let (first_token, idle) = if self_hosted { (1800, 600) } else { (600, 300) };
        Self {
            first_token: config.first_byte_timeout.unwrap_or(Duration::from_secs(first_token)),
            idle: config.idle_timeout.unwrap_or(Duration::from_secs(idle)),
        }
    }

    /// From now, for the reply to begin.
    pub(super) fn first_token(self) -> Deadline {
        Deadline::after(self.first_token, "before its reply began", "firstByteTimeoutSeconds")
    }

    /// From now, for more of the reply.
    pub(super) fn next_token(self) -> Deadline {
        Deadline::after(self.idle, "in the middle of its reply", "idleTimeoutSeconds")
    }
}

/// From now, for the usage that may trail the finish reason.
pub(super) fn usage_deadline() -> Deadline {
    Deadline::after(USAGE_GRACE, "after its reply", "idleTimeoutSeconds")
}

/// The end of the silence that is allowed.
pub(super) struct Deadline {
    at: Option<Instant>,
    limit: Duration,
    when: &'static str,
    setting: &'static str,
}

impl Deadline {
    /// A `limit` of zero is none.
    fn after(limit: Duration, when: &'static str, setting: &'static str) -> Self {
        Self { at: Instant::now().checked_add(limit).filter(|_| !limit.is_zero()), limit, when, setting }
    }

    pub(super) async fn wait_for<T>(&self, next: impl Future<Output = T>) -> Result<T, Failure> {
        let Some(at) = self.at else { return Ok(next.await) };
        tokio::time::timeout_at(at, next).await.map_err(|_| self.missed())
    }

    /// Waiting alone would not notice it while a flood of keep-alives always has the next one ready.
    pub(super) fn check(&self) -> Result<(), Failure> {
        if self.at.is_some_and(|at| at <= Instant::now()) { Err(self.missed()) } else { Ok(()) }
    }

    fn missed(&self) -> Failure {
        let Self { when, setting, .. } = self;
        let time = duration(self.limit.as_millis() as u64);
        Failure::Silent(format!("The server was silent for {time} {when}. If it is only slow, raise `{setting}`."))
    }
}

pub(super) struct Retries {
    made: u32,
    allowed: u32,
    server_has_answered: bool,
    resamples: u32,
    loading_pauses: u32,
}

impl Retries {
    pub(super) fn new(allowed: Option<u32>, server_has_answered: bool) -> Self {
        Self {
            made: 0,
            allowed: allowed.unwrap_or(DEFAULT_RETRIES),
            server_has_answered,
            resamples: 0,
            loading_pauses: 0,
        }
    }

    /// The pause before the next attempt, if there is to be one.
    pub(super) fn wait_after(&mut self, failure: &Failure) -> Option<Duration> {
        let asked = match failure {
            // A large model takes minutes to load. That is no failure, so it uses up no attempt.
            Failure::Refused(refusal)
                if refusal.is_loading() && self.allowed > 0 && self.loading_pauses < MOST_LOADING_PAUSES =>
            {
                self.loading_pauses += 1;
                return Some(refusal.wait.map_or(LOADING_PAUSE, |wait| wait.min(LONGEST_BACKOFF)));
            }
            Failure::BadOutput(_) if self.resamples < MOST_RESAMPLES => {
                self.resamples += 1;
                Some(Duration::ZERO)
            }
            Failure::Refused(refusal) if refusal.cause() == Cause::Passing => refusal.wait,
            Failure::Refused(_) | Failure::Fatal(_) | Failure::BadOutput(_) | Failure::NoKey(_) => return None,
            // A server that was never there is more likely a wrong address than a restart; and silence is slow to try.
            Failure::Unreachable(_) if !self.server_has_answered => self.only_once_more(),
            Failure::Silent(_) => self.only_once_more(),
            Failure::Unreachable(_) | Failure::Broken(_) => None,
        };
        if self.made >= self.allowed || asked.is_some_and(|wait| wait > LONGEST_WAIT) {
            return None;
        }
        let backoff = FIRST_BACKOFF.saturating_mul(1 << self.made.min(16)).min(LONGEST_BACKOFF);
        self.made += 1;
        Some(asked.unwrap_or_else(|| backoff.mul_f64(0.75 + fastrand::f64() / 4.0)))
    }

    pub(super) fn is_on_last_resample(&self) -> bool {
        self.resamples >= MOST_RESAMPLES
    }

    fn only_once_more(&mut self) -> Option<Duration> {
        self.allowed = self.allowed.min(self.made + 1);
        None
    }

    pub(super) fn announce(&self, wait: Duration, reason: String) -> Delta {
        let attempt = self.made.max(1).saturating_add(1);
        Delta::Retry { attempt, of: self.allowed.saturating_add(1).max(attempt), wait, reason: headline(&reason, 200) }
    }

    pub(super) fn give_up(&self, message: String) -> String {
        if self.made == 0 { message } else { format!("{message}\nGave up after {} attempts.", self.made + 1) }
    }
}
