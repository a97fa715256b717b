//! The window leaves its session: the user quits or detaches, or the session's process dies.

use agent_core::text::{count, headline};
use agent_core::{Answer, Command, Field, FieldKind, Form, Level, Prompt, Question};

use super::{App, Request};
use crate::layers::{Owner, Slot, Stack};

const KEEP_RUNNING: &str = "Keep it running";
const STOP_IT: &str = "Stop it";
const RESUME: &str = "Resume";
const QUIT: &str = "Quit";
const STAY: &str = "Stay";
const QUIT_UNSAVED: &str = "Quit anyway";
const STOP_JOBS: &str = "Stop them and quit";
const NOT_KEPT: &str = "A session with no message yet cannot keep running in the background.";

/// What becomes of running work when the window goes.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum WorkOnQuit {
    #[default]
    Undecided,
    KeepRunning,
    Stop,
}

impl App {
    /// The last command to the session. A window that goes without being asked leaves the work running.
    pub(crate) fn last_command(&self) -> Command {
        if self.options.can_detach && self.work_on_quit != WorkOnQuit::Stop { Command::Leave } else { Command::Close }
    }

    pub(super) fn detach(&mut self, _: &str) -> Result<(), String> {
        if !self.options.can_detach {
            return Err("This session runs inside this program, so it cannot keep running after you quit.".into());
        }
        if self.is_working() && self.session_to_resume().is_none() {
            return Err(format!("{NOT_KEPT} Send one first, or stop the command."));
        }
        self.work_on_quit = WorkOnQuit::KeepRunning;
        self.requests.push_back(Request::Quit);
        Ok(())
    }

    /// If a turn, a worker or a `!command` is running, it asks first.
    pub(super) fn may_leave_work(&mut self) -> bool {
        if !self.is_working() || !self.options.can_detach || self.work_on_quit != WorkOnQuit::Undecided {
            return true;
        }
        let field = match self.session_to_resume() {
            Some(_) => Field::new(FieldKind::Single, "Quit", "The agent is still working. What should happen to it?")
                .option(KEEP_RUNNING, "It runs in the background, and cxagent -c returns to it")
                .option(STOP_IT, "The session ends, and can be resumed"),
            None => Field::new(FieldKind::Single, "Quit", "A command is still running.").option(STOP_IT, NOT_KEPT),
        };
        self.offer_choice(Owner::Quit, field, true);
        false
    }

    /// Background jobs end with the session, so it asks first. Work that goes on keeps them until its own end.
    pub(super) fn may_stop_jobs(&mut self) -> bool {
        let jobs = &self.session.status.overview.jobs;
        let goes_on = self.options.can_detach && self.is_working() && self.work_on_quit == WorkOnQuit::KeepRunning;
        if jobs.is_empty() || goes_on || self.quits_with_jobs || self.session.is_disconnected {
            return true;
        }
        let commands: Vec<_> = jobs.iter().map(|job| headline(&job.command, 60)).collect();
        let question =
            format!("Quitting stops {}: {}", count(jobs.len() as u64, "background job"), commands.join(", "));
        self.offer_choice(
            Owner::Jobs,
            Field::new(FieldKind::Single, "Quit", question).option(STAY, "").option(STOP_JOBS, ""),
            true,
        );
        false
    }

    /// If the end of the conversation is only in the session's memory, it asks first.
    pub(super) fn may_leave_unsaved(&mut self) -> bool {
        let is_settled = self.quits_unsaved || self.session.is_disconnected;
        let Some(cause) = self.session.status.unsaved.as_ref().filter(|_| !is_settled) else { return true };
        let question = format!("The end of the conversation is not saved: {cause}");
        let field = Field::new(FieldKind::Single, "Not saved", question)
            .option(STAY, "Make room on the disk, or copy the conversation with /copy all")
            .option(QUIT_UNSAVED, "Saving is tried once more. If that fails, the end is lost");
        self.offer_choice(Owner::Unsaved, field, true);
        false
    }

    /// The user asked to quit, and there is nothing left to ask about.
    pub(super) fn quit_if_work_is_over(&mut self) {
        if self.layers.top().is_some_and(|top| top.owner == Owner::Quit) && !self.is_working() {
            self.layers.close(Owner::Quit);
            self.requests.push_back(Request::Quit);
        }
    }

    fn is_working(&self) -> bool {
        let session = &self.session;
        let has_turn = (session.turn.is_some() && !self.is_stopping) || !session.queue.is_empty();
        let has_command = self.running.iter().any(|running| running.name == "run");
        !session.is_disconnected && (has_turn || has_command || self.transcript.running_workers().next().is_some())
    }

    pub(super) fn lose_session(&mut self, was_lost: bool) {
        self.running.clear();
        self.close_job();
        self.end_review();
        self.session.status.overview.jobs.clear();
        self.look.jobs.clear();
        self.look.edition += 1;
        self.layers = Stack::default();
        self.refresh_theme();
        self.keep_draft();
        if !was_lost {
            self.notice(Level::Error, "The session's process has died. The conversation and your draft are saved.");
        }
        self.offer_to_resume(false);
    }

    pub(super) fn offer_to_resume(&mut self, is_expected: bool) {
        let field = Field::new(FieldKind::Single, "Session lost", "Resume the session?")
            .option(RESUME, "Nothing runs until you send a message")
            .option(QUIT, "");
        self.offer_choice(Owner::Resume, field, is_expected);
    }

    pub(super) fn follow_quit_choice(&mut self, answer: &Answer) {
        let choice = if let Answer::Form(fields) = answer { fields.concat().concat() } else { String::new() };
        self.work_on_quit = match choice.as_str() {
            RESUME => return self.send(Command::Reconnect),
            QUIT_UNSAVED => {
                self.quits_unsaved = true;
                self.work_on_quit
            }
            STOP_JOBS => {
                self.quits_with_jobs = true;
                self.work_on_quit
            }
            STOP_IT => WorkOnQuit::Stop,
            KEEP_RUNNING | QUIT => WorkOnQuit::KeepRunning,
            _ => {
                self.quits_with_jobs = false;
                return self.work_on_quit = WorkOnQuit::Undecided;
            }
        };
        self.requests.push_back(Request::Quit);
    }

    fn offer_choice(&mut self, owner: Owner, field: Field, is_expected: bool) {
        let question = Question::new(0, Prompt::Form(Form::new(field.header.clone(), vec![field])));
        self.layers.close(owner);
        if let Some(slot) = Slot::asking(question, is_expected) {
            if is_expected {
                self.show_conversation();
            }
            self.layers.open(Slot { owner, ..slot });
        }
    }
}
