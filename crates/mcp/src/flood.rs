//! Keeps a server from flooding us. The SDK starts a task for each message and queues each answer, with no bound.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use agent_core::CancellationToken;
use rmcp::model::{ClientJsonRpcMessage, JsonRpcMessage, ServerJsonRpcMessage};
use rmcp::service::RoleClient;
use rmcp::transport::Transport;
use tokio::time::Instant;

use crate::failure::Failure;

const MOST_REQUESTS: usize = 1000;
const PERIOD: Duration = Duration::from_secs(10);
const MOST_UNANSWERED: usize = 100;

/// What one connection's server has asked of us. Clones share it.
#[derive(Clone, Default)]
pub(crate) struct FloodGuard {
    unanswered: Arc<AtomicUsize>,
    flooded: CancellationToken,
}

/// A request that is being answered, or an answer that the server has not taken yet.
pub(crate) struct Unanswered(Arc<AtomicUsize>);

impl Drop for Unanswered {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Ordering::Relaxed);
    }
}

impl FloodGuard {
    pub(crate) fn guard<T>(&self, transport: T) -> Guarded<T> {
        Guarded { transport, guard: self.clone(), period_began: Instant::now(), requests: 0 }
    }

    pub(crate) fn count_unanswered(&self) -> Unanswered {
        self.unanswered.fetch_add(1, Ordering::Relaxed);
        Unanswered(self.unanswered.clone())
    }

    /// Resolves when the server has passed a limit.
    pub(crate) async fn flooded(&self) {
        self.flooded.cancelled().await;
    }

    /// Why the connection was ended, if this ended it.
    pub(crate) fn failure(&self) -> Option<Failure> {
        let why = "It flooded cxagent with requests (over 1,000 in ten seconds, or over 100 unanswered), and was \
                   disconnected. Report this to its author.";
        self.flooded.is_cancelled().then(|| Failure::lost(why))
    }
}

/// A transport that ends when its server passes a limit.
pub(crate) struct Guarded<T> {
    transport: T,
    guard: FloodGuard,
    period_began: Instant,
    requests: usize,
}

impl<T: Transport<RoleClient>> Transport<RoleClient> for Guarded<T> {
    type Error = T::Error;

    fn send(&mut self, message: ClientJsonRpcMessage) -> impl Future<Output = Result<(), T::Error>> + Send + 'static {
        let is_an_answer = matches!(message, JsonRpcMessage::Response(_) | JsonRpcMessage::Error(_));
        let unanswered = is_an_answer.then(|| self.guard.count_unanswered());
        let sending = self.transport.send(message);
        async move {
            let sent = sending.await;
            drop(unanswered);
            sent
        }
    }

    async fn receive(&mut self) -> Option<ServerJsonRpcMessage> {
        // The tasks for the last message get to run first, and so does the session, which shares this thread.
        tokio::task::yield_now().await;
        let message = self.transport.receive().await?;
        if matches!(message, JsonRpcMessage::Request(_)) {
            if self.period_began.elapsed() >= PERIOD {
                self.period_began = Instant::now();
                self.requests = 0;
            }
            self.requests += 1;
            if self.requests > MOST_REQUESTS || self.guard.unanswered.load(Ordering::Relaxed) >= MOST_UNANSWERED {
                self.guard.flooded.cancel();
                return None;
            }
        }
        Some(message)
    }

    async fn close(&mut self) -> Result<(), T::Error> {
        self.transport.close().await
    }
}
