//! The servers' part in a session's life.

use std::sync::atomic::Ordering;
use std::time::Duration;

use agent_core::{Agent, Extension, Flow, Input, Note, Session, Suggestion, async_trait, lock};
use futures_util::future::join_all;
use tokio::time::Instant;

use crate::{Mcp, resources};

/// How long after the session's start its first request waits for servers. A quick one then has its tools offered
/// directly, which a small model handles best; a slow one costs no more than this.
const HEAD_START: Duration = Duration::from_secs(2);
const HEADING: &str = "MCP servers. Their tools are named mcp__SERVER__TOOL; find_tools finds those not in your list.";

#[async_trait]
impl Extension for Mcp {
    async fn opened(&self, session: &Session) {
        *lock(&self.host.session) = Some((session.clone(), Instant::now()));
        self.servers().iter().filter(|server| server.config.enabled).for_each(|server| server.start(true));
    }

    async fn closing(&self, _: &Session) {
        self.close().await;
    }

    fn instructions(&self, agent: &Agent) -> Option<String> {
        let lines: Vec<_> = self.servers().iter().filter_map(|server| server.prompt_line(agent)).collect();
        (!lines.is_empty()).then(|| format!("{HEADING}\n{}", lines.join("\n")))
    }

    async fn before_turn(&self, agent: &Agent) {
        let opened_at = lock(&self.host.session).as_ref().map(|(_, at)| *at);
        let Some(opened_at) = opened_at.filter(|_| !self.host.begun.load(Ordering::SeqCst)) else { return };
        let servers = self.servers();
        let _ = tokio::time::timeout_at(opened_at + HEAD_START, join_all(servers.iter().map(|it| it.settled()))).await;
        servers.iter().for_each(|server| server.fix_offer(agent.session()));
        self.host.begun.store(true, Ordering::SeqCst);
    }

    async fn before_input(&self, agent: &Agent, input: &mut Input) -> Flow {
        // A worker's brief is the model's text, whose reads must pass the gate.
        if agent.worker().is_none() && input.text.contains('@') {
            resources::attach(&self.servers(), agent, input).await;
        }
        Flow::Proceed
    }

    async fn await_tools(&self, name: Option<&str>) {
        let servers = self.servers();
        let Some(name) = name else {
            join_all(servers.iter().map(|server| server.settled())).await;
            return;
        };
        let Some(server) = servers.iter().find(|server| name.starts_with(&server.prefix)) else { return };
        match (server.link().await, self.host.session()) {
            (Ok(_), _) => drop(server.settled().await),
            (Err(why), Some(session)) if session.is_busy() => session.agent().note(Note::new(why)),
            (Err(_), _) => {}
        }
    }

    async fn mentions(&self, _: &Session, query: &str) -> Vec<Suggestion> {
        resources::suggest(&self.servers(), query)
    }
}
