//! Editing text: a buffer that knows nothing of the screen, and a field that shows one.

mod buffer;
mod field;
mod motions;
mod vim;

pub(crate) use field::{Field, Layout};
pub(crate) use vim::Vim;
