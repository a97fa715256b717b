//! `/fork`: go on in a copy of the conversation, and leave the original as it is.

use std::io;
use std::sync::Arc;

use agent_core::{
    Entry, Level, Notice, Record, Session, SlashCommand, SlashError, SlashSpec, Spend, Store, async_trait, now,
};

use super::{Switch, may_end_jobs, require_idle};
use crate::{Log, Sessions, blocking, title};

pub(super) struct ForkCommand(pub(super) Sessions, pub(super) Arc<dyn Switch>);

#[async_trait]
impl SlashCommand for ForkCommand {
    fn spec(&self) -> SlashSpec {
        SlashSpec::new("fork", "[title]", "Continue in a copy of this conversation; the original stays saved")
    }

    fn gives_way(&self) -> bool {
        true
    }

    async fn run(&self, session: &Session, typed: &str) -> Result<(), SlashError> {
        require_idle(session)?;
        if session.workers().iter().any(|(_, end)| end.is_none()) {
            return Err("A worker is still running. Wait for it, or stop it in /agents.".into());
        }
        if session.agent().messages().is_empty() {
            return Err("There is no conversation to fork yet.".into());
        }
        if session.agent().folder() != session.folder() {
            return Err("Only one session can work in a private copy. /land or /discard it first.".into());
        }
        if !may_end_jobs(session).await {
            return Ok(());
        }
        let (sessions, original, typed) = (self.0.clone(), session.clone(), title::tidy(typed));
        let id = blocking(move || copy(&sessions, &original, typed)).await?;
        self.1.switch(session, Some(id)).await
    }
}

impl Sessions {
    /// Puts the conversation of the session with this whole id into a `new` log. The original may be running.
    ///
    /// # Errors
    /// If it cannot be read, or `new` cannot be written.
    pub fn copy_into(&self, id: &str, new: &Log) -> crate::Result<()> {
        let mut records = agent_core::active_branch(self.read(id)?.records);
        // Only one session can work in a private copy.
        records.retain(|record| !matches!(&record.entry, Entry::Fact { owner, .. } if owner == "worktree"));
        let copied = records.into_iter().try_for_each(|record| new.append(&without_spend(record)));
        copied.map_err(crate::Error::at(new.path()))
    }
}
fn copy(sessions: &Sessions, original: &Session, mut title: String) -> io::Result<String> {
    let mut records = original.records()?;
    if title.is_empty() {
        let first = records.iter().find_map(|record| match &record.entry {
            Entry::Input(input) => Some(title::tidy(&input.text)),
            _ => None,
        });
        title = format!("Fork of {}", original.overview().title.or(first).unwrap_or_default());
    }
    let id = original.id();
    let notice = format!("Forked from session {id}. Both use the same files. /undo for the turns above is in {id}.");
    for entry in [title::entry(&title), Entry::Notice(Notice::new(Level::Info, notice))] {
        let last = records.last().map_or(0, |record| record.id);
        records.push(Record::new(last.saturating_add(1), now(), entry));
    }
    let log = sessions.create(original.folder());
    let written =
        records.into_iter().try_for_each(|record| log.append(&without_spend(record))).and_then(|()| log.sync());
    log.close();
    written.inspect_err(|_| drop(sessions.delete(&log.id()))).map(|()| log.id())
}

/// The original has paid for these tokens, and the statistics must not count them twice.
fn without_spend(mut record: Record) -> Record {
    match &mut record.entry {
        Entry::Reply(reply) => {
            reply.spend = Spend::default();
            reply.estimated = true;
        }
        Entry::Spent { spend, .. } => *spend = Spend::default(),
        _ => {}
    }
    record
}
