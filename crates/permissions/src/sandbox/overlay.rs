//! Showing one command other contents at a folder's own path.

use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use cxagent_os::Confinement;

use super::{Sandbox, kernel};
use crate::Policy;

/// A private view of folders, each at its usual path. A command sees the files of an upper folder in place of the real
/// ones, and all that it writes there goes to the upper folder. No other process sees any of it.
///
/// This is Linux's overlayfs: a character device 0:0 in the upper folder hides the real file of that name. As a
/// [`Confinement`] it limits nothing else; [`Policy::confinement_with`] adds the sandbox. Run one command at a time.
#[derive(Clone, Debug)]
pub struct Overlay {
    pub(super) covers: Vec<Cover>,
}

#[derive(Clone, Debug)]
#[cfg_attr(not(target_os = "linux"), expect(dead_code))]
pub(super) struct Cover {
    pub(super) folder: PathBuf,
    pub(super) upper: PathBuf,
    pub(super) work: PathBuf,
    /// Where it is mounted. One that is not on its own folder is staged there, to be put in place later.
    pub(super) at: PathBuf,
}

impl Overlay {
    /// Covers the real path `folder`. `upper` and the empty `work` must exist, on one file system and outside it.
    pub fn new(folder: impl Into<PathBuf>, upper: impl Into<PathBuf>, work: impl Into<PathBuf>) -> Self {
        Self { covers: Vec::new() }.and(folder, upper, work)
    }

    /// Covers one more folder, which neither holds another nor lies in one.
    pub fn and(mut self, folder: impl Into<PathBuf>, upper: impl Into<PathBuf>, work: impl Into<PathBuf>) -> Self {
        let folder = folder.into();
        self.covers.push(Cover { at: folder.clone(), folder, upper: upper.into(), work: work.into() });
        self
    }

    /// Runs a trial command in the view, and blocks until it ends.
    ///
    /// # Errors
    /// Says why there can be no such view here, in words that can follow a colon.
    pub fn check(&self) -> Result<(), String> {
        kernel::try_overlay(self)
    }
}

impl Confinement for Overlay {
    fn confine(&self, command: &mut Command, folder: &Path) -> io::Result<()> {
        let cwd = std::path::absolute(command.get_current_dir().unwrap_or(folder))?;
        kernel::mount_overlay(command, self, &cwd)
    }

    fn explain(&self, _output: &str) -> Option<String> {
        None
    }
}

impl Policy {
    /// The sandbox, if there is one, for commands that see `overlay`. What it hides and protects is the same there.
    pub fn confinement_with(&self, overlay: Overlay) -> Option<Arc<dyn Confinement>> {
        Some(Arc::new(SandboxedOverlay { sandbox: self.sandbox.clone().filter(|sandbox| sandbox.was_on())?, overlay }))
    }
}

struct SandboxedOverlay {
    sandbox: Arc<Sandbox>,
    overlay: Overlay,
}

impl Confinement for SandboxedOverlay {
    fn confine(&self, command: &mut Command, folder: &Path) -> io::Result<()> {
        self.sandbox.confine_over(command, folder, &self.overlay.covers)
    }

    fn explain(&self, output: &str) -> Option<String> {
        self.sandbox.explain(output)
    }
}
