//! The protocol's first HTTP transport, which the SDK has dropped and many servers still speak: one event stream
//! carries all that the server says, and its first event names the address to post to.

use std::sync::Arc;

use futures_util::StreamExt;
use futures_util::stream::BoxStream;
use rmcp::model::{ClientJsonRpcMessage, ServerJsonRpcMessage};
use rmcp::service::RoleClient;
use rmcp::transport::Transport;
use rmcp::transport::streamable_http_client::{StreamableHttpClient, StreamableHttpError};
use url::Url;

use crate::failure::Failure;
use crate::http::Headers;

pub(crate) struct EventStream<C> {
    client: C,
    endpoint: Arc<str>,
    headers: Headers,
    /// The data of each event.
    events: BoxStream<'static, String>,
}

impl<C: StreamableHttpClient<Error = reqwest::Error> + Sync> EventStream<C> {
    pub(crate) async fn open(client: C, url: &Url, headers: Headers) -> Result<Self, Failure> {
        let opened = client.get_stream(url.as_str().into(), None, None, None, headers.clone());
        let events = opened.await.map_err(|error| match error {
            StreamableHttpError::ServerDoesNotSupportSse => Failure::refused("It offers no event stream."),
            error => Failure::of_transport(&error),
        })?;
        let events = events.take_while(|event| std::future::ready(event.is_ok()));
        let mut events = events.filter_map(|event| std::future::ready(event.ok().and_then(|event| event.data))).boxed();
        let endpoint = events.next().await.and_then(|endpoint| url.join(endpoint.trim()).ok());
        let endpoint = endpoint.filter(|endpoint| endpoint.origin() == url.origin());
        let endpoint =
            endpoint.ok_or_else(|| Failure::refused("Its event stream names no address on the same site."))?;
        Ok(Self { client, endpoint: endpoint.as_str().into(), headers, events })
    }
}

impl<C: StreamableHttpClient<Error = reqwest::Error> + Sync> Transport<RoleClient> for EventStream<C> {
    type Error = StreamableHttpError<reqwest::Error>;

    fn send(
        &mut self,
        message: ClientJsonRpcMessage,
    ) -> impl Future<Output = Result<(), Self::Error>> + Send + 'static {
        let (client, endpoint, headers) = (self.client.clone(), self.endpoint.clone(), self.headers.clone());
        async move {
            match client.post_message(endpoint, message, None, None, headers).await {
                // The answer comes on the stream, so the body of a successful post means nothing.
                Ok(_) | Err(StreamableHttpError::UnexpectedContentType(_)) => Ok(()),
                Err(error) => Err(error),
            }
        }
    }

    async fn receive(&mut self) -> Option<ServerJsonRpcMessage> {
        loop {
            if let Ok(message) = serde_json::from_str(&self.events.next().await?) {
                return Some(message);
            }
        }
    }

    async fn close(&mut self) -> Result<(), Self::Error> {
        Ok(())
    }
}
