//! Plugins. Only those load that a session would load without a question.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use agent_core::text::shell_quote;
use cxagent_plugins::plugin::{Installed, Launcher, Shelf};

use super::{Finding, blocking, within};
use crate::start::Parts;

const PLUGINS: &str = "Plugins";

pub(super) async fn plugins(parts: Arc<Parts>, patience: Duration) -> Vec<Finding> {
    let launcher = parts.options.plugin_helper.iter().fold(Launcher::new(parts.spawner.clone()), Launcher::helper);
    let data = parts.folders.data.clone();
    let finding_them = move || {
        let shelf = crate::plugins::shelf(&parts.folders, &parts.folder, &parts.config.document);
        shelf.map(|shelf| (shelf.installed(), shelf)).map_err(|fault| fault.to_string())
    };
    let (installed, shelf) = match blocking(patience, finding_them).await.flatten() {
        Ok(found) => found,
        Err(problem) => return vec![Finding::failed(PLUGINS, "", &problem, "Check `plugins` and `pluginPaths`.")],
    };
    let mut findings = Vec::new();
    for found in &installed {
        findings.push(plugin(&shelf, &launcher, &data, found, patience).await);
    }
    if findings.is_empty() {
        findings.push(Finding::skipped(PLUGINS, "", "none is installed"));
    }
    findings
}

async fn plugin(shelf: &Shelf, launcher: &Launcher, data: &Path, plugin: &Installed, patience: Duration) -> Finding {
    let key = plugin.key();
    let fix = format!("Install or build it again, or run: cxagent plugin remove {}", shell_quote(key));
    let summary = match plugin.summary(None) {
        Ok(summary) => format!("{}, {}", summary.version, summary.tools_in_words()),
        Err(problems) if plugin.loads_at_start_up() => {
            return Finding::failed(PLUGINS, key, &problems.to_string(), &fix);
        }
        Err(problems) => return Finding::warning(PLUGINS, key, &problems.to_string(), &fix),
    };
    let unused = plugin.for_claude_code().into_iter().flat_map(|plugin| &plugin.unused);
    let summary = unused.fold(summary, |summary, (name, _)| format!("{summary}; {name} is not used"));
    if !plugin.loads_at_start_up() {
        return Finding::skipped(PLUGINS, key, format!("{summary}; it does not load at start-up"));
    }
    match within(patience, shelf.check_if_approved(plugin, launcher, data)).await.flatten() {
        Ok(true) if plugin.for_claude_code().is_some() => Finding::ok(PLUGINS, key, summary),
        Ok(true) => Finding::ok(PLUGINS, key, format!("{summary}; its library loads")),
        Ok(false) => {
            let problem = "These files are not permanently approved, so it was not loaded.";
            Finding::warning(PLUGINS, key, problem, "Start cxagent, review the plugin, and answer \"Always\".")
        }
        Err(problem) => Finding::failed(PLUGINS, key, &problem, &fix),
    }
}
