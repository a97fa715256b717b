//! Where the processes that want the same server meet. Each session of the app is a process of its own, and a
//! machine has the memory for one copy of a model at best.
//!
//! A small shell, the keeper, runs the server while anyone holds the named pipe `users` open for writing. That can be
//! opened only while the keeper reads it, so it also tells whether the server is there.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use agent_core::lock;
use agent_core::text::headline;
use cxagent_os::Spawner;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{Mode, OFlags};
use serde::{Deserialize, Serialize};

const KEEPER: &str = include_str!("keeper.sh");
const STATUS_MARK: &str = "keeper: ";
const USERS: &str = "users";
/// Written once the server is ready. Each user holds a shared lock on it.
const ADDRESS: &str = "address.json";
/// The server inherits a lock on it, which so lasts until its memory is free.
const LOG: &str = "server.log";
const POLL_EVERY: Duration = Duration::from_millis(20);
const EXIT_PATIENCE: Duration = Duration::from_secs(5);
const READ_OF_LOG: u64 = 16 << 10;
const SHOWN_LINES: usize = 6;

/// A private folder for one server.
pub(super) struct ServerFolder(pub(super) PathBuf);

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Address {
    pub(super) url: String,
    pub(super) key: String,
    pub(super) label: String,
}

/// This process's lease on a server, which ends when the last lease is dropped.
pub(super) struct ServerLease {
    pub(super) address: Address,
    pipe: Mutex<Option<File>>,
    membership: Mutex<Option<File>>,
    log: File,
}

fn open_pipe(path: &Path, access: OFlags) -> io::Result<File> {
    Ok(rustix::fs::open(path, access | OFlags::NONBLOCK | OFlags::CLOEXEC, Mode::empty())?.into())
}

impl ServerFolder {
    /// Held while a server is started.
    pub(super) fn lock_file(&self) -> PathBuf {
        self.0.join("starting.lock")
    }

    /// A lease in the server that is ready here, if there is one.
    pub(super) fn join(&self) -> Option<ServerLease> {
        let pipe = open_pipe(&self.0.join(USERS), OFlags::WRONLY).ok()?;
        let address = serde_json::from_slice(&fs::read(self.0.join(ADDRESS)).ok()?).ok()?;
        let lease = ServerLease::new(address, pipe, File::open(self.0.join(LOG)).ok()?);
        self.enrol(&lease).ok().map(|()| lease)
    }

    /// Waits a little for a server that is on its way out.
    pub(super) async fn vacated(&self) {
        if let Ok(log) = File::open(self.0.join(LOG)) {
            unlocked(&log).await;
        }
    }

    /// Hold the [lock](Self::lock_file) from here until the server is [announced](Self::announce).
    pub(super) fn launch(&self, server: &Command, address: Address, spawner: &Spawner) -> io::Result<ServerLease> {
        let [users, log, _] = [USERS, LOG, ADDRESS].map(|name| self.0.join(name)).map(|path| {
            let _ = fs::remove_file(&path);
            path
        });
        rustix::fs::mkfifoat(rustix::fs::CWD, &users, Mode::RUSR | Mode::WUSR)?;
        let input = open_pipe(&users, OFlags::RDONLY)?;
        let pipe = open_pipe(&users, OFlags::WRONLY)?;
        rustix::fs::fcntl_setfl(&input, OFlags::empty())?;
        let output = File::options().append(true).create_new(true).mode(0o600).open(&log)?;
        let _ = output.try_lock();
        let lease = ServerLease::new(address, pipe, File::open(log)?);

        let mut keeper = Command::new("/bin/sh");
        keeper.args(["-c", KEEPER, "cxagent-keeper"]).arg(server.get_program()).args(server.get_args());
        keeper.envs(server.get_envs().filter_map(|(name, value)| Some((name, value?))));
        // llama.cpp loads its backends from the working folder too, so that must not be the project's.
        keeper.current_dir("/").stdin(input).stdout(output.try_clone()?).stderr(output);
        spawner.spawn_unwatched(keeper)?;
        Ok(lease)
    }

    /// Lets others join.
    pub(super) fn announce(&self, lease: &ServerLease) -> io::Result<()> {
        cxagent_os::write_private(&self.0.join(ADDRESS), &serde_json::to_vec(&lease.address)?)?;
        self.enrol(lease)
    }

    fn enrol(&self, lease: &ServerLease) -> io::Result<()> {
        let membership = File::open(self.0.join(ADDRESS))?;
        let _ = membership.try_lock_shared();
        *lock(&lease.membership) = Some(membership);
        Ok(())
    }
}

async fn unlocked(log: &File) {
    let began = Instant::now();
    while matches!(log.try_lock_shared(), Err(fs::TryLockError::WouldBlock)) && began.elapsed() < EXIT_PATIENCE {
        tokio::time::sleep(POLL_EVERY).await;
    }
}

impl ServerLease {
    fn new(address: Address, pipe: File, log: File) -> Self {
        Self { address, pipe: Mutex::new(Some(pipe)), membership: Mutex::default(), log }
    }

    pub(super) fn is_alive(&self) -> bool {
        lock(&self.pipe).as_ref().is_some_and(|pipe| {
            let mut watched = [PollFd::new(pipe, PollFlags::OUT)];
            let _ = poll(&mut watched, Some(&Timespec::default()));
            !watched[0].revents().intersects(PollFlags::ERR | PollFlags::HUP)
        })
    }

    /// Resolves when the server is gone, with its status and last words.
    pub(super) async fn ended(&self) -> String {
        while self.is_alive() {
            tokio::time::sleep(POLL_EVERY * 5).await;
        }
        let (mut log, mut tail) = (&self.log, Vec::new());
        let start = log.metadata().map_or(0, |facts| facts.len().saturating_sub(READ_OF_LOG));
        let _ = log.seek(SeekFrom::Start(start)).and_then(|_| log.take(READ_OF_LOG).read_to_end(&mut tail));
        let tail = String::from_utf8_lossy(&tail);
        let (output, status) = tail.rsplit_once(STATUS_MARK).unwrap_or((&tail, ""));
        let how = match status.trim().parse::<u8>() {
            Ok(137) => "was killed. The machine may have run out of memory.".into(),
            Ok(status @ 129..) => format!("ended by signal {}.", status - 128),
            Ok(status) => format!("ended with exit code {status}."),
            Err(_) => "ended.".into(),
        };
        format!("llama-server {how}\n{}", last_words(output)).trim_end().into()
    }

    /// Gives the lease up. The last user waits for the server's end.
    pub(super) async fn leave(&self) {
        let is_last = lock(&self.membership).take().is_some_and(|membership| membership.try_lock().is_ok());
        lock(&self.pipe).take();
        if is_last {
            unlocked(&self.log).await;
        }
    }
}

/// The last lines of a program's output that tell of an error; else its last lines.
pub(super) fn last_words(output: &str) -> String {
    let all: Vec<_> = output.lines().filter(|line| !line.trim().is_empty()).collect();
    let is_error = |line: &&str| crate::mentions(&line.to_lowercase(), &["error", "failed", "couldn't", "not found"]);
    let errors: Vec<_> = all.iter().copied().filter(is_error).collect();
    let lines = if errors.is_empty() { all } else { errors };
    let last = lines[lines.len().saturating_sub(SHOWN_LINES)..].iter();
    last.map(|line| format!("  {}", headline(line, 240))).collect::<Vec<_>>().join("\n")
}
