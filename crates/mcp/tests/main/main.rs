//! MCP servers in a session that has a user. Headless runs are tested through the binary.
#![allow(clippy::unwrap_used, reason = "a test fails by panicking")]

mod asking;
mod calls;
mod floods;
mod managing;
mod rig;
mod session;
