//! The folds, the words and the diff reader, through the public interface.
#![allow(clippy::unwrap_used, reason = "a test fails by panicking")]

mod diff;
mod folds;
mod input;
mod permission;
mod verdict;
