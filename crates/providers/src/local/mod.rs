//! Models that run on this machine, in a llama.cpp server that is started on demand.
//!
//! [`connect`](crate::connect) with [`Kind::Local`](crate::Kind::Local) gives a provider that starts its server at
//! the first request, if llama.cpp and the model are there already. To fetch them, to show progress, or to know the
//! window beforehand, call [`LocalServer::start`] first.
//!
//! Without the Cargo feature `local` these types remain, and connecting is an error.

#[cfg(feature = "local")]
mod llama_cpp;
#[cfg(not(feature = "local"))]
mod unavailable;

use std::path::PathBuf;

use agent_core::async_trait;
#[cfg(feature = "local")]
pub use llama_cpp::LocalServer;
#[cfg(feature = "local")]
pub(crate) use llama_cpp::connect;
#[cfg(not(feature = "local"))]
pub use unavailable::LocalServer;
#[cfg(not(feature = "local"))]
pub(crate) use unavailable::connect;

/// The part of a [`ProviderConfig`](crate::ProviderConfig) that only a local model has.
#[derive(Clone, Default, PartialEq)]
#[non_exhaustive]
pub struct LocalOptions {
    /// The `llama-server` to run, in place of the one on the `PATH`.
    pub server: Option<PathBuf>,
    /// More arguments for it.
    pub server_arguments: Vec<String>,
    /// The bytes of memory that the model may use, in place of what is found to be free.
    pub memory: Option<u64>,
    /// Where llama.cpp is installed if it is missing, and where processes meet to share a server. Without one,
    /// neither happens.
    pub folder: Option<PathBuf>,
    /// The server and installers inherit no variable that holds one of these.
    pub hidden_values: Vec<String>,
}

/// Whoever waits for a local model: they decide on downloads and see the progress.
#[async_trait]
pub trait StartHandler: Send + Sync {
    /// Nothing is downloaded or installed without [`Consent::Chose`].
    async fn consider(&self, offer: &Offer) -> Consent;

    /// What is going on now. Called a few times a second at most.
    fn progress(&self, _progress: &Progress) {}
}

/// A download or an installation that needs consent.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Offer {
    /// Such as "Download a model?".
    pub question: String,
    /// Why, and where it goes.
    pub explanation: String,
    /// The ways to say yes, best first: each with a name, and with its size or cost.
    pub choices: Vec<(String, String)>,
}

/// The answer to an [`Offer`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Consent {
    /// Yes, to the choice with this index.
    Chose(usize),
    /// No.
    Declined,
    /// Nobody is there to ask.
    Absent,
}

/// A moment in a start.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Progress {
    /// Such as "Downloading the model". It stays the same until the next stage.
    pub stage: String,
    /// Such as "1.2 GB of 5.7 GB"; may be empty.
    pub detail: String,
    /// From 0 to 100, if known.
    pub percent: Option<f64>,
}

impl std::fmt::Display for Progress {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "{}{}{}", self.stage, if self.detail.is_empty() { "" } else { " · " }, self.detail)
    }
}

/// Why a local model did not start. Its text names the cause and the way out.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum StartError {
    /// Something has to be fetched, and nobody agreed.
    #[error("{0}")]
    NotAgreed(String),
    /// Anything else.
    #[error("{0}")]
    Failed(String),
}

impl From<String> for StartError {
    fn from(message: String) -> Self {
        Self::Failed(message)
    }
}

/// The earlier name of [`StartHandler`].
pub use StartHandler as Attendant;
