//! What lies over the conversation. Only the top layer is drawn and gets input; what it has no use for goes on to
//! the app.

mod browse;
mod card;
mod form;
mod form_step;
mod guard;
mod permission;
mod picker;
mod plan;
mod review;
mod search;

use std::collections::VecDeque;

use agent_core::{Answer, Prompt, Question, Suggestion};
use ratatui::layout::{Position, Rect};

pub(crate) use browse::Browse;
use card::Card;
pub(crate) use guard::Guard;
pub(crate) use picker::PickerLayer;
pub(crate) use review::{Review, ReviewNotes};
pub(crate) use search::{Search, draw_query};

use crate::app::Request;
use crate::draw::{Canvas, Hint, Look};
use crate::keys::Action;
use crate::transcript::Transcript;

/// Something that the user did, whatever key it took.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Gesture<'a> {
    Do(Action),
    Type(char),
    Paste(&'a str),
    Click(Position),
    /// The wheel, by this many rows.
    Scroll(isize, Position),
}

pub(crate) enum Response {
    Ignored,
    Taken,
    /// The layer is done. What the answer means is up to its [`Owner`].
    Close(Answer),
    /// The layer is done, and the gesture is for whatever is under it.
    Yield,
}

/// What a layer may touch while it handles a gesture.
pub(crate) struct Context<'a> {
    pub(crate) transcript: &'a mut Transcript,
    pub(crate) requests: &'a mut VecDeque<Request>,
}

pub(crate) trait Layer {
    /// The rows that it takes in the composer's place, of at most `most`; `None` if it floats over everything.
    fn docked_height(&mut self, _width: u16, _most: u16, _look: &Look) -> Option<u16> {
        None
    }

    /// `area` is its place if it is docked, and else all the room that it may float in.
    fn draw(&mut self, canvas: &mut Canvas, area: Rect, look: &Look);

    /// Its keys, for the status bar. The most needed come first.
    fn hints(&self, look: &Look) -> Vec<Hint>;

    fn handle(&mut self, gesture: Gesture<'_>, context: &mut Context<'_>) -> Response;

    /// The id of the item that it is on, for a preview.
    fn highlighted(&self) -> Option<&str> {
        None
    }

    /// The session's answer to a request for completions, which may be another's. Says whether Enter was waiting
    /// for it.
    fn suggest(&mut self, _id: u64, _items: &[Suggestion]) -> bool {
        false
    }

    /// What is typed now may be a secret, and must not reach the draft.
    fn takes_secret(&self) -> bool {
        false
    }
}

/// Who opened a layer, and gets its answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Owner {
    Question(u64),
    /// A question that stays on screen from one answer to the next, until its command ends.
    Review(u64),
    Help,
    Workers,
    Mode,
    Jobs,
    Theme,
    History,
    Notes,
    Files,
    Screen,
    Quit,
    Unsaved,
    Resume,
}

pub(crate) struct Slot {
    pub(crate) layer: Box<dyn Layer>,
    pub(crate) owner: Owner,
    /// The user did not ask for it, so keys on their way were not meant for it.
    pub(crate) is_unrequested: bool,
    /// It has been on screen since it last came to the top.
    pub(crate) is_seen: bool,
}

impl Slot {
    pub(crate) fn new(layer: impl Layer + 'static, owner: Owner) -> Self {
        Self { layer: Box::new(layer), owner, is_unrequested: false, is_seen: false }
    }

    /// `None` for a kind of question that this app cannot show. `is_expected` says that the user is running a command.
    pub(crate) fn asking(question: Question, is_expected: bool) -> Option<Self> {
        let Question { id, worker, prompt, .. } = question;
        let (owner, is_expected) = (Owner::Question(id), is_expected && worker.is_none());
        let (slot, is_unrequested) = match prompt {
            Prompt::Permission(asked) => {
                (Self::new(Card::new(permission::PermissionDialog::new(*asked), worker), owner), true)
            }
            Prompt::Plan { plan, modes } => {
                (Self::new(Card::new(plan::PlanDialog::new(plan, modes), worker), owner), true)
            }
            Prompt::Form(form) => (Self::new(Card::new(form::FormDialog::new(form), worker), owner), !is_expected),
            Prompt::Picker(picker) => (Self::new(PickerLayer::new(picker), owner), !is_expected),
            _ => return None,
        };
        Some(Self { is_unrequested, ..slot })
    }
}

#[derive(Default)]
pub(crate) struct Stack(Vec<Slot>);

impl Stack {
    /// What the user asked for goes on top. Anything else waits its turn at the bottom.
    pub(crate) fn open(&mut self, slot: Slot) {
        if slot.is_unrequested {
            return self.0.insert(0, slot);
        }
        self.0.iter_mut().for_each(|covered| covered.is_seen = false);
        self.0.push(slot);
    }

    pub(crate) fn top(&self) -> Option<&Slot> {
        self.0.last()
    }

    pub(crate) fn top_mut(&mut self) -> Option<&mut Slot> {
        self.0.last_mut()
    }

    pub(crate) fn close(&mut self, owner: Owner) {
        self.0.retain(|slot| slot.owner != owner);
    }

    pub(crate) fn close_review(&mut self) {
        self.0.retain(|slot| !matches!(slot.owner, Owner::Review(_)));
    }

    pub(crate) fn questions(&self) -> usize {
        self.0.iter().filter(|slot| matches!(slot.owner, Owner::Question(_))).count()
    }

    /// The questions that are under the top layer.
    pub(crate) fn waiting(&self) -> usize {
        self.questions() - usize::from(self.top().is_some_and(|top| matches!(top.owner, Owner::Question(_))))
    }
}

/// A window of up to this size. It leaves a margin where there is room for one.
pub(crate) fn centred(room: Rect, width: u16, height: u16) -> Rect {
    let width = width.min(if room.width >= 70 { room.width - 6 } else { room.width });
    let height = height.min(if room.height >= 20 { room.height - 4 } else { room.height });
    Rect::new(room.x + (room.width - width) / 2, room.y + (room.height - height) * 2 / 5, width, height)
}

/// The option that a digit key stands for.
fn numbered(gesture: Gesture<'_>, options: usize) -> Option<usize> {
    let Gesture::Type(digit) = gesture else { return None };
    (digit.to_digit(10)? as usize).checked_sub(1).filter(|index| *index < options)
}

/// The row that Up or Down leads to in a list that wraps around.
fn stepped(gesture: Gesture<'_>, at: usize, rows: usize) -> Option<usize> {
    match gesture {
        Gesture::Do(Action::Up) => (at + rows).saturating_sub(1).checked_rem(rows),
        Gesture::Do(Action::Down) => (at + 1).checked_rem(rows),
        _ => None,
    }
}

fn taken_if(was_used: bool) -> Response {
    if was_used { Response::Taken } else { Response::Ignored }
}
