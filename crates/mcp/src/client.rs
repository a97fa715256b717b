//! The SDK's HTTP client, mended for errors that name no request. The SDK would wait for that request for ever.

use std::sync::Arc;

use reqwest::Client;
use rmcp::model::{ClientJsonRpcMessage, ServerJsonRpcMessage};
use rmcp::transport::common::client_side_sse::BoxedSseResponse;
use rmcp::transport::streamable_http_client::{
    StreamableHttpClient, StreamableHttpError, StreamableHttpPostResponse, StreamableHttpResponseLimits,
};

use crate::LARGEST_MESSAGE;
use crate::http::Headers;

type Result<T> = std::result::Result<T, StreamableHttpError<reqwest::Error>>;

#[derive(Clone)]
pub(crate) struct HttpClient(pub(crate) Client);

impl StreamableHttpClient for HttpClient {
    type Error = reqwest::Error;

    async fn post_message(
        &self,
        uri: Arc<str>,
        message: ClientJsonRpcMessage,
        session: Option<Arc<str>>,
        token: Option<String>,
        headers: Headers,
    ) -> Result<StreamableHttpPostResponse> {
        let mut limits = StreamableHttpResponseLimits::default();
        (limits.max_sse_event_size, limits.max_json_response_size) = (LARGEST_MESSAGE, LARGEST_MESSAGE);
        let in_session = session.is_some();
        let response = self.0.post_message_with_response_limits(uri, message, session, token, headers, limits).await?;
        let StreamableHttpPostResponse::Json(ServerJsonRpcMessage::Error(refusal), _) = &response else {
            return Ok(response);
        };
        // A restarted server should answer 404, but those made from the SDKs' examples answer 400 in these words.
        // Either way it has not run the request, so that may be sent again in a new session.
        let text = &refusal.error.message;
        if in_session && text.to_lowercase().contains("no valid session") {
            return Err(StreamableHttpError::SessionExpired);
        }
        match refusal.id {
            Some(_) => Ok(response),
            None => Err(StreamableHttpError::UnexpectedServerResponse(format!("with an error: {text}").into())),
        }
    }

    async fn delete_session(
        &self,
        uri: Arc<str>,
        session: Arc<str>,
        token: Option<String>,
        headers: Headers,
    ) -> Result<()> {
        self.0.delete_session(uri, session, token, headers).await
    }

    async fn get_stream(
        &self,
        uri: Arc<str>,
        session: Option<Arc<str>>,
        last_event: Option<String>,
        token: Option<String>,
        headers: Headers,
    ) -> Result<BoxedSseResponse> {
        self.0.get_stream_with_max_sse_event_size(uri, session, last_event, token, headers, LARGEST_MESSAGE).await
    }
}
