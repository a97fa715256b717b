//! Speaking to the editor. A failure to send means that it has gone, which the server learns by itself.

use std::path::Path;
use std::time::Duration;

use agent_client_protocol::v1::schema::{
    ReadTextFileRequest, ReadTextFileResponse, SessionNotification, SessionUpdate,
};
use agent_client_protocol::v1::{ConnectionTo, Responder};
use agent_client_protocol::{Client, Error, ErrorCode, UntypedMessage};
use agent_core::{EditorBuffers, async_trait};
use serde::Serialize;
use serde_json::Value;

/// After this long the file on disk is read.
const READ_TIMEOUT: Duration = Duration::from_secs(10);

/// The editor, as one session reaches it.
#[derive(Clone)]
pub(super) struct Editor {
    pub(super) line: ConnectionTo<Client>,
    /// It can draw a form of several fields.
    pub(super) has_forms: bool,
    /// It can give the text of a file, unsaved changes included.
    pub(super) reads_files: bool,
    pub(super) session: String,
}

impl Editor {
    pub(super) fn update(&self, update: SessionUpdate) {
        let message = UntypedMessage::new("session/update", SessionNotification::new(self.session.clone(), update));
        let _ = message.and_then(|message| self.line.send_notification(message));
    }

    /// Dropping the future withdraws the request.
    pub(super) async fn request(&self, method: &str, params: impl Serialize) -> Result<Value, Error> {
        self.line.send_request(UntypedMessage::new(method, params)?).block_task().await
    }
}

#[async_trait]
impl EditorBuffers for Editor {
    /// Editors refuse a file outside their project, or one that is no text.
    async fn read(&self, path: &Path) -> Option<String> {
        let request = self.request("fs/read_text_file", ReadTextFileRequest::new(self.session.clone(), path));
        let response = tokio::time::timeout(READ_TIMEOUT, request).await.ok()?.ok()?;
        Some(serde_json::from_value::<ReadTextFileResponse>(response).ok()?.content)
    }
}

pub(super) fn answer(responder: Responder, result: impl Serialize) {
    let _ = responder.respond_with_result(serde_json::to_value(result).map_err(Error::from));
}

pub(super) fn refuse(responder: Responder, error: Error) {
    let _ = responder.respond_with_error(error);
}

pub(super) fn invalid(message: impl Into<String>) -> Error {
    Error::new(ErrorCode::INVALID_PARAMS, message)
}

pub(super) fn failed(cause: impl ToString) -> Error {
    Error::new(ErrorCode::INTERNAL_ERROR, cause.to_string())
}

pub(super) fn not_found(message: String) -> Error {
    Error::new(ErrorCode::RESOURCE_NOT_FOUND, message)
}
