//! What a command line would do, part by part. Nothing is run; folders are read to expand globs and follow searches.

mod arguments;
mod expand;
mod find;
mod git;
mod looks;
mod named_kinds;
mod only_writes;
mod others;
mod part;
mod proposal;
mod scripts;
mod search;
mod search_walk;
mod simple;
mod table;
mod variables;
mod versions;
mod walk;
mod wrappers;

use agent_core::text::headline;
pub(crate) use part::{Kind, Nature, Part, PathUse};

use crate::situation::Situation;

pub(crate) struct Analysis {
    pub(crate) parts: Vec<Part>,
    /// What the analysis counted on.
    pub(crate) env: Vec<(String, String)>,
}

/// A `confined` search cannot read guarded files, so its folders are not gone through.
pub(crate) fn analyse(situation: &Situation, line: &str, confined: bool) -> Analysis {
    walk::Walker::new(situation, confined).analyse(line)
}

/// A command or a word, short enough for a question.
fn short(text: &str) -> String {
    headline(text, 120)
}
