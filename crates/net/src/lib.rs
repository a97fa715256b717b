//! The one way in which cxagent builds an HTTP client: proxies, certificate roots and loopback.
//!
//! A client is built for an address, which settles the rest:
//!
//! - The usual proxy variables hold, except that a request to this machine never goes through a proxy.
//! - The system's certificate roots are loaded only if TLS can occur. Loading them takes milliseconds, and fails on a
//!   machine that has none.
//! - No redirect is followed unless [`Redirects`] says so.
//!
//! ```
//! use cxagent_net::{ClientBuilder, Redirects};
//!
//! let url = "http://127.0.0.1:8080/v1".parse()?;
//! let client = ClientBuilder::new(&url).redirects(Redirects::SameOrigin).build()?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod address;
mod callback;
mod client;
mod own_certificate;
mod redirects;

use std::error::Error;

pub use address::{is_loopback, is_secure, may_lead_to, proxy_for, proxy_scheme};
pub use callback::{Browser, Callback};
pub use client::ClientBuilder;
pub use redirects::Redirects;

const LONGEST_CAUSE: usize = 300;

/// The innermost cause of an error, on one line. The outer ones quote the address, which may hold a key.
pub fn cause(error: &(dyn Error + 'static)) -> String {
    let innermost = std::iter::successors(Some(error), |&error| error.source()).last().unwrap_or(error).to_string();
    let without_url = innermost.split(" for url").next().unwrap_or_default();
    without_url.trim().lines().next().unwrap_or_default().chars().take(LONGEST_CAUSE).collect()
}
