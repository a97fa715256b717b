//! The crate through its public API, with real helper processes.
#![allow(clippy::unwrap_used, reason = "a test fails by panicking")]

mod plugin;
