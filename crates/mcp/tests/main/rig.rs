//! A session with MCP servers.

use agent_core::{Command, CompletionKind, Event, Scripted};
use cxagent_mcp::{Local, Mcp, Options, ServerConfig, Transport};
use cxagent_os::Spawner;
use cxagent_testkit::mcp::StandIn;

pub(crate) use crate::session::Rig;

pub(crate) fn local(name: &str, server: &StandIn, prelude: &str) -> ServerConfig {
    ServerConfig::new(name, Ok(Transport::Local(Local::new(server.command(prelude)))))
}

impl Rig {
    pub(crate) fn with_servers(model: Scripted, servers: impl IntoIterator<Item = ServerConfig>) -> Self {
        Self::new(model, |builder, work| {
            let mcp = Mcp::new(Options::new(Spawner::default(), work, work.join("../own")));
            servers.into_iter().for_each(|server| mcp.add(server));
            mcp.equip(builder)
        })
    }

    /// Waits until the session has opened, and no server is starting.
    pub(crate) async fn ready(&mut self) {
        self.slash("no-such-command").await;
        self.slash("mcp list").await;
    }

    pub(crate) async fn complete(&mut self, kind: CompletionKind, text: &str) -> Vec<String> {
        self.send(Command::Complete { id: 1, kind, text: text.into() });
        let items = self.until(|event| if let Event::Completions { items, .. } = event { Some(items) } else { None });
        items.await.into_iter().map(|item| item.text).collect()
    }
}
