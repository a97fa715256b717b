//! `cxagent doctor`: tries all that a session depends on, and says how to fix what fails.
//!
//! It changes nothing, downloads nothing, and runs nothing that a session would have to ask about.

mod config;
mod finding;
mod local;
mod machine;
#[cfg(feature = "mcp")]
mod mcp;
mod model;
#[cfg(feature = "plugins")]
mod plugins;
mod secrets;
mod slash;
mod terminal;
mod trial;

use std::sync::Arc;
use std::time::Duration;

use agent_core::text::duration;
use tokio::task::JoinHandle;

pub use finding::{Finding, Status};
pub(crate) use slash::DoctorCommand;

use self::secrets::Secrets;
use crate::start::real_folder;
use crate::{Error, Folders, Options};

/// What to examine.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Checkup {
    /// The folder and config, as for a session. With a `model`, no other provider is tried.
    pub options: Options,
    /// How long any one step may take.
    pub patience: Duration,
    /// The front end's themes. With none, any name passes.
    pub themes: Vec<String>,
    /// Says what is wrong with a binding of an action to a key.
    pub check_key: fn(&str, &str) -> Result<(), String>,
}

impl Checkup {
    /// A minute for each step, and no opinion on themes and keys.
    pub fn new(options: Options) -> Self {
        Self { options, patience: Duration::from_secs(60), themes: Vec::new(), check_key: |_, _| Ok(()) }
    }

    /// Runs the checks side by side, and gives `report` their findings in a fixed order, with every secret hidden.
    ///
    /// # Errors
    /// If the working folder or the config folder cannot be found. All else is a finding.
    pub async fn run(self, mut report: impl FnMut(Finding)) -> Result<(), Error> {
        let (folders, folder) =
            (Folders::locate(self.options.config_dir.as_deref())?, real_folder(&self.options.folder)?);
        let patience = self.patience;
        let reading = move || {
            let secrets = Secrets::gather(&self.options, &folders, &folder);
            config::examine(&self, &folders, &folder).map(|examined| (examined, secrets))
        };
        #[cfg_attr(not(feature = "mcp"), expect(unused_variables))]
        let (config::Examined { parts, findings, warnings, has_every_provider }, secrets) =
            match blocking(patience, reading).await {
                Ok(read) => read?,
                Err(late) => {
                    report(Finding::failed(
                        "Config",
                        "",
                        &late,
                        "Check the disk that holds the config and this folder.",
                    ));
                    return Ok(());
                }
            };
        secrets.keep_from_children(&parts.spawner);
        let parts = Arc::new(parts);
        let mut checks = model::checks(&parts, has_every_provider, patience).await;
        checks.extend([
            #[cfg(feature = "mcp")]
            tokio::spawn(mcp::servers(parts.clone(), warnings, patience)),
            #[cfg(feature = "plugins")]
            tokio::spawn(plugins::plugins(parts.clone(), patience)),
            tokio::spawn(machine::sandbox(parts.clone(), patience)),
            tokio::spawn(machine::git(parts.clone(), patience)),
            tokio::spawn(terminal::examine(parts.spawner.clone(), patience)),
        ]);

        let hide = secrets.hider(parts.keys.clone());
        let mut tell = |finding: Finding| report(finding.rewritten(&hide));
        findings.into_iter().for_each(&mut tell);
        for check in checks {
            let broke = |error: tokio::task::JoinError| {
                vec![Finding::failed("Doctor", "", &error.to_string(), "This is a bug in cxagent. Please report it.")]
            };
            check.await.unwrap_or_else(broke).into_iter().for_each(&mut tell);
        }
        parts.spawner.shutdown().await;
        Ok(())
    }
}

type Check = JoinHandle<Vec<Finding>>;

async fn within<T>(patience: Duration, step: impl Future<Output = T>) -> Result<T, String> {
    let late = |_| {
        let time = duration(patience.as_millis() as u64);
        format!("It was not done after {time}. Check that it runs, or if it is only slow, raise --timeout.")
    };
    tokio::time::timeout(patience, step).await.map_err(late)
}

async fn blocking<T: Send + 'static>(
    patience: Duration,
    step: impl FnOnce() -> T + Send + 'static,
) -> Result<T, String> {
    within(patience, tokio::task::spawn_blocking(step)).await?.map_err(|error| error.to_string())
}
