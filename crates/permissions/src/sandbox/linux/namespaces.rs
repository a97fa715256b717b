//! The namespaces that a session's commands share, so that one can reach the server that another started.
#![expect(unsafe_code)]

use std::collections::BTreeSet;
use std::ffi::CStr;
use std::fs::File;
use std::io::{self, IoSlice, IoSliceMut, Read, Seek};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::UnixDatagram;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::{Arc, Mutex, OnceLock};

use rustix::fs::{Mode, OFlags, open};
use rustix::net::{
    AddressFamily, RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer, SendAncillaryMessage,
    SendFlags, SocketFlags, SocketType, recvmsg, sendmsg, socket_with,
};
use rustix::process::{DumpableBehavior, getegid, geteuid, set_dumpable_behavior};
use rustix::thread::{UnshareFlags, move_into_link_name_space, unshare_unsafe};

use super::overlays::Overlays;
use super::{checked, shell};
use crate::sandbox::overlay::Cover;

pub(super) struct Namespaces {
    /// In the order in which they are entered.
    files: Vec<File>,
    pub(super) has_own_users: bool,
    /// The tables of TCP sockets of their own network. An open one goes on showing it.
    socket_tables: Mutex<Vec<File>>,
    /// Has the mounts that all commands share. Each gets a copy of it.
    mounts: OnceLock<File>,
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
        inspect_child(in_child, |process| {
            let files =
                kinds.map(|(_, name, _)| File::open(process.join("ns").join(name))).collect::<io::Result<_>>()?;
            let tables = ["net/tcp", "net/tcp6"].into_iter().filter(|_| !network);
            let socket_tables = Mutex::new(tables.filter_map(|name| File::open(process.join(name)).ok()).collect());
            Ok(Self { files, has_own_users: user, socket_tables, mounts: OnceLock::new() })
        })
    }

    /// Mounts `covers` once for all later commands, whose locks on files there then hold among them. Gives the places
    /// of those that could be mounted.
    pub(super) fn share(self: &Arc<Self>, covers: &[&Cover]) -> io::Result<Vec<PathBuf>> {
        let overlays = Overlays::new(covers.iter().copied(), self)?;
        let namespaces = self.clone();
        let in_child = move || namespaces.enter().and_then(|()| overlays.apply_those_that_work());
        inspect_child(in_child, |process| {
            let device = |path: &Path| path.metadata().map(|it| it.dev()).ok();
            let seen_there = |path: &Path| process.join("root").join(path.strip_prefix("/").unwrap_or(path));
            let is_mounted = |at: &PathBuf| device(&seen_there(at)).is_some_and(|there| Some(there) != device(at));
            let _ = self.mounts.set(File::open(process.join("ns/mnt"))?);
            Ok(covers.iter().map(|cover| cover.at.clone()).filter(is_mounted).collect())
        })
    }

    /// A TCP socket in their network. Only a process with one thread may enter them, so a child makes it.
    pub(super) fn socket(self: &Arc<Self>, family: AddressFamily) -> io::Result<OwnedFd> {
        let (ours, theirs) = UnixDatagram::pair()?;
        let namespaces = self.clone();
        let in_child = move || {
            namespaces.files.iter().try_for_each(|file| move_into_link_name_space(file.as_fd(), None))?;
            let socket = socket_with(family, SocketType::STREAM, SocketFlags::CLOEXEC | SocketFlags::NONBLOCK, None)?;
            let sockets = [socket.as_fd()];
            let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
            let mut attached = SendAncillaryBuffer::new(&mut space);
            attached.push(SendAncillaryMessage::ScmRights(&sockets));
            sendmsg(&theirs, &[IoSlice::new(b"s")], &mut attached, SendFlags::empty())?;
            Ok(())
        };
        inspect_child(in_child, |_| {
            let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
            let mut attached = RecvAncillaryBuffer::new(&mut space);
            let flags = RecvFlags::CMSG_CLOEXEC | RecvFlags::DONTWAIT;
            recvmsg(&ours, &mut [IoSliceMut::new(&mut [0])], &mut attached, flags)?;
            let received = attached.drain().find_map(|message| match message {
                RecvAncillaryMessage::ScmRights(mut sockets) => sockets.next(),
                _ => None,
            });
            received.ok_or_else(|| io::Error::other("no socket could be made in the sandbox"))
        })
    }

    /// The TCP ports on which something listens in their own network.
    pub(super) fn listening_ports(&self) -> BTreeSet<u16> {
        const LISTENING: &str = "0A";
        let mut text = String::new();
        for table in agent_core::lock(&self.socket_tables).iter_mut() {
            let _ = table.rewind().and_then(|()| table.read_to_string(&mut text));
        }
        let port = |line: &str| match line.split_whitespace().take(4).collect::<Vec<_>>()[..] {
            [_, local, _, LISTENING] => u16::from_str_radix(local.rsplit(':').next()?, 16).ok(),
            _ => None,
        };
        text.lines().filter_map(port).collect()
    }

    /// Runs in the child, which also gets mounts of its own.
    pub(super) fn enter(&self) -> io::Result<()> {
        self.files
            .iter()
            .chain(self.mounts.get())
            .try_for_each(|file| move_into_link_name_space(file.as_fd(), None))?;
        // SAFETY: the descriptor table is not among what is unshared.
        Ok(unsafe { unshare_unsafe(UnshareFlags::NEWNS) }?)
    }
}

/// Starts a child that has run `in_child`, shows `look` its folder in `/proc`, and ends it. `in_child` may only make
/// system calls.
fn inspect_child<T>(
    in_child: impl FnMut() -> io::Result<()> + Send + Sync + 'static,
    look: impl FnOnce(&Path) -> io::Result<T>,
) -> io::Result<T> {
    let mut command = shell("read line");
    // SAFETY: each caller's closure only makes system calls. It neither allocates nor locks.
    let mut child = unsafe { command.pre_exec(in_child) }.stdin(Stdio::piped()).spawn()?;
    let seen = look(&Path::new("/proc").join(child.id().to_string()));
    // It may be gone already, and a host that ignores SIGCHLD has nothing to wait for.
    let _ = child.kill().and_then(|()| child.wait());
    seen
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
