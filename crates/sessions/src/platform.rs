//! The little that differs between systems.

use std::ffi::OsString;
use std::fs::{self, Metadata, OpenOptions, Permissions};
use std::io;
use std::os::fd::AsFd;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

/// Opens a file, which is for its owner alone if this makes it. Missing folders above it are made.
pub(crate) fn open_private(path: &Path, options: &mut OpenOptions) -> io::Result<fs::File> {
    match (options.mode(0o600).open(path), path.parent()) {
        (Err(error), Some(folder)) if error.kind() == io::ErrorKind::NotFound => {
            cxagent_os::create_private_dir(folder)?;
            options.open(path)
        }
        (result, _) => result,
    }
}

pub(crate) fn path_bytes(path: &Path) -> &[u8] {
    path.as_os_str().as_encoded_bytes()
}

pub(crate) fn path_from(bytes: Vec<u8>) -> PathBuf {
    OsString::from_vec(bytes).into()
}

/// The permission bits.
pub(crate) fn mode(metadata: &Metadata) -> u32 {
    metadata.mode() & 0o7777
}

pub(crate) fn set_mode(path: &Path, mode: u32) -> io::Result<()> {
    fs::set_permissions(path, Permissions::from_mode(mode))
}

/// Device and inode.
pub(crate) fn identity(metadata: &Metadata) -> (u64, u64) {
    (metadata.dev(), metadata.ino())
}

/// When the content and when anything last changed, in nanoseconds since the Unix epoch.
pub(crate) fn change_times(metadata: &Metadata) -> (i64, i64) {
    let nanos = |seconds: i64, rest| seconds.wrapping_mul(1_000_000_000).wrapping_add(rest);
    (nanos(metadata.mtime(), metadata.mtime_nsec()), nanos(metadata.ctime(), metadata.ctime_nsec()))
}

/// When the file was made, in nanoseconds since the Unix epoch, if its file system keeps that.
pub(crate) fn birth_time(metadata: &Metadata) -> Option<i64> {
    metadata.created().ok().map(crate::nanoseconds).filter(|time| *time > 0)
}

pub(crate) fn link_count(metadata: &Metadata) -> u64 {
    metadata.nlink()
}

pub(crate) fn has_other_names(path: &Path) -> io::Result<bool> {
    path.symlink_metadata().map(|metadata| metadata.nlink() > 1)
}

/// Makes `copy` a new private file that shares the blocks of `original`. Only some file systems can.
#[cfg(target_os = "linux")]
pub(crate) fn reflink(original: &fs::File, copy: &Path) -> io::Result<()> {
    Ok(rustix::fs::ioctl_ficlone(open_private(copy, OpenOptions::new().write(true).create_new(true))?, original)?)
}

#[cfg(target_os = "macos")]
pub(crate) fn reflink(original: &fs::File, copy: &Path) -> io::Result<()> {
    copy.parent().map(cxagent_os::create_private_dir).transpose()?;
    rustix::fs::fclonefileat(original, rustix::fs::CWD, copy, rustix::fs::CloneFlags::NOOWNERCOPY)?;
    set_mode(copy, 0o600)
}

#[cfg(not(any(target_os = "linux", target_os = "macos")))]
pub(crate) fn reflink(_: &fs::File, _: &Path) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

/// The path that an open file or folder has now.
pub(crate) fn current_path(file: &fs::File) -> Option<PathBuf> {
    #[cfg(target_os = "linux")]
    let path = fs::read_link(format!("/proc/self/fd/{}", std::os::fd::AsRawFd::as_raw_fd(file))).ok();
    #[cfg(target_os = "macos")]
    let path = rustix::fs::getpath(file).ok().map(|path| path_from(path.into_bytes()));
    #[cfg(not(any(target_os = "linux", target_os = "macos")))]
    let path: Option<PathBuf> = None;
    let own = identity(&file.metadata().ok()?);
    path.filter(|path| path.metadata().is_ok_and(|found| identity(&found) == own))
}

pub(crate) fn make_link(target: &Path, path: &Path) -> io::Result<()> {
    std::os::unix::fs::symlink(target, path)
}

/// The identities of the files that this process's own output goes to.
pub(crate) fn own_outputs() -> Vec<(u64, u64)> {
    let copies = [io::stdout().as_fd().try_clone_to_owned(), io::stderr().as_fd().try_clone_to_owned()];
    copies.into_iter().flatten().flat_map(|copy| fs::File::from(copy).metadata()).map(|it| identity(&it)).collect()
}
