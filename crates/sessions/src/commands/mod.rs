//! The slash commands about sessions.

mod export;
mod fork;
mod import;
mod interrupted;
mod picker;
mod preview;
mod rename;
mod stats;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use agent_core::{
    Field, FieldKind, Form, Session, SessionBuilder, SlashCommand, SlashError, SlashSpec, Suggestion, async_trait,
};

use crate::Sessions;

/// Replaces one session by another. Only whoever equips sessions can do that.
#[async_trait]
pub trait Switch: Send + Sync {
    /// Moves the front ends of `session` to the one with the id `to`, or to a new one, and closes `session`.
    async fn switch(&self, session: &Session, to: Option<String>) -> Result<(), SlashError>;

    /// Whether it moves only the front end that asked, and lets `session` finish what it is doing.
    fn leaves_it_running(&self) -> bool {
        false
    }
}

impl Sessions {
    /// Adds `/sessions`, `/resume`, `/new`, `/fork`, `/rename`, `/interrupted`, `/export` and `/stats`.
    pub fn equip(&self, builder: SessionBuilder, switch: Arc<dyn Switch>) -> SessionBuilder {
        let picker = |name| Arc::new(picker::SessionsCommand { name, sessions: self.clone(), switch: switch.clone() });
        builder
            .command(picker("sessions"))
            .command(picker("resume"))
            .command(Arc::new(NewCommand(switch.clone())))
            .command(Arc::new(interrupted::InterruptedCommand(self.clone(), switch.clone())))
            .command(Arc::new(fork::ForkCommand(self.clone(), switch.clone())))
            .command(Arc::new(rename::RenameCommand))
            .extension(Arc::new(crate::overview::OverviewKeeper(self.clone())))
            .command(Arc::new(export::ExportCommand))
            .command(Arc::new(stats::StatsCommand(self.clone())))
    }
}

impl Sessions {
    /// `/import`, which makes a session of ours from one of `others`.
    pub fn import_command(&self, others: crate::OtherAgents, switch: Arc<dyn Switch>) -> Arc<dyn SlashCommand> {
        Arc::new(import::ImportCommand { sessions: self.clone(), others, switch })
    }
}
struct NewCommand(Arc<dyn Switch>);

#[async_trait]
impl SlashCommand for NewCommand {
    fn spec(&self) -> SlashSpec {
        SlashSpec::new("new", "", "Start a new session; this one stays saved")
    }

    async fn run(&self, session: &Session, arguments: &str) -> Result<(), SlashError> {
        if !arguments.is_empty() {
            return Err("/new takes nothing after it. Send your message once the new session is open.".into());
        }
        go_to(&*self.0, session, None).await
    }
}

async fn go_to(switch: &dyn Switch, session: &Session, to: Option<String>) -> Result<(), SlashError> {
    if !switch.leaves_it_running() {
        require_idle(session)?;
    }
    if !may_end_jobs(session).await {
        return Ok(());
    }
    switch.switch(session, to).await
}

/// Background jobs end with their session, so leaving it asks first.
async fn may_end_jobs(session: &Session) -> bool {
    let jobs: Vec<_> = session.overview().jobs.into_iter().map(|job| job.command).collect();
    let question = format!("Leaving this session stops its background jobs: {}", jobs.join(", "));
    jobs.is_empty()
        || session.is_busy()
        || !session.is_attended()
        || confirm(session, "Background jobs", question, "Stop them").await
}

pub(crate) fn require_idle(session: &Session) -> Result<(), SlashError> {
    if session.is_busy() {
        return Err("A turn is running. Wait for it, or stop it with Esc.".into());
    }
    Ok(())
}

/// A question with one way ahead and one way back. The way back is the default.
pub(crate) async fn confirm(session: &Session, title: &str, question: String, ahead: &str) -> bool {
    let field = Field::new(FieldKind::Single, title, question).option("Cancel", "").option(ahead, "");
    session.form(Form::new(title, vec![field])).await.is_some_and(|answers| answers[0] == [ahead])
}

/// A path as people type one: perhaps in quotes, from `~`, or after the `@` that completed it.
pub(crate) fn typed_path(session: &Session, text: &str) -> PathBuf {
    let path = Path::new(text.trim_start_matches('@').trim_matches(['"', '\'']));
    match (path.strip_prefix("~"), std::env::home_dir()) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => session.folder().join(path),
    }
}

/// Those of `words` that begin with what was typed.
pub(crate) fn suggest(words: &[(&str, &str)], typed: &str) -> Vec<Suggestion> {
    let typed = typed.trim().to_lowercase();
    words
        .iter()
        .filter(|(word, _)| word.starts_with(&typed))
        .map(|(word, about)| Suggestion::new(*word, *about))
        .collect()
}
