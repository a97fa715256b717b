//! A child on a pseudo-terminal of its own.
#![expect(unsafe_code)]

use std::ffi::{CStr, OsStr};
use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::OpenOptionsExt;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;
use std::sync::Mutex;

use rustix::termios::{self, InputModes, OptionalActions, Winsize};
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;

use super::{Child, Process, Spawner, Terminal, lock};

/// Our end of a child's terminal. Dropping it hangs the terminal up.
#[derive(Debug)]
pub struct Pty(AsyncFd<File>);

impl Spawner {
    /// As [`spawn`](Self::spawn), with a new terminal of this size for the child's three streams and its `/dev/tty`.
    pub fn spawn_on_pty(&self, mut command: Command, columns: u16, rows: u16) -> io::Result<(Child, Pty)> {
        let (ours, theirs) = open_pair()?;
        // SAFETY: the `File` owns its descriptor, and is never replaced while it is registered.
        let pty = Pty(unsafe { AsyncFd::register_with_interest(ours, Interest::READABLE | Interest::WRITABLE) }?);
        pty.resize(columns, rows)?;
        command.stdin(theirs.try_clone()?).stdout(theirs.try_clone()?).stderr(theirs);
        self.hide_secrets(&mut command);
        let child = self.reaper.watch(Terminal::Detached, |enlistment| {
            let prepare = move || {
                enlistment.enlist()?;
                // Under nohup or `&` we ignore these, and Ctrl+C in the new terminal would do nothing.
                for signal in [libc::SIGINT, libc::SIGQUIT, libc::SIGHUP] {
                    // SAFETY: no handler is installed.
                    unsafe { libc::signal(signal, libc::SIG_DFL) };
                }
                Ok(rustix::process::ioctl_tiocsctty(rustix::stdio::stdin())?)
            };
            // SAFETY: no step allocates or locks.
            unsafe { command.pre_exec(prepare) };
            Ok(Process::Forked(Box::new(tokio::process::Command::from(command).spawn()?)))
        })?;
        Ok((child, pty))
    }
}

impl Pty {
    /// Waits for output. Gives 0 once no process has the terminal open. Safe to cancel.
    pub async fn read(&self, bytes: &mut [u8]) -> usize {
        // Linux reports the end as an error.
        self.0.async_io(Interest::READABLE, |mut file| file.read(bytes)).await.unwrap_or(0)
    }

    /// Output that is there already, if any.
    pub fn read_now(&self, bytes: &mut [u8]) -> usize {
        self.0.get_ref().read(bytes).unwrap_or(0)
    }

    /// Waits until the terminal takes some of this input, and says how much. Safe to cancel.
    pub async fn write(&self, bytes: &[u8]) -> io::Result<usize> {
        self.0.async_io(Interest::WRITABLE, |mut file| file.write(bytes)).await
    }

    /// Changes the size, which the program in front is told of.
    pub fn resize(&self, columns: u16, rows: u16) -> io::Result<()> {
        let size = Winsize { ws_col: columns, ws_row: rows, ws_xpixel: 0, ws_ypixel: 0 };
        Ok(termios::tcsetwinsize(self.0.get_ref(), size)?)
    }
}

fn open_pair() -> io::Result<(File, File)> {
    let open =
        |path: PathBuf, flags| File::options().read(true).write(true).custom_flags(libc::O_NOCTTY | flags).open(path);
    let ours = open("/dev/ptmx".into(), libc::O_NONBLOCK)?;
    let theirs = open(unlock(&ours)?, 0)?;
    // So that Backspace at a plain prompt takes a whole character.
    let mut modes = termios::tcgetattr(&theirs)?;
    modes.input_modes |= InputModes::IUTF8;
    termios::tcsetattr(&theirs, OptionalActions::Now, &modes)?;
    Ok((ours, theirs))
}

/// Gives the path of the other end.
fn unlock(ours: &File) -> io::Result<PathBuf> {
    static NAME: Mutex<()> = Mutex::new(());
    let (_held, descriptor) = (lock(&NAME), ours.as_raw_fd());
    // SAFETY: the descriptor is open. The name is in a static buffer, and is copied while the lock is held.
    unsafe {
        if libc::grantpt(descriptor) != 0 || libc::unlockpt(descriptor) != 0 {
            return Err(io::Error::last_os_error());
        }
        let name = libc::ptsname(descriptor);
        if name.is_null() {
            return Err(io::Error::last_os_error());
        }
        Ok(OsStr::from_bytes(CStr::from_ptr(name).to_bytes()).into())
    }
}
