//! What tests of cxagent stand on: loopback servers, a scratch home, a mutator, and waiting on conditions.
//! Everything here panics on failure, as a test should.

mod dialects;
pub mod faults;
pub mod fuzz;
pub mod fuzz_json;
mod history;
pub mod http;
pub mod hub;
pub mod mcp;
mod model;
mod scratch;
pub mod terminal;

use std::time::{Duration, Instant};

pub use model::{Model, Reply, Request, call, say, together};
pub use scratch::{Finished, Running, Scratch};

/// Long enough for a loaded machine; only a test that fails waits this long.
pub const PATIENCE: Duration = Duration::from_secs(60);

/// Polls until `check` gives a value. `what` names it in the panic if it never does.
#[track_caller]
pub fn wait_for<T>(what: &str, mut check: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + PATIENCE;
    loop {
        if let Some(value) = check() {
            return value;
        }
        assert!(Instant::now() < deadline, "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(5));
    }
}

/// Polls until `check` holds.
#[track_caller]
pub fn wait_until(what: &str, mut check: impl FnMut() -> bool) {
    wait_for(what, || check().then_some(()));
}

/// Whether a process with this id is running. A zombie is not.
pub fn is_alive(pid: u32) -> bool {
    if !cfg!(target_os = "linux") {
        return ps(&["-o", "stat=", "-p", &pid.to_string()]).trim().chars().next().is_some_and(|state| state != 'Z');
    }
    let status = std::fs::read_to_string(format!("/proc/{pid}/stat")).unwrap_or_default();
    // The first thread is a zombie while the others still hold the process's files and locks.
    let has_other_threads = |fields: &str| fields.split(' ').nth(17).is_some_and(|count| !["0", "1"].contains(&count));
    status.rsplit_once(") ").is_some_and(|(_, rest)| !rest.starts_with(['Z', 'X']) || has_other_threads(rest))
}

/// What `ps` prints, for systems with no `/proc`.
fn ps(arguments: &[&str]) -> String {
    let output = std::process::Command::new("ps").args(arguments).output().expect("ps runs");
    String::from_utf8_lossy(&output.stdout).into()
}
