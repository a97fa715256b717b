//! `/import`: go on here with a conversation from another agent.

use std::sync::Arc;

use agent_core::text::headline;
use agent_core::{Block, Item, Picker, Session, SlashCommand, SlashError, SlashSpec, View, async_trait};

use super::{Switch, go_to};
use crate::import::Foreign;
use crate::{OtherAgents, Sessions, blocking};

const NONE: &str = "Claude Code, Codex and the .NET cxagent have no sessions of this folder.";

pub(super) struct ImportCommand {
    pub(super) sessions: Sessions,
    pub(super) others: OtherAgents,
    pub(super) switch: Arc<dyn Switch>,
}

#[async_trait]
impl SlashCommand for ImportCommand {
    fn spec(&self) -> SlashSpec {
        SlashSpec::new("import", "[id]", "Continue a session from Claude Code, Codex or the .NET cxagent")
    }

    fn gives_way(&self) -> bool {
        true
    }

    async fn run(&self, session: &Session, typed: &str) -> Result<(), SlashError> {
        let (others, folder) = (self.others.clone(), session.folder().to_owned());
        let all = blocking(move || others.sessions_in(&folder)).await;
        let chosen = if !typed.is_empty() {
            find(&all, typed)?
        } else if session.is_attended() && !all.is_empty() {
            let item = |(index, it): (usize, &Foreign)| {
                Item::new(index.to_string(), &it.title, format!("{} · {}", it.agent.name(), it.date()))
            };
            let picked =
                session.pick(Picker::new("Import a session", all.iter().enumerate().map(item).collect())).await;
            let Some(chosen) = picked.and_then(|(index, _)| all.get(index.parse::<usize>().ok()?)) else {
                return Ok(());
            };
            chosen
        } else {
            session.show(list(&all));
            return Ok(());
        };
        let (chosen, sessions, folder) = (chosen.clone(), self.sessions.clone(), session.folder().to_owned());
        session.working("Importing the session", None);
        let (id, notice) = blocking(move || chosen.import(&sessions, &folder)).await?;
        if session.is_attended() {
            return go_to(&*self.switch, session, Some(id)).await;
        }
        session.show(View::text(format!("{notice}\nTo go on: cxagent -r {id}")));
        Ok(())
    }
}

fn find<'a>(all: &'a [Foreign], typed: &str) -> Result<&'a Foreign, String> {
    let fitting: Vec<_> = all.iter().filter(|it| it.id.to_lowercase().starts_with(&typed.to_lowercase())).collect();
    match fitting[..] {
        [only] => Ok(only),
        [] => {
            Err(format!("No other agent has a session '{}' of this folder. /import lists them.", headline(typed, 60)))
        }
        _ => Err(format!("{} sessions begin with '{typed}'. Type more of the id.", fitting.len())),
    }
}

fn list(all: &[Foreign]) -> View {
    if all.is_empty() {
        return View::text(NONE);
    }
    let rows = all.iter().map(|it| vec![it.id.clone(), it.agent.name().into(), it.date(), it.title.clone()]).collect();
    View::new("", vec![Block::Table { header: Vec::new(), rows }, Block::Text("To import one: /import ID".into())])
}
