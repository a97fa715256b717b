//! A prompt's life. It is answered when all that it set off has ended, or the user has to type an answer.

use agent_client_protocol::v1::Responder;
use agent_client_protocol::v1::schema::{ContentBlock, PromptResponse, StopReason};
use agent_core::{Command, EndCause, Event, Input, Note, Outcome, TurnReport};
use cxagent_client::input::HELP;
use cxagent_client::verdict;

use super::{Slash, Thread};
use crate::editor::{answer, failed, invalid, refuse};
use crate::input::{self, slash_line};
use crate::settings::LEFT_TO_THE_EDITOR;

/// The prompt that is being worked on.
pub(super) struct Active {
    responder: Responder,
    is_cancelled: bool,
    /// The last reply was cut off.
    is_cut_off: bool,
    ending: Result<StopReason, String>,
}

impl Active {
    pub(super) fn follow(&mut self, event: &Event) {
        match event {
            Event::Reply(reply) => self.is_cut_off = reply.stop == agent_core::StopReason::OutputCap,
            Event::TurnEnded(report) => self.ending = self.stop_reason(report),
            _ => {}
        }
    }

    fn stop_reason(&self, report: &TurnReport) -> Result<StopReason, String> {
        Ok(match (report.outcome, report.cause) {
            (_, Some(EndCause::TokenLimit | EndCause::OutputLimit)) => StopReason::MaxTokens,
            (_, Some(EndCause::Refused)) => StopReason::Refusal,
            (_, Some(EndCause::Hook | EndCause::GaveUp)) => StopReason::EndTurn,
            (Outcome::Answered | Outcome::StepLimit, _) if self.is_cut_off => StopReason::MaxTokens,
            (Outcome::Answered | Outcome::CheckFailed, _) => StopReason::EndTurn,
            (Outcome::Stopped, _) => StopReason::Cancelled,
            (Outcome::Limit | Outcome::StepLimit, _) => StopReason::MaxTurnRequests,
            _ => return Err(verdict::ending(report).map(|ending| ending.text).unwrap_or_default()),
        })
    }

    /// Resolves when the editor takes the request back with `$/cancel_request`.
    pub(super) fn withdrawn(active: Option<&Self>) -> impl Future<Output = ()> + use<> {
        let request = active.filter(|active| !active.is_cancelled).map(|active| active.responder.cancellation());
        async move {
            match request {
                Some(request) => request.cancelled().await,
                None => std::future::pending().await,
            }
        }
    }
}

impl Thread {
    pub(super) fn take_prompt(&mut self, blocks: Vec<ContentBlock>, responder: Responder) {
        let input = match input::read(blocks, &self.panel.folder) {
            Ok(input) => input,
            Err(why) => return refuse(responder, invalid(why)),
        };
        let is_command = slash_line(&input).is_some_and(|slash| self.settings.has_command(slash.name));
        let may_answer = self.active.is_none() && !is_command && input.attachments.is_empty();
        if may_answer && self.questions.take_message(&input.text) {
            self.activate(responder);
            return self.await_idle();
        }
        self.questions.decline_typing();
        self.prompts.push_back((input, responder));
    }

    pub(super) fn cancel(&mut self) {
        self.questions.hold();
        self.connection.send(Command::Stop);
        self.is_stopping = true;
        self.await_idle();
        self.active.iter_mut().for_each(|active| active.is_cancelled = true);
        self.prompts.drain(..).for_each(|(_, responder)| answer(responder, PromptResponse::new(StopReason::Cancelled)));
    }

    pub(super) fn advance_prompts(&mut self) {
        let is_busy = self.awaited_idle.is_some() || self.session.is_busy() || self.questions.is_asking_any();
        if !is_busy || self.questions.awaits_typing() {
            self.finish_prompt();
        }
        if self.active.is_none()
            && self.slash.is_none()
            && let Some((input, responder)) = self.prompts.pop_front()
        {
            self.activate(responder);
            self.begin(input);
            self.await_idle();
        }
    }

    pub(super) fn finish_prompt(&mut self) {
        let Some(Active { responder, is_cancelled, ending, .. }) = self.active.take() else { return };
        self.panel.writer.end_prompt(!is_cancelled && ending == Ok(StopReason::EndTurn));
        match ending {
            _ if is_cancelled => answer(responder, PromptResponse::new(StopReason::Cancelled)),
            Ok(reason) => answer(responder, PromptResponse::new(reason)),
            Err(reason) => refuse(responder, failed(reason)),
        }
    }

    fn activate(&mut self, responder: Responder) {
        self.active =
            Some(Active { responder, is_cancelled: false, is_cut_off: false, ending: Ok(StopReason::EndTurn) });
        self.questions.release();
        self.panel.writer.begin_prompt();
        self.early_notices.take().into_iter().flatten().for_each(|notice| self.panel.show(notice));
    }

    fn begin(&mut self, input: Input) {
        let Some(slash) = slash_line(&input) else { return self.connection.send(Command::Send(input)) };
        if slash.is(HELP) {
            self.panel.show(Event::View(self.settings.help()));
        } else if LEFT_TO_THE_EDITOR.iter().any(|name| slash.is(name)) {
            self.panel.writer.remark("Here the editor opens sessions: start a new thread, or use its history.");
        } else {
            if self.settings.has_command(slash.name) {
                self.leave_attachments(&input);
            }
            self.run_slash(slash.line.into(), Slash::Typed(input));
        }
    }

    /// A slash command takes only words, so what came with it goes to the model with its next message.
    fn leave_attachments(&mut self, input: &Input) {
        for attachment in &input.attachments {
            if attachment.images.is_empty() {
                let text = format!("Attached: {}\n{}", attachment.name, attachment.text);
                self.connection.send(Command::Note(Note::pending(&attachment.name, text)));
            } else {
                self.panel.writer.remark("A slash command takes no image. Send it with a message.");
            }
        }
    }

    pub(super) fn slash_failed(&mut self, input: Input, error: &str, is_unknown: bool) {
        let is_cancelled = self.active.as_ref().is_none_or(|active| active.is_cancelled);
        // Such as "/tmp is full, find out why".
        if is_unknown && !is_cancelled && slash_line(&input).is_some_and(|slash| !slash.arguments.is_empty()) {
            self.connection.send(Command::Send(input));
            self.await_idle();
        } else {
            self.panel.writer.remark(error);
        }
    }
}
