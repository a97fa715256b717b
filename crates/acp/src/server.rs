//! Routing what the editor sends. Nothing here waits, so each session gets its messages in the order they were sent.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use agent_client_protocol::schema::ProtocolVersion;
use agent_client_protocol::v1::schema::{
    AgentCapabilities, CloseSessionRequest, Implementation, InitializeRequest, InitializeResponse, ListSessionsRequest,
    LoadSessionRequest, McpCapabilities, NewSessionRequest, PromptCapabilities, PromptRequest, ResumeSessionRequest,
    SessionCapabilities, SessionCloseCapabilities, SessionConfigOptionValue, SessionId, SessionListCapabilities,
    SessionResumeCapabilities, SetSessionConfigOptionRequest, SetSessionModeRequest,
};
use agent_client_protocol::v1::{ConnectionTo, Dispatch, Responder};
use agent_client_protocol::{Client, Error, ErrorCode, UntypedMessage};
use agent_core::text::headline;
use agent_core::{CancellationToken, lock};
use cxagent_runtime::Options;
use cxagent_sessions::Sessions;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::sync::{mpsc, watch};

use super::editor::{Editor, answer, invalid, not_found, refuse};
use super::opening::{self, Opening};
use super::thread::{Inbox, Message, Request, Thread};

pub(super) struct Server {
    options: Options,
    saved: Sessions,
    /// Known once the editor has introduced itself.
    editor: Mutex<Option<Editor>>,
    threads: Mutex<HashMap<String, Inbox>>,
    pub(super) closing: CancellationToken,
    /// Each task that must end before the program does holds a receiver.
    tasks: watch::Sender<()>,
}

/// What a request comes to.
enum Route {
    Introduce,
    List(ListSessionsRequest),
    Open(Editor, Opening),
    Forward(SessionId, Request),
}

impl Server {
    pub(super) fn new(options: Options, saved: Sessions) -> Self {
        let (closing, tasks) = (CancellationToken::new(), watch::Sender::new(()));
        Self { options, saved, editor: Mutex::default(), threads: Mutex::default(), closing, tasks }
    }

    /// Ends every session with its children.
    pub(super) async fn close(&self) {
        self.closing.cancel();
        self.tasks.closed().await;
    }

    pub(super) fn receive(self: &Arc<Self>, message: Dispatch, line: ConnectionTo<Client>) -> Result<(), Error> {
        match message {
            Dispatch::Response(result, router) => return router.route_with_result(result),
            Dispatch::Notification(UntypedMessage { method, params }) => {
                let inbox = params["sessionId"].as_str().and_then(|id| self.inbox(id));
                if let Some(inbox) = inbox.filter(|_| method == "session/cancel") {
                    let _ = inbox.send(Message::Cancel);
                }
            }
            Dispatch::Request(request, responder) => match self.route(request, line) {
                Ok(Route::Introduce) => answer(responder, introduction()),
                Ok(Route::Open(editor, opening)) => self.open(editor, opening, responder),
                Ok(Route::Forward(id, request)) => self.forward(&id.0, request, responder),
                Ok(Route::List(request)) => {
                    let (saved, task) = (self.saved.clone(), self.tasks.subscribe());
                    tokio::task::spawn_blocking(move || {
                        let _task = task;
                        match opening::list(&saved, request) {
                            Ok(page) => answer(responder, page),
                            Err(error) => refuse(responder, error),
                        }
                    });
                }
                Err(error) => refuse(responder, error),
            },
        }
        Ok(())
    }

    fn route(&self, request: UntypedMessage, line: ConnectionTo<Client>) -> Result<Route, Error> {
        let UntypedMessage { method, params } = request;
        if method == "initialize" {
            let InitializeRequest { client_capabilities, .. } = parse(params)?;
            let has_forms = client_capabilities.elicitation.is_some_and(|offered| offered.form.is_some());
            let reads_files = client_capabilities.fs.read_text_file;
            *lock(&self.editor) = Some(Editor { line, has_forms, reads_files, session: String::new() });
            return Ok(Route::Introduce);
        }
        let editor = lock(&self.editor).clone();
        let editor = editor.ok_or_else(|| Error::new(ErrorCode::INVALID_REQUEST, "Send initialize first."))?;
        Ok(match method.as_str() {
            "session/list" => Route::List(parse(params)?),
            "session/new" => {
                let NewSessionRequest { cwd, mcp_servers, .. } = parse(params)?;
                Route::Open(editor, Opening { id: None, replay: false, folder: cwd, servers: mcp_servers })
            }
            "session/load" => {
                let LoadSessionRequest { session_id, cwd, mcp_servers, .. } = parse(params)?;
                let id = Some(session_id.to_string());
                Route::Open(editor, Opening { id, replay: true, folder: cwd, servers: mcp_servers })
            }
            "session/resume" => {
                let ResumeSessionRequest { session_id, cwd, mcp_servers, .. } = parse(params)?;
                let id = Some(session_id.to_string());
                Route::Open(editor, Opening { id, replay: false, folder: cwd, servers: mcp_servers })
            }
            "session/close" => Route::Forward(parse::<CloseSessionRequest>(params)?.session_id, Request::Close),
            "session/prompt" => {
                let PromptRequest { session_id, prompt, .. } = parse(params)?;
                Route::Forward(session_id, Request::Prompt(prompt))
            }
            "session/set_mode" => {
                let SetSessionModeRequest { session_id, mode_id, .. } = parse(params)?;
                Route::Forward(session_id, Request::SetMode(mode_id.to_string()))
            }
            "session/set_config_option" => {
                let SetSessionConfigOptionRequest { session_id, config_id, value, .. } = parse(params)?;
                let SessionConfigOptionValue::ValueId { value } = value else {
                    return Err(invalid("Give one of the option's values."));
                };
                Route::Forward(session_id, Request::Configure(config_id.to_string(), value.to_string()))
            }
            super::stdio::TOO_LONG => {
                return Err(invalid(format!("This is longer than {} MiB. Attach less.", super::stdio::LONGEST_MIB)));
            }
            other => {
                let unknown = format!("cxagent has no method '{}'.", headline(other, 80));
                return Err(Error::new(ErrorCode::METHOD_NOT_FOUND, unknown));
            }
        })
    }

    fn inbox(&self, id: &str) -> Option<Inbox> {
        lock(&self.threads).get(id).filter(|inbox| !inbox.is_closed()).cloned()
    }

    fn forward(&self, id: &str, request: Request, responder: Responder) {
        match self.inbox(id) {
            Some(inbox) => drop(inbox.send(Message::Request(request, responder))),
            None => refuse(responder, not_found(format!("No session '{}' is open. Load it first.", headline(id, 40)))),
        }
    }

    fn open(self: &Arc<Self>, editor: Editor, opening: Opening, responder: Responder) {
        if let Some(id) = opening.id.as_deref().filter(|id| self.inbox(id).is_some()) {
            return self.forward(id, Request::Reopen { replay: opening.replay }, responder);
        }
        let (inbox, messages) = mpsc::unbounded_channel();
        {
            let mut threads = lock(&self.threads);
            threads.retain(|_, inbox| !inbox.is_closed());
            // What is sent to it while it opens waits.
            threads.extend(opening.id.clone().map(|id| (id, inbox.clone())));
        }
        let (server, task) = (self.clone(), self.tasks.subscribe());
        tokio::spawn(async move {
            let (_task, replay) = (task, opening.replay);
            let (session, connection) = match opening.start(&server.options, &server.saved).await {
                Ok(started) => started,
                Err(error) => return refuse(responder, error),
            };
            lock(&server.threads).insert(session.id(), inbox.clone());
            let editor = Editor { session: session.id(), ..editor };
            if editor.reads_files {
                session.set_editor_buffers(Arc::new(editor.clone()));
            }
            let mut thread = Thread::new(editor, connection, inbox);
            thread.open(replay, responder).await;
            thread.run(messages, &server.closing, &|| session.connect()).await;
        });
    }
}

fn parse<T: DeserializeOwned>(params: Value) -> Result<T, Error> {
    let params = if params.is_null() { json!({}) } else { params };
    serde_json::from_value(params).map_err(|error| invalid(format!("The parameters are wrong: {error}.")))
}

/// Version 1 is the only one spoken, so it is the answer to any that is asked for.
fn introduction() -> InitializeResponse {
    let sessions = SessionCapabilities::new()
        .list(SessionListCapabilities::new())
        .resume(SessionResumeCapabilities::new())
        .close(SessionCloseCapabilities::new());
    let capabilities = AgentCapabilities::new()
        .load_session(true)
        .prompt_capabilities(PromptCapabilities::new().image(true).embedded_context(true))
        .mcp_capabilities(McpCapabilities::new().http(true).sse(true))
        .session_capabilities(sessions);
    InitializeResponse::new(ProtocolVersion::V1)
        .agent_capabilities(capabilities)
        .agent_info(Implementation::new("cxagent", env!("CARGO_PKG_VERSION")))
}
