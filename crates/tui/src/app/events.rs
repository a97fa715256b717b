//! What the session's events do to the app.

use std::collections::HashSet;

use agent_core::{Answer, Command, Event, Level, Picker, Prompt, Question, SessionInfo};

use super::{App, Request};
use crate::drafts::DraftStore;
use crate::keys::Action;
use crate::layers::{Gesture, Owner, Review, Slot, Stack};
use crate::transcript::Transcript;

impl App {
    pub(crate) fn on_event(&mut self, event: Event) {
        let was_disconnected = self.session.is_disconnected;
        self.session.is_running_command = !self.running.is_empty();
        self.session.apply(&event);
        self.is_stopping &= self.session.turn.is_some() && !matches!(event, Event::TurnStarted(_));
        match event {
            Event::Opened(info) => self.open(&info),
            Event::CaughtUp => self.start(),
            Event::Commands(commands) => {
                self.look.commands = commands;
                self.look.edition += 1;
                self.composer.completion.refresh_commands(|| super::commands::all(&self.look.commands));
            }
            Event::Status(status) => {
                let jobs: Vec<_> = status.overview.jobs.into_iter().map(|job| job.id).collect();
                if jobs != self.look.jobs {
                    self.look.jobs = jobs;
                    self.look.edition += 1;
                }
            }
            Event::TurnEnded(ref report) => {
                let changed: HashSet<_> = report.changed.iter().collect();
                self.changed_files.retain(|path| !changed.contains(path));
                self.changed_files.splice(..0, report.changed.iter().cloned());
                self.transcript.apply(event);
            }
            Event::View(_) => {
                self.transcript.leave_worker();
                self.transcript.apply(event);
            }
            Event::Returned(text) => {
                self.composer.field.prepend(&text);
                self.composer.completion.dismiss(&self.composer.field);
                self.keep_draft();
            }
            Event::OpenFile { path, line } => self.requests.push_back(Request::OpenFile { path, line }),
            Event::SlashDone { line, error } => self.end_slash(&line, error),
            Event::Notification(notification) => self.requests.push_back(Request::Notify(notification.text)),
            Event::Terminal(screen) => self.show_job_screen(*screen),
            Event::Disconnected => self.lose_session(was_disconnected),
            Event::Question(question) => self.ask(question),
            Event::QuestionClosed(id) => self.layers.close(Owner::Question(id)),
            Event::Completions { id, items } => {
                if self.layers.top_mut().is_some_and(|top| top.layer.suggest(id, &items)) {
                    self.offer(Gesture::Do(Action::Send));
                }
                self.composer.completion.answer(id, items);
            }
            Event::CallStarted(ref call) => {
                // The user runs a command to see its output.
                let typed = self.running.iter().filter_map(|running| running.typed.as_deref()?.strip_prefix('!'));
                let is_users = typed.map(str::trim).any(|typed| typed == call.subject.trim());
                self.transcript.apply(event);
                if is_users {
                    self.transcript.open_newest();
                }
            }
            other => self.transcript.apply(other),
        }
        self.quit_if_work_is_over();
    }

    fn open(&mut self, info: &SessionInfo) {
        self.transcript = Transcript::new(self.options.data_folder.clone());
        self.changed_files.clear();
        self.end_review();
        self.layers = Stack::default();
        self.close_job();
        // The command that led to another session may never report its end.
        self.running.clear();
        if self.drafts.is_none() || info.folder != self.look.folder {
            self.look.folder.clone_from(&info.folder);
            self.keep_draft();
            let opened = DraftStore::open(&self.options.data_folder, &info.folder).map(|drafts| {
                let draft = drafts.draft();
                if !draft.is_empty() {
                    self.composer.field.prepend(&draft);
                    self.composer.completion.dismiss(&self.composer.field);
                }
                self.drafts = Some(drafts);
            });
            self.report_draft_error(opened);
            self.recover_edits();
        }
        self.refresh_theme();
    }

    fn start(&mut self) {
        std::mem::take(&mut self.options.notices).into_iter().for_each(|notice| self.notice(notice.level, notice.text));
        if let Some(line) = self.options.first_offer.take() {
            self.run_command(&line, None);
            self.running.iter_mut().for_each(|running| running.is_awaited = false);
        }
        match self.options.first_command.take() {
            Some(Command::Slash(line)) => self.run_command(&line, None),
            Some(command) => self.send(command),
            None => {}
        }
    }

    pub(super) fn end_slash(&mut self, line: &str, error: Option<String>) {
        if line.split_whitespace().next().is_some_and(|name| name.eq_ignore_ascii_case("changes")) {
            self.end_review();
        }
        let ended = self.running.iter().position(|running| running.line == line);
        let typed = ended.and_then(|index| self.running.remove(index).typed);
        self.session.activity.take_if(|_| self.session.turn.is_none() && self.running.is_empty());
        let Some(error) = error else { return };
        self.notice(Level::Error, error);
        if let Some(typed) = typed.filter(|_| self.composer.field.is_empty()) {
            self.composer.field.set_text(&typed);
            self.composer.completion.dismiss(&self.composer.field);
            self.keep_draft();
        }
    }

    fn ask(&mut self, question: Question) {
        let id = question.id;
        let is_expected =
            self.running.last().is_some_and(|running| running.is_awaited) && !self.guard.was_typing(self.look.now);
        if let Prompt::Picker(picker @ Picker { is_review: true, .. }) = question.prompt {
            self.layers.close_review();
            let slot = Slot::new(Review::new(id, picker, self.review.clone()), Owner::Review(id));
            return self.layers.open(Slot { is_unrequested: !is_expected, ..slot });
        }
        match Slot::asking(question, is_expected) {
            Some(slot) => self.layers.open(slot),
            None => {
                self.notice(Level::Warning, "The session asked a kind of question that this version cannot show.");
                self.send(Command::Answer { id, answer: Answer::Declined });
            }
        }
    }
}
