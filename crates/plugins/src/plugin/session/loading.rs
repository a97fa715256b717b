//! The steps of a load: copy and hash, ask, start, add.

use std::fmt::Display;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use agent_core::{Level, Origin, Session, lock};

use super::adapters::{PluginCommand, PluginTool};
use super::{Loaded, Plugins, consent};
use crate::plugin::files::{Scratch, blocking};
use crate::plugin::package::{Name, Package, identity};
use crate::plugin::wire::level;
use crate::plugin::{Installed, Instance, Problems, Report, Setup, Signal};

/// How much of what one plugin prints reaches the program's log.
const PRINTED_TO_LOG: usize = 1 << 20;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Consent {
    /// The user named the plugin on the command line.
    Given,
    /// A stored approval of its hash must cover it, or the user is asked.
    Needed,
}

impl Plugins {
    /// Loads a plugin now. One that is loaded gives way only when the new copy is approved.
    pub(crate) async fn load(&self, session: &Session, plugin: Installed) -> Result<(), String> {
        let approved = self.prepare(session, plugin, Consent::Needed).await?;
        self.unload(session, &approved.key).await;
        session.working(format!("Starting {}", approved.key), None);
        self.add(session, approved.start().await?).await
    }

    /// All that comes before any of the plugin's code runs.
    pub(super) async fn prepare(
        &self,
        session: &Session,
        plugin: Installed,
        consent: Consent,
    ) -> Result<Loaded, String> {
        let Installed { entry, package, .. } = plugin;
        let key = entry.key.as_str();
        let original = package.map_err(|problems| not_loaded(key, problems))?;
        let (copies, approvals, source) = (self.0.copies.clone(), self.0.inventory.approvals(), original.clone());
        let copied = blocking(move || {
            let (copy, package, hash) = working_copy(&source, &copies)?;
            Ok::<_, String>((approvals.covers(&hash), copy, package, hash))
        });
        let (approved, copy, package, hash) = copied.await.map_err(|why| not_loaded(key, why))?;
        self.clashes(session, key, &package).or(()).map_err(|problems| not_loaded(key, problems))?;
        if consent == Consent::Needed && !approved {
            let load = consent::Load { key, package: &package, folder: &original.folder, hash: &hash };
            load.ask(session, self.0.inventory.approvals()).await?;
        }
        let listener = self.listener(session, &package.manifest.name);
        let setup =
            Setup { settings: entry.settings, patience: entry.patience, listener, ..Setup::new(session.folder()) };
        Ok(Loaded { key: entry.key, instance: Instance::new(self.0.launcher.clone(), package, setup), _copy: copy })
    }

    pub(super) async fn add(&self, session: &Session, plugin: Loaded) -> Result<(), String> {
        let package = plugin.instance.package.clone();
        // Another may have taken a name while this one started.
        let mut problems = self.clashes(session, &plugin.key, &package);
        if self.get(&plugin.key).is_some() {
            problems.add("name", "it is loaded already");
        }
        if !problems.is_empty() {
            let _ = plugin.instance.stop().await;
            self.0.goals.discard_strays(&package.manifest.name);
            return Err(not_loaded(&plugin.key, problems));
        }
        if let Some(contents) = &package.claude {
            let host = self
                .0
                .claude_host
                .get()
                .ok_or_else(|| not_loaded(&plugin.key, "This program takes no plugins for Claude Code."))?;
            host.add(session, contents).await.map_err(|why| not_loaded(&plugin.key, why))?;
        }
        let plugin = Arc::new(plugin);
        for tool in &package.manifest.tools {
            session.add_tool(Arc::new(PluginTool { plugin: plugin.clone(), declared: tool.clone() }));
        }
        for command in &package.manifest.commands {
            session.add_command(Arc::new(PluginCommand { plugin: plugin.clone(), declared: command.clone() }));
        }
        lock(&self.0.loaded).push(plugin);
        self.0.goals.admit(session, &package.manifest.name);
        Ok(())
    }

    /// The names that are not free. Those of a loaded plugin with the same key are, since it would give way.
    fn clashes(&self, session: &Session, key: &str, package: &Package) -> Problems {
        let (tools, commands, loaded) = (session.tools(), session.commands(), lock(&self.0.loaded).clone());
        let holds = |plugin: &&Arc<Loaded>, name: Name<'_>| match name {
            Name::Tool(name) => plugin.instance.tools().contains(&name),
            Name::Command(name) => plugin.instance.commands().iter().any(|own| own.eq_ignore_ascii_case(name)),
        };
        let mut problems = package.clashes(|name| match (loaded.iter().find(|plugin| holds(plugin, name)), name) {
            (Some(plugin), _) => (plugin.key != key).then(|| format!("the '{}' plugin", plugin.key)),
            (None, Name::Tool(name)) => tools.iter().find(|spec| spec.name == name).map(|spec| match &spec.origin {
                Origin::Mcp(server) => format!("the MCP server '{server}'"),
                _ => "cxagent".into(),
            }),
            (None, Name::Command(name)) => {
                let is_taken = commands.iter().any(|spec| spec.name.eq_ignore_ascii_case(name));
                (is_taken && !session.command_gives_way(name)).then(|| "cxagent".into())
            }
        });
        // Permission rules know a plugin by its name.
        if let Some(twin) =
            loaded.iter().find(|other| other.key != key && other.instance.name() == package.manifest.name)
        {
            problems.add("name", format!("a plugin of that name is loaded as '{}'. Unload that first", twin.key));
        }
        problems
    }

    fn listener(&self, session: &Session, name: &str) -> Arc<dyn Fn(Signal) + Send + Sync> {
        let (session, goals, name) = (session.clone(), self.0.goals.clone(), name.to_owned());
        let printed = AtomicUsize::new(0);
        Arc::new(move |signal| match signal {
            Signal::Goal(goal) => goals.submit(&session, &name, goal),
            Signal::Report(Report::Log { level, line }) if level >= level::INFO => {
                let level = [Level::Info, Level::Warning, Level::Error][usize::from(level - level::INFO).min(2)];
                session.passing_notice(level, format!("Plugin '{name}': {line}"));
            }
            Signal::Report(report) => tracing::debug!(plugin = name, "{report}"),
            Signal::Printed(text) => {
                if printed.fetch_add(text.len(), Ordering::Relaxed) < PRINTED_TO_LOG {
                    tracing::warn!(plugin = name, "printed {text:?}");
                }
            }
        })
    }
}

impl Loaded {
    pub(super) async fn start(self) -> Result<Self, String> {
        self.instance.start().await.map_err(|problems| not_loaded(&self.key, problems))?;
        Ok(self)
    }
}

/// Copies the plugin, and reads its sidecar again from the copy: what is shown must be what was hashed.
fn working_copy(original: &Package, copies: &Path) -> Result<(Scratch, Package, String), String> {
    let copy = Scratch::new_in(&std::path::absolute(copies).unwrap_or_else(|_| copies.to_owned()))?;
    let hash = identity::copy_and_identify(&original.folder, &copy.join("plugin"))?;
    let package = original.in_copy(&copy.join("plugin"))?;
    Ok((copy, package, hash))
}

fn not_loaded(key: &str, why: impl Display) -> String {
    let why = why.to_string();
    format!("The plugin '{key}' was not loaded.{}{why}", if why.contains('\n') { "\n" } else { " " })
}
