//! Tests against real processes and files.
#![expect(clippy::unwrap_used)]

mod files;
mod jsonc;
mod processes;
mod text;
