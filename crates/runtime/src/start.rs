//! From options and config to a running session.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use agent_core::{Connection, Level, Mode, Session, SessionBuilder, SlashError, SystemPrompt};
use async_trait::async_trait;
use cxagent_os::Spawner;
use cxagent_permissions::{Policy, PolicyOptions, Rule};
use cxagent_sessions::{Log, Sessions, Switch};
use cxagent_tools::{Copies, InstructionFiles, UserFiles};

use crate::claude_settings::ClaudeSettings;
use crate::config::Config;
use crate::key_mask::Keys;
use crate::models::Models;
use crate::project::Project;
use crate::{Error, Folders, Options, Resume, equipment};

type Customise = Arc<dyn Fn(SessionBuilder) -> SessionBuilder + Send + Sync>;

/// What a feature is equipped from.
#[derive(Clone)]
pub(crate) struct Parts {
    pub(crate) options: Options,
    pub(crate) folders: Folders,
    /// The real path of the working folder.
    pub(crate) folder: PathBuf,
    pub(crate) config: Arc<Config>,
    pub(crate) project: Arc<Project>,
    pub(crate) policy: Arc<Policy>,
    pub(crate) models: Arc<Models>,
    pub(crate) keys: Arc<Keys>,
    pub(crate) spawner: Spawner,
    pub(crate) copies: Copies,
    pub(crate) settings: Arc<ClaudeSettings>,
    pub(crate) hooks: cxagent_hooks::Hooks,
    pub(crate) files: UserFiles,
    /// Set when the session is equipped with them.
    #[cfg(feature = "mcp")]
    pub(crate) servers: Arc<std::sync::OnceLock<cxagent_mcp::Mcp>>,
}

/// Starts a session. Call it inside a tokio runtime, and end it with [`Session::close`].
///
/// # Errors
/// If the config or an option is wrong, there is no model, or the session to resume cannot be opened.
pub async fn start(options: Options) -> Result<(Session, Connection), Error> {
    start_with(options, |builder| builder).await
}

/// As [`start`], and lets `customise` add tools, extensions or commands. It is called again for each session that
/// the user switches to.
///
/// # Errors
/// As [`start`].
pub async fn start_with(
    options: Options,
    customise: impl Fn(SessionBuilder) -> SessionBuilder + Send + Sync + 'static,
) -> Result<(Session, Connection), Error> {
    assemble(options, Arc::new(customise)).await.map_err(|failure| failure.error)
}

/// Why a session did not start.
pub(crate) struct StartFailure {
    pub(crate) error: Error,
    /// The model's API key was not found, or no model was.
    pub(crate) lacks_key: bool,
}

impl<E: Into<Error>> From<E> for StartFailure {
    fn from(error: E) -> Self {
        Self { error: error.into(), lacks_key: false }
    }
}

pub(crate) async fn assemble(
    mut options: Options,
    customise: Customise,
) -> Result<(Session, Connection), StartFailure> {
    let folders = Folders::locate(options.config_dir.as_deref())?;
    let sessions = Sessions::new(&folders.data);
    let here = real_folder(&options.folder)?;
    let (log, temporary) = crate::opening::open_log(&sessions, &here, &options)?;
    if options.terms.is_some() {
        log.keep_aside();
    }
    let mut notices: Vec<_> = log.warnings().iter().map(|warning| (Level::Warning, warning.clone())).collect();
    let folder = working_folder(&log, here, &mut notices);
    let granted_in = options.granted_in.clone().or_else(|| Some(folder.clone()));
    // The tries are for the first goal alone.
    let given = Options { granted_in, tries: None, session_id: None, fork_session: false, ..options.clone() };
    if options.withdraw_grants_outside(&folder) {
        let text = "Flags that grant permissions apply only to the folder where you started cxagent.";
        notices.push((Level::Info, text.into()));
    }
    let parts = Parts::gather(options, folders, folder)?;
    parts.settings.require_usable(parts.options.starting_mode())?;
    for folder in &parts.options.add_dirs {
        parts.policy.add_folder(folder).map_err(|why| Error::Usage(format!("--add-dir: {why}")))?;
    }
    let chosen = parts.models.choose(&parts.options, &parts.config, log.last_model()).await?;
    notices.extend(chosen.announcement.clone().map(|text| (Level::Info, text)));

    let builder = parts.base(Session::builder(chosen.provider.clone())).store(log.clone());
    // The first extension closes last.
    let builder = temporary.into_iter().fold(builder, |builder, temporary| builder.extension(Arc::new(temporary)));
    let switcher = Switcher::new(&parts, given, customise.clone());
    let builder = equipment::equip(builder, &parts, &log, switcher, chosen.needs_setup)?;
    *agent_core::lock(&parts.options.policy) = Arc::downgrade(&parts.policy);

    let (session, connection) = customise(builder).start()?;
    notices.extend(parts.config.document.take_warnings().into_iter().map(|warning| (Level::Warning, warning)));
    notices.into_iter().for_each(|(level, text)| session.passing_notice(level, text));
    Ok((session, connection))
}

impl Parts {
    pub(crate) fn gather(options: Options, folders: Folders, folder: PathBuf) -> Result<Self, Error> {
        let config = Config::load(&folders.config_file(), &folder)?;
        Self::from_config(options, folders, folder.clone(), config, |policy| Project::load(&folder, policy))
    }

    pub(crate) fn from_config(
        options: Options,
        folders: Folders,
        folder: PathBuf,
        config: Config,
        load_project: impl FnOnce(Arc<Policy>) -> Result<Arc<Project>, crate::ConfigError>,
    ) -> Result<Self, Error> {
        let config = Arc::new(config);
        let keys = Keys::new(&config);
        let spawner = keys.spawner();
        let models = Models::new(&config, keys.clone(), &folders, &options);
        let policy = policy_options(&options, &folders, &folder, &config, &models)?;
        let policy = match &options.terms {
            Some(terms) => terms.policy(policy)?,
            None => Policy::new(policy),
        };
        let project = load_project(policy.clone())?;
        let copies = Copies::new(spawner.clone(), folders.data.join("worktrees"));
        let settings = Arc::new(ClaudeSettings::load(&options, &folders, &folder, &config, &project, policy.clone())?);
        let hooks = cxagent_hooks::Hooks::new(spawner.clone(), crate::hooks::project_of(&folder, &settings), "");
        let files =
            crate::skills::user_files(&options, &folders, policy.clone(), crate::hooks::for_files(&hooks, &settings))?;
        Ok(Self {
            options,
            folders,
            folder,
            config,
            project,
            policy,
            models,
            keys,
            spawner,
            copies,
            settings,
            hooks,
            files,
            #[cfg(feature = "mcp")]
            servers: Arc::default(),
        })
    }

    pub(crate) fn instruction_files(&self) -> InstructionFiles {
        let folders = crate::skills::user_folders(&self.options, &self.folders);
        InstructionFiles::new(folders, self.policy.clone(), self.options.starting_mode())
    }

    pub(crate) fn base(&self, builder: SessionBuilder) -> SessionBuilder {
        let mut settings = self.config.settings;
        settings.max_steps = self.options.max_steps.unwrap_or(settings.max_steps);
        let prompt = SystemPrompt::default().instructions(Arc::new(self.instruction_files()));
        // The Agent SDK passes an empty one when its user has none.
        let role = self.options.system_prompt.iter().filter(|text| !text.trim().is_empty());
        let prompt = role.fold(prompt, SystemPrompt::role);
        let added =
            self.policy.added_folders().into_iter().map(|folder| format!("You may also work in {}", folder.display()));
        let prompt = added.fold(prompt, |prompt, text| prompt.append(&text));
        let mut tools = self.config.tools.clone();
        if let Some(lists) = self.options.tools.as_ref().filter(|lists| lists[..] != ["default"]) {
            tools = tools.with_built_in_tools(
                lists.iter().flat_map(|list| list.split([',', ' '])).filter(|name| !name.is_empty()),
            );
        }
        let prompt = self.options.append_system_prompt.iter().fold(prompt, |prompt, text| prompt.append(text));
        let builder = if self.config.classifier.is_some() { builder.offer_mode(Mode::Auto) } else { builder };
        builder
            .folder(&self.folder)
            .prompt(prompt)
            .settings(settings)
            .tool_filter(tools)
            .mode(self.options.starting_mode())
            .attended(self.options.attended)
    }

    pub(crate) fn tool_options(&self, scratch: &Path) -> cxagent_tools::Options {
        self.policy.allow_reading(scratch);
        let mut options = cxagent_tools::Options::new(self.spawner.clone(), scratch.to_owned());
        options.confinement = self.policy.switchable_confinement();
        options.index_folder = Some(self.folders.data.join("code-index"));
        options
    }
}

pub(crate) fn real_folder(folder: &Path) -> Result<PathBuf, Error> {
    let unusable =
        |error| Error::Usage(format!("Cannot work in {}: {error}. Change to another folder.", folder.display()));
    folder.canonicalize().map_err(unusable)
}

/// A conversation is about its own folder, wherever it is resumed from.
fn working_folder(log: &Log, here: PathBuf, notices: &mut Vec<(Level, String)>) -> PathBuf {
    match log.folder().canonicalize() {
        Ok(own) if own == here => here,
        Ok(own) => {
            notices.push((Level::Info, format!("This session works in its own folder, {}.", own.display())));
            own
        }
        Err(_) => {
            let gone = format!("{} is gone, so this session continues in {}.", log.folder().display(), here.display());
            notices.push((Level::Warning, gone));
            log.move_to(&here);
            here
        }
    }
}

fn policy_options(
    options: &Options,
    folders: &Folders,
    folder: &Path,
    config: &Config,
    models: &Models,
) -> Result<PolicyOptions, Error> {
    let mut policy = PolicyOptions::new(folder, &folders.config, &folders.data);
    policy.home = folders.home.clone();
    policy.trust_this_run = options.trust;
    policy.trust_project_settings = options.trust_project_settings;
    policy.sandbox =
        (options.sandbox || crate::claude_settings::asks_for_sandbox(options) || config.sandbox_enabled == Some(true))
            .then(|| config.sandbox.clone());
    policy.optional_sandbox = config.sandbox_enabled.is_none().then(|| config.sandbox.clone());
    policy.upstream_proxy = Some(Arc::new(cxagent_net::proxy_for));
    let data = folders.data.clone();
    policy.closed_ports =
        Some(Arc::new(move |port| crate::web_server::running(&data).is_some_and(|it| it.port == port)));
    policy.rules = config.rules.clone();
    for (flag, lists, rules) in [
        ("--allowedTools", &options.allowed_tools, &mut policy.rules.allow),
        ("--disallowedTools", &options.disallowed_tools, &mut policy.rules.deny),
    ] {
        for list in lists {
            rules.extend(Rule::parse_list(list).map_err(|error| Error::Usage(format!("{flag}: {error}")))?);
        }
    }
    policy.rules.deny = crate::config::in_both_forms(policy.rules.deny);
    match (config.classifier.as_deref().map(|name| models.connect(name, None)), options.mode) {
        (Some(Ok(classifier)), _) => policy.classifier = Some(classifier),
        (Some(Err(error)), Some(Mode::Auto)) => return Err(Error::Usage(error)),
        (None, Some(Mode::Auto)) => config.document.warn(
            "The config names no \"classifier\" for the auto mode, so it asks about commands as accept-edits does."
                .into(),
        ),
        _ => {}
    }
    Ok(policy)
}

/// Starts the session that `/new` or `/sessions` asks for, and moves the front ends to it.
pub(crate) struct Switcher {
    options: Options,
    customise: Customise,
    models: Arc<Models>,
    /// Without providers in the config, `--model` is an id at a discovered endpoint.
    is_configured: bool,
}

impl Switcher {
    pub(crate) fn new(parts: &Parts, options: Options, customise: Customise) -> Arc<Self> {
        let is_configured = !parts.config.providers.is_empty();
        Arc::new(Self { options, customise, models: parts.models.clone(), is_configured })
    }
}

#[async_trait]
impl Switch for Switcher {
    async fn switch(&self, session: &Session, to: Option<String>) -> Result<(), SlashError> {
        let mut options =
            Options { folder: session.folder().into(), mode: Some(session.mode()), ..self.options.clone() };
        let model = session.agent().model();
        (options.model, options.thinking, options.local) = (None, None, false);
        if self.models.is_local(&model.name) && (to.is_none() || self.options.local) {
            (options.model, options.thinking, options.local) = (Some(model.name), model.thinking, true);
        } else if to.is_none() && self.models.find(&model.name).is_ok_and(|entry| entry.name == model.name) {
            (options.model, options.thinking) = (Some(model.name), model.thinking);
        } else if !self.is_configured {
            options.model = self.options.model.clone().filter(|_| !self.options.local);
        }
        if options.is_hosted {
            let mut next = agent_core::Destination::default();
            (next.session, next.folder, next.mode) = (to, options.folder, options.mode);
            (next.model, next.thinking) = (options.model, options.thinking);
            session.send_elsewhere(next);
            return Ok(());
        }
        options.resume = to.map_or(Resume::New, Resume::Id);
        let (next, connection) = assemble(options, self.customise.clone()).await.map_err(|failure| failure.error)?;
        session.hand_over(&next, connection);
        Ok(())
    }

    fn leaves_it_running(&self) -> bool {
        self.options.is_hosted
    }
}
