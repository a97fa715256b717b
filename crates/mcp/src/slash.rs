//! `/mcp`: each server's state, tools and last errors, and what can be done about them.

use std::sync::Arc;

use agent_core::text::headline;
use agent_core::{
    Block, Field, FieldKind, Form, Item, Picker, Session, SlashCommand, SlashError, SlashSpec, Suggestion, View,
    async_trait,
};

use crate::server::{Server, State};
use crate::{Mcp, ServerStatus};

const NONE: &str = "There are no MCP servers. Add one with `cxagent mcp add NAME -- COMMAND` or \
     `cxagent mcp add NAME URL`, then start a new session with /new.";
/// Each action as it is typed and as the picker shows it.
const ACTIONS: [(&str, &str); 6] = [
    ("show", "Show details"),
    ("reconnect", "Reconnect"),
    ("login", "Sign in"),
    ("logout", "Sign out"),
    ("enable", "Turn on"),
    ("disable", "Turn off for this session"),
];

pub(crate) struct McpCommand(pub(crate) Mcp);

#[async_trait]
impl SlashCommand for McpCommand {
    fn spec(&self) -> SlashSpec {
        SlashSpec::new("mcp", "[action] [server]", "Show the MCP servers, reconnect one or sign in")
    }

    async fn run(&self, session: &Session, arguments: &str) -> Result<(), SlashError> {
        let servers = self.0.servers();
        if servers.is_empty() {
            session.show(View::text(NONE));
            return Ok(());
        }
        let (word, name) = arguments.split_once(' ').unwrap_or((arguments, ""));
        let (action, name) = match ACTIONS.iter().find(|(typed, _)| *typed == word) {
            _ if arguments == "list" || (arguments.is_empty() && !session.is_attended()) => {
                session.show(View::new("MCP servers", vec![crate::overview(&self.0.reports(None).await?)]));
                return Ok(());
            }
            _ if arguments.is_empty() => {
                let picker = Picker::new("MCP servers", servers.iter().map(|server| item(server)).collect());
                let Some((name, chosen)) = session.pick(picker).await else { return Ok(()) };
                let action = ACTIONS.iter().find(|(_, shown)| Some(*shown) == chosen.as_deref());
                (action.map_or("show", |(typed, _)| typed), name)
            }
            Some((action, _)) if name.is_empty() && servers.len() == 1 => (*action, servers[0].config.name.clone()),
            Some(_) if name.is_empty() => {
                return Err(format!("Name a server, as in /mcp {word} {}.", servers[0].config.name).into());
            }
            Some((action, _)) => (*action, name.trim().to_owned()),
            None => ("show", arguments.to_owned()),
        };
        self.act(session, action, &self.0.server(&name)?).await
    }

    async fn complete(&self, _: &Session, typed: &str) -> Vec<Suggestion> {
        let all: Vec<_> = match typed.split_once(' ') {
            None => ACTIONS.iter().map(|(action, shown)| Suggestion::new(format!("{action} "), *shown)).collect(),
            Some((action, _)) => {
                let suggestion = |server: &Arc<Server>| {
                    Suggestion::new(format!("{action} {}", server.config.name), server.report().state)
                };
                self.0.servers().iter().map(suggestion).collect()
            }
        };
        all.into_iter().filter(|suggestion| suggestion.text.starts_with(typed)).collect()
    }
}

impl McpCommand {
    async fn act(&self, session: &Session, action: &str, server: &Arc<Server>) -> Result<(), SlashError> {
        let name = &server.config.name;
        match action {
            "show" => {
                session.show(View::new(format!("MCP server {name}"), server.report().details));
                return Ok(());
            }
            "disable" => {
                server.stop().await;
                server.withdraw(session);
                session.show(View::text(format!("The MCP server '{name}' is off for this session.")));
                return Ok(());
            }
            "login" => self.sign_in(session, name).await?,
            "logout" => drop(self.0.sign_out(name).await?),
            _ => {}
        }
        session.working(format!("Connecting to {name}"), None);
        server.start(false);
        match server.settled().await {
            _ if action == "logout" => session.show(View::text(format!("You are signed out of '{name}'."))),
            State::Failed(failure) => return Err(server.blame(&failure).into()),
            _ => session.show(View::text(format!("The MCP server '{name}' is ready: {}.", server.report().summary))),
        }
        Ok(())
    }

    async fn sign_in(&self, session: &Session, name: &str) -> Result<(), SlashError> {
        if !session.is_attended() {
            return Err(format!("Signing in needs a person. Run `cxagent mcp login {name}`.").into());
        }
        let sign_in = self.0.sign_in(name).await?;
        let how =
            if sign_in.open_browser() { "Your browser is opening this page:" } else { "Open this page in a browser:" };
        let question = "This closes once you have signed in. If the browser is on another machine, paste the address that it ends on.";
        let form = Form::new(format!("Sign in to {name}"), vec![Field::new(FieldKind::Secret, "Address", question)]);
        let form = form.intro(Block::Text(how.into())).intro(Block::Text(sign_in.page().into()));
        let pasted = async {
            loop {
                let pasted = session.form(form.clone()).await?.concat().concat();
                if !pasted.trim().is_empty() {
                    return Some(pasted);
                }
            }
        };
        Ok(sign_in.finish(pasted).await?)
    }
}

fn item(server: &Server) -> Item {
    let report = server.report();
    let signed_in =
        server.config.remote().is_some_and(|remote| matches!(server.host.tokens.get(&remote.url), Ok(Some(_))));
    let offered: &[&str] = match report.status {
        ServerStatus::Off => &["enable", "show"],
        ServerStatus::NeedsSignIn => &["login", "reconnect", "show", "disable"],
        _ if signed_in => &["reconnect", "show", "logout", "disable"],
        _ => &["reconnect", "show", "disable"],
    };
    let shown = |action: &&str| ACTIONS.iter().find(|(typed, _)| typed == action).map(|(_, shown)| (*shown).to_owned());
    let mut item = Item::new(&report.name, &report.name, headline(&report.summary, 80));
    (item.badge, item.details) = (report.state.into(), report.details);
    item.actions = offered.iter().filter_map(shown).collect();
    item
}
