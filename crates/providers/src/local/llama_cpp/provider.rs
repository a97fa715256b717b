//! A local model as a provider: an ordinary one for each run of its server.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use agent_core::text::headline;
use agent_core::{Delta, DeltaSink, ModelInfo, Provider, ProviderError, Reply, Request, async_trait, lock};

use super::server_folder::ServerLease;
use super::{Consent, LocalServer, Offer, StartHandler};
use crate::{ConfigError, Kind, ProviderConfig};

/// Until the server runs, nothing is sent, and this only has to be an address.
const NOWHERE: &str = "http://127.0.0.1:0";

pub(crate) fn connect(name: &str, config: &ProviderConfig) -> Result<Arc<dyn Provider>, ConfigError> {
    for (field, is_set) in [("baseUrl", config.base_url.is_some()), ("apiKey", config.api_key.is_some())] {
        if is_set {
            let problem =
                "The kind \"local\" starts a server of its own. For one that you run, use \"openai-compatible\".";
            return Err(ConfigError::new(field, problem));
        }
    }
    config.check()?;
    let server = LocalServer::of(config).map_err(|problem| ConfigError::new("model", problem))?;
    let remote = ProviderConfig {
        kind: Kind::OpenAiCompatible,
        model: server.label(),
        base_url: Some(NOWHERE.into()),
        ..config.clone()
    };
    let current = Mutex::new((String::new(), crate::connect(name, &remote)?));
    Ok(Arc::new(Local { name: name.into(), remote, server, current }))
}

struct Local {
    name: String,
    remote: ProviderConfig,
    server: LocalServer,
    /// The provider for the latest run, with that run's key.
    current: Mutex<(String, Arc<dyn Provider>)>,
}

/// Handles a start that nobody watches.
pub(super) struct Unattended;

#[async_trait]
impl StartHandler for Unattended {
    async fn consider(&self, _: &Offer) -> Consent {
        Consent::Absent
    }
}

#[async_trait]
impl Provider for Local {
    fn info(&self) -> ModelInfo {
        let mut info = lock(&self.current).1.info();
        info.endpoint = self.server.endpoint().into();
        info
    }

    /// Starts nothing: it is also called when nobody waits, and after the user has stopped a start.
    async fn prepare(&self) {
        if let Some(running) = self.server.running() {
            let _ = self.provider_for(&running).await;
        }
    }

    async fn warm_up(&self, request: Request<'_>) {
        let Some(running) = self.server.running() else { return };
        if let Ok(provider) = self.provider_for(&running).await {
            provider.warm_up(request).await;
        }
    }

    async fn complete(&self, request: Request<'_>, deltas: DeltaSink<'_>) -> Result<Reply, ProviderError> {
        let ending = match self.attempt(request, deltas).await {
            Ok(result) => return result,
            Err(ending) => ending,
        };
        deltas(Delta::Retry { attempt: 2, of: 2, wait: Duration::ZERO, reason: headline(&ending, 200) });
        self.attempt(request, deltas).await.unwrap_or_else(|ending| {
            Err(ProviderError::Failed(format!(
                "{ending}\nThat was the second time for this request. Lower contextWindow, or choose a smaller model."
            )))
        })
    }
}

impl Local {
    /// The outer error tells how the server ended meanwhile.
    async fn attempt(
        &self,
        request: Request<'_>,
        deltas: DeltaSink<'_>,
    ) -> Result<Result<Reply, ProviderError>, String> {
        let running = match self.server.ready(&Unattended).await {
            Ok(running) => running,
            Err(error) => return Ok(Err(ProviderError::Failed(error.to_string()))),
        };
        tokio::select! {
            biased;
            ending = running.ended() => Err(ending),
            result = async { self.provider_for(&running).await?.complete(request, deltas).await } => Ok(result),
        }
    }

    async fn provider_for(&self, running: &ServerLease) -> Result<Arc<dyn Provider>, ProviderError> {
        let (key, mut provider) = lock(&self.current).clone();
        if key != running.address.key {
            let config = ProviderConfig {
                model: running.address.label.clone(),
                base_url: Some(running.address.url.clone()),
                api_key: Some(running.address.key.clone()),
                // The server may have loaded less than was asked.
                context_window: None,
                is_own_server: true,
                ..self.remote.clone()
            };
            provider = crate::connect(&self.name, &config).map_err(|error| ProviderError::Failed(error.to_string()))?;
            *lock(&self.current) = (running.address.key.clone(), provider.clone());
        }
        provider.prepare().await;
        Ok(provider)
    }
}
