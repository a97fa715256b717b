//! Wires agents, skills and command files to the user's folders, the gate and hooks.

use std::sync::Arc;

use agent_core::SessionBuilder;
use cxagent_permissions::Policy;
use cxagent_tools::{FileHooks, UserFiles, UserFolders};

use crate::config::Document;
use crate::start::Parts;
use crate::{Error, Folders, Options, SettingSource};

/// Call it after whatever else adds slash commands as the session opens, since a file gives way to those.
pub(crate) fn equip(builder: SessionBuilder, parts: &Parts) -> SessionBuilder {
    parts.files.equip(builder)
}

pub(crate) fn user_folders(options: &Options, folders: &Folders) -> UserFolders {
    let reads = |source| options.reads(source) && !options.bare;
    let mut chosen = UserFolders::default();
    if reads(SettingSource::User) {
        chosen.home.clone_from(&folders.home);
        chosen.config = Some(folders.config.clone());
        chosen.claude = folders.claude();
    }
    chosen.skips_project = !reads(SettingSource::Project);
    chosen.skips_local = !reads(SettingSource::Local);
    chosen
}

pub(crate) fn user_files(
    options: &Options,
    folders: &Folders,
    policy: Arc<Policy>,
    hooks: Arc<dyn FileHooks>,
) -> Result<UserFiles, Error> {
    let files = UserFiles::new(user_folders(options, folders), Some(policy), Some(hooks));
    for given in &options.agents {
        let document = Document::from_flag("--agents", given)?;
        for (name, agent) in document.root().members()? {
            agent.get("prompt").ok_or_else(|| agent.error("This needs a \"prompt\"."))?.literal()?;
            files.add_agent(name, agent.json());
        }
    }
    Ok(files)
}
