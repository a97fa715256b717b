//! The list that a bare `/open` shows. The session does the matching, as it does after an `@`.

use agent_core::{Answer, Command, CompletionKind, Suggestion};
use ratatui::layout::Rect;

use crate::app::Request;
use crate::draw::{Canvas, Hint, Look, Row, line, window};
use crate::edit::Field;
use crate::keys::Action;
use crate::layers::{Context, Gesture, Layer, Response, centred, draw_query};

/// The composer counts its requests from 1.
const FIRST_REQUEST: u64 = 1 << 40;

pub(crate) struct FilePicker {
    query: Field,
    paths: Vec<String>,
    at: usize,
    /// The paths are those for an earlier query.
    is_stale: bool,
    /// Enter was pressed meanwhile.
    is_chosen: bool,
    /// Where the last frame drew the list, and its first row there.
    place: (Rect, usize),
}

/// A path as it is typed or completed: perhaps after an `@`, perhaps in quotes.
pub(super) fn unquoted(typed: &str) -> String {
    let typed = typed.strip_prefix('@').unwrap_or(typed);
    let quote = typed.chars().next().filter(|first| ['"', '\''].contains(first));
    quote.map_or(typed.into(), |quote| typed.replacen(quote, "", 2))
}

impl FilePicker {
    pub(crate) fn new() -> Self {
        Self {
            query: Field::one_line(),
            paths: Vec::new(),
            at: 0,
            is_stale: true,
            is_chosen: false,
            place: Default::default(),
        }
    }

    pub(crate) fn request(&self) -> Request {
        let id = FIRST_REQUEST + self.query.revision();
        Request::Send(Command::Complete { id, kind: CompletionKind::Mention, text: self.query.text() })
    }

    /// A folder is entered. Text that matches nothing is taken for a path.
    fn choose(&mut self) -> Response {
        match self.paths.get(self.at).cloned().unwrap_or(self.query.text()) {
            _ if self.is_stale => self.is_chosen = true,
            path if path.is_empty() => {}
            folder if folder.ends_with('/') => self.query.set_text(&folder),
            item => return Response::Close(Answer::Picked { item, action: None }),
        }
        Response::Taken
    }
}

impl Layer for FilePicker {
    fn draw(&mut self, canvas: &mut Canvas, room: Rect, look: &Look) {
        let (theme, inner) = (
            &look.theme,
            canvas.frame(
                centred(room, (room.width / 3 * 2).max(100), (room.height / 3 * 2).max(20)),
                "Open a file",
                look,
            ),
        );
        draw_query(canvas, line(inner, 0), &mut self.query, "Type part of a path", Row::default(), look);
        canvas.fill(line(inner, 1), "─", theme.faint);
        let list = Rect { y: inner.y + 2, height: inner.height.saturating_sub(2), ..inner };
        let top = window(self.place.1, self.at..self.at + 1, list.height.into(), self.paths.len());
        for (index, path) in self.paths.iter().enumerate().skip(top) {
            let (pointer, style) = if index == self.at { ("❯ ", theme.accent.bold()) } else { ("  ", theme.text) };
            canvas.row(line(list, index - top), &Row::of(format!("{pointer}{path}"), style).cut(list.width.into()));
        }
        if self.paths.is_empty() && !self.is_stale && !self.query.is_empty() {
            canvas.row(list, &Row::of("  Nothing matches. Enter opens this path.", theme.muted.italic()));
        }
        canvas.scrollbar(list, top, self.paths.len(), look);
        self.place = (list, top);
    }

    fn hints(&self, look: &Look) -> Vec<Hint> {
        vec![look.hint(Action::Send, "open"), look.hint(Action::Stop, "close"), ("↑↓".into(), "move")]
    }

    fn handle(&mut self, gesture: Gesture<'_>, context: &mut Context<'_>) -> Response {
        let (revision, last, (list, top)) = (self.query.revision(), self.paths.len().saturating_sub(1), self.place);
        let mut response = Response::Taken;
        match gesture {
            Gesture::Do(Action::Stop | Action::Interrupt) => response = Response::Close(Answer::Declined),
            Gesture::Do(Action::Send) => response = self.choose(),
            Gesture::Click(at) if list.contains(at) && top + usize::from(at.y - list.y) <= last => {
                self.at = top + usize::from(at.y - list.y);
                response = self.choose();
            }
            Gesture::Click(_) => {}
            Gesture::Do(Action::Up) | Gesture::Scroll(..0, _) => self.at = self.at.saturating_sub(1),
            Gesture::Do(Action::Down | Action::Complete) | Gesture::Scroll(..) => self.at = last.min(self.at + 1),
            _ if self.query.handle(gesture) => {}
            _ => response = Response::Ignored,
        }
        if self.query.revision() != revision {
            (self.is_stale, self.is_chosen) = (true, false);
            context.requests.push_back(self.request());
        }
        response
    }

    fn suggest(&mut self, id: u64, items: &[Suggestion]) -> bool {
        if id == FIRST_REQUEST + self.query.revision() {
            let path =
                |item: &Suggestion| if item.text.starts_with('"') { unquoted(&item.text) } else { item.text.clone() };
            (self.paths, self.at, self.is_stale) = (items.iter().map(path).collect(), 0, false);
        }
        !self.is_stale && std::mem::take(&mut self.is_chosen)
    }
}
