//! The model, as guided mode needs it.

use std::sync::Arc;

use agent_core::{DeltaSink, ModelInfo, Provider, ProviderError, Reply, Request, async_trait};

/// A provider that can steer a small model more closely than [`Provider`] allows. Every method has a default.
#[async_trait]
pub trait SmallModel: Provider {
    /// Makes a request that offers no tools, and wants the model's likeliest reply with no thinking that can be spared.
    /// The reply may end before `stop`. A request with a [variation](Request::variation) wants a random sample instead.
    async fn complete_greedily(
        &self,
        request: Request<'_>,
        _stop: Option<&str>,
        deltas: DeltaSink<'_>,
    ) -> Result<Reply, ProviderError> {
        self.complete(request, deltas).await
    }

    /// As [`complete_greedily`](Self::complete_greedily), for a prefill that is to go on with one of `options`. A
    /// server may enforce that with a grammar, and may tell the probabilities of the first token.
    async fn choose(
        &self,
        request: Request<'_>,
        _options: &[&str],
        deltas: DeltaSink<'_>,
    ) -> Result<Choice, ProviderError> {
        Ok(Choice::new(self.complete_greedily(request, Some("\n"), deltas).await?, Vec::new()))
    }

    /// As [`Provider::warm_up`], for a request that goes to the server as it is.
    async fn read_ahead(&self, _request: Request<'_>) {}

    /// Whether the model goes on from an assistant's message that ends the request.
    fn takes_prefill(&self) -> bool {
        false
    }

    /// Whether `error` says that it does not, after all. The request is then made again without that message.
    fn refuses_prefill(&self, _error: &ProviderError) -> bool {
        false
    }
}

/// What [`SmallModel::choose`] gives.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Choice {
    /// The model's reply.
    pub reply: Reply,
    /// The likeliest first tokens, each with its probability. Empty if the server does not tell.
    pub first_token: Vec<(String, f64)>,
}

impl Choice {
    /// One with all its parts.
    pub fn new(reply: Reply, first_token: Vec<(String, f64)>) -> Self {
        Self { reply, first_token }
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
