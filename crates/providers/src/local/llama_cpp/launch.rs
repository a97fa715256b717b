//! Starts `llama-server`, and waits until it is ready.

use std::fs::File;
use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, TcpListener};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use agent_core::text::{duration, thousands};
use cxagent_os::Spawner;

use super::server_folder::{Address, ServerFolder, ServerLease};
use super::{Progress, StartHandler, cannot, variable};
use crate::ProviderConfig;
use crate::http::Endpoint;

/// Tens of gigabytes may have to come from a slow disk.
const LOAD_PATIENCE: Duration = Duration::from_secs(20 * 60);
const HEALTH_PATIENCE: Duration = Duration::from_secs(2);
const POLL_EVERY: Duration = Duration::from_millis(50);
const REPORT_EVERY: Duration = Duration::from_millis(500);
/// Another program can take the port between our look and the server's start.
const PORT_ATTEMPTS: usize = 3;
/// llama.cpp's own default for the prompts that it sets aside.
const LARGEST_PROMPT_CACHE_MIB: u64 = 8192;
/// The server notices a cancelled request only between batches. It computes this many tokens at a time anyway.
const BATCH: &str = "512";

/// What to run.
pub(super) struct Launch {
    pub(super) program: PathBuf,
    pub(super) model: PathBuf,
    pub(super) projector: Option<PathBuf>,
    pub(super) label: String,
    /// Of each slot.
    pub(super) window: u64,
    pub(super) slots: u64,
    /// The memory that is left beside the model and its window.
    pub(super) spare: u64,
    pub(super) arguments: Vec<String>,
}

impl Launch {
    pub(super) async fn start(
        &self,
        folder: &ServerFolder,
        spawner: &Spawner,
        handler: &dyn StartHandler,
    ) -> Result<ServerLease, String> {
        let mut attempt = 1;
        loop {
            match self.attempt(folder, spawner, handler).await {
                Err(failure) if failure.contains("couldn't bind") && attempt < PORT_ATTEMPTS => attempt += 1,
                result => return result,
            }
        }
    }

    async fn attempt(
        &self,
        folder: &ServerFolder,
        spawner: &Spawner,
        handler: &dyn StartHandler,
    ) -> Result<ServerLease, String> {
        // Any process can read another's arguments, and commands may print the environments of others.
        let (key, key_file) = new_key(&folder.0).map_err(cannot("write in", &folder.0))?;
        let port = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).and_then(|listener| listener.local_addr());
        let port = port.map_err(|error| format!("There is no free port on loopback: {error}."))?.port();
        let address = Address { url: format!("http://127.0.0.1:{port}"), key, label: self.label.clone() };
        let lease = folder.launch(&self.command(port, key_file.path()), address, spawner);
        let lease = lease.map_err(cannot("start llama-server from", &folder.0))?;
        tokio::select! {
            biased;
            ending = lease.ended() => return Err(format!(
                "{} could not be loaded: {ending}\nIf this llama.cpp is older than the model, update {}.",
                self.label,
                self.program.display()
            )),
            ready = self.await_health(&lease.address.url, handler) => ready?,
        }
        folder.announce(&lease).map_err(cannot("write in", &folder.0))?;
        Ok(lease)
    }

    fn command(&self, port: u16, key_file: &Path) -> Command {
        let mut command = Command::new(&self.program);
        command.arg("--model").arg(&self.model).args(["--alias", &self.label, "--jinja"]);
        if let Some(projector) = &self.projector {
            command.arg("--mmproj").arg(projector);
        }
        command.args(["--ctx-size", &self.window.saturating_mul(self.slots).to_string()]);
        command.args(["--parallel", &self.slots.to_string()]).args(&self.arguments);
        // Last, so that nothing overrides them.
        command.args(["--host", "127.0.0.1", "--port", &port.to_string(), "--api-key-file"]).arg(key_file);
        // As variables, because a version that lacks one of these would refuse it as a flag.
        let prompt_cache = (self.spare >> 21).min(LARGEST_PROMPT_CACHE_MIB).to_string();
        let settings = [
            ("LLAMA_ARG_CACHE_RAM", &*prompt_cache),
            ("LLAMA_ARG_BATCH", BATCH),
            ("LLAMA_ARG_UI", "0"),
            ("LLAMA_ARG_ENDPOINT_SLOTS", "0"),
        ];
        command.envs(settings.into_iter().filter(|(name, _)| variable(name).is_none()));
        command
    }

    async fn await_health(&self, url: &str, handler: &dyn StartHandler) -> Result<(), String> {
        let config = ProviderConfig { base_url: Some(url.into()), ..ProviderConfig::default() };
        let endpoint = Endpoint::new(&config).map_err(|error| error.to_string())?;
        let stage = format!("Loading {} with a window of {} tokens", self.label, thousands(self.window));
        let (began, mut next_report) = (Instant::now(), Duration::ZERO);
        while began.elapsed() < LOAD_PATIENCE {
            if began.elapsed() >= next_report {
                let detail =
                    if next_report.is_zero() { String::new() } else { duration(began.elapsed().as_millis() as u64) };
                handler.progress(&Progress { stage: stage.clone(), detail, percent: None });
                next_report = began.elapsed() + REPORT_EVERY;
            }
            if endpoint.ask(endpoint.address.unversioned("health"), None, HEALTH_PATIENCE).await.is_ok() {
                return Ok(());
            }
            tokio::time::sleep(POLL_EVERY).await;
        }
        Err(format!("{} was not loaded after 20 minutes. Choose a smaller model.", self.label))
    }
}

/// The file is private, and goes when it is dropped.
fn new_key(folder: &Path) -> io::Result<(String, tempfile::NamedTempFile)> {
    let mut random = [0; 16];
    File::open("/dev/urandom")?.read_exact(&mut random)?;
    let key = format!("{:032x}", u128::from_le_bytes(random));
    let mut file = tempfile::Builder::new().prefix("key-").tempfile_in(folder)?;
    writeln!(file, "{key}")?;
    Ok((key, file))
}
