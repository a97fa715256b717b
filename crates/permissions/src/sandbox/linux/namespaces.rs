//! The namespaces that a session's commands share, so that one can reach the server that another started.
#![expect(unsafe_code)]

use std::ffi::CStr;
use std::fs::File;
use std::io;
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::process::CommandExt;
use std::process::Stdio;

use rustix::fs::{Mode, OFlags, open};
use rustix::net::{AddressFamily, SocketFlags, SocketType, socket_with};
use rustix::process::{DumpableBehavior, getegid, geteuid, set_dumpable_behavior};
use rustix::thread::{UnshareFlags, move_into_link_name_space, unshare_unsafe};

use super::{checked, shell};

pub(super) struct Namespaces {
    /// In the order in which they are entered.
    files: Vec<File>,
    pub(super) has_own_users: bool,
}

impl Namespaces {
    pub(super) fn new(network: bool) -> Result<Self, String> {
        // In a user namespace root would lose its access to other users' files, so it goes without one where it can.
        let as_root = geteuid().is_root().then(|| Self::make(false, network).ok()).flatten();
        as_root.map_or_else(|| Self::make(true, network), Ok).map_err(|error| {
            let kind = if !network && Self::make(true, true).is_ok() { "network" } else { "user" };
            format!("this system does not let cxagent make a {kind} namespace: {error}")
        })
    }

    /// A short-lived child makes them. They last for as long as their files are open.
    fn make(user: bool, network: bool) -> io::Result<Self> {
        let kinds = [
            (user, "user", UnshareFlags::NEWUSER),
            (true, "ipc", UnshareFlags::NEWIPC),
            (!network, "net", UnshareFlags::NEWNET),
        ];
        let kinds = kinds.into_iter().filter(|(wanted, ..)| *wanted);
        let flags = kinds.clone().map(|(.., flag)| flag).collect();
        let [users, groups] = [geteuid().as_raw(), getegid().as_raw()].map(|id| format!("{id} {id} 1"));
        let in_child = move || {
            // SAFETY: the descriptor table is not among what is unshared.
            unsafe { unshare_unsafe(flags) }?;
            if user {
                // After a change of user, a process may not write to its own files in /proc.
                set_dumpable_behavior(DumpableBehavior::Dumpable)?;
                write(c"/proc/self/setgroups", "deny")?;
                write(c"/proc/self/uid_map", &users)?;
                write(c"/proc/self/gid_map", &groups)?;
            }
            if network { Ok(()) } else { raise_loopback() }
        };
        let mut command = shell("read line");
        // SAFETY: the closure only makes system calls. It neither allocates nor locks.
        let mut child = unsafe { command.pre_exec(in_child) }.stdin(Stdio::piped()).spawn()?;
        let files =
            kinds.map(|(_, name, _)| File::open(format!("/proc/{}/ns/{name}", child.id()))).collect::<io::Result<_>>();
        // It may be gone already, and a host that ignores SIGCHLD has nothing to wait for.
        let _ = child.kill().and_then(|()| child.wait());
        files.map(|files| Self { files, has_own_users: user })
    }

    /// Runs in the child, which also gets mounts of its own.
    pub(super) fn enter(&self) -> io::Result<()> {
        self.files.iter().try_for_each(|file| move_into_link_name_space(file.as_fd(), None))?;
        // SAFETY: the descriptor table is not among what is unshared.
        Ok(unsafe { unshare_unsafe(UnshareFlags::NEWNS) }?)
    }
}

fn write(path: &CStr, text: &str) -> io::Result<()> {
    rustix::io::write(open(path, OFlags::WRONLY | OFlags::CLOEXEC, Mode::empty())?, text.as_bytes())?;
    Ok(())
}

fn raise_loopback() -> io::Result<()> {
    let socket = socket_with(AddressFamily::INET, SocketType::DGRAM, SocketFlags::CLOEXEC, None)?;
    // SAFETY: all zeros is a valid `ifreq`.
    let mut request: libc::ifreq = unsafe { std::mem::zeroed() };
    request.ifr_name[..2].copy_from_slice(&[b'l' as libc::c_char, b'o' as libc::c_char]);
    request.ifr_ifru.ifru_flags = (libc::IFF_UP | libc::IFF_LOOPBACK | libc::IFF_RUNNING) as libc::c_short;
    // SAFETY: this request reads one `ifreq`, which outlives the call.
    checked(unsafe { libc::syscall(libc::SYS_ioctl, socket.as_raw_fd(), libc::SIOCSIFFLAGS, &raw const request) })
}
