//! What went wrong with a server, in words for the user and the model.

use std::error::Error;

use agent_core::text::{clip, headline};
use cxagent_net::cause;
use rmcp::service::{ClientInitializeError, ServiceError};
use rmcp::transport::AuthError;
use rmcp::transport::streamable_http_client::StreamableHttpError;

type HttpError = StreamableHttpError<reqwest::Error>;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Failure {
    pub(crate) kind: Kind,
    /// A sentence about the server, which it calls "it".
    pub(crate) text: String,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Kind {
    /// The server answered, and said no.
    Refused,
    /// It wants credentials, with this `WWW-Authenticate` challenge.
    Unauthorized(Option<String>),
    /// There is no answer, and will be none.
    Lost,
}

impl Failure {
    pub(crate) fn refused(text: impl Into<String>) -> Self {
        Self { kind: Kind::Refused, text: text.into() }
    }

    pub(crate) fn lost(text: impl Into<String>) -> Self {
        Self { kind: Kind::Lost, text: text.into() }
    }

    pub(crate) fn closed() -> Self {
        Self::lost("It closed the connection.")
    }

    pub(crate) fn too_large() -> Self {
        Self::refused("Its answer is larger than the limit of 16 MiB. Ask for less.")
    }

    fn unauthorized(challenge: Option<&str>) -> Self {
        Self { kind: Kind::Unauthorized(challenge.map(String::from)), text: "It wants credentials.".into() }
    }

    fn answered(error: &rmcp::ErrorData) -> Self {
        Self::refused(format!("It answered with error {}: {}", error.code.0, clip(&error.message, 4000)))
    }

    pub(crate) fn of_transport(error: &(dyn Error + 'static)) -> Self {
        match error.downcast_ref::<HttpError>() {
            Some(HttpError::AuthRequired(_) | HttpError::InsufficientScope(_)) => {
                Self::unauthorized(error.downcast_ref().and_then(HttpError::auth_challenge))
            }
            Some(HttpError::Auth(AuthError::AuthorizationRequired)) => Self::unauthorized(None),
            Some(HttpError::UnexpectedServerResponse(text)) if text.starts_with("HTTP 401") => Self::unauthorized(None),
            Some(HttpError::UnexpectedServerResponse(text)) => {
                Self::refused(format!("It answered {}", headline(text.trim_end_matches([':', ' ']), 300)))
            }
            Some(HttpError::UnexpectedContentType(_)) => Self::refused("It does not answer as an MCP server does."),
            Some(HttpError::ResponseBodyTooLarge { .. }) => Self::too_large(),
            Some(HttpError::Client(error)) if error.status() == Some(reqwest::StatusCode::UNAUTHORIZED) => {
                Self::unauthorized(None)
            }
            Some(HttpError::Client(error)) => match error.status() {
                Some(status) => Self::refused(format!("It answered HTTP {status}.")),
                None => Self::lost(format!("It cannot be reached: {}.", cause(error))),
            },
            _ => Self::lost(format!("The connection failed: {}.", cause(error))),
        }
    }
}

impl From<ServiceError> for Failure {
    fn from(error: ServiceError) -> Self {
        match error {
            ServiceError::McpError(error) => Self::answered(&error),
            ServiceError::TransportSend(error) => Self::of_transport(&*error.error),
            ServiceError::TransportClosed => Self::closed(),
            ServiceError::ResponseTooLarge { .. } => Self::too_large(),
            ServiceError::Cancelled { .. } => Self::refused("It cancelled the request."),
            other => Self::refused(format!("Its answer cannot be used: {other}.")),
        }
    }
}

impl From<ClientInitializeError> for Failure {
    fn from(error: ClientInitializeError) -> Self {
        match error {
            ClientInitializeError::JsonRpcError(error) => Self::answered(&error),
            ClientInitializeError::TransportError { error, .. } => Self::of_transport(&*error.error),
            ClientInitializeError::ConnectionClosed(_) | ClientInitializeError::Cancelled => Self::closed(),
            other => Self::refused(format!("Its greeting cannot be used: {}.", headline(&other.to_string(), 300))),
        }
    }
}
