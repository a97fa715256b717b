//! Plugins in a session: loading with the user's consent, unloading, and what they add while they are loaded.

mod adapters;
mod consent;
mod edit_checks;
mod goals;
mod loading;
mod lsp_hint;

use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use agent_core::{
    Agent, CallContext, CancellationToken, Extension, Intent, Level, Origin, Session, SlashCommand, ToolOutput,
    TurnReport, async_trait, lock,
};
use edit_checks::EditChecks;
use futures_util::future::join_all;
use goals::Goals;
use loading::Consent;
use lsp_hint::LspHint;

use super::files::{Scratch, blocking};
use super::manager::Manager;
use super::{ClaudeHost, Installed, Instance, Inventory, Launcher};

/// The [`Extension`] that loads plugins into one session. Add its [`manager`](Self::manager) too. Cheap to clone.
///
/// Nothing is read or started until the session opens, and then only for plugins that are to be loaded.
#[derive(Clone)]
pub struct Plugins(Arc<Shared>);

struct Shared {
    inventory: Inventory,
    launcher: Launcher,
    copies: PathBuf,
    /// To be loaded at start-up, and approved for this run.
    requested: Mutex<Vec<Installed>>,
    loaded: Mutex<Vec<Arc<Loaded>>>,
    goals: Goals,
    edit_checks: EditChecks,
    lsp_hint: LspHint,
    claude_host: std::sync::OnceLock<Arc<dyn ClaudeHost>>,
    /// Only those that are `requested` load at start-up.
    skips_enabled: std::sync::atomic::AtomicBool,
    /// Cancelled when the loads at start-up are over.
    opened: CancellationToken,
}

/// A plugin that runs from a private copy of its folder. The copy is what was hashed and approved, and no update or
/// removal, by this session or another, can change it.
pub(crate) struct Loaded {
    key: String,
    pub(crate) instance: Instance,
    _copy: Scratch,
}

impl Loaded {
    /// A run without a window would end before the next poll.
    async fn collect_goals(&self) {
        if self.instance.package.manifest.client {
            self.instance.collect_goals().await;
        }
    }
}

impl Plugins {
    /// Plugins from `inventory`. The copies that they run from go below `data_dir`.
    pub fn new(inventory: Inventory, launcher: Launcher, data_dir: impl Into<PathBuf>) -> Self {
        let data_dir = data_dir.into();
        let copies = data_dir.join("plugin-copies");
        let lsp_hint = LspHint::new(&data_dir);
        let (requested, loaded, goals, edit_checks, opened, claude_host, skips_enabled) = Default::default();
        Self(Arc::new(Shared {
            inventory,
            launcher,
            copies,
            requested,
            loaded,
            goals,
            edit_checks,
            lsp_hint,
            opened,
            claude_host,
            skips_enabled,
        }))
    }

    /// The extension that has plugins check each edit. Add it after those that record or reformat what an edit wrote:
    /// a check takes seconds, in which the user may save the same file.
    pub fn edit_checker(&self) -> Arc<dyn Extension> {
        Arc::new(edit_checks::EditChecker(self.0.clone()))
    }

    /// Lets it load plugins for Claude Code too. Only the first call counts.
    pub fn set_claude_host(&self, host: Arc<dyn ClaudeHost>) {
        let _ = self.0.claude_host.set(host);
    }

    /// Loads none at start-up but those that are [approved for this run](Self::approve_for_this_run).
    pub fn skip_enabled(&self) {
        self.0.skips_enabled.store(true, std::sync::atomic::Ordering::Relaxed);
    }

    /// Loads this plugin when the session opens, without a question: the user named it on the command line. It is a
    /// key, a plugin's name, or a folder such as `./dist`.
    ///
    /// # Errors
    /// If there is no such plugin.
    pub fn approve_for_this_run(&self, name: &str) -> Result<(), String> {
        let plugin = self.0.inventory.find_or_folder(name)?;
        let mut requested = lock(&self.0.requested);
        requested.retain(|other| other.key() != plugin.key());
        requested.push(plugin);
        Ok(())
    }

    /// The slash command `/plugins`.
    pub fn manager(&self) -> Arc<dyn SlashCommand> {
        Arc::new(Manager::new(self.clone()))
    }

    /// The keys of the plugins that are loaded.
    pub fn loaded(&self) -> Vec<String> {
        lock(&self.0.loaded).iter().map(|plugin| plugin.key.clone()).collect()
    }

    pub(crate) async fn start_up_is_over(&self) {
        self.0.opened.cancelled().await;
    }

    pub(crate) fn inventory(&self) -> &Inventory {
        &self.0.inventory
    }

    pub(crate) fn get(&self, key: &str) -> Option<Arc<Loaded>> {
        lock(&self.0.loaded).iter().find(|plugin| plugin.key == key).cloned()
    }

    /// Takes away what the plugin added, drops its goals, stops a turn that it began, and stops it.
    pub(crate) async fn unload(&self, session: &Session, key: &str) {
        let Some(plugin) = self.get(key) else { return };
        lock(&self.0.loaded).retain(|other| other.key != key);
        let manifest = &plugin.instance.package.manifest;
        if let Some(host) = self.0.claude_host.get().filter(|_| plugin.instance.package.claude.is_some()) {
            host.remove(session, &manifest.name).await;
        }
        let origin = Origin::Plugin(manifest.name.clone());
        session.remove_tools(|spec| spec.origin == origin);
        manifest.commands.iter().for_each(|command| session.remove_command(&command.name));
        self.0.goals.withdraw(session, &manifest.name);
        if let Err(why) = plugin.instance.stop().await {
            session.passing_notice(Level::Warning, why);
        }
        self.0.goals.discard_strays(&manifest.name);
    }

    async fn at_start_up(&self) -> Vec<(Installed, Consent)> {
        let (inventory, requested) = (self.0.inventory.clone(), std::mem::take(&mut *lock(&self.0.requested)));
        let mut wanted: Vec<_> = requested.into_iter().map(|plugin| (plugin, Consent::Given)).collect();
        if self.0.skips_enabled.load(std::sync::atomic::Ordering::Relaxed)
            || !inventory.config.entries.iter().any(|entry| entry.enabled)
        {
            return wanted;
        }
        blocking(move || {
            for entry in inventory.config.entries.iter().filter(|entry| entry.enabled) {
                if !wanted.iter().any(|(plugin, _)| plugin.key() == entry.key) {
                    wanted.push((inventory.configured(entry), Consent::Needed));
                }
            }
            wanted
        })
        .await
    }
}

#[async_trait]
impl Extension for Plugins {
    /// Asks one after another, starts them side by side, and adds them in order, so that the prompt is always the same.
    async fn opened(&self, session: &Session) {
        let _over = self.0.opened.clone().drop_guard();
        let mut approved = Vec::new();
        for (plugin, consent) in self.at_start_up().await {
            match self.prepare(session, plugin, consent).await {
                Ok(plugin) => approved.push(plugin),
                Err(why) => session.passing_notice(Level::Warning, why),
            }
        }
        for started in join_all(approved.into_iter().map(Loaded::start)).await {
            if let Err(why) = async { self.add(session, started?).await }.await {
                session.passing_notice(Level::Warning, why);
            }
        }
    }

    async fn closing(&self, session: &Session) {
        join_all(self.loaded().iter().map(|key| self.unload(session, key))).await;
    }

    fn instructions(&self, agent: &Agent) -> Option<String> {
        let section = |plugin: &Arc<Loaded>| {
            let manifest = &plugin.instance.package.manifest;
            let text = manifest.prompt_text()?;
            let granted = |tool| agent.tool_filter().allows(&adapters::spec(manifest, tool));
            // How to use tools is of no use to a worker that has none of them.
            let applies = manifest.tools.is_empty() || manifest.tools.iter().any(granted);
            applies.then(|| format!("From the '{}' plugin:\n{text}", manifest.name))
        };
        let sections: Vec<_> = lock(&self.0.loaded).iter().filter_map(section).collect();
        (!sections.is_empty()).then(|| sections.join("\n\n"))
    }

    async fn after_call(&self, call: &CallContext, intent: &Intent, output: &mut ToolOutput) {
        let has_lsp = lock(&self.0.loaded).iter().any(|plugin| plugin.instance.name() == "lsp");
        if let Some(place) =
            intent.place.as_ref().filter(|_| !has_lsp && !output.failed && call.session().is_attended())
        {
            self.0.lsp_hint.offer(call.session(), &place.path).await;
        }
    }

    async fn after_turn(&self, agent: &Agent, report: &mut TurnReport) {
        if agent.worker().is_none() {
            let loaded = lock(&self.0.loaded).clone();
            join_all(loaded.iter().map(|plugin| plugin.collect_goals())).await;
            self.0.goals.turn_ended(agent.session(), report.outcome);
        }
    }
}
