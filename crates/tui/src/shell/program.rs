//! The process on the terminal, and the bytes to and from it.

use std::io;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Command, ExitStatus};

use cxagent_os::{Child, Pty, Spawner};

use cxagent_os::Emulator;

/// So much output is taken between two looks at the keyboard. A faster writer waits, as on any terminal.
const CHUNK_BYTES: usize = 4096;
/// More chunks than the system can hold for a process that has ended.
const LAST_CHUNKS: usize = 64;
/// A program that asks and never reads gets no further answers.
const MOST_UNREAD_BYTES: usize = 1 << 20;
/// They describe the outer terminal.
const OUTER_VARIABLES: [&str; 7] =
    ["COLUMNS", "LINES", "TERM_PROGRAM", "TERM_PROGRAM_VERSION", "KITTY_WINDOW_ID", "VTE_VERSION", "TMUX_PANE"];

pub(super) struct Program {
    child: Child,
    pty: Pty,
    unsent: Vec<u8>,
    status: Option<io::Result<ExitStatus>>,
    /// No process has the terminal open any more.
    is_silent: bool,
}

impl Program {
    pub(super) fn start(line: &str, spawner: &Spawner, folder: &Path, (columns, rows): (u16, u16)) -> io::Result<Self> {
        let shell = std::env::var_os("SHELL").filter(|shell| !shell.is_empty()).unwrap_or("/bin/sh".into());
        let mut command = Command::new(&shell);
        if !line.is_empty() {
            command.args(["-c", line]);
        }
        command.current_dir(folder).env("TERM", "xterm-256color");
        for name in OUTER_VARIABLES {
            command.env_remove(name);
        }
        let (child, pty) = spawner.spawn_on_pty(command, columns, rows).map_err(|error| {
            let (shell, folder) = (shell.display(), folder.display());
            io::Error::other(format!("Cannot start {shell} in {folder}: {error}. Check $SHELL and the folder."))
        })?;
        Ok(Self { child, pty, unsent: Vec::new(), status: None, is_silent: false })
    }

    /// How it ended, if it has.
    pub(super) fn ending(&self) -> Option<String> {
        Some(match self.status.as_ref()?.as_ref().map(|status| (status.code(), status.signal())) {
            Ok((Some(code), _)) => format!("exit status {code}"),
            Ok((_, Some(signal))) => format!("ended by signal {signal}"),
            _ => "ended".into(),
        })
    }

    pub(super) fn send(&mut self, bytes: &[u8]) {
        if self.status.is_none() {
            self.unsent.extend_from_slice(bytes);
        }
    }

    pub(super) fn resize(&self, (columns, rows): (u16, u16)) {
        let _ = self.pty.resize(columns, rows);
    }

    /// Moves some bytes in or out, or learns of the end. Safe to cancel.
    pub(super) async fn exchange(&mut self, emulator: &mut Emulator) {
        // Endless output must not starve the session and the keyboard, which share this thread.
        tokio::task::yield_now().await;
        let mut bytes = [0; CHUNK_BYTES];
        tokio::select! {
            written = self.pty.write(&self.unsent), if !self.unsent.is_empty() => {
                self.unsent.drain(..written.unwrap_or(self.unsent.len()));
            }
            length = self.pty.read(&mut bytes), if !self.is_silent => {
                self.is_silent = length == 0;
                let answers = emulator.feed(&bytes[..length]);
                if self.unsent.len() < MOST_UNREAD_BYTES {
                    self.send(answers.as_bytes());
                }
            }
            status = self.child.wait(), if self.status.is_none() => {
                for _ in 0..LAST_CHUNKS {
                    let length @ 1.. = self.pty.read_now(&mut bytes) else { break };
                    emulator.feed(&bytes[..length]);
                }
                (self.status, self.unsent) = (Some(status), Vec::new());
            }
            else => std::future::pending().await,
        }
    }

    /// Hangs up, as a closed window does, and then ends and reaps whatever is left.
    pub(super) fn end(self) {
        let Self { mut child, pty, .. } = self;
        drop(pty);
        tokio::spawn(async move { child.end().await });
    }
}
