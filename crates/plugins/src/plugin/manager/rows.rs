//! The manager's list: one row for each plugin, installed or on offer.

use std::collections::HashMap;
use std::time::Duration;

use agent_core::text::headline;
use agent_core::{Block, Item};
use futures_util::StreamExt;
use serde_json::Value;

use super::Action;
use crate::plugin::package::manifest::Gated;
use crate::plugin::{Catalog, Installed, Offer, Summary};

const LARGEST_README: u64 = 1 << 20;
const README_PATIENCE: Duration = Duration::from_secs(2);

#[derive(Clone)]
pub(super) struct Row {
    pub(super) key: String,
    pub(super) installed: Option<Installed>,
    pub(super) offer: Option<Offer>,
    /// The version that this session runs.
    pub(super) loaded: Option<String>,
    pub(super) approved: bool,
    pub(super) readme: Option<String>,
}

impl Row {
    fn update(&self) -> Option<&str> {
        self.installed.as_ref()?.update(self.offer.as_ref()?)
    }

    pub(super) fn summary(&self) -> Option<Summary> {
        let offer = self.offer.as_ref();
        self.installed.as_ref().map_or(offer.map(Offer::summary), |plugin| plugin.summary(offer).ok())
    }

    pub(super) fn actions(&self) -> Vec<Action> {
        let (installed, loaded) = (self.installed.as_ref(), self.loaded.is_some());
        let sound = installed.is_some_and(|plugin| plugin.package.is_ok());
        let at_start_up = installed.is_some_and(Installed::loads_at_start_up);
        let offered = [
            (Action::Install, installed.is_none() && self.offer.is_some() && self.obstacle().is_none()),
            (Action::Update, self.update().is_some()),
            (Action::Load, sound && !loaded),
            (Action::Unload, loaded),
            (Action::Reload, sound && loaded),
            (Action::Enable, sound && !at_start_up),
            (Action::Disable, at_start_up),
            (Action::Settings, sound && installed.is_some_and(|plugin| plugin.for_claude_code().is_none())),
            (Action::Revoke, self.approved),
            (Action::Remove, installed.is_some()),
        ];
        offered.into_iter().filter_map(|(action, fits)| fits.then_some(action)).collect()
    }

    pub(super) fn obstacle(&self) -> Option<String> {
        self.offer
            .as_ref()
            .filter(|_| self.installed.is_none())?
            .obstacle()
            .map(|why| format!("It cannot load here: {why}."))
    }

    pub(super) fn state(&self) -> String {
        if self.obstacle().is_some() {
            return "cannot load here".into();
        }
        let Some(installed) = &self.installed else { return if self.loaded.is_some() { "loaded" } else { "" }.into() };
        let now = match (&self.loaded, installed.summary(None)) {
            (Some(running), Ok(summary)) if *running != summary.version => format!("{running} loaded"),
            (Some(_), _) => "loaded".into(),
            (None, Ok(_)) => "not loaded".into(),
            (None, Err(_)) => "broken".into(),
        };
        let at_start_up = if installed.loads_at_start_up() { "on" } else { "off" };
        let update = self.update().map(|version| format!(" · update to {version}")).unwrap_or_default();
        format!("{now} · start-up {at_start_up}{update}")
    }

    pub(super) fn item(&self) -> Item {
        let display_name = self.offer.as_ref().map(|offer| offer.listing.text("displayName"));
        let label = match display_name.filter(|name| !name.is_empty() && !self.key.ends_with(name)) {
            Some(name) => format!("{} ({name})", self.key),
            None => self.key.clone(),
        };
        let mut item =
            Item::new(&self.key, label, self.summary().map(|summary| summary.to_string()).unwrap_or_default());
        item.section = match (&self.installed, &self.offer) {
            (None, Some(offer)) => format!("Store: {}", offer.store),
            _ => "Installed".into(),
        };
        item.description = self.obstacle().unwrap_or(item.description);
        // A search looks at this line.
        if let Some(purpose) = self.offer.as_ref().map(Offer::description).filter(|text| !text.is_empty()) {
            item.description += &format!(" · {}", headline(purpose, 200));
        }
        item.badge = self.state();
        item.details = self.details();
        item.actions = self.actions().into_iter().map(|action| action.label().into()).collect();
        item
    }

    fn details(&self) -> Vec<Block> {
        let listing = self.offer.as_ref().map(|offer| &offer.listing);
        let package = self.installed.as_ref().map(|plugin| plugin.package.as_ref());
        let tools: Vec<(&str, Gated)> = match (package, listing) {
            (Some(Ok(package)), _) => package.manifest.tools.iter().map(|tool| (&*tool.name, tool.gated)).collect(),
            (_, Some(listing)) => listing.tools.iter().map(|(name, gated)| (&**name, *gated)).collect(),
            _ => Vec::new(),
        };
        let mut facts = Vec::new();
        if let Some(Summary { version, license, publisher, contract, brings, .. }) = self.summary() {
            facts.extend([("Version", version), ("Licence", license), ("Publisher", publisher)]);
            facts.push(brings.map_or(("Contract", contract.to_string()), |brings| ("Brings", brings)));
        }
        facts.extend(tools.iter().map(|(name, gated)| ("Tool", format!("{name}: {}", gated.in_words()))));
        facts
            .extend(self.installed.iter().filter_map(Installed::folder).map(|at| ("Folder", at.display().to_string())));
        if let Some(listing) = listing {
            facts.push(("Repository", listing.text("repository").into()));
            let requires =
                [("Needs", "description"), ("Default", "default"), ("To get it", "install"), ("Or", "alternatives")];
            facts.extend(requires.map(|(label, key)| (label, in_words(&listing.written["requires"][key]))));
        }
        let rows = facts.into_iter().filter(|(_, fact)| !fact.is_empty()).map(|(name, fact)| vec![name.into(), fact]);

        let mut blocks: Vec<_> =
            package.and_then(Result::err).map(|why| Block::Text(why.to_string())).into_iter().collect();
        blocks.extend(self.obstacle().map(Block::Text));
        blocks.push(Block::Table { header: Vec::new(), rows: rows.collect() });
        let description = self.offer.as_ref().map(Offer::description).filter(|text| !text.is_empty());
        blocks.extend(self.readme.clone().map(Block::Markdown).or(description.map(|text| Block::Text(text.into()))));
        blocks
    }

    /// What the catalog says of each setting.
    pub(super) fn settings_help(&self) -> Option<Block> {
        let help = self.offer.as_ref()?.listing.written["settings"].as_object().filter(|help| !help.is_empty())?;
        let rows = help.iter().map(|(key, text)| vec![key.clone(), in_words(text)]).collect();
        Some(Block::Table { header: Vec::new(), rows })
    }
}

/// The row of one of our own plugins that no store offers.
pub(super) fn first_party_item(plugin: crate::plugin::FirstParty) -> Item {
    let mut item = Item::new(plugin.name, plugin.name, plugin.description);
    item.section = "From cxagent".into();
    item.badge = "not built yet".into();
    item.details = vec![
        Block::Text(format!("{}.", plugin.description)),
        Block::Text(crate::plugin::FirstParty::HOW_TO_GET.into()),
    ];
    item
}
fn in_words(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        Value::Array(items) => items.iter().map(in_words).collect::<Vec<_>>().join(", "),
        Value::Object(fields) => fields.values().map(in_words).collect::<Vec<_>>().join(" "),
        other => other.to_string(),
    }
}

/// The READMEs of the offers, by key, as far as they come quickly. Only a store's own host is asked: the user chose
/// no other.
pub(super) async fn readmes(catalog: &Catalog) -> HashMap<String, String> {
    async fn readme(offer: &Offer) -> Option<(String, String)> {
        let given = offer.listing.text("readme");
        if given.is_empty() || given.contains(char::is_whitespace) {
            return (!given.is_empty()).then(|| (offer.key(), given.to_owned()));
        }
        let address = offer.catalog.resolve(given).ok().filter(|address| address.has_same_host(&offer.catalog))?;
        Some((offer.key(), address.fetch_text(LARGEST_README).await.ok()?))
    }
    let fetches: Vec<_> = catalog.offers.iter().map(readme).collect();
    let fetched = futures_util::stream::iter(fetches).buffer_unordered(8);
    fetched.take_until(tokio::time::sleep(README_PATIENCE)).filter_map(std::future::ready).collect().await
}
