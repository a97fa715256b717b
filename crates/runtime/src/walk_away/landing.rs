//! Carrying out the decision about a copy.

use std::path::PathBuf;

use agent_core::text::count;
use agent_core::{Block, CancellationToken, Field, FieldKind, Form, Input, Level, Note, Session};
use cxagent_tools::{Changes, PrivateCopy, current_copy, enter_copy, leave_copy};

use super::Workspace;
use super::card::listed;

const RESOLVE: &str = "Have the model resolve it";

/// What came of writing a copy's changes to the user's folder.
pub(super) enum Landed {
    /// The real paths, and the commit's id.
    Written(Vec<PathBuf>, Option<String>),
    /// Nothing was changed. Each line names a file and says why.
    Conflicts(Vec<String>),
}

fn described(conflicts: &[(PathBuf, &str)]) -> Vec<String> {
    conflicts.iter().map(|(path, why)| format!("{} ({why})", path.display())).collect()
}

impl Workspace {
    /// It can be undone, and leaves the copy as it is.
    pub(super) async fn write_changes(
        &self,
        session: &Session,
        copy: &PrivateCopy,
        changes: &Changes,
        message: Option<&str>,
    ) -> Result<Landed, String> {
        let landing = self.copies().prepare_landing(&session.agent(), copy, changes, message).await?;
        if !landing.conflicts().is_empty() {
            return Ok(Landed::Conflicts(described(landing.conflicts())));
        }
        let paths = landing.paths();
        let commit =
            self.undo.record_writes(session, format!("/land {}", copy.name()), paths.clone(), landing.write()).await?;
        Ok(Landed::Written(paths, commit.map(|(id, _)| id)))
    }

    /// With a message, as a commit.
    pub(super) async fn land(
        &self,
        session: &Session,
        copy: &PrivateCopy,
        message: Option<&str>,
        withdrawn: &CancellationToken,
    ) -> Result<(), String> {
        if message.is_some() && !copy.has_branch() {
            return Err(
                "Your folder is in no git repository, so there is nothing to commit to. Land it without a commit."
                    .into(),
            );
        }
        let changes = self.copies().changes(&session.agent(), copy).await?;
        let (paths, commit) = match self
            .write_changes(session, copy, &changes, message.filter(|_| !changes.diff.is_empty()))
            .await?
        {
            Landed::Written(paths, commit) => (paths, commit),
            Landed::Conflicts(conflicts) => return self.offer_to_resolve(session, copy, &conflicts, withdrawn).await,
        };
        let mut text = format!("Landed {} in {}", count(paths.len() as u64, "file"), copy.outside.display());
        text +=
            &commit.map_or(".".into(), |id| format!(" as the commit {}. No git hook ran.", &id[..id.len().min(10)]));
        if !paths.is_empty() {
            text += " /undo takes the files back.";
        }
        if !changes.left_behind.is_empty() {
            let names: Vec<_> = changes.left_behind.iter().map(|path| path.display().to_string()).collect();
            text += &format!(" Left out, since git does not follow them: {}.", listed(&names));
        }
        session.notice(Level::Info, text);
        self.tell_model(session, copy, "The user merged the changes of the private copy into their folder.");
        self.end_copy(session, copy).await
    }

    pub(super) async fn keep(&self, session: &Session, copy: &PrivateCopy) -> Result<(), String> {
        let message = self.subject(session, copy);
        let is_folder_gone = self.copies().keep_branch(&session.agent(), copy, &message).await?;
        self.tell_model(
            session,
            copy,
            "The user put the private copy's changes aside, so their folder does not have them.",
        );
        self.step_out(session, copy);
        let place = if is_folder_gone {
            format!("on the branch {}", copy.branch)
        } else {
            format!("in {}", copy.root.display())
        };
        session.notice(Level::Info, format!("The changes are kept {place}. /land {} merges them.", copy.name()));
        Ok(())
    }

    pub(super) async fn discard_if_agreed(
        &self,
        session: &Session,
        copy: &PrivateCopy,
        withdrawn: &CancellationToken,
    ) -> Result<(), String> {
        const YES: &str = "Yes, delete it";
        let question = format!("Delete {} with its changes? That cannot be undone.", copy.name());
        let field = Field::new(FieldKind::Single, "Discard", question).option(YES, "").option("No", "").initial("No");
        let asking = session.form(Form::new("Discard the private copy", vec![field]));
        let is_agreed =
            withdrawn.run_until_cancelled(asking).await.flatten().is_some_and(|answers| answers[0] == [YES]);
        if is_agreed { self.discard(session, copy).await } else { Ok(()) }
    }

    pub(super) async fn discard(&self, session: &Session, copy: &PrivateCopy) -> Result<(), String> {
        self.tell_model(session, copy, "The user discarded the private copy with its changes.");
        self.end_copy(session, copy).await?;
        session.notice(
            Level::Info,
            format!("The private copy {} was deleted. Your folder is as you left it.", copy.name()),
        );
        Ok(())
    }

    pub(super) async fn end_copy(&self, session: &Session, copy: &PrivateCopy) -> Result<(), String> {
        self.step_out(session, copy);
        for job in cxagent_tools::Jobs::of(session).running_in(&copy.root) {
            job.stop().await;
            session.notice(Level::Info, format!("{} was stopped, since it ran in the copy.", job.id()));
        }
        self.copies().remove(copy).await
    }

    fn step_out(&self, session: &Session, copy: &PrivateCopy) {
        if is_own(session, copy) {
            leave_copy(&session.agent());
        }
    }

    fn tell_model(&self, session: &Session, copy: &PrivateCopy, news: &str) {
        let agent = session.agent();
        if !agent.messages().is_empty() {
            let place = if is_own(session, copy) {
                format!(" Your folder is {} again.", copy.outside.display())
            } else {
                String::new()
            };
            agent.note(Note::new(format!("{news}{place}")));
        }
    }

    async fn offer_to_resolve(
        &self,
        session: &Session,
        copy: &PrivateCopy,
        conflicts: &[String],
        withdrawn: &CancellationToken,
    ) -> Result<(), String> {
        let refusal = format!("Nothing was landed, since these conflict with your folder: {}.", listed(conflicts));
        if !session.is_attended() {
            return Err(format!(
                "{refusal} To have the model resolve that: cxagent -p '/land {} --resolve' --trust",
                copy.name()
            ));
        }
        let field = Field::new(FieldKind::Single, "Conflict", "What now?")
            .option(RESOLVE, "Your changes are merged into the copy, and your folder stays as it is")
            .option("Not now", "/land tries again");
        let answer = withdrawn
            .run_until_cancelled(session.form(Form::new("A conflict", vec![field]).intro(Block::Text(refusal))))
            .await;
        if answer.flatten().is_some_and(|answers| answers[0] == [RESOLVE]) {
            self.resolve(session, copy).await
        } else {
            Ok(())
        }
    }

    /// Merges the user's changes into the copy, and sets the model to work on what conflicts there.
    pub(super) async fn resolve(&self, session: &Session, copy: &PrivateCopy) -> Result<(), String> {
        let (agent, mut copy) = (session.agent(), copy.clone());
        if !is_own(session, &copy) && current_copy(&agent).is_some() {
            return Err("This session is in another private copy. Land or discard that one first.".into());
        }
        let conflicts = described(&self.copies().catch_up(&agent, &mut copy).await?);
        enter_copy(&agent, copy);
        if conflicts.is_empty() {
            session
                .notice(Level::Info, "Your changes were merged into the copy, and nothing conflicts. /land lands it.");
            return Ok(());
        }
        session.send(Input::new(format!(
            "My own changes were merged into this copy. Resolve these conflicts so that what both sides meant is \
             kept, and remove any conflict marks:\n{}",
            conflicts.join("\n")
        )));
        Ok(())
    }
}

fn is_own(session: &Session, copy: &PrivateCopy) -> bool {
    current_copy(&session.agent()).is_some_and(|own| own.root == copy.root)
}
