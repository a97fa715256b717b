//! What is in front: the conversation, a file, the terminal window or a job's terminal. The session goes on behind
//! any of them, and its questions wait in the conversation.

use std::path::Path;

use agent_core::text::count;
use agent_core::{Command, Level, Note, TerminalScreen};
use ratatui::layout::Rect;

use super::{App, Request};
use crate::drafts::folder_name;
use crate::draw::{Canvas, Row, inset, line};
use crate::editor::{Editor, Effect, FilePicker, locate};
use crate::keys::Action;
use crate::layers::{Gesture, Owner};
use crate::shell::{JobWindow, ShellWindow};
use crate::terminal::{Input, Mouse};
use crate::toolbar::Verdict;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Tab {
    #[default]
    Chat,
    File(u64),
    Shell,
    Job,
}

#[derive(Default)]
pub(super) struct Tabs {
    front: Tab,
    pub(super) editor: Editor,
    shell: Option<ShellWindow>,
    job: Option<JobWindow>,
    /// The tab in front is asking whether it may close, because the user wants to quit.
    is_quitting: bool,
    /// The last frame's size, and where it drew each tab's name.
    screen: Option<Rect>,
    places: Vec<(Rect, Tab)>,
}

impl Tabs {
    /// There is more than the conversation.
    pub(super) fn are_shown(&self) -> bool {
        self.all().len() > 1
    }

    pub(super) fn hide_conversation(&self) -> bool {
        matches!(self.front, Tab::File(_))
    }

    fn all(&self) -> Vec<Tab> {
        [Tab::Chat]
            .into_iter()
            .chain(self.editor.ids().map(Tab::File))
            .chain(self.shell.as_ref().map(|_| Tab::Shell))
            .chain(self.job.as_ref().map(|_| Tab::Job))
            .collect()
    }

    /// Between the tabs and the status bar.
    fn room(&self) -> Rect {
        let screen = self.screen.unwrap_or(Rect::new(0, 0, 80, 24));
        Rect { y: 1, height: screen.height.saturating_sub(2), ..screen }
    }
}

impl App {
    /// Resolves when something other than the session and the keyboard has changed. Safe to cancel.
    pub(crate) async fn background_change(&mut self) {
        let shell = self.tabs.shell.as_mut();
        tokio::select! {
            () = self.look.highlighter.arrival() => {}
            () = self.tabs.editor.background_change() => {}
            Some(()) = async { shell?.advance().await; Some(()) } => {}
        }
    }

    pub(super) fn open_shell(&mut self, command: &str) -> Result<(), String> {
        if !command.is_empty() && self.tabs.shell.as_ref().is_some_and(ShellWindow::is_running) {
            return Err("A program is running in the terminal window. /shell shows it; close it first.".into());
        }
        if !command.is_empty() {
            self.close_shell();
        }
        if self.tabs.shell.is_none() {
            let (spawner, room) = (&self.options.spawner, self.tabs.room());
            let opened = ShellWindow::open(command, spawner, &self.look.folder, room, self.colours.light);
            self.tabs.shell = Some(opened.map_err(|error| error.to_string())?);
        }
        self.show(Tab::Shell);
        Ok(())
    }

    /// With no job named, it shows the one that is being watched, or else the newest.
    pub(super) fn watch_job(&mut self, job: &str) -> Result<(), String> {
        if self.tabs.job.as_ref().is_none_or(|watched| !job.is_empty() && watched.name() != job) {
            self.close_job();
            self.tabs.job = Some(JobWindow::open(job, self.tabs.room(), &mut self.requests));
        }
        self.show(Tab::Job);
        Ok(())
    }

    pub(super) fn show_job_screen(&mut self, screen: TerminalScreen) {
        if let Some(job) = &mut self.tabs.job {
            job.show(screen);
        }
    }

    pub(super) fn close_job(&mut self) {
        if let Some(job) = self.tabs.job.take() {
            job.close(&mut self.requests);
        }
        if self.tabs.front == Tab::Job {
            self.bring_to_front(Tab::Chat);
        }
    }

    pub(super) fn open_typed(&mut self, typed: &str) -> Result<(), String> {
        if typed.is_empty() {
            self.pick_file();
            return Ok(());
        }
        let (path, line) = locate(typed, &self.look.folder);
        self.open_file(&path, line)
    }

    pub(super) fn open_file(&mut self, path: &Path, line: Option<u64>) -> Result<(), String> {
        let id = self.tabs.editor.open(path, line, &self.look)?;
        self.show(Tab::File(id));
        Ok(())
    }

    /// Offers back the edits that a window in this folder did not live to save.
    pub(super) fn recover_edits(&mut self) {
        for path in
            self.tabs.editor.recover(self.options.data_folder.join("edits").join(folder_name(&self.look.folder)))
        {
            let (path, key) = (self.look.path(&path), self.look.keys.name(Action::NextTab));
            let text = format!("Unsaved edits to {path} were recovered. {key} shows them, to save or to discard.");
            self.notice(Level::Warning, text);
        }
    }

    pub(super) fn next_tab(&mut self, _: &str) -> Result<(), String> {
        self.step_tab(1);
        Ok(())
    }

    pub(super) fn show_conversation(&mut self) {
        self.show(Tab::Chat);
    }

    /// If a tab would lose something, it comes to the front and asks.
    pub(super) fn may_quit(&mut self) -> bool {
        let (tab, verdict) = match (self.tabs.editor.at_risk(), &mut self.tabs.shell) {
            (Some(id), _) => (Tab::File(id), self.tabs.editor.ask_to_close(id)),
            (None, Some(shell)) => (Tab::Shell, shell.ask_to_close()),
            (None, None) => return true,
        };
        self.bring_to_front(tab);
        self.tabs.is_quitting = true;
        self.follow(verdict);
        false
    }

    /// Whether the input was for the tabs, or for one that is in front of the conversation.
    pub(super) fn offer_to_tabs(&mut self, input: &Input) -> bool {
        let front = self.tabs.front;
        let is_quoted = front == Tab::Shell && self.tabs.shell.as_ref().is_some_and(ShellWindow::quotes_keys);
        let action = if let Input::Key(key) = input { self.look.keys.action(*key) } else { None };
        match (input, action) {
            (Input::Focus(_) | Input::Background(_) | Input::Attributes, _) => return false,
            (_, Some(Action::NextTab)) if !is_quoted => self.step_tab(1),
            (_, Some(Action::PreviousTab)) if !is_quoted => self.step_tab(-1),
            (Input::Mouse(Mouse::Press, at), _)
                if let Some(&(_, tab)) = self.tabs.places.iter().find(|(place, _)| place.contains(*at)) =>
            {
                self.show(tab);
            }
            _ => match (front, &mut self.tabs.shell) {
                (Tab::Shell, Some(shell)) if action != Some(Action::Quit) || shell.is_running() => {
                    let verdict = shell.handle(input, &self.look, &mut self.requests);
                    self.follow(verdict);
                }
                (Tab::Job, _)
                    if let Some(job) =
                        self.tabs.job.as_mut().filter(|job| action != Some(Action::Quit) || job.is_typing()) =>
                {
                    let verdict = job.handle(input, &self.look, &mut self.requests);
                    self.follow(verdict);
                }
                (Tab::File(id), _) => {
                    if let Some(effect) = self.tabs.editor.handle(id, input, &self.look) {
                        self.carry_out(id, effect, action);
                    }
                }
                (Tab::Chat, _) => return false,
                _ => self.requests.push_back(Request::Quit),
            },
        }
        true
    }

    /// Draws the tabs' names, and whatever is in front of the conversation.
    pub(super) fn draw_tabs(&mut self, canvas: &mut Canvas) {
        self.tabs.screen = Some(canvas.area());
        self.draw_tab_names(canvas);
        let (room, questions) = (self.tabs.room(), self.layers.questions());
        let hints = match (self.tabs.front, &mut self.tabs.shell) {
            (Tab::Shell, Some(shell)) => {
                canvas.fade(room, &self.look);
                shell.draw(canvas, room, questions, self.colours.depth, &self.look);
                shell.hints(&self.look)
            }
            (Tab::Job, _) if let Some(job) = &mut self.tabs.job => {
                canvas.fade(room, &self.look);
                job.draw(canvas, room, questions, self.colours.depth, &self.look);
                job.hints(&self.look)
            }
            (Tab::File(id), _) => self.tabs.editor.draw(id, canvas, room, &self.look),
            _ => return,
        };
        let theme = &self.look.theme;
        let urgent = match &self.flash {
            Some(flash) => Row::of(&flash.text, theme.accent.bold()),
            None if questions == 0 => Row::default(),
            None => Row::of(format!("{} waiting in Chat", count(questions as u64, "question")), theme.warning.bold()),
        };
        let status = line(canvas.area(), usize::from(canvas.area().height).saturating_sub(1));
        let width = usize::from(inset(status, 1).width);
        canvas.clear(status);
        let hints = self.look.hints(&hints, width.saturating_sub(urgent.width() + 2));
        canvas.row(inset(status, 1), &hints.spread(urgent, width));
    }

    /// Where they do not all fit, the first ones give way to the one in front.
    fn draw_tab_names(&mut self, canvas: &mut Canvas) {
        self.tabs.places.clear();
        if !self.tabs.are_shown() {
            return;
        }
        let (mut place, all) = (line(canvas.area(), 0), self.tabs.all());
        canvas.clear(place);
        let names: Vec<_> = all.iter().map(|tab| self.tab_name(*tab)).collect();
        let front = all.iter().position(|tab| *tab == self.tabs.front).unwrap_or(0);
        let fits = |first: &usize| names[*first..=front].iter().map(Row::width).sum::<usize>() <= place.width.into();
        let first = (0..front).find(fits).unwrap_or(front);
        for (name, tab) in names.iter().zip(all).skip(first) {
            let width = name.width().min(place.width.into()) as u16;
            canvas.row(place, name);
            self.tabs.places.push((Rect { width, ..place }, tab));
            (place.x, place.width) = (place.x + width, place.width - width);
        }
        self.draw_header(canvas, inset(place, 1));
    }

    fn tab_name(&self, tab: Tab) -> Row {
        let theme = &self.look.theme;
        let (name, marks) = match tab {
            Tab::Chat if self.layers.questions() > 0 => ("Chat".to_owned(), " ?"),
            Tab::Chat => ("Chat".to_owned(), if self.session.turn.is_some() { " ●" } else { "" }),
            Tab::File(id) => self.tabs.editor.name(id, &self.look),
            Tab::Shell => ("Shell".to_owned(), ""),
            Tab::Job => (self.tabs.job.as_ref().map_or("", JobWindow::name).to_owned(), ""),
        };
        let is_front = tab == self.tabs.front;
        let row = Row::of(format!(" {name}"), if is_front { theme.accent.bold() } else { theme.muted });
        let row = row.with(marks, theme.warning).with(" ", theme.text);
        row.on(if is_front { theme.selected } else { theme.text }).with("│", theme.faint)
    }

    fn step_tab(&mut self, by: isize) {
        let all = self.tabs.all();
        if all.len() == 1 {
            return self.flash("No other tab is open. /open and /shell open one");
        }
        let at = all.iter().position(|tab| *tab == self.tabs.front).unwrap_or(0);
        self.show(all[(at as isize + by).rem_euclid(all.len() as isize) as usize]);
    }

    fn show(&mut self, tab: Tab) {
        self.give_up_quitting();
        self.bring_to_front(tab);
    }

    /// What the user chose for the running work held only for that quit.
    fn give_up_quitting(&mut self) {
        if std::mem::take(&mut self.tabs.is_quitting) {
            self.work_on_quit = super::quitting::WorkOnQuit::Undecided;
            self.quits_unsaved = false;
            self.quits_with_jobs = false;
        }
    }

    fn bring_to_front(&mut self, tab: Tab) {
        (self.tabs.front, self.tabs.is_quitting) = (tab, false);
        // Keys that were meant for the last tab must not answer a question.
        self.layers.top_mut().into_iter().for_each(|top| top.is_seen = false);
    }

    /// Acts on what the tab in front has decided.
    fn follow(&mut self, verdict: Verdict) {
        match verdict {
            Verdict::Stay => {}
            Verdict::Kept => self.give_up_quitting(),
            Verdict::Close => {
                let next = match self.tabs.front {
                    Tab::File(id) => {
                        let before = self.tabs.editor.ids().take_while(|other| *other != id).last();
                        self.tabs.editor.close(id);
                        before.map_or(Tab::Chat, Tab::File)
                    }
                    Tab::Job => {
                        self.close_job();
                        Tab::Chat
                    }
                    Tab::Chat | Tab::Shell => {
                        self.close_shell();
                        Tab::Chat
                    }
                };
                self.requests.extend(self.tabs.is_quitting.then_some(Request::Quit));
                self.bring_to_front(next);
            }
        }
    }

    /// `action` is what the key means outside the editor.
    fn carry_out(&mut self, id: u64, effect: Effect, action: Option<Action>) {
        match (effect, action) {
            (Effect::Verdict(verdict), _) => self.follow(verdict),
            (Effect::Saved { path, closes }, _) => {
                let path = self.look.path(&path);
                self.send(Command::Note(Note::pending(format!("Edited {path}"), format!("the user edited {path}"))));
                self.flash("Saved");
                self.follow(if closes { Verdict::Close } else { Verdict::Stay });
            }
            (Effect::Copy(text), _) => self.requests.push_back(Request::Copy(text)),
            (Effect::SeeTheirs, _) => {
                let theirs = self.tabs.editor.open_theirs(id);
                self.show(Tab::File(theirs.unwrap_or(id)));
            }
            (Effect::Pick, _) => self.pick_file(),
            (Effect::Unused, Some(action @ (Action::Quit | Action::Redraw))) => {
                self.anywhere(Gesture::Do(action));
            }
            (Effect::Unused, Some(action @ (Action::Help | Action::Plugins | Action::Tasks | Action::Settings))) => {
                self.show(Tab::Chat);
                self.anywhere(Gesture::Do(action));
            }
            (Effect::Unused, _) => {}
        }
    }

    fn pick_file(&mut self) {
        let picker = FilePicker::new();
        self.requests.push_back(picker.request());
        self.show(Tab::Chat);
        self.open_layer(Owner::Files, |_| picker);
    }

    fn close_shell(&mut self) {
        if let Some(note) = self.tabs.shell.take().and_then(ShellWindow::close) {
            self.send(Command::Note(note));
        }
    }
}
