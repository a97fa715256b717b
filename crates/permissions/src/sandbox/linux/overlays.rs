//! The mounts of an [`Overlay`](crate::Overlay).

use std::ffi::CString;
use std::io;
use std::os::unix::ffi::OsStrExt;

use rustix::mount::{MountFlags, MountPropagationFlags, mount, mount_change};

use super::mounts::c_path;
use super::namespaces::Namespaces;
use crate::sandbox::overlay::Cover;

/// The kernel reads one page of options, and drops the rest.
const LONGEST_OPTIONS: usize = 4_095;

/// Each folder with its options.
pub(super) struct Overlays(Vec<(CString, CString)>);

impl Overlays {
    pub(super) fn new(covers: &[Cover], namespaces: &Namespaces) -> io::Result<Self> {
        let prepare = |cover: &Cover| {
            let mut options = Vec::from(if namespaces.has_own_users { "userxattr," } else { "" });
            for (name, path) in [("lowerdir=", &cover.folder), (",upperdir=", &cover.upper), (",workdir=", &cover.work)]
            {
                options.extend(name.bytes());
                for byte in path.as_os_str().as_bytes() {
                    options.extend(b"\\,:".contains(byte).then_some(b'\\'));
                    options.push(*byte);
                }
            }
            if options.len() > LONGEST_OPTIONS {
                return Err(io::Error::new(io::ErrorKind::InvalidFilename, "the folders' paths are too long to mount"));
            }
            Ok((c_path(&cover.folder)?, CString::new(options)?))
        };
        covers.iter().map(prepare).collect::<io::Result<_>>().map(Self)
    }

    /// Runs in the child, in its own mount namespace. No mount that follows is seen outside it.
    pub(super) fn apply(&self) -> io::Result<()> {
        mount_change(c"/", MountPropagationFlags::PRIVATE | MountPropagationFlags::REC)?;
        for (folder, options) in &self.0 {
            mount(c"overlay", folder, c"overlay", MountFlags::empty(), options.as_c_str())?;
        }
        Ok(())
    }
}
