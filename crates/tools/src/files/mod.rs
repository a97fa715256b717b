//! Reading and changing files.

mod block;
mod change;
mod dialects;
#[cfg(test)]
mod fuzz;
pub(crate) mod image;
mod indentation;
mod lines;
pub(crate) mod mangled;
mod matching;
pub(crate) mod notebook;
mod outline;
mod page;
pub(crate) mod patch;
pub(crate) mod read;
pub(crate) mod read_many;
pub(crate) mod replace;
mod save;
pub(crate) mod seen;
pub(crate) mod show;
mod target;
pub(crate) mod write;

/// The largest file that is held in memory, and so the largest that can be changed.
pub(crate) const LARGEST_FILE: u64 = 32 << 20;
