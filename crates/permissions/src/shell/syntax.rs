//! The tree of a command line.

use std::cell::OnceCell;
use std::rc::Rc;

use super::Operator;
use super::layout::Layout;

pub(crate) type List = Vec<Chain>;

/// Pipelines that `&&` and `||` join.
pub(crate) struct Chain {
    /// Each with the operator before it; the first has [`Operator::Sequence`].
    pub(crate) pipelines: Vec<(Operator, Pipeline)>,
    pub(crate) background: bool,
}

pub(crate) struct Pipeline {
    pub(crate) negated: bool,
    pub(crate) commands: Vec<Command>,
}

pub(crate) struct Command {
    pub(crate) body: Body,
    pub(crate) redirects: Vec<Redirect>,
    pub(crate) source: String,
    pub(super) layout: Layout,
}

pub(crate) enum Body {
    Simple {
        assignments: Vec<(String, Word)>,
        words: Vec<Word>,
    },
    Subshell(List),
    Group(List),
    /// Conditions with their branches, and the `else`.
    If(Vec<(List, List)>, List),
    /// `while` or `until`: the condition and the body.
    Loop(List, List),
    For {
        name: String,
        values: Vec<Word>,
        body: List,
    },
    /// The word and all patterns, and the branches.
    Case(Vec<Word>, Vec<List>),
    Function(Box<Command>),
    Arithmetic(Word),
}

pub(crate) enum Redirect {
    Read(Word),
    Write(Word),
    /// `>&` or `<&`: a descriptor, or for bash also a file.
    Duplicate(Word),
    HereString(Word),
    /// Its text is read when the line ends.
    Heredoc(Rc<OnceCell<Word>>),
}

impl Redirect {
    pub(crate) fn word(&self) -> Option<&Word> {
        match self {
            Self::Read(word) | Self::Write(word) | Self::Duplicate(word) | Self::HereString(word) => Some(word),
            Self::Heredoc(text) => text.get(),
        }
    }
}

#[derive(Default)]
pub(crate) struct Word(pub(crate) Vec<Piece>);

pub(crate) enum Piece {
    /// Unquoted, so that braces, `~` and wildcards in it act.
    Bare(String),
    Quoted(String),
    Expansion {
        kind: Expansion,
        quoted: bool,
        source: String,
    },
}

pub(crate) enum Expansion {
    Variable(String),
    /// `$(…)` or backticks.
    Output(List),
    /// `<(…)` or `>(…)`.
    Process(List),
    /// Arithmetic, or `${…}` with an operator. Either can assign and execute. The word holds what is nested in it.
    Computed(Word),
}

impl Word {
    pub(super) fn push(&mut self, c: char, quoted: bool) {
        match (self.0.last_mut(), quoted) {
            (Some(Piece::Bare(text)), false) | (Some(Piece::Quoted(text)), true) => text.push(c),
            (_, false) => self.0.push(Piece::Bare(c.into())),
            (_, true) => self.0.push(Piece::Quoted(c.into())),
        }
    }

    /// Without its quotes, and with expansions as they were written.
    pub(crate) fn text(&self) -> String {
        let texts = self.0.iter().map(|piece| match piece {
            Piece::Bare(text) | Piece::Quoted(text) | Piece::Expansion { source: text, .. } => text.as_str(),
        });
        texts.collect()
    }

    /// Its text, if it has no quotes or expansions.
    pub(super) fn bare(&self) -> Option<&str> {
        if let [Piece::Bare(text)] = self.0.as_slice() { Some(text) } else { None }
    }

    pub(crate) fn has_expansion(&self) -> bool {
        self.0.iter().any(|piece| matches!(piece, Piece::Expansion { .. }))
    }
}

impl Command {
    /// The text of `cat <<'EOF'`, which is how models quote a long argument.
    pub(crate) fn printed_heredoc(&self) -> Option<String> {
        let Body::Simple { assignments, words } = &self.body else { return None };
        let ([], [program], [Redirect::Heredoc(text)]) = (&assignments[..], &words[..], &self.redirects[..]) else {
            return None;
        };
        let is_input = self.source.strip_prefix("cat").is_some_and(|rest| rest.trim_start().starts_with("<<"));
        let text = text.get().filter(|text| is_input && program.bare() == Some("cat") && !text.has_expansion())?;
        Some(text.text())
    }

    /// The lists that are part of it, without those in its words.
    pub(super) fn lists(&self) -> Vec<&List> {
        match &self.body {
            Body::Simple { .. } | Body::Arithmetic(_) => Vec::new(),
            Body::Subshell(list) | Body::Group(list) | Body::For { body: list, .. } => vec![list],
            Body::If(arms, otherwise) => arms.iter().flat_map(|(test, then)| [test, then]).chain([otherwise]).collect(),
            Body::Loop(test, body) => vec![test, body],
            Body::Case(_, branches) => branches.iter().collect(),
            Body::Function(body) => body.lists(),
        }
    }

    /// Every word of its own.
    pub(super) fn words(&self) -> Vec<&Word> {
        let mut all: Vec<&Word> = match &self.body {
            Body::Simple { assignments, words } => assignments.iter().map(|(_, value)| value).chain(words).collect(),
            Body::For { values: words, .. } | Body::Case(words, _) => words.iter().collect(),
            Body::Arithmetic(word) => vec![word],
            Body::Function(body) => body.words(),
            Body::Subshell(_) | Body::Group(_) | Body::If(..) | Body::Loop(..) => Vec::new(),
        };
        all.extend(self.redirects.iter().filter_map(Redirect::word));
        all
    }
}
