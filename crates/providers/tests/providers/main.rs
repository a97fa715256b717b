//! The providers against loopback servers that answer as real ones do, and as they should not.

#![allow(clippy::unwrap_used)]

mod adapting;
mod calls;
mod catalog;
mod claude;
mod endings;
mod failures;
mod floods;
mod guided;
mod image_limits;
mod leaks;
mod local_servers;
mod mock;
mod reasoning;
mod recorded;
mod requests;
mod resampling;
mod reused_bodies;
mod servers;
mod services;
mod support;
