//! What a line that the user typed is: a message, a slash command or a shell command.
//!
//! A line such as `/tmp is full` only looks like a command. Where the user can correct a typo at once, a front end
//! asks [`SlashLine::is_meant_as_command`] before it sends anything. Otherwise it runs the line as a command, and if
//! the session knows none of that name, asks [`SlashLine::is_typo`] whether to refuse it or send it as a message.

use std::path::Path;

use agent_core::text::nearest;
use agent_core::{Block, CompletionKind, SlashSpec, View};

/// The command that lists the others. Each front end answers it itself.
pub const HELP: &str = "help";

/// A line that has the form of a slash command.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct SlashLine<'a> {
    /// All of it, without the slash.
    pub line: &'a str,
    /// Its first word, as it was typed.
    pub name: &'a str,
    /// The rest, trimmed.
    pub arguments: &'a str,
}

impl<'a> SlashLine<'a> {
    /// `None` if the text does not begin with a slash and a word, or that word is a path such as `/etc/hosts`.
    pub fn read(text: &'a str) -> Option<Self> {
        let line = text.strip_prefix('/')?;
        let (name, arguments) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
        (!name.is_empty() && !name.contains('/')).then(|| Self { line, name, arguments: arguments.trim() })
    }

    /// Whether it has this name, in any case.
    pub fn is(&self, name: &str) -> bool {
        self.name.eq_ignore_ascii_case(name)
    }

    /// For a name that no command has: it could be one's, and is no folder such as `/tmp`.
    pub fn is_meant_as_command(&self) -> bool {
        let is_name = self.name.starts_with(char::is_alphabetic)
            && self.name.chars().all(|c| c.is_alphanumeric() || "-_:".contains(c));
        is_name && !Path::new("/").join(self.name).exists()
    }

    /// For a name that no command has: it is a lone word that nearly names one of these, or `/help`.
    pub fn is_typo(&self, commands: &[SlashSpec]) -> bool {
        let names = commands.iter().map(|command| command.name.as_str()).chain([HELP]);
        self.arguments.is_empty() && self.is_meant_as_command() && nearest(self.name, names).is_some()
    }
}

/// The command of a line such as `!ls -l`.
pub fn shell_command(text: &str) -> Option<&str> {
    // `![shot](url)` is a Markdown image, and `![ -e x ]` a command.
    let is_image = text.strip_prefix("![").is_some_and(|rest| !rest.starts_with([' ', '[']));
    text.strip_prefix('!').map(str::trim).filter(|command| !command.is_empty() && !is_image)
}

/// The answer to `/help`, for a front end that has no keys to list.
pub fn help(commands: &[SlashSpec]) -> View {
    let row = |command: &SlashSpec| vec![format!("/{} {}", command.name, command.arguments), command.summary.clone()];
    let mut rows: Vec<_> = commands.iter().map(row).collect();
    rows.sort();
    View::new("Commands", vec![Block::Table { header: Vec::new(), rows }])
}

/// What the text before the caret asks to have completed, and the part of it that a completion replaces. The kind is
/// `None` for a command's name, which the front end completes itself.
pub fn completing(before_caret: &str) -> Option<(Option<CompletionKind>, &str)> {
    if let Some(at) = before_caret.rfind('@') {
        let (before, typed) = (&before_caret[..at], &before_caret[at + 1..]);
        let starts_word = before.chars().next_back().is_none_or(|c| c.is_whitespace() || "([{".contains(c));
        let is_quoted = typed.strip_prefix('"').is_some_and(|rest| !rest.contains(['"', '\n']));
        if starts_word && (is_quoted || !typed.contains(char::is_whitespace)) {
            return Some((Some(CompletionKind::Mention), typed));
        }
    }
    let line = before_caret.strip_prefix('/').filter(|line| !line.contains('\n'))?;
    Some(match line.split_once(' ') {
        Some((name, typed)) => (Some(CompletionKind::Arguments(name.into())), typed),
        None => (None, line),
    })
}
