//! Gets a local model ready before it is needed, with its questions and progress in the session.

use std::sync::{Arc, Mutex, Weak};

use agent_core::{
    Agent, Block, Extension, Field, FieldKind, Flow, Form, Input, Level, ModelInfo, Outcome, Session, async_trait, lock,
};
use cxagent_providers::local::{Attendant, Consent, LocalServer, Offer, Progress, StartError};

const NO: &str = "Not now";

/// The servers that only workers use, which would otherwise load their model anew for each worker.
type KeptServers = Mutex<Vec<LocalServer>>;

/// Shared by the open sessions of this process. The last to close lets go of the servers.
static KEPT_SERVERS: Mutex<Weak<KeptServers>> = Mutex::new(Weak::new());

pub(super) struct LocalModelStarter {
    allow_download: bool,
    kept_servers: Mutex<Option<Arc<KeptServers>>>,
    /// Why the main agent's model did not start for this turn.
    failure: Mutex<Option<String>>,
}

impl LocalModelStarter {
    pub(super) fn new(allow_download: bool) -> Self {
        let mut shared = lock(&KEPT_SERVERS);
        let kept_servers = shared.upgrade().unwrap_or_default();
        *shared = Arc::downgrade(&kept_servers);
        Self { allow_download, kept_servers: Mutex::new(Some(kept_servers)), failure: Mutex::default() }
    }
}

/// Does nothing for a model that is not local, or is running.
pub(super) async fn start(session: &Session, model: &ModelInfo, allow_download: bool) -> Result<(), StartError> {
    let Some(server) = LocalServer::behind(model) else { return Ok(()) };
    server.start(&SessionPrompts { session, allow_download }).await
}

#[async_trait]
impl Extension for LocalModelStarter {
    /// In the app the model loads while the user types.
    async fn opened(&self, session: &Session) {
        let agent = session.agent();
        let model = agent.model();
        if !session.is_attended() || LocalServer::behind(&model).is_none() {
            return;
        }
        let (level, problem) = tokio::select! {
            () = agent.stopped() => (Level::Info, "Stopped.".into()),
            started = start(session, &model, self.allow_download) => match started {
                Ok(()) => return,
                Err(StartError::NotAgreed(problem)) => (Level::Warning, problem),
                Err(problem) => (Level::Error, problem.to_string()),
            },
        };
        // A goal that waits goes back to the composer, or its turn would begin the same again.
        session.stop();
        session
            .passing_notice(level, format!("{problem} Sending a message tries again, and /model picks another model."));
    }

    async fn before_turn(&self, agent: &Agent) {
        let failure = start(agent.session(), &agent.model(), self.allow_download).await.err();
        // A worker's first request fails instead, and so tells its parent.
        if agent.worker().is_none() {
            *lock(&self.failure) = failure.map(|failure| failure.to_string());
        } else if let Some(server) = LocalServer::behind(&agent.model())
            && agent.model().endpoint != agent.session().agent().model().endpoint
            && let Some(kept_servers) = lock(&self.kept_servers).as_ref()
        {
            let mut kept = lock(kept_servers);
            kept.retain(|other| *other != server);
            kept.push(server);
        }
    }

    async fn before_input(&self, agent: &Agent, _: &mut Input) -> Flow {
        let failure = lock(&self.failure).take_if(|_| agent.worker().is_none());
        failure.map_or(Flow::Proceed, |failure| Flow::End(Outcome::Failed, failure))
    }

    async fn closing(&self, _: &Session) {
        let is_last = lock(&self.kept_servers).take().and_then(Arc::into_inner).is_some();
        if is_last {
            LocalServer::release_all().await;
        }
    }
}

struct SessionPrompts<'a> {
    session: &'a Session,
    allow_download: bool,
}

#[async_trait]
impl Attendant for SessionPrompts<'_> {
    async fn consider(&self, offer: &Offer) -> Consent {
        if self.allow_download {
            return Consent::Chose(0);
        }
        if !self.session.is_attended() {
            return Consent::Absent;
        }
        let field = Field::new(FieldKind::Single, "Download", "Go ahead?");
        let field = offer.choices.iter().fold(field, |field, (name, cost)| field.option(name, cost)).option(NO, "");
        let form = Form::new(&offer.question, vec![field]).intro(Block::Text(offer.explanation.clone()));
        let answer = self.session.form(form).await.unwrap_or_default().concat().concat();
        offer.choices.iter().position(|(name, _)| *name == answer).map_or(Consent::Declined, Consent::Chose)
    }

    fn progress(&self, progress: &Progress) {
        self.session.working(progress.to_string(), progress.percent);
    }
}
