//! The loop through its public API, with a scripted model.
#![expect(clippy::unwrap_used, reason = "a test fails by panicking")]

mod answers;
mod calls;
mod compaction;
mod facts;
mod instructions;
mod resume;
mod support;
mod turns;
mod windows;
mod workers;
