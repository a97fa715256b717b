//! One server's life: starting in the background, following its lists, dying, and starting again on demand.

use std::convert::Infallible;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use agent_core::text::duration;
use agent_core::{CancellationToken, Level, lock};
use rmcp::service::{ClientLifecycleMode, serve_client_with_lifecycle};
use serde_json::Value;
use tokio::sync::watch;
use tokio::task::JoinHandle;
use tokio::time::{Instant, timeout, timeout_at};

use crate::catalog::Catalog;
use crate::failure::{Failure, Kind};
use crate::http::{self, Running};
use crate::inbox::{Handler, Inbox};
use crate::link::Link;
use crate::log::Log;
use crate::offer::Offer;
use crate::process::Process;
use crate::{Host, ServerConfig, Transport, without_handshake};

/// Between two readings of a list, for a server that announces changes without end.
const RELIST_PAUSE: Duration = Duration::from_millis(100);
const FAREWELL_TIME: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub(crate) enum State {
    Off,
    Starting,
    /// With the number of announced changes that the catalog reflects.
    Ready(Arc<Link>, u64),
    Failed(Failure),
}

pub(crate) struct Server {
    pub(crate) config: ServerConfig,
    /// `mcp__<server>__`, which begins the names of its tools and prompts.
    pub(crate) prefix: String,
    pub(crate) host: Arc<Host>,
    pub(crate) log: Log,
    /// What it had when it was last heard; this outlives a connection.
    pub(crate) catalog: Mutex<Arc<Catalog>>,
    pub(crate) resources: Mutex<Arc<Vec<Value>>>,
    pub(crate) offer: Mutex<Offer>,
    state: watch::Sender<State>,
    life: Mutex<Option<(CancellationToken, JoinHandle<()>)>>,
}

/// What must be cleared away when a connection is over.
#[derive(Default)]
struct OpenConnection {
    process: Option<Process>,
    link: Option<Arc<Link>>,
    running: Option<Running>,
}

impl Server {
    pub(crate) fn new(config: ServerConfig, prefix: String, host: Arc<Host>) -> Arc<Self> {
        Arc::new(Self {
            log: Log::new(config.secrets()),
            config,
            prefix,
            host,
            catalog: Mutex::default(),
            resources: Mutex::default(),
            offer: Mutex::default(),
            state: watch::Sender::new(State::Off),
            life: Mutex::default(),
        })
    }

    pub(crate) fn state(&self) -> State {
        self.state.borrow().clone()
    }

    pub(crate) fn catalog(&self) -> Arc<Catalog> {
        lock(&self.catalog).clone()
    }

    /// Starts it in the background, once what it was before has ended. With `warn`, the user is told of a failure.
    pub(crate) fn start(self: &Arc<Self>, warn: bool) {
        let (server, stop) = (self.clone(), CancellationToken::new());
        let mut life = lock(&self.life);
        let before = life.take();
        before.iter().for_each(|(stop, _)| stop.cancel());
        self.state.send_replace(State::Starting);
        let stopped = stop.clone();
        let task = tokio::spawn(async move {
            if let Some((_, task)) = before {
                let _ = task.await;
            }
            server.live(&stopped, warn).await;
        });
        *life = Some((stop, task));
    }

    pub(crate) async fn stop(&self) {
        self.state.send_replace(State::Off);
        let life = lock(&self.life).take();
        if let Some((stop, task)) = life {
            stop.cancel();
            let _ = task.await;
        }
    }

    /// Waits while it starts, and while a change that it has announced is being read.
    pub(crate) async fn settled(&self) -> State {
        let announced = if let State::Ready(link, _) = self.state() { *link.inbox.changes.borrow() } else { 0 };
        let mut state = self.state.subscribe();
        let current = state.wait_for(|state| !matches!(state, State::Ready(_, read) if *read < announced));
        let _ = timeout(self.config.start_time(), current).await;
        self.started().await
    }

    /// Its connection. One that has failed is started again.
    pub(crate) async fn link(self: &Arc<Self>) -> Result<Arc<Link>, String> {
        if matches!(self.state(), State::Failed(_)) {
            self.start(false);
        }
        match self.started().await {
            State::Ready(link, _) => Ok(link),
            State::Failed(failure) => {
                Err(format!("The MCP server '{}' did not start. {}", self.config.name, failure.text))
            }
            _ => Err(format!("The MCP server '{}' is turned off. The user can turn it on in /mcp.", self.config.name)),
        }
    }

    pub(crate) fn blame(&self, failure: &Failure) -> String {
        format!("The MCP server '{}' failed. {}", self.config.name, failure.text)
    }

    async fn started(&self) -> State {
        let mut state = self.state.subscribe();
        state.wait_for(|state| !matches!(state, State::Starting)).await.map_or(State::Off, |state| state.clone())
    }

    async fn live(self: &Arc<Self>, stop: &CancellationToken, warn: bool) {
        let mut connection = OpenConnection::default();
        let inbox = Inbox::new(&self.config, self.host.clone(), self.log.clone());
        let mut failure = tokio::select! {
            // Once stopped, it must not get to say that it is ready.
            biased;
            () = stop.cancelled() => None,
            failure = self.serve(&inbox, &mut connection) => Some(failure),
            () = inbox.flood.flooded() => None,
        };
        if let Some(flood) = inbox.flood.failure() {
            failure = Some(flood);
        } else if let (Some(Failure { kind: Kind::Lost, .. }), Some(process)) = (&failure, &mut connection.process) {
            failure = process.cause_of_death().await.or(failure);
        }
        let failure = failure.filter(|_| !stop.is_cancelled()).map(|failure| self.with_advice(failure));
        if let (Some(Failure { kind: Kind::Unauthorized(Some(challenge)), .. }), Some(remote)) =
            (&failure, self.config.remote())
        {
            crate::oauth::note_wanted_scopes(remote, &self.host.tokens, challenge).await;
        }
        if let Some(failure) = &failure {
            let was_starting = matches!(self.state.send_replace(State::Failed(failure.clone())), State::Starting);
            if let Some(session) = self.host.session().filter(|_| warn && was_starting) {
                let text = format!("The MCP server '{}' did not start. {}", self.config.name, failure.text);
                session.passing_notice(Level::Warning, text);
            }
        }
        if let Some(link) = &connection.link {
            link.close(failure.unwrap_or_else(|| Failure::lost("It was stopped.")));
        }
        if let Some(mut running) = connection.running {
            let _ = running.close_with_timeout(FAREWELL_TIME).await;
        }
        if let Some(process) = connection.process {
            process.end(connection.link.is_some()).await;
        }
    }

    fn with_advice(&self, mut failure: Failure) -> Failure {
        if let Kind::Unauthorized(_) = failure.kind {
            let name = agent_core::text::shell_quote(&self.config.name);
            failure.text = match self.config.remote().is_some_and(|remote| remote.signs_in()) {
                true => format!("It wants the user to sign in, with /mcp or `cxagent mcp login {name}`."),
                false => "It refused the Authorization header in its config.".into(),
            };
        }
        failure
    }

    /// Connects, and goes on until the connection fails.
    async fn serve(self: &Arc<Self>, inbox: &Arc<Inbox>, connection: &mut OpenConnection) -> Failure {
        self.log.clear();
        let deadline = Instant::now() + self.config.start_time();
        let running = match timeout_at(deadline, self.connect(inbox, &mut connection.process)).await {
            Ok(Ok(running)) => connection.running.insert(running),
            Ok(Err(failure)) => return failure,
            Err(_) => return self.too_slow(),
        };
        let link =
            connection.link.insert(Link::new(running.peer().clone(), inbox.clone(), self.config.longest_silence()));
        let exited = async {
            match &mut connection.process {
                Some(process) => process.exited().await,
                None => std::future::pending().await,
            }
        };
        let listening = async {
            link.listen().await;
            std::future::pending::<Infallible>().await
        };
        tokio::select! {
            failure = link.broken() => failure,
            () = exited => Failure::closed(),
            failure = self.follow_catalog(link, deadline) => failure,
            never = self.follow_resources(link) => match never {},
            never = listening => match never {},
        }
    }

    async fn connect(&self, inbox: &Arc<Inbox>, process: &mut Option<Process>) -> Result<Running, Failure> {
        let local = match self.config.transport.as_ref().map_err(Failure::lost)? {
            Transport::Remote(remote) => return http::connect(remote, &self.host.tokens, inbox).await,
            Transport::Local(local) => local,
            Transport::Relayed(relay) => {
                let transport = inbox.flood.guard(crate::relay::open(relay.clone()));
                return rmcp::serve_client(Handler(inbox.clone()), transport).await.map_err(Failure::from);
            }
        };
        let mut first_refusal = None;
        // Probing for the newer protocol first would cost seconds with each server that ignores the probe.
        for lifecycle in [ClientLifecycleMode::Initialize, without_handshake()] {
            let (started, pipes) = Process::start(local, &self.host.options, &self.log).await?;
            *process = Some(started);
            match serve_client_with_lifecycle(Handler(inbox.clone()), inbox.flood.guard(pipes), lifecycle)
                .await
                .map_err(Failure::from)
            {
                Ok(running) => return Ok(running),
                Err(failure) if failure.kind == Kind::Refused && first_refusal.is_none() => {
                    first_refusal = Some(failure)
                }
                Err(failure) => return Err(first_refusal.unwrap_or(failure)),
            }
        }
        Err(Failure::closed())
    }

    fn too_slow(&self) -> Failure {
        let time = duration(self.config.start_time().as_millis() as u64);
        Failure::refused(format!("It was not ready within {time}. Raise its \"timeoutMs\" if it needs longer."))
    }

    async fn follow_catalog(self: &Arc<Self>, link: &Arc<Link>, deadline: Instant) -> Failure {
        let mut changes = link.inbox.changes.subscribe();
        let mut read = *changes.borrow_and_update();
        match timeout_at(deadline, Catalog::load(link, &self.prefix)).await {
            Ok(Ok(catalog)) => self.publish(catalog),
            Ok(Err(failure)) => return failure,
            Err(_) => return self.too_slow(),
        }
        loop {
            self.state.send_replace(State::Ready(link.clone(), read));
            tokio::time::sleep(RELIST_PAUSE).await;
            let _ = changes.changed().await;
            read = *changes.borrow_and_update();
            match Catalog::load(link, &self.prefix).await {
                Ok(catalog) => self.publish(catalog),
                Err(failure) => self.log.line(&format!("cxagent: the changed tools cannot be read. {}", failure.text)),
            }
        }
    }

    /// They only serve to complete mentions, so nothing waits for them and nobody needs them in a headless run.
    async fn follow_resources(&self, link: &Link) -> Infallible {
        if !link.offers("resources") || self.host.session().is_none_or(|session| !session.is_attended()) {
            return std::future::pending().await;
        }
        loop {
            *lock(&self.resources) = Arc::new(crate::resources::list(link).await.unwrap_or_default());
            tokio::time::sleep(RELIST_PAUSE).await;
            link.inbox.resources_changed.notified().await;
        }
    }
}
