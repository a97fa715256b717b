//! What is known about one simple command before it runs.

use crate::paths::ResolvedPath;

/// A word after expansion; `None` stands for any number of words that only the running shell will know.
pub(crate) type Word = Option<String>;

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Part {
    /// As it was written, cut to a length that fits in a question.
    pub(crate) text: String,
    pub(crate) nature: Nature,
    /// All its words, with variable prefixes and wrappers.
    pub(crate) words: Vec<Word>,
    /// Where in `words` the program that does the work begins.
    pub(crate) program_at: usize,
    /// Where an allow rule may begin to match: it may skip wrappers and variables that are harmless.
    pub(crate) rule_starts: Vec<usize>,
    /// Every reading of it that an ask or deny rule is held against.
    pub(crate) forms: Vec<Vec<Word>>,
    pub(crate) path_uses: Vec<PathUse>,
    /// The sites that its words name.
    pub(crate) hosts: Vec<String>,
    /// Something in it points beyond the folder.
    pub(crate) may_leave: bool,
    /// The pattern that "always" would allow.
    pub(crate) proposal: Option<String>,
    pub(crate) kind: Option<Kind>,
}

/// A sort of command that is understood well enough for one rule to cover all its forms.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Kind {
    /// All that it does is write these paths, with what it is given or what its other paths hold.
    Writes(Vec<ResolvedPath>),
    /// All that it does is delete these files.
    Deletes(Vec<ResolvedPath>),
    /// It is one of those that this rule stands for, such as `curl(localhost:3000)` or `git(push)`.
    Named(String),
}

/// What a command does, with the reason if that is more than looking.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) enum Nature {
    /// It only looks, at the paths that it uses.
    #[default]
    Looks,
    /// It only looks, and it is not known at what.
    LooksSomewhere(String),
    /// It may write or execute. A rule for its program covers it.
    Runs(String),
    /// It is not understood. No rule for a program covers it.
    Unclear(String),
}

/// What a command does with a path.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum PathUse {
    /// It learns names, sizes and dates.
    Names(ResolvedPath),
    Reads(ResolvedPath),
    /// It reads this file in the course of searching a folder.
    Meets(ResolvedPath),
    /// A redirect.
    Writes(ResolvedPath),
    /// An operand of a program that changes its operands.
    Changes(ResolvedPath),
    /// An argument of a program that may do anything with it.
    Mentions(ResolvedPath),
}

impl Part {
    /// Keeps the graver of its nature and `nature`.
    pub(crate) fn worsen(&mut self, nature: Nature) {
        let gravity = |nature: &Nature| match nature {
            Nature::Looks => 0,
            Nature::LooksSomewhere(_) => 1,
            Nature::Runs(_) => 2,
            Nature::Unclear(_) => 3,
        };
        if gravity(&nature) > gravity(&self.nature) {
            self.nature = nature;
        }
    }

    pub(crate) fn written(&self) -> impl Iterator<Item = &ResolvedPath> {
        self.path_uses
            .iter()
            .filter_map(|path_use| if let PathUse::Writes(resolved) = path_use { Some(resolved) } else { None })
    }

    pub(crate) fn only_looks(&self) -> bool {
        matches!(self.nature, Nature::Looks | Nature::LooksSomewhere(_)) && self.written().next().is_none()
    }
}
