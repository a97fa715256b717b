//! A full-screen review of changes: a list of files, and a diff in which to comment on a line or undo a hunk.

mod draw;
mod notes;
mod pane;

use agent_core::{Answer, Command, HunkChoice, Item, Picker};
use ratatui::layout::{Position, Rect};

pub(crate) use notes::ReviewNotes;

use super::{Context, Gesture, Layer, Response};
use crate::app::Request;
use crate::draw::{Cached, Canvas, Hint, Look};
use crate::edit::Field;
use crate::keys::Action;

/// The key for each action that an item may offer.
const ACTIONS: [(char, &str, &str); 4] =
    [('o', "Open file", "open"), ('U', "Undo", "undo file"), ('U', "Redo", "redo file"), ('d', "View diff", "print")];

/// Where the keyboard goes once the diff is laid out.
#[derive(Clone, Copy)]
enum Landing {
    FirstHunk,
    LastHunk,
    Line(usize),
}

pub(crate) struct Review {
    question: u64,
    picker: Picker,
    counts: Vec<Option<(usize, usize)>>,
    notes: ReviewNotes,
    item: usize,
    rows: Cached,
    lines: Vec<pane::Line>,
    line: usize,
    landing: Option<Landing>,
    /// The comment that is being written, on the keyboard's line.
    comment: Option<Field>,
    /// An undo was asked for, and the next question will take this one's place.
    is_answered: bool,
    /// The next frame scrolls to the keyboard's line.
    reveals_line: bool,
    /// Where the last frame drew the list and the diff, and their first rows there.
    list_place: (Rect, usize),
    diff_place: (Rect, usize),
}

impl Review {
    pub(crate) fn new(question: u64, picker: Picker, notes: ReviewNotes) -> Self {
        Self {
            question,
            item: picker.items.iter().position(|item| Some(&item.id) == picker.selected.as_ref()).unwrap_or(0),
            counts: picker.items.iter().map(pane::counts).collect(),
            picker,
            rows: Cached::default(),
            lines: Vec::new(),
            line: 0,
            landing: Some(notes.take_line().map_or(Landing::FirstHunk, Landing::Line)),
            notes,
            comment: None,
            is_answered: false,
            reveals_line: true,
            list_place: Default::default(),
            diff_place: Default::default(),
        }
    }

    fn current(&self) -> Option<&Item> {
        self.picker.items.get(self.item)
    }

    /// The row stands for one file, and not for a whole turn.
    fn is_one_file(&self) -> bool {
        self.current().is_some_and(|item| self.lines.iter().all(|line| line.target.file == item.label))
    }

    fn go_to_item(&mut self, item: Option<usize>, landing: Landing) {
        if let Some(item) = item.filter(|item| *item < self.picker.items.len()) {
            self.item = item;
            self.rows = Cached::default();
            self.lines.clear();
            self.diff_place.1 = 0;
            self.landing = Some(landing);
        }
    }

    fn go_to_line(&mut self, line: usize) {
        self.line = line.min(self.lines.len().saturating_sub(1));
        self.reveals_line = true;
    }

    fn start_of_hunk(&self, hunk: usize) -> Option<usize> {
        self.lines.iter().position(|line| line.hunk == hunk && line.is_changed)
    }

    /// Past an item's last hunk comes the next item's first.
    fn step_hunk(&mut self, by: isize) {
        let hunk = self.lines.get(self.line).and_then(|line| line.hunk.checked_add_signed(by));
        match hunk.and_then(|hunk| self.start_of_hunk(hunk)) {
            Some(line) => self.go_to_line(line),
            None => {
                let landing = if by > 0 { Landing::FirstHunk } else { Landing::LastHunk };
                self.go_to_item(self.item.checked_add_signed(by), landing);
            }
        }
    }

    fn undo_hunk(&mut self, context: &mut Context<'_>) {
        let (Some(item), Some(line)) = (self.current(), self.lines.get(self.line)) else { return };
        if !self.is_one_file() {
            return self.picker.hint = "Choose one file to undo a hunk of it.".into();
        }
        let answer = Answer::UndoHunk(HunkChoice::new(&item.id, line.hunk));
        context.requests.push_back(Request::Send(Command::Answer { id: self.question, answer }));
        self.notes.keep_line(self.lines.iter().position(|other| other.hunk == line.hunk).unwrap_or(0));
        self.is_answered = true;
    }

    /// The action that this key stands for, if the item offers it.
    fn action(&self, key: char) -> Option<Answer> {
        let item = self.current()?;
        let offered = |name: &str| item.actions.iter().any(|action| action == name);
        let (_, name, _) = ACTIONS.iter().find(|(own, name, _)| *own == key && offered(name))?;
        Some(Answer::Picked { item: item.id.clone(), action: Some((*name).into()) })
    }

    fn write_comment(&mut self, gesture: Gesture<'_>) -> Response {
        let (Some(field), Some(line)) = (&mut self.comment, self.lines.get(self.line)) else {
            return Response::Ignored;
        };
        match gesture {
            Gesture::Do(Action::Send) => {
                self.notes.set_comment(line.target.clone(), &field.text());
                self.rows = Cached::default();
                self.reveals_line = true;
            }
            Gesture::Do(Action::Stop) => {}
            _ => return super::taken_if(field.handle(gesture) || !matches!(gesture, Gesture::Do(_))),
        }
        self.comment = None;
        Response::Taken
    }

    fn click(&mut self, at: Position) {
        let row_in = |(place, top): (Rect, usize)| place.contains(at).then(|| top + usize::from(at.y - place.y));
        if let Some(row) = row_in(self.list_place) {
            self.go_to_item(
                self.list().get(row).and_then(|(item, is_heading)| (!is_heading).then_some(*item)),
                Landing::FirstHunk,
            );
        } else if let Some(line) =
            row_in(self.diff_place).and_then(|row| self.lines.iter().position(|it| it.rows.contains(&row)))
        {
            self.go_to_line(line);
        }
    }

    /// Each row of the list: an item, or the heading of the section that it begins.
    fn list(&self) -> Vec<(usize, bool)> {
        let items = &self.picker.items;
        let begins_section = |index: usize| index == 0 || items[index - 1].section != items[index].section;
        (0..items.len())
            .flat_map(|index| begins_section(index).then_some((index, true)).into_iter().chain([(index, false)]))
            .collect()
    }
}

impl Layer for Review {
    fn draw(&mut self, canvas: &mut Canvas, area: Rect, look: &Look) {
        self.draw_all(canvas, area, look);
    }

    fn hints(&self, look: &Look) -> Vec<Hint> {
        if self.comment.is_some() {
            return vec![
                look.hint(Action::Send, "keep"),
                look.hint(Action::Stop, "cancel"),
                look.hint(Action::Newline, "new line"),
            ];
        }
        let mut hints = vec![look.hint(Action::Send, "comment")];
        hints.extend((self.notes.count() > 0).then(|| ("s".into(), "send comments")));
        hints.extend([
            ("n/p".into(), "hunk"),
            ("←→".into(), "file"),
            ("u".into(), "undo hunk"),
            look.hint(Action::Stop, "close"),
        ]);
        let offered = ACTIONS
            .iter()
            .filter(|(_, name, _)| self.current().is_some_and(|it| it.actions.iter().any(|own| own == name)));
        hints.extend(offered.map(|(key, _, what)| (key.to_string(), *what)));
        hints
    }

    fn handle(&mut self, gesture: Gesture<'_>, context: &mut Context<'_>) -> Response {
        if self.comment.is_some() {
            return self.write_comment(gesture);
        }
        let page = usize::from(self.diff_place.0.height.max(3) - 2);
        match gesture {
            Gesture::Do(Action::Stop | Action::Interrupt) | Gesture::Type('q') => {
                return Response::Close(Answer::Declined);
            }
            _ if self.is_answered => {}
            Gesture::Do(Action::Up) | Gesture::Type('k') => self.go_to_line(self.line.saturating_sub(1)),
            Gesture::Do(Action::Down) | Gesture::Type('j') => self.go_to_line(self.line + 1),
            Gesture::Do(Action::PageUp) => self.go_to_line(self.line.saturating_sub(page)),
            Gesture::Do(Action::PageDown) | Gesture::Type(' ') => self.go_to_line(self.line + page),
            Gesture::Do(Action::Top | Action::LineStart) | Gesture::Type('g') => self.go_to_line(0),
            Gesture::Do(Action::Bottom | Action::LineEnd) | Gesture::Type('G') => self.go_to_line(usize::MAX),
            Gesture::Type('n' | ']') => self.step_hunk(1),
            Gesture::Type('p' | '[') => self.step_hunk(-1),
            Gesture::Do(Action::Right | Action::Complete) | Gesture::Type('l') => {
                self.go_to_item(Some(self.item + 1), Landing::FirstHunk)
            }
            Gesture::Do(Action::Left | Action::CycleMode) | Gesture::Type('h') => {
                self.go_to_item(self.item.checked_sub(1), Landing::FirstHunk)
            }
            Gesture::Do(Action::Send) | Gesture::Type('c') => {
                let written =
                    |line: &pane::Line| Field::default().holding(&self.notes.comment(&line.target).unwrap_or_default());
                self.comment = self.lines.get(self.line).map(written);
                self.reveals_line = true;
            }
            Gesture::Type('u') => self.undo_hunk(context),
            Gesture::Type('s') if let Some(message) = self.notes.take_message() => {
                context.requests.push_back(Request::Send(Command::send(message)));
                context.transcript.follow();
                return Response::Close(Answer::Declined);
            }
            Gesture::Type(key) if let Some(answer) = self.action(key) => return Response::Close(answer),
            Gesture::Click(at) => self.click(at),
            Gesture::Scroll(rows, at) if self.list_place.0.contains(at) => {
                self.go_to_item(self.item.checked_add_signed(rows.signum()), Landing::FirstHunk);
            }
            Gesture::Scroll(rows, _) => self.diff_place.1 = self.diff_place.1.saturating_add_signed(rows),
            Gesture::Type(_) | Gesture::Paste(_) => {}
            Gesture::Do(_) => return Response::Ignored,
        }
        Response::Taken
    }
}
