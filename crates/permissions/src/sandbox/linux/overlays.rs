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
    pub(super) fn new<'a>(covers: impl IntoIterator<Item = &'a Cover>, namespaces: &Namespaces) -> io::Result<Self> {
        let prepare = |cover: &Cover| {
            let mut options = Vec::from(if namespaces.has_own_users { "userxattr," } else { "" });
            if cover.at != cover.folder {
                // A folder must not be renamed with a hidden file in it, and unmounting must not sync the whole disk.
                options.extend(b"redirect_dir=nofollow,index=off,metacopy=off,volatile,");
            }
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
            Ok((c_path(&cover.at)?, CString::new(options)?))
        };
        covers.into_iter().map(prepare).collect::<io::Result<_>>().map(Self)
    }

    /// Runs in the child, in its own mount namespace. No mount that follows is seen outside it.
    pub(super) fn apply(&self) -> io::Result<()> {
        mount_change(c"/", MountPropagationFlags::PRIVATE | MountPropagationFlags::REC)?;
        self.mount_each().try_for_each(|mounted| Ok(mounted?))
    }

    /// As [`apply`](Self::apply), for a namespace that lasts: it still gets the machine's new mounts, and an overlay that
    /// cannot be made is left out.
    pub(super) fn apply_those_that_work(&self) -> io::Result<()> {
        mount_change(c"/", MountPropagationFlags::DOWNSTREAM | MountPropagationFlags::REC)?;
        self.mount_each().for_each(drop);
        Ok(())
    }

    fn mount_each(&self) -> impl Iterator<Item = rustix::io::Result<()>> {
        self.0.iter().map(|(at, options)| mount(c"overlay", at, c"overlay", MountFlags::empty(), options.as_c_str()))
    }
}
