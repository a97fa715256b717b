//! Moving back what undo has no copy of, and forth again.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::{Outcome, files};
use crate::platform::identity;
use crate::summary::one_line;
use crate::undo::journal::Direction;
use crate::undo::store::{is_direct, metadata_if_any};

pub(in crate::undo) struct Move {
    pub(in crate::undo) direction: Direction,
    /// Where it was before the turn.
    pub(in crate::undo) origin: PathBuf,
    pub(in crate::undo) inode: u64,
}

impl Move {
    /// Where it must be, and where it goes. `path` is where the turn left it.
    fn ends<'a>(&'a self, path: &'a Path) -> (&'a Path, &'a Path) {
        match self.direction {
            Direction::Undo => (path, &self.origin),
            Direction::Redo => (&self.origin, path),
        }
    }

    fn is_at(&self, path: &Path) -> Result<bool, Outcome> {
        Ok(metadata_if_any(path)?.is_some_and(|it| identity(&it).1 == self.inode) && is_direct(path)?)
    }

    /// Whether it still has to be moved.
    pub(super) fn check_start(&self, path: &Path) -> Result<bool, Outcome> {
        let (from, to) = self.ends(path);
        if self.is_at(to)? {
            return Ok(false);
        }
        if self.is_at(from)? { Ok(true) } else { Err(Outcome::Conflict) }
    }

    /// The same, and an undo's way must be free.
    pub(super) fn check(&self, path: &Path) -> Result<bool, Outcome> {
        let is_due = self.check_start(path)?;
        if is_due && self.direction == Direction::Undo && metadata_if_any(&self.origin)?.is_some() {
            return Err(self.blocked(path));
        }
        Ok(is_due)
    }

    /// Adds the folders that it had to make to `made`.
    pub(super) fn carry_out(&self, path: &Path, made: &mut HashSet<PathBuf>) -> Result<(), Outcome> {
        if !self.check(path)? {
            return Ok(());
        }
        let (from, to) = self.ends(path);
        files::rename_to_free_path(from, to, made).map_err(|outcome| match outcome {
            Outcome::Conflict => self.blocked(path),
            other => other,
        })
    }

    fn blocked(&self, path: &Path) -> Outcome {
        let name = one_line(&self.ends(path).1.to_string_lossy());
        Outcome::Failed(format!("it is the only copy, and something is in the way of {name}"))
    }
}
