//! The ways between the sandbox's own network and the machine's: out through a proxy, which the gate decides about host
//! by host, and in to the servers that the user has opened.

mod proxy;
mod request;
mod servers;

use std::collections::HashMap;
use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::process::Command;
use std::sync::{Arc, Mutex};

use agent_core::{
    Agent, Authority, CallContext, CancellationToken, Effect, HostConnection, Intent, Session, Tool, ToolError,
    ToolKind, ToolOutput, ToolSpec, async_trait, lock,
};
use serde_json::{Value, json};
use tokio::net::TcpSocket;
use tokio::runtime::Handle;
use url::Url;

use crate::policy::State;
use crate::sandbox::Kernel;
use crate::verdict::{Finding, judge_connection};
pub(crate) use servers::Servers;

/// A command can try any number of hosts, and nobody should have to answer for them all.
const MOST_REFUSALS: usize = 20;

/// Gives the user's own proxy for a URL, with its `Proxy-Authorization`, or `None` if there is none.
pub type UpstreamProxy = Arc<dyn Fn(&Url) -> Option<(Url, Option<String>)> + Send + Sync>;

/// Says whether a port of this machine is one on which cxagent itself takes commands.
pub type ClosedPorts = Arc<dyn Fn(u16) -> bool + Send + Sync>;

pub(crate) struct Network {
    state: Arc<Mutex<State>>,
    upstream: Option<UpstreamProxy>,
    /// Who is asked, while the session is open.
    asker: Mutex<Option<(Agent, Handle)>>,
    /// The proxy's, inside the sandbox.
    address: Mutex<Option<SocketAddr>>,
    answers: Mutex<Answers>,
    /// A program opens many connections to one host at once, and one question does for all.
    asking: tokio::sync::Mutex<()>,
}

#[derive(Default)]
struct Answers {
    /// By what the question was about. A yes lasts until the next command, and a no until the next turn.
    given: HashMap<String, Result<(), String>>,
    /// What the model has not been told yet.
    news: Vec<String>,
    withdraw: CancellationToken,
}

impl Network {
    pub(crate) fn new(state: Arc<Mutex<State>>, upstream: Option<UpstreamProxy>) -> Self {
        let (asker, address, answers, asking) = Default::default();
        Self { state, upstream, asker, address, answers, asking }
    }

    pub(crate) fn open(&self, session: &Session) {
        *lock(&self.asker) = Some((session.agent(), Handle::current()));
    }

    pub(crate) fn close(&self) {
        *lock(&self.asker) = None;
    }

    /// Points `command` at the proxy, which starts when it is first needed. Without a session there is none.
    pub(crate) fn connect(self: &Arc<Self>, command: &mut Command, kernel: &Kernel) -> io::Result<()> {
        let Some((agent, runtime)) = lock(&self.asker).clone() else { return Ok(()) };
        let mut known = lock(&self.address);
        let address = match *known {
            Some(address) => address,
            None => {
                let _entered = runtime.enter();
                let socket = TcpSocket::from_std_stream(kernel.socket(false)?);
                socket.bind((Ipv4Addr::LOCALHOST, 0).into())?;
                let listener = socket.listen(1024)?;
                let address = *known.insert(listener.local_addr()?);
                let network = self.clone();
                let serving = proxy::accept_all(listener, move |client| proxy::serve(network.clone(), client));
                runtime.spawn(agent.session().closing().run_until_cancelled_owned(serving));
                address
            }
        };
        let proxy = format!("http://{address}");
        for (name, value) in [
            ("http_proxy", &*proxy),
            ("https_proxy", &proxy),
            ("all_proxy", &proxy),
            ("no_proxy", "localhost,127.0.0.1,::1,0.0.0.0"),
            // These go before the user's own proxy in a config file, which is out of reach.
            ("npm_config_proxy", &proxy),
            ("npm_config_https_proxy", &proxy),
            ("cargo_http_proxy", &proxy),
        ] {
            command.env(name, value).env(name.to_uppercase(), value);
        }
        command.env("NODE_USE_ENV_PROXY", "1");
        Ok(())
    }

    pub(crate) fn proxy_port(&self) -> Option<u16> {
        lock(&self.address).map(|address| address.port())
    }

    pub(crate) fn begin_command(&self) {
        lock(&self.answers).given.retain(|_, answer| answer.is_err());
    }

    /// Waits for the answer to an open question, as a command's own question would hold up the turn. Gives what the
    /// model should know of its command's connections.
    pub(crate) async fn end_command(&self, call: &CallContext) -> Vec<String> {
        let was_waiting = self.asking.try_lock().is_err();
        let _answered = call.cancellation().run_until_cancelled(self.asking.lock()).await;
        let mut news = std::mem::take(&mut lock(&self.answers).news);
        if was_waiting && news.is_empty() && !call.cancellation().is_cancelled() {
            news.push("The user allowed a connection only after the command had gone on without it. If it failed for that, run it again.".into());
        }
        news
    }

    pub(crate) fn end_turn(&self) {
        std::mem::take(&mut *lock(&self.answers)).withdraw.cancel();
    }

    fn is_closed(&self, port: u16) -> bool {
        let closed = lock(&self.state).closed_ports.clone();
        closed.is_some_and(|is_closed| is_closed(port))
    }

    fn is_allowed_by_rule(&self, connection: &HostConnection) -> bool {
        let rules = lock(&self.state).rules.clone();
        matches!(judge_connection(&rules, connection), Finding::Pass(..))
    }

    fn passes_wherever_it_leads(&self, connection: &HostConnection) -> bool {
        let mut anywhere = connection.clone();
        anywhere.private_address = Some(Ipv4Addr::UNSPECIFIED.into());
        self.is_allowed_by_rule(&anywhere)
    }

    /// The error is for the command.
    async fn permit(&self, connection: &HostConnection) -> Result<(), String> {
        let subject = connection.to_string();
        let known = || {
            let given = lock(&self.answers).given.get(&subject).cloned();
            if self.is_allowed_by_rule(connection) { Some(Ok(())) } else { given }
        };
        if let Some(answer) = known() {
            return answer;
        }
        let withdraw = lock(&self.answers).withdraw.clone();
        let _one_at_a_time = self.asking.lock().await;
        if let Some(answer) = known() {
            return answer;
        }
        let refused = format!("The connection to {subject} was refused");
        let Some((agent, _)) = lock(&self.asker).clone() else { return Err(refused) };
        if lock(&self.answers).given.values().filter(|answer| answer.is_err()).count() >= MOST_REFUSALS {
            return Err(format!("{refused}, as {MOST_REFUSALS} others were in this turn."));
        }
        let arguments = json!({"host": connection.host, "port": connection.port});
        let asked = agent.run_private_tool(Arc::new(Connect(connection.clone())), arguments, Authority::Model);
        let Some(output) = withdraw.run_until_cancelled(asked).await else {
            return Err(format!("{refused}: the turn ended before the user answered."));
        };
        let answer = if output.failed { Err(format!("{refused}. {}", output.text.replace('\n', " "))) } else { Ok(()) };
        let mut answers = lock(&self.answers);
        answers.news.extend(answer.clone().err());
        answers.given.insert(subject, answer.clone());
        answer
    }
}

/// A connection as a call, which so gets a row, a question and a place among the denials.
struct Connect(HostConnection);

#[async_trait]
impl Tool for Connect {
    fn spec(&self) -> ToolSpec {
        let schema = json!({"type": "object", "properties": {"host": {"type": "string"}, "port": {"type": "integer"}}});
        ToolSpec::new("connect", "", schema).kind(ToolKind::Fetch)
    }

    async fn intent(&self, _: &Value, _: &CallContext) -> Result<Intent, ToolError> {
        Ok(Intent::new("Connection", self.0.to_string()).effect(Effect::Connect(self.0.clone())))
    }

    async fn run(&self, _: Value, _: &CallContext) -> Result<ToolOutput, ToolError> {
        Ok(ToolOutput::new("Allowed.").summary("allowed"))
    }
}
