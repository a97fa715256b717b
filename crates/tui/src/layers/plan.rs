//! The plan card: edit the steps, attach a note, then approve the plan or send it back.

use agent_core::{Answer, Mode, Plan, PlanStep};
use cxagent_client::words;

use super::card::{Controls, Dialog};
use super::{Context, Gesture, Response, stepped, taken_if};
use crate::draw::{Hint, Look, Row, markdown};
use crate::edit::Field;
use crate::keys::Action;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Control {
    Step(usize),
    Add,
    Note,
    Approve(Mode),
    SendBack,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Part {
    Text,
    Description,
}

pub(super) struct PlanDialog {
    plan: Plan,
    /// The steps before each change.
    earlier: Vec<Vec<PlanStep>>,
    note: Field,
    modes: Vec<Mode>,
    at: usize,
    editing: Option<(Part, Field)>,
}

impl PlanDialog {
    pub(super) fn new(plan: Plan, modes: Vec<Mode>) -> Self {
        let modes = if modes.is_empty() { vec![Mode::AlwaysAsk] } else { modes };
        let at = plan.steps.len() + 2;
        Self { plan, earlier: Vec::new(), note: Field::default(), modes, at, editing: None }
    }

    fn all(&self) -> Vec<Control> {
        let steps = (0..self.plan.steps.len()).map(Control::Step);
        let approvals = self.modes.iter().copied().map(Control::Approve);
        steps.chain([Control::Add, Control::Note]).chain(approvals).chain([Control::SendBack]).collect()
    }

    fn current(&self) -> Control {
        self.all().get(self.at).copied().unwrap_or(Control::SendBack)
    }

    fn answer(&self, approved: Option<Mode>) -> Response {
        Response::Close(Answer::Plan { plan: self.plan.clone(), note: self.note.text().trim().into(), approved })
    }

    fn steps_to_change(&mut self) -> &mut Vec<PlanStep> {
        self.earlier.push(self.plan.steps.clone());
        &mut self.plan.steps
    }

    fn add(&mut self, index: usize) {
        self.steps_to_change().insert(index, PlanStep::default());
        self.at = index;
        self.editing = Some((Part::Text, Field::one_line()));
    }

    /// A step that is left without words is removed.
    fn end_edit(&mut self, keep: bool) {
        let Some((part, field)) = self.editing.take() else { return };
        let (at, text) = (self.at, field.text().trim().to_owned());
        let is_new = self.plan.steps[at].text.is_empty();
        match part {
            _ if !keep => {}
            Part::Text if is_new => self.plan.steps[at].text = text,
            Part::Text => self.steps_to_change()[at].text = text,
            Part::Description => self.steps_to_change()[at].description = text,
        }
        self.plan.steps.retain(|step| !step.text.is_empty());
    }

    fn on_step(&mut self, index: usize, gesture: Gesture<'_>) -> bool {
        let step = &self.plan.steps[index];
        match gesture {
            Gesture::Do(Action::Send) | Gesture::Type('e') => {
                self.editing = Some((Part::Text, Field::one_line().holding(&step.text)))
            }
            Gesture::Type('d') => self.editing = Some((Part::Description, Field::default().holding(&step.description))),
            Gesture::Type('a') => self.add(index + 1),
            Gesture::Type('x') | Gesture::Do(Action::Delete) => drop(self.steps_to_change().remove(index)),
            Gesture::Do(action @ (Action::Raise | Action::Lower)) => {
                let to = if action == Action::Raise {
                    index.saturating_sub(1)
                } else {
                    (index + 1).min(self.plan.steps.len() - 1)
                };
                self.steps_to_change().swap(index, to);
                self.at = to;
            }
            _ => return false,
        }
        true
    }
}

impl Dialog for PlanDialog {
    fn title(&self) -> String {
        "Plan".into()
    }

    fn body(&self, width: usize, look: &Look) -> Vec<Row> {
        let mut rows = markdown::rows(&self.plan.summary, width, look);
        rows.extend((!rows.is_empty()).then(Row::default));
        rows
    }

    fn controls(&mut self, controls: &mut Controls<'_>) {
        let theme = &controls.look.theme;
        controls.current = self.at;
        for (index, control) in self.all().into_iter().enumerate() {
            let number = format!("{}. ", index + 1);
            match (control, self.editing.as_mut().filter(|_| index == self.at)) {
                (Control::Step(_), Some((Part::Text, field))) => {
                    controls.field(index, &number, field, "What is to be done")
                }
                (Control::Step(_), Some((Part::Description, field))) => {
                    let text =
                        Row::of(format!("  {number}"), theme.muted).with(&self.plan.steps[index].text, theme.strong);
                    controls.text([text.cut(controls.width)]);
                    controls.field(index, &" ".repeat(number.len()), field, "More about this step");
                }
                (Control::Step(_), None) => {
                    let step = &self.plan.steps[index];
                    let (room, look) = (controls.room(&number), controls.look);
                    // By itself, a line such as "# 1" would be taken for a heading.
                    let text = if step.text.starts_with(['#', '>', '-', '+']) {
                        format!("\\{}", step.text)
                    } else {
                        step.text.clone()
                    };
                    let style = if index == self.at { theme.accent.bold() } else { theme.text };
                    let text = markdown::rows(&text, room, look).into_iter().map(|row| row.on(style));
                    let description =
                        markdown::rows(&step.description, room, look).into_iter().map(|row| row.on(theme.muted));
                    controls.control(index, &number, text.chain(description).collect());
                }
                (Control::Add, _) => {
                    controls.option(index, "+  ", Row::of("Add a step", theme.text), "");
                    controls.end_scrolling_part();
                }
                (Control::Note, _) => controls.field(index, "✎  ", &mut self.note, "A note for the model…"),
                (Control::Approve(mode), _) => {
                    controls.option(index, "", Row::of(format!("Approve, and {}", words::mode(mode)), theme.text), "")
                }
                (Control::SendBack, _) => {
                    controls.option(index, "", Row::of("Send it back, with your edits and note", theme.text), "")
                }
            }
        }
    }

    fn hints(&self, look: &Look) -> Vec<Hint> {
        let letter = |key: &str, what| (key.to_owned(), what);
        match self.current() {
            _ if self.editing.is_some() => vec![look.hint(Action::Send, "keep"), look.hint(Action::Stop, "cancel")],
            Control::Step(_) => vec![
                look.hint(Action::Send, "reword"),
                letter("d", "describe"),
                letter("a", "add"),
                letter("x", "remove"),
                look.hint(Action::Raise, "move"),
                letter("u", "undo"),
                look.hint(Action::Complete, "to approve"),
            ],
            _ => vec![
                look.hint(Action::Send, "choose"),
                look.hint(Action::Complete, "edit the steps"),
                look.hint(Action::Stop, "send back"),
                letter("↑↓", "move"),
            ],
        }
    }

    fn handle(&mut self, gesture: Gesture<'_>, _: &mut Context<'_>) -> Response {
        let steps = self.plan.steps.len();
        if let Some((_, field)) = &mut self.editing {
            match gesture {
                Gesture::Do(action @ (Action::Send | Action::Stop)) => self.end_edit(action == Action::Send),
                _ => return taken_if(field.handle(gesture)),
            }
            return Response::Taken;
        }
        let was_used = match self.current() {
            Control::Step(index) => self.on_step(index, gesture),
            Control::Note => self.note.handle(gesture),
            _ => false,
        };
        match gesture {
            _ if was_used => {}
            Gesture::Do(Action::Send) if self.current() == Control::Note => self.at += 1,
            Gesture::Do(Action::Send) => return self.click(self.at),
            Gesture::Do(Action::Stop) => return self.answer(None),
            Gesture::Do(Action::Complete) => self.at = if self.at < steps + 2 { steps + 2 } else { 0 },
            Gesture::Type('u') | Gesture::Do(Action::Undo) => {
                self.plan.steps = self.earlier.pop().unwrap_or_else(|| self.plan.steps.clone());
                self.at = self.at.min(self.plan.steps.len());
            }
            _ => return taken_if(stepped(gesture, self.at, self.all().len()).map(|at| self.at = at).is_some()),
        }
        Response::Taken
    }

    fn click(&mut self, index: usize) -> Response {
        if self.editing.is_some() {
            self.end_edit(true);
            return Response::Taken;
        }
        self.at = index;
        match self.current() {
            Control::Approve(mode) => return self.answer(Some(mode)),
            Control::SendBack => return self.answer(None),
            Control::Add => self.add(index),
            Control::Step(_) | Control::Note => {}
        }
        Response::Taken
    }
}
