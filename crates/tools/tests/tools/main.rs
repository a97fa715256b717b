//! The tools in a real session, on scratch files, with a scripted model.
#![expect(clippy::unwrap_used)]

mod asking;
mod checks;
mod commands;
mod editing;
mod editing_properties;
mod facts;
mod guarding;
mod jobs;
mod limits;
mod mentions;
mod reading;
mod rig;
mod searching;
mod shell;
