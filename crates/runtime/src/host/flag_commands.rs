//! The slash commands that a window's flags stand for. They run on its own connection, since one may ask a question,
//! and its messages wait for them.

use std::collections::VecDeque;
use std::time::Duration;

use agent_core::{Command, Connection, Event, Input, Sender};
use tokio::time::{Instant, timeout_at};

use crate::Error;

/// How long the window's start waits for a command that shows nothing.
const QUIET_TIMEOUT: Duration = Duration::from_secs(3);

pub(super) struct FlagCommands {
    sender: Sender,
    /// The first is running.
    lines: VecDeque<String>,
    held: Vec<Input>,
    is_stopped: bool,
}

impl FlagCommands {
    pub(super) fn start(connection: &Connection, lines: Vec<String>) -> Self {
        let mut commands =
            Self { sender: connection.sender(), lines: lines.into(), held: Vec::new(), is_stopped: false };
        commands.go_on();
        commands
    }

    /// Waits until the commands are over or have something to show, and adds what happens meanwhile to `events`.
    /// A failure up to then is the flag's fault, and refuses the window.
    pub(super) async fn settle(&mut self, connection: &mut Connection, events: &mut Vec<Event>) -> Result<(), Error> {
        let deadline = Instant::now() + QUIET_TIMEOUT;
        while !self.lines.is_empty()
            && let Ok(Some(event)) = timeout_at(deadline, connection.next()).await
        {
            // Text that waited for this window would be lost with a refusal.
            if let Event::SlashDone { error: Some(error), .. } = &event
                && !events.iter().any(|event| matches!(event, Event::Returned(_)))
            {
                return Err(Error::Usage(error.clone()));
            }
            let is_to_be_seen = matches!(event, Event::Question(_) | Event::Activity(_));
            self.follow(&event);
            events.push(event);
            if is_to_be_seen {
                break;
            }
        }
        Ok(())
    }

    pub(super) fn pass_on(&mut self, command: Command) {
        self.is_stopped |= command == Command::Stop;
        match command {
            Command::Send(input) if !self.lines.is_empty() => self.held.push(input),
            command => self.sender.send(command),
        }
    }

    /// Gives the messages that go back to the window, last first, because the model is not the one they were for.
    pub(super) fn follow(&mut self, event: &Event) -> Vec<Event> {
        match event {
            Event::SlashDone { line, error } if self.lines.front() == Some(line) => {
                if error.is_some() || self.is_stopped {
                    self.lines.clear();
                    return self.held.drain(..).rev().map(|input| Event::Returned(input.text)).collect();
                }
                self.lines.pop_front();
                self.go_on();
            }
            _ => {}
        }
        Vec::new()
    }

    fn go_on(&mut self) {
        match self.lines.front() {
            Some(line) => self.sender.send(Command::Slash(line.clone())),
            None => self.held.drain(..).for_each(|input| self.sender.send(Command::Send(input))),
        }
    }
}
