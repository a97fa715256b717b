//! Skills in the Agent Skills format: names and descriptions in the prompt, and a body when it is wanted.

mod command;
mod files;
mod lasting;
mod tool;

use std::path::PathBuf;
use std::sync::{Arc, Mutex, Weak};

use agent_core::{
    Advice, Agent, CallContext, Extension, Findable, Note, Session, SessionBuilder, SlashCommand, Tool, Topic,
    async_trait, lock,
};
use cxagent_permissions::Policy;
use serde_json::json;

use self::command::{SkillCommand, SkillsCommand};
use self::files::Skill;
use self::tool::SkillTool;
use crate::listing::{List, not_found, short_name};
use crate::support::blocking;
use crate::user_commands::{Registry, command_name};
use crate::user_files::SourceFolder;
use crate::{Found, FoundKind, UserFiles, UserFolders};
const FACT: &str = "skill";

/// Adds the skills in `home` and in the project: the `skill` tool if there are any, a slash command for each, and
/// `/skills`. `policy` is told which folders the loaded ones have.
pub fn equip_skills(builder: SessionBuilder, home: Option<PathBuf>, policy: Arc<Policy>) -> SessionBuilder {
    equip(builder, &UserFiles::new(UserFolders::new(home), Some(policy), None))
}

pub(crate) fn equip(builder: SessionBuilder, files: &UserFiles) -> SessionBuilder {
    let library = Library {
        files: files.clone(),
        skills: Mutex::default(),
        told: Mutex::default(),
        registry: Registry::default(),
    };
    let skills = Skills(Arc::new(library));
    files.with_loader(builder.command(Arc::new(SkillsCommand(skills.clone()))), Arc::new(skills))
}

pub(crate) fn survey(sources: &[SourceFolder]) -> Vec<Found> {
    files::load(sources).1.found
}

/// The text of a skill that an agent file names, for a worker that `parent` is about to start.
pub(crate) async fn preload(parent: &Agent, name: &str) -> Result<String, String> {
    let library = lock(&parent.session().agent().local::<OwnLibrary>().0).upgrade();
    let skills = Skills(library.ok_or("This session has no skills.")?);
    let skill = skills.find(name, |skill| skill.for_model)?;
    skills.lend(&skill, parent.session());
    Ok(skill.introduction(parent) + &skill.file.expand(&skills.0.files, parent, None).await?)
}

#[derive(Default)]
struct OwnLibrary(Mutex<Weak<Library>>);

#[derive(Clone)]
struct Skills(Arc<Library>);

struct Library {
    files: UserFiles,
    skills: Mutex<Vec<Arc<Skill>>>,
    /// The list as the model last got it.
    told: Mutex<Option<String>>,
    registry: Registry,
}

impl Skills {
    /// Reads the files again, and gives the warnings.
    async fn reload(&self, session: &Session) -> Vec<String> {
        let sources = self.0.files.sources(FoundKind::Skills, session.folder());
        let loaded = if sources.is_empty() { None } else { blocking(move |_| Ok(files::load(&sources))).await.ok() };
        let (skills, remarks) = loaded.unwrap_or_default();
        let warnings = remarks.warnings;
        *lock(&self.0.skills) = skills;
        self.0.files.0.budget.want(List::Skills, &self.entries());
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

    /// The name and purpose of each skill that the model may load.
    fn entries(&self) -> Vec<(String, String)> {
        let for_model = self.all().into_iter().filter(|skill| skill.for_model);
        for_model.map(|skill| (skill.file.name.clone(), skill.purpose.clone())).collect()
    }

    /// Files name each other's skills with the plugin before the name, or without, however they were installed.
    fn find(&self, name: &str, among: impl Fn(&Skill) -> bool) -> Result<Arc<Skill>, String> {
        let (mut skills, wanted) = (self.all(), command_name(name));
        skills.retain(|skill| among(skill));
        let has_short_name = |skill: &&Arc<Skill>| {
            [&skill.file.name].into_iter().chain(&skill.file.alias).any(|own| short_name(own) == short_name(&wanted))
        };
        let found = (skills.iter().find(|skill| skill.file.name == wanted))
            .or_else(|| skills.iter().find(|skill| skill.file.alias.as_ref() == Some(&wanted)))
            .or_else(|| skills.iter().find(has_short_name));
        let names = || skills.iter().map(|skill| skill.file.name.as_str()).collect::<Vec<_>>();
        found.cloned().ok_or_else(|| not_found("skill", name, &names()))
    }

    /// Lets the skill's files be read, and gives what the model is to follow.
    async fn load(&self, skill: &Skill, agent: &Agent, arguments: Option<&str>) -> Result<String, String> {
        let session = agent.session();
        self.lend(skill, session);
        let text = skill.introduction(agent) + &skill.file.expand(&self.0.files, agent, arguments).await?;
        if !self.is_loaded(skill, session) {
            session.keep_fact(FACT, json!({"version": 1, "loaded": skill.file.name}));
        }
        lasting::remember(agent, skill, &text);
        Ok(text)
    }

    fn is_loaded(&self, skill: &Skill, session: &Session) -> bool {
        session.facts(FACT).iter().any(|fact| fact["loaded"] == skill.file.name)
    }

    /// A skill that is a link to a folder above the project, or to the home folder, does not open that.
    fn lend(&self, skill: &Skill, session: &Session) {
        let home = self.0.files.0.folders.home.as_ref().and_then(|home| home.canonicalize().ok());
        let folder = skill.file.folder();
        if !session.folder().starts_with(folder) && !home.is_some_and(|home| home.starts_with(folder)) {
            self.0.files.0.policy.iter().for_each(|policy| policy.allow_reading(folder));
        }
    }
}

#[async_trait]
impl Extension for Skills {
    async fn opened(&self, session: &Session) {
        self.0.registry.open(session);
        *lock(&session.agent().local::<OwnLibrary>().0) = Arc::downgrade(&self.0);
        self.reload(session).await;
        for skill in self.all().iter().filter(|skill| self.is_loaded(skill, session)) {
            self.lend(skill, session);
            if let Err(why) = skill.file.set_hooks(&self.0.files, session).await {
                self.0.registry.warn(session, &[why]);
            }
        }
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
        let entries = self.entries();
        if !entries.is_empty() {
            // The budget is a share of the window.
            agent.provider().prepare().await;
        }
        let tool =
            SkillTool { skills: self.clone(), listing: self.0.files.0.budget.listing(List::Skills, &entries, agent) };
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

    async fn before_call(&self, call: &CallContext, arguments: &mut serde_json::Value) -> Advice {
        let Some(policy) = self.0.files.0.policy.as_ref().filter(|_| call.spec().name == "skill") else {
            return Advice::Neutral;
        };
        let asked = crate::support::text(arguments, "name");
        let Ok(skill) = self.find(asked, |skill| skill.for_model) else {
            return policy.advice_on_name("skill", &[asked]);
        };
        let file = &skill.file;
        policy.advice_on_name("skill", &[&file.name, short_name(&file.name), file.alias.as_deref().unwrap_or(asked)])
    }

    fn findables(&self, agent: &Agent) -> Vec<Findable> {
        let has_tool = agent.tool_filter().allows(&agent_core::ToolSpec::new("skill", "", ().into()));
        let entries = self.entries().into_iter().filter(|_| has_tool);
        entries.map(|(name, purpose)| Findable::new("Skills, to load with the skill tool", name, purpose)).collect()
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
