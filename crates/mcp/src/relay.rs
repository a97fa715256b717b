//! A server that lives in the program that drives the session, which passes its messages on.

use std::sync::Arc;

use agent_core::async_trait;
use rmcp::service::RoleClient;
use rmcp::transport::async_rw::AsyncRwTransport;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, DuplexStream, ReadHalf, WriteHalf};

use crate::LARGEST_MESSAGE;

/// Carries JSON-RPC messages to a server, and its answers back.
#[async_trait]
pub trait Relay: Send + Sync {
    /// The response to a request. For a notification, anything.
    async fn send(&self, message: Value) -> Result<Value, String>;
}

/// The work behind it ends when the transport is dropped.
pub(crate) fn open(
    relay: Arc<dyn Relay>,
) -> AsyncRwTransport<RoleClient, ReadHalf<DuplexStream>, WriteHalf<DuplexStream>> {
    let (ours, theirs) = tokio::io::duplex(64 << 10);
    let (requests, answers) = tokio::io::split(theirs);
    tokio::spawn(async move {
        let (mut lines, answers) = (BufReader::new(requests).lines(), Arc::new(tokio::sync::Mutex::new(answers)));
        let mut open = tokio::task::JoinSet::new();
        while let Ok(Some(line)) = lines.next_line().await {
            while open.try_join_next().is_some() {}
            let Ok(message) = serde_json::from_str::<Value>(&line) else { continue };
            let (relay, answers) = (relay.clone(), answers.clone());
            let Some(id) = message.get("id").filter(|_| message.get("method").is_some()).cloned() else {
                // A request must not overtake the notification that the handshake is over.
                let _ = relay.send(message).await;
                continue;
            };
            open.spawn(async move {
                let failed = |why| json!({"jsonrpc": "2.0", "id": id, "error": {"code": -32603, "message": why}});
                let answer = relay.send(message).await.unwrap_or_else(failed);
                let _ = answers.lock().await.write_all(format!("{answer}\n").as_bytes()).await;
            });
        }
    });
    let (read, write) = tokio::io::split(ours);
    AsyncRwTransport::new_client(read, write).with_max_line_length(LARGEST_MESSAGE)
}
