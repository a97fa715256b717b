//! The user's comments on a diff, and the message that they make.

use agent_core::text::headline;
use serde::Deserialize;

/// A comment on one line of a diff.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Comment {
    /// The file's name.
    pub file: String,
    /// The line's number, from 1.
    pub line: u64,
    /// The line was removed, so its number is that in the old file.
    pub is_removed: bool,
    /// The line's text.
    pub code: String,
    /// What the user wrote.
    pub text: String,
}

/// All the comments as one message to the model, if there are any.
pub fn message(mut comments: Vec<Comment>) -> Option<String> {
    comments.sort_by(|a, b| (&a.file, a.line).cmp(&(&b.file, b.line)));
    let paragraph = |comment: &Comment| {
        let removed = if comment.is_removed { " (a removed line)" } else { "" };
        // An `@` in the code must not attach a file.
        let code = headline(&comment.code, 200).replace('@', "＠");
        format!("\n\n{}:{}{removed}\n> {code}\n{}", comment.file, comment.line, comment.text)
    };
    let paragraphs: String = comments.iter().map(paragraph).collect();
    (!comments.is_empty()).then(|| format!("My comments on your changes:{paragraphs}"))
}
