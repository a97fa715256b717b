//! `cxagent plugin`: writing, trying, publishing and installing plugins. No verb needs a config, a model or a terminal.

mod author;
mod call;
mod manage;

use std::path::{Path, PathBuf};
use std::pin::Pin;

use clap::{Args, Subcommand};
use cxagent_os::Spawner;
use cxagent_plugins::plugin::{Language, Launcher};
use cxagent_providers::KEY_VARIABLES;
use serde_json::Value;
use tokio::signal::unix::{SignalKind, signal};

use cxagent_headless::print;
use cxagent_headless::{FAILED, Failure};

#[derive(Args)]
#[command(after_help = "Exit codes: 0 success, also at a gate; 1 the plugin failed; 2 usage; 130 interrupted.")]
pub(crate) struct PluginCommand {
    #[command(subcommand)]
    verb: Verb,
    /// Print one JSON object, and nothing live
    #[arg(long, global = true)]
    json: bool,
}

#[derive(Subcommand)]
enum Verb {
    /// Write a working plugin project
    New {
        /// Small letters, digits and hyphens. It names the folder, the files and the tools
        name: String,
        /// rust, c or csharp
        #[arg(long)]
        lang: Language,
        /// Where to write it, if not in a new folder named NAME
        #[arg(long)]
        dir: Option<PathBuf>,
    },
    /// List all that would refuse a plugin's load
    Check {
        /// The folder with the library and its sidecar
        folder: PathBuf,
    },
    /// Run one of a plugin's tools or commands, with no model
    Call(call::Call),
    /// Check a plugin, and write its zips and its catalog entry
    Pack(author::Pack),
    /// Fetch the zips of an entry or a catalog, and compare them with it
    Verify {
        /// A file or a URL
        #[arg(value_name = "ENTRY_OR_CATALOG")]
        address: String,
        /// Refuse a zip that is not on https
        #[arg(long)]
        https_only: bool,
    },
    /// Install or update a plugin, without loading it
    Install(manage::Install),
    /// Remove a plugin, with its settings and approvals
    Remove(manage::Remove),
    /// List what is installed, and what the stores offer
    List(manage::List),
    /// Add, remove and list stores: catalogs, and Claude Code marketplaces
    #[command(subcommand, alias = "store")]
    Marketplace(manage::Marketplace),
}

#[derive(Clone, Copy, PartialEq)]
enum Format {
    Text,
    Json,
}

impl Format {
    /// Prints a verb's outcome, and gives `code` back.
    fn show(self, code: u8, json: Value, text: impl AsRef<str>) -> Result<u8, Failure> {
        print(&if self == Self::Json { json.to_string() } else { text.as_ref().to_owned() })?;
        Ok(code)
    }
}

pub(crate) async fn run(command: PluginCommand, config_dir: Option<&Path>) -> Result<u8, Failure> {
    let format = if command.json { Format::Json } else { Format::Text };
    // As in a session, a plugin does not get the providers' keys.
    let spawner = Spawner::new(KEY_VARIABLES.iter().map(|name| (*name).to_owned()).collect(), Vec::new());
    let launcher = Launcher::new(spawner.clone());
    let mut interruption = std::pin::pin!(interruption()?);
    let work: Pin<Box<dyn Future<Output = _>>> = match command.verb {
        Verb::New { name, lang, dir } => return author::new(&name, lang, dir.as_deref(), format),
        // It stops its plugin in good order, also when it is interrupted.
        Verb::Call(call) => {
            let outcome = call.run(launcher, format, interruption).await;
            spawner.shutdown().await;
            return outcome;
        }
        Verb::Check { folder } => Box::pin(author::check(launcher, folder, format)),
        Verb::Pack(pack) => Box::pin(pack.run(launcher, format)),
        Verb::Verify { address, https_only } => Box::pin(author::verify(address, https_only, format)),
        Verb::Install(install) => Box::pin(install.run(manage::open(config_dir)?, format)),
        Verb::Remove(remove) => Box::pin(remove.run(manage::open(config_dir)?, format)),
        Verb::Marketplace(verb) => Box::pin(verb.run(manage::open(config_dir)?, format)),
        Verb::List(list) => Box::pin(list.run(manage::open(config_dir)?, format)),
    };
    let outcome = tokio::select! {
        outcome = work => outcome,
        code = &mut interruption => Ok(code),
    };
    spawner.shutdown().await;
    outcome
}

/// Resolves with the exit code for the first signal.
fn interruption() -> std::io::Result<impl Future<Output = u8>> {
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => 130,
            _ = terminate.recv() => 143,
        }
    })
}

fn existing_folder(folder: &Path) -> Result<PathBuf, Failure> {
    let real = folder.canonicalize().ok().filter(|real| real.is_dir());
    real.ok_or_else(|| Failure::usage(format!("There is no folder {}.", folder.display())))
}

fn failed(message: String) -> Failure {
    Failure::new(FAILED, message)
}
