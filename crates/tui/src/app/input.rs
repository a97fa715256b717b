//! Where a key goes: to the top layer, then to the keys that always work, then to the composer.

use agent_core::{Answer, Command, Item, Level, Picker, Prompt, TakeBackRequest};
use cxagent_client::permission;
use ratatui::layout::Position;

use super::{App, Request};
use crate::composer::{Accepted, dropped};
use crate::editor::locate;
use crate::keys::Action;
use crate::layers::{Browse, Context, Gesture, Layer, Owner, PickerLayer, Response, Slot};
use crate::terminal::{Input, Mouse};
use crate::transcript::Released;

const WHEEL_ROWS: isize = 3;

impl App {
    pub(crate) fn on_input(&mut self, input: Input) {
        if !matches!(input, Input::Background(_) | Input::Attributes) {
            self.last_input = self.look.now;
        }
        if self.offer_to_tabs(&input) {
            return;
        }
        let gesture = match &input {
            Input::Key(key) => match (self.look.keys.action(*key), key.character()) {
                (Some(action), _) => Gesture::Do(action),
                (_, Some(character)) => Gesture::Type(character),
                _ => return,
            },
            Input::Paste(text) => Gesture::Paste(text),
            Input::Mouse(Mouse::Press, at) => Gesture::Click(*at),
            Input::Mouse(Mouse::WheelUp, at) => Gesture::Scroll(-WHEEL_ROWS, *at),
            Input::Mouse(Mouse::WheelDown, at) => Gesture::Scroll(WHEEL_ROWS, *at),
            Input::Mouse(Mouse::Drag, at) => return self.transcript.drag(*at),
            Input::Mouse(Mouse::Release, _) => {
                return self.requests.extend(self.transcript.release(&self.look).map(|released| match released {
                    Released::Copy(text) => Request::Copy(text),
                    Released::OpenFile(path, line) => Request::OpenFile { path, line },
                    Released::OpenChat(words) => Request::HandOver(words),
                }));
            }
            Input::Focus(has_focus) => return self.has_focus = *has_focus,
            Input::Background(light) => {
                self.colours.light = *light;
                return self.refresh_theme();
            }
            Input::Attributes => return,
        };
        self.flash.take_if(|flash| flash.awaits.is_some_and(|action| gesture != Gesture::Do(action)));
        self.route(gesture);
    }

    /// The top layer came while a message was half written, and the user has not turned to it.
    pub(super) fn waits_for_focus(&self) -> bool {
        let is_drafting = self.guard.is_drafting && !self.composer.field.is_empty();
        is_drafting && self.layers.top().is_some_and(|top| top.is_unrequested && !top.layer.takes_secret())
    }

    /// Keys are being held back from the top layer.
    pub(super) fn is_guarded(&self) -> bool {
        self.layers
            .top()
            .is_some_and(|top| top.is_unrequested && (!top.is_seen || self.guard.holds_until(self.look.now).is_some()))
    }

    fn route(&mut self, gesture: Gesture<'_>) {
        if self.is_guarded() && !matches!(gesture, Gesture::Scroll(..) | Gesture::Do(Action::PageUp | Action::PageDown))
        {
            return self.hold_back(gesture);
        }
        // A secret is typed without turning to its question, and the steps after it must take keys too.
        if self.layers.top().is_some_and(|top| top.layer.takes_secret()) {
            self.guard.is_drafting = false;
        }
        if self.waits_for_focus() {
            match gesture {
                Gesture::Do(Action::Complete | Action::Up | Action::Down) => return self.guard.is_drafting = false,
                Gesture::Click(_) => self.guard.is_drafting = false,
                Gesture::Scroll(..) | Gesture::Do(Action::PageUp | Action::PageDown) => {}
                // Esc refuses, which does no harm. For Vim's users it is a key of the draft.
                Gesture::Do(Action::Stop) if self.composer.vim.is_none() => {}
                Gesture::Do(Action::Interrupt) => return self.interrupt(),
                _ => return self.hold_back(gesture),
            }
        }
        match self.offer(gesture) {
            Some(Response::Ignored) if self.anywhere(gesture) => {}
            // The user has not looked up yet, and types on.
            Some(Response::Ignored) if matches!(gesture, Gesture::Type(_) | Gesture::Paste(_)) => {
                if self.layers.top().is_some_and(|top| top.is_unrequested && !top.layer.takes_secret()) {
                    self.hold_back(gesture);
                }
            }
            Some(Response::Yield) => self.route(gesture),
            Some(_) => {}
            None if self.complete(gesture) || self.anywhere(gesture) => {}
            None => self.compose(gesture),
        }
    }

    /// A key that was meant for the composer goes there, and Enter and Esc go nowhere.
    fn hold_back(&mut self, gesture: Gesture<'_>) {
        let takes_secret = self.layers.top().is_some_and(|top| top.layer.takes_secret());
        match gesture {
            Gesture::Type(_) | Gesture::Paste(_) | Gesture::Do(Action::Backspace) if takes_secret => {
                self.offer(gesture);
            }
            Gesture::Click(_) => {}
            Gesture::Do(Action::Interrupt) if !self.composer.field.is_empty() => {}
            _ if self.anywhere(gesture) => return,
            _ => _ = self.edit(gesture),
        }
        self.guard.hold(self.look.now);
    }

    /// Gives the gesture to the top layer, if there is one, and acts on the layer's end.
    pub(super) fn offer(&mut self, gesture: Gesture<'_>) -> Option<Response> {
        let top = self.layers.top_mut()?;
        let mut context = Context { transcript: &mut self.transcript, requests: &mut self.requests };
        let (owner, response) = (top.owner, top.layer.handle(gesture, &mut context));
        match &response {
            Response::Close(answer) => self.close_layer(owner, answer.clone()),
            Response::Yield => self.close_layer(owner, Answer::Declined),
            Response::Taken | Response::Ignored => {}
        }
        if owner == Owner::Theme {
            self.refresh_theme();
        }
        Some(response)
    }

    fn close_layer(&mut self, owner: Owner, answer: Answer) {
        self.layers.close(owner);
        match (owner, answer) {
            (Owner::Question(id) | Owner::Review(id), answer) => {
                self.announce_rule(id, &answer);
                self.send(Command::Answer { id, answer });
            }
            (Owner::Help, Answer::Picked { item, .. }) if !item.is_empty() => {
                self.clear_draft();
                self.replace_draft(&item);
            }
            (Owner::Workers, Answer::Picked { item, .. }) => self.transcript.show_worker(&item),
            (Owner::Mode, Answer::Picked { item, .. }) => {
                self.requests.extend(item.parse().map(|mode| Request::Send(Command::SetMode(mode))));
            }
            (Owner::Theme, Answer::Picked { item, .. }) => self.choose_theme(&item),
            (Owner::History, Answer::Picked { item, .. }) => {
                self.clear_draft();
                self.composer.field.set_text(&item);
                self.composer.completion.dismiss(&self.composer.field);
                self.draft_changed();
            }
            (Owner::Notes, Answer::Picked { item, .. }) => {
                self.requests.extend(item.parse().map(|id| Request::Send(Command::DropNote(id))));
            }
            (Owner::Files, Answer::Picked { item, .. }) => {
                let (path, line) = locate(&item, &self.look.folder);
                self.requests.push_back(Request::OpenFile { path, line });
            }
            (Owner::Quit | Owner::Jobs | Owner::Unsaved | Owner::Resume, answer) => self.follow_quit_choice(&answer),
            (Owner::Screen, _) => {
                self.transcript.chosen = None;
                self.transcript.end_search();
            }
            _ => {}
        }
    }

    /// Says what an answer of "always" has added, and how to remove it.
    fn announce_rule(&mut self, id: u64, answer: &Answer) {
        let asked = self.session.questions.iter().find(|question| question.id == id).map(|question| &question.prompt);
        if let (Some(Prompt::Permission(asked)), Answer::Always(index)) = (asked, answer)
            && let Some(text) = asked.always.get(*index).and_then(|rules| permission::saved_rule(rules))
        {
            self.notice(Level::Info, text);
        }
    }

    /// Opens a layer of the app's own, in place of any other of its kind.
    pub(super) fn open_layer<L: Layer + 'static>(&mut self, owner: Owner, layer: impl FnOnce(&mut Self) -> L) {
        self.close_layer(owner, Answer::Declined);
        let slot = Slot::new(layer(self), owner);
        self.layers.open(slot);
    }

    /// The keys that work whatever is open.
    pub(super) fn anywhere(&mut self, gesture: Gesture<'_>) -> bool {
        let action = match gesture {
            Gesture::Do(action) => action,
            Gesture::Scroll(rows, _) => {
                self.transcript.scroll(rows);
                return true;
            }
            Gesture::Click(at) => {
                self.click(at);
                return true;
            }
            Gesture::Type(_) | Gesture::Paste(_) => return false,
        };
        match action {
            Action::Interrupt => self.interrupt(),
            Action::CycleMode => self.cycle_mode(),
            Action::OpenRows => {
                let opened = self.transcript.toggle_all();
                self.flash(if opened { "Rows open" } else { "Rows closed" });
            }
            Action::PageUp => self.transcript.scroll_pages(-1),
            Action::PageDown => self.transcript.scroll_pages(1),
            Action::Top => self.transcript.scroll_to_start(),
            Action::Bottom => self.transcript.follow(),
            Action::Background if self.transcript.open_call().is_some() => self.send(Command::Background),
            Action::Search => self.run_command("search", None),
            Action::Copy => self.run_command("copy", None),
            Action::Help if self.layers.top().is_some_and(|top| top.owner == Owner::Help) => {
                self.layers.close(Owner::Help)
            }
            Action::Help => self.run_command("help", None),
            Action::Panel => self.run_command("panel", None),
            Action::Plugins => self.open_once("plugins"),
            Action::Tasks => self.open_once("tasks"),
            Action::Settings => self.open_once("settings"),
            Action::Redraw => self.requests.push_back(Request::Redraw),
            Action::Suspend => self.requests.push_back(Request::Suspend),
            Action::Quit => self.requests.push_back(Request::Quit),
            _ => return false,
        }
        true
    }

    fn click(&mut self, at: Position) {
        if let Some((_, id)) = self.note_buttons.iter().find(|(place, _)| place.contains(at)) {
            return self.send(Command::DropNote(*id));
        }
        if self.layers.top().is_none() {
            self.composer.click(at);
            self.draft_changed();
        }
        self.transcript.press(at);
    }

    /// The keys of the list of completions, while it shows.
    fn complete(&mut self, gesture: Gesture<'_>) -> bool {
        let (completion, field) = (&mut self.composer.completion, &mut self.composer.field);
        match gesture {
            _ if !completion.is_open() => return false,
            Gesture::Do(Action::Up) => completion.step(-1),
            Gesture::Do(Action::Down) => completion.step(1),
            Gesture::Do(Action::Complete) => completion.complete(field),
            Gesture::Do(Action::Stop) => completion.dismiss(field),
            Gesture::Do(Action::Send) if completion.accept(field) == Accepted::Partly => {}
            Gesture::Click(at) if completion.click(at, field) => {}
            _ => return false,
        }
        self.draft_changed();
        true
    }

    fn compose(&mut self, gesture: Gesture<'_>) {
        let gesture = self.composer.vim.as_ref().map_or(gesture, |vim| vim.translate(gesture));
        let Gesture::Do(action) = gesture else {
            self.edit(gesture);
            return;
        };
        match action {
            Action::Send => self.submit(),
            Action::Stop if self.edit(gesture) || self.transcript.leave_worker() => {}
            Action::Stop if self.is_busy() || !self.session.queue.is_empty() => self.stop(),
            Action::Stop if self.may_rewind() => self.rewind_if_repeated(),
            Action::Stop => self.transcript.follow(),
            Action::PasteImage => self.requests.push_back(Request::PasteImage),
            Action::DeleteOrQuit if self.composer.field.is_empty() => self.quit_if_repeated(action),
            Action::Complete => drop(self.composer.field.unfold()),
            Action::Editor => self.requests.push_back(Request::EditDraft(self.composer.field.text())),
            Action::History => self.search_history(),
            Action::DropNote => {
                self.requests.extend(self.session.notes.last().map(|note| Request::Send(Command::DropNote(note.id))));
            }
            Action::Raise if !self.transcript.is_empty() => self.open_layer(Owner::Screen, |app| {
                app.transcript.choose_next(true);
                Browse
            }),
            _ if self.edit(gesture) => {}
            Action::Up if !self.session.queue.is_empty() => self.send(Command::TakeBack(TakeBackRequest::default())),
            Action::Up | Action::Down => {
                self.composer
                    .recall(action == Action::Up, || self.drafts.iter().flat_map(|drafts| drafts.history()).collect());
            }
            _ => {}
        }
        self.draft_changed();
    }

    fn edit(&mut self, gesture: Gesture<'_>) -> bool {
        let before = self.composer.field.before_caret();
        if let Gesture::Paste(text) = gesture
            && !before.starts_with(['!', '/'])
            && !before.ends_with(['@', '"', '\'', '`', '('])
            && let Some(mentions) = dropped::as_mentions(text, &self.look.folder)
        {
            self.insert_mentions(&mentions);
            return true;
        }
        let field = &mut self.composer.field;
        let was_used =
            self.composer.vim.as_mut().is_some_and(|vim| vim.handle(gesture, field)) || field.handle(gesture);
        if was_used && !self.composer.field.is_empty() {
            self.guard.note_typing(self.look.now);
        }
        self.draft_changed();
        was_used
    }

    fn interrupt(&mut self) {
        match self.layers.top().map(|top| top.owner) {
            None if !self.composer.field.is_empty() => self.clear_draft(),
            _ if self.is_busy() && !self.is_stopping => self.stop(),
            _ => self.quit_if_repeated(Action::Interrupt),
        }
    }

    /// The draft goes to the history, where it can be found again.
    fn clear_draft(&mut self) {
        let text = self.composer.take();
        self.remember(&text);
        self.draft_changed();
    }

    pub(super) fn remember(&mut self, text: &str) {
        if let Some(drafts) = self.drafts.as_ref().filter(|_| !text.trim().is_empty()) {
            let kept = drafts.remember(text);
            self.report_draft_error(kept);
        }
    }

    fn stop(&mut self) {
        self.is_stopping = self.session.turn.is_some();
        self.session.activity.take_if(|_| self.session.turn.is_none());
        self.send(Command::Stop);
    }

    fn quit_if_repeated(&mut self, action: Action) {
        if self.is_repeated(action, "quit") {
            self.requests.push_back(Request::Quit);
        }
    }

    fn may_rewind(&self) -> bool {
        let has_history = self.session.has_input && self.look.has_command("rewind");
        has_history && self.composer.field.is_empty() && self.transcript.is_following()
    }

    fn rewind_if_repeated(&mut self) {
        if self.is_repeated(Action::Stop, "rewind") {
            self.open_once("rewind");
        }
    }

    /// Whether this is the second press. The first says what the second would do.
    fn is_repeated(&mut self, action: Action, what: &str) -> bool {
        if self.flash.take_if(|flash| flash.awaits == Some(action)).is_some() {
            return true;
        }
        self.flash(format!("{} again to {what}", self.look.keys.name(action)));
        self.flash.iter_mut().for_each(|flash| flash.awaits = Some(action));
        false
    }

    fn cycle_mode(&mut self) {
        let status = &mut self.session.status;
        let next =
            status.modes.iter().position(|mode| *mode == status.mode).map_or(0, |at| (at + 1) % status.modes.len());
        if let Some(&mode) = status.modes.get(next) {
            // A second press may come before the session has answered the first.
            status.mode = mode;
            self.send(Command::SetMode(mode));
        }
    }

    fn search_history(&mut self) {
        let mut seen = std::collections::HashSet::new();
        let texts =
            self.drafts.iter().flat_map(|drafts| drafts.history()).rev().filter(|text| seen.insert(text.clone()));
        let picker = Picker::new("Input history", texts.map(|text| Item::new(&text, &text, "")).collect());
        self.open_layer(Owner::History, |_| PickerLayer::new(picker));
    }
}
