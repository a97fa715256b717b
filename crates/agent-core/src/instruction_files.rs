//! Where an agent's instructions come from.

use std::fmt::Debug;
use std::path::{Path, PathBuf};

/// Finds and reads instruction files, in place of the plain search for `AGENTS.md`. Its methods may block briefly.
///
/// `limit` is how many bytes the model gets of one file.
pub trait InstructionSource: Debug + Send + Sync {
    /// What the system prompt gets in `folder`. It is asked before every turn.
    fn for_prompt(&self, folder: &Path, limit: usize) -> Instructions;

    /// The files in one `folder` of the project at `root`, which the prompt does not have.
    fn in_folder(&self, root: &Path, folder: &Path) -> Instructions;

    /// The rules that are scoped to `file`, which was just read or written.
    fn for_file(&self, _file: &Path, _limit: usize) -> Instructions {
        Instructions::default()
    }
}

/// Files for the model, and what the user should know about them.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Instructions {
    /// Each file's path and text, in the order that they are sent.
    pub files: Vec<(PathBuf, String)>,
    /// Each is shown once.
    pub warnings: Vec<String>,
}
