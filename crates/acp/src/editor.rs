//! Speaking to the editor. A failure to send means that it has gone, which the server learns by itself.

use agent_client_protocol::v1::schema::{SessionNotification, SessionUpdate};
use agent_client_protocol::v1::{ConnectionTo, Responder};
use agent_client_protocol::{Client, Error, ErrorCode, UntypedMessage};
use serde::Serialize;
use serde_json::Value;

/// The editor, as one session reaches it.
#[derive(Clone)]
pub(super) struct Editor {
    pub(super) line: ConnectionTo<Client>,
    /// It can draw a form of several fields.
    pub(super) has_forms: bool,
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
