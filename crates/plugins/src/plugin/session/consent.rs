//! The question before a plugin's code first runs.

use std::path::Path;

use agent_core::text::shell_quote;
use agent_core::{Block, Field, FieldKind, Form, Level, Session};

use crate::plugin::Summary;
use crate::plugin::approvals::Approvals;
use crate::plugin::files::blocking;
use crate::plugin::package::Package;

const ONCE: &str = "Load once";
const ALWAYS: &str = "Always";

pub(super) struct Load<'a> {
    pub(super) key: &'a str,
    pub(super) package: &'a Package,
    /// Where the user has it.
    pub(super) folder: &'a Path,
    pub(super) hash: &'a str,
}

impl Load<'_> {
    pub(super) async fn ask(&self, session: &Session, approvals: Approvals) -> Result<(), String> {
        let (key, hash) = (self.key.to_owned(), self.hash.to_owned());
        let changed = approvals.any_for(&key);
        if !session.is_attended() {
            let why = if changed { "its files changed since it was approved" } else { "it is not approved" };
            return Err(format!(
                "The plugin '{key}' was not loaded, because {why}. Pass --plugin {} to approve it for one run, or \
                 answer \"Always\" in the app.",
                shell_quote(&key)
            ));
        }
        let answer = session.form(self.form(changed)).await.into_iter().flatten().flatten().next();
        match answer.as_deref() {
            Some(ONCE) => {}
            Some(ALWAYS) => {
                if let Err(why) = blocking(move || approvals.add(&hash, &key)).await {
                    session.passing_notice(Level::Warning, format!("The approval could not be saved. {why}"));
                }
            }
            _ => return Err(format!("The plugin '{key}' was not loaded. /plugins can load it later.")),
        }
        Ok(())
    }

    fn form(&self, changed: bool) -> Form {
        let manifest = &self.package.manifest;
        let mut facts = vec![
            ("Folder", self.folder.display().to_string()),
            ("SHA-256", self.hash.to_owned()),
            (
                if self.package.claude.is_some() { "Brings" } else { "Tools" },
                Summary::of_package(self.package).tools_in_words(),
            ),
        ];
        let mut runs_programs = self.package.kind().is_some();
        if let Some(plugin) = &self.package.claude {
            let (hooks, servers) = (plugin.hook_lines(), plugin.server_lines());
            facts.extend(
                hooks
                    .into_iter()
                    .map(|line| ("Hook", line))
                    .chain(servers.into_iter().map(|line| ("MCP server", line))),
            );
            facts.extend(plugin.unused.iter().map(|(name, why)| ("Not used", format!("{name}: {why}"))));
            // Its skills and agents may have hooks, and allow commands, too.
            runs_programs = true;
        }
        facts.extend(manifest.tools.iter().map(|tool| ("", format!("{}: {}", tool.name, tool.gated.in_words()))));
        let commands: Vec<_> = manifest.commands.iter().map(|command| format!("/{}", command.name)).collect();
        facts.extend((!commands.is_empty()).then(|| ("Commands", commands.join(" "))));
        facts.extend(manifest.spawns.then(|| ("Processes", "it starts other programs".into())));
        facts.extend(
            manifest.checks_edits.then(|| ("Edits", "it is shown each edit, and may add to its result".into())),
        );
        facts.extend(manifest.client.then(|| ("Turns", "it may send messages to the agent by itself".into())));
        facts.extend(manifest.prompt_text().map(|_| ("Instructions", "it adds these to the system prompt:".into())));
        let rows = facts.into_iter().map(|(name, fact)| vec![name.to_owned(), fact]).collect();

        let question = if runs_programs {
            "Its code runs with your user's permissions, outside the sandbox. Load it?"
        } else {
            "It has no code. Load it?"
        };
        let choice = Field::new(FieldKind::Single, "Load", question)
            .option(ONCE, "for this session")
            .option(ALWAYS, "until any file in its folder changes")
            .option("Don't load", "");
        let mut form = Form::new(format!("Load the plugin '{}' {}?", self.key, manifest.version), vec![choice]);
        form.intro.extend(changed.then(|| Block::Text("Its files have changed since you approved it.".into())));
        form.intro.push(Block::Table { header: Vec::new(), rows });
        form.intro.extend(manifest.prompt_text().map(|text| Block::Text(text.into())));
        form
    }
}
