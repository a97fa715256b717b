//! Sends a goal as a message or a slash command, and tells when all that it set off has ended.

use agent_core::{Command, Event, Input, Sender};
use cxagent_client::SessionState;
use cxagent_client::input::{self, HELP, SlashLine};

use crate::failure::Failure;
use crate::result::RunResult;

pub(crate) struct Dispatch {
    goal: Input,
    session: Sender,
}

impl Dispatch {
    pub(crate) fn begin(goal: Input, session: Sender) -> Self {
        let dispatch = Self { goal, session };
        match dispatch.slash() {
            Some(slash) => dispatch.session.send(Command::run_slash(0, slash.line)),
            None => dispatch.send_as_message(),
        }
        dispatch
    }

    /// Whether it is over.
    pub(crate) fn follow(&self, event: &Event, state: &SessionState, result: &mut RunResult) -> bool {
        if let (Event::SlashEnded(end), Some(slash)) = (event, self.slash()) {
            if end.unknown && slash.is(HELP) && slash.arguments.is_empty() {
                result.show(&input::help(&state.commands));
            } else if end.unknown && !slash.is_typo(&state.commands) {
                // Such as "/tmp is full, find out why".
                self.send_as_message();
                return false;
            } else if let Some(error) = &end.error {
                result.fail(Failure::usage(error));
            }
            self.session.send(Command::await_idle(0));
        }
        matches!(event, Event::Idle(_))
    }

    fn slash(&self) -> Option<SlashLine<'_>> {
        SlashLine::read(&self.goal.text).filter(|_| self.goal.attachments.is_empty())
    }

    fn send_as_message(&self) {
        self.session.send(Command::Send(self.goal.clone()));
        self.session.send(Command::await_idle(0));
    }
}
