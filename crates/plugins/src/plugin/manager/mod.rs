//! `/plugins`: a list to pick from, or one action given in words.

mod actions;
mod rows;

use std::collections::HashMap;

use actions::Action;
use agent_core::{Block, Level, Picker, Session, SlashCommand, SlashError, SlashSpec, Suggestion, View, async_trait};
use rows::Row;

use super::files::blocking;
use super::{Catalog, FirstParty, Installed, Inventory, Plugins};

pub(super) struct Manager {
    plugins: Plugins,
}

impl Manager {
    pub(super) fn new(plugins: Plugins) -> Self {
        Self { plugins }
    }

    async fn inventory(&self) -> Result<Inventory, String> {
        let inventory = self.plugins.inventory().clone();
        blocking(move || inventory.refreshed()).await
    }

    async fn catalog(&self, session: &Session) -> Result<Catalog, String> {
        let inventory = self.inventory().await?;
        if !inventory.config.all_stores().is_empty() {
            session.working("Fetching the catalogs", None);
        }
        Ok(inventory.catalog().await)
    }

    /// What is installed, what only this session still has, and then what is on offer.
    async fn rows(&self, catalog: &Catalog, readmes: &HashMap<String, String>) -> Result<Vec<Row>, String> {
        let (inventory, plugins) = (self.inventory().await?, self.plugins.clone());
        let (offers, readmes) = (catalog.offers.clone(), readmes.clone());
        let rows = blocking(move || {
            let installed = inventory.installed();
            let keys = installed.iter().map(|plugin| plugin.key().to_owned()).chain(plugins.loaded());
            let mut rows: Vec<Row> = Vec::new();
            for key in keys.chain(offers.iter().map(super::Offer::key)) {
                if rows.iter().any(|row| row.key == key) {
                    continue;
                }
                let installed = installed.iter().find(|plugin| plugin.key() == key).cloned();
                let own_readme = |plugin: &Installed| plugin.package.as_ref().ok()?.readme();
                rows.push(Row {
                    offer: offers.iter().find(|offer| offer.key() == key).cloned(),
                    loaded: plugins.get(&key).map(|plugin| plugin.instance.package.manifest.version.clone()),
                    approved: installed.is_some() && inventory.approvals().any_for(&key),
                    readme: installed.as_ref().and_then(own_readme).or_else(|| readmes.get(&key).cloned()),
                    installed,
                    key,
                });
            }
            rows
        });
        Ok(rows.await)
    }

    async fn browse(&self, session: &Session) -> Result<(), String> {
        let catalog = self.catalog(session).await?;
        let readmes = rows::readmes(&catalog).await;
        let (mut selected, mut outcome) = (None, None);
        loop {
            let rows = self.rows(&catalog, &readmes).await?;
            let mut picker = Picker::new("Plugins", rows.iter().map(Row::item).collect());
            picker.hint = outcome.take().into_iter().chain(catalog.notes.clone()).collect::<Vec<_>>().join(" ");
            picker.selected = selected.take();
            picker.items.extend(missing_first_party(&catalog, &rows).into_iter().map(rows::first_party_item));
            let Some((key, label)) = session.pick(picker).await else { return Ok(()) };
            let row = rows.iter().find(|row| row.key == key);
            outcome = row.map_or(Some(FirstParty::HOW_TO_GET.into()), Row::obstacle);
            let action =
                row.and_then(|row| row.actions().into_iter().find(|action| label.as_deref() == Some(action.label())));
            if let Some((row, action)) = row.zip(action) {
                let (level, text) = match self.act(session, action, row).await {
                    Ok(done) => (Level::Info, done),
                    Err(why) => (Level::Warning, why),
                };
                // The list may cover the transcript.
                outcome = Some(text.replace('\n', " "));
                session.passing_notice(level, text);
            }
            selected = Some(key);
        }
    }

    async fn list(&self, session: &Session) -> Result<(), String> {
        let catalog = self.catalog(session).await?;
        let cells = |row: &Row| {
            let state = Some(row.state()).filter(|state| !state.is_empty()).unwrap_or_else(|| "not installed".into());
            vec![
                row.key.clone(),
                state,
                row.obstacle().or(row.summary().map(|summary| summary.to_string())).unwrap_or_default(),
            ]
        };
        let rows = self.rows(&catalog, &HashMap::new()).await?;
        let ours = FirstParty::blocks(&missing_first_party(&catalog, &rows));
        let rows: Vec<_> = rows.iter().map(cells).collect();
        let list = match rows.is_empty() {
            true => Block::Text("No plugin is installed.".into()),
            false => Block::Table { header: Vec::new(), rows },
        };
        session.show(View::new(
            "Plugins",
            [list].into_iter().chain(ours).chain(catalog.notes.into_iter().map(Block::Text)).collect(),
        ));
        Ok(())
    }

    /// `marketplace add ADDRESS` and `marketplace remove NAME`, as Claude Code has them.
    async fn manage_stores(&self, session: &Session, words: &str) -> Result<(), String> {
        let inventory = self.inventory().await?;
        session.show(match words.split_once(char::is_whitespace).unwrap_or((words, "")) {
            ("add", address) if !address.is_empty() => {
                session.working("Fetching its list of plugins", None);
                View::text(inventory.add_store(address.trim(), None).await?)
            }
            ("remove", name) if !name.is_empty() => View::text(inventory.remove_store(name.trim()).await?),
            ("" | "list", _) => {
                let rows = inventory.stores().into_iter().map(|(name, address)| vec![name, address]).collect();
                View::new("Stores", vec![Block::Table { header: Vec::new(), rows }])
            }
            _ => return Err("Use /plugins marketplace add ADDRESS, remove NAME or list.".into()),
        });
        Ok(())
    }
    async fn obey(&self, session: &Session, action: Action, name: &str) -> Result<(), String> {
        let needs_catalog = matches!(action, Action::Install | Action::Update);
        let catalog = if needs_catalog { self.catalog(session).await? } else { Catalog::default() };
        let (inventory, wanted) = (self.inventory().await?, name.to_owned());
        let key = match self.plugins.get(name) {
            _ if needs_catalog => {
                catalog.find(name).map_err(|why| [vec![why], catalog.notes.clone()].concat().join(" "))?.key()
            }
            Some(_) => wanted,
            None => blocking(move || inventory.find(&wanted)).await?.key().to_owned(),
        };
        let rows = self.rows(&catalog, &HashMap::new()).await?;
        let row = rows.iter().find(|row| row.key == key).ok_or_else(|| format!("There is no plugin '{name}'."))?;
        session.show(View::text(self.act(session, action, row).await?));
        Ok(())
    }
}

fn missing_first_party(catalog: &Catalog, rows: &[Row]) -> Vec<FirstParty> {
    catalog.missing_first_party(&rows.iter().filter_map(|row| row.installed.clone()).collect::<Vec<_>>())
}
#[async_trait]
impl SlashCommand for Manager {
    fn spec(&self) -> SlashSpec {
        SlashSpec::new("plugins", "[list | ACTION NAME]", "Install, load and set up plugins")
    }

    async fn run(&self, session: &Session, arguments: &str) -> Result<(), SlashError> {
        self.plugins.start_up_is_over().await;
        let (word, name) = arguments.split_once(char::is_whitespace).unwrap_or((arguments, ""));
        let done = match (word, Action::ALL.into_iter().find(|action| action.word() == word), name.trim()) {
            ("", ..) if session.is_attended() => self.browse(session).await,
            ("" | "list", ..) => self.list(session).await,
            ("marketplace" | "store", _, words) => self.manage_stores(session, words).await,
            (_, Some(action), name) if !name.is_empty() => self.obey(session, action, name).await,
            _ => Err(format!(
                "Use /plugins, /plugins list, or /plugins {} NAME.",
                Action::ALL.map(Action::word).join("|")
            )),
        };
        Ok(done?)
    }

    async fn complete(&self, _: &Session, typed: &str) -> Vec<Suggestion> {
        let Some((word, _)) = typed.split_once(' ') else {
            let words =
                Action::ALL.into_iter().map(|action| (action.word(), action.label())).chain([("list", "List them")]);
            return words
                .filter(|(word, _)| word.starts_with(typed))
                .map(|(word, label)| Suggestion::new(word, label))
                .collect();
        };
        let rows = self.rows(&Catalog::default(), &HashMap::new()).await.unwrap_or_default();
        let fitting = rows.iter().filter(|row| row.actions().iter().any(|action| action.word() == word));
        let lines = fitting.map(|row| Suggestion::new(format!("{word} {}", row.key), row.state()));
        lines.filter(|line| line.text.starts_with(typed)).collect()
    }
}
