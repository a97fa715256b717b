//! What is left of local models in a build without the feature `local`.

use std::convert::Infallible;
use std::sync::Arc;

use agent_core::{ModelInfo, Provider};

use super::{StartError, StartHandler};
use crate::{ConfigError, ProviderConfig};

pub(crate) fn connect(_: &str, _: &ProviderConfig) -> Result<Arc<dyn Provider>, ConfigError> {
    let problem = "This program was built without the feature \"local\", so it cannot run a model. Start a server \
                   yourself, and use the kind \"openai-compatible\".";
    Err(ConfigError::new("kind", problem))
}

/// The llama.cpp server behind a local provider. This build has none.
#[derive(Clone, Debug, PartialEq)]
pub struct LocalServer(Infallible);

impl LocalServer {
    /// The server behind the provider that gave `info`, if that is a local one.
    pub fn behind(_info: &ModelInfo) -> Option<Self> {
        None
    }

    /// Lets go of every server.
    pub async fn release_all() {}

    /// Makes it ready.
    ///
    /// # Errors
    /// None, since there is no such server.
    pub async fn start(&self, _attendant: &dyn StartHandler) -> Result<(), StartError> {
        match self.0 {}
    }
}
