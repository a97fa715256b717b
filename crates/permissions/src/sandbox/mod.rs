//! Commands confined by the kernel. What each may reach is planned here, and enforced by a module for the system.

mod blocked;
mod caches;
#[cfg_attr(target_os = "linux", path = "linux/mod.rs")]
#[cfg_attr(not(target_os = "linux"), path = "unsupported.rs")]
mod kernel;
mod overlay;
mod plan;
mod scan;
mod scratch;
mod watch;

use std::collections::{BTreeSet, HashMap};
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, Mutex, OnceLock};

use agent_core::{Mode, lock};
use cxagent_os::Confinement;

use crate::disk::Disk;
use crate::network::{Network, Servers};
use crate::paths::abridged;
use crate::policy::State;
use crate::{UpstreamProxy, WarningTopic};
pub(crate) use kernel::Kernel;
use overlay::Cover;
pub use overlay::Overlay;
use plan::{Layer, Plan};
use scan::Scan;
use scratch::Scratch;

/// What confined commands may reach beyond the defaults. A path may begin with `~`, or be relative to the folder.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct SandboxConfig {
    /// They share the machine's network. Otherwise they have a loopback of their own.
    pub network: bool,
    /// Without `network`, they reach hosts through a proxy, as `connect` rules and the user allow. It needs a session
    /// that the policy has [equipped](crate::Policy::equip).
    pub network_by_host: bool,
    /// More that they may write.
    pub writable: Vec<PathBuf>,
    /// More that they cannot read.
    pub hidden: Vec<PathBuf>,
}

impl SandboxConfig {
    pub(crate) fn has_proxy(&self) -> bool {
        self.network_by_host && !self.network
    }
}

pub(crate) struct Sandbox {
    /// Its writable paths are real. They are resolved once, so that no command can redirect one by a link.
    pub(crate) config: SandboxConfig,
    state: Arc<Mutex<State>>,
    /// Tried when it is first needed. The error names what is missing.
    kernel: OnceLock<Result<Arc<Kernel>, String>>,
    scratch: Mutex<Option<Scratch>>,
    caches: OnceLock<Caches>,
    scans: Mutex<HashMap<PathBuf, Scan>>,
    /// What was hidden from the latest command.
    hidden: Mutex<Vec<PathBuf>>,
    pub(crate) watch: watch::NewPathWatch,
    pub(crate) network: Arc<Network>,
    pub(crate) servers: Servers,
}

/// What every command gets in place of the package caches.
#[derive(Default)]
struct Caches {
    _claim: Option<caches::Layers>,
    layers: Vec<(PathBuf, Layer)>,
    variables: Vec<(&'static str, PathBuf)>,
}

impl Sandbox {
    pub(crate) fn new(mut config: SandboxConfig, state: Arc<Mutex<State>>, upstream: Option<UpstreamProxy>) -> Self {
        let places = lock(&state).places.clone();
        let absolute = |path: &PathBuf| match (path.strip_prefix("~"), &places.home) {
            (Ok(rest), Some(home)) => home.join(rest),
            _ => places.project.join(path),
        };
        // One that cannot be resolved is not writable, since each command's plan checks that it is real.
        config.writable = config.writable.iter().map(|path| Disk::default().real(&absolute(path))).collect();
        config.hidden = config.hidden.iter().map(absolute).collect();
        let network = Arc::new(Network::new(state.clone(), upstream));
        let (kernel, scratch, caches, scans, hidden, watch, servers) = Default::default();
        Self { config, state, kernel, scratch, caches, scans, hidden, watch, network, servers }
    }

    /// The first call runs a trial command. The error names what the kernel lacks.
    pub(crate) fn kernel(&self) -> Result<Arc<Kernel>, String> {
        self.kernel.get_or_init(|| Kernel::new(self.config.network).map(Arc::new)).clone()
    }

    /// The error names what the kernel lacks.
    pub(crate) fn turn_on(&self) -> Result<(), String> {
        self.kernel()?;
        for path in self.config.writable.iter().filter(|path| !path.exists()) {
            self.warn(format!(
                "sandbox.writable names {}, which commands cannot make. Create it first.",
                path.display()
            ));
        }
        let mut state = lock(&self.state);
        state.sandbox_is_on = true;
        state.sandbox_was_on = true;
        Ok(())
    }

    /// Whether a command may have run in it.
    pub(crate) fn was_on(&self) -> bool {
        lock(&self.state).sandbox_was_on
    }

    /// Removes the temporary folder. A later command gets a new one.
    pub(crate) fn clean_up(&self) {
        lock(&self.scratch).take();
    }

    /// Where the file is that commands see at `path`, if it is one that they wrote to their own `/tmp`.
    pub(crate) fn written_at(&self, path: &Path) -> Option<PathBuf> {
        lock(&self.scratch).as_ref()?.written_at(path)
    }

    /// The ports of the servers that commands have started, where only other commands can reach them.
    pub(crate) fn listening_ports(&self) -> BTreeSet<u16> {
        let Some(Ok(kernel)) = self.kernel.get() else { return BTreeSet::new() };
        kernel.listening_ports().into_iter().filter(|port| Some(*port) != self.network.proxy_port()).collect()
    }

    fn warn(&self, text: String) {
        lock(&self.state).warnings.add(WarningTopic::Sandbox, text);
    }

    fn mount_caches(&self, kernel: &Kernel) -> io::Result<Caches> {
        let places = lock(&self.state).places.clone();
        let [_, data_folder] = &places.own;
        let claim = caches::Layers::claim(data_folder, &places.project, places.home.as_deref())?;
        let covers: Vec<_> = claim.covers.iter().map(|(_, cover)| cover).collect();
        let mounted = kernel.share(&covers)?;
        let mut layers = vec![(claim.stand_ins(), Layer::Writable)];
        for cover in covers {
            if mounted.contains(&cover.at) {
                layers.push((cover.folder.clone(), Layer::Private(cover.at.clone())));
            } else {
                let cache = cover.folder.display();
                self.warn(format!(
                    "The sandbox cannot mount an overlay on {cache}, so commands cannot add to that cache."
                ));
            }
        }
        Ok(Caches { layers, variables: claim.variables(|cover| mounted.contains(&cover.at)), _claim: Some(claim) })
    }

    fn plan(&self, folder: &Path, caches: &Caches, covers: &[Cover]) -> io::Result<(Plan, PathBuf)> {
        let mut known = lock(&self.scratch);
        let scratch = match known.take().filter(|scratch| scratch.folder.exists()) {
            Some(scratch) => known.insert(scratch),
            None => {
                let scratch = known.insert(Scratch::new()?);
                lock(&self.state).places.readable.extend([scratch.temporary(), scratch.written_to_tmp()]);
                scratch
            }
        };
        // Secrets stay hidden in every mode, bypass included.
        let situation = lock(&self.state).situation(folder, Mode::AcceptEdits);
        let plan = Plan::new(&situation, &self.config, scratch, &caches.layers, &mut lock(&self.scans), covers)?;
        Ok((plan, scratch.temporary()))
    }

    fn confine_over(&self, command: &mut Command, folder: &Path, covers: &[Cover]) -> io::Result<()> {
        let kernel = self.kernel().map_err(io::Error::other)?;
        let caches = self.caches.get_or_init(|| {
            let unusable = |error| self.warn(format!("Sandboxed commands cannot add to package caches: {error}."));
            self.mount_caches(&kernel).map_err(unusable).unwrap_or_default()
        });
        let (plan, temporary) = self.plan(folder, caches, covers)?;
        if let Some(root) = &plan.cut_short {
            self.warn(format!(
                "{} is too large for the sandbox to search whole, so secret files deep in it may be readable. \
                 Name them in sandbox.hidden.",
                root.display()
            ));
        }
        if let Some(folder) = &plan.unsearched {
            let folder = abridged(folder);
            self.warn(format!("{folder} is too deep or closed to search for secret files, so the sandbox hides it."));
        }
        *lock(&self.hidden) = plan.hidden().map(Path::to_owned).collect();
        self.watch.add_git_folders(&plan.git_folders);
        command.env("TMPDIR", temporary).env("CXAGENT_SANDBOX", "1").envs(caches.variables.iter().cloned());
        if self.config.has_proxy() {
            self.network.connect(command, &kernel)?;
        }
        let cwd = std::path::absolute(command.get_current_dir().unwrap_or(folder))?;
        kernel.confine(command, &plan, covers, &cwd)
    }
}

impl Confinement for Sandbox {
    fn confine(&self, command: &mut Command, folder: &Path) -> io::Result<()> {
        self.confine_over(command, folder, &[])
    }

    fn is_on(&self) -> bool {
        lock(&self.state).sandbox_is_on
    }

    fn explain(&self, output: &str) -> Option<String> {
        blocked::explain(output, &self.config, &lock(&self.hidden))
    }
}
