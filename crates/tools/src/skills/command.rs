//! `/skills`, and each skill's own slash command.

use std::sync::{Arc, Weak};

use agent_core::text::headline;
use agent_core::{Block, Session, SlashCommand, SlashError, SlashSpec, Suggestion, View, async_trait};

use super::{Library, Skill, Skills};
use crate::user_commands::PromptFile;

const NO_SKILLS: &str = "There are no skills. A skill is a folder with a SKILL.md, in .cxagent/skills, .agents/skills \
    or .claude/skills, here or in your home folder.";

pub(super) struct SkillsCommand(pub(super) Skills);

/// The library holds its commands, so they must not hold it.
pub(super) struct SkillCommand(pub(super) Weak<Library>, pub(super) Arc<PromptFile>);

#[async_trait]
impl SlashCommand for SkillsCommand {
    fn spec(&self) -> SlashSpec {
        SlashSpec::new("skills", "[name]", "List the skills, or show one")
    }

    async fn run(&self, session: &Session, name: &str) -> Result<(), SlashError> {
        let warnings = self.0.reload(session).await;
        if !name.is_empty() {
            let Skill { file, purpose, .. } = &*self.0.find(name, |_| true)?;
            let about = Block::Text(format!("{}\n{purpose}", file.path.display()));
            session.show(View::new(format!("Skill {}", file.name), vec![about, Block::Markdown(file.body.clone())]));
            return Ok(());
        }
        let row = |skill: &Arc<Skill>| {
            let marks = [
                (!skill.for_model, "you only"),
                (!skill.for_user, "model only"),
                (self.0.is_loaded(skill, session), "loaded"),
            ];
            let marks = marks.into_iter().filter_map(|(applies, mark)| applies.then_some(mark));
            let scope = [skill.file.owner.scope()].into_iter().chain(marks).collect::<Vec<_>>().join(", ");
            vec![skill.file.name.clone(), scope, headline(&skill.purpose, 100)]
        };
        let rows: Vec<_> = self.0.all().iter().map(row).collect();
        let list =
            if rows.is_empty() { Block::Text(NO_SKILLS.into()) } else { Block::Table { header: Vec::new(), rows } };
        session.show(View::new("Skills", [list].into_iter().chain(warnings.into_iter().map(Block::Text)).collect()));
        Ok(())
    }

    async fn complete(&self, _: &Session, typed: &str) -> Vec<Suggestion> {
        let matching = self.0.all().into_iter().filter(|skill| skill.file.name.starts_with(typed));
        matching.map(|skill| Suggestion::new(&skill.file.name, headline(&skill.purpose, 80))).collect()
    }
}

#[async_trait]
impl SlashCommand for SkillCommand {
    fn spec(&self) -> SlashSpec {
        self.1.spec()
    }

    async fn run(&self, session: &Session, arguments: &str) -> Result<(), SlashError> {
        let skills = Skills(self.0.upgrade().ok_or("The session has closed.")?);
        skills.reload(session).await;
        let skill = skills.find(&self.1.name, |skill| skill.for_user)?;
        let prompt = skills.load(&skill, &session.agent(), Some(arguments)).await?;
        skill.file.send(session, arguments, prompt).await;
        Ok(())
    }
}
