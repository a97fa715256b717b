//! `/sandbox`: see it, turn it on or off for the folder, and open its servers to the browser.

use std::collections::BTreeSet;
use std::sync::Arc;

use agent_core::{
    Block, Item, Level, Picker, Session, SlashCommand, SlashError, SlashSpec, Suggestion, View, async_trait,
};

use crate::Policy;
use crate::rule::Subject;
use crate::sandbox::Sandbox;

const ARGUMENTS: &[(&str, &str)] = &[
    ("on", "Run commands in the sandbox, in this folder"),
    ("off", "Run commands with all your rights, and ask first"),
    ("open ", "Let your browser reach a port in the sandbox"),
    ("close ", "Close such a port again"),
];

impl Policy {
    /// It holds for this session even if it cannot be stored.
    pub(super) fn switch_sandbox(&self, session: &Session, is_on: bool) -> Result<(), String> {
        let sandbox = self.sandbox()?;
        if is_on {
            let unusable = |why| format!("The sandbox does not work here: {why}. cxagent doctor says how to fix that.");
            sandbox.turn_on().map_err(unusable)?;
        } else if self.sandbox_is_required {
            return Err(
                "--sandbox, or sandbox.enabled in the config, keeps the sandbox on. Start without it to turn it off."
                    .into(),
            );
        } else {
            self.state().sandbox_is_on = false;
        }
        if let Err(error) = self.stores.sandbox.update(&self.project(), |_| is_on) {
            session.passing_notice(Level::Warning, format!("This holds for this session only. {error}"));
        }
        let is_sandboxed = self.state().is_sandboxed();
        session.set_badge("sandbox", is_sandboxed);
        self.show_warnings(session);
        Ok(())
    }

    fn sandbox(&self) -> Result<&Sandbox, String> {
        let off =
            "The sandbox is turned off by \"enabled\": false under \"sandbox\" in the config. Remove that to use it.";
        self.sandbox.as_deref().ok_or_else(|| off.into())
    }
}

pub(super) struct SandboxCommand(pub(super) Arc<Policy>);

#[async_trait]
impl SlashCommand for SandboxCommand {
    fn spec(&self) -> SlashSpec {
        SlashSpec::new("sandbox", "[on|off|open PORT|close PORT]", "See and change how commands are confined")
    }

    fn gives_way(&self) -> bool {
        true
    }

    async fn run(&self, session: &Session, arguments: &str) -> Result<(), SlashError> {
        if !arguments.is_empty() {
            return self.obey(session, arguments).await;
        }
        let items = self.items()?;
        if !session.is_attended() {
            let rows = items.into_iter().map(|item| vec![item.label, item.badge, item.description]).collect();
            session.show(View::new("Sandbox", vec![Block::Table { header: Vec::new(), rows }]));
            return Ok(());
        }
        // An item that can be changed has the arguments for that as its id.
        match session.pick(Picker::new("Sandbox", items)).await {
            Some((arguments, Some(_))) => self.obey(session, &arguments).await,
            _ => Ok(()),
        }
    }

    async fn complete(&self, _session: &Session, arguments: &str) -> Vec<Suggestion> {
        let fitting = ARGUMENTS.iter().filter(|(word, _)| word.starts_with(arguments));
        fitting.map(|(word, what)| Suggestion::new(*word, *what)).collect()
    }
}

impl SandboxCommand {
    async fn obey(&self, session: &Session, arguments: &str) -> Result<(), SlashError> {
        let (policy, sandbox) = (&self.0, self.0.sandbox()?);
        let words: Vec<_> = arguments.split_whitespace().collect();
        let port = words.get(1).and_then(|word| word.rsplit(':').next()?.trim_end_matches('/').parse().ok());
        let folder = policy.project();
        let text = match (&words[..], port.filter(|port| *port > 0)) {
            (["on"], _) => {
                policy.switch_sandbox(session, true)?;
                format!("Commands in {} now run in the sandbox.", folder.display())
            }
            (["off"], _) => {
                policy.switch_sandbox(session, false)?;
                format!("Commands in {} now run with all your rights, and ask first.", folder.display())
            }
            (["open", _], Some(port)) if sandbox.config.network || !sandbox.was_on() => {
                format!("Commands use this machine's network, so http://localhost:{port} works already.")
            }
            (["open", _], Some(port)) => {
                let outside = sandbox.servers.open(port, sandbox.kernel()?, session).await?;
                let waiting =
                    if sandbox.listening_ports().contains(&port) { "" } else { " Nothing listens there yet." };
                format!("http://localhost:{outside} now leads to port {port} in the sandbox.{waiting}")
            }
            (["close", _], Some(port)) if sandbox.servers.close(port) => format!("Port {port} is closed."),
            (["close", _], Some(port)) => {
                return Err(format!("Port {port} is not open. /sandbox lists those that are.").into());
            }
            _ => return Err("Use /sandbox alone, or with on, off, open PORT or close PORT.".into()),
        };
        session.show(View::text(text));
        Ok(())
    }

    fn items(&self) -> Result<Vec<Item>, String> {
        let sandbox = self.0.sandbox()?;
        let row = |id: &str, label: &str, badge: &str, description: &str, action: Option<&str>| {
            let mut item = Item::new(id, label, description);
            item.badge = badge.into();
            item.actions.extend(action.map(String::from));
            item
        };
        let mut items = vec![match sandbox.kernel() {
            Err(why) => row("state", "Sandbox", "unavailable", &format!("{why}; see cxagent doctor"), None),
            Ok(_) if self.0.sandbox_is_required => row("state", "Sandbox", "on", "by --sandbox or the config", None),
            Ok(_) if self.0.is_sandbox_on() => row("off", "Sandbox", "on", "for this folder", Some("Turn it off")),
            Ok(_) => row("on", "Sandbox", "off", "commands ask, and run with all your rights", Some("Turn it on")),
        }];
        let more = sandbox.config.writable.iter().map(|path| format!(", {}", path.display())).collect::<String>();
        items.push(row(
            "writes",
            "Writes",
            "",
            &format!("this folder, a private /tmp, private package caches{more}"),
            None,
        ));
        let rules = self.0.state().rules.clone();
        let hosts = rules.allow.iter().filter(|rule| matches!(rule.subject, Subject::Connect(_)));
        let hosts: Vec<_> = hosts.map(ToString::to_string).collect();
        items.push(match &sandbox.config {
            config if config.network => row("network", "Network", "all", "sandbox.network is true", None),
            config if !config.has_proxy() => row("network", "Network", "none", "sandbox.network is false", None),
            _ if hosts.is_empty() => row("network", "Network", "by host", "each new host asks", None),
            _ => row("network", "Network", "by host", &format!("{}; others ask", hosts.join(", ")), None),
        });
        let opened = sandbox.servers.opened();
        let ports: BTreeSet<_> = sandbox.listening_ports().into_iter().chain(opened.keys().copied()).collect();
        items.extend(ports.into_iter().map(|port| {
            let label = format!("Port {port}");
            match opened.get(&port) {
                Some(outside) => row(
                    &format!("close {port}"),
                    &label,
                    "open",
                    &format!("http://localhost:{outside}"),
                    Some("Close it"),
                ),
                None => row(
                    &format!("open {port}"),
                    &label,
                    "closed",
                    "only sandboxed commands reach it",
                    Some("Open it to this machine"),
                ),
            }
        }));
        Ok(items)
    }
}
