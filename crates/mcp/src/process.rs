//! A server's process.

use std::io::ErrorKind;
use std::process::{Command, Stdio};
use std::time::Duration;

use cxagent_os::Child;
use rmcp::service::RoleClient;
use rmcp::transport::async_rw::AsyncRwTransport;
use tokio::process::{ChildStdin, ChildStdout};
use tokio::task::JoinHandle;
use tokio::time::timeout;

use crate::failure::Failure;
use crate::log::Log;
use crate::{LARGEST_MESSAGE, Local, Options};

/// How long a server has to leave by itself, and its last words to arrive.
const GRACE: Duration = Duration::from_millis(500);

pub(crate) type Pipes = AsyncRwTransport<RoleClient, ChildStdout, ChildStdin>;

pub(crate) struct Process {
    child: Child,
    drain: JoinHandle<()>,
    log: Log,
}

impl Process {
    pub(crate) async fn start(local: &Local, options: &Options, log: &Log) -> Result<(Self, Pipes), Failure> {
        let (program, arguments) = local.command.split_first().ok_or_else(|| Failure::lost("Its command is empty."))?;
        let folder = options.folder.join(local.folder.as_deref().unwrap_or(".".as_ref()));
        if !folder.is_dir() {
            return Err(Failure::lost(format!("Its folder {} does not exist.", folder.display())));
        }
        let mut command = Command::new(program);
        command.args(arguments).envs(local.env.iter().cloned()).current_dir(folder);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        // Starting a process takes milliseconds, which the first screen must not wait for.
        let spawner = options.spawner.clone();
        let spawned = tokio::task::spawn_blocking(move || spawner.spawn(command)).await;
        let mut child = spawned.unwrap_or_else(|error| Err(error.into())).map_err(|error| match error.kind() {
            ErrorKind::NotFound => {
                Failure::lost(format!("There is no program '{program}'. Install it, or give its path."))
            }
            _ => Failure::lost(format!("'{program}' cannot be run: {error}.")),
        })?;
        let (Some(stdin), Some(stdout), Some(stderr)) = (child.stdin.take(), child.stdout.take(), child.stderr.take())
        else {
            return Err(Failure::closed());
        };
        let drain = tokio::spawn(log.clone().drain(stderr));
        let pipes = AsyncRwTransport::new_client(stdout, stdin).with_max_line_length(LARGEST_MESSAGE);
        Ok((Self { child, drain, log: log.clone() }, pipes))
    }

    /// Resolves soon after its exit, also when something that it started keeps its output open.
    pub(crate) async fn exited(&mut self) {
        let _ = self.child.wait().await;
        tokio::time::sleep(GRACE).await;
    }

    /// How it ended, if it has.
    pub(crate) async fn cause_of_death(&mut self) -> Option<Failure> {
        let status = timeout(GRACE, self.child.wait()).await.ok()?.ok()?;
        let _ = timeout(GRACE, &mut self.drain).await;
        let how =
            status.code().map_or_else(|| format!("was ended by {status}"), |code| format!("exited with code {code}"));
        Some(Failure::lost(match self.log.last_words() {
            Some(words) => format!("It {how}, after writing: {words}"),
            None => format!("It {how}."),
        }))
    }

    /// Ends it and all that it started. One that has been talked to gets a moment to notice its closed input.
    pub(crate) async fn end(mut self, talked_to: bool) {
        if talked_to {
            let _ = timeout(GRACE, self.child.wait()).await;
        }
        self.child.end().await;
        self.drain.abort();
    }
}
