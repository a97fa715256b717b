//! What all requests share: the settings, and the sessions that the server has a connection to.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use agent_core::{Command, Destination, lock};
use axum::http::StatusCode;
use cxagent_runtime::web_server::Settings;
use cxagent_runtime::{Error, Folders, Options, Resume, host};
use cxagent_sessions::Sessions;

use crate::access::Access;
use crate::addresses::Addresses;
use crate::allow::{self, Right};
use crate::highlight::Highlighter;
use crate::overview::Overview;
use crate::refusal::Refusal;
use crate::session::OpenSession;

/// Each has a process.
const MOST_OPEN_SESSIONS: usize = 128;

pub(crate) struct App {
    pub(crate) settings: Settings,
    pub(crate) folders: Folders,
    pub(crate) sessions: Sessions,
    pub(crate) access: Access,
    pub(crate) addresses: Addresses,
    pub(crate) overview: Overview,
    pub(crate) highlighter: Highlighter,
    options: Options,
    open: Mutex<HashMap<String, Arc<OpenSession>>>,
    /// The sessions that are being opened, so that two pages get one connection.
    opening: Mutex<HashMap<String, Arc<tokio::sync::Mutex<()>>>>,
}

impl App {
    pub(crate) fn new(
        mut settings: Settings,
        mut options: Options,
        folders: Folders,
        access: Access,
        addresses: Addresses,
        remarks: &mut Vec<String>,
    ) -> Result<Arc<Self>, Error> {
        let real = |root: &PathBuf| {
            let unusable = |error| remarks.push(format!("{} in web.roots cannot be used: {error}.", root.display()));
            root.canonicalize().map_err(unusable).ok()
        };
        settings.roots = settings.roots.iter().filter_map(real).collect();
        options.folder = options.folder.canonicalize()?;
        options.attended = true;
        options.without_setup = !settings.allow.config;
        Ok(Arc::new(Self {
            sessions: Sessions::new(&folders.data),
            settings,
            folders,
            access,
            addresses,
            options,
            overview: Overview::default(),
            highlighter: Highlighter::default(),
            open: Mutex::default(),
            opening: Mutex::default(),
        }))
    }

    pub(crate) fn open_sessions(&self) -> Vec<Arc<OpenSession>> {
        lock(&self.open).values().cloned().collect()
    }

    pub(crate) fn if_open(&self, id: &str) -> Option<Arc<OpenSession>> {
        lock(&self.open).get(&id.to_ascii_uppercase()).filter(|session| !session.view().is_closed).cloned()
    }

    /// The whole id of the session that is open or saved.
    pub(crate) fn resolve(&self, id: &str) -> Result<String, Refusal> {
        let saved = || self.sessions.resolve(id).ok().filter(|whole| whole.eq_ignore_ascii_case(id));
        let unknown =
            || Refusal::not_found("There is no such session. It was deleted, or ended before its first message.");
        self.if_open(id).map(|open| open.id.clone()).or_else(saved).ok_or_else(unknown)
    }

    /// Attaches to the session, or resumes it.
    pub(crate) async fn session(self: &Arc<Self>, id: &str) -> Result<Arc<OpenSession>, Refusal> {
        let id = self.resolve(id)?;
        let turn = {
            let mut opening = lock(&self.opening);
            opening.retain(|_, turn| Arc::strong_count(turn) > 1);
            opening.entry(id.clone()).or_default().clone()
        };
        let _turn = turn.lock().await;
        if let Some(open) = self.if_open(&id) {
            return Ok(open);
        }
        let mut options = self.options.moved_to(&self.options.folder);
        options.resume = Resume::Id(id);
        options.worktree = None;
        self.connect(options).await
    }

    pub(crate) async fn start(self: &Arc<Self>, folder: &str, in_copy: bool) -> Result<Arc<OpenSession>, Refusal> {
        let mut options = self.options.moved_to(self.allowed_folder(&self.typed_path(folder))?);
        options.worktree = in_copy.then(String::new).or(options.worktree);
        let session = self.connect(options).await?;
        session.mark_used();
        Ok(session)
    }

    /// Opens the session that `/new` or `/sessions` has chosen.
    pub(crate) async fn follow(self: &Arc<Self>, destination: Destination) -> Result<Arc<OpenSession>, Refusal> {
        if let Some(id) = &destination.session {
            return self.session(id).await;
        }
        let mut options = self.options.moved_to(self.allowed_folder(&destination.folder)?);
        options.mode = destination.mode;
        options.model = destination.model;
        options.thinking = destination.thinking;
        options.local = false;
        let session = self.connect(options).await?;
        session.mark_used();
        Ok(session)
    }

    async fn connect(self: &Arc<Self>, options: Options) -> Result<Arc<OpenSession>, Refusal> {
        if lock(&self.open).len() >= MOST_OPEN_SESSIONS {
            let problem = format!("{MOST_OPEN_SESSIONS} sessions are open. Stop one first.");
            return Err(Refusal::new(StatusCode::SERVICE_UNAVAILABLE, problem));
        }
        let idle = Duration::from_secs(60 * self.settings.idle_minutes);
        let (session, following) =
            OpenSession::catch_up(host::open_pinned(options, &[]).await?, idle, &self.folders.data).await?;
        lock(&self.open).insert(session.id.clone(), session.clone());
        let (app, followed) = (self.clone(), session.clone());
        tokio::spawn(async move {
            following.await;
            lock(&app.open).retain(|_, other| !Arc::ptr_eq(other, &followed));
            drop(followed);
            cxagent_os::release_free_memory();
        });
        self.overview.refresh();
        Ok(session)
    }

    pub(crate) fn check(&self, session: &OpenSession, command: &Command) -> Result<(), Refusal> {
        allow::check(command, &session.view().state, self.settings.allow, &self.folders)
    }

    /// A relative one starts at the first root.
    pub(crate) fn typed_path(&self, typed: &str) -> PathBuf {
        match (Path::new(typed).strip_prefix("~"), &self.folders.home) {
            (Ok(rest), Some(home)) => home.join(rest),
            _ => self.settings.roots.first().unwrap_or(&self.options.folder).join(typed),
        }
    }

    /// Its real path, if a session may start there.
    pub(crate) fn allowed_folder(&self, folder: &Path) -> Result<PathBuf, Refusal> {
        let is_below_a_root = |path: &Path| self.settings.roots.iter().any(|root| path.starts_with(root));
        // Of a folder outside the roots, it is not even said whether it exists.
        let nearest = folder.ancestors().find_map(|above| above.canonicalize().ok()).unwrap_or_default();
        if !is_below_a_root(&nearest) {
            Right::OpenAnywhere.require(self.settings.allow, "Starting a session outside web.roots")?;
        }
        let real = folder.canonicalize().ok().filter(|real| real.is_dir());
        real.ok_or_else(|| Refusal::bad(format!("{} is not a folder.", folder.display())))
    }

    /// With `~` for the home folder.
    pub(crate) fn short_path(&self, path: &Path) -> String {
        match self.folders.home.as_ref().and_then(|home| path.strip_prefix(home).ok()) {
            Some(rest) if rest.as_os_str().is_empty() => "~".into(),
            Some(rest) => format!("~/{}", rest.display()),
            None => path.display().to_string(),
        }
    }

    pub(crate) fn uploads_folder(&self, id: &str) -> PathBuf {
        self.sessions.scratch_folder(id).join("uploads")
    }
}
