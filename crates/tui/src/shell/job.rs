//! `/watch`: the terminal of one of the agent's jobs. The session sends whole screens, and gets keys only while the
//! user has taken the job over.

use std::collections::VecDeque;

use agent_core::text::{count, headline};
use agent_core::{Command, TerminalAction, TerminalRequest, TerminalScreen, TerminalSize};
use crossterm::event::KeyCode;
use ratatui::layout::Rect;

use super::{Emulator, encode, view};
use crate::app::Request;
use crate::draw::{Canvas, Hint, Look, Row, dotted, inset, line};
use crate::keys::{Action, Key};
use crate::terminal::{Input, Mouse};
use crate::theme::Depth;
use crate::toolbar::{Toolbar, Verdict};

#[derive(Clone, Copy)]
enum Control {
    TakeOver,
    HandBack,
    Close,
}

pub(crate) struct JobWindow {
    /// Empty until the session has said which job is the newest.
    job: String,
    /// The last one that the session sent, without its contents.
    screen: Option<TerminalScreen>,
    emulator: Emulator,
    toolbar: Toolbar<Control>,
    /// Keys go to the job.
    is_typing: bool,
    /// Where the last frame drew the terminal.
    area: Rect,
}

impl JobWindow {
    pub(crate) fn open(job: &str, room: Rect, requests: &mut VecDeque<Request>) -> Self {
        let area = view::terminal_area(room);
        let emulator = Emulator::new(area.width, area.height, false);
        let window = Self { job: job.into(), screen: None, emulator, toolbar: Toolbar::new(), is_typing: false, area };
        window.ask(TerminalAction::Watch, requests);
        window
    }

    /// This also hands the job back.
    pub(crate) fn close(self, requests: &mut VecDeque<Request>) {
        self.ask(TerminalAction::Unwatch, requests);
    }

    pub(crate) fn name(&self) -> &str {
        if self.job.is_empty() { "Job" } else { &self.job }
    }

    /// Takes the screen, unless it is another job's.
    pub(crate) fn show(&mut self, mut screen: TerminalScreen) {
        if self.screen.is_some() && screen.job != self.job {
            return;
        }
        self.emulator = Emulator::new(screen.size.columns, screen.size.rows, false);
        self.emulator.feed(std::mem::take(&mut screen.contents).as_bytes());
        self.is_typing &= screen.ended.is_none();
        self.job.clone_from(&screen.job);
        self.screen = Some(screen);
    }

    pub(crate) fn is_typing(&self) -> bool {
        self.is_typing
    }

    pub(crate) fn handle(&mut self, input: &Input, look: &Look, requests: &mut VecDeque<Request>) -> Verdict {
        let control = match input {
            Input::Key(key) => self.press(*key, look, requests),
            Input::Mouse(Mouse::Press, at) => self.toolbar.click(*at),
            Input::Paste(text) if self.is_typing => {
                self.type_bytes(&encode::paste(text, self.emulator.screen()), requests);
                None
            }
            _ => None,
        };
        match control {
            Some(Control::TakeOver) => {
                self.is_typing = true;
                self.ask(TerminalAction::TakeOver, requests);
                self.fit(requests);
            }
            Some(Control::HandBack) => {
                self.is_typing = false;
                self.ask(TerminalAction::HandBack, requests);
            }
            Some(Control::Close) => return Verdict::Close,
            None => {}
        }
        Verdict::Stay
    }

    fn press(&mut self, key: Key, look: &Look, requests: &mut VecDeque<Request>) -> Option<Control> {
        match key.code {
            _ if self.toolbar.has_focus() => return self.toolbar.press(key, &self.buttons()),
            _ if look.keys.action(key) == Some(Action::Toolbar) => self.toolbar.set_focus(true),
            _ if self.is_typing => self.type_bytes(&encode::key(key, self.emulator.screen()), requests),
            KeyCode::Enter if self.is_running() => return Some(Control::TakeOver),
            KeyCode::Enter | KeyCode::Esc => return Some(Control::Close),
            _ => {}
        }
        None
    }

    fn type_bytes(&self, bytes: &[u8], requests: &mut VecDeque<Request>) {
        self.fit(requests);
        self.ask(TerminalAction::Type(String::from_utf8_lossy(bytes).into()), requests);
    }

    /// Only a user who types changes the size, since the model reads the screen too.
    fn fit(&self, requests: &mut VecDeque<Request>) {
        if self.emulator.size() != (self.area.width, self.area.height) {
            self.ask(TerminalAction::Resize(TerminalSize::new(self.area.width, self.area.height)), requests);
        }
    }

    fn ask(&self, action: TerminalAction, requests: &mut VecDeque<Request>) {
        requests.push_back(Request::Send(Command::Terminal(TerminalRequest::new(&self.job, action))));
    }

    fn is_running(&self) -> bool {
        self.screen.as_ref().is_some_and(|screen| screen.ended.is_none())
    }

    fn buttons(&self) -> Vec<(&'static str, Control)> {
        let switch = if self.is_typing { ("Hand back", Control::HandBack) } else { ("Take over", Control::TakeOver) };
        self.is_running().then_some(switch).into_iter().chain([("Close", Control::Close)]).collect()
    }

    /// `questions` are waiting in the conversation behind it.
    pub(crate) fn draw(&mut self, canvas: &mut Canvas, room: Rect, questions: usize, depth: Depth, look: &Look) {
        let command = self.screen.as_ref().map(|screen| headline(&screen.command, 200)).unwrap_or_default();
        let frame = view::frame_area(room);
        canvas.frame(frame, &dotted([self.name(), &command]), look);
        self.area = view::terminal_area(room);
        let status = self.status(questions, look);
        let buttons = self.buttons();
        self.toolbar.draw(canvas, line(inset(frame, 1), 1), status, &buttons, look);

        let screen = self.emulator.screen();
        let (row, column) = screen.cursor_position();
        // Of a screen that is taller than the window, the part with the cursor shows.
        let top = (row + 1).saturating_sub(self.area.height).min(row);
        view::draw_cells(canvas, self.area, screen, top, None, depth, look);
        if self.is_typing && !screen.hide_cursor() && !self.toolbar.has_focus() {
            canvas.put_cursor(self.area, column.min(self.area.width.saturating_sub(1)).into(), (row - top).into());
        }
    }

    pub(crate) fn hints(&self, look: &Look) -> Vec<Hint> {
        let chat = look.hint(Action::NextTab, "chat");
        if self.toolbar.has_focus() {
            self.toolbar.hints(look)
        } else if self.is_typing {
            vec![look.hint(Action::Toolbar, "toolbar, to hand back"), chat]
        } else if self.is_running() {
            vec![("Enter".into(), "take over"), ("Esc".into(), "close"), chat]
        } else {
            vec![("Enter".into(), "close"), chat]
        }
    }

    fn status(&self, questions: usize, look: &Look) -> Row {
        let theme = &look.theme;
        let mut row = match &self.screen {
            None => Row::of("Waiting for the session", theme.muted),
            Some(TerminalScreen { ended: Some(ending), .. }) => Row::of(format!("■ {ending}"), theme.text),
            Some(_) if self.is_typing => Row::of("● You are typing, and the agent cannot", theme.warning),
            Some(screen) if screen.taken_over => Row::of("● Taken over by a user", theme.warning),
            Some(_) => Row::of("● Watching the agent", theme.accent),
        };
        if questions > 0 {
            row.push(format!("  ? {} waiting", count(questions as u64, "question")), theme.warning.bold());
        }
        row
    }
}
