//! Work that the user can walk away from: in a private copy that ends in one decision, or as several attempts.

mod attempt;
mod card;
mod commands;
mod comparison;
mod landing;
mod tries;

use std::sync::{Arc, Mutex};

use agent_core::{
    Agent, CancellationToken, Extension, Flow, Level, Mode, Outcome, Session, SessionBuilder, TurnReport, async_trait,
    lock,
};
use cxagent_sessions::Undo;
use cxagent_tools::{Copies, PrivateCopy, current_copy, enter_copy};

use crate::Error;
use crate::safeguards::Safeguards;
use crate::start::Parts;
use tries::{Plan, Tries};

/// It must come after the checks, whose verdict it shows and, after several attempts, replaces.
pub(crate) fn equip(
    builder: SessionBuilder,
    parts: &Parts,
    undo: Undo,
    safeguards: Safeguards,
) -> Result<SessionBuilder, Error> {
    let options = &parts.options;
    let wanted = (options.tries.is_some() || options.escalate.is_some())
        .then(|| Plan::new(parts, options.tries.unwrap_or(1), options.escalate.as_deref()))
        .transpose()
        .map_err(Error::Usage)?;
    let tries = Tries::new(wanted);
    let (refusal, card) = Default::default();
    let workspace = Arc::new(Workspace { parts: parts.clone(), undo, safeguards, tries, refusal, card });
    Ok(commands::add(builder, &workspace).extension(Arc::new(WalkAway(workspace))))
}

/// What the session's copies and attempts are made with.
struct Workspace {
    parts: Parts,
    undo: Undo,
    safeguards: Safeguards,
    tries: Tries,
    /// Why `--worktree` made no copy. No turn runs then, since it would change the user's folder.
    refusal: Mutex<Option<String>>,
    /// Takes away the card that is on screen.
    card: Mutex<CancellationToken>,
}

impl Workspace {
    fn copies(&self) -> &Copies {
        &self.parts.copies
    }

    /// Making a copy runs git, and so the filters that the repository's config names.
    fn require_trust(&self, session: &Session) -> Result<(), String> {
        let untrusted = "A private copy needs a trusted folder. Trust it with /permissions trust, or pass --trust.";
        (self.parts.policy.is_trusted() || session.mode() == Mode::Bypass).then_some(()).ok_or_else(|| untrusted.into())
    }

    async fn make_copy(&self, session: &Session, name: &str) -> Result<PrivateCopy, String> {
        self.require_trust(session)?;
        session.working("Making a private copy", None);
        let copy = self.copies().create(&session.agent(), name, false).await?;
        enter_copy(&session.agent(), copy.clone());
        let text = format!("Working in a private copy, {}. /land and /discard end it.", copy.inside.display());
        session.notice(Level::Info, text);
        Ok(copy)
    }

    fn withdraw_card(&self) -> CancellationToken {
        let mut card = lock(&self.card);
        std::mem::take(&mut *card).cancel();
        card.clone()
    }
}

struct WalkAway(Arc<Workspace>);

#[async_trait]
impl Extension for WalkAway {
    async fn opened(&self, session: &Session) {
        let (workspace, agent) = (&self.0, session.agent());
        if workspace.require_trust(session).is_ok() {
            for copy in workspace.copies().recover(&agent).await {
                let name = copy.name();
                let text = format!(
                    "A session that ended early left changes in a private copy. See them with /land {name}, or /discard {name}."
                );
                session.passing_notice(Level::Warning, text);
            }
        }
        if let Some(name) = workspace.parts.options.worktree.as_ref().filter(|_| current_copy(&agent).is_none())
            && let Err(why) = workspace.make_copy(session, name).await
        {
            session.passing_notice(Level::Error, &why);
            *lock(&workspace.refusal) = Some(why);
        }
    }

    async fn before_turn(&self, agent: &Agent) {
        if agent.worker().is_none() {
            self.0.withdraw_card();
        }
    }

    async fn before_request(&self, agent: &Agent) -> Flow {
        if agent.worker().is_some() {
            return Flow::Proceed;
        }
        if let Some(why) = lock(&self.0.refusal).clone() {
            let way_out = "Nothing was run. Try again with /worktree, or work in your own folder with /discard.";
            return Flow::End(Outcome::Failed, format!("{why} {way_out}"));
        }
        tries::run_if_wanted(&self.0, agent).await
    }

    async fn after_turn(&self, agent: &Agent, report: &mut TurnReport) {
        if agent.worker().is_some() {
            return;
        }
        self.0.tries.conclude(report).await;
        let session = agent.session().clone();
        let has_ended_with_changes = !report.changed.is_empty() && report.outcome != Outcome::Stopped;
        let Some(copy) = current_copy(agent).filter(|_| has_ended_with_changes && session.is_attended()) else {
            return;
        };
        let (workspace, withdrawn, closing) = (self.0.clone(), self.0.withdraw_card(), session.closing());
        tokio::spawn(closing.run_until_cancelled_owned(async move {
            // The card stands under the turn's last line, and a message that is queued goes before it.
            if withdrawn.run_until_cancelled(session.turns_ended()).await.is_some()
                && let Err(why) = workspace.decide(&session, copy, &withdrawn).await
            {
                session.passing_notice(Level::Error, why);
            }
        }));
    }

    async fn closing(&self, session: &Session) {
        // A copy in which nothing was done is not worth coming back to.
        let agent = session.agent();
        if let Some(copy) = current_copy(&agent).filter(|_| self.0.parts.options.worktree.is_some())
            && !self.0.copies().has_changes(&agent, &copy).await
        {
            let _ = self.0.end_copy(session, &copy).await;
        }
    }
}
