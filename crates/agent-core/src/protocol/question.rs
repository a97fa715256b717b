//! Questions for the user, and their answers. Neither is ever stored.

use std::fmt;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::{Block, Detail, Effect, Expected, Mode, Origin, is_default};

/// An open question.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Question {
    /// Goes back with the answer.
    pub id: u64,
    /// The worker that asks, by its type and title; `None` is the main agent or the program.
    pub worker: Option<String>,
    /// That worker's id.
    #[serde(default, skip_serializing_if = "is_default")]
    pub worker_id: Option<String>,
    /// What is asked.
    pub prompt: Prompt,
}

impl Question {
    /// A question of the main agent or the program.
    pub fn new(id: u64, prompt: Prompt) -> Self {
        Self { id, worker: None, worker_id: None, prompt }
    }
}

/// The kinds of question. [`Answer::Declined`] fits them all.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Prompt {
    /// Answered by [`Answer::Once`], [`Answer::Always`] or [`Answer::Deny`].
    Permission(Box<Permission>),
    /// Answered by [`Answer::Form`].
    Form(Form),
    /// Answered by [`Answer::Picked`].
    Picker(Picker),
    /// Answered by [`Answer::Plan`].
    Plan {
        /// What the model proposes.
        plan: Plan,
        /// The modes that the work can go on in, the usual one first.
        modes: Vec<Mode>,
    },
}

/// How the model means to go about a job.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct Plan {
    /// The approach, as Markdown.
    pub summary: String,
    /// The steps, in order.
    pub steps: Vec<PlanStep>,
}

/// One step of a [`Plan`].
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct PlanStep {
    /// What is done, in a line.
    pub text: String,
    /// More about it; may be empty.
    pub description: String,
}

impl PlanStep {
    /// A step with its description.
    pub fn new(text: impl Into<String>, description: impl Into<String>) -> Self {
        Self { text: text.into(), description: description.into() }
    }
}

/// May this call run?
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct Permission {
    /// The call's id.
    pub call: String,
    /// The tool's own name.
    pub tool: String,
    /// Whose tool it is.
    pub origin: Origin,
    /// The word for it on screen.
    pub label: String,
    /// What it works on; for a command, all of it.
    pub subject: String,
    /// All that it would do.
    pub effects: Vec<Effect>,
    /// The real paths in question.
    #[serde(with = "crate::any_path::list")]
    #[cfg_attr(feature = "json-schema", schemars(with = "Vec<crate::any_path::Schema>"))]
    pub paths: Vec<PathBuf>,
    /// The whole diff, or whatever else helps to decide.
    pub preview: Option<Detail>,
    /// Why the gate asks.
    pub reason: String,
    /// The ways to answer "always": each is the exact rules that it would add. May be empty.
    pub always: Vec<Vec<String>>,
}

/// One or more questions, shown as steps.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct Form {
    /// Its heading.
    pub title: String,
    /// What the user should read first.
    pub intro: Vec<Block>,
    /// The steps.
    pub fields: Vec<Field>,
    /// A last page lists the answers, and nothing is sent until it is confirmed.
    pub review: bool,
}

impl Form {
    /// A form that is sent when its last step is answered.
    pub fn new(title: impl Into<String>, fields: Vec<Field>) -> Self {
        Self { title: title.into(), fields, ..Self::default() }
    }

    /// Adds something to read first.
    pub fn intro(mut self, block: Block) -> Self {
        self.intro.push(block);
        self
    }
}

/// One step of a [`Form`].
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct Field {
    /// A word or two that name it.
    pub header: String,
    /// The question.
    pub question: String,
    /// How it is answered.
    pub kind: FieldKind,
    /// What there is to choose or to order.
    pub options: Vec<Choice>,
    /// The user may type an answer in place of the options.
    pub free_text: bool,
    /// The text, or the labels, that it starts with.
    pub initial: Vec<String>,
    /// What typed text must be like.
    #[serde(skip_serializing_if = "is_default")]
    pub expects: Expected,
}

impl Field {
    /// A step with no options yet.
    pub fn new(kind: FieldKind, header: impl Into<String>, question: impl Into<String>) -> Self {
        Self { kind, header: header.into(), question: question.into(), ..Self::default() }
    }

    /// Adds an option.
    pub fn option(mut self, label: impl Into<String>, description: impl Into<String>) -> Self {
        self.options.push(Choice { label: label.into(), description: description.into() });
        self
    }

    /// Adds a value to start with.
    pub fn initial(mut self, value: impl Into<String>) -> Self {
        self.initial.push(value.into());
        self
    }

    /// Refuses a blank answer.
    pub fn required(mut self) -> Self {
        self.expects.required = true;
        self
    }
}

/// How a [`Field`] is answered.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum FieldKind {
    /// One of the options.
    Single,
    /// Any number of them.
    Multiple,
    /// All of them, in an order.
    Order,
    /// Text, which may be empty or have several lines.
    #[default]
    Text,
    /// Text that is masked, and kept out of drafts and the input history.
    Secret,
}

/// An option of a [`Field`].
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct Choice {
    /// What is shown and sent back.
    pub label: String,
    /// What choosing it means.
    pub description: String,
}

/// A list to search and choose from.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct Picker {
    /// Its heading.
    pub title: String,
    /// A line under the heading, such as what to do when the list is empty.
    pub hint: String,
    /// The list.
    pub items: Vec<Item>,
    /// The id of the item to start on.
    pub selected: Option<String>,
    /// Its items are changed files, whose details are their diffs. A front end that can show it as a code review may
    /// also answer with [`Answer::UndoHunk`].
    #[serde(skip_serializing_if = "is_default")]
    pub is_review: bool,
}

/// One hunk in the diff of a review's [`Item`].
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct HunkChoice {
    /// The item's id.
    pub item: String,
    /// Which of its hunks, from 0.
    pub hunk: usize,
}

impl HunkChoice {
    /// This hunk of this item.
    pub fn new(item: impl Into<String>, hunk: usize) -> Self {
        Self { item: item.into(), hunk }
    }
}

impl Picker {
    /// A picker that starts on its first item.
    pub fn new(title: impl Into<String>, items: Vec<Item>) -> Self {
        Self { title: title.into(), items, ..Self::default() }
    }
}

/// A row of a [`Picker`].
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct Item {
    /// Sent back when it is chosen.
    pub id: String,
    /// Its main text.
    pub label: String,
    /// Quieter text beside it.
    pub description: String,
    /// A state that should stand out, such as `current` or `interrupted`.
    pub badge: String,
    /// The heading that it stands under; neighbours share one.
    pub section: String,
    /// Shown in a pane while it is highlighted.
    pub details: Vec<Block>,
    /// With any, choosing the item leads to a choice between these.
    pub actions: Vec<String>,
}

impl Item {
    /// A plain row.
    pub fn new(id: impl Into<String>, label: impl Into<String>, description: impl Into<String>) -> Self {
        Self { id: id.into(), label: label.into(), description: description.into(), ..Self::default() }
    }
}

/// The user's answer to a [`Question`]. Its `Debug` form leaves out what was typed, which may be a secret.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "json-schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Answer {
    /// Allow this call.
    Once,
    /// Allow it, and keep the rules at this index of [`Permission::always`].
    Always(usize),
    /// Refuse it, with a message for the model that may be empty.
    Deny(String),
    /// For each field, the labels chosen or the text typed.
    Form(Vec<Vec<String>>),
    /// A row of a picker.
    Picked {
        /// The item's id.
        item: String,
        /// One of its actions, if it has any.
        action: Option<String>,
    },
    /// A plan, approved or sent back.
    Plan {
        /// The plan as the user edited it.
        plan: Plan,
        /// Their note to the model; may be empty.
        note: String,
        /// The mode to go on in; `None` sends the plan back.
        approved: Option<Mode>,
    },
    /// The user would not answer, or nobody is there.
    Declined,
    /// Take back one hunk of a [review](Picker::is_review).
    UndoHunk(HunkChoice),
}

impl fmt::Debug for Answer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Once => f.write_str("Once"),
            Self::Always(index) => write!(f, "Always({index})"),
            Self::Deny(message) => write!(f, "Deny({message:?})"),
            Self::Form(fields) => write!(f, "Form({} fields)", fields.len()),
            Self::Picked { item, action } => write!(f, "Picked({item:?}, {action:?})"),
            Self::Plan { approved, .. } => write!(f, "Plan({approved:?})"),
            Self::Declined => f.write_str("Declined"),
            Self::UndoHunk(choice) => write!(f, "UndoHunk({:?}, {})", choice.item, choice.hunk),
        }
    }
}
