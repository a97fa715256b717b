//! Systems for which there is no sandbox.

use std::collections::BTreeSet;
use std::io;
use std::net::TcpStream;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::overlay::{Cover, Overlay};
use super::plan::Plan;

pub(crate) enum Kernel {}

pub(super) fn try_overlay(_overlay: &Overlay) -> Result<(), String> {
    Err("a private mount needs Linux".into())
}

pub(super) fn mount_overlay(_command: &mut Command, _overlay: &Overlay, _cwd: &Path) -> io::Result<()> {
    Err(io::Error::new(io::ErrorKind::Unsupported, "a private mount needs Linux"))
}

impl Kernel {
    pub(super) fn new(_network: bool) -> Result<Self, String> {
        Err("it needs Linux".into())
    }

    pub(super) fn share(&self, _covers: &[&Cover]) -> io::Result<Vec<PathBuf>> {
        match *self {}
    }

    pub(crate) fn socket(&self, _is_ipv6: bool) -> io::Result<TcpStream> {
        match *self {}
    }

    pub(super) fn listening_ports(&self) -> BTreeSet<u16> {
        match *self {}
    }

    pub(super) fn confine(
        &self,
        _command: &mut Command,
        _plan: &Plan,
        _covers: &[Cover],
        _cwd: &Path,
    ) -> io::Result<()> {
        match *self {}
    }
}
