//! The sandbox on Linux: namespaces and mounts decide what a command sees, Landlock and seccomp what it may do.
//!
//! All is prepared in this process. The child makes only system calls between `fork` and `exec`, so no helper
//! program is needed and it works inside any binary.

mod limits;
mod mounts;
mod namespaces;
mod overlays;

use std::collections::BTreeSet;
use std::io;
use std::net::TcpStream;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Arc;

use rustix::net::AddressFamily;

use super::overlay::{Cover, Overlay};
use super::plan::{Layer, Plan};
use limits::Limits;
use mounts::Mounts;
use namespaces::Namespaces;
use overlays::Overlays;

/// Only a number gets from the child to us. A trial adds its stage's, to name what is missing.
const STAGE: i32 = 1 << 16;
const STAGES: [&str; 4] = [
    "this system does not let cxagent make a mount namespace",
    "this system does not allow mounts in a user namespace (on Ubuntu, AppArmor forbids them)",
    "Landlock or seccomp cannot be turned on",
    "this system does not allow an overlay mount of the folder",
];

pub(crate) struct Kernel {
    namespaces: Arc<Namespaces>,
    limits: Limits,
}

impl Kernel {
    /// Confines a trial command. The error names what is missing.
    pub(super) fn new(network: bool) -> Result<Self, String> {
        let kernel = Self { limits: Limits::new()?, namespaces: Arc::new(Namespaces::new(network)?) };
        let mut plan = Plan::default();
        plan.layers.extend(std::env::temp_dir().canonicalize().map(|folder| (folder, Layer::Hidden)));
        let mut trial = shell(":");
        let arranged = kernel.arrange(&mut trial, &plan, &[], Path::new("/"), STAGE);
        run_trial(trial, arranged).map(|()| kernel)
    }

    pub(super) fn confine(&self, command: &mut Command, plan: &Plan, covers: &[Cover], cwd: &Path) -> io::Result<()> {
        self.arrange(command, plan, covers, cwd, 0)
    }

    /// Mounts `covers` for all later commands, and gives the places of those that could be mounted.
    pub(super) fn share(&self, covers: &[&Cover]) -> io::Result<Vec<PathBuf>> {
        self.namespaces.share(covers)
    }

    /// A TCP socket in the commands' network, which does not block and is not yet connected.
    pub(crate) fn socket(&self, is_ipv6: bool) -> io::Result<TcpStream> {
        self.namespaces.socket(if is_ipv6 { AddressFamily::INET6 } else { AddressFamily::INET }).map(Into::into)
    }

    pub(super) fn listening_ports(&self) -> BTreeSet<u16> {
        self.namespaces.listening_ports()
    }

    #[expect(unsafe_code)]
    fn arrange(&self, command: &mut Command, plan: &Plan, covers: &[Cover], cwd: &Path, stage: i32) -> io::Result<()> {
        let namespaces = self.namespaces.clone();
        let overlays = Overlays::new(covers.iter().chain(&plan.staged), &namespaces)?;
        let mut mounts = Mounts::new(plan, cwd)?;
        let limits = self.limits.for_plan(plan, covers)?;
        let in_child = move || {
            namespaces.enter().map_err(failed(stage))?;
            overlays.apply().and_then(|()| mounts.apply()).map_err(failed(2 * stage))?;
            limits.apply().map_err(failed(3 * stage))
        };
        // SAFETY: the closure only makes system calls on what was prepared above. It neither allocates nor locks.
        unsafe { command.pre_exec(in_child) };
        Ok(())
    }
}

pub(super) fn try_overlay(overlay: &Overlay) -> Result<(), String> {
    let mut trial = shell(":");
    let arranged = arrange_overlay(&mut trial, overlay, Path::new("/"), STAGE);
    run_trial(trial, arranged)
}

pub(super) fn mount_overlay(command: &mut Command, overlay: &Overlay, cwd: &Path) -> io::Result<()> {
    arrange_overlay(command, overlay, cwd, 0)
}

#[expect(unsafe_code)]
fn arrange_overlay(command: &mut Command, overlay: &Overlay, cwd: &Path, stage: i32) -> io::Result<()> {
    let namespaces = Namespaces::new(true).map_err(io::Error::other)?;
    let overlays = Overlays::new(&overlay.covers, &namespaces)?;
    let cwd = mounts::c_path(cwd)?;
    let in_child = move || {
        namespaces.enter().map_err(failed(stage))?;
        overlays.apply().map_err(failed(4 * stage))?;
        // The old working folder is below the new mounts.
        Ok(rustix::process::chdir(&cwd)?)
    };
    // SAFETY: the closure only makes system calls on what was prepared above. It neither allocates nor locks.
    unsafe { command.pre_exec(in_child) };
    Ok(())
}

fn failed(stage: i32) -> impl Fn(io::Error) -> io::Error {
    move |error| io::Error::from_raw_os_error(stage + error.raw_os_error().unwrap_or(libc::EPERM))
}

fn run_trial(mut trial: Command, arranged: io::Result<()>) -> Result<(), String> {
    match arranged.and_then(|()| trial.status()) {
        Ok(status) if status.success() => Ok(()),
        Ok(status) => Err(format!("a confined trial command ended with {status}")),
        Err(error) => Err(match error.raw_os_error().filter(|code| *code >= STAGE) {
            Some(code) => {
                let stage = STAGES.get((code / STAGE - 1) as usize).unwrap_or(&"it cannot be set up");
                format!("{stage}: {}", io::Error::from_raw_os_error(code % STAGE))
            }
            None => format!("a confined trial command could not start: {error}"),
        }),
    }
}

fn shell(script: &str) -> Command {
    let mut command = Command::new("/bin/sh");
    command
        .args(["-c", script])
        .env_clear()
        .current_dir("/")
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::null());
    command
}

/// The result of a system call that rustix does not have.
fn checked(result: libc::c_long) -> io::Result<()> {
    if result < 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}
