//! What the manager can do to a plugin. Each action says what came of it.

use std::sync::atomic::{AtomicU64, Ordering};

use agent_core::{Block, Field, FieldKind, Form, Session};

use super::{Manager, Row};
use crate::plugin::files::blocking;
use crate::plugin::{Installed, Inventory, json};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Action {
    Install,
    Update,
    Load,
    Unload,
    Reload,
    Enable,
    Disable,
    Settings,
    Revoke,
    Remove,
}

impl Action {
    pub(super) const ALL: [Self; 10] = {
        use Action::*;
        [Install, Update, Load, Unload, Reload, Enable, Disable, Settings, Revoke, Remove]
    };

    /// As it is typed after `/plugins`.
    pub(super) fn word(self) -> &'static str {
        self.names().0
    }

    pub(super) fn label(self) -> &'static str {
        self.names().1
    }

    fn names(self) -> (&'static str, &'static str) {
        match self {
            Self::Install => ("install", "Install"),
            Self::Update => ("update", "Update"),
            Self::Load => ("load", "Load"),
            Self::Unload => ("unload", "Unload"),
            Self::Reload => ("reload", "Reload"),
            Self::Enable => ("enable", "Load at start-up"),
            Self::Disable => ("disable", "Don't load at start-up"),
            Self::Settings => ("settings", "Settings"),
            Self::Revoke => ("revoke", "Forget approval"),
            Self::Remove => ("remove", "Remove"),
        }
    }
}

impl Manager {
    pub(super) async fn act(&self, session: &Session, action: Action, row: &Row) -> Result<String, String> {
        let (inventory, key) = (self.inventory().await?, row.key.clone());
        let installed = || row.installed.clone().ok_or_else(|| format!("'{key}' is not installed."));
        match action {
            Action::Install | Action::Update => install(session, inventory, row).await,
            Action::Load if row.loaded.is_some() => Ok(format!("'{key}' is loaded already.")),
            Action::Load | Action::Reload => {
                self.plugins.load(session, installed()?).await?;
                Ok(format!("Loaded '{key}'."))
            }
            Action::Unload if row.loaded.is_none() => Ok(format!("'{key}' is not loaded.")),
            Action::Unload => {
                self.plugins.unload(session, &key).await;
                Ok(format!("Unloaded '{key}'."))
            }
            Action::Enable | Action::Disable => {
                let (plugin, enabled) = (installed()?, action == Action::Enable);
                blocking(move || inventory.set_loads_at_start_up(&plugin, enabled)).await?;
                Ok(format!("'{key}' will {}load at start-up.", if enabled { "" } else { "not " }))
            }
            Action::Settings => edit_settings(session, inventory, installed()?, row).await,
            Action::Revoke => {
                let done = format!("'{key}' will ask before it is loaded again.");
                blocking(move || inventory.approvals().forget(&key)).await.map(|()| done)
            }
            Action::Remove => self.remove(session, inventory, installed()?).await,
        }
    }

    async fn remove(&self, session: &Session, inventory: Inventory, plugin: Installed) -> Result<String, String> {
        let key = plugin.key().to_owned();
        let folder = inventory.own_folder(&plugin).map(|folder| format!(", and deletes {}", folder.display()));
        let warning = format!("This removes its entry and settings from the config{}.", folder.unwrap_or_default());
        if !confirm(session, format!("Remove '{key}'?"), Block::Text(warning), "Remove").await? {
            return Ok(format!("'{key}' was not removed."));
        }
        let done = blocking(move || inventory.remove(&plugin)).await?;
        self.plugins.unload(session, &key).await;
        Ok(done)
    }
}

async fn install(session: &Session, inventory: Inventory, row: &Row) -> Result<String, String> {
    let key = &row.key;
    let offer = row.offer.clone().ok_or_else(|| format!("No catalog offers '{key}'."))?;
    let download = blocking(move || inventory.plan(&offer)).await?;
    let rows = download.facts().into_iter().map(|(name, fact)| vec![name.into(), fact]).collect();
    if !confirm(session, format!("Download and install '{key}'?"), Block::Table { header: Vec::new(), rows }, "Install")
        .await?
    {
        return Ok(format!("'{key}' was not installed."));
    }
    session.working(format!("Downloading {key}"), Some(0.0));
    let last_step = AtomicU64::new(0);
    let progress = |bytes: u64, total: Option<u64>| {
        let percent = total.and_then(|total| (bytes * 100).checked_div(total));
        let step = percent.unwrap_or(bytes >> 20);
        if last_step.swap(step, Ordering::Relaxed) != step {
            let label = format!("Downloading {key} · {:.1} MiB", bytes as f64 / f64::from(1 << 20));
            session.working(label, percent.map(|percent| percent as f64));
        }
    };
    let done = download.install(&progress).await?;
    Ok(match &row.loaded {
        Some(running) => format!("{done} This session runs {running} until you reload it."),
        None => format!("{done} It is not loaded yet."),
    })
}

async fn edit_settings(
    session: &Session,
    inventory: Inventory,
    plugin: Installed,
    row: &Row,
) -> Result<String, String> {
    let key = &row.key;
    let (mut text, mut fault) = (format!("{:#}", plugin.entry.settings), None);
    let settings = loop {
        let field = Field::new(FieldKind::Text, "Settings", "A JSON object, which the plugin is given when it starts");
        let mut form = Form::new(format!("Settings of '{key}'"), vec![field.initial(&text)]);
        form.intro.extend(row.settings_help().into_iter().chain(fault.map(Block::Text)));
        let Some(answer) = session.form(form).await else {
            return Ok(format!("The settings of '{key}' are unchanged."));
        };
        text = answer.concat().concat();
        fault = Some(match json::parse(if text.trim().is_empty() { "{}" } else { &text }) {
            Ok(settings) if settings.is_object() => break settings,
            Ok(_) => "That is not an object. Write it as {\"key\": \"value\"}.".into(),
            Err(why) => format!("That is not valid JSON: {why}."),
        });
    };
    blocking(move || inventory.set(&plugin, "settings", settings)).await?;
    Ok(format!("Saved the settings of '{key}'.{}", if row.loaded.is_some() { " Reload it to use them." } else { "" }))
}

/// There is no "Always": each download and each removal is agreed to.
async fn confirm(session: &Session, question: String, facts: Block, yes: &str) -> Result<bool, String> {
    if !session.is_attended() {
        return Err(format!("Nobody is there to agree. Use `cxagent plugin {}`.", yes.to_lowercase()));
    }
    let choice = Field::new(FieldKind::Single, yes, "Go ahead?").option(yes, "").option("Cancel", "");
    let answer = session.form(Form::new(question, vec![choice]).intro(facts)).await;
    Ok(answer.is_some_and(|answer| answer.concat() == [yes]))
}
