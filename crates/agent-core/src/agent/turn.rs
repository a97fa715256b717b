//! The turn loop: deliver queued input, check context pressure, request, run the calls, repeat.

use tokio_util::sync::CancellationToken;

use super::nudges::Nudges;
use super::repeats::{Repeats, Standing};
use super::{Agent, without_panic};
use crate::message::calls_of;
use crate::prompt::date_at;
use crate::text::count;
use crate::{EndCause, Entry, Event, Flow, Level, Note, Outcome, Topic, TurnReport, now};

const REPEAT_WARNING: &str = "You have repeated the same calls and got the same results. That will not change. \
     Use what you have, try something different, or give your final answer.";

/// A turn's end, other than by an answer.
pub(super) struct End {
    outcome: Outcome,
    cause: Option<EndCause>,
    reason: String,
}

impl End {
    fn new(outcome: Outcome, reason: impl Into<String>) -> Self {
        Self { outcome, cause: None, reason: reason.into() }
    }

    pub(super) fn because(cause: EndCause, reason: impl Into<String>) -> Self {
        Self { cause: Some(cause), ..Self::new(cause.outcome(), reason) }
    }

    pub(super) fn stopped() -> Self {
        Self::new(Outcome::Stopped, "Stopped.")
    }

    pub(super) fn failed(reason: impl Into<String>) -> Self {
        Self::new(Outcome::Failed, reason)
    }
}

impl Agent {
    /// Runs one turn on what is queued.
    pub(crate) async fn turn(&self, cancel: CancellationToken) -> TurnReport {
        self.live().cancel = cancel;
        self.live().is_delivering = true;
        self.note_a_new_day();
        self.commit(Entry::TurnStarted);
        let ending = without_panic(self.steps()).await.unwrap_or_else(|panic| Err(End::failed(panic)));
        self.live().is_delivering = false;
        self.state(|state| state.conversation.drop_cache());

        let mut report = self.progress();
        if let Err(End { outcome, cause, reason }) = ending {
            report = TurnReport { outcome, cause, reason, ..report };
            // A stop has returned the queue already, and what was sent since then is meant for a new turn.
            if self.worker().is_none() && !self.cancellation().is_cancelled() {
                self.session.journal().return_queue();
            }
        }
        for extension in self.extensions() {
            let _ = without_panic(extension.after_turn(self, &mut report)).await;
        }
        match report.outcome {
            Outcome::Failed => tracing::warn!(session = self.session.id(), reason = report.reason, "turn failed"),
            outcome => tracing::debug!(session = self.session.id(), ?outcome, steps = report.steps, "turn ended"),
        }
        self.announce_status();
        let was_saved = self.log_is_writable().is_ok();
        self.commit(Entry::TurnEnded(Box::new(report.clone())));
        if was_saved != self.log_is_writable().is_ok() {
            self.announce_status();
        }
        if self.worker().is_none()
            && let Err(error) = self.session.0.store.sync()
        {
            self.session.passing_notice(Level::Warning, format!("The session's log could not be saved: {error}"));
        }
        report
    }

    async fn steps(&self) -> Result<(), End> {
        self.unless_stopped(self.begin()).await?;
        let mut repeats = Repeats::default();
        let mut nudges = Nudges::default();
        loop {
            self.unless_stopped(self.before_step()).await?;
            if self.unless_stopped(self.relieve_pressure()).await? {
                // What the model has lost, it may fairly read again.
                repeats = Repeats::default();
                self.deliver_notes();
            }
            let reply = self.request().await?;
            let calls: Vec<_> = calls_of(&reply.parts).cloned().collect();
            let has_calls = !calls.is_empty();
            let results = self.run_calls(calls).await;

            if let Some(nudge) = nudges.after(&reply, self.can_call_tools())? {
                self.note(Note::new(nudge).about(Topic::Guidance));
            } else if has_calls {
                self.heed(repeats.observe(&results))?;
            } else if self.unless_stopped(self.accept_answer(&self.progress().answer)).await? {
                return Ok(());
            }
        }
    }

    async fn begin(&self) -> Result<(), End> {
        for extension in self.extensions() {
            extension.before_turn(self).await;
        }
        self.get_ready().await;
        self.record_model();
        self.supply_outer_instructions();
        let offer = self.live().offer.clone();
        self.emit(Event::Tools(offer.tools.iter().map(|spec| spec.name.clone()).collect()));
        Ok(())
    }

    async fn before_step(&self) -> Result<(), End> {
        let cap = self.max_steps();
        if cap > 0 && self.state(|state| state.turn.as_ref().is_some_and(|turn| turn.report.steps >= cap)) {
            let reason = format!("Reached the limit of {}. The work so far is kept.", count(cap, "step"));
            return Err(End::new(Outcome::StepLimit, reason));
        }
        self.live().is_delivering = true;
        while let Some(mut input) = self.state(|state| state.queue.front().cloned()) {
            for extension in self.extensions() {
                self.follow(extension.before_input(self, &mut input).await)?;
            }
            self.session.redact_input(&mut input);
            self.commit(Entry::Input(input));
        }
        self.live().is_delivering = false;
        for extension in self.extensions() {
            self.follow(extension.before_request(self).await)?;
        }
        self.deliver_notes();
        self.log_is_writable().map_err(End::failed)
    }

    pub(super) fn deliver_notes(&self) {
        if self.state(|state| state.notes.iter().any(|note| !note.waits_for_user)) {
            self.commit(Entry::NotesDelivered);
        }
    }

    /// A guided model's provider decides by itself when the work is done.
    fn can_call_tools(&self) -> bool {
        let has_tools = !self.live().offer.tools.is_empty();
        has_tools && !self.model().guided
    }

    /// Whether the turn may end with this answer.
    async fn accept_answer(&self, answer: &str) -> Result<bool, End> {
        for extension in self.extensions() {
            if self.state(|state| !state.queue.is_empty())
                || self.follow(extension.before_answer(self, answer).await)?
            {
                return Ok(false);
            }
        }
        Ok(self.state(|state| state.queue.is_empty()))
    }

    /// Does as an extension says, and tells whether it had something for the model.
    fn follow(&self, flow: Flow) -> Result<bool, End> {
        match flow {
            Flow::Proceed => Ok(false),
            Flow::Tell(text) => self.follow(Flow::TellNote(Note::new(text))),
            Flow::TellNote(note) => {
                self.note(note);
                Ok(true)
            }
            Flow::End(outcome, reason) => Err(End::new(outcome, reason)),
            Flow::EndFor(cause, reason) => Err(End::because(cause, reason)),
        }
    }

    pub(super) async fn unless_stopped<T>(&self, work: impl Future<Output = Result<T, End>>) -> Result<T, End> {
        let cancel = self.cancellation();
        tokio::select! {
            biased;
            () = cancel.cancelled() => Err(End::stopped()),
            result = work => result,
        }
    }

    /// Nothing is done that could not be resumed from.
    pub(super) fn log_is_writable(&self) -> Result<(), String> {
        self.session.journal().store_fault.as_ref().map_or(Ok(()), |fault| {
            Err(format!("The session's log cannot be written: {fault}. Free some space or fix its folder, then go on."))
        })
    }

    fn heed(&self, standing: Standing) -> Result<(), End> {
        match standing {
            Standing::Progressing => {}
            // A guided model neither chooses the calls nor gets the warning.
            Standing::Repeating if self.model().guided => {}
            Standing::Repeating => {
                self.notice(Level::Warning, "The model is repeating itself, and was told so.");
                self.note(Note::new(REPEAT_WARNING).about(Topic::Guidance));
            }
            Standing::Stuck => {
                let reason = "The model kept repeating the same calls without progress. Give it a hint to go on.";
                return Err(End::because(EndCause::Repeating, reason));
            }
        }
        Ok(())
    }

    /// The system prompt keeps the session's first date, so that it stays in the cache.
    fn note_a_new_day(&self) {
        let Some(last_turn) = self.state(|state| state.last_turn_at) else { return };
        let today = date_at(now());
        if today != date_at(last_turn) {
            self.note(Note::new(format!("The date is now {today}.")).about(Topic::Guidance));
        }
    }
}
