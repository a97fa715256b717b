//! The model, as guided mode needs it.

use std::sync::Arc;

use agent_core::{DeltaSink, ModelInfo, Provider, ProviderError, Reply, Request, async_trait};

/// A provider that can steer a small model more closely than [`Provider`] allows. Every method has a default.
#[async_trait]
pub trait SmallModel: Provider {
    /// Makes a request that offers no tools, and wants the model's likeliest reply with no thinking that can be spared.
    /// The reply may end before `stop`.
    async fn complete_greedily(
        &self,
        request: Request<'_>,
        _stop: Option<&str>,
        deltas: DeltaSink<'_>,
    ) -> Result<Reply, ProviderError> {
        self.complete(request, deltas).await
    }

    /// Whether the model goes on from an assistant's message that ends the request.
    fn takes_prefill(&self) -> bool {
        false
    }

    /// Whether `error` says that it does not, after all. The request is then made again without that message.
    fn refuses_prefill(&self, _error: &ProviderError) -> bool {
        false
    }
}

/// Any provider in guided mode. A request that is no step of work on a project goes to it unchanged.
pub struct Guided(Arc<dyn Provider>);

impl Guided {
    /// Guides this model.
    pub fn new(provider: Arc<dyn Provider>) -> Self {
        Self(provider)
    }
}

#[async_trait]
impl Provider for Guided {
    fn info(&self) -> ModelInfo {
        let mut info = self.0.info();
        info.guided = true;
        info
    }

    async fn prepare(&self) {
        self.0.prepare().await;
    }

    async fn complete(&self, request: Request<'_>, deltas: DeltaSink<'_>) -> Result<Reply, ProviderError> {
        if crate::applies_to(request) {
            return crate::step(self, request, deltas).await;
        }
        self.0.complete(request, deltas).await
    }
}

impl SmallModel for Guided {}
