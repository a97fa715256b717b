//! A list to search and choose from, with sections, badges, a details pane and actions.

use agent_core::{Answer, Block, Item, Picker};
use nucleo_matcher::pattern::{AtomKind, CaseMatching, Normalization, Pattern};
use nucleo_matcher::{Config, Matcher, Utf32Str};
use ratatui::layout::{Position, Rect};

use super::{Context, Gesture, Layer, Response, centred, numbered, stepped, taken_if};
use crate::draw::{Cached, Canvas, Hint, Look, Row, blocks, cells, line, paragraph, window};
use crate::edit::Field;
use crate::keys::Action;

/// A list without details takes this many columns, or three quarters of a wider window.
const USUAL_WIDTH: u16 = 116;
/// Narrower than this, the details go under the list.
const SIDE_BY_SIDE: u16 = 90;
/// So much of a label is searched and shown.
const LABEL_BYTES: usize = 600;
const MOST_MEASURED: usize = 50;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Line {
    /// The heading of the item at this place among the matches.
    Section(usize),
    Item(usize),
    Action(usize),
}

pub(crate) struct PickerLayer {
    picker: Picker,
    query: Field,
    /// The items that match, best first.
    matches: Vec<usize>,
    at: usize,
    /// The item was chosen, and this is the action that the keyboard is on.
    action: Option<usize>,
    details: Cached,
    /// Where the last frame drew the list and the details, and their first rows there.
    list_place: (Rect, usize),
    details_place: (Rect, usize),
}

fn start(text: &str) -> &str {
    &text[..text.floor_char_boundary(LABEL_BYTES)]
}

/// About how many rows an item's details take.
fn rough_height(item: &Item, width: usize) -> usize {
    let rows = |block: &Block| match block {
        Block::Heading(_) => 1,
        Block::Text(text) if text.len() < LABEL_BYTES => {
            text.lines().map(|line| line.len() / width.max(1) + 1).sum::<usize>() + 1
        }
        _ => usize::from(u16::MAX),
    };
    item.details.iter().map(rows).sum::<usize>().saturating_sub(1)
}

impl PickerLayer {
    pub(crate) fn new(picker: Picker) -> Self {
        let at = picker.items.iter().position(|item| Some(&item.id) == picker.selected.as_ref()).unwrap_or(0);
        let (matches, (details, list_place, details_place)) = ((0..picker.items.len()).collect(), Default::default());
        Self { picker, query: Field::one_line(), matches, at, action: None, details, list_place, details_place }
    }

    /// Starts with this typed in, if it is not empty.
    pub(crate) fn searching(mut self, query: &str) -> Self {
        if !query.is_empty() {
            self.query.set_text(query);
            self.search();
        }
        self
    }

    fn item(&self) -> Option<&Item> {
        self.matches.get(self.at).map(|index| &self.picker.items[*index])
    }

    fn move_to(&mut self, at: usize) {
        self.at = at.min(self.matches.len().saturating_sub(1));
        (self.action, self.details, self.details_place.1) = Default::default();
    }

    /// A match in the label beats any match that needs the rest.
    fn search(&mut self) {
        let pattern = Pattern::new(&self.query.text(), CaseMatching::Ignore, Normalization::Smart, AtomKind::Fuzzy);
        let (mut matcher, mut buffer) = (Matcher::new(Config::DEFAULT), Vec::new());
        let mut score = |text: &str| pattern.score(Utf32Str::new(text, &mut buffer), &mut matcher);
        let mut scored = Vec::new();
        for (index, item) in self.picker.items.iter().enumerate() {
            let label = start(&item.label);
            let all = score(&[label, start(&item.description), &item.badge, &item.section].join(" "));
            scored.extend(all.map(|all| (std::cmp::Reverse((score(label), all)), index)));
        }
        // Letters that are merely scattered over a long description match nearly anything.
        let words = self.query.text().to_lowercase();
        let has_words = |(_, index): &(_, usize)| {
            let item = &self.picker.items[*index];
            let text =
                [start(&item.label), start(&item.description), &item.badge, &item.section].join(" ").to_lowercase();
            words.split_whitespace().all(|word| text.contains(word))
        };
        if scored.iter().any(has_words) {
            scored.retain(has_words);
        }
        scored.sort();
        self.matches = scored.into_iter().map(|(_, index)| index).collect();
        self.move_to(0);
    }

    fn lines(&self) -> Vec<Line> {
        let (mut lines, mut section) = (Vec::new(), "");
        for (at, item) in self.matches.iter().map(|index| &self.picker.items[*index]).enumerate() {
            if std::mem::replace(&mut section, &item.section) != item.section && self.query.is_empty() {
                lines.push(Line::Section(at));
            }
            lines.push(Line::Item(at));
            if at == self.at && self.action.is_some() {
                lines.extend((0..item.actions.len()).map(Line::Action));
            }
        }
        lines
    }

    fn choose(&mut self) -> Response {
        let Some(item) = self.item() else { return Response::Taken };
        if self.action.is_none() && !item.actions.is_empty() {
            self.action = Some(0);
            return Response::Taken;
        }
        let action = self.action.and_then(|action| item.actions.get(action)).cloned();
        Response::Close(Answer::Picked { item: item.id.clone(), action })
    }

    fn click(&mut self, at: Position) -> Response {
        let (place, top) = self.list_place;
        match self.lines().get(top + usize::from(at.y.saturating_sub(place.y))).filter(|_| place.contains(at)) {
            // The first click shows an item's details.
            Some(&Line::Item(at)) if at != self.at && !self.picker.items[self.matches[at]].details.is_empty() => {
                self.move_to(at);
                return Response::Taken;
            }
            Some(&Line::Item(at)) => self.move_to(at),
            Some(&Line::Action(action)) => self.action = Some(action),
            _ => return Response::Taken,
        }
        self.choose()
    }

    fn row(&self, line: Line, column: usize, width: usize, look: &Look) -> Row {
        let theme = &look.theme;
        let item = |at: usize| &self.picker.items[self.matches[at]];
        let is_current = line == self.action.map_or(Line::Item(self.at), Line::Action);
        let (pointer, style) = if is_current { ("❯ ", theme.accent.bold()) } else { ("  ", theme.text) };
        let row = match line {
            Line::Section(at) => return Row::of(&item(at).section, theme.muted.bold()).cut(width),
            Line::Action(index) => {
                Row::of(format!("  {pointer}{}. {}", index + 1, item(self.at).actions[index]), style).cut(width)
            }
            Line::Item(at) => {
                let item = item(at);
                let mut row = Row::of(format!("{pointer}{}", start(&item.label)), style);
                if !item.description.is_empty() {
                    row = row.cut(column + 2).padded(column + 4).with(start(&item.description), theme.muted);
                }
                row.spread(Row::of(&item.badge, theme.warning), width)
            }
        };
        if is_current && theme.has_grounds() { row.padded(width).on(theme.selected) } else { row }
    }

    fn draw_list(&mut self, canvas: &mut Canvas, place: Rect, look: &Look) {
        let (lines, width) = (self.lines(), usize::from(place.width));
        let current = self.action.map_or(Line::Item(self.at), Line::Action);
        let focus = lines.iter().position(|line| *line == current).unwrap_or(0);
        let with_heading = focus.saturating_sub(usize::from(place.height > 1));
        let top = window(self.list_place.1, with_heading..focus + 1, place.height.into(), lines.len());
        let described = self.picker.items.iter().filter(|item| !item.description.is_empty());
        let column = described.map(|item| cells(start(&item.label))).max().unwrap_or(0).min(width * 3 / 5);
        let rows: Vec<_> =
            lines[top..].iter().take(place.height.into()).map(|line| self.row(*line, column, width, look)).collect();
        canvas.rows(place, &rows);
        canvas.scrollbar(place, top, lines.len(), look);
        if lines.is_empty() {
            let text = if self.picker.items.is_empty() { "  There is nothing here." } else { "  Nothing matches." };
            canvas.row(place, &Row::of(text, look.theme.muted.italic()));
        }
        self.list_place = (place, top);
    }

    fn draw_details(&mut self, canvas: &mut Canvas, place: Rect, look: &Look) {
        let Some(item) = self.matches.get(self.at).map(|index| &self.picker.items[*index]) else { return };
        let rows = self.details.get(place.width.into(), look, || blocks::rows(&item.details, place.width.into(), look));
        let top = self.details_place.1.min(rows.len().saturating_sub(place.height.into()));
        canvas.rows(place, &rows[top..]);
        canvas.scrollbar(place, top, rows.len(), look);
        self.details_place = (place, top);
    }

    fn details_overflow(&self) -> bool {
        self.details.rows.len() > self.details_place.0.height.into()
    }
}

impl Layer for PickerLayer {
    fn draw(&mut self, canvas: &mut Canvas, room: Rect, look: &Look) {
        let (theme, items) = (&look.theme, &self.picker.items);
        let has_details = room.height >= 12 && items.iter().any(|item| !item.details.is_empty());
        let width = if has_details { room.width } else { USUAL_WIDTH.max(room.width / 4 * 3) };
        let inner_width = usize::from(centred(room, width, 0).width.saturating_sub(4));
        let mut hint = paragraph(&self.picker.hint, theme.muted, inner_width);
        hint.truncate(usize::from(room.height / 5));
        // Its size is that of the whole list, so that it holds still while the user types.
        let sections = items.chunk_by(|a, b| a.section == b.section).filter(|run| !run[0].section.is_empty()).count();
        let actions = items.iter().map(|item| item.actions.len()).max().unwrap_or(0);
        let least = if has_details { usize::from(room.height * 2 / 3).max(18) } else { 1 };
        let wanted = ((items.len() + sections + actions).max(least) + hint.len() + 4).min(room.height.into());
        let inner = canvas.frame(centred(room, width, wanted as u16), &self.picker.title, look);

        canvas.rows(inner, &hint);
        let count = Row::of(format!("{}/{}", self.matches.len(), items.len()), theme.muted);
        super::search::draw_query(canvas, line(inner, hint.len()), &mut self.query, "Type to search", count, look);
        canvas.fill(line(inner, hint.len() + 1), "─", theme.faint);
        let used = inner.height.min(hint.len() as u16 + 2);
        let mut list = Rect { y: inner.y + used, height: inner.height - used, ..inner };
        if has_details && inner.width >= SIDE_BY_SIDE {
            let whole = std::mem::replace(&mut list.width, inner.width * 11 / 20);
            canvas.fill(Rect { x: list.right() + 1, width: 1, ..list }, "│", theme.faint);
            self.draw_details(canvas, Rect { x: list.right() + 3, width: whole - list.width - 3, ..list }, look);
        } else if has_details && list.height > 2 {
            let whole = list.height;
            // The list gets what short details leave.
            let width = list.width.into();
            let tallest = items.iter().take(MOST_MEASURED).map(|item| rough_height(item, width)).max().unwrap_or(0);
            list.height = (whole / 2).max(whole.saturating_sub(tallest.min(whole.into()) as u16 + 1));
            canvas.fill(Rect { y: list.bottom(), height: 1, ..list }, "─", theme.faint);
            self.draw_details(canvas, Rect { y: list.bottom() + 1, height: whole - list.height - 1, ..list }, look);
        }
        self.draw_list(canvas, list, look);
    }

    fn hints(&self, look: &Look) -> Vec<Hint> {
        let has_actions = self.action.is_none() && self.item().is_some_and(|item| !item.actions.is_empty());
        let mut hints = vec![
            look.hint(Action::Send, if has_actions { "actions" } else { "choose" }),
            look.hint(Action::Stop, if self.action.is_some() { "back" } else { "close" }),
            ("↑↓".into(), "move"),
        ];
        hints.extend(self.details_overflow().then(|| look.hint(Action::Lower, "scroll details")));
        hints
    }

    fn handle(&mut self, gesture: Gesture<'_>, _: &mut Context<'_>) -> Response {
        if let (Some(action), Some(actions)) = (self.action, self.item().map(|item| item.actions.len())) {
            if let Some(index) = numbered(gesture, actions) {
                self.action = Some(index);
                return self.choose();
            }
            if matches!(gesture, Gesture::Do(Action::Up | Action::Down | Action::Stop | Action::Left | Action::Back)) {
                self.action = stepped(gesture, action, actions);
                return Response::Taken;
            }
        }
        let (page, details_top) = (usize::from(self.list_place.0.height.max(2) - 1), &mut self.details_place.1);
        match gesture {
            Gesture::Do(Action::Send) => return self.choose(),
            Gesture::Do(Action::Stop | Action::Interrupt) => return Response::Close(Answer::Declined),
            Gesture::Click(at) => return self.click(at),
            Gesture::Scroll(rows, at) if self.details_place.0.contains(at) => {
                *details_top = details_top.saturating_add_signed(rows)
            }
            Gesture::Do(Action::Raise) => *details_top = details_top.saturating_sub(3),
            Gesture::Do(Action::Lower) => *details_top += 3,
            Gesture::Scroll(rows, _) => self.move_to(self.at.saturating_add_signed(rows.signum())),
            Gesture::Do(Action::PageUp) => self.move_to(self.at.saturating_sub(page)),
            Gesture::Do(Action::PageDown) => self.move_to(self.at + page),
            Gesture::Do(Action::Top) => self.move_to(0),
            Gesture::Do(Action::Bottom) => self.move_to(usize::MAX),
            Gesture::Do(Action::History | Action::Complete) => self.move_to(self.at + 1),
            Gesture::Do(Action::Up | Action::Down) => {
                self.move_to(stepped(gesture, self.at, self.matches.len()).unwrap_or(0))
            }
            _ => {
                let revision = self.query.revision();
                let was_used = self.query.handle(gesture);
                if self.query.revision() != revision {
                    self.search();
                }
                return taken_if(was_used);
            }
        }
        Response::Taken
    }

    fn highlighted(&self) -> Option<&str> {
        self.item().map(|item| item.id.as_str())
    }
}
