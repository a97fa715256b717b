//! The providers against loopback servers that answer as real ones do, and as they should not.

#![allow(clippy::unwrap_used)]

mod adapting;
mod calls;
mod endings;
mod failures;
mod floods;
mod guided;
mod leaks;
mod mock;
mod reasoning;
mod recorded;
mod requests;
mod servers;
mod support;
