//! Sessions that outlive their window. Each runs in a *host* process of its own, which windows reach through a Unix
//! socket. There is no daemon: the first window starts the host, and the host exits when it has no window and
//! nothing to do.
//!
//! The host is this same program, so its `main` must check [`is_asked`]:
//!
//! ```no_run
//! use cxagent_runtime::{Options, host};
//!
//! # async fn run() -> Result<(), cxagent_runtime::Error> {
//! if host::is_asked() {
//!     return Ok(host::serve(cxagent_runtime::start).await?);
//! }
//! let connection = host::open(Options::new("."), &[]).await?;
//! connection.send(agent_core::Command::send("Why does the build fail?"));
//! # Ok(())
//! # }
//! ```

mod flag_commands;
mod flags;
mod reach;
mod serve;
mod socket;
mod window;
mod wire;

pub use reach::stop;
pub use serve::serve;
pub use window::{open, open_pinned};

const ROLE: &str = "--session-host";

/// Whether [`open`] started this process, which should then call [`serve`] and do nothing else.
pub fn is_asked() -> bool {
    std::env::args_os().nth(1).is_some_and(|first| first == ROLE)
}
