//! `/shell`: a window with a real terminal, for the user alone. Nothing that the session sends reaches its input.

mod encode;
mod job;
mod program;
mod view;

use std::collections::VecDeque;
use std::io;
use std::path::Path;

use agent_core::Note;
use agent_core::text::{clip, headline};
use crossterm::event::{KeyCode, KeyModifiers};
use cxagent_os::{Emulator, Spawner};
use ratatui::layout::{Position, Rect};
use vt100::MouseProtocolMode;

use crate::app::Request;
use crate::draw::Look;
use crate::keys::{Action, Key};
use crate::terminal::{Input, Mouse};
use crate::toolbar::{Toolbar, Verdict};
pub(crate) use job::JobWindow;
use program::Program;

/// The most of the output that the model gets.
const NOTE_BYTES: usize = 16_000;
const WHEEL_ROWS: isize = 3;

#[derive(Clone, Copy)]
enum Control {
    Switch,
    Close,
    Keep,
    End,
}

pub(crate) struct ShellWindow {
    /// Empty for an interactive shell.
    command: String,
    program: Program,
    emulator: Emulator,
    toolbar: Toolbar<Control>,
    sends_output: bool,
    is_asking: bool,
    /// Where the last frame drew the terminal.
    area: Rect,
    /// The cells at which a drag began and is now.
    selection: Option<(Position, Position)>,
}

impl ShellWindow {
    /// `room` is what the window will be drawn in.
    pub(crate) fn open(command: &str, spawner: &Spawner, folder: &Path, room: Rect, light: bool) -> io::Result<Self> {
        let area = view::terminal_area(room);
        let emulator = Emulator::new(area.width, area.height, light);
        Ok(Self {
            command: command.into(),
            program: Program::start(command, spawner, folder, emulator.size())?,
            emulator,
            toolbar: Toolbar::new(),
            sends_output: !command.is_empty(),
            is_asking: false,
            area,
            selection: None,
        })
    }

    pub(crate) fn is_running(&self) -> bool {
        self.program.ending().is_none()
    }

    /// Resolves when there is something new to draw. Safe to cancel.
    pub(crate) async fn advance(&mut self) {
        self.program.exchange(&mut self.emulator).await;
        if !self.is_running() && std::mem::take(&mut self.is_asking) {
            self.toolbar.set_focus(false);
        }
    }

    pub(crate) fn ask_to_close(&mut self) -> Verdict {
        self.is_asking = self.is_running();
        self.toolbar.set_focus(self.is_asking);
        if self.is_asking { Verdict::Stay } else { Verdict::Close }
    }

    /// Ends the program. Gives the note for the model, if the switch is on.
    pub(crate) fn close(mut self) -> Option<Note> {
        let ending = self.program.ending().unwrap_or("closed while it ran".into());
        self.program.end();
        if !self.sends_output {
            return None;
        }
        let (title, subject) = match self.command.as_str() {
            "" => ("/shell".into(), "used a shell".into()),
            command => (format!("/shell {}", headline(command, 32)), format!("ran `{}`", clip(command, 2000))),
        };
        let shown = match self.emulator.text() {
            text if text.is_empty() => "It showed nothing.".into(),
            text => format!("It showed:\n{}", clip(&text, NOTE_BYTES)),
        };
        let text = format!("the user {subject} in a terminal ({ending}). {shown}");
        Some(Note::pending(format!("{title} ({ending})"), text))
    }

    /// Whether the next key is for the toolbar. The keys that the window keeps for itself then go to the program.
    pub(crate) fn quotes_keys(&self) -> bool {
        self.toolbar.has_focus() && !self.is_asking && self.is_running()
    }

    pub(crate) fn handle(&mut self, input: &Input, look: &Look, requests: &mut VecDeque<Request>) -> Verdict {
        let control = match input {
            Input::Key(key) => self.press(*key, look),
            Input::Mouse(Mouse::Press, at) if let Some(control) = self.toolbar.click(*at) => Some(control),
            _ if self.is_asking => None,
            Input::Mouse(what, at) => {
                requests.extend(self.point(*what, *at).map(Request::Copy));
                None
            }
            Input::Paste(text) => {
                self.type_bytes(&encode::paste(text, self.emulator.screen()));
                None
            }
            _ => None,
        };
        match control {
            Some(Control::Switch) => self.sends_output = !self.sends_output,
            Some(Control::Close) => return self.ask_to_close(),
            Some(Control::End) => return Verdict::Close,
            Some(Control::Keep) => {
                self.is_asking = false;
                return Verdict::Kept;
            }
            None => {}
        }
        Verdict::Stay
    }

    fn buttons(&self) -> [(&'static str, Control); 2] {
        let switch = if self.sends_output { "Send to model: on" } else { "Send to model: off" };
        match self.is_asking {
            true => [("Keep it", Control::Keep), ("End it", Control::End)],
            false => [(switch, Control::Switch), ("Close", Control::Close)],
        }
    }

    fn press(&mut self, key: Key, look: &Look) -> Option<Control> {
        let (action, page) = (look.keys.action(key), self.area.height.max(2) as isize - 1);
        let scrolls = key.modifiers == KeyModifiers::SHIFT || !self.is_running();
        match key.code {
            _ if self.quotes_keys()
                && matches!(action, Some(Action::Toolbar | Action::NextTab | Action::PreviousTab)) =>
            {
                self.toolbar.set_focus(false);
                self.type_bytes(&encode::key(key, self.emulator.screen()));
            }
            KeyCode::Esc if self.is_asking => {
                self.toolbar.set_focus(false);
                return Some(Control::Keep);
            }
            _ if self.toolbar.has_focus() => return self.toolbar.press(key, &self.buttons()),
            _ if action == Some(Action::Toolbar) => self.toolbar.set_focus(true),
            KeyCode::PageUp if scrolls => self.emulator.scroll(-page),
            KeyCode::PageDown if scrolls => self.emulator.scroll(page),
            _ if self.is_running() => self.type_bytes(&encode::key(key, self.emulator.screen())),
            KeyCode::Up => self.emulator.scroll(-1),
            KeyCode::Down => self.emulator.scroll(1),
            KeyCode::Enter | KeyCode::Esc => return Some(Control::Close),
            _ => {}
        }
        None
    }

    fn type_bytes(&mut self, bytes: &[u8]) {
        self.emulator.scroll(isize::MAX);
        self.program.send(bytes);
    }

    /// Gives the text that a drag has covered, at its end.
    fn point(&mut self, what: Mouse, at: Position) -> Option<String> {
        let (area, screen) = (self.area, self.emulator.screen());
        let within = |at: u16, start: u16, size: u16| at.saturating_sub(start).min(size.saturating_sub(1));
        let cell = Position::new(within(at.x, area.x, area.width), within(at.y, area.y, area.height));
        let rows = if what == Mouse::WheelUp { -WHEEL_ROWS } else { WHEEL_ROWS };
        match what {
            Mouse::Press if !area.contains(at) => {}
            _ if self.is_running() && screen.mouse_protocol_mode() != MouseProtocolMode::None => {
                self.program.send(&encode::mouse(what, cell, screen));
            }
            // A full-screen program has no scrollback, so the wheel moves in the program.
            Mouse::WheelUp | Mouse::WheelDown if screen.alternate_screen() => {
                let arrow = Key::new(if rows < 0 { KeyCode::Up } else { KeyCode::Down }, KeyModifiers::NONE);
                self.program.send(&encode::key(arrow, screen).repeat(rows.unsigned_abs()));
            }
            Mouse::WheelUp | Mouse::WheelDown => self.emulator.scroll(rows),
            Mouse::Press => self.selection = Some((cell, cell)),
            Mouse::Drag => self.selection = self.selection.map(|(anchor, _)| (anchor, cell)),
            Mouse::Release => {
                let text =
                    self.selected().map(|[first, last]| screen.contents_between(first.0, first.1, last.0, last.1 + 1));
                self.selection = None;
                return text.filter(|text| !text.trim().is_empty());
            }
        }
        None
    }

    /// The row and column of the first and the last selected cell.
    fn selected(&self) -> Option<[(u16, u16); 2]> {
        let (anchor, head) = self.selection.filter(|(anchor, head)| anchor != head)?;
        let mut ends = [(anchor.y, anchor.x), (head.y, head.x)];
        ends.sort_unstable();
        Some(ends)
    }
}
