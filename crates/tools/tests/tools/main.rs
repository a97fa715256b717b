//! The tools in a real session, on scratch files, with a scripted model.
#![expect(clippy::unwrap_used)]

mod asking;
mod checks;
mod code;
mod commands;
mod context;
mod dialects;
mod editing;
mod editing_properties;
mod facts;
mod faults;
mod guarding;
mod jobs;
mod limits;
mod mentions;
mod patching;
mod reading;
mod real_files;
mod rig;
mod searching;
mod shell;
mod terminals;
