//! `apiKeyCommand`: a key from a program, such as a password manager or a cloud's command line.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use agent_core::text::headline;
use async_trait::async_trait;
use cxagent_os::RunOptions;
use cxagent_providers::KeySource;
use tokio::sync::Mutex;

use crate::key_mask::Keys;

/// A password manager may ask to be unlocked first.
const TIMEOUT: Duration = Duration::from_secs(120);
const LONGEST_OUTPUT: usize = 64 << 10;

pub(super) struct KeyCommand {
    command: String,
    /// Never the project's folder, whose files could take the place of a script's own.
    folder: PathBuf,
    keys: Arc<Keys>,
    /// Locked while the command runs, so that workers share one run.
    last: Mutex<Option<String>>,
}

impl KeyCommand {
    pub(super) fn new(command: &str, config_file: &Path, keys: Arc<Keys>) -> Self {
        let folder = config_file.parent().filter(|folder| folder.is_dir()).unwrap_or(Path::new("/")).to_owned();
        Self { command: command.into(), folder, keys, last: Mutex::default() }
    }

    async fn run(&self) -> Result<String, String> {
        let mut shell = Command::new("sh");
        shell.args(["-c", &self.command]).current_dir(&self.folder);
        let options = RunOptions::new(TIMEOUT).output_limit(LONGEST_OUTPUT);
        let finished =
            self.keys.spawner().run(shell, options).await.map_err(|error| format!("could not start: {error}"))?;
        if finished.timed_out() {
            return Err("did not end within two minutes".into());
        }
        if !finished.success() {
            let code = finished.code().map(|code| format!(" with exit code {code}")).unwrap_or_default();
            let errors = String::from_utf8_lossy(&finished.stderr).split_whitespace().collect::<Vec<_>>().join(" ");
            let said = if errors.is_empty() { errors } else { format!(": {}", headline(&errors, 300)) };
            return Err(format!("failed{code}{said}"));
        }
        // The output is never quoted, since the key may be in it.
        match String::from_utf8_lossy(&finished.stdout).trim_start_matches('\u{feff}').trim() {
            "" => Err("printed nothing".into()),
            key if key.chars().all(|c| c.is_ascii_graphic()) && finished.dropped == 0 => Ok(key.into()),
            _ => Err("printed more than one word".into()),
        }
    }
}

#[async_trait]
impl KeySource for KeyCommand {
    async fn key(&self, refused: Option<&str>) -> Result<String, String> {
        let mut last = self.last.lock().await;
        if let Some(key) = last.as_deref().filter(|key| Some(*key) != refused) {
            return Ok(key.into());
        }
        let key = self.run().await.map_err(|why| {
            let program = self.command.split_whitespace().find(|word| !word.contains('=')).unwrap_or_default();
            format!("The command for the API key ({program}) {why}\nIt must print only the key. Check `apiKeyCommand`.")
        })?;
        self.keys.add(&key);
        Ok(last.insert(key).clone())
    }
}
