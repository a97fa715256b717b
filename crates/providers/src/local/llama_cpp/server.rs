//! The server of one local model, which every provider with the same settings shares, in any process.

use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, Weak};

use agent_core::text::thousands;
use agent_core::{ModelInfo, lock};
use cxagent_os::Spawner;

use super::gguf::{MemoryNeeds, SMALLEST_WINDOW};
use super::hub::TOKEN_VARIABLES;
use super::install::Program;
use super::launch::Launch;
use super::machine::Machine;
use super::server_folder::{ServerFolder, ServerLease};

use super::source::{Source, label_of};
use super::weights::{ModelFiles, Weights};
use super::{LocalOptions, StartError, StartHandler, blocking, cannot, download};
use crate::{KEY_VARIABLES, ProviderConfig};

static SERVERS: Mutex<Vec<Weak<Shared>>> = Mutex::new(Vec::new());
static SERIAL: AtomicU64 = AtomicU64::new(1);

/// The llama.cpp server behind a local provider. Processes with the same settings and
/// [folder](LocalOptions::folder) lease one. It ends when each of them has dropped its providers and these handles, or
/// has ended, even by SIGKILL.
#[derive(Clone)]
pub struct LocalServer(Arc<Shared>);

struct Shared {
    /// Its providers' [`ModelInfo::endpoint`]. The port will not do, since that changes with each run.
    endpoint: String,
    settings: Settings,
    spawner: Spawner,
    starting: tokio::sync::Mutex<()>,
    running: Mutex<Option<Arc<ServerLease>>>,
    /// Its folder, if the options name no folder.
    temporary: Mutex<Option<tempfile::TempDir>>,
}

#[derive(PartialEq)]
struct Settings {
    source: Source,
    window: Option<u64>,
    slots: u64,
    wants_images: bool,
    options: LocalOptions,
}

impl Settings {
    /// Another version may start the server in another way, so it has a folder of its own.
    fn server_folder(&self) -> Option<ServerFolder> {
        let Self { source, window, slots, wants_images, options } = self;
        let LocalOptions { server, server_arguments, memory, folder, hidden_values: _ } = options;
        let all = format!(
            "{:?}",
            (env!("CARGO_PKG_VERSION"), source, window, slots, wants_images, server, server_arguments, memory)
        );
        Some(ServerFolder(folder.as_ref()?.join(format!("servers/{:016x}", crate::fingerprint(all.bytes())))))
    }
}

impl LocalServer {
    /// The server behind the provider that gave `info`, if that is a local one.
    pub fn behind(info: &ModelInfo) -> Option<Self> {
        Self::all().into_iter().find(|server| server.0.endpoint == info.endpoint)
    }

    /// Lets go of every server, and waits for the end of those that no other process uses. Each starts again if it is
    /// needed.
    pub async fn release_all() {
        for running in Self::all().iter().filter_map(Self::running) {
            running.leave().await;
        }
    }

    /// Makes it ready, unless it is: finds or installs llama.cpp, finds or downloads the model, and loads it.
    /// Dropping the future stops all that, and keeps what was downloaded for the next time.
    ///
    /// # Errors
    /// If something is missing and not agreed to, does not fit the memory or the disk, or fails.
    pub async fn start(&self, handler: &dyn StartHandler) -> Result<(), StartError> {
        self.ready(handler).await.map(drop)
    }

    fn all() -> Vec<Self> {
        lock(&SERVERS).iter().filter_map(Weak::upgrade).map(Self).collect()
    }

    pub(super) fn of(config: &ProviderConfig) -> Result<Self, String> {
        let mut options = config.local.clone();
        let hidden_values = std::mem::take(&mut options.hidden_values);
        let (window, slots) = (config.context_window, config.max_concurrent.unwrap_or(1) as u64);
        let wants_images = config.images != Some(false);
        let settings = Settings { source: Source::parse(config.model.trim())?, window, slots, wants_images, options };
        let mut servers = lock(&SERVERS);
        servers.retain(|server| server.strong_count() > 0);
        let known = servers.iter().filter_map(Weak::upgrade).find(|server| server.settings == settings);
        let server = known.unwrap_or_else(|| {
            let hidden = KEY_VARIABLES.iter().chain(&TOKEN_VARIABLES).map(|name| (*name).to_owned());
            // At once, since after `/new` the process that has it now is about to leave.
            let lease = settings.server_folder().and_then(|folder| folder.join());
            let server = Arc::new(Shared {
                endpoint: format!("local-{}", SERIAL.fetch_add(1, Ordering::Relaxed)),
                settings,
                spawner: Spawner::new(hidden.collect(), Vec::new()),
                starting: tokio::sync::Mutex::default(),
                running: Mutex::new(lease.map(Arc::new)),
                temporary: Mutex::default(),
            });
            servers.push(Arc::downgrade(&server));
            server
        });
        hidden_values.into_iter().for_each(|value| server.spawner.hide_value(value));
        Ok(Self(server))
    }

    pub(super) fn endpoint(&self) -> &str {
        &self.0.endpoint
    }

    pub(super) fn label(&self) -> String {
        self.0.settings.source.label()
    }

    pub(super) fn running(&self) -> Option<Arc<ServerLease>> {
        lock(&self.0.running).clone().filter(|running| running.is_alive())
    }

    pub(super) async fn ready(&self, handler: &dyn StartHandler) -> Result<Arc<ServerLease>, StartError> {
        let _starting = self.0.starting.lock().await;
        if let Some(running) = self.running() {
            return Ok(running);
        }
        let lease = Arc::new(self.join_or_start(handler).await?);
        *lock(&self.0.running) = Some(lease.clone());
        Ok(lease)
    }

    fn server_folder(&self) -> Result<ServerFolder, String> {
        if let Some(folder) = self.0.settings.server_folder() {
            cxagent_os::create_private_dir(&folder.0).map_err(cannot("create", &folder.0))?;
            return Ok(folder);
        }
        let parent = std::env::temp_dir();
        let private = std::os::unix::fs::PermissionsExt::from_mode(0o700);
        let folder = tempfile::Builder::new().permissions(private).tempdir().map_err(cannot("write in", &parent))?;
        Ok(ServerFolder(lock(&self.0.temporary).insert(folder).path().into()))
    }

    async fn join_or_start(&self, handler: &dyn StartHandler) -> Result<ServerLease, StartError> {
        let (Shared { settings, spawner, .. }, folder) = (&*self.0, self.server_folder()?);
        let lock_file = folder.lock_file();
        let mut turn = download::lock(&lock_file, "the model", handler).await?;
        if let Some(lease) = folder.join() {
            return Ok(lease);
        }
        folder.vacated().await;
        let mut machine = Machine::survey(spawner, settings.options.memory).await;
        // A question may wait for hours, and must not hold up the others.
        drop(turn);

        // Both questions come before either download, so that the user can walk away.
        let weights = Weights::locate(&settings.source, settings.wants_images, &machine, handler).await?;
        let program = Program::locate(&settings.options, &machine, handler).await?;
        let was_fetched = !matches!((&weights, &program), (Weights::Here(_), Program::Here(_)));
        let program = program.install(spawner, handler).await?;
        let files = weights.fetch(handler).await?;

        turn = download::lock(&lock_file, "the model", handler).await?;
        if let Some(lease) = folder.join() {
            return Ok(lease);
        }
        if was_fetched {
            machine = Machine::survey(spawner, settings.options.memory).await;
        }
        let lease = self.fit(program, files, &machine).await?.start(&folder, spawner, handler).await?;
        drop(turn);
        Ok(lease)
    }

    /// Gives the model the window that the memory allows.
    async fn fit(&self, program: PathBuf, files: ModelFiles, machine: &Machine) -> Result<Launch, String> {
        let ModelFiles { parts, projector } = files;
        let settings = &self.0.settings;
        let (model, label) = (parts[0].clone(), label_of(&parts[0]));
        let unusable = |error| format!("{} cannot be used: {error}. Name a whole GGUF model.", model.display());
        let mut shape = blocking(move || MemoryNeeds::read(&parts)).await.map_err(unusable)?;
        let Settings { window, slots, wants_images, .. } = *settings;
        let projector_bytes = projector.as_ref().and_then(|path| path.metadata().ok()).map_or(0, |file| file.len());
        let least = shape.memory_for(window.unwrap_or(SMALLEST_WINDOW).saturating_mul(slots));
        // A model that fits only without its projector is still of use. An image then gets a warning.
        let projector = projector.filter(|_| wants_images && least.saturating_add(projector_bytes) <= machine.usable());
        if projector.is_some() {
            shape.weights = shape.weights.saturating_add(projector_bytes);
        }
        let window = window.unwrap_or_else(|| shape.window_in(machine.usable(), slots));
        let needed = shape.memory_for(window.saturating_mul(slots));
        let Some(spare) = machine.usable().checked_sub(needed) else {
            let times = if slots > 1 { format!(" for each of {slots} agents") } else { String::new() };
            let what = format!("{label} with a window of {} tokens{times}", thousands(window));
            return Err(machine.too_small_for(&what, needed));
        };
        let arguments = settings.options.server_arguments.clone();
        Ok(Launch { program, model, projector, label, window, slots, spare: spare.min(machine.free), arguments })
    }
}

impl PartialEq for LocalServer {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl std::fmt::Debug for LocalServer {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("LocalServer").field("model", &self.0.settings.source).finish_non_exhaustive()
    }
}
