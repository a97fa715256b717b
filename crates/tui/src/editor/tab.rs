//! One open file, and what keys, clicks and buttons do to it.

use std::path::PathBuf;

use crossterm::event::{KeyCode, KeyModifiers};
use ratatui::layout::{Position, Rect};

use super::document::with_endings;
use super::file::{Disk, OpenFile, Saved};
use super::find::{Bar, Mode};
use super::recovery::Claim;
use crate::draw::Look;
use crate::keys::{Action, Key};
use crate::layers::Gesture;
use crate::terminal::{Input, Mouse};
use crate::toolbar::{Toolbar, Verdict};

const WHEEL_ROWS: isize = 3;
const DOUBLE_CLICK_MILLIS: u64 = 400;

#[derive(Clone, Copy)]
pub(super) enum Control {
    Save,
    Close,
    Reload,
    SeeTheirs,
    Cancel,
    Overwrite,
    SaveAndClose,
    Discard,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Asking {
    Close,
    Overwrite { closes: bool },
}

/// What a tab leaves to the app.
pub(crate) enum Effect {
    Verdict(Verdict),
    Saved {
        path: PathBuf,
        closes: bool,
    },
    Copy(String),
    SeeTheirs,
    Pick,
    /// The key is not one of the editor's.
    Unused,
}

pub(super) struct FileTab {
    pub(super) id: u64,
    pub(super) file: OpenFile,
    /// It shows the disk's version of another tab, and cannot be edited.
    pub(super) is_theirs: bool,
    pub(super) bar: Bar,
    pub(super) toolbar: Toolbar<Control>,
    pub(super) asking: Option<Asking>,
    /// Shown until the next key.
    pub(super) complaint: Option<String>,
    /// The first line and column on screen, and where the last frame drew the text.
    pub(super) top: usize,
    pub(super) left: usize,
    pub(super) area: Rect,
    /// The next frame scrolls to the caret.
    pub(super) reveals_caret: bool,
    /// Its copy for after a crash, and the revision in it.
    pub(super) claim: Option<Claim>,
    pub(super) kept_revision: Option<u64>,
    goal: Option<usize>,
    /// The press that a drag goes on from, and its time.
    pressed: Option<(Position, u64)>,
}

impl FileTab {
    pub(super) fn new(id: u64, file: OpenFile, is_theirs: bool) -> Self {
        let (asking, complaint, top, left, area, claim, kept_revision, goal, pressed) = Default::default();
        let (bar, toolbar, reveals_caret) = (Bar::new(), Toolbar::new(), true);
        Self {
            id,
            file,
            is_theirs,
            bar,
            toolbar,
            asking,
            complaint,
            top,
            left,
            area,
            reveals_caret,
            claim,
            kept_revision,
            goal,
            pressed,
        }
    }

    pub(super) fn is_at_risk(&self) -> bool {
        !self.is_theirs && self.file.is_at_risk()
    }

    /// Changes the text under the view, which stays on the same lines.
    pub(super) fn keeping_place<T>(&mut self, change: impl FnOnce(&mut OpenFile) -> T) -> T {
        let caret_line = |file: &OpenFile| file.document.line_of(file.document.caret()).cast_signed();
        let before = caret_line(&self.file);
        let result = change(&mut self.file);
        self.top = self.top.saturating_add_signed(caret_line(&self.file) - before);
        result
    }

    pub(super) fn ask_to_close(&mut self) -> Verdict {
        self.ask(self.is_at_risk().then_some(Asking::Close));
        if self.is_at_risk() { Verdict::Stay } else { Verdict::Close }
    }

    pub(super) fn buttons(&self) -> &'static [(&'static str, Control)] {
        use Control::{Cancel, Close, Discard, Overwrite, Reload, Save, SaveAndClose, SeeTheirs};
        match self.asking {
            Some(Asking::Close) => &[("Cancel", Cancel), ("Save", SaveAndClose), ("Discard", Discard)],
            Some(Asking::Overwrite { .. }) => {
                &[("Cancel", Cancel), ("See theirs", SeeTheirs), ("Overwrite", Overwrite)]
            }
            None if self.is_theirs => &[("Close", Close)],
            None if self.file.disk == Disk::Changed && self.file.document.has_edits() => {
                &[("See theirs", SeeTheirs), ("Reload", Reload), ("Save", Save), ("Close", Close)]
            }
            None => &[("Save", Save), ("Close", Close)],
        }
    }

    pub(super) fn handle(&mut self, input: &Input, clipboard: &mut String, look: &Look) -> Option<Effect> {
        if !matches!(input, Input::Mouse(Mouse::Release | Mouse::Drag, _)) {
            self.complaint = None;
        }
        match input {
            Input::Mouse(Mouse::Press, at) if let Some(control) = self.toolbar.click(*at) => return self.act(control),
            Input::Mouse(what, at) => self.point(*what, *at, look.now),
            Input::Key(key) if self.asking.is_some() && key.code == KeyCode::Esc => return self.act(Control::Cancel),
            Input::Key(key) if self.toolbar.has_focus() => {
                return self.toolbar.press(*key, self.buttons()).and_then(|control| self.act(control));
            }
            Input::Key(key) => return self.press(*key, clipboard, look),
            Input::Paste(text) if !self.toolbar.has_focus() => self.paste(text),
            _ => {}
        }
        None
    }

    fn press(&mut self, key: Key, clipboard: &mut String, look: &Look) -> Option<Effect> {
        let (document, page) = (&mut self.file.document, usize::from(self.area.height.max(2) - 1));
        let letter = key.code.as_char().filter(|_| key.modifiers == KeyModifiers::CONTROL);
        let revealed = std::mem::replace(&mut self.reveals_caret, true);
        match (letter, key.code) {
            _ if look.keys.action(key) == Some(Action::Toolbar) => self.toolbar.set_focus(true),
            _ if look.keys.action(key) == Some(Action::Quit) => return Some(Effect::Unused),
            (Some('s'), _) if !self.is_theirs => return self.act(Control::Save),
            (Some('o'), _) => return Some(Effect::Pick),
            (Some('f'), _) => self.bar.open(Mode::Find, document),
            (Some('r'), _) if !self.is_theirs => self.bar.open(Mode::Replace, document),
            (Some('g'), _) => self.bar.open(Mode::GoTo, document),
            (_, KeyCode::F(3)) => self.bar.step(document, key.modifiers.is_empty()),
            (Some('v'), _) => self.paste(clipboard),
            (Some('z'), _) if !self.is_theirs => document.undo(),
            (Some('y' | 'Z'), _) if !self.is_theirs => document.redo(),
            _ if self.bar.rows() > 0 => self.bar.press(key, document, look),
            (Some('w'), _) => return self.act(Control::Close),
            (Some('a'), _) => document.select(0..document.text().len()),
            (Some(letter @ ('c' | 'x')), _) => {
                let range = document.selection_or_line();
                *clipboard = with_endings(&document.text()[range.clone()], "\n");
                if letter == 'x' && !self.is_theirs {
                    document.replace(range, "");
                }
                return Some(Effect::Copy(clipboard.clone()));
            }
            (_, KeyCode::Esc) => document.move_to(document.caret(), false),
            (_, code) if document.travel(key, page, &mut self.goal) => match code {
                KeyCode::PageUp => self.top = self.top.saturating_sub(page),
                KeyCode::PageDown => self.top += page,
                _ => {}
            },
            _ if self.is_theirs && key.character().is_some() => self.refuse_edit(),
            _ if !self.is_theirs && document.edit(key) => {}
            _ => {
                self.reveals_caret = revealed;
                return Some(Effect::Unused);
            }
        }
        None
    }

    fn paste(&mut self, text: &str) {
        match self.bar.rows() {
            0 if self.is_theirs => self.refuse_edit(),
            0 => self.file.document.insert(text),
            _ => self.bar.edit(Gesture::Paste(text), &mut self.file.document),
        }
        self.reveals_caret = true;
    }

    fn refuse_edit(&mut self) {
        self.complaint = Some("This is the version on disk, and is read-only. Copy from it into your own tab.".into());
    }

    fn point(&mut self, what: Mouse, at: Position, now: u64) {
        let (area, document) = (self.area, &mut self.file.document);
        let line = (self.top + usize::from(at.y)).saturating_sub(area.y.into());
        let offset = document.offset(line, (self.left + usize::from(at.x)).saturating_sub(area.x.into()));
        match what {
            Mouse::WheelUp => self.top = self.top.saturating_add_signed(-WHEEL_ROWS),
            Mouse::WheelDown => self.top = self.top.saturating_add_signed(WHEEL_ROWS),
            Mouse::Press if self.asking.is_some() || !(area.top()..area.bottom()).contains(&at.y) => {
                self.pressed = None
            }
            Mouse::Press => {
                let before = self.pressed.replace((at, now));
                let is_double =
                    before.is_some_and(|(place, time)| place == at && now.abs_diff(time) < DOUBLE_CLICK_MILLIS);
                document.select(match is_double {
                    _ if at.x < area.x => document.start(line)..document.start(line + 1),
                    true => document.word_around(offset),
                    false => offset..offset,
                });
                self.goal = None;
                self.bar.close();
                self.toolbar.set_focus(false);
            }
            Mouse::Drag if self.pressed.is_some() => {
                document.move_to(offset, true);
                self.reveals_caret = true;
            }
            Mouse::Drag | Mouse::Release => {}
        }
    }

    fn ask(&mut self, asking: Option<Asking>) {
        self.asking = asking;
        self.toolbar.set_focus(asking.is_some());
    }

    fn act(&mut self, control: Control) -> Option<Effect> {
        let closes = self.asking == Some(Asking::Overwrite { closes: true });
        self.ask(None);
        Some(match control {
            Control::Save => self.save(false, false),
            Control::SaveAndClose => self.save(false, true),
            Control::Overwrite => self.save(true, closes),
            Control::Close => Effect::Verdict(self.ask_to_close()),
            Control::Discard => Effect::Verdict(Verdict::Close),
            Control::Cancel => Effect::Verdict(Verdict::Kept),
            Control::SeeTheirs => Effect::SeeTheirs,
            Control::Reload => {
                let failure = self.keeping_place(OpenFile::reload).err();
                self.complaint = failure.map(|error| format!("Not reloaded: {error}."));
                return None;
            }
        })
    }

    fn save(&mut self, overwrites: bool, closes: bool) -> Effect {
        match self.file.save(overwrites) {
            Ok(Saved::Written) => Effect::Saved { path: self.file.path.clone(), closes },
            Ok(Saved::Unchanged) => Effect::Verdict(if closes { Verdict::Close } else { Verdict::Stay }),
            Ok(Saved::Conflict) => {
                self.ask(Some(Asking::Overwrite { closes }));
                Effect::Verdict(Verdict::Stay)
            }
            Err(error) => {
                self.complaint = Some(format!("Not saved: {error}. Your edits are kept."));
                Effect::Verdict(Verdict::Kept)
            }
        }
    }
}
