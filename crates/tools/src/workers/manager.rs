//! `/agents`: list, view, edit, delete and create agents, and stop running workers.

use std::sync::Arc;

use agent_core::{
    Block, Field, FieldKind, Form, Input, Item, Picker, Session, SlashCommand, SlashError, SlashSpec, Suggestion, View,
    async_trait,
};

use super::catalog::Catalog;
use super::definition::{Definition, Scope, Source};
use super::runs::Runs;
use super::wizard;

/// No agent's name has a space.
const WIZARD: &str = " wizard";
const DESCRIBE: &str = " describe";
const SECTIONS: [(Scope, &str); 4] = [
    (Scope::Personal, "Personal"),
    (Scope::Project, "Project"),
    (Scope::Plugin, "Plugins"),
    (Scope::BuiltIn, "Built-in"),
];

pub(super) struct AgentsCommand(pub(super) Arc<Catalog>);

#[async_trait]
impl SlashCommand for AgentsCommand {
    fn spec(&self) -> SlashSpec {
        SlashSpec::new("agents", "[name]", "List, edit and create the agents that work can be handed to")
    }

    async fn run(&self, session: &Session, name: &str) -> Result<(), SlashError> {
        loop {
            let warnings = self.0.reload(session);
            if !name.is_empty() {
                session.show(view(&self.0.find(name)?));
                return Ok(());
            }
            let mut picker = Picker::new("Agents", self.items(session));
            if !session.is_attended() {
                let agents = picker.items.into_iter().filter(|item| !item.id.starts_with(' '));
                let rows = agents.map(|item| vec![item.section, item.label, item.description]).collect();
                session.show(View::new("Agents", vec![Block::Table { header: Vec::new(), rows }]));
                return Ok(());
            }
            picker.hint = warnings.into_iter().next().unwrap_or_default();
            let Some((id, action)) = session.pick(picker).await else { return Ok(()) };
            if !self.act(session, &id, action.as_deref()).await? {
                return Ok(());
            }
        }
    }

    async fn complete(&self, _: &Session, typed: &str) -> Vec<Suggestion> {
        let matching = self.0.agents().into_iter().filter(|agent| agent.name.starts_with(typed));
        matching.map(|agent| Suggestion::new(agent.name, agent.description)).collect()
    }
}

impl AgentsCommand {
    fn items(&self, session: &Session) -> Vec<Item> {
        let placed = |mut item: Item, section: &str, actions: &[&str]| {
            item.section = section.into();
            item.actions = actions.iter().map(|action| (*action).to_owned()).collect();
            item
        };
        let mut items = Vec::new();
        for info in Runs::of(session).running().iter().filter_map(|run| run.agent.worker()) {
            let item = Item::new(format!(" {}", info.id), format!("{} {}", info.id, info.kind), &info.title);
            items.push(placed(item, "Running", &["Stop"]));
        }
        let agents = self.0.agents();
        for (scope, section) in SECTIONS {
            for agent in agents.iter().filter(|agent| agent.scope == scope) {
                let mut item = Item::new(&agent.name, &agent.name, &agent.description);
                item.details = view(agent).blocks;
                let actions: &[&str] = match agent.source {
                    _ if scope == Scope::Plugin => &["View"],
                    Source::Program | Source::Flag => &["View"],
                    Source::Config(_) => &["View", "Edit"],
                    Source::File(..) => &["View", "Edit", "Delete"],
                };
                items.push(placed(item, section, actions));
            }
        }
        items.push(placed(Item::new(WIZARD, "Create step by step", "answer a few questions"), "New", &[]));
        items.push(placed(Item::new(DESCRIBE, "Describe it", "the model writes the file"), "New", &[]));
        items
    }

    /// Whether the list should be shown again.
    async fn act(&self, session: &Session, id: &str, action: Option<&str>) -> Result<bool, SlashError> {
        if id == WIZARD {
            return Ok(!wizard::run(&self.0, session).await?);
        }
        if id == DESCRIBE {
            let field = Field::new(FieldKind::Text, "Agent", "What should the agent do, and when?").required();
            let Some(answers) = session.form(Form::new("Describe an agent", vec![field])).await else {
                return Ok(true);
            };
            let how = format!("Call {} for the format, then write the file.", wizard::GUIDE_TOOL);
            session.send(Input::new(format!("Create an agent: {}\n\n{how}", answers[0].concat())));
            return Ok(false);
        }
        if let Some(run) = Runs::of(session).running().iter().find(|run| id.strip_prefix(' ') == Some(run.id())) {
            run.agent.stop();
            return Ok(false);
        }
        let agent = self.0.find(id)?;
        match (action, &agent.source) {
            (Some("Edit"), Source::File(path, _) | Source::Config(path)) => session.open_file(path, None),
            (Some("Delete"), Source::File(path, _)) => {
                let question = format!("Delete {}?", path.display());
                let field = Field::new(FieldKind::Single, "Delete", question).option("Keep", "").option("Delete", "");
                if session.form(Form::new("Delete an agent", vec![field])).await.is_some_and(|it| it[0] == ["Delete"]) {
                    std::fs::remove_file(path)
                        .map_err(|error| format!("{} was not deleted: {error}", path.display()))?;
                }
                return Ok(true);
            }
            _ => session.show(view(&agent)),
        }
        Ok(false)
    }
}

fn view(agent: &Definition) -> View {
    let tools = match agent.tools.as_slice() {
        [] => "none".into(),
        names => names.join(", ").replace("inherited", "all"),
    };
    let facts = [
        ("From", Some(agent.place())),
        ("Tools", Some(tools)),
        ("Except", Some(agent.disallowed.join(", ")).filter(|names| !names.is_empty())),
        ("Model", Some(agent.model.clone().unwrap_or("the session's".into()))),
        ("Effort", agent.effort.clone()),
        ("Skills", Some(agent.skills.join(", ")).filter(|names| !names.is_empty())),
        ("Works", agent.is_isolated.then(|| "in a private copy".into())),
        ("Steps", Some(agent.max_steps.to_string())),
        ("Mode", agent.mode.map(|mode| mode.to_string())),
        ("Runs", agent.background.then(|| "in the background".into())),
    ];
    let rows = facts.into_iter().filter_map(|(name, value)| Some(vec![name.to_owned(), value?])).collect();
    let table = Block::Table { header: Vec::new(), rows };
    View::new(&agent.name, vec![Block::Text(agent.description.clone()), table, Block::Markdown(agent.prompt.clone())])
}
