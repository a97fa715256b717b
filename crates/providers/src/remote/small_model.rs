//! What guided mode needs of a model behind HTTP.

use std::sync::Mutex;

use agent_core::{DeltaSink, ProviderError, Reply, Request, async_trait, lock};
use cxagent_guided::{Choice, SmallModel};

use super::Remote;
use crate::dialect::Steering;
use crate::mentions;

#[async_trait]
impl SmallModel for Remote {
    async fn complete_greedily(
        &self,
        request: Request<'_>,
        stop: Option<&str>,
        deltas: DeltaSink<'_>,
    ) -> Result<Reply, ProviderError> {
        let steering = Steering { stop, ..Steering::default() };
        self.send(request, Some(steering), deltas).await.map_err(|gave_up| gave_up.error)
    }

    async fn choose(
        &self,
        request: Request<'_>,
        options: &[&str],
        deltas: DeltaSink<'_>,
    ) -> Result<Choice, ProviderError> {
        let first_token = Mutex::default();
        let steering = Steering { stop: Some("\n"), options, first_token: Some(&first_token) };
        let reply = self.send(request, Some(steering), deltas).await.map_err(|gave_up| gave_up.error)?;
        Ok(Choice::new(reply, std::mem::take(&mut *lock(&first_token))))
    }

    async fn read_ahead(&self, request: Request<'_>) {
        self.send_ahead(request, Some(Steering::default())).await;
    }

    fn takes_prefill(&self) -> bool {
        self.config.kind.dialect().may_take_prefill && lock(&self.facts).takes_prefill
    }

    fn refuses_prefill(&self, error: &ProviderError) -> bool {
        let (ProviderError::Failed(error) | ProviderError::Unavailable(error)) = error else { return false };
        let refuses = mentions(&error.to_lowercase(), &["prefill", "assistant", "last message", "must alternate"]);
        lock(&self.facts).takes_prefill &= !refuses;
        refuses
    }
}
