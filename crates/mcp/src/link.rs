//! Requests over one connection. They are plain JSON here, so that one odd tool or result spoils no other, and so
//! that the SDK's types stay out of the rest.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use agent_core::text::duration;
use agent_core::{CallContext, CancellationToken, lock};
use rmcp::model::{ClientRequest, SubscriptionFilter};
use rmcp::service::{Peer, PeerRequestOptions, RequestHandle, RoleClient, ServiceError};
use serde_json::{Map, Value, json};
use tokio::sync::{Notify, watch};

use crate::failure::Failure;
use crate::inbox::{Inbox, OpenRequest};

const MOST_PAGES: usize = 1000;
const MOST_ITEMS: usize = 5000;
const MOST_LIST_BYTES: usize = 64 << 20;
const MOST_QUESTIONS_IN_A_ROUND: usize = 100;
/// How often a server may answer one request by asking for more.
const MOST_ROUNDS: usize = 16;

pub(crate) struct Link {
    peer: Peer<RoleClient>,
    pub(crate) inbox: Arc<Inbox>,
    /// The server's capabilities, name and instructions.
    pub(crate) greeting: Value,
    longest_silence: Duration,
    /// Set by a request that found the connection broken.
    fault: watch::Sender<Option<Failure>>,
    /// Set once the server's state says that this connection is over.
    end: watch::Sender<Option<Failure>>,
}

/// Tells the server when nobody waits for a request any more.
struct Waiting<'a> {
    inbox: &'a Inbox,
    open: Arc<OpenRequest>,
    unanswered: Option<RequestHandle<RoleClient>>,
}

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        self.open.over.cancel();
        lock(&self.inbox.open).retain(|open| !Arc::ptr_eq(open, &self.open));
        if let (Some(request), Ok(runtime)) = (self.unanswered.take(), tokio::runtime::Handle::try_current()) {
            runtime.spawn(request.cancel(Some("The client stopped waiting.".into())));
        }
    }
}

impl Link {
    pub(crate) fn new(peer: Peer<RoleClient>, inbox: Arc<Inbox>, longest_silence: Duration) -> Arc<Self> {
        let greeting = json!(peer.peer_info().as_deref());
        let (fault, end) = (watch::Sender::default(), watch::Sender::default());
        Arc::new(Self { peer, inbox, greeting, longest_silence, fault, end })
    }

    pub(crate) fn offers(&self, capability: &str) -> bool {
        !self.greeting["capabilities"][capability].is_null()
    }

    /// Resolves when a request has found the connection broken.
    pub(crate) async fn broken(&self) -> Failure {
        when_set(&self.fault).await
    }

    /// Fails every open and later request.
    pub(crate) fn close(&self, failure: Failure) {
        self.end.send_replace(Some(failure));
    }

    /// Sends a request, and is never repeated after a failure. `call` gets its progress and its questions.
    pub(crate) async fn request(
        &self,
        method: &str,
        mut params: Value,
        call: Option<&CallContext>,
    ) -> Result<Value, Failure> {
        for _ in 0..MOST_ROUNDS {
            let result = self.exchange(method, &params, call).await?;
            if result["resultType"] != "input_required" {
                return Ok(result);
            }
            if result["inputRequests"].as_object().is_some_and(|questions| questions.len() > MOST_QUESTIONS_IN_A_ROUND)
            {
                return Err(Failure::refused("It asked more than 100 questions at once."));
            }
            let mut answers = Map::new();
            for (key, question) in result["inputRequests"].as_object().into_iter().flatten() {
                let answer = self.inbox.answer(question, call).await;
                answers.insert(key.clone(), answer.map_err(|error| Failure::refused(format!("{}.", error.message)))?);
            }
            params["inputResponses"] = if answers.is_empty() { Value::Null } else { answers.into() };
            params["requestState"] = result["requestState"].clone();
            params.as_object_mut().into_iter().for_each(|fields| fields.retain(|_, value| !value.is_null()));
        }
        Err(Failure::refused("It kept asking for more input."))
    }

    /// Every item of a paged list, each once by its `key`.
    pub(crate) async fn list(&self, method: &str, field: &str, key: &str) -> Result<Vec<Value>, Failure> {
        let (mut items, mut keys, mut cursors) = (Vec::new(), HashSet::new(), HashSet::new());
        let mut params = json!({});
        let mut bytes = 0;
        loop {
            let page = self.request(method, params, None).await?;
            bytes += page.to_string().len();
            let is_new = |item: &&Value| item[key].as_str().is_some_and(|key| keys.insert(key.to_owned()));
            items.extend(page[field].as_array().into_iter().flatten().filter(is_new).cloned());
            let cursor = page["nextCursor"].as_str().filter(|cursor| !cursor.is_empty());
            let repeated = cursor.is_some_and(|cursor| !cursors.insert(cursor.to_owned()));
            if repeated || cursors.len() >= MOST_PAGES || items.len() > MOST_ITEMS || bytes > MOST_LIST_BYTES {
                items.truncate(MOST_ITEMS);
                self.inbox.log.line(&format!("cxagent: {method} does not end; {} are used.", items.len()));
                return Ok(items);
            }
            let Some(cursor) = cursor else { return Ok(items) };
            params = json!({"cursor": cursor});
        }
    }

    /// A server without the `initialize` handshake announces changes only to a client that listens for them.
    pub(crate) async fn listen(&self) {
        if self.peer.peer_info().is_none_or(|info| info.protocol_version.has_initialize()) {
            return;
        }
        let filter = SubscriptionFilter::builder().tools_list_changed().prompts_list_changed().resources_list_changed();
        if let Ok(mut subscription) = self.peer.listen(filter.build()).await {
            while let Ok(Some(notification)) = subscription.next().await {
                self.inbox.hear(&notification);
            }
        }
    }

    async fn exchange(&self, method: &str, params: &Value, call: Option<&CallContext>) -> Result<Value, Failure> {
        let request: ClientRequest = serde_json::from_value(json!({"method": method, "params": params}))
            .map_err(|error| Failure::refused(format!("The request cannot be written: {error}.")))?;
        let result = tokio::select! {
            biased;
            result = self.round_trip(request, call) => result,
            failure = when_set(&self.end) => return Err(failure),
        };
        match result {
            Ok(result) => Ok(result),
            Err(ServiceError::Timeout { timeout }) => Err(Failure::refused(format!(
                "It gave no answer for {}, so the request was cancelled. Its \"timeoutMs\" sets this limit.",
                duration(timeout.as_millis() as u64)
            ))),
            Err(error @ (ServiceError::TransportClosed | ServiceError::TransportSend(_))) => {
                self.fault.send_replace(Some(error.into()));
                // That one knows how the process exited, and comes when a new request would start it again.
                Err(when_set(&self.end).await)
            }
            Err(error) => Err(error.into()),
        }
    }

    async fn round_trip(&self, request: ClientRequest, call: Option<&CallContext>) -> Result<Value, ServiceError> {
        let handle = self.peer.send_cancellable_request(request, PeerRequestOptions::no_options()).await?;
        let open = Arc::new(OpenRequest {
            progress_token: json!(handle.progress_token),
            call: call.cloned(),
            sign_of_life: Notify::new(),
            shown_progress: Mutex::new((0, tokio::time::Instant::now())),
            over: CancellationToken::new(),
        });
        lock(&self.inbox.open).push(open.clone());
        let mut waiting = Waiting { inbox: &self.inbox, open: open.clone(), unanswered: None };
        let handle = waiting.unanswered.insert(handle);
        let answer = loop {
            tokio::select! {
                biased;
                answer = &mut handle.rx => break answer,
                () = open.sign_of_life.notified() => {}
                () = tokio::time::sleep(self.longest_silence) => if self.inbox.asking.try_lock().is_ok() {
                    return Err(ServiceError::Timeout { timeout: self.longest_silence });
                },
            }
        };
        waiting.unanswered = None;
        answer.unwrap_or(Err(ServiceError::TransportClosed)).map(|result| json!(result))
    }
}

async fn when_set(slot: &watch::Sender<Option<Failure>>) -> Failure {
    let mut slot = slot.subscribe();
    slot.wait_for(Option::is_some).await.ok().and_then(|failure| failure.clone()).unwrap_or_else(Failure::closed)
}
