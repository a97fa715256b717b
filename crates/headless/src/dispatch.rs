//! Sends the goal as a message or a slash command, and closes the session when all that it set off has ended.

use agent_core::{Command, Event, Sender};
use cxagent_client::SessionState;
use cxagent_client::input::{self, HELP, SlashLine};

use crate::failure::Failure;
use crate::result::RunResult;

pub(crate) struct Dispatch {
    goal: String,
    session: Sender,
}

impl Dispatch {
    pub(crate) fn begin(goal: String, session: Sender) -> Self {
        let dispatch = Self { goal, session };
        match SlashLine::read(&dispatch.goal) {
            Some(slash) => dispatch.session.send(Command::run_slash(0, slash.line)),
            None => dispatch.send_as_message(),
        }
        dispatch
    }

    pub(crate) fn follow(&self, event: &Event, state: &SessionState, result: &mut RunResult) {
        match (event, SlashLine::read(&self.goal)) {
            (Event::Idle(_), _) => self.session.send(Command::Close),
            (Event::SlashEnded(end), Some(slash)) => {
                if end.unknown && slash.is(HELP) && slash.arguments.is_empty() {
                    result.show(&input::help(&state.commands));
                } else if end.unknown && !slash.is_typo(&state.commands) {
                    // Such as "/tmp is full, find out why".
                    return self.send_as_message();
                } else if let Some(error) = &end.error {
                    result.fail(Failure::usage(error));
                }
                self.session.send(Command::await_idle(0));
            }
            _ => {}
        }
    }

    fn send_as_message(&self) {
        self.session.send(Command::send(&self.goal));
        self.session.send(Command::await_idle(0));
    }
}
