//! Commands confined by the kernel. What each may reach is planned here, and enforced by a module for the system.

mod blocked;
#[cfg_attr(target_os = "linux", path = "linux/mod.rs")]
#[cfg_attr(not(target_os = "linux"), path = "unsupported.rs")]
mod kernel;
mod overlay;
mod plan;
mod scan;
mod watch;

use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, Mutex};

use agent_core::{Mode, lock};
use cxagent_os::{Confinement, create_private_dir};
use tempfile::TempDir;

use crate::WarningTopic;
use crate::disk::Disk;
use crate::paths::abridged;
use crate::policy::State;
use overlay::Cover;
pub use overlay::Overlay;
use plan::Plan;
use scan::Scan;

/// What confined commands may reach beyond the defaults. A path may begin with `~`, or be relative to the folder.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct SandboxConfig {
    /// They share the machine's network. Otherwise they have only a loopback of their own.
    pub network: bool,
    /// More that they may write.
    pub writable: Vec<PathBuf>,
    /// More that they cannot read.
    pub hidden: Vec<PathBuf>,
}

pub(crate) struct Sandbox {
    /// Its writable paths are real. They are resolved once, so that no command can redirect one by a link.
    config: SandboxConfig,
    state: Arc<Mutex<State>>,
    kernel: kernel::Kernel,
    /// Holds the commands' temporary folder, and beside it files that they must not change.
    scratch: Mutex<Option<TempDir>>,
    scans: Mutex<HashMap<PathBuf, Scan>>,
    /// What was hidden from the latest command.
    hidden: Mutex<Vec<PathBuf>>,
    pub(crate) watch: watch::NewPathWatch,
}

impl Sandbox {
    /// The error names what the kernel lacks.
    pub(crate) fn new(mut config: SandboxConfig, state: Arc<Mutex<State>>) -> Result<Self, String> {
        let places = lock(&state).places.clone();
        let absolute = |path: &PathBuf| match (path.strip_prefix("~"), &places.home) {
            (Ok(rest), Some(home)) => home.join(rest),
            _ => places.project.join(path),
        };
        // One that cannot be resolved is not writable, since each command's plan checks that it is real.
        config.writable = config.writable.iter().map(|path| Disk::default().real(&absolute(path))).collect();
        config.hidden = config.hidden.iter().map(absolute).collect();
        let kernel = kernel::Kernel::new(config.network)?;
        for path in config.writable.iter().filter(|path| !path.exists()) {
            lock(&state).warnings.add(
                WarningTopic::Sandbox,
                format!("sandbox.writable names {}, which commands cannot make. Create it first.", path.display()),
            );
        }
        let (scratch, scans, hidden, watch) = Default::default();
        Ok(Self { config, state, kernel, scratch, scans, hidden, watch })
    }

    /// Removes the temporary folder. A later command gets a new one.
    pub(crate) fn clean_up(&self) {
        lock(&self.scratch).take();
    }

    fn scratch_folder(&self) -> io::Result<PathBuf> {
        let mut scratch = lock(&self.scratch);
        if let Some(folder) = scratch.as_ref().filter(|folder| folder.path().exists()) {
            return Ok(folder.path().to_owned());
        }

        let mut builder = tempfile::Builder::new();
        #[cfg(unix)]
        builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
        let made = builder.prefix("cxagent-").tempdir_in(std::env::temp_dir().canonicalize()?)?;
        create_private_dir(&made.path().join(plan::TEMPORARY))?;
        let folder = scratch.insert(made).path().to_owned();
        lock(&self.state).places.readable.push(folder.join(plan::TEMPORARY));
        Ok(folder)
    }

    fn confine_over(&self, command: &mut Command, folder: &Path, covers: &[Cover]) -> io::Result<()> {
        let scratch = self.scratch_folder()?;
        // Secrets stay hidden in every mode, bypass included.
        let situation = lock(&self.state).situation(folder, Mode::AcceptEdits);
        let plan = Plan::new(&situation, &self.config, &scratch, &mut lock(&self.scans), covers)?;
        let warn = |text: String| lock(&self.state).warnings.add(WarningTopic::Sandbox, text);
        if let Some(root) = &plan.cut_short {
            warn(format!(
                "{} is too large for the sandbox to search whole, so secret files deep in it may be readable. \
                 Name them in sandbox.hidden.",
                root.display()
            ));
        }
        if let Some(folder) = &plan.unsearched {
            let folder = abridged(folder);
            warn(format!("{folder} is too deep or closed to search for secret files, so the sandbox hides it."));
        }
        *lock(&self.hidden) = plan.hidden().map(Path::to_owned).collect();
        self.watch.add_git_folders(&plan.git_folders);
        command.env("TMPDIR", scratch.join(plan::TEMPORARY)).env("CXAGENT_SANDBOX", "1");
        let cwd = std::path::absolute(command.get_current_dir().unwrap_or(folder))?;
        self.kernel.confine(command, &plan, covers, &cwd)
    }
}

impl Confinement for Sandbox {
    fn confine(&self, command: &mut Command, folder: &Path) -> io::Result<()> {
        self.confine_over(command, folder, &[])
    }

    fn explain(&self, output: &str) -> Option<String> {
        blocked::explain(output, self.config.network, &lock(&self.hidden))
    }
}
