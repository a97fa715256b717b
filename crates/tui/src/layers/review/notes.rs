//! The user's comments on a review, and the message that they make.

use std::cell::RefCell;
use std::rc::Rc;

use agent_core::text::headline;

/// A line of a diff.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Target {
    pub(super) file: String,
    pub(super) number: u64,
    /// The number is that in the old file.
    pub(super) is_removed: bool,
    pub(super) code: String,
}

/// What outlasts one question of a review, which is asked again after each undo. Clones share it.
#[derive(Clone, Default)]
pub(crate) struct ReviewNotes(Rc<RefCell<Notes>>);

#[derive(Default)]
struct Notes {
    comments: Vec<(Target, String)>,
    line: Option<usize>,
}

impl ReviewNotes {
    pub(super) fn count(&self) -> usize {
        self.0.borrow().comments.len()
    }

    pub(super) fn comment(&self, target: &Target) -> Option<String> {
        self.0.borrow().comments.iter().find(|(on, _)| on == target).map(|(_, text)| text.clone())
    }

    /// A blank text removes the comment.
    pub(super) fn set_comment(&self, target: Target, text: &str) {
        let comments = &mut self.0.borrow_mut().comments;
        comments.retain(|(on, _)| *on != target);
        comments.extend((!text.trim().is_empty()).then(|| (target, text.trim().to_owned())));
    }

    pub(super) fn keep_line(&self, line: usize) {
        self.0.borrow_mut().line = Some(line);
    }

    pub(super) fn take_line(&self) -> Option<usize> {
        self.0.borrow_mut().line.take()
    }

    /// All comments as a message to the model, if there are any. They are forgotten.
    pub(crate) fn take_message(&self) -> Option<String> {
        let mut comments = self.0.take().comments;
        comments.sort_by(|(a, _), (b, _)| (&a.file, a.number).cmp(&(&b.file, b.number)));
        let paragraph = |(target, text): &(Target, String)| {
            let removed = if target.is_removed { " (a removed line)" } else { "" };
            // An `@` in the code must not attach a file.
            let code = headline(&target.code, 200).replace('@', "＠");
            format!("\n\n{}:{}{removed}\n> {code}\n{text}", target.file, target.number)
        };
        let paragraphs: String = comments.iter().map(paragraph).collect();
        (!comments.is_empty()).then(|| format!("My comments on your changes:{paragraphs}"))
    }
}
