//! The reaper: a small shell that watches a socket and ends our children when the socket closes.
//!
//! It is `/bin/sh` and not this program again, because this program may be somebody else's. Each child reports to
//! it between fork and exec, while it still holds our end of the socket open. So the reaper cannot see the socket
//! close without having heard of every child.
//!
//! Two such shells run, so that killing or stopping one loses nothing. One that dies is replaced at once, and so is
//! one that no longer reads. Nothing here ever waits for a shell.

use std::collections::HashMap;
use std::io::{self, Write};
use std::net::Shutdown;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::process::Stdio;
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Pid, getpid, setsid};
use tokio::io::AsyncReadExt;

use super::child::{Child, Process};
use super::family::{Family, see_out};
use super::lock;

const SCRIPT: &str = include_str!("reaper.sh");
/// The seconds that each shell waits before it acts. The second lets the first finish, because many programs take a
/// second SIGTERM as an order to skip their clean-up.
const DELAYS: [&str; 2] = ["", "0.7"];
/// Keeps a shell that dies as it starts from being started in a tight loop.
const SHORTEST_LIFE: Duration = Duration::from_millis(50);

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Terminal {
    Detached,
    Shared,
}

#[derive(Default)]
pub(super) struct Reaper(Mutex<State>);

#[derive(Default)]
struct State {
    shells: [Option<Shell>; 2],
    /// By ticket, since a child whose exec fails has reported an id that we never learn.
    families: HashMap<u64, Family>,
    last_ticket: u64,
}

struct Shell {
    process: tokio::process::Child,
    socket: Arc<UnixStream>,
    /// Replaces the shell when it dies.
    monitor: tokio::task::AbortHandle,
}

/// What a new child needs to put itself on the reaper's list.
pub(super) struct Enlistment {
    sockets: Vec<Arc<UnixStream>>,
    ticket: u64,
    terminal: Terminal,
}

/// Keeps a family on the reaper's list until it is dropped.
pub(super) struct Watch {
    reaper: Arc<Reaper>,
    ticket: u64,
    pub(super) family: Family,
}

impl Reaper {
    /// `start` must have its child [`enlist`](Enlistment::enlist) before it execs.
    pub(super) fn watch(
        self: &Arc<Self>,
        terminal: Terminal,
        start: impl FnOnce(Enlistment) -> io::Result<Process>,
    ) -> io::Result<Child> {
        let mut state = lock(&self.0);
        let sockets = state.start_shells(self)?;
        state.last_ticket += 1;
        let ticket = state.last_ticket;
        let process = start(Enlistment { sockets, ticket, terminal }).inspect_err(|_| state.report_end(ticket))?;
        let family = Family(process.id().ok_or_else(|| io::Error::other("the new process has no id"))?);
        state.families.insert(ticket, family);
        Ok(Child::new(process, Watch { reaper: self.clone(), ticket, family }))
    }

    pub(super) async fn shutdown(&self) {
        let (tickets, families): (Vec<u64>, Vec<Family>) = lock(&self.0).families.clone().into_iter().unzip();
        if !families.is_empty() {
            families.iter().for_each(|family| family.ask_to_end());
            let _ = tokio::task::spawn_blocking(move || see_out(&families)).await;
        }
        let shells = {
            let mut state = lock(&self.0);
            tickets.into_iter().for_each(|ticket| state.forget(ticket));
            if state.families.is_empty() { std::mem::take(&mut state.shells) } else { [None, None] }
        };
        for mut shell in shells.into_iter().flatten() {
            let _ = shell.process.kill().await;
        }
    }
}

impl State {
    /// Starts the shells on first use, and replaces any that is dead or stuck. Gives their sockets.
    fn start_shells(&mut self, reaper: &Arc<Reaper>) -> io::Result<Vec<Arc<UnixStream>>> {
        for (slot, delay) in self.shells.iter_mut().zip(DELAYS) {
            if !slot.as_ref().is_some_and(Shell::is_listening) {
                // Before its socket closes, which would make it end our children.
                slot.iter_mut().for_each(|shell| drop(shell.process.start_kill()));
                *slot = None;
                *slot = Some(Shell::start(reaper, delay, &self.families)?);
            }
        }
        Ok(self.shells.iter().flatten().map(|shell| shell.socket.clone()).collect())
    }

    fn forget(&mut self, ticket: u64) {
        if self.families.remove(&ticket).is_some() {
            self.report_end(ticket);
        }
    }

    fn report_end(&mut self, ticket: u64) {
        for shell in self.shells.iter_mut().flatten() {
            // A shell that misses this would signal the id later, when it may be a stranger's.
            if report(&shell.socket, ticket, None).is_err() {
                let _ = shell.process.start_kill();
            }
        }
    }
}

impl Shell {
    fn start(reaper: &Arc<Reaper>, delay: &str, families: &HashMap<u64, Family>) -> io::Result<Self> {
        let (mut ours, theirs) = UnixStream::pair()?;
        ours.set_nonblocking(true)?;
        let lines = families.iter().map(|(ticket, family)| format!("{ticket} {}\n", family.0.as_raw_pid()));
        ours.write_all(lines.collect::<String>().as_bytes())?;
        let hangup = tokio::net::UnixStream::from_std(ours.try_clone()?)?;

        let mut command = tokio::process::Command::new("/bin/sh");
        command.args(["-c", "eval \"$SCRIPT\"", "cxagent-reaper", delay]).current_dir("/").process_group(0);
        command.env_clear().env("SCRIPT", SCRIPT).envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
        command.stdin(OwnedFd::from(theirs)).stdout(Stdio::null()).stderr(Stdio::null());
        let process = command.spawn().map_err(|error| {
            io::Error::other(format!("cannot start /bin/sh, which watches over child processes: {error}"))
        })?;
        let monitor = tokio::spawn(replace_when_dead(Arc::downgrade(reaper), hangup)).abort_handle();
        Ok(Self { process, socket: Arc::new(ours), monitor })
    }

    /// Whether it is alive, and has read most of what it was sent.
    fn is_listening(&self) -> bool {
        let mut watched = [PollFd::new(&self.socket, PollFlags::OUT)];
        poll(&mut watched, Some(&Timespec::default())).is_ok() && watched[0].revents() == PollFlags::OUT
    }
}

impl Drop for Shell {
    fn drop(&mut self) {
        self.monitor.abort();
        // The monitor shares the socket until the runtime gets round to dropping it.
        let _ = self.socket.shutdown(Shutdown::Write);
    }
}

/// A shell writes nothing, so a read ends only when its socket closes.
async fn replace_when_dead(reaper: Weak<Reaper>, mut socket: tokio::net::UnixStream) {
    tokio::time::sleep(SHORTEST_LIFE).await;
    let _ = socket.read_u8().await;
    if let Some(reaper) = reaper.upgrade() {
        let mut state = lock(&reaper.0);
        if !state.families.is_empty() {
            // If it fails, the next child tries again and reports the error.
            let _ = state.start_shells(&reaper);
        }
    }
}

impl Watch {
    /// False after a shutdown, when the id may have gone to a stranger.
    pub(super) fn is_current(&self) -> bool {
        lock(&self.reaper.0).families.contains_key(&self.ticket)
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        lock(&self.reaper.0).forget(self.ticket);
    }
}

impl Enlistment {
    /// Makes four system calls and formats numbers on the stack. It neither allocates, locks nor panics.
    pub(super) fn enlist(&self) -> io::Result<()> {
        if self.terminal == Terminal::Detached {
            setsid()?;
        }
        let id = getpid();
        let reports = self.sockets.iter().map(|socket| report(socket, self.ticket, Some(id)));
        reports.reduce(Result::or).unwrap_or(Ok(()))
    }
}

/// One write for each line, so that lines never mix. Runs between fork and exec too.
fn report(mut socket: &UnixStream, ticket: u64, id: Option<Pid>) -> io::Result<()> {
    let mut line = io::Cursor::new([0; 40]);
    match id {
        Some(id) => writeln!(line, "{ticket} {}", id.as_raw_pid())?,
        None => writeln!(line, "{ticket}")?,
    }
    socket.write_all(&line.get_ref()[..line.position() as usize])
}
