//! What a server sends of its own accord: progress, news of its lists, log lines and questions for the user.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use agent_core::text::headline;
use agent_core::{CallContext, CancellationToken, lock};
use rmcp::ErrorData;
use rmcp::model::{
    ClientConfig, ClientResult, CustomResult, ErrorCode, Implementation, ProtocolVersion, ServerNotification,
    ServerRequest,
};
use rmcp::service::{NotificationContext, RequestContext, RoleClient, Service};
use serde_json::{Value, json};
use tokio::sync::{Notify, watch};
use tokio::time::Instant;

use crate::flood::FloodGuard;
use crate::log::Log;
use crate::{Host, ServerConfig, elicitation, roots};

/// After this many, the reports of a call's progress are passed on only so often.
const UNTHINNED_PROGRESS: u32 = 1000;
const PROGRESS_INTERVAL: Duration = Duration::from_millis(50);

pub(crate) struct Inbox {
    server: ServerConfig,
    host: Arc<Host>,
    pub(crate) log: Log,
    pub(crate) flood: FloodGuard,
    pub(crate) open: Mutex<Vec<Arc<OpenRequest>>>,
    /// Held while the user is being asked, which is not the server's silence.
    pub(crate) asking: tokio::sync::Mutex<()>,
    /// Counts the announced changes of tools and prompts.
    pub(crate) changes: watch::Sender<u64>,
    pub(crate) resources_changed: Notify,
}

/// A request that awaits its answer.
pub(crate) struct OpenRequest {
    pub(crate) progress_token: Value,
    pub(crate) call: Option<CallContext>,
    pub(crate) sign_of_life: Notify,
    /// How many reports of progress were shown, and when the last was.
    pub(crate) shown_progress: Mutex<(u32, Instant)>,
    pub(crate) over: CancellationToken,
}

impl Inbox {
    pub(crate) fn new(server: &ServerConfig, host: Arc<Host>, log: Log) -> Arc<Self> {
        Arc::new(Self {
            server: server.clone(),
            host,
            log,
            flood: FloodGuard::default(),
            open: Mutex::default(),
            asking: tokio::sync::Mutex::default(),
            changes: watch::Sender::default(),
            resources_changed: Notify::new(),
        })
    }

    /// Answers a request of the server, given as its `method` and `params`. `call` is the call that led to it.
    pub(crate) async fn answer(&self, request: &Value, call: Option<&CallContext>) -> Result<Value, ErrorData> {
        match request["method"].as_str().unwrap_or_default() {
            "ping" => Ok(json!({})),
            "roots/list" => {
                let options = &self.host.options;
                let folder =
                    self.host.session().map_or_else(|| options.folder.clone(), |session| session.agent().folder());
                Ok(roots::list(&self.server, options, folder))
            }
            "elicitation/create" => {
                let agent = call.map(|call| call.agent().clone()).or_else(|| Some(self.host.session()?.agent()));
                let Some(agent) = agent else { return Ok(json!({"action": "cancel"})) };
                let _asking = self.asking.lock().await;
                let answer =
                    elicitation::ask(&agent, &self.host.options.spawner, &self.server.name, &request["params"]).await;
                lock(&self.open).iter().for_each(|open| open.sign_of_life.notify_one());
                Ok(answer)
            }
            other => Err(ErrorData::new(ErrorCode::METHOD_NOT_FOUND, format!("cxagent does not offer {other}"), None)),
        }
    }

    pub(crate) fn hear(&self, notification: &ServerNotification) {
        let notification = json!(notification);
        let params = &notification["params"];
        match notification["method"].as_str().unwrap_or_default() {
            "notifications/progress" => self.progress(params),
            "notifications/tools/list_changed" | "notifications/prompts/list_changed" => {
                self.changes.send_modify(|changes| *changes += 1);
            }
            "notifications/resources/list_changed" => self.resources_changed.notify_one(),
            "notifications/message" if params["level"] != "debug" => {
                let text = params["data"].as_str().map_or_else(|| params["data"].to_string(), String::from);
                self.log.line(&format!("{}: {text}", params["level"].as_str().unwrap_or("log")));
            }
            _ => {}
        }
    }

    fn progress(&self, params: &Value) {
        let open = lock(&self.open).iter().find(|open| open.progress_token == params["progressToken"]).cloned();
        let Some(open) = open else { return };
        open.sign_of_life.notify_one();
        let (shown, last) = *lock(&open.shown_progress);
        if let Some(call) =
            open.call.as_ref().filter(|_| shown < UNTHINNED_PROGRESS || last.elapsed() >= PROGRESS_INTERVAL)
        {
            *lock(&open.shown_progress) = (shown.saturating_add(1), Instant::now());
            let share = params["progress"].as_f64().zip(params["total"].as_f64().filter(|total| *total > 0.0));
            let percent = share.map(|(done, total)| (done / total * 100.0).clamp(0.0, 100.0));
            call.progress(percent, headline(params["message"].as_str().unwrap_or_default(), 200));
        }
    }
}

/// The inbox as the SDK's service.
pub(crate) struct Handler(pub(crate) Arc<Inbox>);

impl Service<RoleClient> for Handler {
    async fn handle_request(
        &self,
        request: ServerRequest,
        context: RequestContext<RoleClient>,
    ) -> Result<ClientResult, ErrorData> {
        let _unanswered = self.0.flood.count_unanswered();
        // The protocol does not say which call a question belongs to; the newest is the likeliest.
        let open = lock(&self.0.open).iter().rfind(|open| open.call.is_some()).cloned();
        let over = open.as_ref().map(|open| open.over.clone()).unwrap_or_default();
        let request = json!(request);
        let answer = tokio::select! {
            biased;
            answer = self.0.answer(&request, open.as_ref().and_then(|open| open.call.as_ref())) => answer?,
            () = over.cancelled() => json!({"action": "cancel"}),
            () = context.ct.cancelled() => json!({"action": "cancel"}),
        };
        Ok(ClientResult::CustomResult(CustomResult::new(answer)))
    }

    async fn handle_notification(
        &self,
        notification: ServerNotification,
        _: NotificationContext<RoleClient>,
    ) -> Result<(), ErrorData> {
        self.0.hear(&notification);
        Ok(())
    }

    fn get_info(&self) -> ClientConfig {
        let mut info = ClientConfig::default();
        info.protocol_version = ProtocolVersion::LATEST_WITH_INITIALIZE;
        info.client_info = Implementation::new("cxagent", env!("CARGO_PKG_VERSION"));
        info.capabilities = serde_json::from_value(json!({"roots": {}})).unwrap_or_default();
        if self.0.host.session().is_some_and(|session| session.is_attended()) {
            info.capabilities.elicitation = serde_json::from_value(json!({"form": {}, "url": {}})).ok();
        }
        info
    }
}
