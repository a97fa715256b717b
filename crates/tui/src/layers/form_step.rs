//! One step of a form: options, a text field, or both.

use agent_core::FieldKind;

use super::card::Controls;
use super::{Gesture, numbered, stepped};
use crate::draw::{Hint, Look, Row};
use crate::edit::Field;
use crate::keys::Action;

/// What a step made of a gesture.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Used {
    No,
    Yes,
    Answered,
}

pub(super) struct Step {
    /// Its options are in the order shown.
    pub(super) field: agent_core::Field,
    /// An option, or one past the last for the text.
    at: usize,
    ticked: Vec<bool>,
    /// The ticks are deliberate, so none at all is an answer.
    has_ticked: bool,
    /// The item of an ordering moves with the arrows.
    is_carrying: bool,
    text: Option<Field>,
    /// What is wrong with the text that was last confirmed.
    problem: Option<String>,
}

impl Step {
    pub(super) fn new(mut field: agent_core::Field) -> Self {
        if matches!(field.kind, FieldKind::Text | FieldKind::Secret) {
            field.options.clear();
        }
        let place = |label: &String| field.initial.iter().position(|initial| initial == label);
        if field.kind == FieldKind::Order {
            field.options.sort_by_key(|option| place(&option.label).unwrap_or(usize::MAX));
        }
        let ticked: Vec<_> = field.options.iter().map(|option| place(&option.label).is_some()).collect();
        let typed = field.initial.iter().find(|initial| field.options.iter().all(|option| option.label != **initial));
        let text = (field.free_text || field.options.is_empty()).then(|| {
            let empty = if field.kind == FieldKind::Secret { Field::secret() } else { Field::default() };
            empty.holding(typed.map_or("", String::as_str))
        });
        let at = match field.kind {
            FieldKind::Multiple | FieldKind::Order => 0,
            _ if typed.is_some() && text.is_some() => ticked.len(),
            _ => ticked.iter().position(|ticked| *ticked).unwrap_or(0),
        };
        Self { has_ticked: !field.initial.is_empty(), field, at, ticked, is_carrying: false, text, problem: None }
    }

    pub(super) fn answer(&self) -> Vec<String> {
        let typed = self.text.as_ref().map(Field::text).unwrap_or_default();
        let labels = self.field.options.iter().map(|option| option.label.clone());
        match self.field.kind {
            FieldKind::Multiple => {
                let ticked = labels.zip(&self.ticked).filter(|(_, ticked)| **ticked).map(|(label, _)| label);
                ticked.chain(Some(typed).filter(|typed| !typed.trim().is_empty())).collect()
            }
            _ if self.is_in_text() => vec![typed],
            FieldKind::Order => labels.collect(),
            _ => labels.skip(self.at).take(1).collect(),
        }
    }

    pub(super) fn controls(&mut self, controls: &mut Controls<'_>) {
        controls.current = self.at;
        controls.align(self.field.options.iter().map(|option| (&*option.label, &*option.description)));
        let mark = |index: usize, is_ticked: bool| match self.field.kind {
            FieldKind::Multiple => if is_ticked { "[✓] " } else { "[ ] " }.into(),
            FieldKind::Order if index == self.ticked.len() => "   ".into(),
            FieldKind::Order if self.is_carrying && index == self.at => format!("{}↕ ", index + 1),
            _ => format!("{}. ", index + 1),
        };
        for (index, option) in self.field.options.iter().enumerate() {
            let label = Row::of(&option.label, controls.look.theme.text);
            controls.option(index, &mark(index, self.ticked[index]), label, &option.description);
        }
        let (Some(text), index) = (&mut self.text, self.ticked.len()) else { return };
        match index {
            0 if self.field.kind == FieldKind::Secret => {
                controls.field(0, "", text, "Type or paste it; it stays hidden")
            }
            0 => controls.field(0, "", text, "Type your answer"),
            _ => controls.field(index, &mark(index, !text.is_empty()), text, "Or type your own answer…"),
        }
        if let Some(problem) = &self.problem {
            controls.complaint(problem);
        }
    }

    pub(super) fn hint(&self, look: &Look) -> Option<Hint> {
        match self.field.kind {
            FieldKind::Secret => None,
            _ if self.is_in_text() => Some(look.hint(Action::Newline, "new line")),
            FieldKind::Multiple => Some(("Space".into(), "tick")),
            FieldKind::Order if self.is_carrying => Some(("Space".into(), "put down")),
            FieldKind::Order => Some(("Space".into(), "pick up to move")),
            _ => Some(("↑↓".into(), "move")),
        }
    }

    pub(super) fn handle(&mut self, gesture: Gesture<'_>) -> Used {
        let (kind, options) = (self.field.kind, self.ticked.len());
        let rows = options + usize::from(self.text.is_some());
        if self.is_in_text() && self.text.as_mut().is_some_and(|text| text.handle(gesture)) {
            self.problem = None;
            return Used::Yes;
        }
        if let Some(index) = numbered(gesture, rows) {
            return self.choose(index);
        }
        match gesture {
            Gesture::Do(Action::Send) => return self.confirm(),
            Gesture::Do(Action::Up) if self.is_carrying => self.shift(-1),
            Gesture::Do(Action::Down) if self.is_carrying => self.shift(1),
            Gesture::Do(Action::Raise) if kind == FieldKind::Order => self.shift(-1),
            Gesture::Do(Action::Lower) if kind == FieldKind::Order => self.shift(1),
            Gesture::Type(' ') if kind == FieldKind::Order => self.is_carrying = !self.is_carrying,
            Gesture::Type(' ') if kind == FieldKind::Multiple => return self.choose(self.at),
            Gesture::Type(_) | Gesture::Paste(_) if self.text.is_some() => {
                self.choose(options);
                return self.handle(gesture);
            }
            _ => return stepped(gesture, self.at, rows).map(|at| self.at = at).map_or(Used::No, |()| Used::Yes),
        }
        Used::Yes
    }

    pub(super) fn choose(&mut self, index: usize) -> Used {
        (self.at, self.is_carrying) = (index, false);
        match (self.field.kind, self.ticked.get_mut(index)) {
            (FieldKind::Order, _) | (_, None) => {}
            (FieldKind::Multiple, Some(ticked)) => (*ticked, self.has_ticked) = (!*ticked, true),
            _ => return Used::Answered,
        }
        Used::Yes
    }

    fn confirm(&mut self) -> Used {
        self.is_carrying = false;
        let is_blank = self.answer().iter().all(|answer| answer.trim().is_empty());
        match self.field.kind {
            FieldKind::Multiple if is_blank && !self.has_ticked => drop(self.choose(self.at)),
            FieldKind::Single | FieldKind::Order if is_blank && self.is_in_text() && self.at > 0 => return Used::Yes,
            _ => {}
        }
        self.problem = self.field.expects.problem(&self.answer().concat()).filter(|_| self.is_in_text());
        if self.problem.is_some() { Used::Yes } else { Used::Answered }
    }

    fn is_in_text(&self) -> bool {
        self.at == self.ticked.len()
    }

    fn shift(&mut self, by: isize) {
        if let Some(to) = self.at.checked_add_signed(by).filter(|to| *to < self.ticked.len() && !self.is_in_text()) {
            self.field.options.swap(self.at, to);
            self.at = to;
        }
    }
}
