//! Skills in the Agent Skills format: names and descriptions in the prompt, and a body when it is wanted.

mod command;
mod files;
mod lasting;
mod tool;

use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use agent_core::text::{headline, nearest};
use agent_core::{Agent, Extension, Note, Session, SessionBuilder, SlashCommand, Tool, Topic, async_trait, lock};
use cxagent_permissions::Policy;
use serde_json::json;

use self::command::{SkillCommand, SkillsCommand};
use self::files::Skill;
use self::tool::{SkillTool, listing};
use crate::support::blocking;
use crate::user_commands::{Registry, command_name};
use crate::user_files::source_folders;

const FOLDERS: [&str; 3] = [".cxagent/skills", ".agents/skills", ".claude/skills"];
const FACT: &str = "skill";

/// Adds the skills in `home` and in the project: the `skill` tool if there are any, a slash command for each, and
/// `/skills`. `policy` is told which folders the loaded ones have.
pub fn equip_skills(builder: SessionBuilder, home: Option<PathBuf>, policy: Arc<Policy>) -> SessionBuilder {
    let library =
        Library { home, policy, skills: Mutex::default(), told: Mutex::default(), registry: Registry::default() };
    let skills = Skills(Arc::new(library));
    builder.command(Arc::new(SkillsCommand(skills.clone()))).extension(Arc::new(skills))
}

#[derive(Clone)]
struct Skills(Arc<Library>);

struct Library {
    home: Option<PathBuf>,
    policy: Arc<Policy>,
    skills: Mutex<Vec<Arc<Skill>>>,
    /// The list as the model last got it.
    told: Mutex<Option<String>>,
    registry: Registry,
}

impl Skills {
    /// Reads the files again, and gives the warnings.
    async fn reload(&self, session: &Session) -> Vec<String> {
        let sources = source_folders(self.0.home.as_deref(), session.folder(), &FOLDERS);
        let loaded = if sources.is_empty() { None } else { blocking(move |_| Ok(files::load(&sources))).await.ok() };
        let (skills, warnings) = loaded.unwrap_or_default();
        *lock(&self.0.skills) = skills;
        self.0.registry.warn(session, &warnings);
        let command = |skill: Arc<Skill>| {
            let file = skill.file.clone();
            (file.clone(), Arc::new(SkillCommand(Arc::downgrade(&self.0), file)) as Arc<dyn SlashCommand>)
        };
        self.0.registry.offer(session, self.all().into_iter().filter(|skill| skill.for_user).map(command));
        warnings
    }

    fn all(&self) -> Vec<Arc<Skill>> {
        lock(&self.0.skills).clone()
    }

    fn find(&self, name: &str, among: impl Fn(&Skill) -> bool) -> Result<Arc<Skill>, String> {
        let (mut skills, wanted) = (self.all(), command_name(name));
        skills.retain(|skill| among(skill));
        skills.iter().find(|skill| skill.file.name == wanted).cloned().ok_or_else(|| {
            let names: Vec<_> = skills.iter().map(|skill| skill.file.name.as_str()).collect();
            let hint = nearest(&wanted, names.iter().copied()).map(|near| format!(" Did you mean {near}?"));
            let all = if names.is_empty() { "none".into() } else { headline(&names.join(", "), 1000) };
            format!("There is no skill '{}'.{} There are: {all}.", headline(name, 64), hint.unwrap_or_default())
        })
    }

    /// Lets the skill's files be read, and gives what the model is to follow.
    async fn load(&self, skill: &Skill, agent: &Agent, arguments: Option<&str>) -> Result<String, String> {
        let session = agent.session();
        if !self.is_loaded(skill, session) {
            session.keep_fact(FACT, json!({"version": 1, "loaded": skill.file.name}));
        }
        self.lend(skill, session);
        let text = skill.introduction(agent) + &skill.file.expand(agent, arguments).await?;
        lasting::remember(agent, skill, &text);
        Ok(text)
    }

    fn is_loaded(&self, skill: &Skill, session: &Session) -> bool {
        session.facts(FACT).iter().any(|fact| fact["loaded"] == skill.file.name)
    }

    /// A skill that is a link to a folder above the project, or to the home folder, does not open that.
    fn lend(&self, skill: &Skill, session: &Session) {
        let home = self.0.home.as_ref().and_then(|home| home.canonicalize().ok());
        let folder = skill.file.folder();
        if !session.folder().starts_with(folder) && !home.is_some_and(|home| home.starts_with(folder)) {
            self.0.policy.allow_reading(folder);
        }
    }
}

#[async_trait]
impl Extension for Skills {
    async fn opened(&self, session: &Session) {
        self.0.registry.open(session);
        self.reload(session).await;
        self.all().iter().filter(|skill| self.is_loaded(skill, session)).for_each(|skill| self.lend(skill, session));
    }

    async fn closing(&self, _: &Session) {
        self.0.registry.close();
    }

    /// The tool's description is fixed at the first turn with skills, so that the prompt stays cached. Changes go as
    /// a note.
    async fn before_turn(&self, agent: &Agent) {
        if agent.worker().is_some() {
            return;
        }
        self.reload(agent.session()).await;
        let tool = SkillTool { skills: self.clone(), listing: listing(&self.all(), agent.result_limit() / 2) };
        let mut told = lock(&self.0.told);
        match told.replace(tool.listing.clone()) {
            None if tool.listing.is_empty() => *told = None,
            None => agent.session().add_tool(Arc::new(tool)),
            Some(earlier) if earlier == tool.listing || !agent.tool_filter().allows(&tool.spec()) => {}
            Some(_) if tool.listing.is_empty() => {
                agent.note(Note::new("There are no skills now.").about(Topic::Guidance))
            }
            Some(_) => agent.note(Note::new(format!("The skills are now:{}", tool.listing)).about(Topic::Guidance)),
        }
    }

    async fn lasting_state(&self, agent: &Agent) -> Vec<Note> {
        let loaded: Vec<_> = self.all().into_iter().filter(|skill| self.is_loaded(skill, agent.session())).collect();
        lasting::notes(agent, &loaded)
    }

    /// The unknown name may be that of a skill that was saved a moment ago.
    async fn await_tools(&self, name: Option<&str>) {
        if let Some(session) = name.and(self.0.registry.session()) {
            self.reload(&session).await;
        }
    }
}
