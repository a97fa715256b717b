//! What a confined command may do: Landlock for files, sockets and signals, seccomp for the ways around the mounts,
//! and no more of root's powers than it takes to work on files.
#![expect(unsafe_code)]

use std::collections::BTreeMap;
use std::ffi::{CStr, CString};
use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::sync::Arc;

use landlock::{ABI, Access, AccessFs, BitFlags, Ruleset, RulesetAttr, RulesetCreatedAttr, Scope, path_beneath_rules};
use rustix::fs::{FileType, Mode, OFlags};
use rustix::thread::{CapabilitySet, CapabilitySets, capabilities, set_capabilities, set_no_new_privs};
use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter, SeccompRule,
};

use super::checked;
use super::mounts::c_path;
use crate::sandbox::overlay::Cover;
use crate::sandbox::plan::{Layer, Plan};

/// Before this version of Landlock no file could be moved to another folder.
const OLDEST_LANDLOCK: libc::c_long = 2;
/// From this version on, it can tell a command's own Unix sockets from others.
const LANDLOCK_WITH_SOCKETS: libc::c_long = 9;
const KEPT_POWERS: CapabilitySet = CapabilitySet::CHOWN
    .union(CapabilitySet::DAC_OVERRIDE)
    .union(CapabilitySet::FOWNER)
    .union(CapabilitySet::NET_BIND_SERVICE);
const REFUSED_CALLS: &[libc::c_long] = &[
    libc::SYS_mount,
    libc::SYS_umount2,
    libc::SYS_pivot_root,
    libc::SYS_open_tree,
    libc::SYS_move_mount,
    libc::SYS_mount_setattr,
    libc::SYS_fsopen,
    libc::SYS_fspick,
    libc::SYS_setns,
    libc::SYS_open_by_handle_at,
    libc::SYS_io_uring_setup,
    libc::SYS_bpf,
    libc::SYS_keyctl,
    libc::SYS_add_key,
    libc::SYS_request_key,
    // open_tree_attr
    467,
];

pub(super) struct Limits {
    landlock: ABI,
    filter: Arc<BpfProgram>,
}

pub(super) struct CommandLimits {
    ruleset: OwnedFd,
    /// The writable paths in an overlay. A rule is tied to a file, and these come to be only in the child.
    covered: Vec<CString>,
    /// The same for the private folders. Other programs' sockets may lie below one, and stay out of reach.
    private: Vec<CString>,
    landlock: ABI,
    filter: Arc<BpfProgram>,
}

impl Limits {
    pub(super) fn new() -> Result<Self, String> {
        const ASK_VERSION: libc::c_uint = 1;
        // SAFETY: with this flag the call takes no pointer, and only returns a number.
        let version = unsafe { libc::syscall(libc::SYS_landlock_create_ruleset, 0_usize, 0_usize, ASK_VERSION) };
        if version < OLDEST_LANDLOCK {
            return Err("it needs Landlock, turned on in Linux 5.19 or later".into());
        }
        let filter =
            filter(version >= LANDLOCK_WITH_SOCKETS).map_err(|error| format!("seccomp cannot be used: {error}"))?;
        Ok(Self { landlock: ABI::from(version.min(LANDLOCK_WITH_SOCKETS) as i32), filter: Arc::new(filter) })
    }

    /// Of the newer rights, those that this kernel knows are used.
    pub(super) fn for_plan(&self, plan: &Plan, covers: &[Cover]) -> io::Result<CommandLimits> {
        let rights = AccessFs::from_write(ABI::V9);
        let writable = plan.layers.iter().filter(|(_, layer)| **layer == Layer::Writable).map(|(path, _)| path);
        let covered = writable.clone().filter(|path| covers.iter().any(|cover| path.starts_with(&cover.folder)));
        let covered = covered.map(|path| c_path(path)).collect::<io::Result<_>>()?;
        let private = plan.layers.iter().filter(|(_, layer)| matches!(layer, Layer::Private(_)));
        let private = private.map(|(path, _)| c_path(path)).collect::<io::Result<_>>()?;
        let ruleset = || {
            Ruleset::default()
                .handle_access(rights)?
                .scope(Scope::from_all(ABI::V9))?
                .create()?
                .add_rules(path_beneath_rules(writable, rights))?
                // The mounts leave only a few devices and the command's own shared memory to write there.
                .add_rules(path_beneath_rules(["/dev"], rights & !AccessFs::ResolveUnix))
        };
        let ruleset = Option::from(ruleset().map_err(io::Error::other)?);
        Ok(CommandLimits {
            ruleset: ruleset.ok_or(io::ErrorKind::Unsupported)?,
            covered,
            private,
            landlock: self.landlock,
            filter: self.filter.clone(),
        })
    }
}

impl CommandLimits {
    /// Runs in the child.
    pub(super) fn apply(&self) -> io::Result<()> {
        let rights = AccessFs::from_write(self.landlock);
        self.covered.iter().try_for_each(|path| self.allow(path, rights))?;
        self.private.iter().try_for_each(|path| self.allow(path, rights & !AccessFs::ResolveUnix))?;
        // This also keeps `exec` from giving root its powers back.
        set_no_new_privs(true)?;
        // SAFETY: the call takes a descriptor that is open, and no pointer.
        checked(unsafe { libc::syscall(libc::SYS_landlock_restrict_self, self.ruleset.as_raw_fd(), 0) })?;
        let kept = capabilities(None)?.permitted & KEPT_POWERS;
        set_capabilities(
            None,
            CapabilitySets { effective: kept, permitted: kept, inheritable: CapabilitySet::empty() },
        )?;
        seccompiler::apply_filter(&self.filter).map_err(|_| io::Error::last_os_error())
    }

    fn allow(&self, path: &CStr, mut rights: BitFlags<AccessFs>) -> io::Result<()> {
        const PATH_BENEATH: libc::c_int = 1;
        #[repr(C, packed)]
        struct Rule {
            rights: u64,
            file: libc::c_int,
        }
        let file = rustix::fs::open(path, OFlags::PATH | OFlags::CLOEXEC, Mode::empty())?;
        if !FileType::from_raw_mode(rustix::fs::fstat(&file)?.st_mode).is_dir() {
            rights &= AccessFs::from_file(self.landlock);
        }
        let rule = Rule { rights: rights.bits(), file: file.as_raw_fd() };
        // SAFETY: both descriptors are open, and `rule` has the kernel's layout and outlives the call.
        checked(unsafe {
            libc::syscall(libc::SYS_landlock_add_rule, self.ruleset.as_raw_fd(), PATH_BENEATH, &raw const rule, 0)
        })
    }
}

/// Where Landlock cannot guard Unix sockets, a command gets none but connected pairs.
fn filter(unix_sockets: bool) -> Result<BpfProgram, seccompiler::BackendError> {
    let rule = |index, test, value| {
        SeccompRule::new(vec![SeccompCondition::new(index, SeccompCmpArgLen::Dword, test, value)?])
    };
    let mut calls: BTreeMap<i64, Vec<SeccompRule>> = REFUSED_CALLS.iter().map(|call| (*call, Vec::new())).collect();
    calls.insert(libc::SYS_ioctl, vec![rule(1, SeccompCmpOp::Eq, libc::TIOCSTI as _)?]);
    let mut families = vec![rule(0, SeccompCmpOp::Eq, libc::AF_VSOCK as u64)?];
    if !unix_sockets {
        families.push(rule(0, SeccompCmpOp::Eq, libc::AF_UNIX as u64)?);
        // One of a datagram pair can still send to any address. A raw pair is a datagram pair.
        let kinds = [libc::SOCK_DGRAM, libc::SOCK_RAW].map(|kind| rule(1, SeccompCmpOp::MaskedEq(0xf), kind as u64));
        calls.insert(libc::SYS_socketpair, kinds.into_iter().collect::<Result<_, _>>()?);
    }
    calls.insert(libc::SYS_socket, families);
    if cfg!(target_arch = "x86_64") {
        // The x32 ABI has the same calls under other numbers.
        const X32: i64 = 0x4000_0000;
        calls.extend(calls.clone().into_iter().map(|(call, rules)| (call | X32, rules)));
    }
    let refuse = SeccompAction::Errno(libc::EPERM as u32);
    SeccompFilter::new(calls, SeccompAction::Allow, refuse, std::env::consts::ARCH.try_into()?)?.try_into()
}

#[cfg(test)]
mod tests {
    use std::os::unix::net::{UnixDatagram, UnixListener, UnixStream};

    #[test]
    fn with_an_older_landlock_only_connected_pairs_of_unix_sockets_work() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("socket");
        let _listener = UnixListener::bind(&path).unwrap();
        let in_thread = move || {
            assert!(UnixStream::connect(&path).is_ok());
            seccompiler::apply_filter(&super::filter(false).unwrap()).unwrap();
            [UnixStream::connect(&path).is_ok(), UnixDatagram::pair().is_ok(), UnixStream::pair().is_ok()]
        };
        assert_eq!(std::thread::spawn(in_thread).join().unwrap(), [false, false, true]);
    }
}
