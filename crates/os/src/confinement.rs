//! The seam between starting a command and confining it.

use std::io;
use std::path::Path;
use std::process::Command;

/// Limits what a child process can reach.
pub trait Confinement: Send + Sync {
    /// Arranges that `command`, which works in `folder`, runs confined or fails to start.
    fn confine(&self, command: &mut Command, folder: &Path) -> io::Result<()>;

    /// False while the user has it turned off. Commands then start without it.
    fn is_on(&self) -> bool {
        true
    }

    /// A line for the model, if the output of a confined command shows that it was blocked.
    fn explain(&self, output: &str) -> Option<String>;
}
