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

pub(crate) use provider::connect;
pub use server::LocalServer;

use super::{Consent, LocalOptions, Offer, Progress, StartError, StartHandler};

impl Offer {
    /// The index of the choice that was agreed to.
    async fn put_to(&self, handler: &dyn StartHandler) -> Result<usize, StartError> {
        let (name, cost) = &self.choices[0];
        match handler.consider(self).await {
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

fn announce(handler: &dyn StartHandler, stage: impl Into<String>) {
    handler.progress(&Progress { stage: stage.into(), detail: String::new(), percent: None });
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

/// Words an I/O error about `path`.
fn cannot(verb: &str, path: &std::path::Path) -> impl Fn(std::io::Error) -> String + use<> {
    let what = format!("Cannot {verb} {}", path.display());
    move |error| format!("{what}: {error}.")
}

/// Runs file work away from the thread that serves the session.
async fn blocking<T: Send + 'static>(work: impl FnOnce() -> std::io::Result<T> + Send + 'static) -> std::io::Result<T> {
    tokio::task::spawn_blocking(work).await?
}
