//! Starting children, and making sure that they end.

mod browser;
mod child;
mod desktop;
mod family;
mod pty;
mod reaper;
mod run;
#[cfg(target_os = "linux")]
mod vfork;

use std::collections::HashSet;
use std::ffi::{OsStr, OsString};
use std::fmt;
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, ExitStatus, Stdio};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

pub use child::Child;
use child::Process;
pub use pty::Pty;
use reaper::{Reaper, Terminal};
pub use run::{Finished, RunOptions};

/// A shorter key is a placeholder, such as `none`, that any variable might hold by chance.
const SHORTEST_REAL_KEY: usize = 8;
/// No program works without these, and a placeholder key such as `lm-studio` can be part of a path.
const ESSENTIAL: [&str; 2] = ["PATH", "HOME"];

/// Starts every child of one session. Cheap to clone.
///
/// A child leads a session and process group of its own and has no controlling terminal. It and all that it starts
/// end when its [`Child`] is dropped, at [`shutdown`](Self::shutdown), and when this process dies, even by SIGKILL.
/// A daemon that starts a session of its own is left alone.
#[derive(Clone, Default)]
pub struct Spawner {
    secrets: Arc<Mutex<Secrets>>,
    reaper: Arc<Reaper>,
}

#[derive(Default)]
struct Secrets {
    variables: Vec<String>,
    values: Vec<String>,
    passed: Vec<String>,
    added: Vec<(OsString, OsString)>,
}

impl Spawner {
    /// A spawner whose children inherit neither `hidden_variables` nor any variable that holds one of
    /// `hidden_values`. A variable that is set on a command itself always reaches it.
    pub fn new(hidden_variables: Vec<String>, hidden_values: Vec<String>) -> Self {
        let secrets = Secrets { variables: hidden_variables, values: hidden_values, ..Secrets::default() };
        Self { secrets: Arc::new(Mutex::new(secrets)), reaper: Arc::default() }
    }

    /// Lets children inherit these variables, although they would be hidden.
    pub fn pass_variables(&self, names: impl IntoIterator<Item = String>) {
        lock(&self.secrets).passed.extend(names);
    }

    /// Gives every later child these variables, unless its command sets them itself.
    pub fn set_variables(&self, variables: impl IntoIterator<Item = (OsString, OsString)>) {
        lock(&self.secrets).added.extend(variables);
    }

    /// Hides one more value, such as a key that was entered after the session began.
    pub fn hide_value(&self, value: impl Into<String>) {
        lock(&self.secrets).values.push(value.into());
    }

    /// Starts `command`, inside a tokio runtime. Its three streams are inherited unless the command sets them, so
    /// set each to a pipe or to null.
    pub fn spawn(&self, command: Command) -> io::Result<Child> {
        self.start(command, Terminal::Detached)
    }

    /// As [`spawn`](Self::spawn), for a program that gets no input and writes both its outputs to `output`.
    ///
    /// With an absolute `program` on Linux this does not copy the calling process, so its cost does not grow with
    /// the caller's memory. A [`Confinement`](crate::Confinement) needs `spawn`.
    pub fn spawn_plain(
        &self,
        program: &Path,
        arguments: &[&str],
        variables: &[(&OsStr, &OsStr)],
        folder: &Path,
        output: OwnedFd,
    ) -> io::Result<Child> {
        let mut command = Command::new(program);
        command.args(arguments).envs(variables.iter().copied()).current_dir(folder);
        // `Command` holds a text with a NUL as a placeholder, and refuses it only in its own spawn.
        let texts = variables.iter().flat_map(|(name, value)| [*name, *value]).chain(arguments.iter().map(OsStr::new));
        if texts.chain([program.as_os_str(), folder.as_os_str()]).any(|text| text.as_encoded_bytes().contains(&0)) {
            return Err(io::Error::new(io::ErrorKind::InvalidInput, "a command cannot hold a NUL character"));
        }
        #[cfg(target_os = "linux")]
        #[expect(unsafe_code)]
        if vfork::can_start(&command) {
            self.hide_secrets(&mut command);
            return self.reaper.watch(Terminal::Detached, |enlistment| {
                // SAFETY: enlisting neither allocates, locks nor panics.
                unsafe { vfork::start(&command, &output, &|| enlistment.enlist()) }.map(Process::Vforked)
            });
        }
        command.stdin(Stdio::null()).stdout(output.try_clone()?).stderr(output);
        self.spawn(command)
    }

    /// Runs a program that takes over the user's terminal, such as an editor, and waits for it. It stays in this
    /// process's group.
    pub async fn run_in_terminal(&self, command: Command) -> io::Result<ExitStatus> {
        self.start(command, Terminal::Shared)?.wait().await
    }

    /// Starts a program that several processes share, in a session of its own. Nothing here ends it, so it has to end
    /// by itself when its last user is gone.
    #[expect(unsafe_code)]
    pub fn spawn_unwatched(&self, mut command: Command) -> io::Result<()> {
        self.hide_secrets(&mut command);
        // SAFETY: `setsid` neither allocates nor locks.
        unsafe { command.pre_exec(|| Ok(rustix::process::setsid().map(drop)?)) };
        // The runtime reaps a child whose handle is dropped.
        tokio::process::Command::from(command).spawn().map(drop)
    }

    /// Ends every child that is left, as [`Child::end`] does. The spawner can be used again afterwards.
    pub async fn shutdown(&self) {
        self.reaper.shutdown().await;
    }

    #[expect(unsafe_code)]
    fn start(&self, mut command: Command, terminal: Terminal) -> io::Result<Child> {
        self.hide_secrets(&mut command);
        self.reaper.watch(terminal, |enlistment| {
            // SAFETY: enlisting neither allocates nor locks.
            unsafe { command.pre_exec(move || enlistment.enlist()) };
            Ok(Process::Forked(Box::new(tokio::process::Command::from(command).spawn()?)))
        })
    }

    fn hide_secrets(&self, command: &mut Command) {
        let set: HashSet<OsString> = command.get_envs().map(|(name, _)| name.to_owned()).collect();
        let secrets = lock(&self.secrets);
        for (name, value) in std::env::vars_os() {
            if secrets.hides(&name, &value) && !set.contains(&name) {
                command.env_remove(name);
            }
        }
        command.envs(secrets.added.iter().filter(|(name, _)| !set.contains(name)).cloned());
    }
}

impl fmt::Debug for Spawner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Spawner").finish_non_exhaustive()
    }
}

impl Secrets {
    fn hides(&self, name: &OsStr, value: &OsStr) -> bool {
        let (name, value) = (name.to_string_lossy(), value.to_string_lossy());
        let held = |key: &String| match key.len() {
            0 => false,
            1..SHORTEST_REAL_KEY => *key == value,
            _ => value.contains(key.as_str()),
        };
        let named = |names: &[String]| names.iter().any(|other| *other == name);
        !named(&self.passed)
            && (named(&self.variables) || (!ESSENTIAL.contains(&&*name) && self.values.iter().any(held)))
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_are_hidden_by_name_and_by_value_but_placeholders_break_nothing() {
        let secrets = Secrets {
            variables: vec!["API_KEY".into(), "WANTED".into()],
            values: vec!["sk-0123456789".into(), "x".into(), "lm-studio".into(), String::new()],
            passed: vec!["WANTED".into()],
            added: Vec::new(),
        };
        for (name, value, hidden) in [
            ("API_KEY", "anything", true),
            ("HEADER", "Bearer sk-0123456789", true),
            ("SHORT", "x", true),
            ("WANTED", "sk-0123456789", false),
            ("TERM", "xterm", false),
            ("EMPTY", "", false),
            ("PATH", "/opt/lm-studio/bin:/bin", false),
        ] {
            assert_eq!(secrets.hides(name.as_ref(), value.as_ref()), hidden, "{name}");
        }
    }
}
