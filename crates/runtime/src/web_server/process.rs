//! The server's process. There is one for each data folder. It holds a lock, and says beside it where it listens.

use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use cxagent_os::FileLock;
use serde::{Deserialize, Serialize};
use tokio::io::AsyncReadExt;

use crate::{Error, Folders, Options};

/// [`running`] takes the lock for an instant, so one try would not show that a server has it.
const TRIES: usize = 10;
const PAUSE: Duration = Duration::from_millis(20);

/// Where a running server is. It is not `Debug`, since it holds the token.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Address {
    /// Its process.
    pub pid: u32,
    /// The port that it listens on.
    pub port: u16,
    /// Its address, with a slash at the end and no token.
    pub url: String,
    /// The address to open. It holds the token, if the server wants one.
    pub link: String,
    /// When it started, in milliseconds since the Unix epoch.
    pub since: u64,
}

/// The right to be a data folder's server, until it is dropped.
#[derive(Debug)]
pub struct ServerLock {
    address_file: PathBuf,
    _lock: FileLock,
}

impl ServerLock {
    /// `None` if another server has it.
    ///
    /// # Errors
    /// If the data folder cannot be written.
    pub async fn take(data_folder: &Path) -> io::Result<Option<Self>> {
        cxagent_os::create_private_dir(&data_folder.join("web"))?;
        for _ in 0..TRIES {
            if let Some(lock) = FileLock::try_on(&lock_file(data_folder))? {
                let address_file = address_file(data_folder);
                // A server that was killed has left it.
                let _ = std::fs::remove_file(&address_file);
                return Ok(Some(Self { address_file, _lock: lock }));
            }
            tokio::time::sleep(PAUSE).await;
        }
        Ok(None)
    }

    /// Says where the server is, for [`running`].
    ///
    /// # Errors
    /// If the data folder cannot be written.
    pub fn publish(&self, address: &Address) -> io::Result<()> {
        cxagent_os::write_private(&self.address_file, &serde_json::to_vec(address)?)
    }
}

impl Drop for ServerLock {
    fn drop(&mut self) {
        let _ = std::fs::remove_file(&self.address_file);
    }
}

fn lock_file(data_folder: &Path) -> PathBuf {
    data_folder.join("web/server.lock")
}

fn address_file(data_folder: &Path) -> PathBuf {
    data_folder.join("web/server.json")
}

/// The server of this data folder, if one is running.
pub fn running(data_folder: &Path) -> Option<Address> {
    let address = serde_json::from_slice(&std::fs::read(address_file(data_folder)).ok()?).ok()?;
    is_locked(data_folder).then_some(address)
}

/// A shared lock, so that two callers never take each other for a server.
fn is_locked(data_folder: &Path) -> bool {
    let Ok(file) = std::fs::File::open(lock_file(data_folder)) else { return false };
    let is_locked = file.try_lock_shared().is_err();
    let _ = file.unlock();
    is_locked
}

/// Ends the server, and waits for that. Its sessions go on. False if none is running.
///
/// # Errors
/// If it does not end.
pub async fn stop(data_folder: &Path) -> Result<bool, Error> {
    let Some(address) = running(data_folder) else { return Ok(false) };
    crate::stop::terminate(address.pid, "The web server", || is_locked(data_folder)).await?;
    Ok(true)
}

/// The link of the running server. With none, it starts one in the background, in the folder of `options` and with their
/// sandbox and deny rules, and the server's remarks follow the link.
///
/// # Errors
/// If `options` name no `schedule_program`, or the server does not start.
pub async fn link(folders: &Folders, options: &Options) -> Result<String, Error> {
    if let Some(address) = running(&folders.data) {
        return Ok(address.link);
    }
    let unknown = || Error::Usage("To start the web server, run: cxagent web".into());
    let program = options.schedule_program.as_ref().ok_or_else(unknown)?;
    let mut arguments = Vec::<OsString>::new();
    if options.config_dir.is_some() {
        arguments.extend(["--config-dir".into(), folders.config.clone().into()]);
    }
    arguments.extend(options.sandbox.then(|| "--sandbox".into()));
    arguments.extend(options.disallowed_tools.iter().map(|rules| format!("--disallowedTools={rules}").into()));
    arguments.push("web".into());
    let (link, remarks) = start_in_background(program, &arguments, &options.folder).await?;
    Ok(link + &remarks)
}

/// Runs the `cxagent` at `program` in `folder`, with `arguments` that end in its `web` command and options, so that it
/// outlives this process. Gives what it printed as it started, on standard output and on standard error.
///
/// # Errors
/// With the server's own message, if it does not start.
pub async fn start_in_background(
    program: &Path,
    arguments: &[OsString],
    folder: &Path,
) -> Result<(String, String), Error> {
    let mut command = tokio::process::Command::new(program);
    command.args(arguments).arg("--detached").current_dir(folder);
    let mut server = command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
    let (mut output, mut remarks) = (String::new(), String::new());
    // It closes both once it listens.
    if let Some((mut stdout, mut stderr)) = server.stdout.take().zip(server.stderr.take()) {
        tokio::try_join!(stdout.read_to_string(&mut output), stderr.read_to_string(&mut remarks))?;
    }
    if output.is_empty() {
        let status = server.wait().await?;
        let said = remarks.trim().trim_start_matches("cxagent: ");
        return Err(Error::Usage(if said.is_empty() {
            format!("The web server ended ({status}).")
        } else {
            said.into()
        }));
    }
    Ok((output, remarks))
}
