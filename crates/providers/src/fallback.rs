//! Carries a turn to another model when the service of the first is down or its quota is spent.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use agent_core::text::headline;
use agent_core::{Delta, DeltaSink, ModelInfo, Provider, ProviderError, Reply, Request, async_trait};

/// `first`, until it is [unavailable](ProviderError::Unavailable); then `second` for the rest of the turn.
/// It keeps the name of `first`, so that a resumed session goes back to that.
pub fn with_fallback(first: Arc<dyn Provider>, second: Arc<dyn Provider>) -> Arc<dyn Provider> {
    Arc::new(Fallback { first, second, has_fallen_back: AtomicBool::new(false) })
}

struct Fallback {
    first: Arc<dyn Provider>,
    second: Arc<dyn Provider>,
    has_fallen_back: AtomicBool,
}

#[async_trait]
impl Provider for Fallback {
    fn info(&self) -> ModelInfo {
        let first = self.first.info();
        if !self.has_fallen_back.load(Ordering::SeqCst) {
            return first;
        }
        let mut info = self.second.info();
        (info.name, info.thinking) = (first.name, first.thinking);
        info
    }

    async fn prepare(&self) {
        self.has_fallen_back.store(false, Ordering::SeqCst);
        self.first.prepare().await;
    }

    async fn warm_up(&self, request: Request<'_>) {
        self.first.warm_up(request).await;
    }

    async fn complete(&self, request: Request<'_>, deltas: DeltaSink<'_>) -> Result<Reply, ProviderError> {
        if self.has_fallen_back.load(Ordering::SeqCst) {
            return self.second.complete(request, deltas).await;
        }
        let why = match self.first.complete(request, deltas).await {
            Err(ProviderError::Unavailable(why)) if !request.is_idle_work => why,
            result => return result,
        };
        let (first, second, reason) = (self.first.info().name, self.second.info().name, headline(&why, 300));
        // This voids whatever the first has streamed.
        deltas(Delta::Retry { attempt: 1, of: 1, wait: Duration::ZERO, reason: format!("Changing to {second}.") });
        deltas(Delta::Warning(format!("{first} is unavailable, so this turn goes on with {second}. {reason}")));
        self.second.prepare().await;
        self.has_fallen_back.store(true, Ordering::SeqCst);
        self.second.complete(request, deltas).await
    }
}
