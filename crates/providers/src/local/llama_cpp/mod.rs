//! Finding or installing llama.cpp, fetching a model, and running the server.

mod cache;
mod catalog;
mod download;
mod gguf;
mod hub;
mod install;
mod launch;
mod machine;
mod provider;
mod release;
mod server;
mod server_folder;
mod source;
mod weights;

use std::path::PathBuf;

pub(crate) use provider::connect;
pub use server::LocalServer;

use super::{Attendant, Consent, LocalOptions, Offer, Progress, StartError};

impl Offer {
    /// The index of the choice that was agreed to.
    async fn put_to(&self, attendant: &dyn Attendant) -> Result<usize, StartError> {
        let (name, cost) = &self.choices[0];
        match attendant.consider(self).await {
            Consent::Chose(index) if index < self.choices.len() => Ok(index),
            Consent::Absent => Err(StartError::NotAgreed(format!(
                "The local model needs {name} ({cost}), and nobody is there to agree to that. Run this once in a \
                 terminal, or add --allow-download."
            ))),
            _ => {
                Err(StartError::NotAgreed(format!("The local model cannot start without {name}, which was declined.")))
            }
        }
    }
}

fn announce(attendant: &dyn Attendant, stage: impl Into<String>) {
    attendant.progress(&Progress { stage: stage.into(), detail: String::new(), percent: None });
}

/// In decimal units, as the hub gives sizes.
fn size(bytes: u64) -> String {
    match bytes {
        ..1_000_000 => format!("{} kB", bytes.div_ceil(1000)),
        1_000_000..1_000_000_000 => format!("{} MB", bytes / 1_000_000),
        _ => format!("{:.1} GB", bytes as f64 / 1e9),
    }
}

/// A variable that is set and not blank.
fn variable(name: &str) -> Option<String> {
    Some(std::env::var(name).ok()?.trim().to_owned()).filter(|value| !value.is_empty())
}

/// A relative folder on the `PATH` would let the project that is being worked on supply the program.
fn on_path(program: &str) -> Option<PathBuf> {
    let path = std::env::var_os("PATH")?;
    let candidates = std::env::split_paths(&path).filter(|folder| folder.is_absolute());
    let runs = |file: &PathBuf| file.is_file() && rustix::fs::access(file, rustix::fs::Access::EXEC_OK).is_ok();
    candidates.map(|folder| folder.join(program)).find(runs)
}

/// Words an I/O error about `path`.
fn cannot(verb: &str, path: &std::path::Path) -> impl Fn(std::io::Error) -> String + use<> {
    let what = format!("Cannot {verb} {}", path.display());
    move |error| format!("{what}: {error}.")
}

/// Runs file work away from the thread that serves the session.
async fn blocking<T: Send + 'static>(work: impl FnOnce() -> std::io::Result<T> + Send + 'static) -> std::io::Result<T> {
    tokio::task::spawn_blocking(work).await?
}
