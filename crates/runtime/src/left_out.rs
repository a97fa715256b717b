//! Tells whoever asks for a feature that this build leaves out. A local model or a PDF says so when it is first used.

use crate::Error;
use crate::config::Entry;
use crate::folders::project_folders;
use crate::start::Parts;

/// A config may be shared with a full build, so its keys are a warning. An option is an error.
pub(crate) fn check(parts: &Parts) -> Result<(), Error> {
    let config = &parts.config.document;
    let top = config.top();
    if !cfg!(feature = "mcp") {
        let problem = lacks("MCP servers", "mcp");
        if !parts.options.mcp_configs.is_empty() {
            return Err(Error::Usage(format!("--mcp-config: {problem}")));
        }
        let project = parts.project.document.top();
        warn_of([top.mcp(), top.mcp_servers(), project.mcp(), project.mcp_servers()], &problem);
        let file = project_folders(&parts.folder).map(|folder| folder.join(".mcp.json")).find(|file| file.exists());
        if let Some(file) = file {
            config.warn(format!("{}: This is ignored. {problem}", file.display()));
        }
    }
    if !cfg!(feature = "plugins") {
        let problem = lacks("plugins", "plugins");
        if !parts.options.plugins.is_empty() {
            return Err(Error::Usage(format!("--plugin: {problem}")));
        }
        warn_of(["plugins", "pluginPaths", "stores"].map(|key| config.section(key)), &problem);
    }
    Ok(())
}

fn lacks(what: &str, feature: &str) -> String {
    format!("This program was built without {what}. Use a build with the `{feature}` feature of cxagent-runtime.")
}

fn warn_of<'a>(entries: impl IntoIterator<Item = Option<Entry<'a>>>, problem: &str) {
    entries.into_iter().flatten().for_each(|entry| entry.warn(format!("This is ignored. {problem}")));
}
