//! `cxagent plugin install`, `remove` and `list`.

use std::io::{IsTerminal, Write};
use std::path::Path;

use agent_core::Block;
use agent_core::text::{headline, shell_quote};
use clap::Args;
use cxagent_plugins::plugin::{Catalog, FirstParty, Installed, Offer, Shelf};
use cxagent_runtime::Folders;
use serde_json::json;

use super::{Format, existing_folder, failed};
use cxagent_headless::Failure;
use cxagent_headless::remark;

#[derive(Args)]
pub(super) struct Install {
    /// A name, STORE/NAME, a folder such as ./dist, or the git address of a plugin for Claude Code
    name: String,
    /// Use this catalog or entry, a file or a URL, in place of the stores
    #[arg(long, value_name = "ADDRESS")]
    catalog: Option<String>,
    /// Agree to the download
    #[arg(short, long)]
    yes: bool,
    /// Load it at start-up, once it is approved
    #[arg(long)]
    enable: bool,
}

#[derive(Args)]
pub(super) struct Remove {
    /// Its key or its name
    name: String,
    /// Do not ask, even in a terminal
    #[arg(short, long)]
    yes: bool,
}

#[derive(Args)]
pub(super) struct List {
    /// Leave the stores out, and fetch nothing
    #[arg(long)]
    installed: bool,
    /// Use this catalog, a file or a URL, in place of the stores
    #[arg(long, value_name = "ADDRESS", conflicts_with = "installed")]
    catalog: Option<String>,
}

#[derive(clap::Subcommand)]
pub(super) enum Marketplace {
    /// Add a catalog, or a Claude Code marketplace, as a store
    Add {
        /// A folder, a file, a URL, a git address, or OWNER/NAME on GitHub
        address: String,
        /// The store's name. A marketplace has its own
        #[arg(long)]
        name: Option<String>,
    },
    /// Remove a store. The plugins that came from it stay
    Remove {
        /// The store's name
        name: String,
    },
    /// List the stores
    List,
}

impl Marketplace {
    pub(super) async fn run(self, shelf: Shelf, format: Format) -> Result<u8, Failure> {
        let done = match self {
            Self::Add { address, name } => shelf.add_store(&address, name.as_deref()).await.map_err(failed)?,
            Self::Remove { name } => shelf.remove_store(&name).await.map_err(failed)?,
            Self::List => {
                let rows = shelf.stores().into_iter().map(|(name, address)| vec![name, address]).collect();
                Block::Table { header: Vec::new(), rows }.to_string()
            }
        };
        let stores = shelf
            .refreshed()
            .map_err(failed)?
            .stores()
            .into_iter()
            .map(|(name, url)| json!({"name": name, "url": url}));
        format.show(0, json!({"stores": stores.collect::<Vec<_>>()}), done)
    }
}
pub(super) fn open(config_dir: Option<&Path>) -> Result<Shelf, Failure> {
    let (shelf, warnings) = cxagent_runtime::plugin_shelf(&Folders::locate(config_dir)?, Path::new("."))?;
    warnings.iter().for_each(|warning| remark(warning));
    Ok(shelf)
}

async fn catalog(shelf: &Shelf, address: Option<&str>) -> Result<Catalog, Failure> {
    match address {
        Some(address) => shelf.catalog_at(address).await.map_err(failed),
        None => Ok(shelf.catalog().await),
    }
}

impl Install {
    pub(super) async fn run(self, shelf: Shelf, format: Format) -> Result<u8, Failure> {
        let (key, done) = match self.name.starts_with(['.', '/']) {
            true => shelf.install_folder(&existing_folder(Path::new(&self.name))?).map_err(failed)?,
            false => self.download(&shelf).await?,
        };
        let shelf = shelf.refreshed().map_err(failed)?;
        let plugin = shelf.find(&key).map_err(failed)?;
        if self.enable {
            shelf.set_loads_at_start_up(&plugin, true).map_err(failed)?;
        }
        let next = format!("To use it, load it in /plugins, or pass --plugin {}.", shell_quote(&key));
        let json = json!({"installed": key, "folder": plugin.folder().map(Path::to_string_lossy)});
        format.show(0, json, format!("{done}\n{next}"))
    }

    async fn download(&self, shelf: &Shelf) -> Result<(String, String), Failure> {
        let download = match shelf.plan_repository(&self.name) {
            Some(download) => download,
            None => {
                let catalog = catalog(shelf, self.catalog.as_deref()).await?;
                catalog.notes.iter().for_each(|note| remark(note));
                let is_ours = catalog.missing_first_party(&[]).iter().any(|ours| ours.name == self.name);
                let hint = if is_ours {
                    format!(" It is one of cxagent's own. {}", FirstParty::HOW_TO_GET)
                } else {
                    String::new()
                };
                shelf.plan(catalog.find(&self.name).map_err(|why| failed(why + &hint))?)
            }
        };
        let download = download.map_err(failed)?;
        let rows = download.facts().into_iter().map(|(name, fact)| vec![name.into(), fact]).collect();
        remark(Block::Table { header: Vec::new(), rows }.to_string().trim_end());
        if !self.yes && agrees("Download and install it?").await != Some(true) {
            return Err(failed("Nothing was downloaded. To agree without a question, pass --yes.".into()));
        }
        let live = std::io::stderr().is_terminal();
        let progress = |bytes: u64, total: Option<u64>| {
            if let Some(percent) = total.and_then(|total| (bytes * 100).checked_div(total)).filter(|_| live) {
                let _ = write!(std::io::stderr(), "{percent:3}%\r");
            }
        };
        download.install_as(&progress).await.map_err(failed)
    }
}

impl Remove {
    pub(super) async fn run(self, shelf: Shelf, format: Format) -> Result<u8, Failure> {
        let plugin = shelf.find(&self.name).map_err(failed)?;
        if !self.yes && agrees(&format!("Remove '{}' and its settings?", plugin.key())).await == Some(false) {
            return Err(failed("Nothing was removed.".into()));
        }
        format.show(0, json!({"removed": plugin.key()}), shelf.remove(&plugin).map_err(failed)?)
    }
}

/// `None` if there is no terminal to ask in.
async fn agrees(question: &str) -> Option<bool> {
    if !std::io::stdin().is_terminal() {
        return None;
    }
    let _ = write!(std::io::stderr(), "{} [y/N] ", agent_core::text::printable(question));
    let answer = tokio::task::spawn_blocking(|| std::io::stdin().lines().next()?.ok()).await.ok().flatten();
    Some(answer.is_some_and(|answer| matches!(answer.trim().to_lowercase().as_str(), "y" | "yes")))
}

impl List {
    pub(super) async fn run(self, shelf: Shelf, format: Format) -> Result<u8, Failure> {
        let catalog =
            if self.installed { Catalog::default() } else { catalog(&shelf, self.catalog.as_deref()).await? };
        let installed = shelf.installed();
        let is_new = |offer: &&Offer| !installed.iter().any(|plugin| plugin.key() == offer.key());
        let own = installed.iter().map(|plugin| installed_row(plugin, &catalog));
        let (rows, plugins): (Vec<_>, Vec<_>) =
            own.chain(catalog.offers.iter().filter(is_new).map(offered_row)).unzip();
        let table = match rows.is_empty() {
            true => "No plugin is installed.\n".into(),
            false => Block::Table { header: Vec::new(), rows }.to_string(),
        };
        let ours =
            if self.installed || self.catalog.is_some() { Vec::new() } else { catalog.missing_first_party(&installed) };
        let advice = agent_core::View::new("", FirstParty::blocks(&ours)).to_string();
        let text = table + if ours.is_empty() { "" } else { "\n" } + &advice + &catalog.notes.join("\n");
        format.show(0, json!({"plugins": plugins, "notes": catalog.notes, "firstParty": ours}), text)
    }
}

fn installed_row(plugin: &Installed, catalog: &Catalog) -> (Vec<String>, serde_json::Value) {
    let offer = catalog.offers.iter().find(|offer| offer.key() == plugin.key());
    let (summary, update) = (plugin.summary(offer), offer.and_then(|offer| plugin.update(offer)));
    let at_start_up = if plugin.loads_at_start_up() { "on" } else { "off" };
    let state = format!("installed · start-up {at_start_up}")
        + &update.map(|new| format!(" · update to {new}")).unwrap_or_default();
    let about =
        summary.as_ref().map_or_else(|why| format!("broken: {}", headline(&why.to_string(), 300)), ToString::to_string);
    let json = json!({
        "key": plugin.key(),
        "installed": true,
        "enabled": plugin.loads_at_start_up(),
        "folder": plugin.folder().map(Path::to_string_lossy),
        "update": update,
        "plugin": summary.as_ref().ok(),
        "problems": summary.as_ref().err().map_or(&[][..], |problems| problems),
    });
    (vec![plugin.key().into(), state, about], json)
}

fn offered_row(offer: &Offer) -> (Vec<String>, serde_json::Value) {
    let mut json =
        json!({"key": offer.key(), "installed": false, "plugin": offer.summary(), "description": offer.description()});
    if let Some(why) = offer.obstacle() {
        json["cannotLoad"] = why.as_str().into();
        return (vec![offer.key(), "cannot load here".into(), format!("{why}.")], json);
    }
    (vec![offer.key(), "not installed".into(), offer.summary().to_string(), headline(offer.description(), 80)], json)
}
