//! Where conversations are kept.
//!
//! One append-only [`Log`] per session is the truth. [`Sessions`] creates, finds, lists and exports them, and counts
//! what they used. A SQLite index makes that quick; it holds nothing that the logs do not. [`Undo`] keeps the
//! earlier versions of the files that a session changes.

mod commands;
mod error;
mod export;
mod format;
mod import;
mod index;
mod log;
mod overview;
mod platform;
mod progress;
mod sessions;
mod stats;
mod summary;
mod title;
mod undo;
mod unfinished;

pub use commands::Switch;
pub use error::Error;
pub use export::Format;
pub use import::OtherAgents;
pub use log::Log;
pub use progress::Progress;
pub use sessions::Sessions;
pub use stats::{GateCounts, Scope, Stats, ToolStats, Used};
pub use summary::{State, Summary};
pub use undo::{Original, Originals, Undo, UndoLimits, UndoReport};

/// The result of whatever reads or writes sessions.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Runs file work off the runtime's thread.
async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    match tokio::task::spawn_blocking(work).await.map_err(tokio::task::JoinError::try_into_panic) {
        Ok(value) => value,
        Err(Ok(panic)) => std::panic::resume_unwind(panic),
        // The runtime is shutting down, and is about to drop this future.
        Err(Err(_)) => std::future::pending().await,
    }
}

fn since_epoch(time: std::time::SystemTime) -> std::time::Duration {
    time.duration_since(std::time::UNIX_EPOCH).unwrap_or_default()
}

fn nanoseconds(time: std::time::SystemTime) -> i64 {
    i64::try_from(since_epoch(time).as_nanos()).unwrap_or(i64::MAX)
}

fn hex(bytes: &[u8]) -> String {
    bytes
        .iter()
        .flat_map(|byte| [byte >> 4, byte & 15])
        .filter_map(|digit| char::from_digit(digit.into(), 16))
        .collect()
}

/// A file name that stands for a folder.
fn folder_key(folder: &std::path::Path) -> String {
    hex(&<sha2::Sha256 as sha2::Digest>::digest(folder.as_os_str().as_encoded_bytes())[..12])
}
