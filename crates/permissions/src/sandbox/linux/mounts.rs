//! Turns a [`Plan`] into mounts. Unlike Landlock, they can protect a file inside a writable folder, and they also
//! stop `chmod` and `touch`.

use std::ffi::{CStr, CString};
use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use rustix::fs::{CWD, Mode, OFlags};
use rustix::io::Errno;
use rustix::mount::{MountAttrFlags, MountFlags, MoveMountFlags, OpenTreeFlags, mount, move_mount, open_tree};

use super::checked;
use crate::sandbox::plan::{Layer, Plan};

/// Every other device is out of reach, such as a disk, from which root could read any file.
const DEVICES: &[&str] = &["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty"];
const CLOSED: MountAttrFlags = MountAttrFlags::MOUNT_ATTR_RDONLY.union(MountAttrFlags::MOUNT_ATTR_NODEV);

pub(super) struct Mounts {
    /// Copied while all is as it was, to be put back over the closed tree.
    copies: Vec<Copy>,
    pins: Vec<CString>,
    steps: Vec<Step>,
    cwd: CString,
}

struct Copy {
    source: CString,
    limits: MountAttrFlags,
    tree: Option<OwnedFd>,
}

enum Step {
    /// Something to mount on, inside a hidden folder.
    MakeFolder(CString),
    MakeFile(CString),
    Attach {
        copy: usize,
        at: CString,
    },
    ReadOnly(CString),
    HideFolder(CString),
    HideFile(CString),
}

pub(super) fn c_path(path: &Path) -> io::Result<CString> {
    Ok(CString::new(path.as_os_str().as_bytes())?)
}

impl Mounts {
    pub(super) fn new(plan: &Plan, cwd: &Path) -> io::Result<Self> {
        let pins = plan.pins.iter().map(|pin| c_path(pin)).collect::<io::Result<_>>()?;
        let mut mounts = Self { copies: Vec::new(), pins, steps: Vec::new(), cwd: c_path(cwd)? };
        for device in DEVICES.iter().map(Path::new).filter(|device| device.exists()) {
            mounts.attach(device, device, MountAttrFlags::MOUNT_ATTR_RDONLY)?;
        }
        for (path, layer) in &plan.layers {
            let covering = path.ancestors().skip(1).find_map(|folder| plan.layers.get_key_value(folder));
            let may_lack_it = |(_, above): &(_, &Layer)| match above {
                Layer::Private(_) => matches!(layer, Layer::Readable | Layer::Writable),
                above => **above == Layer::Hidden,
            };
            let emptied = covering.filter(may_lack_it).map(|(folder, _)| folder.as_path());
            if let Some(emptied) = emptied.or(path.starts_with(SHARED_MEMORY).then_some(Path::new(SHARED_MEMORY))) {
                let way: Vec<_> = path.ancestors().take_while(|folder| *folder != emptied).collect();
                for step in way.into_iter().rev() {
                    mounts.steps.push(if step.is_dir() {
                        Step::MakeFolder(c_path(step)?)
                    } else {
                        Step::MakeFile(c_path(step)?)
                    });
                }
            }
            match layer {
                Layer::Writable => mounts.attach(path, path, MountAttrFlags::MOUNT_ATTR_NODEV)?,
                Layer::Private(source) => mounts.attach(source, path, MountAttrFlags::MOUNT_ATTR_NODEV)?,
                Layer::Readable => mounts.attach(path, path, CLOSED)?,
                Layer::Replaced(source) => mounts.attach(source, path, CLOSED)?,
                Layer::ReadOnly => mounts.steps.push(Step::ReadOnly(c_path(path)?)),
                Layer::Hidden if path.is_dir() => mounts.steps.push(Step::HideFolder(c_path(path)?)),
                Layer::Hidden => mounts.steps.push(Step::HideFile(c_path(path)?)),
            }
        }
        Ok(mounts)
    }

    fn attach(&mut self, source: &Path, at: &Path, limits: MountAttrFlags) -> io::Result<()> {
        self.steps.push(Step::Attach { copy: self.copies.len(), at: c_path(at)? });
        self.copies.push(Copy { source: c_path(source)?, limits, tree: None });
        Ok(())
    }

    /// Runs in the child, once its mounts are private.
    pub(super) fn apply(&mut self) -> io::Result<()> {
        for copy in &mut self.copies {
            copy.tree = Some(copy_tree(&copy.source, copy.limits)?);
        }
        // A mount point cannot be renamed, even where a copy covers it. Being covered, it is no boundary for `mv`.
        for pin in &self.pins {
            unless_gone(copy_tree(pin, CLOSED).and_then(|tree| put(tree.as_fd(), pin)))?;
        }
        restrict(CWD, c"/", libc::AT_RECURSIVE, CLOSED)?;
        private_devices()?;
        for step in &self.steps {
            match step {
                // Two layers may need the same folder. One that is truly missing fails the mount on it.
                Step::MakeFolder(path) => drop(rustix::fs::mkdir(path, Mode::from(0o111))),
                Step::MakeFile(path) => drop(rustix::fs::open(path, OFlags::CREATE | OFlags::CLOEXEC, Mode::empty())),
                Step::Attach { copy, at } => {
                    self.copies[*copy].tree.iter().try_for_each(|tree| put(tree.as_fd(), at))?
                }
                Step::ReadOnly(path) => unless_gone(copy_tree(path, CLOSED).and_then(|tree| put(tree.as_fd(), path)))?,
                Step::HideFolder(path) => {
                    unless_gone(mount(c"tmpfs", path, c"tmpfs", MountFlags::NODEV, c"mode=111").map_err(Into::into))?
                }
                // A device that may not be opened refuses root too, where an empty file would pass for the content.
                Step::HideFile(path) => {
                    unless_gone(copy_tree(c"/dev/null", CLOSED).and_then(|tree| put(tree.as_fd(), path)))?
                }
            }
        }
        for step in &self.steps {
            if let Step::HideFolder(path) = step {
                unless_gone(restrict(CWD, path, 0, CLOSED))?;
            }
        }
        // The old working folder is below the new mounts.
        Ok(rustix::process::chdir(&self.cwd)?)
    }
}

const SHARED_MEMORY: &str = "/dev/shm";

/// Shared memory and terminals that belong to this command alone.
fn private_devices() -> io::Result<()> {
    unless_gone(
        mount(c"tmpfs", c"/dev/shm", c"tmpfs", MountFlags::NODEV | MountFlags::NOSUID, c"mode=1777")
            .map_err(Into::into),
    )?;
    // Without new terminals the old ones stay closed, which only programs that open one will notice.
    if mount(c"devpts", c"/dev/pts", c"devpts", MountFlags::NOSUID, c"newinstance,ptmxmode=666,mode=600").is_ok() {
        let _ = rustix::mount::mount_bind(c"/dev/pts/ptmx", c"/dev/ptmx");
    }
    Ok(())
}

/// What was removed since the plan was made needs no protection.
fn unless_gone(result: io::Result<()>) -> io::Result<()> {
    result.or_else(|error| if Errno::from_io_error(&error) == Some(Errno::NOENT) { Ok(()) } else { Err(error) })
}

/// A link is copied itself, and not what it leads to.
fn copy_tree(path: &CStr, limits: MountAttrFlags) -> io::Result<OwnedFd> {
    let flags = OpenTreeFlags::OPEN_TREE_CLONE | OpenTreeFlags::OPEN_TREE_CLOEXEC | OpenTreeFlags::AT_RECURSIVE;
    let tree = open_tree(CWD, path, flags | OpenTreeFlags::AT_SYMLINK_NOFOLLOW)?;
    restrict(tree.as_fd(), c"", libc::AT_EMPTY_PATH | libc::AT_RECURSIVE, limits)?;
    Ok(tree)
}

fn put(tree: BorrowedFd<'_>, at: &CStr) -> io::Result<()> {
    Ok(move_mount(tree, c"", CWD, at, MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH)?)
}

#[expect(unsafe_code)]
fn restrict(from: BorrowedFd<'_>, path: &CStr, flags: libc::c_int, limits: MountAttrFlags) -> io::Result<()> {
    let change = libc::mount_attr { attr_set: limits.bits().into(), attr_clr: 0, propagation: 0, userns_fd: 0 };
    // SAFETY: the path ends in a NUL, and the size is that of `change`. Both outlive the call.
    checked(unsafe {
        libc::syscall(
            libc::SYS_mount_setattr,
            from.as_raw_fd(),
            path.as_ptr(),
            flags,
            &raw const change,
            size_of_val(&change),
        )
    })
}
