//! The user's comments on a review.

use std::cell::RefCell;
use std::rc::Rc;

use cxagent_client::review;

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
        let comment = |(target, text): (Target, String)| {
            let mut comment = review::Comment::default();
            comment.file = target.file;
            comment.line = target.number;
            comment.is_removed = target.is_removed;
            comment.code = target.code;
            comment.text = text;
            comment
        };
        review::message(self.0.take().comments.into_iter().map(comment).collect())
    }
}
