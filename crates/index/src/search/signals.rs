//! The reasons to think that a file is the one, and how much each counts.

use std::ops::{Index, IndexMut};

use super::query::Query;
use crate::role::Role;

#[derive(Clone, Copy, Debug)]
pub(super) enum Signal {
    /// The query's words in the file, by BM25. Each `Title` signal is the same for the query's first line.
    Text,
    TextTitle,
    /// Its words in the names that the file declares.
    Declared,
    DeclaredTitle,
    /// Its names, declared by the file.
    Name,
    NameTitle,
    FileName,
    FileNameTitle,
    Folder,
    FolderTitle,
    /// It names the file as a module.
    Module,
    /// It quotes the file's strings.
    Message,
    /// It has the file's path.
    Path,
    /// It has the file in a stack trace, the further in the better.
    Frame,
    /// The file's tests fit the query.
    Tested,
    Churn,
    /// Commits with subjects like the query changed the file.
    Commits,
    Size,
    /// The file's best declaration fits the query. This and those below are known only for the likeliest files.
    Passage,
    PassageTitle,
    /// The query quotes the file's code or comments.
    Quoted,
    /// Other files that fit the query use what the file declares.
    Referenced,
}

const COUNT: usize = Signal::Referenced as usize + 1;

/// Each signal's weight, and the value from which the best file earns all of it. The weights were fitted to real bug
/// reports and then rounded; `docs/performance.md` says to which.
const WEIGHTS: [(Signal, f32, f32); COUNT] = [
    (Signal::Text, 0.7, 0.0),
    (Signal::TextTitle, 2.4, 0.0),
    (Signal::Declared, 0.4, 0.0),
    (Signal::DeclaredTitle, 0.5, 0.0),
    (Signal::Name, 0.2, 10.0),
    (Signal::NameTitle, 1.0, 6.0),
    (Signal::FileName, 1.0, 0.0),
    (Signal::FileNameTitle, 0.8, 0.0),
    (Signal::Folder, 0.8, 0.0),
    (Signal::FolderTitle, 0.3, 0.0),
    (Signal::Module, 0.5, 6.0),
    (Signal::Message, 1.2, 30.0),
    (Signal::Path, 0.5, 1.0),
    (Signal::Frame, 1.8, 1.0),
    (Signal::Tested, 0.5, 0.0),
    (Signal::Churn, 0.3, 2.0),
    (Signal::Commits, 2.0, 60.0),
    (Signal::Size, 0.2, 3.0),
    (Signal::Passage, 1.5, 0.0),
    (Signal::PassageTitle, 0.6, 0.0),
    (Signal::Quoted, 0.5, 2.5),
    (Signal::Referenced, 0.2, 1.0),
];

#[derive(Clone, Copy, Default)]
pub(super) struct Signals(pub(super) [f32; COUNT]);

impl Index<Signal> for Signals {
    type Output = f32;

    fn index(&self, signal: Signal) -> &f32 {
        &self.0[signal as usize]
    }
}

impl IndexMut<Signal> for Signals {
    fn index_mut(&mut self, signal: Signal) -> &mut f32 {
        &mut self.0[signal as usize]
    }
}

impl Signals {
    /// The greater of each signal.
    pub(super) fn max(self, other: &Self) -> Self {
        Self(std::array::from_fn(|at| self.0[at].max(other.0[at])))
    }

    /// Each signal counts by its share of the `best` that any file has.
    pub(super) fn score(&self, best: &Self, role: Role, query: &Query<'_>) -> f32 {
        let part =
            |(signal, weight, noise): &(Signal, f32, f32)| weight * self[*signal] / best[*signal].max(*noise).max(1e-6);
        WEIGHTS.iter().map(part).sum::<f32>() - handicap(role, query)
    }
}

/// A report is nearly always about the source. A name or a question may well be about a setting or a test.
fn handicap(role: Role, query: &Query<'_>) -> f32 {
    let (for_report, for_question) = match role {
        Role::Source => (0.0, 0.0),
        Role::Data => (3.2, 0.5),
        Role::Example => (3.3, 2.0),
        Role::Documentation => (3.6, 3.0),
        Role::Test => (4.4, 3.5),
        Role::Generated => (4.0, 4.0),
    };
    if query.wanted_roles.contains(&role) {
        -1.0
    } else if query.is_short {
        for_question
    } else {
        for_report
    }
}
