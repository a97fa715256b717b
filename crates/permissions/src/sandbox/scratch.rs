//! A sandbox's folder on disk: the commands' `$TMPDIR`, what they write to `/tmp`, and files that they must not change.

use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use cxagent_os::{create_private_dir, remove_tree};

use super::kernel;
use super::overlay::{Cover, Overlay};

/// Removed when it is dropped.
pub(super) struct Scratch {
    pub(super) folder: PathBuf,
    /// The real path of `/tmp`.
    system_tmp: Option<PathBuf>,
    /// Whether the machine's files can be shown below what commands write to `/tmp`.
    can_overlay: bool,
    mounts: u64,
}

/// How one command gets a `/tmp` that it can write to.
pub(super) struct PrivateTmp {
    pub(super) at: PathBuf,
    pub(super) source: PathBuf,
    /// What makes `source`. Each command mounts its own, since an overlay does not follow changes to the files below it.
    pub(super) overlay: Option<Cover>,
}

impl Scratch {
    pub(super) fn new() -> io::Result<Self> {
        let mut builder = tempfile::Builder::new();
        builder.permissions(Permissions::from_mode(0o700)).prefix("cxagent-");
        let folder = builder.tempdir_in(std::env::temp_dir().canonicalize()?)?.keep();
        let system_tmp = Path::new("/tmp").canonicalize().ok();
        let mut scratch = Self { folder, system_tmp, can_overlay: true, mounts: 0 };
        let folders = [scratch.temporary(), scratch.written_to_tmp(), scratch.staging()];
        folders.iter().try_for_each(|folder| create_private_dir(folder))?;
        fs::set_permissions(scratch.written_to_tmp(), Permissions::from_mode(0o1777))?;
        let covers = Vec::from_iter(scratch.private_tmp()?.and_then(|tmp| tmp.overlay));
        scratch.can_overlay = kernel::try_overlay(&Overlay { covers }).is_ok();
        Ok(scratch)
    }

    /// `$TMPDIR`.
    pub(super) fn temporary(&self) -> PathBuf {
        self.folder.join("tmp")
    }

    pub(super) fn written_to_tmp(&self) -> PathBuf {
        self.folder.join("private-tmp")
    }

    /// It must be hidden, since no secret is hidden in what is mounted there.
    pub(super) fn staging(&self) -> PathBuf {
        self.folder.join("mounts")
    }

    pub(super) fn private_tmp(&mut self) -> io::Result<Option<PrivateTmp>> {
        let Some(at) = self.system_tmp.clone() else { return Ok(None) };
        if !self.can_overlay {
            return Ok(Some(PrivateTmp { at, source: self.written_to_tmp(), overlay: None }));
        }
        self.mounts += 1;
        let [work, source] = [&format!("work-{}", self.mounts), "merged"].map(|name| self.staging().join(name));
        [&work, &source].into_iter().try_for_each(|folder| create_private_dir(folder))?;
        let overlay = Cover { folder: at.clone(), upper: self.written_to_tmp(), work, at: source.clone() };
        Ok(Some(PrivateTmp { at, source, overlay: Some(overlay) }))
    }

    /// Where the file is that commands see at `path`, if one of them wrote it.
    pub(super) fn written_at(&self, path: &Path) -> Option<PathBuf> {
        let own = self.written_to_tmp().join(path.strip_prefix("/tmp").ok()?);
        own.symlink_metadata().is_ok_and(|it| it.is_file() || it.is_dir() && !path.exists()).then_some(own)
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        let _ = remove_tree(&self.folder);
    }
}
