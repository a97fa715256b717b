//! `/commit`: commits this session's changes and nothing else, with a message that the model drafts.

mod staging;

use std::path::PathBuf;
use std::sync::Arc;

use agent_core::text::{clip, count, headline};
use agent_core::{
    Block, Field, FieldKind, Form, Mode, Note, Session, SlashCommand, SlashError, SlashSpec, View, async_trait,
};
use cxagent_os::Spawner;

use super::require_quiet;
use crate::undo::Undo;
use crate::undo::describe::some_of;
use staging::{Edit, Staging};

const COMMIT: &str = "Commit";
const EDIT: &str = "Edit the message";
const SHOWN_DIFF_BYTES: usize = 256 << 10;
const MOST_GOALS: usize = 10;

struct CommitCommand {
    undo: Undo,
    spawner: Spawner,
    is_trusted: Box<dyn Fn() -> bool + Send + Sync>,
}

impl Undo {
    /// `/commit`. git runs the repository's hooks and filters, so it works only while `is_trusted` holds.
    pub fn commit_command(
        &self,
        spawner: Spawner,
        is_trusted: impl Fn() -> bool + Send + Sync + 'static,
    ) -> Arc<dyn SlashCommand> {
        Arc::new(CommitCommand { undo: self.clone(), spawner, is_trusted: Box::new(is_trusted) })
    }
}

#[async_trait]
impl SlashCommand for CommitCommand {
    fn spec(&self) -> SlashSpec {
        SlashSpec::new("commit", "[what to say]", "Draft a message for this session's changes, and commit them")
    }

    fn gives_way(&self) -> bool {
        true
    }

    async fn run(&self, session: &Session, wishes: &str) -> Result<(), SlashError> {
        require_quiet(session)?;
        if !(self.is_trusted)() && session.mode() != Mode::Bypass {
            return Err(
                "git would run this repository's hooks. Trust the folder first, with /permissions trust.".into()
            );
        }
        if session.agent().folder() != session.folder() {
            return Err("A commit in a private copy ends with it. /land --commit commits on your own branch.".into());
        }
        let mut staging = Staging::begin(self.spawner.clone(), session.folder()).await?;
        let (edits, goals) = self.edits(session, staging.changed_files().await?).await?;
        let left_out = staging.add(edits).await?;
        let remark = (!left_out.is_empty()).then(|| {
            format!("Left out, because this session's changes cannot be separated from others: {}.", some_of(&left_out))
        });
        let diff = staging.diff(&[]).await?;
        if diff.is_empty() {
            return Err(remark.unwrap_or("This session has no uncommitted changes.".into()).into());
        }
        session.working("Writing the commit message", None);
        let mut message = draft(session, &staging, &goals, wishes).await?;
        let mut about = vec![Block::Text(staging.summary().await?)];
        about.extend(remark.map(Block::Text));
        if !session.is_attended() {
            let why = Block::Text("Nothing was committed, since nobody is there to approve it.".into());
            session.show(View::new("Commit message", [vec![Block::Text(message)], about, vec![why]].concat()));
            return Ok(());
        }
        about.push(Block::Diff(clip(&diff, SHOWN_DIFF_BYTES).into()));
        if !approve(session, &mut message, &about).await {
            return Ok(());
        }
        require_quiet(session)?;
        session.working("Committing", None);
        let files = count(staging.paths().len() as u64, "file");
        let id = staging.commit(&message).await.map_err(|error| format!("{error}\n\nThe message was:\n{message}"))?;
        let subject = headline(message.lines().next().unwrap_or_default(), 100);
        session.agent().note(Note::new(format!("The user committed your changes as {id}: {subject}")));
        session.show(View::text(format!("Committed {files} as {id}: {subject}")));
        Ok(())
    }
}

impl CommitCommand {
    /// This session's changes to these files, oldest first, and what the user asked for in their turns.
    async fn edits(&self, session: &Session, files: Vec<PathBuf>) -> Result<(Vec<Edit>, Vec<String>), SlashError> {
        let files: std::collections::HashSet<_> = files.into_iter().collect();
        let found = self.undo.with(session, move |recorder| {
            let (mut edits, mut goals) = (Vec::new(), Vec::new());
            for turn in &recorder.journal.turns {
                let base = turn.base(&recorder.folder);
                let standing = turn.changes.iter().filter(|it| !it.undone && files.contains(&base.join(&it.path.0)));
                let before = edits.len();
                edits.extend(standing.map(|change| Edit::new(&recorder.store, base, change, turn.at)));
                goals.extend((edits.len() > before && !turn.undoes_hunk).then(|| turn.goal.clone()));
            }
            (edits, goals)
        });
        Ok(found.await?)
    }
}

async fn draft(session: &Session, staging: &Staging, goals: &[String], wishes: &str) -> Result<String, SlashError> {
    let agent = session.agent();
    let hidden: Vec<_> =
        staging.paths().iter().filter(|path| !agent.may_reveal(&staging.top, &staging.top.join(path))).collect();
    let diff = staging.diff(&hidden).await?;
    let mut question = format!(
        "Recent messages, newest first:\n{}\n\nWhat the user asked for:\n{}\n\nThe diff:\n{}",
        clip(&staging.recent_messages().await, agent.result_limit() / 4),
        goals[goals.len().saturating_sub(MOST_GOALS)..].join("\n"),
        clip(&diff, agent.result_limit()),
    );
    if !wishes.is_empty() {
        question += &format!("\n\nThe user's wishes for the message: {wishes}");
    }
    let reply = agent.ask_afresh(include_str!("message.txt").trim(), &question).await?;
    let lines: Vec<_> = reply.trim().lines().filter(|line| !line.starts_with("```")).collect();
    match lines.join("\n").trim() {
        "" => Err("The model wrote no commit message. Try /commit again.".into()),
        message => Ok(message.into()),
    }
}

/// Whether the user wants to commit, perhaps after editing the message.
async fn approve(session: &Session, message: &mut String, about: &[Block]) -> bool {
    loop {
        let field = Field::new(FieldKind::Single, "Commit", "Commit these changes with this message?");
        let mut form = Form::new("Commit", vec![field.option(COMMIT, "").option(EDIT, "").option("Cancel", "")]);
        form.intro = [&[Block::Text(message.clone())], about].concat();
        match session.form(form).await.unwrap_or_default().concat().concat().as_str() {
            COMMIT => return true,
            EDIT => {
                let field = Field::new(FieldKind::Text, "Message", "The commit message").initial(&*message).required();
                let edited = session.form(Form::new("Commit", vec![field])).await.unwrap_or_default().concat().concat();
                if !edited.trim().is_empty() {
                    *message = edited.trim().into();
                }
            }
            _ => return false,
        }
    }
}
