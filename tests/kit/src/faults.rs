//! Fails each file-system call of a piece of work in turn.
//!
//! The work runs on a thread with a seccomp filter that hands its file-system calls to a supervisor thread. So the
//! product needs no hook, and calls that bypass libc are caught too. Threads that the work starts inherit the filter;
//! threads that ran before do not, so build any tokio runtime inside the work. Child processes are never failed.
#![cfg(target_os = "linux")]

use std::ffi::OsStr;
use std::fmt;
use std::fs::{self, File};
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, mpsc};

use rustix::event::{PollFd, PollFlags, poll};

/// No space, too many open files, permission denied, and an I/O error.
pub const ERRNOS: [i32; 4] = [libc::ENOSPC, libc::EMFILE, libc::EACCES, libc::EIO];
const LONGEST_PATH: usize = 4096;

/// Which call fails, and how.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fault {
    /// Its number among the calls under the root, from 0.
    pub call: usize,
    /// The error that it gets. The call itself is not made.
    pub errno: i32,
}

impl Fault {
    /// Only counts the calls.
    pub const NONE: Self = Self { call: usize::MAX, errno: 0 };
}

/// What came of [`run`].
#[derive(Debug)]
pub struct Run<T> {
    /// What the work gave.
    pub value: T,
    /// How many calls it made under the root.
    pub calls: usize,
    /// The call that was failed, as its name and path. `None` if the work made too few calls.
    pub failed: Option<String>,
}

/// Runs `work`, and fails one of its calls on paths under `root`.
pub fn run<T: Send>(root: &Path, fault: Fault, work: impl FnOnce() -> T + Send) -> Run<T> {
    run_with(root, fault, false, work)
}

/// Calls `test` once with no fault, and then for each error of [`ERRNOS`] at each call that its work makes.
pub fn each(test: impl FnMut(&mut Trial)) {
    each_of(&ERRNOS, false, test);
}

/// As [`each`] for a disk that fills up or a process that runs out of descriptors, and stays so: from the chosen call
/// on, every call that needs room, or a descriptor, fails.
pub fn each_lasting(test: impl FnMut(&mut Trial)) {
    each_of(&[libc::ENOSPC, libc::EMFILE], true, test);
}

fn each_of(errnos: &[i32], lasting: bool, mut test: impl FnMut(&mut Trial)) {
    let mut healthy = Trial { fault: Fault::NONE, lasting, calls: 0, failed: None };
    test(&mut healthy);
    assert!(healthy.calls > 0, "the work made no file-system call under its root");
    for errno in errnos.iter().copied() {
        for call in 0.. {
            let mut trial = Trial { fault: Fault { call, errno }, lasting, calls: 0, failed: None };
            test(&mut trial);
            if trial.failed.is_none() {
                break;
            }
        }
    }
}

/// One round of [`each`]. It displays as the fault, for the message of an assertion.
#[derive(Debug)]
pub struct Trial {
    fault: Fault,
    lasting: bool,
    calls: usize,
    failed: Option<String>,
}

impl Trial {
    /// Runs `work` with this round's fault. Call it once in each round.
    pub fn run<T: Send>(&mut self, root: &Path, work: impl FnOnce() -> T + Send) -> T {
        let run = run_with(root, self.fault, self.lasting, work);
        self.calls = run.calls;
        self.failed = run.failed;
        run.value
    }

    /// Whether this is the first round, which has no fault.
    pub fn is_healthy(&self) -> bool {
        self.fault == Fault::NONE
    }
}

impl fmt::Display for Trial {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(call) = &self.failed else { return f.write_str("with no fault") };
        let error = std::io::Error::from_raw_os_error(self.fault.errno);
        write!(f, "{} call {}, {call}: {error}", if self.lasting { "from" } else { "at" }, self.fault.call)
    }
}

/// Where a call's arguments name its file.
#[derive(Clone, Copy)]
enum Target {
    /// A descriptor, at this index.
    Descriptor(usize),
    /// A folder's descriptor at this index, and a path from there at the next.
    At(usize),
    /// A path, at this index.
    Path(usize),
}

/// What a call uses up.
#[derive(Clone, Copy, PartialEq)]
enum Needs {
    Nothing,
    Room,
    /// A descriptor, and room if the flags at this index create the file.
    Opening(usize),
}

struct Call {
    number: libc::c_long,
    name: &'static str,
    target: Target,
    needs: Needs,
}

macro_rules! calls {
    ($($(#[$only:meta])? $target:ident($index:literal), $needs:expr => $($name:ident)+;)+) => {{
        let mut calls = Vec::new();
        $($(#[$only])? for (number, name) in [$((libc::$name, stringify!($name))),+] {
            calls.push(Call { number, name: &name["SYS_".len()..], target: $target($index), needs: $needs });
        })+
        calls
    }};
}

fn watched_calls() -> Vec<Call> {
    use Needs::{Nothing, Opening, Room};
    use Target::{At, Descriptor, Path};
    calls! {
        At(0), Opening(2) => SYS_openat;
        At(0), Nothing => SYS_openat2 SYS_statx SYS_newfstatat SYS_readlinkat SYS_faccessat SYS_faccessat2;
        At(0), Nothing => SYS_unlinkat SYS_fchmodat SYS_fchownat SYS_utimensat;
        At(0), Room => SYS_mkdirat;
        At(1), Room => SYS_symlinkat;
        At(2), Room => SYS_linkat;
        At(2), Nothing => SYS_renameat2;
        Path(0), Nothing => SYS_statfs SYS_getxattr SYS_lgetxattr SYS_listxattr SYS_llistxattr;
        Descriptor(0), Nothing => SYS_read SYS_readv SYS_pread64 SYS_getdents64 SYS_fstat SYS_fstatfs SYS_flock;
        Descriptor(0), Nothing => SYS_fchmod SYS_fchown SYS_ftruncate SYS_fgetxattr SYS_flistxattr SYS_ioctl;
        Descriptor(0), Room => SYS_write SYS_writev SYS_pwrite64 SYS_fsync SYS_fdatasync SYS_fallocate SYS_fsetxattr;
        Descriptor(2), Room => SYS_copy_file_range;
        #[cfg(target_arch = "x86_64")]
        Path(0), Opening(1) => SYS_open;
        #[cfg(target_arch = "x86_64")]
        Path(0), Nothing => SYS_stat SYS_lstat SYS_readlink SYS_access SYS_unlink SYS_rmdir SYS_chmod SYS_chown;
        #[cfg(target_arch = "x86_64")]
        Path(0), Room => SYS_mkdir;
        #[cfg(target_arch = "x86_64")]
        Path(1), Room => SYS_link SYS_symlink;
        #[cfg(target_arch = "x86_64")]
        Path(1), Nothing => SYS_rename;
        #[cfg(target_arch = "x86_64")]
        At(2), Nothing => SYS_renameat;
    }
}

struct Tally {
    roots: [PathBuf; 2],
    fault: Fault,
    lasting: bool,
    is_over: bool,
    calls: usize,
    failed: Option<String>,
}

fn run_with<T: Send>(root: &Path, fault: Fault, lasting: bool, work: impl FnOnce() -> T + Send) -> Run<T> {
    let roots = [root.to_owned(), root.canonicalize().unwrap()];
    let tally = Arc::new(Mutex::new(Tally { roots, fault, lasting, is_over: false, calls: 0, failed: None }));
    let (sender, receiver) = mpsc::channel();
    let shared = tally.clone();
    // Not joined: it serves what the work leaves running, until the last of that has ended.
    std::thread::spawn(move || receiver.recv().map(|listener| supervise(&listener, &shared)));
    let outcome = std::thread::scope(|scope| {
        let filtered = move || {
            sender.send(install_filter()).unwrap();
            work()
        };
        scope.spawn(filtered).join()
    });
    let mut tally = tally.lock().unwrap();
    tally.is_over = true;
    match outcome {
        Ok(value) => Run { value, calls: tally.calls, failed: tally.failed.take() },
        Err(_) => panic!("the work panicked with {fault:?} at {:?}", tally.failed),
    }
}

/// Filters this thread's calls, and gives the descriptor on which they arrive.
fn install_filter() -> OwnedFd {
    let step = |code: u32, k: u32, jt: usize| libc::sock_filter { code: code as u16, jt: jt as u8, jf: 0, k };
    let calls = watched_calls();
    let mut steps = vec![step(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0, 0)];
    for (index, call) in calls.iter().enumerate() {
        steps.push(step(libc::BPF_JMP | libc::BPF_JEQ | libc::BPF_K, call.number as u32, calls.len() - index));
    }
    steps.push(step(libc::BPF_RET | libc::BPF_K, libc::SECCOMP_RET_ALLOW, 0));
    steps.push(step(libc::BPF_RET | libc::BPF_K, libc::SECCOMP_RET_USER_NOTIF, 0));
    let program = libc::sock_fprog { len: steps.len() as u16, filter: steps.as_mut_ptr() };
    rustix::thread::set_no_new_privs(true).unwrap();
    // Without the second flag, a signal would make a call that cannot be interrupted fail with EINTR.
    let flags = libc::SECCOMP_FILTER_FLAG_NEW_LISTENER | libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV;
    // SAFETY: the program outlives the call, which copies it.
    let listener =
        unsafe { libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, flags, &raw const program) };
    assert!(listener >= 0, "seccomp needs Linux 5.19 or later: {}", std::io::Error::last_os_error());
    // SAFETY: the descriptor is new, and nothing else owns it.
    unsafe { OwnedFd::from_raw_fd(listener as i32) }
}

fn supervise(listener: &OwnedFd, tally: &Mutex<Tally>) {
    let calls = watched_calls();
    let memory = File::open("/proc/self/mem").unwrap();
    loop {
        let mut watched = [PollFd::new(listener, PollFlags::IN)];
        if poll(&mut watched, None).is_err() {
            continue;
        }
        if !watched[0].revents().contains(PollFlags::IN) {
            return;
        }
        // SAFETY: it holds only numbers, and the kernel wants it zeroed.
        let mut request: libc::seccomp_notif = unsafe { std::mem::zeroed() };
        // SAFETY: this request writes one `seccomp_notif`.
        if unsafe { libc::ioctl(listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_RECV, &raw mut request) } != 0 {
            continue;
        }
        let is_ours = Path::new(&format!("/proc/self/task/{}", request.pid)).exists();
        let call = calls.iter().find(|call| is_ours && call.number == libc::c_long::from(request.data.nr));
        let errno = call.and_then(|call| {
            let path = path_of(call.target, &request.data.args, &memory)?;
            tally.lock().ok()?.judge(call, &request.data.args, &path)
        });
        let flags = if errno.is_some() { 0 } else { libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32 };
        let mut response = libc::seccomp_notif_resp { id: request.id, val: 0, error: -errno.unwrap_or(0), flags };
        // SAFETY: this request reads one `seccomp_notif_resp`. It fails only if the caller has died.
        unsafe { libc::ioctl(listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SEND, &raw mut response) };
    }
}

impl Tally {
    /// The error for this call, if it is to fail.
    fn judge(&mut self, call: &Call, arguments: &[u64; 6], path: &Path) -> Option<i32> {
        let is_affected = match (self.fault.errno, call.needs) {
            _ if !self.lasting => true,
            (libc::ENOSPC, Needs::Opening(flags)) => arguments[flags] as i32 & libc::O_CREAT != 0 && !path.exists(),
            (libc::EMFILE, needs) => matches!(needs, Needs::Opening(_)),
            (_, needs) => needs != Needs::Nothing,
        };
        if self.is_over || !is_affected || !self.roots.iter().any(|root| path.starts_with(root)) {
            return None;
        }
        let number = self.calls;
        self.calls += 1;
        if number == self.fault.call {
            self.failed = Some(format!("{} {}", call.name, path.display()));
        }
        (number == self.fault.call || (self.lasting && number > self.fault.call)).then_some(self.fault.errno)
    }
}

fn path_of(target: Target, arguments: &[u64; 6], memory: &File) -> Option<PathBuf> {
    let named_by = |descriptor: i32| match descriptor {
        libc::AT_FDCWD => std::env::current_dir().ok(),
        _ => fs::read_link(format!("/proc/self/fd/{descriptor}")).ok(),
    };
    let (folder, address) = match target {
        Target::Descriptor(index) => return named_by(arguments[index] as i32),
        Target::At(index) => (arguments[index] as i32, arguments[index + 1]),
        Target::Path(index) => (libc::AT_FDCWD, arguments[index]),
    };
    let mut bytes = [0; LONGEST_PATH];
    // The read is short where the mapping ends, and fails for the null path of a call on the descriptor itself.
    let length = memory.read_at(&mut bytes, address).unwrap_or(0);
    let path = Path::new(OsStr::from_bytes(bytes[..length].split(|byte| *byte == 0).next()?));
    Some(if path.is_absolute() { path.to_owned() } else { named_by(folder)?.join(path) })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_call_under_the_root_fails_in_turn_in_any_thread() {
        let mut failures = Vec::new();
        each(|trial| {
            let (root, other) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
            let path = root.path().join("a");
            let result = trial.run(root.path(), || {
                fs::write(other.path().join("spared"), "x").unwrap();
                fs::write(&path, "x")?;
                std::thread::scope(|scope| scope.spawn(|| rustix::fs::unlink(&path)).join().unwrap())?;
                std::io::Result::Ok(())
            });
            assert_eq!(result.is_err(), trial.failed.is_some(), "{trial}");
            failures.extend(result.err().and_then(|error| error.raw_os_error()));
        });
        assert_eq!(failures, ERRNOS.map(|errno| [errno; 3]).concat());
    }

    #[test]
    fn a_lasting_fault_spares_the_calls_that_need_nothing() {
        let mut outcomes = Vec::new();
        each_lasting(|trial| {
            let root = tempfile::tempdir().unwrap();
            let work = || ["a", "b"].map(|name| fs::create_dir(root.path().join(name)).is_ok() && root.path().exists());
            outcomes.push(trial.run(root.path(), work));
        });
        assert_eq!(outcomes, [[true, true], [false, false], [true, false], [true, true], [true, true]]);
    }
}
