//! Where a command stands in its line, and where its output goes.

use std::ops::Range;
use std::sync::Arc;

use super::syntax::{Expansion, Piece, Word};

/// Where one of a command's output streams goes.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Output {
    /// The standard output of the whole line.
    Stdout,
    /// The standard error of the whole line.
    Stderr,
    /// The next command of a pipeline, or a substitution. Each pipe of a line has its own number.
    Pipe(usize),
    /// `/dev/null`.
    Null,
    /// A file that is emptied first: the word as written, which may hold quotes and variables but runs nothing.
    File(Arc<str>),
    /// Anywhere else, such as the end of a file or another descriptor.
    Unknown,
}

/// Where a command's two output streams go.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Outputs {
    /// Its standard output.
    pub stdout: Output,
    /// Its standard error.
    pub stderr: Output,
}

impl Default for Outputs {
    fn default() -> Self {
        Self { stdout: Output::Stdout, stderr: Output::Stderr }
    }
}

impl Outputs {
    /// Where they go when the line's own streams go to `outer`.
    pub fn within(&self, outer: &Self) -> Self {
        let resolve = |output: &Output| match output {
            Output::Stdout => outer.stdout.clone(),
            Output::Stderr => outer.stderr.clone(),
            other => other.clone(),
        };
        Self { stdout: resolve(&self.stdout), stderr: resolve(&self.stderr) }
    }
}

#[derive(Default)]
pub(super) struct Layout {
    pub(super) span: Option<Range<usize>>,
    pub(super) words: Vec<Range<usize>>,
    /// After the command's own redirects.
    pub(super) outputs: Outputs,
    /// `|&` follows it.
    pub(super) pipes_errors: bool,
}

impl Layout {
    pub(super) fn redirect(&mut self, descriptor: Option<u8>, operator: &str, word: &Word, written: &str) {
        let runs_something = |piece: &Piece| match piece {
            Piece::Expansion { kind, .. } => !matches!(kind, Expansion::Variable(_)),
            _ => false,
        };
        let target = match (operator, word.text().as_str()) {
            (">&" | "<&", "1") => self.outputs.stdout.clone(),
            (">&" | "<&", "2") => self.outputs.stderr.clone(),
            (">" | ">|" | ">>" | "&>" | "&>>", "/dev/null") => Output::Null,
            (">" | ">|" | "&>", name) if !name.starts_with("/dev/") && !word.0.iter().any(runs_something) => {
                Output::File(written.trim_start().into())
            }
            _ => Output::Unknown,
        };
        match descriptor {
            None if operator.starts_with('&') => self.outputs = Outputs { stdout: target.clone(), stderr: target },
            None if operator.starts_with('>') => self.outputs.stdout = target,
            Some(1) => self.outputs.stdout = target,
            Some(2) => self.outputs.stderr = target,
            _ => {}
        }
    }
}
