//! Tells whoever asks for a feature that this build leaves out. A local model or a PDF says so when it is first used.

use crate::Error;
use crate::config::Entry;
use crate::folders::project_folders;
use crate::start::Parts;

/// A config may be shared with a full build, so its keys are a warning. An option is an error.
pub(crate) fn check(parts: &Parts) -> Result<(), Error> {
    check_against(parts, Features { mcp: cfg!(feature = "mcp"), plugins: cfg!(feature = "plugins") })
}

#[derive(Clone, Copy)]
struct Features {
    mcp: bool,
    plugins: bool,
}

fn check_against(parts: &Parts, built_with: Features) -> Result<(), Error> {
    let config = &parts.config.document;
    let top = config.top();
    if !built_with.mcp {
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
    if !built_with.plugins {
        let problem = lacks("plugins", "plugins");
        if !parts.options.plugins.is_empty() {
            return Err(Error::Usage(format!("--plugin: {problem}")));
        }
        if !parts.options.plugin_dirs.is_empty() {
            return Err(Error::Usage(format!("--plugin-dir: {problem}")));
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

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;
    use crate::{Folders, Options};

    #[test]
    fn a_key_of_a_missing_feature_is_a_warning_and_its_flag_an_error() {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("config.json"), "{mcp: {a: {command: 'x'}},\npluginPaths: ['y']}").unwrap();
        let folders = Folders::locate(Some(folder.path())).unwrap();
        let mut parts = Parts::gather(Options::new(folder.path()), folders, folder.path().into()).unwrap();
        for (mcp, plugins, place, feature) in
            [(false, true, ":1: mcp: ", "`mcp`"), (true, false, ":2: pluginPaths: ", "`plugins`")]
        {
            check_against(&parts, Features { mcp, plugins }).unwrap();
            let [warning] = &parts.config.document.take_warnings()[..] else { panic!("{feature}") };
            assert!(warning.contains(place) && warning.contains(feature), "{warning}");
        }
        parts.options.plugins.push("calc".into());
        let error = check_against(&parts, Features { mcp: true, plugins: false }).unwrap_err();
        assert!(error.to_string().starts_with("--plugin: This program was built without plugins."), "{error}");
    }
}
